"""Whose review on a forge counts. CI asks this of what the forge says now, and the audit of what it said then."""

from __future__ import annotations

from phasegate.statemachine.shapes import Facts, Json, Request, Workflow
from phasegate.statemachine.state import FORGE, Refusal

APPROVES, REJECTS = "approved", "changes_requested"
_ANSWERS = {"approve": APPROVES, "endorse": APPROVES, "reject": REJECTS}


def fault_of(workflow: Workflow, login: str, said: Json) -> str | None:
    """Why this person may not answer. `said` has the pull request's `author`, and their `may_write` and `is_bot`."""
    if said["is_bot"]:
        return "bot"
    if login.casefold() == said["author"].casefold():
        return "author"
    if not said["may_write"]:
        return "no_access"
    approvers = workflow["source"].get("approvers")
    is_listed = not approvers or login.casefold() in (each.get(FORGE, "").casefold() for each in approvers)
    return None if is_listed else "unlisted"


def check_answer(workflow: Workflow, request: Request, facts: Facts) -> None:
    """A request through the forge is a review, and says what that review says."""
    said = facts.get("forge")
    if not said or said["state"] != _ANSWERS.get(request["action"]):
        raise Refusal("channel")
    if fault_of(workflow, request["actor"]["name"], said):
        raise Refusal("channel")
