"""What the page says around the files: the context, the standing, breaches and signing. And who can use it."""

import re

import pytest
from playwright.sync_api import expect

from tests.phasegate.review.browsing import answer, building, comment, numbered, planning, press, serving
from tests.phasegate.review.test_context import PASSING, PLAN, WORKFLOW
from tests.phasegate.review.test_documents import PLAN as LONG_PLAN
from tests.statemachine.store.test_audit import SIGNED
from tests.support import Repo

SNEAKY = "python3 -c \"open('%s', 'w').write('x = 2')\""


@pytest.fixture
def tested(tmp_path):
    files = {f"tests/test_{name}.py": PASSING % (name * 30) for name in "abc"}
    repo = Repo(tmp_path / "project")
    repo.set_up({**files, "src/app.py": "1\n", ".gitignore": "__pycache__\n"}, workflow=WORKFLOW)
    planning(repo, PLAN).do("approve plan", "start build")
    repo.put({"src/app.py": "2\n", "lib/other.py": "3\n"})
    repo.put({"tests/test_b.py": f"import pytest\n@pytest.mark.skip\n{files['tests/test_b.py']}"})
    repo.sh("rm tests/test_a.py")
    repo.bash("pytest -q")
    assert repo.ask("submit", "build", reason="It is **done**. <img src=x>")["ok"]
    return repo


def test_the_context_comes_first_and_the_plan_stands_beside_the_build(page, tested):
    with serving(tested) as address:
        page.goto(address)
        expect(page.locator("#note .prose")).to_have_text("It is done. <img src=x>")
        page.get_by_text("Its output").click()
        expect(page.locator("#evidence pre")).to_contain_text("1 passed, 1 skipped in")
        expect(page.locator("#facts")).to_contain_text("Approving opens the push gate")
        expect(page.locator("#points")).to_contain_text(
            re.compile("deleted.*newly skipped.*Outside the plan.*unticked", re.S)
        )
        page.locator("#points").get_by_role("link", name="tests/test_b.py").first.click()
        expect(page.locator(".line:has(:focus)")).to_contain_text("@pytest.mark.skip")
        expect(page.get_by_text("@pytest.mark.skip")).to_be_in_viewport()
        press(page, "b")
        expect(page.locator("#plan").get_by_text("mend tests/")).to_be_in_viewport()
        expect(page.locator("body")).to_contain_class("with-plan")
        file = page.locator(".file").last.bounding_box()
        assert file["x"] + file["width"] < page.locator("#plan").bounding_box()["x"]


def test_with_nothing_waiting_it_says_what_is_missing_and_the_title_says_when_something_does(page, flow):
    with serving(flow.with_plan()) as address:
        page.goto(address)
        going_on = page.locator("#going-on")
        expect(going_on).to_contain_text("None of its files has changed yet")
        expect(page).to_have_title("build is in progress · phasegate")
        flow.writes("app.py", "bad\n")
        flow.writes("check.sh", "echo it is bad; ! grep -q bad app.py\n")
        flow.bash("sh check.sh")
        expect(going_on).to_contain_text("tests failed in")
        expect(going_on.get_by_text("it is bad")).to_be_visible()
        flow.writes("app.py", "good\n")
        flow.bash("sh check.sh")
        flow.stops()
        expect(page).to_have_title("(1) Review build · phasegate")
        answer(page, "Approve")
        flow.put({"app.py": "later\n"})
        page.reload()
        expect(page.locator("main")).to_contain_text("app.py changed since")


def test_a_breach_is_shown_and_is_kept_or_undone(page, repo):
    repo.do("begin t")
    with serving(repo) as address:
        page.goto(address)
        repo.bash(f"{SNEAKY % 'src/app.py'}; {SNEAKY % 'src/new.py'}")
        expect(page).to_have_title(re.compile(r"\(1\) Changed behind"))
        changed, added = page.locator(".breach").first, page.locator(".breach").last
        expect(changed.locator(".code")).to_have_text(["x = 1", "x = 2"])
        expect(changed).to_contain_text("while the agent ran `python3 -c")
        repo.put({"src/new.py": "unseen"})
        page.get_by_role("button", name="Undo all 2").click()
        expect(page.locator("#said.bad")).to_be_visible()
        assert repo.breaches() == ["src/app.py", "src/new.py"]
        page.get_by_text("Show them as they are now").click()
        expect(added.locator(".code")).to_have_text(["unseen"])
        added.get_by_role("button", name="Keep it").click()
        expect(page.locator("#said")).to_have_text("Kept src/new.py.")
        expect(page.locator(".breach")).to_have_count(1)
        answer(page, "Undo it")
        expect(page.locator("#said")).to_contain_text("A copy is kept in .phasegate/kept/")
    assert repo.breaches() == [] and repo.read("src/app.py") == "x = 1\n"


def test_a_long_breach_says_why_approve_is_off_and_leaves_its_buttons_in_reach(page, waiting):
    waiting.bash("python3 -c \"open('src/uv.lock', 'w').write('line\\n' * 3000)\"")
    with serving(waiting) as address:
        page.goto(address)
        page.get_by_role("link", name="Approve is off until").click()
        expect(page.get_by_role("button", name="Undo it")).to_be_in_viewport()


def test_an_idle_page_under_implied_steps_names_no_command(page, flow):
    with serving(flow) as address:
        page.goto(address)
        expect(page.locator("main")).to_contain_text("The agent: write")
        expect(page.locator("main")).not_to_contain_text("phasegate begin")


def test_keeping_a_breach_frees_the_submission_on_screen(page, waiting):
    waiting.bash(SNEAKY % "src/app.py")
    with serving(waiting) as address:
        page.goto(address)
        page.get_by_label("Reason").fill("fine")
        expect(page.get_by_role("button", name="Approve")).to_be_disabled()
        answer(page, "Keep it")
        page.get_by_role("button", name="Approve").click()
        expect(page.locator("#said")).to_have_text("Approved plan of t. The agent is shown your note.")


@pytest.fixture
def signed(tmp_path, keys):
    key, public = keys("reviewer")
    return Repo(tmp_path / "project").set_up(workflow=SIGNED % public), key


def test_in_signed_mode_the_second_round_shows_only_what_changed(page, signed):
    repo, key = signed
    with serving(planning(repo, "# Plan\n\nthe first step\n"), "--key", key) as address:
        page.goto(address)
        page.get_by_label("Reason").fill("no")
        answer(page, "Reject")
        repo.put({"PLAN.md": "# Plan\n\nthe only step\n"})
        repo.do("submit plan")
        expect(page.locator(".tools")).to_contain_text("Only what changed")
        expect(page.locator(".prose ins")).to_have_text(["only"])


def test_signing_says_what_it_waits_for_and_why_it_failed(page, signed, tmp_path, monkeypatch):
    repo, key = signed
    asker = tmp_path / "askpass"
    asker.write_text(f"#!/bin/sh\ncat {tmp_path}/typed\n")
    repo.sh(f"ssh-keygen -qp -N right -f {key}; chmod +x {asker}; mkfifo {tmp_path}/typed")
    monkeypatch.setenv("SSH_ASKPASS", str(asker))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    with serving(planning(repo, "# Plan\n"), "--key", key) as address:
        page.goto(address)
        page.get_by_label("Reason").fill("kept")
        for typed, said in (("wrong", "The passphrase was wrong.*ssh-add"), ("right", "Approved plan")):
            expect(page.get_by_label("Reason")).to_have_value("kept")
            page.get_by_role("button", name="Sign and approve").click()
            expect(page.locator("#said")).to_contain_text("waits for your key's passphrase")
            (tmp_path / "typed").write_text(typed)
            expect(page.locator("#said")).to_contain_text(re.compile(said))
    assert repo.verify()["signed"] == 1


def test_a_missing_key_is_named_before_the_review(page, signed):
    with serving(planning(signed[0], "# Plan\n")) as address:
        page.goto(address)
        expect(page.locator("#signing .bad")).to_contain_text("--key FILE")


def test_a_plan_a_breach_and_the_wait_are_accessible(page, repo, faults):
    text = (
        f"{LONG_PLAN[:700]}\n\n```mermaid\nflowchart LR\n  A --> B\n```\n\n```py\nif a: f('b', 1) # c\n```\n"
    )
    with serving(planning(repo, text)) as address:
        page.goto(address)
        expect(page.locator(".drawing img")).to_be_visible()
        page.get_by_text("retry three times").click()
        press(page, "c x")
        assert faults() == []
        answer(page, "Reject")
        repo.bash(SNEAKY % "src/app.py")
        expect(page.locator(".breach")).to_be_visible()
        assert faults() == []
        repo.human("undo")
        repo.put({"PLAN.md": text.replace("three", "five").replace("Filler 3.", "- [link](#a)")})
        repo.do("submit plan")
        expect(page.locator(".earlier")).to_be_visible()
        assert faults() == []


def test_a_change_and_its_context_are_accessible(page, tested, faults):
    with serving(tested) as address:
        page.goto(address)
        page.get_by_text("Its output").click()
        press(page, "b n n ] j s")
        expect(page.get_by_label("Replace with")).to_be_focused()
        assert faults() == []
        press(page, "Escape u ?")
        assert faults() == []


def test_coloured_lines_side_by_side_are_accessible(page, repo, faults):
    code = numbered(50, at1="def f(a): return 'b', 1  # c %s", at40="x = %s")
    with serving(building(repo, {"src/a.py": code % (1, 1)}, {"src/a.py": code % (2, 2)})) as address:
        page.goto(address)
        comment(page, 1, "why?")
        press(page, "Escape u")
        assert faults() == []
