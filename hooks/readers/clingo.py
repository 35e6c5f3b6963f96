"""clingo, native and as a Python module. The module exits 0 whatever it finds."""

from __future__ import annotations

import os
import re

from phasegate.hooks.bash.step import Step, has, options
from phasegate.hooks.readers.reading import Ending, Reading, inconclusive, part
from phasegate.statemachine.shapes import Part

SATISFIABLE, UNSATISFIABLE, INPUT_ERROR = (10, 30), 20, 65
_VALUED = (
    "-c --const -n --models -t --parallel-mode --outf --time-limit --opt-mode -W --warn --mode --enum-mode -e"
)

# A model is printed on the line after its heading, and may spell anything.
_MODEL = r"(?m)^(Answer: \d+.*|ANSWER)\n.*$"
_RESULT = (
    r'(?m)^(?: *"Result": ")?(SATISFIABLE|UNSATISFIABLE|OPTIMUM FOUND|UNKNOWN|INCONSISTENT|ANSWER)(?:",)?$'
)
_ERROR = (
    r"(?m)^\*\*\* ERROR: \(\w+\).*|^RuntimeError: (?:parsing|grounding).*"
    r"|(?::\d{1,9}:[\d:-]{1,30}|^<cmd>): error: .*"
)
_CUT_SHORT = r'(?m)^\*\*\* Info : \(\w+\): INTERRUPTED|^[ %"]*(?:TIME LIMIT|INTERRUPTED)\b'


def is_run(step: Step) -> bool:
    found, _ = options(step.arguments, _VALUED)
    return step.name in ("clingo", "pyclingo") and not has(found, "-h --help -v --version")


def scope(step: Step, root: str) -> Part | None:
    files = [word for word in options(step.arguments, _VALUED)[1] if not word.isdigit() and word != "-"]
    if not files and step.source and step.source.name == "cat":
        files = options(step.source.arguments)[1]
    files = files or ([step.input_file] if step.input_file else [])
    constants = [word for word in step.arguments if re.fullmatch(r"(-c|--const=)?\w+=.*", word)]
    found = part(step, files, constants, root) if files else None
    if found:  # a mistyped name can never pass, so any later pass clears it
        found["paths"] = [path for path in found["paths"] if os.path.exists(os.path.join(root, path))]
    return found


def read(ending: Ending) -> Reading:
    text = re.sub(_MODEL, r"\1", ending.text)
    results = re.findall(_RESULT, text)
    code = ending.exit_code if ending.surely_ran or results else None
    if ending.unfinished:
        return inconclusive(ending.unfinished)
    if (errors := "\n".join(re.findall(_ERROR, text))) or code == INPUT_ERROR:
        return Reading("fail", error_type=_error_type(errors))
    if code == UNSATISFIABLE or {"UNSATISFIABLE", "INCONSISTENT"} & set(results):
        return Reading("fail", error_type="unsat")
    if "UNKNOWN" in results or re.search(_CUT_SHORT, text) or code not in (None, 0, *SATISFIABLE):
        return inconclusive("the solver stopped before it had an answer")
    if code in SATISFIABLE and ending.surely_ran:
        return Reading("pass")
    if ending.has_end and ending.is_own_text and len(results) >= len(ending.runs):
        return Reading("pass")
    return inconclusive("its result is not in the output")


def read_bare(text: str) -> Reading | None:
    """Text with no command behind it, read as loosely as the original hook did."""
    text = re.sub(_MODEL, r"\1", text)
    failing = "\n".join(line for line in text.splitlines() if re.search(r"(?i)\berror", line))
    if error_type := _error_type(failing):
        return Reading("fail", error_type=error_type)
    if re.search(r"\bUNSAT(ISFIABLE)?\b", text):
        return Reading("fail", error_type="unsat")
    is_solved = re.search(r"\bSAT(ISFIABLE)?\b|OPTIMUM FOUND|Models\s*:\s*[1-9]", text)
    return Reading("pass") if is_solved else None


def _error_type(errors: str) -> str | None:
    if re.search(r"(?i)syntax|lexer error", errors):
        return "syntax"
    return "grounding" if re.search(r"(?i)grounding|unsafe variables", errors) else None
