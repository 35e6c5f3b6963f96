"""The human's notes lie in the tree, and are no part of the work."""

import pytest

from tests.flow import PLAN, SAVED
from tests.support import Repo
from tests.week import text

NOTES = "my notes.txt"


def with_notes(week, **options):
    """The work is under review, and the notes were swept into it."""
    week.sh("git switch -qc feature")
    week.put({NOTES: "call mum\n"})
    week.writes(SAVED, PLAN)
    week.stops()
    week.do("approve plan", **options).writes("app.py", "x = 2\n")
    assert "approve with --leave-out 'my notes.txt'" in week.hands_in()
    return week


def adopts(week, more):
    week.put({"phasegate.yaml": week.read("phasegate.yaml") + more})
    week.do("adopt").commit()
    week.sh("git push -q")


def leaves_out(week, words=f"'{NOTES}'"):
    said = week.types(f"approve --leave-out {words}").json
    assert "is approved. Left out" in said.get("systemMessage", ""), said
    return week


def listed(week):
    return list(week.checkpoint("build")["manifest"])


def delivers(week):
    week.runs(week.status()["next"]["command"])
    week.pushes()
    assert week.in_ci()["verified"] and NOTES not in week.sh("git ls-files") and not week.target()


@pytest.mark.parametrize("door", ["chat", "terminal", "--yes", "api"])
def test_the_reviewer_leaves_them_out_and_the_rest_is_pushed(week, door):
    with_notes(week)
    if door == "chat":
        leaves_out(week)
    elif door == "api":
        assert week.human("approve", "build", leave_out=[NOTES])["ok"]
    else:
        words = ["approve", "--leave-out", f"../{NOTES}", *["--yes"] * (door == "--yes")]
        shown = week.cli(*words, typed="y\n", cwd="docs").text
        assert f"not to be committed: {NOTES}" in shown and "call mum" not in shown
    assert listed(week) == ["app.py"] and week.status()["left_out"] == [NOTES]
    assert "which is left out of this work" in week.refusal("git add -A && git commit -m work")
    week.runs("git add -A")
    delivers(week)
    assert week.read(NOTES) == "call mum\n" and week.is_sound()


@pytest.mark.parametrize("change", ["rm", "echo more >>"])
def test_to_delete_or_edit_them_stales_no_approval(week, change):
    leaves_out(with_notes(week)).sh(f"{change} '{NOTES}'")
    build = week.checkpoint("build")
    assert not build["stale"] and build["evidence"]["tests"]["fresh"] == (change == "rm")
    delivers(week)


def test_they_are_not_swept_in_again_by_a_later_round_or_session(week):
    leaves_out(with_notes(week)).writes("app.py", "x = 3\n")
    assert f"Left out, and not to be pushed: {NOTES}" in week.hands_in() and listed(week) == ["app.py"]
    assert "call mum" not in week.shown()
    week.approves()
    delivers(week)
    week.runs("git switch -qc other origin/main")
    week.plans("Other").writes("shared.py", text(at3="mine"))
    week.hands_in()
    assert listed(week) == ["shared.py"]
    week.approves()
    assert NOTES not in week.human("quick", reason="all of it")["message"] and week.is_sound()


def test_once_deleted_they_are_forgotten_by_the_next_session(week):
    delivers(leaves_out(with_notes(week)))
    week.sh(f"rm '{NOTES}'")
    assert not week.plans("Other").status()["left_out"]


def test_committed_all_the_same_they_cannot_be_pushed_until_they_are_reviewed(week):
    leaves_out(with_notes(week)).commit()
    assert NOTES in week.refusal("git push -u origin HEAD")
    week.sh("git push -q origin HEAD")
    assert not week.in_ci()["verified"]
    week.hands_in()
    assert listed(week) == ["app.py", NOTES]
    assert "a commit holds it" in week.types(f"approve --leave-out '{NOTES}'").json["reason"]


def test_a_file_that_the_agent_goes_on_to_write_is_reviewed(week):
    leaves_out(with_notes(week))
    assert "back into review" in week.writes(NOTES, "the agent's").context
    assert week.checkpoint("build")["stale"] and NOTES in week.hands_in()


@pytest.mark.parametrize("command", ["echo gone >", "rm"])
def test_a_copy_is_kept_before_the_agent_changes_them(week, command):
    leaves_out(with_notes(week)).sh(f"echo and dad >> '{NOTES}'")
    week.runs(f"{command} '{NOTES}'")
    assert [each.read_text() for each in week.path.glob(".phasegate/kept/*/*.kept")] == [
        "call mum\nand dad\n"
    ]


def test_the_agent_is_not_told_to_mend_them(week):
    adopts(week, "checks:\n  calm: {files: ['*.txt'], forbid: '!'}\n")
    leaves_out(with_notes(week)).sh(f"echo now! >> '{NOTES}'")
    assert "Mend" not in week.runs("sh check.sh").context


def test_a_tracked_file_and_a_folder_of_a_large_change(week):
    with_notes(week).put({"shared.py": "debugging", "lib/mine/a": "a", "lib/mine/b": "b"})
    week.put({f"lib/{number}.py": "x" for number in range(13)})
    week.hands_in()
    delivers(leaves_out(week, f"shared.py lib/mine/ --leave-out='{NOTES}'"))
    assert week.sh("git show HEAD:shared.py") == text().strip() and "mine" not in week.sh("git ls-files")


def test_what_changed_since_the_submission_is_shown_and_left_out_in_one_answer(week):
    with_notes(week).put({"later.txt": "later"})
    week.runs("sh check.sh")
    assert week.cli("approve", "--leave-out", "later.txt", typed="y\n").returncode == 0
    assert listed(week) == ["app.py", NOTES] and not week.checkpoint("build")["stale"]


def test_a_slip_approves_nothing(week):
    with_notes(week)
    for words in (
        *("--leave-out", "--leave-out nope", "--leave-out .", "--leave-out 'my", "--leaveout x"),
        *("build --leaveout x", "build without the notes", "build leave out the notes"),
    ):
        assert week.types(f"approve {words}").json["decision"] == "block", words
    assert week.send(week.typing("approve --leave-out app.py")).json["decision"] == "block"
    assert not week.ask("approve", "build", leave_out=[NOTES])["ok"]
    week.put({"app.py": "bad"})
    assert not week.human("approve", "build", leave_out=[NOTES])["ok"]
    assert week.standing()[1] == "pending_review" and not week.events("checkpoint.narrowed")


def test_in_signed_mode_the_narrowing_and_the_approval_are_both_signed(week, keys):
    key, public = keys("rita")
    adopts(week, f"approvals: [signed]\napprovers: [{{name: rita, key: {public}}}]\n")
    with_notes(week, key=key)
    assert not week.human("approve", "build", leave_out=[NOTES])["ok"]
    shown = week.cli("approve", "--key", key, "--leave-out", NOTES, typed="y\n").text
    assert f"leaving out {NOTES}" in shown and week.verify()["signed"] == 3
    delivers(week)


def test_a_reviewer_on_a_server_needs_no_checkout(week, database, tmp_path):
    repo = type(week)(tmp_path / "team")
    repo.set_up(
        {"check.sh": ""}, workflow=week.read("phasegate.yaml") + f"store: {database.address('agent')}\n"
    )
    repo.writes(SAVED, PLAN)
    repo.stops()
    repo.put({NOTES: "call mum\n"})
    log = repo.status()["log"]

    def answers(*words):
        env = {"PHASEGATE_STORE": database.address("rita")}
        return Repo(tmp_path / "elsewhere").cli("approve", "--log", log, *words, typed="y\n", env=env).text

    assert f"Changed outside the agent's calls: {NOTES}" in answers()
    repo.writes("app.py")
    repo.hands_in()
    assert "role" in repo.cli("approve", "--yes", "--leave-out", NOTES, typed="").text
    assert "Approved build" in answers("--leave-out", f"./{NOTES}")
    assert listed(repo) == ["app.py"] and not repo.checkpoint("build")["stale"] and repo.is_sound()
