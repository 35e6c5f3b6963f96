"""Each client's present tools that change no file of a project's, and Cursor's workspaces with several roots."""

import pytest

from phasegate.hooks.hosts import tabled
from phasegate.statemachine import system
from tests.dialects import DIALECTS, Hosted
from tests.flow import PLAN, SAVED

HARMLESS = {
    "claude": {"ShowOnboardingRolePicker": {}, "OfferChromeSetup": {"reason": "a"}},
    "codex": {
        "create_goal": {"objective": "a"},
        "update_goal": {"status": "complete"},
        "create_channel": {"name": "a"},
        "noteswrite_file": {"path": "a.md", "text": "a"},
        "notesread_file": {"path": "a.md"},
        "memoriesread": {"path": "a.md"},
        "memoriesadd_ad_hoc_note": {"filename": "a.md", "note": "a"},
        "collaborationsend_message": {"target": "a", "message": "a"},
        "image_genimagegen": {"prompt": "a", "referenced_image_paths": ["a.png"]},
    },
    "gemini": {"tracker_create_task": {"title": "a"}, "get_internal_docs": {"path": "a.md"}},
    "copilot": {
        "list_powershell": {},
        "context_board": {"command": "add", "context": "a"},
        "execution_subagent": {"query": "a"},
        "run_dynamic_workflow": {"name": "a"},
    },
    "opencode": {"plan_exit": {}, "todowrite": {"todos": [{"content": "a"}]}},
    "cursor": {"AwaitShell": {"shell_id": "1"}, "SwitchMode": {"target_mode_id": "plan"}},
    "vscode": {
        "create_directory": {"dirPath": "src"},
        "memory": {"command": "create", "path": "/memories/a.md", "file_text": "a"},
        "get_terminal_output": {"id": "t"},
        "kill_terminal": {"id": "t"},
        "runSubagent": {"prompt": "a"},
        "runTests": {"files": ["a.py"]},
        "activate_terminal_tools": {},
    },
}
CURSOR = DIALECTS["cursor"]


@pytest.mark.parametrize("name", DIALECTS)
def test_a_present_tool_that_changes_no_file_passes(tmp_path, name):
    agent = Hosted(tmp_path / "project").gated_for(name)
    assert [tool for tool in HARMLESS[name].items() if agent.tries(tool)] == []


def test_codex_copies_no_file_behind_a_shut_gate(tmp_path):
    agent = Hosted(tmp_path / "project").gated_for("codex")
    assert "BLOCKED: app.py" in agent.tries(("copy_file", {"target_path": f"{agent.path}/app.py"}))


@pytest.mark.parametrize("name", ["codex", "gemini", "opencode", "cursor", "vscode"])
def test_on_windows_a_terminals_command_is_read_as_powershell(tmp_path, name, monkeypatch):
    agent = Hosted(tmp_path / "project").gated_for(name)
    monkeypatch.setattr(system, "NAME", "Windows")
    for line in ("del .\\app.py", "cat > app.py <<END\nx\nEND"):
        assert "BLOCKED: app.py" in agent.tries(agent.dialect.shell(line))
    assert not agent.tries(agent.dialect.shell("Get-Content app.py"))


class Workspace(Hosted):
    """The project is the last of the roots."""

    def event(self, at, tool=None, use=0):
        return {**super().event(at, tool, use), "workspace_roots": [str(self.first), str(self.path)]}


@pytest.fixture
def second(tmp_path):
    agent = Workspace(tmp_path / "second/project").gated_for("cursor")
    agent.first = tmp_path / "first/project"
    agent.first.mkdir(parents=True)
    return agent


def test_cursor_briefs_and_submits_in_a_root_that_is_not_the_first(second):
    assert "gates this project" in second.starts().context
    second.saves(SAVED, PLAN)
    second.ends()
    assert second.checkpoint("plan")["status"] == "pending_review"


def test_cursor_heeds_the_root_of_a_file_or_a_command_and_no_other(second):
    Hosted(second.first).gated_for("cursor")
    second.with_plan()
    assert (
        not second.saves("app.py", "x = 2\n").denial and second.saves("../../first/project/app.py", "").denial
    )
    here = "Shell", {"command": "echo 3 > app.py", "working_directory": str(second.path)}
    assert not second.tries(here) and second.tries(CURSOR.shell("echo 3 > app.py"))
    for tests in (
        ("Shell", {"command": "sh check.sh", "working_directory": str(second.path)}),
        CURSOR.shell(f"cd {second.path} && sh check.sh"),
    ):
        assert "Tests Passed" in second.uses(tests, lambda: ("", 0)).context


def test_cursors_command_also_concerns_a_root_that_it_names(second):
    second.first = second.first.rename(second.first.with_name("plain"))
    assert not second.tries(("Shell", {"command": "terraform apply", "working_directory": str(second.first)}))
    naming = {
        "command": "terraform -chdir=../../second/project apply",
        "working_directory": str(second.first),
    }
    assert "needs a human's yes" in second.tries(("Shell", naming))


def test_cursors_call_that_is_in_no_root_concerns_them_all(second):
    assert "push" in second.tries(
        CURSOR.mcp("github", "push_files", {"owner": "o", "repo": "r", "branch": "b"})
    )
    assert "only a human" in second.tries(
        CURSOR.write("~/.cursor/hooks.json", '{"hooks": {"stop": [{"command": "phasegate-hook"}]}}')
    )
    assert "unknown" in second.tries(("scribble", {"path": "app.py", "content": ""}))
    assert not second.tries(CURSOR.write(f"{second.first}/app.py", ""))


def test_cursors_turn_ends_once_though_each_root_has_hooks(second):
    second.with_plan().saves("app.py", "x = 2\n")
    ending = {**second.event(3), "generation_id": "g", "loop_count": 0}
    replies = [second.told(ending) for _ in range(2)]
    assert second.project.home.local.get(f"calls/{tabled.digest('s')[:16]}-turn.json") and not replies[1].all
