"""The state before any event, and the questions that every rule asks of a state."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING

from phasegate.events.errors import InvalidEventError
from phasegate.events.event import START, Actor, Event, fingerprint
from phasegate.statemachine.patterns import JUDGED, REVOCATION, filled, matcher

if TYPE_CHECKING:
    from typing import Any

    from phasegate.statemachine.shapes import (
        Ask,
        Checkpoint,
        EvidenceSpec,
        Facts,
        Former,
        Gate,
        Json,
        Loan,
        Manifest,
        Mark,
        Request,
        Review,
        State,
        Submission,
        Workflow,
    )

STATES = NOT_STARTED, IN_PROGRESS, PENDING, APPROVED = (
    "not_started",
    "in_progress",
    "pending_review",
    "approved",
)
SYSTEM: Actor = {"kind": "system", "name": "phasegate", "channel": "system"}
RULES = 3
"""The version of the rules that every new event names."""
REFUSED = "request.refused"
SET_ASIDE = "log.set_aside"
REVOKED = "approval.revoked"
RUN_STARTED, RUN_ENDED = "run.started", "run.ended"
STATELESS = ("gate.allowed", "gate.denied", REFUSED, RUN_ENDED)
"""Events that move nothing but the head."""
OF_ASKS = ("ask.submitted", "ask.approved", "ask.endorsed", "ask.rejected", "ask.lapsed", RUN_STARTED)
"""Events that change nothing but the asks."""
UNCHAINED = (*STATELESS, *OF_ASKS)
"""Those that are no part of a session's chain, and so of no record."""
RETURNS = ("session.resumed", "session.reopened")
"""The events that open one. Each names it in `id`, and follows its chain."""
FILES_CHANGED = "its files changed"
"""The reason of a reopening or an amendment that nobody asked for."""
FORGE = "forge"
"""The channel of a review on a pull request."""
UNLISTED = "an unlisted key"
"""The channel of a request with a key that is no approver's. No workflow accepts it."""
LAPSES = STALE, PARKED, OVER = "/stale", "/parked", "/over"
"""One of these stands first in the drift of a borrowed checkpoint that has lapsed. No path is spelled so."""
RECORDS_KEPT = 4


def initial() -> State:
    return {
        "log": None,
        "rules": RULES,
        "head": START,
        "workflow": {
            "source": {},
            "checkpoints": {},
            "gates": [],
            "approvals": [],
            "own": [],
            "own_folders": [],
        },
        "adopted_by": None,
        "drop_in": False,
        "origin": None,
        "file_modes": False,
        "session": None,
        "chain": None,
        "resting": {},
        "previous": None,
        "shelf": {},
        "is_record": False,
        "checkpoints": {},
        "baselines": {},
        "breaches": {},
        "copies": {},
        "outside": {},
        "left_out": {},
        "leftovers": None,
        "reverted_breaches": [],
        "records": {},
    }


def untouched() -> Checkpoint:
    return {
        "status": NOT_STARTED,
        "submission": None,
        "approval": None,
        "overrides": [],
        "rejections": [],
        "reworking": False,
        "rejected": None,
        "skipped": False,
        "amendment": None,
        "approvals": [],
        "answered": {},
        "drift": [],
        "content": None,
        "runs": {},
    }


class Refusal(Exception):
    """Why the rules refuse a request. `messages.refusal_text` makes a sentence of it."""

    def __init__(
        self, why: str, paths: list[str] | None = None, checkpoints: list[str] | None = None
    ) -> None:
        self.why = why  # the code that the log and `--json` hold
        self.paths = paths or []  # the files that it is about, or who is no approver
        self.checkpoints = checkpoints or []  # those whose approvers or quorum stand in the way


def need_session(state: State) -> None:
    if not state["session"]:
        raise Refusal("no_session")


def need_reason(request: Request) -> None:
    if not (request.get("reason") or "").strip():
        raise Refusal("no_reason")


# What the workflow asks for.


def is_auto(state: State) -> bool:
    """Whether steps are implied by what the agent does."""
    return state["workflow"]["source"].get("steps") == "auto"


def tells_all_in_chat(workflow: Workflow) -> bool:
    """Whether notices are whole, answers are tied to them, and an answer from elsewhere wakes the agent."""
    return workflow["source"].get("steps") == "auto" or workflow["source"].get("version") == 2


def is_forge_only(source: Json) -> bool:
    """Whether no other channel approves."""
    return set(source["approvals"]) == {FORGE}


def is_for_the_forge(workflow: Workflow, name: str) -> bool:
    """Whether this checkpoint is reviewed there."""
    source = workflow["source"]
    return is_forge_only(source) or source["checkpoints"][name].get("review") == FORGE


def at_the_forge(state: State) -> list[str]:
    """The checkpoints that wait for a review there."""
    return [name for name in waiting(state) if is_for_the_forge(state["workflow"], name)]


def asks_humans(source: Json) -> bool:
    """Whether a gate has `ask`."""
    return any(gate.get("ask") for gate in source["gates"])


def is_watching(workflow: Workflow) -> bool:
    return workflow["source"].get("mode") == "watch"


def is_per_branch(workflow: Workflow) -> bool:
    return workflow["source"].get("sessions") == "per-branch"


def carries_merges(workflow: Workflow) -> bool:
    return workflow["source"].get("clean_merges") == "carry"


def keeps_later(workflow: Workflow) -> bool:
    return workflow["source"].get("amendments") == "keep-later"


def reviews_outside(workflow: Workflow) -> bool:
    return workflow["source"].get("outside_changes") == "review"


def is_skippable(workflow: Workflow, name: str) -> bool:
    return bool(workflow["source"]["checkpoints"][name].get("skip") == "human")


def is_omissible(workflow: Workflow, name: str) -> bool:
    return bool(workflow["source"]["checkpoints"][name].get("skip") == "untouched")


def may_come_first(workflow: Workflow, name: str) -> bool:
    return all(is_omissible(workflow, each) for each in workflow["checkpoints"][name]["before"])


def may_begin_with(workflow: Workflow, paths: list[str]) -> bool:
    if workflow["source"].get("steps") != "auto":
        return False
    first = [
        lists
        for name, each in workflow["checkpoints"].items()
        if may_come_first(workflow, name)
        for lists in each["covers"]
    ]
    return any(map(matcher(workflow, first), paths))


def covers_files(workflow: Workflow, name: str) -> bool:
    return any(workflow["checkpoints"][name]["covers"])


def asks_for_evidence(state: State) -> bool:
    return any(each["evidence"] for each in state["workflow"]["checkpoints"].values())


def expects_failure(spec: EvidenceSpec) -> bool:
    return spec.get("expect") == "fail"


def pins_command_in(state: State, text: str) -> bool:
    """Whether a command line may hold a pinned command. That may change no file, as `! grep -r TODO src`."""
    specs = (spec for each in state["workflow"]["checkpoints"].values() for spec in each["evidence"].values())
    return any(spec["command"] in text for spec in specs if "command" in spec)


# Checkpoints. One holds while it, and all before it, are approved as their files now stand.


def lineage(state: State, name: str) -> list[str]:
    """A checkpoint and all before it, earliest first."""
    return [*state["workflow"]["checkpoints"][name]["before"], name]


def drift_of(state: State, name: str, drift: Mapping[str, list[str]] | None = None) -> list[str]:
    """The files that differ from a manifest: as just found, or else as last observed."""
    return drift[name] if drift and name in drift else state["checkpoints"][name]["drift"]


def obstacle(state: State, names: list[str], drift: Mapping[str, list[str]] | None = None) -> str | None:
    """The first of these checkpoints that is not approved as its files now stand."""
    for name in names:
        if state["checkpoints"][name]["status"] != APPROVED or drift_of(state, name, drift):
            return name
    return None


def holds(state: State, name: str, drift: Mapping[str, list[str]] | None = None) -> bool:
    return obstacle(state, lineage(state, name), drift) is None


def is_stale(state: State, name: str) -> bool:
    return state["checkpoints"][name]["status"] == APPROVED and not holds(state, name)


def is_omitted(checkpoint: Checkpoint) -> bool:
    return bool(checkpoint["skipped"] and checkpoint["approval"] and checkpoint["approval"]["by"] == SYSTEM)


def is_by_rule(checkpoint: Checkpoint) -> bool:
    """Whether its `approve_if` approved it. An import is by the system too, but through another channel."""
    approval = checkpoint["approval"]
    return bool(
        approval and approval["by"] == SYSTEM and not (checkpoint["skipped"] or checkpoint.get("borrowed"))
    )


def startable(state: State) -> list[str]:
    """The checkpoints that have not started, and that nothing keeps from it. Or that may begin a session."""
    workflow = state["workflow"]
    return [
        name
        for name, each in workflow["checkpoints"].items()
        if state["checkpoints"][name]["status"] == NOT_STARTED
        and (not obstacle(state, each["before"]) if state["session"] else may_come_first(workflow, name))
    ]


def begun_after(state: State, name: str) -> list[str]:
    """The later checkpoints that have started, in the workflow's order."""
    return [
        later
        for later, definition in state["workflow"]["checkpoints"].items()
        if name in definition["before"] and state["checkpoints"][later]["status"] != NOT_STARTED
    ]


def awaited(state: State, name: str) -> list[str]:
    """The amended checkpoints that must be approved again before this one's approval or submission counts."""
    checkpoints, fixed = state["checkpoints"], state["checkpoints"][name]["submission"]
    return [
        each
        for each in state["workflow"]["checkpoints"][name]["before"]
        if fixed and (amendment := checkpoints[each]["amendment"]) and fixed["seq"] < amendment["seq"]
    ]


def waiting(state: State) -> list[str]:
    """The submissions for a reviewer to answer. One that is kept through an amendment has its turn after that."""
    pending = (name for name, each in state["checkpoints"].items() if each["status"] == PENDING)
    return [name for name in pending if not awaited(state, name)]


def all_approved(state: State) -> bool:
    return bool(state["session"]) and all(c["status"] == APPROVED for c in state["checkpoints"].values())


# Asks.


def ask_id(exact: str) -> str:
    return f"ask-{exact[:8]}"


def is_ask_id(word: str) -> bool:
    return word.startswith("ask-") and len(word) == len(ask_id("0" * 64))


def asks_of(state: State) -> dict[str, Ask]:
    return state.get("asks", {})


def waiting_asks(state: State) -> list[str]:
    return [name for name, each in asks_of(state).items() if each["checkpoint"]["status"] == PENDING]


# Write gates.


def write_needs(state: State) -> list[str]:
    """The checkpoints that write gates need."""
    return list(dict.fromkeys(g["needs"] for g in state["workflow"]["gates"] if g["action"] == "write"))


def opens(state: State, needs: str, drift: Mapping[str, list[str]] | None = None) -> bool:
    """Whether the write gates that need this checkpoint are open."""
    return holds(state, needs, drift) and not resolving(state)


def is_open(state: State, gate: Gate) -> bool:
    """As last observed. An open gate on commits or pushes still passes only what was approved."""
    return (holds if gate["action"] in JUDGED else opens)(state, gate["needs"])


def shut(state: State) -> list[str]:
    """Those of them that did not hold when last observed."""
    return [name for name in write_needs(state) if not opens(state, name)]


def guarded(state: State) -> list[str]:
    """Those behind whose gate a change is a breach. While the gates only watch, there are none."""
    return [] if is_watching(state["workflow"]) else shut(state)


def behind_write_gates(state: State, needs: Iterable[str] | None = None) -> list[str]:
    """The checkpoints whose files decide whether these write gates, or all, are open."""
    lines = [lineage(state, name) for name in (write_needs(state) if needs is None else needs)]
    approved = [line for line in lines if all(state["checkpoints"][n]["status"] == APPROVED for n in line)]
    return list(dict.fromkeys(name for line in approved for name in line))


def lendable(state: State) -> list[str]:
    """The checkpoints that write gates rest on, earliest first."""
    names = {name for needs in write_needs(state) for name in lineage(state, needs)}
    return [name for name in state["workflow"]["checkpoints"] if name in names]


# Submissions, and the answers to them.


def mark_of(fixed: Submission | Facts) -> str:
    """Names what a submission shows. To squash its commits makes it another."""
    history = {path: sorted(versions.values()) for path, versions in fixed.get("history", {}).items()}
    return fingerprint([fixed["manifest"], history] if history else fixed["manifest"])


def approval_id(event_hash: str) -> str:
    return event_hash[:12]


def approved_manifest(state: State, name: str) -> Manifest:
    checkpoint = state["checkpoints"][name]
    approved = checkpoint["status"] == APPROVED and not checkpoint["skipped"] and checkpoint["submission"]
    return approved["manifest"] if approved else {}


def approved_files(state: State, name: str) -> list[str]:
    """Those of its manifest or, if its approval is borrowed, those that the loan names."""
    loan = state["checkpoints"][name].get("borrowed")
    return list(
        loan["files"]
        if loan and not state["checkpoints"][name]["skipped"]
        else approved_manifest(state, name)
    )


def former_of(checkpoint: Checkpoint) -> Former | None:
    """The approval that comes back if the change since then is undone."""
    return checkpoint["amendment"]["former"] if checkpoint["amendment"] else checkpoint.get("former")


def only_borrows(state: State) -> bool:
    """Whether the session has borrowed an approval, and has had none of its own, nor a submission."""
    checkpoints = state["checkpoints"].values()
    has_its_own = any(each["approvals"] or each["status"] == PENDING for each in checkpoints)
    return any(each.get("borrowed") for each in checkpoints) and not has_its_own


def pushable(state: State, name: str) -> Manifest:
    """What a checkpoint lets through its commit and push gates."""
    return {} if awaited(state, name) else approved_manifest(state, name)


def from_before(state: State, name: str) -> list[str]:
    """A manifest's files that were already so when the write gate before it opened. They may be the human's own."""
    fixed, before = state["checkpoints"][name]["submission"], state["workflow"]["checkpoints"][name]["before"]
    baselines = [
        each.get("first", each["files"]) for needs, each in state["baselines"].items() if needs in before
    ]
    manifest = fixed["manifest"] if fixed else {}
    return [
        path for path, blob in manifest.items() if any((path, blob) in files.items() for files in baselines)
    ]


def is_as_withdrawn(state: State, name: str, manifest: Manifest) -> bool:
    """Whether these are the very files whose approval a human took back. They are shown whole."""
    said = state["checkpoints"][name].get("taken_back")
    return bool(said and said["manifest"] == fingerprint(manifest))


def open_rejection(state: State, name: str) -> Review | None:
    """The rejection that a checkpoint is being reworked for."""
    checkpoint = state["checkpoints"][name]
    return checkpoint["rejections"][-1] if checkpoint["reworking"] else None


def open_rejections(state: State) -> dict[str, Review]:
    return {name: review for name in state["checkpoints"] if (review := open_rejection(state, name))}


def noted_approvals(state: State) -> dict[str, Review]:
    """The approvals that came with a note or comments. They outlast a session, which may finish at once."""
    if not state["session"]:
        return state.get("parting", {})
    return {
        name: review
        for name, each in state["checkpoints"].items()
        if (review := each["approval"] and _with_endorsements(each["approval"]))
        and (review["reason"] or review["comments"])
        and review["by"]["kind"] == "human"
        and not (each["skipped"] or each.get("borrowed") or each["approval"] in each["overrides"])
    }


def _with_endorsements(review: Review) -> Review:
    """All that a quorum said, as one answer."""
    earlier = review.get("endorsements", [])
    reasons = filter(None, [*(each["reason"] for each in earlier), review["reason"]])
    comments = [comment for each in earlier for comment in each.get("comments", [])]
    return {**review, "reason": "\n".join(reasons) or None, "comments": [*comments, *review["comments"]]}


# The session.


def name_of(state: State) -> str | None:
    return state["session"].get("name") if state["session"] else None


def covers_of(state: State, checkpoint: str) -> list[str]:
    """Its `covers`, to be shown."""
    texts = state["workflow"]["source"]["checkpoints"][checkpoint]["covers"]
    return [filled(text, name_of(state) or "NAME") for text in texts]


def is_settled(state: State) -> bool:
    """Whether a human's approval or skip rests on the session's name, so that it can change no more."""
    return any(each["approval"] or each["amendment"] for each in state["checkpoints"].values())


def can_end_by_itself(state: State) -> bool:
    """Not if a last checkpoint opens a write gate: the work itself is then still to come."""
    followed = {name for each in state["workflow"]["checkpoints"].values() for name in each["before"]}
    is_idle = state["session"] and state["session"].get("reopened")
    return all_approved(state) and not is_idle and followed.issuperset(write_needs(state))


def just_abandoned(state: State) -> str | None:
    """The id of the last session, if it was abandoned and no other has begun."""
    previous = None if state["session"] else state["previous"]
    return str(previous["id"]) if previous and previous["outcome"] == "abandoned" else None


def resolving(state: State) -> list[str]:
    return state["session"].get("resolving", []) if state["session"] else []


def sent_back(state: State) -> list[str]:
    """The files whose resolution was rejected. They may be written behind the shut gate."""
    return resolving(state) if any(each["reworking"] for each in state["checkpoints"].values()) else []


def is_being_resolved(state: State, path: str, blob: str | None) -> bool:
    """Whether this version of a conflict's file is yet to be submitted. It may hold markers, or fail the tests."""
    fixed = [each["submission"] for each in state["checkpoints"].values()]
    return path in resolving(state) and not any(
        each and (path, blob) in each["manifest"].items() for each in fixed
    )


def on_loan(state: State) -> dict[str, Loan]:
    """The checkpoints that now depend on their lender."""
    if not (state["session"] and state["session"].get("borrows")):
        return {}
    return {name: loan for name, each in state["checkpoints"].items() if (loan := each.get("borrowed"))}


def lapse_in(drift: list[str]) -> str | None:
    return drift[0] if drift and drift[0] in LAPSES else None


def place_of(state: State, kind: str, data: Json) -> tuple[str | None, str | None]:
    """The session that an event is of, and the end of that session's chain."""
    if kind not in RETURNS:
        return state["session"]["id"] if state["session"] else None, state["chain"]
    if not (each := state["shelf"].get(str(data.get("id")))):
        raise InvalidEventError("it takes up a session that is neither parked nor finished")
    return each["session"]["id"], each["chain"]


# Breaches, and changes from outside.


def breached(state: State) -> Manifest:
    return {path: each["after"] for path, each in state["breaches"].items()}


def is_returnable(state: State, path: str) -> bool:
    """Whether `undo` can put this breach back, as far as was last seen."""
    return path in state["copies"] and state["copies"][path]["returnable"]


def declined(state: State) -> list[str]:
    """The breaches that a human has asked to have put back."""
    return [path for path, copy in state["copies"].items() if copy["declined"]]


def is_left_over(state: State, path: str) -> bool:
    """Whether this is a file of the session that was just abandoned."""
    leftovers = state["leftovers"]
    return leftovers is not None and path in leftovers["files"] and path not in state["breaches"]


def copy_in(folder: str, path: str) -> str:
    """Under its own name, a test runner would find the copy of a test and run it."""
    return f"{folder}/{path}.kept"


def marked(state: State) -> dict[str, Mark]:
    """The outside changes that a review has yet to deal with."""
    return {path: mark for path, mark in state["outside"].items() if path not in state["left_out"]}


# Records.


def all_records(state: State) -> dict[str, list[int]]:
    return {name: each["record"] for name, each in state["shelf"].items() if each["record"]} | state[
        "records"
    ]


def starts_a_record(state: State, event: Event) -> bool:
    return state["log"] is None and event["seq"] > 1


def has_just_revoked(state: State) -> bool:
    """Whether no session is open, and the latest record is of a revocation."""
    return not state["session"] and next(reversed(state["records"]), "").startswith(REVOCATION)


# Changes to a state that the fold has already copied.


def update_checkpoint(state: State, name: str, **changes: Any) -> None:
    checkpoint: Any = {**state["checkpoints"][name], **changes}
    state["checkpoints"] = {**state["checkpoints"], name: checkpoint}


def extend_record(state: State, name: str, first: int) -> None:
    others = [item for item in state["records"].items() if item[0] != name]
    state["records"] = dict([*others, (name, [first, state["head"]["seq"]])][-RECORDS_KEPT:])


def unmark(state: State, paths: list[str]) -> None:
    state["outside"] = {path: mark for path, mark in state["outside"].items() if path not in paths}


def take_in(state: State, paths: Collection[str]) -> None:
    state["left_out"] = {path: blob for path, blob in state["left_out"].items() if path not in paths}
