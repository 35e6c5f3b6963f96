"""The working files that `git stash` or `git reset --hard` would take away. Some must stay."""

from __future__ import annotations

import os

from hooks.shell.git_command import git_command
from hooks.shell.step import Step, has, options
from hooks.shell.words import UNKNOWN
from statemachine.worktree.git import Git


def stashed(step: Step) -> tuple[list[str], list[str]]:
    """The tracked ones, and the untracked ones."""
    verb, words, folder = git_command(step)
    if not folder or not os.path.isdir(folder):
        return [], []
    git, (found, operands) = Git(folder), options(words, "-m --message")
    top = git.line("rev-parse", "--show-toplevel") or folder
    if verb == "reset":
        asked = ("diff-tree", "-r", "-z", "--name-only", "--end-of-options", "HEAD", *operands[:1])
        return [os.path.join(top, name) for name in git.names(*asked, may_fail=True) if operands], []
    is_whole = operands[:1] == ["save"] or UNKNOWN in "".join(operands)
    spec = ([] if is_whole else operands[words[:1] == ["push"] :]) or [":/"]
    tracked = git.names("diff-index", "-z", "--name-only", "HEAD", "--", *spec, may_fail=True)
    rules = [] if has(found, "-a --all") else ["--exclude-standard"]
    takes_untracked = has(found, "-u --include-untracked -a --all")
    others = (
        git.names("ls-files", "-z", "-o", "--full-name", *rules, "--", *spec, may_fail=True)
        if takes_untracked
        else []
    )
    return [os.path.join(top, name) for name in tracked], [os.path.join(top, name) for name in others]
