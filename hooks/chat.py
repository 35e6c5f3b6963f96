"""The chat: the slash commands that a human types there."""

from __future__ import annotations

import difflib
import json
import os
import re
import secrets
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Collection
from functools import partial

from phasegate.events.errors import Error
from phasegate.events.event import Actor, digest
from phasegate.hooks import notes, waking
from phasegate.hooks.call import Call, Reply
from phasegate.hooks.messages import unattended
from phasegate.hooks.projects import Projects
from phasegate.hooks.replies import announce, news_of_breaches
from phasegate.statemachine import disk, notices, system
from phasegate.statemachine.approvals import changes, revocations
from phasegate.statemachine.approvals.messages import FOR_THE_AGENT
from phasegate.statemachine.asking import Answered, ask
from phasegate.statemachine.asks import messages as ask_messages
from phasegate.statemachine.asks.rules import as_checkpoints
from phasegate.statemachine.breaches.messages import NO_WORK, after_approval, before_undoing, undo_preview
from phasegate.statemachine.breaches.undo import files_to_undo
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.decide import accepts
from phasegate.statemachine.facts import submission_facts
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.masking import masked
from phasegate.statemachine.messages import abandoned, effect_on_later
from phasegate.statemachine.next_step import after_a_task, next_for_human, next_sentence
from phasegate.statemachine.patterns import gated, under
from phasegate.statemachine.project import Project
from phasegate.statemachine.refresh import refresh, refresh_evidence
from phasegate.statemachine.reviewers.caller import user_name
from phasegate.statemachine.reviewers.messages import instead_of_slash_command
from phasegate.statemachine.sessions import auto, continuing, drafts, ending, plan_mode
from phasegate.statemachine.sessions.loans import Borrower
from phasegate.statemachine.sessions.messages import (
    before_dropping,
    draft_for_human,
    next_in_plan,
    stays_open,
)
from phasegate.statemachine.shapes import Json, Manifest, Request, State, Undoing, Workflow
from phasegate.statemachine.shelf import of_branch
from phasegate.statemachine.state import (
    all_approved,
    asks_of,
    breached,
    holds,
    is_ask_id,
    is_auto,
    is_skippable,
    lendable,
    lineage,
    mark_of,
    open_rejection,
    resolving,
    reviews_outside,
    shut,
    tells_all_in_chat,
    waiting,
    waiting_asks,
    write_needs,
)
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import chats
from phasegate.statemachine.submissions.messages import MORE_WORK, ends_the_work, rejection_text
from phasegate.statemachine.text import AUDIENCE, listed, one_line

_LEAVE_OUT = re.compile(r"(?:^|\s+)(?:--|[–—])leave-out(?:=|\s+|$)")
_LEAVING = re.compile(r"(?i)leav\w*.?out|\b(without|except|exclud\w+)\b|(^|\s)(--|[–—])l")
_RESET = re.compile(r"(?:^|\s+)(?:--|[–—])reset-later(?!\S)")
_ALWAYS = re.compile(r"(?:^|\s+)(?:--|[–—])always(?!\S)")
"""Some keyboards make one dash of two."""
_REVOKE = re.compile(r"(?s)(?:((?=[a-f]*\d)[0-9a-f]{4,12}|[a-f]{12})(?:\s+|$))?(?:-m )?(.*)")
"""A first word that looks like the start of an id is one, so that a slip revokes nothing else."""
_NOTHING_MORE = "Next: change nothing. Say in one line what has happened, and end your turn."
_IN_A_TERMINAL = {
    **{name: f"{name} -m WHY" for name in ("reject", "revoke")},
    **{"override": "override CHECKPOINT -m WHY", "small": "skip CHECKPOINT", "drop": "abandon"},
}
_TICKET, _TICKET_SECONDS = "page-ticket.json", 60


def answer(call: Call, projects: Projects, reply: Reply) -> None:
    if not call.typed or call.typed[0] not in _COMMANDS:
        return
    if not (found := projects.around()):
        reply.deny("phasegate: this folder is in no project. Run `phasegate init` in a terminal.")
        return
    command, project = call.typed[0], _addressed(found[0], call.typed[0])
    if command not in ("review", "status", "finish", "drop") and not project.journal.may_review():
        reply.deny(instead_of_slash_command(project.transact(auto.catch_up), command))
        return
    try:
        _COMMANDS[command](Typed(call, project, reply, call.typed[1]))
    except NotTakenError as why:
        reply.deny(str(why))


class NotTakenError(Exception):
    """What a command that changed nothing has to say to the human. The agent never sees that it was typed."""


class Typed:
    """One command, with all that answering it needs."""

    def __init__(self, call: Call, project: Project, reply: Reply, arguments: str) -> None:
        self.call, self.project, self.reply, self.arguments = call, project, reply, arguments.strip()
        self.actor: Actor = {**call.actor, "name": call.actor["name"] or user_name(project.root)}
        self.chat = call.chat or chats.ELSEWHERE

    def ask(self, request: Request, as_shown: Manifest | None = None) -> Answered:
        answered = ask(self.project, request, as_shown=as_shown)
        if refusal := answered.refusal:
            if refusal["why"] == "breach" and tells_all_in_chat(answered.state["workflow"]):
                raise NotTakenError(notices.of_breaches(self.project, answered.state, self.chat))
            if refusal["why"] == "human_only":
                raise self.not_a_human(answered.state["workflow"])
            raise NotTakenError(f"phasegate: {refusal['message']}")
        if request.get("checkpoint") in asks_of(answered.state):
            waking.call_off(self.project, self.call)
            return answered
        waking.call_off(self.project)
        if not chats.drafts_of(self.project.home, answered.state, self.call.chat):
            notes.claim_work(self.call, self.project.home, answered.state)
        return answered

    def not_a_human(self, workflow: Workflow) -> NotTakenError:
        typed = self.call.typed[0] if self.call.typed else ""
        command = AUDIENCE.command(workflow, _IN_A_TERMINAL.get(typed, typed), in_terminal=True)
        return NotTakenError(f"phasegate: Only a human can do this. {unattended(command)}")

    def give_task(self) -> tuple[State, str]:
        """The open session is this chat's from now on. Returns what that makes of its drafts, too."""
        paths = self.project.transact(lambda tx, checkout: drafts.take_over(tx, checkout, self.call.chat))
        state = self.project.transact(auto.catch_up)
        chats.give_task(self.project.home, state, self.call.whose)
        notes.claim_work(self.call, self.project.home, state)
        return state, f" {listed(paths)} is now a change to its plan." if paths else ""

    def paths(self, text: str, known: Collection[str]) -> list[str]:
        """As the project knows them. One that is `known` is taken as it was shown, from the root."""
        try:
            words = [word.removeprefix("@") for word in shlex.split(text)]
        except ValueError as error:
            raise NotTakenError(f"phasegate: These paths cannot be read: {error}.") from None
        cwd, root = os.path.realpath(self.call.cwd), self.project.root
        places = {word: os.path.normpath(os.path.join(cwd, word)) for word in words}
        inside = {word: word if word in known else disk.relative(places[word], root) for word in words}
        return [word if path is None else path for word, path in inside.items()]

    def tell(self, said: str, state: State, then: str | None = None) -> None:
        self.reply.for_agent.append(f"phasegate: {said}\n{then or next_sentence(state)}")
        self.reply.for_human.append(f"phasegate: {said.splitlines()[0]}")


def _addressed(project: Project, command: str) -> Project:
    """What a worktree would borrow is answered first, and where it waits."""
    if command in ("approve", "reject", "review") and isinstance(project, Borrower) and project.lender:
        state = project.lender.state()
        if project.is_lent_to(state) and set(waiting(state)) & set(lendable(state)):
            return project.lender
    return project


def _approve_or_reject(action: str, typed: Typed) -> None:
    def look(tx: Transaction, checkout: Checkout) -> State:
        may_answer = accepts(tx.state["workflow"], action, typed.actor)
        is_asked = may_answer and (action == "approve" or not waiting(tx.state))
        drafts.take_up(tx, checkout, typed.call.chat)
        unready = auto.submit_ready(tx, checkout) if is_asked else {}
        return {**(refresh_evidence(tx, checkout) if unready else tx.state), "unready": unready}

    if name := _ask_meant(action, typed):
        _answer_ask(action, typed, name)
        return
    state = typed.project.transact(look)
    if (paths := chats.drafts_of(typed.project.home, state, typed.chat)) and not typed.arguments:
        raise NotTakenError(draft_for_human(state, paths))
    arguments, resets = typed.arguments, 0
    leave_out: list[str] = []
    if action == "approve":
        arguments, resets = _RESET.subn("", arguments)
        arguments, leave_out = _leaving_out(typed, arguments, state)
    elif accepts(state["workflow"], "revoke", typed.actor):
        checkout = typed.project.checkout(state)
        if offer := revocations.offered(checkout, state, "type /phasegate:revoke WHY."):
            raise NotTakenError(f"phasegate: Nothing is waiting for your review. {offer}")
    name, reason = _subject(state, action, arguments.strip())
    if action == "approve" and name in state["checkpoints"] and _is_a_mistyped_reset(state, name, reason):
        raise NotTakenError(
            f"phasegate: Nothing was approved. To reset what follows, type /phasegate:approve {name} --reset-later."
        )
    request: Request = {"action": action, "actor": typed.actor, "checkpoint": name, "reason": reason or None}
    request["reset_later"], request["leave_out"] = bool(resets), leave_out
    is_tied = tells_all_in_chat(state["workflow"]) and accepts(state["workflow"], action, typed.actor)
    if is_tied and (submission := chats.pending(state).get(name)):
        request["submission"] = chats.last_announced(typed.project.home, typed.chat, name)
        if request["submission"] != submission:
            chats.note_announced(typed.project.home, state, typed.chat, [name])
            said = notices.not_as_announced(was_told=bool(request["submission"]))
            raise NotTakenError(f"{said}\n{notices.notice(typed.project, state, name)}")
    answered = typed.ask(request)
    later = effect_on_later(state, answered.state, name, answered.events)
    state = answered.state
    later += after_approval(state, answered.events) + _of_steps(state)
    rejected = open_rejection(state, name)
    said = rejection_text(name, rejected) if rejected else f"{name} is approved.{later}"
    typed.tell(f"{said}\n{MORE_WORK}" if ends_the_work(answered.earlier, state) else said, state)
    if rejected and name == state["workflow"]["source"].get("plan_mode"):
        typed.reply.for_agent += filter(None, [plan_mode.replaced_plan_hint(typed.project, state)])


def _ask_meant(action: str, typed: Typed) -> str | None:
    """The one that is named, or that waits alone."""
    state, word = typed.project.state(), "".join(_ALWAYS.sub("", typed.arguments).split()[:1])
    if word in asks_of(state):
        return word
    if is_ask_id(word) and word not in state["checkpoints"]:
        raise NotTakenError(f"phasegate: {ask_messages.not_waiting(state, word)}")
    if word in state["checkpoints"] or not (names := waiting_asks(state)):
        return None
    if names[1:] or waiting(state):
        command = f"/phasegate:{action}{' --always' * bool(_ALWAYS.search(typed.arguments))}"
        raise NotTakenError(f"phasegate: {ask_messages.several(state, command)}")
    return names[0]


def _answer_ask(action: str, typed: Typed, name: str) -> None:
    """It is to what this chat was shown, and its agent is the one that goes on."""
    home, state = typed.project.home, typed.project.state()
    words, always = _ALWAYS.subn("", typed.arguments) if action == "approve" else (typed.arguments, 0)
    words = words.strip().removeprefix(name).strip()
    is_a_slip = re.match(r"(?i)al+ways|ask-", words) or _meant_as_no_note(state, words)
    if action == "approve" and is_a_slip:
        raise NotTakenError(f"phasegate: Nothing was allowed. {ask_messages.ways(state, name)}")
    request: Request = {"action": action, "actor": typed.actor, "checkpoint": name, "always": bool(always)}
    request["reason"] = words.removeprefix("-m ") or None
    if (fixed := state["asks"][name]["checkpoint"]["submission"]) and name in waiting_asks(state):
        request["submission"] = told = chats.last_announced(home, typed.chat, name)
        if told != fixed["hash"] and accepts(state["workflow"], action, typed.actor):
            chats.note_shown(home, typed.chat, {name: fixed["hash"]})
            raise NotTakenError(f"{notices.not_as_announced(bool(told))}\n{ask_messages.notice(state, name)}")
    state = typed.ask(request).state
    chats.note_asker(home, name, typed.call.chat)
    said = [ask_messages.outcome(state, name), *typed.project.notices]
    typed.reply.for_human.append(f"phasegate: {' '.join(said)}")
    typed.reply.for_agent.append(f"phasegate: {ask_messages.answer(state, name)}")


def _of_steps(state: State) -> str:
    return f" {said}" if all_approved(state) and (said := stays_open(state)) else ""


def _leaving_out(typed: Typed, arguments: str, state: State) -> tuple[str, list[str]]:
    """The other arguments, and the paths after `--leave-out`. Taken for a note, a slip would approve those files."""
    words, *parts = _LEAVE_OUT.split(arguments.strip())
    is_a_slip = reviews_outside(state["workflow"]) and _LEAVING.search(words.partition(" ")[2] or words)
    if (is_a_slip and words not in state["checkpoints"]) or not all(part.strip() for part in parts):
        raise NotTakenError(
            "phasegate: Nothing was approved. To leave files out, type /phasegate:approve --leave-out PATH…"
        )
    submissions = (each["submission"] for each in state["checkpoints"].values())
    submitted = [path for each in submissions if each for path in each["manifest"]]
    return words, typed.paths(" ".join(parts), [*submitted, *state["left_out"]])


def _is_a_mistyped_reset(state: State, name: str, reason: str) -> bool:
    """Taken for a note, it would keep the very approvals that were to go."""
    return bool(state["checkpoints"][name]["amendment"] and re.search(r"(?i)^[-–—]|reset.?later", reason))


def _subject(state: State, action: str, arguments: str) -> tuple[str, str]:
    """The checkpoint and the reason. Where only one waits, its name may be left out."""
    name, reason = [*arguments.split(None, 1), "", ""][:2]
    pending = waiting(state)
    if name in state["checkpoints"]:
        return name, reason.strip().removeprefix("-m ")
    if action == "approve" and (near := _meant_as_no_note(state, arguments)):
        raise NotTakenError(f"phasegate: Nothing was approved. {near}")
    if not pending and tells_all_in_chat(state["workflow"]):
        raise NotTakenError(notices.nothing_waits(state))
    if len(pending) != 1:
        names = listed(pending) or "none"
        raise NotTakenError(
            f"phasegate: Name the checkpoint: /phasegate:{action} CHECKPOINT. Waiting: {names}."
        )
    return pending[0], arguments.removeprefix("-m ")


def _meant_as_no_note(state: State, arguments: str) -> str | None:
    """Why these words are no note. Taken for one, they would approve what the human may not mean to."""
    word = arguments.partition(" ")[0]
    if near := difflib.get_close_matches(word.lower(), list(state["checkpoints"]), n=1, cutoff=0.75):
        return f"Did you mean /phasegate:approve {near[0]}?"
    if re.match(r"(?i)(?!-m )[-–—]|(?:but|only|if|once|after|not?|don'?t)\b", arguments):
        return (
            "An approval is of the files as they are. Type /phasegate:approve alone, or ask for a change with"
            " /phasegate:reject WHY."
        )
    return None


def _override(typed: Typed) -> None:
    """It is of what this chat was shown. Anything else is shown first."""

    def look(tx: Transaction, checkout: Checkout) -> State:
        unready = (
            auto.submit_ready(tx, checkout) if accepts(tx.state["workflow"], "override", typed.actor) else {}
        )
        return {**refresh_evidence(tx, checkout), "unready": unready}

    project, state = typed.project, typed.project.transact(look)
    name, reason = [*typed.arguments.split(None, 1), "", ""][:2]
    if name not in state["checkpoints"]:
        held = [each for each in state["unready"] if notices.is_overridable(state, each)] or waiting(state)
        if not held:
            raise NotTakenError(notices.nothing_waits(state))
        name, reason = held[0], typed.arguments
    request: Request = {"action": "override", "actor": typed.actor, "checkpoint": name}
    request["reason"], shown = reason.removeprefix("-m ") or None, None
    if reason and state["session"] and accepts(state["workflow"], "override", typed.actor):
        facts = project.transact(lambda tx, checkout: submission_facts(checkout, tx.state, name))
        told, fixed = (
            chats.last_announced(project.home, typed.chat, name),
            state["checkpoints"][name]["submission"],
        )
        if told != mark_of(facts) and not (
            fixed and (told, mark_of(fixed)) == (fixed["hash"], mark_of(facts))
        ):
            files = notices.unsubmitted(project, state, name, typed.chat, facts)
            raise NotTakenError("\n".join([notices.not_as_announced(was_told=False), *files]))
        request["history"], shown = facts.get("history", {}), facts["manifest"]
    answered = typed.ask(request, shown)
    typed.tell(
        f"{name} is approved by override, which stays flagged.{_of_steps(answered.state)}", answered.state
    )


def _status(typed: Typed) -> None:
    project = typed.project
    state = project.transact(lambda tx, checkout: continuing.with_hint(checkout, auto.catch_up(tx, checkout)))
    said = [notices.overview(state), *project.notices]
    for name, fixed in chats.pending(as_checkpoints(state)).items():
        if name in asks_of(state):
            said.append(ask_messages.notice(state, name))
            chats.note_shown(project.home, typed.chat, {name: fixed})
    if state["breaches"]:
        said.append(notices.of_breaches(project, state, typed.chat))
    elif names := [name for name in waiting(state) if not state["checkpoints"][name]["drift"]]:
        said += [notices.notice(project, state, name) for name in names]
        chats.note_announced(project.home, state, typed.chat, names)
    elif not waiting_asks(state):
        said.append(next_for_human(state))
    raise NotTakenError("\n".join(said))


def _finish(typed: Typed) -> None:
    answered = typed.ask({"action": "finish", "actor": typed.actor, "reason": typed.arguments or None})
    typed.tell("The session is finished, and the write gate is shut.", answered.state, _NOTHING_MORE)


def _drop(typed: Typed) -> None:
    """It revokes the session's approvals. If work that they cover is committed already, it says so first."""
    project = typed.project
    state = project.transact(auto.catch_up)
    if (paths := ending.committed_approved(project.checkout(state).tree, state)) and chats.is_news(
        project.home, ["drop", typed.chat, state["session"], paths]
    ):
        raise NotTakenError(before_dropping(paths))
    answered = typed.ask({"action": "abandon", "actor": typed.actor, "reason": typed.arguments or None})
    state, checkout = answered.state, project.checkout(answered.state)
    pushed = changes.already_pushed(Tree(project.root, answered.earlier["file_modes"]), answered.earlier)
    said = abandoned(answered.earlier, state, pushed)
    typed.reply.for_agent.append(f"phasegate: {said}\n{_NOTHING_MORE}")
    typed.reply.for_human.append(f"phasegate: {said}")
    if state["leftovers"] and (files := files_to_undo(checkout, state, None)):
        chats.note_breaches(project.home, typed.chat, {each["path"]: each["after"] for each in files})
        typed.reply.for_human += ["That would:", *undo_preview(files)]


def _small(typed: Typed) -> None:
    if not typed.arguments:
        raise NotTakenError("phasegate: Say what is to be done: /phasegate:small TASK.")
    state = typed.project.transact(auto.catch_up)
    if resolving(state):
        _resume(typed)
        return
    allowed = [name for name in state["checkpoints"] if is_skippable(state["workflow"], name)]
    if not allowed:
        raise NotTakenError(
            "phasegate: No checkpoint of this workflow has `skip: human`, so none can be skipped. Add that to the plan"
            " in phasegate.yaml, and run `phasegate adopt`."
        )
    in_the_way = {name for needs in write_needs(state) for name in lineage(state, needs)}
    wanted = [name for name in allowed if name in in_the_way] or allowed[:1]
    names = [name for name in wanted if not holds(state, name)]
    for name in names:
        state = typed.ask(
            {"action": "skip", "actor": typed.actor, "checkpoint": name, "reason": typed.arguments}
        ).state
    state, of_drafts = typed.give_task()
    session = one_line(state["session"]["target"]) if state["session"] else ""
    said = f"{listed(names)} is skipped." if names else f"Nothing to skip: this joins the work on {session}."
    said += of_drafts
    review = next((name for name in state["checkpoints"] if name not in allowed), None)
    is_open = is_auto(state) and not (state["breaches"] or shut(state))
    typed.tell(said, state, after_a_task(state, review) if review and is_open else None)


def _resume(typed: Typed) -> None:
    state = typed.project.transact(
        lambda tx, checkout: continuing.with_hint(checkout, auto.catch_up(tx, checkout))
    )
    if not (typed.arguments or state.get("steps")):
        raise NotTakenError("phasegate: Say what is to be done: /phasegate:resume TASK.")
    said = "Nothing to resume: this joins the work on {}."
    if not state["session"] or resolving(state):
        typed.ask({"action": "resume", "actor": typed.actor, "reason": typed.arguments or None})
        said = "{} is resumed."
    step = None if typed.arguments else next_in_plan(state)
    state, of_drafts = typed.give_task()
    target = one_line(state["session"]["target"]) if state["session"] else "The work"
    said = said.format(target) + of_drafts + (f"\nThe task: {step}." if step else "")
    if state["session"] and shut(state) and of_branch(state, state["session"].get("branch"), finished=True):
        said += " To go on with this branch's finished work instead, type /phasegate:drop, and resume again."
    review = next((n for n in reversed(state["checkpoints"]) if gated(state["workflow"], "push", n)), None)
    is_open = is_auto(state) and not shut(state)
    typed.tell(said, state, after_a_task(state, review) if review and is_open else None)


def _revoke(typed: Typed) -> None:
    if (word := "".join(typed.arguments.split()[:1])) in asks_of(typed.project.state()):
        _answer_ask("reject", typed, word)
        return
    match = _REVOKE.fullmatch(typed.arguments)
    assert match  # any text does
    id, reason = match.groups()
    request: Request = {"action": "revoke", "actor": typed.actor, "reason": reason or None}
    try:
        answered = typed.ask({**request, "approval": id} if id else request)
    except Error as error:
        raise NotTakenError(f"phasegate: {error}") from error
    said = revocations.outcome(typed.project.checkout(answered.state), answered.state, answered.events)
    why = f"The human's reason: {one_line(masked(reason))}"
    typed.reply.for_agent.append(f"phasegate: {said}\n{why}\n{FOR_THE_AGENT}")
    typed.reply.for_human.append(f"phasegate: {said}")


def _accept(typed: Typed) -> None:
    request: Request = {"action": "accept", "actor": typed.actor}
    if typed.arguments not in ("", "--all"):
        known = typed.project.state()["breaches"]
        request["paths"] = typed.paths(typed.arguments, known)
    answered = typed.ask(request, _as_told(typed, request))
    paths = [event["data"]["path"] for event in answered.events if event["type"] == "breach.accepted"]
    if not paths:
        raise NotTakenError("phasegate: No breach is open.")
    _go_on(typed, f"Accepted as they stand: {listed(paths, 20)}.", answered.state)


def _undo(typed: Typed) -> None:
    """It is of what this chat was shown. Anything else is shown first."""
    project, home = typed.project, typed.project.home
    request: Request = {"action": "undo", "actor": typed.actor}

    def look(tx: Transaction, checkout: Checkout) -> tuple[State, list[Undoing]]:
        state = refresh(tx, checkout)
        if typed.arguments not in ("", "--all"):
            known = [each["path"] for each in files_to_undo(checkout, state, [""])]
            request["paths"] = typed.paths(typed.arguments, known)
        return state, files_to_undo(checkout, state, request.get("paths"))

    state, files = project.transact(look)
    told, now = chats.announced_breaches(home, typed.chat), {e["path"]: e["after"] for e in files}
    if accepts(state["workflow"], "undo", typed.actor) and not now.items() <= told.items():
        chats.note_breaches(home, typed.chat, told | now)
        has_changed = any(told.get(path, blob) != blob for path, blob in now.items())
        raise NotTakenError(before_undoing(files, typed.arguments, has_changed))
    answered = typed.ask(request, told)
    if not files:
        more = " To give up this piece of work and its changes, type /phasegate:drop first." * bool(
            state["session"]
        )
        raise NotTakenError(f"phasegate: {answered.said}{more}")
    chats.note_breaches(home, typed.chat, {path: told[path] for path in told.keys() - now.keys()})
    _go_on(typed, answered.said, answered.state)
    typed.reply.for_human += answered.said.splitlines()[1:]


def _go_on(typed: Typed, said: str, state: State) -> None:
    typed.tell(said, state, None if state["session"] or state["breaches"] else NO_WORK)
    news_of_breaches(typed.project, state)  # the agent has just heard it
    announce(typed.call, typed.project, state, typed.reply)


def _as_told(typed: Typed, request: Request) -> Manifest | None:
    """An acceptance is of what this chat was shown."""
    workflow = typed.project.known_workflow()
    if not (
        reviews_outside(workflow) and tells_all_in_chat(workflow) and accepts(workflow, "accept", typed.actor)
    ):
        return None
    state, told = typed.project.transact(refresh), chats.announced_breaches(typed.project.home, typed.chat)
    meant = [
        path for path in state["breaches"] if any(under(path, each) for each in request.get("paths", [""]))
    ]
    if any(told.get(path, "") != breached(state)[path] for path in meant):
        said = notices.not_as_announced(was_told=bool(told))
        raise NotTakenError(f"{said}\n{notices.of_breaches(typed.project, state, typed.chat)}")
    return told


def _review(typed: Typed) -> None:
    workflow = typed.project.transact(lambda tx, _: tx.state)["workflow"]
    if not accepts(workflow, "approve", typed.actor):
        if typed.actor["kind"] != "human":
            raise typed.not_a_human(workflow)
        raise NotTakenError(
            "phasegate: This workflow takes no answer from the chat. Run `phasegate review` in a terminal."
        )
    try:
        address = _open_page(typed.project, typed.actor)
    except Error as error:
        raise NotTakenError(f"phasegate: {error}") from None
    typed.reply.deny(
        f"phasegate: The review page opens in your browser. If it does not, this link works once: {address}"
    )


_COMMANDS: dict[str, Callable[[Typed], None]] = {
    "approve": partial(_approve_or_reject, "approve"),
    "reject": partial(_approve_or_reject, "reject"),
    "small": _small,
    "resume": _resume,
    "accept": _accept,
    "undo": _undo,
    "revoke": _revoke,
    "review": _review,
    "status": _status,
    "override": _override,
    "finish": _finish,
    "drop": _drop,
}


# Opening the review page from the chat.
#
# The page's server has the client's environment and no terminal, so it cannot tell who started it. The hook, which
# knows, leaves a ticket among phasegate's own files, and gives the server its secret.


def _open_page(project: Project, actor: Actor) -> str:
    """Start a server that outlives this hook, and return its address. The browser waits until it is up."""
    secret = secrets.token_urlsafe(32)
    project.home.local.put(
        _TICKET, {"secret": digest(secret), "actor": actor, "until": time.time() + _TICKET_SECONDS}
    )
    server = subprocess.Popen(
        [sys.executable, "-P", "-m", "phasegate", "review", "--ticket"],
        cwd=project.root,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        **system.detached(),
    )
    assert server.stdin and server.stdout
    with server.stdin as feed:
        feed.write(json.dumps({"secret": secret}).encode())
    with server.stdout as said:
        if not (port := said.readline().strip()).isdigit():
            raise Error(
                "The page's server did not start. Run `phasegate review` in a terminal, which says why."
            )
    return f"http://127.0.0.1:{int(port)}/?secret={secret}"


def redeem(project: Project, given: str) -> Json:
    """The ticket's `actor`, with the `secret` that was given. It serves once."""
    ticket = project.home.local.get(_TICKET)
    disk.remove(project.home.local.path(_TICKET))
    if (
        not ticket
        or time.time() > ticket["until"]
        or digest((handed := json.loads(given))["secret"]) != ticket["secret"]
    ):
        raise Error("Only a human can review. Ask them to type /phasegate:review.")
    return {**handed, "actor": ticket["actor"]}
