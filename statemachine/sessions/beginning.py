"""Whether work has begun, as the files tell, and what to call it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from phasegate.events.event import Event
from phasegate.statemachine import shelf
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.patterns import MARKDOWN, named_checkpoints, own_files
from phasegate.statemachine.sessions import branches, plans
from phasegate.statemachine.shapes import Manifest, State
from phasegate.statemachine.state import approved_manifest, covers_files, is_auto, name_of, startable
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import chats, covered, manifests
from phasegate.statemachine.submissions.covered import Covered, ignored
from phasegate.statemachine.workflow.rules import name_in


def may_start(tree: Tree, state: State, since: str | None = None) -> bool:
    """Whether a start may be due. This is cheaper to load than what makes one."""
    return any(starts_at_once(state, name) or new_work(tree, state, name, since) for name in startable(state))


def starts_at_once(state: State, name: str) -> bool:
    """Whether a checkpoint that can start does so with no change: it follows another, or covers nothing.

    So does one with a `{name}`, as the session's name says which files are meant.
    """
    workflow = state["workflow"]
    if name_of(state) and name in named_checkpoints(workflow["source"]):
        return True
    follows_another = bool(workflow["checkpoints"][name]["before"])
    return bool(state["session"]) and (follows_another or not covers_files(workflow, name))


def new_work(tree: Tree, state: State, name: str, since: str | None = None) -> list[str]:
    """The covered files that differ in more than ticks from a commit: by default the session's base, or HEAD.

    What earlier sessions left behind is no new work, and nor is what a merge or a rebase is bringing.
    """
    since = since or (state["session"]["base"] if state["session"] else None)
    found = _differing(tree, state, name, since if since and tree.git.resolve(since) else tree.head)
    new = [path for path, mark in found.items() if state["resting"].get(path, "") != mark]
    if not new:
        return []
    brought = [tree.files_at(each, new) for each in (tree.upstream, tree.rebased_from, tree.merging)]
    finished = [session for session, each in state["shelf"].items() if each["finished"]]
    approved = [approved_manifest(shelf.as_if_open(state, session), name) for session in finished]
    if not state["session"] and (tree.rebased_from or tree.merging):
        # Their own session returns for the resolution.
        new = [path for path in new if not any(path in each for each in approved)]
    known: list[Mapping[str, str | None]] = [*brought, *approved]
    return [
        path for path, blob in tree.digests(new).items() if all(blob != each.get(path, "") for each in known)
    ]


def resting(tree: Tree, state: State) -> Manifest:
    """With no session open: the files that would begin one, were they not left from earlier work."""
    return {
        path: mark
        for name in startable(state)
        for path, mark in _differing(tree, state, name, tree.head).items()
    }


def target_for(tree: Tree, paths: list[str]) -> str:
    """What to call the work on these files: its plan's title, or else its branch."""
    documents = [path for path in paths if path.lower().endswith(MARKDOWN)]
    if documents and (found := plans.title(plans.text_of(tree, documents[0]))):
        return found
    stem = paths[0].rpartition("/")[2].partition(".")[0] if paths else ""
    if documents and stem.lower() not in ("", "plan"):
        return stem
    branch = tree.top and tree.git.line("symbolic-ref", "--short", "-q", "HEAD")
    return branch or stem or "work"


def after_request(tx: Transaction, checkout: Checkout, before: State, events: list[Event]) -> None:
    """Note what the next calls go by: whose a task is, which branches there were, and which files lie at rest."""
    last, session, home = events[-1]["type"], tx.state["session"], checkout.home
    is_new_task = any(
        each["actor"]["kind"] == "human" and each["type"] in ("checkpoint.skipped", "session.reopened")
        for each in events
    )
    if is_new_task or last == "session.resumed":
        tx.afterwards.append(partial(chats.note_task, home, tx.state, is_new_task))
    if session and "branch" in session and not before["session"]:
        known = branches.Branches(checkout.tree).snapshot()
        tx.afterwards.append(partial(branches.keep_snapshot, home, session, known))
    if session or not is_auto(tx.state) or last == "session.parked":
        return
    # A plan that lies there as a workflow becomes automatic is from earlier work, unless there was none.
    was_manual = before["previous"] and not is_auto(before)
    if (before["session"] or was_manual) and (left := resting(checkout.tree, tx.state)):
        tx.add("tree.observed", {"resting": left})
    elif last == "workflow.adopted" and (left := _resting_out_of_git(checkout.tree, tx.state)):
        tx.add("tree.observed", {"resting": tx.state["resting"] | left})


def _resting_out_of_git(tree: Tree, state: State) -> Manifest:
    """Those that give a name, and that git ignores. It cannot tell the old among these from the new."""
    workflow = state["workflow"]
    if not (tree.top and named_checkpoints(workflow["source"])):
        return {}
    found = resting(tree, state)
    return {path: found[path] for path in sorted(ignored(tree, list(found))) if name_in(workflow, path)}


def _differing(tree: Tree, state: State, name: str, commit: str | None) -> Manifest:
    """Until the session has a name, any checkpoint's file may give it one. A file that is gone gives none."""
    workflow, found = state["workflow"], _own_differing(tree, state, name, commit)
    named = named_checkpoints(workflow["source"])
    if name_of(state) or name not in named:
        return found
    for other in (each for each in named if each != name):
        theirs = _own_differing(tree, state, other, commit)
        found |= {path: mark for path, mark in theirs.items() if name_in(workflow, path)}
    return {path: mark for path, mark in found.items() if mark or not name_in(workflow, path)}


def _own_differing(tree: Tree, state: State, name: str, commit: str | None) -> Manifest:
    """Each with its blob or, where ticks do not count, its digest without them."""
    files = Covered(tree, state, name, [commit])
    then = tree.files_at(commit, files.suspects)
    now = {path: blob for path, blob in files.now(files.suspects).items() if blob != then.get(path)}
    for path in filter(own_files(state["workflow"], name), state["left_out"]):
        now.pop(path, None)  # it is work once the agent writes to it
    if tree.top:  # what git ignores is in no commit, so its absence from one is no sign of work
        for path in ignored(tree, sorted(files.links.paths & now.keys())):
            del now[path]
    documents = {path: then.get(path) for path in now if covered.ignores_ticks(state, name, path)}
    old = manifests.committed_ids_without_ticks(tree, state, documents)
    marks = {path: manifests.id_without_ticks(tree, state, name, path, blob) for path, blob in now.items()}
    return {path: mark for path, mark in marks.items() if mark != old.get(path, "")}
