"""The manual's examples are run, and its tables checked against the code."""

import re

import click
import pytest

from docs import generate
from phasegate.cli import main
from phasegate.statemachine.workflow.load import parse
from tests.support import SOURCE, Repo

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (SOURCE / page).read_text(), re.S)


@pytest.mark.parametrize(("page", "number"), [("README.md", 1), ("docs/getting-started.md", 0)])
def test_the_walk_through_works(tmp_path, page, number):
    repo = Repo(tmp_path)
    repo.sh("git init -q")
    for line in blocks(page, "sh")[number].splitlines():
        if "# you:" in line:
            assert repo.cli(*line.partition("#")[0].split()[1:], typed="y\n").returncode == 0
        else:
            repo.sh(line)
    assert repo.status()["session"] is None


def test_the_python_example_works(repo, monkeypatch):
    monkeypatch.chdir(repo.path)
    exec(blocks("docs/commands.md", "python")[0])
    assert repo.status()["session"]


def test_every_workflow_in_the_manual_loads():
    examples = [block for page in PAGES if page.name != "ci.md" for block in blocks(page, "yaml")]
    for text in examples:
        assert parse(
            (
                text
                if "version:" in text
                else f"version: 1\ncheckpoints: {{plan: {{}}, build: {{}}}}\n{text}"
            ).encode()
        )
    assert len(examples) >= 5


def test_what_is_generated_is_up_to_date():
    stale = [name for name, text in generate.files().items() if (SOURCE / name).read_text() != text]
    assert stale == [], "Run `make generate`."


def test_every_command_and_option_is_listed():
    rows = (SOURCE / "docs/commands.md").read_text().splitlines()
    for name, command in {name: main.command(name) for name in main.phasegate.list_commands(None)}.items():
        listed = " ".join(row for row in rows if re.search(rf"^\| .*`{name}\b", row))
        options = [each.opts for each in command.params if isinstance(each, click.Option) and not each.hidden]
        assert listed and all(any(word in f"{listed} --json" for word in words) for words in options), name


def test_every_link_leads_somewhere():
    for page in PAGES:
        assert all((page.parent / link).exists() for link in re.findall(r"\]\(([^)#]+)", page.read_text())), (
            page
        )
