"""The hook against the nearest Python peer, and against a bare interpreter."""

import itertools
import re
from functools import partial

from benchmarks.timing import BARE, around, interleaved, job, milliseconds, row
from phasegate.hooks import hosts
from tests.dialects import DIALECTS, Hosted
from tests.support import Repo

FILES = {"src/app.py": "x = 1\n", "tests/test_app.py": "def test_a(): pass\n"}
HOOK, PEER = ["phasegate-hook"], ["prusik", "gate", "pre-tool"]
HARMLESS = "ls -la src && git status --short"
CHECKS = """
checks:
  parses: {files: "*.sh", command: "sh tools/parse.sh {file}"}
  no-keys: {files: "*.cfg", forbid: PRIVATE KEY}
"""


def write(repo, path):
    return repo.payload("PreToolUse", "Write", {"file_path": f"{repo.path}/{path}", "content": "x"})


def calls(folder):
    opened, shut = (
        Repo(folder / "open").set_up(FILES).planned(),
        Repo(folder / "shut").set_up(FILES).do("begin t"),
    )
    idle, testing = (
        Repo(folder / "idle").set_up(FILES),
        Repo(folder / "testing").set_up(FILES, test="pytest -q").planned(),
    )
    peer = Repo(folder / "peer")
    peer.put(FILES)
    peer.sh("git init -q; git add -A; git commit -qm a; prusik init")
    jobs = {
        "bare": job(BARE, peer),
        "peer write": job(PEER, peer, write(peer, "src/app.py")),
        "an allowed gated Write": job(HOOK, opened, write(opened, "src/app.py")),
        "an ungated Write": job(HOOK, opened, write(opened, "PLAN.md")),
        "peer bash": job(PEER, peer, peer.payload("PreToolUse", "Bash", {"command": HARMLESS})),
    }
    for name, repo in {"gate open": opened, "gate shut": shut, "no session": idle}.items():
        jobs[f"before a harmless Bash call, {name}"], jobs[f"after it, {name}"] = around(repo, HARMLESS)
    jobs["before pytest"], jobs["reading a pytest result"] = around(testing, "pytest -q", "1 passed in 0.01s")
    took = interleaved(jobs, 60)
    assert len(opened.events("gate.allowed")) == len(testing.events("evidence")) == 62
    for_write, for_bash = (took[name][0] / took["bare"][0] for name in ("peer write", "peer bash"))
    starts = f"{for_write:.1f} and {for_bash:.1f} bare starts"
    print(
        f"| prusik, for a Write and a Bash call | {starts} | | | a bare start: {milliseconds(took['bare'])} |"
    )
    targets = {"an allowed gated Write": ("peer write", 0.6), "an ungated Write": ("bare", 3)}
    targets |= {name: ("peer bash", 0.75) for name in jobs if ", " in name} | {
        "reading a pytest result": ("peer bash", 1)
    }
    for name, (other, most) in targets.items():
        ratio, unit = took[name][0] / took[other][0], "bare starts" if other == "bare" else "of prusik"
        row(name, f"{ratio:.2f} {unit}", most, ratio <= most, milliseconds(took[name]))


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
    for name, check in {"a.sh": "`sh -n`", "a.cfg": "a `forbid` pattern"}.items():
        print(f"| one that is checked by {check} | {figures[name]} | | | {milliseconds(took[name])} |")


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
