"""The original hooks' protocol: bare tool input or output in, `continue` and `message` out."""

from __future__ import annotations

import json
import os
import re

from phasegate.hooks.call import AFTER, BEFORE, Call, Outcome, Reply
from phasegate.hooks.hosts import unknown
from phasegate.hooks.hosts.claude import AGENT, HOST, INPUT_KEY, file_change
from phasegate.hooks.hosts.host import PayloadError
from phasegate.statemachine.text import visible

HANDLER = "validation-handler"


def parse(script: str | None, text: str, payload: object) -> Call:
    """`script` is the shim that was called, if one was, and `payload` the text read as JSON, if it is."""
    if not script and INPUT_KEY in text:
        raise PayloadError
    is_result = script == HANDLER or (not script and payload is None and "{" not in text)
    call = Call(AFTER if is_result else BEFORE, os.getcwd(), AGENT)
    call.host = HOST.name
    if is_result:
        call.outcome = Outcome(text)
    elif isinstance(payload, dict) and INPUT_KEY not in payload:
        if keys := [key for key in ("file_path", "notebook_path") if key in payload]:
            call.changes = [file_change(payload, call.cwd, keys[0])]
        elif not script or unknown.tool_in(payload):
            call.unknown = unknown.objection(None, payload, is_known_event=False)
            if call.unknown:
                call.cwd = str(payload.get("cwd") or call.cwd)
    elif named := re.search(r"""file_path["'\s:=]+([^\s"',}]+)""", text):
        call.changes = [file_change({"file_path": named[1]}, call.cwd)]
    elif text.strip():
        raise PayloadError("it is not a JSON object, and names no `file_path`")
    return call


def render(reply: Reply) -> str:
    return json.dumps({"continue": not reply.denial, "message": visible(reply.headline)})
