"""What every message is made with: other people's text made safe to show, and what its reader can do."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from phasegate.events.errors import StoreError

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import Workflow

# Controls, invisible characters, direction overrides, lone surrogates and tag characters.
INVISIBLE = (
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u2028-\u202e\u2060-\u206f"
    "\u3164\ud800-\udfff\ufeff\uffa0\ufff9-\ufffb\U000e0000-\U000e01ef]"
)


def visible(text: str) -> str:
    """The text with whatever a terminal would obey, or a reader would miss, spelled out."""
    if text.replace("\n", "").isprintable() and text.isascii():
        return text
    return re.sub(INVISIBLE, lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return visible(text).replace("\n", "\\n").replace("\t", "\\t")


def listed(items: Collection[str], most: int = 5) -> str:
    shown = ", ".join(one_line(item) for item in list(items)[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def quoted(word: str) -> str:
    """One shell word, safe both to paste and to print."""
    if word.isprintable() and visible(word) == word:
        return word if re.fullmatch(r"[\w@%+=:,./-]+", word) else "'" + word.replace("'", "'\\''") + "'"
    raw = word.encode("utf-8", "surrogateescape")
    return "$'" + "".join(chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in raw) + "'"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def did_you_mean(word: str, known: Collection[str]) -> str:
    if near := difflib.get_close_matches(word.lower(), list(known), n=1):
        return f"Did you mean {near[0]!r}?"
    return f"Choose from: {', '.join(known)}."


def for_a_human(advice: str) -> str:
    """What the agent is told to do, as the human would tell it to."""
    advice = re.sub(r"(?:stop, and )?ask (?:the|a) human to", "wait for you to", advice)
    return advice.replace("your turn", "its turn").replace("the human can", "you can")


_SLASH_COMMANDS = {
    **{
        name: name
        for name in ("approve", "reject", "override", "revoke", "accept", "undo", "finish", "review")
    },
    **{"abandon": "drop", "resume": "resume TASK", "skip": "small TASK"},
}
_IN_ANY_TERMINAL = ("reject", "revoke", "undo", "finish", "abandon")


class Audience:
    """What the client that a message goes to can do, so that no message names a way which is not there."""

    def __init__(self) -> None:
        self.has_chat = True  # it proves that a human typed, or answered its plan dialog, and wakes its agent
        self.shows_exit_codes = True  # to its hooks
        self.own_tree = ""  # how its agent gets a working tree of its own, if it can by itself
        self.client: str | None = None  # as people know it, if it is certain to be the one that calls
        self.may_review: Callable[[], bool] | None = None  # asks the server, if the log is on one

    @property
    def is_read_only(self) -> bool:
        """Whether the database would refuse a human's answer from here, as it does under an agent's role."""
        try:
            return bool(self.may_review and not self.may_review())
        except StoreError:
            return True

    def can_type(self, workflow: Workflow) -> bool:
        """Whether the human can answer in this chat."""
        return self.has_chat and "chat" in workflow["approvals"] and not self.is_read_only

    def takes_terminal(self, workflow: Workflow) -> bool:
        return not {"terminal", "signed"}.isdisjoint(workflow["approvals"])

    def command(self, workflow: Workflow, words: str, in_terminal: bool = False) -> str:
        """A human's command, given as for a terminal, in a channel that takes it: their own, if that does."""
        action, _, rest = words.partition(" ")
        is_free = action in _IN_ANY_TERMINAL
        must_type = not (is_free or self.takes_terminal(workflow)) and "chat" in workflow["approvals"]
        if action in _SLASH_COMMANDS and (must_type or (self.can_type(workflow) and not in_terminal)):
            rest = "" if " " in _SLASH_COMMANDS[action] else re.sub("-m |--all", "", rest)
            return f"/phasegate:{_SLASH_COMMANDS[action]} {rest}".rstrip()
        needs_key = (
            not is_free and "signed" in workflow["approvals"] and "terminal" not in workflow["approvals"]
        )
        return f"phasegate {words}{' --key FILE' * needs_key}"

    def way(self, workflow: Workflow, words: str, in_terminal: bool = False) -> str:
        return to_use(self.command(workflow, words, in_terminal))


def backticks(text: str, least: int) -> str:
    """A run that is longer than any in the text."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def fenced(lines: list[str], language: str, indent: str = "") -> str:
    """For Markdown, in which they stay text."""
    fence = backticks("\n".join(lines), 3)
    return "".join(f"{indent}{line}\n" for line in (fence + language, *lines, fence))


def to_use(command: str) -> str:
    return f"type {command}" if command.startswith("/") else f"run `{command}`"


AUDIENCE = Audience()
"""Set as a project is opened, and as its log is."""
