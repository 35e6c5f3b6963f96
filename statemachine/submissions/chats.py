"""What the log does not know of chats: what each was shown, what was said once already, and whose the work is.

The hook's fast path reads this, so it imports little.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from phasegate.events.event import fingerprint
from phasegate.statemachine import disk
from phasegate.statemachine.disk import LocalState
from phasegate.statemachine.home import Home
from phasegate.statemachine.state import (
    asks_of,
    at_the_forge,
    noted_approvals,
    open_rejections,
    tells_all_in_chat,
    waiting,
)

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import Json, Manifest, State

ELSEWHERE = ""
"""Stands for a terminal, and for every chat where answers are not tied to notices."""
FORGOTTEN = "gone"
"""Stands for the chat of a task that nobody remembers, so that no other takes it over unused."""

# Answers and gates depend on these notes, so they are kept in `local/`.
TASK_NOTE = "task.json"
_AUTHOR, _DRAFTS, _ASKERS = "author.json", "drafts.json", "askers.json"
_ANNOUNCED, _MOST_CHATS = "announced.json", 20
_MOST_MARKS = 250  # every checkpoint, and the latest asks
_FOR_HUMAN, _MOST_FOR_HUMAN = "unheard.json", 50
# If one of these is lost, something is only said twice, so they are kept in `cache/`.
AGENTS_BREACHES_NOTE = "breaches-told.json"
_SAID, _MOST_SAID = "told.json", 200


def has_news(home: Home, state: State, chat: str | None, every_rejection: bool) -> bool:
    """Whether this chat has yet to hear of a submission, an answer, the end of a breach, or what git's hook said."""
    is_tied = tells_all_in_chat(state["workflow"])
    listener = chat if is_tied else ELSEWHERE
    rejections = [
        each for each in open_rejections(state).values() if every_rejection or is_tied or each["comments"]
    ]
    answers = [*rejections, *noted_approvals(state).values()] if chat or every_rejection else []
    said = (home.cache.get(_SAID) or []) if answers else []
    return bool(
        (listener is not None and unannounced(home, state, listener))
        or any(_key(["said", chat, each["time"]]) not in said for each in answers)
        or home.cache.get(AGENTS_BREACHES_NOTE)
        or (chat is not None and announced_breaches(home, chat))
        or home.local.get(_FOR_HUMAN)
    )


# What was announced in a chat. An answer that is typed there is to that, and to nothing newer.


def pending(state: State) -> dict[str, str]:
    """The hash of each submission that waits, by its checkpoint."""
    fixed = {name: state["checkpoints"][name]["submission"] for name in waiting(state)}
    return {name: each["hash"] for name, each in fixed.items() if each}


def unannounced(home: Home, state: State, chat: str) -> list[str]:
    """The checkpoints that wait, of whose submission this chat has not heard."""
    if not (now := pending(state)):
        return []
    told = _announced(home)
    return [name for name in now if told.get(chat, {}).get(name) != now[name]]


def note_announced(home: Home, state: State, chat: str, names: list[str]) -> None:
    note_shown(home, chat, {name: pending(state)[name] for name in names})


def note_shown(home: Home, chat: str, marks: dict[str, str]) -> None:
    """By checkpoint, a submission's hash, or the mark of work that could not be submitted."""
    told = _announced(home)
    own = told.pop(chat, {}) | marks
    told[chat] = dict(list(own.items())[-_MOST_MARKS:])  # the latest chat stands last
    home.local.put(_ANNOUNCED, {"told": list(told.items())[-_MOST_CHATS:]})


def last_announced(home: Home, chat: str, name: str) -> str | None:
    """What an answer typed in this chat is to. A notice that `submit` printed serves too."""
    told = _announced(home)
    return told.get(chat, {}).get(name) or told.get(ELSEWHERE, {}).get(name)


def announced_breaches(home: Home, chat: str) -> Manifest:
    """The breaches that this chat last heard of, as they then were."""
    return dict(home.local.get(_breaches_note(chat)) or {})


def note_breaches(home: Home, chat: str, told: Manifest) -> None:
    home.local.put(_breaches_note(chat), told)


def _announced(home: Home) -> dict[str, dict[str, str]]:
    """What each chat last heard of, for each checkpoint."""
    return dict((home.local.get(_ANNOUNCED) or {"told": []})["told"])


def _breaches_note(chat: str) -> str:
    return f"breaches/{chat or 'elsewhere'}.json"


# What is said once.


def was_said(home: Home, what: object) -> bool:
    return _key(what) in (home.cache.get(_SAID) or [])


def is_news(home: Home, what: object) -> bool:
    """True only the first time that it is asked of this."""
    said, key = home.cache.get(_SAID) or [], _key(what)
    if key in said:
        return False
    home.cache.put(_SAID, [*said, key][-_MOST_SAID:])
    return True


def unsent_to_the_forge(home: Home, state: State) -> list[str]:
    """The checkpoints that wait there, and that the agent has not been told to push. It is taken to be told now."""
    ready = {name: state["checkpoints"][name] for name in at_the_forge(state)}
    return [
        name
        for name, each in ready.items()
        if each["submission"] and not each["drift"] and is_news(home, ["forge", each["submission"]["hash"]])
    ]


def leave_for_human(local: LocalState, said: list[str]) -> None:
    """For git's hook, whose output goes to the agent, if to anyone."""
    if said:
        local.put(_FOR_HUMAN, [*(local.get(_FOR_HUMAN) or []), *said][-_MOST_FOR_HUMAN:])


def left_for_human(local: LocalState) -> list[str]:
    """Only the first to ask gets it."""
    if said := local.get(_FOR_HUMAN):
        disk.remove(local.path(_FOR_HUMAN))
    return said or []


def _key(what: object) -> str:
    return fingerprint(what)[:16]


# Whose the work is: its author is the chat that last wrote to it, or that the human last told to go on with it.


def author_of(home: Home, state: State) -> Json | None:
    """Its `chat`, and the process of its `client` if a human attends that. One noted before a session began is its."""
    kept: Json | None = home.local.get(_AUTHOR)
    return kept if kept and state["session"] and kept["session"] in (None, state["session"]["id"]) else None


def is_author(home: Home, state: State, chat: str | None) -> bool:
    """Whether the work is not known to be another chat's."""
    return not (chat and (author := author_of(home, state))) or author["chat"] == chat


def note_author(home: Home, state: State, chat: str, client: int | None) -> None:
    """A sub-agent's call names no client, and leaves that of its chat as it is."""
    kept = home.local.get(_AUTHOR) or {}
    client = client or (kept["client"] if kept.get("chat") == chat else None)
    if kept != (
        now := {"session": state["session"] and state["session"]["id"], "chat": chat, "client": client}
    ):
        home.local.put(_AUTHOR, now)


def drafts_of(home: Home, state: State, chat: str | None) -> list[str]:
    """The plans that this chat has written beside the open session's, and that still lie there."""
    if not (chat and state["left_out"] and state["session"]):
        return []
    paths = (home.local.get(_DRAFTS) or {}).get(f"{state['session']['id']} {chat}", [])
    return [path for path in paths if path in state["left_out"] and home.has(path)]


def ever_drafted(home: Home, chat: str | None) -> list[str]:
    """Beside the last session that had any."""
    kept = home.local.get(_DRAFTS) or {}
    return [path for key, paths in kept.items() if key.endswith(f" {chat}") for path in paths]


def note_drafts(home: Home, state: State, chat: str, paths: list[str]) -> None:
    session = state["session"]["id"] if state["session"] else ""
    kept = {key: each for key, each in (home.local.get(_DRAFTS) or {}).items() if key.startswith(session)}
    home.local.put(
        _DRAFTS, kept | {f"{session} {chat}": sorted({*kept.get(f"{session} {chat}", ()), *paths})}
    )


# Whose an ask is: the chat that is shown it, and is given the answer.


def asks_of_chat(home: Home, state: State, chat: str | None) -> list[str]:
    askers = (home.local.get(_ASKERS) or {}) if asks_of(state) and chat else {}
    return [name for name in asks_of(state) if name in askers and askers[name] == chat]


def note_asker(home: Home, name: str, chat: str | None) -> None:
    others = [item for item in (home.local.get(_ASKERS) or {}).items() if item[0] != name]
    home.local.put(_ASKERS, dict([*others, (name, chat)][-_MOST_MARKS:]))


# Whose a task is: a `small` or a `resume` is for one chat.


def task_of(home: Home, state: State) -> Json:
    """The open session's: the `seq` at which it was given, and its `chat`, or None until an agent takes it up."""
    session, kept = state["session"] and state["session"]["id"], home.local.get(TASK_NOTE)
    return kept if kept and kept["session"] == session else {"session": session, "seq": 0, "chat": FORGOTTEN}


def note_task(home: Home, state: State, is_new: bool) -> None:
    """One that is not new has come back with its branch."""
    task = task_of(home, state)
    if is_new or not task["seq"]:
        home.local.put(
            TASK_NOTE, {**task, "seq": state["head"]["seq"], "chat": None if is_new else FORGOTTEN}
        )


def give_task(home: Home, state: State, chat: str | None) -> None:
    home.local.put(TASK_NOTE, {**task_of(home, state), "chat": chat})
