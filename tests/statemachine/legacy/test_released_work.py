"""Work that a release left half done is found as it was left, and can be carried on to a push that passes CI."""

import json
import re

import pytest

from tests import corpus, released
from tests.corpus import RULES_2
from tests.database import Database, programs
from tests.flow import PLAN, SAVED
from tests.released import Tree
from tests.support import SEIF, SESSION_FILE
from tests.week import text

pytestmark = pytest.mark.slow

VERDICTS = json.loads(released.VERDICTS.read_text())
MINE = {"app.py": "x = 2\n"}
ON_A_SERVER = ("server-broken", "server-endorsed", "server-set-aside")
AUDITOR = "postgresql://auditor@/gate"
GOING_ON = {}
"""By tree, what is left to do before the work is committed. It may return another tree to push from."""


def goes_on(*names):
    return lambda function: GOING_ON.update(dict.fromkeys(names, function)) or function


def approves(tree, name="build", *words):
    """The agent has run the tests, if there are any, and ends its turn."""
    tree.hands_in()
    assert tree.checkpoint(name)["status"] == "pending_review"
    return tree.answers("approve", name, *words)


@goes_on("history", "carried", "branches")
def needs_only_pushing(tree):
    assert tree.status()["session"] is None


@goes_on("waiting", "resolving")
def approve_what_waits(tree):
    tree.runs("sh check.sh")
    tree.approves()


@goes_on("rejected")
def read_the_comments_and_mend(tree):
    heard = json.loads(tree.cli("wait", "build", "--json").stdout)
    said = corpus.events("rejected.jsonl", RULES_2)[-1]["data"]
    assert (heard["reason"], heard["comments"]) == (said["reason"], said["comments"])
    approves(tree.edits({"shared.py": text(at3="both")}))


@goes_on("narrowed")
def leave_the_notes_behind(tree):
    assert tree.refusal("git add -A && git commit -m all")
    tree.runs("git add app.py draft.py docs .phasegate && git commit -qm work")
    tree.pushes()
    assert tree.sh("git status --short") == "?? notes.txt\n?? todo.txt"
    tree.sh("rm notes.txt todo.txt")


@goes_on("settings")
def review_the_settings_too(tree):
    assert "Bash(ls:*)" in approves(tree)


@goes_on("watched")
def approve_afterwards(tree):
    tree.approves()
    approves(tree)


@goes_on("amended")
def approve_the_plan_alone(tree):
    tree.approves()


@goes_on("withdrawn")
def approve_both_again(tree):
    tree.edits({SAVED: f"{PLAN}- [ ] thought again\n"}).stops()
    tree.approves()
    approves(tree)
    tree.runs("git add -A && git commit -qm again")  # an earlier commit has the plan that was rejected
    tree.runs(re.search("`(git reset .*?)`", tree.refusal("git push origin HEAD"))[1])


@goes_on("parked")
def go_back_to_the_feature(tree):
    tree.runs("git switch -q feature")
    tree.runs("git stash pop -q")
    assert tree.target() == "Add hello" and tree.is_open()
    approves(tree)


@goes_on("resumed")
def approve_what_is_new(tree):
    assert "x = 3" in approves(tree)


@goes_on("borrowed")
def finish_in_the_worktree(tree):
    busy = tree.worktree("busy")
    assert not busy.writes("app.py", "x = 4\n").denial
    busy.hands_in()
    busy.approves()
    return busy


@goes_on("outside")
def approve_the_marked_files_with_the_work(tree):
    tree.answers("approve", "plan")
    assert "by hand" in approves(tree.edits(MINE)) and tree.status()["outside"] == []


@goes_on("breached")
def accept_the_breaches(tree):
    assert not tree.human("approve", "plan")["ok"]
    tree.answers("accept", "--all")
    tree.answers("approve", "plan")
    approves(tree)
    assert tree.read("notes.txt") == "a human's\n"


@goes_on("abandoned")
def plan_anew(tree):
    assert not tree.is_open() and [
        each.read_text() for each in tree.path.glob(".phasegate/kept/*/one.py.kept")
    ] == ["1\n"]
    approves(tree.plans().edits(MINE))


@goes_on("signed")
def sign(tree):
    tree.runs("sh check.sh")
    assert not tree.human("approve", "build", key=new_key(tree))["ok"]
    tree.signs("rita", "approve")


def new_key(tree):
    tree.sh(f"ssh-keygen -q -t ed25519 -N '' -f {tree.key('guest')}")
    return tree.key("guest")


@goes_on("endorsed")
def a_second_person_signs(tree):
    tree.runs("sh check.sh")
    assert tree.human("approve", "build", key=tree.key("rita"))["why"] == "endorsed_already"
    tree.signs("sam", "approve")


@goes_on("proposed")
def a_second_person_adopts(tree):
    tree.signs("sam", "adopt")
    assert tree.checkpoint("build")["quorum"]["needed"] == 3
    tree.answers("quick", "-m", "all three")


@goes_on("preset-auto")
def build_after_the_plan(tree):
    tree.approves()
    approves(tree.edits(MINE))


@goes_on("preset-plan-build")
def submit_by_hand(tree):
    tree.do("submit build", "approve build")


@goes_on("preset-spec-kit")
def plan_and_tasks(tree):
    for name in ("plan", "tasks"):
        approves(tree.edits({f"specs/001-hello/{name}.md": PLAN}), name)
    approves(tree.edits(MINE))


@goes_on("preset-kiro")
def design_and_tasks(tree):
    tree.approves()
    for name in ("design", "tasks"):
        approves(tree.edits({f".kiro/specs/hello/{name}.md": PLAN}), name)
    approves(tree.edits(MINE))


@goes_on("preset-openspec")
def build_on_the_archived_proposal(tree):
    approves(tree.edits({"app.py": "x = 3\n"}))


@goes_on("preset-test-first")
def make_the_test_pass(tree):
    tree.edits(MINE).runs("pytest")
    tree.sh("rm -rf __pycache__")
    approves(tree, "green")


@goes_on("preset-mistaber")
def encode_validate_and_review(tree):
    tree.through("hll-encode").do("start validate").edits({"tests/test_a.py": "def test_a():\n    pass\n"})
    tree.runs("pytest")
    tree.sh("rm -rf tests/__pycache__")
    tree.do("submit validate", "approve validate").through("review")


@goes_on("drop-in")
def approve_in_the_session_file(tree):
    assert tree.refusal(f"git add {SEIF} && git commit -m early")
    rows = "".join(f"  {name}: {{status: approved}}\n" for name in tree.status()["checkpoints"])
    tree.put({SESSION_FILE: f"target: yd 87\ncheckpoints:\n{rows}"})


@goes_on("every-key-1", "every-key-2")
def sign_the_release(tree):
    tree.signs("rita", "approve", "release")


@goes_on("server-set-aside")
def approve_from_the_queue(tree):
    tree.runs("sh check.sh")
    elsewhere = Tree(tree.path.parent / "elsewhere")
    assert "+x = 2" in elsewhere.answers("status", "--all", "--diffs", role="rita")
    elsewhere.answers("approve", "--log", tree.status()["log"], role="rita")


@goes_on("server-broken")
def set_the_event_aside(tree):
    log = corpus.events("server-broken.jsonl", RULES_2)[0]["log"]
    assert "set-aside" in tree.writes("app.py").denial
    tree.answers("set-aside", "--log", log, "-m", "a script wrote to the database", role="rita")
    approve_from_the_queue(tree)


@goes_on("server-endorsed")
def a_second_login_approves(tree):
    tree.runs("sh check.sh")
    again = tree.cli("approve", typed="y\n", env={"PHASEGATE_STORE": "postgresql://rita@/gate"})
    assert again.returncode == 1 and tree.checkpoint("build")["status"] == "pending_review"
    tree.answers("approve", role="sam")


@pytest.fixture
def server(need, tmp_path, monkeypatch):
    """Restored from the release's backup, and then upgraded as the manual says."""
    need("initdb of PostgreSQL", f"{programs()}/initdb")
    server = Database(empty=True)
    try:
        released.restore(server, programs())
        for name, value in released.environment(server).items():
            monkeypatch.setenv(name, value)
        Tree(tmp_path / "elsewhere").answers("store", "init", role="admin")
        yield server
    finally:
        server.destroy()


@pytest.fixture
def tree(name, tmp_path, request, need):
    if name in ON_A_SERVER:
        request.getfixturevalue("server")
    if "ssh-ed25519" in (RULES_2 / f"{name}.jsonl").read_text():
        need("ssh-keygen")
    return Tree.unpacked(name, tmp_path)


def frozen_logs(name):
    """By the folder of its working tree."""
    files = {each.name: each.stem.partition(".")[2] or "project" for each in RULES_2.glob(f"{name}.*jsonl")}
    return {
        tree: list(corpus.lines(file, RULES_2).values())
        for file, tree in files.items()
        if "record-" not in file
    }


def test_every_tree_is_carried_on():
    assert GOING_ON.keys() == {*VERDICTS, "server-broken"}


def without_freshness(state):
    """It has a test of its own."""
    return json.loads(re.sub(r', "fresh": \w+', "", json.dumps(state)))


def expected(name):
    """The release's `status`, but for what is meant to have changed since."""
    state = without_freshness(VERDICTS[name]["status"])
    if name == "settings":  # Claude Code's settings are gated now, and the approval was not of them
        state["checkpoints"]["build"] |= {"stale": True, "changed": [".claude/settings.json"]}
        state["gates"][1]["open"] = False
    if name == "breached":  # the human asked for this file to be put back, which phasegate now does itself
        state["breaches"] = [each for each in state["breaches"] if each["path"] != "app.py"]
    return state


@pytest.mark.parametrize("name", VERDICTS)
def test_a_tree_is_found_as_it_was_left(name, tree):
    assert tree.logs() == frozen_logs(name)
    assert without_freshness(tree.state()) == expected(name)
    assert json.loads(tree.cli("report", "--json").stdout)["verified"] and tree.cli("log").returncode == 0
    assert tree.branches() == VERDICTS[name]["branches"]


@pytest.mark.parametrize("name", ["waiting"])
def test_what_waited_with_its_tests_passed_is_approved_without_another_run(name, tree):
    assert tree.state() == VERDICTS[name]["status"]
    tree.approves()


@pytest.mark.parametrize("name", ["breached"])
def test_only_the_declined_breach_is_put_back_and_its_content_is_kept(name, tree):
    assert tree.breaches() == ["new.py", "notes.txt"]
    assert [tree.read(each) for each in ("app.py", "new.py", "notes.txt")] == [
        "x = 1\n",
        "agent\n",
        "a human's\n",
    ]
    assert "x = 1\n# declined\n" in [each.read_text() for each in tree.path.glob(".phasegate/kept/*/app.py*")]
    tree.answers("undo", "new.py")
    assert (
        tree.breaches() == ["notes.txt"] and not (tree.path / "new.py").exists() and tree.verify()["verified"]
    )


@pytest.mark.parametrize("name", GOING_ON)
def test_the_work_is_carried_on_to_a_push_that_passes_ci(name, tree):
    pushing = GOING_ON[name](tree) or tree
    pushing.runs("git add -A && git commit -q --allow-empty -m 'the rest'")
    pushing.pushes()
    in_ci = tree.in_ci(branch=pushing.sh("git branch --show-current"))
    assert in_ci["verified"] and all(each["approved"] for each in in_ci["files"]), in_ci

    then, now = frozen_logs(name), tree.logs()
    assert {each: now[each][: len(then[each])] for each in then} == then and now != then
    records = sorted(pushing.path.glob(".phasegate/records/*.jsonl"))
    results = [tree.verify(), pushing.verify(), *(tree.verify(file=each) for each in records)]
    assert [each["error"] for each in results] == [None] * len(results) and records


def test_an_upgraded_server_has_every_log_with_its_verdict_and_its_writers(server, tmp_path):
    def as_auditor(*words):
        return (
            Tree(tmp_path / "elsewhere")
            .cli(*words, "--all", "--json", env={"PHASEGATE_STORE": AUDITOR})
            .stdout
        )

    logs = {name: corpus.events(f"{name}.jsonl", RULES_2) for name in ON_A_SERVER}
    verdicts = {case["log"]: case["verify"] for case in corpus.cases("verdicts.jsonl", RULES_2)}
    found = json.loads(as_auditor("verify"))["logs"]
    assert {log: corpus.released(each, corpus.VERIFIED_2) for log, each in found.items()} == {
        events[0]["log"]: verdicts[f"{name}.jsonl"] for name, events in logs.items()
    }
    answers = map(json.loads, as_auditor("log", "--type", "approved", "--type", "endorsed").splitlines())
    assert [each["role"] for each in answers] == ["rita"] * 4
    queue = json.loads(as_auditor("status"))
    assert [
        (each["log"], each["checkpoint"], each["branch"], each["login"]) for each in queue["waiting"]
    ] == [
        (logs[name][0]["log"], "build", "feature", "agent")
        for name in ("server-set-aside", "server-endorsed")
    ]
    assert [each["log"] for each in queue["broken_logs"]] == [logs["server-broken"][0]["log"]]
