"""Our hooks in git, for `init`, `adopt`, `doctor` and `uninstall`."""

from __future__ import annotations

import os
from collections.abc import Iterator

from phasegate.events.errors import Error
from phasegate.hooks import guard, hosts
from phasegate.hooks.hosts.host import Finding
from phasegate.statemachine import disk, due
from phasegate.statemachine.git import head
from phasegate.statemachine.git import hooks as git_hooks
from phasegate.statemachine.git import messages as git_messages
from phasegate.statemachine.git.commits import Commits
from phasegate.statemachine.git.hooks import CONFIG, HOOKS, GitHooks, line_for
from phasegate.statemachine.git.messages import (
    LFS_LEFT_BEHIND,
    add_line,
    failed,
    live,
    not_live,
    still_needed,
    switch_on,
    upload,
)
from phasegate.statemachine.home import is_initialised
from phasegate.statemachine.project import Project
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.text import one_line


def install(project: Project, source: Json) -> list[str]:
    """Returns what to tell the human."""
    done, faults = guard.arrange_git_hooks(project, source) if is_initialised(project.root) else ([], [])
    return [*done, *faults]


def uninstall(project: Project) -> list[str]:
    """Returns what to tell the human."""
    disk.remove(project.home.local.path(due.GIT_HOOKS))
    if not head.git_top(project.root):
        return []
    try:
        hooks = GitHooks(project.root)
        removed = git_hooks.arrange(hooks, project.root, [], hosts.agent_marks())
        git_hooks.arrange_below(project.root, [], hosts.agent_marks())
        unsent = [f"{said} {cure}" for _, said, cure in _lfs(project)]
    except (Error, OSError) as error:
        return [failed(error)]
    others = {hook: root for root, names in hooks.projects().items() for hook in names}
    return [
        *map(git_messages.removed, removed),
        *(still_needed(*each) for each in others.items()),
        *unsent,
    ]


def renew(project: Project) -> list[str]:
    """Rewrite the scripts that an earlier release installed. Returns their hooks."""
    if not head.git_top(project.root):
        return []
    hooks = GitHooks(project.root)
    if outdated := [hook for hook in HOOKS if git_hooks.is_outdated(hooks, hook)]:
        install(project, project.known_workflow()["source"])
    return [hook for hook in outdated if not git_hooks.is_outdated(hooks, hook)]


def projects(project: Project) -> list[str]:
    """Those that are set up in any of the repository's working trees."""
    try:
        return list(GitHooks(project.root).projects()) if head.git_top(project.root) else []
    except (Error, OSError):
        return []


def examine(project: Project) -> Iterator[Finding]:
    if not (is_initialised(project.root) and head.git_top(project.root)):
        return
    yield from _lfs(project)
    hooks, had = GitHooks(project.root), (project.home.local.get(due.GIT_HOOKS) or {}).get("ways", {})
    for hook in due.hooks_needed(project.known_workflow()["source"]):
        if way := hooks.way(hook):
            place = hooks.config if way == CONFIG else hooks.slot(hook)
            yield "ok", live(hook, _shown(project, place)), None
        elif git_hooks.can_install(hooks, hook) or not os.path.exists(hooks.shelf.path(hook)):
            yield "fault" if had.get(hook) else "warning", not_live(hook), "Run `phasegate init`."
        elif hooks.is_off(hook):
            yield "warning", not_live(hook), switch_on(hook)
        else:
            cure = add_line(_shown(project, hooks.path(hook)), line_for(hook))
            yield "warning", not_live(hook), cure


def _lfs(project: Project) -> Iterator[Finding]:
    """Submodules have our hook too."""
    tree = Commits(project.root)
    below = tree.every_submodule().values() if disk.holds(tree.top or "", ".gitmodules") else ()
    for hooks in map(GitHooks, [project.root, *(each.root for each in below)]):
        reminder = hooks.shelf.path(git_hooks.LFS_UNSENT)
        lacks_files = os.path.exists(reminder) or git_hooks.has_kept_lfs_out(hooks)
        if lacks_files and (remotes := _pushed_to(hooks)):
            inner = "" if hooks.top == tree.top else hooks.top
            said = LFS_LEFT_BEHIND + f" That is in {one_line(inner)}." * bool(inner)
            yield "fault", said, upload(inner, remotes, reminder)


def _pushed_to(hooks: GitHooks) -> list[str]:
    """The remotes that git remembers a push to, or else all. One that is only fetched from may refuse an upload."""
    remotes = (hooks.git.line("remote") or "").splitlines()
    pushes = hooks.git.line("log", "-g", "--remotes", "--grep-reflog=update by push", "--format=%gD") or ""
    return [remote for remote in remotes if f"{remote}/" in pushes] or remotes


def _shown(project: Project, path: str) -> str:
    return disk.relative(path, project.root) or path
