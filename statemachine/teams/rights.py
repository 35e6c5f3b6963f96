"""What a server is told of each type of event: who may append it, and whether a reviewer is then awaited."""

from __future__ import annotations

from typing import TYPE_CHECKING

from phasegate.statemachine.events import ANYONE, OBSERVATIONS, REQUESTS, SYSTEM
from phasegate.statemachine.state import RETURNS, SET_ASIDE, STATELESS

if TYPE_CHECKING:
    from phasegate.events.postgres.server import Server

ROLES = ("phasegate_agent", "phasegate_reviewer", "phasegate_auditor")


def agents_rights() -> dict[str, str]:
    """When an agent's role may append each type of event: `always`, `never`, as a log's `first`, or as the `system`."""
    rights = {each.event: "always" if each.who in (ANYONE, SYSTEM) else "never" for each in REQUESTS.values()}
    rights |= {each.event: each.agents_role for each in REQUESTS.values() if each.agents_role}
    return rights | dict.fromkeys(OBSERVATIONS, "always")


def initialise(server: Server) -> None:
    waits = _waits()
    server.initialise(
        [(event, right, waits.get(event), event not in STATELESS) for event, right in agents_rights().items()]
    )


def _waits() -> dict[str, str]:
    """Whether an event will `add` its checkpoint to those that wait, `remove` it, or `clear` them all."""
    waits = {kind.event: "remove" for kind in REQUESTS.values() if kind.subject == "checkpoint"}
    del waits[REQUESTS["narrow"].event]  # the narrower submission waits in its place
    del waits[REQUESTS["endorse"].event]
    del waits[REQUESTS["second"].event]
    waits |= {
        REQUESTS["submit"].event: "add",
        REQUESTS["ask"].event: "add",
        REQUESTS["finish"].event: "clear",
    }
    # After these, only the log's state tells what waits. They name no checkpoint, so theirs stays until a session ends.
    waits |= dict.fromkeys((SET_ASIDE, *RETURNS), "add")
    return waits
