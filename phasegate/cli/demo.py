"""`demo`: one piece of work from refusal to audit, with the real hook and store."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from events.errors import Error
from hooks import hosts
from phasegate.cli.output import say

_PLAN = "# Plan\n\n- [ ] Add `add(a, b)` to calc.py\n- [ ] Test it\n"
_CODE = "def add(a, b):\n    return a + b\n"
_TEST = "from calc import add\n\nassert add(2, 3) == 5\n"
_PYTHON = os.path.basename(sys.executable)


class Stage:
    def __init__(self, folder: str) -> None:
        self.folder = os.path.realpath(folder)
        left_out = (*hosts.agent_marks(), *hosts.named().hook_variables, "PHASEGATE_STORE", "PYTHONPATH")
        self.env = {key: value for key, value in os.environ.items() if key not in left_out}
        self.env |= {"PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ.get("PATH", "")}
        self.env |= {"PYTHONIOENCODING": "utf-8"}

    def write(self, name: str, text: str, refused: bool = False) -> None:
        """As the client does it: ask the hook, and write unless it denies."""
        say(("agent ", "blue"), (f"Write {name}", "bold"))
        denial = hosts.named().try_write(
            self.folder, name, lambda feed: self._start("hook", [], input=feed).stdout
        )
        if not denial:
            Path(self.folder, name).write_text(text, "utf-8")
        _show(denial or "written", "red" if denial else "green")
        _expect(bool(denial) == refused, f"the write of {name}")

    def run(self, command: str, human: bool = False, refused: bool = False, quiet: bool = False) -> None:
        say(
            ("human " if human else "agent ", "magenta" if human else "blue"),
            (f"phasegate {command}", "bold"),
        )
        ours, theirs = os.openpty() if human else os.pipe()[::-1]  # only a terminal counts as a human
        try:
            done = self._start("command_line", shlex.split(command), stdin=theirs)
        finally:
            os.close(ours)
            os.close(theirs)
        if not quiet or done.returncode:
            said = done.stdout.decode(errors="replace").splitlines()
            shown = [
                each for each in said if not each.startswith(("Next", "Its record", "phasegate: plan is"))
            ]
            _show("\n".join(shown), "red" if done.returncode else "dim")
        _expect(done.returncode == refused, f"`phasegate {command}`")

    def _start(
        self, entry: str, words: list[str], input: bytes | None = None, stdin: int | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        command = [sys.executable, "-P", "-c", f"from phasegate._entry import {entry}; {entry}()", *words]
        return subprocess.run(
            command,
            cwd=self.folder,
            env=self.env,
            input=input,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )


def play() -> None:
    with tempfile.TemporaryDirectory(prefix="phasegate-demo-") as folder:
        stage = Stage(folder)
        _scene("1. The agent runs ahead, and is refused")
        stage.run(f"init --test '{_PYTHON} test_calc.py'", human=True, quiet=True)
        stage.run("begin 'add a calculator'", quiet=True)
        stage.write("calc.py", _CODE, refused=True)
        _scene("2. The plan is submitted, and only a human can approve it")
        stage.run("start plan", quiet=True)
        stage.write("PLAN.md", _PLAN)
        stage.run("submit plan")
        stage.run("approve plan --yes", refused=True)
        stage.run("approve plan --yes", human=True)
        _scene("3. Now the code is written, and tested")
        stage.run("start build", quiet=True)
        stage.write("calc.py", _CODE)
        stage.write("test_calc.py", _TEST)
        stage.run("submit build", refused=True)
        stage.run(f"run -- {_PYTHON} test_calc.py")
        stage.run("submit build", quiet=True)
        stage.run("approve build --yes", human=True)
        _scene("4. All of it is replayed from the log, and decided again")
        stage.run("replay", human=True)
        stage.run("verify", human=True)
    say(("\nThe demo passed. ", "bold green"), "To gate a project of your own, run `phasegate init` in it.")


def _scene(title: str) -> None:
    say((f"\n{title}", "bold underline"))


def _show(text: str, style: str) -> None:
    say(("\n".join(f"      {each}" for each in text.splitlines() if each), style))


def _expect(as_planned: bool, what: str) -> None:
    if not as_planned:
        raise Error(f"The demo failed: {what} did not go as it should. The output above says why.")
