"""A click or a key that was meant for something else answers nothing."""

import re

import pytest
from playwright.sync_api import expect

from tests.phasegate.review.browsing import serving
from tests.support import Repo


@pytest.fixture
def two_waiting(tmp_path):
    workflow = "version: 1\ncheckpoints: {a: {covers: [/a]}, b: {covers: [/b], after: []}}\n"
    repo = Repo(tmp_path / "project").set_up(workflow=workflow).do("begin t", "start a", "start b")
    repo.put({"a": "alpha\n" * 60, "b": "beta\n" * 60})
    return repo.do("submit a", "submit b")


def answers(repo):
    return [each["data"]["checkpoint"] for each in repo.events() if each["actor"]["kind"] == "human"]


def point_at(page, name):
    button = page.get_by_role("button", name=name)
    expect(button).to_be_enabled()
    button.hover()


def press(page, times=1):
    for _ in range(times):
        page.mouse.down()
        page.mouse.up()
        page.wait_for_timeout(150)


@pytest.mark.parametrize("name", ["Approve", "Reject"])
def test_clicking_on_and_on_answers_one_submission(page, two_waiting, name):
    with serving(two_waiting) as address:
        page.goto(address)
        page.get_by_label("Reason").fill("why")
        point_at(page, name)
        press(page, 3)
        expect(page.locator("#said")).to_contain_text("ed a of t.")
        for _ in range(2):
            press(page, 2)
            page.keyboard.press("Enter")
            expect(page.locator("form")).to_have_count(0)
            page.reload()
        assert answers(two_waiting) == ["a"]
        page.get_by_role("link", name="b of t").dblclick()
        page.get_by_role("button", name="Approve").click()
        expect(page.locator("#said")).to_contain_text("Approved b of t.")


def test_a_submission_that_appears_under_the_pointer_takes_no_click(page, two_waiting):
    with serving(two_waiting) as address:
        page.goto(address)
        point_at(page, "Approve")
        two_waiting.do("approve a", "reopen b")
        for arrive in (lambda: two_waiting.do("submit b"), lambda: None):
            page.reload()
            arrive()
            expect(page.get_by_role("button", name="Approve")).to_be_enabled()
            press(page, 3)
            expect(page.locator("#said")).to_contain_text("Nothing was answered")
        assert answers(two_waiting) == ["a"]
        for key in ("a", "Tab", "Tab", "Enter", "Enter", "Space"):
            page.keyboard.press(key)
        expect(page.locator("#said")).to_contain_text("Approved b")


def test_neither_a_hidden_tab_nor_a_held_key_answers(page, waiting):
    hide = """hidden => {
        Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
        document.dispatchEvent(new Event("visibilitychange"));
        return document.querySelector(".primary").matches(":disabled");
    }"""  # a headless browser's tabs are never hidden
    with serving(waiting) as address:
        page.goto(address)
        page.keyboard.down("Enter")
        page.evaluate(hide, True)
        page.wait_for_timeout(900)
        assert page.get_by_role("button", name="Approve").is_disabled() and page.evaluate(hide, False)
        expect(page.get_by_role("button", name="Approve")).to_be_enabled()
        page.get_by_role("button", name="Approve").focus()
        with page.expect_request(re.compile("/(pulse|answer)")) as first:
            page.keyboard.down("Enter")
    assert "pulse" in first.value.url and answers(waiting) == []


def test_with_no_script_a_reply_offers_no_other_submission(page, two_waiting):
    page = page.context.browser.new_page(java_script_enabled=False)
    with serving(two_waiting) as address:
        page.goto(address)
        page.get_by_role("button", name="Reject").click()
        expect(page.locator("#said")).to_contain_text("Tell the agent why")
        page.get_by_role("button", name="Approve").click()
        for said in ("Approved a of t.", re.compile("^Already answered: .* approved a on the review page")):
            expect(page.locator("#said")).to_have_text(said)
            expect(page.locator("form")).to_have_count(0)
            page.reload()
        page.get_by_role("link", name="b of t").click()
        expect(page.locator("h2").first).to_contain_text("Review b")
    assert answers(two_waiting) == ["a"]
