"""After a shell call: report what it changed behind a shut gate, and record any test result."""

from __future__ import annotations

from events.errors import Error
from hooks import shell_notes, writes
from statemachine import advice
from statemachine.edge.observe import behind_write_gates, observe
from statemachine.state import asks_for_evidence, shut

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hooks.call import Call, Reply
    from hooks.places import Places
    from statemachine.edge.project import Project
    from statemachine.edge.turn import Turn
    from statemachine.shapes import State


def after_shell(call: Call, places: Places, reply: Reply) -> None:
    for project in places.around() or _entered(call, places):
        try:
            _in_project(call, project, reply)
        except (Error, OSError) as error:
            reply.for_agent.append(f"phasegate could not record this. {error}")


def _entered(call: Call, places: Places) -> list[Project]:
    """The projects that a command run from outside went into."""
    if "cd " not in (call.command or ""):
        return []
    from hooks.shell.script import Script  # noqa: PLC0415 - loads the parser

    return places.of(step.cwd for step in Script(call.command or "", call.cwd).direct)


def _in_project(call: Call, project: Project, reply: Reply) -> None:
    note = shell_notes.get(project, call)

    def work(turn: Turn) -> tuple[State, list[str]]:
        known, said = turn.state["breaches"], []
        observe(turn, behind_write_gates(turn), watched=note is not None)
        if shut(turn.state) or known:
            from hooks.shell_watch import look_after  # noqa: PLC0415 - loads `subprocess`

            look_after(turn, call, note or {})
        now = turn.state["breaches"]
        if any(now[path] != known.get(path) for path in now):
            said.append(f"phasegate: BREACH. {advice.put_back(turn.state)}")
        elif now != known:
            said.append(f"phasegate: put back. Open breaches: {len(now)}.")
        if asks_for_evidence(turn.state) and (note is None or note.get("may_run")):
            from hooks.recording import record_call  # noqa: PLC0415 - loads the parser

            said += record_call(turn, call, note or {})
        return turn.state, said

    state, said = project.transact(work, offline=True)
    reply.for_agent += said
    writes.announce(project, state, reply)
