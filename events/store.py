"""What every store offers."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from phasegate.events.event import Entry, Head


class Store(Protocol):
    """One log, and a snapshot of what its events add up to."""

    def load(self) -> tuple[Head, str | None]:
        """The head, and the latest intact snapshot, which may be of an earlier head."""

    def append(self, expected: Head, entries: Sequence[Entry], snapshot: str | None) -> None:
        """Store all of it durably, or none of it.

        Raises ConflictError if the head is not `expected`, and DuplicateError if an id is taken.
        """

    def has(self, event_id: str) -> bool:
        """Whether an event with this id is in the log."""

    def read(self, after: int = 0, until: int | None = None, skip: Sequence[str] = ()) -> Iterator[str]:
        """The lines with `after` < seq <= `until` whose type is not in `skip`, holding up no writer."""

    def wait(self, after: int, seconds: float) -> None:
        """Return once the log has grown past `after`, or after `seconds`."""

    def close(self) -> None: ...
