"""A command or a tool under a `run` gate: judging it, and asking the human about it."""

from __future__ import annotations

import json
import os
import re
import shlex
import time
from collections.abc import Iterator
from functools import cached_property, partial

from phasegate.events.errors import Error
from phasegate.events.event import digest, fingerprint, new_id
from phasegate.hooks import hosts, notes
from phasegate.hooks.bash import effects, reach
from phasegate.hooks.bash import git as bash_git
from phasegate.hooks.bash.script import Script
from phasegate.hooks.bash.step import Step
from phasegate.hooks.bash.words import UNKNOWN, paths
from phasegate.hooks.call import Call, Reply
from phasegate.hooks.replies import announce, fail_closed
from phasegate.statemachine import disk, next_step, refresh
from phasegate.statemachine.asks import messages, rules, targets, trees
from phasegate.statemachine.asks.entries import Entries, is_list
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.decide import decide
from phasegate.statemachine.gate import gate, is_watched, matches, run_gates, unapproved_in
from phasegate.statemachine.masking import hides_code, masked_command, masked_whole
from phasegate.statemachine.patterns import JUDGED
from phasegate.statemachine.project import Project
from phasegate.statemachine.sessions import auto
from phasegate.statemachine.shapes import Asked, Attempt, Facts, GateDecision, Request, State, Workflow
from phasegate.statemachine.state import ask_id, asks_of, lineage
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import chats, notify
from phasegate.statemachine.submissions.drift import observe

_MOST_SCRIPT_LINES, _MOST_SCRIPT_LINE, _MOST_SHOWN, _MOST_FILES = 15, 200, 5, 1000
_SALT = "salt.json"


def judge(call: Call, script: Script | None, near: list[Project], reply: Reply) -> None:
    """It comes after every other gate, as a yes is spent here."""
    for project in near:
        try:
            workflow = project.known_workflow()
        except Error:
            continue  # a broken workflow is reported by whatever needs it
        if not reply.denial and "runs" in workflow and (use := _Use(call, script, project, workflow)).entries:
            try:
                _answer(use, reply)
            except (Error, OSError) as error:
                fail_closed(project, error, reply)


def _answer(use: _Use, reply: Reply) -> None:
    call, project = use.call, use.project
    state, decision, facts = project.transact(partial(_judge, use))
    if not decision or decision["allowed"]:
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


def _judge(use: _Use, tx: Transaction, checkout: Checkout) -> tuple[State, GateDecision | None, Facts]:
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
    if decision["allowed"]:
        _request(tx, {"action": "spend", "actor": call.actor}, facts, id)
    else:
        tx.add_answer(
            (decision, facts), call.actor, None if is_watched(tx.state, decision) else call.delivery
        )
    if decision["allowed"] or is_watched(tx.state, decision):
        started = {"id": id, "seq": tx.state["head"]["seq"]}
        tx.afterwards.append(lambda: checkout.home.local.put(notes.of_run(call), started))
    elif decision["why"] == "unasked" and len(use.text) <= messages.MOST_COMMAND:
        name = ask_id(run["exact"])
        trees.retire(tx, name, "its time ran out")
        unapproved = [] if needs else list(unapproved_in(tx.state, trees.judged(checkout, tx.state)))
        asked = use.asked(run, standing, rules.panel_for(tx.state, needs), unapproved)
        _request(tx, {"action": "ask", "actor": call.actor, "checkpoint": name}, {"asked": asked})
        tx.afterwards.append(partial(notify.of_ask, checkout.home, tx.state, name))
    elif decision["needs"] and decision["why"] != "not_alone":
        unready = auto.submit_at_gate(tx, checkout, decision)
        return {**refresh.for_display(checkout, tx.state), "unready": unready}, decision, facts
    return tx.state, decision, facts


def _request(tx: Transaction, request: Request, facts: Facts, id: str | None = None) -> None:
    if not isinstance(drafts := decide(tx.state, request, facts), list):
        raise Error(f"The rules refuse this {request['action']}: {drafts.why}. Run the command again.")
    tx.add(*drafts[0], request["actor"], id)


class _Use:
    """One call, with what the entries of one project take in of it."""

    def __init__(self, call: Call, script: Script | None, project: Project, workflow: Workflow) -> None:
        self.call, self.script, self.project, self.workflow = call, script, project, workflow
        entries = Entries(workflow)
        self.reach = reach.Reach(script, entries.may_be_in) if script else None
        self.gated: list[reach.Command] = []
        found = list(self._of_tool(entries))
        for each in self.reach.commands if self.reach else ():
            path = each.path and disk.relative(each.path, project.root)
            for entry in entries.taking_in(each.words, path, each.text):
                if not (is_list(entry) and each.first in self._pinned):
                    found.append(entry)
                    self.gated.append(each)
        self.entries = list(dict.fromkeys(found))

    @cached_property
    def text(self) -> str:
        if not (tool := self.call.tool):
            return self.call.command or ""
        return f"{tool[0]} {json.dumps(tool[1], ensure_ascii=False, sort_keys=True)}"

    def attempt(self, standing: trees.Standing) -> Attempt:
        local = self.project.home.local
        if not local.get(_SALT):  # with it, no digest in the log lets anyone guess at a password
            local.put(_SALT, new_id())
        sources = [[each.path, each.whole] for each in self.reach.sources] if self.reach else []
        steps = [[each.step.argv, each.step.cwd] for each in self.gated]
        mark = fingerprint([local.get(_SALT), self.text, self.call.cwd, steps, sources, self._targets])
        folder = (self.gated and self.gated[0].first.cwd) or self.call.cwd
        inside = disk.relative(os.path.realpath(folder), self.project.root)
        return {
            "command": masked_whole(self.text)
            if self.text[messages.MOST_COMMAND :] == ""
            else masked_command(self.text),
            "folder": folder if inside is None else inside or ".",
            "commit": standing.commit,
            "branch": standing.branch,
            "uncommitted": standing.uncommitted,
            "entries": self.entries,
            "mark": mark,
            "exact": fingerprint([mark, standing.mark, self._named_files()]),
            "now": int(time.time()),
        }

    def asked(
        self, run: Attempt, standing: trees.Standing, needs: str | None, unapproved: list[str]
    ) -> Asked:
        firsts = [each.first for each in self.gated]
        sources = [each for each in self.reach.sources if each.first in firsts] if self.reach else []
        gated = dict.fromkeys(masked_command(_typed(each.step)) for each in self.gated)
        scripts: dict[str, str] = {}
        for each in sources[:_MOST_SHOWN]:
            name = disk.relative(os.path.realpath(each.path), self.project.root) or each.path
            scripts[name] = f"{scripts.get(name, '')}\n{each.code}"
        return {
            "command": run["command"],
            "folder": run["folder"],
            "commit": run["commit"],
            "branch": run["branch"],
            "entries": run["entries"],
            "mark": run["mark"],
            "tree": standing.mark,
            "exact": run["exact"],
            "needs": needs,
            "uncommitted": run["uncommitted"],
            "unapproved": unapproved,
            "gated": list(gated)[:_MOST_FILES],
            "scripts": {name: _excerpt(code) for name, code in scripts.items()},
            "targets": [masked_whole(each) for each in self._targets],
            "hides_code": hides_code(self.text),
        }

    def changes_the_tree_first(self, checkout: Checkout, state: State) -> bool:
        """Whether an earlier step of the call is seen to change what has just been judged."""
        if not (self.script and self.gated):
            return False
        earlier = self.script.direct[: max(self.script.direct.index(each.first) for each in self.gated)]
        changes = (change.path for step in earlier for change in effects.changes(step))
        inside = [
            path for each in changes if (path := disk.relative(os.path.realpath(each), self.project.root))
        ]
        gated = [path for action in JUDGED for path, _, _ in matches(self.workflow, action, inside)]
        verbs = {bash_git.git_command(step).verb for step in earlier}
        if not verbs.isdisjoint((*bash_git.BRINGING, "apply", "am", "cherry-pick", "reset", "revert")):
            return True
        return bool(gated) and bool(set(gated) - set(checkout.ignores(state).left_out(gated)))

    def _of_tool(self, entries: Entries) -> Iterator[str]:
        if not self.call.tool or any(
            re.fullmatch("(?i)dry.?run", key) and value is True for key, value in self.call.tool[1].items()
        ):
            return
        name, given = self.call.tool
        for each in dict.fromkeys([name, *self.call.tool_names]):
            yield from entries.taking_in(
                [each], None, lambda: "\n".join([*map(str, given.values()), self.text])
            )

    @cached_property
    def _pinned(self) -> list[Step]:
        """The call's steps that are those of a pinned test command, perhaps with more options."""
        steps, found = self.script.direct if self.script else [], []
        for definition in self.workflow["checkpoints"].values():
            for spec in definition["evidence"].values():
                pinned = [each.argv for each in Script(spec.get("command", ""), self.call.cwd).direct]
                for at in range(len(steps) - len(pinned) + 1):
                    run = steps[at : at + len(pinned)]
                    found += run if all(map(_is_or_narrows, (each.argv for each in run), pinned)) else []
        return found

    @cached_property
    def _targets(self) -> list[str]:
        code = "\n".join([self.text, *(each.code for each in self.reach.sources)] if self.reach else [])
        found = (targets.of(each.step.argv, each.step.cwd, each.step.env, code) for each in self.gated)
        return list(dict.fromkeys(each.replace(UNKNOWN, "…") for own in found for each in own))

    def _named_files(self) -> list[object]:
        """Git may ignore them, as it does a saved plan or a package that was built."""
        words = [(word, each.step.cwd) for each in self.gated for word in each.step.arguments]
        named = (
            path
            for word, cwd in words
            for path in paths(word.rpartition("=")[2] if "=" in word else word, cwd)
        )
        return [[path, disk.stamp(path)] for path in sorted(set(named))[:_MOST_FILES] if os.path.isfile(path)]


def _is_or_narrows(words: list[str], pinned: list[str]) -> bool:
    more = words[len(pinned) :]
    is_narrower = more[:1] == ["--"] or all(word.startswith("-") or "=" in word for word in more)
    return words[: len(pinned)] == pinned and is_narrower


def _typed(step: Step) -> str:
    return shlex.join(step.argv).replace(UNKNOWN, "…")


def _excerpt(code: str) -> str:
    lines = [line.strip() for line in code.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    shown = [line if len(line) <= _MOST_SCRIPT_LINE else f"{line[:_MOST_SCRIPT_LINE]}…" for line in lines]
    more = [f"… and {len(lines) - _MOST_SCRIPT_LINES} more lines"] * (len(lines) > _MOST_SCRIPT_LINES)
    return masked_whole("\n".join([*shown[:_MOST_SCRIPT_LINES], *more]))
