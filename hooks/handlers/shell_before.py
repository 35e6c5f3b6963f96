"""Before a shell call: refuse what can be foreseen, and note what is needed to judge it afterwards."""

from __future__ import annotations

from events.errors import Error
from hooks.effects import human_only, programs
from hooks.effects.reach import is_inert, is_opaque
from hooks.handlers import guard, shell_notes, writes
from hooks.shell.git_command import BRINGING, QUERIES, git_command, only_brings, stashes
from hooks.shell.script import Script
from statemachine.facts.drift import behind_write_gates, observe
from statemachine.model.state import asks_for_evidence, is_undoable, shut, waiting
from statemachine.wording import advice
from statemachine.wording.text import listed
from statemachine.worktree import roots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hooks.call import Call, Reply
    from hooks.handlers.projects import Places
    from hooks.shell.step import Step
    from statemachine.journal.journal import Project
    from statemachine.journal.transaction import Turn
    from statemachine.model.shapes import Json, State


def before_shell(call: Call, places: Places, reply: Reply) -> None:
    script = Script(call.command or "", call.cwd)
    projects = places.around(step.cwd for step in script.direct)
    for step in script.steps if projects else ():
        if tried := human_only.attempt(script, step):
            reason = (
                f"BLOCKED: this would run {tried}, which is not the agent's to run. The attempt is on record."
                " Stop, and ask a human to act in a terminal of their own."
            )
            guard.refuse(call, projects[0], "human_only", [], reason, reply)
            return
    writes.judge(call, [change for step in script.direct for change in programs.changes(step)], places, reply)
    if not reply.denial and any(git_command(step)[0] not in ("", *QUERIES) for step in script.direct):
        from hooks.handlers.commits import judge_commits  # noqa: PLC0415 - loads `subprocess` and `tempfile`

        judge_commits(call, script, places, reply)
    for project in [] if reply.denial else projects:
        _prepare(call, script, project, reply)


def _prepare(call: Call, script: Script, project: Project, reply: Reply) -> None:
    active = [step for step in script.direct if not is_inert(step)]
    note: Json = {
        "cwd": call.cwd,
        "only_git": bool(active) and all(only_brings(step) and not step.outputs for step in active),
        "is_opaque": any(map(is_opaque, active)),
        "commits": any(git_command(step)[0] == "commit" for step in active),
    }

    def work(turn: Turn) -> tuple[State, Json]:
        observe(turn, behind_write_gates(turn))
        state = turn.state
        note["may_run"] = bool(active) or _may_be_pinned(script, state)
        if note["may_run"] and (shut(state) or (state["session"] and asks_for_evidence(state))):
            from hooks.handlers.shell_watch import look_before  # noqa: PLC0415 - loads `subprocess`

            moves_tree = any(git_command(step)[0] in BRINGING for step in active)
            seen = look_before(turn, script, note["is_opaque"], moves_tree)
            return turn.state, seen
        return state, {}

    try:
        state, seen = project.transact(work, offline=True)
        stages = any(git_command(step)[0] in ("add", "stage", "commit") for step in active)
        if stages and waiting(state) and project.is_remote:  # an answer from elsewhere changes the record
            state, seen = project.transact(work)
        writes.announce(project, state, reply)
        shell_notes.put(project, call, note | seen)
    except (Error, OSError) as error:  # the command changes nothing gated, as far as can be foreseen
        reply.for_agent.append(f"phasegate could not check this project: {error}")
        return
    if state["breaches"] and (stashing := [step for step in active if stashes(step)]):
        _keep_in_place(call, stashing, project, state, reply)


def _may_be_pinned(script: Script, state: State) -> bool:
    """Whether it may hold a pinned command that changes no file, such as `! grep -r TODO src`."""
    specs = (spec for each in state["workflow"]["checkpoints"].values() for spec in each["evidence"].values())
    return any(spec["command"] in script.text for spec in specs if "command" in spec)


def _keep_in_place(call: Call, stashing: list[Step], project: Project, state: State, reply: Reply) -> None:
    """To stash somebody else's change is to undo it."""
    from hooks.effects.git_changes import shelved  # noqa: PLC0415 - as above

    taken = {roots.relative(path, project.root) for step in stashing for path in shelved(step)}
    if theirs := [path for path in state["breaches"] if path in taken and not is_undoable(state, path)]:
        reason = f"BLOCKED: this would stash {listed(theirs)}.\n\n{advice.put_back(state)}"
        guard.refuse(call, project, "protected", theirs, reason, reply)
