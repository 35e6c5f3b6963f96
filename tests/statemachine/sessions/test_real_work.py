"""Longer plans, second chats and unattended runs, through the installed hook. None of them leads to a dead end."""

import json
import os
import subprocess
import time
from unittest import mock

import pytest

from tests.flow import ATTENDED, PLAN, SAVED
from tests.week import Week, Worktree

pytestmark = pytest.mark.slow
STEPS = "# Plan: Add hello\n\n- [ ] one\n- [ ] two\n- [ ] three\n"
OTHER = "docs/plans/other.md"


class Chat(Week):
    quick, name, client = False, "s", None

    def another(self, name, client=None):
        chat = Chat(self.path)
        chat.name, chat.client = name, client
        return chat

    def payload(self, *given, **more):
        return super().payload(*given, **{"session_id": self.name, **more})

    def send(self, payload):
        with mock.patch.dict(os.environ, {**ATTENDED, "CLAUDE_PID": str(self.client)} if self.client else {}):
            return super().send(payload)

    def starts(self, source="startup"):
        return self.attended(self.payload("SessionStart", source=source))

    def ends(self, **more):
        return self.attended(self.payload("Stop", **{"stop_hook_active": False, **more})).json

    def said(self, line):
        reply = self.types(line).json
        return reply.get("reason") or reply["systemMessage"]

    def does_step(self, word, name, is_shown=None):
        self.writes(SAVED, self.read(SAVED).replace(f"[ ] {word}", f"[x] {word}"))
        assert not (denial := self.writes(name, f"{word} = 1\n").denial), denial
        told = self.hands_in()
        assert not is_shown or is_shown(self.shown())
        self.approves()
        self.runs("git add -A && git commit -qm work")
        self.pushes()
        return told

    def waits(self, event="Stop"):
        env = {**os.environ, **ATTENDED, "CLAUDE_PID": str(self.client or os.getpid())}
        process = subprocess.Popen(
            ["phasegate-hook", "--wait"],
            cwd=self.path,
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=env,
        )
        with process.stdin as feed:
            feed.write(json.dumps(self.payload(event)))
        note = self.path / ".phasegate/local/waiter.json"
        until(lambda: process.poll() is not None or (note.exists() and str(process.pid) in note.read_text()))
        return process

    def clone(self, branch):
        self.sh(f"git clone -q -b {branch} ../origin ../elsewhere")
        return Chat(self.path.parent / "elsewhere")

    def changes_workflow(self, more):
        self.put({"phasegate.yaml": self.read("phasegate.yaml") + more})
        self.do("adopt").commit()
        self.sh("git push -q")


def until(is_so):
    deadline = time.monotonic() + 30
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def outcome(waiter):
    with waiter:
        return waiter.stderr.read() if waiter.wait(30) == 2 else None


@pytest.fixture
def chat(week):
    return Chat(week.path)


@pytest.fixture
def clients():
    """Makes a process that stands for a client."""
    running = []
    yield lambda: running.append(subprocess.Popen(["sleep", "600"])) or running[-1]
    for each in running:
        each.kill()
        each.wait()


@pytest.fixture
def notified(chat):
    chat.changes_workflow("notify: cat >> ../notified\n")
    path = chat.path.parent / "notified"

    def causes(count):
        until(lambda: path.exists() and path.read_text().count("\n") >= count)
        return [json.loads(line) for line in path.read_text().splitlines()]

    return causes


class TestSteps:
    @pytest.mark.parametrize("branch", ["main", "feature"])
    def test_each_step_is_written_and_reviewed_by_itself(self, chat, branch):
        chat.sh(f"git switch -qC {branch}")
        chat.dialog(STEPS)
        session = chat.status()["session"]["id"]
        assert "2 steps left: “two”, “three”" in chat.does_step("one", "one.py")
        assert chat.status()["session"]["id"] == session and "“two”" in chat.status()["next"]["implied"]
        told = chat.does_step(
            "two", "two.py", is_shown=lambda text: "one = 1" not in text and "two = 1" in text
        )
        assert "two.py" in told and "one.py" not in told
        assert "left" not in chat.does_step("three", "one.py")
        assert not chat.status()["session"] and not chat.is_open() and chat.is_sound()
        assert branch == "main" or chat.in_ci()["verified"]

    def test_a_plan_with_no_box_ticked_ends_with_its_commit(self, chat):
        chat.dialog(STEPS)
        assert not chat.builds({"one.py": "1\n"}).status()["session"]

    def test_a_step_that_nobody_has_approved_cannot_be_pushed(self, chat):
        chat.dialog(STEPS)
        chat.does_step("one", "one.py")
        chat.writes("two.py")
        chat.runs("git add -A && git commit -qm two")
        assert "two.py" in chat.bash("git push").refused

    @pytest.mark.parametrize("branch", ["main", "feature"])
    def test_a_new_chat_needs_resume(self, chat, branch):
        chat.sh(f"git switch -qC {branch}")
        chat.dialog(STEPS)
        chat.does_step("one", "one.py")
        new = chat.another("new")
        assert "type /phasegate:resume" in new.starts().json["systemMessage"] and not new.is_open()
        assert "“two”" in new.types("resume").context
        assert "one.py" not in new.does_step("two", "two.py") and new.is_open()
        new.does_step("three", "three.py")
        assert not new.is_open() and new.is_sound() and (branch == "main" or new.in_ci()["verified"])

    @pytest.mark.parametrize("is_resumed", [False, True])
    @pytest.mark.parametrize(("title", "files"), [("Add hello", 1), ("Other", 2)])
    def test_the_plan_can_be_revised_or_replaced_in_plan_mode_between_steps(
        self, chat, is_resumed, title, files
    ):
        chat.dialog(STEPS)
        chat.does_step("one", "one.py")
        if is_resumed:
            (chat := chat.another("new")).starts()
            chat.said("resume")
        assert "plan is approved" in chat.dialog(f"# {title}\n\n- [x] one\n- [ ] four\n")
        assert len(os.listdir(chat.path / "docs/plans")) == files
        assert chat.builds({"four.py": "4\n"}).pushes() is None and chat.in_ci()["verified"]

    @pytest.mark.parametrize("branch", ["feature", "main"])
    def test_a_new_chat_is_told_of_resume_and_may_ask_a_question_after_it(self, chat, branch):
        chat.sh(f"git switch -qC {branch}")
        chat.dialog(STEPS)
        chat.does_step("one", "one.py")
        new = chat.another("new")
        assert "Next: for that plan's next step, stop, and ask" in new.writes("two.py").denial
        new.said("resume")
        new.ends(last_assistant_message="Should two be a number?")
        assert new.is_open() and "nothing changed" in new.ends()["systemMessage"] and not new.is_open()

    def test_a_chat_is_told_when_it_writes_under_another_chats_plan(self, chat, clients):
        first, second = chat.another("a", clients().pid), chat.another("b", clients().pid)
        first.dialog(STEPS)
        first.does_step("one", "one.py")
        assert "plan is approved" in second.dialog("# Other\n")
        assert 'under the plan "Other"' in first.writes("two.py").context

    def test_a_draft_is_submitted_once_the_other_work_has_ended(self, chat):
        second = chat.plans().another("second")
        second.writes(OTHER, "# Other\n")
        chat.writes("app.py", "x = 2\n")
        chat.hands_in()
        chat.approves()
        chat.runs(f"git add app.py {SAVED} .phasegate/records && git commit -qm work")
        assert OTHER in second.ends()["systemMessage"] and "plan is approved" in second.said("approve")

    def test_a_plan_that_was_dropped_is_not_resumed(self, chat):
        chat.dialog(STEPS)
        chat.does_step("one", "one.py")
        chat.writes("experiment.py")
        assert "/phasegate:drop" in chat.said("undo")
        for line in ("drop", "drop", "undo"):
            chat.said(line)
        assert "is resumed" not in chat.said("resume go on") and not chat.is_open()

    def test_finish_ends_it_early(self, chat):
        chat.dialog(STEPS)
        chat.does_step("one", "one.py")
        assert "finished" in chat.said("finish") and not chat.is_open()

    def test_the_trunk_may_move_on_between_two_steps(self, chat):
        chat.dialog(STEPS)
        chat.does_step("one", "one.py")
        chat.teammate_pushes({"one.py": "theirs = 1\n"})
        chat.runs("git pull -q")
        assert not chat.checkpoint("build")["stale"]
        assert "one.py" not in chat.does_step("two", "two.py")

    def test_each_step_may_be_a_pull_request_of_its_own(self, chat):
        chat.sh("git switch -qc one")
        chat.dialog(STEPS)
        for word in ("one", "two", "three"):
            chat.does_step(word, f"{word}.py")
            assert chat.in_ci()["verified"]
            branch = chat.sh("git branch --show-current")
            chat.theirs.sh(
                f"git pull -q; git merge -q --squash origin/{branch}; git commit -qm step; git push -q"
            )
            chat.sh(f"git switch -q main; git pull -q; git switch -qc after-{word}")
            assert ("is resumed" in chat.said("resume the next step")) == (word != "three")

    def test_drop_warns_before_it_revokes_a_committed_step(self, chat):
        chat.dialog(STEPS)
        chat.does_step("one", "one.py")
        assert "one.py" in chat.said("drop") and chat.status()["session"]
        assert "Abandoned" in chat.said("drop")


class TestSendingBack:
    @pytest.fixture
    def untested(self, chat):
        chat.plans().writes("app.py", "x = 2\n")
        return chat

    def test_the_agent_is_sent_back_once_and_then_the_human_is_told(self, untested):
        first = untested.ends()
        assert first.keys() == {"decision", "reason"} and "sh check.sh" in first["reason"]
        assert "not submitted" in untested.ends(stop_hook_active=True)["systemMessage"]
        assert untested.ends() == {}
        untested.writes("app.py", "x = 3\n")
        assert untested.ends()["decision"] == "block"
        untested.runs("sh check.sh")
        assert "waiting for your review" in untested.ends(stop_hook_active=True)["systemMessage"]

    @pytest.mark.parametrize("flag", [True, False])
    def test_an_agent_that_keeps_editing_is_not_sent_back_twice_in_a_row(self, untested, flag):
        assert "decision" in untested.ends()
        untested.writes("app.py", "x = 3\n")
        assert "decision" not in untested.ends(stop_hook_active=flag)

    @pytest.mark.parametrize(
        ("words", "is_sent_back"),
        [
            ("Should it be a class?", False),
            ("Which do you want?\n\n1. A\n2. B", False),
            ("**用哪个？**", False),
            ("Let me know which you prefer.", False),
            ("Done. It now takes `a?` and http://example.org/?q", True),
        ],
    )
    def test_a_question_is_not_overruled(self, untested, words, is_sent_back):
        assert ("decision" in untested.ends(last_assistant_message=words)) == is_sent_back

    def test_another_chat_is_not_sent_back_for_it(self, untested):
        assert "decision" not in untested.another("other").ends()

    def test_an_agent_that_an_answer_woke_is_sent_back_too(self, chat):
        chat.writes(SAVED, PLAN)
        chat.ends()
        waiter = chat.waits()
        chat.do("approve plan")
        assert outcome(waiter)
        chat.writes("app.py", "x = 2\n")
        assert "decision" in chat.ends(stop_hook_active=True)


class TestNotify:
    def test_a_stuck_agent_is_reported_once_it_has_been_sent_back(self, chat, notified):
        chat.plans().writes("app.py", "x = 2\n")
        for _ in range(3):
            chat.send(chat.payload("Stop"))
        assert [each["cause"] for each in notified(2)] == ["review", "stuck"]
        assert notified(2)[1]["checkpoint"] == "build" and "no recorded run" in notified(2)[1]["message"]

    def test_so_is_an_unattended_one_that_has_done_nothing(self, chat, notified):
        assert chat.plans().ends() == {}
        chat.send(chat.payload("Stop"))
        assert [each["cause"] for each in notified(2)] == ["review", "stuck"]

    def test_a_breach_is_reported_once(self, chat, notified):
        chat.writes(SAVED, PLAN)
        (chat.path.parent / "edit.py").write_text("open('app.py', 'a').write('y = 1\\n')")
        for _ in range(2):
            assert "BREACH" in chat.bash("python ../edit.py").context
        chat.ends()
        (told,) = notified(1)
        assert (
            told["cause"] == "breach" and "app.py" in told["message"] and list(told["manifest"]) == ["app.py"]
        )


class TestRedTests:
    @pytest.fixture
    def red(self, chat):
        chat.plans().writes("app.py", "bad = 1\n")
        chat.bash("sh check.sh")
        return chat

    def test_the_notice_names_a_way_out_that_works_in_the_chat(self, red):
        told = red.stops()
        assert "/phasegate:override build WHY" in told and "app.py  +1 -1" in told
        assert "needs a reason" in red.said("override")
        assert "by override" in red.said("override it is red on main too")
        red.runs("git add -A && git commit -qm work")
        red.pushes()
        assert red.status()["previous"]["overridden"] == ["build"]

    def test_an_override_is_of_what_was_shown(self, red):
        red.stops()
        red.writes("more.py")
        assert "more.py" in red.said("override flaky") and red.standing()[1] == "in_progress"
        assert "by override" in red.said("override flaky")

    def test_it_serves_a_later_step_too(self, chat):
        chat.dialog(STEPS)
        chat.does_step("one", "one.py")
        chat.writes("app.py", "bad = 1\n")
        chat.bash("sh check.sh")
        assert "app.py" in chat.cli("override", "build", "-m", "x", typed="n\n").text
        chat.stops()
        assert "by override" in chat.said("override flaky")

    def test_an_unattended_client_cannot_type_it(self, red):
        red.stops()
        assert "Only a human" in red.send(red.typing("override build x")).json["reason"]


class TestUndoneWork:
    def test_nothing_waits(self, chat):
        chat.plans().writes("app.py", "x = 2\n")
        chat.hands_in()
        chat.runs("git restore app.py")
        assert chat.standing() == ["approved", "in_progress"]
        assert "Nothing is waiting" in (said := chat.said("approve")) and "your turn" not in said

    @pytest.mark.parametrize("is_rejected", [False, True])
    def test_the_step_before_it_stands_again(self, chat, is_rejected):
        chat.sh("git switch -qc feature")
        chat.dialog(STEPS)
        chat.does_step("one", "one.py")
        chat.writes("two.py")
        chat.hands_in()
        if is_rejected:
            chat.types("reject no")
        chat.runs("rm two.py")
        assert "waiting" not in chat.stops() and chat.standing() == ["approved", "approved"]
        assert (
            "one.py" not in chat.does_step("two", "other.py") and chat.in_ci()["verified"] and chat.is_sound()
        )

    def test_a_revoked_step_does_not_come_back(self, chat):
        chat.sh("git switch -qc feature")
        chat.dialog(STEPS)
        chat.does_step("one", "one.py")
        chat.writes("two.py")
        chat.hands_in()
        chat.types("revoke wrong")
        chat.runs("rm two.py")
        assert chat.standing()[1] != "approved"


class TestTwoChats:
    @pytest.fixture
    def second(self, chat):
        chat.plans().writes("app.py", "x = 2\n")
        return chat.another("second")

    @pytest.mark.parametrize("how", ["write", "shell", "dialog"])
    def test_a_draft_leaves_the_gate_open_and_approves_nothing(self, chat, second, how):
        chat.runs("sh check.sh")
        second.starts()
        if how == "dialog":
            told = second.dialog("# Other\n")
        else:
            told = (
                second.writes(OTHER, "# Other\n").context
                if how == "write"
                else second.bash(f"echo a > {OTHER}")
            )
            told = second.stops()
        assert "worktree" in told and (chat.path / OTHER).exists() and chat.read(SAVED) == PLAN
        assert "EnterWorktree" in second.writes("other.py").denial and "draft" in second.said("approve")
        assert (
            chat.is_open()
            and f"added    {OTHER}" not in chat.stops()
            and chat.standing() == ["approved", "pending_review"]
        )
        chat.approves()
        chat.runs(chat.status()["next"]["command"])
        chat.pushes()
        assert OTHER not in chat.sh("git ls-files") and not chat.status()["session"] and not second.is_open()
        second.writes(OTHER, chat.read(OTHER))
        assert OTHER in second.stops() and chat.is_sound()

    def test_the_second_chats_worktree_borrows_nothing(self, chat, second):
        assert "EnterWorktree" in second.writes(OTHER, "# Other\n").context
        tree = chat.clients_worktree("w")
        tree.payload = lambda *given, **more: Worktree.payload(tree, *given, session_id="second", **more)
        assert not tree.is_open()
        assert tree.plans("Other").is_open()

    def test_resume_makes_the_draft_a_change_to_the_plan(self, chat, second):
        second.writes(OTHER, "# Other\n")
        assert "change to its plan" in second.said("resume do it this way")
        assert not second.is_open() and OTHER in second.stops()

    @pytest.mark.parametrize("source", ["clear", "same chat"])
    def test_a_second_plan_of_the_works_own_chat_is_reviewed(self, chat, second, source):
        author = second if source == "clear" else chat
        author.starts("clear")
        author.writes(OTHER, "# Other\n")
        assert not author.is_open() and OTHER in author.stops()

    def test_an_answer_in_a_terminal_wakes_the_chat_that_asked(self, chat, clients):
        asking, other = chat.another("a", clients().pid), chat.another("b", clients().pid)
        asking.writes(SAVED, PLAN)
        assert other.ends() == {} and "is waiting" in asking.stops()
        other.starts()
        idle = [other.waits("SessionStart"), asking.waits(), other.waits()]
        chat.do("approve plan")
        assert [bool(outcome(each)) for each in idle] == [False, True, False]

    @pytest.mark.parametrize("name", ["a", "new"])
    def test_it_wakes_the_client_after_a_restart(self, chat, clients, name):
        asking = chat.another("a", (client := clients()).pid)
        asking.writes(SAVED, PLAN)
        asking.stops()
        client.kill(), client.wait()
        again = chat.another(name, clients().pid)
        again.starts()
        waiter = again.waits("SessionStart")
        chat.do("approve plan")
        assert "plan is approved" in outcome(waiter)


class TestAnotherClone:
    @pytest.fixture
    def clone(self, chat):
        chat.sh("git switch -qc feature")
        chat.plans().builds({"one.py": "1\n"}).pushes()
        return chat.clone("feature")

    def test_it_goes_on_from_the_record(self, clone):
        assert "/phasegate:resume" in clone.starts().context and not clone.is_open()
        assert "Add hello is resumed" in clone.said("resume add two")
        assert not clone.writes("two.py").denial
        assert "two.py" in (told := clone.hands_in()) and "one.py" not in told
        clone.approves()
        clone.runs("git add -A && git commit -qm two")
        clone.pushes()
        assert clone.in_ci()["verified"] and clone.is_sound() and not clone.is_open()

    def test_a_plan_alone_is_enough(self, chat):
        chat.sh("git switch -qc feature")
        chat.plans().runs("git add -A && git commit -qm plan")
        chat.pushes()
        clone = chat.clone("feature")
        assert clone.human("resume")["ok"]
        clone.builds({"one.py": "1\n"}).pushes()
        assert clone.in_ci()["verified"]

    def test_a_turn_that_changes_nothing_shuts_the_gate_again(self, clone):
        clone.types("resume look")
        assert "has ended" in clone.stops() and not clone.is_open()
        assert "is resumed" in clone.said("resume again")

    def test_the_agent_cannot_resume(self, clone):
        assert not clone.ask("resume")["ok"] and not clone.is_open() and not clone.events("session.")

    def test_an_edit_of_the_plan_shuts_the_gate(self, clone):
        clone.types("resume more")
        clone.writes(SAVED, PLAN + "- [ ] more\n")
        assert not clone.is_open() and SAVED in clone.stops()

    def test_so_does_revoking_it(self, clone):
        clone.types("resume more")
        plan = json.loads(clone.cli("approvals", "--json").stdout)[0]["id"]
        assert clone.human("revoke", plan, reason="no")["ok"] and not clone.is_open()

    @pytest.mark.parametrize("spoiled", ["plan changed", "revoked", "not on the remote"])
    def test_a_record_that_does_not_hold_opens_nothing(self, clone, spoiled):
        if spoiled == "plan changed":
            clone.sh(f"echo more >> {SAVED}; git commit -qam more")
        elif spoiled == "revoked":
            plan = json.loads(clone.cli("approvals", "--json").stdout)[0]["id"]
            clone.human("revoke", plan, reason="no")
        else:
            clone.sh("git update-ref -d refs/remotes/origin/feature; git remote set-head origin main")
        assert "no finished session" in clone.said("resume more") and not clone.is_open()


class TestClientsOwnFiles:
    @pytest.mark.parametrize("folder", ["./docs/plans", "./plans"])
    def test_plan_mode_works_with_a_plans_directory(self, chat, folder):
        chat.put({".claude/settings.local.json": json.dumps({"plansDirectory": folder})})
        path = f"{chat.path}/{folder[2:]}/snug-flamingo.md"
        write = chat.payload(
            "PreToolUse", "Write", {"file_path": path, "content": PLAN}, permission_mode="plan"
        )
        assert not chat.attended(write).denial
        chat.put({path: PLAN})
        chat.attended({**write, "hook_event_name": "PostToolUse", "tool_response": {}})
        dialog = chat.payload("", "ExitPlanMode", {"plan": PLAN, "planFilePath": path})
        for event in ("PreToolUse", "PermissionRequest", "PostToolUse"):
            chat.attended(
                {**dialog, "hook_event_name": event, "tool_response": {"plan": PLAN, "filePath": path}}
            )
        assert chat.standing() == ["approved", "in_progress"] and not chat.breaches()
        assert len(os.listdir(chat.path / "docs/plans")) == 1

    def test_that_opens_no_other_file(self, chat):
        chat.put({".claude/settings.local.json": '{"plansDirectory": "."}', "README.md": "a\n"})
        for name, mode in [("README.md", "plan"), ("new.py", "plan"), ("new.md", "default")]:
            given = {"file_path": f"{chat.path}/{name}", "content": "x"}
            assert chat.tool("Write", given, permission_mode=mode).denial
        assert "only a human" in chat.plans().write(
            ".claude/settings.local.json", '{"plansDirectory": "src"}'
        )

    @pytest.mark.parametrize("has_hook", [True, False])
    def test_a_worktree_that_a_hook_made_borrows_the_plan(self, chat, has_hook):
        hooks = (
            {"WorktreeCreate": [{"hooks": [{"type": "command", "command": "make-tree"}]}]} if has_hook else {}
        )
        chat.put({".claude/settings.local.json": json.dumps({"hooks": hooks}), "cache/big": "x"})
        chat.plans().sh(
            "git worktree add -q -b w ../w; cp .claude/settings.local.json ../w/.claude; ln -s $PWD/cache ../w"
        )
        tree = Worktree(chat.path.parent / "w", chat.path)
        tree.quick = False
        assert tree.is_open() == has_hook
        if has_hook:
            assert tree.stops() == ""
            tree.writes("one.py")
            tree.hands_in()
            assert list(tree.checkpoint("build")["manifest"]) == ["one.py"]


@pytest.mark.parametrize(
    ("preset", "path", "place"),
    [
        ("spec-kit", "specs/auth/001-login/spec.md", "specs/001-login"),
        ("kiro", ".kiro/specs/User Login/requirements.md", ".kiro/specs/user-login"),
    ],
)
def test_a_spec_in_a_folder_that_is_no_name_gets_the_cause_and_a_cure(tmp_path, preset, path, place):
    chat = Chat(tmp_path / "project").ready(preset=preset)
    chat.writes(path, "# Login\n")
    for told in (chat.stops(), chat.writes("app.py").denial, chat.cli("status").text):
        assert f"{path} cannot be reviewed" in told and f"Move it to {place}" in told
    chat.runs(f"mv '{os.path.dirname(path)}' {place}")
    assert "is waiting for your review" in chat.stops()


def test_forbid_judges_only_what_a_change_adds(chat):
    chat.put({"old.py": "breakpoint()\nx = 1\n"})
    chat.changes_workflow("checks:\n  debug: {files: ['*.py'], forbid: 'breakpoint\\('}\n")
    chat.plans()
    assert "Line 3" in chat.writes("old.py", "breakpoint()\nx = 2\nbreakpoint()\n").denial
    reply = chat.writes("old.py", "y = 0\nbreakpoint()\nx = 2\n")
    assert not (reply.denial or reply.context or chat.bash("echo z = 1 >> old.py").context)
    chat.builds({}).pushes()


@pytest.mark.parametrize(
    "cases",
    [
        '<testcase classname="a" name="t"><failure/></testcase><testcase classname="a" name="t"/>',
        '<testcase classname="a" name="t"><flakyFailure/></testcase>',
    ],
)
def test_a_test_that_passed_on_a_retry_passes_and_the_review_says_so(tmp_path, cases):
    chat = Chat(tmp_path / "project").ready(
        ('command: "sh check.sh"', "reader: junit, path: r.xml, command: sh t.sh")
    )
    chat.plans().writes("t.sh", f"echo '<testsuite failures=\"1\">{cases}</testsuite>' > r.xml\n")
    assert "Tests Passed" in chat.bash("sh t.sh").context
    assert "tests: pass (1 passed, 1 retried)" in chat.stops() and "passed when retried" in chat.shown()


@pytest.mark.parametrize(
    "plan", ["```sh\n# install first\n```\n\n# Add hello\n", "---\nauthor: x\n---\nAdd hello\n=========\n"]
)
def test_a_plan_is_named_after_its_heading(chat, plan):
    chat.dialog(plan)
    assert chat.target() == "Add hello" and chat.read(SAVED) == plan


def test_an_experiment_is_dropped_and_undone_in_the_chat(chat):
    chat.types("small try it")
    chat.writes("app.py", "x = 2\n")
    chat.hands_in()
    assert "put back app.py" in chat.said("drop")
    chat.stops()
    assert "Undid" in chat.said("undo") and chat.sh("git status --short") == ""


def test_an_approval_in_the_chat_takes_a_note_but_no_condition(chat):
    chat.writes(SAVED, PLAN)
    chat.stops()
    for slip in ("approve pln", "approve but rename it", "approve --yes"):
        assert "Nothing was approved" in chat.said(slip)
    assert "keep it short" in chat.types("approve fine, keep it short").context
