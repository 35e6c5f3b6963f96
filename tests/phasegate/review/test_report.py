"""The report in a browser: on a desk, on a phone and on paper."""

import io
import json
import re

import pypdf
import pytest
from playwright.sync_api import expect

from tests import corpus, version_2
from tests.database import Database
from tests.phasegate.review.browsing import answer, planning, serving
from tests.phasegate.review.test_queue import BLOG, HOST, SHOP, Team
from tests.statemachine.teams import test_setting_aside
from tests.support import Repo

LONG = "src/" + "a-folder-with-a-long-name/" * 6 + "x" * 90
SEEN = """() => [...document.querySelectorAll("main *")].filter(each => {
    const box = each.getBoundingClientRect();
    return box.right > innerWidth + 1 || box.left < 0 || getComputedStyle(each).overflowX != "visible";
}).map(each => each.outerHTML.slice(0, 100))"""

COLOURS = """() => [...document.querySelectorAll("*")].map(each => getComputedStyle(each))
    .map(each => [each.color, each.backgroundColor, each.borderColor, each.colorScheme].join())"""


def opened(page, done):
    page.goto("about:blank")
    page.set_content(done.stdout)
    return page.locator("h1")


def squeezed(text):
    """A printer breaks lines where it likes, and joins some letters."""
    return re.sub(r"\s", "", text).replace("ﬁ", "fi").replace("ﬂ", "fl").replace("ﬀ", "ff")


@pytest.fixture
def busy(repo):
    """Long names, many files, a rejection, a breach, a withdrawn approval and an override."""
    repo.do(f"begin {'Unbroken' * 20} <b>bold</b>").write("src/denied.py")
    repo.bash("python -c \"open('src/early.py', 'w')\"")
    repo.do("accept", "start plan").put({"PLAN.md": "one\n"})
    note = {"path": "PLAN.md", "line": 1, "side": "new", "text": "Say more here."}
    assert repo.do("submit plan").human("reject", "plan", reason="Too short", comments=[note])["ok"]
    repo.do("submit plan", "approve plan", "reopen plan", "submit plan", "approve plan")
    repo.put({f"src/file-{at}.py": str(at) for at in range(70)} | {LONG: "1"})
    return repo.do("override build")


def test_it_opens_with_the_verdict_and_a_withdrawn_approval_looks_withdrawn(page, busy, faults):
    expect(opened(page, busy.cli("report"))).to_have_text("Verified. 2 exceptions.")
    assert page.inner_text("body").startswith("Verified.")
    gone, standing = page.locator(".decision", has_text="Approved by").all()
    expect(gone).to_contain_text("No longer counts. Reopened by a script")
    lines = [
        each.get_by_text("Approved by").evaluate("e => getComputedStyle(e).textDecorationLine")
        for each in (gone, standing)
    ]
    assert (
        lines == ["line-through", "none"]
        and "Stands" in standing.inner_text()
        and "Stands" not in gone.inner_text()
    )
    page.locator(".exceptions li", has_text="1 override").get_by_role("link").click()
    expect(page.locator(":target h3")).to_contain_text("<b>bold</b>")
    assert faults() == []


def test_a_phone_and_paper_lose_nothing(page, busy):
    opened(page, busy.cli("report"))
    expect(page.get_by_text("Say more here.")).to_be_hidden()
    page.emulate_media(color_scheme="dark")
    sheets = pypdf.PdfReader(io.BytesIO(page.pdf(format="A5"))).pages
    printed = squeezed(
        "".join(
            re.sub(rf"{at} of {len(sheets)}", "", each.extract_text()) for at, each in enumerate(sheets, 1)
        )
    )
    page.set_viewport_size({"width": 320, "height": 640})
    for summary in page.locator("summary").all():
        summary.click()
    shown = page.inner_text("main")
    assert all(each in shown for each in (LONG, "src/file-69.py", "Say more here.", "src/denied.py"))
    assert squeezed(shown) == squeezed(page.text_content("main")) and page.evaluate(SEEN) == []
    assert [word for word in shown.split() if word not in printed] == []


def test_it_prints_the_same_whatever_the_screens_colours(page, busy):
    opened(page, busy.cli("report"))

    def colours(media, scheme):
        page.emulate_media(media=media, color_scheme=scheme)
        return set(page.evaluate(COLOURS))

    assert colours("print", "dark") == colours("print", "light")
    assert colours("screen", "dark") != colours("screen", "light")


@pytest.mark.parametrize("version", [1, 2])
def test_an_approval_on_the_page_is_labelled_so_and_is_still_a_terminals(page, tmp_path, version):
    workflow = (version_2.VERSION_1 if version == 1 else version_2.WORKFLOW) + "approvals: [terminal]\n"
    repo = planning(version_2.project(tmp_path, workflow), "the plan\n")
    with serving(repo) as address:
        page.goto(address)
        answer(page, "Approve")
        expect(opened(page, repo.cli("report"))).to_have_text("Verified. No exceptions.")
    expect(page.locator(".decision")).to_contain_text("Approved by reviewer@example.org on the review page, ")
    (event,) = repo.events("checkpoint.approved")
    assert event["actor"]["channel"] == "terminal"
    assert "(page)" in repo.cli("status").stdout and "/page" in repo.cli("log", "--actor", "page").stdout


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("branching", "the log does not say which"),
        ("breaches", "the log does not say which"),
        ("drop-in", "with no human’s answer, by the session file"),
        ("signed-record", "with a signature"),
    ],
)
def test_a_released_log_is_accessible_and_claims_no_door(page, tmp_path, faults, name, how):
    expect(opened(page, Repo(tmp_path).cli("report", str(corpus.FROZEN / f"{name}.jsonl")))).to_contain_text(
        "Verified"
    )
    said = " ".join(page.text_content("main").split())
    assert not re.search("in a terminal,|on the review page,|in the chat,", said)
    assert how in said
    assert faults() == []


def test_an_altered_approval_is_not_shown(page, repo, faults):
    lines = repo.planned().through("build").cli("export").stdout.splitlines(keepends=True)
    at = max(at for at, line in enumerate(lines) if "checkpoint.approved" in line)
    lines[at] = lines[at].replace("reviewer@example.org", "mallory")
    repo.put({"../altered": "".join(lines)})
    expect(opened(page, repo.cli("report", "../altered"))).to_have_text("Not verified.")
    expect(page.locator(".verdict")).to_contain_text(f"Nothing after event {at} is shown")
    expect(page.locator(".decision h4")).to_have_text(["plan Unconfirmed"])
    assert "mallory" not in page.content() and faults() == []


@pytest.fixture
def team(database, tmp_path):
    """With a server of its own, as the verdict is on every log there."""
    own = Database()
    yield Team(own, tmp_path)
    own.destroy()


def test_a_teams_logs_get_one_verdict_and_an_index(page, team, faults):
    def verdict(*words):
        done = team.run("auditor", "report", *words)
        return opened(page, done).inner_text(), done.returncode

    assert verdict("--all") == ("There is no log to verify.", 0)
    retry, tax = team.waiting("retry"), team.waiting("tax")
    post = team.waiting("post", repository=BLOG, login="other")
    for repo in (retry, post):
        assert team.run("rita", "approve", "--log", repo.log).returncode == 0
    assert verdict("--all") == ("Verified. No exceptions.", 0)
    expect(page.locator("nav :is(h3, h4, a)")).to_have_text(
        [BLOG, "post", "Task post", SHOP, "retry", "Task retry", "tax", "Task tax"]
    )
    page.get_by_role("link", name="Task post").click()
    expect(page.locator(":target")).to_contain_text(f"on {HOST} · login other")
    expect(page.locator(":target .decision")).to_contain_text("(logged in as rita) in a terminal")
    assert "SECRET" not in page.content() and faults() == []

    tax.database = team.database
    seq = json.loads(test_setting_aside.Team.forge(tax, "checkpoint.started"))["seq"]
    assert verdict("--all", "--since", "1s") == ("Not verified. 1 of 3 logs fails.", 1)
    expect(page.locator(".failures")).to_contain_text(f"Log {tax.log[:12]} of {SHOP}. Event {seq}:")
    expect(page.locator(".log .banner")).to_contain_text(f"phasegate set-aside --log {tax.log}")
    assert faults() == []
    head = retry.status()["head"]["hash"]
    assert verdict("--log", retry.log[:8], "--head", head) == ("Verified. No exceptions.", 0)
    assert verdict("--log", post.log, "--head", head) == ("Not verified.", 1)

    assert team.run("rita", "set-aside", "--log", tax.log, "-m", "a <bad> script").returncode == 0
    assert verdict("--all", "--since", "0s") == ("Verified, but for 1 event set aside.", 0)
    page.locator(".exceptions").get_by_role("link").click()
    for said in (
        "(logged in as rita) in a terminal,",
        "a <bad> script",
        f"Event {seq}, checkpoint.started, written by the login agent",
    ):
        expect(page.locator(":target .aside")).to_contain_text(said)
    assert faults() == []
