"""What must still be committed before a session can finish."""

from __future__ import annotations

import os

from phasegate.statemachine import disk
from phasegate.statemachine.git.ignores import leaves_out_records
from phasegate.statemachine.git.run import RAW, raw_diff
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.patterns import (
    RECORDS,
    WORKFLOW_FILE,
    has_judged_gate,
    matcher,
    record_path,
    under,
)
from phasegate.statemachine.shapes import Manifest, State
from phasegate.statemachine.state import approved_manifest
from phasegate.statemachine.submissions import manifests


def to_commit(tree: Tree, state: State) -> dict[str, bool]:
    """What a commit of just the approved work and its record takes in, with whether each path needs `git add`."""
    if paths := manifests.uncommitted(tree, state):
        paths += _staged_by_mistake(tree, state, paths)
    tracked = tree.tracked(paths)
    approved = (approved_manifest(state, name) for name in state["checkpoints"])
    deleted = {path for manifest in approved for path, blob in manifest.items() if not blob}
    found = {
        path: path in tracked or (path not in deleted and os.path.lexists(tree.path(path))) for path in paths
    }
    if _lacks_record(tree, state, bool(found)):
        found[RECORDS] = True
        is_new = os.path.isfile(tree.path(WORKFLOW_FILE)) and not tree.files_at(tree.head, [WORKFLOW_FILE])
        # No clone could read the record without it.
        if is_new and not tree.git.line("check-ignore", WORKFLOW_FILE):
            found[WORKFLOW_FILE] = True
    return found


def staged(tree: Tree) -> Manifest:
    """The files that the index holds otherwise than HEAD."""
    if not tree.top:
        return {}
    diff = raw_diff(tree.git.run("diff-index", "--cached", *RAW, tree.head or tree.empty, "--"), tree.modes)
    return {path: new for path, (_, new) in diff.items()}


def is_all_committed(tree: Tree, state: State) -> bool:
    """Whether the session's approved work is in HEAD, and there was any."""
    has_files = any(
        each["submission"] and each["submission"]["manifest"] for each in state["checkpoints"].values()
    )
    has_commits = state["session"] and tree.head != state["session"]["base"]
    return bool(tree.head and (has_files or has_commits)) and not manifests.uncommitted(tree, state)


def must_be_committed(tree: Tree, state: State) -> list[str]:
    optional = manifests.may_be_left_out(state)
    return [path for path in manifests.uncommitted(tree, state) if path not in optional]


def committed_approved(tree: Tree, state: State) -> list[str]:
    """The files that HEAD holds as this session approved them for a commit or a push, in any round."""
    work = tree.ledger().works.get(state["session"]["id"]) if state["session"] else None
    found = (
        [each for each in work["approvals"] if has_judged_gate(state["workflow"], each["checkpoint"])]
        if work
        else []
    )
    approved = {(path, after) for each in found for path, (_, after) in each["files"].items()}
    committed = tree.files_at(tree.head, {path for path, _ in approved})
    return sorted({path for path, blob in approved if committed.get(path) == blob})


def files_to_watch(tree: Tree, path: str) -> list[str]:
    """Files such that, while they and HEAD stay as they are, this one stays uncommitted, or not as approved."""
    names = ("index", "info/exclude", "config", "packed-refs", *filter(None, [tree.upstream]))
    of_git = tree.git.line("rev-parse", *(word for name in names for word in ("--git-path", name))) or ""

    rules = [os.path.join(folder, ".gitignore") for folder in disk.upwards(os.path.dirname(tree.path(path)))]
    inner = [each.index.path for folder, each in tree.every_submodule().items() if under(path, folder)]
    return [tree.path(each) for each in (path, tree.users_ignore_file, *rules, *of_git.splitlines(), *inner)]


def _lacks_record(tree: Tree, state: State, is_work_uncommitted: bool) -> bool:
    if not (tree.top and state["records"]):
        return False
    name, (_, last) = next(reversed(state["records"].items()))
    path = record_path(name)
    differs = tree.digests([path])[path] not in (None, tree.files_at(tree.head, [path]).get(path))
    if state["session"]:  # the approval that is being appended is not in the file yet
        differs = differs or f'"seq":{last},'.encode() not in tree.content(path)
    return (is_work_uncommitted or differs) and not leaves_out_records(tree)


def _staged_by_mistake(tree: Tree, state: State, approved: list[str]) -> list[str]:
    """Covered files that the index still holds in a form that nobody reviewed."""
    workflow, index = state["workflow"], staged(tree)
    covers = [lists for each in workflow["checkpoints"].values() for lists in each["covers"]]
    others = index.keys() - {*approved, *state["left_out"]}
    now = tree.digests(filter(matcher(workflow, covers), others))
    return [path for path in now if now[path] != index[path]]
