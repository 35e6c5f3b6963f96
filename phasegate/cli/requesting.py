"""The commands that make one request and show nothing first. The catalogue says all that they need."""

from __future__ import annotations

import click

from phasegate import _api
from phasegate.cli.options import json_option, key_option, reason_option
from phasegate.cli.output import answer
from statemachine.model.catalogue import REQUESTS


def command_for(action: str) -> click.Command:
    kind = REQUESTS[action]

    def make(as_json: bool, reason: str | None = None, key: str | None = None, **subject: str) -> None:
        answer(_api.request(action, *subject.values(), reason=reason, key=key), as_json)

    command = json_option(make)
    command = key_option(command) if kind.signs else command
    command = reason_option(command) if kind.takes_reason else command
    command = click.argument(kind.subject)(command) if kind.subject else command
    return click.command(action, help=kind.summary)(command)
