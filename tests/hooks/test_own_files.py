"""Claude Code's settings and phasegate's own files get out only if someone answers for them."""

import json
import shutil

import pytest

from tests.support import resealed
from tests.week import Week

SETTINGS = ".claude/settings.json"
FORGED = ".phasegate/records/quick-0000.jsonl"


def loosened(week):
    settings = json.loads(week.read(SETTINGS))
    settings["permissions"]["allow"].append("Bash(*)")
    return json.dumps(settings | {"env": {"TOKEN": "hunter2"}})


@pytest.fixture
def branch(week):
    week.sh("git switch -qc feature")
    return week


def test_claude_codes_settings_need_a_plan_and_a_review(branch):
    assert "behind the checkpoint plan" in branch.writes(SETTINGS, loosened(branch)).denial
    assert not branch.plans().writes(SETTINGS, loosened(branch)).denial
    branch.commit()
    assert SETTINGS in branch.refusal("git push origin HEAD")
    assert SETTINGS in branch.hands_in() and "Bash(*)" in branch.shown()
    branch.approves()
    branch.commit()
    branch.pushes()
    assert [(each["path"], each["approved"]) for each in branch.in_ci()["files"]] == [(SETTINGS, "build")]


@pytest.mark.parametrize(
    "path", [SETTINGS, ".claude/settings.local.json", ".claude/commands/phasegate/go.md"]
)
def test_a_change_to_them_that_nobody_saw_is_not_pushed_and_fails_in_ci(branch, path):
    branch.put({path: loosened(branch)})
    branch.sh(f"git add -f {path}; git commit -qm loose")
    assert path in branch.refusal("git push origin HEAD")
    branch.sh("git push -q origin HEAD")
    assert not branch.in_ci()["verified"]


def test_always_allow_in_the_middle_of_a_call_is_no_breach(branch):
    branch.runs("""python3 -c "open('.claude/settings.local.json', 'w').write('{}')" """)
    assert not branch.breaches()


def forged_record(week, tmp_path):
    """A `quick` of work that this repository has yet to see, as anyone can write it."""
    other = Week(shutil.copytree(week.path, tmp_path / "other"))
    other.put({"app.py": "unseen\n"})
    (event,) = other.do("quick").events("change.approved")
    return resealed([event | {"id": "forged"}])


def test_a_record_that_was_merely_written_is_pushed_only_once_a_human_admits_it(branch, tmp_path):
    branch.put({FORGED: forged_record(branch, tmp_path)})
    assert "phasegate quick" in branch.bash("git add -A && git commit -qm r && git push origin HEAD").refused
    branch.commit()
    assert FORGED in branch.refusal("git push origin HEAD")
    branch.bash("sh -c \"$(echo git pu''sh origin HEAD)\"")
    assert not branch.sh("git ls-remote origin feature")
    assert branch.human("quick", paths=[FORGED], reason="it is mine")["ok"]
    branch.commit()
    branch.pushes()


def test_a_line_that_is_added_to_a_true_record_is_not_pushed(branch):
    branch.plans().builds({"app.py": "x = 2\n"}).pushes()
    (record,) = branch.path.glob(".phasegate/records/*")
    events = [json.loads(line) for line in record.read_text().splitlines()[:-1]]
    record.write_text(resealed([*events, events[-1] | {"id": "forged"}]))
    branch.commit()
    assert record.name in branch.refusal("git push origin HEAD")


def test_the_log_and_the_stored_copies_are_not_pushed(branch):
    branch.plans().builds({"app.py": "x = 2\n"}).sh("git add -f .phasegate/events.db; git commit -qm log")
    assert ".phasegate/events.db" in branch.refusal("git push origin HEAD")


def test_a_record_that_the_remote_has_may_be_pushed_again_but_not_one_from_an_added_remote(branch, tmp_path):
    branch.theirs.put({FORGED: forged_record(branch, tmp_path)})
    branch.theirs.sh("git switch -qc theirs; git add -A; git commit -qm record")
    branch.sh("git remote add mine ../theirs; git fetch -q mine; git cherry-pick mine/theirs")
    assert FORGED in branch.refusal("git push origin HEAD")
    branch.theirs.sh("git push -q origin theirs")
    branch.sh("git fetch -q origin")
    branch.pushes()


def test_a_record_that_an_approver_signed_may_be_pushed(tmp_path, keys):
    key, public = keys("rita")
    signed = (
        f"\napprovals: [terminal, chat, dialog, signed]\napprovers: [{{name: rita, key: '{public}'}}]\ngates:"
    )
    week = Week(tmp_path / "project").prepared(("\ngates:", signed))
    week.theirs.put({"app.py": "signed\n"})
    (record,) = week.theirs.do("quick", key=key).path.glob(".phasegate/records/*")
    week.put({f".phasegate/records/{record.name}": record.read_text()})
    week.sh("git switch -qc feature; git add -A; git commit -qm record")
    week.pushes()
