"""What changed behind a shut gate, or outside the agent's calls, and the human's answers to it."""

from __future__ import annotations

from phasegate.events.errors import InvalidEventError
from phasegate.events.event import Event
from phasegate.statemachine.patterns import gated, matcher
from phasegate.statemachine.shapes import (
    Breach,
    Copy,
    Decided,
    Facts,
    Json,
    Manifest,
    Mark,
    Request,
    Shelved,
    State,
)
from phasegate.statemachine.state import Refusal, is_returnable, reviews_outside, unmark

REVERTED_KEPT = 500


def take_baselines(state: State, event: Event) -> None:
    """Where a gate shuts for a while in the middle of the work, what was there before that work is remembered."""
    taken = {**event["data"]["baselines"]}
    for needs, old in state["baselines"].items():
        checkpoint = state["checkpoints"].get(needs)
        was_open = "first" in old or (checkpoint and checkpoint["approval"])
        if needs in taken and was_open and event["type"] in ("tree.observed", "session.resumed"):
            taken[needs] = {**taken[needs], "first": old.get("first", old["files"])}
    state["baselines"] = {**state["baselines"], **taken}


def fold_breach_detected(state: State, event: Event) -> None:
    data = event["data"]
    path = str(data["path"])
    known = state["breaches"].get(path)
    if known and known["before"] != data["before"] and state["rules"] < 3:  # now it follows a pull
        raise InvalidEventError("it changes what an open breach must be put back to")
    state["breaches"] = {
        **state["breaches"],
        path: {"path": path, "before": data["before"], "after": data["after"], "command": data["command"]},
    }
    copy: Copy = {
        "kept": data.get("kept") and str(data["kept"]),
        # Rules 1 and 2 called it `undoable`.
        "returnable": data.get("returnable") is True or data.get("undoable") is True,
        "declined": False,
        "since": state["copies"][path]["since"] if known else event["seq"],
        "commit": data.get("commit") and str(data["commit"]),
        "reflog": data.get("reflog") and str(data["reflog"]),
    }
    state["copies"] = {**state["copies"], path: copy}


def close_breach(state: State, event: Event) -> None:
    path, blob = event["data"]["path"], event["data"]["after"]
    state["breaches"] = dict(state["breaches"])
    breach = state["breaches"].pop(path)
    state["copies"] = {other: copy for other, copy in state["copies"].items() if other != path}
    _move_baselines(state, path, blob)
    # Content that was put back by `git stash` must not return as something that git brought.
    reverted = [entry for entry in state["reverted_breaches"] if entry != [path, breach["after"]]]
    if event["type"] == "breach.cleared":
        if blob != breach["before"]:
            raise InvalidEventError("it clears a breach whose file was not put back")
        reverted.append([path, breach["after"]])
    state["reverted_breaches"] = reverted[-REVERTED_KEPT:]


def decide_accept(state: State, request: Request, facts: Facts) -> Decided:
    """A human keeps files that changed behind a shut gate."""
    drafts: Decided = [("accept", dict(breach)) for breach in _named_breaches(state, request)]
    if request["actor"]["channel"] == "signed" and len(drafts) > 1:  # the first one's signature is over all
        drafts[0][1]["together"] = {data["path"]: data["after"] for _, data in drafts}
    return drafts


def decide_undo(state: State, request: Request, facts: Facts) -> Decided:
    """A human has them put back. Each breach ends once that is done."""
    return [("undo", {**each, "reason": request.get("reason")}) for each in _named_breaches(state, request)]


def fold_undo(state: State, event: Event) -> None:
    """The answer stands until the file changes again."""
    if is_returnable(state, path := event["data"]["path"]):
        state["copies"] = {**state["copies"], path: {**state["copies"][path], "declined": True}}


def _named_breaches(state: State, request: Request) -> list[Breach]:
    if unknown := [path for path in request["paths"] if path not in state["breaches"]]:
        raise Refusal("no_breach", unknown)
    return [state["breaches"][path] for path in request["paths"]]


def _move_baselines(state: State, path: str, blob: str | None) -> None:
    state["baselines"] = {
        needs: {**baseline, "files": {**baseline["files"], path: blob}}
        for needs, baseline in state["baselines"].items()
    }


# `outside_changes: review`: the files that changed outside the agent's calls, and those left out of review.


def fold_outside_detected(state: State, event: Event) -> None:
    data, workflow = event["data"], state["workflow"]
    path, known = str(data["path"]), state["outside"].get(data["path"])
    if not (reviews_outside(workflow) and matcher(workflow, gated(workflow, "write"))(path)):
        raise InvalidEventError("only `outside_changes: review` marks a file, and only under a write gate")
    if path in state["breaches"] or [path, data["after"]] in state["reverted_breaches"]:
        raise InvalidEventError("it takes a breach for an outside change")
    mark: Mark = {
        "before": known["before"] if known else data["before"],
        "after": data["after"],
        "background": bool(data["background"] or (known and known["background"])),
        "seq": event["seq"],
    }
    state["outside"] = {**state["outside"], path: mark}
    _move_baselines(state, path, data["after"])


def fold_outside_cleared(state: State, event: Event) -> None:
    if event["data"]["path"] not in state["outside"]:
        raise InvalidEventError("it clears a file that is not marked")
    unmark(state, [event["data"]["path"]])


def marks_shown_by(state: State, manifest: Manifest, seq: int) -> list[str]:
    """The marked files that a manifest, fixed at `seq`, lists. One from before the change does not show it."""
    return sorted(
        path
        for path, mark in state["outside"].items()
        if path in manifest and (mark["seq"] < seq or manifest[path] == mark["after"])
    )


def drop_uncovered_marks(state: State) -> None:
    """No manifest will ever list these, so their marks end with the session."""
    workflow = state["workflow"]
    covers = [lists for each in workflow["checkpoints"].values() for lists in each["covers"]]
    is_covered = matcher(workflow, covers)
    unmark(state, [path for path in state["outside"] if not is_covered(path)])


def repeated_marks(*holders: State | Shelved) -> Json:
    """What an event holds of these, so that a record which starts or goes on with it replays alone."""
    found = {
        "outside": {path: mark for each in holders for path, mark in each["outside"].items()},
        "left_out": {path: blob for each in holders for path, blob in each["left_out"].items()},
    }
    return {key: files for key, files in found.items() if files}


def take_marks(state: State, data: Json) -> None:
    state["left_out"] = dict(data.get("left_out", {}))
    state["outside"] = {
        path: {
            "before": each["before"],
            "after": each["after"],
            "background": bool(each["background"]),
            "seq": int(each["seq"]),
        }
        for path, each in data.get("outside", {}).items()
    }


def are_marks_repeated(data: Json, *holders: State | Shelved) -> bool:
    return {key: data[key] for key in ("outside", "left_out") if key in data} == repeated_marks(*holders)
