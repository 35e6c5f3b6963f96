"""Nothing that is typed on the page is lost."""

import pytest
from playwright.sync_api import expect

from phasegate.events.errors import Error
from phasegate.review import drafts
from tests.phasegate.review.browsing import answer, building, comment, numbered, saved, section, sent, serving


@pytest.fixture
def built(repo):
    return building(repo, {}, {"src/a.txt": numbered(6), "src/b.txt": "b\n"})


def texts(page, *wanted):
    boxes = page.locator(".thread.draft .text")
    expect(boxes).to_have_count(len(wanted))
    for box, text in zip(boxes.all(), wanted, strict=True):
        expect(box).to_have_value(text)


def test_drafts_outlive_a_reload_a_switch_of_view_and_the_server(page, built):
    with serving(built) as address:
        page.goto(address)
        section(page, "b.txt").get_by_role("button", name="Viewed").click()
        page.get_by_label("Reason").fill("nearly")
        comment(page, 3, "why three?")
        page.reload()
        texts(page, "why three?")
        page.goto(f"{page.url}?view=full")
        texts(page, "why three?")
    with serving(built) as address:
        page = page.context.browser.new_page()
        page.goto(address)
        texts(page, "why three?")
        expect(page.get_by_label("Reason")).to_have_value("nearly")
        expect(page.locator("#viewed")).to_have_text("1 of 2 files viewed")
        answer(page, "Reject")
        assert sent(built) == [{"path": "src/a.txt", "line": 3, "side": "new", "text": "why three?"}]
        built.put({"src/a.txt": numbered(7)})
        built.do("submit build")
        expect(page.get_by_label("Reason")).to_have_value("")
        texts(page)


def test_a_half_finished_edit_that_arrives_after_a_reload_is_not_sent(page, built):
    with serving(built) as address:
        page.goto(address)
        comment(page, 2, "first")
        saved(page)
        with page.expect_request(lambda each: each.method == "POST") as half:
            page.get_by_label("Your comment on line 2").fill("half an ed")
        late = half.value.url, half.value.post_data
        page.reload()
        page.get_by_label("Your comment on line 2").fill("as I mean it")
        saved(page)
        page.evaluate("([to, body]) => fetch(to, {method: 'POST', body: new URLSearchParams(body)})", late)
        answer(page, "Reject")
    assert [each["text"] for each in sent(built)] == ["as I mean it"]


@pytest.mark.parametrize("answered_in", ["full", ""])
def test_a_comment_on_a_line_removed_in_an_earlier_round_keeps_its_line(page, repo, answered_in):
    building(repo, {"src/a.txt": numbered(6)}, {"src/a.txt": numbered(6, at2="other")})
    with serving(repo) as address:
        page.goto(address)
        page.get_by_label("Reason").fill("more")
        answer(page, "Reject")
        repo.put({"src/a.txt": "new\n" + numbered(6, at2="other")})
        repo.do("submit build")
        page.get_by_text("Show the whole change").click()
        page.locator(".line.removed .number").click()
        page.keyboard.type("keep this")
        saved(page)
        page.goto(page.url.replace("view=full", f"view={answered_in}"))
        expect(page.locator(".thread.draft .about")).to_contain_text("On removed line 2draft")
        answer(page, "Reject")
    assert sent(repo) == [
        {"path": "src/a.txt", "line": 2, "side": "old", "text": "keep this", "quote": "line 2"}
    ]


def test_what_is_typed_while_the_server_is_down_is_brought_to_the_next(page, built):
    with serving(built) as address:
        page.goto(address)
        comment(page, 2, "before")
        saved(page)
    page.keyboard.type(" and after")
    expect(page.locator("#saved")).to_contain_text("Kept only in this tab")
    with serving(built) as address:
        page.get_by_label("paste its address").fill(address)
        page.wait_for_url(f"{address.partition('?')[0]}*/")
        texts(page, "before and after")
        answer(page, "Reject")
    assert [each["text"] for each in sent(built)] == ["before and after"]


def test_in_a_new_submission_a_comment_follows_its_line_or_is_outdated(page, built):
    with serving(built) as address:
        page.goto(address)
        comment(page, 2, "moves")
        comment(page, 5, "goes")
        for path in ("a.txt", "b.txt"):
            section(page, path).get_by_role("button", name="Viewed").click()
        built.do("reopen build").put({"src/a.txt": "new\nnew\n" + numbered(6, at5="other")})
        built.do("submit build")
        page.get_by_text("Show it as it is now").click()
        expect(page.locator(".line:has-text('line 2') + .thread .where")).to_have_text("On line 4")
        expect(page.locator(".loose .thread")).to_contain_text("outdated")
        expect(page.locator(".loose blockquote")).to_have_text("line 5")
        expect(page.locator("#tree .is-viewed bdi")).to_have_text(["b.txt"])
        answer(page, "Reject")
    gone, moved = sent(built)
    assert (moved["line"], moved["text"]) == (4, "moves")
    assert (gone["line"], gone["quote"]) == (0, "line 5") and gone["text"].endswith("changed since.) goes")


def test_two_tabs_share_their_drafts_and_neither_overwrites_the_other(page, built):
    with serving(built) as address:
        other = page.context.new_page()
        for each in (page, other):
            each.goto(address)
        comment(page, 2, "one")
        comment(other, 4, "two")
        texts(page, "one", "two")
        texts(other, "one", "two")
        other.route("**/drafts*", lambda route: route.abort())
        for each, text in ((page, "from here"), (other, "from there")):
            each.get_by_label("Your comment on line 2").fill(text)
            each.get_by_label("Reason").fill(text)
        saved(page)
        other.unroute("**/drafts*")
        texts(page, "from there", "from here", "two")
        expect(page.get_by_label("Reason")).to_have_value("from there\nfrom here")


def test_a_deleted_comment_can_be_had_back_and_an_unsent_one_stays_to_be_read(page, built):
    with serving(built) as address:
        page.goto(address)
        comment(page, 2, "<b>mine</b>")
        page.get_by_role("button", name="Delete").click()
        texts(page)
        page.get_by_role("button", name="Undo").click()
        texts(page, "<b>mine</b>")
        saved(page)
        built.do("approve build")
        page.reload()
        page.get_by_text("and have not sent").click()
        expect(page.get_by_text("<b>mine</b>")).to_be_visible()
        answer(page, "Dismiss")
        page.reload()
        expect(page.get_by_text("and have not sent")).to_have_count(0)


def test_a_draft_follows_a_new_file_that_is_renamed(page, built):
    with serving(built) as address:
        page.goto(address)
        comment(page, 3, "why three?")
        saved(page)
        built.do("reopen build").sh("mv src/a.txt src/c.txt")
        built.do("submit build")
        page.get_by_text("Show it as it is now").click()
        expect(section(page, "c.txt").locator(".thread.draft")).to_contain_text("On line 3")
        answer(page, "Reject")
    assert [(each["path"], each["line"]) for each in sent(built)] == [("src/c.txt", 3)]


def test_an_empty_suggestion_says_that_it_deletes(page, built):
    with serving(built) as address:
        page.goto(address)
        comment(page, 3, "")
        page.get_by_role("button", name="Suggest a change").click()
        page.locator(".suggestion textarea").fill("")
        expect(page.get_by_text("This asks the agent to delete line 3")).to_be_visible()


def edit(tab, count, text, after=None):
    return {"scope": "s", "key": "k", "value": {"text": text}, "stamp": [tab, count], "after": after}


def kept():
    return [each["value"] and each["value"]["text"] for each in drafts.read("s").values()]


def test_a_late_or_repeated_write_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    drafts.write([edit("a", 2, "second"), edit("a", 1, "first")])
    drafts.forget("s", {"k": {"text": "not what is kept"}})
    assert kept() == ["second"]
    drafts.forget("s", {"k": {"text": "second"}})
    drafts.write([edit("a", 2, "second")])
    assert kept() == [None]
    drafts.write([edit("a", 3, "third"), edit("b", 1, "theirs", ["a", 3]), edit("a", 4, "unseen", ["a", 3])])
    assert kept() == ["unseen", "theirs"]


def test_a_damaged_file_of_drafts_is_named_and_stops_no_review(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    (tmp_path / "phasegate").mkdir()
    (tmp_path / "phasegate/drafts.db").write_text("not a database" * 100)
    with pytest.raises(Error, match=r"drafts\.db"):
        drafts.write([edit("a", 1, "x")])
    drafts.forget("s", {})
    assert drafts.peek("s") == drafts.unsent("log") == {}
