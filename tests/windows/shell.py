"""Stands in for Git for Windows's sh.exe and bash.exe, which cannot fork under Wine. It runs on the Windows side.

A script goes to Linux's shell, by way of a folder that `wine.py` watches. git's own transports stay on this side.
"""

import json
import os
import shlex
import subprocess
import sys
import time
import uuid
from pathlib import Path


def main():
    name, words = Path(sys.argv[0]).stem, sys.argv[1:]
    if words[0] == "-c" and words[1].startswith(("git-receive-pack", "git-upload-pack")):
        return subprocess.call(
            ["git", *shlex.split(words[1].removeprefix("git-"))], stdin=0, stdout=1, stderr=2
        )
    feed = sys.stdin.buffer.read() if sys.stdin and not sys.stdin.isatty() else b""
    order = {"words": [name, *words], "cwd": os.getcwd(), "env": dict(os.environ), "feed": feed.hex()}
    place = Path(os.environ["SHELL_ORDERS"], uuid.uuid4().hex)
    place.write_text(json.dumps(order))
    place.rename(place.with_suffix(".order"))
    deadline = time.monotonic() + 130
    while not place.with_suffix(".done").exists():
        if time.monotonic() > deadline:
            sys.exit(f"Linux's shell did not answer: {order['words']}")
        time.sleep(0.005)
    code, *streams = json.loads(place.with_suffix(".done").read_text())
    for stream, said in zip((sys.stdout, sys.stderr), streams, strict=True):
        stream.buffer.write(bytes.fromhex(said))
    return code
