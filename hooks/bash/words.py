"""The shell's expansions: quotes, variables, braces, tildes and globs."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from tree_sitter import Node

from phasegate.hooks.bash.syntax import text_of
from phasegate.statemachine import system

UNKNOWN = "\0"
"""Stands in a word for a part that only running the command would tell."""
MOST_WORDS = 5000
MOST_VALUE = 64 * 1024

_ANSI_C = {"n": "\n", "t": "\t", "r": "\r", "e": "\x1b"}


class Glob(str):
    """A word with wildcards. They are matched only when someone asks, as most commands merely read."""

    pattern: str


class Expander:
    """Works on text in which a backslash marks each character that is to be taken literally."""

    def __init__(self, variable: Callable[[str], str | None], substitute: Callable[[Node], str]) -> None:
        self.variable = variable
        self.substitute = substitute

    def words(self, node: Node) -> list[str]:
        found = []
        for text in _braces(self._marked(node)):
            if text == "~" or text.startswith("~/"):
                text = self._home() + text[1:]
            fields = re.findall(r"(?:\\.|[^\s\\])+", text, re.S)
            found += [_word(field) for field in fields] or ([] if node.type.endswith("expansion") else [""])
        return found

    def value(self, node: Node | None) -> str:
        """As on the right of an assignment: one string, with no splitting and no globs."""
        text = self._marked(node) if node else ""
        if text.startswith("~/"):
            text = self._home() + text[1:]
        return _plain(text) if len(text) < MOST_VALUE else UNKNOWN

    def _home(self) -> str:
        return _literal(system.slashed(self.variable("HOME") or self.variable("USERPROFILE") or UNKNOWN))

    def _marked(self, node: Node) -> str:
        kind, text = node.type, text_of(node)
        if kind in ("concatenation", "command_name", "translated_string"):
            return "".join(self._marked(child) for child in node.children)
        if kind == "raw_string":
            return _literal(text[1:-1])
        if kind == "ansi_c_string":
            return _literal(unescaped(text[2:-1]))
        if kind == "string":
            return self._quoted(node)
        if kind == "array":
            return " ".join(self._marked(child) for child in node.named_children)
        if kind in ("simple_expansion", "expansion", "command_substitution", "process_substitution"):
            return re.sub(r"[\\{}~]", r"\\\g<0>", self._expansion(node))
        return UNKNOWN if kind == "arithmetic_expansion" else text

    def _quoted(self, node: Node) -> str:
        source, at, pieces = node.text or b"", 1, []
        for child in [*(c for c in node.named_children if c.type != "string_content"), None]:
            end = child.start_byte - node.start_byte if child else len(source) - 1
            between = source[at:end].decode(errors="replace")
            pieces.append(_literal(re.sub(r'\\([$`"\\])', r"\1", between)))
            if child:
                spelled = text_of(child)
                value = UNKNOWN if child.type == "arithmetic_expansion" else self._expansion(child)
                pieces.append(_literal(spelled[: len(spelled) - len(spelled.lstrip())]))
                is_list = spelled.endswith(("@", "[@]}"))  # which is split into words even here
                pieces.append(value.replace("\\", "\\\\") if is_list else _literal(value))
                at = child.end_byte - node.start_byte
        return "".join(pieces)

    def _expansion(self, node: Node) -> str:
        if node.type.endswith("substitution"):
            return self.substitute(node)
        match = re.fullmatch(r"\s*\$\{?(\w+|[@*])(?:\[@])?(?:(:?-|%%?|##?)([^$`\"'\\]*?))?\}?", text_of(node))
        if not match:
            for child in node.named_children:
                self._marked(child)  # for the commands that it may hold
            return UNKNOWN
        name, operator, operand = match.groups()
        value = self.variable(name)
        if operator in ("-", ":-"):
            return value or operand
        if value is None:
            return UNKNOWN
        if not operator:
            return value
        if UNKNOWN in value or len(value) > 4096:
            return UNKNOWN
        ends = range(len(value) + 1)
        for at in ends if operator in ("#", "%%") else reversed(ends):
            dropped, kept = (value[:at], value[at:]) if "#" in operator else (value[at:], value[:at])
            if fnmatchcase(dropped, operand):
                return kept
        return value


def unescaped(text: str) -> str:
    """With backslash escapes read as `$'…'` and `printf` read them."""

    def one(match: re.Match[str]) -> str:
        code = match[1]
        if code[0] in "01234567" or len(code) > 1:
            number = int(code[1:], 16) if code[0] == "x" else int(code, 8) % 256
            return chr(number if number < 128 else 0xDC00 + number)
        return _ANSI_C.get(code, code)

    read = re.sub(r"\\(x[0-9a-fA-F]{2}|[0-7]{1,3}|.)", one, text)
    return os.fsdecode(read.encode("utf-8", "surrogateescape"))


def paths(word: str, folder: str | None) -> list[str]:
    """The absolute paths that a word names, as far as they can be known. `..` and links stay as spelled."""
    if not word or UNKNOWN in word or (folder is None and not os.path.isabs(system.native(word))):
        return []
    literal = system.located(word, folder or "")
    if not isinstance(word, Glob):
        return [literal]
    drive, pattern = os.path.splitdrive(system.native(word.pattern))
    found = [f"{drive}/" if pattern.startswith("/") else folder or ""]
    for segment in filter(None, pattern.split("/")):
        found = [path for parent in found for path in _matches(parent, segment)][:MOST_WORDS]
    return [path for path in found if os.path.lexists(path)] or [literal]


def folder_named(word: str, cwd: str | None) -> str | None:
    """Where a `cd` to this word leads, if that can be known."""
    return next(map(os.path.normpath, paths(word, cwd)), None)


def _matches(folder: str, segment: str) -> list[str]:
    if not isinstance(_word(segment), Glob):
        return [os.path.join(folder, _plain(segment))]
    pattern = re.sub(r"\\(.)", lambda m: f"[{m[1]}]" if m[1] in "*?[" else m[1], segment.replace("[^", "[!"))
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return []
    shown = (name for name in names if not name.startswith(".") or pattern.startswith("."))
    return [os.path.join(folder, name) for name in shown if fnmatchcase(name, pattern)]


def _braces(text: str) -> list[str]:
    done: list[str] = []
    waiting = [text]
    while waiting:
        text = waiting.pop()
        groups = re.finditer(r"\\.|\{((?:\\.|[^{}\\])*)\}", text, re.S) if "{" in text else ()
        for group in groups:
            if len(choices := _choices(group[1] or "")) > 1:
                break
        else:
            done.append(text)
            continue
        if (len(done) + len(waiting) + len(choices)) * (len(text) // 100 + 1) > MOST_WORDS:
            return [*done, UNKNOWN]
        waiting += [text[: group.start()] + choice + text[group.end() :] for choice in reversed(choices)]
    return list(dict.fromkeys(done))


def _choices(inside: str) -> list[str]:
    if span := re.fullmatch(r"(\d{1,9})\.\.(\d{1,9})", inside):
        low, high = sorted(map(int, span.groups()))
        width = len(span[1]) if span[1].startswith("0") else 0
        return [f"{number:0{width}}" for number in range(low, min(high, low + 999) + 1)]
    return re.findall(r"((?:\\.|[^,\\])*),", f"{inside},", re.S)


def _word(marked: str) -> str:
    if not re.search(r"[*?]|\[.+]", re.sub(r"\\.", "_", marked, flags=re.S)):
        return _plain(marked)
    word = Glob(_plain(marked))
    word.pattern = marked
    return word


def _literal(text: str) -> str:
    return re.sub(r"[\s\\*?\[\]{},~]", r"\\\g<0>", text)


def _plain(marked: str) -> str:
    return re.sub(r"\\(.)", r"\1", marked, flags=re.S) if "\\" in marked else marked
