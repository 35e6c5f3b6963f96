"""A session belongs to its branch."""

import time

import pytest

from tests.flow import SAVED
from tests.week import text

MINE = {"shared.py": text(at3="mine")}


@pytest.fixture(params=["agent", "human"])
def git(request, week):
    """Runs git through the hook, or where the hook never sees it."""
    return week.runs if request.param == "agent" else week.sh


@pytest.mark.parametrize(
    ("start", "away", "back"),
    [
        ("git switch -qc feature", "git add -A && git commit -qm wip", "true"),
        ("git switch -qc feature", "git stash -q", "git stash pop -q"),
        ("git switch -qc feature", "git stash -qu", "git stash pop -q"),
        ("true", "git add -A && git commit -qm wip", "true"),
        ("true", "git stash -q", "git stash pop -q"),
        ("true", "git stash -qu", "git stash pop -q"),
    ],
)
def test_a_hotfix_has_its_own_session_while_the_feature_waits(week, git, start, away, back):
    git(start)
    home = week.sh("git branch --show-current")
    week.plans().writes("shared.py", MINE["shared.py"])
    git(away)
    git("git switch -qc hotfix origin/main")
    assert "Add hello" in week.writes("app.py").denial
    assert week.parked() == [("Add hello", home)] and not week.target()
    week.types("small fix the crash")
    week.writes("app.py", "x = 2\n")
    told = week.hands_in()
    assert "app.py" in told and "shared.py" not in told and SAVED not in told
    week.approves()
    week.runs("git add app.py .phasegate && git commit -qm fix")
    week.pushes()
    assert week.in_ci()["verified"] and len(week.sh("git ls-files .phasegate/records").split()) == 1
    git(f"git switch -q {home}")
    git(back)
    assert week.is_open() and week.target() == "Add hello" and not week.parked() and not week.breaches()
    assert week.read("shared.py") == MINE["shared.py"]
    week.builds({}).pushes()
    assert len(week.events("checkpoint.approved")) == 3 and week.is_sound()


def test_a_session_follows_to_its_first_branch_and_through_renames(week, git):
    week.plans().writes("app.py", "x = 2\n")
    git("git switch -qc first")
    git("git branch -m second")
    assert week.is_open() and week.status()["session"]["branch"] == "second"
    git("git stash -q && git switch -q main")
    assert not week.is_open()
    git("git branch -m second third")
    assert week.parked() == [("Add hello", "third")]
    git("git switch -q third && git stash pop -q")
    assert week.is_open() and week.builds({}).is_sound()


def test_only_the_first_new_branch_gets_the_session(week, git):
    week.plans()
    git("git switch -qc feature")
    git("git switch -qc hotfix")
    assert not week.is_open() and week.parked() == [("Add hello", "feature")]


def test_a_branch_that_was_there_before_does_not_get_the_session(week, git):
    git("git branch other")
    week.plans()
    git("git switch -q other")
    assert not week.is_open() and week.parked() == [("Add hello", "main")]


def test_a_session_on_no_branch_waits_for_its_commit_or_moves(week, git):
    git("git switch -q --detach")
    week.plans()
    git("git switch -q main")
    assert not week.is_open()
    git("git switch -q --detach")
    assert week.is_open()
    git("git switch -qc feature")
    assert week.is_open() and week.status()["session"]["branch"] == "feature" and week.is_sound()


def test_a_bisection_parks_nothing(week):
    week.runs("git switch -qc feature")
    week.plans().runs("git bisect start HEAD HEAD~1; git switch -q --detach HEAD~1")
    assert week.target() == "Add hello"


def test_no_write_passes_in_the_command_that_leaves_the_branch(week):
    week.runs("git switch -qc feature")
    week.plans()
    assert "switch by itself" in week.refusal("git switch main && echo 2 > app.py")
    assert not week.refusal("echo 2 > app.py && git stash && git switch main")
    script = "python -c \"open('app.py', 'w').write('2')\""
    assert "BREACH" in week.bash(f"git switch -q main && {script}").context


def test_two_branches_merge_with_no_conflict_in_plans_or_records(week):
    week.runs("git switch -qc one")
    week.plans("One")
    week.runs("git switch -qc two main")
    week.plans("Two").writes("b.py")
    assert list(week.checkpoint("plan")["manifest"]) == ["docs/plans/two.md"]
    week.builds({}).pushes()
    week.runs("git switch -q one && git restore -s two docs/plans/one.md")
    week.builds({"a.py": "1\n"}).pushes()
    week.runs("git switch -q main && git merge -q one && git merge -q --no-edit two")
    week.pushes()
    assert week.is_sound() and not week.status()["parked"] and not week.project.state()["shelf"]


def test_a_parked_sessions_approvals_stay_good_for_its_push(week):
    week.runs("git switch -qc feature")
    week.plans().writes("app.py", "x = 2\n")
    week.hands_in()
    week.approves()
    week.sh("git add -A; git commit -qm work; git switch -q main")
    assert not week.is_open() and week.parked()
    week.runs("git push -q origin feature")
    assert week.events("gate.allowed")[-1]["data"]["why"] == "approved" and week.is_sound()


def test_a_record_verifies_alone_whatever_happened_while_it_was_parked(week):
    week.runs("git switch -qc feature")
    week.plans().runs("git add -A && git commit -qm plan && git switch -q main")
    week.put({"phasegate.yaml": week.read("phasegate.yaml") + "notify: 'true'\n"})
    week.do("adopt").sh("git restore phasegate.yaml")
    week.runs("git switch -q feature")
    week.builds(MINE).pushes()
    assert week.is_sound() and week.in_ci()["verified"]


def test_sessions_of_dead_branches_do_not_pile_up(week):
    for name in ("one", "two"):
        week.runs(f"git switch -qc {name} main")
        week.plans(name).runs("git add -A && git commit -qm plan && git switch -q main")
    assert len(week.parked()) == 2
    time.sleep(1)
    week.sh("git branch -qD one two; git switch -qc two")
    assert not week.is_open() and not week.parked() and not week.project.state()["shelf"] and week.is_sound()


@pytest.fixture
def pushed(week):
    week.runs("git switch -qc feature")
    week.plans().builds({**MINE, "new.py": "first\n"}).pushes()
    return week


def test_review_comments_take_one_approval_of_what_changed(pushed):
    assert "/phasegate:resume" in pushed.writes("new.py").denial
    assert "only a human" in pushed.cli("resume").text.lower() and pushed.refusal("phasegate resume")
    assert "do the task" in pushed.types("resume rename it").context
    pushed.writes("new.py", "first\nsecond\n")
    told, shown = pushed.hands_in(), pushed.shown()
    assert "new.py  +1 -0" in told and "shared.py" not in told
    assert "second" in shown and "mine" not in shown
    pushed.approves()
    pushed.runs("git add -A && git commit -qm more")
    pushed.pushes()
    assert not pushed.is_open() and pushed.in_ci()["verified"] and pushed.is_sound()
    assert pushed.human("resume")["ok"] and pushed.ask("finish")["ok"] and pushed.is_sound()


@pytest.mark.parametrize("withdrawal", ["abandon", "reopen build"])
def test_what_is_withdrawn_after_a_resumption_does_not_get_out(pushed, withdrawal):
    pushed.types("resume more")
    pushed.do(withdrawal).sh("git commit -qam record")
    assert "was revoked" in pushed.refusal("git push origin HEAD:main")
    pushed.sh("CLAUDECODE=1 git push -q origin HEAD:main || true")
    assert "mine" not in pushed.sh("git -C ../origin show main:shared.py") and pushed.is_sound()


def test_the_agent_pushes_a_withdrawal_to_ci_and_cannot_take_it_back(pushed):
    assert "`phasegate revoke -m WHY`" in pushed.ask("abandon")["message"]
    pushed.types("resume more")
    pushed.do("abandon").runs("git commit -qam record")
    pushed.sh("git switch -qc more; echo x > x.py; git add x.py; git commit -qm x; git revert -n HEAD")
    pushed.sh("git commit -qm undone; git switch -q feature")
    assert pushed.refusal("git push origin more:feature")
    pushed.pushes()
    assert not pushed.in_ci()["verified"]
    pushed.sh("git revert --no-edit HEAD")
    assert pushed.refusal("git push")


def test_what_was_withdrawn_comes_back_whole_and_with_the_reason(pushed):
    pushed.types("resume more")
    pushed.human("reopen", "build", reason="by mistake")
    for shown in (pushed.hands_in(), pushed.shown()):
        assert "withdrew its last approval: by mistake" in shown and "shared.py  +1 -1" in shown


def test_the_record_of_a_branch_that_is_stacked_on_this_one_stays_there(week):
    week.runs("git switch -qc feature")
    week.plans().builds(MINE).runs("git switch -qc stacked")
    week.plans("More").builds({"new.py": "x\n"}).runs("git switch -q feature")
    week.pushes()
    assert not week.sh("git status -s") and week.in_ci()["verified"]


def test_a_plan_that_a_hotfix_took_with_it_is_brought_back(week):
    week.runs("git switch -qc feature")
    week.plans().writes("shared.py", MINE["shared.py"])
    week.sh("git stash -q; git switch -qc hotfix main; git add docs; git commit -qm hotfix")
    week.runs("git switch -q feature && git stash pop -q")
    command = week.status()["next"]["command"]
    assert f"`{command}` ({SAVED} is gone" in week.writes("new.py").denial
    week.runs(command)
    assert week.is_open() and len(week.events("checkpoint.approved")) == 1


@pytest.mark.parametrize(
    "merge",
    ["git merge -q --no-ff --no-edit origin/feature", "git merge --squash origin/feature; git commit -qm s"],
)
def test_a_merged_branch_is_not_resumed(pushed, merge):
    pushed.theirs.sh(f"git fetch -q; {merge}; git push -q; git push -q origin :feature")
    pushed.sh("git fetch -qp")
    assert "resume" not in pushed.writes("new.py").denial
    assert "merged" in pushed.types("resume more").json["reason"]
    assert not pushed.is_open() and not pushed.project.state()["shelf"]


def test_work_on_the_default_branch_is_resumed_too(week):
    week.plans().builds(MINE)
    assert not week.is_open() and week.human("resume")["ok"] and week.is_open()
