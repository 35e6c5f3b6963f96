"""The records: stretches of the log, as files to be committed with the work.

An attributes file has GitHub and GitLab fold them in a pull request. It lies in `.phasegate/`, where no gate of any
release looks and the agent may not write, and from where no pattern reaches another file. Beside the records, a
released verifier would take it for a damaged one.
"""

from __future__ import annotations

import os
from collections.abc import Iterator

from phasegate.events import record
from phasegate.events.errors import InvalidEventError, NewerLogError
from phasegate.events.event import parse
from phasegate.events.store import Store
from phasegate.statemachine import disk
from phasegate.statemachine.git import history
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.home import IGNORE_FILE, IGNORE_RULES
from phasegate.statemachine.legacy import is_chained
from phasegate.statemachine.patterns import ATTRIBUTES, HOME, RECORDS, record_path, under
from phasegate.statemachine.shapes import State
from phasegate.statemachine.state import UNCHAINED, all_records
from phasegate.statemachine.store import journal

ATTRIBUTES_CONTENT = (
    b"# Forges fold phasegate's records. `phasegate verify --base` is what reads them.\n"
    b"/records/*.jsonl linguist-generated=true gitlab-generated\n"
)
_RULES_SHOWING_ATTRIBUTES = IGNORE_RULES + b"!/.gitattributes\n"


def write(root: str, store: Store, state: State, name: str) -> None:
    lines = _lines(store, state, *all_records(state)[name])
    disk.write(os.path.join(root, record_path(name)), record.sealed(lines), durable=True)
    _provide_attributes(root)


def so_far(store: Store, state: State) -> list[str]:
    """The open session's record, up to its latest event."""
    session = state["session"]
    return list(_lines(store, state, session["seq"], state["head"]["seq"])) if session else []


def remove_untracked(tree: Tree, name: str) -> None:
    """A parked session's record must not be committed on another branch. It is written again on its own."""
    if not tree.tracked([record_path(name)]):
        disk.remove(tree.path(record_path(name)))


def lost(tree: Tree, state: State) -> list[str]:
    """The latest record if it is gone, and not merely on another branch, in a stash or thrown away with a spike."""
    if not state["records"]:
        return []
    name, previous = list(state["records"])[-1], state["previous"]
    path = record_path(name)
    is_abandoned = previous and previous["outcome"] == "abandoned" and previous["id"] == name
    if is_abandoned or os.path.exists(tree.path(path)):
        return []
    is_in_git = tree.head and tree.git.line("rev-list", "-1", "--all", "--full-history", "--", path)
    return [] if is_in_git else [name]


def in_tree(tree: Tree, state: State) -> history.Span:
    """The branch's commits, and phasegate's own files as HEAD and the folder of records leave them."""
    base = tree.upstream_base or state["origin"]
    committed = {
        path: new for path, (_, new) in tree.between(base, tree.head).items() if under(path.lower(), HOME)
    }
    on_disk = tree.digests(tree.walk(RECORDS))
    in_base = tree.files_at(base, on_disk)
    changed = {path: blob for path, blob in on_disk.items() if blob != in_base.get(path)}
    return history.Span(tree, base, tree.head, committed | changed)


def unignore_attributes(root: str) -> bool:
    """For `init`, whose files a human is about to commit. True if git did not see the attributes before."""
    if was_ignored := disk.read(f"{root}/{IGNORE_FILE}") == IGNORE_RULES:
        disk.write(f"{root}/{IGNORE_FILE}", _RULES_SHOWING_ATTRIBUTES)
    return was_ignored


def are_harmless_attributes(content: bytes) -> bool:
    return content.replace(b"\r\n", b"\n").strip() in (ATTRIBUTES_CONTENT.strip(), b"")


def should_add_attributes(tree: Tree) -> bool:
    """Not if the default branch has one, with which ours could conflict."""
    if any(tree.files_at(commit, [ATTRIBUTES]) for commit in (tree.head, tree.upstream)):
        return False
    return disk.read(tree.path(ATTRIBUTES)) == ATTRIBUTES_CONTENT


def _provide_attributes(root: str) -> None:
    """One that nobody asked for is ignored, as git will not pull a teammate's over a file that is merely untracked."""
    if disk.read(f"{root}/{ATTRIBUTES}") is None:
        if disk.read(f"{root}/{IGNORE_FILE}") == _RULES_SHOWING_ATTRIBUTES:
            disk.write(f"{root}/{IGNORE_FILE}", IGNORE_RULES)
        disk.write(f"{root}/{ATTRIBUTES}", ATTRIBUTES_CONTENT)


def _lines(store: Store, state: State, first: int, last: int) -> Iterator[str]:
    """A session chains its changes, so its record can leave out all else. An unchained old one holds every line."""
    if (opening := next(store.read(first - 1, min(first, last)), None)) is None:
        return
    start = parse(opening)
    if is_chained(start):
        lines = journal.read(store, state, first - 1, last, UNCHAINED)
        yield from (line for line in lines if parse(line)["session"] == start["session"])
        return
    for seq, line in enumerate(store.read(first - 1, last), first):
        is_set_aside = any(low <= seq <= high for low, high in state.get("set_aside", ()))
        if is_set_aside or _may_be_of(start["session"], line):
            yield line


def _may_be_of(session: str | None, line: str) -> bool:
    """A server's gate answers are not read on the way to the state, so one may be no event and not yet set aside."""
    try:
        return parse(line)["session"] == session
    except (InvalidEventError, NewerLogError):
        return True
