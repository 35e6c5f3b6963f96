import ast
import json
import re
import subprocess
import sys

import pytest

from tests.support import SOURCE

LAYERS = ["phasegate", "hooks", "statemachine", "events"]
HEAVY = {
    "yaml",
    "transitions",
    "click",
    "rich",
    "structlog",
    "pathspec",
    "psycopg",
    "dataclasses",
    "pathlib",
    "tempfile",
}


def sources(package):
    return (SOURCE / package).rglob("*.py")


@pytest.mark.parametrize("package", LAYERS)
def test_imports_point_down(package):
    above = set(LAYERS[: LAYERS.index(package)])
    for path in sources(package):
        for node in ast.walk(ast.parse(path.read_text())):
            names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) else []
            assert not above & {name.split(".")[0] for name in names}, path


def test_no_hosts_field_name_stands_outside_its_file():
    for path in (
        path for package in LAYERS for path in sources(package) if not {"hosts", "scripts"} & set(path.parts)
    ):
        assert not re.search(
            "tool_input|tool_response|hook_event_name|hookSpecificOutput", path.read_text()
        ), path


def imported(repo, payload):
    code = "import os, sys; os._exit = lambda _: print(*sys.modules, file=sys.stderr); from phasegate._entry import hook; hook()"
    path = repr([str(SOURCE), *sys.path])
    command = [sys.executable, "-S", "-c", f"import sys; sys.path[:] = {path}; {code}"]
    done = subprocess.run(command, input=json.dumps(payload), capture_output=True, text=True, cwd=repo.path)
    assert done.stdout == ""
    return set(done.stderr.split())


@pytest.mark.parametrize("preset", ["repo", "mistaber"])
def test_the_usual_path_loads_nothing_heavy(request, preset):
    repo = request.getfixturevalue(preset).do("begin t")
    shell = repo.payload("PreToolUse", "Bash", {"command": "ls src | head; git status"})
    assert not HEAVY & imported(repo, shell)
    assert not {*HEAVY, "tree_sitter"} & imported(repo, repo.after(shell, ""))
    repo.put(
        {"PLAN.md": "x", ".mistaber-artifacts/corpus-1": "x"} if preset == "mistaber" else {"PLAN.md": "x"}
    )
    repo.through(next(iter(repo.status()["checkpoints"])))
    for path in ("ontology/corpus/base.lp", "PLAN.md"):
        loaded = imported(repo, repo.payload("PreToolUse", "Write", {"file_path": path}))
        assert "events.sqlite" in loaded and not {*HEAVY, "typing", "subprocess", "tree_sitter"} & loaded


def test_a_sqlite_project_never_imports_psycopg(repo):
    assert "psycopg" not in repo.cli("status", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
