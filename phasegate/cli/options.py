"""The options that commands share, and how they end. Nothing here loads `rich`, which `--json` does without."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from typing import NoReturn

import click

from phasegate.statemachine.shapes import Json

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
all_option = click.option(
    "--all", "everything", is_flag=True, help="For every working tree, or every log on the server."
)
reason_option = click.option("-m", "--message", "reason", metavar="WHY", help="The reason, for the log.")
key_option = click.option("--key", metavar="FILE", help="Sign with this SSH key.")
head_option = click.option("--head", metavar="HASH", help="The hash that the last event must have.")
file_argument = click.argument("file", required=False)


def finish(
    result: Json, as_json: bool, show: Callable[[Json], None], ok: bool = True, failure: int = 1
) -> NoReturn:
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        show(result)
    sys.exit(0 if ok else failure)
