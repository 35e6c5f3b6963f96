"""What a hook notes of a call: for the hook after it, and to tell the agent's changes from other people's."""

from __future__ import annotations

import hashlib
import os
import re
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from phasegate.events.event import digest, fingerprint
from phasegate.hooks.call import Call
from phasegate.statemachine import disk
from phasegate.statemachine.breaches import calls
from phasegate.statemachine.checks.rules import job_key, named
from phasegate.statemachine.home import WORKFLOW_COPY, Home
from phasegate.statemachine.state import RUN_ENDED, reviews_outside
from phasegate.statemachine.submissions import chats

if TYPE_CHECKING:
    from phasegate.statemachine.project import Project
    from phasegate.statemachine.shapes import Json, State, Workflow

HARMLESS = dict.fromkeys(("may_run", "only_git", "is_opaque", "has_git", "commits"), False)
"""The note of a command that is known to change nothing."""
CHECKED = "checked.json"
"""In the cache: the keys of the last write's checks, which need not run again once it is made."""
_KEPT_SECONDS = 6 * 3600
"""A note is not removed once read, as a payload may be delivered twice."""
_ONLY_WAITS = r"(phasegate wait|sleep)( [\w.=-]+)*"
"""These are for letting the human work. Any other program, whatever its name, may write."""


def put(home: Home, call: Call, note: Json) -> None:
    """Leave a note for the hook after this call, and now and then clear out old ones."""
    home.local.put(f"calls/{_name(call)}.json", {**note, "command": fingerprint(call.command)})
    if os.urandom(1)[0] < 4:
        for entry in os.scandir(home.local.path("calls")):
            if (disk.changed_at(entry.path) or 0) < time.time() - _KEPT_SECONDS:
                disk.remove(entry.path)


def get(home: Home, call: Call) -> Json | None:
    """Another hook may have rewritten the command since. Then it is no longer known to be harmless."""
    note: Json | None = home.local.get(f"calls/{_name(call)}.json")
    if not note or note.get("command") == fingerprint(call.command):
        return note
    return {**note, "is_rewritten": True} if note["may_run"] else None


def is_harmless(home: Home, call: Call) -> bool:
    """Whether the hook before this call found that it changes nothing, and no `run` gate had a say."""
    note = get(home, call)
    return bool(note and HARMLESS.items() <= note.items()) and not home.local.get(of_run(call))


def check_keys(workflow: Workflow, contents: Mapping[str, bytes | None]) -> list[str]:
    """Of every check that names one of these files, as it is or will be."""
    return [
        job_key(workflow, name, path, version_of(contents[path] or b""))
        for name, paths in named(workflow, contents).items()
        for path in paths
    ]


def version_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def unsaid(call: Call) -> str:
    """The note of what the agent is to hear after a call, where its host carries no words before one."""
    return f"calls/{call.id}-unsaid.json"


def of_turn(call: Call) -> str:
    """The note of a turn that a hook of ours began."""
    return f"calls/{call.chat}-turn.json"


def of_shell(call: Call) -> str:
    """The note of where a shell is that outlasts its calls."""
    return f"calls/{fingerprint(call.shell)[:32]}-shell.json"


def of_run(call: Call) -> str:
    """The note of a call that a `run` gate has let through."""
    return f"calls/{_name(call)}-run.json"


def end_of_run(start: str) -> str:
    """The id of the event that ends a run, from that of its start."""
    return digest(f"{start} ended")[:32]


def run_ends(call: Call, project: Project) -> None:
    """After any call: if it was such a run, log how it ended."""
    if not (started := project.home.local.get(of_run(call))):
        return
    outcome = call.outcome
    data = {
        "run": started["seq"],
        "exit_code": outcome and outcome.exit_code,
        "failed": call.has_failed or bool(outcome and outcome.exit_code),
        "unfinished": outcome and outcome.unfinished,
    }
    project.transact(
        lambda tx, _: tx.add(RUN_ENDED, data, call.actor, end_of_run(started["id"])), may_end=False
    )
    disk.remove(project.home.local.path(of_run(call)))


def claim_work(call: Call, home: Home, state: State) -> None:
    """The work is this chat's from now on."""
    if call.whose and not call.is_sub_agent:
        chats.note_author(home, state, call.whose, call.client)


# Under `outside_changes: review`: noting when the agent's calls run.


def call_begins(call: Call, home: Home, detaches: bool = False, is_blind: bool = False) -> None:
    """`detaches` says that it starts a job which the client knows nothing of."""
    if not _counts(call, home):
        return
    if detaches or call.is_background:
        calls.note_job(home, _name(call), None if detaches else call.chat)
    if not call.is_background:
        calls.note_start(home, _name(call), call.chat, is_blind)


def call_ends(call: Call, home: Home) -> None:
    if _counts(call, home):
        calls.note_end(home, _name(call), call.outcome.seconds if call.outcome else None)
        if call.is_background:
            calls.note_job(home, f"{_name(call)}-on", call.chat)


def write_ends(call: Call, home: Home) -> None:
    if _counts(call, home) and (at := disk.changed_at(os.path.realpath(call.changes[0].path))):
        calls.note_write(home, _name(call), at)


def turn_ends(call: Call, home: Home) -> None:
    if call.chat and _reviews_outside(home):
        calls.note_turn_end(home, call.chat, call.may_have_jobs)


def _counts(call: Call, home: Home) -> bool:
    command = call.command or ""
    may_wait = command.startswith(("phasegate", "sleep"))
    return _reviews_outside(home) and not (may_wait and re.fullmatch(_ONLY_WAITS, command))


def _reviews_outside(home: Home) -> bool:
    workflow = home.local.get(WORKFLOW_COPY)
    return bool(workflow and reviews_outside(workflow))


def _name(call: Call) -> str:
    return fingerprint(call.id or [call.command])[:32]
