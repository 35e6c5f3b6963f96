"""Nothing leaks, whatever the week brings."""

import os
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from phasegate.statemachine import due
from phasegate.statemachine.approvals import judging, limits
from phasegate.statemachine.approvals.judging import Verifier
from phasegate.statemachine.approvals.terms import Terms
from tests.support import STRESS
from tests.walks.ledger_walk import LedgerWalk, RuleWalk
from tests.walks.oracle import FILES
from tests.walks.walk import Walk

pytestmark = pytest.mark.slow
FIRST_SEED = int(os.environ.get("PHASEGATE_SEED", "0"))


def walk(first_day, number, weeks, kind=Walk, steps=30):
    """A failure is not shrunk, as every try is a week of real git."""
    machine = seed(number)(type("Walk", (kind,), {"first_day": first_day}))
    how = {"deadline": None, "database": None, "phases": [Phase.generate], "report_multiple_bugs": False}
    run_state_machine_as_test(
        machine,
        settings=settings(
            max_examples=weeks, stateful_step_count=steps, suppress_health_check=list(HealthCheck), **how
        ),
    )


@pytest.mark.parametrize("number", range(FIRST_SEED, FIRST_SEED + (20 if STRESS else 2)))
def test_nothing_leaks_in_a_random_week(first_day, number):
    walk(first_day, number, weeks=10 if STRESS else 4)


@pytest.mark.parametrize("number", range(FIRST_SEED, FIRST_SEED + (10 if STRESS else 2)))
def test_the_gate_and_ci_agree_in_a_random_month(first_day, number):
    walk(first_day, number, weeks=5 if STRESS else 2, kind=LedgerWalk, steps=20)


@pytest.mark.parametrize("number", range(FIRST_SEED, FIRST_SEED + (10 if STRESS else 1)))
def test_a_rule_passes_only_a_branch_that_meets_it_as_a_whole(first_day, number):
    walk(first_day, number, weeks=5 if STRESS else 3, kind=RuleWalk, steps=15)


def with_only(kind, names):
    """The walk with fewer kinds of step, so that a fault is met in a minute whatever the seed. Its oracle is whole."""

    def plain(method):
        return lambda *arguments, **keywords: method(*arguments, **keywords)

    others = {each.function.__name__ for each in kind.setup_state().rules} - set(names.split())
    return type("Walk", (kind,), {name: plain(getattr(kind, name)) for name in others})


MERGING = "pull_request_is_merged bring_back_what_the_trunk_dropped"


def test_nothing_leaks_over_a_plans_steps_with_a_second_chat(first_day):
    steps = "plan one_step second_chat_drafts_a_plan push pull_request_is_merged update human_gives_a_task deliver"
    walk(first_day, FIRST_SEED, weeks=20 if STRESS else 4, kind=with_only(Walk, steps), steps=12)


@pytest.mark.parametrize(
    ("kind", "steps", "owner", "name", "planted", "found"),
    [
        (Walk, "plan new_branch switch", due, "has_switched", lambda *_: False, "with no plan"),
        (LedgerWalk, "more_work revoke", Terms, "objection", Terms.unmet, "or revoked"),
        (LedgerWalk, MERGING, Verifier, "_note_what_the_trunk_took", lambda *_: None, "spent approval"),
        (RuleWalk, "slices", limits, "_fits", lambda *_: True, "a rule passed"),
    ],
)
def test_the_walk_finds_a_planted_fault(first_day, monkeypatch, kind, steps, owner, name, planted, found):
    monkeypatch.setattr(owner, name, planted)
    with pytest.raises(AssertionError, match=found):
        walk(first_day, 0, weeks=40, kind=with_only(kind, steps), steps=12)


def test_the_oracle_sees_through_a_carry_that_proves_nothing(first_day, monkeypatch):
    """These steps are given, as a short walk seldom takes them in this order."""

    def carries_anything(*arguments, carry=Verifier._carry):
        with patch.object(judging, "proven", lambda tree, claims: set(claims)):
            return carry(*arguments)

    monkeypatch.setattr(Verifier, "_carry", carries_anything)
    monkeypatch.setattr("tests.walks.ledger_walk.note", print)
    month = type("Walk", (LedgerWalk,), {"first_day": first_day})()
    month.begin("main", FILES[0], 3)
    month.carry(21, "rebase")
    month.the_gate_and_ci_agree_and_pass_only_what_was_seen()
    month.unseen_commit(FILES[0], 15, keeps=True)
    with pytest.raises(AssertionError, match="passed unseen"):
        month.the_gate_and_ci_agree_and_pass_only_what_was_seen()
    month.teardown()
