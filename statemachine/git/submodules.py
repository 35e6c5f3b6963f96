"""A submodule's commit and its files tell of one change. An approval of either is enough."""

from __future__ import annotations

from collections.abc import Callable, Collection

from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.patterns import under
from phasegate.statemachine.shapes import Manifest


def redundant(
    paths: Collection[str], tree: Tree, counts: Callable[[str], bool], is_approved: Callable[[str], bool]
) -> set[str]:
    """The files of a submodule whose commit `is_approved`, and the commit of one whose files count instead."""
    found = set()
    for folder in tree.every_submodule() if len(paths) > 1 else ():
        if folder in paths and counts(folder):
            inner = [path for path in paths if path != folder and under(path, folder)]
            if is_approved(folder):
                found.update(inner)
            elif any(map(counts, inner)):
                found.add(folder)
    return found


def only_commit(
    tree: Tree, now: Manifest, since: Collection[str | None], known: Manifest, counts: Callable[[str], bool]
) -> set[str]:
    """The submodules among `now` that have moved, since one of these commits, only by files as `known`."""
    found = set()
    for folder, submodule in tree.every_submodule().items() if now else ():
        for commit in since if folder in now else ():
            moved = submodule.between(tree.files_at(commit, [folder]).get(folder), now[folder])
            files = {f"{folder}/{path}": new for path, (_, new) in moved.items()}
            paths = set(filter(counts, files)) - redundant(files, tree, counts, lambda _: False)
            if paths and all(files[path] == known.get(path, "") for path in paths):
                found.add(folder)
    return found


def holding(tree: Tree, path: str) -> str | None:
    """The innermost submodule that a file is in."""
    return max(
        (each for each in tree.every_submodule() if path.startswith(f"{each}/")), key=len, default=None
    )


def commits_for(tree: Tree, files: dict[str, bool]) -> tuple[dict[str, bool], dict[str, list[str]]]:
    """Parts what is to be committed: the project's own paths, and what each submodule lacks, innermost first."""
    own, inner = {}, dict[str, list[str]]()
    for file, needs_adding in files.items():
        path, is_settled = file, True
        while folder := holding(tree, path):
            submodule, name = tree.every_submodule()[folder], path.removeprefix(f"{folder}/")
            is_settled &= submodule.digests([name])[name] == submodule.at(submodule.head).get(name)
            if not is_settled and name not in inner.setdefault(folder, []):
                inner[folder].append(name)
            path = folder
        own[path] = needs_adding or path != file
    return own, dict(sorted(inner.items(), reverse=True))
