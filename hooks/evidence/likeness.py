"""Whether two commands are about the same job, as `make -j4 test` and `make test` are."""

from __future__ import annotations

import os
import re

from hooks.effects import programs
from hooks.shell import wrappers
from hooks.shell.script import Script
from hooks.shell.step import NAVIGATION, Step, has, options
from statemachine.worktree import roots

_SAME_PROGRAM = {
    **dict.fromkeys(("yarn", "pnpm", "bun"), "npm"),
    **dict.fromkeys(("py.test", "pytest-3"), "pytest"),
    **{"gmake": "make", "mvnw": "mvn", "gradlew": "gradle"},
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
_TOOLS = (*NAVIGATION, *programs.READERS, *programs.PROGRAMS, "git", "xargs")


def resembles(pinned: str, steps: list[Step], root: str) -> bool:
    """Whether one of these steps looks like an attempt at the pinned command."""
    models = [step for step in Script(pinned, root).direct if step.name not in NAVIGATION]
    main = [model for model in models if model.name not in _TOOLS]
    for step in steps:
        is_outside = step.cwd and roots.relative(os.path.realpath(step.cwd), root) is None
        if is_outside or has(options(step.arguments)[0], "--help --version"):
            continue
        if any(_is_like(step, model) for model in main) or (
            not main and step.argv in (m.argv for m in models)
        ):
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
    is_subcommand = re.fullmatch(r"[a-z]+", first) and not os.path.exists(
        os.path.join(model.cwd or "", first)
    )
    return name in ("pytest", "vitest") or name != model.name or not is_subcommand or first in step.arguments
