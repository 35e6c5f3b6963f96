"""GitHub, and GitHub Enterprise."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from urllib.parse import quote, urlsplit

import httpx

from phasegate.statemachine.forge.client import (
    COMMENTS,
    DISMISSED,
    Forge,
    ForgeError,
    PullRequest,
    Review,
    understood,
)
from phasegate.statemachine.forge.rules import APPROVES, REJECTS
from phasegate.statemachine.shapes import Json

_PUBLIC = "https://github.com"
_STATES = {"APPROVED": APPROVES, "CHANGES_REQUESTED": REJECTS, "DISMISSED": DISMISSED, "COMMENTED": COMMENTS}


class GitHub(Forge):
    title = "GitHub"

    @property
    def api(self) -> str:
        site = self.address.site
        has_its_own_host = site == _PUBLIC or site.endswith(".ghe.com")
        return site.replace("://", "://api.") if has_its_own_host else f"{site}/api/v3"

    def usual_token(self) -> str | None:
        is_its = self.address.site in (_PUBLIC, os.environ.get("GITHUB_SERVER_URL"))
        names = ("GH_TOKEN", "GITHUB_TOKEN") if is_its else ("GH_ENTERPRISE_TOKEN",)
        if (found := next(filter(None, map(os.environ.get, names)), None)) or not shutil.which("gh"):
            return found
        with suppress(subprocess.SubprocessError):
            command = ["gh", "auth", "token", "--hostname", urlsplit(self.address.site).netloc]
            return subprocess.run(command, capture_output=True, text=True, timeout=20, check=True).stdout
        return None

    @understood
    def pull_request_of(self, owner: str, branch: str) -> PullRequest | None:
        found = self._get(f"{self._at}/pulls", head=f"{owner}:{branch}", state="all", per_page=100)
        return min(map(self._pull, found), key=lambda each: (each.is_closed, -each.number), default=None)

    @understood
    def reviews(self, pull: PullRequest) -> list[Review]:
        given = self._pages(f"{self._at}/pulls/{pull.number}/reviews", per_page=100)
        found = [each for each in given if each["state"] in _STATES and each["user"]]
        people = {each["user"]["login"] for each in found if each["user"]["type"] == "User"}
        writers = set(filter(self._may_write, people - {pull.author}))
        return [
            Review(
                int(each["id"]),
                (login := each["user"]["login"]),
                _STATES[each["state"]],
                each["commit_id"] or "",
                datetime.fromisoformat(each["submitted_at"]),
                each["body"] or "",
                is_bot=login not in people,
                may_write=login in writers,
            )
            for each in found
        ]

    def comments(self, pull: PullRequest, reviews: list[Review]) -> Iterator[tuple[Review, Json]]:
        """Their lines are counted in the commit that was reviewed."""
        wanted = {each.id: each for each in reviews}
        for each in self._pages(f"{self._at}/pulls/{pull.number}/comments", per_page=100):
            review = wanted.get(each["pull_request_review_id"])
            if review and each["user"] and each["user"]["login"] == review.login:
                last = 0 if each.get("subject_type") == "file" else each.get("original_line") or 0
                first = min(each.get("original_start_line") or last, last)
                side = "old" if each.get("side") == "LEFT" else "new"
                yield (
                    review,
                    {
                        "path": each["path"],
                        "line": first,
                        "end_line": last,
                        "side": side,
                        "text": each["body"],
                    },
                )

    @understood
    def retargeted(self, pull: PullRequest) -> datetime | None:
        events = self._pages(f"{self._at}/issues/{pull.number}/events", per_page=100)
        times = (each["created_at"] for each in events if each["event"] == "base_ref_changed")
        return max(map(datetime.fromisoformat, times), default=None)

    def _may_write(self, login: str) -> bool:
        try:
            found = self._get(f"{self._at}/collaborators/{quote(login, safe='')}/permission")
        except ForgeError as error:
            if error.code == 404:
                return False
            raise
        return found["permission"] in ("admin", "write")

    def _is_last(self, reply: httpx.Response) -> bool:
        return "next" not in reply.links
