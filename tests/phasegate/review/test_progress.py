"""What a human finds when nothing waits, and what they can do about a breach."""

import pytest

import phasegate
from phasegate import requester
from phasegate.review.progress import progress_of
from tests.flow import SAVED
from tests.statemachine.store.test_audit import SIGNED
from tests.support import Repo, terminal

pytestmark = pytest.mark.slow
SNEAKY = "python3 -c \"open('%s', 'w').write('x = 2\\n')\""


def shown(repo):
    return {each.path: each.after for each in progress_of(repo.project).breaches}


def as_human(action, repo, *arguments):
    with terminal():
        return action(repo.project, *arguments)


def test_it_says_what_is_going_on_and_what_is_missing(flow):
    def now():
        found = progress_of(flow.project)
        return found.headline, " ".join(found.steps[-1].missing)

    assert now() == ("No work is under way.", "")
    flow.with_plan()
    assert now() == ("build is in progress.", "None of its files has changed yet.")
    flow.writes("app.py", "bad\n")
    assert "tests has no recorded run" in now()[1]
    flow.bash("sh check.sh")
    assert "tests failed in `sh check.sh`" in now()[1] and progress_of(flow.project).steps[1].changed == [
        "app.py"
    ]
    flow.writes("app.py", "good\n")
    flow.bash("sh check.sh")
    assert now()[1] == "The agent has yet to end its turn."
    flow.stops()
    flow.do("reject build")
    assert now() == ("build is being reworked after a rejection.", "Nothing has changed since the rejection.")
    flow.put({SAVED: "another plan\n"})
    assert now() == (f"plan is stale: {SAVED} changed since its approval.",) * 2


def test_a_breach_has_its_diff_and_cause_and_only_what_was_shown_is_kept(repo):
    repo.do("begin t").bash(SNEAKY % "src/app.py")
    found = progress_of(repo.project)
    (breach,) = found.breaches
    assert "blocked: 1 file" in found.headline and "the agent ran `python3 -c" in breach.cause
    assert [line.sign + line.text for line in breach.diff.hunks[0]] == ["-x = 1", "+x = 2"]
    first = shown(repo)
    repo.put({"src/app.py": "unseen\n"})
    assert as_human(requester.answer_breaches, repo, "accept", first, None)["why"] == "changed"
    assert as_human(requester.answer_breaches, repo, "undo", first)["why"] == "changed"
    second = shown(repo)
    repo.put({"src/later.py": ""})
    assert requester.answer_breaches(repo.project, "accept", second, None)["why"] == "human_only"
    assert requester.answer_breaches(repo.project, "undo", second)["why"] == "human_only"
    assert as_human(requester.answer_breaches, repo, "accept", second, None)["ok"] and repo.breaches() == [
        "src/later.py"
    ]
    with pytest.raises(phasegate.Error, match="No file"):
        as_human(requester.answer_breaches, repo, "accept", {}, None)


@pytest.mark.parametrize("change", ["echo mine > src/app.py", "echo mine > src/new.py", "rm src/app.py"])
def test_anyones_change_can_be_undone_and_nothing_is_lost(repo, change):
    repo.do("begin t").sh(change)
    (breach,) = progress_of(repo.project).breaches
    assert breach.can_be_put_back and "no command of the agent's" in breach.cause
    assert as_human(requester.answer_breaches, repo, "undo", shown(repo))["ok"]
    assert repo.breaches() == [] and repo.read("src/app.py") == "x = 1\n"
    assert (repo.read(breach.kept) == "mine\n") if breach.after else not breach.kept
    repo.put({"PLAN.md": "x"})
    assert repo.through("plan").verify()["verified"]
    assert phasegate.verify(next(repo.path.glob(".phasegate/records/*")))["verified"]


def test_what_cannot_be_undone_is_not_offered(repo):
    repo.do("begin t").put({".phasegate/kept": "", "src/app.py": "mine\n"})
    assert not progress_of(repo.project).breaches[0].can_be_put_back


def test_in_signed_mode_keeping_is_signed_and_undoing_needs_no_key(tmp_path, keys):
    key, public = keys("reviewer")
    repo = Repo(tmp_path / "project").set_up(workflow=SIGNED % public).do("begin t")
    repo.put({"src/a.py": "1", "src/b.py": "2", "src/c.py": "3"})
    assert repo.human("undo", paths=["src/c.py"])["ok"]
    assert (
        as_human(requester.answer_breaches, repo, "accept", shown(repo), key)["ok"]
        and repo.verify()["signed"] == 1
    )
