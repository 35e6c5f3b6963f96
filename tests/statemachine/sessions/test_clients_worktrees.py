"""A worktree that the client makes during a session works under that session's approvals."""

import json

import pytest

from tests.flow import PLAN, SAVED
from tests.week import Week, Worktree, text

MINE = {"shared.py": text(at3="mine")}


@pytest.fixture
def parent(week):
    week.sh("git switch -qc feature")
    return week.plans()


def approvals(repo):
    """In all of the repository's logs."""
    lines = repo.cli("log", "--all", "--type", "checkpoint.approved", "--json").stdout.splitlines()
    return sorted(json.loads(each)["data"]["checkpoint"] for each in lines)


def cannot_push(repo):
    """Neither through the client's hook, nor through git's."""
    push = "git push -q origin HEAD"
    return repo.refusal(push) and "BLOCKED" in repo.sh(f"! CLAUDECODE=1 {push} 2>&1")


def test_the_agent_builds_and_pushes_in_its_worktree_with_one_approval(parent):
    tree = parent.clients_worktree("w")
    assert str(parent.path / SAVED) in tree.tool("Bash", {"command": "ls"}).context
    assert not tree.writes("app.py", "x = 2\n").denial
    assert "did not count" not in tree.runs("sh check.sh").context
    tree.runs("git commit -qam work")
    assert cannot_push(tree) and not parent.checkpoint("build")["evidence"]
    assert "app.py" in tree.stops() + tree.shown() and "in the parent tree" in tree.cli("status").text
    tree.approves()
    tree.runs("git add -A && git commit -qm record")
    tree.pushes()
    assert parent.in_ci(branch="worktree-w")["verified"] and approvals(parent) == ["build", "plan"]
    assert not tree.is_open() and not parent.is_open() and not parent.stops() and not parent.target()
    assert tree.is_sound() and parent.is_sound()


def test_the_work_of_sub_agents_is_approved_once_in_the_parent(parent):
    first, second = (parent.clients_worktree(f"agent-{name}", name) for name in "ab")
    for tree in (first, second):
        assert not tree.writes(f"{tree.agent}.py").denial
        tree.runs("sh check.sh")
    first.runs("git add -A && git commit -qm part")
    parent.runs("git merge -q worktree-agent-a && cp .claude/worktrees/agent-b/b.py .")
    assert cannot_push(parent) and cannot_push(first)
    told = parent.hands_in()
    assert "a.py" in told and "b.py" in told and ".claude" not in told
    parent.approves()
    parent.runs("git add -A && git commit -qm work")
    parent.pushes()
    assert parent.in_ci()["verified"] and approvals(parent) == ["build", "plan"]
    assert "session is over" in first.writes("a.py").denial and first.is_sound()


@pytest.mark.parametrize(
    "way", ["merge worktree-w", "merge --squash worktree-w && git commit -m back", "cherry-pick worktree-w"]
)
def test_what_was_approved_in_the_worktree_is_pushed_from_the_parent(parent, way):
    parent.clients_worktree("w").builds(MINE).runs("ls")
    parent.runs("git worktree remove .claude/worktrees/w")
    parent.runs(f"git {way}")
    assert not parent.stops() and not parent.breaches()
    parent.pushes()
    assert parent.in_ci()["verified"] and parent.is_sound()
    parent.teammate_pushes({"shared.py": text(at25="theirs")})
    parent.runs("git pull -q --rebase origin main")
    parent.pushes()
    assert parent.in_ci()["verified"] and approvals(parent) == ["build", "plan"]
    for other in (text(at3="mine"), text(at3="other", at25="theirs")):  # the first undoes upstream's change
        parent.put({"shared.py": other})
        parent.sh("git commit -qam more --no-verify")
        assert cannot_push(parent)


def test_an_approval_that_was_withdrawn_passes_nothing_in_the_parent(parent):
    tree = parent.clients_worktree("w")
    tree.writes("app.py", "x = 2\n")
    tree.hands_in()
    tree.approves()
    tree.do("abandon").sh("git add -A; git commit -qm work")
    parent.runs("git merge -q worktree-w")
    assert cannot_push(parent)


@pytest.mark.parametrize("withdrawal", ["abandon", "reopen plan"])
@pytest.mark.parametrize("from_the_parent", [False, True])
def test_to_withdraw_the_plan_in_the_parent_withdraws_the_worktrees_build(
    parent, withdrawal, from_the_parent
):
    tree = parent.clients_worktree("w")
    tree.writes("app.py", "x = 2\n")
    tree.hands_in()
    tree.approves()
    parent.do(withdrawal)
    tree.sh("git add -A; git commit -qm work")
    if from_the_parent:
        parent.sh("git merge -q worktree-w")
    assert cannot_push(parent if from_the_parent else tree)
    assert tree.checkpoint("build")["status"] == "in_progress" and tree.is_sound()


@pytest.mark.parametrize("answers", [["reject build"], ["approve build", "reopen build"], ["abandon"]])
def test_what_was_merged_back_is_not_reviewed_again_and_stands_while_its_plan_does(parent, answers):
    tree = parent.clients_worktree("w")
    parent.writes("own.py")
    tree.builds(MINE).runs("ls")
    parent.runs("git merge -q worktree-w")
    assert "own.py" in (notice := parent.hands_in()) and "shared.py" not in notice
    parent.do(*answers).sh("git add .phasegate; git commit -qm record --allow-empty")
    assert bool(parent.refusal("git push origin HEAD")) == (answers == ["abandon"])


def test_removing_it_loses_no_event(parent):
    tree = parent.clients_worktree("agent-a", "a")
    tree.writes("app.py")
    assert tree.writes("phasegate.yaml").denial
    events = tree.events()
    parent.sh("git worktree remove --force .claude/worktrees/agent-a; git branch -qD worktree-agent-a")
    kept = map(json.loads, parent.cli("log", "--all", "--json").stdout.splitlines())
    assert [each for each in kept if each["log"] == events[0]["log"]] == events
    verdict = json.loads(parent.cli("verify", "--all", "--json").stdout)
    assert verdict["verified"] and len(verdict["logs"]) == 2 and parent.is_open()
    assert parent.refusal("rm .git/phasegate/logs-*/*.db")
    again = parent.clients_worktree("agent-a", "b")
    assert again.is_open() and again.status()["log"] != events[0]["log"]
    parent.sh("git worktree remove --force .claude/worktrees/agent-a")
    assert parent.cli("uninstall", typed="y\n").returncode == 0
    assert len(list(parent.path.glob(".git/phasegate/*/*.db"))) == 2


def test_its_gate_is_open_only_while_the_plan_holds_in_the_parent(parent):
    tree = parent.clients_worktree("w")
    assert tree.is_open()
    parent.put({SAVED: PLAN + "- [ ] more\n"})
    assert "no longer holds in the parent tree" in tree.writes("app.py").denial
    parent.put({SAVED: PLAN})
    assert tree.is_open()
    parent.sh("git switch -qc hotfix")
    assert "parked" in tree.writes("app.py").denial
    parent.sh("git switch -q feature")
    assert tree.is_open()
    parent.do("abandon")
    assert "is over" in tree.writes("app.py").denial
    parent.plans("Something else")
    assert not tree.is_open() and tree.plans("Its own").is_open() and tree.is_sound()


def test_a_plan_that_is_amended_in_the_parent_is_approved_from_the_worktrees_chat(parent):
    tree = parent.clients_worktree("w")
    tree.writes("app.py", "x = 2\n")
    parent.writes(SAVED, PLAN + "- [ ] more\n")
    assert not tree.is_open() and "plan is waiting" in tree.stops()
    tree.approves()
    tree.builds({"more.py": "y = 1\n"}).pushes()
    assert parent.in_ci(branch="worktree-w")["verified"] and tree.is_sound()


def test_the_agent_cannot_make_a_lapsed_loan_its_own(parent):
    tree = parent.clients_worktree("w")
    tree.writes("app.py", "x = 2\n")
    parent.do("abandon")
    tree.bash("phasegate submit plan")
    assert not tree.is_open()
    tree.writes("docs/plans/other.md", PLAN)
    assert "plan is waiting" in tree.stops()
    tree.runs("rm docs/plans/other.md")
    tree.stops()
    assert not tree.is_open() and tree.is_sound()


def test_a_skipped_plan_is_borrowed_as_skipped(week):
    week.types("small fix it")
    tree = week.clients_worktree("w").builds(MINE)
    tree.pushes()
    assert week.in_ci(branch="worktree-w")["files"][0]["skipped"] == ["plan"]


@pytest.mark.parametrize("when", ["before", "after"])
def test_the_agent_may_give_its_branch_a_better_name(parent, when):
    tree = parent.clients_worktree("w")
    tree.runs("ls") if when == "before" else tree.writes("app.py", "x = 2\n")
    tree.runs("git switch -qc hello")
    tree.builds({"app.py": "x = 2\n"}).pushes()
    assert parent.in_ci(branch="hello")["verified"] and approvals(parent) == ["build", "plan"]


def test_a_resolution_in_the_parent_lends_nothing(parent):
    tree = parent.clients_worktree("agent-a", "a")
    assert tree.is_open()
    parent.builds(MINE).teammate_pushes({"shared.py": text(at3="theirs")})
    parent.bash("git pull -q --rebase origin main")
    parent.writes("shared.py", text(at3="both"))
    parent.runs("git add shared.py && GIT_EDITOR=true git rebase --continue")
    assert parent.status()["session"]["resolving"]
    assert not tree.is_open() and not parent.clients_worktree("w").is_open()


@pytest.mark.parametrize("path", ["../other", ".claude/worktrees/other"])
def test_a_worktree_made_with_git_borrows_nothing(parent, path):
    parent.runs(f"git worktree add -q {path}")
    tree = Worktree((parent.path / path).resolve(), parent.path)
    assert not tree.is_open() and not tree.target() and tree.status()["log"] != parent.status()["log"]


def test_nor_does_one_that_the_agent_marks_as_the_clients(parent):
    parent.runs("git worktree add -q .claude/worktrees/other")
    assert parent.refusal("git rev-parse HEAD > .git/worktrees/other/CLAUDE_BASE")
    assert parent.writes(".git/worktrees/other/CLAUDE_BASE").denial


def test_nor_does_one_that_a_client_was_started_in(parent):
    path = parent.clients_worktree("w").path
    assert not Worktree(path, path).is_open() and not Worktree(path, parent.path).is_open()


def test_nor_does_one_from_before_the_session(week):
    tree = week.clients_worktree("w")
    week.plans()
    assert not tree.is_open()


def test_tests_that_run_in_a_worktree_say_nothing_of_the_parent(tmp_path):
    parent = Week(tmp_path / "project").prepared(('{command: "sh check.sh"}', "{reader: pytest}")).plans()
    tree = parent.clients_worktree("w")
    tree.writes("test_a.py", "def test_a(): pass\n")
    tree.runs("pytest -q")
    assert tree.checkpoint("build")["evidence"]["tests"]["verdict"] == "pass"
    assert not parent.checkpoint("build")["evidence"]


def test_on_a_server(database, tmp_path, monkeypatch):
    store = "version: 2", f"version: 2\nstore: {database.address('agent')}"
    parent = Week(tmp_path / "project")
    parent.prepared().put({"phasegate.yaml": parent.read("phasegate.yaml").replace(*store)})
    reviewer = {"PHASEGATE_STORE": database.address("rita")}
    parent.sh("git commit -qam store; git push -q")
    parent.writes(SAVED, PLAN)
    assert parent.cli("approve", typed="y\n", env=reviewer).returncode == 0
    tree = parent.clients_worktree("w")
    assert not tree.writes("app.py", "x = 2\n").denial
    tree.hands_in()
    assert parent.cli("approve", "--log", tree.status()["log"], typed="y\n", env=reviewer).returncode == 0
    tree.runs("git add -A && git commit -qm work")
    tree.pushes()
    parent.runs("git worktree remove .claude/worktrees/w && git switch -qc feature")
    parent.runs("git merge -q worktree-w")
    parent.pushes()
    assert parent.in_ci()["verified"] and parent.cli("verify", "--all", env=reviewer).returncode == 0


def test_the_humans_edit_in_the_parent_is_not_handed_in_with_the_worktrees_work(week):
    week.sh("git switch -qc feature")
    week.writes(SAVED, PLAN)
    week.stops()
    week.put({"notes.txt": "call mum\n"})
    week.approves()
    tree = week.clients_worktree("w")
    tree.writes("app.py", "x = 2\n")
    told = tree.hands_in()
    assert "app.py" in told and "not submitted" not in told and "notes.txt" not in told
    tree.approves()
    assert "notes.txt" not in tree.runs("git add -A && git commit -qm work").context
    assert not week.target() and week.read("notes.txt") == "call mum\n"
