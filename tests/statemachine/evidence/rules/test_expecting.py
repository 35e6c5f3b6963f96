"""`expect: fail`, and the pass that is owed after it."""

import pytest

from phasegate.events.errors import InvalidEventError
from phasegate.statemachine.evidence.rules import objections
from phasegate.statemachine.legacy import rules_for
from phasegate.statemachine.patterns import is_own
from tests.statemachine.rules.memory import Log, checkpoint, source, workflow

PYTEST, JUNIT = {"reader": "pytest"}, {"reader": "junit", "path": "out.xml"}


def counts(passed=0, failed=0, errors=0):
    return {"passed": passed, "failed": failed, "errors": errors}


def started(red=PYTEST, green=PYTEST):
    checkpoints = {
        "plan": checkpoint(evidence={"tests": red | {"expect": "fail"}}, skip="human"),
        "build": checkpoint("plan", evidence={"tests": green}),
    }
    return Log("begin, start plan", checkpoints=checkpoints)


def failed(**specs):
    return started(**specs).do("fail plan", counts=counts(2, 1), facts={"content": "now"})


def test_only_a_fresh_failure_lets_it_be_submitted():
    assert started().answer("submit plan") == "evidence"
    assert failed().answer("submit plan", facts={"content": "other"}) == "evidence"
    passed = failed().do("pass plan")
    assert objections(passed.state, "plan") == {"tests": "passed"}
    shown = failed().do("submit plan, approve plan")["plan"]["submission"]["evidence"]["tests"]
    assert (shown["verdict"], shown["expect"]) == ("fail", "fail")


@pytest.mark.parametrize("claimed", [None, counts(3), counts(errors=1), counts(failed=1, errors=1)])
def test_a_failure_with_no_failed_test_is_invalid(claimed):
    with pytest.raises(InvalidEventError, match="does not fit its counts"):
        started().do("fail plan", counts=claimed)
    assert started().do("fail plan", counts=claimed, command=None).answer("submit plan") == "evidence"


def test_in_a_report_a_test_that_threw_has_failed():
    log = started(red=JUNIT).do("fail plan", counts=counts(errors=1)).do("submit plan")
    assert log["plan"]["status"] == "pending_review"


@pytest.mark.parametrize("claimed", [counts(failed=1), counts(errors=1)])
def test_each_test_of_a_report_is_owed_a_pass(claimed):
    log = started(red=JUNIT, green=JUNIT).do("fail plan", counts=claimed, facts={"content": "now"})
    with pytest.raises(InvalidEventError, match="does not fit its counts"):
        log.do("pass build", counts=None)


@pytest.mark.parametrize("claimed", [None, counts(2)])
def test_a_later_pass_of_fewer_tests_is_invalid(claimed):
    with pytest.raises(InvalidEventError, match="does not fit its counts"):
        failed().do("pass build", counts=claimed)


@pytest.mark.parametrize(
    ("log", "passed"),
    [
        (failed, 3),
        (lambda: failed(green=PYTEST | {"dir": "web"}), 1),
        (lambda: failed(green=PYTEST | {"command": "pytest tests/unit"}), 1),
        (lambda: failed(red=JUNIT, green=JUNIT | {"path": "other.xml"}), 1),
        (lambda: failed().do("skip plan"), 1),
        (lambda: failed().add("tree.observed", {"checkpoint": "plan", "facts": {"content": "merged"}}), 1),
    ],
    ids=["as many", "other tests", "other command", "other report", "skipped", "other files"],
)
def test_a_later_pass_that_owes_nothing_stands(log, passed):
    assert log().do("pass build", counts=counts(passed))["build"]["runs"]["tests"][-1]["verdict"] == "pass"


@pytest.mark.parametrize(
    ("spec", "rules"),
    [
        (JUNIT, 1),
        (PYTEST | {"dir": "api"}, 1),
        (PYTEST | {"expect": "fail"}, 2),
        (JUNIT | {"dir": "api"}, 2),
        (JUNIT | {"path": "out/*.xml"}, 2),
        ("nonsense", 1),
    ],
)
def test_evidence_that_rules_1_would_misjudge_names_rules_2(spec, rules):
    assert rules_for("workflow.adopted", {"workflow": source({"tests": spec})}) == rules


def test_no_pattern_takes_in_what_a_glob_of_reports_matches():
    found = workflow(evidence={"tests": JUNIT | {"dir": "api", "path": "**/out/TEST-*.xml"}})
    reports = ["api/out/TEST-a.xml", "api/a/b/out/test-.xml"]
    others = ["out/TEST-a.xml", "api/out/TEST-a.xml/x.py", "api/out/TEST-a/b.xml", "api/out/TEST-a-xml"]
    assert [path for path in reports + others if is_own(found, path)] == reports
