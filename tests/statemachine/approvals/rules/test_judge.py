"""The judge: whether approvals lead from what a file was to what it is."""

import pytest

from phasegate.statemachine.approvals.judge import Change, Link, judge, reached
from phasegate.statemachine.approvals.terms import Terms
from tests.statemachine.rules.memory import APP, BUILT, A, B, C, Log, is_signed_by, verdict, workflow

D = "d" * 40
RUNS = "100755:"


def approving(*changes, **keys):
    log = Log(**keys)
    for before, after in changes:
        log.do("quick", facts={"before": {APP: before}, "manifest": {APP: after}})
    return log


def said(log, ends, **known):
    """The verdict, which of the log's approvals it names, and the objection."""
    found = verdict(log.ledger, workflow(), ends, **known)
    assert found.passes == (found.how in ("approved", "carried"))
    return (
        found.how,
        [log.ids.index(each["id"]) for each in found.approvals],
        found.objection and found.objection.why,
    )


# fmt: off
@pytest.mark.parametrize(("approved", "ends", "expected"), [
    ([],                        (A, B),    ("missing",  [],     None)),
    ([(A, B)],                  (A, B),    ("approved", [0],    None)),
    ([(A, None)],               (A, None), ("approved", [0],    None)),
    ([(A, B)],                  (A, None), ("missing",  [0],    None)),
    ([(A, B)],                  (B, A),    ("missing",  [],     None)),
    ([(A, B)],                  (C, B),    ("missing",  [],     "overtaken")),
    ([(A, B)],                  (None, B), ("missing",  [],     "overtaken")),
    ([(A, B), (B, C)],          (A, C),    ("approved", [0, 1], None)),
    ([(A, B), (B, C)],          (A, B),    ("approved", [0],    None)),
    ([(A, B), (B, C)],          (A, D),    ("missing",  [0, 1], None)),
    ([(A, B), (C, D)],          (A, D),    ("missing",  [0],    "overtaken")),
    ([(A, C), (A, B), (B, C)],  (A, C),    ("approved", [0],    None)),
    ([(A, B), (A, B)],          (A, B),    ("approved", [1],    None)),
    ([(A, B), (B, A)],          (A, C),    ("missing",  [0],    None)),
])
def test_approvals_must_lead_from_what_a_file_was_to_what_it_is(approved, ends, expected):
    assert said(approving(*approved), ends) == expected


@pytest.mark.parametrize(("with_modes", "approved", "compares", "ends", "passes"), [
    (True,  (A, RUNS + B), True,  (A, RUNS + B),        True),
    (True,  (A, RUNS + B), True,  (A, B),               False),
    (True,  (A, B),        True,  (A, RUNS + B),        False),
    (True,  (A, RUNS + B), False, (A, B),               True),
    (False, (A, B),        True,  (RUNS + A, RUNS + B), True),
    (False, (A, None),     True,  (RUNS + A, None),     True),
    (False, (A, B),        True,  (A, RUNS + B),        False),
    (False, (A, B),        True,  (RUNS + A, B),        False),
    (False, (None, B),     True,  (None, RUNS + B),     False),
])
def test_a_change_of_mode_needs_an_approval_that_showed_it(with_modes, approved, compares, ends, passes):
    log = approving(approved, file_modes=with_modes)
    assert verdict(log.ledger, workflow(), ends, has_modes=compares).passes is passes
# fmt: on


@pytest.mark.parametrize("gone", [0, 1])
def test_one_revoked_approval_breaks_the_way_and_is_named(gone):
    log = approving((A, B), (B, C))
    assert said(log.revoke(log.ids[gone]), (A, C)) == ("revoked", [gone], "revoked")


def test_a_revoked_approval_is_not_called_overtaken():
    log = approving((A, B))
    assert said(log.revoke(*log.ids), (C, B)) == ("missing", [], None)


def test_a_longer_way_serves_where_the_short_one_is_revoked():
    log = approving((A, B), (B, C), (A, C))
    assert said(log.revoke(log.ids[2]), (A, C)) == ("approved", [0, 1], None)


def test_an_approval_is_spent_only_for_the_file_that_the_trunk_took():
    log = approving((A, B))
    assert said(log, (A, B), spent={(APP, *log.ids)}) == ("missing", [0], "spent")
    assert said(log, (A, B), spent={("src/other.py", *log.ids)}) == ("approved", [0], None)


def test_a_carry_counts_for_as_long_as_its_approval_does():
    log = approving((A, B))
    proven = {APP: [Link(C, D, (*log.ids,), True)]}
    assert said(log, (C, D), proven=proven) == ("carried", [0], None)
    assert said(log, (C, D), proven=proven, spent={(APP, *log.ids)}) == ("missing", [0], "spent")
    assert said(log.revoke(*log.ids), (C, D), proven=proven) == ("revoked", [0], "revoked")


def test_what_builds_on_a_carry_is_carried_too():
    log = approving((A, B), (D, None))
    assert said(log, (C, None), proven={APP: [Link(C, D, (log.ids[0],), True)]}) == ("carried", [0, 1], None)


def test_a_carry_of_an_approval_that_the_ledger_lacks_is_worth_nothing():
    assert said(Log(), (C, D), proven={APP: [Link(C, D, ("unknown",), True)]}) == ("missing", [], None)


def test_no_approval_serves_twice_on_one_way():
    assert list(reached(A, [Link(A, B, ("one",)), Link(B, C, ("one",), True)])) == [A, B]


def test_each_file_is_judged_for_each_checkpoint_that_it_needs():
    change = Change({APP: (None, A), "src/b.py": (None, A)}, False)
    asked = [(APP, "build"), (APP, "plan"), (APP, None), ("src/b.py", "build")]
    found = judge(
        change, Terms(workflow(), Log(BUILT).ledger, is_signed_by, change.files, lambda each: False), asked
    )
    assert [found[each][::2] for each in asked] == [("approved", None), *[("missing", None)] * 3]


@pytest.mark.parametrize("needs", ["plan", "build", None])
def test_a_quick_serves_for_any_gate_and_for_a_file_under_none(needs):
    assert verdict(Log("quick").ledger, workflow(), needs=needs).passes


def test_where_modes_count_an_approval_that_was_given_with_them_is_of_just_that_mode():
    log = Log(file_modes=True).do("quick", facts={"manifest": {APP: B}, "before": {APP: A}})
    ends = (f"100755:{A}", f"100755:{B}")
    assert not verdict(log.ledger, log.state["workflow"], ends, has_modes=True).passes


def test_a_way_that_takes_two_approvals_needs_both():
    log = Log("quick")
    proven = {APP: [Link(None, B, (*log.ids, "unknown"), True)]}
    found = verdict(log.ledger, log.state["workflow"], (None, B), proven=proven)
    assert (found.how, found.objection) == ("missing", None)
