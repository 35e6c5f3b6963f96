"""What the `git` steps of a command line would commit, in the project and in its submodules."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase

from phasegate.hooks.bash import effects, programs
from phasegate.hooks.bash.git import BRINGING, CHANGING_FILES, QUERIES, git_command, settings_of
from phasegate.hooks.bash.script import Script
from phasegate.hooks.bash.step import Step, given, has, options
from phasegate.hooks.bash.words import UNKNOWN, paths
from phasegate.statemachine import disk
from phasegate.statemachine.approvals import changes
from phasegate.statemachine.git import head
from phasegate.statemachine.git.index import Index
from phasegate.statemachine.git.run import Git
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.patterns import under
from phasegate.statemachine.shapes import Manifest

_COMMIT = (
    "-m --message -F --file -C --reuse-message -c --reedit-message --author --date -t --template --fixup"
    " --squash --cleanup --trailer"
)
_MERGE = "-m --mainline -s --strategy -X --strategy-option -F"
_ADDING = "-A --all -u --update -f --force --sparse --renormalize"
_COMMITTING = ("commit", "merge", "cherry-pick", "revert")


def action_of(step: Step) -> str | None:
    verb, words, _ = git_command(step)
    if verb not in _COMMITTING:
        return None
    if verb == "commit":
        return None if has(options(words, _COMMIT)[0], "--dry-run -h") else "commit"
    found, _ = options(words, _MERGE)
    stages_only = verb != "merge" and "-n" in found
    is_idle = has(found, "--dry-run --help -h --abort --quit --no-commit --squash")
    return None if stages_only or is_idle else "commit"


def committed(tree: Tree, earlier: list[Step], step: Step) -> Manifest:
    """What a step commits, once the earlier ones have run."""
    verb, words, folder = git_command(step)
    found, operands = options(words, _COMMIT if verb == "commit" else _MERGE)
    if verb != "commit" and "--continue" not in found:
        return _brought(tree, earlier, verb, operands)
    staging, unknown = [], set()
    brought: Manifest = {}
    written: set[str] = set()
    for each in earlier:
        other, arguments, where = git_command(each)
        by_this = set() if UNKNOWN in "".join(arguments) else _written_by(tree, each)
        written |= by_this
        if not where or not is_here(tree, each):
            continue
        if other in ("merge", "cherry-pick", "revert") and not action_of(each):
            brought |= _brought(tree, earlier, other, options(arguments, _MERGE)[1])
        staging += [(where, command) for command in _index_commands(other, arguments, tree.modes)]
        if other in ("add", "stage"):
            unknown |= _named(tree, written, options(arguments)[1], where)
        elif _stages_what_it_writes(tree, other, arguments):
            unknown |= by_this
    folder = folder or tree.root
    if operands and not has(found, "-i --include"):  # only these paths, whatever else is staged
        staging.append((folder, ["reset", "-q", "--", ":/", *(f":!{word}" for word in _spec(operands))]))
        unknown = _named(tree, unknown, operands, folder)
    if operands or has(found, "-a --all -p --patch --interactive"):
        staging.append((folder, ["add", "-u", "--", *_spec(operands)]))
        unknown |= tree.tracked(_named(tree, written, operands, folder))
    files = changes.staged(tree, staging, amend="--amend" in found)
    return files | brought | dict.fromkeys(unknown, changes.UNKNOWN)


def is_here(tree: Tree, step: Step) -> bool:
    """Whether it is a `git` command that works in this repository."""
    return bool(git_command(step).folder) and _runs_in(tree, step)


def _refs_after(tree: Tree, earlier: list[Step]) -> tuple[str, dict[str, str]]:
    """What will be checked out once these steps have run, and where they put other branches."""
    current = "HEAD"
    moved: dict[str, str] = {}
    for verb, words, _ in (git_command(each) for each in earlier if is_here(tree, each)):
        found, operands = options(words, "-b -B -c -C" if verb != "branch" else "")
        names = [moved.get(name, name) for name in _revisions(operands)]
        if verb in ("branch", "update-ref") and len(names) == 2:
            moved[operands[0].removeprefix("refs/heads/")] = names[1]
        elif verb in ("switch", "checkout") or (verb == "reset" and has(found, "--hard --keep --merge")):
            leaving = tree.git.line("symbolic-ref", "-q", "--short", "HEAD") if current == "HEAD" else current
            current = names[0] if len(names) == 1 and tree.git.resolve(names[0]) else current
            if branch := leaving if verb == "reset" else given(found, "-b -B -c -C"):
                moved[branch] = current
    return current, moved


def _revisions(words: list[str]) -> list[str]:
    return ["@{-1}" if word == "-" else word for word in words if UNKNOWN not in word]


def _written_by(tree: Tree, step: Step) -> set[str]:
    verb, words, folder = git_command(step)
    git, (found, operands) = Git(folder or tree.root), options(words)
    written = [change.path for change in effects.changes(step) if verb != "rm"]
    if tree.modes and step.name == "chmod" and tree.file_modes.goes_by_the_bit:
        written += [change.path for change in programs.chmod_changes(step)]
    if verb == "stash" and operands[:1] in (["pop"], ["apply"]):
        names = git.names("stash", "show", "-z", "-u", "--name-only", *operands[1:2], may_fail=True)
        written += [os.path.join(tree.top or "", name) for name in names]
    elif verb == "apply" and not has(found, "--check --stat --numstat"):
        feed = (step.stdin or "").encode(errors="replace")
        counts = git.names("apply", "--numstat", "-z", "--", *operands, feed=feed, may_fail=True)
        written += [os.path.join(tree.top or "", each.split("\t", 2)[-1]) for each in counts]
    return {path for each in written if (path := disk.relative(os.path.realpath(each), tree.root))}


def _brought(tree: Tree, earlier: list[Step], verb: str, operands: list[str]) -> Manifest:
    revisions, (current, moved) = _revisions(operands), _refs_after(tree, earlier)
    if verb != "merge":
        return changes.picked(tree, revisions, reverting=verb == "revert") if revisions else {}
    files: Manifest = {}
    for each in revisions or ["@{u}"]:
        revision = "HEAD" if each == "@{-1}" and current != "HEAD" else moved.get(each, each)
        files |= changes.merged(tree, revision, current)
    return files


def _stages_what_it_writes(tree: Tree, verb: str, words: list[str]) -> bool:
    found, operands = options(words, "-s --source")
    if verb == "checkout":
        return bool(operands[1:]) and operands[0] != "HEAD" and bool(tree.git.resolve(operands[0]))
    return verb == "mv" or (verb in ("apply", "stash") and has(found, "--index --cached --3way -3"))


def _index_commands(verb: str, words: list[str], modes: bool) -> list[list[str]]:
    """What has the same effect on the index as this command, and none on anything else."""
    found, operands = options(words, "-s --source --pathspec-from-file --chmod")
    if has(found, "-n --dry-run"):
        return []
    if verb in ("add", "stage"):
        flags = [flag for flag in _ADDING.split() if flag in found]
        if has(found, "-p --patch -i --interactive -e --edit --pathspec-from-file"):
            flags = ["-A"]
        flags += [f"--chmod={found['--chmod']}"] if "--chmod" in found else []
        return [["add", *flags, "--", *_spec(operands)]]
    if verb == "update-index" and "--chmod" in found:
        return [["add", "-f", f"--chmod={found['--chmod']}", "--", *_spec(operands)]] if modes else []
    if verb == "rm":
        return [["rm", "-rqf", "--cached", "--", *_spec(operands)]]
    if verb == "restore" and has(found, "-S --staged"):
        return [["reset", "-q", found.get("--source") or found.get("-s") or "HEAD", "--", *_spec(operands)]]
    names_a_commit = "--" in words and options(words[: words.index("--")])[1]
    if verb in ("reset", "checkout") and names_a_commit:
        return [["reset", "-q", operands[0], "--", *_spec(operands[1:])]] if operands[1:] else []
    if verb == "reset" and "--soft" not in found:
        return [["reset", "-q", "--", *(_spec([word for word in operands if word != "HEAD"]) or [":/"])]]
    return []


def _spec(words: list[str]) -> list[str]:
    """A pathspec that cannot be known may be anything."""
    return [":/"] if any(UNKNOWN in word for word in words) else words


def _named(tree: Tree, files: set[str], spec: list[str], folder: str) -> set[str]:
    if _spec(spec) in ([], [":/"]):
        return files
    places = [os.path.realpath(path) for word in spec for path in paths(word, folder)]
    named = [disk.relative(place, tree.root) or "" for place in places]
    return {path for path in files if any(under(path, each) or fnmatchcase(path, each) for each in named)}


# Submodules.

_STAYING = ("", *QUERIES, "add", "stage", "rm", "mv", "restore", "stash", "clean", "push")
"""These leave a submodule at its commit."""


def submodules_committed(tree: Tree, steps: list[Step]) -> Manifest:
    """What the last step commits, if it runs in a submodule."""
    if not (folder := submodule_of(tree, steps[-1])):
        return {}
    files = committed(tree.every_submodule()[folder], steps[:-1], steps[-1])
    return {f"{folder}/{path}": blob for path, blob in files.items()}


def submodule_of(tree: Tree, step: Step) -> str | None:
    """The submodule that a step runs in."""
    return next((folder for folder, each in tree.every_submodule().items() if _runs_in(each, step)), None)


def submodules_to_move(tree: Tree, earlier: list[Step]) -> Manifest:
    """The submodules that a commit may take in at an unknown place. A commit in one is judged where it is made."""
    return {path: changes.UNKNOWN for path, verb in _moved(tree, earlier) if verb != "commit"}


def _runs_in(tree: Tree, step: Step) -> bool:
    return head.git_top(os.path.realpath(git_command(step).folder or step.cwd or os.sep)) == tree.top


def _moved(tree: Tree, steps: list[Step]) -> Iterator[tuple[str, str]]:
    for step in steps:
        verb, words, _ = git_command(step)
        for path, submodule in tree.submodules.items() if verb not in _STAYING else ():
            is_updated = verb == "submodule" and "--remote" in words and _runs_in(tree, step)
            is_new_branch = verb in ("switch", "checkout") and words[-2:-1] in (["-b"], ["-c"])
            if is_updated or (_runs_in(submodule, step) and not is_new_branch):
                yield path, verb


# Aliases.

_BUILT_IN = (*QUERIES, *BRINGING, *CHANGING_FILES, "commit", "cherry-pick", "revert", "push", "add", "stage")
_MOST_DEPTH = 8


def spelled_out(steps: list[Step], depth: int = 0) -> list[Step]:
    """The steps, with git's aliases and `git submodule foreach` replaced by what they run."""
    found: list[Step] = []
    for step in steps:
        meant = _meant(step, found) if depth < _MOST_DEPTH else None
        found += [step] if meant is None else spelled_out(meant, depth + 1)
    return found


def _meant(step: Step, earlier: list[Step]) -> list[Step] | None:
    verb, words, folder = git_command(step)
    if verb in _BUILT_IN or not folder or not os.path.isdir(folder) or UNKNOWN in verb:
        return None
    if verb == "submodule" and "foreach" in words:
        return _in_each_submodule(step, folder, words[words.index("foreach") + 1 :])
    if verb not in ("init", "clone") and any("safe.directory" in each.arguments for each in earlier):
        Git(folder).line("rev-parse", "--git-dir")  # raises where git, in distrust, would read no alias
    settings, env = settings_of(step)
    configured = (options(each.words)[1] for each in map(git_command, earlier) if each.verb == "config")
    defined = ["=".join(each[-2:]) for each in configured if each[-2:-1] == [f"alias.{verb}"]]
    flags = [word for each in [*defined, *settings] if UNKNOWN not in each for word in ("-c", each)]
    git = Git(folder, {name: value for name, value in env.items() if UNKNOWN not in value})
    if not (meaning := git.line(*flags, "config", f"alias.{verb}")):
        return None
    leading = step.argv[: len(step.argv) - len(words) - 1]
    if not meaning.startswith("!"):
        try:
            return [step.running([*leading, *shlex.split(meaning), *words])]
        except ValueError:  # git refuses it too
            return None
    return _run_by(step, meaning[1:], words, head.git_top(folder) or folder)


def _in_each_submodule(step: Step, folder: str, words: list[str]) -> list[Step]:
    found, command = options(words, in_front=True)
    if not command or not (top := head.git_top(folder)):
        return []
    inner = []
    for path in Index(Git(top)).submodules:
        if disk.holds(place := os.path.join(top, path), ".git"):
            inner += _run_by(step, command[0], command[1:], place)
            inner += _in_each_submodule(step, place, words) if "--recursive" in found else []
    return inner


def _run_by(step: Step, command: str, words: list[str], folder: str) -> list[Step]:
    """The steps of a command that git hands to the shell, in this way."""
    code = shlex.join(["sh", "-c", f'{command} "$@"' if words else command, "sh", *words])
    inner = Script(code.replace(UNKNOWN, "'\"$_unknown\"'"), folder).direct
    for each in inner:
        each.env, each.repeats = step.env | each.env, step.repeats or each.repeats
        each.wrappers = [*step.wrappers, "git", *each.wrappers]
        if each.name == "git":  # settings are handed down
            each.argv[1:1] = [word for setting in settings_of(step)[0] for word in ("-c", setting)]
    return inner
