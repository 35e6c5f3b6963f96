"""What is said of reviews on a forge."""

from __future__ import annotations

from typing import TYPE_CHECKING

from phasegate.statemachine.forge.rules import APPROVES, REJECTS
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.submissions.messages import quoted_review
from phasegate.statemachine.text import counted, listed, one_line

if TYPE_CHECKING:
    from phasegate.statemachine.forge.client import PullRequest, Review

_FAULTS = {
    "bot": "it is a bot's",
    "author": "they opened the pull request",
    "no_access": "they have no write access, or their review was asked for again",
    "unlisted": "no approver in the workflow has that `forge` login",
    "dismissed": "it was dismissed",
    "gone": "the commit that it is of can no longer be had",
    "retargeted": "the pull request has had another base since",
    "taken_back": "changes were requested since",
    "revoked": "a human has revoked or rejected the work since",
}
_OPENING = "with the output of `phasegate describe` as its description"
NO_BRANCH = (
    "Next: commit the submitted files on a branch of their own, push that, and open a pull request for it."
)
WAY = "To answer, approve its pull request or request changes there."
NEVER = (
    "Only a human may approve a pull request, dismiss a review or post phasegate's status."
    " Tell the human that it waits for their review."
)


def of_review(review: Review, fault: str | None) -> str:
    login = one_line(review.login)
    if fault:
        return f"The review by {login} does not count: {_FAULTS[fault]}."
    did = {APPROVES: "approved", REJECTS: "requested changes to"}[review.state]
    return f"{login} {did} {review.commit[:7]}."


def status(result: Json) -> str:
    """For a commit's status, which is one short line."""
    files = result["files"]
    if not result["verified"]:
        lacking = {each["path"] for each in files if not each["approved"]}
        return f"An approval is missing for {counted(len(lacking), 'file')}."
    logins = list(dict.fromkeys(login for each in files for login in each.get("reviewers", ())))
    return f"Verified {counted(len(files), 'gated change')}" + (
        f", reviewed by {listed(logins)}." if logins else "."
    )


def to_send(name: str) -> str:
    """The agent's next step."""
    return (
        f"commit the files of {name} as they are, on a branch of their own, and push that. If it has no pull request,"
        f" open one, {_OPENING}. Then run `phasegate sync`"
    )


def no_pull_request(branch: str) -> str:
    return f"{one_line(branch)} has no pull request. Next: push it, and open one, {_OPENING}."


def not_pushed(pull: PullRequest, name: str) -> str:
    return (
        f"{one_line(pull.url)} does not hold {name} as it was submitted. Next: commit those files, and push."
    )


def moved_on(pull: PullRequest) -> str:
    return f"{one_line(pull.url)} has commits that are not here. Next: run `git pull`, and then `phasegate status`."


def closed(pull: PullRequest, name: str | None = None) -> str:
    """`name` is a checkpoint whose submission it does not hold."""
    said = f"{one_line(pull.url)} was {'merged' if pull.is_merged else 'closed'}"
    if name:
        return f"{said} before {name} was in it. Next: commit its files, push, and open a new pull request, {_OPENING}."
    return f"{said} with no approval. Next: stop, and tell the human. `phasegate abandon` ends this piece of work."


def relented(review: Review, name: str) -> str:
    return (
        f"{one_line(review.login)} has approved {review.commit[:7]} since. Next: unless you have more to change, run"
        f" `phasegate submit {name}`, and then `phasegate sync`."
    )


def waits(name: str, url: str) -> str:
    return (
        f"{name} is waiting for review at {one_line(url)}.\nNext: tell the human, and end your turn."
        f" If nobody attends this chat, run `phasegate wait {name} --timeout 90` until it is answered."
    )


def taken_back(name: str, why: str, reviews: list[Review], comments: list[Json]) -> str:
    said = [f"{name} is back in work: {one_line(why)}."]
    if reviews:
        text = "\n".join(each.text for each in reviews)[:10_000]
        said += quoted_review(text, comments)
    return "\n".join(said)
