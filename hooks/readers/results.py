"""Which evidence a command line gives, and with what result."""

from __future__ import annotations

import os
import re
from importlib import import_module

from phasegate.hooks.bash.script import Script
from phasegate.hooks.bash.step import Step
from phasegate.hooks.call import Outcome
from phasegate.hooks.readers import junit, pytest
from phasegate.hooks.readers.pinned import Pinned, find_pinned, resembles
from phasegate.hooks.readers.reading import Ending, Reading, has_failures, inconclusive, is_runner
from phasegate.statemachine import disk
from phasegate.statemachine.evidence import rules as evidence_rules
from phasegate.statemachine.evidence.messages import CRASHED, NO_TEST, NOT_LOADED, NOT_SET_UP, WHY
from phasegate.statemachine.evidence.rules import has_failed_test
from phasegate.statemachine.home import is_in_another_tree
from phasegate.statemachine.shapes import EvidenceSpec, Json, Run
from phasegate.statemachine.state import expects_failure

READERS = {name: import_module(f"{__package__}.{name}") for name in evidence_rules.READERS if name != "junit"}
"""Those that know their program by its name."""


def runs_of(spec: EvidenceSpec, script: Script, root: str) -> list[Step]:
    """The steps that may give this evidence."""
    folder = _folder_of(spec, root)
    if "command" in spec:
        pinned = find_pinned(spec["command"], script, folder)
        found = pinned.steps if pinned else []
    elif spec["reader"] in READERS:
        found = _readers_runs(spec, script.direct, folder)
    else:
        found = list(filter(is_runner, script.certain))
    if "dir" in spec and "command" not in spec:
        found = [step for step in found if _runs_in(step, folder)]
    found = [step for step in found if not _runs_elsewhere(step, root)]
    own = [step for step in found if "phasegate" not in step.wrappers]  # `phasegate run` records for itself
    return own if own == found or "path" not in spec else []  # and a report may be its work


def read(
    spec: EvidenceSpec, script: Script, outcome: Outcome, root: str, start: Json, earlier: list[Run]
) -> Reading | None:
    """The result, or None if the command was no run of this evidence. `start` is from `starting_point`."""
    if not (runs := runs_of(spec, script, root)):
        return None
    runners = list(filter(is_runner, runs)) or runs
    pinned = find_pinned(spec["command"], script, _folder_of(spec, root)) if "command" in spec else None
    has_report = "path" in spec and not (pinned and pinned.inverts)
    if has_report and (files := junit.written(spec["path"], root, script, outcome, start)):
        reading = junit.read(files, runners, script, outcome, pinned=pinned, root=root, earlier=earlier)
    elif pinned:
        reading = _without_report(pinned, outcome) if has_report else _read_pinned(spec, pinned, outcome)
        reading.scope = [{"paths": [], "filters": [], "size": 0}]
    elif has_report:
        return None
    else:
        reader = READERS[spec["reader"]]
        reading = reader.read(Ending(runs, script.direct, outcome))
        reading.scope = [reader.scope(run, root) for run in runs]
    if expects_failure(spec):
        steps = script.certain if pinned or "path" in spec else script.direct
        return _if_a_test_failed(spec, reading, Ending(runners, steps, outcome))
    return reading


def near_misses(
    specs: list[tuple[str, EvidenceSpec]], script: Script, root: str
) -> list[tuple[str, EvidenceSpec]]:
    """Those whose pinned command this one resembles, and is not, and those that it ran outside their `dir`."""
    strict = [
        (key, spec, runs_of(spec, script, root)) for key, spec in specs if "command" in spec or "dir" in spec
    ]
    counted = [step for _, _, runs in strict for step in runs]
    others = [step for step in script.direct if step not in counted and "phasegate" not in step.wrappers]
    others = [step for step in others if not _runs_elsewhere(step, root)]
    folders = [_folder_of(spec, root) for _, spec, _ in strict if "dir" in spec]

    def is_missed(spec: EvidenceSpec) -> bool:
        steps, own = others, _folder_of(spec, root)
        if "dir" in spec:  # what runs in another one's folder was not meant for this
            steps = [s for s in steps if _runs_in(s, own) or not any(_runs_in(s, each) for each in folders)]
        if "command" in spec:
            return resembles(spec["command"], steps, root)
        return spec["reader"] in READERS and bool(_readers_runs(spec, steps, own))

    return [(key, spec) for key, spec, runs in strict if not runs and is_missed(spec)]


def _readers_runs(spec: EvidenceSpec, steps: list[Step], folder: str) -> list[Step]:
    reader = READERS[spec["reader"]]
    return [step for step in steps if reader.is_run(step) and reader.scope(step, folder)]


def _folder_of(spec: EvidenceSpec, root: str) -> str:
    """Where its command runs."""
    return os.path.realpath(os.path.join(root, spec["dir"])) if "dir" in spec else root


def _runs_in(step: Step, folder: str) -> bool:
    return step.cwd is not None and disk.relative(os.path.realpath(step.cwd), folder) is not None


def _runs_elsewhere(step: Step, root: str) -> bool:
    """In another working tree, it tests other files."""
    return bool(step.cwd and is_in_another_tree(step.cwd, root))


def _without_report(pinned: Pinned, outcome: Outcome) -> Reading:
    return Reading("fail") if pinned.read(outcome).verdict == "fail" else inconclusive("it wrote no report")


def _read_pinned(spec: EvidenceSpec, pinned: Pinned, outcome: Outcome) -> Reading:
    """A reader that is named beside the command judges it, unless the command asks for a failure."""
    reading, reader = pinned.read(outcome), READERS.get(spec.get("reader", ""))
    if not reader or pinned.inverts:
        return reading
    runs = pinned.deciding if len(pinned.deciding) == 1 else []
    if pinned.hides and not any(map(reader.is_run, runs)):
        runs = list(filter(reader.is_run, pinned.steps)) if reading.verdict != "fail" else []
    return reader.read(Ending(runs, pinned.script.certain, outcome)) if runs else reading


# `expect: fail`: telling a test that ran and failed from every other way in which a run goes wrong.

_CRASH = (
    r"(?m)^(?:!+ (?:KeyboardInterrupt|_pytest\.outcomes\.Exit|Exit:)|INTERNALERROR>)|Fatal Python error: "
    r"|^worker '\w+' crashed while running|^\[ERROR\] .*The forked VM terminated without properly saying goodbye"
    r"|Process 'Gradle Test Executor \d+' finished with non-zero|^Vitest caught \d+ unhandled error"
)
_LOADING = (
    r"(?m)^_+ ERROR collecting |^!+ Interrupted: \d+ errors? during collection|^ImportError while loading conftest"
    r"|^ +● Test suite failed to run$|^\[ERROR\] COMPILATION ERROR|Compilation failed[;.]|\[(?:build|setup) failed\]$"
)


def _if_a_test_failed(spec: EvidenceSpec, reading: Reading, ending: Ending) -> Reading:
    """The reading, which stays a failure only if a test ran and failed and nothing else went wrong."""
    if reading.verdict == "pass":
        return reading
    if cause := _cause(spec, reading, ending):
        return Reading("inconclusive", reading.counts, cause, WHY[cause])
    if reading.verdict == "fail" and (doubt := _doubt(spec, reading, ending)):
        return inconclusive(doubt, reading.counts)
    return reading


def _cause(spec: EvidenceSpec, reading: Reading, ending: Ending) -> str | None:
    counts, code = reading.counts, ending.exit_code
    if re.search(_LOADING, ending.text):
        return NOT_LOADED
    if reading.outside_fault:
        return reading.outside_fault
    if re.search(_CRASH, ending.text):
        return CRASHED
    if counts and counts["errors"] and "path" not in spec:
        return NOT_SET_UP
    if counts and not has_failures(counts):
        return NO_TEST if reading.verdict == "fail" or not counts["passed"] else None
    is_pytest = all(map(pytest.is_run, ending.runs))
    was_stopped = code and (code not in (1, 4, 5) if is_pytest else code == 124 or 128 < code < 160)
    return CRASHED if was_stopped and code not in (126, 127) else None


def _doubt(spec: EvidenceSpec, reading: Reading, ending: Ending) -> str | None:
    if ending.unfinished:
        return ending.unfinished
    if not has_failed_test(spec, reading.counts):
        return "it failed, but shows no count of failed tests"
    is_claimed = any(re.search(r"\d failed", step.input_text) for step in ending.others)
    if "path" not in spec and (is_claimed or not (ending.is_own_text and ending.has_end)):
        return "its output may be incomplete, or come from another part of the command"
    return None
