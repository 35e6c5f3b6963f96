"""The patterns of a workflow: how they are read, and which paths they take in."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import Json, Pattern, Workflow


WORKFLOW_FILE = "phasegate.yaml"
HOME = ".phasegate"
RECORDS = f"{HOME}/records"
REVOCATION = "revoked-"
"""How the name of a revocation's record starts."""
ATTRIBUTES = f"{HOME}/.gitattributes"
IGNORE_FILES = (".gitignore", "info/exclude")
"""How the names of files with git's ignore rules end."""
JUDGED = ("commit", "push")
"""The gates that the judge answers, from the ledger. Their checkpoint covers what their patterns name."""
ACTIONS = ("write", *JUDGED)
"""Every kind of gate. Only one on `write` has baselines, and so breaches."""
MARKDOWN = (".md", ".markdown", ".mdx", ".txt")


@cache
def _compiled(regex: str) -> re.Pattern[str]:
    return re.compile(regex, re.S | re.I)


def composed(text: str) -> str:
    """An accent may be one character with its letter, or two. People and macOS take the two for the same."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def with_accents_both_ways(text: str) -> set[str]:
    return {text} if text.isascii() else {unicodedata.normalize(form, text) for form in ("NFC", "NFD")}


def folded(path: str) -> str:
    """As patterns compare it."""
    return composed(path).lower()


def rule(patterns: list[Pattern], path: str, workflow: Workflow | None = None) -> Pattern | None:
    """The pattern that takes in `path`. The last match wins, whatever the letter case and the form of an accent.

    `workflow` says if earlier rules apply, which told those forms apart.
    """
    form = str if workflow and "by_code_points" in workflow else composed
    for pattern in reversed(patterns):
        if _compiled(form(pattern["regex"])).search(form(path)):
            return pattern if pattern["include"] else None
    return None


def is_own(workflow: Workflow, path: str) -> bool:
    """Whether this is one of phasegate's files, or git's, which no pattern takes in."""
    path = path.lower()
    if "reports" in workflow and re.fullmatch(workflow["reports"], path):
        return True
    return path in workflow["own"] or f"{path}/".startswith(tuple(workflow["own_folders"]))


def matcher(workflow: Workflow, lists: Iterable[list[Pattern]]) -> Callable[[str], bool]:
    """A test for the paths that any of these lists takes in."""
    lists = list(lists)

    def matches(path: str) -> bool:
        for patterns in lists:
            if rule(patterns, path, workflow):
                return not is_own(workflow, path)
        return False

    return matches


def own_files(workflow: Workflow, name: str) -> Callable[[str], bool]:
    """A test for what a checkpoint's `covers` takes in, without the patterns of its gates."""
    return matcher(workflow, workflow["checkpoints"][name]["covers"][:1])


def is_work(workflow: Workflow, paths: Iterable[str]) -> bool:
    """Whether a checkpoint covers any of these."""
    lists = (patterns for each in workflow["checkpoints"].values() for patterns in each["covers"])
    return any(map(matcher(workflow, lists), paths))


def gated(workflow: Workflow, action: str, needs: str | None = None) -> list[list[Pattern]]:
    """The pattern lists of the gates on `action`: all of them, or those that need one checkpoint."""
    return [g["patterns"] for g in workflow["gates"] if g["action"] == action and needs in (None, g["needs"])]


def has_judged_gate(workflow: Workflow, name: str) -> bool:
    """Whether a commit or a push needs this checkpoint, which is then about the work itself."""
    return any(gate["needs"] == name and gate["action"] in JUDGED for gate in workflow["gates"])


def under(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it. The empty folder is the root."""
    return not folder or path == folder or path.startswith(f"{folder}/")


def record_path(name: str) -> str:
    return f"{RECORDS}/{name}.jsonl"


def plan_path(text: str, name: str) -> str | None:
    """The file that a plan with this name has under a pattern, if the pattern tells."""
    path = filled(text, name).removeprefix("./").lstrip("/").replace("**/", "").removesuffix("**")
    folder, slash, file = (f"{path}*.md" if path.endswith("/") else path).rpartition("/")
    path = folder + slash + (f"{name}.md" if file == "*" else file.replace("*", name, 1))
    return None if not path or re.search(r"^!|[*?[\\]", path) else path


# How a stored workflow's patterns are read. Released logs are judged by this, so none of it may change.
#
# It follows no library's version and no host's files. A new check of a workflow belongs in the loader, and a new
# host's files are protected by the hook.

OWN_FOLDERS = (".phasegate/", ".git/", "phasegate.yaml/")
"""No pattern takes these in."""
MOST_WILDCARDS = 8

_FAULTS = (
    (r"^\s*$|^/+$", "it names nothing"),
    (r"^[“”‘’„]|[“”‘’]$", "it is in typographic quotes: write straight ones"),
    (r"^\s|[^\S ]$|[\u200b-\u200f\ufeff]", "it holds a stray space or an invisible character"),
    (r"^#", "a leading # makes it a comment: write \\#"),
    (r"\[\[?:\w+:\]", "POSIX classes are not supported: write a range such as [a-z]"),
    (r"\{.*\}", "braces are not expanded: write one pattern for each choice"),
    (r"(^|/)\.\.?(/|$)", "it may hold no . or .. segment: patterns start at the project's root"),
    (r"\\", "folders are separated by /, not by a backslash"),
    (r"\[[^\]]*$", "its [ is never closed"),
)
_PIECE = r"(?s)\\(?P<escaped>.)|\[(?P<negated>[!^])?+(?P<members>\]?+[^\]]*)\]|(?P<other>.)"


def pattern(text: str) -> Pattern:
    """One gitignore-style pattern. Raises ValueError for those that would be silently misread."""
    body = text.removeprefix("!")
    if body.startswith("./"):
        body = body[1:]
    unescaped = re.sub(r"\\[^\w]", "", body)
    for fault, cause in _FAULTS:
        if re.search(fault, unescaped):
            raise ValueError(cause)
    if len(re.findall(r"\*+", unescaped)) > MOST_WILDCARDS:
        raise ValueError(f"it has more than {MOST_WILDCARDS} wildcards")
    try:
        regex = re.compile(_regex(body), re.S).pattern
    except re.error as error:
        raise ValueError(error.msg) from None
    literal = takewhile(lambda segment: not re.search(r"[*?[\\]", segment), body.strip("/ ").split("/"))
    return {
        "text": text,
        "regex": regex,
        "include": not text.startswith("!"),
        "prefix": "/".join(literal),
        "anchored": "/" in body.rstrip("/ "),
    }


def _regex(body: str) -> str:
    """It takes in what the pattern names, and all that lies below."""
    body = (body if body.endswith("\\ ") else body.rstrip()).removeprefix("!")
    if body in ("", "/"):
        raise ValueError("it matches nothing")
    floats = "/" not in body.removesuffix("/")
    spelled = ["**"] * floats + body.removeprefix("/").split("/")
    spelled[-1] = spelled[-1] or "**"  # `a/` is `a/**`
    segments = [each for at, each in enumerate(spelled) if not (at and each == spelled[at - 1] == "**")]
    if segments in (["**"], ["**", "*"], ["**", "*", "**"]):
        return "/" if body.endswith("/") or len(segments) == 3 else "."
    regex, gap = "^", ""
    for segment in segments:
        if segment == "**":
            gap = "(?:/.+)?/" if gap else "(?:.+/)?"
        else:
            regex, gap = regex + gap + _segment(segment), "/"
    return regex + ("/" if segments[-1] == "**" else "(?:/|$)")


def _segment(segment: str) -> str:
    return "[^/]+" if segment == "*" else re.sub(_PIECE, _piece, segment)


def _piece(match: re.Match[str]) -> str:
    if match["members"] is not None:
        return f"[{'^' if match['negated'] else ''}{match['members'].replace(chr(92), chr(92) * 2)}]"
    if match["other"] in ("[", "\\"):
        raise ValueError("it matches nothing")
    return {"*": "[^/]*", "?": "[^/]"}.get(match["other"]) or re.escape(match["escaped"] or match["other"])


# The path of a JUnit report, which may stand for many. Stored workflows are read by this, so it may not change.


def is_glob(path: str) -> bool:
    return "*" in path


def report_regex(path: str) -> str:
    """`*` is any part of one name, and `**/` any folders or none. Nothing else is special."""
    pieces = {"**/": "(?:[^/]+/)*", "*": "[^/]*"}
    return "".join(pieces.get(piece) or re.escape(piece) for piece in re.split(r"(\*\*/|\*)", path))


# `{name}` in `covers`, which stands for the name of the session. Logs are judged by what a name may be.

PLACEHOLDER = "{name}"
MOST_NAME = 100
_PLACEHOLDER = r"(?<!\\)\{name\}"
# Spelled out, as `\w` follows the version of Python.
_LETTER = "0-9A-Za-z_\u00c0-\u05ff\u0620-\u0fff\u1e00-\u1fff\u3041-\ud7a3"


def is_valid_name(name: str) -> bool:
    """It is one segment of a path, and holds nothing that a pattern or a shell reads as more than itself."""
    return len(name) <= MOST_NAME and bool(re.fullmatch(f"[{_LETTER}][{_LETTER}.-]*", name))


def slug(text: str) -> str:
    """The nearest valid name."""
    if is_valid_name(text):
        return text
    return "-".join(re.findall(f"[{_LETTER}]+", text.lower()))[:MOST_NAME].rstrip("-") or "work"


def has_placeholder(text: str) -> bool:
    return PLACEHOLDER in text and bool(re.search(_PLACEHOLDER, text))


def filled(text: str, name: str) -> str:
    return re.sub(_PLACEHOLDER, name, text) if PLACEHOLDER in text else text


def named_checkpoints(source: Json) -> list[str]:
    """Those whose `covers` have a `{name}`."""
    checkpoints = source.get("checkpoints", {})
    return [key for key, each in checkpoints.items() if any(map(has_placeholder, each["covers"]))]
