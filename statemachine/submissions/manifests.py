"""Manifests: what a submission holds, how the files have drifted from it, and the digest that evidence is tied to."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from phasegate.events.errors import Error
from phasegate.events.event import fingerprint
from phasegate.statemachine import legacy
from phasegate.statemachine.approvals import judging, ledger, ticks
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.git import blobs, history, submodules
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.modes import bare, tag_of
from phasegate.statemachine.patterns import MARKDOWN, gated, is_own, own_files, record_path
from phasegate.statemachine.shapes import Facts, Manifest, State, Submission, Workflow
from phasegate.statemachine.state import (
    approved_files,
    approved_manifest,
    from_before,
    is_auto,
    lineage,
    obstacle,
)
from phasegate.statemachine.submissions.covered import (
    Covered,
    Links,
    archived,
    dropped,
    for_git,
    ignored,
    ignores_ticks,
    is_covered,
    named_documents,
)
from phasegate.statemachine.submissions.rules import EarlierWork, last_omissible, omissible
from phasegate.statemachine.text import one_line

_MOST_DRIFT = 50


# What a submission holds.


def submission(tree: Tree, state: State, name: str) -> Facts:
    """What a way into `pending_review` or `approved` fixes."""
    files = _files(tree, state, name)
    changed = _changed(tree, state, name, files)
    is_pushed = gated(state["workflow"], "push", name) and (changed or tree.head != tree.upstream_base)
    others = _judged(tree, state, changed) if is_pushed else None
    done, earlier = _approved_already(others, state, name) if others else (set(), {})
    manifest = {path: blob for path, blob in changed.items() if path not in done}
    unchanged = {
        path: blob for path, blob in named_documents(tree, state, name).items() if path not in manifest
    }
    manifest = dict(sorted((manifest | unchanged).items()))
    unticked = {
        path: ticks.digest(state["workflow"], _text_of(tree, path, blob))
        for path, blob in manifest.items()
        if blob and ignores_ticks(state, name, path)
    }
    # A file that is only untracked may hold secrets, and what a new link leads to is new to the reviewer.
    no_past = (files.dropped | _newly_linked(files, manifest) | unchanged.keys()) & manifest.keys()
    facts: Facts = {
        "manifest": manifest,
        "before": _before(tree, state, name, list(manifest)) | earlier | dict.fromkeys(no_past),
        "unticked": unticked,
        "shared": tree.upstream_base,
    }
    if files.links.unwatched:
        facts["unwatched"] = files.links.unwatched
    if others:
        return history.added_to(facts, others.span, history.pushed_by(state, name), others.seen())
    return facts


def _files(tree: Tree, state: State, name: str) -> Covered:
    return Covered(tree, state, name, [_base(state), *filter(None, [tree.upstream_base])])


def _base(state: State) -> str | None:
    return state["session"]["base"] if state["session"] else None


def _changed(tree: Tree, state: State, name: str, files: Covered) -> Manifest:
    """The covered files that this session changed."""
    ours, now = _pushed_from_here(tree, state), files.now(files.suspects)
    base, upstream = tree.files_at(_base(state), now), tree.files_at(tree.upstream_base, now)
    is_pushed = history.pushed_by(state, name)

    def is_changed(path: str, blob: str | None) -> bool:
        if tree.upstream_base and is_pushed(path):
            return blob != upstream.get(path)
        is_theirs = tree.upstream_base and blob == upstream.get(path) and (path, blob) not in ours
        return blob != base.get(path) and not is_theirs

    # A file that was left out counts again once a commit holds a change to it, as a push would send that.
    left_out = state["left_out"].keys() & now.keys()
    committed = tree.files_at(tree.head, left_out)
    left_out = {path for path in left_out if not is_changed(path, committed.get(path))}
    found = {path: blob for path, blob in now.items() if is_changed(path, blob) and path not in left_out}
    if is_auto(state) or state["resting"]:
        old = _from_earlier_work(tree, state, name, found)
        found = {path: blob for path, blob in found.items() if path not in old} or found
    found |= {path: now[path] for path in _newly_linked(files, found)}
    return dict(sorted(found.items()))


def _newly_linked(files: Covered, changed: Manifest) -> set[str]:
    return {path for path, links in files.links.routes.items() if not links.isdisjoint(changed)}


def _from_earlier_work(tree: Tree, state: State, name: str, found: Manifest) -> set[str]:
    """An abandoned plan that still lies there, or an old one that was only ticked, is no part of a new one."""
    base, is_code, old = tree.files_at(_base(state), found), for_git(state["workflow"]), set()
    documents = {
        path: blob for path, blob in base.items() if not is_code(path) and ignores_ticks(state, name, path)
    }
    committed = committed_ids_without_ticks(tree, state, documents)
    for path, blob in found.items():
        if is_code(path):
            continue
        known = [state["resting"][path]] if path in state["resting"] else []
        if path in committed:
            known.append(committed[path])
        if known and id_without_ticks(tree, state, name, path, blob) in known:
            old.add(path)
    return old


def _before(tree: Tree, state: State, name: str, paths: list[str]) -> Manifest:
    """What a reviewer compares these files with: never so old that others' changes show."""
    base = _base(state)
    old = tree.files_at(base, paths)
    if not paths or not tree.upstream_base:
        return {path: old.get(path) for path in paths}
    pulled = not base or tree.git.line("merge-base", base, tree.upstream_base) == base
    is_pushed = history.pushed_by(state, name)
    upstream, ours = tree.files_at(tree.upstream_base, paths), _pushed_from_here(tree, state)
    newer = {path for path in paths if is_pushed(path) or (pulled and (path, upstream.get(path)) not in ours)}
    return {path: (upstream if path in newer else old).get(path) for path in paths}


def _pushed_from_here(tree: Tree, state: State) -> set[tuple[str, str | None]]:
    """What this session pushed is on the remote too, but is not somebody else's change."""
    session = state["session"]
    if not session or tree.upstream_base in (None, session["base"]):
        return set()
    return tree.pushed_since(session["time"])


def _text_of(tree: Tree, path: str, blob: str) -> bytes:
    """A file's bytes, which must still be those that were hashed: an approval holds for their text too."""
    text = tree.content(path)
    if not blobs.is_content_of(blob, text) and tree.blob_id(text, path) != bare(blob):
        raise Error(f"{one_line(path)} changed while it was being read. Try again.")
    return text


def _judged(tree: Tree, state: State, files: Manifest, as_approved: str | None = None) -> judging.Verifier:
    """By the approvals of other work, and as if the submission of the checkpoint `as_approved` were one."""
    return judging.in_tree(
        tree, state, files, (tree.ledger() or ledger.Ledger()).with_submission(state, as_approved)
    )


def _approved_already(others: judging.Verifier, state: State, name: str) -> tuple[set[str], Manifest]:
    """The changed files that need no new review, and for the rest any approved version that the session began with."""
    tree, is_pushed = others.tree, history.pushed_by(state, name)
    asked = [(path, name) for path in others.span.final if is_pushed(path) and tree.upstream_base]
    done = {path for (path, _), each in others.verdicts(asked).items() if each.passes}
    rest = {path for path, _ in asked if path not in done}
    if tree.files_at(_base(state), rest).items() <= tree.files_at(tree.upstream_base, rest).items():
        return done, {}  # the session began with the trunk's versions
    known = {path for each in others.ledger.about(rest).approvals() for path in each["files"]}
    then = tree.files_at(_base(state), rest & known)
    if not then:
        return done, {}
    verdicts = _judged(tree, state, {**then}).verdicts([(path, name) for path in then])
    approved = [path for (path, _), each in verdicts.items() if each.how == "approved" and each.approvals]
    return done, {path: then[path] for path in approved}


# How the files have drifted from it.


def drift(tree: Tree, state: State, name: str) -> list[str]:
    """The covered files that are neither as in the checkpoint's manifest, nor unchanged: as many as an event names."""
    fixed = state["checkpoints"][name]["submission"]
    if not fixed:
        return []
    workflow, manifest, files = state["workflow"], fixed["manifest"], _files(tree, state, name)
    now = _changed(tree, state, name, files)
    now |= files.now(manifest.keys() - now.keys())
    # A new file stays as approved when git comes to ignore it.
    now |= tree.digests(p for p in manifest if manifest[p] and not (now[p] or fixed["before"].get(p)))
    differing = {path for path in now if now[path] != manifest.get(path, "")}
    # A submodule may have moved only by committing files of the manifest.
    differing -= submodules.only_commit(
        tree,
        {path: now[path] for path in differing},
        [tree.upstream_base or _base(state)],
        manifest,
        is_covered(workflow, name),
    )
    if differing:
        differing -= archived(tree, state, name).keys()
    differing -= _only_ticked(tree, state, name, fixed, {path: now[path] for path in differing})
    if tree.upstream_base:
        differing = _as_judged(tree, state, name, fixed, now, differing)
    if loan := state["checkpoints"][name].get("borrowed"):
        lent = differing & loan["files"].keys()
        differing -= {
            path
            for path in lent
            if id_without_ticks(tree, state, name, path, now[path]) == loan["files"][path]
        }
    if differing and tree.rebased_from:
        differing -= _awaiting_rebase(tree, workflow, fixed, differing)
    if gated(workflow, "push", name):
        differing |= _unseen_in_history(tree, state, name, fixed, now)
    return sorted(differing)[:_MOST_DRIFT]


def owes_nothing_to_git(tree: Tree, state: State, name: str, on_disk: set[str]) -> bool:
    """Whether the covered files would match the manifest whatever became of branches, remotes and ignore rules.

    It is not asked of a checkpoint that a push gate needs, whose files never would.
    """
    fixed = state["checkpoints"][name]["submission"]
    files = Covered(tree, state, name, [_base(state)])
    rest = files.now(set(files.suspects) - set(fixed["manifest"] if fixed else ()))
    base = tree.files_at(_base(state), rest)
    return (
        not archived(tree, state, name)
        and all(blob == base.get(path) for path, blob in rest.items())
        and on_disk == covered(tree, state, name).keys()
    )


def _only_ticked(tree: Tree, state: State, name: str, fixed: Submission, now: Manifest) -> set[str]:
    """The documents that differ in their checkboxes alone: from the submission or, if it lacks them, from git."""
    documents = [path for path, blob in now.items() if blob and ignores_ticks(state, name, path)]
    found = {
        path
        for path in documents
        if _may_be_ticked(fixed, path, now[path])
        and ticks.fits(state["workflow"], fixed["unticked"], path, tree.content(path))
    }
    unlisted = [path for path in documents if path not in fixed["manifest"]]
    old = committed_ids_without_ticks(tree, state, _before(tree, state, name, unlisted))
    return found | {path for path in old if old[path] == id_without_ticks(tree, state, name, path, now[path])}


def _may_be_ticked(fixed: Submission, path: str, blob: str | None) -> bool:
    """Whether this version of a file is as submitted if only its checkboxes differ."""
    return path in fixed["unticked"] and tag_of(blob) == tag_of(fixed["manifest"].get(path))


def _as_judged(
    tree: Tree, state: State, name: str, fixed: Submission, now: Manifest, differing: set[str]
) -> set[str]:
    """Where the trunk has moved, or other approvals bear on a file, being as submitted is not what counts."""
    is_pushed, manifest = history.pushed_by(state, name), fixed["manifest"]
    theirs = tree.files_at(tree.upstream_base, manifest)
    changed_there = {path for path in manifest if theirs.get(path) != fixed["before"].get(path)}
    has_moved = fixed.get("shared", tree.upstream_base) != tree.upstream_base
    paths = {path for path in differing if path in changed_there or is_pushed(path)}
    paths |= set(filter(is_pushed, manifest if has_moved else changed_there))
    landed = _landed(tree, state, fixed, {path: now[path] for path in paths}) if has_moved else set()
    differing -= landed
    if not (paths := paths - landed):
        return differing
    judged = _judged(tree, state, {path: now[path] for path in paths}, as_approved=name)
    for (path, _), verdict in judged.verdicts([(path, name) for path in paths]).items():
        if not verdict.passes:
            differing.add(path)
        elif verdict.how == "carried" or (verdict.approvals and is_pushed(path)):
            differing.discard(path)
    return differing


def _landed(tree: Tree, state: State, fixed: Submission, now: Manifest) -> set[str]:
    """Once the trunk has taken an approval, as between a plan's steps, its files are free to follow the trunk."""
    path = record_path(state["session"]["id"] if state["session"] else "")
    record = tree.files_at(tree.upstream_base, [path]).get(path)
    if not (record and f'"submission":"{fixed["hash"]}"'.encode() in tree.objects.content(record)):
        return set()
    theirs, is_code = tree.files_at(tree.upstream_base, now), for_git(state["workflow"])
    return {path for path in now if is_code(path) and now[path] == theirs.get(path)}


def _awaiting_rebase(tree: Tree, workflow: Workflow, fixed: Submission, paths: set[str]) -> set[str]:
    """The files that differ only because the commit that makes them as approved has yet to be replayed."""
    coming = tree.files_at(tree.rebased_from, paths)
    as_approved = {path for path in paths if coming.get(path) == fixed["manifest"].get(path, "")}
    documents = [path for path in coming.keys() - as_approved if _may_be_ticked(fixed, path, coming[path])]
    texts = tree.objects.contents([coming[path] for path in documents])
    as_approved |= {
        path
        for path in documents
        if ticks.fits(workflow, fixed["unticked"], path, texts.get(coming[path], b""))
    }
    now, committed = tree.digests(as_approved), tree.files_at(tree.head, as_approved)
    return {path for path in as_approved if now[path] == committed.get(path)}


def _unseen_in_history(tree: Tree, state: State, name: str, fixed: Submission, now: Manifest) -> set[str]:
    """The files whose commits add lines that no reviewer has seen. The ledger is read only if there may be some."""
    is_pushed, seen = history.pushed_by(state, name), history.seen_in((fixed["manifest"], fixed["history"]))
    if not history.of_session(tree, state, now).history(is_pushed, seen):
        return set()
    judged = judging.in_tree(tree, state, now)
    for path, versions in judged.seen().items():
        seen.setdefault(path, set()).update(versions)
    return set(judged.span.history(is_pushed, seen))


# The files as they stand.


def covered(tree: Tree, state: State, name: str) -> Manifest:
    """Every file that a checkpoint covers. This alone costs in proportion to their number."""
    found = tree.changes(None, state["workflow"], state["workflow"]["checkpoints"][name]["covers"])
    return found | tree.digests(Links(tree, state["workflow"], name, found).paths)


def id_without_ticks(tree: Tree, state: State, name: str, path: str, blob: str | None) -> str | None:
    """What a file on disk is compared by: its blob or, where ticks do not count, its digest without them."""
    if blob and ignores_ticks(state, name, path):
        return tag_of(blob) + ticks.digest(state["workflow"], tree.content(path))
    return blob


def committed_ids_without_ticks(tree: Tree, state: State, files: Mapping[str, str | None]) -> dict[str, str]:
    """The same, for those of these files that have a blob in git, and whose ticks do not count."""
    present = {path: blob for path, blob in files.items() if blob}
    texts = tree.objects.contents(list(present.values())) if present else {}
    return {
        path: tag_of(blob) + ticks.digest(state["workflow"], texts.get(blob, b""))
        for path, blob in present.items()
    }


def digest(tree: Tree, state: State, name: str) -> str:
    """Of all files covered by a checkpoint and those before it, each compared as its own checkpoint does."""
    files = {each: _tested(tree, state, each) for each in lineage(state, name)}
    places: dict[str, str] = {}
    for each, manifest in files.items():
        moved = archived(tree, state, each)
        places |= moved
        manifest |= {path: tree.digests([place])[place] for path, place in moved.items()}

    def by(of_text: Callable[[bytes], str], workflow: Workflow) -> str:
        def version(checkpoint: str, path: str, blob: str | None) -> str | None:
            if ignores_ticks(state, checkpoint, path):
                return tag_of(blob) + of_text(tree.content(places.get(path, path)))
            return blob

        return fingerprint(
            [
                {
                    path: version(each, path, blob)
                    for path, blob in manifest.items()
                    if not is_own(workflow, path)
                }
                for each, manifest in files.items()
            ]
        )

    without_ticks = partial(ticks.digest, state["workflow"])
    now = by(without_ticks, state["workflow"])
    ran_on = {run["content"] for runs in state["checkpoints"][name]["runs"].values() for run in runs}
    if not ran_on or now in ran_on:
        return now
    # A run on these very files stays fresh through a move to version 2, or to rules 3.
    older = (
        by(of_text, workflow)
        for of_text in (without_ticks, ticks.plain_digest)
        for workflow in (state["workflow"], legacy.under(state, 2)["workflow"])
    )
    return next((each for each in older if each in ran_on), now)


def _tested(tree: Tree, state: State, name: str) -> Manifest:
    """The covered files. One that was left out may bear on the tests, unless it is a plan.

    To delete it is to do as the review did.
    """
    found, covers, left_out = (
        covered(tree, state, name),
        is_covered(state["workflow"], name),
        state["left_out"],
    )
    gone = [path for path, blob in left_out.items() if blob and path not in found and covers(path)]
    committed = tree.files_at(tree.head, gone)
    found |= {path: left_out[path] for path in gone if path not in committed}
    return {p: blob for p, blob in found.items() if not (p in left_out and ignores_ticks(state, name, p))}


def uncommitted(tree: Tree, state: State) -> list[str]:
    """The approved files that HEAD does not hold as they now stand, but for those that git ignores."""
    if not tree.top:
        return []
    manifests = {name: approved_manifest(state, name) for name in state["checkpoints"]}
    lent = (
        [path for name in manifests for path in approved_files(state, name)]
        if any(manifests.values())
        else []
    )
    now = tree.digests({*lent, *(path for manifest in manifests.values() for path in manifest)})
    for name, manifest in manifests.items():
        now |= tree.digests(archived(tree, state, name).values())
        now |= dict.fromkeys(dropped(tree, state, name, (path for path in manifest if not manifest[path])))
    committed = tree.files_at(tree.head, now)
    paths = [path for path in now if now[path] != committed.get(path)]
    out_of_git = ignored(tree, [path for path in paths if now[path] or path not in committed])
    paths = [path for path in paths if path not in out_of_git]
    return [] if set(paths) <= may_be_left_out(state) else paths


def may_be_left_out(state: State) -> set[str]:
    """A stray file that was approved beside the work, and that nobody commits, must not hold the write gate open."""
    strays: set[str] = set()
    for name in state["checkpoints"] if is_auto(state) else ():
        if len(earlier := from_before(state, name)) < len(approved_manifest(state, name)):
            strays.update(earlier)
    return strays


# Which checkpoints the session's work has reached, for `skip: untouched`.


def touched(tree: Tree, state: State) -> list[str]:
    """Of the checkpoints that do not hold."""
    return [
        name for name in state["checkpoints"] if obstacle(state, [name]) and _is_touched(tree, state, name)
    ]


def untouched_among(tree: Tree, state: State, names: list[str]) -> list[str]:
    """Those of these that are to be omitted once something waits for them."""
    return [name for name in omissible(state) if name in names and not _is_touched(tree, state, name)]


def last_untouched(tree: Tree, state: State) -> list[str]:
    """The untouched checkpoints, if nothing else is left to approve."""
    names = last_omissible(state)
    return names if untouched_among(tree, state, names) == names else []


def _is_touched(tree: Tree, state: State, name: str) -> bool:
    facts = submission(tree, state, name)
    return bool(facts["manifest"] or facts.get("unwatched"))


# A submission with nothing new, and the earlier work that it rests on.


def earlier_work(
    checkout: Checkout, workflow: Workflow, name: str, manifest: Manifest, before: Manifest
) -> EarlierWork | None:
    """What stands under a checkpoint's own `covers`, if this manifest has nothing new there."""

    def fetch(ids: list[str]) -> dict[str, bytes]:
        checkout.blobs.keep_files({path: blob for path, blob in manifest.items() if blob in ids})
        return checkout.blobs.fetch(ids)

    if not has_nothing_new(fetch, workflow, name, manifest, before):
        return None
    now = checkout.tree.changes(None, workflow, workflow["checkpoints"][name]["covers"][:1])
    linked = Links(checkout.tree, workflow, name, now).routes
    if not linked.keys().isdisjoint(manifest):
        return None
    now |= {path: blob for path, blob in checkout.tree.digests(linked).items() if blob}
    unchanged = {path: blob for path, blob in now.items() if path not in manifest}
    found = EarlierWork(workflow, name, manifest, unchanged, len(unchanged))
    checkout.blobs.keep_files(found.unchanged)  # git lacks one that was ticked since the submission
    return found


def has_nothing_new(
    fetch: Callable[[list[str]], dict[str, bytes]],
    workflow: Workflow,
    name: str,
    manifest: Manifest,
    before: Manifest,
) -> bool:
    """Whether all that was written is documents that differ from what they were in ticks and spacing alone."""
    if manifest and not workflow["checkpoints"][name]["covers"][0]:
        return False
    own = own_files(workflow, name)
    pairs = {path: (before.get(path) or "", blob) for path, blob in manifest.items() if blob and own(path)}
    for path, (old, new) in pairs.items():
        if not path.lower().endswith(MARKDOWN) or old in ("", new) or tag_of(old) != tag_of(new):
            return False
    texts = fetch([blob for pair in pairs.values() for blob in pair])
    words = {blob: ticks.cleared(workflow, text).split() for blob, text in texts.items()}
    return all(old in words and words[old] == words.get(new) for old, new in pairs.values())
