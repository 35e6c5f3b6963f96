"""Debug output, on stderr only: a stray line on stdout would make the host ignore a denial."""

from __future__ import annotations

import os
import sys

SWITCHES = ("PHASEGATE_DEBUG", "MISTABER_DEBUG")


def debug(event: str, **values: object) -> None:
    if any(os.environ.get(name) == "1" for name in SWITCHES):
        import structlog  # noqa: PLC0415 - costs more than all the rest of the hook

        renderer = structlog.processors.KeyValueRenderer(key_order=["event"])
        output = structlog.PrintLogger(sys.stderr)
        structlog.wrap_logger(output, [structlog.processors.format_exc_info, renderer]).debug(event, **values)


def bug(error: Exception) -> str:
    return (
        f"It met a fault of its own ({type(error).__name__}: {error}). Run `phasegate doctor`, and set"
        " PHASEGATE_DEBUG=1 for the details."
    )
