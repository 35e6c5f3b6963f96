"""What signing waits for, and why it fails."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import phasegate
from phasegate import requester
from tests.statemachine.store.test_audit import SIGNED
from tests.support import Repo, terminal

pytestmark = pytest.mark.slow
SECURITY_KEY = (
    "sk-ssh-ed25519@openssh.com AAAAGnNrLXNzaC1lZDI1NTE5QG9wZW5zc2guY29tAAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhsc"
    "HR4fAAAABHNzaDo="
)


def waiting(tmp_path, public):
    repo = Repo(tmp_path / "project").set_up(workflow=SIGNED % public).do("begin t", "start plan")
    repo.put({"PLAN.md": "x"})
    return repo.do("submit plan")


def outlook(repo, key):
    with terminal():
        return requester.signing_outlook(repo.project, repo.project.state()["workflow"], key)


def test_each_cause_comes_with_its_cure(tmp_path, keys, need, monkeypatch):
    key, public = keys("reviewer")
    repo, other = waiting(tmp_path, public), keys("other")[0]
    found = [outlook(repo, each) for each in (key, None, other, str(tmp_path / "none"), f"key::{public}")]
    assert [each.kind for each in found] == ["nothing", "no_key", "unlisted", "bad_key", "no_agent"]
    assert all("`--key" in each.message and not each.ok for each in found[1:]) and found[0].ok
    assert found[2].message in repo.human("approve", "plan", key=other)["message"]
    assert found[4].message in repo.cli("approve", "--yes", "--key", f"key::{public}").stderr
    os.chmod(key, 0o644)
    assert f"chmod 600 {key}" in repo.cli("approve", "--yes", "--key", key).stderr
    os.chmod(key, 0o600)
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    with subprocess.Popen([need("ssh-agent"), "-D", "-a", "agent"], stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            monkeypatch.setenv("SSH_AUTH_SOCK", "agent")
            assert outlook(repo, f"key::{public}").kind == "not_loaded"
            subprocess.run(["ssh-add", "-q", key], check=True)
            assert outlook(repo, f"key::{public}").kind == "agent"
        finally:
            agent.kill()


def test_what_it_waits_for_is_known_while_it_waits(tmp_path, keys, monkeypatch):
    key, public = keys("reviewer")
    repo, tools = waiting(tmp_path, public), Repo(tmp_path / "bin")
    tools.put({"ask": f"#!/bin/sh\ncat {tools.path}/typed\n"})
    tools.sh(f"chmod +x ask; mkfifo typed; ssh-keygen -q -p -N secret -f {key}")
    monkeypatch.setenv("SSH_ASKPASS", str(tools.path / "ask"))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")

    def approve(passphrase):
        with ThreadPoolExecutor() as pool:
            answer = pool.submit(repo.ask, "approve", "plan", key=key)
            with open(tools.path / "typed", "w") as prompt:
                assert "passphrase" in requester.signing_waits_for()
                prompt.write(passphrase)
            return answer.result()

    assert outlook(repo, key).kind == "passphrase"
    with pytest.raises(phasegate.Error, match=f"passphrase was wrong.*`ssh-add {key}`"):
        approve("wrong")
    assert requester.signing_waits_for() is None and approve("secret")["ok"]


def test_a_security_key_waits_for_a_touch(tmp_path, keys):
    key = keys("handle")[0]
    Repo(tmp_path).put({f"{key}.pub": SECURITY_KEY})
    repo = waiting(tmp_path, SECURITY_KEY)
    assert outlook(repo, key).kind == "touch"
    assert "touch your security key" in repo.cli("approve", "--yes", "--key", key, typed="").stderr


def test_there_is_nothing_to_say_where_nothing_is_signed(repo):
    assert outlook(repo.do("begin t"), None) is None
