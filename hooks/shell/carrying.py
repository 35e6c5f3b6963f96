"""What the `git` steps of a command line would commit or push."""

from __future__ import annotations

import os

from hooks.shell import programs
from hooks.shell.git_command import git_command
from hooks.shell.step import Step, has, options
from hooks.shell.words import UNKNOWN, paths
from statemachine.edge import carried, roots
from statemachine.edge.git import Git
from statemachine.edge.turn import Turn
from statemachine.patterns import under
from statemachine.shapes import Manifest

_COMMIT = (
    "-m --message -F --file -C --reuse-message -c --reedit-message --author --date -t --template --fixup"
    " --squash --cleanup --trailer"
)
_MERGE = "-m --mainline -s --strategy -X --strategy-option -F"
_COMMITTING = ("commit", "merge", "cherry-pick", "revert")
_KNOWN = (*_COMMITTING, "push", "add", "stage", "rm", "mv", "reset", "restore", "checkout", "switch", "stash")


def resolved(step: Step) -> Step:
    """The step with a git alias of the user's spelled out."""
    verb, words, folder = git_command(step)
    if verb in _KNOWN or not folder or not os.path.isdir(folder) or UNKNOWN in verb:
        return step
    meaning = (Git(folder).line("config", f"alias.{verb}") or "").removeprefix("!git ")
    return step.running(["git", "-C", folder, *meaning.split(), *words]) if meaning else step


def action_of(step: Step) -> str | None:
    verb, words, _ = git_command(step)
    found, _ = options(words, _COMMIT if verb == "commit" else _MERGE)
    if has(
        found,
        "--dry-run --help -h --abort --quit --no-commit --squash" if verb != "commit" else "--dry-run -h",
    ):
        return None
    if verb == "push":
        return None if has(found, "-n -d --delete") else "push"
    stages_only = verb in ("cherry-pick", "revert") and "-n" in found
    return "commit" if verb in _COMMITTING and not stages_only else None


def carries(turn: Turn, earlier: list[Step], step: Step) -> list[Manifest]:
    """The files of each commit or branch that `step` would carry, once the steps before it have run."""
    verb, words, folder = git_command(step)
    if verb != "push":
        return [_committed(turn, earlier, step)]
    found, operands = options(words, "-o --push-option --repo --receive-pack --exec")
    revisions = [word.removeprefix("+").partition(":")[0] for word in operands[1:]]
    git = Git(folder or turn.tree.root)
    for switch, kind in (("--all --branches --mirror", "heads"), ("--tags --mirror", "tags")):
        if has(found, switch):
            revisions += (git.line("for-each-ref", "--format=%(refname)", f"refs/{kind}") or "").split()
    # What is checked out by the time of the push, and what the command itself commits there.
    current = "HEAD"
    made: Manifest = {}
    for at, each in enumerate(earlier):
        if _is_here(turn, each) and action_of(each) == "commit":
            made |= _committed(turn, earlier[:at], each)
        elif git_command(each)[0] in ("switch", "checkout") and _is_here(turn, each):
            names = options(git_command(each)[1], "-b -B -c -C")[1]
            current = names[0] if len(names) == 1 and git.resolve(names[0]) else current
    pushes = []
    for revision in filter(None, revisions or ["HEAD"]):
        commit = UNKNOWN not in revision and revision != "HEAD" and git.resolve(revision)
        is_current = not commit or commit == git.resolve(current)
        pushes.append(carried.pushed(turn, commit or current) | (made if is_current else {}))
    return pushes


def _committed(turn: Turn, earlier: list[Step], step: Step) -> Manifest:
    verb, words, folder = git_command(step)
    found, operands = options(words, _COMMIT if verb == "commit" else _MERGE)
    if verb != "commit" and "--continue" not in found:
        return _brought(turn, verb, operands)
    staging, unknown = [], set()
    brought: Manifest = {}
    written: set[str] = set()
    for each in earlier:
        other, arguments, where = git_command(each)
        if not _is_here(turn, each):
            changed = (
                roots.relative(os.path.realpath(c.path), turn.tree.root) for c in programs.changes(each)
            )
            written |= set(filter(None, changed))
        elif other in ("merge", "cherry-pick", "revert") and not action_of(each):
            brought |= _brought(turn, other, options(arguments, _MERGE)[1])
        elif where:
            staging += [(where, command) for command in _index_commands(other, arguments)]
            if other in ("add", "stage", "mv"):
                unknown |= _named(turn, written, options(arguments)[1], where)
            if other == "mv":
                moved = (roots.relative(c.path, turn.tree.root) for c in programs.changes(each))
                unknown |= set(filter(None, moved))
    folder = folder or turn.tree.root
    if operands and not has(found, "-i --include"):  # only these paths, whatever else is staged
        staging = [*staging, (folder, ["reset", "-q", "--", ":/", *(f":!{w}" for w in _spec(operands))])]
        unknown = _named(turn, unknown, operands, folder)
    if operands or has(found, "-a --all -p --patch --interactive"):
        staging.append((folder, ["add", "-u", "--", *_spec(operands)]))
        unknown |= turn.tree.tracked(_named(turn, written, operands, folder))
    files = carried.staged(turn, staging, amend="--amend" in found)
    return files | brought | dict.fromkeys(unknown, carried.UNKNOWN)


def _brought(turn: Turn, verb: str, operands: list[str]) -> Manifest:
    revisions = [
        word.replace("-", "@{-1}") if word == "-" else word for word in operands if UNKNOWN not in word
    ]
    if verb != "merge":
        return carried.picked(turn, revisions, reverting=verb == "revert") if revisions else {}
    return {path: blob for each in revisions or ["@{u}"] for path, blob in carried.merged(turn, each).items()}


def _index_commands(verb: str, words: list[str]) -> list[list[str]]:
    """What has the same effect on the index as this command, and none on anything else."""
    found, operands = options(words, "-s --source --pathspec-from-file")
    if has(found, "-n --dry-run"):
        return []
    if verb in ("add", "stage"):
        flags = [flag for flag in ("-A", "--all", "-u", "--update", "-f", "--force") if flag in found]
        if has(found, "-p --patch -i --interactive -e --edit --pathspec-from-file"):
            flags = ["-A"]
        return [["add", *flags, "--", *_spec(operands)]]
    if verb == "rm":
        return [["rm", "-rqf", "--cached", "--", *_spec(operands)]]
    if verb == "restore" and has(found, "-S --staged"):
        return [["reset", "-q", found.get("--source") or found.get("-s") or "HEAD", "--", *_spec(operands)]]
    if verb in ("reset", "checkout") and "--" in words[1:]:
        return [["reset", "-q", operands[0], "--", *_spec(operands[1:])]] if operands[1:] else []
    if verb == "reset" and "--soft" not in found:
        return [["reset", "-q", "--", *(_spec([word for word in operands if word != "HEAD"]) or [":/"])]]
    return []


def _spec(words: list[str]) -> list[str]:
    """A pathspec that cannot be known may be anything."""
    return [":/"] if any(UNKNOWN in word for word in words) else words


def _named(turn: Turn, files: set[str], spec: list[str], folder: str) -> set[str]:
    if _spec(spec) in ([], [":/"]):
        return files
    named = [
        roots.relative(os.path.realpath(path), turn.tree.root)
        for word in spec
        for path in paths(word, folder)
    ]
    return {path for path in files if any(under(path, each or "") for each in named)}


def _is_here(turn: Turn, step: Step) -> bool:
    folder = git_command(step)[2]
    return bool(folder) and roots.git_top(os.path.realpath(folder or "")) == turn.tree.top
