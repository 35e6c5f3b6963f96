"""Telling a human from an agent, where an editor or a tmux has handed the client's variables on."""

import os
import re
import shlex
import shutil
import subprocess
import time

import pytest

from tests import programs
from tests.flow import PLAN, SAVED
from tests.support import AGENT

EDITOR = {"CLAUDECODE": "1"}
APPROVE = "phasegate approve --yes"


@pytest.fixture
def waiting(flow):
    flow.writes(SAVED, PLAN)
    flow.stops()
    return flow


def typed(repo, command, env, shell="sh"):
    """What a command says on a terminal. It is orphaned first, so no client that runs these tests is above it."""
    script = f"exec 3<&0; (sleep 0.1; {shell} -c {shlex.quote(command + '; echo exit $?')} <&3 2>&1) &"
    with programs.keyboard() as (terminal, _):
        given = {"cwd": repo.path, "env": os.environ | env, "stdin": terminal}
        return subprocess.run(["sh", "-c", script], stdout=subprocess.PIPE, text=True, **given).stdout


@pytest.fixture
def client(tmp_path):
    """A shell that goes by the client's name."""
    return shutil.copy(shutil.which("sh"), tmp_path / "claude")


def test_a_human_approves_in_an_editors_terminal(waiting):
    assert typed(waiting, APPROVE, EDITOR).endswith("exit 0\n")
    assert waiting.checkpoint("plan")["approval"]["channel"] == "terminal"


def test_the_clients_mcp_server_is_an_agent_even_with_a_terminal(waiting, client):
    said = typed(waiting, f"sh -c '{APPROVE}; exit $?'", EDITOR, client)
    assert "Only a human" in said and "unset" not in said and waiting.standing()[0] == "pending_review"


def test_an_editor_that_has_a_folder_of_the_clients_name_open_is_no_client(waiting):
    waiting.put({"../claude": 'sh "$@"; exit $?\n'})
    assert typed(waiting, APPROVE, EDITOR, "sh ../claude").endswith("exit 0\n")


def test_the_editors_variable_with_no_terminal_is_an_agents(waiting):
    assert "Only a human" in waiting.cli("approve", "--yes", env=EDITOR).text


@pytest.mark.parametrize("who", ["human", "server", "tmux"])
def test_only_the_humans_push_is_let_through(flow, client, who):
    flow.sh("echo x = 2 > app.py; git commit -qam mine")
    push = "git push -q origin feature 2>&0"
    said = typed(flow, push, AGENT if who == "tmux" else EDITOR, client if who == "server" else "sh")
    assert said == f"exit {int(who != 'human')}\n"


def test_an_inherited_mark_is_named_with_its_cure(waiting):
    cure = "unset CLAUDECODE CLAUDE_CODE_CHILD_SESSION"
    assert all(
        f"`{cure}`" in " ".join(typed(waiting, each, AGENT).split()) for each in (APPROVE, "phasegate doctor")
    )
    assert typed(waiting, f"{cure}; {APPROVE}", AGENT).endswith("exit 0\n")


def test_an_agent_is_not_told_that_cure(waiting):
    assert "unset" not in waiting.cli("approve", env=AGENT).text + waiting.cli("doctor", env=AGENT).text


@pytest.mark.slow
def test_in_a_real_tmux_the_cure_holds_for_new_windows(waiting, need, tmp_path):
    tmux, env = [need("tmux"), "-S", tmp_path / "tmux"], os.environ | AGENT | {"COLUMNS": "999"}

    def in_a_window(command):
        (said := tmp_path / "said").unlink(missing_ok=True)
        subprocess.run(
            [*tmux, "new-window", f"({command}) >../part 2>&1; mv ../part {said}"], cwd=waiting.path, env=env
        )
        deadline = time.monotonic() + 30
        while not said.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        return said.read_text()

    subprocess.run([*tmux, "new-session", "-d", "sleep 60"], cwd=waiting.path, env=env, check=True)
    try:
        in_a_window(re.search("`(tmux .*)`", in_a_window(APPROVE))[1])
        assert "Approved plan" in in_a_window(APPROVE)
    finally:
        subprocess.run([*tmux, "kill-server"])


@pytest.mark.parametrize(
    ("line", "command"), [("approve", "approve"), ("reject no", "reject -m WHY"), ("review", "review")]
)
def test_a_slash_command_in_an_unattended_session_is_told_why_and_where_to_answer(waiting, line, command):
    reason = waiting.send(waiting.typing(line)).json["reason"]
    assert "calls this session unattended" in reason and f"Run `phasegate {command}` in a terminal" in reason
    assert waiting.standing()[0] == "pending_review"
