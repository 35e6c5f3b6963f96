"""The workflow that `init` offers: a preset's text, fitted to the project's tools, trunks and test command."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from phasegate.events.errors import Error
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.patterns import WORKFLOW_FILE, pattern, rule
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.workflow import load
from phasegate.statemachine.workflow.nodes import Document

DEFAULT, MANUAL = "auto", "plan-build"
_TOOLS = {
    ".specify": ("spec-kit", "Spec Kit"),
    "openspec": ("openspec", "OpenSpec"),
    ".kiro": ("kiro", "Kiro"),
}
"""By the folder that it keeps, a tool's preset and its name."""
_TRUNKS = "main master trunk develop development staging production release/* releases/*".split()
_SENSITIVE = """
    /.github/workflows/ /.gitea/workflows/ /.forgejo/workflows/ /.gitlab-ci.yml /.circleci/ /.buildkite/ /Jenkinsfile
    /azure-pipelines.yml /bitbucket-pipelines.yml **/migrations/ **/db/migrate/ **/alembic/versions/ *.tf /infra/
    /infrastructure/ /k8s/ /kubernetes/ /helm/
""".split()
_WATCH = "mode: watch # gated actions pass, and are logged. Delete this line to enforce the gates\n"


def text(root: str, name: str, test: str | None, watch: bool) -> bytes:
    """A preset, with the choices made at `init`."""
    added = _WATCH if watch else ""
    if trunks := _trunks(root):
        added += f"trunks: {json.dumps(trunks)} # long-lived branches, whose content is trusted\n"
    found = Path(load.PRESETS, f"{name}.yaml").read_text("utf-8")
    found = re.sub(r"(?m)^version: .*\n", lambda line: line[0] + added, found, count=1)
    if name != "mistaber":  # which stands in for hooks that gate no command
        found = with_asking_gates(root, found) or found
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


def takes_any_test(name: str) -> bool:
    """Whether the preset leaves its test command to the project."""
    return "# evidence:" in Path(load.PRESETS, f"{name}.yaml").read_text("utf-8")


def asking_gates(root: str, source: Json) -> list[str]:
    """The items of `gates` that hold back what cannot be undone, and writes to such sensitive places as there are."""
    tree, writing = Tree(root), [gate["needs"] for gate in source["gates"] if "write" in gate]
    files = list(tree.index.marks) if tree.top and writing else []
    places = [each for each in _SENSITIVE if any(map(partial(rule, [pattern(each)]), files))]
    needs = [gate["needs"] for gate in source["gates"] if "push" in gate or "commit" in gate]
    publishing = f"needs: {needs[-1]}, " if needs else ""
    return [
        f'{{run: ["@publish"], {publishing}ask: true}} # a human allows each upload of a package or an image',
        '{run: ["@merge", "@deploy", "@destroy"], ask: true}',
        *(
            f"{{write: {json.dumps(places)}, needs: {each}, ask: true}} # once a session"
            for each in writing[:1]
            if places
        ),
    ]


def with_asking_gates(root: str, text: str) -> str | None:
    """A workflow's text with those at the end of its `gates`. None if it is not laid out so that they can go there."""
    old, document = load.parse(text.encode()), Document(WORKFLOW_FILE, text.encode())
    lines, ending = text.splitlines(keepends=True), "\r\n" if "\r\n" in text else "\n"
    lines[-1] += "" if lines[-1].endswith("\n") else ending
    keys = document.pairs(document.root, "the workflow")
    if "gates" not in keys:
        lines.append(f"gates:{ending}")
    first = keys["gates"][0].start_mark.line if "gates" in keys else len(lines) - 1
    end = min(
        (key.start_mark.line for key, _ in keys.values() if key.start_mark.line > first), default=len(lines)
    )
    while not lines[end - 1].strip() or lines[end - 1].startswith("#"):
        end -= 1
    indent = next((found[1] for each in lines[first:end] if (found := re.match(r"( *)- ", each))), "  ")
    added = [f"{indent}- {each}{ending}" for each in asking_gates(root, old)]
    changed = "".join([*lines[:end], *added, *lines[end:]])
    with suppress(Error):
        new = load.parse(changed.encode())
        if {**new, "gates": new["gates"][: -len(added)], "lists": None} == {**old, "lists": None}:
            return changed
    return None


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
