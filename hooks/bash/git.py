"""Reading a `git` command line."""

from __future__ import annotations

import os
from typing import NamedTuple

from phasegate.hooks.bash.step import Step, has, options
from phasegate.hooks.bash.words import UNKNOWN, folder_named

CHANGING_FILES = ("rm", "mv", "checkout", "switch", "restore", "reset", "clean")
BRINGING = ("pull", "rebase", "switch", "checkout", "stash", "merge")
"""What these leave in the working tree is nobody's change."""
QUERIES = """
    status diff log show branch fetch remote rev-parse ls-files blame grep
    describe tag config cat-file ls-tree shortlog reflog rev-list check-ignore
""".split()
_PLACES = {"--git-dir": "GIT_DIR", "--work-tree": "GIT_WORK_TREE"}
_VALUED = ("-C", "-c", *_PLACES, "--namespace", "--config-env", "--attr-source")


class GitCommand(NamedTuple):
    verb: str  # the subcommand
    words: list[str]  # its arguments
    folder: str | None  # where it works, if that can be known


def git_command(step: Step) -> GitCommand:
    """All of it is empty for another program."""
    leading, words = _split(step)
    if not words:
        return GitCommand("", [], None)
    folder, aliases = step.cwd, {}
    places = {option: step.env[name] for option, name in _PLACES.items() if step.env.get(name)}
    for option, value in leading:
        if option == "-C":
            folder = folder_named(value, folder)
        elif option in _PLACES:
            places[option] = value
        elif option == "-c" and value.startswith("alias.") and "=!" not in value:
            name, _, meaning = value.removeprefix("alias.").partition("=")
            aliases[name] = meaning.split()
    if "--git-dir" in places:
        folder = folder_named(_tree_of(places["--git-dir"]), folder)
    elif places:
        folder = folder_named(places["--work-tree"], folder)
    verb, *words = [*(aliases.get(words[0]) or words[:1]), *words[1:]]
    return GitCommand(verb, words, folder)


def settings_of(step: Step) -> tuple[list[str], dict[str, str]]:
    """The settings that it is given as `NAME=VALUE`, and the variables that bring others."""
    settings = []
    for option, value in _split(step)[0]:
        name, _, variable = value.partition("=")
        if option == "--config-env":
            settings.append(f"{name}={step.env.get(variable, os.environ.get(variable, UNKNOWN))}")
        elif option == "-c":
            settings.append(value)
    bearing = ("GIT_CONFIG", "HOME", "XDG_CONFIG_HOME")
    return settings, {name: value for name, value in step.env.items() if name.startswith(bearing)}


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


def _split(step: Step) -> tuple[list[tuple[str, str]], list[str]]:
    """git's own options with their values, and the rest."""
    if step.name.startswith("git-"):
        return [], [step.name.removeprefix("git-"), *step.arguments]
    leading, words = [], step.arguments if step.name in ("git", "hub") else []
    while words and words[0].startswith("-"):
        option, equals, value = words[0].partition("=")
        words = words[1:]
        if option in _VALUED and not equals and words:
            value, words = words[0], words[1:]
        leading.append((option, value))
    return leading, words


def _tree_of(git_dir: str) -> str:
    """A folder of the repository that has this git folder."""
    git_dir = git_dir.rstrip("/")
    above, found, below = f"{git_dir}/".rpartition(".git/")
    # git names a submodule's own folder for its path.
    submodule = f"/{below}".replace("/modules/", "/") if below.startswith("modules/") else ""
    return (above or ".") + submodule if found and above[-1:] in ("", "/") else git_dir
