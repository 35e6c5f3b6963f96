"""What one feature costs besides the work, for an agent that does just what it is told."""

import re

from benchmarks.hook import HOOK, write
from benchmarks.timing import interleaved, job, milliseconds, row
from tests.flow import PLAN, Flow

PUSH = "git push -q origin feature"


def ceremony(folder):
    plays = {
        "`init --manual`": ("plan-build", None),
        "`init`, with a plan file": ("auto", None),
        "`init`, in plan mode": ("auto", lambda flow: flow.dialog()),
        "`init`, with `/phasegate:small`": ("auto", lambda flow: flow.types("small fix a typo")),
    }
    for number, (name, (preset, opening)) in enumerate(plays.items()):
        flow = Flow(folder / f"ceremony-{number}/project").ready(preset=preset)
        if opening:
            opening(flow)
        calls = _to_the_push(flow)
        answers = sum(event["actor"]["kind"] == "human" for event in flow.events())
        assert flow.verify(base="origin/main")["verified"]
        figure = f"{calls} phasegate calls, {answers} answers"
        if preset == "auto":
            row(f"a feature under {name}", figure, "0 and 2", (calls, answers) == (0, 2))
        else:
            print(f"| a feature under {name} | {figure} | | | |")


def _to_the_push(flow):
    """Returns how often the agent ran phasegate."""
    calls = 0
    for _ in range(30):
        status = flow.status()
        step, checkpoints = status["next"], status["checkpoints"]
        if status["previous"] and not step["command"].startswith("git "):
            assert not flow.bash(PUSH).denial
            return calls
        if step["who"] == "human":
            flow.types("approve")
            continue
        if checkpoints["plan"]["status"] != "approved":
            flow.writes("PLAN.md", PLAN)
        elif flow.read("app.py") != "x = 2\n":
            flow.writes("app.py", "x = 2\n")
        for command in re.findall("`(.*?)`", step["implied"]) if "implied" in step else [step["command"]]:
            calls += command.startswith("phasegate")
            flow.bash(command)
        flow.stops()
    raise AssertionError("The work never ended.")


def implied_steps(folder):
    auto = Flow(folder / "implied/project").ready().with_plan()
    manual = Flow(folder / "manual/project").ready(preset="plan-build").planned()
    jobs = {
        name: job(HOOK, repo, write(repo, "app.py"))
        for name, repo in {"auto": auto, "manual": manual}.items()
    }
    took = interleaved({**jobs, "line": job(["phasegate", "status", "--line"], auto)}, 40)
    for name, work in {"auto": "an allowed Write under `init`", "line": "`status --line`"}.items():
        ratio = took[name][0] / took["manual"][0]
        row(
            work, f"{ratio:.2f} of that Write under `plan-build`", 1.1, ratio <= 1.1, milliseconds(took[name])
        )
