"""Deciding a log again."""

import json
from hashlib import sha256

import pytest

from phasegate.events.errors import InvalidEventError
from phasegate.statemachine.audit import Audit, Replay, is_vouched
from phasegate.statemachine.events import statement
from phasegate.statemachine.state import SYSTEM
from tests.statemachine.rules.memory import (
    AGENT,
    APP,
    BUILDING,
    BUILT,
    PLAN_WAITS,
    PLANNED,
    A,
    B,
    Log,
    OldLog,
    human,
    is_signed_by,
    ledger_of,
)

KEYED = {"approvals": ["signed", "terminal"], "approvers": [{"name": "rita", "key": "K"}]}
SIGNER = human("signed")


def audited(lines):
    audit = Audit(is_signed_by, lambda state, request, refusal: refusal.why)
    for line in lines:
        audit.take(line)
    audit.close()
    return audit


def fault(lines):
    """Why these lines do not verify, or "verified"."""
    try:
        audited(lines)
    except InvalidEventError as error:
        return str(error)
    return "verified"


def answered(action, why, needs="plan", **more):
    return {"action": action, "paths": ["src/app.py"], "needs": needs, "why": why, "facts": {}} | more


def pushed(how, *ids, blob=A, path=APP):
    facts = {"carried": {path: blob}, "judged": {"build": {path: [how, *ids]}}}
    return answered("push", how, "build", facts=facts, paths=[path])


def signed(log, step, key="K", actor=SIGNER, **more):
    """The line of a request that is signed now, and appended after whatever else happens to `log`."""
    [(kind, data)] = log.answer(step, actor=actor)
    data = {**data, **more, "signature": key + statement(log.state, kind, data | more)}
    return lambda: log.line(kind, data, actor=actor)


@pytest.mark.parametrize("version", [1, 2])
def test_a_whole_log_verifies_and_is_counted(version):
    history = f"{BUILT}, reopen plan, override plan, breach src/x, accept, abandon, quick, adopt, adopt"
    log = Log(history, version=version).add("request.refused", {})
    audit = audited(log.lines)
    assert audit.state == log.state and audit.count == len(log.lines)
    assert (audit.signed, audit.unsigned, audit.overrides, audit.adoptions) == (0, 5, 2, 2)


@pytest.mark.parametrize(("to", "unsigned"), [("approved", 1), ("pending_review", 0)])
def test_an_imported_approval_counts_as_unsigned(to, unsigned):
    assert audited(Log("begin", drop_in=True).do("import build", to=to).lines).unsigned == unsigned


# fmt: off
@pytest.mark.parametrize(("history", "step", "edits", "envelope", "why"), [
    (PLAN_WAITS, "approve plan",  {},                          {},               "verified"),
    (PLAN_WAITS, "approve plan",  {},                          {"actor": AGENT}, "refuse this `approve`: human_only"),
    (PLAN_WAITS, "approve plan",  {"from": "approved"},        {},               "its `from` is not"),
    (PLAN_WAITS, "approve plan",  {"extra": 1},                {},               "its `extra` is not"),
    (PLAN_WAITS, "approve plan",  {},                          {"seq": 9},       "stands where event 5 belongs"),
    (PLAN_WAITS, "approve plan",  {},                          {"prev": "0"},    "not the hash of the line before"),
    (PLAN_WAITS, "reject plan",   {"reason": ""},              {},               "no_reason"),
    (PLAN_WAITS, "reject plan",   {"reason": 7},               {},               "malformed"),
    ("begin",    "start plan",    {"checkpoint": "build"},     {},               "out_of_order"),
    (PLANNED,    "start build",   {"facts": {"drift": {"plan": ["a"]}}}, {},     "contradict what was last observed"),
    (BUILDING,   "reopen plan",   {},                          {},               "lacks the reset"),
    ("begin",    "override plan", {"signed_after": "x"},       {},               "says when it was signed"),
])
def test_a_request_is_decided_again(history, step, edits, envelope, why):
    log = Log(history)
    [(kind, data), *_], actor = log.ask(step)
    assert why in fault([*log.lines, log.line(kind, data | edits, **{"actor": actor} | envelope)])


@pytest.mark.parametrize(("history", "mode", "kind", "data", "why"), [
    (PLANNED, "enforce", "gate.allowed", answered("write", "approved"),                   "verified"),
    ("begin", "enforce", "gate.denied",  answered("write", "not_approved"),               "verified"),
    ("begin", "enforce", "gate.allowed", answered("write", "approved"),                   "is denied (not_approved)"),
    ("begin", "enforce", "gate.denied",  answered("write", "stale"),                      "is denied (not_approved)"),
    (PLANNED, "enforce", "gate.denied",  answered("write", "approved"),                   "is allowed (approved)"),
    (PLANNED, "enforce", "gate.allowed", answered("write", "approved", "build"),          "by the rules"),
    (PLANNED, "enforce", "gate.allowed", answered("write", "approved", paths=["a"]),      "is not gated"),
    (PLANNED, "enforce", "gate.denied",  answered("write", "stale", facts={"drift": {"plan": ["a"]}}), "contradict"),
    (PLANNED, "enforce", "gate.allowed", {},                                              "malformed"),
    (PLANNED, "enforce", "gate.allowed", answered("write", "approved", paths=["src/a", "src/b"], facts={"drift": {"plan": []}}), "verified"),
    (BUILT,   "enforce", "gate.allowed", pushed("approved", Log(BUILT, mode="enforce").ids[-1]), "verified"),
    ("",      "enforce", "gate.allowed", pushed("missing") | {"why": "approved"},         "is denied (not_in_manifest)"),
    ("",      "enforce", "gate.denied",  pushed("missing") | {"why": "not_in_manifest"},  "verified"),
    ("",      "enforce", "gate.allowed", pushed("revoked"),                               "is denied (revoked)"),
    ("",      "enforce", "gate.allowed", pushed("approved") | {"facts": {}},              "malformed"),
    ("",      "enforce", "gate.denied",  answered("tamper", "own_file", None),            "verified"),
    ("",      "enforce", "gate.allowed", answered("tamper", "own_file", None),            "is denied"),
    ("begin", "enforce", "gate.denied",  answered("write", "not_approved", watched=True), "only a gate that watches"),
    ("begin", "watch",   "gate.denied",  answered("write", "not_approved", watched=True), "verified"),
    ("begin", "watch",   "gate.denied",  answered("write", "not_approved"),               "only a gate that watches"),
    (PLANNED, "watch",   "gate.allowed", answered("write", "approved"),                   "verified"),
    ("",      "watch",   "gate.denied",  answered("tamper", "own_file", None),            "verified"),
    ("",      "watch",   "gate.denied",  answered("tamper", "own_file", None, watched=True), "only a gate that watches"),
])
def test_a_gates_answer_is_decided_again(history, mode, kind, data, why):
    assert why in fault(Log(history, mode=mode).add(kind, data).lines)


@pytest.mark.parametrize(("then", "facts", "why"), [
    ("",        {},                       "verified"),
    ("",        {"drift": {"plan": ["a"]}}, "contradict"),
    ("abandon", {},                       "is denied"),
])
def test_an_answer_is_reused_only_for_the_same_facts_and_state(then, facts, why):
    log = Log(BUILT).add("gate.allowed", answered("write", "approved")).do(then)
    assert why in fault(log.add("gate.allowed", answered("write", "approved", facts=facts)).lines)


@pytest.mark.parametrize(("history", "how", "used", "file", "why"), [
    (BUILT,                    "approved", [1],    {},                "verified"),
    ("begin, override build",  "approved", [0],    {},                "verified"),
    ("quick",                  "approved", [0],    {},                "verified"),
    (BUILT,                    "carried",  [1],    {"blob": B},       "verified"),
    (BUILT,                    "approved", [1],    {"blob": f"100755:{A}"}, "verified"),
    (BUILT,                    "approved", [1],    {"blob": B},       "another version of src/app.py"),
    (BUILT,                    "approved", [1],    {"blob": None},    "another version of src/app.py"),
    (BUILT,                    "approved", [1],    {"path": "src/b"}, "no such approval lets src/b pass"),
    (BUILT,                    "carried",  [0, 1], {},                "no such approval"),
    (f"{BUILT}, abandon",      "approved", [1],    {},                "no such approval"),
    (f"{BUILT}, reopen build", "carried",  [1],    {},                "no such approval"),
])
def test_what_lets_a_push_pass_must_stand_and_be_of_that_file(history, how, used, file, why):
    log = Log(history, clean_merges="carry")
    assert why in fault(log.add("gate.allowed", pushed(how, *(log.ids[at] for at in used), **file)).lines)


@pytest.mark.parametrize(("reopened", "edits", "actor", "why"), [
    (True,  {},              SYSTEM, "verified"),
    (True,  {},              AGENT,  "the resets that it causes"),
    (True,  {"reason": "x"}, SYSTEM, "the resets that it causes"),
    (False, {},              SYSTEM, "the resets that it causes"),
])
def test_a_reset_follows_a_reopening(reopened, edits, actor, why):
    log = Log(BUILDING)
    reopening, (kind, data) = log.answer("reopen plan")
    if reopened:
        log.add(*reopening)
    assert why in fault(log.add(kind, data | edits, actor=actor).lines)


@pytest.mark.parametrize(("between", "says_when", "why"), [
    ("",                 False, "verified"),
    ("start plan",       False, "no good signature"),
    ("start plan",       True,  "verified"),
    ("start plan, quick", True, "before something else was decided"),
    ("abandon, begin",   True,  "before something else was decided"),
])
@pytest.mark.parametrize("version", [1, 2])
def test_a_signature_is_good_at_one_place(version, between, says_when, why):
    log = Log("begin", version=version, **KEYED)
    line = signed(log, "override build", **({"signed_after": log.state["head"]["hash"]} if says_when else {}))
    log.do(between)
    assert why in fault([*log.lines, line()])
# fmt: on


@pytest.mark.parametrize("step", ["approve plan", "override plan", "skip plan", "quick"])
def test_only_the_named_approvers_key_signs(step):
    log = Log(PLAN_WAITS, **KEYED)
    audit = audited([*log.lines, signed(log, step)()])
    assert (audit.signed, audit.unsigned) == (1, 0)
    assert "no good signature" in fault([*log.lines, signed(log, step, key="other")()])
    assert "no good signature" in fault([*log.lines, signed(log, step, actor=human("signed", "sam"))()])
    assert "no good signature" in fault(log.do(step, actor=SIGNER).lines)


def test_a_statement_is_the_type_a_place_and_a_digest():
    state = Log().state
    digest = sha256(b'{"after":null,"path":"a"}').hexdigest()
    text = statement(state, "breach.accepted", {"path": "a", "after": None, "before": A})
    assert text == f"breach.accepted\n{state['head']['hash']}\n{digest}\n"
    approval = {"checkpoint": "plan", "reason": None, "submission": "S"}
    assert statement(state, "checkpoint.approved", approval).splitlines()[1] == "S"


def test_a_log_begins_by_adopting_a_workflow():
    first = json.loads(Log().lines[0]) | {"type": "tree.observed"}
    assert "begins by adopting" in fault([json.dumps(first)])


@pytest.mark.parametrize(("start", "why"), [(2, "verified"), (3, "stands where event 1 belongs")])
def test_a_record_starts_where_a_session_begins(start, why):
    assert why in fault(Log("breach src/x, begin, accept, start plan").lines[start:])


def test_a_quick_is_a_record_by_itself():
    (approval,) = ledger_of(Log("begin, quick").lines[-1:]).approvals()
    assert approval["files"] == {APP: [None, A]}


def test_a_record_leaves_a_push_on_an_earlier_approval_unjudged():
    log = Log("quick, begin")
    log.add("gate.allowed", pushed("approved", *log.ids))
    assert (audited(log.lines).unjudged, audited(log.lines[2:]).unjudged) == (0, 1)
    assert "is denied" in fault(log.add("gate.allowed", answered("write", "approved")).lines[2:])


def test_a_push_that_rests_in_part_on_another_log_is_counted_as_unjudged():
    log = Log("quick")
    assert audited(log.add("gate.allowed", pushed("approved", "0" * 12, *log.ids)).lines).unjudged == 1


def test_an_approval_of_another_checkpoint_lets_no_push_pass_though_it_lists_the_file():
    log = Log("begin").do("override plan", facts={"manifest": {APP: A}})
    assert "no such approval" in fault(log.add("gate.allowed", pushed("approved", *log.ids)).lines)


def test_of_several_approvals_the_last_is_of_the_version_that_is_pushed():
    log = Log("quick").do("quick", facts={"manifest": {APP: B}, "before": {APP: A}})
    assert fault([*log.lines, log.line("gate.allowed", pushed("approved", *log.ids, blob=B))]) == "verified"
    assert "another version" in fault([*log.lines, log.line("gate.allowed", pushed("approved", *log.ids))])


def test_a_markdown_file_may_have_been_ticked_since_its_approval():
    log = Log().do("quick", facts={"manifest": {"src/PLAN.MD": A}})
    log.add("gate.allowed", pushed("approved", *log.ids, blob=B, path="src/PLAN.MD"))
    assert fault(log.lines) == "verified"


def test_a_revocation_of_another_logs_approval_holds_for_later_pushes():
    log = Log().do("revoke", actor=human(), facts={"approvals": {"0" * 12: "place"}})
    assert "no such approval" in fault(log.add("gate.allowed", pushed("approved", "0" * 12)).lines)


def test_an_audit_that_goes_back_forgets_the_approvals_and_revocations_since():
    log = Log("quick")
    audit, push = audited(log.lines), log.line("gate.allowed", pushed("approved", *log.ids))
    mark = audit.mark()
    audit.take(log.revoke(*log.ids).lines[-1])
    audit.go_back_to(mark)
    assert audit.take(push)["seq"] == 3 and audit.unjudged == 0


# fmt: off
@pytest.mark.parametrize(("version", "left_out", "why"), [
    (2, {1, 3},    "verified"),
    (2, {1, 3, 4}, "dropped or altered"),
    (2, {3},       "stands where"),  # a whole log has no gaps
    (1, {1, 3},    "stands where"),
])
def test_a_record_of_version_2_leaves_out_only_what_changes_nothing(version, left_out, why):
    log = OldLog("begin", version=version).add("request.refused", {}).do("breach src/x, start plan")
    assert why in fault(line for seq, line in enumerate(log.lines, 1) if seq not in left_out)
# fmt: on


def test_a_replay_goes_on_from_a_state_and_judges_nobody():
    log = Log(PLAN_WAITS)
    replay = Replay(log.state)
    event = replay.take(log.line(*log.answer("approve plan")[0], actor=AGENT))
    assert event["seq"] == 5 and replay.state["checkpoints"]["plan"]["status"] == "approved"


@pytest.mark.parametrize("says_when", [False, True])
def test_in_version_2_a_signature_outlasts_what_changes_nothing(says_when):
    log = Log("begin", version=2, **KEYED)
    place = {"signed_after": log.state["chain"]} if says_when else {}
    line = signed(log.add("request.refused", {}), "quick", **place)
    log.add("request.refused", {})
    assert fault([*log.lines, line()]) == fault([log.lines[1], line()]) == fault([line()]) == "verified"


@pytest.mark.parametrize(("history", "between"), [("", "begin"), ("begin", "abandon")])
def test_no_signature_reaches_over_a_sessions_beginning_or_end(history, between):
    log = Log(history, **KEYED)
    line = signed(log, "quick", signed_after=log.state["head"]["hash"])
    assert "before something else" in fault([*log.do(between).lines, line()])


def test_when_it_was_signed_is_judged_only_where_every_event_is_seen():
    log, audit = Log(**KEYED), audited([])
    lines, audit.sees_all = [*log.lines, signed(log, "quick", signed_after="elsewhere")()], False
    assert [audit.take(line)["seq"] for line in lines] == [1, 2] and "made elsewhere" in fault(lines)


def test_other_events_do_not_say_when_they_were_signed():
    log = Log(PLAN_WAITS, **KEYED)
    when = {"signed_after": log.state["head"]["hash"], "signature": "x"}
    for step in ("approve plan", "reject plan"):
        [(kind, data)] = log.answer(step)
        assert "says when" in fault([*log.lines, log.line(kind, data | when, actor=SIGNER)])


def test_neighbours_in_a_record_of_version_2_are_still_chained():
    log = Log("begin", version=2)
    assert "not the hash" in fault([log.lines[1], log.line("request.refused", {}, prev="0")])


@pytest.mark.parametrize(("how", "used"), [("anything", [1]), ("carried", [1]), ("approved", [0])])
def test_no_push_passes_on_an_unknown_verdict_an_unasked_carry_or_a_skip(how, used):
    log = Log("begin, skip plan, start build, submit build, approve build")
    log.add("gate.allowed", pushed(how, *(log.ids[at] for at in used), blob=B))
    assert "by the rules" in fault(log.lines)


def test_a_record_counts_the_events_that_it_leaves_out():
    log = Log("begin", version=2).add("request.refused", {}).add("request.refused", {}).do("start plan")
    assert audited(log.lines).left_out == 0 and audited([log.lines[1], log.lines[-1]]).left_out == 2


def test_an_audit_that_goes_on_from_a_state_needs_no_beginning():
    log = Log()
    audit = Audit(is_signed_by, None, log.state | {"head": {"seq": 0, "hash": "0" * 64}})
    log.state = audit.state
    assert audit.take(log.line("request.refused", {}))["seq"] == 1


def test_only_an_adoption_in_place_of_a_workflow_that_takes_signatures_is_pointed_out():
    assert audited(Log("adopt").lines).changes == []
    assert audited(Log("adopt", **KEYED).lines).changes == [{"seq": 2, "by": "rita", "signed": False}]


def test_going_back_forgets_just_what_came_after_the_mark():
    log = Log("adopt", **KEYED)
    audit = audited(log.lines)
    mark = audit.mark()
    log.do("adopt").do("quick", facts={"login": "rita"})
    for line in log.lines[2:]:
        audit.take(line)
    assert (len(audit.changes), len(audit.logins)) == (2, 1)
    audit.go_back_to(mark)
    assert ([each["seq"] for each in audit.changes], audit.logins, audit.statements.keys()) == (
        [2],
        {},
        {1, 2},
    )
    log.state, gone = audit.state, log.ids[-1]
    audit.take(log.line("gate.allowed", pushed("approved", gone)))
    assert audit.unjudged == 1


def test_a_signature_may_be_made_at_an_event_that_changed_nothing():
    log = Log(**KEYED).add("request.refused", {})
    line = signed(log, "quick", signed_after=log.state["head"]["hash"])
    assert fault([*log.add("request.refused", {}).lines, line()]) == "verified"


def test_an_import_is_an_approval_that_a_push_can_be_judged_by():
    log = Log("begin", drop_in=True).do("import build", to="approved")
    assert "another version" in fault(log.add("gate.allowed", pushed("approved", *log.ids, blob=B)).lines)


def test_the_last_of_the_approvals_is_of_the_version_that_goes():
    log = Log("quick")
    assert "another version" in fault(
        log.add("gate.allowed", pushed("approved", "theirs", *log.ids, blob=B)).lines
    )


def test_a_deletion_is_the_version_that_was_approved():
    log = Log().do("quick", facts={"manifest": {APP: None}})
    assert fault(log.add("gate.allowed", pushed("approved", *log.ids, blob=None)).lines) == "verified"


@pytest.mark.parametrize("ids", [[], ["theirs"]])
def test_one_file_that_cannot_be_judged_here_is_enough_to_say_so(ids):
    log = Log("quick")
    data = pushed("approved", *ids, path="src/b")
    data["facts"]["carried"][APP], data["facts"]["judged"]["build"][APP] = A, ["approved", *log.ids]
    assert audited(log.add("gate.allowed", data).lines).unjudged == 1


def test_a_record_of_todays_rules_must_show_why_a_push_passed():
    log = Log("begin", version=2)
    line = log.line("gate.allowed", pushed("missing") | {"why": "approved"})
    assert "is denied" in fault([log.lines[1], line])


def test_an_approver_with_no_key_has_signed_nothing():
    source = {"approvers": [{"name": "rita", "login": "rita"}, {"name": "sam", "key": ""}]}
    assert not is_vouched(source, "rita", "text", "text", lambda *_: True)
    assert not is_vouched(source, "sam", None, "", lambda *_: True)
