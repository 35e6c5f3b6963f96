"""A pinned command: that command alone counts, by its exit code."""

from __future__ import annotations

import os
import re

from hooks.readers import pytest
from hooks.readers.reading import Ending, Reading, inconclusive
from hooks.shell.script import Script
from hooks.shell.step import Step

_TRANSPARENT = {"timeout", "time", "nice", "nohup", "stdbuf", "command", "env", "bash", "sh", "phasegate"}
"""Wrappers that change nothing about what runs."""
_FAILURE_SHOWN = r"(?m)^(?:make(?:\[\d+\])?: \*\*\* .*Error \d+$|npm (?:ERR!|error) )"


def runs(pinned: str, script: Script, root: str) -> list[Step]:
    """The steps that are the pinned command's own, run from the root, with nothing added."""
    wanted = [step for step in Script(pinned, root).direct if step.argv]
    steps = [step for step in script.direct if step.argv]
    for at in reversed(range(len(steps) - len(wanted) + 1) if wanted else []):
        found = steps[at : at + len(wanted)]
        if all(_is_same(step, model) for step, model in zip(found, wanted, strict=True)):
            # The pinned command may hide its own parts' exit codes: that is its author's choice.
            deciding = [step for step, model in zip(found, wanted, strict=True) if model.role.proves]
            return deciding or (found if script.text.strip() == pinned else [])
    return []


def read(ending: Ending, is_whole: bool) -> Reading:
    """`is_whole` says that the command line was the pinned command and nothing else."""
    code = ending.exit_code
    tests = pytest.read(ending) if all(map(pytest.is_run, ending.runs)) else None
    shown = pytest.counts_in(ending.text)
    if ending.unfinished:
        return inconclusive(ending.unfinished)
    if ending.all_succeeded or (is_whole and ending.whole_exit_code == 0):
        if tests and tests.verdict != "pass" and (tests.counts or ending.is_own_text):
            return tests
        if shown and not shown["passed"]:
            return inconclusive("no test passed", shown)
        return Reading("pass", shown if shown and not shown["failed"] + shown["errors"] else None)
    code = ending.whole_exit_code if is_whole else code if ending.surely_ran else None
    if code and (code in (124, 126, 127) or code > 128):
        return inconclusive("it could not start, or was cut short", shown)
    if code or re.search(_FAILURE_SHOWN, ending.text) or (shown and shown["failed"] + shown["errors"]):
        return Reading("fail", shown)
    return tests or inconclusive("its exit code was hidden by the rest of the command", shown)


def _is_same(step: Step, model: Step) -> bool:
    return (
        step.argv == model.argv
        and step.env == model.env
        and set(step.wrappers) - _TRANSPARENT == set(model.wrappers) - _TRANSPARENT
        and os.path.realpath(step.cwd or os.devnull) == os.path.realpath(model.cwd or "")
    )
