"""What people and agents are told of sessions: their names, their branches and their loans."""

from __future__ import annotations

import os
from collections.abc import Collection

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
from phasegate.statemachine.text import AUDIENCE, counted, listed, one_line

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
    return AUDIENCE.way(state["workflow"], "resume")


def resume_hint(state: State, who: str = "the human") -> str | None:
    if state["session"] or "earlier" not in state:
        return None
    target, way = one_line(state["earlier"]), _resuming(state)
    if steps := state.get("steps"):
        return f'The plan "{target}" has {_steps(steps)}. To go on with it, {who} can {way.removesuffix(" TASK")}.'
    return f'More work on "{target}", such as review comments, needs no new plan: {who} can {way}.'


def stays_open(state: State, in_terminal: bool = False) -> str | None:
    """For the human, as work is approved whose plan has steps left."""
    if not (state["session"] and (steps := state.get("steps"))):
        return None
    way = AUDIENCE.way(state["workflow"], "finish", in_terminal)
    return f"The plan has {_steps(steps)}. The session stays open for that. To end it early, {way} after the commit."


def before_dropping(paths: list[str]) -> str:
    return (
        "phasegate: Nothing was dropped yet. That would also revoke the approval of work that is committed:"
        f" {listed(paths)}. To keep that, ask the agent to undo only what is new.\n"
        "To drop all of it, type /phasegate:drop again."
    )


def next_in_plan(state: State) -> str | None:
    steps = state.get("steps")
    return f"do the plan's next step, “{one_line(steps[0][:80])}”, and tick its box" if steps else None


def _steps(steps: list[str]) -> str:
    return f"{counted(len(steps), 'step')} left: {listed([f'“{step[:60]}”' for step in steps], 2)}"


# A second chat's draft.


def _tree_is_taken(state: State, paths: Collection[str]) -> str:
    target = one_line(state["session"]["target"]) if state["session"] else ""
    return (
        f'another chat is at work on "{target}" in this working tree, which has room for one plan. So'
        f" {listed(paths)} is only a draft: it is not under review, and approves nothing."
    )


def draft_for_agent(state: State, paths: Collection[str]) -> str:
    how = AUDIENCE.own_tree or "stop, and ask the human to start you in one from `git worktree add ../NAME`"
    return (
        f"{_tree_is_taken(state, paths)}\nNext: get a working tree of your own: {how}. Write the plan there, and"
        " delete the draft here."
    )


def joins(session: Session) -> str:
    return (
        f'phasegate: this change goes under the plan "{one_line(session["target"])}", which another chat is at work'
        " on, and is reviewed with that. If your task is another, undo it, and ask the human for a working tree of your"
        " own."
    )


def draft_for_human(state: State, paths: Collection[str]) -> str:
    workflow = state["workflow"]
    how = "ask this agent to go on in a worktree" if AUDIENCE.own_tree else "start it in one"
    said = f"phasegate: {_tree_is_taken(state, paths)} For a tree of its own, {how} (`git worktree add ../NAME`)."
    if AUDIENCE.can_type(workflow):
        return f"{said} If it is a change to that work, type /phasegate:resume TASK, which gives it to this chat."
    return f"{said} If that work is over, {AUDIENCE.way(workflow, 'abandon')}."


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


MISPLACED = "misplaced: "
"""Stands before the words of `not_covered`, where they are why nothing is submitted."""


def not_covered(path: str, pattern: str, name: str | None) -> str:
    """`name` is what stands for `{name}` in the path, unless that is several folders."""
    why = f"“{one_line(name)}” holds a space or a sign" if name else "here it would stand for several"
    new = patterns.slug(name or path.rpartition("/")[0].rpartition("/")[2])
    folder = patterns.filled(pattern[: pattern.index("{name}")] + "{name}", new).lstrip("/")
    return (
        f"{one_line(path)} cannot be reviewed. In {one_line(pattern)}, {{name}} is one name of letters, digits, . and"
        f" -, and {why}. Move it to {one_line(folder)}, or have `covers` changed."
    )


def misplaced_in(state: State) -> str | None:
    found = (why for why in state.get("unready", {}).values() if why.startswith(MISPLACED))
    return next((why.removeprefix(MISPLACED) for why in found), None)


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
    if names and AUDIENCE.takes_terminal(state["workflow"]):
        due = [name for name in names if name in lendable(state) and not holds(state, name)] or names[:1]
        skips = " && ".join(AUDIENCE.command(state["workflow"], f"skip {name} -m WHY", True) for name in due)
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
    said = f"phasegate: nothing changed, so {what} has ended and the write gate is shut. To go on with it, {way}."
    if not AUDIENCE.takes_terminal(state["workflow"]):
        return said
    return f"{said} For edits of your own, {AUDIENCE.way(state['workflow'], 'quick -m WHY')}."
