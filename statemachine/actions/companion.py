"""What keeps a file of its own in step with a log, and may take edits of it as requests. Imported for its type."""

from typing import Protocol

from statemachine.journal.transaction import Transaction
from statemachine.model.shapes import Json, State
from statemachine.worktree.checkout import Checkout


class Companion(Protocol):
    def stand_in_workflow(self) -> Json | None:
        """The workflow of a project that has no workflow file."""

    def rules_alone(self, state: State) -> bool:
        """Whether that one is in force, so that there is no file to adopt, and CI has none to go by."""

    def has_input(self, state: State) -> bool:
        """Whether `take_in` has anything to do. Every call asks this, so it must be quick."""

    def take_in(self, tx: Transaction, checkout: Checkout) -> None: ...

    def publish(self, state: State) -> None:
        """Bring its file up to date. Every call does this too."""
