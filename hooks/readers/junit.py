"""JUnit XML, which most test runners can write."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from xml.parsers import expat

from phasegate.hooks.bash import effects
from phasegate.hooks.bash.script import Script
from phasegate.hooks.bash.step import Step
from phasegate.hooks.call import Outcome
from phasegate.hooks.readers.pinned import Pinned
from phasegate.hooks.readers.reading import Reading, inconclusive, is_runner, short_digest
from phasegate.hooks.readers.runners import Runners, feeder
from phasegate.statemachine import disk, patterns, system
from phasegate.statemachine.evidence.messages import NOT_LOADED, NOT_SET_UP
from phasegate.statemachine.shapes import Json, Part, Run
from phasegate.statemachine.text import one_line

MOST_BYTES = 64 * 2**20
SECONDS = 2.0
_FAILURES_NAMED = 50
_EARLIER_TRIES = ("flakyFailure", "flakyError", "rerun")
"""Within a case, as Surefire and nextest write a retry. Gradle and gotestsum list each try as a case."""
_STAND_IN = (
    r'^$|^\[\w+ failed\]$|^(?:TestMain|Failure|initializationError)$|"(?:before|after) \w+" hook'
    r"|Test suite failed to run|^\S+\.[cm]?[jt]sx?$"
)
"""What runners call the case that they make up for a file which did not load. It never comes back to pass."""


def marks(path: str, root: str) -> dict[str, list[int]]:
    """The reports that lie there now, each with what changes when it is written."""
    found = {}
    for file in sorted(set(_found(root, path.split("/")))):
        with contextlib.suppress(OSError):
            status = system.status(file, follow=True)
            found[file] = [status.st_mtime_ns, status.st_ctime_ns, status.st_size]
    return found


def written(path: str, root: str, script: Script, outcome: Outcome, start: Json) -> list[str]:
    """The reports that the command's test runner wrote. None at all if a file tool had a hand in them."""
    now, before = marks(path, root), start.get("reports", {}).get(path)
    if before is not None:
        new = [file for file, mark in now.items() if mark != before.get(file)]
    elif outcome.seconds is not None:
        began = time.time() - outcome.seconds - 1
        new = [file for file, mark in now.items() if mark[0] / 1e9 >= began]
    else:
        return []
    return [] if not new or _were_handled(path, root, new, script) else new


def read(
    files: list[str],
    runs: list[Step],
    script: Script,
    outcome: Outcome,
    *,
    pinned: Pinned | None,
    root: str,
    earlier: list[Run],
) -> Reading:
    """What the reports and their runners add up to. Its scope tells which cases that failed earlier now passed."""
    runners = Runners(runs, script, outcome, files, pinned)
    if runners.unfinished:
        return inconclusive(runners.unfinished)
    failed_parts = [part for run in earlier if run["verdict"] == "fail" for part in run["scope"]]
    tally = Tally({case for part in failed_parts for case in part["paths"]})
    fault = tally.read(files)
    if runners.succeeded and not runners.failed:  # or else they may be two tests with one name
        tally.forgive_retries()
    has_failed = tally.claimed_failures or runners.failed
    counts, size = tally.counts, sum(tally.counts.values()) - tally.stand_ins
    counts = counts | ({"retried": tally.retried} if tally.retried else {})
    if fault and not has_failed:
        return inconclusive(fault)
    if fault:
        reading = Reading("fail")
        reading.scope = [runners.part(root, 0)]
    elif has_failed:
        reading = Reading("fail", counts)
        if tally.broken_fixtures:
            reading.outside_fault = NOT_SET_UP
        elif tally.stand_ins or tally.unloaded:
            reading.outside_fault = NOT_LOADED
        if tally.failed:
            reading.scope.append({"paths": tally.failed, "filters": [], "size": size})
        if not tally.failed or tally.stand_ins or runners.failed_outside_cases:
            # A narrower run may hold the very same cases, so only its command line tells it from a whole one.
            reading.scope.append(runners.part(root, size))
    elif doubt := runners.doubt if counts["passed"] else "no test passed":
        return inconclusive(doubt, counts)
    else:
        reading = Reading("pass", counts)
        cases: Part = {"paths": sorted(tally.passed), "filters": [], "size": size}
        reading.scope = [cases, runners.part(root, size)]
    return reading


class UnreadableError(Exception):
    """The report is not read to its end, for the reason given."""


class Tally:
    """Counts the test cases themselves, as the totals in attributes are optional and often wrong."""

    def __init__(self, wanted: set[str]) -> None:
        self.counts = dict.fromkeys(("passed", "failed", "skipped", "errors"), 0)
        self.claimed_failures = False
        self.failed: list[str] = []
        self.wanted, self.passed = wanted, set[str]()
        self.stand_ins = 0
        self.retried = 0  # the cases that passed, though not at the first try
        self._is_flaky = False  # the case says so of itself
        self._tries: Counter[str] = Counter()  # by case, this suite's failures that no pass has followed
        self._mended: list[int] = []  # for each case that failed and then passed, how often it failed
        self._claimed = self._flakes = (
            0  # the most failures that a suite claims, and those within passing cases
        )
        self.broken_fixtures = self.unloaded = False
        self._case, self._outcome, self._depth = "", "", 0
        self._attributes: dict[str, str] = {}  # of the case
        self._uncounted: int | None = None  # the suite's cases so far, less the number that it claims
        self._timeless = 0
        self._deadline = time.monotonic() + SECONDS  # for all the reports together

    def read(self, files: list[str]) -> str | None:
        """Returns what is wrong with the first that cannot be read. What was counted up to the fault stays."""
        for file in files:
            try:
                self._parse(file)
            except (UnreadableError, expat.ExpatError, ValueError, LookupError) as error:
                which = f" {one_line(os.path.basename(file))}" if files[1:] else ""
                return f"the report{which} cannot be read: {error}"
        return None

    def forgive_retries(self) -> None:
        """If every failure was followed by a pass of the same case, each such case counts once, as passed."""
        failures = self.counts["failed"] + self.counts["errors"]
        if failures == sum(self._mended) and self._claimed <= failures + self._flakes:
            self.counts["failed"] = self.counts["errors"] = self.stand_ins = 0
            self.claimed_failures = False
            self.retried += len(self._mended)

    def _parse(self, path: str) -> None:
        def refuse_doctype(*_: object) -> None:
            raise UnreadableError("it has a DOCTYPE, which could expand without bound or name other files")

        if not os.path.isfile(path) or os.path.getsize(path) > MOST_BYTES:
            raise UnreadableError(f"it is no file of at most {MOST_BYTES // 2**20} MiB")
        parser = expat.ParserCreate()
        parser.StartDoctypeDeclHandler = refuse_doctype
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        with open(path, "rb") as file:
            while chunk := file.read(2**20):
                parser.Parse(chunk)
                if time.monotonic() > self._deadline:
                    raise UnreadableError("it is too long")
        parser.Parse(b"", True)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > 100:
            raise UnreadableError("the report is nested too deeply")
        if tag == "testcase":
            self._attributes = attributes
            self._case = short_digest(f"{attributes.get('classname')} {attributes.get('name')}")
            is_skipped = attributes.get("status") in ("notrun", "skipped", "disabled")
            self._outcome = "skipped" if is_skipped else "passed"
        elif self._outcome == "todo" or (self._outcome == "passed" and _is_todo(tag, attributes)):
            self._outcome = "todo"  # it may fail, and node then adds a <failure>
        elif tag in ("failure", "error") or (tag == "skipped" and self._outcome == "passed"):
            self._outcome = {"failure": "failed", "error": "errors"}.get(tag, tag)
            self.claimed_failures |= tag != "skipped"
            self.broken_fixtures |= tag != "skipped" and _is_fixture(self._attributes, attributes)
            self.unloaded |= self._attributes.get("classname", "").endswith("._FailedTest")  # unittest's
        elif tag in _EARLIER_TRIES:
            self._is_flaky, self._flakes = True, self._flakes + 1
        elif tag.startswith("testsuite"):
            failures = [
                each for key in ("failures", "errors") if (each := attributes.get(key, "")).strip("0")
            ]
            self.claimed_failures |= bool(failures)
            self._claimed = max(self._claimed, sum(int(n) if n.isdecimal() else MOST_BYTES for n in failures))
            self._tries.clear()
            claimed = attributes.get("tests", "")
            self._uncounted, self._timeless = -int(claimed) if claimed.isdecimal() else None, 0

    def _end(self, tag: str) -> None:
        self._depth -= 1
        if tag == "testcase":
            self._end_case("skipped" if self._outcome == "todo" else self._outcome)
            self._outcome, self._is_flaky = "", False
        elif tag == "testsuite":
            # jest writes a todo as a case that passed in no time, and leaves it out of the suite's total.
            todo = max(0, min(self._uncounted or 0, self._timeless))
            self.counts["passed"] -= todo
            self.counts["skipped"] += todo
            self._uncounted = None

    def _end_case(self, outcome: str) -> None:
        self.counts[outcome] += 1
        if self._uncounted is not None:
            self._uncounted += 1
        if outcome == "passed":
            self.retried += self._is_flaky
            self._mended += filter(None, [self._tries.pop(self._case, 0)])
            self._timeless += self._attributes.get("time") == "0"
            if self._case in self.wanted:
                self.passed.add(self._case)
        elif outcome != "skipped":
            self._tries[self._case] += 1
            name = self._attributes.get("name", "")
            if self._attributes.get("classname") == "" or re.search(_STAND_IN, name):
                self.stand_ins += 1
            elif len(self.failed) < _FAILURES_NAMED:
                self.failed.append(self._case)


def _is_fixture(case: dict[str, str], failure: dict[str, str]) -> bool:
    """Whether it is what stands around a test that failed, as pytest, Gradle, Surefire and unittest tell it."""
    name, owner = case.get("name", ""), case.get("classname", "")
    return (
        failure.get("message", "").startswith(("failed on setup", "failed on teardown"))
        or name in ("classMethod", "executionError")
        or name.startswith(("setUpClass", "setUpModule"))
        or (name == owner and bool(re.fullmatch(r"(?:\w+\.)+\w+", name)))
        or (bool(owner) and not name)
    )


def _is_todo(tag: str, attributes: dict[str, str]) -> bool:
    return tag == "skipped" and attributes.get("type") == "todo"


def _were_handled(path: str, root: str, new: list[str], script: Script) -> bool:
    files, has_run = set(map(os.path.realpath, new)), False
    for step in script.direct:
        has_run = has_run or is_runner(step)
        source = feeder(step) if step.name in ("tee", "cat") else None
        if is_runner(source or step):
            continue
        if any(os.path.realpath(c.path) in files for c in effects.changes(step) if not c.deletes):
            return True
        # Of many reports, the one with the failure may be gone.
        if has_run and patterns.is_glob(path) and step.name in ("rm", "mv", "unlink"):
            named = (disk.way_to(system.located(word, step.cwd or root), root) for word in step.arguments)
            if any(re.fullmatch(patterns.report_regex(path), each) for each in named):
                return True
    return False


def _found(folder: str, names: list[str]) -> Iterator[str]:
    """Unlike `glob`'s, this `**` goes through no link and into no cache."""
    name, rest = names[0], names[1:]
    if name == "**":
        yield from _found(folder, rest)
        for entry in _entries(folder):
            is_left_out = entry.name.startswith(".") or entry.name in disk.CACHE_FOLDERS
            if entry.is_dir(follow_symlinks=False) and not is_left_out:
                yield from _found(entry.path, names)
        return
    paths = [os.path.join(folder, name)]
    if patterns.is_glob(name):
        fits = re.compile(patterns.report_regex(name)).fullmatch
        paths = [entry.path for entry in _entries(folder) if fits(entry.name)]
    for path in paths:
        yield from _found(path, rest) if rest else [path]


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
