"""`init` and `uninstall`."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
from pathlib import Path

from events.errors import Error
from phasegate.setup import settings
from statemachine.journal.journal import Project
from statemachine.model.patterns import SETTINGS_FILES, WORKFLOW_FILE
from statemachine.model.shapes import Json
from statemachine.workflow import load
from statemachine.worktree import disk, roots

DEFAULT_PRESET = "plan-build"
SHIPPED = {
    ".claude/skills/phasegate/SKILL.md": "skills/phasegate/SKILL.md",
    ".claude/commands/phasegate/approve.md": "commands/approve.md",
    ".claude/commands/phasegate/reject.md": "commands/reject.md",
}
_NOTE = "installed.json"
"""For each file that `init` changed: what it held before and after, so that `uninstall` is exact."""
_IGNORE_HEADING = b"# phasegate's session file\n"


def init(root: str, preset: str | None, test: str | None, local: bool) -> Json:
    project, notices = Project(root), []
    is_drop_in = roots.roots_above(root) == [root] and not roots.is_initialised(root)
    existing = disk.read(project.path(WORKFLOW_FILE))
    offered = _preset(preset or (roots.DROP_IN_PRESET if is_drop_in else DEFAULT_PRESET), test)
    source = load.parse(offered if existing is None else existing)
    if existing is not None and (preset or test) and load.parse(offered) != source:
        notices.append(
            f"{WORKFLOW_FILE} exists, so it was kept as it is. Edit it, then run `phasegate adopt`."
        )

    # Everything is worked out before anything is written, so that a bad file changes nothing.
    name = SETTINGS_FILES[local]
    wanted = {
        WORKFLOW_FILE: offered if existing is None else existing,
        name: settings.with_hooks(name, disk.read(project.path(name)), list(source.get("tools", {}))),
        **{path: _shipped(path) for path in SHIPPED},
    }
    if "session_file" in source:
        wanted[".gitignore"] = _ignoring(disk.read(project.path(".gitignore")) or b"", source["session_file"])
    if is_drop_in:
        project.transact(lambda turn: None)  # what the session file says goes on record while it still counts

    files, note = {}, project.local.get(_NOTE) or {}
    project.make_home()
    for path, content in wanted.items():
        before = disk.read(project.path(path))
        files[path] = "unchanged" if before == content else "created" if before is None else "updated"
        if before != content:
            disk.write(project.path(path), content, durable=True)
            reinstalled = path in note and before is not None
            note[path] = (
                [note[path][0], None]
                if reinstalled
                else [None if before is None else before.hex(), content.hex()]
            )
    project.local.put(_NOTE, note)
    disk.write(project.path(roots.INITIALISED), b"")
    if is_drop_in:
        project.transact(lambda turn: None)  # leaves drop-in mode
    if not shutil.which("phasegate-hook"):
        notices.append(
            "`phasegate-hook` is not on PATH, so every write will be refused. Run `phasegate doctor`."
        )
    return {"root": root, "files": files, "notices": notices}


def uninstall(project: Project) -> Json:
    note, files, notices = project.local.get(_NOTE) or {}, {}, []
    planned: dict[str, bytes | None] = {}
    for path in (*SETTINGS_FILES, *SHIPPED, ".gitignore", WORKFLOW_FILE):
        content = disk.read(project.path(path))
        before, after = note.get(path, (None, None))
        if content is not None:
            untouched = content.hex() == after
            planned[path] = (
                (None if before is None else bytes.fromhex(before))
                if untouched
                else _taken_out(path, content)
            )
    for path, content in planned.items():
        if content is None:
            disk.remove(project.path(path))
            with contextlib.suppress(OSError):
                os.removedirs(os.path.dirname(project.path(path)))
            files[path] = "removed"
        elif content != disk.read(project.path(path)):
            disk.write(project.path(path), content, durable=True)
            files[path] = "updated"
        elif path in (*SHIPPED, WORKFLOW_FILE):
            files[path] = "kept"
            notices.append(
                f"{path} is not as `init` wrote it here, so it is kept. Delete it if you are done with it."
            )
    for path in (project.path(roots.INITIALISED), project.local.path(_NOTE)):
        disk.remove(path)
    return {
        "root": project.root,
        "files": files,
        "notices": [*notices, "The log and its records stay in .phasegate/."],
    }


def _taken_out(path: str, content: bytes) -> bytes | None:
    """A file that has changed since `init`, or that a teammate's `init` wrote, less our part."""
    if path in SETTINGS_FILES:
        return settings.without_hooks(path, content)
    if path == ".gitignore":
        return re.sub(re.escape(_IGNORE_HEADING[:-1]) + rb"\r?\n.*\n?", b"", content) or (
            None if content else b""
        )
    return None if path in SHIPPED and content == _shipped(path) else content


def _shipped(path: str) -> bytes:
    return Path(__file__).parent.joinpath(SHIPPED[path]).read_bytes()


def _preset(name: str, test: str | None) -> bytes:
    text = Path(load.PRESETS, f"{name}.yaml").read_text("utf-8")
    if test is None:
        return text.encode()
    if not test.strip():
        raise Error("--test needs a command, such as --test 'make test'.")
    spec = f"tests: {{command: {json.dumps(test, ensure_ascii=False)}}}"
    text = text.replace("# evidence:\n    #   tests:", "evidence:\n      tests:")
    return re.sub(r"tests: \{.*\}", lambda _: spec, text).encode()


def _ignoring(content: bytes, session_file: str) -> bytes:
    if session_file.encode() in (line.strip().lstrip(b"/") for line in content.splitlines()):
        return content
    return (
        content
        + (b"\n" if content and not content.endswith(b"\n") else b"")
        + _IGNORE_HEADING
        + f"/{session_file}\n".encode()
    )
