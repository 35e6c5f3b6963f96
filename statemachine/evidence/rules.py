"""What the recorded runs add up to. Evidence guards `submit` and `approve`; it never moves a status."""

from __future__ import annotations

from typing import TYPE_CHECKING

from phasegate.events.errors import InvalidEventError
from phasegate.events.event import Event
from phasegate.statemachine.patterns import under
from phasegate.statemachine.state import expects_failure, update_checkpoint

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import EvidenceSpec, Json, Part, Run, State

READERS = {"pytest": "pytest", "clingo": "clingo FILES", "junit": "TEST_COMMAND"}
"""Each is a module of `hooks/readers/`. Beside it stands the usual command, placeholders in capitals."""
_MOST_RUNS = 24


def objections(state: State, name: str) -> dict[str, str]:
    """What a checkpoint's evidence has against it, by the evidence's name."""
    checkpoint, specs = state["checkpoints"][name], state["workflow"]["checkpoints"][name]["evidence"]
    found = {
        key: objection(specs[key], checkpoint["runs"].get(key, []), checkpoint["content"]) for key in specs
    }
    return {key: why for key, why in found.items() if why}


def objection(spec: EvidenceSpec, runs: list[Run], content: str | None) -> str | None:
    """Why this evidence stops a submission, if it does: `failed`, `passed`, `missing`, `inconclusive` or `stale`."""
    run, unwanted = standing(runs, content), "pass" if expects_failure(spec) else "fail"
    if run and run["verdict"] == unwanted and is_fresh(run, content):
        return f"{unwanted}ed"
    if not spec.get("required", True):
        return None
    if not run or not run["command"]:
        return "missing"
    if run["verdict"] == "inconclusive":
        return "inconclusive"
    return None if is_fresh(run, content) else "stale"


def standing(runs: list[Run], content: str | None) -> Run | None:
    """The run that speaks for files whose digest is `content`."""
    conclusive = [run for run in runs if _is_conclusive(run)]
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


def summaries(state: State, name: str) -> Json:
    """The same for each of a checkpoint's kinds of evidence that has a run."""
    checkpoint, specs = state["checkpoints"][name], state["workflow"]["checkpoints"][name]["evidence"]
    found = {key: summary(runs, checkpoint["content"]) for key, runs in checkpoint["runs"].items()}
    return {
        key: {**each, "expect": "fail"} if each and expects_failure(specs[key]) else each
        for key, each in found.items()
    }


# Recording a run.


def fold_run(state: State, event: Event) -> None:
    data = event["data"]
    name, checkpoint = data["name"], data["checkpoint"]
    if not state["session"] or name not in state["workflow"]["checkpoints"][checkpoint]["evidence"]:
        raise InvalidEventError("no open session asks for this evidence")
    counts = data["counts"] and {key: int(count) for key, count in data["counts"].items()}
    contradicted = data["verdict"] == "pass" and counts and (counts["failed"] or counts["errors"])
    if data["verdict"] not in ("pass", "fail", "inconclusive") or contradicted:
        raise InvalidEventError("its verdict does not fit its counts")
    if _contradicts_expectation(state, data, counts):
        raise InvalidEventError("its verdict does not fit its counts, as `expect: fail` has them judged")
    run: Run = {
        "verdict": data["verdict"],
        "command": data["command"] and str(data["command"]),
        "counts": counts,
        "error_type": data["error_type"],
        "why": data["why"],
        "content": data["content"] if data["command"] else None,
        "scope": data["scope"],
        "time": event["time"],
        "seq": event["seq"],
    }
    runs = state["checkpoints"][checkpoint]["runs"]
    update_checkpoint(state, checkpoint, runs={**runs, name: with_run(runs.get(name, []), run)})


def with_run(runs: list[Run], new: Run) -> list[Run]:
    """The runs still worth keeping, oldest first."""
    kept = [left for run in runs if (left := _left_of(run, new))]
    # No number of other runs pushes out a failure on the present content.
    old = [run for run in kept[:-_MOST_RUNS] if run["verdict"] == "fail" and run["content"] == new["content"]]
    return [*old, *kept[-_MOST_RUNS:], new]


def _left_of(run: Run, new: Run) -> Run | None:
    """What a new run leaves of an old one. A pass clears the failures that it ran again."""
    if not _is_conclusive(run):
        is_alike = not _is_conclusive(new) and (run["command"] is None) == (new["command"] is None)
        return None if is_alike else run
    if not _is_conclusive(new) or run["content"] != new["content"]:
        return run
    if run["verdict"] == "pass" or run["scope"] == new["scope"]:
        return None
    if new["verdict"] != "pass":
        return run
    left = [part for part in run["scope"] if not any(_covers(passed, part) for passed in new["scope"])]
    return {**run, "scope": left} if left else None


def _is_conclusive(run: Run) -> bool:
    return run["verdict"] != "inconclusive" and run["command"] is not None


def _covers(passed: Part, failed: Part) -> bool:
    return (
        set(passed["filters"]) <= set(failed["filters"])
        and passed["size"] >= failed["size"]
        and all(any(under(path, wider) for wider in passed["paths"]) for path in failed["paths"])
    )


# `expect: fail`: what meets it, and what the passing run that comes after it owes.

_SUITE = ("reader", "command", "dir", "path")


def has_failed_test(spec: EvidenceSpec, counts: dict[str, int] | None) -> bool:
    """pytest's errors are of tests that never ran. In a JUnit report, a test that threw is an error too."""
    if not counts:
        return False
    if "path" in spec:
        return bool(counts["failed"] + counts["errors"])
    return bool(counts["failed"] and not counts["errors"])


def expected_to_fail_in(state: State, name: str, key: str) -> list[str]:
    """The earlier checkpoints that expect this very evidence, under the same name, to fail."""
    definitions = state["workflow"]["checkpoints"]
    spec = definitions[name]["evidence"][key]
    return [
        each
        for each in definitions[name]["before"]
        if (other := definitions[each]["evidence"].get(key))
        and expects_failure(other)
        and all(other.get(part) == spec.get(part) for part in _SUITE)
        and not state["checkpoints"][each]["skipped"]
    ]


def shortfall(state: State, name: str, key: str, counts: dict[str, int] | None) -> tuple[str, int] | None:
    """A forerunner that ran more tests than now passed, and how many. Its files must be as they were then."""
    for each in expected_to_fail_in(state, name, key):
        checkpoint = state["checkpoints"][each]
        run = standing(checkpoint["runs"].get(key, []), checkpoint["content"])
        if run and run["verdict"] == "fail" and is_fresh(run, checkpoint["content"]):
            ran = sum((run["counts"] or {}).get(part, 0) for part in ("passed", "failed", "errors"))
            if ran > (counts or {}).get("passed", 0):
                return each, ran
    return None


def _contradicts_expectation(state: State, result: Json, counts: dict[str, int] | None) -> bool:
    """Whether a result claims a verdict that its counts do not bear out."""
    name, key = result["checkpoint"], result["name"]
    spec = state["workflow"]["checkpoints"][name]["evidence"][key]
    if not result["command"]:  # it counts for nothing
        return False
    if expects_failure(spec):
        return result["verdict"] == "fail" and not has_failed_test(spec, counts)
    return result["verdict"] == "pass" and bool(shortfall(state, name, key, counts))
