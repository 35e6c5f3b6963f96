"""`doctor`: each thing that could leave the gate dead or wrong, with its cure."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from events.errors import Error, NewerLogError, StoreError
from events.sqlite import REPAIR
from hooks.hosts import claude_code, claude_settings
from phasegate.setup import settings
from statemachine.actions import upkeep
from statemachine.journal import verifying
from statemachine.journal.journal import Project
from statemachine.model.patterns import SETTINGS_FILES, WORKFLOW_FILE
from statemachine.model.shapes import Json, Workflow
from statemachine.wording.text import counted
from statemachine.worktree import disk

_PROBE_WORKFLOW = "{version: 1, checkpoints: {probe: {}}, gates: [{write: /gated, needs: probe}]}"
_REINSTALL = "Run `phasegate init`, which puts the hooks back and keeps all else."


def examine(project: Project, folder: str) -> list[Json]:
    findings = []
    for check in (_log, _workflow, _hooks):
        try:
            findings += list(check(project))
        except (Error, OSError) as error:
            findings.append(_finding("fault", str(error)))
    if folder != project.root and not any(_plugins(project)):
        said = "This is a subfolder of the project. A client started in a subfolder loads no project hooks."
        findings.append(
            _finding("warning", said, f"Start the client in {project.root}, or install the plugin.")
        )
    return list({each["finding"]: each for each in findings}.values())


def is_damaged(project: Project) -> bool:
    """A locked, read-only or newer store is not: it needs no repair."""
    try:
        return bool(project.state()["log"]) and not verifying.verify_log(project)["verified"]
    except NewerLogError:
        raise
    except StoreError as error:
        if REPAIR not in str(error):
            raise
        return True


def _log(project: Project) -> Iterator[Json]:
    if not project.state()["log"]:
        yield _finding("ok", "The log is empty. It will adopt the workflow on first use.")
    elif error := (result := verifying.verify_log(project))["error"]:
        yield _finding("fault", f"The log fails at event {error['seq']}: {error['why']}.", REPAIR)
    else:
        yield _finding("ok", f"The log verifies: {counted(result['events'], 'event')}.")


def _workflow(project: Project) -> Iterator[Json]:
    state = project.state()
    workflow = state["workflow"] if state["log"] else upkeep.workflow_on_disk(project)
    if difference := upkeep.workflow_difference(project, state):
        yield _finding("fault", difference)
    else:
        yield _finding("ok", f"The workflow is valid: {counted(len(workflow['checkpoints']), 'checkpoint')}.")
    lists = [gate["patterns"] for gate in workflow["gates"]] + [
        c["covers"][0] for c in workflow["checkpoints"].values()
    ]
    for text, pattern in {
        each["text"]: each for patterns in lists for each in patterns if each["include"]
    }.items():
        if not project.tree.changes(None, workflow, [[pattern]], thorough=False):
            cure = f"Fine if the work will create it. Otherwise correct {WORKFLOW_FILE} and run `phasegate adopt`."
            yield _finding("warning", f"The pattern {text} matches nothing.", cure)


def _hooks(project: Project) -> Iterator[Json]:
    if not shutil.which("phasegate-hook"):
        cure = "Install it with uv or pipx, then run `uv tool update-shell` or `pipx ensurepath`."
        yield _finding("fault", "`phasegate-hook` is not on PATH, so the client refuses every write.", cure)
    hooks = []
    for path, found in _settings(project).items():
        hooks += claude_settings.our_hooks(found)
        if found.get("disableAllHooks"):
            yield _finding(
                "fault", f"Hooks are disabled by {path}.", "Remove `disableAllHooks` from that file."
            )
    shipped = claude_settings.our_hooks(json.loads(Path(claude_settings.HOOKS_FILE).read_bytes()))
    hooks += shipped if any(_plugins(project)) else []
    if not hooks:
        yield _finding(
            "fault", "No settings file installs the hooks, and the plugin is not enabled.", _REINSTALL
        )
        return
    if missing := sorted({event for event, _, _ in shipped} - {event for event, _, _ in hooks}):
        yield _finding("fault", f"No hook is installed for {', '.join(missing)}.", _REINSTALL)
    gates = [(matcher, hook) for event, matcher, hook in hooks if claude_code.MOMENTS.get(event) == "before"]
    for tool in (*claude_code.FILE_TOOLS, "Bash", *_named_tools(project.known_workflow())):
        if gates and not any(matcher in ("", "*") or re.search(matcher, tool) for matcher, _ in gates):
            yield _finding("fault", f"The gate's matcher misses the tool {tool}.", _REINSTALL)
    for command in {hook["command"] for _, hook in gates}:
        yield _probe(project, command)


def _probe(project: Project, command: str) -> Json:
    """Send the installed command a gated and an ungated write, in a scratch project so that our log stays clean."""
    replies = []
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, WORKFLOW_FILE).write_text(_PROBE_WORKFLOW, "utf-8")
        env = {**os.environ, **claude_code.environment(project.root)}
        env.pop("PHASEGATE_STORE", None)
        for name in ("gated", "free"):
            payload = json.dumps(claude_code.write_payload(scratch, name)).encode()
            try:
                done = subprocess.run(
                    command,
                    shell=True,
                    input=payload,
                    capture_output=True,
                    env=env,
                    cwd=project.root,
                    timeout=5,
                )
            except subprocess.TimeoutExpired:
                return _finding(
                    "fault",
                    "The hook took over 5 s, after which the client lets a write through.",
                    _REINSTALL,
                )
            replies.append((done.returncode, bool(claude_code.denial_in(done.stdout))))
    if replies == [(0, True), (0, False)]:
        return _finding(
            "ok", "The gate is live: the installed hook refused a gated write and let another pass."
        )
    said = done.stderr.decode(errors="replace").strip()[-300:]
    return _finding(
        "fault", f"The installed hook did not answer a test write rightly. {said}".strip(), _REINSTALL
    )


def _named_tools(workflow: Workflow) -> list[str]:
    return list(workflow["source"].get("tools", {}))


def _settings(project: Project) -> dict[str, Json]:
    paths = [claude_settings.user_file(), *map(project.path, SETTINGS_FILES)]
    return {path: settings.parsed(path, disk.read(path)) for path in paths}


def _plugins(project: Project) -> list[bool]:
    parts = (
        claude_settings.guarded_part(disk.read(p))
        for p in (claude_settings.user_file(), *map(project.path, SETTINGS_FILES))
    )
    return list({name: on for part in parts if part for name, on in part["plugins"].items()}.values())


def _finding(level: str, finding: str, cure: str | None = None) -> Json:
    return {"level": level, "finding": finding, "cure": cure}
