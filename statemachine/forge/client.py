"""What every forge has, and the one way that we speak to it."""

from __future__ import annotations

import itertools
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cached_property, wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

import httpx

from phasegate.events.errors import Error
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.text import one_line

TOKEN = "PHASEGATE_FORGE_TOKEN"
STATUS = "phasegate"
"""The commit status that the default branch asks for. One commit may be in two pull requests, so another base has
a status of its own: a pass for that must not count here."""
DISMISSED, COMMENTS = "dismissed", "commented"
_SECONDS, _MOST_REDIRECTS, _MOST_PAGES, _MOST_STATUS = 20, 3, 100, 140

P = ParamSpec("P")
T = TypeVar("T")


class ForgeError(Error):
    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


class Address(NamedTuple):
    site: str  # the scheme and the host, and any folder that the forge is served from
    repository: str  # OWNER/NAME
    password: str = ""  # what git's own address of it holds


class PullRequest(NamedTuple):
    number: int
    url: str
    author: str
    base: str  # the branch
    head: str  # the commit
    is_closed: bool
    is_merged: bool
    status: str  # the name that its status goes by


class Review(NamedTuple):
    id: int
    login: str
    state: str  # APPROVES, REJECTS, DISMISSED or COMMENTS
    commit: str
    time: datetime
    text: str
    is_bot: bool
    may_write: bool

    def is_before(self, time: str) -> bool:
        """`time` is an event's."""
        return self.time <= datetime.fromisoformat(time)


def understood(ask: Callable[P, T]) -> Callable[P, T]:
    """An answer of another shape is an error, and never a review."""

    @wraps(ask)
    def asking(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            return ask(*arguments, **keywords)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise ForgeError(
                f"The forge's answer is not understood ({type(error).__name__}). Check `forge` in the workflow."
            ) from error

    return asking


class Forge(ABC):
    """One repository on one."""

    title: str

    def __init__(self, address: Address) -> None:
        self.address, self._at = address, f"repos/{address.repository}"

    @property
    @abstractmethod
    def api(self) -> str: ...

    @abstractmethod
    def usual_token(self) -> str | None:
        """One that the user keeps for this very host."""

    @abstractmethod
    def pull_request_of(self, owner: str, branch: str) -> PullRequest | None:
        """The latest one from this branch. An open one goes first."""

    @abstractmethod
    def reviews(self, pull: PullRequest) -> list[Review]:
        """Those that were submitted, by users who still exist."""

    @abstractmethod
    def comments(self, pull: PullRequest, reviews: list[Review]) -> Iterator[tuple[Review, Json]]:
        """The line comments that were written with these, each with a `path`, a `line`, a `side` and a `text`."""

    @abstractmethod
    def retargeted(self, pull: PullRequest) -> datetime | None:
        """When it was last given another base."""

    @understood
    def pull_request(self, number: int) -> PullRequest:
        return self._pull(self._get(f"{self._at}/pulls/{number}"))

    @understood
    def user(self) -> tuple[str, str]:
        """The login and the email address of the token's owner."""
        found = self._get("user")
        return found["login"], found.get("email") or ""

    def post_status(self, pull: PullRequest, commit: str, state: str, said: str, link: str | None) -> None:
        status = {"context": pull.status, "state": state, "description": said[:_MOST_STATUS]}
        self._send(
            "POST", f"{self._at}/statuses/{commit}", json=status | ({"target_url": link} if link else {})
        )

    @cached_property
    def token(self) -> str:
        found = (os.environ.get(TOKEN) or self.address.password or self.usual_token() or "").strip()
        if not (found.isascii() and found.isprintable()):
            raise ForgeError(f"The forge's token holds a line break or a stray character. Set {TOKEN} anew.")
        return found

    def _pull(self, found: Json) -> PullRequest:
        base = found["base"]
        return PullRequest(
            int(found["number"]),
            found["html_url"],
            (found["user"] or {}).get("login", ""),
            base["ref"],
            found["head"]["sha"],
            found["state"] != "open",
            bool(found["merged_at"]),
            STATUS if base["ref"] == base["repo"]["default_branch"] else f"{STATUS} ({base['ref']})",
        )

    def _get(self, path: str, **query: str | int) -> Any:
        return self._send("GET", path, params=query).json()

    def _pages(self, path: str, first: int = 1, **query: str | int) -> Iterator[Json]:
        """By number, so that no link can lead the token elsewhere. Only an empty page is surely the last."""
        for page in itertools.islice(itertools.count(first), _MOST_PAGES):
            reply = self._send("GET", path, params={**query, "page": page})
            yield from (found := reply.json() or [])
            if not found or self._is_last(reply):
                return
        raise ForgeError(f"{path} has over {_MOST_PAGES} pages. Open a new pull request.")

    def _is_last(self, reply: httpx.Response) -> bool:
        return False

    @cached_property
    def _http(self) -> httpx.Client:
        headers = {"Accept": "application/json", "User-Agent": "phasegate"}
        return httpx.Client(
            headers=headers | ({"Authorization": f"token {self.token}"} if self.token else {}),
            timeout=_SECONDS,
        )

    def _send(self, method: str, path: str, **given: Any) -> httpx.Response:
        """A repository that was renamed is followed, but only on the same host."""
        site = self.address.site
        try:
            request = first = self._http.build_request(method, f"{self.api}/{path}", **given)
            for _ in range(_MOST_REDIRECTS):
                reply = self._http.send(request)
                if not (following := reply.next_request):
                    break
                if (following.url.scheme, following.url.netloc) != (first.url.scheme, first.url.netloc):
                    raise ForgeError(
                        f"{site} redirects to {following.url.host}, which is not followed. Correct its address."
                    )
                request = self._http.build_request(method, following.url, json=given.get("json"))
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ForgeError(
                f"{site} cannot be reached: {one_line(str(error)) or type(error).__name__}."
            ) from error
        if not reply.is_success:
            raise ForgeError(
                f"{site} answers {reply.status_code} for {path}. {self._cause(reply)}", reply.status_code
            )
        return reply

    def _cause(self, reply: httpx.Response) -> str:
        code, headers = reply.status_code, reply.headers
        if code == 429 or (
            code == 403 and ("retry-after" in headers or headers.get("x-ratelimit-remaining") == "0")
        ):
            after, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
            seconds = (
                int(after) if after.isdecimal() else int(reset) - time.time() if reset.isdecimal() else 60
            )
            return f"Its rate limit is reached. Try again in {max(1, round(seconds / 60))} min."
        if code in (401, 403, 404) and not self.token:
            return f"No token is given. Set {TOKEN}."
        if code == 403 and reply.request.method == "POST":
            return (
                "The job's token may not post a status. Give it `statuses: write`. For a pull request from a fork,"
                " write any comment there, which runs the check with the repository's own token."
            )
        return {
            401: f"It does not take the token. Set {TOKEN} to a new one.",
            403: "The token may not read that. It needs to read the repository, its pull requests and its issues.",
            404: f"It is not there, or the token may not see it. This is taken for {self.title}: if it is not, set"
            " `forge` in the workflow.",
        }.get(code, "Try again later.")
