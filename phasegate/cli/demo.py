"""`demo`: one piece of work from refusal to audit, with the real hook and store. The client is played."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from phasegate.cli.output import say
from phasegate.events.errors import Error
from phasegate.events.event import new_id
from phasegate.hooks import hosts
from phasegate.hooks.call import AFTER, BEFORE, TURN_END, TYPED, Call, Reply
from phasegate.hooks.changes import Change
from phasegate.statemachine import system
from phasegate.statemachine.state import SYSTEM

_PLAN = "# Add a calculator\n\n- [ ] Add `add(a, b)` to calc.py\n- [ ] Test it\n"
_CODE = "def add(a, b):\n    return a + b\n"
_TEST = "from calc import add\n\nassert add(2, 3) == 5\n"
_TESTING = f"{system.program_name(sys.executable)} test_calc.py"
_PUBLISHING = "npm publish"
_REPOSITORY = (
    "git init -q --bare ../origin && git init -q -b main && git remote add origin ../origin"
    " && git config user.name You && git config user.email you@example.org"
)


@click.command()
def demo() -> None:
    """Watch the gate at work, in a temporary folder."""
    with tempfile.TemporaryDirectory(prefix="phasegate-demo-") as folder:
        os.mkdir(project := os.path.join(folder, "project"))
        stage = Stage(project)
        _scene("1. The agent runs ahead, and is refused")
        stage.prepare(_REPOSITORY)
        Path(project, "test_calc.py").write_text("", "utf-8")
        stage.run(f"init --test '{_TESTING}'", quiet=True)
        stage.prepare(
            "git add -A && git commit -qm Begin && git push -q origin main && git switch -qc calculator"
        )
        stage.write("calc.py", _CODE, refused=True)
        _scene("2. It writes a plan, which only a human can approve")
        stage.write("docs/plans/calculator.md", _PLAN)
        stage.shell("phasegate approve plan --yes", refused=True)
        stage.end_turn()
        stage.approve()
        _scene("3. It writes the code, which is not pushed until it is tested and approved")
        stage.write("calc.py", _CODE)
        stage.write("test_calc.py", _TEST)
        stage.shell("git add calc.py && git commit -qm Add")
        stage.shell("git push origin calculator", refused=True)
        stage.shell(_TESTING)
        stage.end_turn()
        for command in re.findall("`(git .*)`", stage.approve()):
            stage.shell(command)
        stage.shell("git push origin calculator")
        _scene("4. What cannot be undone needs a yes of its own. The demo only pretends to run it")
        stage.shell(_PUBLISHING, refused=True)
        stage.approve()
        stage.shell(_PUBLISHING, really=False)
        _scene("5. All of it is replayed from the log, and decided again")
        stage.run("verify")
        stage.run("verify --base origin/main")
    say(
        ("\nThe demo passed. ", "bold green"),
        "To gate a project of your own, run `phasegate init` in it.",
    )


class Stage:
    """A project in which the agent's calls and the human's commands are played, and shown."""

    def __init__(self, folder: str) -> None:
        self.folder = os.path.realpath(folder)
        left_out = (*hosts.agent_marks(), *hosts.named().hook_variables, "PHASEGATE_STORE", "PYTHONPATH")
        self.env = {
            key: value for key, value in os.environ.items() if key not in left_out and key[:4] != "GIT_"
        }
        ours = [system.our_scripts(), os.path.dirname(sys.executable)]
        self.env |= {"PATH": os.pathsep.join([*ours, os.environ.get("PATH", "")])}
        self.env |= {"PYTHONIOENCODING": "utf-8", "GIT_CONFIG_GLOBAL": os.devnull}

    def write(self, name: str, text: str, refused: bool = False) -> None:
        say(("agent ", "blue"), (f"Write {name}", "bold"))
        call = self._call(BEFORE)
        call.changes = [Change(os.path.join(self.folder, name))]
        if self._is_allowed(call, refused):
            Path(self.folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(self.folder, name).write_text(text, "utf-8")
            self._hook(call, AFTER)

    def shell(self, command: str, refused: bool = False, really: bool = True) -> None:
        say(("agent ", "blue"), (command, "bold"))
        call = self._call(BEFORE)
        call.command = command
        if self._is_allowed(call, refused):
            if really:
                self.prepare(command)
            self._hook(call, AFTER)

    def end_turn(self) -> None:
        say(("agent ", "blue"), ("ends its turn", "bold"))
        _expect(bool(self._hook(self._call(TURN_END)).for_human), "the submission")

    def approve(self) -> str:
        """Returns what the agent is told."""
        say(("human ", "magenta"), ("/phasegate:approve", "bold"))
        call = self._call(TYPED)
        call.typed = "approve", ""
        reply = self._hook(call)
        _expect(not reply.denial, "the approval")
        return "\n".join(reply.for_agent)

    def run(self, command: str, quiet: bool = False) -> None:
        say(("human ", "magenta"), (f"phasegate {command}", "bold"))
        done = self._start("command_line", shlex.split(command), b"", {})
        if not quiet or done.returncode:
            _show(done.stdout.decode(errors="replace"), "red" if done.returncode else "dim")
        _expect(not done.returncode, f"`phasegate {command}`")

    def prepare(self, script: str) -> None:
        """Plain commands between `&&`, which need no shell."""
        for name, *words in map(shlex.split, script.split(" && ")):
            program = shutil.which(name, path=self.env["PATH"]) or name
            done = subprocess.run([program, *words], cwd=self.folder, env=self.env, capture_output=True)
            _show(done.stderr.decode(errors="replace") * bool(done.returncode), "red")
            _expect(not done.returncode, f"`{script}`")

    def _call(self, moment: str) -> Call:
        call = Call(moment, self.folder, SYSTEM)
        call.id = new_id()
        return call

    def _is_allowed(self, call: Call, refused: bool) -> bool:
        _expect(bool(self._hook(call).denial) == refused, "the gate's answer")
        return not refused

    def _hook(self, call: Call, moment: str | None = None) -> Reply:
        call.moment = moment or call.moment
        reply = hosts.named().setup.rehearse(
            call, lambda feed, env: self._start("hook", [], feed, env).stdout
        )
        _show(reply.denial or "", "red")
        _show("\n".join(reply.for_agent), "green")
        _show("" if reply.for_agent else "\n".join(reply.for_human), "yellow")
        return reply

    def _start(
        self, entry: str, words: list[str], feed: bytes, env: dict[str, str]
    ) -> subprocess.CompletedProcess[bytes]:
        command = [sys.executable, "-P", "-c", f"from phasegate._entry import {entry}; {entry}()", *words]
        return subprocess.run(
            command,
            cwd=self.folder,
            env=self.env | env,
            input=feed,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )


def _scene(title: str) -> None:
    say((f"\n{title}", "bold underline"))


def _show(text: str, style: str) -> None:
    if text:
        say(("\n".join(f"      {each}" for each in text.splitlines() if each), style))


def _expect(as_planned: bool, what: str) -> None:
    if not as_planned:
        raise Error(f"The demo failed: {what} did not go as it should. The output above says why.")
