"""What only one host does."""

import json

import pytest

from tests.dialects import Hosted
from tests.flow import PLAN, SAVED

pytestmark = pytest.mark.slow


@pytest.fixture
def hosted(tmp_path):
    return Hosted(tmp_path / "project").gated_for


@pytest.mark.parametrize(
    "more", [{"parentAgentId": "p"}, {"hook_event_name": "Stop", "parent_agent_id": "p"}]
)
def test_the_end_of_copilots_sub_agent_submits_nothing(hosted, more):
    agent = hosted("copilot")
    agent.saves(SAVED, PLAN)
    agent.told(agent.event(3) | more)
    assert agent.checkpoint("plan")["status"] == "in_progress"


def test_copilots_tool_is_known_by_the_workflows_name_whatever_hyphens_it_has(hosted):
    agent = hosted("copilot")
    lists = "tools: {mcp__my-fs__jot: [where]}\nremote_tools: [mcp__my-cloud__*]\n"
    agent.put({"phasegate.yaml": agent.read("phasegate.yaml") + lists})
    agent.do("adopt")
    assert "app.py" in agent.tries(("my-fs-jot", {"where": "app.py"}))
    assert not agent.tries(("my-cloud-save", {"path": "app.py", "content": ""}))
    assert agent.tries(("my-disk-save", {"path": "app.py", "content": ""}))


def test_the_agent_cannot_make_a_client_skip_its_hook_file(hosted):
    agent = hosted("codex")
    agent.cli("init", "--host", "gemini")
    agent.with_plan()
    settings = json.loads(agent.read(".codex/hooks.json"))
    settings["hooks"]["Stop"].append({"hooks": [{"type": "command", "command": "true", "timeout": "5"}]})
    assert "only a human" in agent.saves(".codex/hooks.json", json.dumps(settings)).denial
    marked = "\ufeff" + agent.read(".gemini/settings.json")
    assert "byte order mark" in agent.saves(".gemini/settings.json", marked).denial


@pytest.mark.parametrize("committed", [True, False])
def test_the_schema_that_opencode_adds_to_its_settings_is_no_breach(hosted, committed):
    agent = hosted("opencode")
    agent.put({"opencode.json": '{\n  "share": "disabled"\n}\n'})
    if committed:
        agent.commit()
    agent.saves(SAVED, PLAN)
    text = '{\n  "$schema": "https://opencode.ai/config.json",\n  "share": "disabled"\n}\n'
    for written, breaches in ((text, []), (text.replace("disabled", "auto"), ["opencode.json"])):
        agent.put({"../change.py": f"open('opencode.json', 'w').write({written!r})"})
        agent.runs("python ../change.py")
        assert agent.breaches() == breaches


@pytest.mark.parametrize(("status", "keys"), [("completed", {"followup_message"}), ("aborted", set())])
def test_cursor_sends_its_agent_back_unless_the_human_stopped_it(tmp_path, status, keys):
    agent = Hosted(tmp_path / "project").gated_for("cursor").with_plan()
    agent.saves("app.py", "x = 2\n")
    reply = agent.hook({**agent.event(3), "status": status}, command=("phasegate-hook", "--host", "cursor"))
    assert reply.json.keys() == keys
