"""Having clingo parse a logic program, and do no more: nothing is grounded, included or run."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import time

from phasegate.events.sqlite import Mutex
from phasegate.statemachine.disk import Cache, remove, stamp

PARSES, FAULTY, BROKEN, ABSENT = 0, 1, 126, 127
"""The exit codes. The last two are a shell's for a program that cannot run, and that it cannot find."""

_NOT_FOUND = "clingo was not found. Install it: `pip install clingo`, or your system's package."
_FOLDER, _STOP = os.path.join(os.path.dirname(__file__), "stop"), "stop.lp"
"""clingo has no option to stop after parsing, but stops at a faulty file. `python -m` finds no module beside it."""
_PIECES = rb'(?s)"(?:[^"\\\n]|\\.)*"|%\*.*?\*%|%[^\n]*|(?P<script>#script\s*\(\s*\w+\s*\).*?#end\s*\.)'
_LIBRARIES = "import site, sys; print(*sys.path[1:], site.getusersitepackages(), sep='\\n')"
_NOTE, _NOTE_SECONDS = "no-clingo.json", 60
"""It is asked again after that time, as a shim such as pyenv's may lead to another interpreter and look the same."""


def parse(
    content: bytes, name: str, seconds: float | None = None, memory: Cache | None = None
) -> tuple[int, str]:
    """The exit code, and clingo's messages. Raises TimeoutError after `seconds`.

    The package on PyPI is a module with no command. Only an interpreter can tell that it lacks that, which takes
    longer than a whole hook, so `memory` keeps it.
    """
    if command := shutil.which("clingo") or shutil.which("gringo"):
        return _parse_with([[command]], content, name, seconds)
    pythons = [path for each in ("python3", "python") if (path := shutil.which(each))]
    if memory and _still_lack_it(pythons, kept := memory.get(_NOTE)):
        if abs(time.time() - kept.get("time", 0)) < _NOTE_SECONDS:
            return ABSENT, _NOT_FOUND
        memory.put(_NOTE, kept | {"time": time.time()})  # so that other hooks do not ask meanwhile
        return _ask(pythons, content, name, seconds, memory)
    with Mutex(memory.path("clingo.lock") if memory else None):  # of many hooks at once, one asks
        if memory and _still_lack_it(pythons, memory.get(_NOTE)):
            return ABSENT, _NOT_FOUND
        return _ask(pythons, content, name, seconds, memory)


def _ask(
    pythons: list[str], content: bytes, name: str, seconds: float | None, memory: Cache | None
) -> tuple[int, str]:
    found = _parse_with([[each, "-m", "clingo"] for each in pythons], content, name, seconds)
    if memory and found[0] == ABSENT:
        said = b"".join(_run([each, "-c", _LIBRARIES], b"", seconds).stdout for each in pythons)
        memory.put(_NOTE, _absence(pythons, os.fsdecode(said).splitlines()) | {"time": time.time()})
    elif memory:
        remove(memory.path(_NOTE))
    return found


def _parse_with(
    programs: list[list[str]], content: bytes, name: str, seconds: float | None
) -> tuple[int, str]:
    for program in programs:
        done = _run([*program, "-", _STOP], _inert(content), seconds)
        said = done.stderr.decode(errors="replace").replace("\r\n", "\n")
        if errors := re.findall(r"(?m)^-(:\d.*: error: .*(?:\n  .*)*)", said):
            return FAULTY, "\n".join(name + each for each in errors)
        if f"{_STOP}:1" in said:
            return PARSES, ""
        if "No module named clingo" not in said:
            called = os.path.basename(program[0])
            return BROKEN, f"{called} did not parse the file, and exited with {done.returncode}. {said}"
    return ABSENT, _NOT_FOUND


def _run(words: list[str], feed: bytes, seconds: float | None) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(words, cwd=_FOLDER, input=feed, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise TimeoutError from None


def _still_lack_it(pythons: list[str], kept: object) -> bool:
    return isinstance(kept, dict) and kept == kept | _absence(pythons, kept.get("folders", []))


def _absence(pythons: list[str], folders: list[str]) -> dict[str, object]:
    """To install a package changes one of the folders that these interpreters import from."""
    stamps = [stamp(each) for each in (*pythons, *folders)]
    return {"folders": folders, "stamps": stamps, "path": os.environ.get("PYTHONPATH")}


def _inert(content: bytes) -> bytes:
    """clingo runs a script as it parses, and follows an include. Every other word keeps its line and column."""
    if b"#script" not in content and b"#include" not in content:
        return content
    text = re.sub(
        _PIECES, lambda match: re.sub(rb".", b" ", match[0]) if match["script"] else match[0], content
    )
    return re.sub(rb"#include(?!\s*<)", b"#show   ", text).replace(b"#script", b"#Script")
