import pytest

from phasegate.events.errors import InvalidEventError
from phasegate.statemachine.checks.rules import PARSE_LP, forbidding, is_ours, job_key, judges_pushes, scripts
from phasegate.statemachine.gate import gate
from tests.statemachine.rules.memory import BUILDING, A, Log, source, workflow
from tests.statemachine.rules.test_audit import audited

LINT = {"files": ["*.py"], "command": "./lint {file}", "when": "before", "required": True, "timeout": 30}


def building(**changes):
    return Log(BUILDING, checks={"lint": LINT | changes}, outside_changes="review")


def said(verdict, path="src/app.py"):
    return {"checks": {"lint": {path: verdict}}}


@pytest.mark.parametrize("required", [True, False])
@pytest.mark.parametrize("verdict", ["fail", "crashed", "flooded", "unfinished", "altered", "fine", None])
def test_only_a_pass_lets_a_file_be_submitted(verdict, required):
    assert building(required=required).answer("submit build", facts=said(verdict)) == "check"


def test_a_check_is_ours_only_if_it_runs_none_of_the_users_programs():
    assert is_ours({"forbid": ["TODO"]})
    assert is_ours({"command": PARSE_LP})
    assert not is_ours({"command": f"{PARSE_LP} && ./lint"})


def test_a_verdict_is_remembered_for_one_check_of_one_version_of_one_file():
    ours, theirs = (workflow(checks={"lint": LINT | {"command": c}, "same": LINT}) for c in ("a", "b"))
    first = (ours, "lint", "a.py", "1")
    others = [
        (theirs, *first[1:]),
        (ours, "same", "a.py", "1"),
        (ours, "lint", "b.py", "1"),
        (*first[:3], "2"),
    ]
    assert len({job_key(*job) for job in (first, first, *others)}) == 5


def test_what_is_no_file_needs_no_pass():
    assert building().do("submit build", facts=said("not_a_file"))["build"]["status"] == "pending_review"


def test_a_missing_program_serves_only_where_the_check_is_not_required():
    assert building().answer("submit build", facts=said("missing")) == "check"
    log = building(required=False).do("submit build", facts=said("missing"))
    assert log["build"]["submission"]["checks"]["lint"]["verdicts"] == {"src/app.py": "missing"}


def test_each_named_file_needs_a_verdict_unless_it_is_deleted():
    assert building().answer("submit build") == "check"
    assert building().answer("submit build", facts=said("pass", "src/other.py")) == "check"
    log = building().do("submit build", facts={"manifest": {"src/app.py": None, "src/a.txt": A}})
    assert "checks" not in log.events[-1]["data"]


def test_a_failure_outside_the_manifest_refuses_too():
    verdicts = {"lint": {"src/app.py": "pass", "other.py": "fail"}}
    assert building().answer("submit build", facts={"checks": verdicts}) == "check"


def test_the_audit_decides_a_submission_again():
    log = building().do("submit build", facts=said("pass"))
    audited(log.lines)
    for forged in (said("fail"), {"checks": {}}):
        line = building().line("checkpoint.submitted", log.events[-1]["data"] | forged)
        with pytest.raises(InvalidEventError, match="refuse this `submit`: check"):
            audited([*log.lines[:-1], line])


def test_a_narrower_submission_keeps_its_verdicts():
    files = {"src/app.py": A, "src/b.txt": A}
    log = building().do("submit build", facts={**said("pass"), "manifest": files})
    before = log["build"]["submission"]["checks"]
    log.do(
        "narrow build", leave_out=["src/b.txt"], actor={"kind": "human", "name": "r", "channel": "terminal"}
    )
    assert log["build"]["submission"]["checks"] == before


def test_only_a_failure_shuts_an_open_gate_and_the_audit_knows_it():
    log = building()
    for verdict in ("pass", "missing", "unfinished"):
        assert gate(log.state, "write", ["src/app.py"], said(verdict))["allowed"]
    assert gate(log.state, "write", ["a.txt"], said("fail", "a.txt")) is None
    data = gate(log.state, "write", [], said("fail", "ungated.py"))
    assert (data.pop("allowed"), data["why"], data["paths"]) == (False, "check", ["ungated.py"])
    audited([*log.lines, log.line("gate.denied", {**data, "facts": said("fail", "ungated.py")})])
    allowed = {**data, "paths": ["src/app.py"], "why": "approved", "needs": "plan", "facts": said("fail")}
    with pytest.raises(InvalidEventError, match=r"is denied \(check\)"):
        audited([*log.lines, log.line("gate.allowed", allowed)])


def test_a_workflow_knows_its_scripts():
    assert scripts(workflow(checks={"style": LINT})) == {"lint": "style"} and scripts(workflow()) == {}


def test_a_pattern_has_pushes_judged_though_no_gate_does():
    checks = {"parses": {"files": ["**"], "command": "true"}, "keys": {"files": ["**"], "forbid": "KEY"}}
    assert forbidding(workflow(checks=checks)) == ["keys"] and judges_pushes(source())
    assert judges_pushes(source(gates=[], checks=checks))
    assert not judges_pushes(source(gates=[], checks={"parses": checks["parses"]}))
