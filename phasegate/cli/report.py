"""`phasegate report`."""

from __future__ import annotations

import re
import sys
from functools import partial
from pathlib import Path

import click

from phasegate.cli.options import all_option, file_argument, finish, head_option, json_option
from phasegate.cli.output import say, say_unseen
from phasegate.events.errors import Error
from phasegate.events.event import now
from phasegate.lookup import find_every_log, find_project, is_in_a_project
from phasegate.report.page import GENERATOR, render
from phasegate.report.summary import mark_lapsed_loans, mark_revoked, summarise
from phasegate.report.verdict import verdict_on
from phasegate.statemachine.home import Home
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.store import provenance
from phasegate.statemachine.store.journal import Journal
from phasegate.statemachine.store.verify import verify_log
from phasegate.statemachine.teams.logs import id_by_prefix, read_each
from phasegate.views.history import parse_time, roles_by_seq, verify_file


@click.command()
@file_argument
@click.option("--output", "-o", type=click.Path(dir_okay=False), help="Write here, not to standard output.")
@head_option
@click.option("--log", metavar="ID", help="This one of the logs that --all takes in.")
@click.option("--since", metavar="TIME", help="Show only the work that went on since. All is still verified.")
@all_option
@json_option
def report(
    file: str | None,
    output: str | None,
    head: str | None,
    log: str | None,
    since: str | None,
    everything: bool,
    as_json: bool,
) -> None:
    """Write the log up as one self-contained HTML page."""
    if log is not None and (file or everything):
        raise Error("--log names the one log to report on, so leave out FILE and --all.")
    if everything and head is not None:
        raise Error("Each log has a head of its own. Give --head with --log ID, in place of --all.")
    head, since = None if head is None else _hash(head), None if since is None else _past(since)
    unseen: list[str] = []
    if file:
        if everything:
            say(
                ("The report is of this file alone: --all is for logs that are in use.", "yellow"),
                stderr=True,
            )
        verify = partial(verify_file, file, head, None)
        logs = [summarise(verify, Path(file).name, {}, provenance.Provenance({}), head, since)]
    elif everything:
        found, unseen = read_each(find_every_log(), partial(_of_journal, head=head, since=since))
        logs = list(found.values())
        mark_revoked(logs, find_project().home if is_in_a_project() else None)
        mark_lapsed_loans(logs)
    elif log is not None:
        logs = [_of_journal(*_journal(log), head, since)]
        mark_revoked(logs, find_project().home if is_in_a_project() else None)
    else:
        project = find_project(retired_too=True)
        logs = [_of_journal(None, project.journal, head, since, project.home)]
        mark_revoked(logs, project.home)
    verdict = verdict_on(logs, unseen)
    passed = not (verdict["failed"] or unseen)
    result = {"verified": passed, "summary": verdict["summary"], "exceptions": verdict["exceptions"]}
    if everything:
        result["unseen"] = unseen
    if as_json and not output:
        finish({**result, "logs": logs}, True, print, passed)
    page = render(logs, head, since, unseen).encode("utf-8", "backslashreplace")
    if not output and not sys.stdout.isatty():
        sys.stdout.buffer.write(page)
        say_unseen(unseen, stderr=True)
        sys.exit(0 if passed else 1)
    target = Path(output or "phasegate-report.html")
    if not output and target.exists() and GENERATOR not in target.read_bytes()[:500]:
        raise Error(f"{target} exists and is no report. Name another file with -o.")
    if file and file != "-" and target.exists() and target.samefile(file):
        raise Error(f"{target} is the log itself. Name another file with -o.")
    target.write_bytes(page)
    finish({**result, "report": str(target)}, as_json, _show_written, passed)


def _hash(given: str) -> str:
    if not re.fullmatch("[0-9a-f]{64}", head := given.strip().lower()):
        raise Error(f"{given!r} is no head. Give all 64 hex digits, as `phasegate verify` prints them.")
    return head


def _past(given: str) -> str:
    if (since := parse_time(given)) > now():
        raise Error(
            f"--since {given} is in the future, so nothing would be shown. With no zone, a time is UTC."
        )
    return since


def _journal(prefix: str) -> tuple[str, Journal]:
    logs = find_every_log()
    found = logs.journals()
    name = id_by_prefix(prefix, found, logs)
    return name, found[name]


def _of_journal(
    name: str | None, journal: Journal, head: str | None, since: str | None, home: Home | None = None
) -> Json:
    verify = partial(verify_log, journal, head, None, home=home)
    return summarise(verify, name, roles_by_seq(journal), provenance.of(journal), head, since)


def _show_written(result: Json) -> None:
    if not result["verified"]:
        sign, colour = "✗", "red"
    elif result["exceptions"]:
        sign, colour = "!", "yellow"
    else:
        sign, colour = "✓", "green"
    say(f"Wrote {result['report']}\n", (f"{sign} {result['summary']}", f"bold {colour}"))
    say_unseen(result.get("unseen", []))
