"""The rules of a submission: amending it, leaving files out, having nothing new, and omitting it as untouched."""

from __future__ import annotations

from collections.abc import Collection

from phasegate.events.errors import InvalidEventError
from phasegate.events.event import Event
from phasegate.statemachine.legacy import unchanged_in
from phasegate.statemachine.patterns import has_judged_gate, own_files, under
from phasegate.statemachine.reviewers.rules import panels
from phasegate.statemachine.shapes import (
    Checkpoint,
    Facts,
    Former,
    Json,
    Manifest,
    Request,
    State,
    Submission,
    Workflow,
)
from phasegate.statemachine.state import (
    APPROVED,
    FILES_CHANGED,
    PENDING,
    RULES,
    Refusal,
    awaited,
    begun_after,
    former_of,
    is_omissible,
    is_omitted,
    keeps_later,
    lendable,
    obstacle,
    reviews_outside,
    update_checkpoint,
)

_MOST_UNCHANGED = 20
_ROUNDS = ("submit", "narrow", "reject")


# `amendments: keep-later`: the later checkpoints are kept while a change to an earlier one is reviewed.


def can_be_amended(state: State, name: str) -> bool:
    """A borrowed approval cannot, as it would be restored without its lender.

    Nor is what a quorum answers for ever kept, as others would then decide what it rests on.
    """
    later = begun_after(state, name)
    if not (later and keeps_later(state["workflow"])) or state["checkpoints"][name].get("borrowed"):
        return False
    with_quorum = (state["checkpoints"][each.checkpoint] for each in panels(state["workflow"], later))
    return not any(each["submission"] or each["amendment"] for each in with_quorum)


def kept_for(state: State, name: str) -> list[str]:
    """The later checkpoints whose approval or submission waits for this one's amendment."""
    return [later for later in begun_after(state, name) if name in awaited(state, later)]


def follow_amendment(state: State, name: str, trigger: str, status: str) -> None:
    """Fold a move that a checkpoint is about to make. Its amendment lasts through any number of rounds of review."""
    old = state["checkpoints"][name]
    if trigger == "amend":
        former = old["amendment"]["former"] if old["amendment"] else None
        if old["status"] == APPROVED:
            former = Former(submission=old["submission"], approval=old["approval"], skipped=old["skipped"])
        update_checkpoint(state, name, amendment={"seq": state["head"]["seq"], "former": former})
    elif status == APPROVED or trigger not in _ROUNDS:
        update_checkpoint(state, name, amendment=None)


def restore_approval(state: State, name: str) -> None:
    """Fold the undoing of all that has changed since its approval."""
    if not (former := former_of(state["checkpoints"][name])):
        raise InvalidEventError(f"{name} has no approval to go back to")
    update_checkpoint(state, name, **former, status=APPROVED, amendment=None, drift=[], reworking=False)
    state["checkpoints"][name].pop("former", None)


def follow_more_work(state: State, event: Event, trigger: str, old: Checkpoint) -> None:
    """Fold a move that a checkpoint has made. More work on approved work leaves that approval to come back to.

    Only where the ledger has the last word, and so not for a checkpoint that opens a write gate.
    """
    data, name = event["data"], event["data"]["checkpoint"]
    is_more_work = trigger == "reopen" and data["reason"] == FILES_CHANGED and event["rules"] == RULES
    may_come_back = has_judged_gate(state["workflow"], name) and name not in lendable(state)
    if is_more_work and old["status"] == APPROVED and may_come_back and not begun_after(state, name):
        former = Former(submission=old["submission"], approval=old["approval"], skipped=old["skipped"])
        update_checkpoint(state, name, former=former)
    elif old.get("former") and ("revocation" in data or not (is_more_work or trigger in _ROUNDS)):
        update_checkpoint(state, name, former=None)


# A reviewer leaves files out: the narrower submission is the one that waited, less those files.


def files_under(manifest: Manifest, words: list[str]) -> list[str]:
    """Its files at or below these paths."""
    return sorted(path for path in manifest if any(under(path, word) for word in words))


def narrowed(state: State, name: str, words: list[str]) -> Json:
    """The data of the event."""
    fixed: Json = dict(state["checkpoints"][name]["submission"] or {})
    out = files_under(fixed["manifest"], words)
    gone = set(out)
    kept = {
        part: {path: value for path, value in fixed[part].items() if path not in gone}
        for part in ("manifest", "before", "unticked")
    }
    return {"submission": fixed["hash"], "leave_out": out, **kept}


def can_leave_out(state: State, request: Request, facts: Facts) -> None:
    """Under `outside_changes: review`, it lists the files, none is committed, and another is left unless it has
    `skip: untouched`.
    """
    fixed, words = state["checkpoints"][request["checkpoint"]]["submission"], request["leave_out"]
    if not (fixed and reviews_outside(state["workflow"])):
        raise Refusal("no_leaving_out")
    out = files_under(fixed["manifest"], words)
    if (unknown := [word for word in words if not files_under(fixed["manifest"], [word])]) or not out:
        raise Refusal("not_listed", unknown)
    if len(out) == len(fixed["manifest"]) and not is_omissible(state["workflow"], request["checkpoint"]):
        raise Refusal("nothing_left")
    in_git = {*facts.get("committed", ()), *fixed["history"]}
    if committed := [path for path in out if path in in_git]:
        raise Refusal("committed", committed)


# A submission with nothing new under its checkpoint's own `covers`, whose approval would be of earlier work.


class EarlierWork:
    """That work. The submission lists the first of the `unchanged` files, for a reviewer with no checkout.

    `count` is of all the unchanged files, or None if that is not known.
    """

    def __init__(
        self, workflow: Workflow, name: str, manifest: Manifest, unchanged: Manifest, count: int | None
    ) -> None:
        own = list(filter(own_files(workflow, name), manifest))
        self.count = count
        self.patterns = [each["text"] for each in workflow["checkpoints"][name]["covers"][0]]
        self.name = name
        self.is_all = len(own) == len(manifest)  # nothing else changed either
        self.deleted = [path for path in own if not manifest[path]]
        self.retouched = {path: manifest[path] for path in own if manifest[path]}
        self.unchanged = dict(sorted(unchanged.items())[:_MOST_UNCHANGED])
        self.files = self.retouched | self.unchanged

    def as_facts(self) -> Facts:
        """What the submission gains."""
        return {"unchanged": {"files": self.unchanged, "count": self.count}} if self.patterns else {}


def listed_earlier_work(workflow: Workflow, name: str, fixed: Submission | Facts) -> EarlierWork:
    """What a submission with nothing new says of the unchanged files."""
    listed, own = unchanged_in(fixed), own_files(workflow, name)
    files = {path: blob for path, blob in listed["files"].items() if own(path)}
    return EarlierWork(workflow, name, fixed["manifest"], files, listed["count"])


def recorded_earlier_work(state: State, name: str) -> EarlierWork | None:
    """What a submission with nothing new rests on, as far as the log alone can tell."""
    if not (fixed := state["checkpoints"][name]["submission"]):
        return None
    found = listed_earlier_work(state["workflow"], name, fixed)
    return found if found.count is not None or not fixed["manifest"] else None


# `skip: untouched`: the system omits a checkpoint none of whose files has changed. People are told "skipped".


def skipped_by_a_human(state: State) -> list[str]:
    return [name for name, each in state["checkpoints"].items() if each["skipped"] and not is_omitted(each)]


def omissible(state: State) -> list[str]:
    """Those that can be omitted if they are untouched. An approval or a review under way is never thrown away."""
    if not state["session"]:
        return []
    return [
        name
        for name, each in state["checkpoints"].items()
        if is_omissible(state["workflow"], name)
        and not (each["status"] == APPROVED or each["amendment"])
        and (each["status"] != PENDING or each["drift"])
    ]


def has_approved_work(state: State) -> bool:
    """Whether more is approved than what opens a write gate. Until then, the work is still to come."""
    opening = lendable(state)
    return any(
        each["status"] == APPROVED and not each["skipped"] and name not in opening
        for name, each in state["checkpoints"].items()
    )


def last_omissible(state: State) -> list[str]:
    """Those that can be omitted, if the work is approved and all others hold."""
    names = omissible(state)
    others = [name for name in state["checkpoints"] if name not in names]
    return names if names and has_approved_work(state) and not obstacle(state, others) else []


def in_the_way(state: State, names: list[str], touched: Collection[str]) -> str | None:
    """The first of these that does not hold, passing over the untouched if the work is known to lie elsewhere."""
    untouched = [name for name in omissible(state) if name not in touched]
    first = obstacle(state, [name for name in names if name not in untouched])
    return first if first and (first in touched or has_approved_work(state)) else obstacle(state, names)


# A reviewer's comments.


def last_line(comment: Json) -> int:
    return int(comment["end_line" if "end_line" in comment else "line"])
