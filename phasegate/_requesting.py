"""A request from the command line, the API or the review page. The caller is identified here, for all three."""

from __future__ import annotations

from events.errors import Error
from events.store import Actor, Event
from statemachine import advice
from statemachine.decide import REFUSED
from statemachine.edge import approvals, requests, upkeep
from statemachine.edge.project import Project
from statemachine.edge.turn import Turn
from statemachine.patterns import RECORDS, under
from statemachine.shapes import Json, Manifest, Request, State
from statemachine.text import counted, listed, one_line
from statemachine.view import view

ACTIONS = {
    "begin": "target",
    **dict.fromkeys(("start", "submit", "approve", "reject", "reopen", "override"), "checkpoint"),
    **dict.fromkeys(("finish", "abandon", "adopt", "accept", "quick"), None),
}
"""Each request, and what its subject is."""
UNIDENTIFIED: Actor = {"kind": "agent", "name": "", "channel": ""}


def ask(project: Project, request: Request, key: str | None = None, as_shown: Manifest | None = None) -> Json:
    action = request["action"]

    def work(turn: Turn) -> tuple[State, list[Event]]:
        actor, signer = approvals.identify(project.root, turn.state["workflow"], action, key)
        asked: Request = {**request, "actor": actor}
        if action == "adopt":
            asked["workflow"] = upkeep.workflow_on_disk(project)["source"]
            if asked["workflow"] == turn.state["workflow"]["source"] and actor["kind"] == "human":
                return turn.state, []
            if turn.state["drop_in"]:
                raise Error("There is no workflow file to adopt. Run `phasegate init`.")
        if action == "accept":
            asked["paths"] = _breached(upkeep.look(turn), request.get("paths"))
        previous = turn.state["previous"]
        if action == "finish" and not turn.state["session"] and previous and previous["by_itself"]:
            return turn.state, []
        if action == "adopt" and asked["workflow"].get("store", "sqlite").startswith("postgres") != bool(
            project.remote
        ):
            turn.notices.append(
                "The log stays in its present store until a human runs `phasegate store move`."
            )
        events = requests.make(turn, asked, signer, as_shown)
        return upkeep.look_at_evidence(turn), events

    # These requests are about the open session, so it must not end by itself under them.
    state, events = project.transact(work, may_end=action not in ("finish", "reopen", "abandon", "submit"))
    refusal = events[-1]["data"] if events and events[-1]["type"] == REFUSED else None
    return {
        "ok": not refusal,
        "why": refusal and refusal["why"],
        "message": refusal["message"] if refusal else _done(request, state, events),
        "events": [{"seq": event["seq"], "type": event["type"]} for event in events],
        "status": view(state),
        "notices": project.notices,
    }


def _breached(state: State, named: list[str] | None) -> list[str]:
    """The open breaches at or below these paths. A path with none is kept, to be refused by name."""
    below = ([path for path in state["breaches"] if under(path, each)] or [each] for each in named or [])
    return (
        list(state["breaches"]) if named is None else list(dict.fromkeys(p for paths in below for p in paths))
    )


def _done(request: Request, state: State, events: list[Event]) -> str:
    action, name = request["action"], request.get("checkpoint", "")
    record = (
        f"Its record is to be committed with the work: {RECORDS}/{next(reversed(state['records']), '')}.jsonl"
    )
    if action == "submit":
        manifest = events[-1]["data"]["manifest"]
        return f"Submitted {name}: {listed(manifest) or 'no covered file changed'}.\n{advice.invitation(state, name)}"
    if action == "quick":
        manifest = next(event for event in events if event["type"] == "change.approved")["data"]["manifest"]
        return f"Approved {counted(len(manifest), 'file')} outside the checkpoints, as an override.\n{record}"
    resets = [event["data"]["checkpoint"] for event in events if event["type"] == "checkpoint.reset"]
    return {
        "begin": f"Began {one_line(request.get('target', ''))}.",
        "start": f"Started {name}.",
        "approve": f"Approved {name}.\n{record}",
        "override": f"Approved {name} by override, which stays flagged.\n{record}",
        "reject": f"Rejected {name}. The agent is shown why.",
        "reopen": f"Reopened {name}." + (f" Reset: {listed(resets)}." if resets else ""),
        "finish": "Finished the session." if events else "The session had finished by itself.",
        "abandon": "Abandoned the session. No file was changed.",
        "adopt": "Adopted the workflow." if events else "This workflow is in force.",
        "accept": f"Accepted {counted(len(events), 'changed file')}." if events else "No breach is open.",
    }[action]
