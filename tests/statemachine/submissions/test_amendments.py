"""A change to a plan that is approved, and that later work rests on."""

import json

import pytest

from phasegate.events.record import sealed
from tests.flow import PLAN, SAVED
from tests.phasegate.review.browsing import (
    page,  # noqa: F401 - fixtures
    serving,
)
from tests.support import Repo

FIXED = PLAN.replace("say hello", "say hello, politely")
PUSH = "git push -q -u origin HEAD"


def adopts(week, old, new, **options):
    """On `main`, so that CI goes by it too."""
    assert old in week.read("phasegate.yaml")
    week.put({"phasegate.yaml": week.read("phasegate.yaml").replace(old, new)})
    week.do("adopt", **options).commit()
    week.sh("git push -q")


def waits(week):
    week.runs("git switch -qc feature")
    week.plans().writes("app.py", "x = 2\n")
    assert "build is waiting" in week.hands_in()
    return week


def is_built(week):
    waits(week).approves()
    return week


def amends(week, text=FIXED):
    """Returns what the human is told."""
    assert not week.writes(SAVED, text).denial
    return week.stops()


def told(reply):
    return reply.json.get("systemMessage") or reply.json["reason"]


def passes_in_ci(week):
    """A human pushes, whom no gate stops."""
    week.sh(f"git add -A; git commit -q --allow-empty -m work; {PUSH}")
    return week.in_ci()["verified"]


@pytest.fixture
def built(week):
    return is_built(week)


def test_a_typo_costs_one_approval(built):
    notice = amends(built)
    assert "+1 -1" in notice and "build will hold again, with no new review." in notice
    assert "evidence is from before this change: tests" in notice and "plan --reset-later" in notice
    assert "build will hold again" in built.shown()
    status = built.status()
    assert status["checkpoints"]["build"]["awaits"] == ["plan"] and not any(
        g["open"] for g in status["gates"]
    )
    assert status["next"]["command"] == "phasegate approve plan"
    assert "holds again once the change to plan is approved" in " ".join(built.cli("status").text.split())
    assert built.cli("status", "--line").text == "phasegate: build kept, plan waiting for review\n"
    assert "kept as it is" in built.ask("submit", "build")["message"]
    reply = built.types("approve")
    assert told(reply) == "phasegate: plan is approved. build holds again." and "more work" in reply.context
    built.runs("git add -A && git commit -qm work")
    built.pushes()
    assert built.target() is None and built.in_ci()["verified"] and built.is_sound()
    assert [each["data"]["checkpoint"] for each in built.events("checkpoint.approved")] == [
        "plan",
        "build",
        "plan",
    ]


def test_until_then_no_gate_opens_and_ci_agrees(week):
    adopts(week, "gates:\n", "gates:\n  - {commit: /app.py, needs: build}\n")
    amends(is_built(week))
    assert not week.is_open()
    assert "kept, but opens no gate until the change to plan" in week.refusal("git commit -qam work")
    assert not passes_in_ci(week)
    week.sh("git push -q origin :feature")
    assert "kept, but opens no gate" in week.refusal(PUSH)
    assert "BLOCKED" in week.sh(f"CLAUDECODE=1 {PUSH} 2>&1 && exit 1; true")
    week.approves()
    assert passes_in_ci(week) and week.is_sound()


def test_a_parked_amendment_holds_up_its_branch(built):
    amends(built)
    built.runs("git add -A && git commit -qm work")
    built.runs("git switch -q main")
    assert "in the parked session Add hello is kept" in built.refusal("git push -q origin feature")
    built.runs("git switch -q feature")
    built.approves()
    built.runs("git commit -qam record")
    built.pushes()
    assert built.in_ci()["verified"] and built.is_sound()


def test_an_overridden_checkpoint_is_held_up_too(week):
    waits(week).do("override build")
    amends(week)
    assert not passes_in_ci(week)
    week.approves()
    assert passes_in_ci(week)


@pytest.mark.parametrize("door", ["chat", "terminal", "api"])
def test_the_reviewer_can_reset_them_instead(built, door):
    amends(built)
    if door == "chat":
        assert "Nothing was approved" in told(built.types("approve plan -reset-later"))
        said = told(built.types("approve --reset-later"))
    elif door == "terminal":
        said = built.cli("approve", "--reset-later", typed="y\n").text
        assert "This resets: build." in said and "will hold again" not in said
    else:
        said = built.human("approve", "plan", reset_later=True)["message"]
    assert "Reset: build." in said and built.standing() == ["approved", "in_progress"]
    assert built.is_open() and not passes_in_ci(built) and built.is_sound()
    assert "build is waiting" in built.hands_in()
    built.approves()
    assert passes_in_ci(built)


@pytest.mark.parametrize(("resets", "build"), [(False, "approved"), (True, "in_progress")])
def test_on_the_page(built, page, resets, build):
    amends(built)
    with serving(built) as address:
        page.goto(address)
        assert "build will hold again" in page.locator("#prospects").inner_text()
        assert "build" in page.locator(".node.kept").inner_text()
        page.get_by_label("Reset build on approval").set_checked(resets)
        page.get_by_role("button", name="Approve").click()
        assert ("Reset: build." in page.locator("#said").inner_text()) == resets
    assert built.standing() == ["approved", build]


def test_a_signature_covers_the_reset(week, keys):
    key, public = keys("rita")
    signed = f'approvals: [signed, dialog]\napprovers: [{{name: rita, key: "{public}"}}]\ngates:\n'
    adopts(week, "gates:\n", signed)
    waits(week).do("approve build", key=key)
    assert "phasegate approve plan --reset-later" in amends(week)
    assert week.human("approve", "plan", key=key, reset_later=True)["ok"]
    assert week.standing() == ["approved", "in_progress"] and week.is_sound()
    (record,) = week.path.glob(".phasegate/records/*")
    *events, approval, _ = map(json.loads, record.read_text().splitlines()[:-1])
    del approval["data"]["reset_later"]
    forged = [json.dumps(each, separators=(",", ":")) for each in (*events, approval)]
    (week.path.parent / "forged").write_bytes(b"".join(sealed(forged)))
    assert "no good signature" in week.verify(file=week.path.parent / "forged")["error"]["why"]


@pytest.mark.parametrize("answer", ["approve", "reset", "undo"])
def test_on_postgresql_an_agent_amends_and_only_a_reviewer_approves(week, database, answer):
    def reviewer(*words):
        env, log = {"PHASEGATE_STORE": database.address("rita")}, week.status()["log"]
        done = Repo(week.path.parent / "elsewhere").cli(*words, "--log", log, typed="y\n", env=env)
        assert done.returncode == 0, done.text
        return " ".join(done.text.split())

    moved = week.cli("store", "move", database.address("rita"), typed="")
    assert moved.returncode == 0, moved.text
    week.put({"phasegate.yaml": week.read("phasegate.yaml") + f"store: {database.address('agent')}\n"})
    assert week.cli("adopt", typed="", env={"PHASEGATE_STORE": database.address("rita")}).returncode == 0
    week.commit()
    week.sh("git push -q; git switch -qc feature")
    amends(week, PLAN.replace("[ ]", "[-]"))
    reviewer("approve")
    week.writes("app.py", "x = 2\n")
    week.hands_in()
    reviewer("approve")
    amends(week)
    assert not week.ask("approve", "plan")["ok"] and not week.is_open()
    if answer == "undo":
        week.writes(SAVED, PLAN)
    elif answer == "reset":
        assert "Reset: build." in reviewer("approve", "--reset-later")
    else:
        assert "build will hold again" in reviewer("approve")
    assert week.is_open() and passes_in_ci(week) == (answer != "reset") and week.is_sound()


@pytest.mark.parametrize("is_rejected", [False, True])
def test_undoing_the_edit_costs_no_approval(built, is_rejected):
    amends(built)
    if is_rejected:
        assert "put plan back as it was approved" in built.types("reject it was right").context
        assert not built.is_open() and not built.stops() and built.checkpoint("build")["awaits"] == ["plan"]
    built.writes(SAVED, PLAN.replace("[ ]", "[x]"))
    assert built.is_open() and built.standing() == ["approved", "approved"]
    built.runs("git add -A && git commit -qm work")
    built.pushes()
    assert built.in_ci()["verified"] and built.is_sound() and len(built.events("checkpoint.approved")) == 2
    assert built.cli("report", "--json").returncode == 0 and built.verify()["overrides"] == 0


def test_a_rejected_amendment_can_be_reworked(built):
    amends(built)
    built.types("reject be brief")
    assert "build will hold again" in amends(built, PLAN.replace("say hello", "greet"))
    built.approves()
    assert passes_in_ci(built) and built.is_sound()


def test_a_rejected_edit_that_is_made_again_is_not_submitted(built):
    amends(built)
    built.types("reject no")
    built.writes(SAVED, PLAN)
    assert built.is_open() and "is waiting" not in amends(built)
    assert "undo the change" in told(built.types("approve"))


@pytest.mark.parametrize("first", [None, "submit", "reject"])
def test_an_explicit_reopening_resets(built, first):
    if first:
        amends(built)
    if first == "reject":
        built.types("reject no")
    assert built.ask("reopen", "plan")["message"] == "Reopened plan. Reset: build."
    built.writes(SAVED, PLAN)
    assert not built.is_open() and built.standing()[1] == "not_started" and built.is_sound()


def test_a_waiting_submission_needs_only_its_tests_again(week):
    submission = waits(week).checkpoint("build")["submission"]
    assert "build will wait for your review again, once tests has passed again." in amends(week)
    reply = week.types("approve")
    assert (
        "build is still to be reviewed" in told(reply)
        and "Next: run `sh check.sh`, then end" in reply.context
    )
    assert "build is waiting" in week.hands_in() and week.checkpoint("build")["submission"] == submission
    week.approves()
    assert passes_in_ci(week) and week.is_sound()


def test_later_work_that_changed_too_does_not_hold_again(built):
    built.writes("app.py", "x = 3\n")
    assert "build needs a review of its own, as app.py changed too." in amends(built)
    assert told(built.types("approve")) == "phasegate: plan is approved."
    assert not passes_in_ci(built)
    assert "build is waiting" in built.hands_in()


def test_work_in_progress_goes_on_and_only_new_writes_are_breaches(week):
    week.runs("git switch -qc feature")
    week.plans().writes("half.py")
    assert "If you approve" not in amends(week) and week.breaches() == []
    assert "BREACH" in week.bash("python3 -c \"open('sneaked.py', 'w').write('x')\"").context
    assert week.breaches() == ["sneaked.py"] and "behind a shut gate" in told(week.types("approve"))
    assert "Undid" in told(week.types("undo"))
    week.approves()
    assert not week.writes("rest.py").denial
    notice = week.hands_in()
    assert "half.py" in notice and "rest.py" in notice and "perhaps by you" not in notice
    assert week.is_sound()


def test_through_the_plan_dialog(week):
    said = waits(week).dialog(FIXED)
    assert "If you approve: build will wait" in said and "build is still to be reviewed" in said
    assert week.standing() == ["approved", "pending_review"] and week.is_open()
    week.hands_in()
    week.approves()
    assert passes_in_ci(week) and week.is_sound()


@pytest.fixture
def resumed(built):
    built.runs("git add -A && git commit -qm work")
    assert built.target() is None and "is resumed" in told(built.types("resume mend the plan"))
    return built


def test_in_a_resumed_session(resumed):
    amends(resumed)
    resumed.runs("git add -A && git commit -qm typo")
    assert "kept, but opens no gate" in resumed.refusal(PUSH)
    resumed.approves()
    resumed.runs("git commit -qam record")
    assert resumed.target() is None
    resumed.pushes()
    assert resumed.in_ci()["verified"] and resumed.is_sound()


def test_a_reset_in_a_resumed_session_takes_back_the_finished_approval(resumed):
    amends(resumed)
    resumed.types("approve --reset-later")
    resumed.runs("git add -A && git commit -qm typo")
    assert "was revoked" in resumed.refusal(PUSH) and not passes_in_ci(resumed) and resumed.is_sound()


def test_what_only_the_history_holds_waits_for_the_amendment_too(week):
    week.runs("git switch -qc feature")
    week.plans().writes("secret.txt")
    week.runs("git add -A && git commit -qm one && git rm -q secret.txt && git commit -qm two")
    week.builds({}).types("resume mend the plan")
    assert not week.refusal(PUSH)
    amends(week)
    assert "secret.txt" in week.refusal(PUSH)
    week.types("approve --reset-later")
    assert "secret.txt" in week.refusal(PUSH)


def test_a_new_plan_for_a_resumed_session_does_not_end_it(resumed):
    assert "build holds again" in resumed.dialog(FIXED)
    resumed.runs("git add -A && git commit -qm replanned")
    resumed.builds({"app.py": "x = 3\n"}).pushes()
    assert resumed.target() is None and resumed.in_ci()["verified"] and resumed.is_sound()


def test_a_skipped_plan_that_is_written_after_all(week):
    week.runs("git switch -qc feature")
    week.types("small a typo")
    week.writes("app.py", "x = 2\n")
    week.hands_in()
    week.approves()
    assert "build will hold again" in amends(week)
    week.runs(f"rm {SAVED}")
    assert week.checkpoint("plan")["skipped"] and passes_in_ci(week) and week.is_sound()


def test_with_reset_later_a_changed_plan_resets_and_ci_takes_no_kept_approval(week):
    adopts(week, "gates:\n", "amendments: reset-later\ngates:\n")
    assert "If you approve" not in amends(is_built(week))
    assert week.standing() == ["pending_review", "not_started"]
    week.approves()
    week.hands_in()
    week.approves()
    strict = week.read("phasegate.yaml")
    week.put({"phasegate.yaml": strict.replace("reset-later", "keep-later")})
    week.do("adopt").put({"phasegate.yaml": strict})
    assert "build will hold again" in amends(week, PLAN)
    week.approves()
    assert not passes_in_ci(week)


def test_version_1_with_the_key_and_manual_steps(repo):
    repo.status()
    repo.put({"phasegate.yaml": repo.read("phasegate.yaml") + "amendments: keep-later\n"})
    repo.do("adopt").commit()
    repo.planned().put({"src/app.py": "x = 2\n"})
    repo.do("override build").put({"PLAN.md": "# Another\n"})
    assert "build will hold again" in repo.ask("submit", "plan")["message"]
    assert "Approved plan. build holds again." in repo.human("approve", "plan")["message"]
    assert len(repo.events("checkpoint.amended")) == 1
    assert repo.verify()["verified"]
