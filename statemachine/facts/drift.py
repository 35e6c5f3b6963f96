"""Comparing submitted and approved checkpoints with their files, and logging what is new."""

from __future__ import annotations

from datetime import datetime

from statemachine.facts import match_cache as memo
from statemachine.model.state import holds, lineage, write_needs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from statemachine.journal.transaction import Turn
    from statemachine.model.shapes import Json


def observe(turn: Turn, names: Iterable[str] | None = None, watched: bool = False) -> dict[str, list[str]]:
    """The drift of these checkpoints, or of all.

    `watched` says that whatever changed did so in one call, which began with the gates as last observed.
    """
    checkpoints = turn.state["checkpoints"]
    fixed = [name for name in (checkpoints if names is None else names) if checkpoints[name]["submission"]]
    drift: dict[str, list[str]] = {name: [] for name in fixed}
    if not turn.project.has_files:
        return {name: checkpoints[name]["drift"] for name in fixed}
    if unsure := [name for name in fixed if checkpoints[name]["drift"] or not memo.matches(turn, name)]:
        _look(turn, unsure, drift, watched)
    return drift


def behind_write_gates(turn: Turn, needs: Iterable[str] | None = None) -> list[str]:
    """The checkpoints whose files decide whether these write gates, or all, are open."""
    state = turn.state
    lines = [lineage(state, name) for name in (write_needs(state) if needs is None else needs)]
    approved = [line for line in lines if all(state["checkpoints"][n]["status"] == "approved" for n in line)]
    return list({name: 0 for line in approved for name in line})


def _look(turn: Turn, names: list[str], drift: dict[str, list[str]], watched: bool) -> None:
    from statemachine.facts import baselines, content  # noqa: PLC0415 - loads `subprocess`

    state = turn.state
    drift |= {name: content.drift(turn, name) for name in names}
    news = {name: drift[name] for name in names if drift[name] != state["checkpoints"][name]["drift"]}
    if not news:
        return
    data: Json = {"facts": {"drift": news}}
    for needs in write_needs(state):
        if holds(state, needs) and not holds(state, needs, drift):
            drifted = [path for name in lineage(state, needs) for path in drift.get(name, [])]
            approval = state["checkpoints"][needs]["approval"]
            approved_at = datetime.fromisoformat(approval["time"]).timestamp() if approval else 0
            baseline = baselines.as_when_it_went_stale(turn, needs, [] if watched else drifted, approved_at)
            data.setdefault("baselines", {})[needs] = baseline
    turn.add("tree.observed", data)
