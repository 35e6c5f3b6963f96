"""What `verify --base` says to run is run, in a reviewer's own clone, and must make the branch pass."""

import json
import re

import pytest
from markdown_it import MarkdownIt

from phasegate.cli.branch import MOST_BYTES, markdown
from tests.support import Repo, terminal
from tests.version_2 import SIGNED, VERSION_1, WORKFLOW, project

pytestmark = pytest.mark.long

AWKWARD = [
    *("src/a b.py", "src/it's $(touch ran).py", "src/`x``.py", "src/*.py", "src/<img src=x>|[a](b) @rita.py"),
    *("src/a\n::error::b", "src/##[error]a", "src/\x1b[2K###vso[task]", "src/\n```\n# b", "src/a\u3164.py"),
    *("src/caf\udce9.py", "-rf", "::warning::c", " ::warning::d "),
]
EVERYTHING = VERSION_1.replace("push: /src/", "push: '**'")


def pushed(repo, files):
    """Commits these, and returns a reviewer's new clone of the branch."""
    repo.put(files)
    repo.commit()
    repo.sh("git push -q --no-verify origin work; git clone -qb work ../origin ../reviewer")
    return Repo(repo.path.parent / "reviewer")


def checked(repo, *more, **options):
    return repo.cli("verify", "--base", "origin/main", *more, **options)


def printed(repo):
    """The commands under the files, and those at the end."""
    parts = checked(repo).stdout.split("\n✗ Not verified.")
    return [re.findall(r"(?m)^    (\S.*)", part) for part in parts]


def run(repo, commands, key=""):
    for command in commands:
        with terminal():
            repo.sh(command.replace("-m WHY", "-m WHY --yes").replace("--key FILE", f"--key {key}"))


@pytest.mark.slow
@pytest.mark.parametrize("one_by_one", [True, False])
def test_the_commands_work_whatever_the_files_are_called(tmp_path, one_by_one):
    repo = pushed(project(tmp_path, EVERYTHING), dict.fromkeys(AWKWARD, "new\n"))
    each, together = printed(repo)
    assert len(each) == len(AWKWARD) and len(together) == 2
    run(repo, [*each, together[-1]] if one_by_one else together)
    assert checked(repo).returncode == 0 and not repo.sh("git status --porcelain")


@pytest.mark.slow
@pytest.mark.parametrize("workflow", [VERSION_1, WORKFLOW, WORKFLOW + SIGNED], ids=["1", "2", "signed"])
def test_they_cover_a_deletion_a_mode_and_the_workflow(tmp_path, keys, workflow):
    key, public = keys("reviewer")
    repo = project(tmp_path, workflow.replace("%s", public))
    repo.sh("rm src/list.md; chmod +x src/app.py; echo '# a note' >> phasegate.yaml")
    repo = pushed(repo, {})
    run(repo, printed(repo)[1], key)
    assert checked(repo).returncode == 0


@pytest.mark.slow
def test_they_go_into_each_project_of_a_monorepo(tmp_path):
    repo = Repo(tmp_path / "project")
    repo.put({f"{folder}/phasegate.yaml": VERSION_1 for folder in ("an app", "-lib")})
    repo.sh("git init -q")
    repo.commit()
    repo.add_remote()
    repo.sh("git switch -qc work")
    repo = pushed(repo, {"an app/src/a.py": "1", "-lib/src/a.py": "2"})
    run(repo, printed(repo)[1])
    assert checked(repo).returncode == 0


@pytest.mark.slow
def test_a_quorum_is_sent_to_status_whose_steps_lead_to_a_pass(tmp_path, keys):
    people = {name: keys(name) for name in ("rita", "sam")}
    listed = ", ".join(f"{{name: {name}, key: {key[1]}}}" for name, key in people.items())
    workflow = "version: 2\ncheckpoints: {build: {quorum: 2}}\ngates: {push: /src/, needs: build}\n"
    repo = project(tmp_path, f"{workflow}approvals: [signed]\napprovers: [{listed}]\n")
    repo = pushed(repo, {"src/app.py": "2"})
    (command,), (_, recording) = printed(repo)
    assert "With no agent, run a test as `phasegate run -- COMMAND`" in checked(repo).stdout
    signers = [key for key, _ in people.values()]
    for _ in range(6):
        step = json.loads(repo.sh(f"{command} --json"))["next"]
        if step["who"] == "human":
            repo.sh(f"phasegate approve --yes --key {signers.pop()}")
        elif signers:
            repo.sh(step["command"])
    run(repo, [recording])
    assert checked(repo).returncode == 0


def test_the_last_line_alone_mends_a_record_that_was_left_behind(tmp_path):
    repo = project(tmp_path).planned()
    repo.put({"src/app.py": "2", "notes": "staged, and no part of this"})
    repo.through("build").sh("git add src PLAN.md; git commit -qm work; git add notes")
    run(repo, printed(repo)[1][-1:])
    assert checked(repo).returncode == 0 and repo.sh("git status --porcelain") == "A  notes"


@pytest.mark.parametrize("others", [{}, {"src/app.py": "2"}])
def test_a_workflow_that_the_branch_removes_is_put_back_first(tmp_path, others):
    repo = project(tmp_path)
    repo.sh("git rm -q phasegate.yaml")
    repo = pushed(repo, others)
    said = checked(repo).stdout
    assert "may bypass this check" in said and ("only its record is missing" in said) == bool(others)
    run(repo, printed(repo)[1])
    assert checked(repo).returncode == 0


@pytest.mark.parametrize("change", ["x = 3\n", "x = 1\n"], ids=["on", "back"])
def test_a_branch_that_is_stacked_on_another_has_a_way_to_pass(tmp_path, change):
    repo = project(tmp_path)
    repo.put({"src/app.py": "x = 2\n"})
    repo.commit()
    repo.sh("git push -q --no-verify origin work:lower")
    repo = pushed(repo, {"src/app.py": change})
    if change == "x = 3\n":
        run(repo, repo.verify(base="origin/lower")["run"])
        (problem,) = repo.verify(base="origin/lower")["problems"]
        assert "src/app.py" in problem and "`git remote set-head origin BASE`" in problem
    run(repo, ["git remote set-head origin lower", *repo.verify(base="origin/lower")["run"]])
    result = repo.verify(base="origin/lower")
    assert result["verified"] and not result["problems"]


def test_very_many_files_are_approved_by_one_short_command(tmp_path):
    repo = pushed(project(tmp_path), {f"src/{number}.py": "1" for number in range(60)})
    commands = repo.verify(base="origin/main")["run"]
    run(repo, commands)
    assert commands[0] == "phasegate quick -m WHY" and repo.verify(base="origin/main")["verified"]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    records = {
        f".phasegate/records/{name}.jsonl": "{}\n" for name in ("a\n::error::b", "##[error]\n```\n# c")
    }
    repo = project(tmp_path_factory.mktemp("awkward"), EVERYTHING)
    return pushed(repo, dict.fromkeys(AWKWARD, "new\n") | records)


def test_no_name_becomes_a_command_to_the_runner(awkward):
    log = checked(awkward).text
    assert "no valid record" in log and not re.search(r"(?m)^\s*::|##\w*\[|[\r\x1b]", log)


def test_no_name_becomes_markup(awkward, tmp_path):
    assert checked(awkward, "--summary", str(tmp_path / "s.md")).returncode == 1
    blocks = MarkdownIt().enable(["table", "strikethrough"]).parse((tmp_path / "s.md").read_text())
    inline = [each for block in blocks for each in block.children or ()]
    assert {each.type for each in inline} == {"text", "code_inline"}
    assert [each.tag for each in blocks if each.type == "heading_open"] == ["h2", "h3", "h3"]
    assert not any(each.type in ("html_block", "code_block", "table_open") for each in blocks)
    assert {name for name in AWKWARD if name.isascii() and name.isprintable()} <= {e.content for e in inline}
    together, *each = (block.content.splitlines() for block in blocks if block.info == "sh")
    assert [[line for (line,) in each], together] == printed(awkward)


def test_githubs_summary_is_added_to_even_with_json(tmp_path):
    repo, summary = project(tmp_path), tmp_path / "summary"
    repo.put({"src/app.py": "2"})
    repo.do("quick").commit()
    summary.write_text("earlier")
    assert json.loads(checked(repo, "--json", env={"GITHUB_STEP_SUMMARY": str(summary)}).stdout)["verified"]
    assert summary.read_text().startswith(
        "earlier\n## ✓ phasegate: Verified 1 gated change. 1 passed by an OVERRIDE.\n"
    )
    assert "- `src/app.py`: OVERRIDE by quick, by reviewer\\@example.org (terminal)\n" in summary.read_text()


def test_a_summary_that_cannot_be_written_is_an_error_only_if_it_was_asked_for(tmp_path):
    repo, nowhere = project(tmp_path), str(tmp_path / "no/such/folder")
    unasked = checked(repo, env={"GITHUB_STEP_SUMMARY": nowhere})
    assert unasked.returncode == 0 and "No summary was written" in unasked.stderr
    assert checked(repo, "--summary", nowhere).returncode == 2
    assert "give --base too" in repo.cli("verify", "--summary", "s.md").stderr


def test_the_summary_keeps_within_what_the_step_has_left(awkward, tmp_path):
    (summary := tmp_path / "summary").write_text("x" * (MOST_BYTES - 1500))
    checked(awkward, env={"GITHUB_STEP_SUMMARY": str(summary)})
    ours = summary.read_text().lstrip("x")
    assert summary.stat().st_size <= MOST_BYTES and "Not verified" in ours and ours.endswith("the rest.**\n")


def test_approved_files_are_the_first_to_be_left_out():
    files = [{"path": f"é{number:0200}", "needs": "build", "approved": "build"} for number in range(6000)]
    files.append({"path": "last.py", "needs": "build", "approved": None, "run": ["phasegate status"]})
    text = markdown(
        {
            "verified": False,
            "files": files,
            "problems": [],
            "not_established": [],
            "run": ["a"],
            "look_first": [],
        }
    )
    assert MOST_BYTES - 300 < len(text) <= MOST_BYTES and b"`last.py`" in text
    assert b"Approved: 6,000 changes" in text
