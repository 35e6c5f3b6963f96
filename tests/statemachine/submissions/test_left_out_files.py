"""A file that the reviewer leaves out is left out, in every view and through every door."""

import pytest
from playwright.sync_api import expect

from tests.phasegate.review.browsing import (  # noqa: F401
    answer,
    faults,
    numbered,
    page,
    saved,
    section,
    serving,
)

pytestmark = pytest.mark.long


def hand_in(flow, **files):
    for name, text in files.items():
        assert not flow.writes(f"{name}.py", text).denial
    flow.bash("sh check.sh")
    assert "build is waiting" in flow.stops()


def approved(flow):
    build = flow.checkpoint("build")
    assert build["status"] == "approved" and flow.verify()["verified"]
    return sorted(path for path in build["manifest"] if path.endswith(".py"))


@pytest.fixture
def renamed(flow):
    """`old.py` has become `new.py`, beside another change."""
    flow.put({"old.py": numbered(20)})
    flow.do("quick").commit()
    flow.sh("git push -q --no-verify origin HEAD:main")
    flow.with_plan().bash("mv old.py new.py")
    hand_in(flow, app="x = 2\n", notes="mine\n")
    return flow


@pytest.fixture
def second_round(renamed):
    """The reviewer has seen it all, and only `app.py` has changed since."""
    renamed.cli("approve", typed="n\n")
    assert renamed.cli("reject", "-m", "again", typed="").returncode == 0
    hand_in(renamed, app="x = 3\n")
    return renamed


@pytest.mark.parametrize("name", ["old.py", "new.py"])
@pytest.mark.parametrize("door", ["terminal", "--yes", "chat", "api"])
def test_either_name_of_a_renamed_file_leaves_out_both(renamed, door, name):
    if door == "chat":
        renamed.types(f"approve --leave-out {name}")
    elif door == "api":
        renamed.human("approve", "build", leave_out=[name])
    else:
        said = renamed.cli("approve", "--leave-out", name, *["--yes"] * (door == "--yes"), typed="y\n").text
        assert "line 7" not in said
    assert approved(renamed) == ["app.py", "notes.py"]
    assert sorted(renamed.status()["left_out"]) == ["new.py", "old.py"]
    assert renamed.refusal("git commit -am work")


def test_so_does_a_file_that_was_renamed_after_it_was_submitted(flow):
    flow.put({"old.py": numbered(20)})
    flow.do("quick").commit()
    flow.sh("git push -q --no-verify origin HEAD:main")
    hand_in(flow.with_plan(), app="x = 2\n")
    flow.sh("mv old.py new.py")
    flow.bash("sh check.sh")
    flow.cli("approve", "--leave-out", "new.py", typed="y\n")
    assert approved(flow) == ["app.py"]


@pytest.mark.parametrize("goes_back", [False, True])
@pytest.mark.parametrize(
    ("name", "left"), [("notes.py", ["app.py", "new.py", "old.py"]), ("new.py", ["app.py", "notes.py"])]
)
def test_a_tick_in_the_whole_change_holds_in_either_view(page, second_round, name, left, goes_back):
    with serving(second_round) as address:
        page.goto(address)
        expect(section(page, name)).to_have_count(0)
        page.get_by_role("link", name="Show the whole change").click()
        section(page, name).get_by_label("Leave out").check()
        saved(page)
        if goes_back:
            page.get_by_role("link", name="Show only what is new").click()
            expect(page.get_by_label(f"Leave out {name}")).to_be_visible()
        answer(page, "Approve")
        expect(page.locator("#said")).to_contain_text(f"Left out: {name}")
    assert approved(second_round) == left


def test_a_tick_from_another_tab_is_shown_and_can_be_cleared(page, faults, second_round):
    with serving(second_round) as address:
        page.goto(address)
        whole = page.context.new_page()
        whole.goto(f"{page.url.partition('?')[0]}?view=full")
        section(whole, "notes.py").get_by_label("Leave out").check()
        page.bring_to_front()
        expect(page.get_by_label("Leave out notes.py")).to_be_visible()
        assert not faults()
        page.get_by_label("Leave out notes.py").uncheck()
        expect(page.get_by_label("Leave out notes.py")).to_be_visible()
        answer(page, "Approve")
    assert "notes.py" in approved(second_round)


def test_a_comment_on_a_removed_line_of_the_whole_change_keeps_its_place(page, second_round):
    with serving(second_round) as address:
        page.goto(address)
        page.get_by_role("link", name="Show the whole change").click()
        section(page, "app.py").locator(".removed .number").first.click()
        page.keyboard.type("Keep this.")
        answer(page, "Reject")
    (said,) = second_round.checkpoint("build")["rejection"]["comments"]
    assert (said["side"], said["line"], said["text"], said["quote"]) == ("old", 1, "Keep this.", "x = 1")
