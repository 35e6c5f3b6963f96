"""The review page's server, a browser on it, and what a reviewer does there."""

import contextlib
import re

import pytest
from playwright.sync_api import expect, sync_playwright

from phasegate.statemachine.submissions.comments import in_full
from tests.support import SOURCE

BREACH = "^(?!.*script-src 'sha256-).*Policy"  # but not of the frame's, where a diagram may try what it likes
TO_THE_BUTTONS = """async (element) => {
    const left = () => element.getBoundingClientRect().bottom
        - document.querySelector("#review .answer").getBoundingClientRect().top;
    for (let step = 0; step < 99 && left() > 1; step++) {
        await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
        scrollBy(0, Math.min(300, left()));
    }
}"""


@contextlib.contextmanager
def serving(repo, *words):
    with repo.on_terminal("review", "--no-browser", *words) as (process, _):
        yield re.search(r"http\S+", process.stdout.readline().decode())[0]


@pytest.fixture
def page(need, tmp_path, monkeypatch):
    """A fault in a script, a breach of the page's policy and a request to anywhere else each fail the test."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need("chromium"))
        context, complaints = browser.new_context(viewport={"width": 1280, "height": 900}), []
        context.on("weberror", lambda error: complaints.append(error.error))
        context.on("console", lambda said: re.search(BREACH, said.text) and complaints.append(said.text))
        context.on("request", lambda request: "//127.0.0.1:" in request.url or complaints.append(request.url))
        expect.set_options(timeout=20_000)
        yield context.new_page()
        browser.close()
    assert not complaints, complaints


@pytest.fixture
def faults(page, need):
    """What axe-core finds, in the light, in the dark and on a phone. There nothing may stick out, either."""
    with open(need("axe-core", SOURCE / ".tools/page/node_modules/axe-core/axe.min.js")) as file:
        axe = file.read()

    def find():
        page.evaluate(axe)
        found = []
        for scheme, width in (("light", 1280), ("dark", 1280), ("light", 360)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            violations = page.evaluate("axe.run({iframes: false}).then(found => found.violations)")
            found += [
                (scheme, width, each["id"], node["html"][:150], node["failureSummary"])
                for each in violations
                for node in each["nodes"]
                if each["impact"] in ("serious", "critical")
            ]
        page.set_viewport_size({"width": 1280, "height": 900})
        return found

    return find


def building(repo, before, after):
    """The change from one set of files to another waits for review. None deletes a file."""
    repo.put(before)
    repo.commit()
    repo.planned().do("start build").put({path: text for path, text in after.items() if text is not None})
    for path in (path for path, text in after.items() if text is None):
        (repo.path / path).unlink()
    return repo.do("submit build")


def planning(repo, text):
    repo.do("begin t", "start plan").put({"PLAN.md": text})
    return repo.do("submit plan")


def numbered(count, **changed):
    return "".join(f"{changed.get(f'at{number}', f'line {number}')}\n" for number in range(1, count + 1))


def section(page, path):
    return page.locator(".file", has=page.locator(".fold", has_text=path))


def number(page, line):
    return page.get_by_role("button", name=f"Comment on line {line}", exact=True)


def comment(page, line, text):
    number(page, line).click()
    page.keyboard.type(text)


def saved(page):
    expect(page.locator("#saved")).to_have_text("Saved")


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def answer(page, name):
    page.get_by_role("button", name=name).click()
    expect(page.locator("#said.good")).to_be_visible()


def sent(repo):
    """The comments of the last answer, as the agent gets them."""
    stored = [event["data"]["comments"] for event in repo.events() if "comments" in event["data"]][-1]
    return in_full(repo.project, stored)
