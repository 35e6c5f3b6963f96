"""Who is asking, and through which channel."""

from __future__ import annotations

import getpass

from phasegate.events.errors import Error
from phasegate.events.event import Actor
from phasegate.statemachine import events, system
from phasegate.statemachine.git.run import Git, GitError
from phasegate.statemachine.reviewers import signatures
from phasegate.statemachine.reviewers.rules import panels
from phasegate.statemachine.shapes import Workflow
from phasegate.statemachine.state import UNLISTED


class Caller:
    """Whoever started this process. `marks` are the variables that show it to be an agent's.

    `vouched` is the human at a client, for whom its hook started this process. `client` is what the log calls
    the agent, if this is its shell.
    """

    def __init__(
        self, folder: str, marks: list[str], vouched: Actor | None = None, client: str = "agent"
    ) -> None:
        self.folder, self.vouched, self.client = folder, vouched, client
        self.is_agent = not vouched and bool(marks)
        # Some hosts give their model a terminal.
        self.is_human = not self.is_agent and system.is_a_terminal(0)

    @property
    def actor(self) -> Actor:
        if self.vouched:
            return self.vouched
        if self.is_human:
            return {"kind": "human", "name": user_name(self.folder), "channel": "terminal", "via": "command"}
        return {"kind": "agent", "name": self.client if self.is_agent else "script", "channel": "shell"}

    def identify(
        self, action: str, key: str | None, workflow: Workflow
    ) -> tuple[Actor, signatures.Signer | None]:
        """The actor of a request, and their key if it is to be signed."""
        kind, channels = events.REQUESTS[action], workflow["approvals"]
        # An agent can reach ssh-agent too, so nothing is signed in its environment.
        if not kind.signs or self.is_agent:
            return self.actor, None
        may_go_unsigned = kind.any_terminal and not panels(workflow)
        if may_go_unsigned and not (key and "signed" in channels):
            return self.actor, None
        if key and "signed" not in channels:
            raise Error(
                "This workflow takes no signatures. Add `signed` to its `approvals`, or leave out --key."
            )
        if not key and "signed" in channels and "terminal" not in channels and self.is_human:
            key = _git_setting(self.folder, "user.signingkey")
        if not key:
            return self.actor, None
        signer = signatures.Signer(key)
        for approver in workflow["source"]["approvers"]:
            if approver.get("key") == signer.public:
                return {"kind": "human", "name": approver["name"], "channel": "signed"}, signer
        if may_go_unsigned:
            return self.actor, None
        return {"kind": "human", "name": user_name(self.folder), "channel": UNLISTED}, None


def user_name(root: str) -> str:
    try:
        return _git_setting(root, "user.email") or getpass.getuser()
    except (KeyError, OSError):  # a user id with no name, as in some containers
        return "unknown"


def _git_setting(root: str, name: str) -> str | None:
    try:
        return Git(root).line("config", name)
    except GitError:  # a project outside git needs no git
        return None
