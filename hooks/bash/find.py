"""`find` and `xargs`: the files that they would delete, and the programs that they would start."""

from __future__ import annotations

import os
import subprocess
from itertools import takewhile

from phasegate.hooks.bash.step import Step, options
from phasegate.hooks.bash.words import UNKNOWN, paths
from phasegate.statemachine import system
from phasegate.statemachine.lifetime import LIFETIME

_ACTIONS = ("-delete", "-exec", "-execdir", "-ok", "-okdir")
_WRITING = ("-fprint", "-fprint0", "-fprintf", "-fls", "-printf", "-ls", "-files0-from")
SECONDS = 1.0


def deleted(step: Step) -> list[str]:
    return (_found(step) or []) if "-delete" in step.argv else []


def started(step: Step) -> list[Step]:
    """The steps that `find -exec` or `xargs` starts."""
    return _executed(step) if step.name == "find" else _xargs(step)


def _executed(step: Step) -> list[Step]:
    _, commands = _split(step.arguments)
    if not commands:
        return []
    found = _found(step)
    return [
        step.running([word.replace("{}", path) for word in command])
        for command in commands
        for path in ([UNKNOWN] if found is None else found)
    ]


def _xargs(step: Step) -> list[Step]:
    found, command = options(step.arguments, "-I -n -P -L -d -a -s -E --max-args --max-procs", in_front=True)
    if "-a" in found or (items := _listed(step)) is None:
        items = [UNKNOWN]
    if not command or not items:
        return []
    if mark := found.get("-I"):
        return [step.running([word.replace(mark, item) for word in command]) for item in items]
    return [step.running([*command, *items])]


def _listed(step: Step) -> list[str] | None:
    """The words that a step gets on its standard input, where they can be known."""
    source = step.source
    if step.stdin is not None:
        return step.stdin.split()
    if source and source.name == "find" and not set(_ACTIONS) & set(source.argv):
        return _found(source)
    if source and source.name == "ls":
        found, operands = options(source.arguments)
        if found.keys() <= {"-1", "-d"}:
            return [path for word in operands for path in paths(word, source.cwd) if os.path.isfile(path)]
    return None


def _found(step: Step) -> list[str] | None:
    """Asks the real `find`, with its one action replaced by printing. Nothing else reads its tests rightly."""
    tests, _ = _split(step.arguments)
    if not step.cwd or UNKNOWN in "".join(tests) or set(_WRITING) & set(tests) or tests.count("-print0") > 1:
        return None
    starts = next((at for at, word in enumerate(tests) if word.startswith(("-", "(", "!"))), len(tests))
    folders = [path for word in tests[:starts] for path in paths(word, step.cwd) if os.path.lexists(path)]
    spelled = [path.removeprefix(os.path.join(step.cwd, "")) for path in folders]
    if starts and not spelled:
        return []
    if not (program := system.unix_program("find")):
        return None
    command = [program, *spelled, *tests[starts:], *([] if "-print0" in tests else ["-print0"])]
    try:
        output = subprocess.run(
            command, cwd=step.cwd, capture_output=True, timeout=SECONDS, process_group=LIFETIME.group()
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    return [os.path.join(step.cwd, name) for name in os.fsdecode(output).split("\0")[:-1]]


def _split(words: list[str]) -> tuple[list[str], list[list[str]]]:
    """Its arguments with each action turned into `-print0`, and the commands of those actions."""
    tests, commands, rest = [], [], iter(words)
    acts = bool(set(_ACTIONS) & set(words))
    for word in rest:
        if word in _ACTIONS:
            tests.append("-print0")
            if word != "-delete":
                commands.append(list(takewhile(lambda each: each not in (";", "+"), rest)))
        else:
            tests.append(("-true" if acts else "-print0") if word in ("-print", "-print0") else word)
    return tests, commands
