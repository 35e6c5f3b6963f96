"""A review of a log on PostgreSQL, from a folder with no checkout."""

import contextlib

from phasegate import requester
from phasegate.review.progress import progress_of
from phasegate.review.sheet import prepare_sheet
from phasegate.statemachine.project import DistantLog
from phasegate.statemachine.store.server_log import server_at
from tests.flow import Flow
from tests.support import Repo, terminal
from tests.version_2 import WORKFLOW

LONG = "".join(f"line {number}\n" for number in range(100))


def test_all_that_the_server_holds_is_shown_and_answers_reach_the_agent(database, tmp_path, monkeypatch):
    workflow = WORKFLOW.replace("manual", "auto") + f"store: {database.address('agent')}\n"
    workflow = workflow.replace("{ignore_ticks: true}", "{evidence: {tests: {command: sh check.sh}}}")
    flow = Flow(tmp_path / "project").set_up({"src/a.py": LONG, "check.sh": "echo fine\n"}, workflow=workflow)
    monkeypatch.chdir(Repo(tmp_path / "elsewhere").path)
    with contextlib.closing(server_at(database.address("rita"))) as server:
        log = DistantLog(server, flow.status()["log"])

        def answer(name, action, *comments):
            with terminal():
                assert prepare_sheet(log, name, "r").answer(action, comments=comments)["ok"]

        flow.writes("PLAN.md", "- [ ] add `src/b.py`\n")
        flow.bash("python3 -c \"open('src/a.py', 'w')\"")
        (breach,) = progress_of(log).breaches
        with terminal():
            assert requester.answer_breaches(log, "undo", {breach.path: breach.after})["ok"]
        assert flow.writes("src/a.py").denial and flow.read("src/a.py") == LONG
        flow.stops()
        answer("plan", "approve", {"path": "PLAN.md", "line": 1, "text": "keep it small"})
        flow.sh("mv src/a.py src/b.py; echo 1 > src/uv.lock")
        assert "PLAN.md:1: keep it small" in flow.tool("Write", {"file_path": "src/b.py"}).context
        flow.bash("sh check.sh")
        flow.stops(last_assistant_message="Moved it.")
        sheet = prepare_sheet(log, "build", "r")
        assert (sheet.renames, sheet.folded) == ({"src/b.py": "src/a.py"}, {"src/uv.lock": "lock file"})
        found = sheet.context
        assert (found.note.text, found.evidence["tests"]["output"]) == ("Moved it.", "fine")
        assert found.plans[0].text == "- [ ] add `src/b.py`" and not found.points
        answer("build", "reject", {"path": "src/b.py", "line": 5, "suggestion": "four"})
        assert progress_of(log).headline == "build is being reworked after a rejection."
        flow.writes("src/b.py", "first\n" + LONG.replace("line 4\n", "four\n"))
        flow.bash("sh check.sh")
        flow.stops()
        (earlier,) = prepare_sheet(log, "build", "r").earlier_comments
        assert (earlier.outcome, earlier.line) == ("applied", 6)
