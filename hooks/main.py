"""`phasegate-hook`: one payload in, one reply out. This is the only place that catches every failure."""

from __future__ import annotations

import _thread
import json
import os
import sys
import time

from phasegate.events.errors import Error
from phasegate.hooks import dispatch, fast, hosts, projects, waking
from phasegate.hooks.call import ASKING, BEFORE, SETTINGS, TURN_END, TYPED, Call, Reply
from phasegate.hooks.hosts import original
from phasegate.hooks.hosts.host import PayloadError
from phasegate.statemachine import explain, system
from phasegate.statemachine.lifetime import LIFETIME
from phasegate.statemachine.state import SYSTEM
from phasegate.statemachine.text import visible

MAX_PAYLOAD = 32 * 2**20
ANSWER_SECONDS = 4.0
"""A host that gives up lets the call through, some after as little as 5 s, so we answer before that."""
READING_SECONDS = 3.0
"""A large file is given up in time to answer a call that does not depend on it."""
_MODE_SECONDS = 0.5


def main(arguments: list[str]) -> None:
    options, waits = {}, "--wait" in arguments
    arguments = [each for each in arguments if each != "--wait"]
    while arguments[1:] and arguments[0] in ("--as", "--host"):
        options[arguments[0]], arguments = arguments[1], arguments[2:]
    LIFETIME.is_a_hook = True
    if waits:
        _wait()
        return
    script, given = options.get("--as"), "".join(arguments[:1])
    exchange = Exchange(script)
    try:
        exchange.host = hosts.named(name := options.get("--host"))
        exchange.is_named = name not in (None, hosts.NAMES[0])
        exchange.event = "" if exchange.is_named else None
        content = os.fsencode(given) or sys.stdin.buffer.read(MAX_PAYLOAD + 1)
        while len(content) > MAX_PAYLOAD and sys.stdin.buffer.read(2**20):
            pass  # the host is still writing
        LIFETIME.deadline = time.monotonic() + READING_SECONDS * exchange.patience
        _thread.start_new_thread(exchange.watchdog, ())
        reply = exchange.answer(content)
    except Error as error:
        reply = exchange.failure(str(error))
    except OSError as error:
        reply = exchange.failure(f"{error}. Check that the disk is not full and the folder is writable.")
    except Exception as error:
        reply = exchange.failure(explain.bug(error))
    explain.line("answered", hook=exchange.event or script, reason=reply.denial or reply.headline)
    exchange.say(reply)


def _wait() -> None:
    """Exit 2 is what wakes the agent, so no failure may end in it."""
    text = sys.stdin.buffer.read(MAX_PAYLOAD).decode("utf-8-sig", "replace")
    try:
        payload = json.loads(text)
        said = waking.wait_for_answer(hosts.sender(payload).parse(payload, text))
    except (Error, OSError, ValueError):
        explain.line("failed", exc_info=True)
        return
    if said:
        os.write(2, f"{visible(said)}\n".encode())
        sys.exit(2)


class Exchange:
    """One payload and its reply. It keeps what is known so far, as a failure must be answered in the right form."""

    def __init__(self, script: str | None = None) -> None:
        self.script = script  # the original script that handed over to us
        self.patience = 1 if script else system.PATIENCE  # that script's settings may give us only 5 s
        self.host = hosts.named()
        self.is_named = False  # or else the payload tells whose it is
        self.event: str | None = None  # the host's name for it, or None for the original protocol
        self.understood = False  # the payload is known to be of the original protocol
        self.call: Call | None = None  # once it is read
        self.projects: projects.Projects | None = None  # its own, unless it was a usual one
        self._speaking = _thread.allocate_lock()

    def answer(self, content: bytes) -> Reply:
        text = content.decode(errors="replace").lstrip("\ufeff")
        self.event = self.host.event_in(text)
        if len(content) > MAX_PAYLOAD:
            raise Error(f"The payload is past the limit of {MAX_PAYLOAD // 2**20} MiB. Write or print less.")
        try:
            payload = json.loads(text)
        except (ValueError, RecursionError):
            payload = None
        self.host = hosts.sender(payload, self.host if self.is_named else None)
        self.event = self.host.event_in(text)
        if self.event is None:
            return self._answer_original(text, payload)
        call = self.host.parse(payload, text)
        self.event, self.call = call.event, call
        explain.begin(call.id or call.event)
        if fast.allows(call):
            return Reply()
        self.projects = projects.Projects(call)
        return dispatch.handle(call, self.projects)

    def _answer_original(self, text: str, payload: object) -> Reply:
        call = original.parse(self.script, text, payload)
        self.projects = projects.Projects(call)
        self.understood = bool(self.script) or isinstance(payload, dict)
        if call.unknown:  # another client, which would take no notice of the original reply
            self.event = ""
        reply = dispatch.handle(call, self.projects)
        self.event = None
        if not self.understood and not reply.headline:
            raise PayloadError("it is not JSON")
        return reply

    def failure(self, cause: str) -> Reply:
        """Whatever might be a gate fails closed, unless it only watches. Recording never blocks, but says so."""
        reply, moment = Reply(), self.host.moment_of(self.event or "")
        if moment == BEFORE and self._only_watches():
            reply.for_human.append(f"phasegate is only watching, and could not judge this call. {cause}")
        elif moment in (BEFORE, TYPED) and (self.event or self.script != original.HANDLER):
            reply.deny(f"BLOCKED: phasegate cannot judge this call. {cause}")
        elif moment != SETTINGS:
            reply.headline = f"phasegate could not record this. {cause}"
            (reply.for_human if moment in (ASKING, TURN_END) else reply.for_agent).append(reply.headline)
        return reply

    def _only_watches(self) -> bool:
        """What made the call fail may hang or fail here too, and that must not hold the denial up."""
        answers, done = [False], _thread.allocate_lock()

        def ask() -> None:
            try:
                known = self.projects or projects.Projects(self.call or Call(BEFORE, os.getcwd(), SYSTEM))
                answers.append(known.only_watch())
            except Exception:
                explain.line("failed", exc_info=True)
            finally:
                done.release()

        done.acquire()
        _thread.start_new_thread(ask, ())
        done.acquire(timeout=_MODE_SECONDS)
        return answers[-1]

    def say(self, reply: Reply) -> None:
        """Reply and exit. Of the main thread and the watchdog, only the first to get here speaks."""
        self._speaking.acquire()
        LIFETIME.end()
        if self.event is None and (self.understood or self.script or not reply.denial):
            output, code = original.render(reply), 0
        else:
            output, code = self.host.render(self.event or "", reply)
        if code:
            os.write(2, f"{reply.denial}\n".encode(errors="replace"))
        try:
            sys.stdout.write(f"{output}\n" if output else "")
            sys.stdout.flush()
        finally:
            os._exit(code)  # everything is stored, and tearing the interpreter down takes milliseconds

    def watchdog(self) -> None:
        time.sleep(seconds := ANSWER_SECONDS * self.patience)
        cause = f"It took over {seconds:g} s. Run `phasegate status`, then try again."
        if self.host.moment_of(self.event or "") == TURN_END:  # `status` submits nothing
            cause += " If work is ready for review, `phasegate approve` submits it and shows it."
        self.say(self.failure(cause))
