"""What one request to the review page is about, and the page for it."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from phasegate import requester
from phasegate.events.errors import Error, UnreachableError
from phasegate.events.event import fingerprint, parse
from phasegate.hooks.projects import open_project
from phasegate.review import drafts, prose, seen
from phasegate.review.files import Files
from phasegate.review.inbox import Inbox
from phasegate.review.markup import file_html, linked
from phasegate.review.progress import OpenBreach, progress_of
from phasegate.review.queue import Memo, observed, rows_of, whose
from phasegate.review.sheet import ReviewSheet, prepare_sheet
from phasegate.review.templating import TEMPLATES
from phasegate.statemachine.asks import messages as ask_messages
from phasegate.statemachine.asks.rules import as_checkpoints
from phasegate.statemachine.project import Log
from phasegate.statemachine.shapes import Json, State
from phasegate.statemachine.state import waiting, waiting_asks
from phasegate.statemachine.store.journal import read
from phasegate.statemachine.store.server_log import BrokenLogError
from phasegate.statemachine.teams import setting_aside
from phasegate.statemachine.teams.logs import Logs, log_by_prefix
from phasegate.views.history import roles_by_seq
from phasegate.views.outcome import already_answered
from phasegate.views.status import status_of

if TYPE_CHECKING:
    from phasegate.events.postgres.server import Role

MOST_SHOWN = 20
"""Of breaches, and of the events that break a log's rules."""
TIMELINE = 25
_ROUND = 12  # so much of a submission's hash names it in an address


class Outage(NamedTuple):
    """Why no log can be shown."""

    headline: str
    text: str


class ReviewPage:
    """`root` is the project here, if any. With `logs`, each of them can be chosen."""

    def __init__(
        self, root: str | None, logs: Logs | None, key: str | None, asked: Mapping[str, str], memo: Memo
    ) -> None:
        self.key, self.asked, self.view = key, asked, asked.get("view", "")
        self.is_unabridged, self.reviewer = "unabridged" in asked, ""
        self.inbox = Inbox(logs, memo, asked) if logs else None
        self.log: Log | None = open_project(root) if root else None
        chosen = self.inbox and (asked.get("log") or (self.view != "queue" and self.inbox.the_only_log()))
        if logs and chosen:
            self.log = log_by_prefix(logs, chosen)
        self.state: State | None = None
        self.breakage: BrokenLogError | None = None
        try:
            self.state = self.log.transact(lambda tx, _: tx.state) if self.log else None
        except BrokenLogError as error:
            self.breakage = error
        names = [*waiting_asks(self.state), *waiting(self.state)] if self.state else []
        self.name = next((name for name in names if (asked.get("checkpoint") or name) == name), None)
        self.id = str(self.state["log"]) if self.state else self.breakage.log if self.breakage else ""

    @cached_property
    def role(self) -> Role | None:
        remote = self.log and self.log.journal.remote
        server = remote.server if remote else self.inbox and self.inbox.server
        return server.role() if server else None

    @cached_property
    def row(self) -> Json | None:
        """That of the submission on screen, in the team's queue."""
        return self.inbox.row(self.id, self.name) if self.inbox else None

    @property
    def ask(self) -> Json | None:
        """The row of the ask on screen, if that is one."""
        rows = rows_of(self.state) if self.state else []
        return next((row for row in rows if row["checkpoint"] == self.name and "ask" in row), None)

    @property
    def queue(self) -> list[Json]:
        if self.inbox:
            return self.inbox.waiting
        return sorted(rows_of(self.state), key=lambda row: row["time"]) if self.state else []

    @property
    def place(self) -> dict[str, str]:
        """With its `round` and `since`, the page can say who answered it and what comes after it, once it is gone."""
        place = {"log": self.id if self.inbox else "", "checkpoint": self.name or ""}
        if (
            self.state
            and self.name
            and (fixed := as_checkpoints(self.state)["checkpoints"][self.name]["submission"])
        ):
            place["round"] = fixed["hash"][:_ROUND]
        if self.inbox:
            place |= {"since": self.row["since"] if self.row else "", **self.inbox.wanted}
        return place

    @cached_property
    def next(self) -> Json | None:
        if not (self.inbox and self.log):
            return None
        since = self.row["since"] if self.row else self.asked.get("since", "")
        turn = since, self.id, self.name or self.asked.get("checkpoint", "")
        return self.inbox.row_after(turn, self.role.login if self.role else None)

    def observe(self) -> None:
        """Look at the files. A sheet, and the page, do that by themselves."""
        if self.log and self.state:
            self.state = self.log.transact(observed)

    def note_look(self) -> None:
        if self.log and self.state and self.name:
            seen.note_submission(self.log, self.state, self.name)

    def pulse(self) -> str:
        """Changes whenever the page would."""
        head = self.state["head"] if self.state else None
        if self.log and self.breakage:
            head = self.log.journal.store.load()[0]
        rows = [{**row, "head": None, "manifest": None} for row in (self.row, self.next) if row]
        return fingerprint([head, rows, self.inbox and self.inbox.pulse(is_listed=not self.name)])

    def overtaken(self) -> str | None:
        """What became of the submission that the address names, if it no longer waits."""
        if not ((name := self.asked.get("checkpoint")) and (was := self.asked.get("round"))):
            return None
        if self.breakage:
            return "Its log now holds an event that breaks the rules."
        if not (self.log and self.state) or self.place.get("round") == was:
            return None
        return already_answered(self.log, self.state, name, was)

    def sheet(self, is_full: bool = False) -> ReviewSheet | None:
        if not (self.log and self.state and self.name) or self.ask:
            return None
        self.reviewer = requester.actor_for(self.log, self.state["workflow"], "approve", self.key)["name"]
        sheet = prepare_sheet(
            self.log, self.name, self.reviewer, full=is_full or self.view in ("full", "whole")
        )
        if self.view == "whole":
            sheet.base = sheet.before = {
                path: blob if sheet.is_earlier(path) else None for path, blob in sheet.base.items()
            }
        return sheet

    def files(self, mark: str | None) -> Files:
        """Only those of the submission on screen can be asked for."""
        sheet = self.sheet()
        if not sheet or sheet.mark != mark:
            raise Error("The submission has changed, or been answered, since you opened it.")
        return Files(sheet, self.reviewer)

    def html(
        self,
        csrf: str,
        said: Json | None = None,
        sent: Mapping[str, str] | None = None,
        outage: Outage | None = None,
    ) -> str:
        """The reply to a form that was `sent` may offer only the same mark, as the next click is on its way."""
        sheet = self.sheet()
        if sheet and sent is not None and sent.get("mark") != sheet.mark:
            sheet = None
        progress, ask = None, self.ask if sent is None else None
        if self.log and self.state and (not sheet or sheet.state["breaches"]):
            progress = progress_of(self.log)
        self.state = state = sheet.state if sheet else progress.state if progress else None
        login, read_only = self.role.login if self.role else None, requester.why_read_only(self.role)
        outlook = None
        if self.log and state and (sheet or ask or state["breaches"]) and not read_only:
            outlook = requester.signing_outlook(self.log, state["workflow"], self.key)
        is_by_key = state and (self.key or "terminal" not in state["workflow"]["approvals"])
        definitions = state["workflow"]["checkpoints"] if state else {}
        files = Files(sheet, self.reviewer) if sheet and self.view != "facts" else None
        log = self.id or (outage and self.asked.get("log"))
        return TEMPLATES.get_template("review.html").render(
            status=status_of(state) if state else None,
            stages=_stages(state) if state else [],
            after={name: each["after"] for name, each in definitions.items()},
            sheet=sheet,
            ask=ask
            and {
                **ask,
                "headline": ask_messages.headline(ask["ask"]),
                "facts": list(ask_messages.facts(ask["ask"])),
            },
            progress=progress,
            breaches=_breaches(progress.breaches if progress else []),
            broken=_broken(self.log, self.id) if self.log and self.breakage else None,
            outlook=outlook,
            files=files,
            bodies=files.first(self.is_unabridged) if files else {},
            unsent=drafts.unsent(log, login) if log and not (sheet or self.breakage) else {},
            layout=drafts.peek("preferences").get("layout", {}).get("value"),
            signs=bool(is_by_key and not requester.vouched),
            events=_timeline(self.log, state) if self.log and state else [],
            queue=self.queue,
            inbox=self.inbox,
            row=self.row,
            next=self.next if sheet or ask else self.row or self.next,
            login=login,
            read_only=read_only,
            overtaken=self.overtaken(),
            outage=outage,
            place=self.place,
            view=self.view,
            pulse="" if outage else self.pulse(),
            csrf=csrf,
            said=said,
            sent=sent or {},
            rendered=prose.rendered,
            linked=linked,
        )


def _stages(state: State) -> list[list[str]]:
    depth: dict[str, int] = {}
    for name, each in state["workflow"]["checkpoints"].items():
        depth[name] = 1 + max((depth[parent] for parent in each["after"]), default=-1)
    return [[name for name in depth if depth[name] == level] for level in sorted(set(depth.values()))]


def _timeline(log: Log, state: State) -> list[Json]:
    session = state["session"] or state["previous"]
    after = max(session["seq"] - 1 if session else 0, state["head"]["seq"] - 5000)
    skip = ["gate.allowed", "tree.observed"]
    lines = deque(read(log.journal.store, state, after, state["head"]["seq"], skip), TIMELINE)
    roles = roles_by_seq(log.journal)
    return [{**event, "role": roles.get(event["seq"])} for event in map(parse, reversed(lines))]


def _breaches(breaches: list[OpenBreach]) -> Json:
    first = breaches[:MOST_SHOWN]
    return {
        "each": [(breach, file_html(breach.diff, with_prose=False)) for breach in first],
        "more": len(breaches) - len(first),
        "mark": fingerprint([[breach.path, breach.after] for breach in first]) if first else "",
    }


def _broken(log: Log, id: str) -> Json:
    """What is wrong with a log that breaks the rules. It has a `problem` where setting aside would not help."""
    scope = drafts.scope_of_broken(id)
    about = {"origin": whose(log), "log": id, "data": {"scope": scope, "drafts": drafts.peek(scope)}}
    try:
        found = setting_aside.offences(log)
    except UnreachableError:
        raise
    except Error as error:
        return {**about, "problem": str(error)}
    events = found["events"]
    more = {"events": events[:MOST_SHOWN], "more": len(events[MOST_SHOWN:]), "head": found["head"]["hash"]}
    return {**about, **more, "problem": None}
