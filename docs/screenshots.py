"""Makes the manual's pictures: `make screenshots`. Given a folder, it puts every state of the page there."""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from itertools import takewhile
from pathlib import Path

from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from phasegate.cli.screens import status_lines
from phasegate.statemachine.store.location import ORIGINS
from tests.crowd import Crowd
from tests.database import Database
from tests.support import AGENT, BIN, Repo

PLAN = """# Retry failed uploads

One reset connection aborts the nightly export. `upload.py` will retry every error, and wait longer each time.

```mermaid
flowchart LR
  upload -- fails --> wait[wait 1 s, then 2 s] --> upload
  upload -- fails a third time --> raise
```

- [x] Wrap `upload()` in a bounded retry
- [x] Back off between attempts
- [ ] Test it in `tests/` with a client that fails twice
"""
SELECT = """({ lastChild: node }) => {
    const at = node.data.indexOf("every error");
    getSelection().setBaseAndExtent(node, at, node, at + "every error".length);
}"""
OLD = '"""Uploads."""\n\n\ndef upload(client, path):\n    return client.put(path)\n'
NEW = '''"""Uploads."""

import time

ATTEMPTS = 3


def upload(client, path):
    for attempt in range(ATTEMPTS - 1):
        try:
            return client.put(path)
        except ConnectionError:
            time.sleep(2**attempt)  # 1 s, then 2 s
    return client.put(path)
'''
WAITING = [  # the work, its checkpoint, repository, branch, host, client, login, and minutes since
    ("Retry failed uploads", "build", "shop", "retry-uploads", "ci-7", "Claude Code", "build_bot", 190),
    (
        "Move invoices to the new tax rates",
        "plan",
        "billing",
        "tax-rates",
        "ci-2",
        "Codex",
        "billing_bot",
        75,
    ),
    ("Cache the product search", "plan", "shop", "search-cache", "ci-7", "Claude Code", "build_bot", 41),
    (
        "Refund part of an order",
        "build",
        "billing",
        "partial-refunds",
        "ci-3",
        "Gemini CLI",
        "billing_bot",
        18,
    ),
    ("Resize images on upload", "build", "shop", "thumbnails", "ci-4", "Claude Code", "build_bot", 3),
]


def queue(scratch, browser, picture):
    models = {
        "plan": Repo(scratch / "plan").set_up().do("begin t", "start plan"),
        "build": Repo(scratch / "build").set_up().planned().do("start build"),
    }
    models["plan"].put({"PLAN.md": PLAN})
    models["build"].put({"upload.py": NEW, "tests/test_upload.py": "def test_uploads(): pass\n"})
    for name, repo in models.items():
        repo.do(f"submit {name}")
    with contextlib.ExitStack() as stack:
        stack.callback((database := Database()).destroy)
        crowd = stack.enter_context(contextlib.closing(Crowd(database)))
        for login in ("build_bot", "billing_bot"):
            database.sql("admin", f"CREATE ROLE {login} LOGIN IN ROLE phasegate_agent")
        database.sql("admin", "ALTER TABLE phasegate.events DISABLE TRIGGER append_only")  # to give them ages
        for work, name, repository, branch, host, client, login, minutes in WAITING:
            origin = {
                "repository": f"github.com/acme/{repository}",
                "branch": branch,
                "host": host,
                "client": client,
            }
            ageing = (
                "UPDATE phasegate.events SET written_at = now() - make_interval(mins => %s) WHERE log = %s"
            )
            database.sql("admin", ageing, [minutes, crowd.copy(models[name], work, login, **origin)])
        os.environ["PHASEGATE_STORE"] = database.address("rita")
        stack.callback(os.environ.pop, "PHASEGATE_STORE")
        server, _ = stack.enter_context(Repo(scratch / "afar").on_terminal("review", "--all", "--no-browser"))
        page = browser.new_page(viewport={"width": 1200, "height": 560})
        page.goto(re.search(r"http\S+", server.stdout.readline().decode())[0])
        page.screenshot(path=picture)


def report(scratch, browser, picture):
    repo = Repo(scratch / "shop").set_up({"upload.py": OLD, ".gitignore": "__pycache__\n"}, test="pytest -q")
    repo.sh("git remote add origin https://github.com/acme/shop; git switch -qc fix-typo")
    repo.put({"upload.py": OLD.replace("Uploads", "Uploading")})
    repo.cli("quick", "-m", "A typo in a docstring", typed="y\n")
    repo.commit()
    repo.sh("git switch -qc retry-uploads")
    for plan, steps in (("# Retry\n", ["begin Retry failed uploads", "start plan"]), (PLAN, ["reopen plan"])):
        for step in steps:
            repo.cli(*step.split(" ", 1), env={"CLAUDECODE": "1"})
        repo.put({"PLAN.md": plan})
        repo.bash("phasegate submit plan")
        repo.cli("approve", typed="y\n")
    repo.bash("phasegate start build")
    repo.write("upload.py", NEW)
    repo.write("test_upload.py", "def test_uploads(): pass\n")
    repo.bash("pytest -q")
    repo.bash("phasegate submit build")
    page = browser.new_page(viewport={"width": 1040, "height": 1210})
    with repo.on_terminal("review", "--no-browser") as (server, _):
        page.goto(re.search(r"http\S+", server.stdout.readline().decode())[0])
        page.locator("[value=approve]:enabled").click()
        page.locator("#said.good").wait_for()
        page.goto("about:blank")
    for notes in repo.path.glob(f".phasegate/*{ORIGINS}"):
        notes.write_text(notes.read_text().replace(os.uname().nodename, "ci-7"))
    page.set_content(repo.cli("report").stdout)
    page.screenshot(path=picture)


def demo(browser, picture):
    """Its first three scenes, without the advice to the agent and the commands that only commit."""
    env = os.environ | {"FORCE_COLOR": "1", "COLUMNS": "200"}
    said = Text.from_ansi(subprocess.check_output(["phasegate", "demo"], env=env, text=True))
    lines = takewhile(lambda line: not line.plain.startswith("4."), said.split())
    left_out = r"Next:|For a small|git add|approve plan --yes|would run phasegate|unticked|Tests Passed|Write test_|^$"
    console = Console(record=True, width=104, file=io.StringIO())
    console.print(*(line for line in lines if not re.search(left_out, line.plain)), sep="\n")
    as_a_terminal(browser.new_page(device_scale_factor=1.5), console, picture)


def as_a_terminal(page, console, picture):
    page.set_content(console.export_html(theme=MONOKAI, inline_styles=True))
    page.add_style_tag(content="pre { display: inline-block; margin: 0; padding: 20px; line-height: 1.35 }")
    page.locator("pre").screenshot(path=picture)


def main(scratch, pictures, every_state):
    os.environ |= {"HOME": str(scratch), "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    for mark in (*AGENT, "AI_AGENT", "XDG_STATE_HOME", "XDG_CACHE_HOME", "PHASEGATE_STORE"):
        os.environ.pop(mark, None)
    (scratch / ".gitconfig").write_text("[user]\nname = Reviewer\nemail = reviewer@example.org\n")
    repo = Repo(scratch / "project").set_up(
        {
            "upload.py": OLD,
            "tests/test_upload.py": "def test_uploads(): pass\n",
            ".gitignore": "__pycache__\n",
        },
        test="pytest -q",
    )
    with contextlib.ExitStack() as stack:
        browser = stack.enter_context(sync_playwright()).chromium.launch(
            executable_path=shutil.which("chromium")
        )
        server, _ = stack.enter_context(repo.on_terminal("review", "--no-browser"))
        address = re.search(r"http\S+", server.stdout.readline().decode())[0]

        def opened(width=1200, scheme="light", url=address, height=800):
            page = browser.new_page(viewport={"width": width, "height": height}, color_scheme=scheme)
            page.goto(url)
            return page

        def photograph(page, name):
            page.get_by_text("Saved", exact=True).wait_for()
            page.locator("[value=approve]:enabled").wait_for()
            page.evaluate("scrollTo(0, 0)")
            page.screenshot(path=pictures / f"{name}.png")

        def state(name, **how):
            if every_state:
                opened(**how).screenshot(path=pictures / f"{name}.png", full_page=True)

        repo.do("begin Retry failed uploads", "start plan").write("upload.py")
        state("nothing-waiting")
        repo.put({"PLAN.md": PLAN})
        repo.do("submit plan")
        page = opened(scheme="dark")
        page.locator(".drawing img").wait_for()
        page.locator(".file p.unit").first.evaluate(SELECT)
        page.locator("#on-selection").click()
        page.keyboard.type("Only those that are safe to repeat.")
        photograph(page, "plan")
        page.get_by_role("button", name="Delete").click()
        page.get_by_text("Saved", exact=True).wait_for()
        page.close()
        state("phone", width=380)
        repo.bash("python -c \"open('early.py', 'w')\"")
        state("breach")
        repo.human("undo")
        repo.do("approve plan").put({"PLAN.md": "another"})
        state("stale", scheme="dark")
        repo.put({"PLAN.md": PLAN})
        repo.do("start build").write("upload.py", NEW)
        repo.write("tests/test_upload.py", "def test_uploads():\n    assert True\n")
        repo.bash("pytest -q")
        repo.ask(
            "submit", "build", reason="Uploads are tried three times. Only `ConnectionError` is retried."
        )

        page = opened(height=1080)
        page.get_by_role("button", name="Viewed").first.click()
        page.get_by_label("Comment on line 12").click()
        page.keyboard.type("A timeout should be retried too.")
        page.get_by_role("button", name="Suggest a change").click()
        page.get_by_label("Replace with").fill("        except (ConnectionError, TimeoutError):")
        photograph(page, "review")
        console = Console(record=True, width=100, file=io.StringIO())
        console.print(*status_lines(repo.status()), sep="\n")
        page.close()
        as_a_terminal(opened(url="about:blank"), console, pictures / "status.png")

        repo.human("override", "build", reason="The release cannot wait")
        state("done")
        demo(browser, pictures / "demo.png")
        report(scratch, browser, pictures / "report.png")
        queue(scratch, browser, pictures / "queue.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(
            Path(folder),
            Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parent / "images"),
            bool(sys.argv[1:]),
        )
