"""Who may use the review page: only a browser that was given the printed address."""

from __future__ import annotations

import hmac
import secrets
import time

from flask import Response, request

_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self';"
    " img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_COOKIE = "phasegate"


class AccessGuard:
    def __init__(self) -> None:
        self.secret, self.csrf, self._session = (secrets.token_urlsafe(32) for _ in range(3))
        # The address that opens the browser shows in the list of processes, so its secret works only once.
        self.once: str | None = secrets.token_urlsafe(32)
        # Cookies know no ports. Under a path of its own, ours goes to no other server on this machine.
        self.prefix = f"/{secrets.token_urlsafe(12)}/"
        self.port = 0
        self.last_visit = time.monotonic()

    def check(self) -> Response | None:
        """The reply to a request that goes no further, or None to let it in."""
        host = request.headers.get("Host")
        if host not in (f"127.0.0.1:{self.port}", f"localhost:{self.port}"):
            return _refusal()
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            return _refusal()
        if request.path == "/" and request.method == "GET":
            return self._exchange(request.args.get("secret"))
        if not _same(request.cookies.get(_COOKIE), self._session):
            return _refusal()
        self.last_visit = time.monotonic()
        if request.method not in ("GET", "HEAD") and not _same(request.form.get("csrf"), self.csrf):
            return _refusal()
        return None

    def secure(self, response: Response) -> Response:
        """The only thing that may be framed is the sandbox for diagrams, which has a policy of its own."""
        policy = _POLICY
        if response.status_code != 403:  # a refusal must not give the path away
            policy += f"; frame-src http://{request.host}{self.prefix}diagram"
        response.headers.update(_HEADERS)
        response.headers.setdefault("Content-Security-Policy", policy)
        return response

    def address(self, secret: str | None) -> str:
        return f"http://127.0.0.1:{self.port}/?secret={secret}"

    def _exchange(self, given: str | None) -> Response:
        if _same(given, self.once):
            self.once = None
        elif not _same(given, self.secret):
            return _refusal()
        response = Response(status=303, headers={"Location": self.prefix})
        response.set_cookie(_COOKIE, self._session, path=self.prefix, httponly=True, samesite="Strict")
        return response


def _same(given: str | None, expected: str | None) -> bool:
    return bool(given and expected and hmac.compare_digest(given.encode(errors="replace"), expected.encode()))


def _refusal() -> Response:
    return Response("Open the address that `phasegate review` printed.\n", 403, mimetype="text/plain")
