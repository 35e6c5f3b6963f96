"""Advice agrees with itself, and following it leads on."""

import json
import random
import re
import shlex

import pytest

import phasegate
from phasegate.statemachine import next_step
from tests.support import SESSION_FILE, STRESS, Repo

pytestmark = pytest.mark.slow

WORKFLOW = """
version: 1
checkpoints:
  plan: {covers: /PLAN.md, ignore_ticks: true}
  build: {evidence: {tests: {command: "test -f src/app.py"}}}
gates: [{write: /src/, needs: plan}, {commit: /src/, needs: build}, {push: /src/, needs: build}]
"""
EDITS = [
    "echo $RANDOM >> PLAN.md",
    "echo $RANDOM >> src/app.py",
    "echo $RANDOM > 'src/a [b].py'",
    "rm -f src/old.py",
    "git rm -qf --ignore-unmatch src/old.py",
    "git add -A",
    "git add -A; git commit -qm wip --allow-empty",
    "echo $RANDOM > notes.txt",
]
REQUESTS = ["reject plan", "reject build", "reopen plan", "reopen build", "abandon", "quick", "override plan"]


def follow(repo, step):
    """Runs a step as printed, as whoever it names. phasegate's own requests are made in this process."""
    words = shlex.split(step["command"])
    if words[0] == "phasegate" and words[1] != "run":
        subject = [word for word in words[2:] if word != "--all"]
        result = (repo.human if step["who"] == "human" else repo.ask)(words[1], *subject)
        assert result["ok"], (step, result["message"])
    else:
        assert not repo.refusal(step["command"]), step
        repo.sh(step["command"])


def standing(status):
    checkpoints = [
        (each["status"], each["changed"], [run["fresh"] for run in each["evidence"].values()])
        for each in status["checkpoints"].values()
    ]
    return status["session"], status["breaches"], checkpoints, status["next"]


@pytest.mark.parametrize("seed", range(40 if STRESS else 3))
def test_following_next_always_makes_progress_and_ends_the_session(tmp_path, seed):
    chance = random.Random(seed)
    repo = Repo(tmp_path / "project").set_up({"src/app.py": "1\n", "src/old.py": "1\n"}, workflow=WORKFLOW)
    if seed % 2:
        repo.add_remote()
    for number in range(45):
        if number < 30 and chance.random() < 0.3:
            repo.sh(f"RANDOM={number}; {chance.choice(EDITS)}")
        elif number < 30 and chance.random() < 0.1:
            repo.human(*chance.choice(REQUESTS).split(), reason="r")
        status = repo.status()
        if number >= 30 and not status["session"]:
            break
        follow(repo, status["next"])
        assert standing(repo.status()) != standing(status), status["next"]
    assert repo.status()["session"] is None and repo.verify()["verified"]


def test_after_the_last_approval_next_is_the_commit_and_then_nothing_is_left(repo):
    repo.planned().put({"src/app.py": "2", "notes.log": "ignored"})
    step = repo.do("start build", "submit build").human("approve", "build")["status"]["next"]
    assert step["command"] == "git add PLAN.md src/app.py .phasegate/records && git commit -m task"
    assert step["command"] in repo.ask("finish")["message"]
    assert step["command"] in repo.cli("wait", "build").stdout
    repo.sh("cd src; " + json.loads(repo.cli("status", "--json", cwd="src").stdout)["next"]["command"])
    assert repo.status()["session"] is None and repo.sh("git status --porcelain") == ""


def test_the_commit_leaves_out_what_was_staged_and_never_reviewed(repo):
    repo.add_remote()
    repo.planned().sh("echo 1 > src/tmp.py; git add -A; rm src/tmp.py; echo 2 > src/app.py")
    repo.sh(repo.through("build").status()["next"]["command"])
    assert not repo.refusal("git push")


def test_after_a_commit_without_the_record_next_is_the_records_commit(repo):
    repo.planned().through("build").sh("git add PLAN.md; git commit -qm a")
    repo.sh(repo.status()["next"]["command"])
    assert (
        repo.sh("git status --porcelain") == ""
        and repo.status()["next"]["command"] == "phasegate begin TARGET"
    )


def test_where_only_the_chat_approves_next_names_it(tmp_path):
    repo = Repo(tmp_path).set_up(workflow="version: 1\ncheckpoints: {a: {}}\napprovals: chat")
    assert repo.do("begin t", "start a", "submit a").status()["next"]["command"] == "/phasegate:approve a"


def test_the_skill_the_reply_to_submit_and_a_timeout_teach_one_way_to_wait(repo):
    skill = repo.read(".claude/skills/phasegate/SKILL.md")
    said = repo.do("begin t", "start plan").ask("submit", "plan")["message"]
    assert re.findall("`(phasegate wait.*?)`", said) == [next_step.WAIT.format(checkpoint="plan")]
    assert next_step.WAIT.format(checkpoint="CHECKPOINT") in skill
    timed_out = repo.cli("wait", "plan", "--timeout", "0").stdout
    assert all("end your turn" in text.lower() for text in (skill, said, timed_out))


def test_an_approval_written_into_the_session_file_gets_the_step_that_really_comes_next(mistaber):
    mistaber.do("begin t", "start corpus-prep")
    told = mistaber.bash(f"sed -i -E 's/in_progress|not_started/approved/' {SESSION_FILE}").context
    assert told.count("editing it approves nothing") == 1
    assert re.findall("`(phasegate [^`]*)`", told)[1:] == [mistaber.status()["next"]["command"]]


class TestRecords:
    @pytest.fixture
    def approved(self, repo):
        repo.add_remote()
        repo.sh("git switch -qc work")
        repo.planned().put({"src/app.py": "2"})
        return repo.through("build")

    def passes_in_ci(self, repo):
        repo.sh("git clone -q -b work ../origin ../ci")
        return phasegate.verify(base="origin/main", root=repo.path.parent / "ci")["verified"]

    @pytest.mark.parametrize("also", ["true", "rm -r .phasegate/records"])
    def test_a_push_that_would_fail_in_ci_is_refused_with_the_command_that_cures_it(self, approved, also):
        assert "git add .phasegate/records/" in approved.bash("git add PLAN.md src; git commit -qm a").context
        approved.sh(also)
        cure = re.search("run `(git .*?)`", approved.refusal("git push -u origin work"))[1]
        assert not approved.bash(f"{cure} && git push -u origin work").refused and self.passes_in_ci(approved)

    def test_a_commit_in_the_same_command_is_judged_by_what_it_would_hold(self, approved):
        assert "is not committed" in approved.bash("git commit -am a && git push origin HEAD:work").refused
        assert not approved.bash("git add -A && git commit -m a && git push origin HEAD:work").refused

    def test_a_record_from_before_the_last_approval_is_not_enough(self, approved):
        approved.do("reopen build").commit()
        assert "record" in approved.do("submit build", "approve build").refusal("git push origin work")

    @pytest.mark.parametrize("rule", [".phasegate/", ".phasegate/records/"])
    def test_a_project_that_keeps_its_records_out_of_git_hears_nothing(self, approved, rule):
        approved.put({".git/info/exclude": rule})
        assert approved.bash("git add PLAN.md src; git commit -qm a").context == ""
        assert not approved.refusal("git push origin work")


class TestQuick:
    @pytest.fixture
    def changed(self, repo):
        repo.put({"src/app.py": "x = 2\ny = 3\n", "docs/a.md": "a\n", "logo.png": b"\0"})
        return repo

    def test_it_lists_what_it_approves(self, changed):
        assert changed.cli("quick", "-m", "typo", typed="").stdout.splitlines()[1:4] == [
            "  added    docs/a.md  +1 -0",
            "  added    logo.png  binary or huge",
            "  changed  src/app.py  +2 -1",
        ]

    def test_it_approves_only_the_paths_that_it_is_given(self, changed):
        changed.do("begin t").put({"src/b.py": "", "docs/b.md": ""})
        done = changed.cli("quick", "-m", "typo", "app.py", "../docs", "--json", typed="", cwd="src")
        assert [each["path"] for each in json.loads(done.stdout)["files"]] == [
            "docs/a.md",
            "docs/b.md",
            "src/app.py",
        ]
        assert changed.breaches() == ["src/b.py"]
        changed.sh("git add docs src/app.py logo.png && git commit -m a")
        assert "logo.png" in changed.refusal("git push origin main")

    def test_a_path_with_no_change_approves_nothing(self, changed):
        done = changed.cli("quick", "-m", "typo", "src/app.py", "src/ap.py", typed="")
        assert done.returncode == 2 and "src/ap.py" in done.stderr and not changed.events("change")
        assert changed.cli("quick", "-m", "typo", "", typed="").returncode == 2
