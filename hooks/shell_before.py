"""Before a shell call: refuse what can be foreseen, and note what is needed to judge it afterwards."""

from __future__ import annotations

from events.errors import Error
from hooks import guard, shell_notes, writes
from hooks.shell import human_only, programs
from hooks.shell.git_command import BRINGING, QUERIES, git_command, only_brings
from hooks.shell.script import Script
from hooks.shell.step import NAVIGATION
from statemachine.edge.observe import behind_write_gates, observe
from statemachine.state import asks_for_evidence, shut, waiting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hooks.call import Call, Reply
    from hooks.places import Places
    from hooks.shell.step import Step
    from statemachine.edge.project import Project
    from statemachine.edge.turn import Turn
    from statemachine.shapes import Json, State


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
        from hooks.commits import judge_commits  # noqa: PLC0415 - loads `subprocess` and `tempfile`

        judge_commits(call, script, places, reply)
    for project in [] if reply.denial else projects:
        _prepare(call, script, project, reply)


def is_inert(step: Step) -> bool:
    """Whether a step is known to change no file."""
    return not step.outputs and (
        step.name in (*NAVIGATION, *programs.READERS) or git_command(step)[0] in QUERIES
    )


def _prepare(call: Call, script: Script, project: Project, reply: Reply) -> None:
    active = [step for step in script.direct if not is_inert(step) or step.name in ("source", ".")]
    only_git = bool(active) and all(only_brings(step) and not step.outputs for step in active)
    note: Json = {"cwd": call.cwd, "only_git": only_git}

    def work(turn: Turn) -> State:
        observe(turn, behind_write_gates(turn))
        in_session = bool(turn.state["session"])
        moves_tree = any(git_command(step)[0] in BRINGING for step in active)
        note["may_run"] = bool(active)
        if active and (
            (in_session and asks_for_evidence(turn.state))
            or (shut(turn.state) and (moves_tree or not in_session))
        ):
            from hooks.shell_watch import look_before  # noqa: PLC0415 - loads `subprocess`

            note.update(look_before(turn, script, moves_tree))
        return turn.state

    try:
        state = project.transact(work, offline=True)
        stages = any(git_command(step)[0] in ("add", "stage", "commit") for step in active)
        if stages and waiting(state) and project.is_remote:  # an answer from elsewhere changes the record
            state = project.transact(work)
        writes.announce(project, state, reply)
        shell_notes.put(project, call, note)
    except (Error, OSError) as error:  # the command changes nothing gated, as far as can be foreseen
        reply.for_agent.append(f"phasegate could not check this project: {error}")
