"""What a workflow's shape and a project's past cost the hook, and what `status` costs."""

from benchmarks.hook import FILES, HOOK, write
from benchmarks.timing import BARE, interleaved, job, milliseconds, row
from tests.support import Repo

ONLY_A_PLAN = """
version: 1
checkpoints:
  plan: {covers: [/PLAN.md], ignore_ticks: true}
gates:
  - {write: ["**", "!/PLAN.md"], needs: plan}
"""
LEVEL = 1.1


def compare(usual, others, against):
    """An allowed Write in each of `others`, against the same in `usual`."""
    repos = {against: usual, **others}
    took = interleaved({name: job(HOOK, repo, write(repo, "src/app.py")) for name, repo in repos.items()}, 60)
    for name, repo in others.items():
        assert len(repo.events("gate.allowed")) == 62
        ratio = took[name][0] / took[against][0]
        row(name, f"{ratio:.2f} of the time {against}", LEVEL, ratio <= LEVEL, milliseconds(took[name]))


def last_gate(folder):
    usual = Repo(folder / "usual").set_up(FILES).planned()
    last = Repo(folder / "last").set_up(FILES, workflow=ONLY_A_PLAN).planned()
    compare(usual, {"an allowed Write, where the last checkpoint opens the gate": last}, "under `plan-build`")


def after(folder, sessions, files):
    """A project with a plan approved, after so many finished sessions that each added so many files."""
    repo = Repo(folder).set_up(FILES)
    for number in range(sessions):
        repo.planned().put({f"lib/{number}/{each}.py": str(each % 100) for each in range(files)})
        repo.through("build").commit()
        assert repo.status()["previous"]["outcome"] == "finished"
    return repo.planned()


def finished_sessions(folder):
    others = {
        "an allowed Write, after 200 finished sessions": after(folder / "many", 200, 5),
        "the same, after one session of 5,000 files": after(folder / "wide", 1, 5000),
    }
    compare(after(folder / "new", 0, 0), others, "in a new project")


def status(folder):
    repo = Repo(folder / "status").set_up(FILES).planned().do("start build")
    took = interleaved({"bare": job(BARE, repo), "ours": job(["phasegate", "status", "--json"], repo)}, 40)
    ratio = took["ours"][0] / took["bare"][0]
    row("`status --json`", f"{ratio:.1f} bare starts", 7, ratio < 7, milliseconds(took["ours"]))
