"""The commands that `run` gates let through: what each was, who allowed it, on which commit, and how it ended."""

from __future__ import annotations

from contextlib import suppress

from phasegate.report.work import authorship
from phasegate.statemachine.asks.messages import how_it_ended
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.state import RUN_ENDED, RUN_STARTED


class Runs:
    def __init__(self) -> None:
        self.by_seq: dict[int, Json] = {}
        self._answers: dict[str, list[Json]] = {}  # by ask

    def take(self, row: Json) -> None:
        kind, data = row["type"], row["data"]
        if kind == "ask.submitted":
            self._answers[data["checkpoint"]] = []
        elif kind in ("ask.approved", "ask.endorsed"):
            self._answers.setdefault(data["checkpoint"], []).append(
                {**authorship(row), "always": "always" in data}
            )
        elif kind == RUN_STARTED:
            self._add(row, data["run"], self._answers.get(data.get("ask"), []), is_watched=False)
        elif kind == "gate.denied" and data["action"] == "run" and "watched" in data:
            self._add(row, data["facts"]["run"], [], is_watched=True)
        elif kind == RUN_ENDED:
            with suppress(LookupError, TypeError):  # on a server, an agent can append any data
                ended = {
                    "outcome": how_it_ended(data),
                    "exit_code": data["exit_code"],
                    "failed": bool(data["failed"]),
                }
                self.by_seq[data["run"]] |= ended

    def _add(self, row: Json, run: Json, answers: list[Json], is_watched: bool) -> None:
        self.by_seq[row["seq"]] = {
            **{key: run.get(key) for key in ("command", "folder", "commit", "branch", "uncommitted")},
            **{key: row[key] for key in ("seq", "time", "actor", "role")},
            "allowed_by": list(answers),
            "watched": is_watched,
            "outcome": None,
            "exit_code": None,
            "failed": False,
        }
