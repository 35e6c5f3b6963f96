"""Reading a `git` command line."""

from __future__ import annotations

import os

from hooks.shell.step import Step, has, options
from hooks.shell.words import paths

CHANGING_FILES = ("rm", "mv", "checkout", "switch", "restore", "reset", "clean")
BRINGING = ("pull", "rebase", "switch", "checkout", "stash", "merge")
"""What these leave in the working tree is nobody's change."""
QUERIES = (
    *("status", "diff", "log", "show", "branch", "fetch", "remote", "rev-parse", "ls-files", "blame", "grep"),
    *("describe", "tag", "config", "cat-file", "ls-tree", "shortlog", "reflog", "rev-list", "check-ignore"),
)


def git_command(step: Step) -> tuple[str, list[str], str | None]:
    """The subcommand, its arguments, and the folder that it works in. All empty for another program."""
    folder, words, aliases = step.cwd, step.arguments if step.name == "git" else [], {}
    if tree := step.env.get("GIT_WORK_TREE"):
        folder = _moved(folder, tree)
    while words and words[0].startswith("-"):
        option, equals, value = words[0].partition("=")
        words = words[1:]
        if option in ("-C", "-c", "--git-dir", "--work-tree", "--namespace") and not equals and words:
            value, words = words[0], words[1:]
        if option in ("-C", "--work-tree"):
            folder = _moved(folder, value)
        elif option == "--git-dir" and os.path.basename(value.rstrip("/")) == ".git":
            folder = _moved(folder, os.path.dirname(value.rstrip("/")) or ".")
        elif option == "-c" and value.startswith("alias."):
            name, _, meaning = value.removeprefix("alias.").partition("=")
            aliases[name] = meaning.split()
    words = [*aliases.get(words[0], words[:1]), *words[1:]] if words else []
    return (words[0], words[1:], folder) if words else ("", [], None)


def only_brings(step: Step) -> bool:
    """Whether this is a pull, rebase, switch or stash, with nothing that would run a command."""
    verb, words, _ = git_command(step)
    found, _ = options(words, "-b -B -c -C -m")
    return verb in BRINGING and "--" not in words and not has(found, "-x --exec -i --interactive -p --patch")


def stashes(step: Step) -> bool:
    """Whether it takes work out of the tree that git still has afterwards."""
    verb, words, _ = git_command(step)
    if verb == "reset":
        return "--hard" in words
    return verb == "stash" and (not words or words[0] in ("push", "save") or words[0].startswith("-"))


def _moved(folder: str | None, word: str) -> str | None:
    return next((os.path.normpath(path) for path in paths(word, folder)), None)
