"""A human who edits too, and an agent that would like its changes taken for theirs."""

import pytest

from phasegate.statemachine.breaches import calls
from tests.flow import PLAN, SAVED
from tests.week import Worktree, text

HUMANS = {"shared.py": text(at20="by hand")}
MARK = "Changed outside the agent's calls: shared.py."
JOB = "while a background job of the agent's may have been running: shared.py."
EDIT = "python -c \"open('shared.py', 'a').write('agent')\""


@pytest.fixture
def waiting(week):
    """The plan is under review."""
    week.sh("git switch -qc feature")
    week.writes(SAVED, PLAN)
    assert "plan is waiting" in week.stops()
    return week


def marks(week):
    return {each["path"]: each["background"] for each in week.status()["outside"]}


def begun(week, command, tool="Bash"):
    payload = week.payload("PreToolUse", tool, {"command": command})
    assert not week.send(payload).denial
    return payload


def test_an_edit_during_the_plans_review_blocks_nothing_and_is_marked_until_the_work_is_approved(waiting):
    waiting.put(HUMANS)
    told = waiting.runs("sh check.sh").context
    assert "shared.py changed outside your calls" in told and "put" not in told
    assert "outside" not in waiting.runs("sh check.sh").context
    assert f"{MARK} This approval does not accept that." in waiting.shown()
    assert "marked shared.py" in waiting.cli("status").text
    assert "1 outside change" in waiting.cli("status", "--line").text
    assert "shared.py changed outside" in waiting.send(waiting.payload("SessionStart")).context
    said = waiting.types("approve").json["systemMessage"]
    assert "plan is approved. Still to be reviewed" in said and marks(waiting) == {"shared.py": False}
    waiting.runs("git commit -qm theirs shared.py")
    assert "shared.py" in waiting.refusal("git push -u origin HEAD")
    waiting.writes("app.py", "x = 2\n")
    told = waiting.hands_in()
    assert MARK in told and "does not accept" not in told and "outside change" in waiting.shown()
    waiting.approves()
    assert not marks(waiting) and waiting.events("checkpoint.approved")[-1]["data"]["outside"] == [
        "shared.py"
    ]
    waiting.runs("git add -A && git commit -qm work")
    waiting.pushes()
    assert waiting.in_ci()["verified"] and waiting.is_sound() and not waiting.events("breach.")


def test_the_plan_dialog_names_the_mark_and_still_approves(waiting):
    waiting.put(HUMANS)
    assert MARK in waiting.dialog() and waiting.standing() == ["approved", "in_progress"]
    assert marks(waiting) == {"shared.py": False}


@pytest.mark.parametrize("after", ["ls", "sleep 0", "git status"])
def test_an_edit_between_calls_is_no_later_calls_doing(waiting, after):
    waiting.runs("sh check.sh")
    waiting.put(HUMANS)
    waiting.runs(after)
    assert marks(waiting) == {"shared.py": False}


def test_nor_is_it_the_doing_of_a_call_that_only_waits(waiting):
    payload = begun(waiting, "phasegate wait plan --timeout 90")
    waiting.put(HUMANS)
    assert "BREACH" not in waiting.send(waiting.after(payload, "")).context and marks(waiting)


def test_an_edit_that_is_undone_leaves_no_mark(waiting):
    for line in ("one", "two"):
        waiting.put({"shared.py": line, "new.py": line})
        assert marks(waiting).keys() == {"shared.py", "new.py"}
    waiting.sh("git restore shared.py; rm new.py")
    assert not marks(waiting) and not waiting.breaches() and waiting.is_sound()


@pytest.mark.parametrize(
    ("away", "back"), [("git stash -q", "git stash pop -q"), ("git commit -qm wip shared.py", "true")]
)
def test_a_mark_waits_with_its_session_whatever_is_approved_meanwhile(waiting, away, back):
    waiting.put(HUMANS)
    waiting.approves()
    waiting.runs(away)
    waiting.runs("git switch -qc hotfix origin/main")
    waiting.types("small fix it")
    assert not marks(waiting)
    waiting.writes("shared.py", text(at3="fix"))
    assert "outside" not in waiting.hands_in()
    waiting.approves()
    waiting.runs("git add shared.py .phasegate && git commit -qm fix")
    waiting.runs("git switch -q feature")
    waiting.runs(back)
    assert MARK in waiting.hands_in()
    waiting.approves()
    assert not marks(waiting) and waiting.is_sound()


def test_a_change_that_comes_along_to_another_branch_is_marked_there(waiting):
    waiting.put(HUMANS)
    waiting.approves()
    waiting.runs("git switch -qc hotfix origin/main")
    waiting.types("small fix it")
    assert MARK in waiting.hands_in()
    waiting.approves()
    assert waiting.is_sound()


def test_abandoning_gives_the_agent_no_leave_to_undo_it(waiting):
    waiting.put(HUMANS)
    waiting.do("abandon")
    assert waiting.refusal("git restore shared.py") and marks(waiting)


@pytest.mark.parametrize(
    "command",
    [
        EDIT,
        f"{EDIT}; phasegate status; phasegate submit plan",
        f"{EDIT}; python -c \"import os; os.utime('shared.py', (1, 1))\"",
        "../ls",
        "python -c \"import os; os.rename('../made', 'made')\"",
    ],
)
def test_what_a_call_changes_is_a_breach_however_it_is_dressed(waiting, command):
    waiting.put({"../ls": "echo agent >> shared.py", "../made/new.py": "x"})
    waiting.sh("chmod +x ../ls")
    waiting.bash(command)
    assert waiting.breaches() and not waiting.events("outside.")
    assert "block" in waiting.types("approve").json.values()


def test_so_is_what_an_unlisted_tool_changes(waiting):
    payload = waiting.payload("PreToolUse", "mcp__ide__tidy", {})
    assert not waiting.send(payload).denial
    waiting.put(HUMANS)
    waiting.send(waiting.after(payload, ""))
    assert waiting.breaches() == ["shared.py"]
    waiting.put({"app.py": "by hand"})
    assert marks(waiting) == {"app.py": False}


def test_and_what_a_write_changes_through_a_hard_link(waiting):
    waiting.sh("ln shared.py docs/plans/linked.md")
    waiting.writes("docs/plans/linked.md", "agent")
    assert waiting.breaches() == ["shared.py"]


def test_and_what_changes_while_another_call_has_not_ended(waiting):
    begun(waiting, "python slow.py")
    waiting.put(HUMANS)
    assert "BREACH" in waiting.bash("ls").context
    waiting.stops()
    waiting.put({"app.py": "by hand"})
    assert marks(waiting) == {"app.py": False}


def test_a_call_that_never_ends_comes_to_count_as_a_job(waiting, monkeypatch):
    monkeypatch.setattr(calls, "LONGEST_CALL", 0)
    begun(waiting, "python slow.py")
    waiting.put(HUMANS)
    assert marks(waiting) == {"shared.py": True}


def test_a_breach_does_not_come_back_from_a_stash_as_a_mark(waiting):
    waiting.bash(EDIT)
    waiting.sh("git stash -q")
    assert not waiting.breaches()
    waiting.sh("git stash pop -q")
    assert waiting.breaches() == ["shared.py"] and not marks(waiting)


def test_the_agents_change_to_a_marked_file_goes_back_to_the_humans_version(waiting):
    waiting.put(HUMANS)
    told = waiting.bash(EDIT).context
    assert "BREACH" in told and waiting.human("undo")["ok"]
    assert waiting.read("shared.py") == HUMANS["shared.py"] and marks(waiting) and not waiting.breaches()


@pytest.mark.parametrize("how", ["client", "Monitor", "true &", "setsid true", "tmux -V"])
def test_the_mark_says_if_a_background_job_may_have_made_it(waiting, how):
    if how == "client":
        waiting.send(waiting.after(begun(waiting, "npm run dev"), "", backgroundTaskId="b1"))
    elif how == "Monitor":
        begun(waiting, "npm run dev", how)
    else:
        waiting.runs(how)
    waiting.stops(background_tasks=[{"id": "b1"}] if how in ("client", "Monitor") else [])
    waiting.put(HUMANS)
    assert JOB in waiting.shown() and marks(waiting) == {"shared.py": True}
    waiting.stops(background_tasks=[])
    waiting.put({"app.py": "by hand", "shared.py": "again"})
    assert marks(waiting) == {"shared.py": True, "app.py": how not in ("client", "Monitor")}


def test_under_breach_an_edit_blocks_as_before(week):
    week.put({"phasegate.yaml": week.read("phasegate.yaml") + "outside_changes: breach\n"})
    week.do("adopt").writes(SAVED, PLAN)
    week.put(HUMANS)
    assert week.breaches() == ["shared.py"] and "outside" not in week.status()


# A lock file.

SYNC = "python -c \"open('uv.lock', 'a').write('one\\\\ntwo\\\\n')\""


def test_a_lock_file_that_changes_while_planning_is_said_once_and_accepted_from_the_chat(week):
    week.writes(SAVED, PLAN)
    assert "Leave it as it is" in week.bash(SYNC).context
    assert "uv.lock" not in week.bash("sh check.sh").context
    told = week.stops()
    assert "added    uv.lock  +2 -0  by `python -c" in told and "with /phasegate:accept" in told
    assert not week.stops()
    for unproven in (week.send(week.typing("accept")), week.types("accept", agent_id="sub")):
        assert "Only a human" in unproven.json["reason"]
    assert week.refusal("phasegate accept --all") and week.breaches() == ["uv.lock"]
    assert "Accepted as they stand: uv.lock" in week.types("accept").json["systemMessage"]
    assert week.standing()[0] == "pending_review"
    week.approves()
    assert "uv.lock" in week.hands_in() and week.is_sound()


def test_an_acceptance_is_of_what_was_said(waiting):
    waiting.bash(SYNC)
    assert "uv.lock  +2" in waiting.stops()
    Worktree(waiting.path, waiting.path, "sub").bash(f"{SYNC}; {EDIT}")  # a sub-agent's call shows no notice
    again = waiting.types("accept").json["reason"]
    assert "not taken" in again and "uv.lock  +4" in again and "shared.py" in again and waiting.breaches()
    assert "Accepted" in waiting.types("accept").json["systemMessage"] and not waiting.breaches()


def test_the_plan_dialog_says_what_is_in_its_way(week):
    week.bash(SYNC)
    told = week.dialog()
    assert told.count("uv.lock") == 1 and "did not approve" in told and "/phasegate:undo" in told
    assert "Accepted" in week.types("accept").json["systemMessage"]
    assert "plan is waiting" in week.stops()
    week.approves()
