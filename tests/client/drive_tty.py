#!/usr/bin/env python3
"""Run the real interactive `claude` on a pty against drive.py's scripted model, and type keys at it.

    drive_tty.py --claude BIN --project DIR --calls JSON_OR_FILE --keys JSON_OR_FILE
                 [--path DIR]... [--keep DIR] [--timeout S] [--uid N] [-- extra claude args]

--calls is as in drive.py; "{plan}" in a string becomes the plan file that the client last named.
Each step of --keys is one of:

    {"wait": REGEX}   until the screen shows it; the run ends there if it never does
    {"say": TEXT}     type it and press Enter
    {"press": KEYS}   send raw keys: "1", "\\r", "\\u001b" (Esc), "\\u0007" (Ctrl-G)
    {"sleep": S}
    {"look": NAME}    keep the screen in the report under that name
    {"touch": FILE}   create it in the project: something that happens outside the client

Needs drive.py beside it or on PYTHONPATH, what drive.py needs, and `pyte`.
"""

from __future__ import annotations

import argparse
import contextlib
import fcntl
import json
import os
import re
import select
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path
from typing import Any

import pyte
from drive import Json, Model, client_env, isolate, serve

ROWS, COLUMNS = 60, 120
PLAN_FILE = re.compile(r"/[\w./-]+/plans/[\w-]+\.md")


class PlanningModel(Model):
    """Also fills in "{plan}": the client picks that file's name at random."""

    def reply(self, request: Json) -> Json:
        step = super().reply(request)
        named = PLAN_FILE.findall(json.dumps(request["messages"]))
        filled: Json = json.loads(json.dumps(step).replace("{plan}", named[-1])) if named else step
        return filled


class Terminal:
    """The near end of the client's pty, and what a person would see on it."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.screen = pyte.Screen(COLUMNS, ROWS)
        self.stream = pyte.ByteStream(self.screen)

    def text(self) -> str:
        return "\n".join(line.rstrip() for line in self.screen.display if line.strip())

    def watch(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            if select.select([self.fd], [], [], left)[0]:
                try:
                    data = os.read(self.fd, 65536)
                except OSError:  # the client has gone
                    time.sleep(left)
                    return
                self.stream.feed(re.sub(rb"\x1b\[[<>=][\d;]*[a-z]", b"", data))  # pyte misreads these

    def wait(self, pattern: str, deadline: float) -> bool:
        while not re.search(pattern, self.text()):
            if time.monotonic() > deadline:
                return False
            self.watch(0.2)
        self.watch(0.7)  # a dialog ignores keys at first
        return True

    def press(self, keys: str) -> None:
        os.write(self.fd, keys.encode())
        self.watch(0.5)


def skip_dialogs(config: Path, project: Path) -> None:
    """Answer onboarding, folder trust and the API-key question in the throw-away config."""
    config.mkdir(parents=True, exist_ok=True)
    (config / ".claude.json").write_text(
        json.dumps(
            {
                "hasCompletedOnboarding": True,
                "theme": "dark",
                "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
                "projects": {str(project): {"hasTrustDialogAccepted": True}},
            }
        )
    )


def play(terminal: Terminal, keys: list[Json], project: Path, deadline: float) -> Json:
    screens: dict[str, str] = {}
    stuck_at = None
    for step in keys:
        if "wait" in step and not terminal.wait(step["wait"], deadline):
            stuck_at = step
            break
        if "say" in step:
            terminal.press(step["say"])
            terminal.press("\r")
        if "press" in step:
            terminal.press(step["press"])
        if "sleep" in step:
            terminal.watch(step["sleep"])
        if "look" in step:
            screens[step["look"]] = terminal.text()
        if "touch" in step:
            (project / step["touch"]).touch()
    return {"stuck_at": stuck_at, "screens": {**screens, "last": terminal.text()}}


def steps_in(source: str, project: Path) -> Any:
    text = source if source.lstrip().startswith("[") else Path(source).read_text()
    return json.loads(text.replace("{project}", json.dumps(str(project))[1:-1]))


def run(args: argparse.Namespace, home: Path) -> Json:
    project = args.project.resolve()
    model = PlanningModel(steps_in(args.calls, project))
    server = serve(model)
    env = {**client_env(home, server.server_port, args.path), "TERM": "xterm-256color"}
    skip_dialogs(Path(env["CLAUDE_CONFIG_DIR"]), project)
    near, far = os.openpty()
    fcntl.ioctl(far, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
    other = ["unshare", f"--map-user={args.uid}", f"--map-group={args.uid}"] if args.uid else []
    command = ["setsid", "--ctty", *other, str(args.claude.resolve()), *args.extra]
    with subprocess.Popen(command, cwd=project, env=env, stdin=far, stdout=far, stderr=far) as client:
        os.close(far)
        try:
            report = play(
                Terminal(near), steps_in(args.keys, project), project, time.monotonic() + args.timeout
            )
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(client.pid, signal.SIGKILL)
            os.close(near)
    server.shutdown()
    (home / "requests.json").write_text(json.dumps(model.requests, indent=1))
    return {
        **report,
        "turns": model.turns,
        "unplayed": [step for lane in model.lanes.values() for step in lane],
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--claude", type=Path, required=True, help="the client binary")
    parser.add_argument("--project", type=Path, required=True, help="the client's working directory")
    parser.add_argument("--calls", default="[]", help="JSON list of the model's steps, or a file holding one")
    parser.add_argument("--keys", required=True, help="JSON list of the human's steps, or a file holding one")
    parser.add_argument("--path", type=Path, action="append", default=[], help="put first on PATH")
    parser.add_argument("--keep", type=Path, help="use this as HOME and keep it (has requests.json)")
    parser.add_argument("--timeout", type=float, default=60, help="seconds before a wait gives up")
    parser.add_argument(
        "--uid",
        type=int,
        help="run the client as this user, in a namespace (bypassPermissions is not for root)",
    )
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("extra", nargs="*", help="after --: passed on to claude")
    args = parser.parse_args()
    isolate(parser, args.inside)
    with tempfile.TemporaryDirectory(prefix="drive-", ignore_cleanup_errors=True) as scratch:
        report = run(args, (args.keep or Path(scratch)).resolve())
    print(json.dumps(report, indent=1))
    return 1 if report["stuck_at"] else 0


if __name__ == "__main__":
    sys.exit(main())
