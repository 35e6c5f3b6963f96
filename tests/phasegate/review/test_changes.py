"""Reading a change on the page, and commenting on it."""

import re

import pytest
from playwright.sync_api import expect

from tests.phasegate.review.browsing import (
    TO_THE_BUTTONS,
    answer,
    building,
    comment,
    number,
    numbered,
    press,
    saved,
    section,
    sent,
    serving,
)
from tests.support import SOURCE, Repo


@pytest.fixture
def edited(repo):
    after = numbered(4000, at5="line five", at3990="line 3990 changed")
    return building(repo, {"src/long.txt": numbered(4000)}, {"src/long.txt": after})


def test_two_small_hunks_with_their_words_marked_and_more_on_request(page, edited):
    with serving(edited) as address:
        page.goto(address)
        expect(page.locator(".line")).to_have_count(16)
        expect(page.locator(".code ins")).to_have_text(["five", " changed"])
        expect(page.locator(".code del")).to_have_text(["5"])
        page.get_by_role("button", name="↓ 20 more").click()
        expect(page.locator(".line")).to_have_count(36)
        page.get_by_role("button", name="Show 7 unchanged lines").click()
        comment(page, 4000, "the last")
        page.reload()
        expect(page.locator(".line:has-text('line 4000') + .thread .text")).to_have_value("the last")


def test_side_by_side_is_remembered_and_gives_way_on_a_phone(page, edited):
    def apart():
        old, new = (page.locator(f".line.{side}").first.bounding_box() for side in ("removed", "added"))
        return old["y"] == new["y"] and old["x"] < new["x"]

    with serving(edited) as address:
        page.goto(address)
        comment(page, 5, "stays")
        assert not apart()
        page.get_by_role("button", name="Side by side").click()
        saved(page)
        page.reload()
        expect(page.get_by_label("Your comment on line 5")).to_have_value("stays")
        assert apart()
        page.set_viewport_size({"width": 380, "height": 700})
        assert not apart()


def test_a_range_and_a_suggestion_reach_the_agent_exactly_with_an_approval(page, edited):
    suggestion = "\tif a < b:  \n\n  pass "
    with serving(edited) as address:
        page.goto(address)
        number(page, 3).drag_to(number(page, 6))
        page.get_by_role("button", name="Suggest a change").click()
        expect(page.get_by_label("Replace with")).to_have_value("line 3\nline 4\nline five\nline 6")
        page.get_by_label("Replace with").fill(suggestion)
        number(page, 3988).click()
        number(page, 3991).click(modifiers=["Shift"])
        page.keyboard.type("these")
        page.get_by_role("button", name="Comment on removed line 5").click()
        page.keyboard.type("was fine")
        page.get_by_label("Reason").fill("good enough")
        expect(page.locator("#tally")).to_have_text("3 comments to send")
        answer(page, "Approve")
    assert [
        (each["side"], each["line"], each.get("end_line"), each.get("suggestion")) for each in sent(edited)
    ] == [
        ("new", 3, 6, suggestion),
        ("old", 5, None, None),
        ("new", 3988, 3991, None),
    ]
    told = edited.cli("wait", "build").text
    assert "good enough" in told and "src/long.txt:3988-3991: these" in told


def test_an_earlier_comment_stands_beside_what_the_agent_did(page, repo):
    with serving(building(repo, {}, {"src/a.txt": numbered(40), "src/b.txt": "one\n"})) as address:
        page.goto(address)
        comment(page, 3, "mend this")
        comment(page, 30, "and this")
        number(section(page, "b.txt"), 1).click()
        page.keyboard.type("and here")
        answer(page, "Reject")
        repo.put({"src/a.txt": "top\n" + numbered(40, at3="line 3, mended")})
        repo.do("submit build")
        for line, said in (("mended", "changed.*mend this"), ("line 30", "not changed.*and this")):
            expect(page.locator(f".line:has-text('{line}') + .earlier")).to_contain_text(
                re.compile(said, re.S)
            )
        expect(page.locator("#strays")).to_contain_text(
            re.compile("b.txt:1.*not changed.*and here.*one", re.S)
        )
        expect(page.locator("#review .earlier").first).to_contain_text("and here")


def test_the_tree_renames_modes_images_and_folded_files(page, tmp_path):
    workflow = "version: 2\nsteps: manual\ncheckpoints: {plan: {covers: /PLAN.md}, build: {covers: /src/}}\n"
    repo = Repo(tmp_path / "project").set_up({"src/app.py": "x = 1\n"}, workflow=workflow)
    first, second = ((SOURCE / f"docs/images/{name}.png").read_bytes() for name in ("review", "status"))
    before = {"src/old.txt": numbered(20), "src/z.png": first, ".gitattributes": "*.gen linguist-generated\n"}
    after = {"src/old.txt": None, "src/deep/er/<i>new.txt": numbered(21), "src/z.png": second}
    building(repo, before, after | {"src/uv.lock": "locked\n", "src/x.gen": "made\n"}).do("reopen build")
    repo.sh("chmod +x src/app.py")
    with serving(repo.do("submit build")) as address:
        page.goto(address)
        expect(page.locator("#side summary").first).to_have_text("5 files +3")
        expect(page.locator("#tree summary")).to_have_text(["src", "deep/er"])
        expect(section(page, "new.txt").locator(".fold")).to_have_text("src/old.txt → src/deep/er/<i>new.txt")
        expect(section(page, "app.py").locator(".pill")).to_have_text("now executable")
        for path, what, text in (("uv.lock", "lock file", "locked"), ("x.gen", "generated", "made")):
            expect(section(page, path).locator(".pill").last).to_have_text(what)
            expect(page.get_by_text(text, exact=True)).to_have_count(0)
            section(page, path).locator(".fold").click()
            expect(page.get_by_text(text, exact=True)).to_be_visible()
        page.get_by_label("Filter the files").fill("PNG")
        page.keyboard.press("Enter")
        expect(page.locator(".file:visible")).to_have_count(1)
        expect(page.locator("#filtered")).to_contain_text("hides 4 files")
        expect(page.locator(".images figcaption")).to_have_text(["Before", "After"])
        for image in page.locator(".images img").all():
            expect(image).not_to_have_js_property("naturalWidth", 0)
    assert repo.checkpoint("build")["status"] == "pending_review"


def test_a_thousand_files_load_as_they_come_near(page, repo):
    with serving(building(repo, {}, {f"src/{at:04}.txt": f"text {at}\n" for at in range(1000)})) as address:
        page.goto(address)
        page.locator(
            "#totals", has_text="+1,000"
        ).wait_for()  # each miss of `expect` describes the whole page
        page.locator("#tree a", has_text="0700.txt").click()
        for text in ("text 700", "text 703"):
            page.locator(".code", has_text=text).wait_for()
            expect(page.locator(".code", has_text=text)).to_be_in_viewport()
        assert page.locator(".code").count() < 100


def test_a_whole_review_by_keyboard(page, repo):
    with serving(
        building(repo, {}, {"src/a.txt": numbered(5), "src/b.txt": "b\n", "src/c.txt": "c\n"})
    ) as address:
        page.goto(address)
        press(page, "?")
        expect(page.get_by_role("dialog")).to_contain_text("suggest a replacement")
        press(page, "Escape n j j J J K c")
        page.keyboard.type("jk these")
        press(page, "Escape v n ] s")
        expect(page.get_by_label("Replace with").last).to_be_focused()
        press(page, "End 2 Escape n c")
        page.keyboard.type("drop it")
        press(page, "Escape x u")
        expect(page.locator(".folded .fold")).to_have_text(["src/a.txt", "src/c.txt"])
        expect(page.get_by_role("button", name="Side by side")).to_have_attribute("aria-pressed", "true")
        press(page, "m")
        expect(page.locator(".thread").first).to_be_focused()
        press(page, "/ b")
        expect(page.locator(".file:visible")).to_have_count(1)
        expect(page.get_by_role("button", name="Reject")).to_be_enabled()
        press(page, "Escape a Tab Enter")
        expect(page.locator("#said")).to_contain_text("Rejected")
    assert sent(repo) == [
        {"path": "src/a.txt", "line": 2, "side": "new", "text": "jk these", "end_line": 3},
        {"path": "src/b.txt", "line": 1, "side": "new", "text": "", "suggestion": "b2"},
        {"path": "src/c.txt", "line": 0, "side": "new", "text": "drop it"},
    ]


def test_files_that_never_came_into_view_are_counted_beside_the_buttons(page, repo):
    files = {"src/a.txt": numbered(200), "src/b.txt": "b\n", "src/c.lock": "c\n", "src/uv.lock": "locked\n"}
    with serving(building(repo, {}, files)) as address:
        page.goto(address)
        notice = page.locator("#unseen")
        expect(notice).to_have_text("4 files not yet seen")
        section(page, "a.txt").get_by_text("line 1", exact=True).wait_for()
        section(page, "a.txt").get_by_text("line 200", exact=True).evaluate(TO_THE_BUTTONS)
        expect(notice).to_have_text("3 files not yet seen")
        page.get_by_label("Filter the files").fill("c.lock")
        section(page, "c.lock").get_by_role("button", name="Viewed").click()
        expect(notice).to_have_text("2 files not yet seen")
        notice.click()
        expect(notice).to_have_text("1 file not yet seen")
        notice.click()
        expect(page.get_by_text("locked", exact=True)).to_be_in_viewport()
        expect(notice).to_be_hidden()


def test_the_line_being_read_stays_put_when_the_layout_changes(page, repo):
    old, new = ({"src/a.txt": numbered(100).replace("line", f"{word} " * 25)} for word in ("old", "new"))
    with serving(building(repo, old, new)) as address:
        page.goto(address)
        line = number(page, 50)
        line.focus()
        before = line.bounding_box()["y"]
        for key in "bbuu":
            press(page, key)
            settled(page)
            assert line.bounding_box()["y"] == pytest.approx(before, abs=3)


def settled(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def test_writing_an_answer_does_not_scroll_the_page(page, repo):
    with serving(building(repo, {}, {"src/a.txt": numbered(200), "src/b.txt": "b\n"})) as address:
        page.goto(address)
        expect(page.get_by_role("button", name="Reject")).to_be_enabled()
        press(page, "a n o t Enter s o Tab Tab")
        settled(page)
        expect(page.locator("#reason")).to_have_value("not\nso")
        assert page.evaluate("scrollY") == 0


def test_a_file_behind_the_buttons_is_not_seen(page, repo):
    with serving(building(repo, {}, {"src/a.txt": numbered(100), "src/b.txt": numbered(2)})) as address:
        page.goto(address)
        expect(page.locator("#unseen")).to_have_text("2 files not yet seen")
        page.get_by_text("line 100", exact=True).evaluate(TO_THE_BUTTONS)
        settled(page)
        body = section(page, "b.txt").locator(".body")
        body.evaluate("(body) => scrollBy(0, body.getBoundingClientRect().top - innerHeight + 60)")
        settled(page)
        expect(page.locator("#unseen")).to_have_text("1 file not yet seen")
        page.evaluate("scrollBy(0, 100)")
        expect(page.locator("#unseen")).to_be_hidden()


def test_a_reload_keeps_the_place_and_what_was_seen(page, repo):
    files = {f"src/{name}.txt": numbered(300).replace("line", name) for name in "abcd"}
    with serving(building(repo, {}, files)) as address:
        page.goto(address)
        expect(page.get_by_text("a 1", exact=True)).to_be_in_viewport()
        settled(page)
        expect(page.locator("#unseen")).to_have_text("4 files not yet seen")
        section(page, "a.txt").get_by_role("button", name="Viewed").evaluate("(mark) => mark.click()")
        expect(page.locator("#unseen")).to_have_text("3 files not yet seen")
        page.locator("#tree a", has_text="d.txt").click()
        expect(page.get_by_text("d 1", exact=True)).to_be_in_viewport()
        settled(page)
        page.get_by_text("d 300", exact=True).evaluate(TO_THE_BUTTONS)
        expect(page.locator("#unseen")).to_have_text("2 files not yet seen")
        line = page.get_by_text("d 150", exact=True)
        line.scroll_into_view_if_needed()
        settled(page)
        page.reload()
        expect(line).to_be_in_viewport()
        expect(page.locator("#unseen")).to_have_text("2 files not yet seen")
        press(page, "a n o")
        answer(page, "Reject")
        repo.put({"src/e.txt": "e\n"})
        repo.do("submit build")
        expect(page.locator(".file .fold")).to_have_text(["src/b.txt", "src/c.txt", "src/e.txt"])


def test_removed_lines_are_quoted_and_an_untouched_suggestion_is_dropped(page, repo):
    with serving(building(repo, {"src/a.txt": "one\ntwo\n"}, {"src/a.txt": "one\n"})) as address:
        page.goto(address)
        comment(page, 1, "fine")
        page.get_by_role("button", name="Suggest a change").click()
        expect(page.get_by_label("Replace with")).to_have_value("one")
        page.get_by_role("button", name="Comment on removed line 2").click()
        page.keyboard.type("keep it\nb.txt:3: needs it")
        answer(page, "Reject")
    assert repo.cli("wait", "build").text.splitlines()[1:5] == [
        "  src/a.txt:1: fine",
        "  src/a.txt:2 (a removed line): keep it",
        "    b.txt:3: needs it",
        "    > two",
    ]


def test_a_changed_tab_is_marked_and_an_empty_comment_is_not_counted(page, repo):
    with serving(
        building(repo, {"src/Makefile": "a:\n\techo a\n"}, {"src/Makefile": "a:\n    echo a\n"})
    ) as address:
        page.goto(address)
        assert page.locator(".removed .tab").all_text_contents() == ["\t"]
        comment(page, 2, "a tab")
        number(page, 1).click()
        expect(page.locator(".draft")).to_have_count(2)
        expect(page.locator("#tree a")).to_have_attribute("data-comments", "1")


def test_a_file_asked_for_after_a_new_submission_leads_to_it(page, repo):
    with serving(building(repo, {}, {"src/a.txt": "a\n", "src/uv.lock": "locked\n"})) as address:
        page.goto(address)
        repo.put({"src/a.txt": "anew\n"})
        repo.do("submit build")
        page.locator("#tree a", has_text="uv.lock").click()
        expect(page.locator(".failure")).to_contain_text("The submission has changed")
        page.get_by_role("button", name="Reload").click()
        expect(page.get_by_text("anew", exact=True)).to_be_visible()


def test_a_long_file_is_seen_only_once_its_middle_was(page, repo):
    with serving(building(repo, {}, {"src/a.txt": numbered(200)})) as address:
        page.goto(address)
        for line in (1, 200):
            page.get_by_text(f"line {line}", exact=True).evaluate(
                "it => it.scrollIntoView({block: 'center'})"
            )
            settled(page)
        expect(page.locator("#unseen")).to_be_visible()
        page.evaluate("scrollTo(0, 0)")
        page.get_by_text("line 200", exact=True).evaluate(TO_THE_BUTTONS)
        expect(page.locator("#unseen")).to_be_hidden()


def test_enter_in_the_filter_opens_a_file_and_a_rename_counts_once(page, repo):
    building(repo, {"src/old.txt": numbered(20)}, {"src/old.txt": None, "src/new.txt": numbered(21)})
    with serving(repo) as address:
        page.goto(address)
        expect(page.locator("#facts h2")).to_have_text("Review build 1 file")
        page.get_by_label("Filter the files").fill("new")
        page.keyboard.press("Enter")
        expect(page.locator(".file .fold")).to_be_focused()
        expect(page.locator(".file .fold")).to_have_attribute("aria-expanded", "true")


def test_an_image_that_was_seen_is_not_listed_in_the_next_round(page, repo):
    building(repo, {}, {"src/a.png": (SOURCE / "docs/images/status.png").read_bytes(), "src/b.txt": "1\n"})
    with serving(repo) as address:
        page.goto(address)
        section(page, "b.txt").scroll_into_view_if_needed()
        expect(page.locator("#unseen")).to_be_hidden()
        page.get_by_label("Reason").fill("more")
        answer(page, "Reject")
        repo.put({"src/b.txt": "2\n"})
        repo.do("submit build")
        expect(page.locator(".file .fold")).to_have_text(["src/b.txt"])
