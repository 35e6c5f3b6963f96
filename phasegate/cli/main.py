"""`phasegate`: the commands by who uses them, and the one place that turns a failure into a message."""

from __future__ import annotations

import io
import json
import sys
from importlib import import_module
from typing import NoReturn

import click

from phasegate.events.errors import Error, InvalidEventError
from phasegate.statemachine import explain
from phasegate.statemachine.events import ANYONE, ASKABLE, HUMAN
from phasegate.statemachine.text import visible


def _requests(who: str) -> dict[str, str | None]:
    """A request whose declaration has no help does more than ask, so `review` has its command."""
    return {name: None if kind.help else "review" for name, kind in ASKABLE.items() if kind.who == who}


GROUPS: dict[str, dict[str, str | None]] = {
    "Set up": {
        "init": "setup",
        "doctor": "setup",
        "demo": "demo",
        "store": "maintenance",
        "uninstall": "setup",
        "gc": "maintenance",
    },
    "Work (anyone)": {
        "status": "status",
        "why": "why",
        **_requests(ANYONE),
        "wait": "work",
        "sync": "forge",
        "describe": "forge",
        "check": "work",
        "diagram": "work",
        "run": "run",
        "parse-lp": "parse_lp",
    },
    "Review (humans only)": {
        "review": "review",
        **_requests(HUMAN),
        "revoke": "review",
        "adopt": "setup",
        "set-aside": "maintenance",
    },
    "Audit": {
        "approvals": "audit",
        "log": "log",
        "replay": "audit",
        "export": "audit",
        "verify": "audit",
        "report": "report",
    },
}
"""Each command with its module, which is loaded only for it. One with no module is made from its declaration."""
EVERYDAY = ("init", "status", "review", "approve", "reject", "why", "doctor")
"""What a human needs, which leads the help."""
_MODULES = {name: module for commands in GROUPS.values() for name, module in commands.items()}


class _Grouped(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:  # so that click can suggest the nearest name
            self.commands = {name: click.Command(name) for name in _MODULES}
            return None
        return command(cmd_name)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The commands come first."""
        self.format_commands(ctx, formatter)
        click.Command.format_options(self, ctx, formatter)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in sections().items():
            with formatter.section(title):
                formatter.write_dl([(name, command(name).get_short_help_str(66)) for name in names])


def sections() -> dict[str, list[str]]:
    others = {title: [each for each in names if each not in EVERYDAY] for title, names in GROUPS.items()}
    return {"Every day": list(EVERYDAY), **others}


def command(name: str) -> click.Command:
    module = import_module(f"phasegate.cli.{_MODULES[name] or 'work'}")
    found: click.Command = (
        getattr(module, name.replace("-", "_")) if _MODULES[name] else module.request_command(name)
    )
    return found


@click.group(
    cls=_Grouped,
    epilog="Exit 0: done, allowed or verified. 1: refused, denied or not verified. 2: bad usage, bad input or"
    " store unavailable.",
)
@click.version_option(package_name="phasegate")
@click.help_option("--help", "-h")
def phasegate() -> None:
    """Checkpoints that keep a coding agent from running ahead of its human."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    explain.begin(next(iter(sys.argv[1:]), None))
    try:
        phasegate(prog_name="phasegate")
    except (Error, OSError) as error:
        _fail(str(error), 1 if isinstance(error, InvalidEventError) else 2)
    except Exception as error:
        _fail(explain.bug(error), 2)


def _fail(message: str, code: int) -> NoReturn:
    if "--json" in sys.argv:
        print(json.dumps({"error": message}))
    print(f"phasegate: {visible(message)}", file=sys.stderr)
    sys.exit(code)
