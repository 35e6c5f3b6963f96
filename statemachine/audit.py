"""Checking a log by deciding everything in it again, from the facts that its events hold."""

from __future__ import annotations

import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import cast

from phasegate.events.errors import InvalidEventError, NewerLogError
from phasegate.events.event import FORMAT, Event, Head, digest, follow, parse
from phasegate.statemachine import legacy
from phasegate.statemachine.decide import as_seen, decide
from phasegate.statemachine.events import (
    ADDED_LATER,
    ENDS_REACH,
    HUMAN_REQUESTS,
    SIGNATURE_REACH,
    SIGNED,
    request_of,
    statement,
)
from phasegate.statemachine.evolve import MALFORMED, evolve, malformed
from phasegate.statemachine.gate import FOR_REVIEW, gate, protection
from phasegate.statemachine.modes import bare
from phasegate.statemachine.patterns import JUDGED, MARKDOWN
from phasegate.statemachine.reviewers.rules import OWN_PLACES
from phasegate.statemachine.sessions.rules import check_loan
from phasegate.statemachine.shapes import Draft, Facts, GateDecision, Json, Manifest, Request, State
from phasegate.statemachine.state import (
    FORGE,
    RETURNS,
    REVOKED,
    RULES,
    SET_ASIDE,
    STATELESS,
    SYSTEM,
    Refusal,
    approval_id,
    approved_manifest,
    initial,
    is_watching,
    place_of,
    starts_a_record,
)

SignatureCheck = Callable[[Json, str, object], bool]
"""Whether this approver made this signature over this text."""
Explain = Callable[[State, Request, Refusal], str]

RECORD_STARTS = ("session.begun", "change.approved", REVOKED)
_TOGETHER = "an acceptance is followed by the others that were signed with it"

# The envelope of a gate's answer as phasegate spells it, in two parts. No string in it holds an escape, so its text
# is its value, and no key can be given twice.
_TEXT = r"[ !#-\[\]-~]*+"
_PLACE = re.compile(
    rf'\{{"v":{FORMAT},"rules":{RULES},"log":"({_TEXT})","seq":([0-9]++),"prev":"({_TEXT})",'
    rf'"id":"{_TEXT}","time":"{_TEXT}",'
)
_ANSWER = re.compile(
    rf'"type":"(gate\.allowed|gate\.denied)","session":(?:null|"({_TEXT})"),'
    rf'"actor":\{{"kind":"{_TEXT}","name":"{_TEXT}","channel":"{_TEXT}"\}},"data":(?=\{{)'
)
_decode = json.JSONDecoder().raw_decode
ANSWERS_KEPT = 10_000
LONGEST_SKIMMED = 1200
"""This bounds what is kept, and leaves no room for data that is nested too deeply for `parse`."""


class Replay:
    """Follows the chain and folds it. A record starts in the middle of a log, and is taken from there."""

    def __init__(self, state: State | None = None) -> None:
        self.state = state or initial()
        self.first: int | None = None
        self.count = 0
        self.left_out = 0  # the events that a record of version 2 does not hold

    def take(self, line: str) -> Event:
        event, state = parse(line), self.state
        if self.first is None:
            self.first = event["seq"]
            if starts_a_record(state, event) and event["type"] in RECORD_STARTS:
                state = {**state, "head": {"seq": event["seq"] - 1, "hash": event["prev"]}}
            elif state["log"] is None and event["seq"] == 1 and event["type"] != "workflow.adopted":
                raise InvalidEventError("a log begins by adopting a workflow")
        elif (
            self.first > 1
            and (state["chain"] or event["type"] in RETURNS)
            and event["seq"] > state["head"]["seq"] + 1
        ):
            # A record of version 2 leaves out the events that change nothing, and has a chain of its own.
            self.left_out += event["seq"] - state["head"]["seq"] - 1
            state = {**state, "head": {"seq": event["seq"] - 1, "hash": event["prev"]}}
        after = evolve(state, event, follow(state["head"], event, line))
        self.judge(state, event, after)
        self.state, self.count = after, self.count + 1
        return event

    def pass_over(self, line: str) -> None:
        """Go past a line that counts for nothing."""
        self.state = {**self.state, "head": {"seq": self.state["head"]["seq"] + 1, "hash": digest(line)}}
        self.count += 1

    def judge(self, state: State, event: Event, after: State) -> None:
        """Raise if the event should not have followed from `state`."""


class Audit(Replay):
    """A replay that decides each event again, checks its signature, and counts what a reader should know of."""

    def __init__(self, is_signed_by: SignatureCheck, explain: Explain, state: State | None = None) -> None:
        super().__init__(state)
        self.is_signed_by = is_signed_by
        self.explain = explain  # words a refusal, for the error alone
        self.owed: list[Draft] = []  # events that the last request must still be followed by
        self._owed_by = SYSTEM
        self.changes: list[Json] = []  # the adoptions in place of a workflow that takes signatures
        self.logins: dict[int, str] = {}  # the database login that an answer names, by seq
        self.from_the_forge = 0  # the answers that were fetched from there
        self.from_upstream = 0  # the adoptions that went without their quorum
        self.signed = self.unsigned = self.overrides = self.adoptions = self.unjudged = 0
        self.statements: dict[int, str] = {}  # what each approval's signature is over, or would be, by seq

        self._approvals: dict[int, tuple[str, str | None, Manifest]] = {}  # id, checkpoint and files, by seq
        self._revoked: dict[int, list[str]] = {}  # ids, by seq
        self._grants = legacy.Grants()

        self.sees_all = True  # whether it is given every event, or only those that change the state
        self._reach = deque[str](maxlen=SIGNATURE_REACH)  # the heads that a signature may have been made at

    def skim(self, lines: Iterable[str]) -> Iterator[str]:
        """Take the gates' answers that are in order, and give every other line, to be taken before the next.

        They are most of a log, and move only the head. This spares them an event and a state each, for a caller
        that wants neither. It rejects nothing: whatever it doubts is left to `take`.
        """
        rest = iter(lines)
        for line in rest:
            yield line
            while not self.owed and (other := self._take_answers(rest)) is not None:
                yield other

    def _take_answers(self, lines: Iterator[str]) -> str | None:
        """As far as the first other line, which it returns."""
        state, seq, last = self.state, self.state["head"]["seq"], self.state["head"]["hash"]
        passed: set[str] = set()  # the rules are pure, and the state stands still
        try:
            for line in lines:
                place = _PLACE.match(line) if len(line) <= LONGEST_SKIMMED else None
                if not place or place.groups() != (state["log"], str(seq + 1), last):
                    return line
                if (answer := line[place.end() :]) not in passed:
                    unjudged = self.unjudged
                    if not self._is_in_order(state, answer):
                        return line
                    if self.unjudged == unjudged and len(passed) < ANSWERS_KEPT:
                        passed.add(answer)
                self._reach.append(state["chain"] or last)
                seq, last = seq + 1, digest(line)
            return None
        finally:
            self.count += seq - state["head"]["seq"]
            self.state = {**state, "head": {"seq": seq, "hash": last}}

    def _is_in_order(self, state: State, answer: str) -> bool:
        """`answer` is a line from its type on."""
        if not (envelope := _ANSWER.match(answer)):
            return False
        kind, session = envelope.groups()
        try:
            data, end = _decode(answer, envelope.end())
            if answer[end:] != "}" or session != place_of(state, kind, data)[0] or "signed_after" in data:
                return False
            self._judge_answer(state, kind, data)
        except (InvalidEventError, *MALFORMED):
            return False
        return True

    def mark(self) -> Json:
        return vars(self).copy()

    def go_back_to(self, mark: Json) -> None:
        """Forget the events that were taken since, whole or in part."""
        first, last = self.first, mark["state"]["head"]["seq"]
        vars(self).update(mark, first=first)
        for by_seq in (self.logins, self.statements, self._approvals, self._revoked):
            while by_seq and next(reversed(by_seq)) > last:
                by_seq.popitem()
        self.changes = [each for each in self.changes if each["seq"] <= last]

    def close(self) -> None:
        if self.owed and self._owed_by != SYSTEM:
            raise InvalidEventError(_TOGETHER)
        if self.owed:
            raise InvalidEventError("a reopening lacks the reset of a later checkpoint")

    def judge(self, state: State, event: Event, after: State) -> None:
        kind, data = event["type"], event["data"]
        self._reach.append(state["chain"] or event["prev"])
        if event["rules"] < RULES:
            state, after = legacy.under(state, event["rules"]), legacy.under(after, event["rules"])
        try:
            if "signed_after" in data:
                self._judge_reach(state, event)
            if self.owed or kind == "checkpoint.reset":
                reset = {key: value for key, value in data.items() if key != "follows"}
                if self.owed[:1] != [(kind, reset)] or event["actor"] != self._owed_by:
                    raise InvalidEventError(
                        _TOGETHER
                        if self.owed and self._owed_by != SYSTEM
                        else "a reopening is followed by the resets that it causes, and by no others"
                    )
                self.owed = self.owed[1:]
            elif kind == "gate.allowed" or kind == "gate.denied":
                self._judge_answer(state, kind, data)
            elif kind not in STATELESS:
                self._judge_change(state, event, after)
                if kind in ENDS_REACH:
                    self._reach.clear()
            if kind not in STATELESS:
                self._note_approvals(state, event, after)
        except MALFORMED as error:
            raise malformed(error) from error

    def _note_approvals(self, state: State, event: Event, after: State) -> None:
        data, action = event["data"], request_of(event["type"], event["data"])
        if event["rules"] < RULES:
            self._grants = self._grants.after(state, event, after)
        if event["type"] == REVOKED:
            self._revoked[event["seq"]] = list(data["approvals"])
        elif action in ("quick", "approve", "override", "skip", "import", "pass"):
            name = data.get("checkpoint")
            files = approved_manifest(after, name) if name else data["manifest"]
            self._approvals[event["seq"]] = approval_id(after["head"]["hash"]), name, files

    def _judge_grounds(self, facts: Json) -> None:
        """What let a commit or a push pass must stand, and be of that file. Another log's can only be counted."""
        known = {id: (name, files) for id, name, files in self._approvals.values()}
        revoked, is_unjudged = {id for ids in self._revoked.values() for id in ids}, False
        for needs, verdicts in facts["judged"].items():
            for path, (how, *ids) in verdicts.items():
                own = [known[id] for id in ids if id in known]
                if revoked.intersection(ids) or any(
                    name not in (needs, None) or path not in files for name, files in own
                ):
                    raise InvalidEventError(f"by the rules, no such approval lets {path} pass")
                last = known.get(ids[-1]) if ids and how == "approved" else None
                is_exact = not path.lower().endswith(MARKDOWN)  # whose ticks may differ
                if last and is_exact and _untagged(last[1][path]) != _untagged(facts["carried"][path]):
                    raise InvalidEventError(f"by the rules, another version of {path} was approved")
                is_unjudged = is_unjudged or not (ids or how == FOR_REVIEW) or len(own) < len(ids)
        self.unjudged += is_unjudged

    def _judge_reach(self, state: State, event: Event) -> None:
        if event["type"] not in SIGNED or "signature" not in event["data"] or event["type"] in OWN_PLACES:
            raise InvalidEventError(
                "it says when it was signed, which only a signed override or acceptance does"
            )
        if self.sees_all and state["log"] and event["data"]["signed_after"] not in self._reach:
            raise InvalidEventError("its signature was made elsewhere, or before something else was decided")

    def _judge_answer(self, state: State, kind: str, data: Json) -> None:
        allowed = kind == "gate.allowed"
        action = data["action"]
        if ("watched" in data) != (not allowed and action != "tamper" and is_watching(state["workflow"])):
            raise InvalidEventError("only a gate that watches lets pass what it would have refused")
        answer = protection(data["why"], data["paths"]) if action == "tamper" else self._ask(state, data)
        if allowed and action == "run":
            raise InvalidEventError("a run is let through only by the event that spends its yes")
        if (
            answer
            and answer["allowed"] == allowed
            and answer["why"] == data["why"]
            and answer["needs"] == data["needs"]
        ):
            if allowed and action in JUDGED and state["rules"] == RULES:
                self._judge_grounds(data["facts"])
            return
        if (
            self.first != 1
            and state["rules"] < RULES
            and action in JUDGED
            and data["why"] in ("approved_earlier", "quick", "approved")
        ):
            self.unjudged += 1  # it may rest on an approval from before this record
            return
        ruled = (
            "is not gated"
            if not answer
            else f"is {'allowed' if answer['allowed'] else 'denied'} ({answer['why']})"
        )
        raise InvalidEventError(f"by the rules, this {action} {ruled}")

    def _ask(self, state: State, data: Json) -> GateDecision | None:
        asked, facts = (data["action"], *data["paths"]), data["facts"]
        hash(asked)  # raises for a list or an object among them, which not every gate would look at
        _check_drift(state, facts)
        return gate(
            state, data["action"], data["paths"], facts, self._grants if state["rules"] < RULES else None
        )

    def _judge_change(self, state: State, event: Event, after: State) -> None:
        kind, data, actor = event["type"], event["data"], event["actor"]
        if not (action := request_of(kind, data)):
            return
        if state["log"] is None and action != "adopt":  # a record brings its own workflow
            state = {**after, "head": state["head"], "session": None, "chain": None}
        elif kind in RETURNS:  # and what was adopted or breached while its session was away
            state = {**after, "head": state["head"], "session": None, "chain": None, "shelf": state["shelf"]}
        _check_drift(state, data.get("facts", {}))
        # An event holds its request and its facts. Whatever else it holds must come out of the rules again.
        paths = list(data.get("together") or [data.get("path", "")])
        request = cast(
            Request, {**data, "action": action, "actor": actor, "paths": paths, "submission": None}
        )
        facts = cast(Facts, {**data, **data.get("facts", {})})
        decided = decide(state, request, facts)
        if isinstance(decided, Refusal):
            why = self.explain(as_seen(state, request, facts), request, decided)
            raise InvalidEventError(f"the rules refuse this `{action}`: {why}")
        (due, expected), *self.owed = decided
        self._owed_by = actor if action == "accept" else SYSTEM
        if due != kind:
            raise InvalidEventError(f"by the quorum, this answer is a {due}")
        stored = {key: value for key, value in data.items() if key not in ADDED_LATER}
        if differing := [key for key in stored | expected if stored.get(key) != expected.get(key)]:
            raise InvalidEventError(f"its `{differing[0]}` is not what the rules give")
        if action == "spend":
            self._judge_grounds(data["facts"])
        if action == "borrow":
            self._judge_loan(state, data)
        if action == "adopt" and state["log"] is not None:
            self._note_adoption(state, event)
        if "login" in data:
            self.logins[event["seq"]] = str(data["login"])
        if actor["channel"] == FORGE:
            self.from_the_forge += 1
        self.overrides += action in ("override", "quick")
        self._judge_signature(state, event)

    def _note_adoption(self, state: State, event: Event) -> None:
        is_signed = "signature" in event["data"]
        self.adoptions += not is_signed
        self.from_upstream += "upstream" in event["data"]
        if "signed" in state["workflow"]["approvals"]:
            self.changes.append({"seq": event["seq"], "by": event["actor"]["name"], "signed": is_signed})

    def _judge_loan(self, state: State, data: Json) -> None:
        lender = Audit(self.is_signed_by, self.explain)
        try:
            for line in data["loan"]["record"]:
                lender.take(line)
            lender.close()
        except InvalidEventError as error:
            raise InvalidEventError(f"in the record that it borrows from, {error}") from error
        check_loan(state, data, lender.state)
        self.signed, self.unsigned = self.signed + lender.signed, self.unsigned + lender.unsigned
        self.overrides, self.adoptions = self.overrides + lender.overrides, self.adoptions + lender.adoptions

    def _judge_signature(self, state: State, event: Event) -> None:
        kind, actor = event["type"], event["actor"]
        if kind in SIGNED:
            self.statements[event["seq"]] = statement(state, kind, event["data"])
        claims_a_key = actor["channel"] == "signed" and request_of(kind, event["data"]) in HUMAN_REQUESTS
        if not claims_a_key and "signature" not in event["data"]:
            self.unsigned += (
                kind in SIGNED and request_of(kind, event["data"]) not in ("adopt", "omit")
            ) or (kind == "checkpoint.imported" and event["data"]["to"] == "approved")
        elif is_vouched(
            state["workflow"]["source"],
            actor["name"],
            self.statements.get(event["seq"]),
            event["data"].get("signature"),
            self.is_signed_by,
        ):
            self.signed += 1
        else:
            raise InvalidEventError(
                f"it has no good signature for this very step by the approver {actor['name']}"
            )


def is_vouched(
    source: Json, name: str, text: str | None, signature: object, is_signed_by: SignatureCheck
) -> bool:
    """Whether this is one of the workflow's approvers, and signed `text`."""
    named = [each for each in source.get("approvers", []) if each["name"] == name and "key" in each]
    return text is not None and any(is_signed_by(each, text, signature) for each in named)


def _untagged(blob: str | None) -> str | None:
    return blob and bare(blob)


def _check_drift(state: State, facts: Json) -> None:
    """Any change in drift is logged by itself, before the decision that rests on it."""
    for name, paths in facts.get("drift", {}).items():
        if paths != state["checkpoints"][name]["drift"]:
            raise InvalidEventError(f"its facts about {name}'s files contradict what was last observed")


Fault = InvalidEventError | NewerLogError
Step = tuple[Event, State]
"""An event that counts, and the state after it."""


class SetAsideAudit:
    """The audit of a log that may have gone on past events that break the rules.

    Such an event changes nothing but the head, and the log fails on it until a `log.set_aside` names it. No other
    can be named, so setting aside takes back no answer, and gives none.
    """

    def __init__(self, audit: Audit) -> None:
        self.audit = audit
        self.offences: dict[int, Json] = {}  # those that nobody has set aside yet, by seq
        self.set_aside: list[Json] = []
        self.last: Head | None = None  # the last line's, if `steps` could follow the chain that far
        self._fault: tuple[Fault, Json] | None = None  # the first offence's, and the audit as it then was
        self._held: list[Step] = []  # not known to count, until no offence is left and nothing is owed
        # The lines of a request that still owes events, each with the head before it.
        self._request: list[tuple[Head, str]] = []
        self._before_request: Json = {}
        self._changes: set[int] = set()  # in a record, the events that changed the state

    def steps(self, lines: Iterable[str]) -> Iterator[Step]:
        """Raises for the first offence that was never set aside, and leaves the audit just before it."""
        try:
            for line in lines:
                yield from self.take(line)
            self.close()
            self.last = self.audit.state["head"]
        except InvalidEventError:
            if not self._fault:
                raise
        if self._fault:
            self.audit.go_back_to(self._fault[1])
            raise self._fault[0]

    def take(self, line: str) -> list[Step]:
        """The events that are now known to count. Raises only for a line that cannot be set aside."""
        audit = self.audit
        before = audit.mark()
        try:
            event = audit.take(line)
            if event["type"] == SET_ASIDE:
                self._resolve(event)
        except (InvalidEventError, NewerLogError) as fault:
            audit.go_back_to(before)
            return self._pass_over(line, fault)
        if audit.first != 1 and event["type"] not in STATELESS:  # a whole log needs no such list
            self._changes.add(event["seq"])
        self._held.append((event, audit.state))
        if audit.owed:
            self._before_request = self._before_request if self._request else before
            self._request.append((before["state"]["head"], line))
            return []
        self._request = []
        if self.offences:
            return []
        steps, self._held, self._fault = self._held, [], None
        return steps

    def close(self) -> None:
        try:
            self.audit.close()
        except InvalidEventError as fault:
            self._fault = self._fault or (fault, self.audit.mark())
            self._drop_request(fault)

    def _pass_over(self, line: str, fault: Fault) -> list[Step]:
        audit, event = self.audit, _event_in(line)
        self._fault = self._fault or (fault, audit.mark())
        if not audit.state["log"]:
            raise fault
        if event:  # a line that is no event is tied to its place by the `prev` and `hash` that name it
            follow(audit.state["head"], event, line)
        # Whoever reads only the changes does not see a gate's answer, so one never costs a request its place.
        if audit.owed and not (event and event["type"] in STATELESS):
            self._drop_request(fault)
            return self.take(line)
        self._note(audit.state["head"], line, fault)
        audit.pass_over(line)
        return []

    def _drop_request(self, fault: Fault) -> None:
        """A request's events count together, or not at all."""
        head, count = self.audit.state["head"], self.audit.count
        self.audit.go_back_to(self._before_request)
        self.audit.state, self.audit.count = {**self.audit.state, "head": head}, count
        for after, line in self._request:
            self._note(after, line, fault)
        del self._held[-len(self._request) :]
        self._request = []

    def _note(self, after: Head, line: str, fault: Fault) -> None:
        event = _event_in(line)
        self.offences[after["seq"] + 1] = {
            "seq": after["seq"] + 1,
            "prev": after["hash"],
            "hash": digest(line),
            "type": event["type"][:60] if event else "unreadable",
            "why": str(fault)[:300].rstrip("."),
            **({"newer": True} if isinstance(fault, NewerLogError) else {}),
        }

    def _resolve(self, event: Event) -> None:
        named = {}
        for each in event["data"]["events"]:
            seq = int(each["seq"])
            if found := self.offences.get(seq):
                if (each.get("prev"), each.get("hash")) != (found["prev"], found["hash"]):
                    raise InvalidEventError(f"it sets aside another event {seq} than the log holds")
            elif self.audit.first == 1 or seq in self._changes:  # a record need not hold them
                raise InvalidEventError(f"it sets aside event {seq}, which breaks no rule")
            named[seq] = {key: str((each | (found or {})).get(key, "")) for key in ("type", "why", "role")}
        answer = {"by": event["actor"]["name"], "reason": event["data"]["reason"], "time": event["time"]}
        for seq, said in named.items():
            self.offences.pop(seq, None)
            self.set_aside.append({"seq": seq, **said, **answer, "at": event["seq"]})


def _event_in(line: str) -> Event | None:
    with suppress(InvalidEventError, NewerLogError):
        return parse(line)
    return None
