"""What is said of a `run` gate and its asks, to the agent and to the human."""

from __future__ import annotations

from collections.abc import Iterator

from phasegate.statemachine.asks.rules import ALWAYS_SECONDS, ONCE_SECONDS, as_checkpoints
from phasegate.statemachine.reviewers.messages import (
    approve_command,
    awaited_lines,
    endorsed,
    how_approvers_answer,
    how_to_answer_with_own_role,
)
from phasegate.statemachine.shapes import Asked, Attempt, GateDecision, Json, RunGate, State
from phasegate.statemachine.state import APPROVED, PENDING, asks_of, waiting, waiting_asks
from phasegate.statemachine.text import AUDIENCE, counted, listed, one_line, to_use

MOST_COMMAND = 8000
"""A longer command cannot be shown whole, so nobody is asked about it."""
TREE_HAS_CHANGED = "The files have changed since this was asked, so the agent will have to ask again."
ONCE = f"once, within {ONCE_SECONDS // 60} minutes and with the files as they are"
ALWAYS = f"for {ALWAYS_SECONDS // 3600} hours, or until its script changes"
_MOST_LINES, _MOST_BRIEF = 12, 80
_NO_WAY_ROUND = "Do not reach the same end in another way."


def brief(command: str) -> str:
    """To speak of a command that is shown whole elsewhere."""
    text = one_line(command.strip())
    return f"`{text if len(text) <= _MOST_BRIEF else text[:_MOST_BRIEF] + '…'}`"


def is_a_write(asked: Asked) -> bool:
    return asked["action"] == "write"


def headline(asked: Asked) -> str:
    return (
        "the agent asks to change sensitive files" if is_a_write(asked) else "the agent asks to run a command"
    )


def subject(asked: Asked) -> str:
    return f"changes under {one_line(asked['command'])}" if is_a_write(asked) else brief(asked["command"])


def reach(asked: Asked, always: bool) -> str:
    """How far a yes goes."""
    return "for the rest of this session" if is_a_write(asked) else ALWAYS if always else ONCE


def gate_line(gate: RunGate) -> str:
    """What opens it."""
    needs = f"the tree approved at {gate['needs']}" if gate["needs"] else ""
    return " and ".join(filter(None, [needs, "a human's yes" if gate["ask"] else ""]))


# For the human.


def lines_of(text: str) -> list[str]:
    """Nothing in them can move the cursor, or push the rest off the screen."""
    lines = text.strip("\n").split("\n")
    return list(map(one_line, lines)) if len(lines) <= _MOST_LINES else [one_line(text)]


def facts(asked: Asked) -> Iterator[str]:
    """What it takes to judge a command, besides its text and its scripts."""
    if is_a_write(asked):
        yield f"It begins with: {listed(asked['gated'], 10)}."
        yield "A yes is for every file under that pattern, and approves no content: you review that with the work."
        return
    if asked["hides_code"]:
        yield "Take care: what is hidden here as a secret holds shell code."
    code = "\n".join([asked["command"], *asked["scripts"].values()])
    if unseen := [each for each in asked["gated"] if _unquoted(each) not in _unquoted(code)]:
        yield f"It comes to: {listed([f'`{each}`' for each in unseen], 10)}"
    if asked["targets"]:
        yield f"Target: {listed(asked['targets'], 10)}"
    place = f"In {one_line(asked['folder'])}" if asked["folder"] != "." else "In the project's root"
    if asked["commit"]:
        place += f", on {one_line(asked['branch'] or 'no branch')} at {one_line(asked['commit'][:7])}"
    changed = f", with {counted(asked['uncommitted'], 'uncommitted file')}" if asked["uncommitted"] else ""
    yield f"{place}{changed}."
    if asked["unapproved"]:
        yield f"The tree is NOT approved: {listed(asked['unapproved'])}."
    else:
        yield "The tree holds no unapproved change."


def _unquoted(text: str) -> str:
    return " ".join(text.replace("'", "").replace('"', "").split())


def shown(asked: Asked) -> list[str]:
    """Each line of the agent's has a bar before it, so that none can pass for our own words."""
    lines = [f"  │ {line}" for line in lines_of(asked["command"])]
    for name, text in asked["scripts"].items():
        lines += [f"  From {one_line(name)}:", *(f"  │ {one_line(line)}" for line in text.split("\n"))]
    return [*lines, *(f"  {each}" for each in facts(asked))]


def notice(state: State, name: str) -> str:
    awaited = [f"  {each}" for each in awaited_lines(as_checkpoints(state), name)]
    return "\n".join(
        [
            f"phasegate: {headline(state['asks'][name]['asked'])}.",
            *shown(state["asks"][name]["asked"]),
            *awaited,
            ways(state, name),
        ]
    )


def ways(state: State, name: str) -> str:
    seen, asked = as_checkpoints(state), state["asks"][name]["asked"]
    how = "that for this session" if is_a_write(asked) else "it once"
    if said := how_approvers_answer(seen, name):
        return said
    if AUDIENCE.is_read_only:
        return how_to_answer_with_own_role(state, name)
    if not (command := approve_command(seen, name, in_terminal=False)).startswith("/"):
        return f"To allow {how}, run `{command}` in a terminal. `phasegate reject {name} -m WHY` refuses it."
    which = f" {name}" if len(waiting(seen)) > 1 else ""
    more = "" if is_a_write(asked) else f" With --always it is allowed {ALWAYS}."
    return f"Type /phasegate:approve{which} to allow {how}, or /phasegate:reject{which} WHY.{more}"


def several(state: State, command: str) -> str:
    """To an answer that names nothing, while an ask waits beside something else."""
    rows = [f"  {command} {name}" for name in waiting(state)]
    rows += [f"  {command} {name}   {subject(state['asks'][name]['asked'])}" for name in waiting_asks(state)]
    return "\n".join([f"Nothing was answered, as {len(rows)} things are waiting. Name one:", *rows])


def outcome(state: State, name: str, in_terminal: bool = False) -> str:
    """Of an answer that has just been given."""
    if not (ask := asks_of(state).get(name)):
        return f"The yes to {name} is withdrawn. The agent will have to ask again."
    command, status = subject(ask["asked"]), ask["checkpoint"]["status"]
    if status == PENDING:
        return endorsed(as_checkpoints(state), name)
    if status == APPROVED:
        ending = (
            f" To end that, {AUDIENCE.way(state['workflow'], f'reject {name}', in_terminal)}." * ask["always"]
        )
        return f"Allowed {command} {reach(ask['asked'], ask['always'])}.{ending}"
    way = to_use(approve_command(as_checkpoints(state), name, in_terminal))
    return f"Refused {command}. To allow it after all, {way}."


def not_waiting(state: State, name: str) -> str:
    if name not in asks_of(state):
        return f"{name} is not waiting: it has run, or the files have changed since. The agent can ask again."
    is_allowed = state["asks"][name]["checkpoint"]["status"] == APPROVED
    return f"{name} is not waiting: it has been {'allowed' if is_allowed else 'refused'}."


def outdated(commands: list[str]) -> str:
    about = listed(list(map(brief, commands)))
    return f"phasegate: the question about {about} has lapsed, as the files have changed since."


def watched(decision: GateDecision, run: Attempt) -> str:
    why = f"It needs {decision['needs']} approved." if decision["needs"] else "It needs your yes."
    return f"phasegate is only watching, and would have refused {brief(run['command'])}. {why}"


# For the agent.


def refusal(state: State, name: str) -> str:
    """Of a command that has been asked about."""
    ask = state["asks"][name]
    if ask["checkpoint"]["reworking"]:
        return f"BLOCKED: {answer(state, name)}"
    how = "who has been shown it"
    if not AUDIENCE.has_chat or AUDIENCE.is_read_only:
        how = f"and ask them to run `{approve_command(as_checkpoints(state), name)}` in a terminal"
    if is_a_write(ask["asked"]):
        return (
            f"BLOCKED: {subject(ask['asked'])} need a human's yes, and it has been asked for as {name}.\n\n"
            f"Next: do the rest of the work, and end your turn. Say why this is needed to the human, {how}."
            f" {_NO_WAY_ROUND}"
        )
    return (
        f"BLOCKED: {brief(ask['asked']['command'])} needs a human's yes, and it has been asked for as {name}.\n\n"
        f"Next: change no file, and end your turn. Say why it is needed to the human, {how}. Once they allow it, run"
        f" this same command again. {_NO_WAY_ROUND}"
    )


def answer(state: State, name: str) -> str:
    if not (ask := asks_of(state).get(name)):
        return f"The human has withdrawn their yes to {name}.\nNext: do not act on it."
    what, checkpoint = subject(ask["asked"]), ask["checkpoint"]
    if approval := checkpoint["approval"]:
        note = f" They wrote: {approval['reason']}" if approval["reason"] else ""
        return f"The human allows {what} {reach(ask['asked'], ask['always'])}.{note}\nNext: {go_on(ask['asked'])}."
    return (
        f"The human has refused {what}. Their reason: {checkpoint['rejections'][-1]['reason']}\n"
        f"Next: go by that reason, and do not try it again as it is. {_NO_WAY_ROUND}"
    )


def go_on(asked: Asked) -> str:
    if is_a_write(asked):
        return "make that change, and go on with the work"
    return "run that command again now, exactly as before and in the same folder"


def refused_ones(state: State) -> list[str]:
    """For a human who approves while nothing waits."""
    found = [name for name, each in asks_of(state).items() if each["checkpoint"]["reworking"]]
    return [outcome(state, name) for name in found[-1:]]


def unapproved(decision: GateDecision, run: Attempt) -> str:
    said = f"BLOCKED: {brief(run['command'])} runs only while the tree is approved"
    if decision["why"] == "not_alone":
        return f"{said}, and this call changes it first. Run it in a call of its own."
    if not decision["paths"]:
        return f"{said} at {decision['needs']}."
    return f"{said}, and this is not as approved at {decision['needs']}: {listed(decision['paths'])}."


def how_it_ended(data: Json) -> str:
    """From a `run.ended` event."""
    if data["exit_code"] is not None:
        return f"exit code {data['exit_code']}"
    return "failed" if data["failed"] else str(data["unfinished"] or "ended, with no exit code told")


def too_long(command: str) -> str:
    return (
        f"BLOCKED: {brief(command)} needs a human's yes, and is past the {MOST_COMMAND:,} characters that they can be"
        " shown. Run that part in a call of its own, with any long text in a file."
    )
