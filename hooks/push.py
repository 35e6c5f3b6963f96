"""A commit or a push: its gate is asked before a shell call, and again by git's own hook."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from phasegate.events.errors import Error
from phasegate.events.event import digest, fingerprint
from phasegate.hooks import guard
from phasegate.hooks.bash import commits, powershell, pushes
from phasegate.hooks.bash.evasions import skips_git_hooks
from phasegate.hooks.bash.git import git_command
from phasegate.hooks.bash.script import Script
from phasegate.hooks.bash.step import Step
from phasegate.hooks.call import Call, Reply
from phasegate.hooks.messages import IN_POWERSHELL
from phasegate.hooks.projects import Projects
from phasegate.hooks.replies import announce, fail_closed, passed_by_rule, tell
from phasegate.statemachine import disk
from phasegate.statemachine.approvals.changes import (
    Outgoing,
    UnforeseeableError,
    Update,
    outgoing_of,
    outgoing_of_submodule,
    staged,
    theirs_elsewhere,
)
from phasegate.statemachine.approvals.messages import (
    ALONE,
    NO_HOOK,
    SKIPS_HOOK,
    from_elsewhere,
    litter,
    objections,
    takes_away,
    unforeseeable,
    watched,
)
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.checks.messages import OUT_OF_HOOK_TIME
from phasegate.statemachine.checks.rules import judges_pushes
from phasegate.statemachine.disk import LocalState
from phasegate.statemachine.gating import (
    beyond_approval,
    is_all_litter,
    may_stop_a_commit,
    of_commit,
    of_push,
)
from phasegate.statemachine.git import head, hooks
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.lifetime import LIFETIME
from phasegate.statemachine.patterns import gated
from phasegate.statemachine.project import Project, Work
from phasegate.statemachine.refresh import for_display
from phasegate.statemachine.sessions.auto import submit_at_gate
from phasegate.statemachine.shapes import GateDecision, Manifest, Ruling, State, Workflow
from phasegate.statemachine.state import REFUSED, at_the_forge, is_auto, is_by_rule, is_watching, pushable
from phasegate.statemachine.store.journal import Transaction

Loads = Callable[[Transaction, Checkout], list[Outgoing]]
Answer = tuple[State, list[GateDecision], str | None]
"""The gate's decisions, and any refusal in other words than the gate's."""

_BY_GIT, _NO_RECORD = "git", "no_record"
_NO_FOLDER = "its folder is yet to be made"
_PASSED, _MOST_PASSED = "passed.json", 50
"""What the hook before a call let pass, for git's own hook inside it."""
_JUDGING = "judging.json"
"""In the cache, while a push is judged. One that took too long is left to git's own hook, which has all the time."""

# In a PowerShell command, of which only the text is known.
_MESSAGE = r"""(?:-\w*m|--message|--title|--body)[ =]+(?:'[^']*'|"[^"$]*")|\bstash +push\b"""
_PUSH = r"(?is)(?=.*\b(git|hub|jj|sl)\b).*(?<![.-])\b(push|send-pack)\b(?!-)"
_HOOKLESS = r"(?i)env:|environment|no-veri|hook|send-pack|\b(jj|sl)\b"


def judge_script(call: Call, script: Script, projects: Projects, reply: Reply) -> None:
    """The commits and pushes of a shell call."""
    steps = commits.spelled_out(script.direct)
    for at, step in enumerate(steps):
        is_commit = not pushes.is_push(step) and commits.action_of(step)
        if not (is_commit or pushes.is_push(step) or pushes.hidden_push(script, step)):
            continue
        folder = _folder_of(call, step)
        for project in projects.around([folder]):
            if reply.denial:
                continue
            top = head.git_top(os.path.realpath(folder))
            is_ours = top and (top == head.git_top(project.root) or disk.relative(top, project.root))
            if is_ours and is_commit:  # the project's own, or a submodule's
                _Gate(call, project, f"{at + 1}").commit(partial(_committed, steps[: at + 1]), reply)
            elif is_ours:
                _before_a_push(call, project, script, steps, at, reply)
            elif not is_commit and _is_yet_to_be_made(folder, steps[:at]):
                refuse(call, project, _NO_FOLDER, ALONE, reply)


def judge_powershell(call: Call, script: Script, projects: Projects, reply: Reply) -> None:
    """A command that mentions a push passes only if git's own hook is sure to hear of it."""
    command = call.command or ""
    if powershell.is_plain(command) and command.split()[0] == "git":
        return
    files = [
        (word, step.cwd) for step in script.direct for word in step.argv if word.lower().endswith(".ps1")
    ]
    text = re.sub(_MESSAGE, "", "\n".join([command, *(script.file_text(*each) or "" for each in files)]))
    if not re.match(_PUSH, text):
        return
    for project in projects.around(step.cwd for step in script.direct):
        if re.search(_HOOKLESS, text) or not hooks.is_live(project.root, "pre-push"):
            refuse(call, project, *IN_POWERSHELL, reply)


def judge_updates(call: Call, project: Project, updates: list[Update], reply: Reply) -> None:
    """A push out of the call's repository, as git itself describes it. That is the project's, or a submodule's."""
    pusher = head.repository(call.cwd)

    def loads(tx: Transaction, checkout: Checkout) -> list[Outgoing]:
        tree = checkout.tree
        if pusher != head.repository(tree.root):
            folders = [
                at for at, each in tree.every_submodule().items() if head.repository(each.root) == pusher
            ]
            return [outgoing_of_submodule(tree, tx.state, at, each) for at in folders for each in updates]
        return [outgoing_of(tree, tx.state["origin"], each) for each in updates]

    _Gate(call, project, _BY_GIT).push(loads, reply)


def judge_staged(call: Call, project: Project, reply: Reply) -> None:
    """A commit that git is about to make."""
    _Gate(call, project, _BY_GIT).commit(staged, reply)


def refuse(call: Call, project: Project, why: str, advice: str, reply: Reply) -> None:
    """A push whose content cannot be worked out, where there is a push gate."""

    def loads(tx: Transaction, checkout: Checkout) -> list[Outgoing]:
        raise UnforeseeableError(why, advice)

    _Gate(call, project, "unseen").push(loads, reply)


def after_commit(tx: Transaction, checkout: Checkout) -> list[str]:
    """What to say if it holds more than was approved, or lacks the record of that approval."""
    state = tx.state
    is_approved = any(
        pushable(state, name) for name in state["checkpoints"] if gated(state["workflow"], "push", name)
    )
    if not (is_approved or (state["records"] and not state["session"])):
        return []  # it is work in progress, which needs no server
    load = outgoing_of(checkout.tree, state["origin"], Update("", "", None, checkout.tree.head))
    found = of_push(tx, checkout, load)
    if beyond := beyond_approval(tx, checkout, load, found):
        return [beyond]
    return [f"phasegate: {found.refusal[1]}"] if found.refusal and found.refusal[0] == _NO_RECORD else []


def _folder_of(call: Call, step: Step) -> str:
    return git_command(step)[2] or step.cwd or call.cwd


def _is_yet_to_be_made(folder: str, earlier: list[Step]) -> bool:
    return not os.path.isdir(folder) and any(
        git_command(each)[0] in ("clone", "worktree") for each in earlier
    )


def _committed(steps: list[Step], tree: Tree) -> Manifest:
    if not commits.is_here(tree, steps[-1]) and git_command(steps[-1])[2]:
        return commits.submodules_committed(tree, steps)
    return commits.committed(tree, steps[:-1], steps[-1]) | commits.submodules_to_move(tree, steps[:-1])


def _before_a_push(
    call: Call, project: Project, script: Script, steps: list[Step], at: int, reply: Reply
) -> None:
    """Where git's own hook will hear of it, only a plain push is judged now, to give the better message."""
    step = steps[at]
    folder = _folder_of(call, step)
    is_here = head.git_top(os.path.realpath(folder)) == head.git_top(project.root)
    is_live = hooks.is_live(project.root, "pre-push") and not script.is_unmarked
    is_live = is_live and (is_here or bool(hooks.GitHooks(folder).way("pre-push")))
    is_checked_again = is_live and not (skips_git_hooks(script, step) or pushes.hookless_push(step))
    this_push = fingerprint([(now := head.read(project.root)) and now.commit, step.argv])
    was_too_slow = project.home.cache.get(_JUDGING) == this_push

    def loads(tx: Transaction, checkout: Checkout) -> list[Outgoing]:
        tree = checkout.tree
        inner = None if is_here else commits.submodule_of(tree, step)
        if not (is_here or inner) or (is_checked_again and was_too_slow):
            return []
        try:
            if not pushes.is_push(step):
                advice = SKIPS_HOOK if is_live else NO_HOOK
                raise UnforeseeableError(pushes.hidden_push(script, step), advice)
            if _is_yet_to_be_made(folder, steps[:at]):
                raise UnforeseeableError(_NO_FOLDER, ALONE)
            pusher = tree.every_submodule()[inner] if inner else tree
            updates = pushes.updates(pusher, steps, at, is_checked_again)
        except UnforeseeableError:
            if is_checked_again:
                return []
            raise
        if inner:
            return [outgoing_of_submodule(tree, tx.state, inner, each) for each in updates]
        return [outgoing_of(tree, tx.state["origin"], each) for each in updates]

    is_noted = is_checked_again and LIFETIME.deadline and not was_too_slow
    with project.home.cache.noting(_JUDGING, this_push) if is_noted else nullcontext():
        _Gate(call, project, f"{at + 1}", is_checked_again).push(loads, reply)


class _Gate:
    """A project's, for one commit or push. `place` tells that from the others of its call."""

    def __init__(self, call: Call, project: Project, place: str, is_checked_again: bool = False) -> None:
        self.call, self.project, self.is_checked_again = call, project, is_checked_again
        self.delivery = call.delivery and f"{call.delivery} {place}"
        self.is_by_git = place == _BY_GIT

    def commit(self, find: Callable[[Tree], Manifest], reply: Reply) -> None:
        def work(tx: Transaction, checkout: Checkout) -> Answer:
            is_at_stake = checkout.tree.top and may_stop_a_commit(tx, checkout)
            ruling = of_commit(tx, checkout, find(checkout.tree)) if is_at_stake else None
            return self._logged(tx, checkout, [ruling] if ruling else [])

        self._answer(work, lambda workflow: bool(gated(workflow, "commit")), reply)

    def push(self, find: Loads, reply: Reply) -> None:
        def work(tx: Transaction, checkout: Checkout) -> Answer:
            try:
                is_judged = checkout.tree.top and judges_pushes(tx.state["workflow"]["source"])
                return self._of_push(tx, checkout, find(tx, checkout) if is_judged else [])
            except UnforeseeableError as error:
                return self._refused(tx, "unforeseeable", unforeseeable(*error.args))

        self._answer(work, lambda workflow: judges_pushes(workflow["source"]), reply)

    def _answer(self, work: Work[Answer], is_gated: Callable[[Workflow], bool], reply: Reply) -> None:
        call, project = self.call, self.project
        try:
            state, decisions, refusal = project.transact(work, offline=True)
            denied = [each["needs"] for each in decisions if each["needs"] and not each["allowed"]]
            # The denial has submitted the work, which may be all that it takes.
            if any(is_by_rule(state["checkpoints"][name]) or name in at_the_forge(state) for name in denied):
                state, decisions, refusal = project.transact(work)
        except (Error, OSError) as error:
            if is_gated(project.known_workflow()):
                fail_closed(project, error, reply)
            return
        if refusal and is_watching(state["workflow"]):
            reply.for_human.append(watched(refusal))
        elif refusal:
            reply.deny(refusal)
        for decision in decisions:
            tell(state, decision, reply, None if call.is_question else project)
        if call.is_question:
            return
        reply.for_human += passed_by_rule(project, state) if not self.is_by_git else []
        if is_auto(state):
            announce(call, project, state, reply)

    def _of_push(self, tx: Transaction, checkout: Checkout, loads: list[Outgoing]) -> Answer:
        tree, watches = checkout.tree, is_watching(tx.state["workflow"])
        found = [(load, of_push(tx, checkout, load)) for load in loads]
        rulings = [each.ruling for _, each in found if each.ruling]
        for load, each in found:
            if each.ruling and not (decision := each.ruling[0])["allowed"]:
                paths = decision["paths"]
                if taken := [path for path in paths if path in load.starts]:
                    return self._logged(tx, checkout, rulings, takes_away(taken))
                if not watches and is_all_litter(tx, checkout, load, decision):
                    return self._logged(tx, checkout, rulings, litter(paths))
                failing = {path: verdict for (path, _), verdict in (each.verdicts or {}).items()}
                if not watches and (causes := objections(failing, "")):
                    tx.notices += [f"phasegate: {cause}" for cause in causes if decision["why"] != "revoked"]
                elif not watches and tree.upstream and (ref := theirs_elsewhere(tree, load, paths)):
                    tx.notices.append(from_elsewhere(ref, tree.upstream))
                return self._logged(tx, checkout, rulings)
        for load, each in found:
            if ours := guard.protected(path for path in load.starts if not load.span.final[path]):
                return self._refused(tx, "takes_away", takes_away(ours))
            why, said = each.refusal or ("", "")
            if why == _NO_RECORD and (load.is_to_a_trunk or watches):
                # No check of a branch follows, and the record still can.
                tx.notices.append(f"phasegate: {said}")
            elif self.is_checked_again and OUT_OF_HOOK_TIME in said:
                return tx.state, [], None  # git's own hook has the time to search it all
            elif why:
                return self._refused(tx, why, f"BLOCKED: {said}" if why == _NO_RECORD else said)
        return self._logged(tx, checkout, rulings)

    def _logged(
        self, tx: Transaction, checkout: Checkout, rulings: list[Ruling], refusal: str | None = None
    ) -> Answer:
        """A `refusal` stands in place of the gate's own words."""
        decisions = [decision for decision, _ in rulings]
        denied = [each for each in decisions if not each["allowed"]]
        if self.call.is_question:
            return tx.state, [] if refusal else decisions, refusal
        if not denied or is_watching(tx.state["workflow"]):
            rulings = self._unlogged(tx, checkout.home.local, rulings)
        for number, ruling in enumerate(rulings):
            tx.add_answer(ruling, self.call.actor, self.delivery and f"{self.delivery} {number}")
        if refusal or not denied:
            return tx.state, [] if refusal else decisions, refusal
        unready = submit_at_gate(tx, checkout, denied[0])
        return {**for_display(checkout, tx.state), "unready": unready}, decisions, None

    def _unlogged(self, tx: Transaction, local: LocalState, rulings: list[Ruling]) -> list[Ruling]:
        """Of rulings that let a push or a commit pass, those to be logged: git does not repeat the call's own."""
        passed = local.get(_PASSED) or []
        marks = [
            fingerprint([tx.state["log"], decision["action"], decision["allowed"], facts["carried"]])[:16]
            for decision, facts in rulings
        ]
        left = [mark for mark in passed if mark not in marks] + ([] if self.is_by_git else marks)
        if left != passed:
            tx.afterwards.append(lambda: local.put(_PASSED, left[-_MOST_PASSED:]))
        if not self.is_by_git:
            return rulings
        return [ruling for ruling, mark in zip(rulings, marks, strict=True) if mark not in passed]

    def _refused(self, tx: Transaction, why: str, message: str) -> Answer:
        data = {"request": "push", "checkpoint": None, "why": why, "message": message}
        if not (is_watching(tx.state["workflow"]) or self.call.is_question):
            delivery = self.delivery and digest(f"{self.delivery} {message}")[:32]
            tx.add(REFUSED, data, self.call.actor, delivery)
        return tx.state, [], message
