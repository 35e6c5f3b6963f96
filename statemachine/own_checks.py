"""The checks that are phasegate's own, which a hook tries without a second interpreter: `forbid` and `parse-lp`."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING

from phasegate.statemachine import system
from phasegate.statemachine.checks import forbidden
from phasegate.statemachine.checks.rules import MISSING, PARSE_LP, PASS
from phasegate.statemachine.disk import Cache
from phasegate.statemachine.mistaber import clingo

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import Json

_SEARCH_SECONDS, _PARSE_SECONDS = 0.02, 0.5


def quick_verdict(spec: Json, content: bytes, memory: Cache) -> str | None:
    """That it passes, or that its program is missing. With None, it takes `runs` to tell."""
    if "forbid" in spec:
        return PASS if _lacks(spec["forbid"], content) else None
    if spec["command"] == PARSE_LP:
        with suppress(OSError):
            code, _ = parse_lp(content, "", min(_PARSE_SECONDS, float(spec["timeout"])), memory)
            return {clingo.PARSES: PASS, clingo.ABSENT: MISSING}.get(code)
    return None


def parse_lp(content: bytes, name: str, seconds: float, memory: Cache | None) -> tuple[int, str]:
    """What `phasegate parse-lp` exits with, and prints."""
    return clingo.parse(content, name, seconds, memory)


def _lacks(pattern: str, content: bytes) -> bool:
    """A regular expression can take years, and only `runs` has a process for it."""
    texts = forbidden.forms(content)
    return bool(system.within(_SEARCH_SECONDS, lambda: not any(map(re.compile(pattern, re.M).search, texts))))
