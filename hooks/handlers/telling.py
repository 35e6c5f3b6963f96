"""Passing on what a call showed: a gate's decision, a submission that waits, and breaches."""

from __future__ import annotations

from statemachine.model.state import waiting
from statemachine.wording import gates
from statemachine.wording.breaches import put_back
from statemachine.wording.reviews import invitation
from statemachine.wording.text import listed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hooks.call import Reply
    from statemachine.actions.project import Project
    from statemachine.model.shapes import GateDecision, State

_ANNOUNCED, _BREACHES_TOLD = "announced.json", "breaches-told.json"


def tell(state: State, decision: GateDecision | None, reply: Reply) -> None:
    if decision and decision["allowed"]:
        reply.headline = reply.headline or gates.verdict_text(state, decision)
    elif decision:
        reply.deny(gates.denial(state, decision), gates.verdict_text(state, decision))


def announce(project: Project, state: State, reply: Reply) -> None:
    """Show the human what to type, once for each submission."""
    fixed = {name: state["checkpoints"][name]["submission"] for name in waiting(state)}
    now = {name: each["hash"] for name, each in fixed.items() if each}
    if now and (told := project.home.cache.get(_ANNOUNCED) or {}) != now:
        from statemachine.actions.earlier_work import warning  # noqa: PLC0415 - loads `typing` and `subprocess`

        project.home.cache.put(_ANNOUNCED, now)
        news = [name for name in now if told.get(name) != now[name]]
        reply.for_human += [invitation(state, name, warning(project, state, name)) for name in news]


def news_of_breaches(project: Project, state: State) -> list[str]:
    """Once for each change, whichever process found it."""
    now = {path: [each["after"], state["copies"].get(path)] for path, each in state["breaches"].items()}
    told = project.home.cache.get(_BREACHES_TOLD) or {}
    if now == told:
        return []
    project.home.cache.put(_BREACHES_TOLD, now)
    if any(now[path] != told.get(path) for path in now):
        return [f"phasegate: BREACH. {put_back(state)}"]
    kept = [copy["kept"] for path, (_, copy) in told.items() if path not in now and copy and copy["kept"]]
    copied = f" Copies of the changes are in {listed(kept)}." if kept else ""
    return [f"phasegate: put back or accepted. Open breaches: {len(now)}.{copied}"]
