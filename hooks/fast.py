"""The usual calls, answered from the snapshot: a write through an open gate, a command that only reads, and the
end of a turn that leaves nothing to submit.

This can only allow, and only in silence. Whenever it is in doubt, or anything is due or is to be said, the call
goes on to `dispatch`, which has to load most of phasegate. `tests/hooks/test_fast.py` holds that the two agree.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from phasegate.events.errors import Error
from phasegate.events.sqlite import SqliteStore
from phasegate.hooks import hosts, looks, notes
from phasegate.hooks.call import AFTER, BEFORE, TURN_END, Call
from phasegate.statemachine import disk, due, own_checks, system
from phasegate.statemachine.breaches import calls
from phasegate.statemachine.checks.rules import MISSING, named, scripts, spec_of
from phasegate.statemachine.gate import gate, matches
from phasegate.statemachine.home import DATABASE, PINNED_STORE, WORKFLOW_COPY, Home, initialised_above
from phasegate.statemachine.mistaber import drop_in, session_view
from phasegate.statemachine.patterns import IGNORE_FILES, WORKFLOW_FILE, folded, is_work
from phasegate.statemachine.state import (
    asks_of,
    behind_write_gates,
    guarded,
    may_begin_with,
    pins_command_in,
    reviews_outside,
    tells_all_in_chat,
    waiting,
)
from phasegate.statemachine.store import location
from phasegate.statemachine.store.journal import Journal, Transaction
from phasegate.statemachine.submissions import chats
from phasegate.statemachine.submissions import matches as submission_matches

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import Facts, State, Verdicts, Workflow

_LOCK_SECONDS = 0.5  # so that the full path has the time to wait again, and to name the cause
_WORD = r"""(?:[\w./,:=@%+*?~^-]|'[^'\n]*'|"[^"\n$`\\]*")++"""
_READERS = (*"ls cat head tail wc grep rg pwd echo".split(), "git status", "git diff", "git log", "git show")
_STEP = rf"(?:{'|'.join(_READERS)})(?: +(?!2>){_WORD})*+(?: +2>&1)?"
_ONLY_READS = rf"(?:{_STEP}(?:\Z| *(?:&&|\|\||[|;]) *+(?!\Z)))++"
_MAY_BE_A_READER = (
    r"(?:[^\s|]*\|)*(?:\S*/)?(?:ls|cat|head|tail|wc|grep|rg|pwd|echo|git(?! push))(?![\w.-])"
    r"|(?!mcp__)[^\s/]*[*?[]"
)
"""An entry of a `run` gate that could take one in."""
_LONGEST_COMMAND = 2000


def allows(call: Call) -> bool:
    """If so, all that the call needs is logged and noted."""
    if not (work := _work_for(call)):
        return False
    try:
        if not (home := _only_home(call)) or not os.path.exists(database := location.database(home)):
            return False
        if work is _after_reading and not notes.is_harmless(home, call):
            return False
        journal = Journal(SqliteStore(database, _LOCK_SECONDS), home.folder, location.queue_file(home))
        return journal.transact(lambda tx: _is_quiet(call, home, tx.state) and work(call, home, tx))[1]
    except (Error, OSError):
        return False


def _work_for(call: Call) -> Callable[[Call, Home, Transaction], bool] | None:
    if call.moment == TURN_END:
        return _turn_end
    if call.moment in (BEFORE, AFTER) and _is_a_write(call):
        return _write
    if call.moment == AFTER and call.command and not (call.changes or call.is_background):
        return None if call.shell and not _only_reads(call) else _after_reading  # it may have moved
    return _before_reading if call.moment == BEFORE and _only_reads(call) else None


def _is_a_write(call: Call) -> bool:
    is_plain = call.command is None and not (call.tool or call.unknown or call.plan or call.outcome)
    return is_plain and len(call.changes) == 1 and not call.changes[0].deletes


def _only_reads(call: Call) -> bool:
    text = call.command or ""
    if call.changes or call.is_powershell or call.is_background or len(text) > _LONGEST_COMMAND:
        return False
    options = ("--pre", "--output", "!", "-x", "--exec") if "git" in text else ("--pre",)
    may_run_more = any(each in text.replace("'", "").replace('"', "") for each in options)
    return text.startswith(_READERS) and not may_run_more and bool(re.fullmatch(_ONLY_READS, text, re.A))


def _only_home(call: Call) -> Home | None:
    """That of the call's project, if it has one alone, with a log of its own in SQLite."""
    folders = {*map(os.path.realpath, call.folders), *(os.path.dirname(each.path) for each in call.changes)}
    found = [initialised_above(each) or [drop_in.root_above(each) or ""] for each in folders]
    root = found[0][0]
    if not root or any(each != [root] for each in found) or hosts.with_worktrees_at(root):
        return None
    home = Home(root)
    is_moving = home.has(DATABASE) and location.belongs_in_git(home)
    return None if home.lender or home.has(PINNED_STORE) or is_moving else home


def _is_quiet(call: Call, home: Home, state: State) -> bool:
    """Whether nothing is due, and neither the agent nor the human has anything to hear."""
    if not state["log"] or state["breaches"] or state["outside"] or state["left_out"]:
        return False
    task, is_amended = (
        home.local.get(chats.TASK_NOTE),
        any(c["amendment"] for c in state["checkpoints"].values()),
    )
    return not (
        is_amended
        or (task and call.whose and task["chat"] != call.whose)
        or due.has_switched(home, state)
        or due.new_revocations(home) is not None
        or due.may_end(home, state, call.sure_chat)
        or due.unpublished(home, state)
        or due.needs_git_hooks(home, state["workflow"]["source"], hosts.agent_marks())
        or ("session_file" in state["workflow"]["source"] and not _is_shown(home, state))
        or chats.has_news(home, state, call.chat, every_rejection=not call.hears_prompts)
        or home.local.get(notes.unsaid(call))
    )


def _is_shown(home: Home, state: State) -> bool:
    return not session_view.has_input(home, state) and session_view.is_current(home, state)


def _write(call: Call, home: Home, tx: Transaction) -> bool:
    state, place = tx.state, call.changes[0].path.replace("/", os.sep)
    path, workflow = disk.relative(place, home.root), home.local.get(WORKFLOW_COPY)
    if not (path and workflow) or _may_be_protected(home, state, path, place):
        return False
    if call.moment == AFTER:
        if path.lower() in workflow["own"] or may_begin_with(workflow, [path]):
            return False
        if named(workflow, [path]) and not _was_checked(home, workflow, path):
            return False
        notes.write_ends(call, home)
        return True
    deciding = behind_write_gates(
        state, {needs for _, _, needs in matches(state["workflow"], "write", [path])}
    )
    facts: Facts = {"drift": {name: [] for name in deciding if state["checkpoints"][name]["submission"]}}
    decision = gate(state, "write", [path], facts)
    if not _are_as_approved(home, state, deciding) or (decision and not decision["allowed"]):
        return False
    is_of_the_work = decision or is_work(state["workflow"], [path])
    if call.is_plan_file or (is_of_the_work and not chats.is_author(home, state, call.whose)):
        return False  # it may be a second chat's draft
    if named(state["workflow"], [path]):
        if not (verdicts := _quick_verdicts(call, home, state["workflow"], path)):
            return False
        facts["checks"] = verdicts
    if decision:
        tx.add_answer((decision, facts), call.actor, call.delivery)
        home.make()
    if is_of_the_work:
        notes.claim_work(call, home, state)
    return True


def _quick_verdicts(call: Call, home: Home, workflow: Workflow, path: str) -> Verdicts | None:
    """If every check that names the file is our own, and has nothing to say of what it is to become."""
    if (content := call.changes[0].content()) is None:
        return None
    found: Verdicts = {}
    for name in named(workflow, [path]):
        spec = spec_of(workflow, name)
        verdict = spec["when"] == "before" and own_checks.quick_verdict(spec, content, home.cache)
        if not verdict or (verdict == MISSING and not chats.was_said(home, [MISSING, name, spec])):
            return None
        found[name] = {path: verdict}
    home.cache.put(notes.CHECKED, notes.check_keys(workflow, {path: content}))
    return found


def _was_checked(home: Home, workflow: Workflow, path: str) -> bool:
    keys = notes.check_keys(workflow, {path: disk.read(home.path(path))})
    return set(keys) <= set(home.cache.get(notes.CHECKED) or ())


def _may_be_protected(home: Home, state: State, path: str, place: str) -> bool:
    """It errs on the side of yes. `guard` knows which files really are."""
    segments, hooks = path.lower().split("/"), home.local.get(due.GIT_HOOKS) or {}
    if os.path.realpath(place) != place or any(each.startswith(".") for each in segments):
        return True
    run = [home.path(each) for each in scripts(state["workflow"])]
    return bool(
        {WORKFLOW_FILE, "worktrees"}.intersection(segments)
        or path.endswith(IGNORE_FILES)
        or any(
            f"/{host.folder}/" in system.slashed(place) or host.is_settings_file(place)
            for host in hosts.every()
        )
        or hosts.settings_linked_to(place, [home.root])
        or any(disk.is_in(folded(each), folded(place)) for each in (*run, *map(os.path.realpath, run)))
        or (hooks and (place in (*hooks["files"], *hooks["configs"]) or disk.is_in(place, hooks["shelf"])))
    )


def _before_reading(call: Call, home: Home, tx: Transaction) -> bool:
    state = tx.state
    entries = (each for gate in state["workflow"].get("runs", ()) for each in gate["entries"])
    if any(re.match(_MAY_BE_A_READER, each) for each in entries):
        return False
    if pins_command_in(state, call.command or "") or not _are_as_approved(
        home, state, behind_write_gates(state)
    ):
        return False
    notes.put(home, call, {"cwd": call.cwd, **notes.HARMLESS})
    notes.call_begins(call, home)
    return True


def _after_reading(call: Call, home: Home, tx: Transaction) -> bool:
    """Behind a shut gate, the files are compared after every command."""
    state, began = tx.state, time.time()
    if not _are_as_approved(home, state, behind_write_gates(state)):
        return False
    if any(needs in state["baselines"] for needs in guarded(state)) and not looks.is_needless(
        call, home, state
    ):
        return False
    notes.call_ends(call, home)
    if guarded(state) and reviews_outside(state["workflow"]):
        calls.note_scan(home, began, thorough=False)
    return True


def _turn_end(call: Call, home: Home, tx: Transaction) -> bool:
    """Of the chat whose work this is, where nothing waits and no task is open."""
    state, began = tx.state, time.time()
    if not (call.chat and tells_all_in_chat(state["workflow"]) and chats.is_author(home, state, call.chat)):
        return False
    if waiting(state) or asks_of(state) or call.is_planning or call.has_sub_agents:
        return False
    if any(map(home.local.get, (chats.TASK_NOTE, notes.of_turn(call)))) or not looks.is_needless(
        call, home, state
    ):
        return False
    notes.turn_ends(call, home)
    if reviews_outside(state["workflow"]):
        calls.note_scan(home, began, thorough=True)
    if state["session"]:
        notes.claim_work(call, home, state)
    return True


def _are_as_approved(home: Home, state: State, names: list[str]) -> bool:
    fixed = [name for name in names if state["checkpoints"][name]["submission"]]
    return all(
        not state["checkpoints"][name]["drift"] and submission_matches.is_unchanged(home, state, name)
        for name in fixed
    )
