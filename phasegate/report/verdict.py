"""The verdict on some logs, and the marks that it counts. An exception is a step that no ordinary review covered."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from phasegate.report.work import HANDED_ON, ON_HOLD, STALE, UNCONFIRMED, WITHDRAWN
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.text import counted


class Mark(NamedTuple):
    one: str
    many: str
    tone: str
    is_exception: bool = False

    def counted(self, number: int) -> str:
        return f"{number:,} {self.one if number == 1 else self.many}"


# fmt: off
MARKS = {
    "set_aside":       Mark("event set aside", "events set aside", "bad", True),
    "open_breach":     Mark("open breach", "open breaches", "bad", True),
    "override":        Mark("override", "overrides", "flagged", True),
    "accepted_breach": Mark("breach accepted", "breaches accepted", "warn", True),
    "other_breach":    Mark("other breach", "other breaches", "warn", True),
    "undone_breach":   Mark("breach put back", "breaches put back", "warn", True),
    "watch_mode":      Mark("log in watch mode", "logs in watch mode", "warn", True),
    "watched":         Mark("call let through by watch mode", "calls let through by watch mode", "warn", True),
    "imported":        Mark("approval by no human", "approvals by no human", "warn", True),
    "skipped":         Mark("skip", "skips", "skipped", True),
    "workflow":        Mark("change of workflow", "changes of workflow", "skipped", True),
    "approval":        Mark("approval stands", "approvals stand", "good"),
    "passed":          Mark("approval by a rule", "approvals by a rule", "plain"),
    "unconfirmed":     Mark("unconfirmed", "unconfirmed", "plain"),
    "handed_on":       Mark("handed on", "handed on", "plain"),
    "withdrawn":       Mark("withdrawn", "withdrawn", "plain"),
    "lapsed":          Mark("not holding", "not holding", "warn"),
    "endorsed":        Mark("endorsement", "endorsements", "plain"),
    "borrowed":        Mark("borrowed", "borrowed", "plain"),
    "carried":         Mark("file carried through a merge", "files carried through a merge", "plain"),
    "untouched":       Mark("skipped as untouched", "skipped as untouched", "plain"),
}
# fmt: on
_OF_DECISION = {"approved": "approval", "overridden": "override", "quick": "override"}
_OF_STANDING = {
    STALE: "lapsed",
    ON_HOLD: "lapsed",
    WITHDRAWN: "withdrawn",
    UNCONFIRMED: "unconfirmed",
    HANDED_ON: "handed_on",
}
_OF_BREACH = {"open": "open_breach", "accepted": "accepted_breach", "put_back": "undone_breach"}


def verdict_on(logs: list[Json], unseen: Sequence[str] = ()) -> Json:
    """Of the whole logs, whatever part of them is listed. `unseen` says what is missing from them."""
    found = Counter[str]()
    for log in logs:
        for marks in (marks_of_log(log), *(piece["marks"] for piece in (*log["work"], *log["earlier"]))):
            found.update(marks)
    exceptions = {name: count for name, count in _in_order(found).items() if MARKS[name].is_exception}
    failed = sum(not log["verification"]["verified"] for log in logs)
    return {
        "summary": headline(len(logs), failed, exceptions, bool(unseen)),
        "unseen": list(unseen),
        "failed": failed,
        "exceptions": exceptions,
        "marks": _in_order(found),
    }


def headline(logs: int, failed: int, exceptions: dict[str, int], is_partial: bool) -> str:
    if is_partial:
        seen = f" Of the {counted(logs, 'log')} that could, {failed or 'none'} failed." if logs else ""
        return f"Not verified: not every log could be read.{seen}"
    if not logs:
        return "There is no log to verify."
    if failed and logs > 1:
        return f"Not verified. {failed:,} of {logs:,} logs {'fails' if failed == 1 else 'fail'}."
    if failed:
        return "Not verified."
    aside = exceptions.get("set_aside", 0)
    others = sum(exceptions.values()) - aside
    if aside:
        more = f" {counted(others, 'other exception')}." if others else ""
        return f"Verified, but for {counted(aside, 'event')} set aside.{more}"
    return f"Verified. {counted(others, 'exception')}." if others else "Verified. No exceptions."


def marks_of(piece: Json) -> dict[str, int]:
    """An approval is counted as one only while it stands. A withdrawn exception still is: it happened."""
    found = Counter(_OF_BREACH.get(each["outcome"], "other_breach") for each in piece["breaches"])
    found["watched"] = len(piece["watched"])
    for each in piece["decisions"]:
        mark = _OF_DECISION.get(each["kind"], each["kind"])
        if fate := _OF_STANDING.get(each["standing"]):
            found[fate] += 1
            found[mark] += MARKS[mark].is_exception
        else:
            found[mark] += 1
            found["endorsed"] += len(each["endorsements"])
        found["carried"] += len(each["carried"])
        found["override"] += bool(each["loan"] and each["loan"]["overridden"])
    return _in_order(found)


def marks_of_log(log: Json) -> dict[str, int]:
    """Those that are no one piece of work's."""
    found = Counter(
        set_aside=sum(len(each["events"]) for each in log["set_aside"]),
        watch_mode=int(log["is_watched"]),
        workflow=len(log["workflow_changes"]) + log["earlier_workflow_changes"],
    )
    return _in_order(found)


def _in_order(found: Counter[str]) -> dict[str, int]:
    return {name: found[name] for name in MARKS if found[name]}
