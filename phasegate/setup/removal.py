"""`uninstall`: taking out what `init` put in, and nothing of the user's."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Sequence

from phasegate.hooks import hosts
from phasegate.setup import in_git
from phasegate.setup.excludes import Excludes
from phasegate.setup.install import ALL_IGNORED, FILES_NOTE, IGNORE_HEADING, RULES_NOTE, is_shipped
from phasegate.statemachine import disk
from phasegate.statemachine.git import head, litter
from phasegate.statemachine.home import IGNORE_FILE, INITIALISED
from phasegate.statemachine.patterns import ATTRIBUTES, WORKFLOW_FILE
from phasegate.statemachine.project import Project
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.store.location import Repository


def uninstall(project: Project) -> Json:
    home, excludes = project.home, Excludes.of(project.root)
    paths = [name for host in hosts.every() for name in host.settings_files]
    paths += [name for host in hosts.every() for name in host.shipped]
    files, notices = _take_out(project, [*paths, ".gitignore", ATTRIBUTES, WORKFLOW_FILE])
    if excludes and excludes.is_private:  # the log outlasts our rules in git's exclude file
        disk.write(home.path(IGNORE_FILE), ALL_IGNORED)
    if excludes and excludes.remove():
        files[disk.way_to(excludes.path, project.root)] = "updated"
    for path in (home.path(INITIALISED), home.local.path(FILES_NOTE), home.local.path(RULES_NOTE)):
        disk.remove(path)
    Repository(project.root).forget()
    notices += in_git.uninstall(project)
    others = [root for root in in_git.projects(project) if root != project.root]
    if head.git_top(project.root) not in map(head.git_top, others):
        home.show_to_packagers(is_last=not others)
    notices.append(
        "The log and its records stay in .phasegate/. Move that away before you package this folder."
    )
    return {"root": project.root, "files": files, "notices": notices}


def leave_hosts(project: Project, names: Sequence[str]) -> Json:
    """The project stays gated for the others."""
    staying = [
        host for host in hosts.every() if host.name not in names and host.setup.is_hooked(project.root)
    ]
    needed = [os.path.realpath(project.home.path(name)) for host in staying for name in host.shipped]
    paths = [name for host in map(hosts.named, names) for name in (*host.settings_files, *host.shipped)]
    spent = [path for path in paths if os.path.realpath(project.home.path(path)) not in needed]
    files, notices = _take_out(project, spent)
    litter.note_as_set_up(project.home, list(files))
    if not staying:
        notices.append("No client is gated here now. `phasegate uninstall` takes out the rest.")
    return {"root": project.root, "files": files, "notices": notices}


def _take_out(project: Project, paths: list[str]) -> tuple[dict[str, str], list[str]]:
    """What became of each file, and what to say of those that are kept."""
    home, files, notices = project.home, {}, []
    note, rules = (home.local.get(name) or {} for name in (FILES_NOTE, RULES_NOTE))
    planned: dict[str, bytes | None] = {}
    shipped = [name for host in hosts.every() for name in host.shipped]
    excludes = Excludes.of(project.root)
    tracked = excludes.tracked(paths) if excludes and excludes.is_private else []
    for path in paths:
        content = disk.read(home.path(path))
        if content is None or path in tracked:
            continue
        before, after = note.get(path, (None, None))
        if content.hex() == after:
            content = None if before is None else bytes.fromhex(before)
        planned[path] = content and _without_ours(path, content, rules.get(path))
    for path, content in planned.items():
        if content is None:
            disk.remove(home.path(path))
            with contextlib.suppress(OSError):
                os.removedirs(os.path.dirname(home.path(path)))
            files[path] = "removed"
        elif content != disk.read(home.path(path)):
            disk.write(home.path(path), content, durable=True)
            files[path] = "updated"
        elif path in (*shipped, WORKFLOW_FILE):
            files[path] = "kept"
            notices.append(
                f"{path} is not as `init` wrote it here, so it is kept. Delete it if you are done with it."
            )
    if WORKFLOW_FILE in tracked:
        notices.append(f"{WORKFLOW_FILE} is tracked, so it is kept, with all else that git tracks.")
    return files, notices


def _without_ours(path: str, content: bytes, users_own: list[str] | None) -> bytes | None:
    """A file less our part. It may have changed since `init`, or be from a teammate's."""
    for host in hosts.every():
        if path in host.settings_files:
            return host.setup.without_hooks(path, content, users_own)
        if path in host.shipped and is_shipped(host.shipped[path], content):
            return None
    if path == ".gitignore":
        return re.sub(re.escape(IGNORE_HEADING[:-1]) + rb"\r?\n.*\n?", b"", content) or None
    return content
