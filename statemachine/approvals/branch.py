"""Verifying a branch against its base, from git alone: `verify --base`."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable

from phasegate.events.errors import Error
from phasegate.statemachine import disk
from phasegate.statemachine.approvals import messages, sources
from phasegate.statemachine.approvals.judge import BY_RULE, CARRIED, MISSING, Verdict
from phasegate.statemachine.approvals.judging import Judgement, Verdicts, Verifier
from phasegate.statemachine.approvals.ledger import OVERRIDE, QUICK, REVIEW, RULE, Approval
from phasegate.statemachine.approvals.messages import (
    approving,
    no_history,
    no_workflow,
    not_established,
    objections,
    recording,
    removed,
    rewriting,
    strange_attributes,
    unseen_history,
)
from phasegate.statemachine.approvals.rules import needed
from phasegate.statemachine.checks.messages import report
from phasegate.statemachine.git import diffs, head, submodules
from phasegate.statemachine.git.history import Span
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.modes import bare
from phasegate.statemachine.patterns import (
    ATTRIBUTES,
    JUDGED,
    MARKDOWN,
    WORKFLOW_FILE,
    has_judged_gate,
    is_own,
)
from phasegate.statemachine.reviewers.rules import panels, panels_up_to
from phasegate.statemachine.shapes import Flag, Json
from phasegate.statemachine.state import FORGE, is_watching
from phasegate.statemachine.store import records
from phasegate.statemachine.submissions import look_first
from phasegate.statemachine.submissions.messages import NO_PATHS
from phasegate.statemachine.workflow import file as workflow_file
from phasegate.statemachine.workflow import load
from phasegate.statemachine.workflow.rules import translate

Reviews = Callable[[Verifier], list[Approval]]
"""Asks the forge for those that stand."""


def verify_branch(folder: str, base: str, reviews: Reviews | None = None) -> Json:
    top = head.git_top(folder)
    if not top:
        raise Error("`verify --base` needs a git repository. Run it in a clone.")
    tree = Tree(top)
    commit = tree.git.resolve(base)
    fork = commit and tree.git.line("merge-base", commit, "HEAD")
    if not commit or not fork:
        is_shallow = os.path.exists(
            tree.path(tree.git.line("rev-parse", "--git-path", "shallow") or "shallow")
        )
        raise Error(no_history(base, bool(commit), is_shallow))
    result: Json = {"verified": True, "base": commit, "files": [], "problems": [], "not_established": []}
    result["look_first"] = []
    prefixes = [
        path.removesuffix(WORKFLOW_FILE)
        for path in tree.at(commit)
        if posixpath.basename(path) == WORKFLOW_FILE and not submodules.holding(tree, path)
    ]
    if not prefixes:
        result["not_established"].append(no_workflow(base))
    commands, to_record = list[str](), list[str]()
    for prefix in prefixes:
        touching = ("-1", "--full-history", f"{fork}..HEAD", "--", f":(literal){prefix}")
        if prefix and not tree.git.run("rev-list", *touching):
            continue
        with tree.folder(prefix) as project:
            restoring, approving = _verify_project(project, commit, prefix, result, reviews)
        commands += restoring + approving
        if approving:
            to_record.append(prefix)
    if commands:
        result["run"] = [*commands, recording(to_record)] if to_record else commands
    result["verified"] = all(each["approved"] or "watched" in each for each in result["files"])
    return result


def as_ci_would(tree: Tree, base: str, tip: str) -> Judgement | None:
    """For the push gate. None where CI would have nothing to say, as it has no workflow or only watches."""
    verifier, _ = _by_the_base(tree, base, tip)
    return verifier.whole(JUDGED) if verifier and not is_watching(verifier.workflow) else None


def problems_of(found: Judgement, prefix: str = "") -> list[str]:
    """What is wrong, where it is more than that nobody approved a file."""
    said = objections({prefix + path: each for (path, _), each in found.failing.items()}, prefix)
    if found.stray:
        said.append(unseen_history([prefix + path for path in found.stray]))
    if found.forbidden:
        said.append(report(found.workflow, found.forbidden))
    return said


def _by_the_base(tree: Tree, base: str, tip: str) -> tuple[Verifier | None, dict[str, str]]:
    """What judges by the base's workflow and the branch's records, and the faults of those that are not valid."""
    fork = tree.git.line("merge-base", base, tip)
    blob = tree.files_at(base, [WORKFLOW_FILE]).get(WORKFLOW_FILE)
    if not (fork and blob):
        return None, {}
    path = posixpath.join(disk.relative(tree.root, tree.top or tree.root) or "", WORKFLOW_FILE)
    text = tree.git.content(bare(blob))
    workflow = translate(
        workflow_file.remembered(tree.memory, text) or load.parse(text, f"the base's {path}")
    )
    tree = tree.with_modes(workflow["source"].get("file_modes") is True)
    span = Span(tree, fork, tip, {path: new for path, (_, new) in tree.between(fork, tip).items()})
    ledger, faults = sources.in_span(span)
    return Verifier(span, base, workflow, ledger), faults


def _verify_project(
    tree: Tree, base: str, prefix: str, result: Json, reviews: Reviews | None
) -> tuple[list[str], list[str]]:
    """Adds to the result. Returns the commands that make it a project again, and those that approve what fails."""
    verifier, faults = _by_the_base(tree, base, "HEAD")
    if not verifier or not (verifier.span.versions or verifier.span.final):
        return [], []
    takes_reviews = FORGE in verifier.workflow["approvals"]
    verifier.terms.reviews = reviews(verifier) if reviews and takes_reviews else []
    workflow, span, found = verifier.workflow, verifier.span, verifier.whole(JUDGED)
    watches, problems = is_watching(workflow), result["problems"]
    problems += [f"{prefix}{path} is no valid record: {why}." for path, why in faults.items()]
    if (attributes := span.final.get(ATTRIBUTES)) and not records.are_harmless_attributes(
        tree.git.content(attributes)
    ):
        problems.append(strange_attributes(prefix))
    problems += problems_of(found, prefix)
    if span.base and (found.stray or found.forbidden):
        problems.append(rewriting(span.base))
    restoring, failing = [], []
    if (WORKFLOW_FILE, None) in found.failing and not span.final[WORKFLOW_FILE] and not watches:
        problems.append(removed(prefix))
        restoring.append(messages.restoring(prefix, span.base or ""))
    verdicts = _by_file(found)
    for (path, needs), verdict in sorted(verdicts.items(), key=lambda item: (not item[0][1], str(item[0]))):
        file = {"path": prefix + path, **_described(verifier, path, needs, verdict)}
        if restoring and path == WORKFLOW_FILE:
            file["run"] = restoring
        elif not verdict.passes and watches:
            file["watched"] = True
        elif not verdict.passes:
            failing.append((path, needs))
            if commands := approving(workflow, prefix, [(path, needs)]):
                file["run"] = commands
        result["files"].append(file)
    if failing and takes_reviews:
        result["to_review"] = messages.TO_REVIEW if reviews else messages.NOT_ASKED
    result["look_first"] += [{**each, "path": prefix + each["path"]} for each in _look_first(verifier, found)]
    approved = {path for (path, _), each in verdicts.items() if each.passes}
    unfetched = [path for path in _unfetched_submodules(span) if path not in approved]
    result["not_established"] += [messages.unfetched(prefix + path) for path in unfetched]
    result["not_established"] += not_established(workflow, prefix)
    return restoring, approving(workflow, prefix, failing)


def _look_first(verifier: Verifier, found: Judgement) -> list[Flag]:
    """Worked out anew, against the plans that the branch's records name and that it has committed."""
    span, workflow, tip = verifier.span, verifier.workflow, verifier.span.tree.at("HEAD")
    works = list(verifier.ledger.works.values())
    approvals = [
        each for work in works for own in (work, *work["lent"].values()) for each in own["approvals"]
    ]
    planning = [
        each for each in approvals if each["checkpoint"] and not has_judged_gate(workflow, each["checkpoint"])
    ]
    paths = [
        path for each in planning for path in each["files"] if path in tip and path.lower().endswith(MARKDOWN)
    ]
    after = {path: blob for path, blob in span.final.items() if not is_own(workflow, path)}

    def fetch(ids: list[str]) -> dict[str, bytes]:
        return span.tree.objects.contents(ids, diffs.MOST_BYTES)

    texts = fetch([tip[path] for path in paths])
    plans = {path: texts.get(tip[path], b"").decode("utf-8-sig", "replace") for path in paths}
    history = [*found.stray, *(path for each in approvals for path in each["history"])]
    outside = [path for each in approvals for path in each["grounds"].get("outside", ())]
    flags = look_first.flags(workflow, fetch, span.start, after, plans, tip, history, outside)
    return [each for each in flags if each["kind"] != NO_PATHS]


def _by_file(found: Judgement) -> Verdicts:
    """A file with unseen or forbidden lines in its history fails, whatever its last version is."""
    verdicts = dict(found.verdicts)
    for path in sorted({*found.stray, *(path for each in found.forbidden.values() for path in each)}):
        asked = [each for each in verdicts if each[0] == path]
        asked = asked or [*needed(found.workflow, ["push"], [path])[:1]] or [(path, None)]
        verdicts |= dict.fromkeys(asked, Verdict(MISSING, []))
    return verdicts


def _described(verifier: Verifier, path: str, needs: str | None, verdict: Verdict) -> Json:
    workflow, before = verifier.workflow, verifier.span.start.get(path)
    after, approvals = verifier.span.final.get(path, before), verdict.approvals if verdict.passes else []
    kinds = {each["kind"] for each in approvals}
    approved_by = FORGE if REVIEW in kinds else "quick" if QUICK in kinds else needs
    answers = (yes["by"] for each in approvals for yes in each["answers"])
    is_by_rule = verdict.how == BY_RULE or RULE in kinds
    asked = panels_up_to(workflow, [needs]) if needs else panels(workflow) if path == WORKFLOW_FILE else []
    only_if_so = {
        "approvals": [each["id"] for each in approvals],
        "reviewers": [each["by"]["name"] for each in approvals if each["kind"] == REVIEW],
        "by": list(
            dict.fromkeys(
                f"{each['name']} ({each['channel']})" for each in answers if each["kind"] == "human"
            )
        ),
        "skipped": list(dict.fromkeys(name for each in approvals for name in verifier.terms.skipped(each))),
        "overridden": OVERRIDE in kinds,
        "quorum": max((each.needed for each in asked), default=None),
        "carried": verdict.how == CARRIED,
        "mode": diffs.mode_change(before, after),
    }
    approved = "rule" if is_by_rule else approved_by if approvals else None
    always = {"blob": after, "needs": needs, "approved": approved}
    return {**always, **{key: value for key, value in only_if_so.items() if value}}


def _unfetched_submodules(span: Span) -> list[str]:
    """Those that moved, between commits that are not both here."""
    found = []
    for path in span.tree.index.submodules:
        old, new, here = span.start.get(path), span.final.get(path), span.tree.submodules.get(path)
        if old and new and not (here and here.git.resolve(old) and here.git.resolve(new)):
            found.append(path)
    return found
