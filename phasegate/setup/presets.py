"""A preset's text, with the choices made at `init`."""

from __future__ import annotations

import json
import re
from pathlib import Path

from events.errors import Error
from statemachine.workflow import load

DEFAULT = "plan-build"
_WATCH = "mode: watch # gated actions pass, and are logged. Delete this line to enforce the gates\n"


def text(name: str, test: str | None, watch: bool) -> bytes:
    found = Path(load.PRESETS, f"{name}.yaml").read_text("utf-8")
    if watch:
        found = re.sub(r"(?m)^version: .*\n", lambda line: line[0] + _WATCH, found, count=1)
    if test is None:
        return found.encode()
    if not test.strip():
        raise Error("--test needs a command, such as --test 'make test'.")
    spec = f"tests: {{command: {json.dumps(test, ensure_ascii=False)}}}"
    found = found.replace("# evidence:\n    #   tests:", "evidence:\n      tests:")
    return re.sub(r"tests: \{.*\}", lambda _: spec, found).encode()
