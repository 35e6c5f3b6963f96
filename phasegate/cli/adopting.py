"""`phasegate adopt`."""

from __future__ import annotations

import click

from phasegate import _api
from phasegate.cli.options import json_option
from phasegate.cli.output import answer


@click.command()
@json_option
def adopt(as_json: bool) -> None:
    """Put an edited phasegate.yaml in force."""
    answer(_api.request("adopt"), as_json)
