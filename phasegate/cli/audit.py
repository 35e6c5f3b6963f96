"""`approvals`, `replay`, `export` and `verify`."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator
from itertools import groupby

import click
from rich import progress

from phasegate import api
from phasegate.cli import screens
from phasegate.cli.branch import leave_summary, show_branch
from phasegate.cli.options import all_option, file_argument, finish, head_option, json_option
from phasegate.cli.output import console, say, say_unseen
from phasegate.events import record
from phasegate.events.errors import Error
from phasegate.lookup import find_every_log, find_project
from phasegate.report import verdict
from phasegate.statemachine.approvals.revocations import listing
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.store.verify import verify_log, whole_log
from phasegate.statemachine.teams.logs import read_each
from phasegate.statemachine.text import counted, listed, one_line
from phasegate.views import history
from phasegate.views.phrases import age


@click.command()
@file_argument
@click.option("--at", metavar="SEQ|TIME", help="Stop after this event, or at this time.")
@json_option
def replay(file: str | None, at: str | None, as_json: bool) -> None:
    """Work out the state from the events alone."""
    finish(api.replay(file, at=at), as_json, screens.show_status)


@click.command()
@json_option
def export(as_json: bool) -> None:
    """Print the log as JSON Lines, closed by a seal."""
    project = find_project(retired_too=True)
    sys.stdout.buffer.writelines(record.sealed(whole_log(project.journal, project.home)))


@click.command()
@file_argument
@head_option
@click.option("--base", metavar="REF", help="Check that all this branch changes in REF was approved.")
@click.option("--summary", type=click.Path(dir_okay=False), help="With --base: write the result as Markdown.")
@click.option("--pull-request", metavar="URL", help="With --base: count the approving reviews there.")
@click.option(
    "--status", metavar="COMMIT", help="With --pull-request: post the result as this commit's status."
)
@all_option
@json_option
def verify(
    file: str | None,
    head: str | None,
    base: str | None,
    summary: str | None,
    pull_request: str | None,
    status: str | None,
    everything: bool,
    as_json: bool,
) -> None:
    """Check a log by deciding every event again."""
    if (summary or pull_request) and base is None:
        raise Error(f"{'--summary' if summary else '--pull-request'} is of a branch, so give --base too.")
    if status and not pull_request:
        raise Error("--status is posted on a forge, so give --pull-request too.")
    if everything:
        if file or head or base:
            raise Error("--all takes no file, --head or --base.")
        logs, unseen = read_each(find_every_log(), lambda _, journal: verify_log(journal))
        passed = not unseen and all(each["verified"] for each in logs.values())
        finish({"verified": passed, "logs": logs, "unseen": unseen}, as_json, _show_logs, passed)
    if base is not None:
        result = api.verify(file, head=head, base=base, pull_request=pull_request, status=status)
        leave_summary(result, summary)
        finish(result, as_json, show_branch, result["verified"])
    watch = _with_progress if sys.stderr.isatty() else None
    result = (
        history.verify_project(None, head, watch) if file is None else history.verify_file(file, head, watch)
    )
    finish(result, as_json, _show_verified, result["verified"])


def _with_progress(lines: Iterator[str], share: Callable[[str], float]) -> Iterator[str]:
    with progress.Progress(console=console(stderr=True), transient=True) as bar:
        task, done = bar.add_task("Verifying", total=1), 0.0
        for count, line in enumerate(lines):
            done += share(line)
            if not count % 5000:
                bar.update(task, completed=done)
            yield line


def _show_verified(result: Json) -> None:
    if error := result["error"]:
        say(("✗ Not verified. ", "bold red"), f"Event {error['seq']}: {error['why'].rstrip('.')}.")
        if "cure" in error:
            say("  A reviewer can set it aside: ", (error["cure"], "cyan"))
        return
    say(
        ("✓ Verified ", "bold green"),
        f"{counted(result['events'], 'event')}, {counted(result['signed'], 'signature')}.",
    )
    say(f"  Head: {result['head']['hash']}")
    for each in result.get("adoptions", ()):
        how = ("signed", "green") if each["signed"] else ("NOT SIGNED", "yellow")
        say(f"  Event {each['seq']}: {one_line(each['by'])} adopted another workflow, ", how, ".")
    _show_set_aside(result.get("set_aside", []))
    if result["overrides"]:
        say((f"  {counted(result['overrides'], 'OVERRIDE')}: see `phasegate report`.", "magenta"))
    if result["not_established"]:
        say("Not established:", *((f"\n  {note}", "dim") for note in result["not_established"]))


def _show_set_aside(events: list[Json]) -> None:
    for _, (first, *more) in groupby(events, lambda each: each["at"]):
        which = f"Event {first['seq']}" + (f" and {len(more)} more" if more else "")
        said = f"by {first['by']} ({first['reason']}). Of that {first['type']}: {first['why']}."
        say(f"  {which}: ", ("SET ASIDE ", "yellow"), one_line(said))


def _show_logs(result: Json) -> None:
    for name, each in result["logs"].items():
        say((name, "bold"))
        _show_verified(each)
    say_unseen(result["unseen"])
    failed = sum(not each["verified"] for each in result["logs"].values())
    if not (result["verified"] and result["logs"]):
        summary = verdict.headline(len(result["logs"]), failed, {}, bool(result["unseen"]))
        say(summary if result["verified"] else (f"✗ {summary}", "bold red"))


@click.command()
@json_option
def approvals(as_json: bool) -> None:
    """List this repository's approvals, and say which are revoked."""
    found: list[Json] = find_project().transact(lambda tx, checkout: listing(checkout))
    if as_json:
        click.echo(json.dumps(found))
        return
    for each in found:
        what = each["checkpoint"] or "quick"
        if each["kind"] not in ("approval", "quick"):
            what += f", {each['kind']}"
        where = f" on {each['branch']}" if each["branch"] else ""
        say((each["id"], "bold"), "  ", one_line(f"{what}{where}, by {each['by']}, {age(each['time'])}"))
        say(f"    {listed(each['files']) or 'no files'}")
        if said := each["revocation"]:
            say(("    Revoked ", "red"), one_line(f"by {said['by']}, {age(said['time'])}: {said['reason']}"))
    if not found:
        say("Nothing has been approved in this repository.")
