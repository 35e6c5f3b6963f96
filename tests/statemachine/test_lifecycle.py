import sqlite3

import pytest

import phasegate
from phasegate.statemachine.machine import destination
from tests.support import Repo


def test_wildcards_of_the_library_are_no_triggers_or_statuses():
    assert destination("", "pending_review") is destination("approve", "*") is None


def test_a_refusal_is_logged_and_says_what_to_do(repo):
    result = repo.do("begin task").ask("submit", "plan")
    assert (result["ok"], result["why"]) == (False, "wrong_status")
    assert "phasegate start plan" in result["message"]
    assert repo.events()[-1]["type"] == "request.refused"


def test_a_checkpoint_waits_for_those_before_it(repo):
    assert repo.do("begin task").ask("start", "build")["why"] == "out_of_order"


@pytest.mark.parametrize("action", ["approve", "reject", "override", "adopt", "accept", "quick"])
def test_human_requests_need_a_terminal_outside_an_agent(repo, monkeypatch, action):
    repo.do("begin task", "start plan", "submit plan")
    assert repo.ask(action, "plan", reason="r")["why"] == "human_only"
    monkeypatch.setenv("CLAUDE_CODE_CHILD_SESSION", "1")
    assert repo.human(action, "plan", reason="r")["why"] == "human_only"


def test_a_rejection_needs_a_reason_and_shows_it_until_the_next_submission(repo):
    repo.do("begin task", "start plan", "submit plan")
    assert repo.human("reject", "plan", reason=" ")["why"] == "no_reason"
    repo.human("reject", "plan", reason="too vague")
    assert repo.checkpoint("plan")["rejection"]["reason"] == "too vague"
    assert "too vague" in repo.write("src/app.py")
    assert repo.do("submit plan").checkpoint("plan")["rejection"] is None


def test_reopening_resets_what_follows(repo):
    result = repo.planned().do("start build").ask("reopen", "plan")
    assert [event["type"] for event in result["events"]] == [
        "approval.revoked",
        "checkpoint.reopened",
        "checkpoint.reset",
    ]
    assert repo.checkpoint("build")["status"] == "not_started"


def test_an_override_stays_flagged(repo):
    repo.do("begin task", "override plan", "reopen plan", "submit plan", "approve plan")
    assert repo.checkpoint("plan")["overridden"]
    assert repo.do("abandon").status()["previous"]["overridden"] == ["plan"]


def test_one_session_at_a_time_and_the_next_starts_shut(repo):
    assert repo.planned().ask("begin", "other")["why"] == "session_open"
    assert repo.ask("finish")["why"] == "unfinished"
    assert repo.do("abandon", "begin other").write("src/app.py")


def test_a_mistyped_checkpoint_gets_the_nearest_name(repo):
    with pytest.raises(phasegate.Error, match="Did you mean 'plan'"):
        repo.ask("start", "plna")


def test_an_edited_workflow_has_no_effect_until_a_human_adopts_it(repo):
    repo.do("begin task").put({"phasegate.yaml": "version: 1\ncheckpoints: {plan: {}}"})
    assert repo.status()["workflow_differs"]
    assert repo.do("abandon", "begin next").write("src/app.py")
    assert repo.do("adopt").write("src/app.py") is None
    assert repo.verify()["verified"]


def test_a_deleted_workflow_stays_in_force(repo):
    repo.status()
    repo.sh("rm phasegate.yaml")
    assert repo.write("src/app.py")
    assert repo.status()["workflow_differs"]


@pytest.mark.parametrize(
    "harm", ["DELETE FROM snapshot", "DROP TABLE snapshot", "UPDATE snapshot SET state = '[]'"]
)
def test_a_lost_snapshot_is_rebuilt(repo, harm):
    before = repo.planned().status()
    with sqlite3.connect(repo.path / ".phasegate/events.db") as db:
        db.execute(harm)
    assert repo.write("src/app.py") is None
    assert repo.status()["checkpoints"] == before["checkpoints"]


def test_a_snapshot_of_another_version_is_rebuilt(repo, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("phasegate.statemachine.store.journal.SNAPSHOT", "0.0")
        repo.planned()
    assert repo.write("src/app.py") is None


def test_a_moved_tree_keeps_its_log(repo):
    repo.planned().path.rename(repo.path.with_name("moved"))
    assert Repo(repo.path.with_name("moved")).write("src/app.py") is None


def test_a_new_worktree_or_clone_starts_shut(repo):
    repo.planned().commit()
    repo.sh("git worktree add -q build/tree; git clone -q . ../clone")
    assert repo.write("build/tree/src/app.py") and repo.write("../clone/src/app.py")
    inner = Repo(repo.path / "build/tree").planned()
    repo.do("reopen plan")
    assert inner.write("src/app.py") is None and repo.write("src/app.py")


def test_a_root_inside_another_adds_its_gates(repo):
    repo.put({"lib/phasegate.yaml": "version: 1\ncheckpoints: {a: {}}\ngates: [{write: /x, needs: a}]"})
    assert "plan" in repo.write("lib/y")
    repo.planned()
    assert repo.write("lib/y") is None and "checkpoint a" in repo.write("lib/x")
