"""The queue on the team's page: what matches the reviewer's filters, and what comes next."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import cached_property

from phasegate.review.queue import Memo, gather_queue, has_endorsed, search, turn_of
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.teams.logs import Logs, OnServer
from phasegate.views.phrases import age

_FILTERS = {"repository": "repository", "stage": "checkpoint", "login": "login", "host": "host"}
"""By its name in the page's address, the key of a row that each filter is of."""


class Inbox:
    """Nothing is read until it is needed, as most requests are about one file."""

    def __init__(self, logs: Logs, memo: Memo, asked: Mapping[str, str]) -> None:
        self._logs, self._memo = logs, memo
        self.server = logs.server if isinstance(logs, OnServer) else None
        self.wanted = {name: asked[name] for name in ("search", *_FILTERS) if asked.get(name)}

    @cached_property
    def _found(self) -> Json:
        return gather_queue(self._logs, self._memo)

    @property
    def waiting(self) -> list[Json]:
        return list(self._found["waiting"])

    @property
    def broken(self) -> list[Json]:
        return list(self._found["broken_logs"])

    @cached_property
    def unseen(self) -> list[str]:
        """Why there may be more. A working tree whose log cannot be read is among the `broken`."""
        return self._logs.unseen() if self.server else []

    @property
    def breached(self) -> list[Json]:
        return list(self._found["breached_logs"])

    @cached_property
    def rows(self) -> list[Json]:
        return self._matching(self.wanted)

    @property
    def choices(self) -> dict[str, dict[str, int]]:
        """For each filter, its values, and how many rows each would leave. One that is chosen stays, even with none."""
        found = {}
        for name, key in _FILTERS.items():
            others = {each: value for each, value in self.wanted.items() if each != name}
            counts = Counter(row[key] for row in self._matching(others) if row.get(key))
            values = {*counts, self.wanted[name]} if name in self.wanted else set(counts)
            found[name] = {value: counts[value] for value in sorted(values)}
        return found

    def row_after(self, turn: tuple[str, str, str], login: str | None) -> Json | None:
        """The row after this place, or else the oldest. One that this login has endorsed is passed over."""
        others = [row for row in self.rows if turn_of(row)[1:] != turn[1:] and not has_endorsed(row, login)]
        return next((row for row in others if turn_of(row) > turn), next(iter(others), None))

    def the_only_log(self) -> str | None:
        """With one submission, there is nothing to choose."""
        is_alone = len(self.waiting) == 1 and not (self.wanted or self.unseen)
        return self.waiting[0]["log"] if is_alone else None

    def row(self, log: str, name: str | None) -> Json | None:
        return next((row for row in self.waiting if (row["log"], row["checkpoint"]) == (log, name)), None)

    def address_of(self, row: Json) -> dict[str, str]:
        """The filters go along, so that `next` keeps to them."""
        return {"log": row["log"], "checkpoint": row["checkpoint"], **self.wanted}

    def pulse(self, is_listed: bool) -> object:
        """Beside a review, only the counts are on screen."""
        counts = [len(self.waiting), len(self.rows), len(self.broken), len(self.breached)]
        if not is_listed:
            return counts
        rows = [{**row, "head": None, "manifest": None, "age": age(row["since"])} for row in self.rows]
        return [counts, rows, self.wanted, self.choices, self.broken, self.breached]

    def _matching(self, wanted: Mapping[str, str]) -> list[Json]:
        values = {key: wanted[name] for name, key in _FILTERS.items() if name in wanted}
        rows = [row for row in self.waiting if all(row.get(key) == values[key] for key in values)]
        return search(rows, wanted.get("search", ""))
