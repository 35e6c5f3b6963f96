"""`phasegate`: the commands by who uses them, and the one place that turns a failure into a message."""

from __future__ import annotations

import io
import json
import sys
from typing import NoReturn

import click

from events.errors import Error, InvalidEventError
from hooks import diagnostics
from phasegate.cli import auditing, reviewing, running, setting_up, working
from statemachine.wording.text import visible

GROUPS = {
    "Set up": setting_up.COMMANDS,
    "Work (anyone)": [*working.COMMANDS, running.run],
    "Review (humans only)": reviewing.COMMANDS,
    "Audit": auditing.COMMANDS,
}


class _Grouped(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(each.name or "", each.get_short_help_str(66)) for each in commands])


@click.group(cls=_Grouped, commands=[each for commands in GROUPS.values() for each in commands])
@click.version_option(package_name="phasegate")
@click.help_option("--help", "-h")
def phasegate() -> None:
    """Checkpoints that keep a coding agent from running ahead of its human.

    Exit 0: done, allowed or verified. 1: refused, denied or not verified. 2: bad usage, bad input or
    store unavailable.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        phasegate(prog_name="phasegate")
    except (Error, OSError) as error:
        _fail(str(error), 1 if isinstance(error, InvalidEventError) else 2)
    except Exception as error:
        diagnostics.debug("failed", exc_info=True)
        _fail(diagnostics.bug(error), 2)


def _fail(message: str, code: int) -> NoReturn:
    if "--json" in sys.argv:
        print(json.dumps({"error": message}))
    print(f"phasegate: {visible(message)}", file=sys.stderr)
    sys.exit(code)
