"""The team's queue, with 1,000 logs of which 200 wait: `status --all`, and the page in a real browser."""

import contextlib
import os
import re
import shutil
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.timing import BARE, interleaved, job, milliseconds, row
from phasegate.events.postgres.server import Server
from phasegate.review.queue import gather_queue as waiting_in
from phasegate.statemachine.teams.logs import OnServer
from phasegate.statemachine.workflow.file import STORE_VARIABLE
from tests.crowd import Crowd
from tests.database import Database
from tests.support import Repo

LOGS, WAITING = 1000, 200
SHOWN = """async (count) => {
    const frame = () => new Promise(requestAnimationFrame);
    while (!document.body?.matches(".live")) await frame();
    await frame();
    await frame();  // so one has been painted
    return document.querySelectorAll("#rows tbody tr").length === count;
}"""


class Counting(Server):
    queries = 0

    def patience(self, seconds):
        self.queries += 1
        return super().patience(seconds)


def fill(folder, database):
    plan = Repo(folder / "plan").set_up().do("begin t", "start plan")
    plan.put({"PLAN.md": "# Plan\n" * 40})
    build, done = (Repo(folder / name).set_up().planned().do("start build") for name in ("build", "done"))
    for repo in (build, done):
        for number in range(20):
            assert repo.write(f"src/{number}.py", f"x = {number}\n" * 40) is None
    plan.do("submit plan"), build.do("submit build"), done.do("submit build", "approve build").commit()
    assert not done.status()["session"]
    with contextlib.closing(Crowd(database)) as crowd:
        for number in range(LOGS):
            origin = {
                "repository": f"example.org/r{number % 12}",
                "branch": f"b{number}",
                "host": f"h{number % 30}",
            }
            crowd.copy(done if number >= WAITING else (plan, build)[number % 2], f"Task {number}", **origin)


def queue(folder):
    with contextlib.ExitStack() as stack:
        stack.callback((database := Database()).destroy)
        fill(folder, database)
        os.environ[STORE_VARIABLE] = database.address("rita")
        stack.callback(os.environ.pop, STORE_VARIABLE)
        afar = Repo(folder / "afar")
        with contextlib.closing(Counting(database.address("rita"))) as server:
            assert len(waiting_in(OnServer(server))["waiting"]) == WAITING
        status = job(["phasegate", "status", "--all"], afar)

        def first_status():
            shutil.rmtree(Path.home() / ".cache/phasegate")
            return status()

        process, _ = stack.enter_context(afar.on_terminal("review", "--all", "--no-browser"))
        address = re.search(r"http\S+", process.stdout.readline().decode())[0]
        playwright = stack.enter_context(sync_playwright())
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def page():
            tab, began = browser.new_page(), time.perf_counter()
            tab.goto(address, wait_until="commit")
            assert tab.evaluate(SHOWN, WAITING)
            took = time.perf_counter() - began
            tab.close()
            return took

        took = interleaved(
            {"bare": job(BARE, afar), "first": first_status, "status": status, "page": page}, 9
        )
    for name, work in {
        "status": f"`status --all`, {LOGS:,} logs and {WAITING} waiting",
        "first": f"the same with no cache, in {server.queries + 1} queries",  # one more asks for the role
        "page": "that queue on the page",
    }.items():
        figure = f"{took[name][0] / took['bare'][0]:.0f} bare starts"
        row(work, figure, "1 s", took[name][0] < 1, milliseconds(took[name]))
