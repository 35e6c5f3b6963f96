"""Asking the gates about a write, a commit or a push."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from phasegate.statemachine.approvals import branch, changes, judging, sources
from phasegate.statemachine.approvals import messages as approval_messages
from phasegate.statemachine.approvals.ledger import REVIEW, Approval, Ledger, as_if_reviewed
from phasegate.statemachine.breaches import scan
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.checks import messages as check_messages
from phasegate.statemachine.gate import FOR_REVIEW, gate, matches
from phasegate.statemachine.git import head, history, ignores
from phasegate.statemachine.git.litter import is_note, is_placeholder
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.patterns import IGNORE_FILES, gated, record_path
from phasegate.statemachine.shapes import Facts, GateDecision, Manifest, Ruling, State
from phasegate.statemachine.state import (
    FORGE,
    all_records,
    at_the_forge,
    behind_write_gates,
    carries_merges,
    is_forge_only,
    pushable,
    resolving,
)
from phasegate.statemachine.store import records
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import chats, conflicts
from phasegate.statemachine.submissions.drift import observe, observe_write_gates


class PushAnswer(NamedTuple):
    """What is to be said of one of a push's references."""

    ruling: Ruling | None  # the gate's, if a gated file goes
    refusal: tuple[str, str] | None = None  # any other reason why it may not go: a code, and the words
    verdicts: judging.Verdicts | None = None


def of_write(
    tx: Transaction,
    checkout: Checkout,
    paths: list[str],
    deleted: Collection[str] = (),
    chat: str | None = None,
) -> Ruling | None:
    """The decision on a write, or None if it touches nothing gated."""
    if any(path.endswith(IGNORE_FILES) for path in paths):
        checkout.ignores(tx.state)  # pins the rules before the agent changes them, if they are not yet
    home, workflow = checkout.home, tx.state["workflow"]
    found = list(matches(workflow, "write", [p for p in paths if not is_note(home, workflow, p)]))
    if not found:
        return None
    paths = list(dict.fromkeys(path for path, _, _ in found))
    deciding = behind_write_gates(tx.state, {needs for _, _, needs in found})
    facts: Facts = {"drift": observe(tx, checkout, deciding)}
    if chats.drafts_of(home, tx.state, chat):
        facts["is_drafting"] = True
    decision = gate(tx.state, "write", paths, facts)
    if decision and not decision["allowed"]:
        ignores.pin_once(checkout.home, checkout.tree, tx.state)
        ignored = set(checkout.ignores(tx.state).left_out(paths))
        placeholders = [p for p in paths if p in deleted and is_placeholder(home.root, p)]
        ignored |= set(placeholders) - checkout.tree.tracked(placeholders)
        paths = [path for path in paths if path not in ignored]
        if carries_merges(tx.state["workflow"]) and (resolving(tx.state) or _has_conflicts(checkout)):
            facts["unmerged"] = conflicts.writable(checkout.tree, tx.state, paths)
        decision = gate(tx.state, "write", paths, facts)
    return decision and (decision, facts)


def _has_conflicts(checkout: Checkout) -> bool:
    """Only git's index knows: a stash that conflicts leaves no other sign."""
    return bool(checkout.tree.top and checkout.tree.git.run("ls-files", "-u"))


def of_commit(tx: Transaction, checkout: Checkout, files: Manifest) -> Ruling | None:
    """None if they are not gated. A change may be from the trunk, from HEAD or from the session's base."""
    may_stop_a_commit(tx, checkout)
    state, tree = tx.state, checkout.tree
    asked = {(path, needs) for path, _, needs in matches(state["workflow"], "commit", files)}
    verdicts: judging.Verdicts = {}
    ledger = (
        (tree.ledger() or Ledger()).supposing(_for_review(state, tree, head.branch_name(tree.root)))
        if asked
        else None
    )
    bases = [tree.start(state["origin"]), tree.head, state["session"] and state["session"]["base"]]
    for base in dict.fromkeys([bases[0], *filter(None, bases)]):
        if unsettled := {each for each in asked if each not in verdicts or not verdicts[each].passes}:
            found = (
                judging.in_tree(tree, state, files, ledger)
                .taking_rules()
                .verdicts(unsettled, tree.files_at(base, files))
            )
            # A later base counts only by an approval, and not because it has the file as it is.
            verdicts |= {k: v for k, v in found.items() if k not in verdicts or (v.passes and v.approvals)}
    twice = judging.told_twice(tree, verdicts)
    return _ruling(
        state, "commit", {path: blob for path, blob in files.items() if path not in twice}, verdicts
    )


def may_stop_a_commit(tx: Transaction, checkout: Checkout) -> bool:
    """If not, what a commit would hold need not be worked out."""
    observe_write_gates(tx, checkout)
    scan.scan(tx, checkout)
    return bool(gated(tx.state["workflow"], "commit") or tx.state["breaches"] or tx.state["left_out"])


def of_push(tx: Transaction, checkout: Checkout, outgoing: changes.Outgoing) -> PushAnswer:
    """It is judged by the workflow in force and all that is known here, and then as CI will judge it."""
    state, tree, span = tx.state, checkout.tree, outgoing.span
    ledger, foreign = checkout.ledgers.with_records(span)
    if outgoing.old:  # what the remote's branch has revoked stays so, even if this push would drop it
        dropped, _ = sources.in_span(history.Span(tree, span.tip, outgoing.old, {}))
        ledger.add_revocations(dropped)
    ledger = checkout.ledgers.within_reach(ledger, tree, span.tip, outgoing.branch)
    ledger = ledger.supposing(_for_review(state, tree, outgoing.branch))
    verifier = judging.Verifier(span, outgoing.trunk, state["workflow"], ledger)
    nothing = judging.Judgement(state["workflow"], {}, {}, {})
    may_go_by_rule = not (outgoing.is_to_a_trunk or outgoing.is_a_tag)
    found = verifier.whole(["push"], outgoing.starts, may_go_by_rule) if outgoing.is_work else nothing
    asked = {path: span.final[path] for path, needs in found.verdicts if needs}
    ruling = _ruling(state, "push", asked, found.verdicts)
    if ruling and not ruling[0]["allowed"]:
        return PushAnswer(ruling, None, found.verdicts)
    if foreign:
        return _refused("foreign_record", approval_messages.foreign(sorted({each.path for each in foreign})))
    if own := [path for path, _ in found.failing]:
        return _refused("own_files", approval_messages.own_files(own))
    if found.forbidden:
        report = check_messages.report(state["workflow"], found.forbidden)
        return _refused("check", approval_messages.forbidden(report, span.base))
    if stray := [*found.stray, *_stray_in_submodule(state, outgoing, verifier)]:
        return _refused("history", approval_messages.only_in_history(stray, (outgoing.inner or span).base))
    channels = {each["by"]["channel"] for verdict in found.verdicts.values() for each in verdict.approvals}
    asks_the_forge = FORGE in channels or is_forge_only(state["workflow"]["source"])
    is_foreseeable = outgoing.is_for_ci and not asks_the_forge
    return PushAnswer(
        ruling, _before_ci(tx, checkout, outgoing, found) if is_foreseeable else None, found.verdicts
    )


def _for_review(state: State, tree: Tree, branch: str | None) -> list[Approval]:
    """What waits for the forge may go to the session's own branch, exactly as it was submitted."""
    session, names = state["session"], at_the_forge(state)
    if (
        not (session and names and branch)
        or tree.is_trunk(branch)
        or branch != (session.get("branch") or head.branch_name(tree.root))
    ):
        return []
    return [as_if_reviewed(state, name) for name in names]


def _refused(why: str, words: str) -> PushAnswer:
    return PushAnswer(None, (why, words))


def _stray_in_submodule(state: State, outgoing: changes.Outgoing, verifier: judging.Verifier) -> list[str]:
    """The files with lines that only the submodule's history holds, and that nobody saw."""
    if not outgoing.inner:
        return []
    is_pushed, folder = history.pushed_by(state, None), outgoing.folder
    seen = verifier.seen(paths=(folder + each.path for each in outgoing.inner.versions))
    inside = {path.removeprefix(folder): each for path, each in seen.items()}
    return [folder + path for path in outgoing.inner.history(lambda path: is_pushed(folder + path), inside)]


def _before_ci(
    tx: Transaction, checkout: Checkout, outgoing: changes.Outgoing, here: judging.Judgement
) -> tuple[str, str] | None:
    """Why `verify --base` would fail. A record that was lost is written again."""
    tree, tip = checkout.tree, outgoing.span.tip
    relied_on = {each["record"] for verdict in here.verdicts.values() for each in verdict.approvals}
    there = branch.as_ci_would(tree, outgoing.trunk, tip) if outgoing.trunk and tip else None
    if there and there.passes:
        return None
    paths = {record_path(name): name for name in sorted(relied_on)}
    sent, now = tree.files_at(tip, paths), tree.digests(paths)
    behind = [path for path in paths if path not in sent or now[path] not in (None, sent[path])]
    if not (there or behind) or ignores.leaves_out_records(tree):
        return None
    if not behind and there:
        failing = [path for path, _ in there.failing]
        return "fails_in_ci", approval_messages.fails_in_ci(failing, branch.problems_of(there))
    for path in behind:
        if not now[path] and paths[path] in all_records(tx.state):
            tx.afterwards.append(
                partial(records.write, checkout.home.root, tx.store(), tx.state, paths[path])
            )
    return "no_record", approval_messages.lacking_records(behind, tip == tree.head, tree.index.is_sparse)


def _ruling(state: State, action: str, files: Manifest, verdicts: judging.Verdicts) -> Ruling | None:
    def facts_of(paths: set[str]) -> Facts:
        judged: dict[str, dict[str, list[str]]] = {}
        for (path, needs), each in verdicts.items():
            if needs and path in paths:
                ids = [approval["id"] for approval in each.approvals if approval["kind"] != REVIEW]
                how = FOR_REVIEW if each.passes and len(ids) < len(each.approvals) else each.how
                judged.setdefault(needs, {})[path] = [how, *ids]
        return {"carried": {path: files[path] for path in sorted(paths)}, "judged": judged}

    decision = gate(state, action, list(files), facts_of(set(files)))
    return decision and (decision, facts_of(set(decision["paths"])))


def beyond_approval(
    tx: Transaction, checkout: Checkout, outgoing: changes.Outgoing, pushing: PushAnswer
) -> str | None:
    """What a commit that follows an approval holds beyond it, and will have its push refused for.

    Nothing is said before the approval, when commits of work in progress are to be expected.
    """
    state, files = tx.state, outgoing.span.final
    manifests = {name: pushable(state, name) for name in state["checkpoints"]}
    failing = (asked for asked, each in (pushing.verdicts or {}).items() if not each.passes)
    if not (refused := {path: needs for path, needs in failing if needs and manifests[needs]}):
        return None
    caches = checkout.tree.tool_caches
    litter = [p for p, needs in refused.items() if files[p] and p not in manifests[needs] and caches.has(p)]
    changed = [path for path in refused if path not in litter]
    return approval_messages.beyond_approval(state, next(iter(refused.values())), litter, changed)


def is_all_litter(
    tx: Transaction, checkout: Checkout, outgoing: changes.Outgoing, decision: GateDecision
) -> bool:
    """Whether a push of the last commit is refused only for new files that the approved work's review left out."""
    tree, paths = checkout.tree, decision["paths"]
    is_approved = decision["needs"] and pushable(tx.state, decision["needs"])
    if not (is_approved and outgoing.span.tip == tree.head):
        return False
    is_litter = all(outgoing.span.final.get(path) and tree.tool_caches.has(path) for path in paths)
    return is_litter and not tree.files_at(tree.git.resolve("HEAD^"), paths)
