"""The hook against the nearest Python peer, and against a bare interpreter."""

import itertools
import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.timing import BARE, around, interleaved, job, milliseconds, row
from phasegate.hooks import hosts
from tests.dialects import DIALECTS, Hosted
from tests.flow import Flow
from tests.support import SEIF, Repo

FILES = {"src/app.py": "x = 1\n", "tests/test_app.py": "def test_a(): pass\n"}
HOOK, PEER = ["phasegate-hook"], ["prusik", "gate", "pre-tool"]
HARMLESS = "ls -la src && git status --short"
AT_ONCE = 64
CHECKS = """
checks:
  parses: {files: "*.sh", command: "sh tools/parse.sh {file}"}
  no-keys: {files: "*.cfg", forbid: PRIVATE KEY}
"""


def write(repo, path, content="x"):
    return repo.payload("PreToolUse", "Write", {"file_path": f"{repo.path}/{path}", "content": content})


def under_auto(folder, test="pytest -q"):
    flow = Flow(folder / "project").set_up(FILES, preset="auto", test=test)
    flow.add_remote()
    flow.sh("git switch -qc feature")
    return flow


def prusik(folder):
    peer = Repo(folder)
    peer.put(FILES)
    peer.sh("git init -q; git add -A; git commit -qm a; prusik init")
    return peer


def against_prusik(name, took, peer, most):
    ratio = took[name][0] / took[peer][0]
    row(name, f"{ratio:.2f} of prusik", most, ratio <= most, milliseconds(took[name]))


def calls(folder):
    opened, shut, idle, testing, planned = (under_auto(folder / name) for name in "abcde")
    for each in (opened, testing, planned):
        each.with_plan()
    shut.writes("PLAN.md", "# Plan\n")
    testing.writes("src/app.py", "x = 2\n")
    peer = prusik(folder / "peer")
    writes = {"an allowed Write": job(HOOK, opened, write(opened, "src/app.py"))}
    shells = {}
    for name, repo in {"gate open": opened, "gate shut": shut, "no session": idle}.items():
        shells[f"before a harmless Bash call, {name}"], shells[f"after it, {name}"] = around(repo, HARMLESS)
    turns = {
        f"a turn's end with nothing to submit, {name}": job(HOOK, repo, repo.payload("Stop"), as_it_is=True)
        for name, repo in {"no session": idle, "plan approved": planned}.items()
    }
    others = dict(
        zip(
            ("before a pytest run", "reading its result"),
            around(testing, "pytest -q", "1 passed in 0.01s"),
            strict=True,
        )
    )
    others["before any other command"], others["after it"] = around(opened, "python gen.py")
    touched = under_auto(folder / "touched").with_plan()
    turn = job(HOOK, touched, touched.payload("Stop"), as_it_is=True)
    others["a turn's end after a file was touched"] = lambda: (touched.path / "src/app.py").touch() or turn()
    peers = {
        "bare": job(BARE, peer),
        "peer write": job(PEER, peer, write(peer, "src/app.py")),
        "peer bash": job(PEER, peer, peer.payload("PreToolUse", "Bash", {"command": HARMLESS})),
    }
    took = interleaved(peers | writes | shells | turns | others, 60)
    assert len(opened.events("gate.allowed")) == len(testing.events("evidence")) == 62
    for_write, for_bash = (took[name][0] / took["bare"][0] for name in ("peer write", "peer bash"))
    starts = f"{for_write:.1f} and {for_bash:.1f} bare starts"
    print(
        f"| prusik, for a Write and a Bash call | {starts} | | | a bare start: {milliseconds(took['bare'])} |"
    )
    for jobs, other, most in (
        (writes, "peer write", 0.4),
        (shells, "peer bash", 0.45),
        (turns, "peer bash", 0.5),
    ):
        for name in jobs:
            against_prusik(name, took, other, most)
    for name in others:
        if name == "reading its result":
            against_prusik(name, took, "peer bash", 0.8)
        else:
            print(
                f"| {name} | {took[name][0] / took['peer bash'][0]:.2f} of prusik | | | {milliseconds(took[name])} |"
            )


def mistaber(folder):
    assert shutil.which("clingo"), "Install clingo."
    (tools := folder / "no-clingo").mkdir()
    for name in ("git", "sh"):
        (tools / name).symlink_to(shutil.which(name))
    without = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{tools}"}
    peer, jobs = prusik(folder / "mistaber-peer"), {}
    for name, env in {"without clingo": without, "with clingo": None, "at once": without}.items():
        repo = Repo(folder / name).set_up(FILES, preset="mistaber").do("begin t")
        repo.put({".mistaber-artifacts/corpus-1": "x"})
        job(HOOK, repo.through("corpus-prep"), repo.payload("SessionStart"), env=env)()
        payload = write(repo, SEIF, "forbidden(X) :- mixture(X).\n")
        jobs[f"Mistaber's Write, {name}"] = job(HOOK, repo, payload, env=env)
    at_once = jobs.pop("Mistaber's Write, at once")
    took = interleaved({"peer": job(PEER, peer, write(peer, "src/app.py")), **jobs}, 60)
    for (name, most), verdict in zip(zip(jobs, (0.5, 1.1), strict=True), ("missing", "pass"), strict=True):
        last = Repo(folder / name.partition(", ")[2]).events("gate.allowed")[-1]
        assert last["data"]["facts"]["checks"] == {"parses": {SEIF: verdict}}
        against_prusik(name, took, "peer", most)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        runs = [pool.submit(at_once) for _ in range(AT_ONCE)]
    times = [each.result() for each in runs if not each.exception()]
    figure, slowest = f"{len(times)} pass", f"the slowest: {max(times, default=0):.1f} s"
    row(
        f"{AT_ONCE} of them at once, without clingo, as a project's first",
        figure,
        AT_ONCE,
        len(times) == AT_ONCE,
        slowest,
    )


def checks(folder):
    plain, checked = (Repo(folder / name).set_up(FILES) for name in ("plain", "checked"))
    checked.put({"phasegate.yaml": checked.read("phasegate.yaml") + CHECKS})
    checked.put({"tools/parse.sh": 'sh -n "$1"'})
    checked.do("adopt").commit()
    jobs = {"plain": job(HOOK, plain.planned(), write(plain, "src/app.py"))}
    jobs |= {name: job(HOOK, checked, write(checked, f"src/{name}")) for name in ("app.py", "a.sh", "a.cfg")}
    checked.planned()
    took = interleaved(jobs, 60)
    ratios = {name: took[name][0] / took["plain"][0] for name in took}
    figures = {name: f"{ratio:.2f} of the time with no checks" for name, ratio in ratios.items()}
    is_met = ratios["app.py"] <= 1.05
    row("an allowed Write that no check names", figures["app.py"], 1.05, is_met, milliseconds(took["app.py"]))
    row(
        "one under a `forbid` check",
        figures["a.cfg"],
        1.2,
        ratios["a.cfg"] <= 1.2,
        milliseconds(took["a.cfg"]),
    )
    print(f"| one that is checked by `sh -n` | {figures['a.sh']} | | | {milliseconds(took['a.sh'])} |")


def run_gates(folder):
    gated, plain = (Repo(folder / name).set_up(FILES) for name in ("gated", "plain"))
    plain.put({"phasegate.yaml": re.sub(r"(?m)^.*\{run: .*\n", "", plain.read("phasegate.yaml"))})
    plain.do("adopt").commit()
    commands, jobs = (HARMLESS, "python gen.py && pytest -q", "npm run build"), {}
    for repo in (gated.planned(), plain.planned()):
        for command in commands:
            jobs[repo, command], jobs[repo, command, "after"] = around(repo, command)
    took = interleaved(jobs, 60)
    for command in commands:
        ratio = took[gated, command][0] / took[plain, command][0]
        figure = f"{ratio:.2f} of the time with no `run` gates"
        row(f"before `{command}`", figure, 1.05, ratio <= 1.05, milliseconds(took[gated, command]))


def large_trees(folder):
    jobs = {"bare": job(BARE, Repo(folder))}
    for count in (10, 10_000, 100_000):
        files = {f"src/{number // 100}/{number}.py": str(number % 100) for number in range(count)}
        repo = Repo(folder / str(count)).set_up(files)
        repo.sh("sleep 1; git status")  # lets git's index settle, as it has in a tree that is in use
        jobs[count, "before"], jobs[count, "after"] = around(repo.do("begin t"), "python gen.py")
    took = interleaved(jobs, 20)
    extra = max(took[10_000, when][0] - took[10, when][0] for when in ("before", "after")) / took["bare"][0]
    row(
        "a Bash hook, gate shut, 10,000 files",
        f"{extra:.1f} bare starts more than with 10",
        5,
        extra <= 5,
        milliseconds(took[10_000, "after"]),
    )
    slowest = took[100_000, "after"]
    row(
        "the same, 100,000 files",
        f"{slowest[1] / 5:.2f} of the host's timeout",
        1,
        slowest[1] < 5,
        milliseconds(slowest),
    )


def other_hosts(folder):
    jobs = {}
    for name, dialect in DIALECTS.items():
        agent, hook = Hosted(folder / name / "project").gated_for(name).with_plan(), [*HOOK, "--host", name]
        tools = {"write": dialect.write(f"{agent.path}/app.py", "x\n"), "shell": dialect.shell(HARMLESS)}
        for kind, tool in tools.items():
            jobs[name, kind] = _anew(hook, agent, partial(agent.event, 0, tool))
        after = partial(agent.event, 1, tools["shell"])
        jobs[name, "after"] = _anew(
            hook, agent, lambda use, d=dialect, after=after: d.result(after(use), "", 0)
        )
    took = interleaved(jobs, 60)
    for name in list(DIALECTS)[1:]:
        ratios = [took[name, kind][0] / took["claude", kind][0] for kind in ("write", "shell", "after")]
        figure = f"{', '.join(f'{ratio:.2f}' for ratio in ratios)} of Claude Code's"
        work = f"{hosts.named(name).title}: an allowed write, before a shell call, after it"
        row(work, figure, 1.1, max(ratios) <= 1.1, milliseconds(took[name, "write"]))


def _anew(command, repo, payload):
    """A job whose nth run is of the nth call."""
    uses = itertools.count()
    return lambda: job(command, repo, payload(next(uses)), as_it_is=True)()
