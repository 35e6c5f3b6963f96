"""`phasegate run`: the sure way to a result, as it sees the whole output and the real exit code."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from functools import partial
from typing import IO

import click

from phasegate.cli.output import say
from phasegate.hooks.bash import wrappers
from phasegate.hooks.bash.script import Script
from phasegate.hooks.evidence import watched_run
from phasegate.lookup import find_project
from phasegate.requester import caller
from phasegate.statemachine import system


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(command: tuple[str, ...]) -> None:
    """Run a command and record its result as evidence.

    Its output and exit code are passed on. A single argument that holds spaces or shell syntax is run by bash.
    """
    project, text = find_project(), wrappers.code_to_run(list(command), os.getcwd())
    words = system.shell(text, "bash") if text else [system.executable(command[0]), *command[1:]]
    script = Script(text or shlex.join(command), os.getcwd())
    code, said = watched_run(project, script, caller(project.root).actor, partial(_stream, words))
    for each in said or ["Nothing was recorded: the workflow's evidence does not come from this command."]:
        say(("phasegate: ", "dim"), each, stderr=True)
    sys.exit(code)


def _stream(command: list[str], kept: IO[bytes]) -> int:
    """Pass on both streams as they come, and keep a copy of the two together."""
    try:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    except OSError as error:
        say(f"phasegate: {command[0]} cannot be run: {error.strerror}.", stderr=True)
        return 127
    signal.signal(signal.SIGINT, lambda *_: None)  # the terminal tells the command itself
    signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    with tempfile.TemporaryFile() as errors:
        copier = threading.Thread(target=_copy, args=(process.stderr, 2, errors))
        copier.start()
        _copy(process.stdout, 1, kept)
        copier.join()
        errors.seek(0)
        kept.write(b"\n")
        shutil.copyfileobj(errors, kept)  # after the output, so that it splits none of its lines
    code = process.wait()
    return code if code >= 0 else 128 - code


def _copy(source: IO[bytes] | None, descriptor: int, kept: IO[bytes]) -> None:
    while source and (chunk := os.read(source.fileno(), 2**16)):
        kept.write(chunk)
        # The reader may have gone, as after `| head`.
        with contextlib.suppress(BrokenPipeError), open(descriptor, "wb", closefd=False) as out:
            out.write(chunk)
