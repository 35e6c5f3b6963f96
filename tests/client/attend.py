"""Type one line into an interactive client, against the scripted model: attend.py CLAUDE PROJECT PATH LINE.

It must be started in a network namespace that has only loopback.
"""

import json
import os
import select
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from drive import Model, client_env, serve


def main(claude, project, path, line, home):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    model = Model([])
    env = {**client_env(home, serve(model).server_port, [Path(path)]), "TERM": "xterm"}
    (home / "config").mkdir()
    accepted = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
    }
    (home / "config/.claude.json").write_text(
        json.dumps({**accepted, "projects": {project: {"hasTrustDialogAccepted": True}}})
    )
    ours, theirs = os.openpty()
    client = subprocess.Popen(
        [claude], cwd=project, env=env, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
    )
    screen = b""

    def watch(until, seconds):
        nonlocal screen
        deadline = time.monotonic() + seconds
        while not until() and time.monotonic() < deadline:
            screen += os.read(ours, 65536) if select.select([ours], [], [], 0.1)[0] else b""

    try:
        watch(lambda: b"/phasegate:approve" in screen, 40)  # the invitation, at the session's start
        for keys in (line, "\r"):
            watch(lambda: False, 1)
            os.write(ours, keys.encode())
        watch(lambda: model.turns, 40)
    finally:
        client.kill()
        client.wait()
    print(json.dumps({"shown": model.turns, "screen": screen.decode(errors="replace")}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        main(*sys.argv[1:], Path(folder))
