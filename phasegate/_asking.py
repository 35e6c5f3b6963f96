"""A request by whoever started this process. The command line, the API and the review page all come through here."""

from __future__ import annotations

from functools import partial

from events.store import Actor
from hooks import hosts
from phasegate.views import outcome
from phasegate.views.review_sheet import ReviewSheet
from statemachine.actions import asking
from statemachine.actions.distant import Log
from statemachine.identity.caller import Caller
from statemachine.model.shapes import Json, Manifest, Request, Workflow


def caller(folder: str = ".") -> Caller:
    return Caller(folder, hosts.agent_marks())


def actor_for(log: Log, workflow: Workflow, action: str, key: str | None) -> Actor:
    """Who such a request would be from."""
    return caller(log.root).identify(action, key, workflow)[0]


def request_for(action: str, checkpoint: str, reason: str | None) -> Request:
    return {"action": action, "actor": asking.UNIDENTIFIED, "checkpoint": checkpoint, "reason": reason}


def ask(log: Log, request: Request, key: str | None = None, as_shown: Manifest | None = None) -> Json:
    identify = partial(caller(log.root).identify, request["action"], key)
    return outcome.result(log, asking.ask(log, request, identify, as_shown))


def answer(
    sheet: ReviewSheet, action: str, reason: str | None, key: str | None, comments: list[Json] | None = None
) -> Json:
    """An answer to exactly what a reviewer was shown."""
    request = request_for(action, sheet.name, reason)
    request["submission"], request["comments"] = sheet.submission, comments or []
    return ask(sheet.log, request, key, sheet.manifest)
