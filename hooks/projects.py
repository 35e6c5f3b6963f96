"""The projects that a call has to do with, opened with what only the hosts know of them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from phasegate.events.errors import Error
from phasegate.events.sqlite import Mutex
from phasegate.hooks import hosts, messages
from phasegate.hooks.call import Call
from phasegate.hooks.changes import Change
from phasegate.statemachine import disk, projects
from phasegate.statemachine.git import head
from phasegate.statemachine.git.run import Git
from phasegate.statemachine.home import CONVERSATION, LENDER, Home, is_initialised, workflow_file
from phasegate.statemachine.patterns import WORKFLOW_FILE
from phasegate.statemachine.project import Project
from phasegate.statemachine.projects import roots_above
from phasegate.statemachine.sessions import loans
from phasegate.statemachine.shapes import Workflow
from phasegate.statemachine.state import is_watching
from phasegate.statemachine.store import location
from phasegate.statemachine.text import AUDIENCE


def open_project(root: str, host: str | None = None) -> Project:
    """Messages are then worded for the host that calls, or else for the one that is likely to be there."""
    calling = hosts.named(host) if host else hosts.of_this_shell()
    client, AUDIENCE.client = calling or hosts.gating(root)[0], calling.title if calling else None
    AUDIENCE.has_chat, AUDIENCE.shows_exit_codes = client.has_chat, client.shows_exit_codes
    AUDIENCE.own_tree = client.own_tree
    return projects.open_project(root, hosts.note_folders())


def why_not_a_human(has_terminal: bool | None = None) -> str | None:
    """Where a terminal is an agent's only by what it has inherited."""
    return messages.stray_marks(marks) if (marks := hosts.stray_marks(has_terminal)) else None


def only_watches(project: Project) -> bool:
    """It needs no store. A workflow that cannot be read, such as a newer release's, still says what its mode is."""
    try:
        return is_watching(project.known_workflow())
    except Error:
        content = disk.read(workflow_file(project.root), 2**20) or b""
        return bool(re.search(rb"(?m)^mode: *.?watch", content))


class Projects:
    """Those of one call. Each is opened once, when it is first needed."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.opened: dict[str, Project] = {}
        self._roots: dict[str, list[str]] = {}
        self._resolved: dict[str, str] = {}

    def around(self, folders: Iterable[str | None] = ()) -> list[Project]:
        """The projects of these folders and of the call's own, nearest first."""
        return self.of([*folders, *self.call.folders])

    def of(self, folders: Iterable[str | None]) -> list[Project]:
        found = (
            root
            for folder in dict.fromkeys(folders)
            if folder
            for root in self._above(os.path.realpath(folder))
        )
        return list(dict.fromkeys(map(self._project, found)))

    def workflows(self) -> list[Workflow]:
        return [project.known_workflow() for project in self.around()]

    def only_watch(self) -> bool:
        """Whether the call has to do with a project, and with none that enforces its gates."""
        self.sort(self.call.changes)
        found = [*self.around(), *self.opened.values()]
        return bool(found) and all(map(only_watches, found))

    def sort(self, changes: list[Change]) -> dict[Project | None, dict[str, Change]]:
        """The changes by project and by path in it. Those in no project are under None, by absolute path."""
        found: dict[Project | None, dict[str, Change]] = {}
        for change in changes:
            for path in sorted(change.spellings(self._resolved)):
                above = self._above(os.path.dirname(path))
                for root in above:
                    found.setdefault(self._project(root), {})[disk.relative(path, root) or ""] = change
                if not above:
                    found.setdefault(None, {})[path] = change
        return found

    def _above(self, folder: str) -> list[str]:
        if folder not in self._roots:
            self._roots[folder] = roots_above(folder)
        return self._roots[folder]

    def _project(self, root: str) -> Project:
        if root not in self._resolved:
            self._resolved[root] = os.path.realpath(root)
        real = self._resolved[root]
        if real not in self.opened:
            is_entering = self.call.conversation and _is_in_a_clients_worktree(self.call, real)
            entered = _enter_worktree(self.call, real) if is_entering else None
            self.opened[real] = entered or open_project(real, self.call.host)
            self.opened[real].chat = self.call.sure_chat
        return self.opened[real]


def _is_in_a_clients_worktree(call: Call, root: str) -> bool:
    """The client marks those that it makes itself. One that a hook makes for it is known by the client going there."""
    if not ((top := head.git_top(root)) and head.main_tree(top) and is_initialised(root)):
        return False
    if (host := hosts.with_worktrees_at(root)) and disk.holds(head.git_dir(top) or top, host.worktree_mark):
        return True
    began, here = (head.git_top(os.path.realpath(each or call.cwd)) for each in (call.project_dir, call.cwd))
    if here != top or began == top:
        return False
    return Home(root).lender is not None or hosts.named(call.host).makes_worktrees_elsewhere(call)


def _enter_worktree(call: Call, root: str) -> Project | None:
    """The first call in a worktree that a client made for its agents decides whose session it works under.

    Returns the project if that took opening it, as it then has things to say.
    """
    project = None
    home, top = Home(root, hosts.note_folders()), head.git_top(root) or root
    if home.lender is None:
        home.make()
        with Mutex(os.path.join(home.folder, "entering")):
            if home.local.get(LENDER) is None:
                head.hide_from_first(top, with_its_folder=bool(hosts.with_worktrees_at(root)))
                is_new = loans.is_unused(home)
                loans.choose_lender(home, list(map(open_project, _parents(call, root))), call.whose)
                if is_new:
                    loans.leave_out_copies(project := open_project(root, call.host))
    works_here = call.chat and head.git_top(os.path.realpath(call.cwd)) == top
    if works_here and home.local.get(CONVERSATION) != call.chat:
        home.local.put(CONVERSATION, call.chat)
    return project


def _parents(call: Call, root: str) -> list[str]:
    """The tree that the client was started in, then those that its main agent has entered. None, if it began here."""
    began = head.git_top(os.path.realpath(call.project_dir)) if call.project_dir else None
    if began in (None, head.git_top(root)):
        return []
    homes = [
        Home(each) for each in head.in_every_tree(root).values() if each != root and is_initialised(each)
    ]
    found = [each for each in homes if head.git_top(each.root) == began]
    found += [each for each in homes if not call.chat and each.local.get(CONVERSATION) == call.conversation]
    return [each.root for each in found if location.has_log(each)]


def roots_in(folder: str, known: list[str]) -> list[str]:
    """The projects of a folder's working tree: those above it, those that git tracks, and any of `known`."""
    top = head.git_top(folder) or folder
    tracked = Git(top).names("ls-files", "-z", "--", f"*/{WORKFLOW_FILE}")
    found = [*roots_above(folder), *(os.path.dirname(os.path.join(top, path)) for path in tracked), *known]
    return [root for root in dict.fromkeys(found) if head.git_top(root) == top and root in roots_above(root)]
