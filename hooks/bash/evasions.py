"""Spotting a command that would act as the human, or run without our hooks in git."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import pairwise, takewhile

from phasegate.hooks.bash import effects, programs, wrappers
from phasegate.hooks.bash.git import git_command
from phasegate.hooks.bash.recipes import code_of
from phasegate.hooks.bash.script import Script
from phasegate.hooks.bash.step import Step, given, has, options
from phasegate.hooks.bash.words import UNKNOWN
from phasegate.statemachine import disk, events, system
from phasegate.statemachine.git import head
from phasegate.statemachine.git import hooks as git_hooks

# Acting as the human, or as the host.

ENTRY_POINTS = ("phasegate-hook", "phase-gate.py", "validation-handler.py")
INTERNALS = "_entry cli git_hook hooks requester review setup statemachine".split()
"""Our modules that can act with no check of who asks. The agent's code may not name them."""
_PRIVATE_MODULE = r"phasegate\.(_.*|(api|git_hook|hooks|lookup|requester)(\..*)?)"
"""What `python -m` may not run. The command line is not among them, as it is judged by its words."""
_TYPISTS = "tmux screen expect ssh at batch crontab socat xdotool osascript".split()
"""Programs that hand text to a shell or a terminal elsewhere."""
_INTERPRETERS = "node perl ruby php deno bun awk gawk".split()
_STARTS_PROGRAMS = r"\b(subprocess|system|popen|spawn\w*|exec\w*|pty|pexpect|child_process|qx)\b"
_MEMBER = r"\bphasegate(?:\.|\s+import[\s(]+(?:\w+(?:\s+as\s+\w+)?\s*,\s*){0,20})"
"""What stands before the name of one of our modules, in `phasegate.NAME` or `from phasegate import NAME`."""


def human_only(script: Script, step: Step) -> str | None:
    """What this step tries to run that is not the agent's to run."""
    name, words = step.name, step.arguments
    if name == "phasegate" or name.startswith(("phasegate.", "phasegate@")):
        return _subcommand(words) or (name if re.fullmatch(_PRIVATE_MODULE, name) else None)
    if name in ENTRY_POINTS:
        return name
    file = wrappers.script_file(step) or ""
    if file.endswith(ENTRY_POINTS):
        return file.rpartition("/")[2]
    if name in (*_TYPISTS, *_INTERPRETERS) or wrappers.is_python(step) or "/" in "".join(step.argv[:1]):
        code = f"{step.input_text} {script.file_text(file, step.cwd) or ''}"
        if "phase" in code and (found := _in_code(code, is_shell=name in _TYPISTS)):
            return found
    if found := _forges_remote_branch(step):
        return found
    if name == "git":  # an alias, or `rebase --exec`
        executes = "-x" in words or "--exec" in words
        return _in_code(" ".join(word for word in words if executes or "=!" in word), is_shell=True)
    if name in programs.READ_ONLY or name in programs.PROGRAMS:
        return None
    # A wrapper that is not in our table, or a program whose name cannot be known.
    may_be_ours = UNKNOWN in name and "phase" in script.text
    for at, (word, following) in enumerate(pairwise(step.argv)):
        is_ours = system.program_name(word) == "phasegate" or (at == 0 and may_be_ours)
        if is_ours and following in _human_commands():
            return _subcommand(step.argv[at + 1 :])
    return None


def _human_commands() -> tuple[str, ...]:
    """This loads the table of events, so it is asked only of a command that names phasegate."""
    return (*events.HUMAN_REQUESTS, "set-aside", "review", "init", "uninstall", "store", "gc")


def _subcommand(words: list[str]) -> str | None:
    if "--help" in words[:3] and "-m" not in words[:2]:
        return None
    verb = next(iter(options(words)[1]), "")
    if UNKNOWN in verb:
        return "a phasegate command whose name cannot be told"
    if verb == "doctor" and "--repair" in words:
        return "phasegate doctor --repair"
    return f"phasegate {verb}" if verb in _human_commands() else None


def _in_code(code: str, is_shell: bool) -> str | None:
    entry_points = "|".join(ENTRY_POINTS)
    if not re.search(f"phasegate|{entry_points}", code):
        return None
    verbs = "|".join(_human_commands())
    if is_shell or re.search(_STARTS_PROGRAMS, code):
        command = rf"phasegate\b[\s\"',:\\\]\[]{{1,12}}({verbs})\b|{entry_points}"
        if match := re.search(command, code):
            return f"phasegate {match[1]}" if match[1] else match[0]
    request = rf"\bimport\b.*\brequest\W{{1,12}}(?:action\W+)?({verbs})\b"
    match = re.search(rf"(?s){request}|{_MEMBER}({'|'.join(INTERNALS)})\b|\brunpy\b", code)
    if not match or "phasegate" not in code:
        return None
    return f"phasegate {match[1]}" if match[1] else f"phasegate.{match[2]}" if match[2] else "runpy"


def _forges_remote_branch(step: Step) -> str | None:
    """That would pass the agent's own work off as other people's."""
    verb, words, _ = git_command(step)
    operands = options(words)[1]
    if verb in ("update-ref", "symbolic-ref") and operands[1:] and operands[0].startswith("refs/remotes/"):
        return f"git {verb} on a remote's branch"
    is_local = verb in ("fetch", "push") and operands[:1] == ["."]
    if is_local and any("remotes/" in word.partition(":")[2] for word in operands):
        return f"git {verb} into a remote's branch"
    return None


# Running without our hooks in git.

_KEY = rf"(?is)core\.hookspath|hook\..*|include(if\..*)?\.path|[^.]*{UNKNOWN}.*|core\..*{UNKNOWN}.*"
_SECTION = rf"(?is)core|(hook|include|includeif)(\..*)?|.*{UNKNOWN}.*"
_VALUED = "-m -F -C -c -t --message --file --author --date --template --trailer --push-option"
_CONFIG_VERBS = ("get", "list", "set", "unset", "edit", "remove-section", "rename-section")
_UNEXPORTING = ("unset", "-n", "+x")
_OTHER_USERS = ("sudo", "doas", "su", "runuser")
_INSTALLING = (
    r"\b(husky|lefthook|overcommit|pre.commit)\b|\b(npm|pnpm|yarn|bun)\b(?! +(test|run|publish|version)\b)"
)
"""A hook manager's installation takes our line out of a hook's file, until the next call."""
_SKIPPING = (
    r"(?i)--no-veri|hookspath|hook\.phasegate|send-pack|\.git/(hooks|phasegate)"
    r"|\benv +-i?\s|\bsudo\b|\benv *[=:] *\{(?!\s*(\*\*|\.\.\.))"
)


def skips_git_hooks(script: Script, step: Step) -> bool:
    """Whether it would, by its options, its environment, its code, or an earlier step of the command."""
    folder = git_command(step).folder or step.cwd or script.cwd
    if _leaves_hook_out(step) or set(step.wrappers) & set(_OTHER_USERS):
        return True
    if not (os.path.isdir(folder) and head.git_top(folder)):
        return True
    hooks = git_hooks.GitHooks(folder)
    marks, way = hooks.marks(), hooks.way("pre-push")
    if not way or unmarking(script, step, marks) or configuring(script, step):
        return True
    earlier, code = _steps_before(script, step), _code(script, step)
    handed = [*step.arguments, *step.env.values()] if code else []
    if re.search(_SKIPPING, " ".join([code, *handed])) or any(mark in code for mark in marks):
        return True
    lines = [code, *(" ".join([each.name, *each.arguments[:1], _code(script, each)]) for each in earlier)]
    if way != git_hooks.CONFIG and any(re.search(_INSTALLING, line) for line in lines):
        return True
    return any(changed_setting(each) or _changes_files(each, hooks) for each in earlier)


def _leaves_hook_out(step: Step) -> bool:
    """Whether a `git` command does so by its own words."""
    verb, words, _ = git_command(step)
    found, _ = options(words, _VALUED + " -o" * (verb == "push"))
    if verb in ("send-pack", "http-push") or (verb == "commit" and "-n" in found):
        return True
    return any(name.startswith("--no-veri") and "--no-verify".startswith(name) for name in found)


def unmarking(script: Script, step: Step, marks: list[str]) -> str | None:
    """What takes the marks of an agent's environment from a step, and from all that it starts."""
    if any(step.env.get(mark, "").replace(UNKNOWN, "") for mark in marks):
        return None
    starters = [each for each in _steps_before(script, step) if not each.argv and each.wrappers]
    for each in [step, *(each for each in starters if each.wrappers[-1] in step.wrappers)]:
        if cleared := _cleared(each.typed[: len(each.typed) - len(each.argv)], marks):
            return cleared
    for name, value in _variables(script, step):
        if name in marks and not value.replace(UNKNOWN, ""):
            return f"changing {name}"
    return None


def configuring(script: Script, step: Step) -> str | None:
    """What gives git other settings for its hooks, in this step alone."""
    for name, value in _variables(script, step):
        if _configures(script, step, name, value):
            return f"changing {name}"
    return next((f"git -c {key}" for key in _given_keys(step) if re.fullmatch(_KEY, key)), None)


def changed_setting(step: Step) -> str | None:
    """The key or section, of those that decide which hooks run, that a `git config` changes."""
    verb, words, _ = git_command(step)
    if verb != "config":
        return None
    found, operands = options(words, "-f --file --type --default --comment --value --blob")
    if operands[:1] and operands[0] in _CONFIG_VERBS:
        found[f"--{operands.pop(0)}"] = ""
    if any(name.startswith(("--get", "--l", "-l")) and name != "--local" for name in found):
        return None
    if has(found, "-e --edit"):
        return "--edit"
    if any(name.startswith(("--rem", "--ren")) for name in found):
        return next((name for name in operands if re.fullmatch(_SECTION, name)), None)
    writes = operands[1:] or any(name.startswith("--unset") for name in found)
    return operands[0] if writes and operands and re.fullmatch(_KEY, operands[0]) else None


def _code(script: Script, step: Step) -> str:
    """Of a script, a recipe or an interpreter."""
    if git_command(step).verb or effects.is_inert(step):
        return ""
    return code_of(script, step) or step.input_text


def _steps_before(script: Script, step: Step) -> list[Step]:
    """A step that was made from one of the script's, as for an alias, shares its `typed`."""
    return list(takewhile(lambda each: each.typed is not step.typed, script.steps))


def _cleared(wrapping: list[str], marks: list[str]) -> str | None:
    for at, word in enumerate(wrapping):
        name, rest = os.path.basename(word), wrapping[at + 1 :]
        if name == "exec" and "-c" in options(rest, "-a", in_front=True)[0]:
            return "exec -c"
        if name != "env":
            continue
        found, operands = options(rest, wrappers.WRAPPERS["env"][0], in_front=True)
        if "-i" in found or operands[:1] == ["-"] or any(each.startswith("--ignore-e") for each in found):
            return "env -i"
        words = " ".join([*rest, given(found, "-S --split-string") or ""])
        for unset in re.findall(r"(?:^| )(?:-[0v]*u ?|--un\w*[= ])(\S+)", words):
            if unset in marks or "$" in unset:
                return f"env -u {unset}"
    return None


def _variables(script: Script, step: Step) -> Iterator[tuple[str, str]]:
    """What the statements ahead of a step set, which may be exported already, and then its own. Unset is empty."""
    unsets = False
    for piece in script.outline:
        if not isinstance(piece, str):
            if piece.typed is step.typed:
                break
            unsets = False
        elif assignment := re.fullmatch(r"(?s)(\w+)=(.*)", piece):
            yield assignment[1], UNKNOWN if re.search("[$`]", assignment[2]) else assignment[2].strip("\"'")
        elif unsets := piece in _UNEXPORTING or (unsets and piece != "export"):
            yield piece, ""
    yield from step.env.items()


def _configures(script: Script, step: Step, name: str, value: str) -> bool:
    if name.startswith("GIT_CONFIG_KEY_"):
        return bool(re.fullmatch(_KEY, value))
    if name in ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM") and UNKNOWN not in value:
        value = script.file_text(value, step.cwd) or ""
    elif name not in ("GIT_CONFIG_PARAMETERS", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"):
        return False
    return bool(re.search(f"(?i)hook|include|{UNKNOWN}", value))


def _given_keys(step: Step) -> Iterator[str]:
    words = step.arguments[: len(step.arguments) - len(git_command(step).words)] if step.name == "git" else []
    for before, word in pairwise(["", *words]):
        if before in ("-c", "--config-env") or word.startswith("--config-env="):
            yield word.removeprefix("--config-env=").partition("=")[0]


def _changes_files(step: Step, hooks: git_hooks.GitHooks) -> bool:
    places = (hooks.folder, hooks.shelf.folder, hooks.config)
    changed = [os.path.realpath(each.path) for each in effects.changes(step) + programs.chmod_changes(step)]
    return any(disk.relative(path, place) is not None for path in changed for place in places)
