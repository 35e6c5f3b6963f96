"""Drop-in mode and the session file, as a project's companion."""

from __future__ import annotations

from statemachine.mistaber import drop_in, session_view
from statemachine.model.patterns import WORKFLOW_FILE
from statemachine.worktree import roots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from statemachine.journal.transaction import Transaction
    from statemachine.model.shapes import Json, State
    from statemachine.worktree.checkout import Checkout
    from statemachine.worktree.home import Home


class Mistaber:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._taken_in: bytes | None = None  # the text of the session file whose edits have been acted on

    def stand_in_workflow(self) -> Json | None:
        return None if roots.is_initialised(self._home.root) else drop_in.workflow()["source"]

    def rules_alone(self, state: State) -> bool:
        return state["drop_in"]

    def has_input(self, state: State) -> bool:
        self._taken_in = None
        is_leaving = state["drop_in"] and self._home.has(WORKFLOW_FILE)
        return state["log"] is None or is_leaving or session_view.was_touched(self._home, state)

    def take_in(self, tx: Transaction, checkout: Checkout) -> None:
        from statemachine.mistaber import session_file  # noqa: PLC0415 - loads `yaml` and `transitions`

        session_file.enter_or_leave_drop_in_mode(tx, checkout)
        if session_view.was_touched(self._home, tx.state):
            self._taken_in = session_view.read(self._home, tx.state)
            session_file.take_in(tx, checkout, self._taken_in)

    def publish(self, state: State) -> None:
        if not session_view.is_current(self._home, state):
            from statemachine.mistaber.rendering import render  # noqa: PLC0415 - loads `yaml`

            render(self._home, state, self._taken_in)
