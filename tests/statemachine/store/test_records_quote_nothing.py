"""No file's content and no typed secret gets into an event, and the agent is still told all."""

import json
import os
import shutil
import time

import pytest
from playwright.sync_api import expect

from phasegate.statemachine.git.hashing import id_of
from tests.flow import PLAN, SAVED
from tests.phasegate.review.browsing import (
    answer,
    comment,
    number,
    page,  # noqa: F401 - fixtures
    saved,
    section,
    serving,
)
from tests.statemachine.teams.test_team import tree
from tests.support import SESSION_FILE, Repo

pytestmark = pytest.mark.long

TOKEN = "ghp_" + "a1B2" * 9
LINE = "door = 'open sesame'"  # no mask would know this one
BETTER = "door = 'open sesame'.upper()\t"
COMMENT = {"path": "app.py", "line": 1, "text": f"Not {TOKEN}.", "quote": "open sesame", "suggestion": BETTER}
AS_TOLD = {**COMMENT, "side": "new", "text": "Not ***."}


def hand_in(flow, text):
    assert not flow.writes("app.py", f"{text}\n").denial
    flow.bash("sh check.sh")
    assert "build is waiting" in flow.stops()
    return flow


@pytest.fixture
def waiting(flow):
    return hand_in(flow.with_plan(), LINE)


def assert_clean(repo):
    stored = json.dumps(repo.events()) + "".join(
        p.read_text() for p in repo.path.glob(".phasegate/records/*")
    )
    assert TOKEN not in stored and "sesame" not in stored and repo.verify()["verified"]


def assert_told(text):
    assert "    > open sesame\n" in text and f"```\n{BETTER}\n```" in text


def test_what_is_selected_on_the_page_reaches_the_agent_and_not_the_remote(page, waiting):
    with serving(waiting) as address:
        page.goto(address)
        row = page.locator(".line.added", has_text="sesame")
        row.evaluate("(row) => row.scrollIntoView({block: 'center'})")
        row.evaluate("(row) => getSelection().selectAllChildren(row.lastElementChild)")
        page.locator("#on-selection").click()
        page.keyboard.type("Take this out.")
        section(page, "app.py").get_by_role("button", name="Suggest a change").click()
        expect(page.locator(".suggestion textarea")).to_have_value(LINE)
        page.locator(".suggestion textarea").press("End")
        page.keyboard.type("  # no")
        page.locator("#reason").fill(f"And {TOKEN} too.")
        answer(page, "Reject")
        assert "looked like a secret" in page.locator("#said").inner_text()
        told = waiting.cli("wait", "build").stdout
        assert "And *** too." in told and f"> {LINE}" in told and f"```\n{LINE}  # no\n```" in told
        hand_in(waiting, "door = None")
        page.goto(page.url.partition("?")[0])
        assert f"{LINE}  # no" in page.locator(".thread.earlier").inner_text()
        answer(page, "Approve")
    waiting.bash("git add -A && git commit -qm work")
    assert not waiting.bash("git push -q origin feature").denial
    pushed = waiting.sh("git -C ../origin log -p feature")
    assert "Take this out." in pushed and "sesame" not in pushed and TOKEN not in pushed


def test_an_outdated_comment_keeps_its_old_lines_and_suggestion_out_of_the_log(page, waiting):
    with serving(waiting) as address:
        page.goto(address)
        comment(page, 1, "Why?")
        section(page, "app.py").get_by_role("button", name="Suggest a change").click()
        page.locator(".suggestion textarea").fill(BETTER)
        saved(page)
        hand_in(waiting, "door = None")
        page.goto(page.url.partition("?")[0])
        answer(page, "Reject")
    told = waiting.cli("wait", "build").stdout
    assert f"> {LINE}\n    Suggested then:\n    {BETTER}" in told
    assert_clean(waiting)


@pytest.mark.parametrize("action", ["reject", "approve"])
def test_the_agent_is_told_the_exact_comment_in_every_way(waiting, action):
    waiter = waiting.waiter()
    while not waiting.project.home.local.get("waiter.json"):
        assert waiter.poll() is None
        time.sleep(0.05)
    said = waiting.human(action, "build", comments=[COMMENT])
    assert said["ok"] and "looked like a secret" in said["notices"][0]
    assert_told(waiter.communicate(timeout=30)[1])
    assert_told(waiting.cli("wait", "build").stdout)
    assert_told(waiting.send(waiting.payload("SessionStart", source="startup", session_id="b")).context)
    assert_told(waiting.tool("Write", {"file_path": "app.py", "content": "x"}, session_id="c").context)
    kind = "rejection" if action == "reject" else "approval"
    assert waiting.checkpoint("build")[kind]["comments"] == [AS_TOLD]
    assert json.loads(waiting.cli("wait", "build", "--json").stdout)["comments"] == [AS_TOLD]
    assert "sesame" not in waiting.cli("report").stdout
    assert_clean(waiting)


def test_a_denial_holds_the_exact_comment_too(flow):
    flow.writes(SAVED, PLAN)
    flow.stops()
    flow.human("reject", "plan", comments=[{**COMMENT, "path": SAVED}])
    assert_told(flow.write("app.py"))


def test_a_selection_cannot_be_guessed_from_the_log_and_outlives_gc(waiting):
    waiting.human("reject", "build", comments=[COMMENT, COMMENT])
    first, second = (each["quoted"] for each in waiting.events("checkpoint.rejected")[0]["data"]["comments"])
    assert len({first, second, id_of(b"open sesame")}) == 3
    blobs = next(waiting.path.rglob(first)).parent
    for blob in blobs.iterdir():
        os.utime(blob, (0, 0))
    assert waiting.cli("gc").returncode == 0
    assert_told(waiting.cli("wait", "build").stdout)
    shutil.rmtree(blobs)
    assert "kept beside the log" in waiting.cli("wait", "build").stdout


def test_a_comment_as_the_last_release_stored_it_is_still_read(waiting):
    fixed = waiting.checkpoint("build")["submission"]
    data = {"checkpoint": "build", "from": "pending_review", "to": "in_progress", "reason": "no"}
    data |= {"submission": fixed, "comments": [AS_TOLD], "facts": {"drift": {}, "content": None}}
    human = {"kind": "human", "name": "rita", "channel": "terminal"}
    waiting.project.transact(lambda tx, _: tx.add("checkpoint.rejected", data, human))
    assert_told(waiting.cli("wait", "build").stdout)


def test_a_signature_is_over_what_is_stored(tmp_path, keys):
    key, public = keys("rita")
    workflow = f"version: 2\napprovals: [signed]\napprovers: [{{name: rita, key: {public}}}]\n"
    repo = Repo(tmp_path / "project").set_up(
        workflow=workflow + "checkpoints: {build: {covers: [/app.py]}}\n"
    )
    repo.put({"app.py": LINE})
    repo.do("submit build")
    assert repo.human("approve", "build", key=key, reason=f"Fine, {TOKEN}", comments=[COMMENT])["ok"]
    assert repo.verify()["signed"] == 1
    assert_told(repo.cli("wait", "build").stdout)
    assert_clean(repo)


@pytest.mark.parametrize(
    "words",
    [
        ["reject", "-m"],
        ["approve", "--yes", "-m"],
        ["override", "build", "--yes", "-m"],
        ["quick", "--yes", "-m"],
        ["reopen", "plan", "-m"],
        ["abandon", "-m"],
        ["begin"],
        ["approve", "--yes", "--leave-out"],
    ],
)
def test_text_typed_in_a_terminal_is_masked(waiting, words):
    waiting.cli(*words, f"use {TOKEN} here", typed="")
    assert "use *** here" in json.dumps(waiting.events())
    assert_clean(waiting)


def test_text_typed_in_the_chat_is_masked(flow):
    flow.types(f"small {'rotate ' * 9}{TOKEN}")
    hand_in(flow, "x = 2").types(f"reject password: {TOKEN[4:12]} is in it")
    assert flow.checkpoint("build")["rejection"]["reason"] == "password: *** is in it"
    assert TOKEN[:8] not in json.dumps(flow.events())


def test_a_plans_title_is_masked_where_it_names_the_work(flow):
    flow.writes(SAVED, f"# Rotate {TOKEN}\n\n- [ ] now\n")
    flow.stops()
    assert flow.status()["session"]["target"] == "Rotate ***"
    assert_clean(flow)


def test_a_plan_from_the_dialog_gives_no_secret_to_its_files_name(flow):
    flow.dialog(f"# Rotate {TOKEN}\n\n- [ ] now\n")
    assert flow.standing() == ["approved", "in_progress"]
    assert TOKEN[4:12].lower() not in json.dumps(flow.events()).lower()


def test_a_masked_target_is_still_the_same_work(flow):
    for _ in range(2):
        assert flow.ask("begin", f"rotate {TOKEN}")["ok"]
    assert len(flow.events("session.")) == 1


def test_the_session_files_target_is_masked(mistaber):
    mistaber.put({SESSION_FILE: f"target: rotate {TOKEN}\n"})
    assert mistaber.status()["session"]["target"] == "rotate ***"
    assert_clean(mistaber)


def test_a_comment_from_a_reviewer_with_no_checkout_reaches_the_tree(page, database, tmp_path, monkeypatch):
    repo = tree(tmp_path / "project", database.address("agent")).do("begin afar", "start plan")
    repo.put({"PLAN.md": "open sesame\n"})
    log = repo.do("submit plan").status()["log"]
    with monkeypatch.context() as patch:
        patch.setenv("PHASEGATE_STORE", database.address("rita"))
        with serving(Repo(tmp_path / "elsewhere")) as address:
            page.goto(address)
            page.goto(f"{page.url.partition('?')[0]}?log={log}")
            page.get_by_role("button", name="Source").click()
            number(page, 1).click()
            page.get_by_role("button", name="Suggest a change").click()
            page.locator(".suggestion textarea").fill(BETTER)
            answer(page, "Reject")
    assert f"```\n{BETTER}\n```" in repo.cli("wait", "plan").stdout
    assert_clean(repo)
    assert (
        repo.cli(
            "store", "move", "sqlite", typed="", env={"PHASEGATE_STORE": database.address("rita")}
        ).returncode
        == 0
    )
    assert f"```\n{BETTER}\n```" in repo.cli("wait", "plan").stdout
