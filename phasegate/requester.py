"""Whoever started this process: their requests, their signature, and what the database lets them do.

The command line, the API and the review page all make their requests through `ask`.
"""

from __future__ import annotations

import sys
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from phasegate.events.errors import Error
from phasegate.events.event import Actor
from phasegate.hooks import hosts
from phasegate.statemachine import asking, decide, events, notices, requests, system
from phasegate.statemachine.checks.messages import held_back
from phasegate.statemachine.patterns import WORKFLOW_FILE
from phasegate.statemachine.project import Log
from phasegate.statemachine.reviewers import messages as reviewer_messages
from phasegate.statemachine.reviewers import signatures
from phasegate.statemachine.reviewers.caller import Caller
from phasegate.statemachine.reviewers.messages import KEY_UNREACHABLE, NO_KEY, unlisted_key
from phasegate.statemachine.sessions import auto
from phasegate.statemachine.shapes import Draft, Json, Manifest, Request, Workflow
from phasegate.statemachine.state import IN_PROGRESS, UNLISTED, is_ask_id
from phasegate.statemachine.submissions import comments
from phasegate.statemachine.submissions.messages import file_rows
from phasegate.statemachine.text import counted, one_line
from phasegate.statemachine.workflow import file
from phasegate.views import outcome

if TYPE_CHECKING:
    from phasegate.events.postgres.server import Role, Server

vouched: list[Actor] = []
"""In the page's server that a hook started: the human who typed for it."""
_signing: list[str] = []
"""What each signature that is being made waits for."""


def caller(folder: str = ".") -> Caller:
    client = (hosts.of_this_shell() or hosts.named()).shell_actor
    return Caller(folder, hosts.marks_here(), vouched[0] if vouched else None, client)


def actor_for(log: Log, workflow: Workflow, action: str, key: str | None) -> Actor:
    """Who such a request would be from."""
    return caller(log.root).identify(action, key, workflow)[0]


def new_request(
    action: str, subject: str | None = None, reason: str | None = None, name: str | None = None
) -> Request:
    """`subject` is a checkpoint, the target of `begin`, or the approval to revoke."""
    if action == "revoke" and is_ask_id(subject or ""):
        action = "reject"  # which takes a yes to it back
    request: Request = {"action": action, "actor": asking.UNIDENTIFIED, "reason": reason}
    if name is not None:
        request["name"] = name
        if subject is None:
            subject = name or "work"
    if takes := events.ASKABLE[action].subject:
        if subject is None:
            raise Error(f"`{action}` needs a {takes}.")
        request["target" if takes == "target" else "checkpoint"] = subject
    if action == "revoke" and subject is not None:
        request["approval"] = subject
    return request


def with_comments(request: Request, given: list[Json]) -> Request:
    """Comments are reason enough for a rejection."""
    request = {**request, "comments": comments.checked(given)}
    if given and request["action"] == "reject" and not (request["reason"] or "").strip():
        request["reason"] = f"see {counted(len(given), 'comment')}"
    return request


def ask(
    log: Log, request: Request, key: str | None = None, as_shown: Manifest | None = None, via: str = "command"
) -> Json:
    """`via` is the door, which the log notes of a human: `command`, `page` or `api`."""

    def identify(workflow: Workflow) -> tuple[Actor, signatures.Signer | None]:
        actor, signer = caller(log.root).identify(request["action"], key, workflow)
        if actor["kind"] == "human":
            actor = {**actor, "via": via}
        return actor, signer

    answered = asking.ask(log, request, identify, as_shown, partial(_sign, log))
    adoptions = (event["data"] for event in answered.events if event["type"] == "workflow.adopted")
    if key and any("signature" not in each for each in adoptions):
        log.notices.append(
            "The adoption is not signed, as the workflow that it replaces does not take this key."
        )
    return outcome.result(log, answered)


def answer_breaches(log: Log, action: str, shown: Manifest, key: str | None = None) -> Json:
    """`accept` or `undo` these files, if each is still the one that the page showed."""
    if not shown:
        raise Error("No file is chosen.")
    return ask(log, {**new_request(action), "paths": list(shown)}, key, shown, "page")


def submit_for_review(log: Log, key: str | None, will_look: bool = True) -> None:
    """A human has come to review, so what is ready is submitted. Only if they will look does it replace what waits."""
    who = caller(log.root)
    if vouched or who.is_human or (key and not who.is_agent):
        unready = log.transact(
            partial(auto.submit_ready, statuses=auto.STARTED if will_look else [IN_PROGRESS])
        )
        log.notices += filter(None, (held_back(name, why) for name, why in unready.items()))


# Signing.


class Outlook(NamedTuple):
    """What signing an approval would take, known before it is given.

    Where it is `ok`, `kind` is nothing, touch, passphrase or agent, and `message` says what it will wait for.
    Otherwise `kind` is no_agent, not_loaded, unlisted, no_key or bad_key, and `message` has the cause and the cure.
    """

    ok: bool
    kind: str
    message: str


def signing_outlook(log: Log, workflow: Workflow, key: str | None) -> Outlook | None:
    """None where nothing is to be signed."""
    try:
        actor, signer = caller(log.root).identify("approve", key, workflow)
    except (Error, OSError) as error:
        return Outlook(False, "bad_key", str(error))
    if signer:
        how = signer.access()
        return Outlook(
            how not in KEY_UNREACHABLE,
            how,
            reviewer_messages.signing_waits_for(how, signer.public, signer.file),
        )
    if actor["channel"] == UNLISTED:
        return Outlook(False, "unlisted", unlisted_key(workflow))
    if "signed" in workflow["approvals"] and not decide.accepts(workflow, "approve", actor):
        return Outlook(False, "no_key", NO_KEY)
    return None


def signing_waits_for() -> str | None:
    """While another thread of this process is signing."""
    return next(iter(_signing[:]), None)


def _sign(log: Log, signer: signatures.Signer, unsigned: requests.Unsigned) -> str:
    # On the terminal, where the passphrase is asked for next.
    if (rows := _what_is_signed(log, unsigned.draft)) and system.is_a_terminal(0):
        print("Signing for:", *rows, sep="\n", file=sys.stderr)
    how = signer.access()
    _signing.append(said := reviewer_messages.signing_waits_for(how, signer.public, signer.file))
    if how == "touch" and system.is_a_terminal(0):  # ssh-keygen's own word of it is not shown
        print(said, file=sys.stderr)
    try:
        return signer.sign(unsigned.text)
    finally:
        _signing.remove(said)


def _what_is_signed(log: Log, draft: Draft) -> list[str]:
    """Nothing for an approval, which has been shown already."""
    kind, data = draft
    if "leave_out" in data:
        return [f"  leaving out {one_line(path)}" for path in data["leave_out"]]
    if kind.startswith("workflow."):
        return [f"  {WORKFLOW_FILE}, as it now stands"]
    if "together" in data:
        return [f"  {one_line(path)}" for path in data["together"]]
    rows = file_rows(notices.sizes(log, data)) if "manifest" in data else []
    return [*rows, f"  {one_line(data['path'])}"] if "path" in data else rows


# What the database lets this login do, so that nobody is offered an answer that it would refuse.


def require_reviewer(server: Server, act: str) -> None:
    if why := why_read_only(server.role(), act):
        raise Error(why)


def why_read_only(role: Role | None, act: str = "answer") -> str | None:
    if not role or role.may_review:
        return None
    kind = "an auditor" if role.is_auditor else "an agent"
    return (
        f"Read-only: the login {one_line(role.login)} is {kind}'s, and only a reviewer's role may {act}."
        f" A reviewer gives their own in {file.STORE_VARIABLE}."
    )
