"""What a JUnit report, and the command that wrote it, add up to."""

from __future__ import annotations

from hooks.evidence.readers.junit import Tally, UnreadableError
from hooks.evidence.reading import Reading, inconclusive
from hooks.evidence.writers import Writers


def read(writers: Writers, path: str, root: str, failing: set[str]) -> Reading:
    """`failing` names the test cases that have failed before. Its scope tells which of them now passed."""
    if writers.unfinished:
        return inconclusive(writers.unfinished)
    tally = Tally(failing)
    try:
        tally.read(path)
    except UnreadableError as error:
        if not (writers.failed or tally.claimed_failures):
            return inconclusive(f"the report cannot be read: {error}")
        reading = Reading("fail")
        reading.scope = [writers.part(root, 0)]
        return reading
    counts = tally.counts
    size = sum(counts.values()) - tally.stand_ins
    if tally.claimed_failures or writers.failed:
        reading = Reading("fail", counts)
        if tally.failed:
            reading.scope.append({"paths": tally.failed, "filters": [], "size": size})
        if not tally.failed or tally.stand_ins or writers.failed_outside_cases:
            # A narrower run may hold the very same cases, so only its command line tells it from a whole one.
            reading.scope.append(writers.part(root, size))
        return reading
    if doubt := writers.doubt if counts["passed"] else "no test passed":
        return inconclusive(doubt, counts)
    reading = Reading("pass", counts)
    reading.scope = [{"paths": sorted(tally.passed), "filters": [], "size": size}, writers.part(root, size)]
    return reading
