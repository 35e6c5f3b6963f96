"""`check --hook`: the door that git's own hooks call."""

from __future__ import annotations

import os
import sys
from urllib.parse import unquote

from phasegate.events.errors import Error
from phasegate.hooks import hosts, push
from phasegate.hooks.call import BEFORE, Call, Reply
from phasegate.hooks.projects import only_watches, open_project, roots_in, why_not_a_human
from phasegate.requester import caller
from phasegate.statemachine import disk, system
from phasegate.statemachine.approvals.changes import Update
from phasegate.statemachine.git import head
from phasegate.statemachine.git.hooks import IN_A_TERMINAL, GitHooks
from phasegate.statemachine.git.messages import cannot_judge, cannot_watch
from phasegate.statemachine.git.run import Git
from phasegate.statemachine.home import INITIALISED
from phasegate.statemachine.submissions import chats
from phasegate.statemachine.text import visible


def main(hook: str, arguments: list[str]) -> int:
    """Given what git gives the hook. Any exit code but 0 stops git, so a crash does too."""
    feed = os.fsdecode(sys.stdin.buffer.read()) if hook == "pre-push" else ""
    has_terminal = bool(os.environ.get(IN_A_TERMINAL)) or system.runs_in_a_terminal()
    if hosts.marks_here(has_terminal=False) and not hosts.marks_here(has_terminal):
        return 0  # a human's, in an editor
    reply = _answer(hook, arguments, feed)
    if reply.denial and (cause := why_not_a_human(has_terminal)):
        reply.for_human.append(cause)
    for said in filter(None, [reply.denial, *reply.for_agent, *reply.for_human]):
        print(visible(said), file=sys.stderr)
    return 1 if reply.denial else 0


def _answer(hook: str, arguments: list[str], feed: str) -> Reply:
    reply, hooks = Reply(), GitHooks(_working_tree())
    updates = _updates(hooks, arguments, feed) if hook == "pre-push" else []
    if hook == "pre-push" and not updates:
        return reply
    call, registered = Call(BEFORE, hooks.top, caller(hooks.top).actor), list(hooks.projects())
    roots = roots_in(hooks.top, registered)
    if updates:
        roots += _elsewhere(hooks.top, roots, registered)
    for root in roots:
        project, heard = open_project(root), len(reply.for_human)
        try:
            if updates:
                push.judge_updates(call, project, updates, reply)
            else:
                push.judge_staged(call, project, reply)
        except (Error, OSError) as error:
            if only_watches(project):
                reply.for_human.append(cannot_watch(hook, error))
            elif root in (hooks.top, *registered) or project.home.has(INITIALISED):  # not a mere sample
                reply.deny(cannot_judge(hook, error))
        chats.leave_for_human(project.home.local, reply.for_human[heard:])
        reply.for_agent += project.notices
        if reply.denial:
            break
    return reply


def _elsewhere(top: str, here: list[str], registered: list[str]) -> list[str]:
    """Projects that only another working tree has, as when this one is on a commit from before `init`."""
    places = {disk.way_to(root, top): "" for root in here}
    for root in sorted(registered, key=lambda root: bool(head.main_tree(head.git_top(root) or root))):
        places.setdefault(disk.way_to(root, head.git_top(root) or root), root)
    return list(filter(None, places.values()))


def _working_tree() -> str:
    """git starts a hook at its top, unless git was itself given a git folder, or was started in one."""
    here = os.path.realpath(os.getcwd())
    if not (named := os.environ.get("GIT_DIR")):
        if not head.git_top(here):
            raise Error("`check --hook` is for git's hooks, and needs a repository.")
        return here
    folder = os.path.realpath(named)
    if (own := head.git_dir(here)) and os.path.realpath(own) == folder:
        return here
    if link := disk.read(os.path.join(folder, "gitdir")):
        return os.path.dirname(os.path.realpath(os.path.join(folder, os.fsdecode(link).rstrip("\n"))))
    if tree := Git(folder).line("config", "core.worktree"):
        return os.path.realpath(os.path.join(folder, tree))
    return os.path.dirname(folder) if os.path.basename(folder) == ".git" else folder


def _updates(hooks: GitHooks, arguments: list[str], feed: str) -> list[Update]:
    lines = [line.rsplit(" ", 3) for line in feed.split("\n") if line]
    if len(arguments) != 2 or any(len(fields) != 4 for fields in lines):
        raise Error("`check --hook pre-push` needs the two arguments and the input that git gives that hook.")
    remote, address = arguments
    found = [Update(remote, ref, _commit(old), _commit(new)) for _, new, ref, old in lines]
    if _is_this_repository(hooks, address):  # nothing leaves, but work could be passed off as the remote's
        return [each for each in found if each.ref.startswith("refs/remotes/")]
    return found


def _commit(name: str) -> str | None:
    return name if name.strip("0") else None


def _is_this_repository(hooks: GitHooks, address: str) -> bool:
    path = os.path.realpath(system.native(unquote(address[7:]) if address.startswith("file://") else address))
    folder = head.git_dir(path) if disk.holds(path, ".git") else path
    return os.path.realpath(head.common_dir(folder or path)) == hooks.common
