"""Finding the command that runs a project's tests, from its build files alone. Nothing is run."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator

from phasegate.statemachine import disk
from phasegate.statemachine.shapes import Json

_MAKE_TARGET = r"(?m)^(?:[^\s:=#]+ +)*test(?: +[^\s:=#]+)* *::?(?![:=])"
_PYTHON_RUNNERS = {"uv.lock": "uv run ", "poetry.lock": "poetry run ", "pdm.lock": "pdm run "}
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_NODE_COMMANDS = {"npm": "npm test", "pnpm": "pnpm test", "yarn": "yarn test", "bun": "bun run test"}


def describe_tests(root: str, source: Json) -> Json:
    """The command that the workflow pins, or else the one found, with the checkpoint that it would suit."""
    checkpoints = source["checkpoints"]
    for name, checkpoint in checkpoints.items():
        for spec in checkpoint["evidence"].values():
            if "command" in spec and "expect" not in spec:
                return {"command": spec["command"], "found_in": None, "pinned": True, "checkpoint": name}
    command, file = next(_test_commands(root), (None, None))
    name = ([name for name in checkpoints if checkpoints[name]["evidence"]] or list(checkpoints))[-1]
    return {"command": command, "found_in": file, "pinned": False, "checkpoint": name}


def _test_commands(root: str) -> Iterator[tuple[str, str]]:
    """Each with the file that suggests it, the likeliest first."""
    names = os.listdir(root)
    makefile = next((name for name in ("GNUmakefile", "makefile", "Makefile") if name in names), None)
    if makefile and re.search(_MAKE_TARGET, _build_file(root, makefile)):
        yield "make test", makefile
    pytest = next((runner for lock, runner in _PYTHON_RUNNERS.items() if lock in names), "") + "pytest"
    if "pytest" in _build_file(root, "pyproject.toml"):
        yield pytest, "pyproject.toml"
    if command := _node_command(_build_file(root, "package.json"), names):
        yield command, "package.json"
    usual = {"Cargo.toml": "cargo test", "go.mod": "go test ./...", "pyproject.toml": pytest}
    for name, command in usual.items():
        if name in names:
            yield command, name


def _node_command(text: str, names: list[str]) -> str | None:
    try:
        package = json.loads(text)
        script = package["scripts"]["test"].strip()
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    if not script or "no test specified" in script:  # what `npm init` writes
        return None
    locked = next((manager for lock, manager in _NODE_LOCKS.items() if lock in names), "npm")
    return _NODE_COMMANDS.get(str(package.get("packageManager")).partition("@")[0], _NODE_COMMANDS[locked])


def _build_file(root: str, name: str) -> str:
    path = os.path.join(root, name)
    is_readable = os.path.isfile(path) and os.access(path, os.R_OK)
    return (disk.read(path, 2**20) or b"").decode("utf-8-sig", "replace") if is_readable else ""
