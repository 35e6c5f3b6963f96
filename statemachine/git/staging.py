"""Trying `git add` and its like on a copy of the index.

git itself works out what a pathspec means, and nothing of the user's changes.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence

from phasegate.statemachine import disk
from phasegate.statemachine.git import index
from phasegate.statemachine.git.hashing import LARGE
from phasegate.statemachine.git.run import RAW, Git, GitError, joined
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.modes import bare, tag_of

Staging = Sequence[tuple[str, list[str]]]
"""Commands, each with the folder that it runs in."""


def outcomes(tree: Tree, staging: Staging, parent: str) -> list[bytes]:
    """How the index would differ from `parent`, as a diff with `RAW`.

    A path that is not there makes git refuse a whole command, but an earlier step may yet make it. Then
    there is a second outcome, in which the command does the rest.
    """
    as_it_is, has_missed = _outcome(tree, staging, parent, goes_on=False)
    return [as_it_is, _outcome(tree, staging, parent, goes_on=True)[0]] if has_missed else [as_it_is]


def _outcome(tree: Tree, staging: Staging, parent: str, goes_on: bool) -> tuple[bytes, bool]:
    # In git's own hook, this names the index that is about to be committed.
    real = os.path.join(tree.top or "", os.environ.get("GIT_INDEX_FILE") or tree.index.path)
    has_missed = False
    with index.scratch(tree.git) as apart:
        if os.path.exists(real):
            shutil.copy2(real, apart.env["GIT_INDEX_FILE"])
        for folder, words in staging:
            git = apart.moved(folder)
            while missing := _try(tree, git, words):
                has_missed, rest = True, [word for word in words if word != missing]
                if not goes_on or rest == words or rest[-1] == "--":
                    break
                words = rest
        return apart.run("diff-index", "--cached", *RAW, parent, "--"), has_missed


def _try(tree: Tree, git: Git, words: list[str]) -> str | None:
    """Returns the pathspec that named nothing, if that stopped it."""
    if words[0] == "add":
        _add_large_files(tree, git, words)
    try:
        git.run(*words)
    except GitError as error:
        if not error.is_an_answer:
            raise
        missing = re.search(r"(?s)fatal: pathspec '(.*)' did not match", str(error))
        return missing[1] if missing else None
    return None


def _add_large_files(tree: Tree, git: Git, words: list[str]) -> None:
    """git would read and copy each of them, every time. We may know their ids, and tell it not to look."""
    flags, spec = set(words[: words.index("--")]), words[words.index("--") + 1 :]
    only_tracked = flags & {"-u", "--update"}
    if "--renormalize" in flags or not (spec or only_tracked or flags & {"-A", "--all"}):
        return
    names = []
    if not only_tracked:
        rules = [] if flags & {"-f", "--force"} else ["--exclude-standard"]
        names = git.names(
            "ls-files", "-z", "--full-name", "-o", *rules, "--", *(spec or [":/"]), may_fail=True
        )
    names += git.names("diff-files", "-z", "--name-only", "--ignore-submodules", "--", *spec, may_fail=True)
    top, large = tree.top or "", {}
    for name in names:
        file = os.path.join(top, name)
        is_large = os.path.isfile(file) and os.lstat(file).st_size > LARGE
        if is_large and (path := disk.relative(file, tree.root)):
            large[path] = name
    ids = {large[path]: blob for path, blob in tree.digests(large).items() if blob}
    if ids:
        git = git.moved(top)
        index.put(git, ((tag_of(blob)[:6] or "100644", bare(blob), name) for name, blob in ids.items()))
        git.run("update-index", "--assume-unchanged", "-z", "--stdin", feed=joined(ids))
