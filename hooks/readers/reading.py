"""What readers share: the output that they are given, and the result that they give."""

from __future__ import annotations

import os
import re

from phasegate.events.event import digest
from phasegate.hooks.bash.programs import FILE_TOOLS
from phasegate.hooks.bash.step import NAVIGATION, Step, has, options
from phasegate.hooks.bash.words import UNKNOWN, paths
from phasegate.hooks.call import Outcome
from phasegate.statemachine import disk
from phasegate.statemachine.masking import masked_line, without_secrets
from phasegate.statemachine.shapes import Part

HEAD = 256 * 1024
TAIL = 2 * 2**20
"""Of a longer output, only the first and the last bytes are read: that is where results are printed."""
_PRINTERS = "cat tail head tee grep egrep rg sed awk tr cut less more sort".split()
INFALLIBLE = (*NAVIGATION, "echo", "printf", "tail", "tee", "cat")
"""Steps that a command's failure is not put down to."""
FAILED_BUILD = r"^(?:make(?:\[\d+\])?: \*\*\* .*Error \d+$|npm (?:ERR!|error) )"
_RESULT_WORDS = r"(?i)passed|100%|satisfiable|optimum|models|answer"


Counts = dict[str, int]
"""Of the tests that `passed`, `failed`, were `skipped`, or had `errors`."""


class Reading:
    """The result of a run: `pass`, `fail` or `inconclusive`."""

    def __init__(
        self,
        verdict: str,
        counts: Counts | None = None,
        error_type: str | None = None,
        why: str | None = None,
    ) -> None:
        self.verdict = verdict
        self.counts = counts and {**counts, **{key: counts.get(key, 0) for key in ("failed", "errors")}}
        self.error_type = error_type
        self.why = why  # for an inconclusive one
        self.scope: list[Part] = []
        self.outside_fault: str | None = None  # what a report shows to have gone wrong outside any test


def inconclusive(why: str, counts: Counts | None = None) -> Reading:
    return Reading("inconclusive", counts, why=why)


def has_failures(counts: Counts | None) -> bool:
    return bool(counts and (counts["failed"] or counts["errors"]))


class Ending:
    """How some runs ended, as far as the whole command's outcome can be put down to them."""

    def __init__(self, runs: list[Step], steps: list[Step], outcome: Outcome) -> None:
        self.runs = runs
        self.others = [step for step in steps if step not in runs]
        self.later = steps[steps.index(runs[-1]) + 1 :]
        self.surely_ran = len(runs) == 1 and all(step.name in NAVIGATION for step in self.others)

        self.whole_exit_code = outcome.exit_code
        self.exit_code = outcome.exit_code if runs[-1].role.decides else None  # the last run's, if it ran
        self.all_succeeded = outcome.exit_code == 0 and all(run.role.proves for run in runs)
        is_waited_for = all(run.role.waited for run in runs)
        self.unfinished = outcome.unfinished or (None if is_waited_for else "it ran in the background")
        is_timed = any("timeout" in run.wrappers for run in runs)
        self.may_be_cut_short = is_timed and not self.all_succeeded and self.exit_code is None

        self.text, self.has_end = _output(outcome)
        self.is_own_text = _shows_only_runs(runs, self.others)


def is_runner(step: Step) -> bool:
    """Whether it may be a test runner, as no file tool is."""
    return step.name not in (*FILE_TOOLS, "phasegate")


def part(step: Step, operands: list[str], filters: list[str], root: str) -> Part | None:
    """What a run took in, or None if all of it lies outside the project."""
    if step.cwd is None or any(UNKNOWN in word for word in operands):
        return {"paths": [], "filters": ["unknown"], "size": 0}
    found = set()
    for word in operands or ["."]:
        file, separator, node = word.partition("::")
        tests = [short_digest(name) for name in re.split(r"::|\[", node) if name]
        for path in paths(file if separator else word, step.cwd):
            inside = disk.relative(os.path.realpath(path), root)
            if inside is None and disk.relative(root, os.path.realpath(path)) is not None:
                inside = ""  # a folder above the project
            if inside and not os.path.exists(path):
                inside = short_digest(inside)  # it may be an unknown option's value, and a secret
            if inside is not None:
                found.add("/".join([inside, *tests]))
    if not found:
        return None
    if step.launcher:  # which may leave tests out
        filters = [*filters, " ".join(step.launcher)]
    return {"paths": sorted(found), "filters": sorted(set(map(short_digest, filters))), "size": 0}


def short_digest(word: str) -> str:
    """What a scope keeps in place of a word, since an option's value may be a secret."""
    return digest(word)[:12]


def _shows_only_runs(runs: list[Step], others: list[Step]) -> bool:
    """Whether the output holds the results of these runs, and nothing that could pass for one."""
    if any(run.repeats for run in runs):  # there is no telling whether all results are here
        return False
    logs = {word for run in runs for word in run.outputs if word != os.devnull}
    tees = [step for step in others if step.name == "tee" and step.source in runs]
    logs |= {word for tee in tees for word in tee.arguments}
    prints_a_log = any(logs & set(step.arguments) for step in others if step.name in _PRINTERS)
    is_shown = prints_a_log or all(run.role.seen for run in runs)
    return is_shown and not any(_may_imitate(step, logs) for step in others)


def _may_imitate(step: Step, logs: set[str]) -> bool:
    """Whether a step that is no run could print what looks like a run's result, or alter a real one."""
    if step.name in ("echo", "printf"):
        text = " ".join(step.arguments)
        return step.role.seen and bool(re.search(_RESULT_WORDS, text) and re.search(r"\d|SAT|OPT", text))
    if step.name not in _PRINTERS:
        return bool(re.search(r"\d+ passed|SATISFIABLE", step.input_text))
    valued = "-e -A -B -C -m" if "grep" in step.name else "-n -c -e -A -B -C -m"
    found, operands = options(step.arguments, valued)
    takes_script = step.name in ("grep", "egrep", "rg", "sed", "awk") and "-e" not in found
    files = set() if step.name == "tee" else set(operands[takes_script:]) - logs - {"-"}
    rewrites = step.name in ("awk", "tr", "cut") or has(found, "-o --only-matching")
    rewrites = rewrites or (step.name == "sed" and not re.fullmatch(r"[\d,$]+p", "".join(operands[:1])))
    clips = step.name == "tail" and "-c" in found
    return step.role.seen and bool(files or rewrites or clips or step.input_file or step.stdin is not None)


def _output(outcome: Outcome) -> tuple[str, bool]:
    """The output without its colours, and whether it runs to its real end."""
    text, has_end = outcome.text, outcome.has_end
    if outcome.file and os.path.isfile(outcome.file):
        with open(outcome.file, "rb") as file:
            content = file.read(HEAD)
            if (size := os.fstat(file.fileno()).st_size) > HEAD + TAIL:
                file.seek(size - TAIL)
                content += b"\n...\n..."
            text, has_end = (content + file.read(TAIL)).decode(errors="replace"), True
    elif len(text) > HEAD + TAIL:
        text = f"{text[:HEAD]}\n...\n...{text[-TAIL:]}"
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text).replace("\r\n", "\n").replace("\r", "\n"), has_end


# What is kept of the output.

FAILING_LINES, LAST_LINES, LINE_LENGTH = 25, 12, 240
GAP = "⋮"
_FAILING = (
    r"^(?:E {2,}|not ok\b|\s*[✗✕×●] )|\b(?:FAIL(?:ED|URE)?|ERROR|\w*Error|panic(?:ked)?)\b|\berror[:\[]"
)


def excerpt(outcome: Outcome, has_failed: bool) -> str:
    """The lines that a reviewer wants: those that tell of a failure, and the last."""
    text, has_end = _output(outcome)
    lines = [line.rstrip()[: LINE_LENGTH * 4] for line in without_secrets(text).split("\n") if line.strip()]
    last = range(max(0, len(lines) - LAST_LINES), len(lines))
    is_failing = re.compile(_FAILING).search
    failing = [at for at in range(last.start) if is_failing(lines[at])] if has_failed else []
    kept, following = [], 0
    for at in (*failing[:FAILING_LINES], *last):
        line = masked_line(lines[at])
        kept += [GAP] * (at > following) + [line if len(line) <= LINE_LENGTH else f"{line[:LINE_LENGTH]}…"]
        following = at + 1
    return "\n".join(kept + [GAP] * bool(kept and not has_end))
