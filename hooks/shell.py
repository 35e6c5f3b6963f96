"""A shell call: refuse what can be foreseen, and afterwards report what it did.

The hook before the call leaves a note for the hook after it. Looking at the files is a best effort, as `submit`,
`approve` and commits look again.
"""

from __future__ import annotations

import os
import time

from phasegate.events.errors import Error
from phasegate.hooks import (
    checks,
    evidence,
    gated,
    guard,
    looks,
    messages,
    notes,
    projects,
    push,
    reviewing,
    shell_guard,
    write,
)
from phasegate.hooks.bash import effects, programs, recipes
from phasegate.hooks.bash import git as bash_git
from phasegate.hooks.bash import script as bash_script
from phasegate.hooks.bash import step as bash_step
from phasegate.hooks.call import Call, Reply
from phasegate.hooks.changes import Change
from phasegate.hooks.replies import announce, announce_breaches, news_of_breaches, news_of_marks
from phasegate.statemachine import disk, system
from phasegate.statemachine.breaches import baselines, scan
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.checks import runs
from phasegate.statemachine.checks.rules import scripts
from phasegate.statemachine.gate import matches
from phasegate.statemachine.git.run import OutOfTimeError
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.home import PINNED_STORE
from phasegate.statemachine.masking import masked_command
from phasegate.statemachine.project import Project
from phasegate.statemachine.sessions import auto, beginning, parking
from phasegate.statemachine.sessions import messages as session_messages
from phasegate.statemachine.shapes import Baseline, Json, State
from phasegate.statemachine.state import (
    asks_for_evidence,
    guarded,
    is_auto,
    is_per_branch,
    is_watching,
    pins_command_in,
    startable,
    waiting,
    write_needs,
)
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import chats
from phasegate.statemachine.submissions.drift import observe_write_gates
from phasegate.statemachine.text import listed

_LOOKING_SECONDS = 2.5 * system.PATIENCE
_LOST = "\0"
"""In place of a lasting shell's folder."""
_HOOK_DELAY = 2.0
"""How long after a command's end its hook may start."""
_CLOCK_STEP = 2.0
"""How far a file's time may lag behind the clock, on the coarsest file system."""


def before(call: Call, projects: projects.Projects, reply: Reply) -> None:
    is_lost = _follow_shell(call, projects)
    script = bash_script.script_of(call, call.cwd)
    if is_lost and not (all(map(effects.is_inert, script.steps)) or projects.only_watch()):
        reply.deny(messages.lost_shell(call.cwd))
        return
    near = projects.around(step.cwd for step in script.direct)
    shell_guard.judge_human_only(call, script, near, reply)
    reviewing.judge_script(call, script, near, reply)
    if reply.denial:
        return
    for project in () if call.is_question else near:
        guard.keep_git_hooks(project, reply)
    shell_guard.judge_git_hooks(call, script, near, reply)
    shell_guard.judge_sparse_checkouts(call, script, near, reply)
    tracked, untracked = _stashed(script)
    _judge_writes(call, script, untracked, projects, reply)
    if not reply.denial and call.is_powershell:
        push.judge_powershell(call, script, projects, reply)
    if not reply.denial and any(_may_commit_or_push(script, step) for step in script.direct):
        push.judge_script(call, script, projects, reply)
    if reply.denial:
        return
    if later := _on_another_branch(script):
        _judge_later_writes(later, projects, reply)
    if not reply.denial:
        gated.judge(call, script, near, reply)
    if reply.denial or call.is_question:
        return
    for project in near:
        state, is_blind = _prepare(call, script, project, reply, may_shut=any(map(effects.is_opaque, later)))
        if state and state["breaches"]:  # to stash a breach is to undo it, which only the human may
            taken = {disk.relative(path, project.root) for path in tracked + untracked}
            if theirs := [path for path in state["breaches"] if path in taken]:
                guard.refuse(call, project, theirs, messages.stashing(state, theirs), reply)
        if not reply.denial:
            notes.call_begins(call, project.home, any(map(effects.detaches, script.steps)), is_blind)


def _follow_shell(call: Call, projects: projects.Projects) -> bool:
    """A shell that lasts is in the folder where its last command left it. Returns whether that is not known.

    One that was closed, or left to a job, starts anew.
    """
    if not (call.shell and (found := projects.of([call.project_dir]))):
        return False
    local, name = found[0].home.local, notes.of_shell(call)
    last = local.get(name) or {}
    folder = last.get("began" if last.get("call") == call.id else "ended")  # it may come twice
    call.cwd = folder if folder and os.path.isdir(folder) else call.cwd
    if folder != _LOST and not call.outcome:
        return False
    script = bash_script.script_of(call, call.cwd)
    names_its_folder = any(
        step.name == "cd"
        and any(os.path.isabs(word) and os.path.isdir(word) for word in map(system.native, step.arguments))
        for step in script.steps[:1]
    )
    is_lost = folder == _LOST and not names_its_folder
    if call.outcome and (call.is_background or not call.outcome.unfinished):
        is_left = call.outcome.may_go_on or any(step.name == "exit" for step in script.certain[-1:])
        ended = script.ends_in if script.ends_in and os.path.isdir(script.ends_in) and not is_lost else _LOST
        local.put(name, {"call": call.id, "began": folder, "ended": None if is_left else ended})
    return is_lost


def _stashed(script: bash_script.Script) -> tuple[list[str], list[str]]:
    """The tracked files that it would stash, and the untracked ones."""
    found = [effects.stashed(step) for step in script.direct if bash_git.stashes(step)]
    tracked = [path for paths, _ in found for path in paths]
    return tracked, [path for _, paths in found for path in paths]


def _judge_writes(
    call: Call, script: bash_script.Script, stashed: list[str], projects: projects.Projects, reply: Reply
) -> None:
    changes = _mode_changes(script, projects)  # first, so that a write of the same file has the last word
    changes += [*call.changes, *(change for step in script.direct for change in effects.changes(step))]
    changes += [Change(path, deletes=True) for path in guard.vital(stashed)]
    active = [step.name for step in script.direct if not effects.is_inert(step)]
    write.judge(call, changes, projects, reply, is_sure=active in (["apply_patch"], ["applypatch"]))


def _mode_changes(script: bash_script.Script, projects: projects.Projects) -> list[Change]:
    """What `chmod` would change, in the projects where that counts."""
    steps = [step for step in script.direct if step.name == "chmod"]
    changed = projects.sort([change for step in steps for change in programs.chmod_changes(step)])
    found: list[Change] = []
    for project, files in changed.items():
        try:
            if project and project.known_workflow()["source"].get("file_modes"):
                found += files.values() if Tree(project.root).file_modes.goes_by_the_bit else ()
        except Error:
            continue  # a broken workflow is reported by whatever needs it
    return found


def _may_commit_or_push(script: bash_script.Script, step: bash_step.Step) -> bool:
    """This is cheaper to load than what can tell."""
    if verb := bash_git.git_command(step)[0]:
        return verb not in bash_git.QUERIES
    words = [*step.argv, step.stdin or "", recipes.code_of(script, step)]
    return step.name == "sl" or (not effects.is_inert(step) and "push" in " ".join(words))


def _on_another_branch(script: bash_script.Script) -> list[bash_step.Step]:
    """The steps, other than git's, that run after a switch. They are no longer under the open session."""
    if script.direct[1:] and ("switch" in script.text or "checkout" in script.text):
        for at, step in enumerate(script.direct):
            if _switches(step):
                return [each for each in script.direct[at + 1 :] if not bash_git.git_command(each)[0]]
    return []


def _switches(step: bash_step.Step) -> bool:
    verb, words, folder = bash_git.git_command(step)
    found, operands = bash_step.options(words, "-b -B")
    if verb == "checkout":
        is_a_file = bool(operands) and os.path.lexists(os.path.join(folder or "", operands[0]))
        return bash_step.has(found, "-b -B --detach --orphan") or not (
            "--" in words or is_a_file or len(operands) != 1
        )
    return verb == "switch" or (step.name == "gh" and step.arguments[:2] == ["pr", "checkout"])


def _judge_later_writes(later: list[bash_step.Step], projects: projects.Projects, reply: Reply) -> None:
    changes = [change for step in later for change in effects.changes(step)]
    for project, files in projects.sort(changes).items():
        try:
            workflow = project.known_workflow() if project else None
        except Error:
            continue  # the write gate has reported it
        is_bound = workflow and is_per_branch(workflow) and not is_watching(workflow)
        if workflow and is_bound and (paths := [path for path, _, _ in matches(workflow, "write", files)]):
            reply.deny(session_messages.switch_first(paths))


def _prepare(
    call: Call, script: bash_script.Script, project: Project, reply: Reply, may_shut: bool
) -> tuple[State | None, bool]:
    """Leave the note. Returns the state, and whether the files could not be compared.

    `may_shut` says that the call runs programs on another branch, where gates that are open now may be shut.
    """
    active = [step for step in script.direct if not effects.is_inert(step)]
    verbs = {bash_git.git_command(step)[0] for step in active}

    def work(tx: Transaction, checkout: Checkout) -> tuple[State, Json]:
        observe_write_gates(tx, checkout)
        state = tx.state
        may_run = bool(active) or pins_command_in(state, script.text)
        opaque = any(map(effects.is_opaque, active)) or (
            state["file_modes"] and any(map(effects.is_unforeseen_chmod, active))
        )
        note: Json = {
            "cwd": call.cwd,
            "may_run": may_run,
            "only_git": bool(active)
            and all(bash_git.only_brings(step) and not step.outputs for step in active),
            "is_opaque": opaque,
            "has_git": any(verbs),
            "commits": "commit" in verbs,
        }
        if may_run and (may_shut or guarded(state) or (state["session"] and asks_for_evidence(state))):
            note |= look_before(
                tx, checkout, script, opaque, moves_tree=not verbs.isdisjoint(bash_git.BRINGING)
            )
            if may_shut and not is_watching(state["workflow"]):
                note["baselines"] = _baselines_of_open_gates(checkout, state) | note.get("baselines", {})
        if may_run and "checks" in state["workflow"]:
            note |= {
                "began": time.time(),
                "scripts": runs.script_digests(checkout.home, scripts(state["workflow"])),
            }
        if note["commits"] and (is_auto(state) or "began" in note) and not state["session"]:
            note["head"] = checkout.tree.head  # one call may write a plan and commit it
        return tx.state, note

    try:
        state, note = project.transact(work, offline=True)
        if verbs & {"add", "stage", "commit"} and waiting(state) and project.home.has(PINNED_STORE):
            state, note = project.transact(work)  # an answer from elsewhere changes the record
        announce(call, project, state, reply)
        notes.put(project.home, call, note)
    except (Error, OSError) as error:  # the command changes nothing gated, as far as can be foreseen
        reply.for_agent.append(f"phasegate could not check this project: {error}")
        return None, True
    return state, note["is_opaque"] and bool(guarded(state)) and "at" not in note


def look_before(
    tx: Transaction, checkout: Checkout, script: bash_script.Script | None, is_opaque: bool, moves_tree: bool
) -> Json:
    """What the note is to hold of the files. `is_opaque` says that the call could change any of them."""
    note: Json = {}
    session = tx.state["session"]
    checkout.tree.git.deadline = time.monotonic() + _LOOKING_SECONDS
    try:
        if script and session and asks_for_evidence(tx.state):
            note["start"] = evidence.starting_point(checkout, tx.state, script)
        if is_opaque:  # so what changed before it must be known
            scan.scan(tx, checkout, thorough=False, before_git=moves_tree)
        # With no logged baseline, the call is compared with this moment. It may also begin a session itself.
        logged = tx.state["baselines"]
        note["baselines"] = {
            needs: logged[needs] if session else baselines.take(checkout, tx.state, needs, thorough=False)
            for needs in guarded(tx.state)
            if needs in logged or not session
        }
    except OutOfTimeError:
        return note
    return note | {
        "session": session and session["id"],
        "breaches": scan.open_breaches(tx.state),
        "at": time.time(),
    }


def _baselines_of_open_gates(checkout: Checkout, state: State) -> dict[str, Baseline]:
    needed = (needs for needs in write_needs(state) if needs not in guarded(state))
    return {needs: baselines.take(checkout, state, needs, thorough=False) for needs in needed}


def after(call: Call, projects: projects.Projects, reply: Reply) -> None:
    _follow_shell(call, projects)
    found = projects.around()
    if "cd " in (call.command or ""):  # it may have gone into another
        entered = projects.of(step.cwd for step in bash_script.script_of(call, call.cwd).direct)
        found += [each for each in entered if not found or (each not in found and notes.get(each.home, call))]
    for project in found:
        report(call, project, reply)


def report(call: Call, project: Project, reply: Reply) -> None:
    """Tell what a call changed behind a shut gate, and record any test result."""
    try:
        notes.run_ends(call, project)
        _report(call, project, reply)
    except (Error, OSError) as error:
        reply.for_agent.append(f"phasegate could not record this. {error}")


def _report(call: Call, project: Project, reply: Reply) -> None:
    note = notes.get(project.home, call) or {}  # there is none if the hook before the call never fired
    may_have_run = not note or note.get("may_run")
    notes.call_ends(call, project.home)

    def work(tx: Transaction, checkout: Checkout) -> tuple[State, list[str]]:
        said = []
        observe_write_gates(tx, checkout, watched=bool(note))
        if guarded(tx.state) or tx.state["breaches"]:
            _look_after(tx, checkout, call, note)
        if note.get("has_git") and tx.state["shelf"] and not tx.state["session"]:
            parking.review_resolutions(tx, checkout)  # so that the next run of the tests counts
        may_begin = may_have_run and is_auto(tx.state) and startable(tx.state)
        if may_begin and beginning.may_start(checkout.tree, tx.state, note.get("head")):
            auto.advance(tx, checkout, note.get("head"))
        if may_have_run and asks_for_evidence(tx.state):
            said += evidence.record_call(tx, checkout, call, note)
        if note.get("commits"):
            said += push.after_commit(tx, checkout)
        return tx.state, said

    state, said = project.transact(work, offline=True)
    reply.for_agent += [*news_of_breaches(project, state), *news_of_marks(project, state), *said]
    reply.for_human += chats.left_for_human(project.home.local)
    announce(call, project, state, reply)
    announce_breaches(call, project, state, reply)
    if may_have_run and "checks" in state["workflow"]:
        checks.after_shell(project, state, note, reply)
    if not project.notices:  # as there is one where time ran out
        looks.found_nothing(call, project)
    if note.get("is_opaque") and (undone := _undone(project, state, note.get("breaches", {}))):
        reply.for_human.append(
            f"phasegate: the change to {listed(undone)} was undone while a call of the agent's ran."
            f" A copy is in {listed(list(undone.values()))}"
        )


def _look_after(tx: Transaction, checkout: Checkout, call: Call, note: Json) -> None:
    session, suspect = tx.state["session"], None
    if note.get("is_opaque") and "breaches" in note:
        seconds = call.outcome.seconds if call.outcome else None
        # Between the two hooks the call may have waited for the user's permission.
        ran = time.time() - seconds - _HOOK_DELAY if seconds is not None else 0.0
        began = max(ran, note["at"] - _CLOCK_STEP)
        suspect = scan.Suspect(
            lambda: masked_command(call.command or "", strict=True), began, note["only_git"], note["breaches"]
        )
    is_logged = session and session["id"] == note.get("session")
    noted = {} if is_logged else note.get("baselines", {})
    checkout.tree.git.deadline = time.monotonic() + _LOOKING_SECONDS
    try:
        # The baseline of a moment holds that moment's breaches. To put one back is no change from it.
        earlier = note.get("breaches", {}) if noted else {}
        now = checkout.tree.digests(earlier)
        put_back = {path: blob for path, blob in now.items() if blob == earlier[path][1]}
        shut = {needs: noted[needs] for needs in guarded(tx.state) if needs in noted}
        compared = {needs: each | {"files": each["files"] | put_back} for needs, each in shut.items()}
        scan.scan(tx, checkout, False, suspect, compared)
    except OutOfTimeError:
        tx.notices.append("phasegate ran out of time comparing the gated files. `submit` will compare them.")


def _undone(project: Project, state: State, earlier: Json) -> dict[str, str]:
    """Of the earlier breaches, those that are closed and not because a human accepted them, with their copies."""
    return {
        path: copy
        for path, (*_, copy) in earlier.items()
        if copy and path not in state["breaches"]
        if disk.read(project.home.path(path)) != disk.read(project.home.path(copy))
    }
