"""The review page's server, on loopback."""

from __future__ import annotations

import base64
import contextlib
import functools
import gzip
import hashlib
import logging
import os
import threading
import time
import webbrowser
from collections.abc import Callable, Iterator, Mapping

from flask import Flask, Response, jsonify, request
from werkzeug.serving import BaseWSGIServer, make_server

from phasegate import requester
from phasegate.events.errors import Error, LoginError, UnreachableError
from phasegate.hooks.projects import open_project
from phasegate.lookup import find_every_log, find_project, has_own_address, is_in_a_project
from phasegate.review import answers, drafts
from phasegate.review.access import AccessGuard
from phasegate.review.files import Display, parse_displays
from phasegate.review.page import Outage, ReviewPage
from phasegate.review.queue import Memo
from phasegate.review.sheet import NotWaitingError
from phasegate.review.templating import STATIC
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.text import visible

MOST_REQUEST = 4 * 2**20
UNOPENED_SECONDS = 120
IDLE_SECONDS = 1800


def serve(
    key: str | None, everything: bool, port: int, browse: bool, announce: Callable[[str], None]
) -> None:
    is_team = everything or (has_own_address() and not is_in_a_project())
    root, guard = None if is_team else find_project().root, AccessGuard()
    memo: Memo = {}
    with _opened(root, key, {}, memo) as shown:
        shown.sheet()  # so that a bad key or store is reported here, not in the browser
    server = _listen(_application(root, key, guard, memo), guard, port)
    announce(guard.address(guard.secret))
    if browse:
        _open_browser(guard)
    server.serve_forever()


def serve_for_chat(ticket: Json, socket: int) -> None:
    """Nobody can press Ctrl-C here, and the chat's transcript has the address: it works once, and not for long."""
    root, guard = find_project().root, AccessGuard()
    guard.once = ticket["secret"]
    requester.vouched.append(ticket["actor"])
    server = _listen(_application(root, None, guard, {}), guard, socket=socket)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    _open_browser(guard)
    while os.path.isdir(root):
        if time.monotonic() - guard.last_visit >= (UNOPENED_SECONDS if guard.once else IDLE_SECONDS):
            break
        time.sleep(1)


def _listen(app: Flask, guard: AccessGuard, port: int = 0, socket: int | None = None) -> BaseWSGIServer:
    logging.getLogger("werkzeug").disabled = True  # its log of requests would hold the secret
    server = make_server("127.0.0.1", port, app, threaded=True, fd=socket)
    guard.port = server.socket.getsockname()[1]
    return server


def _open_browser(guard: AccessGuard) -> None:
    threading.Thread(target=webbrowser.open, args=[guard.address(guard.once)], daemon=True).start()


def _application(root: str | None, key: str | None, guard: AccessGuard, memo: Memo) -> Flask:
    app = Flask(__name__, static_folder=STATIC, static_url_path=f"{guard.prefix}static")
    app.config["MAX_CONTENT_LENGTH"] = app.config["MAX_FORM_MEMORY_SIZE"] = MOST_REQUEST
    app.before_request(guard.check)
    app.after_request(guard.secure)
    one_at_a_time = threading.Lock()

    def opened() -> contextlib.AbstractContextManager[ReviewPage]:
        return _opened(root, key, request.args, memo)

    def without_a_log(error: UnreachableError, said: Json | None = None) -> str:
        return ReviewPage(None, None, key, request.args, memo).html(guard.csrf, said, outage=_outage(error))

    @app.errorhandler(Error)
    def explain(error: Error) -> Response:
        return _text(str(error), 409)

    @app.errorhandler(UnreachableError)
    def wait_for_it(error: UnreachableError) -> Response:
        status = 502 if isinstance(error, LoginError) else 503  # after 503, an answer may still arrive
        if request.endpoint == "page":
            return Response(without_a_log(error), status)
        return _text(_outage(error).text, status)

    @app.get(guard.prefix)
    def page() -> str:
        # Otherwise the page is refreshing itself, perhaps with nobody in front of it.
        is_opened = request.headers.get("Sec-Fetch-Mode", "navigate") == "navigate"
        if is_opened and root:
            project = open_project(root)
            with contextlib.closing(project.journal.store):
                requester.submit_for_review(project, key)
        with opened() as shown:
            if is_opened:
                shown.note_look()
            return shown.html(guard.csrf)

    @app.get(f"{guard.prefix}pulse")
    def pulse() -> Response:
        with opened() as shown:
            shown.observe()
            return _text(shown.pulse(), 200)

    @app.get(f"{guard.prefix}file")
    def file() -> str | Response:
        id = request.args.get("id", "")
        with opened() as shown:
            try:
                return shown.files(request.args.get("mark")).bodies({id: Display()})[id]
            except UnreachableError:
                raise
            except Error as error:
                return _text(str(error), 404)

    @app.get(f"{guard.prefix}<any(files, totals, places, source):part>")
    def about_files(part: str) -> Response:
        asked = request.args
        with opened() as shown:
            files = shown.files(asked.get("mark"))
            if part == "files":
                return jsonify(files.bodies(parse_displays(answers.parse_json(asked.get("wanted", "")))))
            if part == "source":
                return jsonify(
                    files.source(asked.get("id", ""), asked.get("first", 1, int), asked.get("last", 0, int))
                )
            return jsonify(files.totals() if part == "totals" else files.places)

    @app.route(f"{guard.prefix}drafts", methods=["GET", "POST"])
    def drafted() -> Response:
        """It opens no log, so it works while a store does not."""
        if request.method == "POST":
            drafts.write(answers.parse_json(request.form.get("edits", "")))
        return jsonify(drafts.read(request.args.get("scope", "")))

    @app.get(f"{guard.prefix}signing")
    def signing() -> Response:
        return _text(requester.signing_waits_for() or "", 200)

    @app.get(f"{guard.prefix}diagram")
    def diagram() -> Response:
        frame, policy = _diagram_frame()
        return Response(frame, headers={"Content-Security-Policy": policy}, mimetype="text/html")

    def reply(act: Callable[[ReviewPage], Json], may_be_late: bool = False) -> tuple[str, int]:
        """Only the log knows whether an answer came late: the same click may come twice, or after a restore."""
        with one_at_a_time, opened() as shown:
            if why := requester.why_read_only(shown.role):
                raise Error(why)
            try:
                said = act(shown)
            except NotWaitingError as error:
                said = {"ok": False, "message": str(error)}
        form, status = request.form, 200 if said["ok"] else 409
        try:
            with opened() as shown:
                if may_be_late and not said["ok"] and (first := shown.overtaken()):
                    said = {"ok": False, "message": first, "is_late": True}
                return shown.html(guard.csrf, said, form), status
        except UnreachableError as error:  # what was done must still be said
            return without_a_log(error, said), status

    @app.post(f"{guard.prefix}answer")
    def answer() -> tuple[str, int]:
        def act(shown: ReviewPage) -> Json:
            sheet = shown.sheet(is_full="full" in request.form)  # whose lines the comments name
            return answers.to_submission(sheet, request.form, key, shown.row)

        return reply(act, may_be_late=True)

    @app.post(f"{guard.prefix}ask")
    def answer_ask() -> tuple[str, int]:
        return reply(lambda shown: answers.to_ask(shown.log, request.form, key), may_be_late=True)

    @app.post(f"{guard.prefix}breaches")
    def answer_breaches() -> tuple[str, int]:
        return reply(lambda shown: answers.to_breaches(shown.log, request.form, key))

    @app.post(f"{guard.prefix}dismiss")
    def dismiss() -> str:
        drafts.dismiss(request.form.get("scope", ""))
        with opened() as shown:
            return shown.html(
                guard.csrf, {"ok": True, "message": "Dismissed what you had not sent."}, request.form
            )

    @app.post(f"{guard.prefix}set-aside")
    def set_aside() -> tuple[str, int]:
        return reply(lambda shown: answers.to_broken_log(shown.log, request.form))

    return app


@contextlib.contextmanager
def _opened(root: str | None, key: str | None, asked: Mapping[str, str], memo: Memo) -> Iterator[ReviewPage]:
    """Each request has connections of its own, as it runs in a thread of its own."""
    with contextlib.ExitStack() as stack:
        logs = None if root else stack.enter_context(contextlib.closing(find_every_log()))
        shown = ReviewPage(root, logs, key, asked, memo)
        if shown.log:
            stack.callback(shown.log.journal.store.close)
        yield shown


def _outage(error: UnreachableError) -> Outage:
    kept = "What you write is kept."
    if isinstance(error, LoginError):
        return Outage("The login to the database failed", f"{error} This page keeps trying. {kept}")
    said = f"{error.cause}. This page keeps trying, and goes on when the database is back. {kept}"
    return Outage("The database is away", said)


def _text(text: str, status: int) -> Response:
    return Response(visible(text), status, mimetype="text/plain")


@functools.cache
def _diagram_frame() -> tuple[bytes, str]:
    """Where Mermaid runs, and its policy. It has no origin, so no cookie and no way into the review.

    It can fetch nothing, so its scripts stand in it.
    """
    library = gzip.decompress((STATIC / "vendor" / "mermaid.js.gz").read_bytes())
    scripts = [
        library.replace(b"<!--", b"<\\x21--").replace(b"</script", b"<\\/script"),
        (STATIC / "frame.js").read_bytes(),
    ]
    hashes = " ".join(
        f"'sha256-{base64.b64encode(hashlib.sha256(each).digest()).decode()}'" for each in scripts
    )
    policy = (
        f"sandbox allow-scripts; default-src 'none'; script-src {hashes}; style-src 'unsafe-inline';"
        " form-action 'none'; base-uri 'none'; frame-ancestors 'self'"
    )
    head = b'<!doctype html><html lang="en"><meta charset="utf-8"><title>Diagrams</title><body>'
    return head + b"".join(b"<script>%b</script>" % each for each in scripts), policy
