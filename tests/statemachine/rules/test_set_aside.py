"""Setting aside the events that break the rules."""

import json

import pytest

from phasegate.events.errors import InvalidEventError, NewerLogError
from phasegate.events.event import digest
from phasegate.statemachine.audit import Audit, SetAsideAudit
from phasegate.statemachine.state import SYSTEM
from tests.statemachine.rules.memory import (
    AGENT,
    BUILDING,
    BUILT,
    PLAN_WAITS,
    PLANNED,
    Log,
    OldLog,
    checkpoint,
    human,
)

STARTED = {"checkpoint": "build", "from": "not_started", "to": "approved", "reason": None}
ALLOWED = {"action": "write", "paths": ["src/x"], "rule": 0, "needs": "plan", "why": "approved", "facts": {}}


def new_audit():
    return SetAsideAudit(Audit(lambda *_: False, lambda state, request, refusal: refusal.why))


def slip_in(log, line):
    """As a server takes it: with no look at the rules."""
    log.lines.append(line)
    log.state = {**log.state, "head": {"seq": len(log.lines), "hash": digest(line)}}
    return log


def forge(log, kind="checkpoint.started", data=STARTED, **envelope):
    return slip_in(log, log.line(kind, data, **envelope))


def offences(log):
    checked = new_audit()
    for line in log.lines:
        checked.take(line)
    checked.close()
    log.state = checked.audit.state
    return [checked.offences[seq] for seq in sorted(checked.offences)]


def set_aside(log, events=None):
    return log.do("set_aside", actor=human(), facts={"events": events or offences(log)})


def steps_of(lines):
    checked = new_audit()
    return checked, [event["seq"] for event, _ in checked.steps(lines)]


def fault(lines, kind=InvalidEventError):
    checked = new_audit()
    with pytest.raises(kind) as raised:
        list(checked.steps(lines))
    return checked.audit.state["head"]["seq"] + 1, str(raised.value)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("kind", "data", "envelope"),
    [
        ("checkpoint.started", STARTED, {}),
        ("gate.allowed", ALLOWED, {}),
        ("checkpoint.submitted", {}, {}),
        ("made.up", {}, {}),
        ("tree.observed", {}, {"session": "another"}),
        ("tree.observed", {}, {"actor": None}),
    ],
)
def test_a_log_fails_on_an_offence_until_it_is_set_aside_and_then_goes_on(version, kind, data, envelope):
    log = forge(Log(PLAN_WAITS, version=version), kind, data, **envelope)
    assert fault(log.lines)[0] == 5
    checked, counted = steps_of(set_aside(log).do("approve plan").lines)
    assert counted == [1, 2, 3, 4, 6, 7] and checked.audit.state == log.state and checked.audit.count == 7
    assert (log["plan"]["status"], log["build"]["status"]) == ("approved", "not_started")
    assert [(each["seq"], each["by"], each["reason"], each["at"]) for each in checked.set_aside] == [
        (5, "rita", "why", 6)
    ]


def test_an_answer_after_an_offence_that_nobody_noticed_stands():
    log = forge(Log(PLAN_WAITS), "gate.allowed", ALLOWED).do("approve plan, reopen plan")
    assert [each["seq"] for each in offences(log)] == [5]
    assert steps_of(set_aside(log).lines)[1] == [1, 2, 3, 4, 6, 7, 8, 9]
    assert log["plan"]["status"] == "in_progress"


def test_nothing_after_an_offence_is_passed_on_as_fact_while_it_stands():
    log, seen = forge(Log(PLAN_WAITS), "gate.allowed", ALLOWED).do("approve plan"), []
    checked = new_audit()
    with pytest.raises(InvalidEventError):
        seen.extend(event["seq"] for event, _ in checked.steps(log.lines))
    assert seen == [1, 2, 3, 4] and ([*checked.audit.statements], checked.audit.unsigned) == ([1], 0)


def named(log, seq):
    return {"seq": seq, "prev": log.events[seq - 1]["prev"], "hash": digest(log.lines[seq - 1])}


@pytest.mark.parametrize("start", [0, 1])
def test_an_event_that_keeps_the_rules_cannot_be_set_aside(start):
    log = Log(f"{PLANNED}, reopen plan")
    assert fault(set_aside(log, [named(log, 7)]).lines[start:]) == (
        8,
        "it sets aside event 7, which breaks no rule",
    )


def test_every_offence_must_be_named_and_as_it_is():
    log = forge(forge(Log(PLAN_WAITS)))
    first, second = offences(log)
    assert fault(set_aside(log, [first]).lines)[0] == 5
    assert fault(set_aside(log, [second | {"hash": first["hash"]}]).lines)[0] == 5
    assert [each["why"] for each in offences(log)][1:] == ["it sets aside another event 6 than the log holds"]
    assert steps_of(set_aside(log).lines)[0].audit.state["set_aside"] == [[5, 6], [8, 8]]


@pytest.mark.parametrize("is_readable", [False, True])
def test_a_line_that_was_altered_before_an_offence_is_still_noticed(is_readable):
    log = set_aside(forge(Log(PLAN_WAITS), actor=AGENT if is_readable else None))
    log.lines[3] = log.lines[3].replace("14:30", "14:31")
    assert fault(log.lines)[0] == 5


def test_only_a_human_sets_aside_and_with_a_reason_but_needs_no_key():
    log, facts = Log(approvals=["signed"]), {"events": [{"seq": 2}]}
    assert log.answer("set_aside", facts=facts) == "human_only"
    assert log.answer("set_aside", facts=facts, actor=human(), reason=" ") == "no_reason"
    assert log.answer("set_aside", facts={"events": []}, actor=human()) == "nothing_to_set_aside"
    assert log.answer("set_aside", facts=facts, actor=human())[0][0] == "log.set_aside"


@pytest.mark.parametrize("then", ["", "edit plan"])
def test_a_request_that_lacks_its_later_events_is_set_aside_whole(then):
    log = Log(BUILDING)
    forge(log, *log.answer("reopen plan")[0]).do(then)
    assert [each["seq"] for each in offences(log)] == [7]
    assert steps_of(set_aside(log).lines)[0].audit.state == log.state
    assert log["plan"]["drift"] == (["edited"] if then else [])


def test_a_gates_answer_in_the_middle_of_a_request_does_not_undo_the_request():
    log = Log(BUILDING)
    reopening, reset = log.answer("reopen plan")
    forge(log.add(*reopening), "gate.allowed", ALLOWED)
    log.add(*reset, actor={"kind": "system", "name": "phasegate", "channel": "system"})
    assert [each["seq"] for each in offences(log)] == [8] and log["plan"]["status"] == "in_progress"


def test_an_event_from_a_newer_version_asks_for_an_upgrade_unless_it_is_set_aside():
    log = forge(Log(PLAN_WAITS), rules=9)
    assert "Upgrade" in fault(log.lines, NewerLogError)[1] and offences(log)[0]["newer"]
    assert steps_of(set_aside(log).lines)[1] == [1, 2, 3, 4, 6]


def test_a_first_event_cannot_be_set_aside():
    assert fault(Log().lines[0].replace("workflow.adopted", "tree.observed").split("\n"))[0] == 1


def test_a_file_that_is_cut_short_fails_with_no_offence():
    def cut():
        yield from Log("begin").lines
        raise InvalidEventError("cut short")

    assert fault(cut()) == (3, "cut short")


def test_a_record_of_version_1_grows_to_hold_the_setting_aside():
    log = set_aside(forge(OldLog(PLAN_WAITS), "gate.allowed", ALLOWED).do("approve plan"))
    assert log.state["records"] == {"s2": [2, 7]} and steps_of(log.lines[1:])[1] == [2, 3, 4, 6, 7]


def test_a_record_of_version_2_needs_no_offence_in_it():
    log = set_aside(forge(Log(BUILT, version=2)))
    record = [line for line in log.lines[1:] if json.loads(line)["seq"] != 9]
    assert log.state["records"] == {"s2": [2, 8]} and steps_of(record)[0].set_aside[0]["seq"] == 9


def test_an_event_that_breaks_the_chain_cannot_be_set_aside():
    with pytest.raises(InvalidEventError):
        offences(forge(Log(PLAN_WAITS), prev="0" * 64))


def with_two_resets():
    """A reopening of the plan that owes two resets, and its three lines."""
    three = {"plan": checkpoint(covers=["/PLAN.md"]), "build": checkpoint("plan"), "docs": checkpoint("plan")}
    return Log(f"{BUILDING}, start docs", checkpoints=three)


def test_a_request_that_is_cut_short_counts_for_nothing_whichever_line_is_missing():
    log = with_two_resets()
    before, (reopening, reset, _) = len(log.lines), log.answer("reopen plan")
    log.add(*reopening).add(*reset, actor=SYSTEM)
    slip_in(log, "no event")
    found = offences(log)
    assert [each["seq"] - before for each in found] == [1, 2, 3] and log.state["checkpoints"]["plan"][
        "approval"
    ]
    _, counting = steps_of(set_aside(log, found).lines)
    assert counting[-2:] == [before, before + 4]


def test_one_request_after_another_is_dropped_alone():
    log = Log(f"{BUILDING}, reopen plan, submit plan, approve plan, start build")
    first = len(log.lines) + 1
    log.add(*log.answer("reopen plan")[0])
    assert [each["seq"] for each in offences(log)] == [first]
    log.add(*log.answer("reopen plan")[0])
    assert [each["seq"] for each in offences(log)] == [first, first + 1]


def test_the_first_offence_is_the_one_that_is_raised():
    log = forge(Log(BUILDING))
    first = len(log.lines)
    assert fault(log.add(*log.answer("reopen plan")[0]).lines)[0] == first


@pytest.mark.parametrize("envelope", [{"prev": "elsewhere"}, {"seq": 99}])
def test_so_it_is_where_the_chain_breaks_later(envelope):
    log = forge(Log("begin"))
    seq, why = fault([*log.lines, log.line("request.refused", {}, **envelope)])
    assert seq == 3 and "prev" not in why and "belongs" not in why


def test_nothing_can_be_set_aside_before_a_log_has_begun():
    with pytest.raises(InvalidEventError, match="not an event"):
        new_audit().take("no event")


def test_the_end_of_the_chain_is_known_even_where_the_log_fails():
    log, checked = forge(Log("begin")), new_audit()
    with pytest.raises(InvalidEventError):
        list(checked.steps(log.lines))
    assert checked.last == log.state["head"]


def test_an_offence_is_described_in_few_words():
    log = slip_in(forge(Log("begin"), "x" * 400), "no event")
    long, unreadable = offences(forge(log, rules=99))[:2]
    assert (len(long["type"]), len(long["why"]), unreadable["type"]) == (60, 300, "unreadable")
    assert "newer" not in long and offences(log)[2]["why"].endswith("Upgrade phasegate")


def test_what_is_set_aside_is_described_as_the_audit_found_it_and_with_its_role():
    log = forge(Log("begin"))
    (found,) = offences(log)
    checked, _ = steps_of(set_aside(log, [found | {"why": "made up", "role": "agent"}]).lines)
    assert [checked.set_aside[0][key] for key in ("type", "why", "role")] == [
        found["type"],
        found["why"],
        "agent",
    ]


def test_a_record_may_name_an_answer_of_the_gate_that_it_holds_or_lacks():
    log = Log("begin", version=2).add("request.refused", {})
    checked, _ = steps_of(set_aside(log, [{"seq": 3}]).lines[1:])
    assert [(each["seq"], each["role"]) for each in checked.set_aside] == [(3, "")]
