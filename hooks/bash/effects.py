"""What a step would change, as far as can be known. Of a `git` step, git itself is asked, by its dry runs."""

from __future__ import annotations

import os
from itertools import pairwise

from phasegate.hooks.bash import programs, wrappers
from phasegate.hooks.bash.git import CHANGING_FILES, QUERIES, git_command
from phasegate.hooks.bash.step import NAVIGATION, Step, given, has, options
from phasegate.hooks.bash.words import UNKNOWN, unescaped
from phasegate.hooks.changes import Change, removals
from phasegate.statemachine import disk
from phasegate.statemachine.git.run import RAW, Git, OutOfTimeError, raw_diff
from phasegate.statemachine.git.tree import Tree

_FORESEEN = "rm unlink mv cp tee touch truncate sed sort uniq find xargs".split()
"""What these write is named in their arguments, and so is judged before they run."""
_QUIET = "phasegate rmdir chmod wait ps env seq sha256sum md5sum fd".split()
_WRITING = {"git": "--output", "rg": "--pre"}
"""With these options, a program that only reads can write a file, or run another."""
_DETACHING = "tmux screen at batch crontab systemd-run daemonize pm2 coproc".split()


def changes(step: Step) -> list[Change]:
    return programs.changes(step) + _git_changes(step)


def is_inert(step: Step) -> bool:
    """Whether a step is known to change no file."""
    return not step.outputs and _writes_nothing(step)


def is_opaque(step: Step) -> bool:
    """Whether a step could change files that nobody foresaw. Only then is a change laid to its call."""
    if step.launches and step.launches.name == "git" and not wrappers.script_file(step):
        return is_opaque(step.launches)
    is_quiet = _writes_nothing(step) or step.name in _QUIET or git_command(step).verb in ("add", "stage")
    words = step.outputs if is_quiet else [*step.argv, *step.outputs]
    is_unknown = bool(words) and (step.cwd is None or any(UNKNOWN in word for word in words))
    return is_unknown or not (is_quiet or step.name in _FORESEEN)


def detaches(step: Step) -> bool:
    """Whether a step is seen to start something that may outlive its call."""
    return not step.role.waited or step.name in _DETACHING or "setsid" in step.wrappers


def is_unforeseen_chmod(step: Step) -> bool:
    """Under `file_modes`, such a step is opaque too."""
    return step.name == "chmod" and (step.cwd is None or any(UNKNOWN in word for word in step.arguments))


def _writes_nothing(step: Step) -> bool:
    if (option := _WRITING.get(step.name)) and any(
        word.partition("=")[0] == option for word in step.arguments
    ):
        return False
    is_known = step.name in (*NAVIGATION, *programs.READ_ONLY) and step.name not in ("source", ".")
    return is_known or git_command(step).verb in QUERIES


def _git_changes(step: Step) -> list[Change]:
    """The working files that a `git` command would overwrite or delete."""
    verb, words, folder = git_command(step)
    if verb not in CHANGING_FILES or not folder or not os.path.isdir(folder) or UNKNOWN in "".join(words):
        return []
    git = Git(folder, {"LC_ALL": "C"})
    found, operands = options(words, "-s --source -e --exclude -b -B -c -C -m --orphan")
    if has(found, "-n --dry-run -h --help"):
        return []
    if verb == "mv":
        moving = step.running(["mv", *operands])
        moving.cwd, moving.outputs = folder, []
        return programs.changes(moving)
    if verb == "rm":
        if not operands or "--cached" in found:
            return []
        names = git.names("ls-files", "-z", "--", *operands, may_fail=True)
        return [change for name in names for change in removals(os.path.join(folder, name))]
    if verb == "clean":
        return _cleaned(git, words)
    return _overwritten(git, verb, found, operands, words)


def _overwritten(
    git: Git, verb: str, found: dict[str, str], operands: list[str], words: list[str]
) -> list[Change]:
    source = given(found, "-s --source")
    switches = verb == "switch" or (
        verb == "checkout" and "--" not in words and len(operands) < 2 and all(map(git.resolve, operands))
    )
    if verb == "reset" or switches:
        if not has(found, "--hard -f --force --discard-changes"):
            return []
        source, operands, found = "HEAD", [":/"], {}  # what it discards; where it goes is nobody's change
    elif verb == "restore":
        if has(found, "-S --staged") and not has(found, "-W --worktree"):
            return []
        source = source or ("HEAD" if has(found, "-S --staged") else None)
    elif operands and words[0] != "--" and git.resolve(operands[0]):
        source, operands = operands[0], operands[1:]
    if not operands or has(found, "-b -B --orphan --ours --theirs"):
        return []
    asked = ("diff-index", *RAW, "--end-of-options", source) if source else ("diff-files", *RAW)
    pairs = raw_diff(git.run(*asked, "--", *operands, may_fail=True))
    try:  # some were perhaps only touched
        now = Tree(git.folder).digests(path for path, (_, new) in pairs.items() if not new)
    except OutOfTimeError:
        now = {}
    return [
        Change(os.path.join(git.folder, path), deletes=not old, follows=False)
        for path, (old, _) in pairs.items()
        if (old or verb != "checkout") and now.get(path, "") != old
    ]


def _cleaned(git: Git, words: list[str]) -> list[Change]:
    found, operands = options(words, "-e --exclude")
    flags: list[str] = [flag for flag in ("-d", "-x", "-X") if flag in found]
    flags += [f"--exclude={word}" for before, word in pairwise(words) if before in ("-e", "--exclude")]
    flags += [word for word in words if word.startswith("--exclude=")]
    lines = (git.line("clean", "--dry-run", *flags, "--", *operands) or "").splitlines()
    names = [line.removeprefix("Would remove ") for line in lines if line.startswith("Would remove ")]
    names = [unescaped(name[1:-1]) if name.startswith('"') else name for name in names]
    return [change for name in names for change in removals(os.path.join(git.folder, name.rstrip("/")))]


def outside_cone(step: Step, folders: list[str]) -> list[str]:
    """Those of these folders that `git sparse-checkout` would leave out, and so delete with their ignored files."""
    _, words, place = git_command(step)
    found, operands = options(words)
    action, *named = operands or ["list"]
    if action not in ("set", "add", "init", "reapply") or has(found, "--no-cone -h --help") or not place:
        return []
    git = Git(place)
    top = git.line("rev-parse", "--show-toplevel")
    if not top:
        return []
    if "--cone" not in found and git.line("config", "--bool", "core.sparseCheckoutCone") == "false":
        return []
    kept = [os.path.realpath(os.path.join(place, name.lstrip("/"))) for name in named]
    if action != "set" and git.line("config", "--bool", "core.sparseCheckout") == "true":
        listed = git.line("-c", "core.quotePath=false", "sparse-checkout", "list") or ""
        kept += [os.path.join(top, name) for name in listed.splitlines()]
    return [
        folder
        for folder in folders
        if disk.is_in(folder, top)
        and not any(disk.is_in(folder, each) or disk.is_in(each, folder) for each in kept)
    ]


def stashed(step: Step) -> tuple[list[str], list[str]]:
    """The tracked files, and the untracked ones, that `git stash` or `git reset --hard` would take away."""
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
    others = []
    if has(found, "-u --include-untracked -a --all"):
        rules = [] if has(found, "-a --all") else ["--exclude-standard"]
        others = git.names("ls-files", "-z", "-o", "--full-name", *rules, "--", *spec, may_fail=True)
    return [os.path.join(top, name) for name in tracked], [os.path.join(top, name) for name in others]
