"""Signing takes a human's time, and the log and the files go on meanwhile."""

import os
import shutil

import pytest

import phasegate
from tests.statemachine.store.test_audit import SIGNED, nth, verified
from tests.support import Repo, resealed

WITH_EVIDENCE = SIGNED.replace("/PLAN.md}", "/PLAN.md, evidence: {ok: {command: 'true'}}}")


@pytest.fixture
def key(keys):
    return keys("reviewer")


@pytest.fixture
def waiting(tmp_path, key):
    repo = Repo(tmp_path / "project").set_up({"src/a.py": "1"}, workflow=WITH_EVIDENCE % key[1])
    repo.do("begin t", "start plan").put({"PLAN.md": "as shown"})
    repo.sh("phasegate run true")
    return repo.do("submit plan")


@pytest.fixture
def meanwhile(tmp_path, monkeypatch):
    """Has a command run at each passphrase prompt. Gives a count of the prompts."""

    def arrange(command):
        tools = Repo(tmp_path / "bin")
        prompt = f"echo >> {tmp_path}/asked; (cd {tmp_path}/project; {command}) </dev/null >/dev/null 2>&1"
        real = shutil.which("ssh-keygen")
        tools.put(
            {"ssh-keygen": f'#!/bin/sh\ncase "$1 $2" in "-Y sign"|-y*) {prompt};; esac\nexec {real} "$@"'}
        )
        tools.sh("chmod +x ssh-keygen")
        monkeypatch.setenv("PATH", str(tools.path), prepend=os.pathsep)
        return lambda: len((tmp_path / "asked").read_text())

    return arrange


@pytest.mark.parametrize("then", ["phasegate status", "true"])
@pytest.mark.parametrize("action", ["approve", "override"])
def test_an_edit_made_during_the_prompt_is_not_approved(waiting, key, meanwhile, action, then):
    asked = meanwhile(f"echo unseen > PLAN.md; {then}")
    assert waiting.human(action, "plan", reason="r", key=key[0])["why"] in ("changed", "evidence")
    assert waiting.write("src/a.py") and asked() == 1 and waiting.verify()["verified"]


@pytest.mark.parametrize("action", ["approve", "override", "accept", "quick"])
def test_a_busy_agent_has_nobody_asked_twice(waiting, key, meanwhile, action):
    os.remove(f"{key[0]}.pub")
    waiting.put({"src/a.py": "2"} if action == "accept" else {})
    waiting.put({"phasegate.yaml": waiting.read("phasegate.yaml") + "#"} if action == "quick" else {})
    asked = meanwhile("phasegate finish")
    assert waiting.human(action, "plan", reason="r", key=key[0])["ok"] and asked() == 1
    assert waiting.verify()["signed"] == 1
    for record in (waiting.path / ".phasegate").glob("records/*"):
        assert phasegate.verify(record)["signed"] == 1


def test_in_a_quiet_log_one_signature_accepts_all_files(waiting, key):
    waiting.put({"src/a.py": "2", "src/b.py": "2"})
    waiting.do("quick", "override plan", key=key[0])
    assert waiting.verify()["signed"] == 3 and "signed_after" not in str(waiting.events())


def test_a_signature_does_not_outlast_another_decision(waiting, key, meanwhile):
    meanwhile("phasegate abandon; phasegate begin other")
    assert waiting.human("override", "plan", reason="r", key=key[0])["why"] == "changed"


def test_a_late_signature_cannot_be_used_a_second_time(waiting, key, meanwhile, tmp_path):
    meanwhile("phasegate finish")
    events = waiting.do("override plan", key=key[0]).do("reopen plan").events()
    first = nth(events, "checkpoint.overridden")
    again = {**first, "id": "0" * 32, "data": {**first["data"], "from": "in_progress"}}
    error = verified(tmp_path, resealed([*events, again]))["error"]
    assert error["seq"] == len(events) + 1 and "no good signature for this very step" in error["why"]


def test_what_a_quick_signs_is_named_before_the_prompt(waiting, key):
    waiting.put({"src/a.py": "2\n"})
    assert (
        "Signing for:\n  changed  src/a.py  +1 -1"
        in waiting.cli("quick", "-m", "r", "--key", key[0], typed="").stderr
    )
