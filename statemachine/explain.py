"""Under `PHASEGATE_DEBUG=1`, each decision explains itself in one line on standard error.

Standard output is never used: a stray line there would make the host ignore a denial.
"""

from __future__ import annotations

import os
import sys

import structlog

from phasegate.events.event import Event

SWITCHES = ("PHASEGATE_DEBUG", "MISTABER_DEBUG")
_ABOUT = ("request", "action", "checkpoint", "to", "path", "paths", "rule", "needs", "verdict", "message")


def is_on() -> bool:
    return any(os.environ.get(name) == "1" for name in SWITCHES)


def begin(call: str | None) -> None:
    """The lines that follow are about this tool call, or this command."""
    if is_on():
        structlog.contextvars.bind_contextvars(call=call)


def line(what: str, **values: object) -> None:
    if is_on():
        processors: list[structlog.typing.Processor] = [
            structlog.contextvars.merge_contextvars,
            structlog.processors.format_exc_info,
            structlog.processors.KeyValueRenderer(key_order=["event", "session", "call", "reason"]),
        ]
        structlog.wrap_logger(structlog.PrintLogger(sys.stderr), processors).debug(what, **values)


def decision(event: Event) -> None:
    data = event["data"]
    about = {key: data[key] for key in _ABOUT if data.get(key)}
    reason = data.get("why") or data.get("reason")
    line(event["type"], session=event["session"], reason=reason, by=event["actor"]["name"], **about)


def bug(error: Exception) -> str:
    """What to tell of an exception that nothing expected."""
    line("failed", exc_info=error)
    return (
        f"It met a fault of its own ({type(error).__name__}: {error}). Run `phasegate doctor`, and set"
        " PHASEGATE_DEBUG=1 for the details."
    )
