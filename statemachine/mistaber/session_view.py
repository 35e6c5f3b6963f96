"""What the session file should show, and whether it does, found without parsing it.

The file's first line is a stamp: the session, digests of the view and of the text below, and the statuses
shown. Being inside the file, it is replaced with it, so a rendering is never taken for an edit.
"""

from __future__ import annotations

import json

from events.event import digest, encode
from statemachine.model.state import is_stale
from statemachine.rules import evidence
from statemachine.worktree import disk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from statemachine.model.shapes import Json, Run, State
    from statemachine.worktree.home import Home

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
    status, approval = (
        "in_progress" if is_stale(state, name) else checkpoint["status"],
        checkpoint["approval"],
    )
    shown: Json = {"status": status}
    if status != "approved":
        shown["approved_by"] = None
    elif approval and approval["by"]["channel"] != "file":
        shown |= {"approved_by": approval["by"]["name"], "timestamp": approval["time"]}
    shown["overridden"] = bool(checkpoint["overrides"]) or None
    shown["skipped"] = checkpoint["skipped"] or None
    results: list[tuple[Run, str]] = []
    for key, spec in state["workflow"]["checkpoints"][name]["evidence"].items():
        run = _latest(checkpoint["runs"].get(key, []))
        found: Json
        passed = run is not None and run["verdict"] == "pass"
        if spec.get("reader") == "clingo":
            detail = {"status": "sat"} if passed else {"error_type": run and run["error_type"]}
            found = {
                "last_compile": run and run["time"],
                "compile_results": run and {"success": passed, **detail},
            }
            results += [(run, "compile_failed")] if run and not passed else []
        else:
            found = {"last_test_run": run and run["time"], "test_results": run and run["counts"]}
            results += [(run, "tests_passed" if passed else "tests_failed")] if run else []
        shown |= {key: value for key, value in found.items() if value or key not in shown}
    if failed := [(run["seq"], word) for run, word in results if run["verdict"] == "fail"]:
        shown["status"] = max(failed)[1]
    elif results and checkpoint["status"] in ("not_started", "in_progress"):
        shown["status"] = "tests_passed"
    return shown


def _latest(runs: list[Run]) -> Run | None:
    conclusive = [run for run in runs if run["verdict"] != "inconclusive"]
    if not conclusive or conclusive[-1]["command"] is None:
        return conclusive[-1] if conclusive else None
    return evidence.standing(runs, conclusive[-1]["content"])


def _view_sum(state: State) -> str:
    return _sum(encode([state["session"] and state["session"]["id"], view(state)]))


def _sum(text: str) -> str:
    return digest(text)[:12]
