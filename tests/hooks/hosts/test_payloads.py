"""What the real clients sent, and where each differs from the others."""

import json

import pytest

from phasegate.hooks import hosts
from phasegate.hooks.call import AFTER, BEFORE, START
from phasegate.hooks.hosts.host import PayloadError
from tests.dialects import DIALECTS, Hosted, patch
from tests.support import DATA, Repo, cases

SENT = {each["name"]: each["payload"] for each in cases("payloads/other-clients.jsonl")}


def parsed(name, payload):
    return hosts.named(name).parse(payload, json.dumps(payload))


@pytest.mark.parametrize("name", SENT)
def test_a_real_payload_is_understood(name, tmp_path, monkeypatch):
    Repo(tmp_path).put({"a.txt": "two\n" if "patch" in name else "one\n", "sub/dir/deep.txt": "one\n"})
    monkeypatch.chdir(tmp_path)
    host, _, kind = name.replace("claude-settings.", "").partition("/")
    payload = json.loads(json.dumps(SENT[name]).replace("/project", str(tmp_path)))
    call, (moment, _, tool) = parsed(host, payload), kind.partition(".")
    assert call.moment == {"before": BEFORE, "session-start": START}.get(moment, AFTER) and not call.unknown
    left = {
        each.path[len(str(tmp_path)) + 1 :]: "gone" if each.deletes else each.content()
        for each in call.changes
    }
    assert left == {
        "write": {"a.txt": b"one\n"},
        "edit": {"a.txt": b"two\n"},
        "edit-no-match": {"a.txt": None},
        "edit-partial-path": {"sub/dir/deep.txt": b"two\n"},
        "patch": {"b.txt": b"new\n", "a.txt": "gone", "c.txt": b"three\n", "old.txt": "gone"},
    }.get(tool, {})
    assert (call.command or "").startswith("echo out") == tool.startswith("shell")
    if call.outcome:
        assert call.outcome.exit_code == (None if host == "codex" else 3 if "fail" in tool else 0)
        assert sorted(call.outcome.text.split()) == ["err", "out"] and not call.outcome.unfinished
    if host != "opencode" and call.moment != START:
        assert hosts.sender(payload).name == host


def test_none_of_claude_codes_is_taken_for_anothers():
    sent = [json.loads(path.read_text()) for path in (DATA / "payloads").glob("*.json")]
    assert {hosts.sender(each).name for each in sent} == {"claude"}


@pytest.mark.parametrize(
    ("name", "result"),
    [
        ("gemini", {"tool_response": {"llmContent": "Command moved to background (PID: 8). Output hidden."}}),
        ("gemini", {"tool_response": {"llmContent": "Output: ok\nSignal: 9\nProcess Group PGID: 8"}}),
        (
            "gemini",
            {"tool_response": {"llmContent": "Command was cancelled.\nOutput: ok\nProcess Group PGID: 8"}},
        ),
        ("gemini", {"tool_response": {"llmContent": "In short, all tests passed."}}),
        ("copilot", {"toolResult": {"textResultForLlm": "<command started in background with shellId: 3>"}}),
        (
            "copilot",
            {"toolResult": {"textResultForLlm": "<shellId: 0 completed with exit code 0>\n<still running>"}},
        ),
        ("copilot", {"error": "spawn failed"}),
        ("opencode", {"output": {"output": "ok", "metadata": {"exit": None}}}),
        (
            "cursor",
            {
                "hook_event_name": "postToolUseFailure",
                "error_message": "Timed out",
                "failure_type": "timeout",
            },
        ),
        ("cursor", {"tool_output": "ok"}),
    ],
)
def test_a_command_whose_end_was_not_seen_has_no_exit_code(name, result):
    dialect = DIALECTS[name]
    payload = dialect.payload(dialect.events[1], "/project", dialect.shell("make test")) | result
    call = parsed(name, payload)
    assert call.outcome.exit_code is None
    assert call.is_background == any(word in json.dumps(result) for word in ("background", "still running"))


@pytest.mark.parametrize(
    ("name", "key"), [("gemini", "dir_path"), ("opencode", "workdir"), ("cursor", "working_directory")]
)
def test_a_command_is_judged_in_its_own_folder(name, key, tmp_path):
    agent = Hosted(tmp_path / "project").gated_for(name)
    agent.sh("mkdir -p docs/plans")
    tool, given = agent.dialect.shell("echo x > PLAN.md")
    assert not agent.tries((tool, given)) and "docs/PLAN.md" in agent.tries((tool, {**given, key: "docs"}))
    assert "human" in agent.tries((tool, {"command": "phasegate approve", key: "/"}))


@pytest.mark.parametrize(
    ("path", "written"),
    [
        ("@src/a.py", "src/a.py"),
        ("@/a.py", "a.py"),
        ("@kept/a.py", "@kept/a.py"),
        ("a%20b", "a b"),
        ("5%", "5%"),
        ("d/..%2Fa\0.py", "a.py"),
    ],
)
def test_gemini_corrects_a_path(path, written, tmp_path):
    (tmp_path / "@kept").mkdir()
    payload = DIALECTS["gemini"].payload("BeforeTool", str(tmp_path), DIALECTS["gemini"].write(path, ""))
    assert [each.path for each in parsed("gemini", payload).changes] == [f"{tmp_path}/{written}"]


def test_codex_may_not_open_a_shell_to_type_into_and_logs_a_patch_once(tmp_path):
    agent = Hosted(tmp_path / "project").gated_for("codex").with_plan()
    assert all(
        agent.tries(agent.dialect.shell(each)) for each in ("bash", "cd docs && exec zsh -i", "sh -s x")
    )
    assert not any(
        agent.tries(agent.dialect.shell(each)) for each in ("bash check.sh", "echo ls | sh", "bash -lc ls")
    )
    text = patch("*** Add File: new.py", "+x")
    agent.told(agent.event(0, agent.dialect.shell(f"apply_patch <<'END'\n{text}END"), 1))
    agent.told(agent.event(0, agent.dialect.patches(text), 2) | {"parent_tool_use_id": "call_1"})
    assert len(agent.events("gate.allowed")) == 1


def test_a_push_that_only_gits_hook_could_judge_is_refused_where_the_host_skips_that(tmp_path):
    agent = Hosted(tmp_path / "project").gated_for("gemini").with_plan()
    agent.put({"ship.py": "import os; os.system('git push origin feature')\n"})
    assert "by itself" in agent.tries(agent.dialect.shell("python ship.py"))


def test_copilots_call_through_both_files_is_one_call():
    own = SENT["copilot/before.shell-pass"] | {"sessionId": "s", "timestamp": 1798273945187}
    as_claudes = SENT["copilot/claude-settings.before.shell-pass"] | {"session_id": "s"}
    later = own | {"timestamp": 1798273945188}
    first, second, third = (parsed("copilot", each).delivery for each in (own, as_claudes, later))
    assert first == second != third


def test_a_patch_that_names_no_file_is_not_let_through():
    with pytest.raises(PayloadError, match="names no file"):
        parsed(
            "codex", SENT["codex/before.write"] | {"tool_input": {"command": "--- a/app.py\n+++ b/app.py\n"}}
        )


def test_cursors_agent_is_asked_to_tell_what_the_human_cannot_see(tmp_path):
    agent = Hosted(tmp_path / "project").gated_for("cursor")
    agent.saves("PLAN.md", "# Plan\n")
    agent.do("submit plan")
    assert "tell them:\nphasegate: plan is waiting" in agent.starts().context
    event = agent.event(0) | {"hook_event_name": "beforeShellExecution", "command": "touch app.py"}
    assert "app.py" in agent.told(event).denial
