"""`phasegate status`. Agents and scripts call it often, so with `--json` it loads little."""

from __future__ import annotations

import click

from phasegate.cli import queue_screen, screens
from phasegate.cli.options import all_option, finish, json_option
from phasegate.cli.status_line import status_line
from phasegate.events.errors import Error
from phasegate.lookup import find_project
from phasegate.views.status import current_status


@click.command()
@all_option
@click.option(
    "--search", metavar="WORDS", help="With --all: only what has these in its target, origin or paths."
)
@click.option("--diffs", is_flag=True, help="With --all: show each change, however many wait.")
@click.option("--line", "in_short", is_flag=True, help="One short line, for a status line or a shell prompt.")
@json_option
def status(everything: bool, search: str | None, diffs: bool, in_short: bool, as_json: bool) -> None:
    """Show where the work stands, and what to run next."""
    if (search is not None or diffs) and not everything:
        raise Error("--search and --diffs go with --all.")
    if in_short:
        if everything or as_json:
            raise Error("--line takes no other option.")
        click.echo(text := status_line(), nl=bool(text))
        return
    if everything:
        queue_screen.finish_with_queue(as_json, search, diffs)
    found = current_status(find_project(retired_too=True))
    if as_json:
        finish(found, as_json, print)
    screens.show_status(found)
