"""`why`: whether the agent may do a thing now, for what reason, and what would change that. It is for a human.

The hook itself is asked, with a question, which it neither logs nor acts on.
"""

from __future__ import annotations

import os
import shlex
import shutil

from phasegate.events.errors import Error
from phasegate.events.event import Event, parse
from phasegate.hooks import dispatch
from phasegate.hooks.bash import pushes
from phasegate.hooks.bash.script import Script
from phasegate.hooks.call import BEFORE, Call, Reply
from phasegate.hooks.changes import Change
from phasegate.lookup import find_project
from phasegate.statemachine import disk, refresh
from phasegate.statemachine.asks import trees
from phasegate.statemachine.asks.messages import brief
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.gate import UNANSWERED, is_watched, matches, unapproved_in
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.messages import verdict_text
from phasegate.statemachine.next_step import next_for_human, unmet
from phasegate.statemachine.patterns import JUDGED
from phasegate.statemachine.project import Project, workflow_difference
from phasegate.statemachine.sessions.messages import small_hint
from phasegate.statemachine.shapes import GateDecision, Json, State
from phasegate.statemachine.state import (
    APPROVED,
    PENDING,
    REFUSED,
    SYSTEM,
    holds,
    lineage,
    obstacle,
    open_rejection,
)
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions.drift import observe
from phasegate.statemachine.text import AUDIENCE, for_a_human, listed, one_line
from phasegate.views.phrases import age

_DENIED = "gate.denied"
_EVENTS_AT_ONCE = 500
_UNFORESEEN = "No gate holds it back. What it writes or pushes unforeseen is judged when that happens."
_NOTHING_SENT = (
    "It would send no gated change that is known now. Work that is committed later is judged then."
)

_OURS = "It is part of the gate, or a human's to do. No approval opens that, so do it yourself."


def explain(folder: str, words: list[str]) -> Json:
    """With no words, of the last refusal."""
    project = find_project(folder)
    refusal = None if words else _last_refusal(project)
    answers = _of_words(project, folder, words) if words else _of_a_refusal(project, refusal)
    return {
        "allowed": all(each["allowed"] for each in answers),
        "refusal": refusal
        and {"seq": refusal["seq"], "time": refusal["time"], "message": _what_happened(refusal)},
        "answers": answers,
        "notices": list(filter(None, [workflow_difference(project, project.state())])),
    }


def _of_words(project: Project, folder: str, words: list[str]) -> list[Json]:
    """A word that could be a file or a command, such as ./deploy.sh, is answered as both."""
    text = shlex.join(words) if words[1:] else words[0]
    if not text.strip():
        raise Error("Give a path or a command, or nothing for the last refusal.")
    path = os.path.join(folder, os.path.expanduser(text))
    if text in project.known_workflow()["checkpoints"] and not os.path.isfile(path):
        return [_of_a_checkpoint(project, text)]
    if text in JUDGED and not os.path.isfile(path):
        return [_of_a_command(project, folder, _as_a_command(project, text))]
    if os.path.isdir(path):
        raise Error(
            f"{text} is a folder. Name a file in it, which need not exist: gates go by a file's whole name."
        )
    is_placed = "/" in text and os.path.isdir(os.path.dirname(path))  # such as a new "docs/my plan.md"
    is_a_script = bool(shutil.which(text.split()[0]))
    is_a_file = os.path.lexists(path) or (not is_a_script and (is_placed or " " not in text))
    answers = _of_a_file(project, folder, path) if is_a_file else []
    is_a_command = not is_a_file or shutil.which(text)
    return answers + ([_of_a_command(project, folder, text)] if is_a_command else [])


def _as_a_command(project: Project, action: str) -> str:
    trunk = Tree(project.root).upstream or ""
    remote = trunk.split("/")[2] if trunk.startswith("refs/remotes/") else "origin"
    return f"git push {shlex.quote(remote)} HEAD" if action == "push" else "git commit -a"


def _name_of(project: Project, path: str) -> str:
    return disk.relative(os.path.realpath(path), project.root) or path


def _of_a_write(project: Project, folder: str, path: str) -> Json:
    call = Call(BEFORE, folder, SYSTEM, is_question=True)
    call.changes = [Change(path)]
    doing = f"write {one_line(_name_of(project, path))}"
    return _answer(project, doing, dispatch.handle(call), "No gate covers it.")


def _of_a_file(project: Project, folder: str, path: str) -> list[Json]:
    name, writing = _name_of(project, path), _of_a_write(project, folder, path)
    state, needs = project.transact(
        lambda tx, checkout: (tx.state, unapproved_in(tx.state, trees.judged(checkout, tx.state)).get(name))
    )
    if not needs:
        return [writing]
    action = "commit" if any(matches(state["workflow"], "commit", [name])) else "push"
    decision: GateDecision = {
        "allowed": False,
        "action": action,
        "paths": [name],
        "rule": None,
        "needs": needs,
        "why": "not_in_manifest",
    }
    reply = Reply()
    reply.decided.append((state, decision))
    return [writing, _answer(project, f"{action} {one_line(name)} as it is now", reply, "")]


def _of_a_command(project: Project, folder: str, command: str) -> Json:
    call = Call(BEFORE, folder, SYSTEM, is_question=True)
    call.command = command
    sends = any(map(pushes.is_push, Script(command, folder).direct))
    return _answer(
        project, f"run {brief(command)}", dispatch.handle(call), _NOTHING_SENT if sends else _UNFORESEEN
    )


def _of_a_checkpoint(project: Project, name: str) -> Json:
    state = project.transact(_observed)
    if holds(state, name):
        return {
            "allowed": True,
            "verdict": f"{name} is approved.",
            "reason": "Its gates are open.",
            "next": [],
        }
    return {
        "allowed": False,
        "verdict": f"{name} is not approved.",
        "reason": f"That is because {_standing(state, name)}",
        "next": [next_for_human(state, name, in_terminal=True)],
    }


def _observed(tx: Transaction, checkout: Checkout) -> State:
    observe(tx, checkout)
    return refresh.for_display(checkout, tx.state)


def _answer(project: Project, doing: str, reply: Reply, if_ungated: str) -> Json:
    shut = [(state, decision) for state, decision in reply.decided if not decision["allowed"]]
    allowed, then = not reply.denial and all(is_watched(*each) for each in shut), []
    if shut:
        state, decision = shut[0]
        state = refresh.for_display(project.checkout(state), state)
        reason, then = _why_shut(state, decision), _way_out(state, decision)
        reason = f"This project only watches. Otherwise it could not: {reason}" if allowed else reason
    elif reply.denial:
        reason = f"It would be told: {_plain(reply.denial)}"
    else:
        reason = " ".join(dict.fromkeys(_why_open(*each) for each in reply.decided)) or if_ungated
    verdict = f"The agent may {'' if allowed else 'not '}{doing}."
    return {"allowed": allowed, "verdict": verdict, "reason": reason, "next": then}


def _why_open(state: State, decision: GateDecision) -> str:
    if decision["action"] == "run":
        return "It has all the approval that its gate asks for."
    if decision["action"] != "write":
        return f"All that this {decision['action']} carries is approved."
    if decision["why"] != "approved" or not (needs := decision["needs"]):
        return f"{verdict_text(state, decision).removeprefix('Phase gate: ')}."
    return f"It needs {needs}, which {'was skipped' if state['checkpoints'][needs]['skipped'] else 'is approved'}."


def _why_shut(state: State, decision: GateDecision) -> str:
    action, needs, why = decision["action"], decision["needs"], decision["why"]
    if why in UNANSWERED:
        stands = {"unasked": "", "waiting": ", and your answer is awaited"}.get(why, ", and you have said no")
        return f"It falls under {one_line(decision['rule'] or '')}, which needs your yes{stands}."
    if why == "not_alone":
        return "It runs only on approved files, and this command changes them first."
    if why == "not_in_manifest":
        paths, they = listed(decision["paths"]), "they are" if decision["paths"][1:] else "it is"
        subject = "It" if action == "run" else f"A {action}"
        return f"{subject} needs every change approved at {needs}, and nobody has approved {paths} as {they} now."
    if needs and why in ("no_session", "not_approved", "stale"):
        subject = f"A change to {listed(decision['paths'])}" if action == "write" else "It"
        return f"{subject} needs {needs} approved, and {_standing(state, needs)}"
    return _plain(verdict_text(state, decision))


def _standing(state: State, needs: str) -> str:
    names = lineage(state, needs)
    if not (state["session"] and (name := obstacle(state, names))):
        return "no work is under way here."
    if rejected := open_rejection(state, name):
        return f"{name} was sent back: {one_line(rejected['reason'] or '')}"
    if (status := state["checkpoints"][name]["status"]) == APPROVED:
        return unmet(state, names) or ""
    return f"{name} {'waits for review' if status == PENDING else 'has not been submitted yet'}."


def _way_out(state: State, decision: GateDecision) -> list[str]:
    why, workflow = decision["why"], state["workflow"]
    if why == "waiting":
        return [f"Next: {AUDIENCE.way(workflow, 'approve', in_terminal=True)}, which shows what is asked."]
    if why in UNANSWERED:
        return ["Next: ask the agent to try it. You are then shown what it asks, and can allow it."]
    if why == "not_alone":
        return ["Next: ask the agent to run it as a command of its own."]
    ways = [next_for_human(state, decision["needs"], in_terminal=True)]
    if not state["session"] and decision["action"] == "write" and (small := small_hint(state)):
        ways.append(for_a_human(small))
    elif not state["session"] and decision["action"] != "write" and AUDIENCE.takes_terminal(workflow):
        way = AUDIENCE.way(workflow, "quick -m WHY", in_terminal=True)
        ways.append(f"To approve the change as it is, with no plan, {way}.")
    return ways


def _plain(denial: str) -> str:
    text = " ".join(denial.removeprefix("BLOCKED: ").split())
    return f"“{text}”"


def _last_refusal(project: Project) -> Event | None:
    until = project.transact(lambda tx, _: tx.state["head"]["seq"])
    while until > 0:
        after = max(until - _EVENTS_AT_ONCE, 0)
        events = map(parse, project.journal.store.read(after, until, skip=["gate.allowed"]))
        if found := [each for each in events if each["type"] in (_DENIED, REFUSED)]:
            return found[-1]
        until = after
    return None


def _what_happened(refusal: Event) -> str:
    data, when = refusal["data"], age(refusal["time"]).capitalize()
    if refusal["type"] == REFUSED:
        return f"{when}, this {data['request']} was refused: {_plain(data['message'])}"
    paths, was = listed(data["paths"]), "would have been" if "watched" in data else "was"
    if data["action"] == "tamper":
        what = (
            f"to change {paths}"
            if paths
            else "a command that only a human may run, or that would weaken the gate"
        )
        return f"{when}, the agent tried {what}. {_OURS}"
    what = (
        brief(data["facts"]["run"]["command"])
        if data["action"] == "run"
        else f"a {data['action']} of {paths}"
    )
    return f"{when}, the agent {was} refused {what}. As things stand now:"


def _of_a_refusal(project: Project, refusal: Event | None) -> list[Json]:
    """How the same thing would be answered now."""
    if not refusal or refusal["type"] == REFUSED or (data := refusal["data"])["action"] == "tamper":
        return []
    if data["action"] == "write":
        return [_of_a_write(project, project.root, project.home.path(data["paths"][0]))]
    if run := data["facts"].get("run"):
        return [_of_a_command(project, os.path.normpath(project.home.path(run["folder"])), run["command"])]
    return [_of_a_command(project, project.root, _as_a_command(project, data["action"]))]
