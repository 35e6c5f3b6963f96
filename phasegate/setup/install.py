"""`init` and `uninstall`."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
from pathlib import Path

from events.errors import Error
from hooks import hosts
from statemachine.actions.project import Project
from statemachine.mistaber import drop_in
from statemachine.model.patterns import WORKFLOW_FILE
from statemachine.model.shapes import Json
from statemachine.projects import open_project, roots_above
from statemachine.workflow import load
from statemachine.worktree import disk, roots

DEFAULT_PRESET = "plan-build"
_NOTE = "installed.json"
"""For each file that `init` changed: what it held before and after, so that `uninstall` is exact."""
_IGNORE_HEADING = b"# phasegate's session file\n"


def init(root: str, preset: str | None, test: str | None, local: bool) -> Json:
    project, notices = open_project(root), []
    is_drop_in = roots_above(root) == [root] and not roots.is_initialised(root)
    existing = disk.read(project.home.path(WORKFLOW_FILE))
    offered = _preset(preset or (drop_in.PRESET if is_drop_in else DEFAULT_PRESET), test)
    source = load.parse(offered if existing is None else existing)
    if existing is not None and (preset or test) and load.parse(offered) != source:
        notices.append(
            f"{WORKFLOW_FILE} exists, so it was kept as it is. Edit it, then run `phasegate adopt`."
        )

    # Everything is worked out before anything is written, so that a bad file changes nothing.
    wanted = {WORKFLOW_FILE: offered if existing is None else existing}
    for host in hosts.used_in(root):
        wanted |= host.with_hooks(root, list(source.get("tools", {})), local)
        wanted |= {path: _shipped(name) for path, name in host.shipped.items()}
    if "session_file" in source:
        wanted[".gitignore"] = _ignoring(
            disk.read(project.home.path(".gitignore")) or b"", source["session_file"]
        )
    if is_drop_in:
        project.transact(
            lambda tx, checkout: None
        )  # what the session file says goes on record while it still counts

    files, note = {}, project.home.local.get(_NOTE) or {}
    project.home.make()
    for path, content in wanted.items():
        before = disk.read(project.home.path(path))
        files[path] = "unchanged" if before == content else "created" if before is None else "updated"
        if before != content:
            disk.write(project.home.path(path), content, durable=True)
            reinstalled = path in note and before is not None
            note[path] = (
                [note[path][0], None]
                if reinstalled
                else [None if before is None else before.hex(), content.hex()]
            )
    project.home.local.put(_NOTE, note)
    disk.write(project.home.path(roots.INITIALISED), b"")
    if is_drop_in:
        project.transact(lambda tx, checkout: None)  # leaves drop-in mode
    if not shutil.which("phasegate-hook"):
        notices.append(
            "`phasegate-hook` is not on PATH, so every write will be refused. Run `phasegate doctor`."
        )
    return {"root": root, "files": files, "notices": notices}


def uninstall(project: Project) -> Json:
    note, files, notices = project.home.local.get(_NOTE) or {}, {}, []
    planned: dict[str, bytes | None] = {}
    settings = [name for host in hosts.every() for name in host.settings_files]
    shipped = [name for host in hosts.every() for name in host.shipped]
    for path in (*settings, *shipped, ".gitignore", WORKFLOW_FILE):
        content = disk.read(project.home.path(path))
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
            disk.remove(project.home.path(path))
            with contextlib.suppress(OSError):
                os.removedirs(os.path.dirname(project.home.path(path)))
            files[path] = "removed"
        elif content != disk.read(project.home.path(path)):
            disk.write(project.home.path(path), content, durable=True)
            files[path] = "updated"
        elif path in (*shipped, WORKFLOW_FILE):
            files[path] = "kept"
            notices.append(
                f"{path} is not as `init` wrote it here, so it is kept. Delete it if you are done with it."
            )
    for path in (project.home.path(roots.INITIALISED), project.home.local.path(_NOTE)):
        disk.remove(path)
    return {
        "root": project.root,
        "files": files,
        "notices": [*notices, "The log and its records stay in .phasegate/."],
    }


def _taken_out(path: str, content: bytes) -> bytes | None:
    """A file that has changed since `init`, or that a teammate's `init` wrote, less our part."""
    for host in hosts.every():
        if path in host.settings_files:
            return host.without_hooks(path, content)
        if path in host.shipped and content == _shipped(host.shipped[path]):
            return None
    if path == ".gitignore":
        return re.sub(re.escape(_IGNORE_HEADING[:-1]) + rb"\r?\n.*\n?", b"", content) or (
            None if content else b""
        )
    return content


def _shipped(name: str) -> bytes:
    return Path(__file__).parent.joinpath(name).read_bytes()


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
