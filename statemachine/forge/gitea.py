"""Gitea, and Forgejo."""

from __future__ import annotations

import os
from collections.abc import Iterator
from datetime import datetime
from itertools import chain

from phasegate.statemachine.forge.client import COMMENTS, DISMISSED, Forge, PullRequest, Review, understood
from phasegate.statemachine.forge.rules import APPROVES, REJECTS
from phasegate.statemachine.shapes import Json

_STATES = {"APPROVED": APPROVES, "REQUEST_CHANGES": REJECTS, "COMMENT": COMMENTS}
_GHOST = -1
"""The id of a user who was deleted. The other ids below one are the forge's own bots'."""


class Gitea(Forge):
    title = "Gitea or Forgejo"

    @property
    def api(self) -> str:
        return f"{self.address.site}/api/v1"

    def usual_token(self) -> str | None:
        return os.environ.get("GITEA_TOKEN") or os.environ.get("FORGEJO_TOKEN")

    @understood
    def pull_request_of(self, owner: str, branch: str) -> PullRequest | None:
        def closed() -> Iterator[Json]:
            yield from self._get(f"{self._at}/pulls", state="closed", sort="recentupdate", limit=50)

        for each in chain(self._pages(f"{self._at}/pulls", state="open", limit=50), closed()):
            source = each["head"]["repo"]  # the label keeps the name of a branch that was deleted
            if (
                each["head"]["label"] == branch
                and source
                and source["owner"]["login"].lower() == owner.lower()
            ):
                return self._pull(each)
        return None

    @understood
    def reviews(self, pull: PullRequest) -> list[Review]:
        """Anyone may approve. `official` tells a member from a stranger, on their last answer and as things were then.

        Those who can be assigned work are members still. Gitea lists them only for a token.
        """
        given = self._pages(f"{self._at}/pulls/{pull.number}/reviews", limit=50)
        found = [each for each in given if each["user"] and each["user"]["id"] != _GHOST]
        members = {each["user"]["id"] for each in found if each["official"] and each["state"] in _STATES}
        if members and self.token:
            members &= {each["id"] for each in self._get(f"{self._at}/assignees")}
        return [
            Review(
                int(each["id"]),
                each["user"]["login"],
                DISMISSED if each["dismissed"] else _STATES[each["state"]],
                each["commit_id"],
                datetime.fromisoformat(each["submitted_at"]),
                each["body"],
                is_bot=each["user"]["id"] < 0,
                may_write=each["user"]["id"] in members and (each["official"] or each["state"] == "COMMENT"),
            )
            for each in found
            if each["state"] in _STATES
        ]

    def comments(self, pull: PullRequest, reviews: list[Review]) -> Iterator[tuple[Review, Json]]:
        for review in reviews:
            for each in self._get(f"{self._at}/pulls/{pull.number}/reviews/{review.id}/comments") or []:
                if (
                    each["user"] and each["user"]["login"] == review.login
                ):  # a reply joins the review it answers
                    line, side = (
                        each["position"] or each["original_position"],
                        "new" if each["position"] else "old",
                    )
                    yield review, {"path": each["path"], "line": line, "side": side, "text": each["body"]}

    @understood
    def retargeted(self, pull: PullRequest) -> datetime | None:
        """Page 0 is all of it, where that is served. A page of line comments comes back empty, as if at the end."""
        events = self._pages(f"{self._at}/issues/{pull.number}/timeline", first=0, limit=50)
        times = (each["created_at"] for each in events if each["type"] == "change_target_branch")
        return max(map(datetime.fromisoformat, times), default=None)
