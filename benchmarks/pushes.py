"""What lies between the last approval and the remote."""

import os
import shutil

from benchmarks.hook import FILES, HARMLESS, HOOK, write
from benchmarks.timing import BARE, around, interleaved, job, milliseconds, row
from tests.support import Repo

LEVEL = 1.1


def built(folder, files=FILES, added=()):
    """A project with a remote, whose plan is approved and whose work is written."""
    repo = Repo(folder / "project").set_up(files)
    repo.sh("git init -q --bare ../origin; git remote add origin ../origin; git push -qu origin main")
    repo.planned().put({"src/new.py": "y = 2\n", **dict(added)})
    repo.send(repo.payload("SessionStart"))
    repo.sh("sleep 1; git status")  # lets git's index settle, as it has in a tree that is in use
    return repo


def many(count):
    return {f"src/{number // 100}/{number}.py": str(number % 100) for number in range(count)}


def judging(repo, command):
    """The hook before this command. Each run is the first, as phasegate's files are put back before it."""
    home, kept = repo.path / ".phasegate", repo.path.parent / "kept"
    shutil.copytree(home, kept)
    hook = job(HOOK, repo, repo.payload("PreToolUse", "Bash", {"command": command}))

    def run():
        shutil.rmtree(home)
        shutil.copytree(kept, home)
        return hook()

    return run


def approved_pushes(folder):
    jobs = {"bare": job(BARE, Repo(folder))}
    for count in (10, 50_000):
        repo = built(folder / f"push-{count}", many(count)).through("build")
        repo.commit()
        jobs[count] = judging(repo, "git push")
    big = built(folder / "big", added={"data.bin": os.urandom(50 * 10**6)}).through("build")
    big.commit()
    took = interleaved({**jobs, "big": judging(big, "git push")}, 10)
    starts = {name: took[name][0] / took["bare"][0] for name in took}
    row(
        "an approved push, 10 files",
        f"{starts[10]:.1f} bare starts",
        8,
        starts[10] <= 8,
        milliseconds(took[10]),
    )
    for name, work in {
        50_000: "the same, 50,000 files",
        "big": "the same, with a 50 MB file",
    }.items():
        figure = f"{starts[name] / starts[10]:.1f} times the push of 10"
        row(work, figure, "1 s", took[name][0] < 1, milliseconds(took[name]))


def before_the_commit(folder):
    jobs = {}
    for is_approved in (False, True):
        repo = built(folder / f"approved-{is_approved}", many(10_000))
        repo.through("build") if is_approved else repo.do("start build")
        jobs["a Write", is_approved] = job(HOOK, repo, write(repo, "src/app.py"))
        jobs["before a Bash call", is_approved], jobs["after it", is_approved] = around(repo, HARMLESS)
    took = interleaved(jobs, 40)
    for name in ("a Write", "before a Bash call", "after it"):
        ratio = took[name, True][0] / took[name, False][0]
        figure = f"{ratio:.2f} of the time before the approval"
        row(
            f"{name}, between approval and commit",
            figure,
            LEVEL,
            ratio <= LEVEL,
            milliseconds(took[name, True]),
        )
