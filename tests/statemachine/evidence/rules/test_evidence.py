"""What recorded runs add up to."""

from functools import reduce

import pytest

from phasegate.statemachine.evidence.rules import objection, summary, with_run
from tests.statemachine.rules.memory import TIME, result


def part(*paths, filters=(), size=0):
    return {"paths": [*paths], "filters": [*filters], "size": size}


def run(verdict, *scope, **changes):
    return result(verdict, time=TIME, scope=[*scope] or [part("")], **changes)


def kept(*runs):
    return reduce(with_run, runs, [])


PASS, FAIL, UNCLEAR = run("pass"), run("fail"), run("inconclusive")
OLD_PASS, OLD_FAIL = run("pass", content="old"), run("fail", content="old")
BARE_PASS, BARE_FAIL = (run(verdict, command=None, content=None) for verdict in ("pass", "fail"))


# fmt: off
@pytest.mark.parametrize(("runs", "if_required", "if_optional"), [
    ([],                   "missing",      None),
    ([PASS],               None,           None),
    ([FAIL],               "failed",       "failed"),
    ([UNCLEAR],            "inconclusive", None),
    ([OLD_PASS],           "stale",        None),
    ([OLD_FAIL],           "stale",        None),
    ([BARE_PASS],          "missing",      None),
    ([FAIL, PASS],         None,           None),
    ([PASS, FAIL],         "failed",       "failed"),
    ([PASS, UNCLEAR],      None,           None),
    ([FAIL, UNCLEAR],      "failed",       "failed"),
    ([PASS, BARE_FAIL],    None,           None),
    ([FAIL, BARE_PASS],    "failed",       "failed"),
    ([PASS, OLD_FAIL],     None,           None),  # the edit was undone
    ([FAIL, OLD_PASS],     "failed",       "failed"),
    ([OLD_PASS, UNCLEAR],  "stale",        None),
])
def test_what_stops_a_submission(runs, if_required, if_optional):
    assert objection({}, kept(*runs), "now") == if_required
    assert objection({"required": False}, kept(*runs), "now") == if_optional


@pytest.mark.parametrize(("failed", "passed", "clears"), [
    (part("tests/a.py"),         part("tests"),              True),
    (part("tests/a.py"),         part(""),                   True),
    (part("tests"),              part("tests/a.py"),         False),
    (part("tests2"),             part("tests"),              False),
    (part("a", "b"),             part("a"),                  False),
    (part("a"),                  part("a", "b"),             True),
    (part("a", filters=["k"]),   part("a"),                  True),
    (part("a"),                  part("a", filters=["k"]),   False),
    (part("a", size=5),          part("", size=5),           True),
    (part("a", size=5),          part("", size=4),           False),
])
def test_a_narrower_run_hides_no_failure(failed, passed, clears):
    runs = kept(run("fail", failed), run("pass", passed))
    assert objection({}, runs, "now") == (None if clears else "failed")


@pytest.mark.parametrize(("runs", "expected"), [
    ([PASS, PASS],                   [PASS]),
    ([PASS, run("fail", part("a"))], [run("fail", part("a"))]),
    ([FAIL, FAIL],                   [FAIL]),
    ([OLD_PASS, PASS],               [OLD_PASS, PASS]),
    ([UNCLEAR, BARE_PASS, UNCLEAR],  [BARE_PASS, UNCLEAR]),
    ([FAIL, run("fail", part("a"))], [FAIL, run("fail", part("a"))]),
    ([run("fail", part("a"), part("b")), run("pass", part("a"))], [run("fail", part("b")), run("pass", part("a"))]),
])
def test_which_runs_are_remembered(runs, expected):
    assert kept(*runs) == expected
# fmt: on


def test_25_runs_are_remembered_and_every_failure_on_the_newest_content():
    elsewhere = [run("pass", content=str(number)) for number in range(30)]
    assert kept(*elsewhere) == elsewhere[-25:]
    failures = [run("fail", part(str(number))) for number in range(30)]
    assert kept(OLD_FAIL, *failures) == failures


def test_a_summary_is_of_the_run_that_stands():
    assert summary([], "now") is None
    shown = summary(kept(OLD_FAIL, UNCLEAR), "now")
    assert (shown["verdict"], shown["fresh"]) == ("fail", False)
    assert not summary([BARE_PASS], None)["fresh"]
