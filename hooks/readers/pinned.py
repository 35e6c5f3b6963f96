"""A pinned command: that command alone counts, by its exit code."""

from __future__ import annotations

import os
import re

from phasegate.hooks.bash import programs, wrappers
from phasegate.hooks.bash.script import Script
from phasegate.hooks.bash.step import NAVIGATION, Step, has, options
from phasegate.hooks.bash.words import UNKNOWN
from phasegate.hooks.call import Outcome
from phasegate.hooks.readers import pytest
from phasegate.hooks.readers.reading import (
    FAILED_BUILD,
    INFALLIBLE,
    Ending,
    Reading,
    has_failures,
    inconclusive,
)
from phasegate.statemachine import disk

_TRANSPARENT = {"timeout", "time", "nice", "nohup", "stdbuf", "command", "env", "bash", "sh", "phasegate"}
"""Wrappers that change nothing about what runs."""
_PIPES = ("|", "pipefail |")


class Pinned:
    """A pinned command, as it stands in a command line."""

    def __init__(self, model: Script, script: Script, steps: list[Step]) -> None:
        self.script, self.steps = script, steps
        pairs = list(zip(steps, _programs(model), strict=True))
        self.deciding = [step for step, wanted in pairs if wanted.role.proves]
        # Its author may hide a part's exit code, or even ask for a part to fail.
        self.hides = any(not wanted.role.proves and wanted.name not in NAVIGATION for _, wanted in pairs)
        self.inverts = any(
            (step.negated and step.name not in (*programs.READ_ONLY, "git"))
            or (step.name in ("test", "[") and re.search(r"\$\{?(?:\?|PIPESTATUS)", model.text))
            for step in steps
        )
        self.proved = False  # the line's exit code 0 is its own
        self.blamed = False  # and so is any other
        self._place(model)

    def exit_code(self, outcome: Outcome) -> int | None:
        """Its own, where the line's exit code tells."""
        return outcome.exit_code if (self.blamed if outcome.exit_code else self.proved) else None

    def read(self, outcome: Outcome) -> Reading:
        runs = self.steps if self.hides else self.deciding or self.steps
        ending, code = Ending(runs, self.script.certain, outcome), self.exit_code(outcome)
        if outcome.unfinished or not (self.deciding or runs)[-1].role.waited:
            return inconclusive(ending.unfinished or "it ran in the background")
        # Where the author hides a part's exit code, what that part prints does not bring it back.
        tests = pytest.read(ending) if not self.hides and all(map(pytest.is_run, runs)) else None
        shown = pytest.counts_in(ending.text)
        failures = has_failures(shown)
        if code == 0:
            if tests and tests.verdict != "pass" and (tests.counts or ending.is_own_text):
                return tests
            if shown and not shown["passed"] and (not self.hides or (shown["skipped"] and not failures)):
                return inconclusive("no test passed", shown)
            return Reading("pass", None if failures else shown or (tests.counts if tests else None))
        if code and (code in (124, 126, 127) or code > 128):
            return inconclusive("it could not start, or was cut short", shown)
        if code or (not self.hides and (failures or re.search(FAILED_BUILD, ending.text, re.M))):
            return Reading("fail", shown)
        return tests or inconclusive(f"its exit code was hidden by {outcome.hider}", shown)

    def _place(self, model: Script) -> None:
        script, wanted = self.script, model.outline
        if _is_same_outline(script.outline, wanted):
            self.proved = self.blamed = True
            return
        others = [step for step in script.certain if step not in self.steps]
        is_chain = _is_chain(wanted)
        lead = wanted.index(_programs(model)[0])
        start = script.outline.index(self.steps[0]) - lead
        role = script.role_up_to.get(start + len(wanted))
        if (
            role
            and start >= 0
            and _is_same_outline(script.outline[start : start + len(wanted)], wanted)
            and _may_follow(script.outline[:start], is_chain)
            and all(step in self.steps for step in script.faking)
        ):
            self.proved = role.proves
            self.blamed = (role.proves or role.decides) and all(
                step.name in INFALLIBLE and (is_chain or step.name != "set") for step in others
            )
        elif not self.inverts:  # however its parts are joined here, it is enough that all succeeded
            parts = [step for step in self.steps if step.role.proves or step.name not in NAVIGATION]
            self.proved = bool(parts) and all(step.role.proves for step in parts)


def find_pinned(command: str, script: Script, root: str) -> Pinned | None:
    """The last place where the pinned command's own steps run, from the root, with nothing added."""
    model = Script(command, root)
    wanted, steps = _programs(model), _programs(script)
    for at in reversed(range(len(steps) - len(wanted) + 1) if wanted else []):
        found = steps[at : at + len(wanted)]
        if all(map(_is_same, found, wanted)):
            return Pinned(model, script, found)
    return None


def _programs(script: Script) -> list[Step]:
    return [step for step in script.certain if step.argv]


def _is_same(step: Step, model: Step) -> bool:
    words = len(model.argv)
    return (
        step.argv == model.argv
        and (UNKNOWN not in "".join(model.argv) or step.typed[-words:] == model.typed[-words:])
        and step.negated == model.negated
        and step.env == model.env
        and _wrappers(step) == _wrappers(model)
        and (model.role.proves or step.typed == model.typed)  # under `!`, even a `timeout` makes a success
        and set(model.outputs) <= {*step.outputs, os.devnull}
        and model.input_file in (None, step.input_file)
        and (not model.source or (step.source is not None and step.source.outputs == model.source.outputs))
        and os.path.realpath(step.cwd or os.devnull) == os.path.realpath(model.cwd or os.devnull)
    )


def _wrappers(step: Step) -> set[str]:
    """Those that matter. rtk passes pytest's exit code on, but not that of every program."""
    return set(step.wrappers) - _TRANSPARENT - ({"rtk"} if pytest.is_run(step) else set())


def _is_same_outline(found: list[Step | str], wanted: list[Step | str]) -> bool:
    return len(found) == len(wanted) and all(
        _is_same(piece, model) if isinstance(piece, Step) and isinstance(model, Step) else piece == model
        for piece, model in zip(found, wanted, strict=True)
    )


def _is_chain(outline: list[Step | str]) -> bool:
    """Whether it is only pipelines joined by `&&`, and so means the same after another `&&`."""
    pieces = [piece for piece in outline if piece != "!"]
    return all(isinstance(piece, Step) for piece in pieces[::2]) and all(
        piece in ("&&", *_PIPES) for piece in pieces[1::2]
    )


def _may_follow(before: list[Step | str], is_chain: bool) -> bool:
    """Whether a command after this much of a line still means what it does alone."""
    if before[-1:] != ["&&"]:
        return not before or before[-1] not in ("!", "||", *_PIPES)
    return is_chain or all(
        piece.name == "cd" and os.path.isdir(piece.cwd or "")
        if isinstance(piece, Step)
        else piece in ("&&", "(")
        for piece in before
    )


# Whether two commands are about the same job, as `make -j4 test` and `make test` are.

_SAME_PROGRAM = {
    **dict.fromkeys(("yarn", "pnpm", "bun"), "npm"),
    **dict.fromkeys(("py.test", "pytest-3"), "pytest"),
    "gmake": "make",
    "mvnw": "mvn",
    "gradlew": "gradle",
}
# fmt: off
_TASK_RUNNERS = {
    # program   options that take a value
    "bazel":    "",
    "cargo":    "--manifest-path",
    "deno":     "",
    "dotnet":   "",
    "go":       "-C",
    "gradle":   "-p -x",
    "just":     "-f -d",
    "make":     "-C -f -I --directory --file",
    "mix":      "",
    "mvn":      "-f -D -P -T -pl",
    "npm":      "-C -w --prefix --workspace --cwd --dir --filter",
    "rake":     "-f",
    "swift":    "",
    "task":     "-d -t",
}
# fmt: on
_INTERPRETERS = (*wrappers.SHELLS, "node", "perl", "ruby")
_NO_TASK = r"run|run-script|clean|\d+|\w+=.*|\+.*"


def resembles(command: str, steps: list[Step], root: str) -> bool:
    """Whether one of these steps looks like an attempt at the pinned command."""
    models = [step for step in Script(command, root).direct if step.name not in NAVIGATION]
    main = [model for model in models if model.name not in (*programs.FILE_TOOLS, "xargs")]
    for step in steps:
        is_outside = step.cwd and disk.relative(os.path.realpath(step.cwd), root) is None
        if is_outside or has(options(step.arguments)[0], "--help --version"):
            continue
        if any(_is_like(step, model) if main else step.argv == model.argv for model in main or models):
            return True
    return False


def job(step: Step) -> tuple[str, list[str]]:
    """The program or the script that a step runs, and the tasks that it names if it is a task runner."""
    name = _SAME_PROGRAM.get(step.name, step.name)
    if name in _INTERPRETERS or wrappers.is_python(step):
        script = "--test" if "--test" in step.arguments else wrappers.script_file(step)
        return os.path.basename(script) if script else " ".join(step.argv), []
    if name not in _TASK_RUNNERS:
        return name, []
    tasks = [w for w in options(step.arguments, _TASK_RUNNERS[name])[1] if not re.fullmatch(_NO_TASK, w)]
    tasks = tasks if name in ("make", "mvn", "gradle") else tasks[:1]
    return name, ["test" if task == "t" else task for task in tasks]


def _is_like(step: Step, model: Step) -> bool:
    (name, tasks), (wanted_name, wanted) = job(step), job(model)
    if name != wanted_name:
        return False
    if name in _TASK_RUNNERS:
        return tasks == wanted or bool(set(tasks) & set(wanted))
    first = "".join(model.arguments[:1])
    is_file = os.path.exists(os.path.join(model.cwd or "", first))
    is_subcommand = re.fullmatch(r"[a-z]+", first) and not is_file
    return name in ("pytest", "vitest") or name != model.name or not is_subcommand or first in step.arguments
