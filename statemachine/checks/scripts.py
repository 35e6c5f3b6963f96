"""The files of the project that a check's command runs, as far as its words tell. The agent may not change them."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterator
from itertools import dropwhile, pairwise

_INTERPRETER = r"\.|source|(ba|da|k|z)?sh|python[\d.]*|node|tsx|ruby|perl|lua|php|pwsh|Rscript"
_SCRIPT = r"\S+\.((ba|z)?sh|py|[cm]?[jt]s|rb|pl|lua|php|ps1|awk|sed|jq|mk|go|jar)"
_TAKES_A_FILE = r"[gm]?awk|sed|jq|make|e?grep"
_LEAD_IN = r"[!{]|if|then|elif|else|do|env|exec|command|nice|time|timeout|-.*|\w+=.*|\d+s?"
_HERE = r"^\$(PWD|\{PWD\})/"
_NO_FILE_OF_OURS = r"^(/|~|\.\.(/|$)|\.$)|[$*]|\{file\}"


def scripts_in(command: str) -> list[str]:
    """From the project's root. Raises ValueError if a quote is never closed."""
    found, folder = set[str](), ""
    for words in _commands(command):
        if words[0] == "cd":
            folder = posixpath.join(folder, *words[1:2])
        else:
            found |= {
                posixpath.normpath(posixpath.join(folder, re.sub(_HERE, "", p))) for p in _run_by(words)
            }
    return sorted(path for path in found if not re.search(_NO_FILE_OF_OURS, path))


def _commands(text: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(text.replace("\\\n", ""), posix=True, punctuation_chars=";&|()`\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    for word in [*lexer, ";"]:
        if word.strip(";&|()`\n"):
            words.append(word)
        elif word and words:
            yield words
            words = []


def _run_by(words: list[str]) -> Iterator[str]:
    """The program, what an interpreter is given, and whatever else is named like a script."""
    yield from (name for word in words if re.fullmatch(_SCRIPT, name := word.rpartition("=")[2]))
    start = words.index("run") + 1 if "run" in words else 0  # as after `uv run`
    program, *given = [*dropwhile(re.compile(_LEAD_IN).fullmatch, words[start:])] or [""]
    name, after = posixpath.basename(program), dict(pairwise(given))
    if "/" in program:
        yield program
    if name.startswith("python") and "-m" in after:
        module = after["-m"].replace(".", "/")
        yield from (f"{module}.py", f"{module}/__init__.py", f"{module}/__main__.py")
    elif name.endswith("sh") and "-c" in after:
        yield from scripts_in(after["-c"])
    elif (
        re.fullmatch(_INTERPRETER, name) and "-c" not in after and ("-e" not in after or name.endswith("sh"))
    ):
        yield from [word for word in given if not word.startswith(("-", "<", ">"))][:1]
    elif re.fullmatch(_TAKES_A_FILE, name) and "-f" in after:
        yield after["-f"]
    elif name == "make":
        yield from (posixpath.join(after.get("-C", ""), each) for each in ("GNUmakefile", "Makefile"))
