"""What people and agents are told of sessions: their names, their branches and their loans."""

from __future__ import annotations

import os

from phasegate.statemachine import patterns, shelf
from phasegate.statemachine.shapes import Session, State
from phasegate.statemachine.state import (
    OVER,
    PARKED,
    STALE,
    holds,
    is_settled,
    is_skippable,
    lapse_in,
    lendable,
    name_of,
    resolving,
)
from phasegate.statemachine.submissions.rules import skipped_by_a_human
from phasegate.statemachine.text import AUDIENCE, listed, one_line

# Sessions that wait for their branch, and those that can be resumed.


def switch_first(paths: list[str]) -> str:
    return (
        f"BLOCKED: this would switch branches and then change {listed(paths)}. Approvals belong to a branch, so the"
        " gate cannot answer yet. Nothing of this command ran.\n\nNext: switch by itself, then run the rest."
    )


def branch_of(session: Session) -> str:
    return one_line(session["branch"] or "a detached HEAD")


def parked(session: Session) -> str:
    return (
        f'phasegate: "{one_line(session["target"])}" is parked until {branch_of(session)} is checked out again. Its'
        " approvals open no write gate here."
    )


def resumed(session: Session) -> str:
    return f'phasegate: "{one_line(session["target"])}" goes on, with its approvals.'


def _resuming(state: State) -> str:
    return "type /phasegate:resume TASK" if AUDIENCE.can_type(state["workflow"]) else "run `phasegate resume`"


def resume_hint(state: State) -> str | None:
    if state["session"] or not (name := state.get("resumable")):
        return None
    target = one_line(state["shelf"][name]["session"]["target"])
    return f'More work on "{target}", such as review comments, needs no new plan: the human can {_resuming(state)}.'


def parked_hint(state: State) -> str | None:
    waiting = [
        f'"{each["session"]["target"]}" on {branch_of(each["session"])}'
        for each in shelf.parked(state).values()
    ]
    return f"Parked until their branch is checked out: {listed(waiting, 3)}." if waiting else None


def only_resolving(state: State, path: str) -> str:
    return (
        f"BLOCKED: {one_line(path)} is behind a shut gate. The session had finished, and is back only for"
        f" {listed(resolving(state))}, which upstream changed too. For more changes, the human can {_resuming(state)}."
    )


# What is said of a session's name.

NO_NAME_NEEDED = "No checkpoint's `covers` has a {name}, so a session needs none. Leave out --name."
_BEGIN = "`phasegate begin --name NAME`"


def bad_name(name: str) -> str:
    return (
        f"A name has at most {patterns.MOST_NAME} letters, digits and _, and after the first also . and -."
        f" Try `--name {patterns.slug(name)}`."
    )


def name_is_fixed(state: State) -> str:
    return (
        f"This session is of {name_of(state) or 'every name'}, and an approval rests on that. For other work,"
        f" switch to a new branch, or close it with `phasegate finish` or `phasegate abandon`. Then run {_BEGIN}."
    )


def not_reviewed(state: State, others: list[str]) -> str:
    return (
        f"This is of {name_of(state)}. What was written for {listed(others, 3)} is not under review."
        f" If that is the work, have the agent run `phasegate abandon`, then {_BEGIN}."
    )


def other_work(state: State, checkpoint: str) -> str:
    """To follow the advice to write a checkpoint's files, which may exist already under some name."""
    name = name_of(state)
    if checkpoint not in patterns.named_checkpoints(state["workflow"]["source"]):
        return ""
    if not state["session"]:
        return f". To take up one that is written already, run {_BEGIN}"
    if not name:
        return ""
    first = "`phasegate abandon`, then " if is_settled(state) else ""
    return f". If the human has dropped {name} for other work, run {first}{_BEGIN}"


# A worktree that works under another tree's approvals.

WITHDRAWN = "what it rests on was withdrawn in the parent tree"
_CAUSES = {
    STALE: "it no longer holds in the parent tree",
    PARKED: "the parent tree's session is parked",
    OVER: "the parent tree's session is over",
}
_CURES = {
    STALE: "have {} approved again in the parent tree",
    PARKED: "have that session's branch checked out again in the parent tree",
}


def borrowed(lender: State, name: str, root: str) -> str:
    submission = lender["checkpoints"][name]["submission"]
    target = lender["session"]["target"] if lender["session"] else ""
    manifest = submission["manifest"] if submission else {}
    files = [os.path.join(root, path) for path, blob in manifest.items() if blob]
    said = f'phasegate: this worktree works under {name} of "{one_line(target)}", while that holds in the parent tree.'
    return f"{said} See {listed(files, 3)}." if files else said


def reopened(name: str) -> str:
    return f"phasegate: {name} is reopened, as {WITHDRAWN}."


def why_lapsed(lapse: str) -> str:
    return _CAUSES[lapse]


def lapsed(name: str, lapse: str) -> str:
    return f"{name} is borrowed, and {why_lapsed(lapse)}"


def way_out(name: str, lapse: str, here: str) -> str:
    """`here` is how this tree gets an approval of its own."""
    return f"{_CURES[lapse].format(name)}. Or {here}" if lapse in _CURES else here


def why_stale(drift: list[str], most: int) -> str:
    """Why a checkpoint does not hold."""
    return why_lapsed(lapse) if (lapse := lapse_in(drift)) else f"{listed(drift, most)} changed"


def delegated(root: str) -> str:
    return f"phasegate: the work is finished here, so the session in {one_line(root)} has ended too."


def small_hint(state: State) -> str | None:
    names = [name for name in state["checkpoints"] if is_skippable(state["workflow"], name)]
    if AUDIENCE.can_type(state["workflow"]) and names:
        return "For a small change that needs no plan, the human can type /phasegate:small TASK."
    if not AUDIENCE.has_chat and names:
        due = [name for name in names if name in lendable(state) and not holds(state, name)] or names[:1]
        skips = " && ".join(f"phasegate skip {name} -m WHY" for name in due)
        return f"For a small change that needs no plan, the human can run `{skips}`."
    return None


def task_ended(state: State) -> str:
    """A `small` or a `resume` has ended with no change. `state` is from before it did."""
    if state["session"] and state["session"].get("reopened"):
        what, typed, command = "the resumed work", "resume", "phasegate resume"
    else:
        what, typed = "the small change", "small"
        command = " && ".join(f"phasegate skip {name} -m WHY" for name in skipped_by_a_human(state))
    way = f"type /phasegate:{typed} TASK" if AUDIENCE.can_type(state["workflow"]) else f"run `{command}`"
    return (
        f"phasegate: nothing changed, so {what} has ended and the write gate is shut. To go on with it, {way}."
        " For edits of your own, run `phasegate quick -m WHY`."
    )
