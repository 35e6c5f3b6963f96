"""What the recorded runs add up to. Evidence guards `submit` and `approve`; it never moves a status."""

from __future__ import annotations

from statemachine.model.patterns import under
from statemachine.wording.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from statemachine.model.shapes import EvidenceSpec, Json, Part, Run

KEPT = 24


def add(runs: list[Run], new: Run) -> list[Run]:
    """The runs still worth keeping, oldest first. A pass clears the failures that it ran again."""
    kept = []
    for run in runs:
        if not _conclusive(run):
            if not _conclusive(new) and (run["command"] is None) == (new["command"] is None):
                continue
        elif _conclusive(new) and run["content"] == new["content"]:
            if run["verdict"] == "pass" or run["scope"] == new["scope"]:
                continue
            if new["verdict"] == "pass":
                left = [part for part in run["scope"] if not any(_covers(p, part) for p in new["scope"])]
                if not left:
                    continue
                run = {**run, "scope": left}
        kept.append(run)
    # No number of other runs pushes out a failure on the present content.
    old = [run for run in kept[:-KEPT] if run["verdict"] == "fail" and run["content"] == new["content"]]
    return [*old, *kept[-KEPT:], new]


def standing(runs: list[Run], content: str | None) -> Run | None:
    """The run that speaks for files whose digest is `content`."""
    conclusive = [run for run in runs if _conclusive(run)]
    fresh = [run for run in conclusive if is_fresh(run, content)]
    failures = [run for run in fresh if run["verdict"] == "fail"]
    candidates = failures or fresh or conclusive or runs
    return candidates[-1] if candidates else None


def is_fresh(run: Run, content: str | None) -> bool:
    return content is not None and run["content"] == content


def summary(runs: list[Run], content: str | None) -> Json | None:
    """The standing run, as `status` shows it and a submission holds it."""
    run = standing(runs, content)
    if not run:
        return None
    return {
        "verdict": run["verdict"],
        "fresh": is_fresh(run, content),
        "counts": run["counts"],
        "error_type": run["error_type"],
        "command": run["command"],
        "time": run["time"],
    }


def objection(name: str, spec: EvidenceSpec, runs: list[Run], content: str | None) -> str | None:
    """Why this evidence stops a submission, and what to run, if it does."""
    run = standing(runs, content)
    behind = f"`{one_line(run['command'])}`" if run and run["command"] else ""
    if run and run["verdict"] == "fail" and is_fresh(run, content):
        why = f"{name} failed in {behind}. Fix that, then run"
    elif not spec.get("required", True):
        return None
    elif not run or not behind:
        why = f"{name} has no recorded run. Run"
    elif run["verdict"] == "inconclusive":
        why = f"{name} was inconclusive in {behind} ({run['why']}). Run"
    elif not is_fresh(run, content):
        why = f"{name} is stale: covered files changed since {behind} began. Run"
    else:
        return None
    command = rerun(spec, run)
    if "path" in spec and command.endswith(" TEST_COMMAND"):
        return f"{why} `{command}`, with the command that writes {one_line(spec['path'])}."
    if "***" in behind and "command" not in spec:
        return f"{why} `{command}`, adding what stood for *** if the tests need it."
    return f"{why} `{command}`."


def rerun(spec: EvidenceSpec, run: Run | None) -> str:
    """The surest command to get a new result, for anyone at the project's root."""
    from statemachine.wording import repeating  # noqa: PLC0415 - only wanted where evidence is lacking

    return repeating.under_run(spec.get("command") or repeating.command_for(spec, run))


def _conclusive(run: Run) -> bool:
    return run["verdict"] != "inconclusive" and run["command"] is not None


def _covers(passed: Part, failed: Part) -> bool:
    return (
        set(passed["filters"]) <= set(failed["filters"])
        and passed["size"] >= failed["size"]
        and all(any(under(path, wider) for wider in passed["paths"]) for path in failed["paths"])
    )
