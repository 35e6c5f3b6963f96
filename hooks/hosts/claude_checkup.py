"""Whether Claude Code's hooks are live, found by playing the client."""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from hooks.hosts import claude_settings, claude_setup
from statemachine.model.patterns import WORKFLOW_FILE
from statemachine.model.shapes import Json
from statemachine.workflow.on_disk import STORE_VARIABLE
from statemachine.worktree import disk

if TYPE_CHECKING:
    from hooks.hosts.host import Finding

_PROBE_WORKFLOW = "{version: 1, checkpoints: {probe: {}}, gates: [{write: /gated, needs: probe}]}"
_REINSTALL = "Run `phasegate init`, which puts the hooks back and keeps all else."
_SUBFOLDER = "This is a subfolder of the project. A client started in a subfolder loads no project hooks."


def examine(root: str, folder: str, tools: list[str]) -> Iterator[Finding]:
    """`tools` are those that the gate must hear of."""
    paths = [claude_settings.user_file(), *(os.path.join(root, name) for name in claude_settings.FILES)]
    files = {path: claude_setup.parsed(path, disk.read(path)) for path in paths}
    plugins = {name: on for each in files.values() for name, on in claude_settings.our_plugins(each).items()}
    yield from _hooks(root, files, any(plugins.values()), tools)
    if folder != root and not any(plugins.values()):
        yield "warning", _SUBFOLDER, f"Start the client in {root}, or install the plugin."


def _hooks(root: str, files: dict[str, Json], has_plugin: bool, tools: list[str]) -> Iterator[Finding]:
    hooks = []
    for path, settings in files.items():
        hooks += claude_settings.our_hooks(settings)
        if settings.get("disableAllHooks"):
            yield "fault", f"Hooks are disabled by {path}.", "Remove `disableAllHooks` from that file."
    shipped = claude_settings.our_hooks(json.loads(Path(claude_settings.HOOKS_FILE).read_bytes()))
    hooks += shipped if has_plugin else []
    if not hooks:
        yield "fault", "No settings file installs the hooks, and the plugin is not enabled.", _REINSTALL
        return
    if missing := sorted({event for event, _, _ in shipped} - {event for event, _, _ in hooks}):
        yield "fault", f"No hook is installed for {', '.join(missing)}.", _REINSTALL
    gates = [(matcher, hook) for event, matcher, hook in hooks if event == "PreToolUse"]
    for tool in tools:
        if gates and not any(matcher in ("", "*") or re.search(matcher, tool) for matcher, _ in gates):
            yield "fault", f"The gate's matcher misses the tool {tool}.", _REINSTALL
    for command in {hook["command"] for _, hook in gates}:
        yield _probe(root, command)


def _probe(root: str, command: str) -> Finding:
    """Send the installed command a gated and an ungated write, in a scratch project so that our log stays clean."""
    replies = []
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, WORKFLOW_FILE).write_text(_PROBE_WORKFLOW, "utf-8")
        env = {**os.environ, "CLAUDE_PROJECT_DIR": root}
        env.pop(STORE_VARIABLE, None)
        for name in ("gated", "free"):
            feed = json.dumps(write_payload(scratch, name)).encode()
            try:
                done = subprocess.run(
                    command, shell=True, input=feed, capture_output=True, env=env, cwd=root, timeout=5
                )
            except subprocess.TimeoutExpired:
                return (
                    "fault",
                    "The hook took over 5 s, after which the client lets a write through.",
                    _REINSTALL,
                )
            replies.append((done.returncode, bool(denial_in(done.stdout))))
    if replies == [(0, True), (0, False)]:
        return "ok", "The gate is live: the installed hook refused a gated write and let another pass.", None
    said = done.stderr.decode(errors="replace").strip()[-300:]
    return "fault", f"The installed hook did not answer a test write rightly. {said}".strip(), _REINSTALL


def write_payload(cwd: str, name: str) -> Json:
    given = {"file_path": os.path.join(cwd, name), "content": ""}
    return {"hook_event_name": "PreToolUse", "cwd": cwd, "tool_name": "Write", "tool_input": given}


def denial_in(output: bytes) -> str | None:
    try:
        specific = json.loads(output)["hookSpecificOutput"]
        return str(specific["permissionDecisionReason"]) if specific["permissionDecision"] == "deny" else None
    except (ValueError, KeyError, TypeError):
        return None
