"""`set-aside`, `gc` and `store`: the commands for whoever looks after the logs."""

from __future__ import annotations

from collections import Counter
from datetime import datetime

import click
from rich.filesize import decimal

from phasegate.cli.options import all_option, finish, json_option, reason_option
from phasegate.cli.output import mark, say, say_unseen, stop_for_a_human
from phasegate.events.errors import Error
from phasegate.lookup import find_every_log, find_log, find_project, find_server
from phasegate.requester import caller, require_reviewer
from phasegate.review import drafts
from phasegate.statemachine.maintenance import prune
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.store import location
from phasegate.statemachine.store.server_log import is_server_address, server_at
from phasegate.statemachine.teams import moving, rights, setting_aside
from phasegate.statemachine.teams.logs import OnServer
from phasegate.statemachine.text import counted, listed, one_line
from phasegate.views.history import parse_time

_SHOWN = 20
_NOUNS = {
    "content": "file version",
    "attachment": "attachment",
    "note": "review note",
    "scrap": "half-written file",
}
dry_run_option = click.option("--dry-run", "-n", is_flag=True, help="Only say what would be done.")


@click.command("set-aside")
@click.option("--log", metavar="ID", help="A log on the server. By default, this tree's.")
@reason_option
@click.option("--newer", is_flag=True, help="Also events that claim to be from a newer phasegate.")
@dry_run_option
@json_option
def set_aside(log: str | None, reason: str | None, newer: bool, dry_run: bool, as_json: bool) -> None:
    """Unblock a team's log that holds an invalid event."""
    found = find_log(log)
    if dry_run:
        result = setting_aside.offences(found)
    else:
        if not caller().is_human:
            stop_for_a_human(f"set-aside --log {log} -m WHY" if log else "set-aside -m WHY")
        if remote := found.journal.remote:
            require_reviewer(remote.server, "set events aside")
        result = setting_aside.set_aside(found, caller(found.root).actor, reason, newer=newer)
    finish({**result, "dry_run": dry_run}, as_json, _show_set_aside)


def _show_set_aside(result: Json) -> None:
    events, log = result["events"], result["log"][:8]
    if not events:
        say(f"No event in the log {log} is left to set aside.")
        return
    if result["dry_run"]:
        say(f"Would set aside {counted(len(events), 'event')} of the log {log}:")
    else:
        say(mark(True), f"Set aside {counted(len(events), 'event')} of the log {log}:")
    for each in events[:_SHOWN]:
        say(
            "  ", one_line(f"Event {each['seq']}, {each['type']}, by the role {each['role']}: {each['why']}.")
        )
    if events[_SHOWN:]:
        say(f"  and {len(events) - _SHOWN} more, which --json lists.")
    if not result["dry_run"]:
        say(
            "What is set aside stays in the log, and counts for nothing. All else stands, and the agent can go on."
        )


@click.command()
@click.option(
    "--before", metavar="TIME", default="7d", show_default=True, help="Only what was last used before then."
)
@dry_run_option
@all_option
@json_option
def gc(before: str, dry_run: bool, everything: bool, as_json: bool) -> None:
    """Remove the stored file contents that no review needs any more."""
    if caller().is_agent:
        stop_for_a_human("gc")
    cutoff = datetime.fromisoformat(parse_time(before))
    logs = find_every_log() if everything else None
    if isinstance(logs, OnServer) and not dry_run:
        require_reviewer(logs.server, "remove anything")
    result = prune.prune(logs or find_project(), cutoff, drafts.unsent, dry_run)
    unseen = logs.unseen() if isinstance(logs, OnServer) else []
    size = sum(each["bytes"] for place in result["pruned"] for each in place["removed"])
    finish({**result, "bytes": size, "dry_run": dry_run, "unseen": unseen}, as_json, _show_pruned)


def _show_pruned(result: Json) -> None:
    places = [each for each in result["pruned"] if each["removed"]]
    if not places and (result["skipped"] or result["unseen"]):
        say("Nothing to remove from the logs that could be read.")
    elif not places:
        say("Nothing to remove: what is stored is still needed, or was used lately.")
    elif result["dry_run"]:
        say(f"Would remove {decimal(result['bytes'])}:")
    else:
        say(mark(True), f"Removed {decimal(result['bytes'])}:")
    for place in places:
        kinds = Counter(each["kind"] for each in place["removed"])
        what = ", ".join(counted(kinds[kind], noun) for kind, noun in _NOUNS.items() if kinds[kind])
        say(f"  {_name(place)}: {what}")
    for place in result["skipped"]:
        say(("! ", "yellow"), f"Left alone, {_name(place)}: {one_line(place['why'])}")
    say_unseen(result["unseen"])


def _name(place: Json) -> str:
    return one_line(place.get("tree") or f"log {place['log'][:8]}")


@click.group()
def store() -> None:
    """Keep a team's logs in PostgreSQL."""


@store.command("init")
@click.argument("address", required=False)
@json_option
def store_init(address: str | None, as_json: bool) -> None:
    """Create the schema and the three roles. It can be run again."""
    if caller().is_agent:
        stop_for_a_human("store init")
    server = server_at(address) if address else find_server()
    rights.initialise(server)
    roles = list(rights.ROLES)
    said = f"{server.name} is ready, with the roles {listed(roles)}."
    finish({"store": server.name, "roles": roles}, as_json, lambda _: say(said))


@store.command("move")
@click.argument("to", required=False)
@json_option
def store_move(to: str | None, as_json: bool) -> None:
    """Move the log TO `sqlite` or a postgresql:// address; by default, to the kind that it is not in."""
    if caller().is_agent:
        stop_for_a_human("store move")
    project = find_project()
    if to not in (None, "sqlite") and not is_server_address(to):
        raise Error("Give `sqlite`, or an address that starts with postgresql://.")
    back = to == "sqlite" or (to is None and location.is_remote(project.home))
    result = moving.to_sqlite(project) if back else moving.to_server(project, to)
    said = f"The log is now in {result['store']}: {counted(result['head']['seq'], 'event')}, verified."
    finish(result, as_json, lambda _: say(said))
