"""Rebases and merges, where upstream changed an approved file too."""

import pytest

from tests.flow import PLAN, SAVED
from tests.week import text

UPDATES = ["git fetch -q && git rebase origin/main", "git fetch -q && git merge --no-edit origin/main"]
GOING_ON = ["git add shared.py && GIT_EDITOR=true git rebase --continue", "git commit -qa --no-edit"]


@pytest.fixture
def built(week):
    """The work is in two commits, of which only the second was approved."""
    week.runs("git switch -qc feature")
    week.plans().writes("shared.py", text(at3="mine"))
    week.runs("git commit -qam half")
    return week.builds({"shared.py": text(at3="mine", at10="mine too"), "new.py": "new\n"})


@pytest.mark.parametrize("update", UPDATES)
def test_a_clean_merge_needs_no_approval(built, update):
    for round_ in ({"at25": "theirs"}, {"at25": "theirs", "at20": "again"}):
        built.teammate_pushes({"shared.py": text(**round_)})
        built.runs(update)
        assert not built.stops()
        built.pushes()
    judged = built.events("gate.allowed")[-1]["data"]["facts"]["judged"]["build"]
    assert [path for path, (how, *_) in judged.items() if how == "carried"] == ["shared.py"]
    for squashed in (False, True):
        result = built.in_ci(squashed)
        assert result["verified"] and [each["path"] for each in result["files"] if "carried" in each] == [
            "shared.py"
        ]
    assert len(built.events("checkpoint.approved")) == 2 and built.is_sound()


def test_an_open_sessions_approval_holds_through_a_clean_merge(week):
    week.runs("git switch -qc feature")
    week.plans().writes("shared.py", text(at3="mine"))
    week.hands_in()
    week.approves()
    week.teammate_pushes({"shared.py": text(at25="theirs")})
    week.runs("git pull -q --rebase --autostash origin main")
    assert not week.checkpoint("build")["stale"]
    week.runs("git add -A && git commit -qm work && git push -qu origin HEAD")
    assert week.in_ci()["verified"] and not week.target()


@pytest.mark.parametrize("smuggled", [{"at15": "extra"}, {"at25": "line 25"}, {"at10": "line 10"}])
def test_anything_but_the_clean_merge_needs_an_approval(built, smuggled):
    built.teammate_pushes({"shared.py": text(at25="theirs")})
    built.runs(UPDATES[0])
    built.put({"shared.py": text(**{"at3": "mine", "at10": "mine too", "at25": "theirs", **smuggled})})
    built.sh("git commit -qa --amend --no-edit")
    assert "shared.py" in built.refusal("git push -u origin HEAD")
    built.sh("git push -qu origin HEAD")
    assert not built.in_ci()["verified"]


def test_a_change_that_upstream_took_and_undid_is_not_carried_back(built):
    built.teammate_pushes({"shared.py": text(at25="theirs")})
    built.runs(UPDATES[0])
    built.runs("git push -q origin HEAD:main")
    built.teammate_pushes({"shared.py": text(at25="theirs", at20="again")})
    built.sh("git pull -q origin main")
    built.put({"shared.py": text(at3="mine", at10="mine too", at25="theirs", at20="again")})
    assert built.bash("git commit -qam again && git push origin HEAD:main").refused


@pytest.mark.parametrize(("update", "going_on"), list(zip(UPDATES, GOING_ON, strict=True)))
@pytest.mark.parametrize("on_main", [False, True])
def test_a_conflict_may_be_resolved_and_only_that_is_reviewed(built, update, going_on, on_main):
    if on_main:
        built.runs("git switch -q main && git merge -q feature && git branch -qd feature")
    built.teammate_pushes({"shared.py": text(at10="theirs", at25="theirs")})
    built.runs(update)
    assert not built.is_open("app.py") and not built.is_open("new.py")
    assert not built.writes("shared.py", text(at3="mine", at10="both", at25="theirs")).denial
    assert "waiting" not in built.stops()
    built.runs(going_on)
    assert built.is_open("shared.py") and not built.is_open()  # until the resolution is submitted
    assert "sh check.sh" in built.refusal("git push -u origin HEAD")
    told, shown = built.hands_in(), built.shown()
    assert "shared.py" in told and "new.py" not in told
    changed = [line for line in shown.splitlines() if " + " in line or " - " in line]
    assert "both" in shown and not any("new.py" in line or "line" in line for line in changed), shown
    built.approves()
    assert not built.is_open("app.py") and not built.is_open("shared.py")
    built.runs("git add -A && git commit -qm record")
    built.pushes()
    assert not built.target() and built.is_sound() and built.in_ci()["verified"]


def resolve(built):
    built.teammate_pushes({"shared.py": text(at10="theirs")})
    built.runs(UPDATES[1])
    built.runs("sed -i '/^[<=>]\\{7\\}/d' shared.py && git commit -qa --no-edit")
    built.hands_in()


def test_a_rejected_resolution_may_be_mended(built):
    resolve(built)
    built.types("reject keep only one")
    assert not built.is_open("new.py")
    assert not built.writes("shared.py", text(at3="mine", at10="theirs too")).denial
    built.runs("sed -i s/too/only/ shared.py")
    assert "build is waiting" in built.hands_in() and not built.is_open("shared.py")
    built.approves()
    built.runs("git add -A && git commit -qm mended")
    built.pushes()
    assert built.in_ci()["verified"] and not built.events("breach.detected")


def test_under_a_commit_gate_the_resolution_is_reviewed_before_the_merge_is_finished(week):
    gates = week.read("phasegate.yaml").replace(
        "gates:\n", "gates:\n  - {commit: [/shared.py], needs: build}\n"
    )
    week.put({"phasegate.yaml": gates})
    week.do("adopt").sh("git add -A; git commit -qm gate; git push -q; git switch -qc feature")
    week.plans().builds({"shared.py": text(at10="mine")}).teammate_pushes({"shared.py": text(at10="theirs")})
    week.runs(UPDATES[1])
    week.writes("shared.py", text(at10="both"))
    week.runs("git add shared.py")
    assert "Next: run `sh check.sh`, then end your turn" in week.refusal("git merge --continue")
    week.hands_in()
    week.approves()
    assert week.status()["next"]["command"] == "git merge --continue"
    week.runs("GIT_EDITOR=true git merge --continue")
    week.runs(week.status()["next"]["command"])
    week.pushes()
    assert week.in_ci()["verified"]


def test_a_rebase_that_has_not_reached_the_waiting_plan_is_to_be_aborted(built):
    built.types("resume more")
    built.writes(SAVED, f"{PLAN}- [ ] more\n")
    built.stops()
    built.runs("git commit -qam plan")
    built.teammate_pushes({"shared.py": text(at10="theirs")})
    built.runs(UPDATES[0])
    assert "git rebase --abort" in built.writes("shared.py").denial
    assert "git rebase --abort" in built.types("approve").json["reason"]
    built.runs("git rebase --abort")
    built.approves()
    built.runs("git commit -qam record")
    built.runs(UPDATES[0])
    assert built.is_open("shared.py") and built.status()["next"]["command"] == "git rebase --continue"


def test_a_conflict_from_the_stash_is_to_be_added(week):
    week.runs("git switch -qc feature")
    week.plans().writes("shared.py", text(at10="mine"))
    week.teammate_pushes({"shared.py": text(at10="theirs")})
    week.runs("git stash -q && git pull -q origin main && git stash pop -q")
    week.writes("shared.py", text(at10="both"))
    assert "unresolved in shared.py" in week.hands_in()
    week.runs(week.status()["next"]["command"])
    assert "build is waiting" in week.stops()


def test_the_human_may_resume_in_the_middle_of_a_resolution(built):
    resolve(built)
    built.types("resume and fix new.py")
    assert built.is_open("new.py") and built.builds({"new.py": "fixed\n"}).is_sound()


def test_a_conflict_with_unapproved_work_is_no_exception(built):
    built.sh("git switch -qc other main")
    built.put({"shared.py": text(at10="unapproved")})
    built.sh("git commit -qam other; git switch -q feature")
    built.bash("git merge other")
    assert "<<<<<<<" in built.read("shared.py") and not built.is_open("shared.py")


@pytest.mark.parametrize("update", UPDATES)
def test_an_edit_after_a_clean_merge_is_no_resolution(built, update):
    built.teammate_pushes({"shared.py": text(at25="theirs")})
    built.runs(update)
    built.sh("echo more >> shared.py")
    assert not built.stops()
    built.sh("git commit -qam more")
    assert "/phasegate:resume" in built.refusal("git push -u origin HEAD") and not built.target()
    built.types("resume push my commit")
    assert "shared.py  +1 -0" in built.hands_in()
    built.approves()
    built.runs(built.status()["next"]["command"])
    built.pushes()
    assert built.in_ci()["verified"]


def test_work_that_has_landed_does_not_return_for_a_later_edit(week):
    week.plans().builds({"shared.py": text(at3="mine")}).pushes()
    week.teammate_pushes({"shared.py": text(at3="theirs")})
    week.sh("git pull -q; echo more >> shared.py")
    assert not week.stops() and not week.events("session.resumed")


@pytest.mark.parametrize(("update", "verb"), list(zip(UPDATES, ["rebase", "merge"], strict=True)))
def test_in_the_middle_of_a_conflict_the_next_step_is_to_see_it_through(built, update, verb):
    built.teammate_pushes({"shared.py": text(at10="theirs")})
    built.runs(update)
    going_on = built.status()["next"]["command"]
    assert going_on == f"git {verb} --continue" and going_on in built.writes("app.py").denial
    built.writes("shared.py", text(at3="mine", at10="both"))
    built.runs(f"git add shared.py && GIT_EDITOR=true {going_on}")
    assert "what is new in shared.py" in built.status()["next"]["implied"]
