"""A request from the command line, the API or the review page. The caller is identified here, for all three."""

from __future__ import annotations

from functools import partial

from events.errors import Error
from events.store import Actor, Event
from phasegate._finding import from_here
from phasegate.views import outcome as _outcomes
from phasegate.views.status import view
from statemachine.actions import requests, upkeep
from statemachine.identity import caller as approvals
from statemachine.journal.journal import Project
from statemachine.journal.transaction import Turn
from statemachine.model.patterns import under
from statemachine.model.shapes import Json, Manifest, Request, State
from statemachine.rules.decide import REFUSED

ACTIONS = {
    "begin": "target",
    **dict.fromkeys(("start", "submit", "approve", "reject", "reopen", "override"), "checkpoint"),
    **dict.fromkeys(("finish", "abandon", "adopt", "accept", "quick"), None),
}
"""Each request, and what its subject is."""
UNIDENTIFIED: Actor = {"kind": "agent", "name": "", "channel": ""}


def ask(project: Project, request: Request, key: str | None = None, as_shown: Manifest | None = None) -> Json:
    """Whoever signs is asked between two transactions, so that a busy log never has them asked again."""
    action = request["action"]
    # These requests are about the open session, so it must not end by itself under them.
    may_end = action not in ("finish", "reopen", "abandon", "submit")
    earlier = project.transact(lambda turn: turn.state, may_end)
    actor, signer = approvals.identify(project.root, earlier["workflow"], action, key)

    def work(
        signed: requests.Unsigned | None, turn: Turn
    ) -> tuple[State, list[Event], requests.Unsigned | None]:
        if signer and turn.state["workflow"] != earlier["workflow"]:
            raise Error("Another workflow was adopted meanwhile. Repeat the command.")
        asked = _completed(turn, {**request, "actor": actor})
        events = requests.make(turn, asked, as_shown, signed=signed) if asked else []
        return turn.state if turn.unsigned else upkeep.look_at_evidence(turn), events, turn.unsigned

    state, events, unsigned = project.transact(partial(work, None), may_end)
    while signer and unsigned:
        unsigned.signature = signer.sign(unsigned.text)
        state, more, unsigned = project.transact(partial(work, unsigned), may_end=False)
        events += more
    refusal = events[-1]["data"] if events and events[-1]["type"] == REFUSED else None
    said = _outcomes.told(project, {**request, "actor": actor}, earlier, state, events)
    return {
        "ok": not refusal,
        "why": refusal and refusal["why"],
        **said,
        "events": [{"seq": event["seq"], "type": event["type"]} for event in events],
        "status": from_here(view(state), project),
        "notices": project.notices,
    }


def _completed(turn: Turn, request: Request) -> Request | None:
    """The request with what its maker leaves to us, or None if there is nothing to do."""
    action, project, previous = request["action"], turn.project, turn.state["previous"]
    if action == "adopt":
        source = upkeep.workflow_on_disk(project)["source"]
        if source == turn.state["workflow"]["source"] and request["actor"]["kind"] == "human":
            return None
        if turn.state["drop_in"]:
            raise Error("There is no workflow file to adopt. Run `phasegate init`.")
        if source.get("store", "sqlite").startswith("postgres") != bool(project.remote):
            turn.notices.append(
                "The log stays in its present store until a human runs `phasegate store move`."
            )
        return {**request, "workflow": source}
    if action == "accept":
        return {**request, "paths": _breached(upkeep.look(turn), request.get("paths"))}
    if action == "finish" and not turn.state["session"] and previous and previous["by_itself"]:
        return None
    return request


def _breached(state: State, named: list[str] | None) -> list[str]:
    """The open breaches at or below these paths. A path with none is kept, to be refused by name."""
    below = ([path for path in state["breaches"] if under(path, each)] or [each] for each in named or [])
    return (
        list(state["breaches"]) if named is None else list(dict.fromkeys(p for paths in below for p in paths))
    )
