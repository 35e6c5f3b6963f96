"""Tools, events and clients that phasegate does not know. It cannot judge them, so it must not pass them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from phasegate.events.errors import Error
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.text import one_line

_TOOL_KEYS = ("tool", "toolname")
_RESULT_KEYS = ("toolresponse", "toolresult", "tooloutput")
_TEXT_KEYS = (
    r"command(line)?|cmd|script|patch(text)?|diff|edits|(file)?text|contents?|(new|old)(str.*|text|source)"
)
_PATH_KEYS = r"(file|target|absolute|relative|notebook)?(path|file|filename)s?"
_READING = "read|view|get|list|ls|glob|grep|rg|search|find|fetch|lsp|worktree"
_ACTING = (
    "write|(multi)?edit|create|append|patch|replace|insert|save|delete|remove|move|rename|copy"
    "|(ba)?sh|(power)?shell|exec(ute)?|run|terminal"
)
_NOT_FILES = "todo.*|task|cron|team|plan|memory|agent|skill|message"
"""A tool with one of these words in its name keeps the client's own lists."""


def objection(event: str | None, payload: Json, is_known_event: bool) -> Error | None:
    """Why a call cannot be judged, if it could change files. Where the event is known, its tool is not."""
    if not _could_change_files(event, payload):
        return None
    cure = "A human can use a client that `phasegate init --help` lists, or take the hook out."
    if is_known_event:
        tool = one_line((tool_in(payload) or "")[:80])
        cause = f"the tool `{tool}` is unknown, and the workflow does not list it under `tools`"
        cure = "Use another tool, or have a human list this one there, or under `remote_tools`."
    elif event is not None:
        cause = f"the event `{one_line(event[:80])}` is unknown"
    else:
        keys = one_line(", ".join(list(payload)[:8])[:200])
        cause = f"its payload has an unknown shape, with no event and the keys {keys}"
    return Error(f"It could change files, but {cause}. {cure}")


def tool_in(payload: Json) -> str | None:
    names = (value for key, value in _fields(payload) if key in _TOOL_KEYS and isinstance(value, str))
    return next(names, None)


def words_in(name: str) -> set[str]:
    """Those of a tool's or an event's name, however they are joined."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def _could_change_files(event: str | None, payload: Json) -> bool:
    """Whether this may announce a call that writes or runs something."""
    if re.match("(?i)after|post", event or "") or _holds_a_result(payload):
        return False
    tool, keys = tool_in(payload), {key for key, _ in _fields(payload)}
    words = words_in(tool or event or "")
    has_path, has_text = _any(_PATH_KEYS, keys), _any(_TEXT_KEYS, keys)
    if tool and _any(_NOT_FILES, words) and not has_path:
        return False
    if _any(_ACTING, words):
        return bool(tool or has_path or has_text)
    return not _any(_READING, words) and (has_path or _any("command|cmd", keys) or (has_text and bool(tool)))


def _holds_a_result(payload: Json) -> bool:
    output = payload.get("output")
    has_output = isinstance(output, dict) and "output" in output
    return has_output or any(key in _RESULT_KEYS for key, _ in _fields(payload, depth=1))


def _fields(value: object, depth: int = 5) -> Iterator[tuple[str, object]]:
    """Every key, in small letters alone, with its value."""
    if depth and isinstance(value, list):
        for each in value:
            yield from _fields(each, depth - 1)
    elif depth and isinstance(value, dict):
        for key, each in value.items():
            yield re.sub("[^a-z]", "", key.lower()), each
            yield from _fields(each, depth - 1)


def _any(pattern: str, words: set[str]) -> bool:
    return any(re.fullmatch(pattern, word) for word in words)
