"""JUnit XML, which most test runners can write."""

from __future__ import annotations

import os
import time
from xml.parsers import expat

from events.event import digest
from hooks.readers.reading import Ending, Reading, inconclusive

MOST_BYTES = 64 * 2**20
SECONDS = 2.0
_FAILURES_NAMED = 50


class _RefusedError(Exception):
    """The report is not read to its end, for the reason given."""


class _Tally:
    """Counts the test cases themselves, as the totals in attributes are optional and often wrong."""

    def __init__(self, wanted: set[str]) -> None:
        self.counts = dict.fromkeys(("passed", "failed", "skipped", "errors"), 0)
        self.claimed_failures = False
        self.failed: list[str] = []
        self.wanted, self.passed = wanted, set[str]()
        self._case, self._outcome, self._depth = "", "", 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > 100:
            raise _RefusedError("the report is nested too deeply")
        if tag == "testcase":
            self._case = digest(f"{attributes.get('classname')} {attributes.get('name')}")[:12]
            self._outcome = (
                "skipped" if attributes.get("status") in ("notrun", "skipped", "disabled") else "passed"
            )
        elif tag in ("failure", "error") or (tag == "skipped" and self._outcome == "passed"):
            self._outcome = {"failure": "failed", "error": "errors"}.get(tag, tag)
            self.claimed_failures |= tag != "skipped"
        elif tag.startswith("testsuite"):
            self.claimed_failures |= any(attributes.get(key, "").strip("0") for key in ("failures", "errors"))

    def end(self, tag: str) -> None:
        self._depth -= 1
        if tag == "testcase":
            self.counts[self._outcome] += 1
            if self._outcome in ("failed", "errors") and len(self.failed) < _FAILURES_NAMED:
                self.failed.append(self._case)
            elif self._outcome == "passed" and self._case in self.wanted:
                self.passed.add(self._case)


def mark(path: str) -> list[int] | None:
    """What changes when the report is written."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_mtime_ns, status.st_ctime_ns, status.st_size]


def read(ending: Ending, path: str, failing: set[str]) -> Reading:
    """`failing` names the test cases that have failed before. Its scope tells which of them now passed."""
    if ending.unfinished:
        return inconclusive(ending.unfinished)
    tally = _Tally(failing)
    try:
        _parse(path, tally)
    except (_RefusedError, expat.ExpatError, ValueError, LookupError) as error:
        return inconclusive(f"the report cannot be read: {error}")
    counts = tally.counts
    if tally.claimed_failures or ending.exit_code == 1:
        reading = Reading("fail", counts)
    elif not counts["passed"] or ending.exit_code:
        return inconclusive("it exited with an error" if counts["passed"] else "no test passed", counts)
    else:
        reading = Reading("pass", counts)
    cases = tally.failed if reading.verdict == "fail" else sorted(tally.passed)
    reading.scope = [{"paths": cases, "filters": [], "size": sum(counts.values())}]
    return reading


def _parse(path: str, tally: _Tally) -> None:
    def refuse_doctype(*_: object) -> None:
        raise _RefusedError("it has a DOCTYPE, which could expand without bound or name other files")

    if not os.path.isfile(path) or os.path.getsize(path) > MOST_BYTES:
        raise _RefusedError(f"it is no file of at most {MOST_BYTES // 2**20} MiB")
    parser, deadline = expat.ParserCreate(), time.monotonic() + SECONDS
    parser.StartDoctypeDeclHandler = refuse_doctype
    parser.StartElementHandler, parser.EndElementHandler = tally.start, tally.end
    with open(path, "rb") as file:
        while chunk := file.read(2**20):
            parser.Parse(chunk)
            if time.monotonic() > deadline:
                raise _RefusedError("it is too long")
    parser.Parse(b"", True)
