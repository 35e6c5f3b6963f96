"""What a host tells us and what we answer, in no host's words."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from phasegate.events.errors import Error
from phasegate.events.event import Actor
from phasegate.hooks.changes import Change

if TYPE_CHECKING:
    from typing import Any

    from phasegate.statemachine.shapes import GateDecision, State

BEFORE, AFTER, START, TYPED, SETTINGS, OTHER = "before", "after", "start", "typed", "settings", "other"
ASKING, TURN_END = "asking", "turn end"  # a dialog opens; the agent has stopped, and it is the human's turn
PROMPT = "prompt"  # the human has sent a message, and a turn begins


class Call:
    """One run of a hook. A host fills in what it knows."""

    def __init__(self, moment: str, cwd: str, actor: Actor, is_question: bool = False) -> None:
        self.moment = moment
        self.cwd = cwd
        self.actor = actor
        self.is_question = is_question  # nothing is about to happen, so no answer is logged
        self.host: str | None = None  # by name
        self.event = ""  # the host's name for this moment
        self.project_dir: str | None = None
        self.other_roots: list[str] = []  # of its workspace, that it may concern too
        self.id: str | None = None  # the same before and after one tool call
        self.delivery: str | None = None  # the same when one payload is delivered twice
        self.tree_stamp: str | None = None  # from before any look at the files: see `looks`

        # What it is about.
        self.changes: list[Change] = []
        self.command: str | None = None  # for the shell
        self.is_powershell = False  # and not bash
        self.shell: str | None = None  # names one that outlasts the call, and only began in `cwd`
        self.is_background = False  # the host runs it as a job, which goes on after the call
        self.outcome: Outcome | None = None
        self.has_failed = False  # the host says so, after the call
        self.tool: tuple[str, dict[str, Any]] | None = None  # one that the host does not build in
        self.tool_names: list[str] = []  # what else it may be called, where the host's name is ambiguous
        self.unknown: Error | None = None  # why it cannot be judged, though it could change files
        self.typed: tuple[str, str] | None = None  # one of our slash commands, and its arguments
        self.plan: Plan | None = None
        self.settings_file: str | None = None
        self.last_message = ""  # the agent's, as its turn ends
        self.is_continued = False  # the host says that a hook began this turn, and not the human
        self.is_plan_file = (
            False  # the write is that of the host's plan mode, in a folder that the user chose
        )

        # The conversation that it is of.
        self.chat: str | None = None  # None where the human sees nothing, as in a sub-agent
        self.conversation: str | None = None  # the same, and for a sub-agent that of its main agent
        self.client: int | None = None  # the client's process, if a human attends it
        self.is_unattended = False  # the host says that no human does
        self.is_cleared = False  # it takes the place of the conversation that its client had
        self.is_sub_agent = False  # though it has a `chat` of its own
        self.has_sub_agents = False  # the host says that some are still at work
        self.may_have_jobs = True  # unless the host says that none is running
        self.is_planning = False  # the host is in its plan mode

        # Where its host falls short.
        self.can_type_unseen = False  # the agent can type into the running command, and no hook hears of it
        self.skips_git_hooks = False  # the host's shell does, or does not show git that it is an agent's
        self.may_come_twice = False  # through two settings files
        self.hears_prompts = True  # a hook of the host's can speak to the agent as a turn begins
        self.reaches_agent = True  # a reply that is no denial does
        self.reaches_human = True
        self.can_go_on = True  # a denial at the turn's end gives the agent another turn

    @property
    def whose(self) -> str | None:
        """The conversation that it works for."""
        return self.conversation or self.chat

    @property
    def sure_chat(self) -> str | None:
        """The same, but where the host does not say whose sub-agent calls, a tool's call is no sign of a chat."""
        is_sure = self.conversation or not (self.moment in (BEFORE, AFTER) or self.is_sub_agent)
        return self.whose if is_sure else None

    @property
    def folders(self) -> list[str]:
        return [self.cwd, *filter(None, [self.project_dir]), *self.other_roots]


class Outcome:
    """How a shell command ended."""

    def __init__(self, text: str = "", exit_code: int | None = None) -> None:
        self.text = text
        self.exit_code = exit_code
        self.hider = "the rest of the command"  # of an exit code that is not known
        self.file: str | None = None  # holds the whole output, where `text` is only its start
        self.has_end = True  # whether the output runs to its real end
        self.unfinished: str | None = None  # why the command has not run to its end
        self.may_go_on = False  # as a job in the background
        self.seconds: float | None = None

    @classmethod
    def unseen(cls) -> Outcome:
        """That of a command which another tool ran."""
        outcome = cls()
        outcome.unfinished = "another tool ran it, and its exit code is not known"
        return outcome


class Plan:
    """What a host's own plan dialog is about."""

    def __init__(self, text: str, was_edited: bool, rival: Callable[[list[str]], str | None]) -> None:
        self.text = text
        self.file = ""  # where the host keeps it
        self.was_edited = was_edited  # by the human, in the dialog
        self.rival = rival  # for these folders: where a hook is configured that could answer the dialog


class Reply:
    def __init__(self) -> None:
        self.denial: str | None = None
        self.headline = ""  # the answer in the workflow's own words, with no advice added
        self.is_of_a_run = False  # the denial is a `run` gate's
        self.decided: list[tuple[State, GateDecision]] = []  # by the gates that were asked
        self.for_agent: list[str] = []
        self.for_human: list[str] = []

    def deny(self, reason: str, headline: str | None = None) -> None:
        if not self.denial:
            self.denial, self.headline = reason, headline or reason
