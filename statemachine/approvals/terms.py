"""Whether an approval is one that a workflow asks for. A record brings its own workflow, which counts for nothing."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from phasegate.events.event import Actor
from phasegate.statemachine import audit, decide, events
from phasegate.statemachine.approvals.ledger import (
    APPROVAL,
    IMPORTED,
    OVERRIDE,
    QUICK,
    REVIEW,
    RULE,
    SKIP,
    UNTOUCHED,
    Approval,
    Ledger,
    Work,
    Yes,
)
from phasegate.statemachine.checks.rules import lacking, spec_of
from phasegate.statemachine.modes import bare
from phasegate.statemachine.patterns import (
    has_judged_gate,
    is_valid_name,
    matcher,
    named_checkpoints,
    own_files,
)
from phasegate.statemachine.reviewers.rules import Panel, panel_of, panels, panels_up_to
from phasegate.statemachine.shapes import Json, Workflow
from phasegate.statemachine.state import FORGE, is_omissible, is_skippable, keeps_later
from phasegate.statemachine.workflow.rules import name_in, under_name

REVOKED = "revoked"
UNDERMINED = "undermined"  # an earlier round that it builds on is revoked
ON_HOLD = "on_hold"  # a checkpoint that it rests on is not approved as it stands
QUORUM = "quorum"
CHECKS = "checks"
TOUCHED = "touched"  # the change has files of a checkpoint that was skipped as untouched
PAST_THE_RULE = "past_the_rule"  # it is a rule's, and the whole change does not meet that, or goes to a trunk
UNMET = "unmet"  # any other of the workflow's terms


class Objection(NamedTuple):
    why: str  # one of those above, or of the judge's
    checkpoint: str = ""
    touched: Sequence[str] = ()
    unchecked: Json | None = None  # by check, the files that lack its pass
    panel: Panel | None = None  # whose quorum the `answers` fall short of
    answers: list[Yes] | None = None


class Terms:
    """`changed` are all the paths that are being judged. `is_used` is whether the trunk's records hold an approval."""

    def __init__(
        self,
        workflow: Workflow,
        ledger: Ledger,
        is_signed_by: audit.SignatureCheck,
        changed: Collection[str],
        is_used: Callable[[Approval], bool],
    ) -> None:
        self.workflow, self.ledger = workflow, ledger
        self._is_signed_by, self._changed, self._is_used = is_signed_by, changed, is_used
        self.rules_met: Collection[str] = ()  # the checkpoints whose `approve_if` holds for this change
        self.reviews: list[Approval] | None = (
            None  # in CI, those that stand on the forge. No record's word will do
        )
        self._known: dict[tuple[str, str | None], Objection | None] = {}

    def objection(self, approval: Approval, needs: str | None) -> Objection | None:
        """Why it does not pass the gates that need this checkpoint. With None, it is for a file under no gate."""
        if self.ledger.revocation(approval):
            return Objection(REVOKED)
        return self.unmet(approval, needs)

    def unmet(self, approval: Approval, needs: str | None) -> Objection | None:
        """The same, whether or not it is revoked itself."""
        if (key := (approval["id"], needs)) not in self._known:
            self._known[key] = self._find_unmet(approval, needs)
        return self._known[key]

    def shows(self, approval: Approval, path: str) -> bool:
        """The client's dialog shows the plan, and none of the files under a gate."""
        if approval["by"]["channel"] != "dialog":
            return True
        named, name = self._named(approval), approval["checkpoint"] or ""
        return name in named["checkpoints"] and own_files(named, name)(path)

    def skipped(self, approval: Approval) -> list[str]:
        """The checkpoints before it that were passed over."""
        chain = self._chain(approval) if approval["checkpoint"] else ()
        return [name for name, _, each in chain if each and each["kind"] in (SKIP, UNTOUCHED)]

    def to_adoption(self, approval: Approval, new: Json | None, used: Collection[str]) -> Objection | None:
        """Why a `quick` of the workflow file lacks the answers that it takes to put `new` in place of this one."""
        given = consents(approval) if approval["grounds"].get("workflow") == new else []
        answers = [each for each in given if each["statement"] not in used and self._is_proven(each)]
        answers = [each for each in answers if each["by"]["channel"] != FORGE]  # nobody adopts there
        if new == self.workflow["source"] or approval["kind"] == REVIEW or self._is_own(approval):
            return None
        short = (panel for panel in panels(self.workflow) if panel.missing(answers))
        return next((Objection(QUORUM, panel=panel, answers=answers) for panel in short), None)

    def _find_unmet(self, approval: Approval, needs: str | None) -> Objection | None:
        if approval["kind"] == REVIEW:
            return None
        if approval["kind"] == QUICK:
            asked = panels_up_to(self.workflow, [needs]) if needs else []
            is_enough = self._accepted(approval) and not any(p.missing(approval["answers"]) for p in asked)
            return None if is_enough or self._is_own(approval) else Objection(UNMET)
        if approval["kind"] not in (APPROVAL, OVERRIDE, IMPORTED, RULE) or approval["checkpoint"] != needs:
            return Objection(UNMET)
        named = self._named(approval)
        for name, work, each in self._chain(approval):
            if not each or (each is not approval and self.ledger.revocation(each)):
                return Objection(ON_HOLD, name)
            if self.ledger.first_revoked(each["builds_on"]):
                return Objection(UNDERMINED, name)
            before = self.workflow["checkpoints"][name]["before"]
            amended = [earlier for earlier in before if work["amended"].get(earlier, 0) > each["submitted"]]
            if unsettled := [earlier for earlier in amended if earlier in work["amending"]]:
                return Objection(ON_HOLD, unsettled[0])
            if each["kind"] == RULE:
                found = None if name in self.rules_met else Objection(PAST_THE_RULE, name)
            elif self._is_own(approval):
                found = self._touched(named, name) if each["kind"] == UNTOUCHED else None
            elif amended and (not keeps_later(self.workflow) or panel_of(self.workflow, name)):
                found = Objection(UNMET, name)
            else:
                found = self._to_foreign(named, name, each)
            if found:
                return found
        return None

    def _chain(self, approval: Approval) -> Iterator[tuple[str, Work, Approval | None]]:
        """It, and what now stands for each checkpoint that it rests on."""
        first = approval["checkpoint"] or ""
        waiting = [first]
        for name in waiting:
            work = self.ledger.works[approval["record"]]
            while name != first and name in work["lent"]:
                work = work["lent"][name]
            held = (other for other in work["approvals"] if other["id"] == work["holding"].get(name))
            each = approval if name == first else next(held, None)
            was_adopted_later = not each and self._is_own(approval) and not _has_heard_of(work, name)
            if not was_adopted_later:
                yield name, work, each
            definition = self.workflow["checkpoints"][name]
            parents = definition["after"]
            # An override answers for those before it too, if one human may.
            if each and each["kind"] == OVERRIDE:
                asked = [] if self._is_own(approval) else panels(self.workflow, definition["before"])
                parents = [panel.checkpoint for panel in asked if panel.missing(each["answers"])]
            waiting += [parent for parent in parents if parent not in waiting]

    def _to_foreign(self, named: Workflow, name: str, approval: Approval) -> Objection | None:
        """Why this workflow would not have taken an answer that another log holds."""
        if approval["kind"] == UNTOUCHED:
            return self._touched(named, name) if is_omissible(named, name) else Objection(UNMET, name)
        answers = self._accepted(approval)
        if approval["answers"][-1] not in answers:
            return Objection(UNMET, name)
        if (panel := panel_of(self.workflow, name)) and panel.missing(answers):
            return Objection(QUORUM, name, panel=panel, answers=answers)
        if approval["kind"] == OVERRIDE:
            return None
        if approval["kind"] != APPROVAL:
            return None if is_skippable(named, name) else Objection(UNMET, name)
        if not (_has_evidence(named, name, approval) and _is_of_its_name(named, name, approval)):
            return Objection(UNMET, name)
        unchecked = _unchecked(named, approval)
        return Objection(CHECKS, name, unchecked=unchecked) if unchecked else None

    def _touched(self, named: Workflow, name: str) -> Objection | None:
        """By the change itself, whatever a record says. A file under one of its gates is judged by that gate."""
        is_gated = matcher(named, named["checkpoints"][name]["covers"][1:])
        covered = {path for path in filter(own_files(named, name), self._changed) if not is_gated(path)}
        for each in self.ledger.about(covered).approvals():
            if covered & each["files"].keys() and not (self.objection(each, name) or self._is_used(each)):
                covered -= each["files"].keys()
        return Objection(TOUCHED, name, touched=sorted(covered)) if covered else None

    def _accepted(self, approval: Approval) -> list[Yes]:
        """Its answers that came through a channel of this workflow's."""
        is_the_plan = approval["checkpoint"] == self.workflow["source"].get("plan_mode")
        return [
            each
            for each in approval["answers"]
            if decide.accepts(self.workflow, "approve", each["by"])
            and (each["by"]["channel"] != "dialog" or (approval["kind"] == APPROVAL and is_the_plan))
            and self._is_proven(each)
            and (each["by"]["channel"] != FORGE or self._is_confirmed(each, approval))
        ]

    def _is_confirmed(self, yes: Yes, approval: Approval) -> bool:
        """Whether that person's review of this plan stands. A gated file goes by the reviews themselves."""

        def result(each: Approval, path: str) -> list[str]:
            return [bare(blob or "") for blob in each["files"].get(path, ())[1:]]

        if self.reviews is None:
            return True
        is_a_plan = approval["checkpoint"] and not has_judged_gate(self.workflow, approval["checkpoint"])
        return bool(is_a_plan) and any(
            review["by"]["name"] == yes["by"]["name"]
            and all(result(review, path) == result(approval, path) for path in approval["files"])
            for review in self.reviews
        )

    def _is_proven(self, yes: Yes) -> bool:
        return yes["by"]["channel"] != "signed" or audit.is_vouched(
            self.workflow["source"], yes["by"]["name"], yes["statement"], yes["signature"], self._is_signed_by
        )

    def _is_own(self, approval: Approval) -> bool:
        return self.ledger.works[approval["record"]]["log"] == self.ledger.own_log

    def _named(self, approval: Approval) -> Workflow:
        """The workflow under its session's name or, if that had none, the first that the session's approvals give."""
        work = self.ledger.works[approval["record"]]
        names = (name_in(self.workflow, path) for each in work["approvals"] for path in each["files"])
        valid = (name for name in names if name and is_valid_name(name))
        return under_name(self.workflow, work["name"] or next(valid, None))


def consents(approval: Approval) -> list[Yes]:
    """The answers that adopted a `quick`'s workflow, as yet unchecked."""
    found: list[Yes] = []
    given = approval["grounds"].get("consent")
    for each in given if isinstance(given, list) else ():
        match each:
            case {
                "by": {"kind": "human", "name": str(name), "channel": str(channel)},
                "login": str() | None as login,
                "type": "workflow.endorsed" | "workflow.adopted" as kind,
                "place": str(place),
                "signature": signature,
            }:
                actor: Actor = {"kind": "human", "name": name, "channel": channel}
                statement = events.text_of(kind, place, approval["grounds"])
                found.append({"by": actor, "login": login, "statement": statement, "signature": signature})
    return found


def _has_heard_of(work: Work, name: str) -> bool:
    return any(each["checkpoint"] == name for each in work["approvals"])


def _has_evidence(workflow: Workflow, name: str, approval: Approval) -> bool:
    asked, results = approval["grounds"]["asked"], approval["grounds"]["evidence"]
    return all(
        asked.get(key) == spec
        and (run := results.get(key) or {}).get("fresh")
        and run["verdict"] == spec.get("expect", "pass")
        for key, spec in workflow["checkpoints"][name]["evidence"].items()
        if spec["required"]
    )


def _is_of_its_name(workflow: Workflow, name: str, approval: Approval) -> bool:
    """Where `covers` have a `{name}`, the approval must be of a file that they take in under it.

    With manual steps, as in the session itself, an approval may be of no file at all.
    """
    source, paths = workflow["source"], [*approval["files"], *approval["grounds"]["unchanged"]]
    may_be_empty = not approval["files"] and source.get("steps") != "auto"
    if may_be_empty or name not in named_checkpoints(source):
        return True
    return any(map(matcher(workflow, workflow["checkpoints"][name]["covers"]), paths))


def _unchecked(workflow: Workflow, approval: Approval) -> Json:
    """By command, the files that lack its pass. One that ran otherwise than this workflow has it is no pass."""
    commands = [name for name in workflow.get("checks", {}) if "command" in spec_of(workflow, name)]
    alike = {
        name: ran["verdicts"]
        for name in commands
        if (ran := approval["grounds"]["checks"].get(name))
        and all(ran["spec"].get(key) == spec_of(workflow, name).get(key) for key in ("command", "when"))
    }
    found = lacking(workflow, (path for path, (_, after) in approval["files"].items() if after), alike)
    return {name: paths for name, paths in found.items() if name in commands}
