"""The entries of a `run` gate: how one is read, and which commands it takes in.

An entry is a command's leading words. The log stores which entry matched, so no verdict rests on this file.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import Workflow

_FAULTS = (
    (r"^[-+!~$]", "it must start with a program, a script's path or a tool's name"),
    (r"^\w+=", "variables are not matched: start with the program"),
    (r"^[*?/. ]*$", "it would take in every command"),
    (r"(^|\s)(&&?|\|\|?|;|[<>]+)(\s|$)|;$|\n", "an entry is one command: give each its own"),
    (r"""(^|\s)['"`“”‘’]""", "its words are matched as they are, so they take no quotes"),
    (r"^[^\s/]*,(\s|$)", "entries are the items of a list, such as [a, b]"),
    (r"[^\S ]|[\u200b-\u200f\ufeff]", "it holds a stray space or an invisible character"),
    (r"^\S*\\", "folders are separated by /, not by a backslash"),
)
# An option that is in neither of these may have taken the word after it, or not.
_VALUED = {
    *("-n", "-C", "-R", "--namespace", "--context", "--kube-context", "--cluster", "--profile", "--region"),
    *("--project", "--repo", "--stack", "--filter", "--workspace", "--prefix", "--cwd", "--app", "--env"),
}
_UNVALUED = {"--json", "--silent", "--quiet", "--verbose", "--debug", "--yes", "--global", "-q", "-y", "-g"}
_TRIAL = (
    r"--?(help|dry-?run|dry|noop|simulate|pretend|what-if|preview-only|validate-only|DdryRun)"
    r"(=(?!none$|false$|0$).*)?"
)
_LEAD_IN = (
    r"^(?:(?:sudo|npx|bunx|uvx|(?:uv|poetry|pdm|pipenv) run|(?:bundle|pnpm) exec|python[\d.]* -m) (?=[\w.@])"
    r"|(?:python[\d.]*|node|(?:ba|z)?sh|ruby|perl|php) (?=[^\s-]\S*\.\w+( |$)))+"
)
"""An entry that starts so is about what follows, however that is started."""
_MOST_WORDS = 200


def is_list(entry: str) -> bool:
    return entry.startswith("@")


def check(entry: str) -> None:
    """Raises ValueError for one that would be silently misread."""
    plain = " ".join(word for word in entry.split(" ") if not word.startswith("~")) or entry
    for fault, cause in _FAULTS:
        if re.search(fault, plain):
            raise ValueError(cause)
    for word in entry.split():
        try:
            re.compile(word[1:] if word.startswith("~") else "")
        except re.error as error:
            raise ValueError(f"{word} is no regular expression ({error.msg})") from None


def script_in(entry: str) -> str | None:
    """The one file of the project's that it is about, if it names one."""
    first = re.sub(_LEAD_IN, "", entry).partition(" ")[0]
    return first if "/" in first and not (first.startswith("/") or _is_wild(first) or "|" in first) else None


def only_tries(words: list[str]) -> bool:
    """Whether a command asks for help, or for a dry run."""
    rest = words[1:]
    if (
        rest[-1:] == ["-h"]
        or rest in (["--version"], ["-v"], ["-V"])
        or words[:1] + rest[-1:] == ["aws", "help"]
    ):
        return True
    return any(re.fullmatch(_TRIAL, word) for word in rest)


class Entries:
    """All of a workflow's, by the program that each is about."""

    def __init__(self, workflow: Workflow) -> None:
        self._named: dict[str, list[tuple[str, str]]] = {}  # each as its gate has it, and written out
        self._others: list[tuple[str, str]] = []  # those that start with a path or a wildcard
        lists = workflow["source"].get("lists", {})
        for own in dict.fromkeys(each for gate in workflow.get("runs", ()) for each in gate["entries"]):
            for entry in lists[own[1:]] if is_list(own) else dict.fromkeys([own, re.sub(_LEAD_IN, "", own)]):
                first = entry.partition(" ")[0]
                if any(sign in first for sign in "/*?["):
                    self._others.append((own, entry))
                else:
                    for name in first.split("|"):
                        self._named.setdefault(name, []).append((own, entry))

    def may_be_in(self, text: str) -> bool:
        """Whether this code speaks of a program that one is about. If not, it need not be read."""
        others = [
            posixpath.basename(entry.partition(" ")[0]) for own, entry in self._others if not is_list(own)
        ]
        words = set(re.findall(r"[\w.+-]+", text))
        return not words.isdisjoint(self._named) or any(_is(word, each) for each in others for word in words)

    def taking_in(self, words: list[str], path: str | None, text: Callable[[], str]) -> Iterator[str]:
        """`path` is the program's from the project's root, if it lies there. `text` is all that it is given."""
        name = re.sub(r"(?<=.)@[^/]*$|\.(exe|cmd|bat)$", "", posixpath.basename(words[0]))
        found = list(self._named.get(name, ()))
        for own, entry in self._others:
            first = entry.partition(" ")[0]
            if "/" not in first:
                fits = not (is_list(own) and not name.startswith("mcp__")) and _is(name, first)
            else:
                fits = _is(words[0], first) or bool(path and _is(path, posixpath.normpath(first).lstrip("/")))
            found += [(own, entry)] * fits
        for own, entry in found:
            if _fits(entry.split()[1:], words[1:_MOST_WORDS], text):
                yield own


def _fits(wanted: list[str], arguments: list[str], text: Callable[[], str]) -> bool:
    operands, tokens, rest = [], _tokens(arguments), iter(wanted)
    expressions = []
    for word in rest:
        if word[0] == "~":
            expressions.append(word[1:])
        elif word[0] in "-+!":
            value = next(rest, None) if word in _VALUED else None
            meant = f"{word}={value}" if value else word if word[0] == "-" else word[1:]
            if any(_is(token, meant) for token in tokens) == (word[0] == "!"):
                return False
        else:
            operands.append(word)
    return _leads(operands, arguments) and all(re.search(each, text(), re.I | re.M) for each in expressions)


def _tokens(arguments: list[str]) -> set[str]:
    """Each as it is. An option is also there by its name, and as `name=value` however it was typed."""
    found = set(arguments)
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if word.startswith("-"):
            found |= {word.partition("=")[0], f"{word}={following}", f"{word[:2]}={word[2:]}"}
    return found


def _leads(operands: list[str], arguments: list[str]) -> bool:
    """Whether these are the first operands, under some reading of the options between them."""
    readings = {(0, "")}  # how many are matched, and the option just before
    for word in arguments:
        following = set()
        for count, option in readings:
            if count == len(operands):
                return True
            if word.startswith(("-", "+")):  # as in `cargo +nightly`
                following.add((count, "" if "=" in word or word in _UNVALUED or word[0] == "+" else word))
                continue
            if option:
                following.add((count, ""))
            if option not in _VALUED and _is(word, operands[count]):
                following.add((count + 1, ""))
        readings = following
    return any(operands[count:] in ([], ["$"]) for count, _ in readings)


def _is(word: str, pattern: str) -> bool:
    return any(word == each or (_is_wild(each) and fnmatchcase(word, each)) for each in pattern.split("|"))


def _is_wild(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or "[" in pattern
