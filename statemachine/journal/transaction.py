"""One attempt at one append: the events so far, and the state that they lead to."""

from __future__ import annotations

from events.errors import Error
from events.event import FORMAT, MAX_LINE, digest, encode, new_id, now
from statemachine.model.state import SYSTEM, rules_for
from statemachine.rules.evolve import evolve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from events.store import Actor, Entry, Event
    from statemachine.actions.requests import Unsigned
    from statemachine.journal.journal import Project
    from statemachine.model.shapes import Json, State
    from statemachine.worktree.tree import Tree


class Turn:
    def __init__(self, project: Project, state: State) -> None:
        self.project = project
        self.state = state
        self.expected = state["head"]
        self.entries: list[Entry] = []
        self.notices: list[str] = []
        self.session_file: bytes | None = None  # the text whose edits this turn has acted on
        self.unsigned: Unsigned | None = None  # what is left of a request, to be done once it is signed
        self.afterwards: list[Callable[[], None]] = []  # run once the events are stored

    @property
    def tree(self) -> Tree:
        return self.project.tree

    def add(self, kind: str, data: Json, actor: Actor = SYSTEM, event_id: str | None = None) -> Event | None:
        """Add an event, unless the log already has one with `event_id`."""
        if event_id and self.project.store.has(event_id):
            return None
        state, time = self.state, now()
        session = state["session"]["id"] if state["session"] else None
        if kind == "session.begun":
            session = f"{time[:10].replace('-', '')}-{new_id()[:12]}"
        event: Event = {
            "v": FORMAT,
            "rules": rules_for(kind, data),
            "log": state["log"] or self.project.log_id(),
            "seq": state["head"]["seq"] + 1,
            "prev": state["head"]["hash"],
            "id": event_id or new_id(),
            "time": time,
            "type": kind,
            "session": session,
            "actor": actor,
            "data": data,
        }
        line = encode(event)
        if len(line) > MAX_LINE:
            raise Error(f"This event is past the limit of {MAX_LINE // 2**20} MiB. Narrow the patterns.")
        self.state = evolve(state, event, {"seq": event["seq"], "hash": digest(line)})
        self.entries.append((event, line))
        return event
