"""The workflow that `init` offers: a preset's text, fitted to the project's tools, trunks and test command."""

from __future__ import annotations

import json
import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from phasegate.events.errors import Error
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.patterns import WORKFLOW_FILE
from phasegate.statemachine.workflow import load

DEFAULT = "plan-build"
_TOOLS = {
    ".specify": ("spec-kit", "Spec Kit"),
    "openspec": ("openspec", "OpenSpec"),
    ".kiro": ("kiro", "Kiro"),
}
"""By the folder that it keeps, a tool's preset and its name."""
_TRUNKS = "main master trunk develop development staging production release/* releases/*".split()
_WATCH = "mode: watch # gated actions pass, and are logged. Delete this line to enforce the gates\n"


def text(root: str, name: str, test: str | None, watch: bool) -> bytes:
    """A preset, with the choices made at `init`."""
    added = _WATCH if watch else ""
    if trunks := _trunks(root):
        added += f"trunks: {json.dumps(trunks)} # long-lived branches, whose content is trusted\n"
    found = Path(load.PRESETS, f"{name}.yaml").read_text("utf-8")
    found = re.sub(r"(?m)^version: .*\n", lambda line: line[0] + added, found, count=1)
    if test is None:
        return found.encode()
    if not test.strip():
        raise Error("--test needs a command, such as --test 'make test'.")
    pinned = f"command: {json.dumps(test, ensure_ascii=False)}"
    if "expect: fail" in found:  # which needs its reader
        return found.replace("command: pytest", pinned).encode()
    spec = f"tests: {{{pinned}}}"
    found = found.replace("# evidence:\n    #   tests:", "evidence:\n      tests:")
    return re.sub(r"tests: \{.*\}", lambda _: spec, found).encode()


def advice(root: str, chosen: str | None, test: str | None) -> list[str]:
    """The presets for the tools that the project uses, unless one was chosen, and a test command that may not fit."""
    used = {folder: each for folder, each in _TOOLS.items() if os.path.isdir(os.path.join(root, folder))}
    notices = [
        f"{folder}/ is here, and the preset {preset} follows {tool}'s documents. To use it in place of this"
        f" workflow, delete {WORKFLOW_FILE} and run `phasegate init --preset {preset}`."
        for folder, (preset, tool) in used.items()
        if chosen not in dict(used.values())
    ]
    if chosen == "test-first" and test and "pytest" not in test:
        notices.append(
            f"This preset reads pytest's output. If `{test}` runs something else, give {WORKFLOW_FILE} `reader: junit`"
            " with a `path`, and that runner's files, then run `phasegate adopt`."
        )
    return notices


def _trunks(root: str) -> list[str]:
    """The remote's branches that go by the name of a long-lived one, unless that is only its default."""
    tree = Tree(root)
    tree.trunks = _TRUNKS
    names = [ref.split("/", 3)[-1] for ref in tree.trunk_refs]
    others = [each for each in _TRUNKS if any(fnmatchcase(name, each) for name in names[1:])]
    return [names[0], *others] if others else []
