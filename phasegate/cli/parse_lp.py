"""`phasegate parse-lp`: the check of the `mistaber` preset."""

from __future__ import annotations

import sys
from typing import BinaryIO

import click

from phasegate.statemachine.mistaber import clingo
from phasegate.statemachine.text import visible


@click.command("parse-lp")
@click.argument("file", type=click.File("rb"))
def parse_lp(file: BinaryIO) -> None:
    """Check the syntax of a .lp file with clingo, for Mistaber.

    Its scripts are not run, and its includes are not followed. Exit 127: clingo is not installed.
    """
    code, said = clingo.parse(file.read(), file.name)
    if said:
        print(visible(said))
    sys.exit(code)
