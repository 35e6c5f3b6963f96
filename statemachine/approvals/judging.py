"""Asking the judge about files in git. This finds out all that the judge needs to know, for all of them at once."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain, product
from typing import NamedTuple

from phasegate.statemachine.approvals import by_rule, sources, ticks
from phasegate.statemachine.approvals.carries import Carry, proven
from phasegate.statemachine.approvals.judge import (
    APPROVED,
    BY_RULE,
    CARRIED,
    MISSING,
    Change,
    Ends,
    Link,
    Verdict,
    by_path,
    judge,
    links,
    reached,
)
from phasegate.statemachine.approvals.ledger import (
    APPROVAL,
    REVIEW,
    RULE,
    SKIP,
    Approval,
    Ledger,
    Yes,
    shown_by,
)
from phasegate.statemachine.approvals.rules import needed
from phasegate.statemachine.approvals.terms import QUORUM, Objection, Terms, consents
from phasegate.statemachine.checks import runs
from phasegate.statemachine.checks.rules import forbidding, scripts
from phasegate.statemachine.git import history, run, submodules
from phasegate.statemachine.git.history import Span
from phasegate.statemachine.git.run import RAW, raw_changes
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.modes import bare, tag_of
from phasegate.statemachine.patterns import JUDGED, RECORDS, WORKFLOW_FILE, gated, matcher, record_path, under
from phasegate.statemachine.reviewers.rules import panels, panels_up_to
from phasegate.statemachine.reviewers.signatures import is_signed_by
from phasegate.statemachine.shapes import Findings, History, Manifest, State, Workflow
from phasegate.statemachine.state import carries_merges
from phasegate.statemachine.workflow import file

Asked = tuple[str, str | None]
"""A path, and the checkpoint that it needs. With None, only a `quick` will do."""
Verdicts = dict[Asked, Verdict]
_Offered = dict[str, list[Approval]]
"""By path, the approvals that may serve."""
_Ways = Callable[[str], list[Link]]
"""For a path, the changes that those approve, each alone and in runs. Runs are many, and seldom needed."""

_MOST_PATHSPECS = 200


class Judgement(NamedTuple):
    """Of all that a push or a branch brings."""

    workflow: Workflow
    verdicts: Verdicts
    stray: History  # lines that are only in the history, and that nobody saw
    forbidden: Findings

    @property
    def failing(self) -> Verdicts:
        return failing(self.verdicts)

    @property
    def passes(self) -> bool:
        return not (self.failing or self.stray or self.forbidden)


def in_tree(tree: Tree, state: State, files: Manifest, ledger: Ledger | None = None) -> Verifier:
    """For files that the working tree has, or that a commit is about to."""
    trunk = tree.upstream and tree.git.resolve(tree.upstream)
    return Verifier(
        history.of_session(tree, state, files), trunk, state["workflow"], ledger or tree.ledger() or Ledger()
    )


def passing(tree: Tree, state: State, files: Manifest, start: Manifest, ledger: Ledger) -> set[str]:
    """Those of these files that approvals lead to from `start`, for every commit and push gate that takes them in."""
    asked = set(needed(state["workflow"], JUDGED, files))
    verdicts = in_tree(tree, state, files, ledger).verdicts(asked, start)
    return _paths(asked) - _paths(failing(verdicts))


def failing(verdicts: Verdicts) -> Verdicts:
    return {asked: each for asked, each in verdicts.items() if not each.passes}


def told_twice(tree: Tree, verdicts: Verdicts) -> set[str]:
    """What need not be judged: the files of a submodule whose commit is approved, and else that commit."""
    lacking = _paths(failing(verdicts))
    return submodules.redundant(_paths(verdicts), tree, bool, lambda path: path not in lacking)


class Verifier:
    """Judges one change, which is measured from `span.base`. `trunk` is the tip of the branch that it is meant for."""

    def __init__(self, span: Span, trunk: str | None, workflow: Workflow, ledger: Ledger) -> None:
        self.span, self.tree, self.trunk, self.workflow = span, span.tree, trunk, workflow
        self.ledger = ledger.only(ledger.works)  # a copy, as it may learn of revocations from the trunk
        self.terms = Terms(workflow, self.ledger, is_signed_by, span.final, self._is_used)

    def taking_rules(self) -> Verifier:
        """For a part of the branch's change. A rule's approval is then taken as it was given: a push measures anew."""
        self.terms.rules_met = self.workflow["checkpoints"].keys()
        return self

    def whole(
        self, actions: Collection[str], starts: Manifest | None = None, by_rules: bool = True
    ) -> Judgement:
        """By the gates on these actions. No gate takes in the workflow file, or what its checks run."""
        span, workflow = self.span, self.workflow
        if by_rules and any("approve_if" in each for each in workflow["source"]["checkpoints"].values()):
            self.terms.rules_met = by_rule.checkpoints_met(span, workflow, self.ledger)
        asked: set[Asked] = {*needed(workflow, actions, span.final)}
        own = ((scripts(workflow).keys() - _paths(asked)) | {WORKFLOW_FILE}) & span.final.keys()
        if own and self.tree.files_at(span.base, [WORKFLOW_FILE]):
            asked |= {(path, None) for path in own}
        verdicts = self.verdicts(asked, self.tree.files_at(span.base, span.final) | (starts or {}))
        if self.terms.reviews:
            verdicts |= self._by_reviews(failing(verdicts), self.terms.reviews)
        if not self.ledger.own_log:  # where the work was done, a rule also waits for the evidence
            met = [each for each in failing(verdicts) if each[1] in self.terms.rules_met]
            verdicts |= dict.fromkeys(met, Verdict(BY_RULE, []))
        twice = told_twice(self.tree, verdicts)
        verdicts = {(path, needs): each for (path, needs), each in verdicts.items() if path not in twice}
        if "push" not in actions:
            return Judgement(workflow, verdicts, {}, {})
        is_gated, reviewed = matcher(workflow, gated(workflow, "push")), self._reviewed()
        stray = span.history(lambda path: is_gated(path) or path in reviewed, self.seen())
        excused = self.seen(over_checks=True) if forbidding(workflow) else {}
        return Judgement(workflow, verdicts, stray, runs.forbidden_in(span, workflow, excused))

    def verdicts(self, asked: Collection[Asked], start: Mapping[str, str | None] | None = None) -> Verdicts:
        """`start` has the files as they were, if not as in the base."""
        paths = _paths(asked)
        start = self.tree.files_at(self.span.base, paths) if start is None else start
        change = Change({path: (start.get(path), self.span.final[path]) for path in paths}, self.tree.modes)
        if WORKFLOW_FILE in paths and (blob := self.span.final[WORKFLOW_FILE]):
            change.workflow = file.parsed(self.span.contents([(WORKFLOW_FILE, bare(blob))]).get(bare(blob)))
        offered, merged = self._offered(change)
        ways = cache(lambda path: _composed(links(change, path, offered[path])))
        self._note_what_the_trunk_took(change, offered, ways)
        self._note_missing_pasts(change, offered)
        self._note_ticks(change, offered, ways)
        found = judge(change, self.terms, sorted(asked, key=str), offered)
        if carries_merges(self.workflow):
            found = self._with_carries(change, offered, ways, found)
        return found | self._explained(change, offered, failing(found)) if merged else found

    def seen(self, over_checks: bool = False, paths: Iterable[str] = ()) -> history.Seen:
        """The versions that a standing approval showed, of these files and of those that have versions between.

        `over_checks`: only those of an override or a `quick`, and of every file that the commits touch.
        """
        touched = {
            *paths,
            *(each.path for each in (self.span.versions if over_checks else self.span.between)),
        }
        unwanted = (SKIP, RULE, REVIEW, APPROVAL) if over_checks else (SKIP,)
        shown = [] if over_checks else list(map(shown_by, self.terms.reviews or ()))
        for each in self.ledger.about(touched).approvals():
            if (
                each["kind"] in unwanted
                or touched.isdisjoint(each["files"])
                or not self._counts_as_seen(each)
            ):
                continue
            shown.append(shown_by(each))
            versions = [
                (each, path, blob) for path in each["unticked"] for blob in self._between.get(path, ())
            ]
            for (_, path, blob), is_same in zip(versions, self._are_only_ticked(versions), strict=True):
                if is_same:
                    shown.append(({path: blob}, {}))
        return history.seen_in(*shown)

    def _by_reviews(self, asked: Verdicts, reviews: list[Approval]) -> Verdicts:
        """Each review is judged alone, as each reviewer of a quorum answers for the whole of a file's change."""
        alone = [
            Verifier(self.span, None, self.workflow, Ledger().supposing([each])).verdicts(asked)
            for each in reviews
        ]
        found = {}
        for path, needs in asked:
            passing = [each[path, needs] for each in alone if each[path, needs].passes]
            given = [each for verdict in passing for each in verdict.approvals]
            answers: list[Yes] = [
                {"by": each["by"], "login": None, "statement": "", "signature": None} for each in given
            ]
            joint = panels_up_to(self.workflow, [needs]) if needs else panels(self.workflow)
            if short := next((each for each in joint if given and each.missing(answers)), None):
                found[path, needs] = Verdict(
                    MISSING, given[-1:], Objection(QUORUM, short.checkpoint, panel=short, answers=answers)
                )
            elif given:
                found[path, needs] = Verdict(
                    CARRIED if all(each.how == CARRIED for each in passing) else APPROVED, given
                )
        return found

    def _counts_as_seen(self, approval: Approval) -> bool:
        needs = approval["checkpoint"]
        if needs and needs not in self.workflow["checkpoints"]:
            return False
        stands = not self.ledger.revocation(approval) or self.ledger.was_only_superseded(approval)
        # With no push gate, no later review lists its history, so even a revoked one has to do.
        is_ungated = bool(needs) and not gated(self.workflow, "push", needs)
        return (stands or is_ungated) and not self.terms.unmet(approval, needs)

    def _reviewed(self) -> set[str]:
        """The files in this change's own reviews. They go with no unseen history, under a gate or not."""
        own = self.ledger.only(name for name in self.ledger.works if record_path(name) in self.span.final)
        reviews = (each for each in own.approvals() if each["checkpoint"] and each["kind"] != SKIP)
        return {path for each in reviews for path in each["files"]}

    def _are_only_ticked(self, versions: Sequence[tuple[Approval, str, str]]) -> list[bool]:
        """For each approval, path and blob: whether that is the approved text but for its checkboxes."""
        texts = self.span.contents((path, blob) for _, path, blob in versions) if versions else {}
        return [
            ticks.fits(self.workflow, approval["unticked"], path, texts.get(blob, b""))
            for approval, path, blob in versions
        ]

    def _offered(self, change: Change) -> tuple[_Offered, set[str]]:
        """With the records that the base has. Their approvals are all but surely spent, unless of this very content."""
        near = self.ledger.about(change.files)
        names = {record_path(name): name for name in near.works} if self.trunk else {}
        in_the_base = self.tree.files_at(self.span.base, names).keys() - self.span.final.keys()
        merged = {names[path] for path in in_the_base}
        ends = {path: bare(after or "") for path, (_, after) in change.files.items()}
        alike = near.about([blob or path for path, blob in ends.items()]).works.keys()
        unread = merged - set(alike)
        everything = by_path(near.only(name for name in near.works if name not in unread).approvals())
        found: _Offered = {}
        for path, end in ends.items():
            for each in everything.get(path, ()):
                if each["record"] not in merged or bare(each["files"][path][1] or "") == end:
                    found.setdefault(path, []).append(each)
        return found, merged

    def _explained(self, change: Change, offered: _Offered, lacking: Verdicts) -> Verdicts:
        """An approval that was not offered passes nothing. But it may lead to one that was, and so be the cause."""
        again = [(path, needs) for path, needs in lacking if path in offered]
        everything = by_path(self.ledger.about(_paths(again)).approvals())
        for path in _paths(again):
            change.spent |= {(path, each["id"]) for each in everything[path] if each not in offered[path]}
        return judge(change, self.terms, again, everything)

    def _note_what_the_trunk_took(self, change: Change, offered: _Offered, ways: _Ways) -> None:
        """An approval is spent for a file once the trunk has had that change, or has its record and moved on."""
        if not self.trunk:
            return
        by_since: dict[str | None, dict[str, Approval]] = {}
        for each in chain.from_iterable(offered.values()):
            # Only a submission is signed whole. Any other signature leaves its `since` open to forgery.
            is_sure = each["kind"] == APPROVAL or not (each["by"]["channel"] == "signed" or consents(each))
            by_since.setdefault(each["since"] if is_sure else None, {})[each["id"]] = each
        for since, approvals in by_since.items():
            paths = {path for each in approvals.values() for path in each["files"] if path in offered}
            steps = self._steps(since, paths)
            used = self._used_on_the_trunk(steps, approvals.values())
            change.used |= used
            claims: dict[Carry, Link] = {}
            for path in paths & steps.keys():
                change.spent |= {
                    (path, each["id"]) for each in offered[path] if _has_an_answer_in(each, used)
                }
                for way in (way for way in ways(path) if way.ids[-1] in approvals):
                    if (way.before, way.after) in steps[path]:
                        change.spent |= {(path, id) for id in way.ids}
                    claims |= {claim: way for ends in steps[path] if (claim := _claim(path, way, *ends))}
            change.spent |= {(each.path, id) for each in proven(self.tree, claims) for id in claims[each].ids}

    def _steps(self, since: str | None, paths: Collection[str]) -> dict[str, set[Ends]]:
        """How the trunk's commits since then changed these files, and the records."""
        if since == self.trunk:
            return {}
        span = ("--ignore-missing", "--full-history", self.trunk or "", *([f"^{since}"] if since else []))
        named = [f":(literal){path}" for path in (RECORDS, *paths)] if len(paths) <= _MOST_PATHSPECS else []
        if not (commits := self.tree.git.run("rev-list", *span, "--", *named)):
            return {}
        found: dict[str, set[Ends]] = {}
        diff = self.tree.git.run("diff-tree", *run.EACH_COMMIT, *RAW, "--", *named, feed=commits)
        for path, (old, new) in raw_changes(diff, self.tree.modes):
            if old != new:
                found.setdefault(path, set()).add((old, new))
        return found

    def _used_on_the_trunk(self, steps: dict[str, set[Ends]], approvals: Collection[Approval]) -> set[str]:
        """The statements in its records, under whatever name or envelope. It takes note of their revocations too."""
        marks = {each["id"] for each in approvals} | {each.split("\n")[1] for each in _statements(approvals)}
        words = [mark.encode("ascii", "replace") for mark in marks]
        blobs = {new for path, own in steps.items() if under(path, RECORDS) for _, new in own if new}
        texts = (text for _, text in self.tree.git.each_content(list(blobs)))
        theirs = sources.of_files(text for text in texts if any(word in text for word in words))
        self.ledger.add_revocations(theirs)
        return _statements(theirs.approvals())

    def _is_used(self, approval: Approval) -> bool:
        used = self._used_on_the_trunk(self._steps(None, ()), [approval]) if self.trunk else set()
        return _has_an_answer_in(approval, used)

    def _note_missing_pasts(self, change: Change, offered: _Offered) -> None:
        """A file that was shown with no past is approved from the one that it had where the work began."""
        by_since: dict[str | None, list[tuple[str, Link]]] = {}
        for path, approvals in offered.items():
            firsts = {each["id"]: each for each in approvals if not each["files"][path][0]}
            if firsts and change.files[path][0]:
                for way in _composed(links(change, path, approvals), lambda first: not first.before):
                    by_since.setdefault(firsts[way.ids[0]]["since"], []).append((path, way))
        for since, pastless in by_since.items():
            then = self.tree.files_at(since, (path for path, _ in pastless))
            for path, way in pastless:
                if path in then:
                    change.proven.setdefault(path, []).append(way._replace(before=then[path]))

    def _note_ticks(self, change: Change, offered: _Offered, ways: _Ways) -> None:
        """Under `ignore_ticks`, a way to the approved text leads to the same with other boxes ticked."""
        candidates: list[Link] = []
        versions: list[tuple[Approval, str, str]] = []
        for path, approvals in offered.items():
            after, known = change.files[path][1], {each["id"]: each for each in approvals}
            for way in ways(path) if any(path in each["unticked"] for each in approvals) else ():
                last = known[way.ids[-1]]
                definition = self.workflow["checkpoints"].get(last["checkpoint"] or "")
                may_be_ticked = path in last["unticked"] and definition and definition["ignore_ticks"]
                if may_be_ticked and after and after != way.after and tag_of(after) == tag_of(way.after):
                    candidates.append(way)
                    versions.append((last, path, bare(after)))
        for way, (_, path, _), is_same in zip(
            candidates, versions, self._are_only_ticked(versions), strict=True
        ):
            if is_same:
                proofs = change.proven.setdefault(path, [])
                alike = [way, *(each for each in proofs if each._replace(before=way.before) == way)]
                proofs += [each._replace(after=change.files[path][1]) for each in alike]

    def _with_carries(self, change: Change, offered: _Offered, ways: _Ways, found: Verdicts) -> Verdicts:
        """The first try is straight from end to end. The others go by way of the commits, while more is proven."""
        tried: set[Carry] = set()
        lacking = _paths(failing(found)) & offered.keys()
        for attempt in range(1 + max((len(ways(path)) for path in lacking), default=0)):
            again = [(path, needs) for path, needs in failing(found) if path in offered]
            if not again:
                break
            has_more = self._carry(change, ways, _paths(again), attempt == 0, tried)
            if attempt and not has_more:
                break
            found |= judge(change, self.terms, again, offered)
        return found

    def _carry(
        self, change: Change, ways: _Ways, paths: set[str], is_direct: bool, tried: set[Carry]
    ) -> bool:
        """Whether more is proven."""
        claims: dict[Carry, list[Link]] = {}
        for path in paths:
            before, after = change.files[path]
            starts, results = [before], [after]
            if not is_direct:
                starts = list(reached(before, [*ways(path), *change.proven.get(path, ())]))
                results += [tag_of(after) + blob for blob in self._between.get(path, ())]
            for way, onto, result in product(ways(path), starts, results):
                if (claim := _claim(path, way, onto, result)) and claim not in tried:
                    claims.setdefault(claim, []).append(way)
        tried.update(claims)
        found = proven(self.tree, claims)
        for each in found:
            change.proven.setdefault(each.path, []).extend(
                Link(each.onto, each.result, way.ids, is_carried=True) for way in claims[each]
            )
        return bool(found)

    @cached_property
    def _between(self) -> dict[str, list[str]]:
        """By path, the blobs that the commits hold."""
        found: dict[str, list[str]] = {}
        for each in self.span.versions:
            found.setdefault(each.path, []).append(each.blob)
        return found


def _paths(asked: Iterable[Asked]) -> set[str]:
    return {path for path, _ in asked}


def _statements(approvals: Iterable[Approval]) -> set[str]:
    return {yes["statement"] for each in approvals for yes in (*each["answers"], *consents(each))}


def _has_an_answer_in(approval: Approval, statements: set[str]) -> bool:
    return any(yes["statement"] in statements for yes in approval["answers"])


def _composed(ways: list[Link], may_begin: Callable[[Link], bool] = bool) -> list[Link]:
    """With each run of approvals that build on one another, as a squash leaves it."""
    return [
        Link(way.before, rest.after, way.ids + rest.ids)
        for way in filter(may_begin, ways)
        for rest in reached(way.after, [other for other in ways if other != way]).values()
    ]


def _claim(path: str, way: Link, onto: str | None, result: str | None) -> Carry | None:
    """None where there is nothing to merge."""
    if not (way.before and way.after and onto and result):
        return None
    if onto in (way.before, result) or way.before == way.after:
        return None
    return Carry(path, way.before, way.after, onto, result)
