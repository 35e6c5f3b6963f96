"""What is derived from the catalogue."""

import pytest

from docs.generate import event_table
from phasegate.statemachine import events, legacy
from phasegate.statemachine.state import STATELESS
from tests.statemachine.rules.memory import BUILT, Log
from tests.support import SOURCE, check_declared

A = "a" * 40


# fmt: off
@pytest.mark.parametrize(("event", "data", "rules"), [
    ("checkpoint.approved",   {},                                        1),
    ("checkpoint.approved",   {"reset_later": True},                     2),
    ("checkpoint.amended",    {},                                        2),
    ("checkpoint.skipped",    {},                                        2),
    ("session.named",         {},                                        2),
    ("checkpoint.started",    {"follows": "hash"},                       2),
    ("checkpoint.overridden", {"signed_after": "hash"},                  2),
    ("checkpoint.submitted",  {"manifest": {"a": A, "b": None}},         1),
    ("checkpoint.submitted",  {"manifest": {"a": A, "b": f"100755:{A}"}}, 2),
    ("checkpoint.submitted",  {"manifest": {"a": f"120000:{A}"}},        2),
    ("workflow.adopted",      {"workflow": {"version": 1}},              1),
    ("workflow.adopted",      {"workflow": {"version": 2}},              2),
    ("session.begun",         {"workflow": {"mode": "watch"}},           2),
    ("session.begun",         {"workflow": {"file_modes": True}},        2),
    ("session.begun",         {"workflow": {"steps": "auto", "mode": "enforce", "file_modes": False}}, 1),
    ("session.begun",         {"workflow": {"checkpoints": {"a": {}, "b": {"quorum": 2}}}}, 2),
    ("session.begun",         {"workflow": {"checkpoints": {"a": {}}}},  1),
    ("workflow.adopted",      {"signature": "s"},                        2),
    ("checkpoint.approved",   {"login": "rita"},                         2),
    ("breach.accepted",       {"together": {}},                          2),
    ("session.begun",         {"workflow": 7, "manifest": 7},            1),  # malformed: the fold says so
    ("gate.allowed",          {"facts": {"restored": []}},               1),
    ("gate.allowed",          {"facts": {"discarded": []}},              2),
    ("gate.allowed",          {"facts": 7},                              1),
    ("gate.denied",           {"facts": {"discarded": []}},              1),
    ("gate.denied",           {"watched": True},                         2),
    ("request.refused",       {},                                        1),
])
def test_an_old_event_names_the_oldest_rules_that_decide_it(event, data, rules):
    assert legacy.rules_for(event, data) == rules


@pytest.mark.parametrize(("event", "data", "request_"), [
    ("checkpoint.approved", {},                       "approve"),
    ("checkpoint.approved", {"outcome": "finished"},  "approve"),
    ("session.ended",       {"outcome": "finished"},  "finish"),
    ("session.ended",       {"outcome": "abandoned"}, "abandon"),
    ("session.ended",       {"outcome": "other"},     "abandon"),  # which grants nothing
    ("tree.observed",       {},                       None),
])
def test_the_request_behind_an_event(event, data, request_):
    assert events.request_of(event, data) == request_
# fmt: on


def test_whatever_grants_something_is_a_humans_and_is_signed():
    granting = {"approve", "allow", "second", "override", "skip", "accept", "quick"}
    assert {*granting, "reject", "adopt"} <= set(events.HUMAN_REQUESTS)
    assert {events.REQUESTS[name].event for name in granting} <= events.SIGNED.keys()


def test_no_door_offers_what_only_phasegate_asks_for():
    assert events.REQUESTS.keys() - events.ASKABLE.keys() == {
        *("ask", "allow", "second", "deny", "retire", "spend"),
        "name",
        "reset",
        "import",
        "park",
        "unpark",
        "move",
        "amend",
        "restore",
        "withdraw",
        "borrow",
        "narrow",
        "delegate",
        "endorse",
        "propose",
        "omit",
        "pass",
        "set_aside",
        "lapse",
    }


def test_the_events_that_change_no_state_are_those_with_no_fold():
    assert {name for name, each in events.OBSERVATIONS.items() if not each.fold} == set(STATELESS)


def test_the_manuals_table_is_the_declared_one():
    assert event_table() in (SOURCE / "docs/reference/log-format.md").read_text("utf-8")


def test_what_the_rules_store_is_what_is_declared():
    log = Log(f"{BUILT}, reopen build, submit build, reject build, breach src/x, accept, quick, abandon")
    assert len({each["type"] for each in log.events}) == 12
    for event in log.events:
        check_declared(event["type"], event["data"])


def test_a_kind_has_no_special_trait_unless_it_says_so():
    plain = events.Kind("a.b", events.HUMAN, None, None, "")
    assert (plain.takes_reason, plain.is_internal, plain.any_terminal, plain.keeps_session) == (False,) * 4
    assert plain.looks and plain.scans and plain.gathers == plain.signs == plain.help == ""


def test_a_terminal_serves_for_what_grants_nothing_or_must_work_with_no_key():
    anywhere = {name for name, kind in events.REQUESTS.items() if kind.any_terminal}
    assert anywhere == {"reject", "deny", "undo", "revoke", "adopt", "propose", "set_aside"}


def test_kinds_that_share_a_type_are_told_apart_by_what_their_rules_store():
    outcomes = {name: kind.outcome for name, kind in events.REQUESTS.items() if kind.outcome}
    assert outcomes == {
        "omit": "untouched",
        "lapse": "lapsed",
        "finish": "finished",
        "delegate": "delegated",
        "abandon": "abandoned",
    }


def test_a_signature_does_not_outlast_a_change_of_session_or_ten_thousand_events():
    assert {"session.parked", "session.resumed"} <= set(
        events.ENDS_REACH
    ) and events.SIGNATURE_REACH == 10_000


@pytest.mark.parametrize(
    ("key", "rules", "is_signed"), [("history", 3, True), ("before", 3, True), ("before", 2, False)]
)
def test_what_else_a_signature_is_over(key, rules, is_signed):
    data = {"reason": "", "manifest": {}, "before": {}}
    texts = {
        events.text_of("change.approved", "here", each, rules) for each in (data, data | {key: {"a": A}})
    }
    assert len(texts) == 1 + is_signed
