"""A log, or a stretch of one, as a file: its lines, then a seal that holds their count and head."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from typing import IO

from phasegate.events.errors import InvalidEventError
from phasegate.events.event import MAX_LINE, START, digest, encode

_SEAL = '{"type":"seal",'


def seal(count: int, last: str | None) -> str:
    head = START["hash"] if last is None else digest(last)
    return encode({"type": "seal", "count": count, "head": head})


def sealed(lines: Iterable[str]) -> Iterator[bytes]:
    """The file for these lines."""
    count, line = 0, None
    for line in lines:
        count += 1
        yield f"{line}\n".encode()
    yield f"{seal(count, line)}\n".encode()


def unsealed(file: IO[bytes]) -> Iterator[str]:
    """The event lines of a file. Raises at the end unless a matching seal closes them."""
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")
    count, last = 0, None
    while line := text.readline(MAX_LINE + 2):
        if len(line) > MAX_LINE + 1:
            raise InvalidEventError(f"the line is longer than the limit of {MAX_LINE // 2**20} MiB")
        line = line.removesuffix("\n")
        if line.startswith(_SEAL):
            if line != seal(count, last):
                raise InvalidEventError("the seal does not match: a line was changed, added or removed")
            while rest := text.read(2**16):
                if rest.strip():
                    raise InvalidEventError("there is more after the seal")
            return
        if not count and "\0" in line:
            raise InvalidEventError("the file is not UTF-8 text (is it UTF-16?): save it as UTF-8")
        count, last = count + 1, line
        yield line
    raise InvalidEventError("the file ends with no seal: it was cut short")
