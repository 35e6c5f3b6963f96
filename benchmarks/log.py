"""A log of a million events: the hook, `status` and `verify`."""

import json
import subprocess
import sys
import time

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event

from benchmarks.hook import FILES, HOOK, write
from benchmarks.timing import interleaved, job, milliseconds, row
from phasegate.statemachine import gating
from phasegate.statemachine.projects import open_project
from phasegate.statemachine.state import SYSTEM
from tests.support import Repo

EVENTS = 1_000_000
PEER_EVENTS = 100_000
# A process starts with its parent's peak of memory, so a small one stands in between.
MEASURED = """
import resource, subprocess, sys
subprocess.run(["phasegate", "verify", "--json"])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


class Gate(Aggregate):
    @event("Allowed")
    def allow(self, path, rule, needs):
        self.last = path


def grown(folder, size):
    """Allowed writes to 5,000 different files, with a new session and its approval after each 10,000."""
    repo = Repo(folder).set_up(FILES).planned()
    project = open_project(str(repo.path))

    def fill(tx, checkout):
        answer, facts = gating.of_write(tx, checkout, ["src/app.py"])
        for number in range(min(10_000, size - tx.state["head"]["seq"])):
            tx.add_answer(({**answer, "paths": [f"src/{number % 5000}.py"]}, facts), SYSTEM)

    while project.state()["head"]["seq"] < size:
        repo.do("abandon").planned()
        project.transact(fill)
    return repo


def peer_rate(folder):
    app = Application(
        env={"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(folder / "peer.db")}
    )
    gate = Gate()
    for number in range(PEER_EVENTS):
        gate.allow(f"src/{number % 5000}.py", "**", "plan")
    app.save(gate)
    rates = []
    for _ in range(3):
        began = time.perf_counter()
        app.repository.get(gate.id)
        rates.append(PEER_EVENTS / (time.perf_counter() - began))
    return sorted(rates)[1]


def long_log(folder):
    small, large = grown(folder / "small", 100), grown(folder / "large", EVENTS)
    began = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", MEASURED], cwd=large.path, capture_output=True, check=True)
    result, kilobytes = json.loads(done.stdout), int(done.stderr.split()[-1])
    rate, peer = EVENTS / (time.perf_counter() - began), peer_rate(folder)
    assert result["verified"] and result["events"] == EVENTS
    row(
        "`verify` of 1,000,000 events",
        f"{rate / peer:.2f} times eventsourcing's rate",
        3,
        rate >= 3 * peer,
        f"{rate:,.0f} against {peer:,.0f} events/s",
    )
    row("its memory", f"{kilobytes / 1024:.0f} MB", 100, kilobytes < 100 * 1024)
    for name, make in {
        "the hook": lambda r: job(HOOK, r, write(r, "src/app.py")),
        "`status`": lambda r: job(["phasegate", "status"], r),
    }.items():
        took = interleaved({"small": make(small), "large": make(large)}, 30)
        ratio = took["large"][0] / took["small"][0]
        row(
            f"{name}, 1,000,000 events",
            f"{ratio:.2f} of the time with 100",
            1.1,
            ratio <= 1.1,
            milliseconds(took["large"]),
        )
