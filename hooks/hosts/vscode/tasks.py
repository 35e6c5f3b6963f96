"""What VS Code's tasks and notebooks run, as the command line that would do the same."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator

from phasegate.hooks.call import Call
from phasegate.hooks.changes import Change
from phasegate.hooks.hosts import json_files
from phasegate.hooks.hosts.host import field, part
from phasegate.hooks.hosts.tabled import local_path
from phasegate.statemachine import disk, system
from phasegate.statemachine.shapes import Json

_SYSTEM = {"Windows": "windows", "macOS": "osx", "Linux": "linux"}[system.NAME]
_ANYTHING = '"$_unknown"'


def command(tool: str, given: Json, call: Call) -> str | None:
    """None if no command is known. A new task is also a change to the file that lists them."""
    if tool == "run_notebook_cell":
        return _of_notebook(os.path.join(call.cwd, local_path(field(given, "filePath", str))))
    folder = os.path.join(call.cwd, local_path(field(given, "workspaceFolder", str)))
    known = _objects(path := os.path.join(folder, ".vscode", "tasks.json"), "tasks")
    if tool == "create_and_run_task":
        call.changes, task = [Change(path)], field(given, "task", dict)
    else:
        task = _named(field(given, "id", str), known)
    lines = list(_lines(task, known, folder))
    return None if None in lines else "\n".join(map(str, lines))


def _named(name: str, known: list[Json]) -> Json:
    """By its label, or as TYPE: LABEL, where a task with no label goes by its script, command or place."""
    kind, _, label = name.partition(": ")
    listed = [task for task in known if task.get("type") and not task.get("hide")]
    found = [task for task in known if task.get("label") == name] + [
        task
        for at, task in enumerate(listed)
        if task["type"] == kind
        if label in (task.get("label") or task.get("script") or task.get("command"), str(at))
    ]
    # It finds npm's scripts by itself.
    return found[0] if found else {"type": label and kind, "script": label}


def _like(definition: object, known: list[Json]) -> Json:
    """A task may be named by what defines it, such as `{"type": "npm", "script": "build"}`."""
    given = definition if isinstance(definition, dict) else {"type": ""}
    return next((task for task in known if all(task.get(key) == given[key] for key in given)), given)


def _spelled(word: object) -> str:
    """A command or an argument may be a list of words, or stand under `value`."""
    word = word.get("value") if isinstance(word, dict) else word
    return " ".join(map(_spelled, word)) if isinstance(word, list) else str(word or "")


def _lines(task: Json, known: list[Json], folder: str) -> Iterator[str | None]:
    """With None for a task that is written down elsewhere. Of one that an extension provides, nothing is known."""
    others, task = [each for each in known if each is not task], task | part(task, _SYSTEM)
    earlier = task.get("dependsOn") or []
    for name in earlier if isinstance(earlier, list) else [earlier]:
        yield from _lines(
            _named(name, others) if isinstance(name, str) else _like(name, others), others, folder
        )
    program, arguments = _spelled(task.get("command")), task.get("args")
    if task.get("type") == "npm":
        program, arguments = "npm run", [task.get("script")]
    if program:
        words = map(_spelled, arguments or ())
        # It quotes only an argument that has a space, so `&&` and `>` keep their meaning.
        line = " ".join([program, *(shlex.quote(each) if " " in each else each for each in words)])
        cwd = str(part(task, "options").get("cwd") or task.get("path") or ".")
        line, cwd = (re.sub(r"\$\{(pathSeparator|/)\}", "/", each) for each in (line, cwd))
        line, cwd = (re.sub(r"\$\{workspace(Folder|Root)\}", lambda _: folder, each) for each in (line, cwd))
        yield f"(cd {shlex.quote(os.path.normpath(os.path.join(folder, cwd)))} && {line}\n)"
    elif not earlier:
        yield None if task.get("type") in ("", "shell", "process") else _ANYTHING


def _of_notebook(path: str) -> str | None:
    """A cell is named by a mark that its file does not hold, so the shell commands of all cells count."""
    lines: list[str] = []
    for cell in _objects(path, "cells"):
        source = "".join(map(str, cell.get("source") or ())) if cell.get("cell_type") == "code" else ""
        script = re.match(r"(?s)\s*%%(?:ba)?sh\b[^\n]*\n(.*)", source)
        lines += [script[1]] if script else re.findall(r"(?m)^\s*!(?!=)(.+)", source)
    steps = [f"cd {shlex.quote(os.path.dirname(path))}", *(f"({each}\n)" for each in lines), _ANYTHING]
    return "\n".join(steps) if lines else None


def _objects(path: str, key: str) -> list[Json]:
    found = (json_files.leniently(disk.read(path)) or {}).get(key)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []
