"""Opening the review page from the chat.

The page's server has the client's environment and no terminal, so it cannot tell who started it. The hook, which
knows, leaves a ticket among phasegate's own files, and gives the server its secret.
"""

from __future__ import annotations

import json
import secrets
import socket
import subprocess
import sys
import time

from events.errors import Error
from events.event import digest
from events.store import Actor
from statemachine.actions.project import Project
from statemachine.model.shapes import Json
from statemachine.worktree import disk

SECONDS = 60
_FILE = "page-ticket.json"


def open_page(project: Project, actor: Actor) -> str:
    """Start a server that outlives this hook, and return its address. The browser waits until it is up."""
    secret = secrets.token_urlsafe(32)
    project.home.local.put(_FILE, {"secret": digest(secret), "actor": actor, "until": time.time() + SECONDS})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "phasegate", "review", "--ticket"],
            cwd=project.root,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
        if server.stdin:
            with server.stdin as feed:
                feed.write(json.dumps({"secret": secret, "socket": listener.fileno()}).encode())
        return f"http://127.0.0.1:{listener.getsockname()[1]}/?secret={secret}"


def redeem(project: Project, given: str) -> Json:
    """The ticket's `actor`, with the `secret` and the `socket` that were given. It serves once."""
    ticket = project.home.local.get(_FILE)
    disk.remove(project.home.local.path(_FILE))
    if (
        not ticket
        or time.time() > ticket["until"]
        or digest((handed := json.loads(given))["secret"]) != ticket["secret"]
    ):
        raise Error("Only a human can review. Ask them to type /phasegate:review.")
    return {**handed, "actor": ticket["actor"]}
