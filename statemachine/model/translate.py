"""From a workflow as events hold it to the form that the rules use: ordered, with regexes."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable
from itertools import takewhile

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from statemachine.model.shapes import Definition, Gate, Json, Pattern, Workflow

ACTIONS = ("write", "commit", "push")
DEFAULT_APPROVALS = ["terminal", "chat"]
MOST_WILDCARDS = 8


class CycleError(ValueError):
    """Its argument is the checkpoints that follow one another in a circle."""


def translate(source: Json) -> Workflow:
    gates: list[Gate] = [
        {"action": action, "patterns": [pattern(text) for text in gate[action]], "needs": gate["needs"]}
        for gate in source["gates"]
        for action in ACTIONS
        if action in gate
    ]
    checkpoints: dict[str, Definition] = {}
    for name in _ordered({name: each["after"] for name, each in source["checkpoints"].items()}):
        each = source["checkpoints"][name]
        before = {earlier for parent in each["after"] for earlier in [parent, *checkpoints[parent]["before"]]}
        carried = [gate["patterns"] for gate in gates if gate["needs"] == name and gate["action"] != "write"]
        checkpoints[name] = {
            "before": [earlier for earlier in checkpoints if earlier in before],
            "after": each["after"],
            "covers": [[pattern(text) for text in each["covers"]], *carried],
            "ignore_ticks": each["ignore_ticks"],
            "evidence": each["evidence"],
        }
    reports = [spec.get("path") for each in checkpoints.values() for spec in each["evidence"].values()]
    return {
        "source": source,
        "checkpoints": checkpoints,
        "gates": gates,
        "approvals": list(source["approvals"]),
        "own": [path.lower() for path in [source.get("session_file"), *reports] if path],
    }


def pattern(text: str) -> Pattern:
    """One gitignore-style pattern. Raises ValueError for those that the library would silently misread."""
    body = text.removeprefix("!")
    if body.startswith("./"):
        body = body[1:]
    unescaped = re.sub(r"\\[^\w]", "", body)
    for fault, cause in (
        (r"^\s*$|^/+$", "it names nothing"),
        (r"^[“”‘’„]|[“”‘’]$", "it is in typographic quotes: write straight ones"),
        (r"^\s|[^\S ]$|[\u200b-\u200f\ufeff]", "it holds a stray space or an invisible character"),
        (r"^#", "a leading # makes it a comment: write \\#"),
        (r"\[\[?:\w+:\]", "POSIX classes are not supported: write a range such as [a-z]"),
        (r"\{.*\}", "braces are not expanded: write one pattern for each choice"),
        (r"(^|/)\.\.?(/|$)", "it may hold no . or .. segment: patterns start at the project's root"),
        (r"\\", "folders are separated by /, not by a backslash"),
        (r"\[[^\]]*$", "its [ is never closed"),
    ):
        if re.search(fault, unescaped):
            raise ValueError(cause)
    if len(re.findall(r"\*+", unescaped)) > MOST_WILDCARDS:
        raise ValueError(f"it has more than {MOST_WILDCARDS} wildcards")
    literal = takewhile(lambda segment: not re.search(r"[*?[\\]", segment), body.strip("/ ").split("/"))
    return {
        "text": text,
        "regex": _regex(body).pattern,
        "include": not text.startswith("!"),
        "prefix": "/".join(literal),
        "anchored": "/" in body.rstrip("/ "),
    }


def ignore_test(lines: list[str]) -> Callable[[str], bool]:
    """Whether git's ignore rules name a path itself. A folder ends with a slash."""
    rules = []
    for line in reversed(lines):
        with contextlib.suppress(ValueError):  # git passes over such a line too
            body = line.removeprefix("!")
            rules.append((_regex(body), body == line, body.rstrip().endswith("/**")))

    def is_ignored(path: str) -> bool:
        for regex, ignores, everything_below in rules:
            # The library's regexes also take in what lies below a match, which git leaves to the folder.
            match = regex.search(path)
            if match and (regex.pattern == "." or (match.end() == len(path)) != everything_below):
                return ignores
        return False

    return is_ignored


def _regex(body: str) -> re.Pattern[str]:
    regex, _ = GitIgnoreSpecPattern.pattern_to_regex(body)
    if not isinstance(regex, str):
        raise ValueError("it matches nothing")
    try:
        return re.compile(regex, re.S)
    except re.error as error:
        raise ValueError(error.msg) from None


def _ordered(after: dict[str, list[str]]) -> list[str]:
    """The names in the file's order, but each after those that it follows."""
    order: list[str] = []

    def place(name: str, trail: list[str]) -> None:
        if name in trail:
            raise CycleError([*trail[trail.index(name) :], name])
        if name not in order:
            for parent in after[name]:
                place(parent, [*trail, name])
            order.append(name)

    for name in after:
        place(name, [])
    return order
