"""Finding the command that runs a project's tests, and whether it can run, from the files alone. Nothing is run."""

from __future__ import annotations

import glob
import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from itertools import takewhile

from phasegate.statemachine import disk, system
from phasegate.statemachine.shapes import Json

_MAKE_TARGET = r"(?m)^(?:[^\s:=#]+ +)*{}(?: +[^\s:=#]+)* *::?(?![:=])"
_MAKES_MORE_TARGETS = r"(?m)^(-?s?include\s|\.DEFAULT\s*:|[^\t#=:\n]*[%$][^=\n]*:(?!=))|\$\(eval"
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_OF_THE_SHELL = set(
    "source . export set test [ true false : ! for if while case exec time eval ulimit umask".split()
)
_BUILD_FILES = {"cargo": ["Cargo.toml"], "go": ["go.mod", "go.work"], "mvn": ["pom.xml"]}
_PYTHON_RUNNERS = {"uv.lock": "uv run ", "poetry.lock": "poetry run ", "pdm.lock": "pdm run "}
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_NODE_COMMANDS = {"npm": "npm test", "pnpm": "pnpm test", "yarn": "yarn test", "bun": "bun run test"}


def found_in(root: str) -> tuple[str, str] | None:
    """The likeliest command, and the file that suggests it."""
    return next(_test_commands(root), None)


def why_it_cannot_run(root: str, command: str) -> str | None:
    """Only what is sure, and so only of its first program: a later one may be made by an earlier."""
    folder, words = root, []
    for part in command.split("&&"):
        try:
            words = shlex.split(part)
        except ValueError:
            return None if "&&" in command else "a quotation mark is not closed"
        if words[:1] != ["cd"] or len(words) != 2 or not _is_plain(words[1]):
            break
        if not os.path.isdir(folder := os.path.join(folder, words[1])):
            return f"there is no folder {words[1]}"
    while words and re.match(r"(?!PATH=)\w+=", words[0]):
        del words[0]
    if not words or words[0] in (*_OF_THE_SHELL, "cd") or not _is_plain(words[0]):
        return None
    program, *given = words
    if "/" in program and not os.path.isfile(os.path.join(folder, program)):
        return f"there is no file {program}"
    if not shutil.which(os.path.join(folder, program) if "/" in program else program):
        return f"{program} is not executable" if "/" in program else f"no program {program} is on PATH"
    return _what_it_lacks(folder, system.program_name(program), list(takewhile(_is_plain, given)), given)


def _is_plain(word: str) -> bool:
    return bool(re.fullmatch(r"[\w./][\w./:+-]*", word))


def _what_it_lacks(folder: str, program: str, first: list[str], given: list[str]) -> str | None:
    """`first` are the words before any option, which could name another build file."""
    if re.fullmatch(r"(ba|z)?sh|python[\d.]*|node|ruby|perl", program) and first:
        is_missing = "." in first[0] and not os.path.exists(os.path.join(folder, first[0]))
        return f"there is no file {first[0]}" if is_missing else None
    if first != given:
        return None
    if program == "make":
        if not (makefile := next((each for each in _MAKEFILES if each in os.listdir(folder)), None)):
            return "there is no Makefile"
        text = _build_file(folder, makefile)
        unknown = [each for each in first if not re.search(_MAKE_TARGET.format(re.escape(each)), text)]
        is_sure = unknown and not re.search(_MAKES_MORE_TARGETS, text)
        return f"{makefile} has no target {unknown[0]}" if is_sure else None
    above = list(disk.upwards(folder))
    if program in ("npm", "pnpm", "yarn") and (first == ["test"] or (first[:1] == ["run"] and first[1:])):
        if not (place := next((each for each in above if disk.holds(each, "package.json")), None)):
            return "there is no package.json"
        name = first[first[0] == "run"]
        return None if _script(_package(place), name) else f"package.json has no script {name}"
    names = _BUILD_FILES.get(program, [])
    is_there = any(disk.holds(each, name) for each in above for name in names)
    return f"there is no {names[0]}" if names and not is_there else None


def describe_tests(root: str, source: Json) -> Json:
    """The command that the workflow pins, or else the one found, with the checkpoint that it would suit."""
    checkpoints = source["checkpoints"]
    command, file = found_in(root) or (None, None)
    for name, checkpoint in checkpoints.items():
        for spec in checkpoint["evidence"].values():
            if "command" in spec and "expect" not in spec:
                file = file if command == spec["command"] else None
                return {"command": spec["command"], "found_in": file, "pinned": True, "checkpoint": name}
    name = ([name for name in checkpoints if checkpoints[name]["evidence"]] or list(checkpoints))[-1]
    return {"command": command, "found_in": file, "pinned": False, "checkpoint": name}


def _test_commands(root: str) -> Iterator[tuple[str, str]]:
    """Each with the file that suggests it, the likeliest first."""
    names = os.listdir(root)
    makefile = next((name for name in _MAKEFILES if name in names), None)
    if makefile and re.search(_MAKE_TARGET.format("test"), _build_file(root, makefile)):
        yield "make test", makefile
    pytest = next((runner for lock, runner in _PYTHON_RUNNERS.items() if lock in names), "") + "pytest"
    for name in ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"):
        if "pytest" in _build_file(root, name):
            yield pytest, name
    if command := _node_command(_package(root), names):
        yield command, "package.json"
    for name, command in {"Cargo.toml": "cargo test", "go.mod": "go test ./..."}.items():
        if name in names:
            yield command, name
    if makefile and re.search(_MAKE_TARGET.format("check"), _build_file(root, makefile)):
        yield "make check", makefile
    for folder in ("tests/", "test/", ""):
        for name in sorted(glob.glob(f"{folder}test_*.py", root_dir=root))[:1]:
            yield pytest, system.slashed(name)


def _package(folder: str) -> Json:
    try:
        package = json.loads(_build_file(folder, "package.json"))
    except (ValueError, RecursionError):
        return {}
    return package if isinstance(package, dict) else {}


def _script(package: Json, name: str) -> bool:
    script = scripts.get(name) if isinstance(scripts := package.get("scripts"), dict) else None
    return (
        isinstance(script, str) and bool(script.strip()) and "no test specified" not in script
    )  # `npm init`'s


def _node_command(package: Json, names: list[str]) -> str | None:
    if not _script(package, "test"):
        return None
    locked = next((manager for lock, manager in _NODE_LOCKS.items() if lock in names), "npm")
    return _NODE_COMMANDS.get(str(package.get("packageManager")).partition("@")[0], _NODE_COMMANDS[locked])


def _build_file(root: str, name: str) -> str:
    path = os.path.join(root, name)
    is_readable = os.path.isfile(path) and os.access(path, os.R_OK)
    return (disk.read(path, 2**20) or b"").decode("utf-8-sig", "replace") if is_readable else ""
