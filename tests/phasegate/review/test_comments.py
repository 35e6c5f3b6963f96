"""What a reviewer says reaches the agent, and stands at its place in the next round."""

import json

import pytest

import phasegate
from phasegate.review.comments import follow
from phasegate.review.sheet import prepare_sheet
from tests.flow import SAVED
from tests.statemachine.store.test_audit import SIGNED, verified
from tests.support import Repo, resealed, terminal

pytestmark = pytest.mark.slow
SUGGESTION = "\tif a:  \n\n  ```b\n"
COMMENT = {"path": "PLAN.md", "line": 3, "side": "new", "text": "so", "end_line": 4, "quote": "one\ntwo"}
COMMENT["suggestion"] = SUGGESTION
TOLD = (
    "  PLAN.md:3-4: so\n    > one\n    > two\n"
    f"    Suggested in place of these lines, exactly:\n````\n{SUGGESTION}\n````"
)


def waiting(repo):
    repo.do("begin t", "start plan").put({"PLAN.md": "# Plan\n\none\ntwo\n"})
    return repo.do("submit plan")


def write(repo, name="src/app.py", **more):
    return repo.tool("Write", {"file_path": f"{repo.path}/{name}", "content": ""}, **more)


@pytest.mark.parametrize("action", ["approve", "reject"])
def test_a_note_and_comments_reach_the_agent_exactly_by_every_way(repo, action):
    assert waiting(repo).human(action, "plan", reason="mind this", comments=[COMMENT])["ok"]
    result = json.loads(repo.cli("wait", "plan", "--json").stdout)
    assert (result["reason"], result["comments"]) == ("mind this", [COMMENT])
    reply = write(repo)
    briefing = repo.send(repo.payload("SessionStart", session_id="another")).context
    for told in (repo.cli("wait", "plan").stdout, reply.denial or reply.context, briefing):
        assert told.count(f"mind this\n{TOLD}") == 1
    assert not write(repo).context and not write(repo, session_id="another").context
    assert json.dumps(SUGGESTION) in repo.cli("status").stdout and repo.verify()["verified"]


def test_a_sub_agent_or_the_output_of_wait_does_not_have_the_note_lost_or_repeated(repo):
    waiting(repo).human("approve", "plan", reason="mind this")
    assert not write(repo, agent_id="sub").context
    payload = repo.payload("PreToolUse", "Bash", {"command": "phasegate wait plan"})
    assert not repo.send(repo.after(payload, repo.cli("wait", "plan").stdout)).context
    assert "mind this" in write(repo, session_id="another").context


def test_the_note_outlasts_a_session_that_finishes_with_the_approval(repo):
    repo.planned().put({"src/app.py": "2\n"})
    repo.do("start build", "submit build").human("approve", "build", reason="tidy up next")
    repo.commit()
    assert repo.status()["session"] is None and "tidy up next" in repo.cli("status").stdout
    assert json.loads(repo.cli("wait", "build", "--json").stdout)["reason"] == "tidy up next"
    assert "tidy up next" in write(repo, "PLAN.md").context
    assert "approval_notes" not in repo.do("begin next", "override plan").status()


def test_the_woken_agent_is_given_them_once(flow):
    flow.writes(SAVED, "# Plan\n")
    flow.stops()
    with flow.waiter() as waiter:
        while not (flow.path / ".phasegate/local/waiter.json").exists():
            assert waiter.poll() is None
        flow.human("approve", "plan", comments=[COMMENT])
        assert waiter.communicate(timeout=30)[1].count(f"plan was approved with comments:\n{TOLD}") == 1
    assert not flow.writes("app.py").context


def test_control_characters_in_a_suggestion_stay_text_and_exact(repo):
    text = "a\x1b[2J\r\\r\u202e"
    waiting(repo).human("reject", "plan", comments=[{"path": "a\n", "line": 1, "suggestion": text}])
    for told in (repo.cli("wait", "plan").stdout, write(repo).denial):
        assert "plan was rejected: see 1 comment\n  a\\n:1:\n" in told and not set(told) & set("\x1b\r\u202e")
        assert json.loads(told.partition("as a JSON string: ")[2].split("\n")[0]) == text


@pytest.mark.parametrize(
    "bad",
    [
        {"line": "3"},
        {"line": True},
        {"end_line": 2},
        {"side": "old"},
        {"side": "x"},
        {"path": ""},
        {"to": 1},
        {"text": " ", "suggestion": None},
        {"line": 0},
        {"text": "x" * 200_001},
    ],
)
def test_a_bad_comment_is_an_error_and_nothing_is_answered(repo, bad):
    with pytest.raises(phasegate.Error, match=r"Comment 1|at most"):
        waiting(repo).human("approve", "plan", comments=[COMMENT | bad])
    assert repo.checkpoint("plan")["status"] == "pending_review"


def test_a_signature_covers_the_comments(tmp_path, keys):
    key, public = keys("reviewer")
    repo = waiting(Repo(tmp_path / "project").set_up(workflow=SIGNED % public))
    assert repo.human("approve", "plan", comments=[COMMENT], key=key)["ok"] and repo.verify()["signed"] == 1
    *events, last = repo.events()
    changed = {**last["data"], "comments": [COMMENT | {"suggestion": "other"}]}
    dropped = {name: value for name, value in last["data"].items() if name != "comments"}
    for forged in ({**last, "data": changed}, {**last, "data": dropped}):
        assert "no good signature" in verified(tmp_path, resealed([*events, forged]))["error"]["why"]


@pytest.mark.parametrize(
    ("new", "lines"),
    [
        ("x a b c d e f g", (3, 4)),
        ("b c d", (1, 2)),
        ("a d e f g b c", (6, 7)),
        ("a b x c d", None),
        ("a b C d", None),
        ("", None),
    ],
)
def test_a_comment_follows_its_lines_or_is_outdated(new, lines):
    texts = {"old": b"a\nb\nc\nd\ne\nf\ng\n", "new": new.replace(" ", "\n").encode()}
    found = follow(lambda ids: texts, [({"path": "a", "line": 2, "end_line": 3}, "old", "new")])[0]
    assert (found and (found["line"], found["end_line"])) == lines
    assert follow(lambda ids: {}, [({"path": "a", "line": 2}, "old", "new")])[0] is None


def test_each_earlier_comment_stands_beside_what_was_done_there(repo):
    text = "".join(f"line {number}\n" for number in range(1, 81))
    repo.put({"src/a.py": text})
    repo.commit()
    first = text.replace("line 70\n", "").replace("line 78\n", "")
    repo.planned().put({"src/a.py": first, "src/extra.py": "1\n"})
    repo.do("start build", "submit build")
    said = [{"line": line} for line in (10, 20, 30, 40)] + [{"line": 50, "suggestion": "line 50\n\tfifty"}]
    said += [{"line": 70, "side": "old"}, {"line": 78, "side": "old"}, {"path": "src/extra.py", "line": 1}]
    with terminal():
        comments = [{"path": "src/a.py", "text": "why?", **each} for each in said]
        assert prepare_sheet(repo.project, "build", "r").answer("reject", comments=comments)["ok"]
    second = "new\n" + text.replace("line 20\n", "twenty\nand more\n").replace("line 30\n", "")
    second = second.replace("line 41\n", "x\n").replace("line 50\n", "line 50\n\tfifty\n")
    repo.put({"src/a.py": second.replace("line 78\n", "")})
    repo.sh("rm src/extra.py")
    found = prepare_sheet(repo.do("submit build").project, "build", "r").earlier_comments
    assert [(each.outcome, each.line, each.end_line, each.is_outdated) for each in found] == [
        ("unchanged", 11, 11, False),
        ("changed", 21, 22, True),
        ("removed", 31, 31, True),
        ("nearby", 41, 41, False),
        ("applied", 51, 51, False),
        ("restored", 72, 72, False),
        ("unchanged", 79, 79, True),
        ("removed", 0, 0, True),
    ]
    assert (found[1].was, found[1].now) == (["line 20"], ["twenty", "and more"])
    assert [line.text for line in found[3].hunks[0] if line.sign != " "] == ["line 41", "x"]
    assert "src/a.py:51  changed as suggested  why?" in repo.cli("approve", typed="n\n").stdout


def test_a_comment_on_a_version_that_no_submission_names_is_still_followed(repo):
    waiting(repo).put({"PLAN.md": "edited\nby\nhand\n"})
    with terminal():
        comments = [{"path": "PLAN.md", "line": 3, "text": "this"}]
        assert prepare_sheet(repo.project, "plan", "r").answer("reject", comments=comments)["ok"]
    repo.put({"PLAN.md": "hand\n"})
    (found,) = prepare_sheet(repo.do("submit plan").project, "plan", "r").earlier_comments
    assert (found.was, found.line, found.is_outdated) == (["hand"], 1, False)


def test_an_approver_whose_name_is_not_gits_is_shown_only_what_changed(tmp_path, keys):
    key, public = keys("reviewer")
    workflow = (SIGNED % public).replace("reviewer@example.org", "Rita")
    assert "Rita" in workflow
    repo = waiting(Repo(tmp_path / "project").set_up(workflow=workflow))
    for _ in range(2):
        assert "+# Plan" in repo.cli("approve", "--key", key, typed="n\n").stdout
    repo.do("reject plan").put({"PLAN.md": "# Plan\n\none\ntwo\nthree\n"})
    shown = repo.do("submit plan").cli("approve", "--key", key, typed="y\n").stdout
    assert "+three" in shown and "+# Plan" not in shown and repo.verify()["signed"] == 1
