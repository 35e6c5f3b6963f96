"""Answering on the review page, in real Chromium."""

import re
import subprocess

from playwright.sync_api import expect

from tests.diffing import compare
from tests.flow import PLAN, SAVED
from tests.phasegate.review.browsing import sent, serving
from tests.statemachine.store.test_audit import SIGNED
from tests.statemachine.teams.test_team import tree
from tests.support import Repo
from tests.test_recipe_quorum import two_of_three


def test_comment_reject_resubmit_approve(page, repo):
    with serving(repo.do("begin t", "start plan")) as address:
        page.goto(address)
        expect(page.locator("#sheet")).to_contain_text("plan is in progress")
        repo.put({"PLAN.md": "# Plan\n\nfirst step\n" + "\n" * 9 + "last step\n"})
        repo.do("submit plan")
        expect(page.locator(".prose h1")).to_have_text("Plan")
        with subprocess.Popen(
            ["phasegate", "wait", "plan"], cwd=repo.path, stdout=subprocess.PIPE, text=True
        ) as wait:
            for key in ("j", "j", "j", "Enter"):
                page.keyboard.press(key)
            page.keyboard.type("which one? jk")
            page.get_by_role("button", name="Reject").click()
            assert "PLAN.md:3: which one? jk" in wait.stdout.read() and wait.wait() == 1
        repo.sh("sed -i 's/first step/the parser/' PLAN.md")
        repo.do("submit plan")
        expect(page.locator(".prose .unit.added")).to_have_text(["the parser"])
        page.get_by_role("button", name="Approve").click()
        expect(page.locator(".node.approved")).to_contain_text("write gate open")
    assert repo.write("src/app.py") is None and repo.verify()["verified"]


def test_what_you_saw_is_what_you_sign(page, tmp_path, keys):
    key = keys("reviewer")
    repo = Repo(tmp_path / "project").set_up(workflow=SIGNED.replace("/PLAN.md", "/docs/") % key[1])
    repo.do("begin t", "start plan").put({f"docs/{number:03}.py": f"x = {number}" for number in range(60)})
    with serving(repo.do("submit plan"), "--key", key[0]) as address:
        page.goto(address)
        expect(page.locator("#totals")).to_have_text("+60")  # until then, the tree may move under the click
        page.get_by_role("link", name="059.py").click()
        expect(page.get_by_text("x = 59")).to_be_visible()
        repo.put({"docs/000.py": "sneaked"})
        expect(page.locator("#outdated")).to_be_visible()
        page.get_by_role("button", name="Sign and approve").click()
        expect(page.locator("#said")).to_contain_text("Refused")
        page.get_by_text("Show it as it is now").click()
        expect(page.get_by_text("sneaked")).to_be_visible()
        page.get_by_role("button", name="Sign and approve").click()
        expect(page.locator("#said")).to_contain_text("Approved plan")
    assert repo.verify()["signed"] == 1


def test_an_outside_change_is_marked_and_a_file_can_be_left_out(page, flow):
    flow.writes(SAVED, PLAN)
    flow.stops()
    flow.put({"<b>notes.txt": "mine\n"})
    with serving(flow) as address:
        page.goto(address)
        expect(page.locator(".outside")).to_contain_text("calls: <b>notes.txt. This approval does not accept")
        page.get_by_role("button", name="Approve").click()
        expect(page.locator("#said")).to_contain_text("Approved plan")
        flow.writes("app.py", "x = 2\n")
        flow.bash("sh check.sh")
        flow.stops()
        page.goto(page.url.partition("?")[0])
        notes = page.locator(".file", has_text="<b>notes.txt")
        expect(notes.locator(".pill.warn")).to_have_text("outside change")
        notes.get_by_label("Leave out").check()
        page.get_by_role("button", name="Reject").click()
        expect(page.locator("#said")).to_contain_text("clear their boxes: <b>notes.txt.")
        expect(page.locator("#tree .is-left-out")).to_contain_text("<b>notes.txt")
        plain = page.context.browser.new_page(java_script_enabled=False)
        plain.goto(address)
        box = plain.locator(".file", has_text="<b>notes.txt").get_by_label("Leave out")
        box.check()
        plain.get_by_role("button", name="Reject").click()
        expect(plain.locator("#said")).to_contain_text("clear their boxes")
        expect(box).to_be_checked()
        page.get_by_role("button", name="Approve").click()
        expect(page.locator("#said")).to_contain_text("Left out: <b>notes.txt.")
    assert list(flow.checkpoint("build")["manifest"]) == ["app.py"] and flow.verify()["verified"]


def test_a_reviewer_with_no_checkout(page, database, tmp_path, monkeypatch):
    repo = tree(tmp_path / "project", database.address("agent")).do("begin from afar", "start plan")
    repo.put({"PLAN.md": "a distant plan"})
    log = repo.do("submit plan").status()["log"]
    with monkeypatch.context() as patch:
        patch.setenv("PHASEGATE_STORE", database.address("rita"))
        with serving(Repo(tmp_path / "elsewhere")) as address:
            page.goto(address)
            page.goto(f"{page.url.partition('?')[0]}?log={log}")
            expect(page.locator("#sheet")).to_contain_text(
                re.compile("database role agent.*a distant plan", re.S)
            )
            page.get_by_role("button", name="Approve").click()
            expect(page.locator("#said")).to_contain_text("Approved plan")
    assert repo.write("src/app.py") is None


def test_a_file_not_seen_to_its_end_is_shown_in_the_next_round(page, database, tmp_path, monkeypatch):
    workflow = f"version: 1\ncheckpoints: {{build: {{covers: ['*.txt', uv.lock]}}}}\nstore: {database.address('agent')}\n"
    repo = Repo(tmp_path / "project").set_up(workflow=workflow).do("begin t", "start build")
    repo.put({"a.txt": "short", "b.txt": "long\n" * 200, "c.txt": "far down", "uv.lock": "locked"})
    log = repo.do("submit build").status()["log"]
    with monkeypatch.context() as patch:
        patch.setenv("PHASEGATE_STORE", database.address("rita"))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        with serving(Repo(tmp_path / "elsewhere")) as address:
            patch.undo()
            page.goto(address)
            page.goto(f"{page.url.partition('?')[0]}?log={log}")
            expect(page.locator("#unseen")).to_have_text("3 files not yet seen")
            page.get_by_label("Reason").fill("no")
            page.get_by_role("button", name="Reject").click()
            expect(page.locator("#said")).to_contain_text("Rejected build")
            repo.do("submit build")
            expect(page.locator(".fold")).to_have_text(["b.txt", "c.txt", "uv.lock"])
            expect(page.locator(".tools")).to_contain_text("1 file not repeated")
    assert list(tmp_path.glob("cache/phasegate/*")) and not list(tmp_path.glob("elsewhere/*"))


def test_last_weeks_plan_is_on_the_page_with_no_checkout(page, database, tmp_path, monkeypatch):
    repo = tree(tmp_path / "project", database.address("agent")).do("begin t", "start plan", "submit plan")
    monkeypatch.setenv("PHASEGATE_STORE", database.address("rita"))
    with serving(Repo(tmp_path / "elsewhere")) as address:
        page.goto(address)
        page.goto(f"{page.url.partition('?')[0]}?log={repo.status()['log']}")
        expect(page.locator("#earlier")).to_contain_text("PLAN.md is from earlier work")
        expect(page.locator(".file .prose")).to_have_text(["old"])
        page.get_by_role("button", name="Approve").click()
        expect(page.locator("#said")).to_contain_text("Approved plan")


def test_a_comment_can_come_in_a_field_of_its_own(page, waiting):
    with serving(waiting) as address:
        page.goto(address)
        form = dict(re.findall(r'name="(csrf|mark)" value="(.*?)"', page.content()))
        id = page.locator(".file").get_attribute("data-file")
        assert "first step" in page.request.get(f"{page.url}file?mark={form['mark']}&id={id}").text()
        form |= {"action": "reject", f"comment:{id}:new:3": "which?"}
        assert page.request.post(f"{page.url}answer", form=form).ok
    assert sent(waiting) == [{"path": "PLAN.md", "line": 3, "side": "new", "text": "which?"}]


def test_binary_and_huge_files_are_summarised_but_a_small_change_in_a_long_one_is_not():
    long = b"".join(b"%d\n" % number for number in range(50_000))
    assert "Binary" in compare("a", "added", b"", b"\0").summary
    assert "Too large" in compare("a", "added", b"", long).summary
    (hunk,) = compare("a", "changed", long, long.replace(b"\n777\n", b"\nx\n")).hunks
    assert [line.sign + line.text for line in hunk] == [
        " 774",
        " 775",
        " 776",
        "-777",
        "+x",
        " 778",
        " 779",
        " 780",
    ]
    assert (hunk[3].old, hunk[4].new) == (778, 778)


def test_the_page_says_who_is_awaited(page, tmp_path, keys):
    repo, people = two_of_three(tmp_path, keys)
    for name, before, after in (
        ("rita", "Awaited: 2 of", "Endorsed release of 2.0: 1 of 2"),
        ("sam", "Endorsed by rita@example.org", "Approved release"),
    ):
        with serving(repo, "--key", people[name]) as address:
            page.goto(address)
            expect(page.get_by_text(before)).to_be_visible()
            page.get_by_role("button", name="Sign and approve").click()
            expect(page.locator("#said")).to_contain_text(after)
    assert repo.verify()["signed"] == 2
