"""Reading a settings file in JSON, and writing it back as its owner keeps it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from contextlib import suppress

from phasegate.events.errors import Error
from phasegate.statemachine.shapes import Json

_STRING = r'"(?:[^"\\]|\\.)*+"'
_STRING_OR_COMMENT = re.compile(rf"(?s){_STRING}|(//[^\r\n]*|/\*.*?\*/)")


def parsed(
    name: str, content: bytes | None, hooks_in: Callable[[Json], object], with_comments: bool = False
) -> Json:
    """It has the wrong shape if `hooks_in` stumbles over it."""
    try:
        text = _blanked(content.decode("utf-8-sig")) if content and with_comments else content or b""
        settings = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise Error(
            f"{name} is not valid JSON ({error}). Fix it, then try again. Nothing was changed."
        ) from None
    if isinstance(settings, dict):
        with suppress(AttributeError, TypeError):
            hooks_in(settings)
            return settings
    raise Error(f"{name} does not have the shape of a settings file. Fix it, then try again.")


def leniently(content: bytes | None) -> Json | None:
    """An object as an editor reads it, with comments and trailing commas. None if it is not one."""
    text = _blanked((content or b"").decode("utf-8-sig", "replace"))
    text = re.sub(rf"({_STRING})|,(?=\s*+[\]}}])", r"\1", text)
    try:
        found = json.loads(text.strip() or "{}")
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def written(settings: Json, like: bytes | None) -> bytes:
    return _with_ends_of(like, json.dumps(settings, indent=_indent(like), ensure_ascii=False) + "\n")


def has_comments(content: bytes | None) -> bool:
    return _blanked(text := (content or b"").decode("utf-8-sig", "replace")) != text


def with_member(name: str, content: bytes, key: str, value: object) -> bytes:
    """A file with comments, in which only this member is changed, or taken out for None."""
    text = content.decode("utf-8-sig")
    text += "" if _blanked(text).strip() else "\n{\n}\n"
    plain, indent = _blanked(text), _indent(content)
    members = _members(plain)
    member = json.dumps({key: value}, indent=indent, ensure_ascii=False)[2:-2]
    if key not in members:
        at = plain.index("{") + 1
        new = "" if value is None else f"\n{member}{',' * bool(members)}"
        return text[:at].encode() + _with_ends_of(content, new) + text[at:].encode()
    start, end = members[key]
    if text[start:end] != plain[start:end]:
        raise Error(f"{name} has a comment inside `{key}`, which would be lost. Move it out, then try again.")
    if value is not None:
        return text[:start].encode() + _with_ends_of(content, member.lstrip()) + text[end:].encode()
    before, after = text[:start], text[end:]
    if following := re.match(r"\s*,", plain[end:]):
        after = after[: following.end() - 1] + after[following.end() :]
    elif (comma := len(plain[:start].rstrip()) - 1) and plain[comma] == ",":
        before = before[:comma] + before[comma + 1 :]
    if re.match(r"\r?\n", after):  # its line would be left empty
        before = re.sub(r"\r?\n[ \t]*\Z", "", before)
    return (before + after).encode()


def _members(plain: str) -> dict[str, tuple[int, int]]:
    """Where each of an object's members begins and ends."""
    found, decoder, at = {}, json.JSONDecoder(), plain.index("{")
    while (start := plain.find('"', at)) >= 0:
        key, at = decoder.raw_decode(plain, start)
        value = len(plain) - len(plain[plain.index(":", at) + 1 :].lstrip())
        at = decoder.raw_decode(plain, value)[1]
        found[key] = start, at
    return found


def _blanked(text: str) -> str:
    """With spaces for its comments, so that all else keeps its place."""
    return _STRING_OR_COMMENT.sub(lambda found: re.sub(r"\S", " ", found[1]) if found[1] else found[0], text)


def _indent(like: bytes | None) -> str:
    indent = re.search(rb'\n([ \t]+)"', like or b"")
    return indent[1].decode() if indent else "  "


def _with_ends_of(like: bytes | None, text: str) -> bytes:
    end = "\r\n" if b"\r\n" in (like or b"") else "\n"
    return text.replace("\n", end).encode("utf-8", "backslashreplace")
