"""The review page's server, on loopback."""

from __future__ import annotations

import contextlib
import logging
import os
import threading
import webbrowser
from collections.abc import Callable, Iterator, Mapping

from flask import Flask, Response, request
from werkzeug.serving import make_server

from events.errors import Error
from phasegate._finding import find_project, find_server, folder_of
from phasegate.review.access import HEADERS, Lock
from phasegate.review.page import Desk
from phasegate.review.templating import STATIC
from statemachine.admin import team
from statemachine.journal.journal import STORE_VARIABLE
from statemachine.model.shapes import Json
from statemachine.wording.text import visible
from statemachine.worktree import roots

MOST_REQUEST = 2**20


def serve(
    key: str | None, everything: bool, port: int, browse: bool, announce: Callable[[str], None]
) -> None:
    is_team = everything or (
        team.is_server(os.environ.get(STORE_VARIABLE)) and not roots.roots_above(folder_of(None))
    )
    root, lock = None if is_team else find_project().root, Lock()
    with _desk(root, key, {}) as desk:
        desk.sheet()  # so that a bad key or store is reported here, not in the browser
    logging.getLogger("werkzeug").disabled = True  # its log of requests would hold the secret
    server = make_server("127.0.0.1", port, application(root, key, lock), threaded=True)
    lock.port = server.server_port
    address = f"http://127.0.0.1:{lock.port}/?secret="
    announce(address + lock.secret)
    if browse:
        threading.Thread(target=webbrowser.open, args=[f"{address}{lock.once}"], daemon=True).start()
    server.serve_forever()


def application(root: str | None, key: str | None, lock: Lock) -> Flask:
    app = Flask(__name__, static_folder=STATIC, static_url_path=f"{lock.prefix}static")
    app.config["MAX_CONTENT_LENGTH"] = MOST_REQUEST
    app.before_request(lock.check)
    answering, answered = threading.Lock(), dict[str, str]()

    @app.after_request
    def secure(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(Error)
    def explain(error: Error) -> Response:
        return _text(str(error), 409)

    @app.get(lock.prefix)
    def page() -> str:
        with _desk(root, key, request.args) as desk:
            return desk.page(lock.csrf)

    @app.get(f"{lock.prefix}pulse")
    def pulse() -> Response:
        with _desk(root, key, request.args) as desk:
            return _text(desk.pulse(), 200)

    @app.get(f"{lock.prefix}file")
    def file() -> str | Response:
        with _desk(root, key, request.args) as desk:
            return desk.file(request.args.get("mark"), request.args.get("id")) or _text(
                "This file is not, or no longer, part of what you are reviewing.", 404
            )

    @app.post(f"{lock.prefix}answer")
    def answer() -> tuple[str, int]:
        mark = request.form.get("mark", "")
        with answering, _desk(root, key, request.args) as desk:
            if mark in answered:  # of two clicks, a browser shows the reply to the second
                said: Json = {
                    "ok": False,
                    "message": f"Already answered: {answered[mark]}",
                    "is_repeat": True,
                }
            elif (said := desk.answer(request.form))["ok"]:
                answered[mark] = said["message"]
        with _desk(root, key, request.args) as desk:
            return desk.page(lock.csrf, said, only=mark), 200 if said["ok"] else 409

    return app


@contextlib.contextmanager
def _desk(root: str | None, key: str | None, asked: Mapping[str, str]) -> Iterator[Desk]:
    """Each request has connections of its own, as it runs in a thread of its own."""
    with contextlib.ExitStack() as stack:
        server = None if root else stack.enter_context(contextlib.closing(find_server()))
        desk = Desk(root, server, key, asked)
        if desk.project:
            stack.callback(desk.project.store.close)
        yield desk


def _text(text: str, status: int) -> Response:
    return Response(visible(text), status, mimetype="text/plain")
