"""After a shell call: report what it changed behind a shut gate, and record any test result."""

from __future__ import annotations

from events.errors import Error
from hooks.handlers import shell_notes, writes
from statemachine.facts.drift import behind_write_gates, observe
from statemachine.model.state import asks_for_evidence, shut
from statemachine.wording import advice
from statemachine.wording.text import listed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hooks.call import Call, Reply
    from hooks.handlers.projects import Places
    from statemachine.journal.journal import Project
    from statemachine.journal.transaction import Turn
    from statemachine.model.shapes import State

_TOLD = "breaches-told.json"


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
        said = []
        observe(turn, behind_write_gates(turn), watched=note is not None)
        if shut(turn.state) or turn.state["breaches"]:
            from hooks.handlers.shell_watch import look_after  # noqa: PLC0415 - loads `subprocess`

            look_after(turn, call, note or {})
        if asks_for_evidence(turn.state) and (note is None or note.get("may_run")):
            from hooks.handlers.recording import record_call  # noqa: PLC0415 - loads the parser

            said += record_call(turn, call, note or {})
        if note and note.get("commits"):
            from hooks.handlers.commits import record_left_out  # noqa: PLC0415 - as above

            said += record_left_out(turn)
        return turn.state, said

    state, said = project.transact(work, offline=True)
    reply.for_agent += [*_news_of_breaches(project, state), *said]
    writes.announce(project, state, reply)


def _news_of_breaches(project: Project, state: State) -> list[str]:
    """Once for each change, whichever process found it."""
    now = {path: [each["after"], state["copies"].get(path)] for path, each in state["breaches"].items()}
    told = project.notes.get(_TOLD) or {}
    if now == told:
        return []
    project.notes.put(_TOLD, now)
    if any(now[path] != told.get(path) for path in now):
        return [f"phasegate: BREACH. {advice.put_back(state)}"]
    kept = [copy["kept"] for path, (_, copy) in told.items() if path not in now and copy and copy["kept"]]
    copied = f" Copies of the changes are in {listed(kept)}." if kept else ""
    return [f"phasegate: put back or accepted. Open breaches: {len(now)}.{copied}"]
