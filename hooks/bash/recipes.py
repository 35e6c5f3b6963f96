"""The commands that a script, a Makefile's target or a package's script stands for, as far as their text says."""

from __future__ import annotations

import json
import re

from phasegate.hooks.bash import wrappers
from phasegate.hooks.bash.script import Script
from phasegate.hooks.bash.step import Step, given, has, options

_MAKE = "-C --directory -f --file --makefile -I -o -W"
_FOLDER = "--prefix --cwd --dir -C"
_RULE = r"(?m)^([^\s#:=][^:=\n]*)::?(?![:=])([^;\n]*);?(.*(?:\n(?:[\t#].*|(?=\n)))*)"
_RUNS_MORE = r"(?:\bmake|\$[({]MAKE[)}]|\b(?:npm|pnpm|yarn|bun|run-s|run-p))\s([^\n;&|]*)"
_BUILT_IN = {"version": (), "pack": ("prepare",), "publish": ("prepublishOnly", "pack")}
"""A package manager's own commands that run scripts, with those that are not named after them."""

Recipes = dict[str, tuple[list[str], str]]
"""By name: what runs along with it, and its commands."""


def code_of(script: Script, step: Step) -> str:
    """The text of the script that a step runs, or of every target that it reaches. Empty for any other step."""
    if step.name in ("make", "gmake"):
        return _reached(*_of_make(script, step))
    if step.name in wrappers.PACKAGE_RUNNERS:
        return _reached(*_of_package(script, step))
    return script.file_text(wrappers.script_file(step), step.cwd) or ""


def _of_make(script: Script, step: Step) -> tuple[Recipes, list[str]]:
    found, operands = options(step.arguments, _MAKE)
    folder, named = given(found, "-C --directory") or ".", given(found, "-f --file --makefile")
    names = [named] if named else ["GNUmakefile", "makefile", "Makefile"]
    files = (script.file_text(name if name[0] == "/" else f"{folder}/{name}", step.cwd) for name in names)
    text = "" if has(found, "-n --dry-run --just-print") else next(filter(None, files), "")
    recipes: Recipes = {}
    for targets, needs, commands in re.findall(_RULE, re.sub(r"\\\r?\n", " ", text)):
        for target in targets.split():
            earlier = recipes.get(target, ([], ""))
            recipes[target] = earlier[0] + needs.partition("#")[0].split(), earlier[1] + commands
    goals = [word for word in operands if "=" not in word and not word.isdigit()]
    return recipes, goals or [name for name in recipes if not name.startswith(".")][:1]


def _of_package(script: Script, step: Step) -> tuple[Recipes, list[str]]:
    found, operands = options(step.arguments, _FOLDER)
    text = script.file_text(f"{given(found, _FOLDER) or '.'}/package.json", step.cwd) or ""
    try:
        scripts = dict(json.loads(text.removeprefix("\ufeff"))["scripts"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return {}, []
    goals = operands[1:2] if operands[:1] in (["run"], ["run-script"]) else operands[:1]

    def recipe(name: str) -> tuple[list[str], str]:
        commands = re.sub(
            r"\b(pnpm|yarn|bun) +(?!install\b)([\w:.-]+)",
            lambda each: f"{each[1]} run {each[2]}" if each[2] in scripts else each[0],
            str(scripts.get(name, "")),
        )
        return [f"pre{name}", f"post{name}", *_BUILT_IN.get(name, ())], commands

    return {name: recipe(name) for name in (*scripts, *_BUILT_IN)}, goals


def _reached(recipes: Recipes, goals: list[str]) -> str:
    reached = []
    while goals:
        along, commands = recipes.pop(goals.pop(), ([], ""))
        commands = re.sub(r"(?m)^\s*@?(#.*|echo [^;&|`\n]*)$", "", commands)  # these only speak of commands
        reached.append(commands)
        goals += [*along, *" ".join(re.findall(_RUNS_MORE, commands)).split()]
    return "\n".join(filter(None, reached))
