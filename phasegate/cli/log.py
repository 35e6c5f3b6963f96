"""`phasegate log`: the events that match some filters."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import click
import structlog

from phasegate.cli.options import all_option, json_option
from phasegate.cli.output import console, say_unseen
from phasegate.events.errors import Error
from phasegate.events.event import Event
from phasegate.events.store import Store
from phasegate.lookup import find_every_log, find_project, path_in
from phasegate.statemachine.patterns import under
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.state import STATELESS
from phasegate.statemachine.store.journal import Journal, entry_of, set_aside_by
from phasegate.statemachine.teams.logs import read_each
from phasegate.statemachine.text import one_line
from phasegate.views.history import parse_time, roles_by_seq
from phasegate.views.phrases import channel_word, detail_of


@click.command()
@click.option("--session", help="A session's id or target.")
@click.option("--checkpoint", help="A checkpoint's name.")
@click.option("--type", "types", multiple=True, help="Such as gate.denied, gate or denied. May be repeated.")
@click.option("--actor", help="A name, kind or channel.")
@click.option("--path", help="What happened to this file or folder, and who let it.")
@click.option("--since", metavar="TIME", help="Only from then on, such as 2026-03-01 or 2h.")
@click.option("--until", metavar="TIME", help="Only up to then.")
@click.option("--follow", "-f", is_flag=True, help="Go on printing events as they come.")
@click.option(
    "--format", "form", type=click.Choice(["console", "json"]), default="console", help="How to print them."
)
@all_option
@json_option
def log(
    session: str | None,
    checkpoint: str | None,
    types: tuple[str, ...],
    actor: str | None,
    path: str | None,
    since: str | None,
    until: str | None,
    follow: bool,
    form: str,
    everything: bool,
    as_json: bool,
) -> None:
    """List events, oldest first. As JSON, each is one line."""
    if path and not everything:
        path = path_in(find_project(retired_too=True), path)
    since, until = since and parse_time(since), until and parse_time(until, closing=True)
    wanted = _Filter(session, checkpoint, types, actor, path, since, until)
    as_lines = structlog.processors.JSONRenderer(separators=(",", ":"))
    for_people = structlog.dev.ConsoleRenderer(colors=console().color_system is not None, sort_keys=False)
    if follow and everything:
        raise Error("--follow takes one log, so leave out --all.")

    def show(name: str, journal: Journal) -> None:
        roles = roles_by_seq(journal)
        for event in wanted.select(_events(journal.store, follow)):
            role = {"role": roles[event["seq"]]} if event["seq"] in roles else {}
            if as_json or form == "json":
                print(as_lines(None, "", {**event, **role}), flush=follow)
            else:
                where = {"log": event["log"][:8]} if everything else {}
                print(for_people(None, "", _for_people(event) | role | where), flush=follow)

    if not everything:
        show("", find_project(retired_too=True).journal)
    elif unseen := read_each(find_every_log(), show)[1]:
        say_unseen(unseen, stderr=True)
        sys.exit(1)


def _for_people(event: Event) -> Json:
    actor = event["actor"]
    return {
        "timestamp": one_line(f"{event['seq']:>4} {event['time'][:19]}Z"),
        "event": one_line(f"{event['type']:<21} {detail_of(event)}"),
        "by": one_line(f"{actor['name']}/{channel_word(actor)}"),
    }


def _events(store: Store, follow: bool) -> Iterator[Event]:
    """Each that was set aside is given as a stand-in."""
    last = 0
    while True:
        set_aside = set_aside_by(store.read(last, skip=STATELESS))
        for event, _ in (entry_of(line, set_aside) for line in store.read(last)):
            last = event["seq"]
            yield event
        if not follow:
            return
        store.wait(last, 60)


@dataclass(frozen=True)
class _Filter:
    session: str | None  # an id or a target
    checkpoint: str | None
    types: tuple[str, ...]
    actor: str | None  # a name, kind or channel
    path: str | None
    since: str | None
    until: str | None

    def select(self, events: Iterable[Event]) -> Iterator[Event]:
        sessions = {self.session}
        events = self._noting_sessions(events, sessions)
        for event in events if self.path is None else _about(self.path, events):
            data, kind = event["data"], event["type"]
            if (
                (not self.session or event["session"] in sessions)
                and self.checkpoint in (None, data.get("checkpoint") or data.get("needs"))
                and (not self.types or any(each in (kind, *kind.split(".")) for each in self.types))
                and (not self.actor or self.actor in event["actor"].values())
                and (self.since or "") <= event["time"] <= (self.until or "~")
            ):
                yield event

    def _noting_sessions(self, events: Iterable[Event], sessions: set[str | None]) -> Iterator[Event]:
        for event in events:
            is_naming = event["type"] in ("session.begun", "session.named")
            if is_naming and event["data"]["target"] == self.session:
                sessions.add(event["session"])
            yield event


def _about(path: str, events: Iterable[Event]) -> Iterator[Event]:
    """The events that name a path, the answers to submissions that list it, and approvals that let it be written."""
    listing: set[str] = set()
    unshown: dict[str, Event] = {}
    for event in events:
        data, name = event["data"], event["data"].get("checkpoint", "")
        named = [*(data.get("paths") or ()), *(data.get("manifest") or ()), *filter(None, [data.get("path")])]
        wanted = any(under(str(each).lower(), path.lower()) for each in named)
        if "manifest" in data:
            listing = listing | {name} if wanted else listing - {name}
        wanted = wanted or (bool(data.get("submission")) and name in listing)
        if "to" in data:
            unshown.pop(name, None)
            if data["to"] == "approved" and not wanted:
                unshown[name] = event
        if wanted and event["type"] == "gate.allowed" and data.get("needs") in list(unshown):
            yield unshown.pop(data["needs"])
        if wanted:
            yield event
