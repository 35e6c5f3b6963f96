"""The commands that a script, a Makefile's target or a package's script stands for, as far as their text says."""

from __future__ import annotations

import json
import os
import re
from typing import NamedTuple

from phasegate.hooks.bash import wrappers
from phasegate.hooks.bash.script import Script
from phasegate.hooks.bash.step import Step, given, has, options
from phasegate.statemachine import system
from phasegate.statemachine.text import quoted

MAKES = ("make", "gmake")
_RUN_MANY = ("run-s", "run-p", "npm-run-all")
_MAKE = "-C --directory -f --file --makefile -I -o -W"
_FOLDER = "--prefix --cwd --dir -C"
_RULE = r"(?m)^([^\s#:=][^:=\n]*)::?(?![:=])([^;\n]*);?(.*(?:\n(?:[\t#].*|(?=\n)))*)"
_RUNS_MORE = r"(?:\bmake|\$[({]MAKE[)}]|\b(?:npm|pnpm|yarn|bun|run-s|run-p))\s([^\n;&|]*)"
_BUILT_IN = {"version": (), "pack": ("prepare",), "publish": ("prepublishOnly", "pack")}
"""A package manager's own commands that run scripts, with those that are not named after them."""

_VARIABLE = r"(?m)^(?:export +|override +)?([\w.-]+)[ \t]*[:?]{0,2}=[ \t]*(.*?)[ \t]*(?: #.*)?\r?$"
_REFERENCE = r"\$\$|\$[({]([\w.-]+)[)}]"
_MOST_EXPANSIONS, _MOST_CODE = 4, 2**17

Recipes = dict[str, tuple[list[str], str]]
"""By name: what runs along with it, and its commands."""


class _Book(NamedTuple):
    """A Makefile or a package.json, as one step uses it."""

    path: str
    text: str
    cwd: str
    recipes: Recipes
    goals: list[str]


class Recipe(NamedTuple):
    """The targets or scripts that a step names, with those that run along with them."""

    path: str
    whole: str  # the text of that file
    cwd: str
    names: list[str]
    code: str  # as it is written there
    as_shell: str


def code_of(script: Script, step: Step) -> str:
    """The text of the script that a step runs, or of every target that it reaches. Empty for any other step."""
    if step.name in (*MAKES, *wrappers.PACKAGE_RUNNERS):
        book = _book(script, step)
        return "\n".join(filter(None, _reached(book, _RUNS_MORE).values())) if book else ""
    return script.file_text(wrappers.script_file(step), step.cwd) or ""


def recipe_of(script: Script, step: Step) -> Recipe | None:
    """Unlike `code_of`, it does not guess at what their commands run in turn."""
    if not (book := _book(script, step)) or not (found := _reached(book)):
        return None
    lines = [line.strip() for code in reversed(found.values()) for line in code.splitlines() if line.strip()]
    shell = lines
    if step.name in MAKES:
        given = dict(word.split("=", 1) for word in step.arguments if "=" in word)
        values = {"MAKE": "make", **dict(re.findall(_VARIABLE, book.text)), **given}
        shell = [_expanded(line, values).lstrip("@+- ") for line in lines]
    elif more := step.arguments[step.arguments.index(book.goals[0]) + 1 :]:
        own, end = found.get(book.goals[0], "").strip(), more.index("--") if "--" in more else len(more)
        passed = [word for word in more[:end] if step.name != "npm" or word[:1] != "-"] + more[end + 1 :]
        shell = [" ".join([line, *map(quoted, passed)]) if line == own else line for line in lines]
    code = "\n".join(f"(\n{line}\n)" for line in shell)  # each has a shell of its own
    return (
        Recipe(book.path, book.text, book.cwd, list(found), "\n".join(lines), code)
        if lines or step.name in MAKES
        else None
    )


def _book(script: Script, step: Step) -> _Book | None:
    if step.name in MAKES:
        return _of_make(script, step)
    return _of_package(script, step) if step.name in (*wrappers.PACKAGE_RUNNERS, *_RUN_MANY) else None


def _expanded(line: str, values: dict[str, str]) -> str:
    """A variable that the Makefile does not set is the environment's."""
    for _ in range(_MOST_EXPANSIONS):
        line = re.sub(_REFERENCE, lambda each: values.get(each[1], each[0]), line)[:_MOST_CODE]
    return re.sub(_REFERENCE, lambda each: f"${{{each[1]}}}" if each[1] else "$", line)


def _of_make(script: Script, step: Step) -> _Book | None:
    found, operands = options(step.arguments, _MAKE)
    folder, named = given(found, "-C --directory") or ".", given(found, "-f --file --makefile")
    names = [named] if named else ["GNUmakefile", "makefile", "Makefile"]
    files = (
        (path, script.file_text(path, step.cwd)) for path in (os.path.join(folder, name) for name in names)
    )
    path, text = next(((path, text) for path, text in files if text), ("", ""))
    if not text or has(found, "-n --dry-run --just-print --recon -q --question"):
        return None
    recipes: Recipes = {}
    for targets, needs, commands in re.findall(_RULE, re.sub(r"\\\r?\n", " ", text)):
        for target in targets.split():
            earlier = recipes.get(target, ([], ""))
            recipes[target] = earlier[0] + needs.partition("#")[0].split(), earlier[1] + commands
    goals = [word for word in operands if "=" not in word and not word.isdigit()]
    default = re.findall(r"(?m)^\.DEFAULT_GOAL *:?= *(\S+)", text)[-1:]
    goals = goals or default or [name for name in recipes if not name.startswith(".")][:1]
    return _Book(_from(step, path), text, _from(step, folder), recipes, goals)


def _from(step: Step, path: str) -> str:
    return os.path.normpath(system.located(path, step.cwd or ""))


def _of_package(script: Script, step: Step) -> _Book | None:
    found, operands = options(step.arguments, _FOLDER)
    folder = given(found, _FOLDER) or "."
    text = script.file_text(f"{folder}/package.json", step.cwd) or ""
    try:
        scripts = dict(json.loads(text.removeprefix("\ufeff"))["scripts"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    goals = operands[1:2] if operands[:1] in (["run"], ["run-script"]) else operands[:1]
    goals = operands if step.name in _RUN_MANY else goals

    def recipe(name: str) -> tuple[list[str], str]:
        commands = re.sub(
            r"\b(pnpm|yarn|bun) +(?!install\b)([\w:.-]+)",
            lambda each: f"{each[1]} run {each[2]}" if each[2] in scripts else each[0],
            str(scripts.get(name, "")),
        )
        return [f"pre{name}", f"post{name}", *_BUILT_IN.get(name, ())], commands

    recipes = {name: recipe(name) for name in (*scripts, *_BUILT_IN)}
    return _Book(_from(step, f"{folder}/package.json"), text, _from(step, folder), recipes, goals)


def _reached(book: _Book, runs_more: str | None = None) -> dict[str, str]:
    """Each one's commands, by its name."""
    reached: dict[str, str] = {}
    goals = list(book.goals)
    while goals:
        if (name := goals.pop()) in reached or name not in book.recipes:
            continue
        along, commands = book.recipes[name]
        # These only speak of commands.
        reached[name] = re.sub(r"(?m)^\s*@?(#.*|echo [^;&|`\n]*)$", "", commands)
        goals += [*along, *" ".join(re.findall(runs_more, reached[name]) if runs_more else ()).split()]
    return reached
