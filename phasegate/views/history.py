"""A log's history, from a project or a file: replayed to some moment, or verified."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import IO

from phasegate.events import record
from phasegate.events.errors import Error, InvalidEventError
from phasegate.events.event import Event, digest, parse
from phasegate.lookup import Location, find_project
from phasegate.statemachine import audit
from phasegate.statemachine.shapes import Json, State
from phasegate.statemachine.store.journal import Journal, set_aside_by
from phasegate.statemachine.store.verify import Watch, verify, verify_log
from phasegate.statemachine.teams.rights import agents_rights

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def replay(file: Location | None, at: int | str | datetime | None, root: Location | None) -> State:
    """Of an export or a record or, with no file, of the project's log. `at` is the last seq or time."""
    if file is None:
        return _replay(find_project(root, retired_too=True).journal.store.read(), at)
    with _open(file) as stream:
        return _replay(record.unsealed(stream), at)


def verify_project(root: Location | None, head: str | None, watch: Watch | None = None) -> Json:
    project = find_project(root, retired_too=True)
    return verify_log(project.journal, head, watch, home=project.home)


def verify_file(
    file: Location,
    head: str | None,
    watch: Watch | None = None,
    each: Callable[[Event, State], None] | None = None,
) -> Json:
    with _open(file) as stream:
        lines, size = record.unsealed(stream), os.fstat(stream.fileno()).st_size
        if watch and size:
            lines = watch(lines, lambda line: len(line) / size)
        return verify(lines, head, each=each)


def roles_by_seq(journal: Journal) -> dict[int, str]:
    """The database role behind each event that takes a reviewer, and behind the first workflow."""
    if not journal.remote:
        return {}
    return journal.remote.stamps([event for event, right in agents_rights().items() if right != "always"])


def parse_time(given: object, closing: bool = False) -> str:
    """A time as events spell it. With no zone it is UTC. A date means its start, or with `closing` its end."""
    text = given.isoformat() if isinstance(given, datetime) else str(given).strip()
    try:
        if ago := re.fullmatch(r"(\d+)([smhd])", text):
            time = datetime.now(UTC) - timedelta(seconds=int(ago[1]) * _SECONDS[ago[2]])
        else:
            time = datetime.fromisoformat(text)
            if closing and "." not in text:
                unit = timedelta(days=1) if len(text) <= 10 else timedelta(seconds=1)
                time += unit - timedelta(microseconds=1)
        time = time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Error(
            f"{text!r} is no time. Write 2026-01-25, 2026-01-25T14:30:00Z, or 2h for two hours ago."
        ) from None
    return time.isoformat(timespec="microseconds")[:26] + "Z"


def _replay(lines: Iterable[str], at: int | str | datetime | None) -> State:
    last_seq = int(at) if isinstance(at, int) or (isinstance(at, str) and at.isdecimal()) else None
    last_time = parse_time(at, closing=True) if at is not None and last_seq is None else None
    so_far = audit.Replay()
    try:
        for line, is_set_aside in _looking_ahead(lines):
            if is_set_aside:
                if last_seq is not None and so_far.state["head"]["seq"] >= last_seq:
                    break
                so_far.pass_over(line)
                continue
            if last_time and parse(line)["time"] > last_time:
                break
            if last_seq is not None and parse(line)["seq"] > last_seq:
                break
            so_far.take(line)
    except InvalidEventError as error:
        raise InvalidEventError(f"Cannot replay past event {so_far.state['head']['seq']}: {error}.") from None
    if last_seq is not None and last_seq > so_far.state["head"]["seq"]:
        raise Error(f"There is no event {last_seq} here.")
    return so_far.state


def _looking_ahead(source: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Each line, and whether a later one sets it aside. A fault in the source is raised where it stands."""
    faults: list[InvalidEventError] = []
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="surrogatepass", newline="\n") as spool:
        try:
            spool.writelines(f"{line}\n" for line in source)
        except InvalidEventError as fault:
            faults.append(fault)
        spool.seek(0)
        set_aside = set_aside_by(line[:-1] for line in spool)
        spool.seek(0)
        yield from ((line[:-1], bool(set_aside) and digest(line[:-1]) in set_aside) for line in spool)
    if faults:
        raise faults[0]


def _open(file: Location) -> IO[bytes]:
    """`-` is standard input."""
    try:
        return open(sys.stdin.fileno(), "rb", closefd=False) if file == "-" else open(file, "rb")
    except OSError as error:
        raise Error(f"{file} cannot be read: {error.strerror}.") from None
