"""The chat of a project whose log is on a server."""

import json

import pytest

from tests.flow import SAVED, Flow

pytestmark = pytest.mark.slow


def on_server(path, address):
    flow = Flow(path).set_up(
        {"app.py": "x = 1\n"},
        workflow=f"""version: 2
store: {address}
plan_mode: plan
checkpoints: {{plan: {{covers: [/docs/plans/*.md], skip: human}}, build: {{}}}}
gates: [{{write: [app.py], needs: plan}}]
""",
    )
    flow.log = flow.status()["log"][:12]
    return flow


@pytest.fixture
def flow(database, tmp_path):
    return on_server(tmp_path / "project", database.address("agent"))


def test_a_notice_names_a_command_that_works_from_elsewhere(flow, database, tmp_path):
    flow.writes(SAVED)
    said = flow.stops()
    assert "/phasegate:" not in said and f"`phasegate approve plan --log {flow.log}`" in said
    env = {"PHASEGATE_STORE": database.address("rita")}
    Flow(tmp_path / "afar").cli("approve", "plan", "--log", flow.log, typed="y\n", env=env)
    assert flow.standing() == ["approved", "in_progress"]


def test_each_slash_command_says_what_to_run_in_its_place(flow):
    flow.writes(SAVED)
    flow.stops()
    for typed, way in {
        "approve": f"approve plan --log {flow.log}",
        "reject no": f"reject plan --log {flow.log} -m WHY",
        "accept": "review --all",
        "small typo": "skip plan -m WHY",
        "resume more": "resume -m WHY",
    }.items():
        said = flow.types(typed).json["reason"]
        assert said.startswith("phasegate: Nothing was done.") and f"`phasegate {way}`" in said
    assert flow.standing() == ["pending_review", "not_started"]


def test_the_plan_dialog_submits_and_says_who_can_answer(flow):
    briefing = json.dumps(flow.attended(flow.payload("SessionStart", source="startup")).json)
    assert "No session is open" in briefing and "/phasegate:" not in briefing and "plan mode" not in briefing
    said = flow.dialog()
    assert "did not approve plan" in said and f"--log {flow.log}" in said and "not saved" not in said
    assert flow.standing() == ["pending_review", "not_started"]


def test_a_chat_with_a_reviewers_role_still_answers(database, tmp_path):
    flow = on_server(tmp_path / "project", database.address("rita"))
    flow.writes(SAVED)
    assert "Type /phasegate:approve" in flow.stops()
    flow.types("approve")
    assert flow.standing() == ["approved", "in_progress"]
