"""`phasegate-hook`: one payload in, one reply out. This is the only place that catches every failure."""

from __future__ import annotations

import _thread
import json
import os
import sys
import time

from events.errors import Error
from hooks import diagnostics
from hooks.call import BEFORE, SETTINGS, TYPED, Reply
from hooks.handlers import dispatch
from hooks.hosts import claude_code, original

MAX_PAYLOAD = 32 * 2**20
ANSWER_SECONDS = 4.0
"""The host gives up after 5 s and then lets the call through, so we answer before that."""


class Exchange:
    def __init__(self, script: str | None) -> None:
        self.script = script  # the original script that handed over to us
        self.event: str | None = None  # the host's name for it, or None for the original protocol
        self.understood = False
        self._speaking = _thread.allocate_lock()

    def answer(self, content: bytes) -> Reply:
        text = content.decode("utf-8-sig", "replace")
        self.event = claude_code.event_in(text)
        if len(content) > MAX_PAYLOAD:
            raise Error(f"The payload is past the limit of {MAX_PAYLOAD // 2**20} MiB. Write or print less.")
        try:
            payload = json.loads(text)
        except (ValueError, RecursionError):
            payload = None
        if isinstance(payload, dict) and claude_code.EVENT_KEY in payload:
            self.event = str(payload[claude_code.EVENT_KEY])
            return dispatch.handle(claude_code.parse(payload, text))
        if self.event is not None or (not self.script and claude_code.INPUT_KEY in text):
            raise claude_code.PayloadError("it is not a whole JSON object that names its event")
        self.understood = bool(self.script) or isinstance(payload, dict)
        call = original.parse(self.script, text, payload)
        if call.unknown:  # another client, which would take no notice of the original reply
            self.event = ""
        reply = dispatch.handle(call)
        self.event = None
        if not self.understood and not reply.headline:
            raise claude_code.PayloadError("it is not JSON")
        return reply

    def failure(self, cause: str) -> Reply:
        """Whatever might be a gate fails closed. Recording never blocks, but says that it failed."""
        reply, moment = Reply(), claude_code.MOMENTS.get(self.event or "", BEFORE)
        if moment in (BEFORE, TYPED) and (self.event or self.script != original.HANDLER):
            reply.deny(f"BLOCKED: phasegate cannot judge this call. {cause}")
        elif moment != SETTINGS:
            reply.headline = f"phasegate could not record this. {cause}"
            reply.for_agent.append(reply.headline)
        return reply

    def say(self, reply: Reply) -> None:
        """Reply and exit. Of the main thread and the watchdog, only the first to get here speaks."""
        self._speaking.acquire()
        code = 0
        if self.event is None and (self.understood or self.script or not reply.denial):
            output = original.render(reply)
        elif self.event in claude_code.MOMENTS or not reply.denial:
            output = claude_code.render(self.event or "", reply)
        else:  # exit code 2 blocks, whatever the event was
            output, code = claude_code.render("PreToolUse", reply), 2
            os.write(2, f"{reply.denial}\n".encode(errors="replace"))
        try:
            sys.stdout.write(f"{output}\n" if output else "")
            sys.stdout.flush()
        finally:
            os._exit(code)  # everything is stored, and tearing the interpreter down takes milliseconds

    def watch(self) -> None:
        time.sleep(ANSWER_SECONDS)
        self.say(self.failure(f"It took over {ANSWER_SECONDS:g} s. Run `phasegate status`, then try again."))


def main(arguments: list[str]) -> None:
    script = arguments[1] if arguments[:1] == ["--as"] and arguments[1:] else None
    given = "".join(arguments[2 if script else 0 :][:1])
    exchange = Exchange(script)
    try:
        content = os.fsencode(given) or sys.stdin.buffer.read(MAX_PAYLOAD + 1)
        while len(content) > MAX_PAYLOAD and sys.stdin.buffer.read(2**20):
            pass  # the host is still writing
        _thread.start_new_thread(exchange.watch, ())
        reply = exchange.answer(content)
    except Error as error:
        reply = exchange.failure(str(error))
    except OSError as error:
        reply = exchange.failure(f"{error}. Check that the disk is not full and the folder is writable.")
    except Exception as error:
        diagnostics.debug("failed", exc_info=True)
        reply = exchange.failure(diagnostics.bug(error))
    diagnostics.debug("answered", hook=exchange.event or script, denial=reply.denial, said=reply.headline)
    exchange.say(reply)
