"""The gate protects its own files, a client's settings and git's hooks: the agent may read them, but not change them.

`shell_guard` refuses the commands that would do as much harm without writing a file.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from phasegate.events.errors import Error
from phasegate.hooks import hosts, projects
from phasegate.hooks.call import Call, Reply
from phasegate.hooks.changes import Change
from phasegate.hooks.messages import checks_script, hook_settings, own_files, rival_hook, worktree_mark
from phasegate.statemachine import disk, due, system
from phasegate.statemachine.checks.rules import scripts
from phasegate.statemachine.gate import protection
from phasegate.statemachine.git import head, hooks
from phasegate.statemachine.git.messages import (
    LFS_LEFT_BEHIND,
    failed,
    installed,
    not_live,
    protected_config,
    protected_file,
    put_back,
    removed,
)
from phasegate.statemachine.home import DATABASE, HOOKS_REGISTER, PINNED_STORE
from phasegate.statemachine.patterns import HOME, WORKFLOW_FILE, folded, under
from phasegate.statemachine.project import Project
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.submissions.chats import is_news


def judge(
    call: Call, changed: dict[Project | None, dict[str, Change]], projects: projects.Projects, reply: Reply
) -> None:
    """Refuse a change to phasegate's own files, to what a check runs, or to our part of a client's settings."""
    roots = [each.root for each in projects.opened.values() or projects.around()]
    for project, changes in changed.items():
        if project and (ours := protected(changes)):
            refuse(call, project, ours, own_files(ours), reply)
        if project and not reply.denial:
            _judge_scripts(call, project, changes, reply)
        for path, change in changes.items():
            place = os.path.join(project.root, path) if project else path
            if not change.deletes and hosts.is_worktree_mark(place):
                refuse(call, project, [path], worktree_mark(path), reply)
            read_as = [place] if project or _is_read_by_a_client(call, place, projects) else []
            for known in read_as + hosts.settings_linked_to(place, roots):
                host = next((each for each in hosts.every() if each.is_settings_file(known)), None)
                if host and (owners := [project] if project else projects.around()):
                    name = path if project else f"the user's {os.path.basename(path)}"
                    if cause := host.setup.objection(known, disk.read(change.path), _content(change)):
                        refuse(call, owners[0], [name], hook_settings(name, cause), reply)
                if known.endswith((".json", ".md")) and not reply.denial:
                    _judge_rivals(call, known, change, projects, reply)


def settings_changed(call: Call, projects: projects.Projects, reply: Reply) -> None:
    """Keep a changed settings file from switching the hooks off in the running client."""
    if not call.settings_file or not projects.around():
        return
    content = disk.read(call.settings_file)
    if any(host.setup.turns_hooks_off(content) for host in hosts.every()):
        reply.deny(
            "phasegate keeps its hooks on until the client restarts. `phasegate uninstall` removes them."
        )
        reply.for_human.append(f"phasegate: {call.settings_file} now disables hooks. Run `phasegate doctor`.")


def refuse(
    call: Call, project: Project | None, paths: list[str], reason: str, reply: Reply, why: str = "protected"
) -> None:
    """Deny the call, and log the attempt."""
    if reply.denial:
        return
    reply.deny(reason)
    decision = protection(why, paths)
    try:
        if project and not call.is_question:
            project.transact(lambda tx, _: tx.add_answer((decision, {}), call.actor, call.delivery))
    except (Error, OSError) as error:
        reply.for_agent.append(f"phasegate could not record this. {error}")


def protected(paths: Iterable[str]) -> list[str]:
    """Those of a project's files that are phasegate's."""
    folders = [folder for host in hosts.every() for folder in host.own_folders]

    def is_ours(path: str) -> bool:
        segments = path.split("/")
        return WORKFLOW_FILE in segments or HOME in segments or any(under(path, each) for each in folders)

    return [path for path in paths if is_ours(path.lower())]


def vital(paths: list[str]) -> list[str]:
    """Those of these files without which the gate would be dead."""
    settings = (name for host in hosts.every() for name in host.settings_files)
    names = (DATABASE, PINNED_STORE, *settings)
    return [path for path in paths if system.slashed(path).endswith(names)]


def _judge_scripts(call: Call, project: Project, paths: Iterable[str], reply: Reply) -> None:
    """What a check runs, and what that is a link to."""
    run = scripts(project.known_workflow())
    real = {disk.relative(os.path.realpath(project.home.path(p)), project.root) or p: run[p] for p in run}
    checks = {folded(script): check for script, check in (run | real).items()}
    for path in paths:
        if check := next((checks[script] for script in checks if under(script, folded(path))), None):
            refuse(call, project, [path], checks_script(path, check), reply)


def _judge_rivals(call: Call, place: str, change: Change, projects: projects.Projects, reply: Reply) -> None:
    """Where the plan dialog is an approval, the agent may not add a hook that could answer it."""
    for host in hosts.every():
        if not (f"/{host.folder}/" in system.slashed(place) or host.is_settings_file(place)):
            continue
        owners = [each for each in projects.around() if each.known_workflow()["source"].get("plan_mode")]
        if owners and host.setup.adds_rival(place, disk.read(change.path), _content(change)):
            name = disk.relative(place, owners[0].root) or f"the user's {os.path.basename(place)}"
            refuse(call, owners[0], [name], rival_hook(name), reply)


def _is_read_by_a_client(call: Call, place: str, projects: projects.Projects) -> bool:
    """Of the settings outside any project, those of the user and of the folders above. A copy elsewhere is not."""
    users = [path for host in hosts.every() for path in host.users_settings()]
    names = [host.folder for host in hosts.every()]
    if not any(f"/{name}/" in system.slashed(place).lower() for name in names):
        return os.path.normcase(place) in map(os.path.normcase, users)
    near = [*call.folders, *(project.root for project in projects.around())]
    folders = [os.path.dirname(path) for path in users]
    folders += [f"{above}/{name}" for each in near for above in disk.upwards(each) for name in names]
    spellings = (way(folder).lower() for folder in folders for way in (os.path.normpath, os.path.realpath))
    return any(disk.is_in(place.lower(), folder) for folder in spellings)


def _content(change: Change) -> bytes | None:
    return b"" if change.deletes else change.content()


# Git's hooks. `arrange` leaves a note of where they are, by which the other calls know them.


def judge_git_hooks(call: Call, changes: list[Change], projects: Iterable[Project], reply: Reply) -> None:
    """Refuse a change that would take our hooks out of git, or switch them off."""
    if not changes:
        return
    for project, note in with_git_hooks(projects):
        folders: dict[str, str] = {}
        for change in changes:
            for path in sorted(change.spellings(folders)):
                if reason := _objection(call, project, note, path, change):
                    refuse(call, project, [_shown(project, path)], reason, reply)
                    return


def with_git_hooks(projects: Iterable[Project]) -> list[tuple[Project, Json]]:
    """Those in which git runs a hook of ours, each with its note."""
    notes = ((project, project.home.local.get(due.GIT_HOOKS)) for project in projects)
    return [(project, note) for project, note in notes if note and any(note["ways"].values())]


def keep_git_hooks(project: Project, reply: Reply, anew: bool = False) -> None:
    """Put them back if they may have gone, and tell the human."""
    try:
        source = project.known_workflow()["source"]
        if not due.needs_git_hooks(project.home, source, hosts.agent_marks(), anew):
            return
    except (Error, OSError):  # a broken workflow is reported by whatever needs it
        return
    project.home.make()
    done, faults = arrange_git_hooks(project, source)
    said = [*done, *(each for each in faults if is_news(project.home, each))]
    reply.for_human += [f"phasegate: {each}" for each in said]


def arrange_git_hooks(project: Project, source: Json) -> tuple[list[str], list[str]]:
    """Give git the hooks that a workflow needs. Returns what was done, and what could not be."""
    if not head.git_top(project.root):
        return [], []
    before = (project.home.local.get(due.GIT_HOOKS) or {}).get("ways", {})
    wanted = due.hooks_wanted(project.root, source, hosts.agent_marks())
    try:
        git = hooks.GitHooks(project.root)
        changed = hooks.arrange(git, project.root, wanted["hooks"], wanted["marks"])
        below = hooks.arrange_below(project.root, wanted["hooks"], wanted["marks"])
        ways = {hook: git.way(hook) for hook in wanted["hooks"]}
    except (Error, OSError) as error:
        return [], [failed(error)]
    by_file = [hook for hook in ways if ways[hook] == hooks.FILE]
    files = {os.path.realpath(place(hook)): hook for hook in by_file for place in (git.path, git.slot)}
    configs = [git.config, os.path.join(git.own, "config.worktree"), *head.users_configs()]
    places = [path for hook in ways for path in (git.path(hook), git.slot(hook), git.shelf.path(hook))]
    places += [os.path.join(git.top, ".gitmodules"), *below, *([git.lfs_folder] if by_file else [])]
    stamps = due.stamps([*places, *configs, git.shelf.path(HOOKS_REGISTER)] if ways else [])
    note = {"for": wanted, "ways": ways, "files": files, "configs": configs, "shelf": git.shelf.folder}
    project.home.local.put(due.GIT_HOOKS, {**note, "stamps": stamps})
    done = []
    for hook, how in changed.items():
        if how == "removed":
            done.append(removed(hook))
        else:
            done.append(put_back(hook) if before.get(hook) else installed(hook))
    faults = [not_live(hook) for hook in ways if not ways[hook]]
    if os.path.exists(git.shelf.path(hooks.LFS_UNSENT)):
        faults.append(LFS_LEFT_BEHIND)
    return done, [f"{each} `phasegate doctor` has the cure." for each in faults]


def _objection(call: Call, project: Project, note: Json, path: str, change: Change) -> str | None:
    if disk.relative(path, note["shelf"]):
        return protected_file(_shown(project, path), None)
    if hook := note["files"].get(path):
        if change.deletes or change.executable is False or not hooks.starts_with_line(change.content(), hook):
            return protected_file(_shown(project, path), hooks.line_for(hook))
    elif path in note["configs"] and change.copy_of != change.path:
        if (after := _content(change)) is None:
            is_changed = path == note["configs"][0] or "hook" in (call.command or "hook").lower()
        else:
            is_changed = _on_hooks(after) != _on_hooks(disk.read(path) or b"")
        return protected_config(_shown(project, path)) if is_changed else None
    return None


def _on_hooks(config: bytes) -> list[bytes]:
    """The parts of one of git's configuration files that decide which hooks run."""
    sections = re.split(rb"(?m)^[ \t]*\[", config)
    whole = [each.strip() for each in sections if re.match(rb"(?i)hook|include", each)]
    return whole + re.findall(rb"(?im)^.*hookspath.*", config)


def _shown(project: Project, path: str) -> str:
    return disk.relative(path, project.root) or path
