"""What `status --all` shows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NoReturn

from rich.text import Text

from phasegate.cli.options import finish
from phasegate.cli.output import console, line, mark, unseen_line
from phasegate.cli.review_screen import ask_lines, diff_lines
from phasegate.cli.screens import tree_lines
from phasegate.events.errors import Error, UnreachableError
from phasegate.lookup import find_every_log
from phasegate.requester import caller, why_read_only
from phasegate.review import seen
from phasegate.review.queue import gather_queue, search
from phasegate.review.sheet import prepare_sheet
from phasegate.statemachine.asks.messages import headline
from phasegate.statemachine.project import Log
from phasegate.statemachine.reviewers.messages import held_up_by_breach
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.teams.logs import Logs, OnServer
from phasegate.statemachine.text import counted, one_line
from phasegate.views.phrases import VOUCHED, age, origin

MOST_WITH_DIFFS = 5


def finish_with_queue(as_json: bool, words: str | None, diffs: bool) -> NoReturn:
    logs = find_every_log()
    found = gather_queue(logs)
    total = len(found["waiting"])
    role = logs.server.role() if isinstance(logs, OnServer) else None
    found |= {
        "waiting": search(found["waiting"], words or ""),
        "read_only": bool(role and not role.may_review),
        "unseen": logs.unseen() if role else [],
    }
    if not caller().is_agent:
        seen.note_rows(role.login if role else None, found["waiting"])
    # An agent cannot answer either, but it tells its human the commands.
    notice = why_read_only(role) if role and role.is_auditor else None

    def show(found: Json) -> None:
        console().print(Text("\n").join(_lines(logs, found, total, diffs, notice)))

    finish(found, as_json, show)


def _lines(logs: Logs, found: Json, total: int, diffs: bool, read_only: str | None) -> Iterator[Text]:
    rows = found["waiting"]
    has_diffs = diffs or len(rows) <= MOST_WITH_DIFFS
    by_id = logs.by_id() if rows and has_diffs else {}
    if "trees" in found:
        yield from tree_lines(found["trees"])
        yield line()
    for row in rows:
        yield from _row(row, by_id.get(row["log"]), is_answerable=not read_only)
    for each in found["broken_logs"]:
        yield line(mark(False), origin(each))
        yield line((f"  {each['message']}\n", "red"))
    for each in found["breached_logs"]:
        yield line(("! ", "yellow"), origin(each))
        yield line((f"  {held_up_by_breach(each['paths'])}\n", "yellow"))
    yield from map(unseen_line, found["unseen"])
    where = " in the logs that could be read" if found["unseen"] or found["broken"] else ""
    matching = f", {len(rows):,} matching" if len(rows) < total else ""
    yield line(f"{counted(total, 'submission')} waiting{where}{matching}.")
    if not has_diffs:
        yield line(("--search WORDS narrows the list, and --diffs adds each change.", "dim"))
    if rows and isinstance(logs, OnServer):
        yield line((VOUCHED, "dim"))
    if read_only:
        yield line((read_only, "yellow"))


def _row(row: Json, log: Log | None, is_answerable: bool) -> Iterator[Text]:
    """With its diff, if it is given its log."""
    is_ask = "ask" in row
    size = "" if is_ask else f"{counted(len(row['manifest']), 'file')}, "
    yield line(
        ("◆ ", "yellow"),
        (
            headline(row["ask"]).capitalize()
            if is_ask
            else one_line(f"{row['checkpoint']} of {row['target']}"),
            "bold",
        ),
        (f"  in {one_line(row['tree'])}" if "tree" in row else "", "dim"),
        (f"  {size}{one_line(age(row['since']))}", "dim"),
    )
    yield line(f"  {origin(row)}")
    if "quorum" in row:
        yield line((f"  {row['quorum']['summary']}", "cyan"))
    if is_ask:
        yield from ask_lines(row["ask"])
    elif log:
        yield from _change(log, row["checkpoint"])
    command = f"phasegate approve {one_line(row['checkpoint'])} --log {row['log']}\n"
    if is_answerable:
        yield line(("Next, a human: " if log else "  ", "bold"), (command, "bold cyan" if log else "cyan"))
    else:
        yield line((f"  log {row['log']}\n", "dim"))


def _change(log: Log, name: str) -> Iterator[Text]:
    try:
        sheet = prepare_sheet(log, name, "", full=True)
    except UnreachableError:
        raise
    except Error as error:  # as when it was answered just now
        yield line((f"  {error}", "yellow"))
        return
    if sheet.warning:
        yield line((sheet.warning, "bold yellow"))
    yield from (each for file in sheet.files for each in diff_lines(file))
