"""Plans on the page: rendered, commented on, compared, and with their diagrams."""

import re

import pytest
from playwright.sync_api import expect

from phasegate.review.prose import rendered
from tests.phasegate.review.browsing import TO_THE_BUTTONS, answer, planning, press, sent, serving

WIDE = "|" + "heading_of_a_column|" * 12 + "\n|" + "--:|" * 12 + "\n|" + "1|" * 12 + "\n"
PLAN = f"""# Plan

See [the end](#the-end). A paragraph
that goes on over **several
lines** and then stops.

- [x] measure
- [ ] retry three times

{WIDE}
{"".join(f"Filler {number}.{chr(10) * 2}" for number in range(40))}## The end
"""
SELECT = """([start, end]) => {
    const walker = document.createTreeWalker(document.querySelector(".file .body"), NodeFilter.SHOW_TEXT);
    const nodes = [];
    while (walker.nextNode()) nodes.push(walker.currentNode);
    const [a, b] = [start, end].map((text) => nodes.find((node) => node.data.includes(text)));
    getSelection().setBaseAndExtent(a, a.data.indexOf(start), b, b.data.indexOf(end) + end.length);
}"""


def test_a_plan_is_rendered_once_and_well(page, repo):
    with serving(planning(repo, PLAN)) as address:
        page.goto(address)
        expect(page.get_by_text("retry three times")).to_have_count(1)
        assert [box.get_attribute("aria-label") for box in page.locator(".box").all()] == ["Done", "To do"]
        assert page.locator(".prose .scroll").evaluate("box => box.scrollWidth > box.clientWidth")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        expect(page.locator("#tree .outline a")).to_have_text(["Plan", "The end"])
        page.locator(".prose").get_by_role("link", name="the end").click()
        expect(page.get_by_role("heading", name="The end")).to_be_in_viewport()
        page.get_by_role("button", name="Source").click()
        expect(page.locator(".code").first).to_have_text("# Plan")
        expect(page.locator(".prose")).to_have_count(0)


def test_a_selection_reaches_the_agent_with_its_quote_and_lines(page, repo):
    with serving(planning(repo, PLAN)) as address:
        page.goto(address)
        page.evaluate(SELECT, ["over", "and then"])
        page.locator("#on-selection").click()
        page.keyboard.type("too long")
        page.get_by_text("retry three times").hover()
        page.get_by_role("button", name="Comment on this part").click()
        page.keyboard.type("why three?")
        page.reload()
        expect(page.locator("li > .thread .text")).to_have_value("why three?")
        assert page.evaluate("[...CSS.highlights.get('quoted')].map(String)") == [
            "over several lines and then"
        ]
        answer(page, "Reject")
    told = repo.cli("wait", "plan").text
    assert (
        "PLAN.md:4-5: too long\n    > over several lines and then" in told and "PLAN.md:8: why three?" in told
    )


def test_a_second_round_is_rendered_with_what_changed(page, repo):
    with serving(planning(repo, PLAN)) as address:
        page.goto(address)
        page.get_by_text("retry three times").click()
        press(page, "c")
        page.keyboard.type("five")
        page.evaluate("scrollTo(0, 0)")
        page.locator(".file .body").evaluate(TO_THE_BUTTONS)
        expect(page.locator("#unseen")).to_be_hidden()
        answer(page, "Reject")
        assert sent(repo)[0]["line"] == 8
        repo.put({"PLAN.md": PLAN.replace("three", "five").replace("Filler 30.\n\n", "") + "\nA new end.\n"})
        repo.do("submit plan")
        expect(page.locator(".changed ins")).to_have_text(["five"])
        expect(page.locator(".prose del")).to_have_text(["three", "Filler 30."])
        expect(page.locator(".unit.added")).to_have_text(["A new end."])
        expect(page.locator(".changed + .thread.earlier")).to_contain_text(re.compile("changed.*five", re.S))
        expect(page.get_by_text("Filler 15.")).to_be_hidden()
        page.get_by_text("Unchanged: lines").first.click()
        expect(page.get_by_text("Filler 15.")).to_be_visible()


def test_diagrams_are_drawn_in_a_sandbox_and_shown_as_images(page, repo):
    diagrams = [
        'flowchart LR\n  A["<b onclick=alert(1)>start</b>"] --> B\n  click B call alert(1)',
        "sequenceDiagram\n  Agent->>Human: plan",
        "flowchart LR\n  A -->",
    ]
    with serving(planning(repo, "".join(f"```mermaid\n{each}\n```\n" for each in diagrams))) as address:
        policy = page.goto(address).headers["content-security-policy"]
        expect(page.locator(".drawing .banner")).to_contain_text("cannot be drawn")
        images = page.locator(".drawing img")
        assert images.evaluate_all("all => all.map(image => image.naturalWidth > 50)") == [True, True]
        assert "Human" in images.last.get_attribute("src") and not page.locator("main svg").count()
        assert [each.is_visible() for each in page.locator("figure pre").all()] == [True, False, True]
        assert "unsafe" not in policy and policy.endswith(f"frame-src {page.url}diagram")
        assert page.frames[1].evaluate("origin") == "null"
        own = page.request.get(f"{page.url}diagram").headers["content-security-policy"]
        assert own.startswith("sandbox allow-scripts; default-src 'none'; script-src 'sha256-")


def test_a_diagram_s_source_is_folded_only_if_the_picture_says_it_all(page, repo):
    is_open = {
        "flowchart LR\n  A[Ask<br>twice] -->|no| B{Told?}": False,
        "stateDiagram-v2\n  [*] --> Waiting\n  Waiting --> Done: approve": False,
        "flowchart LR\n  A[delete the backups] --> B\n  A[Hook]": True,
        "flowchart LR\n  A[span hidden<span hidden>delete</span>]": True,
        "flowchart LR\n  A[delete] --> B; style A color:transparent": True,
        "flowchart LR\n  delete_the_backups[Hook]": True,
        "flowchart LR\n  " + " --> ".join(f"step{at}" for at in range(30)): True,
    }
    with serving(planning(repo, "".join(f"```mermaid\n{each}\n```\n" for each in is_open))) as address:
        page.goto(address)
        expect(page.locator(".drawing img")).to_have_count(len(is_open))
        assert [each.is_visible() for each in page.locator("figure pre").all()] == list(is_open.values())


def words(html):
    return re.sub("<[^>]*>", "", html)


@pytest.mark.parametrize(
    "text",
    [
        "[note]: secret",
        "> [note]: a 'secret'\n\ntext",
        '[a](https://example.org "secret")',
        "[a](secret.md)",
        "[a](https://example.org/secret)",
        "[](https://example.org/#%73ecret)",
        "# Plan\n\n[a](#secret)",
        "![secret](a.png)",
        "<!-- secret -->",
        "|a|\n|-|\n|b|secret|",
        "```sh secret\nls\n```",
        "---\nkey: secret\n---\n# Plan",
        ">" * 40 + " secret",
    ],
)
def test_rendering_hides_nothing_that_the_agent_will_read(text):
    assert "secret" in words(rendered(text, "p-"))


@pytest.mark.parametrize("text", ["|a|\n|-|\n|b|5000|", '1. [a](b.md "5000")', "[1]: 5000"])
def test_rendering_hides_no_figure(text):
    assert "5000" in words(rendered(text, "p-"))


def test_an_address_that_is_said_already_is_not_repeated():
    text = "[Below](#End-1), <https://example.org>, [a.py](a.py)\n# End\n# End"
    assert words(rendered(text, "p-")) == "Below, https://example.org, a.pyEndEnd"


@pytest.mark.parametrize(
    "text",
    [
        "> 9. a\n>    1) b\n> 10.",
        "a*b*c &amp; d\\_e",
        "- [x] a\n\n1. b",
        "[Two words](#two-words) <https://example.org/a%20b>",
        "a\n===",
    ],
)
def test_ordinary_markdown_needs_no_source_beside_it(text):
    assert "raw" not in rendered(text, "p-")


@pytest.mark.parametrize(
    ("old", "new", "marked"),
    [
        ("see [the docs](https://one.example)", "see [the docs](https://two.example)", "two"),
        ("- [ ] one step", "- [x] one step", "[x]"),
        ("|a|b|\n|-|-|\n|one two|3|", "|a|b|\n|-|-|\n|one two|4|", "4"),
        ("```py\nx = f(1)\n```", "```py\nx = f(2)\n```", "2"),
    ],
)
def test_a_change_that_would_look_the_same_is_marked(old, new, marked):
    assert marked in words("".join(re.findall("<ins.*?</ins>", rendered(new, "p-", old))))


def test_a_lone_carriage_return_shifts_no_line():
    assert re.findall(r'data-at="(\d+)" data-last', rendered("a\rb\n\nc", "p-")) == ["1", "3"]


def test_a_commented_row_is_marked_and_unfolds_no_more_than_itself(page, repo):
    filler = "".join(f"Filler {number}.\n\n" for number in range(10))
    plan = f"# Plan\n\nFirst step.\n\n{filler}| a |\n|---|\n| one |\n| two |\n\n{filler.upper()}"
    with serving(planning(repo, plan)) as address:
        page.goto(address)
        page.get_by_role("row", name="one").focus()
        press(page, "c n o")
        expect(page.locator("tr.commented")).to_have_text("one")
        expect(page.get_by_role("cell", name="one")).not_to_have_css("background-color", "rgba(0, 0, 0, 0)")
        answer(page, "Reject")
        repo.put({"PLAN.md": plan.replace("First", "Last")})
        repo.do("submit plan")
        expect(page.locator(".scroll + .earlier")).to_be_visible()
        expect(page.locator("tr.commented")).to_have_text("one")
        expect(page.get_by_text("Filler 5.", exact=True)).to_be_hidden()
        expect(page.get_by_text("FILLER 5.", exact=True)).to_be_hidden()


def test_an_alert_is_headed_by_its_kind():
    drawn = rendered("> [!WARNING]\n> It drops the table.\n", "p-")
    assert '<strong class="alert warning">Warning</strong>' in drawn
    assert words(drawn) == "Warning It drops the table."
