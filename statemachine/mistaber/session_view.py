"""What the session file should show, and whether it does, found without parsing it.

The file's first line is a stamp: the session, digests of the view and of the text below, and the statuses
shown. Being inside the file, it is replaced with it, so a rendering is never taken for an edit.
"""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from phasegate.events.event import digest, encode
from phasegate.statemachine import disk
from phasegate.statemachine.evidence.rules import standing
from phasegate.statemachine.home import Home
from phasegate.statemachine.patterns import WORKFLOW_FILE
from phasegate.statemachine.state import APPROVED, IN_PROGRESS, NOT_STARTED, is_stale

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import Json, Run, State

STAMP = "# phasegate: "
RESULT_STATUSES = ("tests_passed", "tests_failed", "compile_failed")
MOST_BYTES = 2**20
LAST_SHOWN = "session-file.json"
"""In the local state, for when an edit takes the stamp away."""


def view(state: State) -> Json:
    """Our keys. None stands for a key that must not be there."""
    session = state["session"]
    if not session:
        return {"ended": state["previous"] and state["previous"]["outcome"]}
    checkpoints = {name: _checkpoint(state, name) for name in state["checkpoints"]}
    return {"target": session["target"], "ended": None, "checkpoints": checkpoints}


def stamp_of(content: bytes) -> Json | None:
    first, _, body = content.decode("utf-8-sig", "replace").partition("\n")
    try:
        session, shown, view_sum, body_sum = json.loads(first.removeprefix(STAMP))
        return {"session": session, "shown": list(shown), "view": view_sum, "intact": body_sum == _sum(body)}
    except (ValueError, TypeError, RecursionError):
        return None


def stamped(state: State, shown: dict[str, str], body: str) -> bytes:
    session = state["session"] or state["previous"]
    stamp = [session and session["id"], marks(shown), _view_sum(state), _sum(body)]
    return f"{STAMP}{encode(stamp)}\n{body}".encode()


def marks(shown: dict[str, str]) -> list[str]:
    return [status_mark(name, status) for name, status in shown.items()]


def status_mark(name: str, status: str) -> str:
    """Not spelled out, or a search-and-replace of a status would change the stamp to match."""
    return _sum(f"{name} {status}")[:6]


def read(home: Home, state: State) -> bytes | None:
    name = state["workflow"]["source"].get("session_file")
    return disk.read(home.path(name), MOST_BYTES) if name else None


def has_input(home: Home, state: State) -> bool:
    """Whether drop-in mode is to begin or end, or the file is to be read."""
    is_leaving = state["drop_in"] and home.has(WORKFLOW_FILE)
    return state["log"] is None or is_leaving or was_touched(home, state)


def was_touched(home: Home, state: State) -> bool:
    """Whether the file may hold input: it was edited or removed, or is none of this log's renderings."""
    if "session_file" not in state["workflow"]["source"]:
        return False
    content = read(home, state)
    if content is None:
        return bool(state["session"]) or state["drop_in"]
    stamp, session = stamp_of(content), state["session"] or state["previous"]
    return not (stamp and stamp["intact"] and session and stamp["session"] == session["id"])


def is_current(home: Home, state: State) -> bool:
    content = read(home, state)
    if content is None:
        return not state["session"] or "session_file" not in state["workflow"]["source"]
    stamp = stamp_of(content)
    return bool(stamp and stamp["intact"] and stamp["view"] == _view_sum(state))


def _checkpoint(state: State, name: str) -> Json:
    checkpoint = state["checkpoints"][name]
    status = IN_PROGRESS if is_stale(state, name) else checkpoint["status"]
    approval = checkpoint["approval"]
    shown: Json = {"status": status}
    if status != APPROVED:
        shown["approved_by"] = None
    elif approval and approval["by"]["channel"] != "file":
        shown |= {"approved_by": approval["by"]["name"], "timestamp": approval["time"]}
    shown["overridden"] = bool(checkpoint["overrides"]) or None
    shown["skipped"] = checkpoint["skipped"] or None
    results: list[tuple[Run, str]] = []  # each with the status to show if it failed
    for key, spec in state["workflow"]["checkpoints"][name]["evidence"].items():
        run, compiles = _latest(checkpoint["runs"].get(key, [])), spec.get("reader") == "clingo"
        found = _of_compiling(run) if compiles else _of_testing(run)
        shown |= {key: value for key, value in found.items() if value or key not in shown}
        if run and not (compiles and run["verdict"] == "pass"):
            results.append((run, "compile_failed" if compiles else "tests_failed"))
    if failed := [(run["seq"], word) for run, word in results if run["verdict"] == "fail"]:
        shown["status"] = max(failed)[1]
    elif results and checkpoint["status"] in (NOT_STARTED, IN_PROGRESS):
        shown["status"] = "tests_passed"
    return shown


def _of_compiling(run: Run | None) -> Json:
    if not run:
        return {"last_compile": None, "compile_results": None}
    passed = run["verdict"] == "pass"
    detail = {"status": "sat"} if passed else {"error_type": run["error_type"]}
    return {"last_compile": run["time"], "compile_results": {"success": passed, **detail}}


def _of_testing(run: Run | None) -> Json:
    return {"last_test_run": run and run["time"], "test_results": run and run["counts"]}


def _latest(runs: list[Run]) -> Run | None:
    conclusive = [run for run in runs if run["verdict"] != "inconclusive"]
    if not conclusive or conclusive[-1]["command"] is None:
        return conclusive[-1] if conclusive else None
    return standing(runs, conclusive[-1]["content"])


def _view_sum(state: State) -> str:
    return _sum(encode([state["session"] and state["session"]["id"], view(state)]))


def _sum(text: str) -> str:
    return digest(text)[:12]
