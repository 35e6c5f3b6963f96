"""The audit's short way with the gates' answers, held against the long way."""

import json
from unittest import mock

import pytest

from phasegate.events.errors import InvalidEventError, NewerLogError
from phasegate.events.event import digest, encode
from phasegate.statemachine import audit as audit_module
from phasegate.statemachine.audit import Audit, SetAsideAudit
from tests.statemachine.rules.memory import BUILT, PLANNED, Log, is_signed_by
from tests.statemachine.rules.test_audit import KEYED, answered, pushed, signed
from tests.statemachine.rules.test_set_aside import forge, set_aside, slip_in

WRITE = answered("write", "approved", facts={"drift": {"plan": []}})
DENIED = answered("write", "no_session")


class SpelledLog(Log):
    """With the keys in the order that a real log has."""

    def line(self, kind, data, **envelope):
        event = json.loads(super().line(kind, data, **envelope))
        last = {key: event.pop(key) for key in ("session", "actor", "data")}
        return encode(event | last)

    def answers(self, *answers, kind="gate.allowed"):
        for data in answers:
            forge(self, kind, data)
        return self


def outcome(lines, skims):
    """The verdict and all that the audit knows by then, and how many lines went the long way."""
    audit = Audit(is_signed_by, lambda state, request, refusal: refusal.why)
    whole, taken, verdict = SetAsideAudit(audit), [], "verified"
    try:
        list(whole.steps(taken.append(line) or line for line in (audit.skim(lines) if skims else lines)))
    except (InvalidEventError, NewerLogError) as fault:
        verdict = f"{type(fault).__name__}: {fault}"
    known = {key: value for key, value in vars(audit).items() if key not in ("explain", "_grants")}
    return (verdict, known, whole.offences, whole.set_aside, whole.last), len(taken)


def both_ways(lines):
    """The verdict, and how many lines were skimmed."""
    (long, all_taken), (short, taken) = outcome(lines, False), outcome(lines, True)
    assert short == long
    return long[0], all_taken - taken


def test_answers_are_skimmed_whether_or_not_they_repeat():
    log = SpelledLog().answers(DENIED, DENIED, kind="gate.denied").do(PLANNED)
    log.answers(WRITE, WRITE | {"paths": ["src/é.py"]}, WRITE)
    assert both_ways(log.lines) == ("verified", 5)


def test_an_answer_that_passed_is_judged_again_once_the_state_has_changed():
    log = SpelledLog(PLANNED).answers(WRITE, WRITE).do("reopen plan").answers(WRITE)
    assert "this write is denied" in both_ways(log.lines)[0]


def test_a_push_on_another_logs_approval_is_counted_each_time():
    log = SpelledLog(BUILT).answers(*[pushed("approved", "0" * 12)] * 3)
    assert both_ways(log.lines) == ("verified", 3) and outcome(log.lines, True)[0][1]["unjudged"] == 3


def test_no_answer_stands_between_a_request_and_the_events_that_it_owes():
    log = SpelledLog(BUILT)
    log.lapse = lambda *_: None
    log.add(*log.answer("reopen plan")[0]).answers(answered("write", "not_approved"), kind="gate.denied")
    assert "followed by the resets" in both_ways(log.lines)[0]


def test_a_signature_reaches_over_skimmed_answers():
    log = SpelledLog(**KEYED).answers(DENIED, kind="gate.denied")
    line = signed(log, "quick", signed_after=log.state["head"]["hash"])
    log.answers(DENIED, DENIED, kind="gate.denied")
    assert both_ways([*log.lines, line()]) == ("verified", 3)


def test_answers_are_skimmed_round_an_event_that_is_set_aside():
    log = forge(SpelledLog(PLANNED).answers(WRITE)).answers(WRITE)
    assert both_ways(log.lines)[0] != "verified"
    assert both_ways(set_aside(log).answers(WRITE).lines) == ("verified", 3)


def test_a_source_that_fails_leaves_the_audit_after_its_last_line():
    log = SpelledLog(PLANNED).answers(WRITE, WRITE)

    class Cut:
        def __iter__(self):
            yield from log.lines
            raise InvalidEventError("cut short")

    assert both_ways(Cut()) == ("InvalidEventError: cut short", 2)


def test_answers_past_those_that_are_kept_are_still_judged():
    with mock.patch.object(audit_module, "ANSWERS_KEPT", 0):
        assert both_ways(SpelledLog(PLANNED).answers(WRITE, WRITE).lines) == ("verified", 2)


@pytest.mark.parametrize("paths", [5, [["src/app.py"]]])
def test_paths_of_the_wrong_shape_are_malformed_even_where_no_gate_reads_them(paths):
    log = SpelledLog(PLANNED).answers(answered("run", "unasked", paths=paths), kind="gate.denied")
    assert "malformed (TypeError" in both_ways(log.lines)[0]


def forgeries(line):
    """Each character dropped, doubled or replaced, each key given again, and data that hides something."""
    for at in range(len(line)):
        yield from (line[:at] + new + line[at + 1 :] for new in ("", line[at] * 2, *'0"\\ \n}é'))
    for key, value in json.loads(line).items():
        for spelled in (key, f"\\u{ord(key[0]):04x}{key[1:]}"):
            yield from (f'{line[:-1]},"{spelled}":{encode(each)}}}' for each in (value, 7, "other", None))
    for more in ('"signed_after":"x"', '"watched":true', '"why":"other"', f'"x":{"[" * 9999}{"]" * 9999}'):
        yield f"{line[:-2]},{more}}}}}"
    yield from (encode(json.loads(line) | {key: None}) for key in json.loads(line))


def test_a_forged_answer_gets_the_same_verdict_both_ways_even_after_one_like_it():
    log = SpelledLog(PLANNED).answers(WRITE)
    lines, state, genuine = log.lines, log.state, log.line("gate.allowed", WRITE)
    verdicts = set()
    for line in forgeries(genuine):
        log.lines, log.state = [*lines], state
        seq, prev = state["head"]["seq"] + 1, state["head"]["hash"]
        again = line.replace(f'"seq":{seq}', f'"seq":{seq + 1}', 1).replace(prev, digest(line), 1)
        verdicts.add(both_ways(slip_in(slip_in(log, line), again).lines)[0])
    assert "verified" in verdicts and len(verdicts) > 10
