"""Plain `init`, the test command that it pins, and what it and `--help` say first."""

import json
import re

import pytest

from phasegate.setup.suites import why_it_cannot_run
from tests.flow import Flow
from tests.support import Repo

MAKEFILE = {"Makefile": "lint test: a\n\ttrue\n"}


@pytest.fixture
def new(tmp_path):
    (repo := Repo(tmp_path / "project")).sh("git init -q")
    return repo


def source(repo):
    return repo.project.known_workflow()["source"]


@pytest.mark.parametrize(("words", "version"), [([], 2), (["--auto"], 2), (["--manual"], 1)])
def test_it_pins_the_command_that_it_finds_and_says_so(new, words, version):
    new.put(MAKEFILE)
    assert (
        "`make test` must pass before build is reviewed. It was found in Makefile."
        in new.cli("init", *words).stdout
    )
    assert source(new)["version"] == version
    assert source(new)["checkpoints"]["build"]["evidence"]["tests"]["command"] == "make test"


def test_scripts_can_have_what_init_wrote_before(new):
    new.put(MAKEFILE)
    assert "No test command is required" in new.cli("init", "--manual", "--no-test").stdout
    assert source(new)["version"] == 1 and "make test" not in json.dumps(source(new))


def test_it_ends_with_what_is_gated_and_what_comes_next(new):
    new.put(MAKEFILE)
    said = new.cli("init").stdout
    assert said.partition("Gated now:\n")[2].splitlines()[:4] == [
        "  The agent writes no code until you approve plan.",
        "  It pushes nothing until you approve build.",
        "  It asks you before it publishes a package, and only once you have approved build.",
        "  It asks you before it merges a pull request, deploys or drops a database or the like.",
    ]
    assert said.splitlines()[-1].startswith("Next: commit and push these files") and said.count("\n") < 20


@pytest.mark.parametrize(
    "words", [["--test", "make test"], ["--auto", "--manual"], ["--no-test", "--test", "true"]]
)
def test_a_refusal_writes_nothing(new, words):
    assert new.cli("init", *words).returncode == 2 and new.sh(
        "ls -A . .git/hooks | grep -v sample"
    ).split() == [*(".:", ".git", ".git/hooks:")]


def test_a_found_command_is_pinned_even_if_its_program_is_missing(new, tmp_path):
    new.put({"package.json": '{"packageManager": "bun@1", "scripts": {"test": "x"}}'})
    said = new.cli("init").stdout
    assert "`bun run test` must pass" in said and ("cannot run in this terminal" in said) != bool(
        new.sh("command -v bun || true")
    )


def test_a_python_project_with_no_tests_gets_no_command(new):
    new.put({"pyproject.toml": "[project]\nname = 'a'\n"})
    assert "none was found" in new.cli("init").stdout


@pytest.mark.parametrize(
    ("command", "files", "cause"),
    [
        ("make test", {}, "there is no Makefile"),
        ("make check", MAKEFILE, "Makefile has no target check"),
        ("CI=1 make lint test", MAKEFILE, None),
        ("make check", {"Makefile": "include more.mk\n"}, None),
        ("make check", {"Makefile": "%:\n\ttrue\n"}, None),
        ("make check", {"Makefile": "$(ALL): x\n\ttrue\n"}, None),
        ("make -C web test", {}, None),
        ("cd web && make test", {}, "there is no folder web"),
        ("cd web && make test", {"web/Makefile": "test:\n"}, None),
        ("pytset -q", {}, "no program pytset is on PATH"),
        ("./test.sh", {}, "there is no file ./test.sh"),
        ("./test.sh", {"test.sh": "true\n"}, "./test.sh is not executable"),
        ("sh test.sh -v", {}, "there is no file test.sh"),
        ("python -m unittest", {}, None),
        ("make && build/tests", MAKEFILE, None),
        ("source .venv/bin/activate && pytset", {}, None),
        ("PATH=bin:$PATH pytset", {}, None),
        ("(cd web; make test)", {}, None),
        ("npm test", {}, "there is no package.json"),
        ("npm run unit", {"package.json": '{"scripts": {"test": "x"}}'}, "package.json has no script unit"),
        ("npm test", {"package.json": '\ufeff{"scripts": {"test": "x"}}'}, None),
        ("make 'test", MAKEFILE, "a quotation mark is not closed"),
    ],
)
def test_only_what_surely_cannot_run_is_refused(new, command, files, cause):
    new.put(files)
    assert why_it_cannot_run(str(new.path), command) == cause


def test_it_says_where_it_is_in_no_repository_or_in_another_project(new, tmp_path):
    said = Repo(tmp_path / "loose").cli("init").stdout
    assert "no git repository" in said and "commit and push" not in said
    new.cli("init")
    assert "is gated already" in Repo(new.path / "inner").cli("init").stdout


def test_work_stays_in_view_and_the_workflow_is_pushed_if_nobody_committed_what_init_wrote(new):
    flow = Flow(new.path)
    flow.put(MAKEFILE | {"a": ""})
    flow.commit()
    theirs = flow.add_remote()
    flow.cli("init")
    flow.types("small add z")
    flow.writes("z.py")
    flow.bash("make test")
    assert "added    z.py" in flow.stops()
    assert not flow.bash(re.search("`(git .*)`", flow.types("approve").context)[1]).denial
    assert not flow.bash("git push -q").refused
    theirs.sh("git pull -q")
    assert theirs.read("phasegate.yaml") == flow.read("phasegate.yaml")


def test_the_help_leads_with_a_humans_commands(new):
    names = re.findall(r"(?m)^  ([a-z-]+)  ", said := new.cli("--help").stdout)
    assert names[:7] == ["init", "status", "review", "approve", "reject", "why", "doctor"]
    assert len(names) == len(set(names)) and "...\n" not in said.partition("\n")[2]
