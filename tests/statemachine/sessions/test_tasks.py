"""A write gate that was opened for a task does not stay open for other work."""

import pytest

from tests.flow import PLAN, SAVED
from tests.support import Repo


def opens_a_chat(flow, chat):
    return flow.attended(flow.payload("SessionStart", session_id=chat)).json.get("systemMessage", "")


def may_write(flow, chat="s", **more):
    given = {"file_path": f"{flow.path}/app.py", "content": "x"}
    return not flow.hook(flow.payload("PreToolUse", "Write", given, session_id=chat, **more)).denial


@pytest.fixture
def small(flow):
    assert "is skipped" in flow.types("small fix the typo").json["systemMessage"]
    return flow


def test_a_small_under_which_nothing_changed_ends_with_its_turn_and_says_so(small):
    small.bash("sh check.sh")
    said = small.stops()
    assert "nothing changed" in said and "/phasegate:small" in said and small.stops() == ""
    assert small.status()["session"] is None and not may_write(small) and not may_write(small, "next")
    small.writes(SAVED, PLAN)
    assert small.standing()[0] == "in_progress" and small.verify()["verified"]
    assert small.sh("git status --porcelain") == "?? docs/"


def test_the_humans_earlier_files_and_what_git_brings_are_no_change(flow):
    flow.put({"notes.txt": "mine\n"})
    flow.types("small fix the typo")
    Repo(flow.path.with_name("theirs")).sh("echo 1 > theirs.py; git add -A; git commit -qm t; git push -q")
    flow.bash("git pull -q origin main")
    flow.bash("sh check.sh")
    assert "nothing changed" in flow.stops() and not may_write(flow) and flow.read("notes.txt") == "mine\n"


def test_a_change_that_was_taken_back_is_none(small):
    small.bash("echo 2 > app.py")
    small.bash("sh check.sh")
    assert "build is waiting" in small.stops()
    small.bash("git restore app.py")
    assert "nothing changed" in small.stops() and not may_write(small)


@pytest.mark.parametrize("is_briefed", [True, False])
def test_a_new_chat_does_not_inherit_one_whose_turn_never_ended(small, is_briefed):
    assert not is_briefed or "nothing changed" in opens_a_chat(small, "next")
    assert not may_write(small, "next") and small.status()["session"] is None


def test_its_own_chat_keeps_it_through_a_compaction_and_for_its_sub_agents(small):
    opens_a_chat(small, "s")
    assert small.stops(session_id="another") == ""
    assert small.stops(background_tasks=[{"id": "a", "type": "subagent"}]) == ""
    assert may_write(small, agent_id="a")
    assert "nothing changed" in small.stops(background_tasks=[{"id": "server", "type": "shell"}])


def test_another_chats_small_takes_the_place_of_an_idle_one(small):
    small.types("small rename it", session_id="next")
    assert small.status()["session"]["target"] == "rename it" and may_write(small, "next")


@pytest.mark.parametrize(
    "work",
    ["echo 2 > app.py", "rm app.py", "echo 2 > app.py; git commit -qam x", "echo 2 > app.py; git stash -q"],
)
def test_one_with_work_under_way_goes_on(small, work):
    small.bash(work)
    assert "nothing changed" not in small.stops() + opens_a_chat(small, "next") and may_write(small, "next")


def test_a_change_outside_the_write_gate_is_work_too(flow):
    flow.put({"phasegate.yaml": flow.read("phasegate.yaml").replace('write: ["**"', 'write: ["/app.py"')})
    flow.do("adopt").commit()
    flow.types("small fix the typo")
    flow.bash("sleep 0.05; echo words > README.md")
    flow.bash("sh check.sh")
    assert "build is waiting" in flow.stops()


def test_one_that_was_left_on_another_branch_is_not_inherited(small):
    small.bash("git switch -q main")
    opens_a_chat(small, "next")
    small.sh("git switch -q feature; phasegate status")
    assert not may_write(small, "next")


def test_a_skip_in_a_terminal_lasts_until_an_agent_has_had_its_turn(flow):
    assert flow.human("skip", "plan", reason="a typo")["ok"]
    assert "under way" in opens_a_chat(flow, "first") and "under way" in opens_a_chat(flow, "s")
    assert may_write(flow) and "nothing changed" in flow.stops() and not may_write(flow)


def test_a_skip_that_one_chat_took_up_is_not_inherited_by_the_next(repo):
    repo.put(
        {"phasegate.yaml": repo.read("phasegate.yaml").replace("  plan:\n", "  plan:\n    skip: human\n")}
    )
    assert repo.do("adopt").human("skip", "plan", reason="a typo")["ok"]
    assert may_write(repo, "first") and not may_write(repo, "next")


def test_a_draft_plan_outlasts_the_small(flow):
    flow.writes(SAVED, PLAN)
    flow.types("small first a typo")
    said = flow.stops()
    assert "nothing changed" in said and "plan is waiting" in said and not may_write(flow)


def test_an_approved_plan_is_agreed_work_and_keeps_its_gate_open(flow):
    flow.with_plan().types("small begin with the typo")
    assert "nothing changed" not in flow.stops() + opens_a_chat(flow, "next") and may_write(flow, "next")


class TestResume:
    @pytest.fixture
    def resumed(self, flow):
        flow.with_plan().bash("echo 2 > app.py")
        flow.bash("sh check.sh")
        flow.stops()
        flow.types("approve")
        flow.bash("git add -A && git commit -qm work")
        assert "is resumed" in flow.types("resume as the review asks").json["systemMessage"]
        return flow

    @pytest.mark.parametrize("ends", [lambda flow: flow.stops(), lambda flow: opens_a_chat(flow, "next")])
    def test_with_no_change_it_ends_and_the_earlier_approval_stands(self, resumed, ends):
        assert "/phasegate:resume" in ends(resumed) and not may_write(resumed)
        resumed.bash("git add -A && git commit -qm record")
        assert not resumed.refusal("git push origin feature") and resumed.verify()["verified"]

    def test_with_a_change_it_goes_on(self, resumed):
        resumed.bash("echo 3 > app.py")
        assert "nothing changed" not in resumed.stops() and may_write(resumed)

    def test_a_new_plan_announces_more_work(self, resumed):
        resumed.dialog(PLAN + "- [ ] and more\n")
        resumed.bash("git add -A && git commit -qm plan")
        assert "nothing changed" not in resumed.stops() + opens_a_chat(resumed, "next")
        assert may_write(resumed, "next")
