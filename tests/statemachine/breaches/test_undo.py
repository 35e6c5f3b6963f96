"""Only the human undoes a breach, and nothing is lost by it."""

import json
import os
import re
import shlex
import time

import pytest

from phasegate import requester
from phasegate.statemachine.project import DistantLog
from phasegate.statemachine.store.server_log import server_at
from tests.flow import ATTENDED, PLAN, SAVED, Flow
from tests.statemachine.teams.test_team_chat import on_server
from tests.support import AGENT, Repo, terminal

pytestmark = pytest.mark.long


def script(commands):
    """What the hook cannot foresee."""
    return "python -c " + shlex.quote(f"import os; os.system({commands!r})")


def to_human(reply):
    return reply.json.get("systemMessage", "") + reply.json.get("reason", "")


def copies(repo):
    return {path.read_bytes() for path in (repo.path / ".phasegate/kept").rglob("*.kept")}


def during_a_call(flow, deed):
    payload = flow.payload("PreToolUse", "Bash", {"command": "pytest"})
    assert not flow.hook(payload).denial
    deed()
    return flow.hook(flow.after(payload, "1 passed"))


@pytest.fixture
def planning(flow):
    flow.writes(SAVED, PLAN)
    return flow


@pytest.fixture
def breached(planning):
    planning.told = during_a_call(planning, lambda: planning.put({"notes.txt": "my notes\n"}))
    return planning


def test_a_file_saved_during_a_call_is_left_alone_and_the_human_gets_both_answers(breached):
    told = breached.told.context
    assert "Leave it as it is" in told and "tell the human" in told
    assert not re.search(r"\b(rm|cp|git restore) ", told + json.dumps(breached.status()["next"]))
    for said in (to_human(breached.told), breached.stops()):
        assert all(word in said for word in ("notes.txt", "/phasegate:accept", "/phasegate:undo"))
    assert breached.stops() == "" and breached.read("notes.txt") == "my notes\n"


def test_the_same_breach_is_news_again_once_it_was_undone(flow):
    for _ in range(2):
        assert "BREACH" in flow.bash(script("echo 2 > app.py")).context and "app.py" in flow.stops()
        assert flow.cli("undo", "--yes", typed="").returncode == 0


def test_with_no_session_what_an_unknown_tool_changes_is_a_breach(flow):
    payload = flow.payload("PreToolUse", "Frob", {"q": "z"})
    assert not flow.hook(payload).denial
    flow.put({"app.py": "x = 9\n"})
    assert "BREACH" in flow.hook(flow.after(payload, "")).context and flow.breaches() == ["app.py"]


def test_a_human_whose_turn_never_ended_hears_of_it_in_the_next_chat(breached):
    assert "notes.txt" in to_human(breached.attended(breached.payload("SessionStart", session_id="next")))


def test_where_the_chat_takes_no_answers_the_terminals_are_named(repo):
    said = to_human(repo.do("begin t").bash(script("echo 2 > src/app.py")))
    assert "`phasegate accept --all`" in said and "`phasegate undo`" in said


def test_a_shut_gate_refuses_every_undoing_of_the_agents_own_change(planning):
    planning.bash(script("echo 2 > app.py; echo new > new.py"))
    undoings = [
        *("rm new.py", "git clean -f", "git restore app.py", "git checkout HEAD .", "git reset --hard"),
        *("git stash", "git show HEAD:app.py > app.py", "echo 'x = 1' > app.py"),
        *("phasegate undo --yes", "python -c \"import phasegate; phasegate.request('undo')\""),
    ]
    assert [each for each in undoings if not planning.refusal(each)] == []
    assert planning.write("app.py", "x = 1\n") and planning.ask("undo")["why"] == "human_only"
    assert planning.cli("undo", typed="y\n", env=AGENT).returncode == 1
    assert "Only a human" in to_human(planning.send(planning.typing("undo")))
    assert planning.breaches() == ["app.py", "new.py"] and planning.verify()["verified"]


def test_undo_shows_what_it_will_do_asks_and_says_where_the_copy_is(breached):
    asked = breached.cli("undo", typed="n\n")
    assert asked.returncode == 1 and "-my notes" in asked.text and "delete   notes.txt" in asked.text
    assert breached.breaches() == ["notes.txt"]
    done = breached.cli("undo", typed="y\n")
    assert done.returncode == 0 and not (breached.path / "notes.txt").exists()
    assert breached.read(re.search(r"kept in (\S+\.kept)", done.text)[1]) == "my notes\n"
    assert breached.breaches() == [] and breached.verify()["verified"]
    assert "nothing to undo" in breached.cli("undo", "--yes", typed="").text


def test_undo_takes_paths(planning):
    planning.bash(script("mkdir lib; echo a > lib/a.py; echo b > b.py"))
    assert planning.cli("undo", "check.sh", "--yes", typed="").returncode == 1
    assert planning.cli("undo", ".", "--yes", typed="", cwd="lib").returncode == 0
    assert planning.breaches() == ["b.py"] and planning.standing()[0] == "in_progress"


def test_a_file_that_changes_while_the_terminal_asks_is_refused(breached):
    with breached.on_terminal("undo") as (process, type_in):
        while b"delete" not in process.stdout.readline():
            assert process.poll() is None
        breached.put({"notes.txt": "more notes\n"})
        type_in("y\n")
        assert process.wait(30) == 1
    assert breached.read("notes.txt") == "more notes\n"


def test_in_the_chat_a_file_that_changed_since_the_notice_is_shown_again_first(breached):
    breached.put({"notes.txt": "more notes\n"})
    assert "has changed since" in breached.types("undo").json["reason"]
    assert breached.read("notes.txt") == "more notes\n"
    assert "delete   notes.txt" in breached.types("undo", session_id="another").json["reason"]
    assert ".phasegate/kept/" in to_human(breached.types("undo notes.txt"))
    assert copies(breached) == {b"my notes\n", b"more notes\n"} and breached.breaches() == []


@pytest.mark.parametrize("answer", ["accept", "undo"])
def test_after_an_answer_in_the_chat_what_is_ready_is_submitted(breached, answer):
    breached.stops()
    reply = breached.types(answer)
    assert "plan is waiting for your review" in to_human(reply) and "Next: end your turn" in reply.context
    assert "is approved" in to_human(breached.types("approve"))


@pytest.mark.parametrize(("answer", "word"), [("accept", "kept"), ("undo", "undone")])
def test_an_answer_from_a_terminal_wakes_the_agent(breached, answer, word):
    breached.stops()
    with breached.waiter() as waiter:
        while not (breached.path / ".phasegate/local/waiter.json").exists():
            assert waiter.poll() is None
            time.sleep(0.05)
        assert breached.human(answer)["ok"]
        assert waiter.wait(20) == 2 and f"notes.txt is {word}" in waiter.stderr.read()
    assert breached.standing()[0] == "pending_review"


def snapshot(repo):
    listing = r"find . \( -name .git -o -name .phasegate \) -prune -o ! -type d -printf '%p %y %m %l\n'"
    files = {line.strip(): line.split(" f ")[0] for line in repo.sh(listing).splitlines()}
    found = {line: " f " in line and (repo.path / path).read_bytes() for line, path in files.items()}
    return found, repo.sh("git status --porcelain; git ls-files -s")


CHANGES = {
    "new": "mkdir -p a/b; echo 1 > a/b/c.py; echo 2 > ./-rf; echo 3 > '[x] *.py'",
    "changed": "echo 2 > app.py; echo 2 > mine.txt; echo 2 > secret.txt",
    "deleted": "rm -r app.py lib run.sh link mine.txt",
    "binary": "echo text > data.bin; head -c 99 /dev/urandom > app.py",
    "executable": "chmod +x app.py; chmod -x run.sh",
    "line ends": "echo other > dos.bat",
    "a link is new": "ln -s ../outside/file new",
    "a link leads elsewhere": "ln -sf ../outside/file link",
    "a file became a link": "ln -sf ../outside/file app.py",
    "a file became a hard link": "ln -f ../outside/file app.py",
    "a link became a file": "rm link; echo 1 > link",
    "a folder became a link": "rm -r lib; ln -s ../outside lib",
    "a folder became a file": "rm -r lib; echo 1 > lib",
    "a file became a folder": "rm app.py; mkdir -p app.py/in; echo 1 > app.py/in/x",
    "staged": "echo 2 > app.py; echo 1 > new.py; git add app.py new.py; git rm -q run.sh; git mv lib/a.py lib/b.py",
}


@pytest.fixture
def varied(tmp_path):
    Repo(tmp_path / "outside").put({"file": "outside\n"})
    flow = Flow(tmp_path / "project")
    flow.put({"app.py": "x = 1\n", "lib/a.py": "a\n", "run.sh": "true\n", "data.bin": b"\0\xff\r\n"})
    flow.put({"dos.bat": "a\r\n", ".gitattributes": "*.bat eol=crlf\n", "secret.txt": "s\n"})
    flow.sh("chmod +x run.sh; chmod 600 secret.txt; ln -s app.py link")
    flow.set_up(preset="auto").put({"mine.txt": "not committed\n"})
    return flow


@pytest.mark.parametrize("change", CHANGES)
def test_each_kind_of_file_comes_back_as_it_was_and_nothing_outside_is_touched(varied, change):
    before = snapshot(varied)
    assert "BREACH" in varied.bash(script(CHANGES[change])).context
    result = varied.human("undo")
    assert result["ok"], result["message"]
    assert snapshot(varied) == before and varied.breaches() == []
    assert {each.name: each.read_text() for each in varied.path.with_name("outside").iterdir()} == {
        "file": "outside\n"
    }
    assert "BREACH" not in varied.bash("python -c pass").context and varied.verify()["verified"]


def test_what_a_formatter_did_to_hundreds_of_files_is_undone_within_one_hook(flow):
    flow.put({f"lib/{number}.py": f"x = {number}\n" for number in range(300)})
    flow.commit()
    flow.bash(script("sed -i s/x/y/ lib/*"))
    assert "Undid" in to_human(flow.hook(flow.typing("undo"), ATTENDED))
    assert flow.sh("git status --porcelain") == ""


def test_a_version_that_is_only_staged_is_left_and_named(varied):
    varied.sh("echo staged > app.py; git add app.py; echo later > app.py")
    varied.bash(script("echo script > app.py"))
    assert "git still holds a change to app.py" in varied.human("undo")["message"]
    assert (varied.read("app.py"), varied.sh("git show :app.py")) == ("later\n", "staged")


@pytest.mark.parametrize(
    ("change", "then", "why"),
    [
        ("echo 2 > app.py", "rm -r .phasegate/kept; touch .phasegate/kept", "no copy of it could be kept"),
        ("truncate -s 65M big.bin", "true", "no copy of it could be kept"),
        ("echo 2 > mine.txt", "rm -r .phasegate/blobs", "does not have what it was before"),
    ],
)
def test_where_something_would_be_lost_undo_refuses_and_changes_nothing(varied, change, then, why):
    varied.bash(script(change))
    varied.sh(then)
    before, result = snapshot(varied), varied.human("undo")
    assert not result["ok"] and why in result["message"] and snapshot(varied) == before
    assert varied.breaches() and varied.status()["next"]["who"] == "human"
    assert varied.do("accept").breaches() == [] and varied.verify()["verified"]


def test_a_file_is_not_put_back_through_a_link_in_place_of_its_folder(varied):
    varied.bash(script("rm -r lib; ln -s ../outside lib"))
    assert "one of its folders is now a link" in to_human(varied.types("undo lib/a.py"))
    assert os.listdir(varied.path.with_name("outside")) == ["file"]


def test_a_copy_that_was_deleted_is_made_again(breached):
    breached.sh("rm -r .phasegate/kept")
    assert breached.human("undo")["ok"] and copies(breached) == {b"my notes\n"}


@pytest.mark.parametrize(
    ("path", "kept"),
    [
        (".git/config", None),
        ("phasegate.yaml", None),
        ("app.py", "../outside/copy"),
    ],
)
def test_a_breach_that_names_other_places_is_not_carried_out_there(varied, path, kept):
    """An agent's database role may append any `breach.detected`."""
    content, blob = varied.read(path), varied.sh(f"git hash-object {path}")
    data = {"path": path, "before": None, "after": blob, "command": None, "returnable": True}
    data["kept"] = kept or f".phasegate/kept/today/{path}.kept"
    varied.project.transact(lambda tx, _: tx.add("breach.detected", data))
    assert not varied.human("undo")["ok"] and varied.read(path) == content
    assert os.listdir(varied.path.with_name("outside")) == ["file"]


@pytest.mark.parametrize("is_during_a_call", [True, False])
@pytest.mark.parametrize("how", ["undo", "by hand"])
def test_with_no_session_putting_a_file_back_ends_the_breach_and_is_no_new_one(flow, how, is_during_a_call):
    def put_back():
        flow.human("undo") if how == "undo" else flow.sh("git restore app.py; rm new.py")

    flow.bash(script("echo 2 > app.py; echo 1 > new.py"))
    during_a_call(flow, put_back) if is_during_a_call else put_back()
    assert "BREACH" not in flow.bash("python -c pass").context and flow.breaches() == []
    assert len(flow.events("breach.detected")) == 2 and flow.read("app.py") == "x = 1\n"


@pytest.mark.parametrize("how", ["undo", "by hand"])
def test_after_a_pull_a_file_goes_back_to_what_was_pulled(flow, how):
    flow.sh(
        "cd ../theirs; seq 20 > app.py; git commit -qam one; git push -q; cd ../project; git pull -q origin main"
    )
    flow.bash(script("echo script >> app.py"))
    flow.sh("cd ../theirs; sed -i 1d app.py; git commit -qam two; git push -q")
    flow.sh("git pull -q --rebase --autostash origin main")
    flow.human("undo") if how == "undo" else flow.sh("git restore app.py")
    assert flow.breaches() == [] and flow.sh("git status --porcelain") == "" and flow.verify()["verified"]


def test_a_breach_that_is_committed_stays_one_and_undo_says_what_it_leaves(planning):
    planning.bash(script("echo 2 > app.py"))
    planning.sh("git commit -qam script")
    assert planning.breaches() == ["app.py"]
    assert "git still holds a change to app.py" in planning.human("undo")["message"]
    assert planning.read("app.py") == "x = 1\n" and planning.breaches() == []


class TestAbandon:
    @pytest.fixture
    def spiked(self, flow):
        flow.put({"mine.txt": "from before\n"})
        flow.with_plan().put({"app.py": "spike\n", "new.py": "more spike\n"})
        flow.sh("git rm -q check.sh; git add new.py .phasegate")
        flow.said = flow.ask("abandon")["message"]
        return flow

    def test_it_offers_undo_and_the_agent_may_discard_nothing(self, spiked):
        assert "`phasegate undo`" in spiked.said and "git restore" not in spiked.said
        for command in ("git restore app.py", "rm new.py", "git reset --hard"):
            assert "undo" in spiked.refusal(command)

    @pytest.mark.parametrize("is_during_a_call", [True, False])
    def test_undo_throws_away_the_sessions_files_and_no_others(self, spiked, is_during_a_call):
        def undo():
            assert spiked.cli("undo", typed="y\n").returncode == 0

        during_a_call(spiked, undo) if is_during_a_call else undo()
        assert spiked.breaches() == [] and spiked.sh("git status --porcelain") == "?? mine.txt"
        assert {b"spike\n", b"more spike\n", PLAN.encode()} <= copies(spiked) and spiked.verify()["verified"]

    def test_the_chat_is_shown_them_first(self, spiked):
        assert "put back app.py" in spiked.types("undo").json["reason"] and spiked.read("app.py") == "spike\n"
        assert "Undid" in to_human(spiked.types("undo")) and spiked.read("app.py") == "x = 1\n"

    def test_a_file_that_somebody_went_on_with_is_no_longer_the_sessions(self, spiked):
        spiked.put({"app.py": "a human goes on\n"})
        assert not spiked.human("undo", paths=["app.py"])["ok"] and spiked.human("undo")["ok"]
        assert spiked.read("app.py") == "a human goes on\n"
        assert "BREACH" in spiked.bash(script("git restore app.py")).context
        assert spiked.human("undo")["ok"] and spiked.read("app.py") == "a human goes on\n"

    def test_the_next_session_ends_the_offer(self, spiked):
        assert "nothing to undo" in spiked.do("begin next").human("undo")["message"]
        assert spiked.read("app.py") == "spike\n"


@pytest.mark.parametrize("changes_meanwhile", [False, True])
def test_an_answer_from_a_teams_queue_is_carried_out_in_the_tree(database, tmp_path, changes_meanwhile):

    flow = on_server(tmp_path / "project", database.address("agent"))
    flow.writes(SAVED, PLAN)
    assert "phasegate review --all" in to_human(flow.bash(script("echo 2 > app.py")))
    status, server = flow.status(), server_at(database.address("rita"))
    with terminal():
        shown = {"app.py": status["breaches"][0]["after"]}
        assert requester.answer_breaches(DistantLog(server, status["log"]), "undo", shown)["ok"]
    server.close()
    flow.put({"app.py": "unseen\n"} if changes_meanwhile else {})
    flow.stops()
    expected = ("unseen\n", "in_progress") if changes_meanwhile else ("x = 1\n", "pending_review")
    assert (flow.read("app.py"), flow.standing()[0]) == expected
    assert b"2\n" in copies(flow) and flow.verify()["verified"]
