"""What holds for every kind of gate. A new kind fails here until it has a row in `ATTEMPTS`."""

import pytest

from phasegate.events.errors import Error
from phasegate.statemachine.patterns import ACTIONS, JUDGED
from phasegate.statemachine.workflow.load import parse
from tests.support import Repo

WORKFLOW = """
version: 1
checkpoints: {work: {covers: /src/b.py%s}}
gates: {%s: /src/, needs: work}
"""
ATTEMPTS = {
    "write": ("true", "echo 2 > src/a.py"),
    "commit": ("git add -A", "git commit -m work"),
    "push": ("git add -A; git commit -qm work --allow-empty", "git push origin HEAD:feature"),
}
"""What a human does first, and the agent's command that the gate is about."""


@pytest.fixture(params=ACTIONS)
def gated(request, tmp_path):
    """A project with work behind one such gate, and a function that gives the denial of an attempt at it."""
    repo = Repo(tmp_path / "project").set_up({"src/a.py": "1"}, workflow=WORKFLOW % ("", request.param))
    repo.add_remote()
    repo.put({"src/b.py": "new"})
    repo.do("begin t")
    first, command = ATTEMPTS[request.param]

    def attempt():
        repo.sh(first)
        return repo.refusal(command)

    return repo, attempt


def test_it_denies_then_allows_and_the_audit_agrees_with_both(gated):
    repo, attempt = gated
    assert "BLOCKED" in attempt()
    repo.through("work")
    assert not attempt()
    assert [each["type"] for each in repo.events("gate.")] == ["gate.denied", "gate.allowed"]
    assert repo.verify()["verified"]


def test_it_is_shut_while_the_log_is_damaged(gated):
    repo, attempt = gated
    repo.through("work").put({".phasegate/events.db": "damaged" * 1000})
    assert "BLOCKED" in attempt()


@pytest.mark.parametrize("action", [each for each in ACTIONS if each not in JUDGED])
def test_only_a_human_opens_one_that_the_judge_does_not_answer(action):
    with pytest.raises(Error, match="untouched"):
        parse((WORKFLOW % (", skip: untouched", action)).encode())
