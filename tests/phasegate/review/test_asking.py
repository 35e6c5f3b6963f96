"""Answering an ask on the page."""

from playwright.sync_api import expect

from tests.phasegate.review.browsing import serving
from tests.support import Repo

COMMAND = "make infra # <b>now</b>"


def test_it_is_shown_allowed_and_never_swapped_for_another(page, tmp_path):
    repo = Repo(tmp_path / "project").set_up({"Makefile": "infra:\n\tterraform apply\n"}, preset="auto")
    with serving(repo) as address:
        page.goto(address)
        assert repo.refusal(COMMAND)
        expect(page.locator("#ask")).to_contain_text(COMMAND)
        expect(page.locator("#ask")).to_contain_text("terraform apply")
        page.screenshot(path=tmp_path / "ask.png")
        page.get_by_role("button", name="Reject").press("Enter")
        repo.put({"Makefile": "infra:\n\tterraform destroy\n"})
        assert repo.refusal(COMMAND)
        expect(page.locator("#outdated")).to_be_visible()
        expect(page.locator("#ask")).not_to_contain_text("destroy")
        page.get_by_role("link", name="Show what waits now").click()
        expect(allow := page.get_by_role("button", name="Allow once")).to_be_enabled()
        allow.press("Enter")
        expect(page.locator("#said")).to_contain_text("Allowed `make infra")
        expect(page.locator("#ask")).to_have_count(0)
    assert not repo.refusal(COMMAND) and repo.refusal(COMMAND)
    assert [each["actor"]["via"] for each in repo.events("ask.approved")] == ["page"]


def test_a_late_answer_is_told_who_was_first_and_how(page, tmp_path):
    repo = Repo(tmp_path / "project").set_up({"Makefile": "infra:\n\tterraform apply\n"}, preset="auto")
    assert repo.refusal(COMMAND)
    first = "reviewer@example.org allowed it for eight hours in a terminal"
    with serving(repo) as address:
        page.goto(address)
        name = page.locator("[name=id]").input_value()
        assert repo.cli("approve", name, "--always", typed="y\n").returncode == 0
        expect(page.locator("#outdated")).to_contain_text(first)
        page.get_by_label("Reason").fill("not today")
        page.get_by_role("button", name="Reject").click()
        expect(page.locator("#said")).to_contain_text("not taken")
        expect(page.locator("#outdated")).to_contain_text(first)
