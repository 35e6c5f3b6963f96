"""The allow rules that spare the human a prompt for phasegate's own commands."""

from __future__ import annotations

from collections.abc import Iterable

from events.errors import Error
from hooks.hosts.claude_settings import our_hooks
from hooks.hosts.needs import FREE_COMMANDS
from statemachine.model.shapes import Json


def rules(commands: Iterable[str] = FREE_COMMANDS) -> list[str]:
    return [f"Bash(phasegate {command}:*)" for command in commands]


def allowed(settings: Json) -> list[object]:
    permissions = settings.get("permissions")
    found = permissions.get("allow") if isinstance(permissions, dict) else None
    return found if isinstance(found, list) else []


def with_rules(name: str, settings: Json, commands: Iterable[str]) -> Json:
    if not (new := [rule for rule in rules(commands) if rule not in allowed(settings)]):
        return settings
    permissions = settings.get("permissions", {})
    if not isinstance(permissions, dict) or not isinstance(permissions.get("allow", []), list):
        raise Error(
            f"In {name}, `permissions.allow` is not a list. Fix it, then try again. Nothing was changed."
        )
    return {**settings, "permissions": {**permissions, "allow": [*allowed(settings), *new]}}


def without_rules(settings: Json, users_own: list[str]) -> Json:
    kept = [rule for rule in allowed(settings) if rule in users_own or rule not in rules()]
    if kept == allowed(settings):
        return settings
    permissions = {**settings["permissions"], "allow": kept}
    if not kept:
        del permissions["allow"]
    return {
        key: permissions if key == "permissions" else value
        for key, value in settings.items()
        if permissions or key != "permissions"
    }


def users_own(settings: Json) -> list[str]:
    """The rules like ours that no `init` wrote, as far as the file shows.

    `init` writes its rules together with the Stop hook, in one run and in one order.
    """
    order = rules()
    runs: list[list[str]] = [[]]
    for rule in map(str, allowed(settings)):
        if rule not in order or (runs[-1] and order.index(rule) <= order.index(runs[-1][-1])):
            runs.append([])
        if rule in order:
            runs[-1].append(rule)
    has_ours = any(event == "Stop" for event, _, _ in our_hooks(settings))
    ours = max(reversed(runs), key=len) if has_ours else []
    return [rule for run in runs for rule in run if rule not in ours]
