"""pytest: its summary counts only if it adds up, and nothing else could have printed it."""

from __future__ import annotations

import os
import re
from itertools import pairwise
from typing import NamedTuple

from phasegate.hooks.bash.step import Step, has, options
from phasegate.hooks.readers.reading import Counts, Ending, Reading, has_failures, inconclusive, part
from phasegate.statemachine.shapes import Part

_NEUTRAL_VALUED = (
    "-n --numprocesses --dist -r --tb --color --maxfail --durations --junitxml --junit-xml --capture --basetemp"
    " --cov-report --cov-fail-under --cov-config --log-level --log-cli-level --reruns --timeout --show-capture"
)
_NEUTRAL = (
    f"{_NEUTRAL_VALUED} -q --quiet -v --verbose -s -x --exitfirst -l --showlocals --cov --cov-branch --no-cov"
    " --no-header --no-summary --disable-warnings --ff --failed-first --nf --cache-clear --strict-markers"
).split()
"""Options that leave no test out. Any other may, so a run with one is narrower than a run without."""
_VALUED = (
    f"{_NEUTRAL_VALUED} -k -m -p -o -c -W --cov --deselect --ignore --ignore-glob --rootdir --override-ini"
)
_NO_RUN = "-h --help -V --version --fixtures --markers --cache-show"
_RUNS_NOTHING = "--collect-only --collectonly --co --setup-only --setup-plan"

_TALLY = r"\d{1,9} [a-z]+(?: [a-z]+)?"
_LINES = (
    r"(?m)^(?:(?:=+ )?(?P<tally>no tests ran|"
    + rf"{_TALLY}(?:, {_TALLY})*) in [\d.]+ ?s(?:econds)?(?: \([^)\n]*\))?(?: =+)? *$"
    r"|Results \([^)\n]*\):\n(?P<sugar>(?: +\S.*\n?)+)"
    r"|(?P<start>=+ test session starts =+$|Test session starts \()"
    r"|(?:collecting \.\.\. )?collected (?P<found>\d{1,9}) items?(?P<detail>.*))"
)
_FAILED = (
    r"(?m)^(?:FAILED|ERROR|SUBFAILED\S*) \S+\.py\b|^=+ (?:FAILURES|ERRORS) =+$|^\S+::\S+ (?:FAILED|ERROR)\b"
    r"|^(?:\S+ )?[.sxX]*+[FE][.sxXFE]*+ +\[ *\d+%\]$"
)
_CONDENSED = rf"(?m)^\W*Pytest: ({_TALLY}(?:, {_TALLY})*) *$"
_NOT_STARTED = r"No module named '?pytest|(?m:^\S*: .*cd: )"
_UNDER_COVERED = r"(?m)^(?:FAIL Required test coverage|ERROR: Coverage failure)"
_CUT_SHORT = r"(?m)^(?:!+ (?:KeyboardInterrupt|Interrupted|_pytest\.outcomes\.Exit|Exit:)|INTERNALERROR>)"


class Summary(NamedTuple):
    counts: Counts
    adds_up: bool  # to the tests that its session collected


def is_run(step: Step) -> bool:
    return step.name in ("pytest", "py.test", "pytest-3") and not has(_options(step), _NO_RUN)


def scope(step: Step, root: str) -> Part | None:
    words = [*{**os.environ, **step.env}.get("PYTEST_ADDOPTS", "").split(), *step.arguments]
    # `--cov` takes a value only if one follows.
    kept = [word for word, after in pairwise([*words, "-"]) if word != "--cov" or not after.startswith("-")]
    found, operands = options([word for word in kept if word != "no:cacheprovider"], _VALUED)
    neutral = [*_NEUTRAL, "-p"] if "no:cacheprovider" in words else _NEUTRAL
    filters = [f"{name}={value}" for name, value in found.items() if name not in neutral]
    if sum(word.startswith(("--ignore", "--deselect")) for word in words) > 1:  # `found` has only the last
        filters += words
    return part(step, operands, filters, root)


def read(ending: Ending) -> Reading:
    text, runs = ending.text, len(ending.runs)
    summaries = (_summaries(text) or _condensed(ending)) if ending.has_end else []
    if len(summaries) > runs:  # a test, or a hook at exit, printed one too
        failing = [each for each in summaries if has_failures(each.counts)]
        summaries = (summaries if ending.all_succeeded else failing or summaries)[-runs:]
    counts = _total(summaries)
    if ending.unfinished and not has_failures(counts):
        return inconclusive(ending.unfinished, counts)
    if has_failures(counts) and not ending.all_succeeded:
        return Reading("fail", counts)
    if any(has(_options(run), _RUNS_NOTHING) for run in ending.runs):
        return inconclusive("it ran no test", counts)
    started = ending.surely_ran or len(summaries) == runs
    if ending.exit_code == 1 and started and not re.search(_NOT_STARTED, text):
        return Reading("fail", counts)
    if not ending.all_succeeded and (
        re.search(_UNDER_COVERED, text) or (not counts and re.search(_FAILED, text))
    ):
        return Reading("fail", counts)
    if re.search(_CUT_SHORT, text) or (started and ending.exit_code not in (None, 0, 4, 5)):
        return inconclusive("it was cut short", counts)
    return _pass_if_shown(ending, summaries, counts)


def read_bare(text: str) -> Reading | None:
    """Text with no command behind it, read as loosely as the original hook did."""
    summaries = _summaries(text)
    if not summaries and not re.search(r"\d\s+(passed|failed)", text):
        return None
    counts = summaries[-1].counts if summaries else _counts(text)
    if has_failures(counts):
        return Reading("fail", counts)
    return Reading("pass", counts) if counts["passed"] else inconclusive("no test passed", counts)


def counts_in(text: str) -> Counts | None:
    """The counts of the sessions in some other program's output."""
    return _total(_summaries(text))


def _options(step: Step) -> dict[str, str]:
    return options(step.arguments, _VALUED)[0]


def _pass_if_shown(ending: Ending, summaries: list[Summary], counts: Counts | None) -> Reading:
    if not ending.has_end:
        return inconclusive("the end of its output was cut off")
    if not ending.is_own_text:
        return inconclusive("its output may be incomplete, or come from another part of the command", counts)
    if not counts:
        dots = re.findall(r"(?m)^([.sxX]+) +\[ *(\d+)%\]$", ending.text)
        finished = sum(share == "100" for _, share in dots) == len(ending.runs)
        is_silent = all(run.arguments.count("-q") > 1 or "-qq" in run.arguments for run in ending.runs)
        if ending.all_succeeded and is_silent and finished and any("." in marks for marks, _ in dots):
            return Reading("pass")
        return inconclusive("its summary is not in the output")
    adds_up = len(summaries) >= len(ending.runs) and all(each.adds_up for each in summaries)
    if not adds_up or has_failures(counts):
        return inconclusive("its summary does not account for the tests that it was to run", counts)
    if not counts["passed"]:
        return inconclusive("no test passed", counts)
    if _printed_by_a_test(ending, counts["passed"]):
        return inconclusive("it shows fewer tests passing than its summary claims", counts)
    if not ending.all_succeeded and re.search(_FAILED, ending.text):
        return inconclusive("its output shows failures that its summary does not", counts)
    if ending.exit_code in (4, 5) or (ending.may_be_cut_short and "100%]" not in ending.text):
        return inconclusive("it may have been cut short", counts)
    return Reading("pass", counts)


def _printed_by_a_test(ending: Ending, passed: int) -> bool:
    """With capture off and no header to count against, each passed test must at least have left its dot."""
    asked = map(_options, ending.runs)
    uncaptured = any("-s" in found or found.get("--capture") in ("no", "tee-sys") for found in asked)
    is_whole = ending.all_succeeded and "collected" not in ending.text
    return uncaptured and is_whole and re.sub(_LINES, "", ending.text).count(".") < passed


def _summaries(text: str) -> list[Summary]:
    """That of each outermost session."""
    found: list[Summary] = []
    sessions: list[int] = []  # how many tests each open session is to run
    inner = None
    for match in re.finditer(_LINES, text):
        if match["start"]:
            sessions.append(0)
        elif match["found"]:
            selected = re.search(r"(\d{1,9}) selected", match["detail"])
            sessions[-1:] = [int(selected[1] if selected else match["found"])]
        else:
            tally = match["tally"] or re.sub(r"(?m)^ +-.*", "", match["sugar"])
            expected = sessions.pop() if sessions else 0
            ran = sum(int(n) for n in re.findall(r"(\d{1,9}) (?:x?passed|x?failed|skipped|error)", tally))
            counts = _counts(tally)
            summary = Summary(counts, not expected or counts["passed"] <= expected <= ran)
            if sessions:
                inner = summary
            else:
                found.append(summary)
    # A session left open by a failing test's captured output must not hide the real summary.
    return found or ([inner] if inner and has_failures(inner.counts) else [])


def _condensed(ending: Ending) -> list[Summary]:
    """rtk prints a line of its own for the summary. It may leave errors out, so it needs the exit code."""
    tallies = re.findall(_CONDENSED, ending.text) if any("rtk" in r.wrappers for r in ending.runs) else []
    return [Summary(_counts(tally), ending.all_succeeded) for tally in tallies]


def _counts(tally: str) -> Counts:
    words = {"passed": "passed", "failed": "(?:subtests )?failed", "skipped": "skipped", "errors": "errors?"}
    return {
        key: sum(map(int, re.findall(rf"\b(\d{{1,9}})\s+{word}\b", tally))) for key, word in words.items()
    }


def _total(summaries: list[Summary]) -> Counts | None:
    if not summaries:
        return None
    return {key: sum(each.counts[key] for each in summaries) for key in summaries[0].counts}
