"""Facts about covered files: manifests, drift from them, and the digest that evidence is tied to."""

from __future__ import annotations

import hashlib
import re

from events.errors import Error
from events.event import fingerprint
from statemachine.facts import earlier
from statemachine.facts import match_cache as memo
from statemachine.model.patterns import gated, matcher
from statemachine.model.state import approved_manifest, lineage
from statemachine.wording.text import one_line
from statemachine.worktree import blobs
from statemachine.worktree.tree import Tree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from statemachine.journal.transaction import Turn
    from statemachine.model.shapes import Facts, Manifest, Submission

MOST_DRIFT = 50
"""How many changed files an event names."""
_MARKDOWN = (".md", ".markdown", ".mdx", ".txt")
_TICK = rb"(?m)^([ \t>]*(?:[-*+]|\d+[.)])[ \t]+\[)[xX]\]"


def unticked(content: bytes) -> str:
    """A digest that neither checkboxes nor line ends change."""
    return hashlib.sha256(re.sub(_TICK, rb"\1 ]", content.replace(b"\r\n", b"\n"))).hexdigest()


def has_ticks(turn: Turn, name: str, path: str) -> bool:
    return turn.state["workflow"]["checkpoints"][name]["ignore_ticks"] and path.lower().endswith(_MARKDOWN)


def covered(turn: Turn, name: str) -> Manifest:
    """Every file that a checkpoint covers, as it now stands."""
    workflow = turn.state["workflow"]
    return turn.tree.changes(None, workflow, workflow["checkpoints"][name]["covers"])


def _changed(turn: Turn, name: str, now: Manifest) -> Manifest:
    """Of the covered files, which are `now`, those that this session changed."""
    workflow, tree = turn.state["workflow"], turn.tree
    base, shared = tree.at(_base(turn)), tree.at(tree.shared)
    wanted = matcher(workflow, workflow["checkpoints"][name]["covers"])
    pushed = matcher(workflow, gated(workflow, "push", name))

    ours = _pushed_from_here(turn)

    def is_changed(path: str) -> bool:
        blob = now.get(path)
        if tree.shared and pushed(path):
            return blob != shared.get(path)
        is_theirs = tree.shared and blob == shared.get(path) and (path, blob) not in ours
        return blob != base.get(path) and not is_theirs

    gone = filter(wanted, (base.keys() | shared.keys()) - now.keys())
    return {path: now.get(path) for path in sorted([*now, *gone]) if is_changed(path)}


def submission(turn: Turn, name: str) -> Facts:
    """What a way into `pending_review` or `approved` fixes."""
    manifest = _changed(turn, name, covered(turn, name))
    ticking = [path for path in manifest if manifest[path] and has_ticks(turn, name, path)]
    before = _before(turn, name, list(manifest))
    found = earlier_work(turn, name, manifest, before)
    return {
        "manifest": manifest,
        "before": before | found.entries() if found else before,
        "unticked": {path: unticked(_text_of(turn, path, manifest[path] or "")) for path in ticking},
    }


def _text_of(turn: Turn, path: str, blob: str) -> bytes:
    """A file's bytes, which must still be those that were hashed: an approval holds for their text too."""
    text = turn.tree.content(path)
    if not blobs.is_content_of(blob, text) and turn.tree.blob_id(text, path) != blob:
        raise Error(f"{one_line(path)} changed while it was being read. Try again.")
    return text


def earlier_work(turn: Turn, name: str, manifest: Manifest, before: Manifest) -> earlier.Earlier | None:
    """What stands under a checkpoint's own `covers`, if this manifest has nothing new there."""
    project, workflow = turn.project, turn.state["workflow"]
    covers, own = workflow["checkpoints"][name]["covers"][:1], earlier.own_files(workflow, name)
    written: Manifest = {path: blob for path, blob in manifest.items() if blob and own(path)}
    if (manifest and not any(covers)) or not _only_retouched(turn, written, before):
        return None
    if not project.has_files:
        return earlier.as_listed(workflow, name, manifest, before)
    now = turn.tree.changes(None, workflow, covers)
    unchanged = {path: blob for path, blob in now.items() if path not in manifest}
    found = earlier.Earlier(workflow, name, manifest, unchanged, len(unchanged))
    blobs.keep_files(project, found.unchanged)  # git lacks one that was ticked since the submission
    return found


def drift(turn: Turn, name: str) -> list[str]:
    """The covered files that are neither as in the checkpoint's manifest, nor unchanged."""
    fixed, tree = turn.state["checkpoints"][name]["submission"], turn.tree
    if not fixed:
        return []
    mark = memo.mark(turn, name)
    manifest, now = fixed["manifest"], covered(turn, name)
    listed = tree.digests(manifest.keys() - now.keys()) | now
    differing = {path for path in manifest if listed[path] != manifest[path]}
    differing |= _changed(turn, name, now).keys() - manifest.keys()
    ticking = [path for path in differing if listed.get(path) and has_ticks(turn, name, path)]
    expected = dict(fixed["unticked"])
    for path, blob in _before(turn, name, [path for path in ticking if path not in manifest]).items():
        if blob:
            expected[path] = unticked(tree.git.content(blob))
    differing -= {path for path in ticking if expected.get(path) == unticked(tree.content(path))}
    if differing and tree.rebased_from:
        return sorted(path for path in differing if not _awaits_rebase(turn, fixed, path))[:MOST_DRIFT]
    if (
        not differing
        and mark is not None
        and _owes_nothing_to_git(turn, name, now, set(mark))
        and Tree(tree.root).digests(now) == now  # `now` may have been read before the mark was made
        and mark == memo.mark(turn, name)
    ):
        memo.keep(turn, name, mark)
    return sorted(differing)[:MOST_DRIFT]


def digest(turn: Turn, name: str) -> str | None:
    """Of all files covered by a checkpoint and those before it, each compared as its own checkpoint does."""
    if not turn.project.has_files:
        return turn.state["checkpoints"][name]["content"]
    return fingerprint(
        [
            {
                path: unticked(turn.tree.content(path)) if has_ticks(turn, each, path) else blob
                for path, blob in covered(turn, each).items()
            }
            for each in lineage(turn.state, name)
        ]
    )


def uncommitted(turn: Turn) -> list[str]:
    """The approved files that HEAD does not hold as they now stand, but for those that git ignores."""
    tree = turn.tree
    if not tree.top:
        return []
    now = tree.digests({p for name in turn.state["checkpoints"] for p in approved_manifest(turn.state, name)})
    paths = [path for path in now if now[path] != tree.at(tree.head).get(path)]
    feed = "".join(f"{path}\0" for path in paths).encode("utf-8", "surrogateescape")
    ignored = set(tree.git.names("check-ignore", "-z", "--stdin", feed=feed, may_fail=True))
    return [path for path in paths if path not in ignored]


def _awaits_rebase(turn: Turn, fixed: Submission, path: str) -> bool:
    """Whether a file differs only because the commit that makes it as approved has yet to be replayed."""
    tree = turn.tree
    coming = tree.at(tree.rebased_from).get(path)
    ticked = coming and path in fixed["unticked"] and unticked(tree.git.content(coming))
    as_approved = coming == fixed["manifest"].get(path, "") or ticked == fixed["unticked"].get(path, "")
    return as_approved and tree.digests([path])[path] == tree.at(tree.head).get(path)


def _only_retouched(turn: Turn, files: Manifest, before: Manifest) -> bool:
    """Whether all of these are documents that differ from what they were in no more than ticks and spacing."""
    pairs = [(before.get(path) or "", blob or "") for path, blob in files.items()]
    if not all(path.lower().endswith(_MARKDOWN) for path in files) or any(a in ("", b) for a, b in pairs):
        return False
    if turn.project.has_files:
        blobs.keep_files(turn.project, files)
    texts = blobs.fetch(turn.project, [blob for pair in pairs for blob in pair])
    words = {blob: re.sub(_TICK, rb"\1 ]", text).split() for blob, text in texts.items()}
    return all(old in words and words[old] == words.get(new) for old, new in pairs)


def _base(turn: Turn) -> str | None:
    return turn.state["session"]["base"] if turn.state["session"] else None


def _before(turn: Turn, name: str, paths: list[str]) -> Manifest:
    """What a reviewer compares these files with: never so old that others' changes show."""
    tree, base, workflow = turn.tree, _base(turn), turn.state["workflow"]
    if not paths or not tree.shared:
        return {path: tree.at(base).get(path) for path in paths}
    pulled = not base or tree.git.line("merge-base", base, tree.shared) == base
    pushed = matcher(workflow, gated(workflow, "push", name))
    shared, ours = tree.at(tree.shared), _pushed_from_here(turn)
    newer = {path for path in paths if pushed(path) or (pulled and (path, shared.get(path)) not in ours)}
    return {path: (shared if path in newer else tree.at(base)).get(path) for path in paths}


def _pushed_from_here(turn: Turn) -> set[tuple[str, str | None]]:
    """What this session pushed is on the remote too, but is not somebody else's change."""
    session, tree = turn.state["session"], turn.tree
    return (
        tree.pushed_since(session["time"])
        if session and tree.shared not in (None, session["base"])
        else set()
    )


def _owes_nothing_to_git(turn: Turn, name: str, now: Manifest, on_disk: set[str]) -> bool:
    """Whether these bytes would match the manifest whatever became of branches, remotes and ignore rules."""
    workflow, fixed = turn.state["workflow"], turn.state["checkpoints"][name]["submission"]
    base = turn.tree.at(_base(turn))
    wanted = matcher(workflow, workflow["checkpoints"][name]["covers"])
    rest = {*now, *filter(wanted, base)} - set(fixed["manifest"] if fixed else ())
    return (
        on_disk == now.keys()
        and not gated(workflow, "push", name)
        and all(now.get(path) == base.get(path) for path in rest)
    )
