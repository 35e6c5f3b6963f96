"""What is said of a log that breaks the rules, or that has lost events."""

from __future__ import annotations

from phasegate.statemachine.shapes import Json
from phasegate.statemachine.text import one_line

IF_RESTORED = "If the server was restored from a backup, a human can run `phasegate doctor --repair` here"
LOST = f"this working tree has seen it, and the server has lost it. {IF_RESTORED}"


def cut_short(end: int) -> str:
    return f"the log was cut short or its last event changed: the store has it ending at event {end}, with another hash"


def set_aside_command(log: str, is_newer: bool = False) -> str:
    return f"phasegate set-aside --log {log}{' --newer' if is_newer else ''} -m WHY"


def broken(log: str, seq: int, why: str) -> str:
    return (
        f"The log {log} breaks the rules after event {seq - 1}: {one_line(why).rstrip('.')}. Nothing is lost."
        f" A human with a reviewer's role can run `{set_aside_command(log)}`, and the work goes on from where it was."
    )


def claims_to_be_newer(log: str, why: str) -> str:
    return (
        f"In the log {log}: {one_line(why).rstrip('.')}. If there is no newer one, the event is forged, and a human"
        f" with a reviewer's role can run `{set_aside_command(log, is_newer=True)}`."
    )


def cannot_be_set_aside(log: str, after: int, why: str) -> str:
    cure = (
        "Its lines were altered in the database, which setting aside cannot mend. Restore it from a backup, or"
        if after
        else "That is its first, so it holds no work. A human can"
    )
    return (
        f"The log {log} breaks the rules at event {after + 1}: {one_line(why).rstrip('.')}. {cure} start a new"
        " log by removing .phasegate/store.json in its working tree."
    )


def nothing_left(log: str, earlier: list[Json]) -> str:
    said = f"No event in the log {log} is left to set aside."
    if not earlier:
        return said
    last = earlier[-1]
    return f"{said} {one_line(last['by'])} did so at {last['time'][:19]}Z: {one_line(last['reason'])}"
