"""Records that were altered, or are malformed, gain nothing."""

import pytest

from phasegate.events.errors import InvalidEventError
from tests.statemachine.reviewers.rules.test_quorum import TWO, keys
from tests.statemachine.rules.memory import APP, BUILT, A, B, C, Log, human, ledger_of, verdict, workflow
from tests.statemachine.rules.test_audit import KEYED, fault, signed


@pytest.mark.parametrize(
    "edits",
    [
        {"before": 7},
        {"before": {APP: 7}},
        {"manifest": [APP]},
        {"manifest": {APP: 7}},
        {"history": 7},
        {"history": {APP: [1]}},
        {"shared": [C]},
        {"shared": "--all"},
    ],
)
def test_a_malformed_quick_is_invalid(edits):
    log = Log()
    ((kind, data),) = log.answer("quick")
    with pytest.raises(InvalidEventError):
        verdict(ledger_of([log.line(kind, data | edits, actor=human())]), workflow())


@pytest.mark.parametrize("base", [[B], "--all"])
def test_an_approval_is_measured_from_a_commit(base):
    with pytest.raises(InvalidEventError):
        ledger_of(Log().do(BUILT, facts={"base": base, "shared": None}).lines[1:])


def test_a_record_that_claims_to_be_of_this_log_must_still_meet_the_terms():
    strict = Log(**keys(build=TWO))
    ledger = strict.ledger
    ledger.add(ledger_of(Log(BUILT).lines[1:]))
    assert not verdict(ledger, strict.state["workflow"]).passes


@pytest.mark.parametrize("step", ["quick", "override build"])
@pytest.mark.parametrize(
    "before", [f'"before":{{"{APP}":"{B}"', f'"before":{{"/history 0 {APP}":"{B}","{APP}":null']
)
def test_a_signature_fixes_what_the_files_were_before(step, before):
    log = Log("begin", **KEYED)
    line = signed(log, step)()
    altered = line.replace(f'"before":{{"{APP}":null', before)
    assert altered != line and "no good signature" in fault([*log.lines, altered])


def test_a_quick_of_a_link_passes_no_plain_file_whatever_workflow_its_record_names():
    log = Log(**KEYED, file_modes=True)
    line = signed(log, "quick", manifest={APP: f"120000:{A}"})().replace(
        '"file_modes":true', '"file_modes":false'
    )
    assert not verdict(ledger_of([line]), log.state["workflow"], has_modes=True).passes
