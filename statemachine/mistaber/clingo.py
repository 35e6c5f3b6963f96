"""Having clingo parse a logic program, and do no more: nothing is grounded, included or run."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile

from phasegate.statemachine import disk

PARSES, FAULTY, BROKEN, ABSENT = 0, 1, 126, 127
"""The exit codes. The last two are a shell's for a program that cannot run, and that it cannot find."""

_FILE, _STOP = "program.lp", "stop.lp"
_PIECES = rb'(?s)"(?:[^"\\\n]|\\.)*"|%\*.*?\*%|%[^\n]*|(?P<script>#script\s*\(\s*\w+\s*\).*?#end\s*\.)'


def parse(content: bytes, name: str) -> tuple[int, str]:
    """The exit code, and clingo's messages. It has no option to stop after parsing, but stops at a faulty file."""
    with tempfile.TemporaryDirectory() as folder:
        disk.write(os.path.join(folder, _FILE), _inert(content))
        disk.write(os.path.join(folder, _STOP), b").\n")
        for program in _programs():
            done = subprocess.run(
                [*program, _FILE, _STOP], cwd=folder, capture_output=True, stdin=subprocess.DEVNULL
            )
            said = done.stderr.decode(errors="replace")
            if errors := re.findall(rf"(?m)^{_FILE}(:\d.*: error: .*(?:\n  .*)*)", said):
                return FAULTY, "\n".join(name + each for each in errors)
            if f"{_STOP}:1" in said:
                return PARSES, ""
            if "No module named clingo" not in said:
                return (
                    BROKEN,
                    f"{program[0]} did not parse the file, and exited with {done.returncode}. {said}",
                )
    return ABSENT, "clingo was not found. Install it: `pip install clingo`, or your system's package."


def _programs() -> list[list[str]]:
    """The package on PyPI is a module, with no command."""
    ways = (["clingo"], ["gringo"], ["python3", "-m", "clingo"], ["python", "-m", "clingo"])
    return [way for way in ways if shutil.which(way[0])]


def _inert(content: bytes) -> bytes:
    """clingo runs a script as it parses, and follows an include. Every other word keeps its line and column."""
    text = re.sub(
        _PIECES, lambda match: re.sub(rb".", b" ", match[0]) if match["script"] else match[0], content
    )
    return re.sub(rb"#include(?!\s*<)", b"#show   ", text).replace(b"#script", b"#Script")
