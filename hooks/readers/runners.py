"""The runners behind a JUnit report: how they ended, which the report may not say, and how wide they were."""

from __future__ import annotations

import os
import re
from itertools import pairwise

from phasegate.hooks.bash.script import Script
from phasegate.hooks.bash.step import Step
from phasegate.hooks.bash.words import paths
from phasegate.hooks.call import Outcome
from phasegate.hooks.readers import pytest
from phasegate.hooks.readers.pinned import Pinned, job
from phasegate.hooks.readers.reading import FAILED_BUILD, INFALLIBLE, Ending, short_digest
from phasegate.statemachine import disk
from phasegate.statemachine.evidence.commands import CONVERTER, likely_tests
from phasegate.statemachine.masking import HIDDEN, masked_command
from phasegate.statemachine.shapes import Part

_THE_RUN = "run"
"""In a scope, stands for a failure that belongs to no test case."""
_CUT_SHORT = (124, 126, 127, 129, 130, 137, 141, 143)
"""The exit codes of `timeout`, of a program that could not start, and of one that was told to stop."""
_SUMMARY = r"(?m)^Test Suites: .*|^ Test Files  .*\n +Tests  .*(?:\n +Errors  .*)?"  # jest's and vitest's
_OUTSIDE_CASES = (
    r"(?m)^ +● Test suite failed to run$|^Jest: .*threshold|^Vitest caught \d+ unhandled error"
    r"|^ +Errors  [1-9]\d* errors?$|^ERROR: Coverage |^FAIL Required test coverage"
)
_FAILED = (
    rf"{_OUTSIDE_CASES}|{FAILED_BUILD}|^ ?FAIL(?:$|\t| +\S+\.\w)|^ *--- FAIL: |^  [1-9]\d* failing$|^[ℹ#] fail [1-9]"
    r"|^Tests: +[1-9]\d* failed|^\[INFO\] BUILD FAILURE$|^BUILD FAILED\b|^(?:FAILED|ERROR) \S+\.py\b"
)
_HARMLESS = (
    r"-[qvsxB]+|--(?:quiet|verbose|silent|ci|(?:no-)?colors?|runInBand|tb)(?:=.*)?|-count=1|-j\d*|--|\.|\./\.\.\."
    r"|--[\w-]*(?:junit|reporter|outputFile).*|run|clean|default|spec|stdout|(?:\w+-)?junit(?:-\w+)?"
)
"""Words that neither leave a test out nor bring one in."""
_SELECTING = (
    r"[^-].*|(?:-[tkg]|-run|-Dtest|--grep|--tests|--shard|--deselect|--ignore"
    r"|--test-?(?:[Nn]ame|Path)-?[Pp]atterns?)(?:=.*)?"
)
"""Words that pick tests. A run with none of them is the widest."""


class Runners:
    """The steps that wrote these reports."""

    def __init__(
        self, runners: list[Step], script: Script, outcome: Outcome, files: list[str], pinned: Pinned | None
    ) -> None:
        self._first_report, self._is_pinned = files[0], bool(pinned)
        self._reports = reports = set(map(os.path.realpath, files))
        converter = next((step for step in runners if _converts(step, script.certain, reports)), None)
        source = converter and _origin(converter, script.certain)
        self._runners = [source] if source and source in runners else runners
        ending = Ending([*self._runners, converter] if converter else runners, script.certain, outcome)
        self.unfinished = ending.unfinished
        code = pinned.exit_code(outcome) if pinned else None
        code = _exit_code(ending) if code is None else code
        stopped = code in _CUT_SHORT or _pytest_stopped(ending, code)
        is_proved = ending.all_succeeded or (code == 0 and not (pinned and pinned.hides))
        self.succeeded = is_proved  # by the exit code
        # A test may print anything. Against exit code 0, only the runner's last word is believed.
        summaries = re.findall(_SUMMARY, ending.text) if ending.is_own_text or not is_proved else []
        self.failed = bool(
            (code and not stopped)
            or re.search(r"\d (?:failed|error)", "".join(summaries[-1:]))
            or (not is_proved and not stopped and re.search(_FAILED, ending.text))
        )
        self.failed_outside_cases = bool(re.search(_OUTSIDE_CASES, ending.text))
        self.doubt: str | None = None  # why a report with no failure in it is not enough
        if stopped:
            self.doubt = "it was cut short"
        elif converter and source not in runners and not pinned:
            self.doubt = "the report was not made from the whole output of a run in this command"
        elif code is None and (not converter or any("timeout" in step.wrappers for step in self._runners)):
            self.doubt = f"its exit code was hidden by {outcome.hider}, and a report may leave failures out"

    def part(self, root: str, size: int) -> Part:
        """The run as a whole: `paths` holds what a later run must repeat, and `filters` what it may."""
        needed, allowed = [], []
        runners = [] if self._is_pinned else self._runners
        tests = likely_tests({at: " ".join(step.argv) for at, step in enumerate(runners)}, self._first_report)
        for at, step in enumerate(runners):
            name, tasks = job(step)
            secret = _secrets(step.arguments)
            words = [
                word
                for word in step.arguments
                if not re.fullmatch(_HARMLESS, word) or _is_test_path(word, step)
                if word not in (*tasks, *secret) and os.path.basename(word) != name
                if not _names(word, step, self._reports)
            ]
            picks = [word for word in words if re.fullmatch(_SELECTING, word, re.S)]
            needed += [word for word in words if word not in picks and at in tests]
            allowed += [word for word in words if word not in picks and not word.startswith("--cov")]
            # The picks count as one, since a part of them may take in less.
            allowed += [" ".join([name, *tasks]), " ".join(sorted(picks)), *secret]
            allowed += [f"{key}={value}" for key, value in step.env.items() if "JUNIT" not in key]
            folder = disk.way_to(os.path.realpath(step.cwd or os.devnull), root)
            allowed += [] if folder == "." else [f"cd {folder}"]
        return {"paths": [_THE_RUN, *_digests(needed)], "filters": _digests(allowed), "size": size}


def feeder(step: Step) -> Step | None:
    """The step whose whole output is piped to this one."""
    source = step.source
    while source and source.source and (source.name == "tee" or source.argv == ["cat"]):
        source = source.source
    return None if step.name == "cat" and step.arguments else source


def _converts(step: Step, steps: list[Step], reports: set[str]) -> bool:
    """Whether it makes the report out of another program's output, as `go-junit-report` does."""
    if re.search(CONVERTER, step.name):
        return True
    tees = [each for each in steps if each.name == "tee" and each.source is step]
    words = [*step.outputs, *step.arguments, *(word for tee in tees for word in tee.arguments)]
    source = feeder(step)
    is_fed = source and source.name not in ("yes", "echo", "printf")  # those only answer a runner's questions
    return bool(is_fed) and any(_names(word, step, reports) for word in words)


def _origin(converter: Step, steps: list[Step]) -> Step | None:
    """The step whose output it is given, by a pipe or through a file."""
    source = feeder(converter)
    if source and source.name != "cat":
        return source
    reader = source or converter
    files = [reader.input_file, *reader.arguments]
    for step in reversed(steps[: steps.index(reader)]):
        if step.name == "tee" and any(word in files for word in step.arguments):
            return feeder(step)
        if step.overwrites and step.overwrites in files:
            return step
    return None


def _exit_code(ending: Ending) -> int | None:
    """The runners' own, where the command's tells. They did run, as the report is new."""
    if not ending.whole_exit_code:
        return 0 if ending.all_succeeded else None
    reaches = any(run.role.proves or run.role.decides for run in ending.runs)
    rivals = [step for step in ending.later if step.role.proves or step.role.decides]
    return ending.whole_exit_code if reaches and all(step.name in INFALLIBLE for step in rivals) else None


def _pytest_stopped(ending: Ending, code: int | None) -> bool:
    was_interrupted = code != 0 and re.search(r"(?m)^!+ KeyboardInterrupt", ending.text)
    return bool(was_interrupted) or (code in (4, 5) and all(map(pytest.is_run, ending.runs)))


def _names(word: str, step: Step, reports: set[str]) -> bool:
    return not reports.isdisjoint(map(os.path.realpath, paths(word.rpartition("=")[2], step.cwd)))


def _is_test_path(word: str, step: Step) -> bool:
    """Whether a word that looks harmless is a file or a folder, such as `reporter.test.js`."""
    return word != "." and any(map(os.path.exists, paths(word, step.cwd)))


def _secrets(words: list[str]) -> list[str]:
    """Those that the log leaves out, with their options. Nobody can be asked to repeat them."""
    found = [word for word in words if HIDDEN in masked_command(f" {word}")]
    for option, value in pairwise(words):
        is_option = option.startswith("-") and option not in found
        if is_option and masked_command(f" {option} {value}").endswith(f" {HIDDEN}"):
            found += [option, value]
    return found


def _digests(words: list[str]) -> list[str]:
    return sorted({short_digest(word) for word in words if word})
