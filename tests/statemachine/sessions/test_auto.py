"""`steps: auto`, the typed commands and watch mode, through the hooks."""

import re
import time
import urllib.error
import urllib.request

import pytest

from tests.flow import ATTENDED, PLAN, SAVED, Flow
from tests.support import Repo

pytestmark = pytest.mark.long


def next_command(reply):
    return re.search(r"Next: run `(.*)` \(", reply.context)[1]


def test_a_feature_takes_two_answers_and_no_command(flow):
    assert "write the plan in docs/plans/NAME.md" in flow.writes("app.py").denial
    flow.writes(SAVED, PLAN)
    assert flow.events("session.begun")[0]["data"]["target"] == "Add hello"
    write = flow.writes("app.py")
    assert "Next: end your turn" in write.denial and f"added    {SAVED}  +3 -0" in write.json["systemMessage"]
    assert "/phasegate:approve" in flow.stops() and flow.stops() == ""
    assert "do the work of build, then run `sh check.sh`, then end your turn" in flow.types("approve").context

    assert flow.stops() == "" and not flow.writes("app.py", "x = 2\n").denial
    assert (
        "Next: run `sh check.sh`, then"
        in flow.bash("git commit -qam x && git push -q origin feature").refused
    )
    assert "build is not submitted yet" in flow.stops() and flow.stops() == ""
    flow.bash("sh check.sh")
    assert re.search(r"changed  app.py  \+1 -1\n  tests: pass", flow.stops())
    flow.bash(next_command(flow.types("approve")))
    assert not flow.bash("git push -q origin feature").denial

    flow.sh("git clone -q -b feature ../origin ../fresh")
    assert Repo(flow.path.parent / "fresh").verify(base="origin/main")["verified"]
    assert flow.verify()["verified"] and not flow.status()["session"]


def test_a_plan_that_a_shell_call_writes_and_commits_begins_the_session(flow):
    flow.bash("echo '# Greet' > PLAN.md && git add PLAN.md && git commit -qm plan")
    assert "added    PLAN.md" in flow.stops() and flow.status()["session"]["target"] == "Greet"


def test_old_plans_begin_nothing(flow):
    flow.put({"docs/plans/old.md": PLAN})
    flow.commit()
    flow.writes("docs/plans/old.md", PLAN.replace("[ ]", "[x]"))
    assert flow.stops() == "" and not flow.status()["session"]
    flow.writes(SAVED, PLAN)
    flow.do("abandon")
    assert flow.stops() == "" and not flow.status()["session"]
    flow.writes(SAVED, PLAN + "- [ ] more\n")
    assert flow.standing()[0] == "in_progress"


def test_what_was_rejected_is_not_submitted_again_until_it_changes(flow):
    flow.writes(SAVED, PLAN)
    flow.stops()
    assert "plan was rejected: too thin" in flow.types("reject too thin").context
    assert flow.stops() == "" and "change what the reviewer asked for" in flow.writes("app.py").denial
    flow.writes(SAVED, PLAN + "- [ ] more\n")
    assert "+4 -0" in flow.stops()


def test_a_denied_write_leaves_a_stale_plan_alone_and_the_turns_end_does_not(flow):
    flow.with_plan().writes(SAVED, PLAN + "- [ ] and more\n")
    assert f"undo the change to {SAVED}" in flow.writes("app.py").denial and flow.standing()[0] == "approved"
    assert "plan is waiting" in flow.stops()


def test_an_answer_is_to_what_was_announced_in_that_chat(flow):
    flow.writes(SAVED, PLAN)
    assert "had not been told" in flow.types("approve").json["reason"]
    flow.writes(SAVED, PLAN + "- [ ] and drop the database\n")
    flow.stops(session_id="another")
    assert "changed since you were told" in flow.types("approve").json["reason"]
    assert "had not been told" in flow.types("approve", session_id="a third").json["reason"]
    assert flow.standing()[0] == "pending_review"
    assert "plan is approved" in flow.types("approve").context


def test_approve_yes_does_not_take_what_changed_after_its_submission(flow):
    flow.writes(SAVED, PLAN)
    flow.stops()
    flow.put({SAVED: PLAN + "- [ ] more\n"})
    assert flow.cli("approve", "--yes", typed="").returncode == 1
    assert flow.cli("approve", typed="y\n").returncode == 0


def test_asking_for_what_was_implied_succeeds(flow):
    assert flow.ask("submit", "plan")["why"] == "no_file" and not flow.status()["session"]
    flow.writes(SAVED, PLAN)
    flow.do("begin greeting", "begin greeting", "start plan", "submit plan", "submit plan")
    assert flow.status()["session"]["target"] == "greeting" and len(flow.events("checkpoint.submitted")) == 1
    assert flow.ask("begin", "other")["why"] == "session_open" and flow.verify()["verified"]


def test_small_skips_the_plan_and_the_result_is_still_reviewed(flow):
    assert flow.send(flow.typing("small fix it")).json["decision"] == "block" and not flow.status()["session"]
    assert "Say what" in flow.types("small").json["reason"]
    assert "plan is skipped" in flow.types("small fix the typo").context
    assert flow.cli("status", "--line").stdout == "phasegate: plan skipped, build in progress\n"
    assert re.search(r"plan +skipped", flow.cli("status").stdout) and flow.checkpoint("plan")["skipped"]
    flow.writes("app.py", "x = 2\n")
    assert flow.bash("git commit -qam x && git push -q origin feature").refused
    flow.bash("sh check.sh")
    flow.stops()
    flow.bash(next_command(flow.types("approve")))
    assert not flow.bash("git push -q origin feature").denial and flow.verify(base="origin/main")["verified"]


def test_accept_in_the_chat_keeps_a_breach(tmp_path):
    flow = Flow(tmp_path / "project").ready(("version: 2\n", "version: 2\noutside_changes: breach\n"))
    flow.writes(SAVED, PLAN)
    flow.put({"my notes.txt": "mine"})
    assert "keep it with /phasegate:accept" in flow.stops()
    assert flow.send(flow.typing("accept")).json["decision"] == "block" and flow.breaches()
    assert "my notes.txt" in flow.types("accept 'my notes.txt'").context and "plan is waiting" in flow.stops()


def test_watch_mode_lets_through_logs_and_says_so(tmp_path):
    flow = Flow(tmp_path / "project").ready(("version: 2\n", "version: 2\nmode: watch\n"))
    assert "would have refused this write: app.py" in flow.writes("app.py").json["systemMessage"]
    assert flow.writes("app.py", "y\n").json == {} and flow.read("app.py") == "y\n"
    assert not flow.bash("python3 -c \"open('b.py', 'w')\"; git add -A; git commit -qm x").denial
    assert not flow.bash("git push -q origin feature").denial and not flow.breaches()
    assert [each["data"]["action"] for each in flow.events("gate.denied") if each["data"]["watched"]][
        -1
    ] == "push"
    assert flow.writes("phasegate.yaml").denial and flow.refusal("phasegate approve plan")
    assert all("atch mode" in flow.cli(*words).text for words in (["status"], ["status", "--line"], ["log"]))
    assert flow.verify()["verified"]


def test_the_status_line_is_empty_outside_a_project_and_sees_a_stale_plan(flow, tmp_path):
    assert Repo(tmp_path / "other").cli("status", "--line").text == ""
    flow.with_plan().put({SAVED: "other"})
    count = len(flow.events())
    assert flow.cli("status", "--line").stdout == "phasegate: plan stale\n" and len(flow.events()) == count


def test_quick_shows_the_change_and_asks(flow):
    flow.put({"app.py": "x = 2\n"})
    declined = flow.cli("quick", "-m", "typo", typed="n\n")
    assert "+x = 2" in declined.text and declined.returncode == 1 and not flow.events("change.")
    assert flow.cli("quick", "-m", "typo", typed="y\n").returncode == 0 and flow.events("change.")


def started(flow):
    waiter = flow.waiter()
    while not (flow.path / ".phasegate/local/waiter.json").exists():
        assert waiter.poll() is None
        time.sleep(0.05)
    return waiter


def test_an_answer_from_elsewhere_wakes_the_agent_and_one_in_the_chat_does_not(flow):
    flow.writes(SAVED, PLAN)
    with flow.waiter(env={}) as unattended:
        assert unattended.wait(20) == 0
    with started(flow) as waiter:
        flow.human("reject", "plan", reason="too thin")
        assert waiter.wait(20) == 2 and "plan was rejected: too thin" in waiter.stderr.read()
    flow.writes(SAVED, PLAN + "- [ ] more\n")
    flow.stops()
    with started(flow) as waiter:
        flow.types("approve")
        assert waiter.wait(20) == 0


def test_review_opens_the_page_once_and_only_for_a_human(flow):
    flow.writes(SAVED, PLAN)
    assert "Only a human" in flow.send(flow.typing("review")).json["reason"]
    assert flow.cli("review", "--ticket").returncode == 2
    reply = flow.hook(flow.typing("review"), env={**ATTENDED, "CLAUDECODE": "1", "BROWSER": "true"})
    address = reply.json["reason"].rpartition(" ")[2]
    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )
    with browser.open(address, timeout=30) as page:
        form = dict(re.findall(r'name="(csrf|mark)" value="(.*?)"', page.read().decode()))
        browser.open(
            f"{page.url}answer", urllib.parse.urlencode({**form, "action": "approve"}).encode()
        ).close()
    assert flow.checkpoint("plan")["approval"]["channel"] == "chat"
    assert "on the review page, opened from the chat" in flow.cli("report").stdout
    with pytest.raises(urllib.error.HTTPError, match="403"):
        browser.open(address)
    flow.path.rename(flow.path.with_name("gone"))  # which ends the server


def test_version_1_takes_no_notice_of_a_turns_end_or_a_plan(tmp_path):
    old = Flow(tmp_path / "project").set_up({"PLAN.md": "old"}).do("begin task", "start plan")
    old.put({"PLAN.md": PLAN})
    assert (old.stops() + old.dialog()).strip() == "" and old.standing()[0] == "in_progress"


def built(flow):
    flow.with_plan().writes("app.py", "x = 2\n")
    flow.bash("sh check.sh")
    return flow


def test_work_that_was_committed_early_is_followed_by_the_commit_of_its_record(flow):
    built(flow).bash("git add -A && git commit -qm early")
    flow.stops()
    flow.bash(next_command(flow.types("approve")))
    assert not flow.bash("git push -q origin feature").denial and flow.verify(base="origin/main")["verified"]


def test_small_in_an_open_session_leads_to_the_task(flow):
    built(flow).stops()
    flow.types("approve")
    assert "Next: do the task, then run `sh check.sh`, then end" in flow.types("small and a typo").context


def test_the_notice_names_what_was_there_before_the_agent(flow):
    flow.put({"notes.txt": "mine"})
    assert "perhaps by you: notes.txt." in built(flow).stops()


def test_a_push_after_chmod_asks_for_the_tests_again(flow):
    built(flow).stops()
    flow.types("approve")
    flow.bash("chmod +x app.py; git add -A; git commit -qm x")
    assert "Next: run `sh check.sh`" in flow.bash("git push -q origin feature").denial
    flow.bash("sh check.sh")
    assert "now executable" in flow.stops()


def test_a_stray_file_that_is_left_out_of_the_commit_does_not_hold_the_gate_open(flow):
    flow.put({"notes.txt": "mine"})
    built(flow).stops()
    flow.types("approve")
    assert "stays open until the approved work is committed" in flow.stops()
    assert "not committed" in flow.dialog("# Two\n") and flow.standing() == ["approved", "approved"]
    flow.bash("git add app.py docs .phasegate/records && git commit -qm x")
    assert flow.writes("unplanned.py").denial and not flow.bash("git push -q origin feature").denial


def test_a_small_change_that_comes_to_nothing_ends_and_keeps_the_draft(flow):
    flow.dialog("# Big\n", events=["PreToolUse", "PermissionRequest"])
    assert flow.stops(permission_mode="plan") == ""
    flow.types("small just the typo")
    assert flow.status()["session"]["target"] == "just the typo" and "has ended" in flow.stops()
    assert flow.standing()[0] == "pending_review" and flow.writes("app.py").denial


def test_an_approval_takes_no_conditions(flow):
    built(flow).stops()
    assert "as they are" in flow.types("approve but rename x").json["reason"]
