"""The file that holds our hooks for a host: putting them in, taking them out, and telling whether they stand."""

from __future__ import annotations

import codecs
import json
import os
import pathlib
import re
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping

from phasegate.events.errors import Error
from phasegate.hooks.call import BEFORE, TURN_END
from phasegate.hooks.hosts import json_files, shells
from phasegate.hooks.hosts.host import Finding, Needs, Setup
from phasegate.hooks.hosts.tabled import Tabled
from phasegate.statemachine import disk, system
from phasegate.statemachine.home import WATCHES
from phasegate.statemachine.patterns import WORKFLOW_FILE
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.workflow import file

PROGRAM = "phasegate-hook"
SECONDS = 30
"""Most hosts let a call through when its hook is late. Ours answers for itself long before."""
FAILED = (
    "BLOCKED: this project is gated by phasegate, whose hook is missing or has failed. Tell the human to run"
    " `phasegate doctor` or, if it is not installed, to "
)
WATCHING = (
    'watching() { d=${CLAUDE_PROJECT_DIR:-$PWD}; until [ -e "$d/phasegate.yaml" ] || [ "$d" = "${d%/*}" ];'
    f" do d=${{d%/*}}; done; {WATCHES}; }}"
)
"""A shell function: whether the project around the client only watches."""
_EARLIER = rf"(sh -c ')?((command -v {PROGRAM} >/dev/null|{PROGRAM}( --host \w+)?) \|\| |(\{{ )?watching\(\))"
_PROBED_WORKFLOW = "{version: 1, checkpoints: {probe: {}}, gates: [{write: /gated, needs: probe}]}"
_PROBE_SECONDS = 5 * system.PATIENCE


class HookFile(Setup):
    """The setup of a host whose first settings file holds all our hooks."""

    def __init__(self, host: Tabled) -> None:
        self.host, self.name = host, host.settings_files[0]
        self.program = f"{PROGRAM} --host {host.name}"

    def sample(self, cwd: str, path: str) -> Json:
        """What the host sends before it writes a file, for `doctor`."""
        raise NotImplementedError

    def added(self, content: bytes | None, needs: Needs) -> bytes:
        """The file with our hooks."""
        raise NotImplementedError

    def removed(self, content: bytes) -> bytes | None:
        """The file without them, or None if nothing else is left."""
        raise NotImplementedError

    def how_to_install(self, content: bytes | None) -> str | None:
        """What it tells someone who lacks phasegate."""
        raise NotImplementedError

    def is_outdated(self, content: bytes | None) -> bool:
        """Whether an earlier release wrote it."""
        raise NotImplementedError

    def gate(self, how_to_install: str | None) -> str:
        """The command that is asked before a tool is used."""
        return self.program

    def read(self, root: str) -> bytes | None:
        return disk.read(os.path.join(root, self.name))

    def with_hooks(self, root: str, needs: Needs, local: bool) -> dict[str, bytes]:
        return {self.name: self.added(self.read(root), needs)}

    def says_how_to_install(self, root: str, local: bool) -> bool:
        return bool(self.how_to_install(self.read(root)))

    def without_hooks(self, name: str, content: bytes, users_own: list[str] | None) -> bytes | None:
        return self.removed(content) if name == self.name else content

    def hooked_files(self, root: str) -> list[str]:
        return [self.name] if names_us(self.read(root)) else []

    def outdated_files(self, root: str) -> list[str]:
        return self.hooked_files(root) if self.is_outdated(self.read(root)) else []

    def examine(self, root: str, folder: str, needs: Needs) -> Iterator[Finding]:
        title = self.host.title
        cure = f"Run `phasegate init --host {self.host.name}`, which puts the hooks in and keeps all else."
        if not self.is_hooked(root):
            yield "fault", f"{title} has no hooks of phasegate's here.", cure
        elif self.outdated_files(root):
            return  # `doctor` names these itself
        elif missing := self.missing_hooks(root, needs):
            yield "fault", f"{title}'s hooks are missing or altered: {', '.join(missing)}.", cure
        else:
            gate = self.gate(self.how_to_install(self.read(root)))
            yield probe(gate, root, {}, self.sample, cure, f" for {title}")


class JsonHooks(HookFile):
    """Lists by event under `hooks`, which hold entries or groups of them."""

    with_comments = False
    switch = "what switches hooks off"
    posix_key = "command"
    heading: Mapping[str, object] = {}  # what a file needs besides
    passing = ""  # the reply that lets a call pass, if silence will not do
    windows_key = ""  # of an entry's command for PowerShell. With none, one command serves both shells

    # What a host may have of its own.

    def listed(self, commands: Json, is_gate: bool) -> Json:
        """What stands in an event's list."""
        return {"hooks": [{"type": "command", **commands, "timeout": SECONDS}]}

    def refusing(self, said: str) -> tuple[str, str]:
        """The commands that deny a call in these words, for `sh` and for PowerShell."""
        return f"printf '%s\\n' {shlex.quote(said)} >&2; exit 2", shells.refusing(said)

    def spelled(self, command: str) -> str:
        """A list of commands for `sh`, as one."""
        return f"{{ {command}; }}"

    def switches(self, settings: Json) -> object:
        """What else in a settings file decides whether our hooks run."""
        return [settings.get(key) for key in self.heading] if _ours(settings) else None

    def flaws(self, content: bytes) -> Iterator[str]:
        """What we can read, but the host cannot. It then takes no notice of the whole file."""
        if content.startswith(codecs.BOM_UTF8):
            yield "a byte order mark"
        if b"\0" in content:
            yield "an encoding other than UTF-8"

    # What all share.

    def parsed(self, content: bytes | None, name: str | None = None) -> Json:
        return json_files.parsed(name or self.name, content, _ours, self.with_comments)

    def added(self, content: bytes | None, needs: Needs) -> bytes:
        before, wanted = self.parsed(content), self._wanted(content, needs)
        if _ours(before) == _ours({"hooks": wanted}) and content and self.heading.keys() <= before.keys():
            return content.removeprefix(codecs.BOM_UTF8)
        events = without_ours(before).get("hooks", {})
        for event, items in wanted.items():  # in its place, as a host may know a hook by that
            places = [at for at, item in enumerate(before.get("hooks", {}).get(event, ())) if _is_ours(item)]
            others = events.get(event, [])
            at = places[0] if places else len(others)
            events[event] = [*others[:at], *items, *others[at:]]
        return self._written({**self.heading, **before, "hooks": events}, content)

    def removed(self, content: bytes) -> bytes | None:
        settings = without_ours(before := self.parsed(content))
        if settings == before:
            return content
        is_empty = settings.keys() <= self.heading.keys() and not json_files.has_comments(content)
        return None if is_empty else self._written(settings, content)

    def how_to_install(self, content: bytes | None) -> str | None:
        commands = (shells.posix_part(_command(entry)) for entry in self._entries(content))
        return next(filter(None, map(_how_to_install, commands)), None)

    def is_outdated(self, content: bytes | None) -> bool:
        return any(map(is_outdated, self._entries(content)))

    def gate(self, how_to_install: str | None) -> str:
        return self._gate(how_to_install)[self.posix_key]

    def missing_hooks(self, root: str, needs: Needs) -> list[str]:
        content = self.read(root)
        found = self.parsed(content).get("hooks", {})
        return [
            event
            for event, (wanted,) in self._wanted(content, needs).items()
            if not any(_covers(item, wanted) for item in found.get(event, ()))
        ]

    def left_to_do(self, root: str) -> Iterator[Finding]:
        for flaw in self.flaws(self.read(root) or b""):
            found = f"{self.host.title} is not gated: it does not read {self.name} with {flaw}."
            yield "fault", found, "Mend that file."

    def objection(self, path: str, before: bytes | None, after: bytes | None) -> str | None:
        if flaws := set(self.flaws(after or b"")) - set(self.flaws(before or b"")):
            return f"{self.host.title} would not read it with {min(flaws)}"
        return objection(self._guarded_part, before, after, self.switch)

    def _guarded_part(self, content: bytes | None) -> Json | None:
        try:
            return {"hooks": _ours(settings := self.parsed(content)), "switches": self.switches(settings)}
        except (Error, AttributeError, TypeError):
            return None

    def _wanted(self, content: bytes | None, needs: Needs) -> dict[str, list[Json]]:
        gate = self._gate(needs.how_to_install or self.how_to_install(content))
        posix = f"if command -v {PROGRAM} >/dev/null; then {self.program}; fi"
        other = self._commands(posix, shells.if_installed(self._in_powershell))
        return {
            event: [self.listed(gate if moment == BEFORE else other, is_gate=moment == BEFORE)]
            for event, moment in self.host.moments.items()
            if needs.turns or moment != TURN_END
        }

    def _gate(self, how_to_install: str | None) -> dict[str, str]:
        refusing, in_powershell = self.refusing(failure(how_to_install))
        asking = f"command -v {PROGRAM} >/dev/null && {self.program}"
        passing = f" && echo {shlex.quote(self.passing)}" if self.passing else ""
        return self._commands(
            f"{WATCHING}; {asking} || {{ watching{passing}; }} || {{ {refusing}; }}",
            shells.gate(self._in_powershell, in_powershell, self.passing),
        )

    @property
    def _in_powershell(self) -> str:
        return self.program if self.windows_key else shells.piped(self.program)

    def _commands(self, posix: str, powershell: str) -> dict[str, str]:
        if self.windows_key:
            return {self.posix_key: self.spelled(posix), self.windows_key: powershell}
        return {self.posix_key: shells.either(self.spelled(posix), powershell)}

    def _entries(self, content: bytes | None) -> list[Json]:
        return [entry for _, item in _items(self.parsed(content)) for entry in item.get("hooks", [item])]

    def _written(self, settings: Json, like: bytes | None) -> bytes:
        if like and json_files.has_comments(like):
            return json_files.with_member(self.name, like, "hooks", settings.get("hooks"))
        return json_files.written(settings, like)


def objection(
    guarded_part: Callable[[bytes | None], Json | None],
    before: bytes | None,
    after: bytes | None,
    switch: str,
) -> str | None:
    """To a change of a settings file. `guarded_part` gives what bears on our hooks, or None if it is unreadable."""
    if after is None:
        return "what this call would leave there cannot be told. Change other settings with an exact edit"
    if (part := guarded_part(after)) is None:
        return "this call would leave it unreadable. Other settings stay editable, while the file stays valid"
    if part != (guarded_part(before) or guarded_part(None)):
        return f"only a human may change that part, {switch} included. Other settings stay editable"
    return None


def names_us(content: bytes | None) -> bool:
    return PROGRAM.encode() in (content or b"")


def failure(how_to_install: str | None) -> str:
    """What the agent is told where our hook gives no answer."""
    return FAILED + (how_to_install or "install it.")


def is_outdated(entry: Json) -> bool:
    """Whether it is the gate as earlier releases wrote it, for `sh` alone."""
    return bool(re.match(_EARLIER, _command(entry))) and "$LASTEXITCODE" not in str(entry)


def _command(entry: Json) -> str:
    return str(entry.get("command") or entry.get("bash"))


def _how_to_install(text: str) -> str | None:
    """What follows `FAILED` in a command, however that is quoted."""
    if text.startswith(FAILED):
        return text.removeprefix(FAILED)
    try:
        if text.startswith('{"'):
            words = list(map(str, json.JSONDecoder().raw_decode(text)[0].values()))
        else:
            words = shlex.split(text)
    except ValueError:
        return None
    return next((_how_to_install(word) for word in words if word != text and FAILED in word), None)


def without_ours(settings: Json) -> Json:
    """A list that only our hooks were in goes too. One that was empty before stays."""
    events = {}
    for event, items in settings.get("hooks", {}).items():
        kept = items
        if isinstance(items, list):
            kept = [rest for item in items if (rest := _rest(item)) is not None]
        if kept or kept == items:
            events[event] = kept
    if events or not settings.get("hooks", True):
        return {**settings, "hooks": events}
    return {key: value for key, value in settings.items() if key != "hooks"}


def entries(settings: Json) -> list[tuple[str, Json]]:
    """Those that stand in groups, with their events."""
    found = ((event, entry) for event, item in _items(settings) for entry in item.get("hooks", []))
    return [(event, entry) for event, entry in found if isinstance(entry, dict)]


def _rest(item: Json) -> Json | None:
    if not _is_ours(item):
        return item
    others = [entry for entry in item.get("hooks", []) if not _is_ours(entry)]
    return {**item, "hooks": others} if others else None


def _is_ours(item: Json) -> bool:
    if not isinstance(item, dict):
        return False
    return PROGRAM in f"{item.get('command')} {item.get('bash')}" or any(map(_is_ours, item.get("hooks", [])))


def _items(settings: Json) -> list[tuple[str, Json]]:
    lists = {event: items for event, items in settings.get("hooks", {}).items() if isinstance(items, list)}
    return [(event, item) for event, items in lists.items() for item in items if isinstance(item, dict)]


def _ours(settings: Json) -> list[str]:
    """Each of our entries, with all that its group says."""
    return sorted(
        json.dumps([event, {**item, "hooks": list(filter(_is_ours, item.get("hooks", [])))}], sort_keys=True)
        for event, item in _items(settings)
        if _is_ours(item)
    )


def _covers(item: Json, wanted: Json) -> bool:
    return _ours({"hooks": {"": [item]}}) == _ours({"hooks": {"": [wanted]}})


def probe(
    command: str, root: str, env: dict[str, str], sample: Callable[[str, str], Json], cure: str, of: str = ""
) -> Finding:
    """Send an installed gate a gated and an ungated write, in a scratch project so that our log stays clean."""
    replies, env = [], {**os.environ, **env}
    env.pop(file.STORE_VARIABLE, None)
    with tempfile.TemporaryDirectory() as scratch:
        pathlib.Path(scratch, WORKFLOW_FILE).write_text(_PROBED_WORKFLOW, "utf-8")
        for name in ("gated", "free"):
            feed = json.dumps(sample(scratch, os.path.join(scratch, name))).encode()
            try:
                done = subprocess.run(
                    system.shell(command),
                    input=feed,
                    capture_output=True,
                    env=env,
                    cwd=root,
                    timeout=_PROBE_SECONDS,
                )
            except subprocess.TimeoutExpired:
                late = f"The hook{of} took over {_PROBE_SECONDS} s"
                return "fault", f"{late}, and a client that gives up lets a write through.", cure
            replies.append((done.returncode, _is_a_denial(done.stdout)))
    if replies == [(0, True), (0, False)]:
        live = f"The hook{of} answers: it" if of else "The gate is live: the installed hook"
        return "ok", f"{live} refused a gated write and let another pass.", None
    said = done.stderr.decode(errors="replace").strip()[-300:]
    return "fault", f"The installed hook{of} did not answer a test write rightly. {said}".strip(), cure


def _is_a_denial(output: bytes) -> bool:
    """With any stray line around it, a host would not take it for one."""
    try:
        return "BLOCKED: gated" in json.dumps(json.loads(output))
    except ValueError:
        return False
