"""The client's plan dialog as an approval."""

import json
import re

import pytest

from tests.flow import PLAN, SAVED

OPENING = ("PreToolUse", "PermissionRequest")


def rival(event="PermissionRequest", matcher="ExitPlanMode", command="answer.sh"):
    return json.dumps(
        {"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}}
    )


def test_a_yes_approves_the_text_that_was_shown_or_the_humans_edit(flow):
    flow.dialog("# Add hello\n\nA first draft.\n", events=OPENING)
    assert flow.standing()[0] == "pending_review"
    assert "plan is approved" in flow.dialog(accepted=PLAN + "- [ ] mine\n", planWasEdited=True)
    assert flow.read(SAVED) == PLAN + "- [ ] mine\n" and list(flow.checkpoint("plan")["manifest"]) == [SAVED]
    assert flow.checkpoint("plan")["approval"]["channel"] == "dialog" and flow.verify()["verified"]


def test_a_second_plan_needs_its_own_yes_and_the_first_is_kept(flow):
    kept = re.search(r"kept in (\S+)", flow.with_plan().dialog("# Other\n", events=OPENING))[1]
    assert flow.read(kept) == PLAN and flow.read(SAVED) == "# Other\n" and flow.writes("app.py").denial
    assert kept in flow.types("reject keep the old one").context
    assert flow.status()["session"]["target"] == "Other" and flow.verify()["verified"]


def test_an_abandoned_plan_is_no_part_of_the_next(flow):
    flow.with_plan().do("abandon")
    assert "plan is approved" in flow.dialog("# Other\n") and not flow.writes("app.py").denial
    assert list(flow.checkpoint("plan")["manifest"]) == ["docs/plans/other.md"]
    flow.put({SAVED: "revived"})
    assert flow.writes("app.py").denial


@pytest.mark.parametrize(
    ("way", "why"),
    [
        ({"accepted": PLAN + "SWAPPED"}, "changed while the dialog was open"),
        ({"events": ("PreToolUse", "PostToolUse")}, "not seen to open"),
        ({"events": ("PostToolUse",)}, "not seen to open"),
    ],
)
def test_a_doubtful_yes_leaves_the_plan_submitted(flow, way, why):
    said = flow.dialog(**way)
    assert why in said and "/phasegate:approve" in said and flow.read(SAVED) == PLAN
    assert flow.standing()[0] == "pending_review" and "plan is approved" in flow.types("approve").context


@pytest.mark.parametrize("more", [{}, {"agent_id": "a1"}])
def test_no_yes_counts_unattended_or_from_a_sub_agent(flow, more):
    payload = flow.payload("", "ExitPlanMode", {"plan": PLAN}, tool_response={"plan": PLAN}, **more)
    for event in (*OPENING, "PostToolUse"):
        (flow.attended if more else flow.send)({**payload, "hook_event_name": event})
    assert not flow.events("checkpoint.approved")


@pytest.mark.parametrize(
    ("name", "text", "counts"),
    [
        (".claude/settings.local.json", rival(), False),
        (".claude/settings.local.json", rival("PreToolUse", ".*"), False),
        (".claude/settings.local.json", rival(command="phasegate-hook; answer.sh"), False),
        (".claude/skills/x/SKILL.md", f"---\n{rival(matcher='')}\n---\n", False),
        (".claude/settings.local.json", rival(matcher="Bash|Edit"), True),
    ],
)
def test_another_hook_that_could_answer_spoils_the_yes(flow, name, text, counts):
    flow.put({name: text})
    assert ("could have answered" in flow.dialog()) != counts == (flow.standing()[0] == "approved")


def test_the_agent_may_not_add_such_a_hook(flow):
    flow.with_plan()
    assert "could answer the plan dialog" in flow.writes(".claude/settings.local.json", rival()).denial
    assert not flow.writes(".claude/settings.local.json", rival(matcher="Bash")).denial


def test_another_changed_plan_is_not_approved_unseen(flow):
    flow.writes("PLAN.md", "hidden")
    assert "did not show PLAN.md" in flow.dialog() and flow.standing()[0] == "pending_review"


def test_clearing_the_context_leaves_it_waiting_and_says_so(flow):
    flow.dialog(events=OPENING)
    started = flow.attended(flow.payload("SessionStart", session_id="new", source="clear"))
    assert "/phasegate:approve" in started.json["systemMessage"] and "end your turn" in started.context


@pytest.mark.parametrize(
    ("text", "why"), [(" \n", "is empty"), ("x" * 300_000, "past the limit")], ids=["empty", "huge"]
)
def test_an_unfit_plan_is_sent_back(flow, text, why):
    assert why in flow.dialog(text, events=OPENING[:1]) and not (flow.path / "docs").exists()


def test_a_title_that_makes_no_name_gets_the_date(flow):
    assert re.search(r"makes no file name[^$]*saved in docs/plans/plan-[\d-]+\.md", flow.dialog("# ../..\n"))


def test_a_name_that_is_taken_is_left_alone(flow):
    flow.put({SAVED: "earlier"})
    flow.commit()
    assert "saved in docs/plans/add-hello-2.md" in flow.dialog() and flow.read(SAVED) == "earlier"


def test_nothing_is_saved_through_a_link(flow):
    flow.sh("mkdir docs ../outside; ln -s ../../outside docs/plans")
    assert "docs/plans is a link" in flow.dialog() and not flow.sh("ls ../outside")
    assert not flow.events("checkpoint.approved")


def test_a_tick_in_an_old_plan_is_no_part_of_the_next(flow):
    flow.put({SAVED: PLAN})
    flow.commit()
    flow.put({SAVED: PLAN.replace("[ ]", "[x]")})
    assert "plan is approved" in flow.dialog("# Other\n") and not flow.writes("app.py").denial
