import pytest

from phasegate.events.errors import InvalidEventError
from phasegate.statemachine import patterns, shelf
from phasegate.statemachine.legacy import rules_for
from phasegate.statemachine.patterns import own_files
from phasegate.statemachine.state import SYSTEM, covers_of
from phasegate.statemachine.workflow.rules import name_in
from tests.statemachine.rules.memory import Log, checkpoint, source, workflow
from tests.statemachine.rules.test_audit import audited


def named(*covers, **keys):
    return {"plan": checkpoint(covers=covers or ["/specs/{name}/"], **keys), "build": checkpoint("plan")}


def begun(**given):
    return Log(checkpoints=named(), sessions="per-branch").do(
        "begin", name="a", facts={"branch": "x"}, **given
    )


def covered(state):
    return [each for each in "ab" if own_files(state["workflow"], "plan")(f"specs/{each}/spec.md")]


def test_the_name_holds_for_as_long_as_its_session_is_open():
    log = begun(guessed=True)
    assert covered(log.state) == ["a"] and covers_of(log.state, "plan") == ["/specs/a/"]
    assert covered(log.do("adopt").state) == ["a"]
    session = log.state["session"]["id"]
    log.do("park", facts={"tip": None, "resting": {}})
    assert covered(log.state) == ["a", "b"] and covers_of(log.state, "plan") == ["/specs/NAME/"]
    assert covered(shelf.as_if_open(log.state, session)) == ["a"]
    assert covered(log.do("unpark", facts={"id": session, "branch": "x"}).state) == ["a"]
    assert covered(log.do("abandon").state) == ["a", "b"] and audited(log.lines).state == log.state


def test_a_session_has_a_name_exactly_where_the_workflow_has_a_place_for_one():
    assert Log().answer("begin", name="a") == "no_place_for_a_name"
    assert Log(checkpoints=named()).answer("begin") == "bad_name"
    assert Log(checkpoints=named()).answer("begin", name="*") == "bad_name"


@pytest.mark.parametrize(
    ("history", "may"),
    [
        ("start plan", True),
        ("start plan, submit plan, reject plan", True),
        ("start plan, submit plan", False),
        ("start plan, submit plan, approve plan", False),
        ("override build", False),
    ],
)
def test_the_name_can_change_only_while_nothing_rests_on_it(history, may):
    log = begun(guessed=True, actor=SYSTEM).do(history)
    assert (log.answer("name", name="b") != "name_fixed") is may
    log.do("name", name="b" if may else "a")
    assert "guessed" not in log.state["session"] and covered(audited(log.lines).state) == [
        "b" if may else "a"
    ]


def test_an_audit_refuses_a_name_that_the_rules_would():
    log = begun().do("start plan, submit plan, approve plan")
    with pytest.raises(InvalidEventError, match="name_fixed"):
        audited([*log.lines, log.line("session.named", {"target": "t", "name": "b"})])
    with pytest.raises(InvalidEventError, match="no valid name"):
        audited([*log.lines, log.line("session.named", {"target": "t", "name": "*"})])
    fresh = Log(checkpoints=named())
    ((kind, data),) = fresh.answer("begin", name="a")
    del data["name"]
    with pytest.raises(InvalidEventError, match="bad_name"):
        audited([*fresh.lines, fresh.line(kind, data)])


@pytest.mark.parametrize(
    ("covers", "path", "name"),
    [
        (["/specs/{name}/"], "specs/001-A.b/x/y.md", "001-A.b"),
        (["/specs/{name}/"], "specs/README.md", None),
        (["/specs/{name}/"], "specs/done/a/spec.md", None),
        (["/README.md", "/x/{name}", "/rfcs/rfc-{name}.md"], "RFCS/rfc-7.md", "7"),
        (["/README.md", "!/x/{name}", "/{name}/{name}.md"], "README.md", None),
        (["/{name}/{name}.md"], "a/a.md", "a"),
        (["/{name}/{name}.md"], "a/b.md", None),
        (["/\\{name\\}/"], "{name}/a.md", None),
    ],
)
def test_a_path_gives_a_name(covers, path, name):
    assert name_in(workflow(checkpoints=named(*covers, archive="/specs/done/")), path) == name


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("v1.2_X", "v1.2_X"),
        ("Add: a/b!", "add-a-b"),
        ("ログイン 機能", "ログイン-機能"),
        ("…", "work"),
        ("ab " * 99, "ab-" * 33 + "a"),
    ],
)
def test_any_text_has_a_name_near_it(text, name):
    assert patterns.slug(text) == name and patterns.is_valid_name(name)


def test_an_older_verifier_is_told_to_upgrade():
    sources = [
        source(),
        source(checkpoints=named()),
        source(checkpoints=named("/a", archive="/b/")),
        {"checkpoints": 1},
    ]
    assert [rules_for("workflow.adopted", {"workflow": each}) for each in sources] == [1, 2, 2, 1]
