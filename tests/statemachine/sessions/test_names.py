"""`{name}` in `covers`, and `archive`."""

import re

import pytest

from phasegate.statemachine.sessions.messages import small_hint
from phasegate.statemachine.text import AUDIENCE
from tests.recipes import Cook
from tests.support import Repo

pytestmark = pytest.mark.slow
WORKFLOW = """\
version: 2
checkpoints:
  spec: {covers: ["/specs/{name}/"], archive: /specs/done/, ignore_ticks: true}
  build: {evidence: {tests: {command: sh check.sh}}}
gates: [{write: /src/, needs: spec}, {push: /src/, needs: build}]
"""
SPEC = {"specs/a/spec.md": "# A\n\n- [ ] one\n", "specs/a/api/v1.yaml": "a: 1\n"}
CODE = {"src/app.py": "x = 2\n"}
ARCHIVE = "mkdir -p specs/done && mv specs/a specs/done/2026-05-01-a"


def cook(folder, workflow=WORKFLOW, **options):
    return Cook(folder / "project").following(workflow, **options)


@pytest.fixture
def project(tmp_path):
    return cook(tmp_path)


def builds(project):
    project.drafts(CODE).runs("sh check.sh")
    project.passes("build")


@pytest.mark.parametrize(
    ("words", "name", "target"),
    [
        (["--name", "b"], "b", "b"),
        (["Add hello", "--name", "b"], "b", "Add hello"),
        (["b"], "b", "b"),
        (["Add hello"], "a", "Add hello"),
    ],
)
def test_begin_fixes_the_name(tmp_path, words, name, target):
    project = cook(tmp_path, f"{WORKFLOW}steps: manual\n")
    project.put(SPEC)
    assert project.cli("begin", *words).returncode == 0
    (begun,) = project.events("session.begun")
    assert (begun["data"]["name"], begun["data"]["target"]) == (name, target)


@pytest.mark.parametrize("name", ["", "../x", "a/b", "*", "a b", "-a", ".a", "a\n", "{name}", "a" * 101])
def test_a_bad_name_is_refused_with_a_good_one(project, name):
    refused = project.ask("begin", "work", name=name)
    assert not refused["ok"] and not project.name()
    assert project.ask("begin", name=refused["message"].rpartition("--name ")[2].rstrip("`."))["ok"]


def test_a_name_needs_a_place_and_begin_needs_a_word(flow):
    assert "Leave out --name" in flow.cli("begin", "--name", "a").text
    assert "Missing argument 'TARGET'" in flow.cli("begin").text


@pytest.mark.parametrize("steps", ["auto", "manual"])
def test_a_guess_gives_way_to_the_first_path(tmp_path, steps):
    project = cook(tmp_path, f"{WORKFLOW}steps: {steps}\n").do("begin Add hello", "start spec")
    assert project.name() == "add-hello"
    project.drafts(SPEC).do("submit spec")
    assert (project.name(), project.target()) == ("a", "Add hello") and project.is_sound()
    assert project.checkpoint("spec")["manifest"].keys() == SPEC.keys()


def test_a_chosen_name_stays_until_another_is_chosen(project):
    project.do("begin b").drafts(SPEC)
    denial = project.writes("src/app.py").denial
    assert project.name() == "b" and "/specs/b/" in denial and "`phasegate begin --name NAME`" in denial
    project.runs("phasegate begin --name a")
    project.passes("spec")
    assert project.ask("begin", name="a")["ok"]
    assert "an approval rests on that" in project.ask("begin", name="b")["message"]
    assert project.name() == "a" and project.is_open() and project.is_sound()


def test_a_folder_that_is_renamed_while_it_waits_is_followed(project):
    project.drafts(SPEC).stops()
    project.runs("mv specs/a specs/better")
    told = project.passes("spec")
    assert "specs/better/spec.md" in told and "specs/a/" not in told
    assert project.name() == project.target() == "better" and project.is_sound()


def test_a_folder_that_can_be_no_name_is_told_one(project):
    project.drafts({"specs/My idea/spec.md": "x\n"})
    assert "Move it to specs/my-idea" in project.writes("src/app.py").denial


def test_only_the_sessions_own_files_make_it_stale(project):
    project.passes("spec", SPEC)
    project.drafts({"specs/b/spec.md": "b\n", "specs/ab/spec.md": "ab\n", "specs/a.b/spec.md": "ab\n"})
    assert project.is_open() and "waiting" not in project.stops()
    project.drafts({"specs/a/more.md": "more\n"})
    assert not project.is_open() and project.stale() == ["spec"]


def test_a_spec_from_earlier_is_shown_whole_and_held_to(tmp_path):
    project = cook(tmp_path, files=SPEC)
    assert "begin --name NAME" in project.writes("src/app.py").denial
    project.runs("phasegate begin --name a")
    project.stops()
    assert "- [ ] one" in project.shown()
    project.approves()
    builds(project)
    project.drafts({"specs/a/api/v1.yaml": "a: 2\n"})
    assert not project.is_open()
    project.drafts(SPEC).ships()


def test_old_specs_that_git_ignores_do_not_name_the_first_session(tmp_path):
    project = cook(tmp_path, files={".gitignore": "specs/\n", "specs/0-old/spec.md": "old\n"})
    assert not project.name()
    assert "old" not in project.passes("spec", SPEC) and project.name() == "a"
    project.runs(ARCHIVE)
    builds(project)
    project.ships()
    assert not project.name()


def test_each_branch_keeps_its_name(project):
    project.passes("spec", SPEC)
    project.runs("git add -A && git commit -qm a && git switch -qc other origin/main")
    project.passes("spec", {"specs/b/spec.md": "b\n"})
    project.runs("git switch -q feature")
    assert project.name() == "a" and project.is_open()
    builds(project)
    project.ships()
    project.types("resume more")
    assert project.name() == "a" and project.is_open()


def test_a_clients_worktree_borrows_the_name(tmp_path):
    project = cook(tmp_path, files=SPEC).do("begin a")
    project.passes("spec")
    tree = project.clients_worktree("side")
    assert not tree.write("src/app.py") and tree.status()["session"]["name"] == "a"
    tree.runs(f"sed -i 's/\\[ ]/[x]/' specs/a/spec.md && {ARCHIVE}")
    tree.writes("src/app.py", "x = 2\n")
    tree.builds({}).pushes()
    assert project.in_ci(branch="worktree-side")["verified"]


def test_the_plan_dialog_saves_under_a_name(tmp_path):
    project = cook(tmp_path, WORKFLOW.replace("{name}/", "{name}/plan.md") + "plan_mode: spec\n")
    project.dialog()
    assert project.name() == "add-hello" and "say hello" in project.read("specs/add-hello/plan.md")
    project.dialog("# Plan: Another title\n")
    assert "Another" in project.read("specs/add-hello/plan.md") and project.is_open()


@pytest.mark.parametrize("is_committed", [False, True])
def test_archiving_stales_neither_an_approval_nor_the_tests(project, is_committed):
    project.passes("spec", SPEC)
    if is_committed:
        project.commit()
    project.drafts(CODE).runs("sh check.sh")
    project.drafts({"specs/a/spec.md": "# A\n\n- [x] one\n"}).runs(ARCHIVE)
    project.passes("build")
    project.runs(project.status()["next"]["command"])
    assert not project.sh("git status -s") and not project.name()
    project.pushes()
    assert project.in_ci()["verified"]


@pytest.mark.parametrize(
    "command",
    [
        "echo more >> specs/done/*/spec.md",
        "echo 'a: 2' > specs/done/*/api/v1.yaml",
        "rm specs/done/*/api/v1.yaml",
        "rm -r specs/done",
        "mv specs/done/* specs/done/b",
        "mkdir specs/a && echo new > specs/a/spec.md",
    ],
)
def test_what_does_not_stand_in_the_archive_as_approved_is_stale(project, command):
    project.passes("spec", SPEC)
    project.runs(ARCHIVE)
    assert project.is_open() and project.is_open()
    project.sh(command)
    assert not project.is_open()


def test_a_copy_that_was_archived_earlier_does_not_stand_for_a_deleted_spec(tmp_path):
    project = cook(tmp_path, files={path.replace("/a/", "/done/old-a/"): text for path, text in SPEC.items()})
    project.passes("spec", SPEC)
    project.runs("rm -r specs/a")
    assert not project.is_open()


@pytest.mark.parametrize(
    ("covers", "verified"), [("/specs/*/", True), ("/specs/{name}/", True), ("/notes/{name}.md", False)]
)
def test_ci_goes_by_the_covers_of_the_base(project, covers, verified):
    project.status()
    project.put(
        {"phasegate.yaml": WORKFLOW.replace("/specs/{name}/", covers).replace("ticks: true", "ticks: false")}
    )
    project.do("adopt").sh("git checkout phasegate.yaml")
    project.passes("spec", SPEC | {"notes/a.md": "a note\n"})
    builds(project)
    project.commit()
    assert project.verify(base="origin/main")["verified"] is verified


def test_a_session_from_before_the_name_was_adopted_goes_on(tmp_path):
    project = cook(tmp_path, WORKFLOW.replace("{name}", "*"))
    project.passes("spec", SPEC)
    project.put({"phasegate.yaml": WORKFLOW})
    project.do("adopt").sh("git checkout phasegate.yaml")
    assert not project.name() and project.is_open()
    builds(project)
    project.ships()


def test_a_draft_that_fails_a_check_holds_back_only_its_own_session(tmp_path):
    project = cook(tmp_path, WORKFLOW + 'checks: {clear: {files: "*.md", forbid: UNCLEAR}}\n')
    project.drafts(SPEC).runs("mkdir specs/b && echo UNCLEAR > specs/b/spec.md")
    project.passes("spec")
    builds(project)
    project.sh("mv specs/b ../b")  # it could not be pushed
    project.ships()
    project.sh("mv ../b specs/b")
    project.cli("begin", "--name", "b")
    assert "specs/b/spec.md fails the check clear" in project.stops()


def test_a_notice_says_which_documents_are_not_under_review(project):
    project.passes("spec", SPEC)
    project.drafts({"specs/b/spec.md": "# B\n"} | CODE).runs("sh check.sh")
    assert "This is of a. What was written for b is not under review." in project.stops()


def test_an_edit_in_the_archive_is_told_how_to_be_reviewed(project):
    project.passes("spec", SPEC)
    project.sh(f"{ARCHIVE}; echo more >> specs/done/*/spec.md")
    assert "move its folder back" in project.status()["next"]["why"]
    project.runs("mv specs/done/* specs/a")
    assert "spec is waiting" in project.stops()


def test_a_client_with_no_chat_is_told_of_every_skip(tmp_path, monkeypatch):
    project = Repo(tmp_path / "project").set_up(preset="kiro")
    project.status()
    monkeypatch.setattr(AUDIENCE, "has_chat", False)
    names = re.findall(r"phasegate skip (\w+) -m WHY", small_hint(project.project.state()))
    said = [project.human("skip", name, reason="typo")["message"] for name in names]
    assert ["opens its write gate" in each for each in said] == [False, False, True]
