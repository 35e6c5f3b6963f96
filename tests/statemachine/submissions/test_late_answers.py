"""An answer that comes late does not land on a submission which its reviewer never saw."""

import pytest

from tests.flow import Flow
from tests.statemachine.teams.test_team import tree
from tests.support import Repo

pytestmark = pytest.mark.long


class Team:
    """Rita and Sam each have their own machine, or their own cache on this one."""

    def __init__(self, repo, desk, stores):
        self.repo, self.desk, self.stores, self.round = repo, desk, stores, 0
        self.submit()
        self.log = repo.status()["log"]

    def submit(self):
        self.round += 1
        self.repo.put({"PLAN.md": f"round {self.round}\n"})
        self.repo.do("submit plan")

    def run(self, who, *words, typed=""):
        env = {"XDG_CACHE_HOME": str(self.desk.path.parent / who), **self.stores.get(who, {})}
        env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "user.email", "GIT_CONFIG_VALUE_0": who}
        return self.desk.cli(*words, typed=typed, env=env)

    def answer(self, who, *words, typed=""):
        return self.run(who, *words, "--log", self.log, typed=typed)

    def overtake(self):
        assert self.answer("rita", "reject", "-m", "first").returncode == 0
        self.submit()

    @property
    def status(self):
        return self.repo.checkpoint("plan")["status"]


@pytest.fixture(params=["worktree", pytest.param("server", marks=pytest.mark.slow)])
def team(request, tmp_path):
    if request.param == "worktree":
        desk = Flow(tmp_path / "project").ready()
        desk.sh("git worktree add -q ../other")
        return Team(Flow(tmp_path / "other"), desk, {})
    database = request.getfixturevalue("database")
    if not database.sql("admin", "SELECT 1 FROM pg_roles WHERE rolname = 'late_sam'"):
        database.sql("admin", "CREATE ROLE late_sam LOGIN IN ROLE phasegate_reviewer")
    repo = tree(tmp_path / "project", database.address("agent")).do(f"begin {tmp_path.name}", "start plan")
    stores = {
        who: {"PHASEGATE_STORE": database.address(login)}
        for who, login in (("rita", "rita"), ("sam", "late_sam"))
    }
    return Team(repo, Repo(tmp_path / "elsewhere"), stores)


@pytest.mark.parametrize("look", ["status", "approve", None])
def test_a_late_rejection_is_refused_until_the_reviewer_has_looked_again(team, look):
    if look == "status":
        team.run("sam", "status", "--all")
    elif look:
        team.answer("sam", "approve", typed="n\n")
    team.overtake()
    for _ in range(2):
        late = team.answer("sam", "reject", "-m", "my words")
        assert late.returncode == 1 and team.status == "pending_review"
        assert all(each in late.stderr for each in ("Already answered: rita", "my words", "status --all"))
    assert "round 2" in team.run("sam", "status", "--all", "--diffs").stdout
    assert team.answer("sam", "reject", "-m", "now").returncode == 0 and team.status == "in_progress"
    assert team.repo.verify()["verified"]


def test_an_afterthought_does_not_reject_the_next_round(team):
    team.run("rita", "status", "--all")
    team.overtake()
    assert team.answer("rita", "reject", "-m", "and also").returncode == 1 and team.status == "pending_review"


def test_nor_does_a_late_rejection_land_on_the_next_checkpoint(team):
    team.run("sam", "status", "--all")
    assert team.answer("rita", "approve", "--yes").returncode == 0
    team.repo.put({"src/app.py": "2\n", "app.py": "x = 2\n"})
    team.repo.do("start build").bash("sh check.sh")
    team.repo.do("submit build")
    assert team.answer("sam", "reject", "-m", "of the plan").returncode == 1
    assert team.repo.checkpoint("build")["status"] == "pending_review"


def test_a_late_yes_is_refused_but_not_one_from_whoever_answered_the_last_round(team):
    for who in ("rita", "sam"):
        team.run(who, "status", "--all")
    team.overtake()
    assert team.answer("sam", "approve", "--yes").returncode == 1 and team.status == "pending_review"
    assert team.answer("rita", "approve", "--yes").returncode == 0 and team.status == "approved"


def test_what_an_agent_lists_counts_as_no_look(team, monkeypatch):
    team.overtake()
    with monkeypatch.context() as patch:
        patch.setenv("CLAUDE_CODE_CHILD_SESSION", "1")
        assert team.log in team.run("sam", "status", "--all").stdout
    assert team.answer("sam", "reject", "-m", "late").returncode == 1


@pytest.mark.parametrize("words", [["reject", "-m", "late"], ["approve", "--yes"]])
def test_in_the_tree_itself_an_answer_is_to_what_was_shown(flow, words):
    team = Team(flow, flow, {})
    team.run("sam", "approve", typed="n\n")
    team.submit()
    assert team.run("sam", *words).returncode == 1 and team.status == "pending_review"


@pytest.mark.parametrize("action", ["approve", "reject"])
def test_a_program_can_name_the_submission_that_it_answers(flow, action):
    team = Team(flow, flow, {})
    first = flow.checkpoint("plan")["submission"]
    team.submit()
    assert flow.human(action, "plan", reason="why", submission=first)["why"] == "resubmitted"
    assert flow.human(action, "plan", reason="why", submission=flow.checkpoint("plan")["submission"])["ok"]


@pytest.mark.parametrize(("first", "late", "verb"), [("accept", "undo", "kept"), ("undo", "accept", "undid")])
def test_a_late_answer_to_a_breach_is_told_who_was_first_and_how(repo, first, late, verb):
    repo.do("begin t").bash("python -c \"open('src/early.py', 'w')\"")
    assert repo.human(first, paths=["src/early.py"])["ok"]
    said = repo.human(late, paths=["src/early.py"])["message"]
    assert f"Already answered: reviewer@example.org {verb} src/early.py" in said
