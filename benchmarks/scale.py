"""Ten times the size: a wide branch, a wide rebase, and a project with a long past."""

import json
import shutil
import subprocess
from functools import partial

from benchmarks.hook import HOOK, write
from benchmarks.pushes import judging
from benchmarks.timing import around, interleaved, job, milliseconds, row
from phasegate.statemachine.git.hashing import id_of
from phasegate.statemachine.patterns import record_path
from phasegate.statemachine.store import records
from tests.flow import Flow

STATUS, VERIFY = ["phasegate", "status"], ["phasegate", "verify", "--base", "origin/main"]
PUSH = "git push origin HEAD"
IMPORT = ["git", "fast-import", "--quiet", "--date-format=now"]
COMMIT = "commit refs/heads/feature\nmark :1\ncommitter a <a@example.org> now\ndata 0\n"


def modules(count, first="a", last="z"):
    """No two have the same text, at any time."""
    middle = "".join(f"line_{number} = {number}\n" for number in range(40))
    return {f"src/{n // 100}/{n}.py": f"{first} = {n}\n{middle}{last} = {n}\n" for n in range(count)}


def approved(repo, files, steps="- [x] say hello\n"):
    """A piece of work, from its plan to its commit."""
    repo.dialog(f"# Plan: Add hello\n\n{steps}")
    repo.put(files)
    repo.bash("sh check.sh")
    repo.do("submit build", "approve build").commit()
    return repo


def wide(folder, count):
    """A branch that changes so many files, as approved, and the same after a rebase onto a change to each.

    The plan has a step left, so the session is still open and its files are still compared.
    """
    repo = Flow(folder / "plain" / "project").ready()
    repo.put(modules(count))
    repo.sh("git add -A; git commit -qm modules; git push -q --no-verify origin HEAD:main")
    approved(repo, modules(count, first="ours"), "- [x] say hello\n- [ ] say more\n")
    shutil.copytree(folder / "plain", folder / "rebased", symlinks=True)
    rebased, theirs = (Flow(folder / "rebased" / name) for name in ("project", "theirs"))
    theirs.sh("git remote set-url origin ../origin; git pull -q")
    theirs.put(modules(count, last="theirs"))
    theirs.sh("git commit -qam theirs; git push -q")
    rebased.sh("git fetch -q; git status; git rebase -q origin/main")
    for each in (repo, rebased):
        each.sh("git gc -q; sleep 1; git status")  # packed as in CI's clone, and with git's index settled
    return repo, rebased


def compared(work, ours, usual, against, target=None):
    figure = f"{(ratio := ours[0] / usual[0]):.2f} of the time {against}"
    if target:
        row(work, figure, target, ratio <= target, milliseconds(ours, usual))
    else:
        print(f"| {work} | {figure} | | | {milliseconds(ours, usual)} |", flush=True)


def wide_branches(folder):
    repos = {count: wide(folder / f"branch-{count}", count) for count in (200, 2000)}
    took = interleaved({(n, at): job(VERIFY, repos[n][at]) for n in repos for at in (0, 1)}, 10)
    compared("`verify --base`, 2,000 files", took[2000, 0], took[200, 0], "with 200", 2.5)
    compared("the same after a clean rebase", took[2000, 1], took[200, 1], "with 200", 2.5)


def usual_calls(repo):
    before, after = around(repo, "python gen.py")
    return {
        "`status`": job(STATUS, repo),
        "a Write": job(HOOK, repo, write(repo, "app.py")),
        "a Bash call": lambda: before() + after(),
        "the turn's end": job(HOOK, repo, repo.payload("Stop", stop_hook_active=True), as_it_is=True),
    }


def wide_rebase(folder):
    repos = wide(folder / "rebase", 2000)
    first = [job(STATUS, repo)() for repo in repos]
    jobs = [usual_calls(repo) for repo in repos]
    took = interleaved({(name, at): jobs[at][name] for name in jobs[0] for at in (0, 1)}, 10)
    took |= interleaved({("the push", at): judging(repos[at], PUSH) for at in (0, 1)}, 5)
    usual = took["`status`", 0]
    compared(
        "the first `status` after a clean rebase of 2,000 files",
        (first[1], first[1], None),
        usual,
        "with none",
    )
    compared("the second", took["`status`", 1], usual, "with none", 1.5)
    for name in [*jobs[0], "the push"][1:]:
        compared(f"{name} after it", took[name, 1], took[name, 0], "with none")


def piece(number):
    """The files of one piece of past work, with its plan first. Each changes `app.py`."""
    plan = f"# Plan: Add hello\n\n- [x] say hello {number}\n"
    return {
        f"docs/plans/{number}.md": plan,
        f"lib/{number}.py": f"y = {number}\n",
        "app.py": f"x = -{number}\n",
    }


def with_a_past(folder, sessions):
    """So many finished sessions on the trunk, each with two approvals, a commit and a record.

    The first is real. The log is given its events again for each of the others, with other files and ids in them.
    """

    def names(number, base):
        texts = [*piece(number).values(), piece(number - 1)["app.py"] if number else "x = 1\n"]
        return [*piece(number), base, *(id_of(text.encode()) for text in texts)]

    def again(number, base, tx):
        for event in events:
            text = json.dumps(event["data"])
            for old, new in zip(names(0, events[0]["data"]["base"]), names(number, base), strict=True):
                text = text.replace(old, new)
            if "submission" in (data := json.loads(text)):
                data["submission"] = tx.state["checkpoints"][data["checkpoint"]]["submission"]["hash"]
            for name, result in data.get("evidence", {}).items():
                result["time"] = tx.state["checkpoints"][data["checkpoint"]]["runs"][name][-1]["time"]
            tx.add(event["type"], data, event["actor"])

    repo, (plan, *code) = Flow(folder / "project").ready(), piece(0).items()
    repo.writes(*plan)
    repo.do("submit plan", "approve plan").put(dict(code))
    repo.bash("sh check.sh")
    repo.do("submit build", "approve build").commit()
    assert not repo.status()["session"]
    repo.commit()
    events = [each for each in repo.events()[1:] if not each["type"].startswith("gate.")]
    journal, base, pipe = repo.project.journal, repo.sh("git rev-parse HEAD"), subprocess.PIPE
    with subprocess.Popen(IMPORT, cwd=repo.path, stdin=pipe, stdout=pipe, text=True) as git:
        for number in range(1, sessions):
            state = journal.transact(partial(again, number, base))[0].state
            records.write(str(repo.path), journal.store, state, name := state["previous"]["id"])
            git.stdin.write(COMMIT + f"from {base}\n" * (number == 1))
            for path, text in {**piece(number), record_path(name): repo.read(record_path(name))}.items():
                git.stdin.write(f"M 100644 inline {path}\ndata {len(text.encode())}\n{text}\n")
            print("\nget-mark :1", file=git.stdin, flush=True)
            base = git.stdout.readline().strip()
    repo.sh("git reset -q --hard; git push -q --no-verify origin HEAD:main; git switch -qc later")
    assert repo.verify()["verified"] and len(repo.events("checkpoint.approved")) == 2 * sessions
    return repo


def with_its_files(folder, sessions):
    """The same files, with no approval behind them."""
    repo = Flow(folder / "project").ready()
    for number in range(sessions):
        repo.put(piece(number))
    repo.sh("git add -A; git commit -q --allow-empty -m files; git push -q --no-verify origin HEAD:main")
    return repo


def long_past(folder):
    repos = {
        "past": with_a_past(folder / "past", 2500),
        "in a new project": with_its_files(folder / "no-past", 0),
        "with the same files and no past": with_its_files(folder / "same-files", 2500),
    }
    for repo in repos.values():
        repo.sh("sleep 2; git status")
        repo.dialog("# Plan: Add hello\n\n- [x] say hello\n")
        repo.put({"app.py": "x = 2\n"})
    jobs = {(name, at): each for at in repos for name, each in usual_calls(repos[at]).items()}
    took = interleaved(dict(sorted(jobs.items())), 15)
    for repo in repos.values():
        repo.bash("sh check.sh")
        repo.do("submit build", "approve build").commit()
    took |= interleaved({("an approved push", at): judging(repos[at], PUSH) for at in repos}, 8)
    for name, against in (key for key in sorted(took) if key[1] != "past"):
        target = {"a Write": 1.1, "an approved push": 1.5}.get(name)
        compared(f"{name}, after 5,000 approvals", took[name, "past"], took[name, against], against, target)
