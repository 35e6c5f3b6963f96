"""The state before any event, and the questions that every rule asks of a state."""

from __future__ import annotations

from events.event import START

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from events.store import Actor
    from statemachine.model.shapes import Checkpoint, Json, Manifest, State

RULES = 2
"""The newest version of the rules."""

SYSTEM: Actor = {"kind": "system", "name": "phasegate", "channel": "system"}


def rules_for(kind: str, data: Json) -> int:
    """The version that an event names: the oldest that decides it the same way, so that older verifiers still can."""
    facts = data.get("facts") if kind == "gate.allowed" else None
    return 2 if "signed_after" in data or (isinstance(facts, dict) and "discarded" in facts) else 1


def initial() -> State:
    return {
        "log": None,
        "head": START,
        "workflow": {"source": {}, "checkpoints": {}, "gates": [], "approvals": [], "own": []},
        "adopted_by": None,
        "drop_in": False,
        "origin": None,
        "session": None,
        "previous": None,
        "checkpoints": {},
        "baselines": {},
        "breaches": {},
        "copies": {},
        "leftovers": None,
        "tainted": [],
        "granted": {},
        "records": {},
    }


def untouched() -> Checkpoint:
    return {
        "status": "not_started",
        "submission": None,
        "approval": None,
        "overrides": [],
        "rejections": [],
        "reworking": False,
        "wavered": False,
        "answered": [],
        "drift": [],
        "content": None,
        "runs": {},
    }


def lineage(state: State, name: str) -> list[str]:
    """A checkpoint and all before it, earliest first."""
    return [*state["workflow"]["checkpoints"][name]["before"], name]


def drift_of(state: State, name: str, drift: Mapping[str, list[str]] | None = None) -> list[str]:
    """The files that differ from a manifest: as just found, or else as last observed."""
    return drift[name] if drift and name in drift else state["checkpoints"][name]["drift"]


def obstacle(state: State, names: list[str], drift: Mapping[str, list[str]] | None = None) -> str | None:
    """The first of these checkpoints that is not approved as its files now stand."""
    for name in names:
        if state["checkpoints"][name]["status"] != "approved" or drift_of(state, name, drift):
            return name
    return None


def holds(state: State, name: str, drift: Mapping[str, list[str]] | None = None) -> bool:
    return obstacle(state, lineage(state, name), drift) is None


def is_stale(state: State, name: str) -> bool:
    return state["checkpoints"][name]["status"] == "approved" and not holds(state, name)


def write_needs(state: State) -> list[str]:
    """The checkpoints that write gates need."""
    return list({g["needs"]: 0 for g in state["workflow"]["gates"] if g["action"] == "write"})


def shut(state: State) -> list[str]:
    """Those of them that did not hold when last observed."""
    return [name for name in write_needs(state) if not holds(state, name)]


def asks_for_evidence(state: State) -> bool:
    return any(each["evidence"] for each in state["workflow"]["checkpoints"].values())


def waiting(state: State) -> list[str]:
    return [name for name, each in state["checkpoints"].items() if each["status"] == "pending_review"]


def all_approved(state: State) -> bool:
    return bool(state["session"]) and all(c["status"] == "approved" for c in state["checkpoints"].values())


def approved_manifest(state: State, name: str) -> Manifest:
    checkpoint = state["checkpoints"][name]
    approved = checkpoint["status"] == "approved" and checkpoint["submission"]
    return approved["manifest"] if approved else {}


def is_left_over(state: State, path: str) -> bool:
    """Whether this is a file of the session that was just abandoned."""
    leftovers = state["leftovers"]
    return leftovers is not None and path in leftovers["files"] and path not in state["breaches"]


def is_undoable(state: State, path: str) -> bool:
    """Whether the agent may put this breach back."""
    return path in state["copies"] and state["copies"][path]["undoable"]


def just_abandoned(state: State) -> str | None:
    """The id of the last session, if it was abandoned and no other has begun."""
    previous = None if state["session"] else state["previous"]
    return str(previous["id"]) if previous and previous["outcome"] == "abandoned" else None
