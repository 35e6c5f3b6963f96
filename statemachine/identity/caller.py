"""Who is asking, and through which channel. The command line and the Python API both come through here."""

from __future__ import annotations

import getpass
import os

from events.errors import Error
from events.store import Actor
from statemachine.identity.signatures import Signer
from statemachine.model.shapes import Workflow
from statemachine.worktree.git import Git, GitError

AGENT_MARKS = (
    *("CLAUDECODE", "AI_AGENT", "CODEX_THREAD_ID", "GEMINI_CLI", "COPILOT_CLI", "OPENCODE", "CURSOR_AGENT"),
)
"""Set in an agent's shell, where a terminal proves nothing: some hosts give their model one."""
SIGNED_ACTIONS = ("approve", "override", "accept", "quick")


def in_agent() -> bool:
    return any(os.environ.get(mark) for mark in AGENT_MARKS)


def at_terminal() -> bool:
    return not in_agent() and os.isatty(0)


def user_name(root: str) -> str:
    try:
        return _git_setting(root, "user.email") or getpass.getuser()
    except (KeyError, OSError):  # a user id with no name, as in some containers
        return "unknown"


def caller(root: str) -> Actor:
    if at_terminal():
        return {"kind": "human", "name": user_name(root), "channel": "terminal"}
    return {"kind": "agent", "name": "agent" if in_agent() else "script", "channel": "shell"}


def identify(root: str, workflow: Workflow, action: str, key: str | None) -> tuple[Actor, Signer | None]:
    """The actor of a request, and their key if it is to be signed."""
    actor, channels = caller(root), workflow["approvals"]
    # An agent can reach ssh-agent too, so nothing is signed in its environment.
    if action not in SIGNED_ACTIONS or in_agent():
        return actor, None
    if key and "signed" not in channels:
        raise Error("This workflow takes no signatures. Add `signed` to its `approvals`, or leave out --key.")
    if not key and "signed" in channels and "terminal" not in channels and actor["kind"] == "human":
        key = _git_setting(root, "user.signingkey")
    if not key:
        return actor, None
    signer = Signer(key)
    for approver in workflow["source"]["approvers"]:
        if approver["key"] == signer.public:
            return {"kind": "human", "name": approver["name"], "channel": "signed"}, signer
    return {"kind": "human", "name": user_name(root), "channel": "an unlisted key"}, None


def _git_setting(root: str, name: str) -> str | None:
    try:
        return Git(root).line("config", name)
    except GitError:  # a project outside git needs no git
        return None
