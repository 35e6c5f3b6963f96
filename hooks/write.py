"""A write: judging the files that a call is about to change, by whatever tool, and following it up."""

from __future__ import annotations

import os
from functools import partial

from phasegate.events.errors import Error
from phasegate.hooks import checks, guard, notes, projects
from phasegate.hooks.call import Call, Reply
from phasegate.hooks.changes import Change
from phasegate.hooks.replies import announce, announce_asks, fail_closed, tell
from phasegate.statemachine import disk, gating, refresh, system
from phasegate.statemachine.asks import rules, trees
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.checks.rules import named
from phasegate.statemachine.gate import UNANSWERED, gate, matches
from phasegate.statemachine.git import litter
from phasegate.statemachine.mistaber.drop_in import sessionless_state
from phasegate.statemachine.patterns import RECORDS, is_work
from phasegate.statemachine.project import Project
from phasegate.statemachine.sessions import auto, continuing, drafts, messages
from phasegate.statemachine.shapes import Findings, GateDecision, Ruling, State, Workflow
from phasegate.statemachine.state import ask_id, is_auto, is_watching, may_begin_with, startable
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import chats, notify
from phasegate.statemachine.submissions.drift import take_in_written


def before(call: Call, projects: projects.Projects, reply: Reply) -> None:
    judge(call, call.changes, projects, reply)


def after(call: Call, projects: projects.Projects, reply: Reply) -> None:
    """Writing a plan begins a session. An edit of the session file is a request, and is answered at once."""
    for project, files in projects.sort(call.changes).items():
        if not project:
            continue
        workflow = project.known_workflow()
        notes.write_ends(call, project.home)
        if any(path.lower() in workflow["own"] for path in files) or may_begin_with(workflow, list(files)):
            state = project.transact(_advanced)
            if paths := [path for path in chats.drafts_of(project.home, state, call.whose) if path in files]:
                reply.for_agent.append(f"phasegate: {messages.draft_for_agent(state, paths)}")
            announce(call, project, state, reply)
    check_written(call.changes, projects, reply)


def check_written(changes: list[Change], projects: projects.Projects, reply: Reply) -> None:
    for project, files in projects.sort(changes).items():
        if project and named(project.known_workflow(), files):
            checks.after_write(project, files, reply)


def judge(
    call: Call, changes: list[Change], projects: projects.Projects, reply: Reply, is_sure: bool = True
) -> None:
    """`is_sure` says that nothing else in the call touches these files, so that their content can be checked."""
    changed = projects.sort(changes)
    guard.judge(call, changed, projects, reply)
    guard.judge_git_hooks(call, changes, dict.fromkeys([*filter(None, changed), *projects.around()]), reply)
    for project, files in changed.items():
        if reply.denial:
            return
        if project:
            _judge_in_project(call, project, files, reply, is_sure)
        else:
            _judge_in_no_project(call, files, reply)


def _judge_in_project(
    call: Call, project: Project, files: dict[str, Change], reply: Reply, is_sure: bool
) -> None:
    found: Findings = {}
    deleted = [path for path, change in files.items() if change.deletes]
    written, drafted = [path for path in files if path not in deleted], list[str]()
    for path in written if call.is_plan_file else ():
        litter.note_plan_file(project.home, path)

    def work(tx: Transaction, checkout: Checkout) -> tuple[State, Ruling | None]:
        def ask() -> Ruling | None:
            return gating.of_write(tx, checkout, list(files), deleted, call.whose)

        ruling, unready, known = ask(), {}, len(tx.entries)
        if call.is_question:
            return tx.state, ruling
        if not chats.is_author(project.home, tx.state, call.whose) and _passes(ruling):
            drafted[:] = drafts.among(project.home, tx.state, files, call.whose)
        if drafted:
            drafts.set_apart(tx, checkout, [path for path in drafted if path in written], call.whose or "")
        if _passes(ruling) and tx.state["left_out"]:
            others = [[path for path in paths if path not in drafted] for paths in (written, deleted)]
            take_in_written(tx, checkout, *others)
        if (
            ruling
            and not _passes(ruling)
            and is_auto(tx.state)
            and ruling[0]["why"] not in ("drafting", *UNANSWERED)
        ):
            unready = submitter.submit(tx, checkout, ruling[0])
            if len(tx.entries) > known:  # something was submitted, so the reason may be another now
                ruling = ask() or ruling
        found.clear()
        if is_sure and _passes(ruling) and _is_checked(tx.state["workflow"], files):
            ruling = checks.before_write(checkout, tx.state, files, ruling, found)
        if not ruling:
            return tx.state, None
        tx.add_answer(ruling, call.actor, call.delivery)
        if ruling[0]["why"] in UNANSWERED and not is_watching(tx.state["workflow"]):
            _ask(call, tx, checkout, ruling[0])
        state = tx.state.copy()
        state["unready"] = unready
        if _may_be_gits_doing(state, ruling[0]["why"]):
            state = refresh.with_branch_state(checkout, state)
        if ruling[0]["why"] == "no_session" and project.home.has(RECORDS):
            state = continuing.with_hint(checkout, state)
        return state, ruling

    try:
        with auto.SharedSubmitter() as submitter:
            state, ruling = project.transact(work, offline=not call.is_question)
    except (Error, OSError) as error:
        if any(matches(project.known_workflow(), "write", files)):
            fail_closed(project, error, reply)
        if named(project.known_workflow(), files) and not reply.denial:
            reply.for_agent.append(f"phasegate could not check this write, so `submit` will. {error}")
        return  # ungated work goes on
    if found:
        checks.tell_findings(project, state, files, found, reply)
    if ruling and ruling[0]["why"] != "check":
        decision = ruling[0]
        tell(state, decision, reply, None if call.is_question else project, call.whose)
        if not (decision["allowed"] or call.is_question):
            (announce if is_auto(state) else announce_asks)(call, project, state, reply)
    if call.command and (
        paths := [path for path in drafted if path in written]
    ):  # a write hears of it afterwards
        reply.for_agent.append(f"phasegate: {messages.draft_for_agent(state, paths)}")
    elif not (drafted or reply.denial or call.is_question) and (ruling or is_work(state["workflow"], files)):
        reply.for_agent += _under_anothers_plan(call, project, state)
        notes.claim_work(call, project.home, state)


def _ask(call: Call, tx: Transaction, checkout: Checkout, denial: GateDecision) -> None:
    asked = rules.to_write(tx.state, denial)
    name = ask_id(asked["exact"])
    tx.afterwards.append(partial(chats.note_asker, checkout.home, name, call.whose))
    if denial["why"] == "unasked":
        trees.request(tx, {"action": "ask", "actor": call.actor, "checkpoint": name}, {"asked": asked})
        tx.afterwards.append(partial(notify.of_ask, checkout.home, tx.state, name))


def _under_anothers_plan(call: Call, project: Project, state: State) -> list[str]:
    """Said once, where the chat whose work this is has not gone away."""
    author, session = chats.author_of(project.home, state), state["session"]
    is_anothers = author and author["chat"] != call.whose and author["client"] not in (None, call.client)
    if not (author and session and is_anothers and system.is_running(author["client"])):
        return []
    return (
        [messages.joins(session)] if chats.is_news(project.home, ["joins", call.whose, session["id"]]) else []
    )


def _judge_in_no_project(call: Call, files: dict[str, Change], reply: Reply) -> None:
    """The drop-in write gate alone, with no session. Nothing is created."""
    start = call.project_dir or call.cwd
    tops = [start, os.path.realpath(start)]
    paths = [
        next(filter(None, (disk.relative(p, top) for top in tops)), p.replace(os.sep, "/")) for p in files
    ]
    state = sessionless_state()
    tell(state, gate(state, "write", paths, {}), reply)


def _passes(ruling: Ruling | None) -> bool:
    return not ruling or ruling[0]["allowed"]


def _may_be_gits_doing(state: State, why: str) -> bool:
    """Whether the way out of a denial may depend on the branch, or on a rebase or merge."""
    if why == "not_approved":
        return any(each["amendment"] for each in state["checkpoints"].values())
    return why == "stale" or (why == "no_session" and bool(state["shelf"]))


def _is_checked(workflow: Workflow, files: dict[str, Change]) -> bool:
    return any(files[path].content() is not None for own in named(workflow, files).values() for path in own)


def _advanced(tx: Transaction, checkout: Checkout) -> State:
    if is_auto(tx.state) and startable(tx.state):
        auto.advance(tx, checkout)
    return tx.state
