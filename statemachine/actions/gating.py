"""Asking the gate: gather an action's facts, and log the answer."""

from __future__ import annotations

from events.event import digest, encode
from statemachine.facts.drift import behind_write_gates, observe
from statemachine.rules.gate import gate, matches

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from events.store import Actor
    from statemachine.journal.transaction import Turn
    from statemachine.model.shapes import Answer, Facts

    Ruling = tuple[Answer, Facts]
    Leaves = Callable[[str, str | None], bool]


def write(turn: Turn, paths: list[str], leaves: Leaves | None = None) -> Ruling | None:
    """The answer to a write. `leaves` tells whether it would leave a file with a given blob, or with none."""
    found = list(matches(turn.state["workflow"], "write", paths))
    if not found:
        return None
    paths = list({path: 0 for path, _, _ in found})
    facts: Facts = {"drift": observe(turn, behind_write_gates(turn, {needs for _, _, needs in found}))}
    answer = gate(turn.state, "write", paths, facts)
    if answer and not answer["allowed"]:
        from statemachine.facts import undoing  # noqa: PLC0415 - only a denial needs to ask git
        from statemachine.worktree import ignores  # noqa: PLC0415 - only a denial needs to ask git

        ignored = set(ignores.left_out(turn, paths))
        paths = [path for path in paths if path not in ignored]
        facts |= undoing.facts(turn, paths, leaves or (lambda path, blob: False))
        answer = gate(turn.state, "write", paths, facts)
    return answer and (answer, facts)


def pin_ignore_rules(turn: Turn) -> None:
    """Before the agent changes them, unless they are pinned already."""
    from statemachine.worktree.ignores import pinned  # noqa: PLC0415 - as above

    pinned(turn)


def log(turn: Turn, ruling: Ruling, actor: Actor, call_id: str | None = None) -> None:
    answer, facts = ruling
    data = {key: value for key, value in answer.items() if key != "allowed"}
    # The answer is part of the id, so that a call which is tried again and answered otherwise is logged.
    event_id = call_id and digest(encode([call_id, turn.state["log"], answer]))[:32]
    turn.add(
        "gate.allowed" if answer["allowed"] else "gate.denied", {**data, "facts": facts}, actor, event_id
    )
