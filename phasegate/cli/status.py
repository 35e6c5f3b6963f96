"""`phasegate status`. Agents and scripts call it often, so with `--json` it loads little."""

from __future__ import annotations

import click

from phasegate._finding import find_project
from phasegate.cli.options import all_option, finish, json_option
from phasegate.views.status import current


@click.command()
@all_option
@json_option
def status(everything: bool, as_json: bool) -> None:
    """Show where the work stands, and what to run next."""
    if everything:
        from phasegate.cli.review_screen import finish_with_queue  # noqa: PLC0415

        finish_with_queue(as_json)
    found = current(find_project(retired_too=True))
    if as_json:
        finish(found, as_json, print)
    from phasegate.cli.screens import show_status  # noqa: PLC0415

    show_status(found)
