"""Merging our hooks into a Claude Code settings file, and taking them out again."""

from __future__ import annotations

import json
import re
from pathlib import Path

from events.errors import Error
from hooks.hosts.claude_settings import HOOKS_FILE, our_hooks
from statemachine.model.shapes import Json


def parsed(name: str, content: bytes | None) -> Json:
    try:
        settings: Json = json.loads(content) if content and content.strip() else {}
        our_hooks(settings)
    except ValueError as error:
        raise Error(
            f"{name} is not valid JSON ({error}). Fix it, then try again. Nothing was changed."
        ) from None
    except (AttributeError, TypeError):
        raise Error(f"{name} does not have the shape of a settings file. Fix it, then try again.") from None
    return settings


def with_hooks(name: str, content: bytes | None, tools: list[str]) -> bytes:
    """`tools` are those that the workflow names, which the hook must hear of too."""
    before, wanted = parsed(name, content), json.loads(Path(HOOKS_FILE).read_bytes())["hooks"]
    extra = "".join(
        f"|{re.escape(tool).replace(re.escape('*'), '.*')}" for tool in tools if not tool.startswith("mcp__")
    )
    group = wanted["PreToolUse"][0]
    group["matcher"] = group["matcher"].replace(")$", f"{extra})$")
    if content and _in_any_order(our_hooks(before)) == _in_any_order(our_hooks({"hooks": wanted})):
        return content
    settings = _without(before)
    for event, groups in wanted.items():
        settings.setdefault("hooks", {}).setdefault(event, []).extend(groups)
    return _written(settings, content)


def without_hooks(name: str, content: bytes) -> bytes | None:
    """None if nothing else is left."""
    before = parsed(name, content)
    settings = _without(before)
    return content if settings == before else _written(settings, content) if settings else None


def _without(settings: Json) -> Json:
    events = {}
    for event, groups in settings.get("hooks", {}).items():
        kept = []
        for group in groups:
            others = [
                hook for hook in group.get("hooks", []) if "phasegate-hook" not in str(hook.get("command"))
            ]
            if others == group.get("hooks", []):
                kept.append(group)
            elif others:
                kept.append({**group, "hooks": others})
        if kept or not groups:
            events[event] = kept
    if events or not settings.get("hooks", True):
        return {**settings, "hooks": events}
    return {key: value for key, value in settings.items() if key != "hooks"}


def _in_any_order(hooks: list[tuple[str, str, Json]]) -> list[str]:
    return sorted(
        json.dumps(each, sort_keys=True) for each in hooks if "phasegate-hook" in each[2]["command"]
    )


def _written(settings: Json, like: bytes | None) -> bytes:
    indent = re.search(rb'\n([ \t]+)"', like or b"")
    text = json.dumps(settings, indent=indent[1].decode() if indent else 2, ensure_ascii=False) + "\n"
    return text.replace("\n", "\r\n" if b"\r\n" in (like or b"") else "\n").encode(
        "utf-8", "backslashreplace"
    )
