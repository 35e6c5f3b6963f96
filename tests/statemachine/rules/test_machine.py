"""The transition table, against the diagram in docs/reference/lifecycle.md."""

import pytest

from phasegate.statemachine import machine
from phasegate.statemachine.asks.rules import TRIGGERS
from phasegate.statemachine.events import REQUESTS

STATUSES = NEW, WORK, WAITS, DONE = "not_started", "in_progress", "pending_review", "approved"


# fmt: off
@pytest.mark.parametrize(("trigger", "destinations"), [
    # from        NEW   WORK   WAITS DONE
    ("start",    [WORK, None,  None, None]),
    ("submit",   [None, WAITS, None, None]),
    ("approve",  [None, None,  DONE, None]),
    ("reject",   [None, None,  WORK, None]),
    ("reopen",   [None, None,  WORK, WORK]),
    ("amend",    [None, None,  WORK, WORK]),
    ("restore",  [None, DONE,  DONE, None]),
    ("withdraw", [None, WORK,  None, None]),
    ("reset",    [None, NEW,   NEW,  NEW]),
    ("override", [DONE, DONE,  DONE, None]),
    ("skip",     [DONE, DONE,  DONE, None]),
    ("omit",     [DONE, DONE,  DONE, None]),
    *((unknown, [None] * 4) for unknown in ("", "*", "to_approved", "import")),
])
def test_every_trigger_from_every_status(trigger, destinations):
    assert [machine.destination(trigger, status) for status in STATUSES] == destinations
# fmt: on


@pytest.mark.parametrize("wanted", STATUSES)
def test_only_an_import_chooses_where_it_goes(wanted):
    assert {machine.destination("import", status, wanted) for status in STATUSES} == {wanted}
    assert machine.destination("start", NEW, wanted) == WORK


@pytest.mark.parametrize("status", ["", "*", "done"])
def test_nothing_leads_out_of_an_unknown_status(status):
    assert machine.destination("start", status) is None


def test_every_trigger_is_a_request_about_a_checkpoint():
    about_one = (name for name, kind in REQUESTS.items() if kind.subject == "checkpoint")
    assert machine.TABLE.keys() == {TRIGGERS.get(name, name) for name in about_one}


def test_a_checkpoint_may_borrow_unless_it_waits():
    assert [machine.destination("borrow", status) for status in STATUSES] == [DONE, DONE, None, DONE]
