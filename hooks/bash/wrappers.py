"""Programs whose job is to run another: what they run.

A wrapper, such as `timeout`, is in a table, and is taken off the step. A launcher is in no table, but stands in
front of a program that is, as in `mise exec -- git push`. What it starts is a guess, made from the words alone,
so it stays a step of its own, which may do anything.
"""

from __future__ import annotations

import os
import re
from itertools import pairwise

from phasegate.hooks.bash.step import NAVIGATION, Step, given, has, options
from phasegate.hooks.bash.words import UNKNOWN, paths
from phasegate.statemachine import system
from phasegate.statemachine.text import quoted

_UV = (
    "-p --python -w --with --with-editable --with-requirements --extra --group --only-group --no-group"
    " --package --project --directory --env-file --from --index --index-url --cache-dir --color"
)
# fmt: off
WRAPPERS = {
    # leading words     options that take a value                         operands before the command
    "builtin":          ("", 0),
    "busybox":          ("", 0),
    "bunx":             ("", 0),
    "caffeinate":       ("-t -w", 0),
    "chronic":          ("", 0),
    "command":          ("", 0),
    "conda run":        ("-n --name -p --prefix", 0),
    "coverage run":     ("--source --rcfile --include --omit --data-file --context", 0),
    "doas":             ("-u", 0),
    "env":              ("-u --unset -C --chdir -S --split-string", 0),
    "exec":             ("-a", 0),
    "flock":            ("-w --timeout -E", 1),
    "hatch run":        ("", 0),
    "ionice":           ("-c -n", 0),
    "nice":             ("-n --adjustment", 0),
    "nohup":            ("", 0),
    "npx":              ("-p --package", 0),
    "pdm run":          ("", 0),
    "phasegate run":    ("", 0),
    "pipenv run":       ("", 0),
    "pipx run":         ("--spec --python", 0),
    "pixi run":         ("-e --environment", 0),
    "poetry run":       ("", 0),
    "rtk":              ("", 0),
    "rtk err":          ("", 0),
    "rtk proxy":        ("", 0),
    "rtk summary":      ("", 0),
    "rtk test":         ("", 0),
    "rye run":          ("", 0),
    "setsid":           ("", 0),
    "stdbuf":           ("-i -o -e", 0),
    "sudo":             ("-u --user -g --group -D --chdir", 0),
    "taskset":          ("", 1),
    "time":             ("-f --format -o --output", 0),
    "timeout":          ("-s --signal -k --kill-after", 1),
    "unbuffer":         ("", 0),
    "uv run":           (_UV, 0),
    "uv tool run":      (_UV, 0),
    "uvx":              (_UV, 0),
    "xvfb-run":         ("-n -s -e -f --server-args", 0),
}
# fmt: on
SHELLS = ("bash", "sh", "zsh", "dash", "ksh")
PACKAGE_RUNNERS = ("npm", "pnpm", "yarn", "bun")


def is_python(step: Step) -> bool:
    return bool(re.fullmatch(r"(python|pypy)[\d.]*|py", step.name))


def unwrapped(step: Step) -> Step | None:
    """The step that a wrapper starts, or None if this is no wrapper."""
    if is_python(step):
        return _module(step)
    for length in (3, 2, 1):
        leading = " ".join([step.name, *step.argv[1:length]])
        if length <= len(step.argv) and leading in WRAPPERS:
            valued, own_operands = WRAPPERS[leading]
            found, operands = options(step.argv[length:], valued, in_front=True)
            return _inner(step, found, operands[own_operands:])
    return None


def script_text(step: Step) -> str | None:
    """The shell code that a step is given to run."""
    if step.name == "eval":
        return " ".join(step.arguments)
    if step.name in SHELLS:
        found, operands = options(step.arguments, "-o -O --rcfile", in_front=True)
        if "-n" in found:
            return None
        if "-c" in found:
            return operands[0] if operands else None
        return None if operands else step.stdin
    if step.name in ("script", "su", "runuser"):
        found, operands = options(step.arguments, "-c --command -u")
        return given(found, "-c --command") or " ".join(operands[1:]) or step.stdin
    if step.name == "watch":
        return " ".join(options(step.arguments, "-n --interval", in_front=True)[1])
    return None


def code_to_run(words: list[str], cwd: str | None) -> str | None:
    """What `phasegate run` gives to bash, or None if these words are a program and its arguments."""
    if words[:1] == ["!"]:
        return " ".join(["!", *map(quoted, words[1:])])
    is_code = len(words) == 1 and re.search(r"[\s|&;<>()$`]", words[0])
    return words[0] if is_code and not os.path.exists(os.path.join(cwd or "", words[0])) else None


def script_file(step: Step) -> str | None:
    """The word that names a file of code which a step runs."""
    if step.name in (*SHELLS, "source", ".", "node", "perl", "ruby", "expect") or is_python(step):
        found, operands = options(step.arguments, "-c -e -o -W -X", in_front=True)
        return operands[0] if operands and not has(found, "-c -e -n") else None
    return step.argv[0] if step.argv and "/" in step.argv[0] else None


def is_shell_script(step: Step, text: str) -> bool:
    """Whether the file that a step runs, which has this text, is run by a shell."""
    is_by_a_shell = step.name in (*SHELLS, "source", ".")
    return is_by_a_shell or (script_file(step) == step.argv[0] and bool(re.match(r"(?!#!)|#!.*sh\b", text)))


def _module(step: Step) -> Step | None:
    words = step.arguments
    for at, word in enumerate(words):
        if module := re.fullmatch(r"-[bBdEIOPqsSuv]*m(.*)", word):
            return step.running([*filter(None, [module[1]]), *words[at + 1 :]])
        if not word.startswith("-") and words[at - 1] not in ("-W", "-X"):
            return step.running(words[at:]) if os.path.basename(word).startswith("phasegate") else None
    return None


def _inner(step: Step, found: dict[str, str], argv: list[str]) -> Step | None:
    if step.name == "command" and has(found, "-v -V"):
        return None
    if step.name == "env":
        argv = [*(given(found, "-S --split-string") or "").split(), *(word for word in argv if word != "-")]
    if step.name == "flock" and argv[:1] in (["-c"], ["--command"]):
        argv = ["sh", "-c", *argv[1:]]
    if step.name == "npx" and has(found, "-c --call"):
        argv = ["sh", "-c", *argv]
    if step.name in ("phasegate", "rtk") and (code := code_to_run(argv, step.cwd)):
        argv = ["bash", "-c", code]
    inner = step.running(argv)
    while step.name in ("env", "sudo", "time") and inner.argv and re.match(r"\w+=", inner.argv[0]):
        name, _, value = inner.argv.pop(0).partition("=")
        inner.env[name] = value
    if folder := given(found, "-C --chdir --directory" if step.name != "sudo" else "-D --chdir"):
        inner.cwd = None if UNKNOWN in folder or not step.cwd else system.located(folder, step.cwd)
    if step.name == "setsid" and not has(found, "-w --wait"):
        inner.role = step.role.unsure
    return inner if inner.argv else None


# Launchers.

_MOST_WORDS = 64
"""How far into a launcher's arguments its program is looked for."""
_MOST_CODE = 4096

_DISTINCT = (
    r"git(-[a-z-]+)?|hub|jj|phasegate(-hook)?|py\.?test(-3)?|(py)?clingo|(python|pypy)[\d.]*"
    r"|(ba|z|da|k)?sh|sudo|xargs|g?sed|g?awk|perl|tee|sponge|dd|rsync|shred|chmod"
)
"""Programs whose names are nothing else."""
_COMMON = ("rm", "mv", "cp", "ln", "touch")
_RARE = "env find install patch truncate unlink sort tar zip gzip gunzip curl wget sqlite3 sl".split()
"""These and the common ones are also other programs' subcommands."""

_SHOWING = """
    echo printf cat ls head tail less more wc diff cmp stat which whereis tree du jq grep egrep fgrep zgrep
    rg ag ack man whatis apropos tldr cheat logger say notify-send pgrep pkill killall pidof ps
""".split()
_ELSEWHERE = """
    ssh mosh scp ftp sftp lftp smbclient docker docker-compose podman podman-compose nerdctl kubectl oc lxc
    incus vagrant multipass adb heroku fly flyctl gcloud aws az gsutil rclone mc pass gopass chezmoi
""".split()
"""What these run has other files than ours."""
_OWN_WORDS = """
    [ test type command file hash alias read for git make gmake just task rake cargo go gh glab phasegate
""".split()
"""What these are given are names, tasks or text."""
NOT_LAUNCHERS = (*_SHOWING, "git", "test", "type", "cargo", "go", "gh", "glab", "pytest", *_COMMON)
"""What comes after one of these is never another program."""
_MANAGERS = r"npm|pnpm|yarn|bun|deno|pipx?[\d.]*|uv|poetry|pdm|conda|mamba|mise|asdf|brew|nix|dvc|svn|hg"
"""These have subcommands such as `rm`, beside one that runs a program."""

_NAMING = (
    r"(un|re)?install|add|remove|rm|i|update|upgrade|show|info|list|search|help|why|which|use|download"
    r"|create|new|init|inject|completions?|--?h(elp)?"
)
"""After one of these, a program is only spoken of."""
_ENDING = ("--", "--run", "--command")
"""These end a launcher's own words, which may have named programs as packages."""
_RUNNING = r"-[cx]|--exec|-Command|/c|exec|run|x|dlx|with-\w+"
_GITS = r"-C|push|commit|add|rm|mv|checkout|restore|reset|clean|stash|log|diff|show|grep|blame|status"
_FOLDER = "-C --cd --cwd --chdir --directory --workdir"


def launched(step: Step) -> Step | None:
    """The step that this one seems to start."""
    words = step.argv[:_MOST_WORDS]
    if not (step.arguments and _may_launch(step)):
        return None
    end = next((at for at, word in enumerate(words[:-1]) if at and word in _ENDING), 0)
    is_anothers = any(
        word in _ELSEWHERE or (word == "git" and re.fullmatch(_GITS, after))
        for word, after in pairwise(words[: end + 1])
    )
    return (_after_its_words(step, end + 1) if end and not is_anothers else None) or _among_its_words(step)


def _may_launch(step: Step) -> bool:
    if step.name in SHELLS or is_python(step):
        return bool(script_file(step))
    return step.name not in (*NAVIGATION, *_SHOWING, *_ELSEWHERE, *_OWN_WORDS) and not _is_known(step.name)


def _is_known(name: str) -> bool:
    return bool(re.fullmatch(_DISTINCT, name)) or name in (*_COMMON, *_RARE)


def _after_its_words(step: Step, at: int) -> Step | None:
    if _is_code(step.argv[at]):
        return _started(step, at, ["sh", "-c", step.argv[at]])
    inner = _started(step, at, step.argv[at:])
    if _is_known(inner.name) or unwrapped(inner):
        return inner
    return launched(inner) if len(inner.launcher) < _MOST_WORDS else None


def _among_its_words(step: Step) -> Step | None:
    for at, (before, word) in enumerate(pairwise(step.argv[:_MOST_WORDS]), 1):
        if word == "--" or os.path.basename(word) in (*_SHOWING, *_ELSEWHERE):
            return None
        if at > 1 and re.fullmatch(_RUNNING, before) and _is_code(word):
            return _started(step, at, ["sh", "-c", word])
        if _is_program(step, at):
            return _started(step, at, step.argv[at:])
        if re.fullmatch(_NAMING, word) and not before.startswith("-"):
            return None
    return None


def _is_program(step: Step, at: int) -> bool:
    name, rest = os.path.basename(step.argv[at]), step.argv[at + 1 :]
    if not _is_known(name) or (not rest and os.path.isdir(os.path.join(step.cwd or "", step.argv[at]))):
        return False
    if re.fullmatch(_DISTINCT, name):
        return name != "git" or rest[:1] not in ([], ["git"])
    plain = [
        word
        for before, word in pairwise(step.argv[:at])
        if re.fullmatch(_RUNNING, word) or (re.fullmatch("[a-z][a-z-]*", word) and not before.startswith("-"))
    ]
    is_a_task = step.name in PACKAGE_RUNNERS and plain == ["run"]
    if plain and re.fullmatch(_RUNNING, plain[-1]) and not is_a_task:
        return True
    if plain or re.fullmatch(_MANAGERS, step.name) or name not in _COMMON:
        return False
    operands = options(rest)[1]
    is_here = name == "touch" or any(map(os.path.lexists, paths("".join(operands[:1]), step.cwd)))
    return is_here and ":" not in "".join(operands)


def _is_code(word: str) -> bool:
    names = re.findall(r"(?:^|[;&|(\n]) *(?:\w+=\S* +)*([^\s;&|(]+) ", word[:_MOST_CODE])
    return any(_is_known(name) and name not in _RARE for name in names)


def _started(step: Step, at: int, argv: list[str]) -> Step:
    if ":::" in argv:  # GNU parallel's list
        argv = [*argv[: argv.index(":::")], *([] if "{}" in "".join(argv) else ["{}"])]
    # Any other word is left as it is, since it may be a `Glob`.
    inner = step.running([word.replace("{}", UNKNOWN) if "{}" in word else word for word in argv])
    inner.role, inner.launcher = step.role.but(proves=False), [*step.launcher, *step.argv[:at]]
    inner.env |= dict(word.split("=", 1) for word in step.argv[1:at] if re.match(r"[A-Z_][A-Z\d_]*=", word))
    if folder := given(options([word for word in step.argv[1:at] if word != "--"], _FOLDER)[0], _FOLDER):
        inner.cwd = next(iter(paths(folder, step.cwd)), None)
    return inner
