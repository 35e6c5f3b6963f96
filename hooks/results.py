"""Which evidence a command line gives, and with what result."""

from __future__ import annotations

import os
import time

from hooks.readers import clingo, command, junit, pytest
from hooks.readers.reading import Ending, Reading
from hooks.shell import programs
from hooks.shell.step import NAVIGATION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hooks.call import Outcome
    from hooks.shell.script import Script
    from hooks.shell.step import Step
    from statemachine.shapes import EvidenceSpec, Json, Run

READERS = {"pytest": pytest, "clingo": clingo}
"""Readers that know their program by its name. Each has `is_run`, `scope`, `read` and `read_bare`."""
_NO_TEST_RUNNERS = (*NAVIGATION, *programs.READERS, *programs.PROGRAMS, "git", "phasegate")


def runs_of(spec: EvidenceSpec, script: Script, root: str) -> list[Step]:
    """The steps that may give this evidence."""
    if "command" in spec:
        found = command.runs(spec["command"], script, root)
    elif reader := READERS.get(spec["reader"]):
        found = [step for step in script.direct if reader.is_run(step) and reader.scope(step, root)]
    else:
        found = [step for step in script.direct if step.name not in _NO_TEST_RUNNERS]
    return [step for step in found if "phasegate" not in step.wrappers]  # `phasegate run` records for itself


def read(
    spec: EvidenceSpec, script: Script, outcome: Outcome, root: str, start: Json, earlier: list[Run]
) -> Reading | None:
    """The result, or None if the command was no run of this evidence. `start` is from `starting_point`."""
    runs = runs_of(spec, script, root)
    if not runs:
        return None
    ending = Ending(runs, script.direct, outcome)
    if "path" in spec:
        report = os.path.join(root, spec["path"])
        if _was_written(report, script, outcome, start):
            failing = {
                case
                for run in earlier
                if run["verdict"] == "fail"
                for p in run["scope"]
                for case in p["paths"]
            }
            return junit.read(ending, report, failing)
        if "command" not in spec:
            return None
        failed = command.read(ending, script.text.strip() == spec["command"]).verdict == "fail"
        reading = Reading("fail") if failed else Reading("inconclusive", why="it wrote no report")
    elif "reader" in spec and (len(runs) == 1 or "command" not in spec):
        reading = READERS[spec["reader"]].read(ending)
    else:
        reading = command.read(ending, script.text.strip() == spec["command"])
    if "command" in spec:
        reading.scope = [{"paths": [], "filters": [], "size": 0}]
    else:
        reading.scope = [READERS[spec["reader"]].scope(run, root) for run in runs]
    return reading


def _was_written(report: str, script: Script, outcome: Outcome, start: Json) -> bool:
    """Whether a test runner in this command wrote the report."""
    now = junit.mark(report)
    for step in script.direct:
        written = (os.path.realpath(c.path) for c in programs.changes(step) if not c.deletes)
        if step.name in _NO_TEST_RUNNERS and os.path.realpath(report) in written:
            return False
    if "reports" in start:
        return now is not None and now != start["reports"].get(report)
    return (
        now is not None and outcome.seconds is not None and now[0] / 1e9 >= time.time() - outcome.seconds - 1
    )
