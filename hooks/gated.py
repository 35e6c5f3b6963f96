"""A command or a tool under a `run` gate: judging it, and asking the human about it."""

from __future__ import annotations

from functools import partial

from phasegate.events.errors import Error
from phasegate.events.event import digest, new_id
from phasegate.hooks import hosts, notes
from phasegate.hooks.bash.script import Script
from phasegate.hooks.call import Call, Reply
from phasegate.hooks.replies import announce, fail_closed
from phasegate.hooks.uses import Use
from phasegate.statemachine import next_step, refresh
from phasegate.statemachine.asks import messages, rules, trees
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.gate import gate, is_watched, run_gates, unapproved_in
from phasegate.statemachine.project import Project
from phasegate.statemachine.sessions import auto
from phasegate.statemachine.shapes import Facts, GateDecision, State
from phasegate.statemachine.state import ask_id, asks_of, lineage
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import chats, notify
from phasegate.statemachine.submissions.drift import observe


def judge(call: Call, script: Script | None, near: list[Project], reply: Reply) -> None:
    """It comes after every other gate, as a yes is spent here."""
    for project in near:
        try:
            workflow = project.known_workflow()
        except Error:
            continue  # a broken workflow is reported by whatever needs it
        if not reply.denial and "runs" in workflow and (use := Use(call, script, project, workflow)).entries:
            try:
                _answer(use, reply)
            except (Error, OSError) as error:
                fail_closed(project, error, reply)


def _answer(use: Use, reply: Reply) -> None:
    call, project = use.call, use.project
    state, decision, facts = project.transact(partial(_judge, use))
    reply.decided += [(state, decision)] if decision else []
    if not decision or decision["allowed"] or call.is_question:
        return
    run, reply.is_of_a_run = facts["run"], True
    if is_watched(state, decision):
        reply.for_human.append(messages.watched(decision, run))
    elif decision["needs"]:
        then = (
            ""
            if decision["why"] == "not_alone"
            else f"\n\n{next_step.next_sentence(state, decision['needs'])}"
        )
        reply.deny(messages.unapproved(decision, run) + then)
        announce(call, project, state, reply)
    elif (name := ask_id(run["exact"])) in asks_of(state):
        chats.note_asker(project.home, name, call.whose)
        reply.deny(messages.refusal(state, name))
        announce(call, project, state, reply)
    else:
        reply.deny(messages.too_long(run["command"]))


def _judge(use: Use, tx: Transaction, checkout: Checkout) -> tuple[State, GateDecision | None, Facts]:
    call, id = use.call, new_id()
    if call.delivery and (call.may_come_twice or call.host == hosts.NAMES[0]):
        known = digest(f"{call.delivery} {tx.state['log']} run")[:32]
        if not tx.store().has(known):
            id = known
        elif not tx.store().has(notes.end_of_run(known)):
            return tx.state, None, {}  # a second hook has been given the call that is about to run
    standing = trees.standing(checkout, tx.state)
    facts: Facts = {"run": (run := use.attempt(standing))}
    needs = [each["needs"] for each in run_gates(tx.state["workflow"], run) if each["needs"]]
    if needs:
        observe(tx, checkout, [name for each in needs for name in lineage(tx.state, each)])
        facts |= trees.judged(checkout, tx.state)
        if use.changes_the_tree_first(checkout, tx.state):
            facts["is_changed_first"] = True
    if not (decision := gate(tx.state, "run", [], facts)):
        return tx.state, None, {}
    if call.is_question:
        return tx.state, decision, facts
    if decision["allowed"]:
        trees.request(tx, {"action": "spend", "actor": call.actor}, facts, id)
    else:
        tx.add_answer(
            (decision, facts), call.actor, None if is_watched(tx.state, decision) else call.delivery
        )
    if decision["allowed"] or is_watched(tx.state, decision):
        started = {"id": id, "seq": tx.state["head"]["seq"]}
        tx.afterwards.append(lambda: checkout.home.local.put(notes.of_run(call), started))
    elif decision["why"] == "unasked" and use.can_be_shown:
        name = ask_id(run["exact"])
        trees.retire(tx, name, "its time ran out")
        unapproved = [] if needs else list(unapproved_in(tx.state, trees.judged(checkout, tx.state)))
        asked = use.asked(run, standing, rules.panel_for(tx.state, needs), unapproved)
        trees.request(tx, {"action": "ask", "actor": call.actor, "checkpoint": name}, {"asked": asked})
        tx.afterwards.append(partial(notify.of_ask, checkout.home, tx.state, name))
    elif decision["needs"] and decision["why"] != "not_alone":
        unready = auto.submit_at_gate(tx, checkout, decision)
        return {**refresh.for_display(checkout, tx.state), "unready": unready}, decision, facts
    return tx.state, decision, facts
