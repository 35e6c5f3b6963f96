"""The commits that go are judged, and not only how their files end up."""

import re

import pytest

from tests.week import Week, text

SECRET = "password = 'correct horse'"
FORBID = "\nchecks:\n  no-passwords: {files: ['**'], forbid: 'password ='}\n"
SLIP = f"""echo "{SECRET}" >> app.py; git commit -qm slip app.py; sed -i /password/d app.py; git commit -qm mend app.py"""


@pytest.fixture
def planned(week):
    week.sh("git switch -qc feature")
    week.plans().writes("app.py", "x = 2\n")
    return week


def forbidding(tmp_path, gates=("", "")):
    week = Week(tmp_path / "project").prepared(("\ngates:", f"{FORBID}gates:"))
    week.put({"phasegate.yaml": week.read("phasegate.yaml").replace(*gates)})
    week.do("adopt").sh("git commit -qam gates --allow-empty; git push -q; git switch -qc feature")
    return week


def has_leaked(week):
    return "correct horse" in week.sh("git -C ../origin log --all -p")


def fails_in_ci(week):
    week.sh("git push -qf origin HEAD")
    return not week.in_ci()["verified"]


def test_a_line_that_is_only_in_the_history_is_shown_and_then_goes(planned):
    planned.sh(SLIP)
    notice = planned.hands_in()
    assert "1 line only in the history" in notice and "horse" not in notice
    assert SECRET in planned.shown()
    planned.approves()
    planned.runs("git add -A && git commit -qm work")
    planned.pushes()
    assert planned.in_ci()["verified"] and planned.is_sound()
    assert "horse" not in planned.sh("cat .phasegate/records/*")


@pytest.mark.parametrize("push", ["git push -q origin HEAD", "sh -c \"$(echo git pu''sh origin HEAD)\""])
def test_commits_after_the_approval_are_refused_until_they_are_squashed(planned, push):
    planned.builds({}).sh(SLIP)
    planned.bash(push)
    assert not has_leaked(planned)
    cure = re.search("squash the commits, with `(.*?)`", planned.refusal("git push origin HEAD"))[1]
    planned.runs(cure)
    planned.pushes()
    assert not has_leaked(planned) and planned.in_ci()["verified"]


def test_ci_fails_on_such_commits_until_a_human_has_seen_them(planned):
    planned.builds({}).sh(SLIP)
    assert fails_in_ci(planned)
    assert SECRET in planned.cli("quick", "-m", "not a real one", typed="y\n").text
    planned.commit()
    assert not fails_in_ci(planned)


def test_work_that_is_rejected_for_its_history_is_submitted_again_once_squashed(planned):
    planned.sh(SLIP)
    planned.hands_in()
    planned.types("reject take the password out of the commits")
    planned.runs("git reset -q --soft origin/main")
    notice = planned.hands_in()
    assert "waiting for your review" in notice and "history" not in notice


def test_approved_work_may_be_committed_in_parts_and_the_plan_ticked(planned):
    planned.runs("git add -A && git commit -qm plan")
    planned.runs("sed -i 's/\\[ \\]/[x]/' docs/plans/*.md")
    planned.writes("new.py", "a = 1\nb = 2\n")
    assert "history" not in planned.hands_in()
    planned.approves()
    planned.sh(
        "cp new.py ../new.py; rm new.py; echo '  a = 1' > draft.py; git add draft.py; git commit -qm a"
    )
    planned.sh("git rm -q draft.py; cp ../new.py .; git add -A; git commit -qm b")
    planned.pushes()
    assert planned.in_ci()["verified"]


def test_reviewed_history_outlasts_a_rebase_and_is_not_shown_twice(planned):
    planned.sh("git add -A; git commit -qm plan")
    planned.put({"shared.py": text(at3="first try")})
    planned.commit()
    planned.builds({"shared.py": text(at3="second try")}).pushes()
    planned.types("resume once more")
    planned.writes("shared.py", text(at3="third try"))
    assert "history" not in planned.hands_in() + planned.shown()
    planned.approves()
    planned.runs("git add -A && git commit -qm again")
    planned.teammate_pushes({"shared.py": text(at25="theirs")})
    planned.runs("git pull -q --rebase origin main")
    planned.pushes()
    assert planned.in_ci()["verified"]


def test_a_binary_version_that_is_only_in_the_history_is_not_pushed_unseen(planned):
    planned.builds({}).sh("printf 'a\\0b' > key.bin; git add key.bin; git commit -qm a; git rm -q key.bin")
    planned.commit()
    assert "key.bin" in planned.refusal("git push origin HEAD")


def test_a_forbidden_line_in_commits_after_the_approval_is_refused(tmp_path):
    week = forbidding(tmp_path).plans().builds({"app.py": "x = 2\n"})
    week.sh(SLIP)
    assert "no-passwords" in week.bash("git push origin HEAD").denial and not has_leaked(week)
    assert fails_in_ci(week)


def test_a_forbidden_line_in_an_ungated_file_goes_only_by_quick(tmp_path):
    week = forbidding(tmp_path, ('push: ["**"', 'push: ["/app.py"'))
    week.put({"notes.txt": f"{SECRET}\n"})
    week.commit()
    assert "notes.txt" in week.bash("git push origin HEAD").denial and not has_leaked(week)
    assert fails_in_ci(week)
    week.do("quick").commit()
    week.pushes()
    assert week.in_ci()["verified"]


def test_a_forbidden_line_that_the_base_has_is_not_added_by_a_push(tmp_path):
    week = forbidding(tmp_path, ('push: ["**"', 'push: ["/app.py"'))
    week.teammate_pushes({"notes.txt": f"{SECRET}\n"})
    week.sh("git pull -q origin main; echo more >> notes.txt; git commit -qam more")
    week.pushes()
    assert week.in_ci()["verified"]
    week.sh(f'echo "{SECRET}" >> notes.txt; git commit -qam again')
    assert "Line 3" in week.refusal("git push")


def test_a_draft_of_a_plan_that_nobody_saw_does_not_go_in_the_history(week):
    week.sh("git switch -qc feature")
    week.plans().builds({"app.py": "x = 2\n"})
    plan = week.sh("git ls-files docs/plans")
    week.sh(SLIP.replace("app.py", plan))
    assert plan in week.refusal("git push origin HEAD") and fails_in_ci(week)
    week.sh(re.search("`(git reset .*?)`", str(week.in_ci()["problems"]))[1])
    assert not fails_in_ci(week)


def test_an_approved_plan_may_be_ticked_committed_and_then_deleted(week):
    week.sh("git switch -qc feature")
    week.plans().sh(r"sed -i 's/\[ \]/[x]/' docs/plans/*")
    week.builds({"app.py": "x = 2\n"}).sh("git rm -qr docs/plans; git commit -qm tidy")
    week.pushes()
    assert week.in_ci()["verified"]


def test_the_terminal_says_just_above_its_question_how_to_keep_such_lines_out(planned):
    planned.sh(SLIP)
    planned.hands_in()
    assert "have the commits squashed" in planned.cli("approve", typed="n\n").text.partition(SECRET)[2]
