"""`approvers` and `quorum`. A good signature is the key's name and the text, as in the audit's tests."""

import pytest

from phasegate.events.errors import InvalidEventError
from phasegate.statemachine.events import SIGNED, statement
from phasegate.statemachine.reviewers.rules import endorsements, panel_of
from phasegate.statemachine.sessions.rules import asks_alike
from phasegate.statemachine.state import SYSTEM, Refusal
from phasegate.statemachine.submissions.rules import can_be_amended
from tests.statemachine.rules.memory import AGENT, PLAN_WAITS, A, Log, checkpoint, human, source
from tests.statemachine.rules.test_audit import audited, fault

PEOPLE = [
    {"name": "rita", "key": "R"},
    {"name": "sam", "key": "S", "login": "sam_db"},
    {"name": "lee", "login": "lee_db"},
    {"name": "Rita", "key": "R2"},
    {"name": "boss", "key": "R"},
    {"name": "guest", "key": "G"},
]
KEYS = {each["name"]: each.get("key") for each in PEOPLE}
TWO = {"approvers": ["rita", "sam", "lee"], "quorum": 2}
BUILD_WAITS = "start build, submit build"


def keys(plan=(), build=(), **more):
    checkpoints = {
        "plan": checkpoint(covers=["/PLAN.md"], skip="human", **dict(plan)),
        "build": checkpoint("plan", **dict(build)),
    }
    channels = ["signed", "terminal", "chat", "dialog"]
    return {
        "checkpoints": checkpoints,
        "approvers": PEOPLE,
        "approvals": channels,
        "plan_mode": "plan",
    } | more


class Team(Log):
    def by(self, who, step, facts=(), **given):
        """The type of the event that a signer's or a login's request leads to, or else its refusal."""
        is_login = who.endswith("_db")
        actor = human() if is_login else human("signed", who)
        drafts, _ = self.ask(step, dict(facts) | ({"login": who} if is_login else {}), actor=actor, **given)
        if isinstance(drafts, Refusal):
            return drafts.why
        kind, data = drafts[0]
        if kind in SIGNED and not is_login:
            data["signature"] = KEYS[who] + statement(self.state, kind, data)
        for each, its in drafts:
            self.add(each, its, actor=SYSTEM if each == "checkpoint.reset" else actor)
        return kind.partition(".")[2]

    def endorsers(self, name="plan"):
        return panel_of(self.state["workflow"], name).counted(endorsements(self.state, name))


def waiting_for_two():
    return Team(PLAN_WAITS, **keys(TWO))


@pytest.mark.parametrize(
    ("first", "second", "outcome"),
    [
        ("rita", "sam", "approved"),
        ("sam_db", "lee_db", "approved"),
        ("lee_db", "boss", "approved"),
        ("rita", "rita", "endorsed_already"),
        ("rita", "Rita", "endorsed_already"),
        ("rita", "boss", "endorsed_already"),
        ("Rita", "boss", "endorsed_already"),
        ("sam", "sam_db", "endorsed_already"),
        ("rita", "guest", "not_an_approver"),
        ("rita", "guest_db", "not_an_approver"),
    ],
)
def test_a_quorum_counts_people(first, second, outcome):
    log = waiting_for_two()
    assert log.by(first, "approve plan") == "endorsed" and log["plan"]["status"] == "pending_review"
    assert log.by(second, "approve plan") == outcome
    assert (log["plan"]["status"] == "approved") == (outcome == "approved")
    assert audited(log.lines).state == log.state


def test_who_is_awaited():
    log = waiting_for_two()
    panel = panel_of(log.state["workflow"], "plan")
    log.by("boss", "approve plan")
    given = endorsements(log.state, "plan")
    assert (panel.counted(given), panel.missing(given), panel.awaited(given)) == (["rita"], 1, ["sam", "lee"])
    log.by("lee_db", "approve plan")
    approval = log["plan"]["approval"]
    assert approval["endorsements"] == given and panel.awaited([*given, approval]) == []
    assert list(audited(log.lines).logins.values()) == ["lee_db"]


@pytest.mark.parametrize("channel", ["terminal", "chat", "dialog"])
@pytest.mark.parametrize("terms", [TWO, {"approvers": ["rita"]}])
def test_a_name_alone_proves_nobody(channel, terms):
    assert Team(PLAN_WAITS, **keys(terms)).answer("approve plan", actor=human(channel)) == "unproven"


def test_only_a_terminals_login_counts():
    log = waiting_for_two()
    assert log.answer("approve plan", actor=human("chat"), facts={"login": "sam_db"}) == "unproven"
    assert log.answer("endorse plan", actor=AGENT, facts={"login": "sam_db"}) == "human_only"


def test_with_no_list_any_two_logins_serve():
    log = Team(PLAN_WAITS, **keys({"quorum": 2}, approvers=[]))
    assert [log.by(who, "approve plan") for who in ("a_db", "a_db", "b_db")] == [
        "endorsed",
        "endorsed_already",
        "approved",
    ]


def test_with_no_names_everyone_listed_counts_once():
    panel = panel_of(Team(**keys({"quorum": 2})).state["workflow"], "plan")
    assert list(panel.people) == ["rita", "sam", "lee", "guest"]


@pytest.mark.parametrize("between", ["reject plan, submit plan", "reopen plan, submit plan"])
def test_an_endorsement_is_of_one_submission(between):
    log = waiting_for_two()
    log.by("rita", "approve plan")
    assert log.do(between).endorsers() == [] and log.by("sam", "approve plan") == "endorsed"


def test_a_narrower_submission_is_a_new_one():
    log = Team("begin, start plan", **keys(TWO, outside_changes="review"))
    log.do("submit plan", facts={"manifest": {"a": A, "b": A}}).by("rita", "approve plan")
    assert log.by("guest", "narrow plan", leave_out=["a"]) == "not_an_approver"
    assert log.by("sam", "narrow plan", leave_out=["a"]) == "narrowed" and log.endorsers() == []
    assert log.by("sam", "approve plan") == "endorsed"


def test_one_endorsers_wish_to_reset_is_kept():
    log = Team(PLAN_WAITS, **keys(TWO, amendments="keep-later"))
    for who in ("rita", "sam"):
        log.by(who, "approve plan")
    log.do(f"{BUILD_WAITS}, approve build, edit plan, amend plan, submit plan")
    assert log.by("rita", "approve plan", reset_later=True) == "endorsed"
    assert log["build"]["status"] == "approved"
    assert log.by("sam", "approve plan") == "approved" and log["build"]["status"] == "not_started"
    assert fault(log.lines) == "verified"


def test_what_a_quorum_answers_for_is_not_kept_through_an_amendment():
    log = Team(f"{PLAN_WAITS}, approve plan, start build", **keys(build=TWO, amendments="keep-later"))
    assert can_be_amended(log.state, "plan")
    assert log.do("submit build, edit plan").answer("amend plan") == "nothing_to_keep"


@pytest.mark.parametrize("step", ["override plan", "override build", "skip plan", "quick"])
def test_one_person_does_not_stand_in_for_a_quorum(step):
    log = waiting_for_two()
    assert log.by("rita", step) == "quorum"


@pytest.mark.parametrize("step", ["override plan", "override build", "skip plan", "quick"])
def test_only_an_approver_stands_in_for_approvers(step):
    log = Team(PLAN_WAITS, **keys({"approvers": ["sam"]}))
    assert log.by("rita", step) == "not_an_approver" and log.answer(step) == "unproven"
    assert log.by("sam_db", step) in ("overridden", "skipped", "approved") and fault(log.lines) == "verified"


def test_what_no_quorum_stands_before_is_anyones():
    log = waiting_for_two()
    assert log.by("guest", "quick", {"manifest": {"README": A}}) == "approved"
    assert log.by("guest", "quick", {"manifest": {"phasegate.yaml": A}, "unadopted": True}) == "unadopted"
    for who in ("rita", "sam"):
        log.by(who, "approve plan")
    assert log.by("guest", "override build") == "overridden"


@pytest.mark.parametrize(("terms", "outcome"), [({"plan": TWO}, "quorum"), ({"build": TWO}, "reopened")])
def test_one_person_does_not_open_a_quorums_write_gate_again(terms, outcome):
    log = Team(**keys(**terms, sessions="per-branch")).do("begin", facts={"branch": "b"})
    for name in ("plan", "build"):
        log.do(f"start {name}, submit {name}")
        for who in ("rita", "sam"):
            log.by(who, f"approve {name}")
    (name,) = log.do("finish").state["shelf"]
    assert log.by("rita", "resume", {"id": name, "branch": "b"}) == outcome


def test_a_loan_needs_the_same_terms():
    log = waiting_for_two()
    assert asks_alike(log.state, Team(**keys(TWO)).state, "plan")
    assert not asks_alike(log.state, Team(**keys()).state, "plan")


def test_changing_the_workflow_takes_every_quorum():
    log, weak = Team(PLAN_WAITS, **keys(TWO, {"approvers": ["guest"]})), source(**keys())
    assert log.answer("adopt", workflow=weak) == "unproven"
    said = [log.by(who, "adopt", workflow=weak) for who in ("rita", "boss", "sam_db", "guest")]
    assert said == ["endorsed", "endorsed_already", "endorsed", "adopted"]
    assert log.state["workflow"]["source"] == weak and "proposal" not in log.state
    assert [each["by"]["name"] for each in log.state["consent"]] == ["rita", "rita", "guest"]
    assert log.by("guest", "quick", {"consent": log.state["consent"]}) == "approved"
    audit = audited(log.do("adopt").lines)
    assert [each["signed"] for each in audit.changes] == [True, False] and audit.adoptions == 1
    assert "consent" not in log.state


def test_an_adoptions_endorsement_is_of_one_workflow_and_one_session():
    log = waiting_for_two()
    log.by("rita", "adopt", workflow=source(**keys(TWO, notify="x")))
    assert log.by("sam", "adopt", workflow=source(**keys())) == "endorsed"
    assert log.do("abandon, begin").by("rita", "adopt", workflow=source(**keys())) == "endorsed"


def test_what_was_merged_upstream_needs_no_second_quorum():
    log = waiting_for_two()
    log.do("adopt", workflow=source(**keys()), facts={"upstream": A})
    assert "consent" not in log.state and audited(log.lines).from_upstream == 1


def test_endorsements_lapse_with_their_terms():
    log = waiting_for_two()
    log.by("rita", "approve plan")
    log.do("adopt", workflow=source(**keys(TWO, notify="x")), facts={"upstream": A})
    assert log.endorsers() == ["rita"]
    replaced = [{"name": "rita", "key": "NEW"}, *PEOPLE[1:3]]
    log.do("adopt", workflow=source(**keys(TWO, approvers=replaced)), facts={"upstream": A})
    assert log.endorsers() == []


@pytest.mark.parametrize(
    ("step", "forged"), [("approve plan", "checkpoint.approved"), ("adopt", "workflow.adopted")]
)
def test_an_endorsement_that_calls_itself_more_does_not_verify(step, forged):
    log = waiting_for_two()
    [(_, data)] = log.answer(step, actor=human("signed"))
    data |= {"to": "approved"} if "to" in data else {}
    data["signature"] = "R" + statement(log.state, forged, data)
    assert "by the quorum" in fault([*log.lines, log.line(forged, data, actor=human("signed"))])


def test_a_malformed_quorum_is_no_workflow():
    with pytest.raises(InvalidEventError, match="malformed"):
        Team(**keys({"quorum": "many"}))


def test_one_signature_accepts_many_files():
    log = Team("begin, breach src/x, breach src/y, breach src/z", **keys())
    assert log.by("rita", "accept", paths=["src/x", "src/y"]) == "accepted"
    audit = audited(log.lines)
    assert (audit.signed, audit.unsigned, list(log.state["breaches"])) == (1, 0, ["src/z"])
    assert "signed with it" in fault(log.lines[:-1])
    other = log.line("breach.accepted", log.state["breaches"]["src/z"], actor=human("signed"))
    assert "no good signature" in fault([*log.lines, other])
    assert "signed with it" in fault([*log.lines[:-1], log.lines[-1].replace("src/y", "src/z")])


def test_a_quorum_of_three_keeps_each_endorsement():
    log = Team(PLAN_WAITS, **keys(TWO | {"quorum": 3}))
    said = [log.by(who, "approve plan") for who in ("rita", "sam", "rita", "lee_db")]
    assert said == ["endorsed", "endorsed", "endorsed_already", "approved"] and fault(log.lines) == "verified"


def test_endorsements_lapse_with_the_number_that_is_needed():
    log = Team(PLAN_WAITS, **keys(TWO | {"quorum": 3}))
    log.by("rita", "approve plan")
    assert log.do("adopt", workflow=source(**keys(TWO)), facts={"upstream": A}).endorsers() == []


@pytest.mark.parametrize("other", [{"name": "b", "login": "a_db"}, {"name": " A ", "login": "b_db"}])
def test_a_shared_login_or_a_respelled_name_is_one_person(other):
    people = [{"name": "a", "login": "a_db"}, other, {"name": "c", "login": "c_db"}]
    log = Team(**keys({"quorum": 2}, approvers=people))
    assert list(panel_of(log.state["workflow"], "plan").people) == ["a", "c"]


@pytest.mark.parametrize(("channel", "people"), [("signed", ["rita", "sam"]), ("terminal", ["sam", "lee"])])
def test_nobody_is_known_by_a_channel_that_the_workflow_does_not_take(channel, people):
    log = Team(**keys(TWO, approvals=[channel]))
    assert list(panel_of(log.state["workflow"], "plan").people) == people


@pytest.mark.parametrize("action", ["commit", "push"])
def test_a_quick_approval_passes_neither_gate_of_a_quorum(action):
    log = Team(**keys(build=TWO, gates=[{action: ["/src/"], "needs": "build"}]))
    refusal, _ = log.ask("quick", actor=human("signed"))
    assert (refusal.why, refusal.paths) == ("quorum", ["src/app.py"])


def test_the_signature_is_over_all_the_files_that_it_accepts():
    log = Team("begin, breach src/x, breach src/y, breach src/z", **keys())
    texts = set()
    for other in ("src/y", "src/z"):
        kind, data = log.answer("accept", actor=human("signed"), paths=["src/x", other])[0]
        texts.add(statement(log.state, kind, data))
    assert len(texts) == 2
