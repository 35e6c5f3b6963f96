"""What a host is to phasegate: a `Host` speaks its hooks' protocol, and a `Setup` looks after its settings.

Every call loads every `Host`, so a host keeps all that a usual call does not need in its `Setup`.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from phasegate.events.errors import Error
from phasegate.hooks.call import BEFORE, Call, Reply
from phasegate.statemachine import events, system
from phasegate.statemachine.state import asks_humans

if TYPE_CHECKING:
    from typing import Any

    from phasegate.statemachine.shapes import Json

EVENT_KEY = "hook_event_name"
"""Where most hosts name the event."""

Finding = tuple[str, str, str | None]
"""For `doctor`: a level, what was found, and its cure."""


class Host:
    """A new one needs at least `parse` and `render`. One in a folder needs a `setup.py` there too, with a `SETUP`."""

    title = ""  # as people know it
    has_chat = False  # it proves that a human typed, and so can take their answer
    shows_exit_codes = True  # to its hooks
    marks: tuple[str, ...] = ()  # the variables that it sets in its agent's shell
    shared_marks: tuple[str, ...] = ()  # those of them that its extension sets in an editor's terminals too
    process = ""  # a pattern for its name or its file, as a process has them
    hook_variables: tuple[str, ...] = ()  # and those that it gives to hooks
    folder = ""  # of its settings, in a project
    hooks_folder = ""  # if it runs every hook file there, whichever host that was written for
    own_folders: tuple[str, ...] = ()  # below its folder, those that are phasegate's
    note_folders: tuple[str, ...] = ()  # and those where it keeps Markdown notes of its own
    worktree_folder = ""  # where it makes worktrees for its agents, in a repository's first tree
    own_tree = ""  # how its agent gets one
    worktree_mark = ""  # a file that it leaves in the git folder of each
    shipped: Mapping[str, str] = {}  # what `init` puts there, from `phasegate/setup/`
    settings_files: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return type(self).__module__.rpartition(".")[2]

    @property
    def shell_actor(self) -> str:
        """Who the log says has run a command of ours in its agent's shell."""
        return self.name

    @property
    def setup(self) -> Setup:
        """The `SETUP` in its folder's `setup.py`, which is loaded only now. A host in one file sets this itself."""
        package = type(self).__module__
        if not hasattr(sys.modules[package], "__path__"):
            return Setup()
        found: Setup = __import__(f"{package}.setup", fromlist=["SETUP"]).SETUP
        return found

    def has_sent(self, payload: Json) -> bool:
        """Whether a payload is this host's. Where several say so, it is the last one's in `NAMES`."""
        return False

    def event_in(self, text: str) -> str | None:
        """The event that a payload names, even one that does not parse. None if the text is none of this host's."""
        return ""

    def moment_of(self, event: str) -> str:
        """An event that is not known may be a gate."""
        return BEFORE

    def parse(self, payload: object, text: str) -> Call:
        """`payload` is the text read as JSON, or None if it is not."""
        raise NotImplementedError

    def render(self, event: str, reply: Reply) -> tuple[str, int]:
        """The hook's output and its exit code. With any code but 0, the denial goes to standard error too."""
        raise NotImplementedError

    def evasion(self, program: str, arguments: list[str], text: str) -> str | None:
        """What is wrong, if a command starts this host so that it would act as the human or run ungated."""
        return None

    def makes_worktrees_elsewhere(self, call: Call) -> bool:
        """Whether the user has it make its worktrees in another way, so that they bear no mark."""
        return False

    def is_used_in(self, root: str) -> bool:
        return bool(self.folder) and os.path.isdir(os.path.join(root, self.folder))

    def is_settings_file(self, path: str) -> bool:
        names = tuple(f"/{name}" for name in self.settings_files)
        if system.slashed(path).lower().endswith(names):
            return True
        return os.path.normcase(path) in map(os.path.normcase, self.users_settings())

    def users_settings(self) -> list[str]:
        """The settings files that it reads in every project."""
        return []


class Setup:
    """A host's settings, as far as they hold our hooks and decide whether those run."""

    # For `init` and `uninstall`.

    def personal_file(self) -> str | None:
        """The settings file that is one user's own, and so takes `--local` hooks and the status line."""
        return None

    def with_hooks(self, root: str, needs: Needs, local: bool) -> dict[str, bytes]:
        """The settings files that `init` writes."""
        return {}

    def says_how_to_install(self, root: str, local: bool) -> bool:
        """Whether the settings already tell someone who lacks phasegate where to get it."""
        return False

    def users_own_rules(self, name: str, content: bytes | None) -> list[str]:
        """The permissions in a settings file that are like ours, but that no `init` wrote."""
        return []

    def without_hooks(self, name: str, content: bytes, users_own: list[str] | None) -> bytes | None:
        """A settings file less our part, or None if nothing else is left. `users_own` is as `init` noted it."""
        return content

    def other_status_line(self, root: str) -> str | None:
        """The file that sets a status line other than ours, if one does."""
        return None

    def with_status_line(self, content: bytes | None) -> bytes | None:
        """The personal file with our status line. None if this host has no such line."""
        return None

    # For `doctor` and `demo`.

    def is_hooked(self, root: str) -> bool:
        return bool(self.hooked_files(root))

    def hooked_files(self, root: str) -> list[str]:
        """The settings files that hold our hooks."""
        return []

    def outdated_files(self, root: str) -> list[str]:
        """Those of them in which the hooks are an earlier release's."""
        return []

    def missing_hooks(self, root: str, needs: Needs) -> list[str]:
        return []

    def examine(self, root: str, folder: str, needs: Needs) -> Iterator[Finding]:
        """Whether its hooks are live, for a client started in `folder`."""
        yield from ()

    def left_to_do(self, root: str) -> Iterator[Finding]:
        """What else than our hooks it needs before it runs them, such as the user's trust."""
        yield from ()

    def rehearse(self, call: Call, hook: Callable[[bytes, dict[str, str]], bytes]) -> Reply:
        """Give a hook this call's payload and variables, as the host would. `demo` needs it of the default host."""
        raise NotImplementedError

    # For the guard.

    def objection(self, path: str, before: bytes | None, after: bytes | None) -> str | None:
        """Why the agent may not make this change to a settings file. `after` is None if it cannot be told."""
        return "only a human may change it"

    def adds_rival(self, path: str, before: bytes | None, after: bytes | None) -> bool:
        """Whether this change to one of its files adds a hook that could answer its plan dialog."""
        return False

    def turns_hooks_off(self, content: bytes | None) -> bool:
        return False


class Needs:
    """What a workflow needs of a host. With no `how_to_install`, the settings keep what they say of that."""

    def __init__(self, source: Json, how_to_install: str | None = None) -> None:
        self.tools = tuple(
            source.get("tools", {})
        )  # that the workflow names, which the gate must hear of too
        self.plans = "plan_mode" in source  # to hear of the host's own plan dialog
        is_implied = self.plans or source["version"] >= 2 or source.get("steps") == "auto"
        self.turns: bool = is_implied or asks_humans(
            source
        )  # to hear of a turn's end, and to wake an idle agent
        self.commands = free_commands() if is_implied else ()
        self.how_to_install = how_to_install


def free_commands() -> tuple[str, ...]:
    """The commands that need no permission prompt. `run` is none of them, as it runs anything."""
    requests = (name for name, kind in events.ASKABLE.items() if kind.who == events.ANYONE)
    return (*requests, "status", "wait", "check", "sync", "describe")


class PayloadError(Error):
    def __init__(self, cause: str = "it is not a whole JSON object that names its event") -> None:
        super().__init__(
            f"The hook's input is not a valid payload: {cause}. Try the call again; if this lasts, a human"
            " should run `phasegate doctor`."
        )


def field(payload: Json, key: str, kind: type) -> Any:
    """One that a payload must have."""
    if not isinstance(payload.get(key), kind):
        raise PayloadError(f"`{key}` is missing or of the wrong type")
    return payload[key]


def part(payload: Json, *keys: str) -> Json:
    """The object below these keys, or an empty one."""
    for key in keys:
        payload = found if isinstance(found := payload.get(key), dict) else {}
    return payload
