"""A state as `status --json` and `replay --json` show it."""

from __future__ import annotations

import os
import time

from phasegate.statemachine import disk, next_step, refresh, shelf
from phasegate.statemachine.asks.messages import is_a_write, subject
from phasegate.statemachine.asks.rules import as_checkpoints, standing_yeses
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.evidence.rules import summaries
from phasegate.statemachine.git import head
from phasegate.statemachine.home import is_initialised
from phasegate.statemachine.project import Project, workflow_difference
from phasegate.statemachine.projects import roots_above
from phasegate.statemachine.reviewers.messages import approve_command, proposed, who_is_awaited
from phasegate.statemachine.reviewers.rules import endorsements, panel_of, panels
from phasegate.statemachine.sessions import auto, beginning, continuing, naming
from phasegate.statemachine.sessions.messages import why_lapsed
from phasegate.statemachine.shapes import Answer, Endorsement, Json, Loan, Review, State
from phasegate.statemachine.state import (
    APPROVED,
    LAPSES,
    asks_of,
    awaited,
    is_auto,
    is_by_rule,
    is_open,
    is_per_branch,
    is_returnable,
    is_stale,
    is_watching,
    keeps_later,
    lapse_in,
    marked,
    noted_approvals,
    open_rejection,
    reviews_outside,
    waiting_asks,
)
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import comments
from phasegate.statemachine.submissions.messages import NO_PATHS
from phasegate.statemachine.text import AUDIENCE


def current_status(project: Project) -> Json:
    """Where the work stands, with staleness, freshness and breaches checked against the files."""
    state = project.transact(_refreshed)
    if project.root not in roots_above(project.root):
        project.notices.append(
            "This folder has a log, but is no longer a project. `phasegate init` gates it again."
        )
    difference = workflow_difference(project, state)
    notices = [*project.notices, *filter(None, [difference])]
    found = status_of(comments.with_quotes(project, state), project.root)
    found |= {"workflow_differs": bool(difference), "notices": notices}
    twins = head.in_every_tree(project.root).values() if is_per_branch(state["workflow"]) else ()
    if others := [tree_at(root) for root in twins if root != project.root and is_initialised(root)]:
        found["trees"] = others
    return found


def status_of(state: State, root: str | None = None) -> Json:
    """With the project's `root`, the next command also works from the folder that we are in."""
    gates = [
        {
            "action": gate["action"],
            "patterns": [pattern["text"] for pattern in gate["patterns"]],
            "needs": gate["needs"],
            "open": is_open(state, gate),
            **({"ask": True} if gate.get("ask") else {}),
        }
        for gate in state["workflow"]["gates"]
    ]
    kept = {path: copy["kept"] for path, copy in state["copies"].items()}
    noted = {name: _review(each) for name, each in noted_approvals(state).items()}
    return {
        "log": state["log"],
        "session": state["session"],
        "previous": state["previous"],
        **({"parked": _parked(state)} if is_per_branch(state["workflow"]) or state["shelf"] else {}),
        **({"resumable": state["resumable"]} if "resumable" in state else {}),
        **({"to_resume": AUDIENCE.command(state["workflow"], "resume", True)} if "earlier" in state else {}),
        **({"steps_left": state["steps"]} if state.get("steps") else {}),
        "checkpoints": {name: _checkpoint(state, name) for name in state["checkpoints"]},
        **({"approval_notes": noted} if noted else {}),
        "gates": gates,
        **({"run_gates": state["workflow"]["runs"]} if "runs" in state["workflow"] else {}),
        "asks": [_ask(state, name) for name in waiting_asks(state)],
        **({"allowed": allowed} if (allowed := _allowed(state)) else {}),
        "mode": "watch" if is_watching(state["workflow"]) else "enforce",
        "breaches": [
            {**each, "kept": kept.get(path), "undoable": is_returnable(state, path)}
            for path, each in state["breaches"].items()
        ],
        **_outside(state),
        **({"proposal": proposal} if (proposal := _proposal(state)) else {}),
        "next": _from_here(_step_to_ask(state) or next_step.next_step(state), root),
        "head": state["head"],
    }


def word_for(state: State, name: str) -> str:
    """A checkpoint's status, or stale, borrowed or skipped."""
    checkpoint = state["checkpoints"][name]
    if is_stale(state, name):
        return "stale"
    if checkpoint.get("borrowed"):
        return "borrowed"
    return "skipped" if checkpoint["skipped"] else checkpoint["status"]


def quorum_of(state: State, name: str) -> Json | None:
    """Who has endorsed, and who is awaited. None where any one human may approve.

    Once it is approved, `endorsed` has the last answer too.
    """
    if not (panel := panel_of(state["workflow"], name)):
        return None
    checkpoint = state["checkpoints"][name]
    given: list[Endorsement | Review] = [*endorsements(state, name)]
    if approval := checkpoint["approval"]:
        given = [*approval.get("endorsements", []), approval]
    answers: list[Answer] = [{"by": each["by"], "login": each.get("login")} for each in given]
    is_open = checkpoint["status"] != APPROVED
    return {
        "needed": panel.needed,
        "approvers": list(panel.people),
        "endorsed": [
            {
                "by": panel.who(answer) or answer["by"]["name"],
                "channel": answer["by"]["channel"],
                "login": answer["login"],
                "time": each["time"],
                "reason": each["reason"],
            }
            for answer, each in zip(answers, given, strict=True)
        ],
        "missing": panel.missing(answers) if is_open else 0,
        "awaited": panel.awaited(answers) if is_open else [],
        "summary": who_is_awaited(panel, answers) if is_open else None,
    }


def tree_at(root: str) -> Json:
    branch = head.branch(root)
    return {"path": root, "branch": branch and branch.name}


def _refreshed(tx: Transaction, checkout: Checkout) -> State:
    if tx.state["shelf"] or (is_auto(tx.state) and beginning.may_start(checkout.tree, tx.state)):
        state = auto.catch_up(tx, checkout)
    else:
        state = refresh.refresh(tx, checkout)
    tx.notices += naming.misplaced(checkout.tree, state).values()
    return state if state["session"] else continuing.with_hint(checkout, state)


def _checkpoint(state: State, name: str) -> Json:
    checkpoint = state["checkpoints"][name]
    submission, awaits = checkpoint["submission"], awaited(state, name)
    flags = submission.get("look_first", []) if submission else []
    may_be_skipped = checkpoint["skipped"] or "skip" in state["workflow"]["source"]["checkpoints"][name]
    return {
        "status": checkpoint["status"],
        "stale": is_stale(state, name),
        "changed": [path for path in checkpoint["drift"] if path not in LAPSES],
        "evidence": summaries(state, name),
        "submission": submission and submission["hash"],
        "manifest": submission and submission["manifest"],
        "look_first": [each for each in flags if each["kind"] != NO_PATHS],
        "approval": _review(checkpoint["approval"]),
        "rejection": _review(open_rejection(state, name)),
        "overridden": bool(checkpoint["overrides"]),
        **({"by_rule": True} if is_by_rule(checkpoint) else {}),
        **({"skipped": checkpoint["skipped"]} if may_be_skipped else {}),
        **({"awaits": awaits} if awaits or keeps_later(state["workflow"]) else {}),
        **({"quorum": quorum} if (quorum := quorum_of(state, name)) else {}),
        **({"borrowed": _loan(loan, checkpoint["drift"])} if (loan := checkpoint.get("borrowed")) else {}),
    }


def _ask(state: State, name: str) -> Json:
    seen = as_checkpoints(state)
    fixed, quorum = seen["checkpoints"][name]["submission"], quorum_of(seen, name)
    shown = {
        key: value
        for key, value in state["asks"][name]["asked"].items()
        if key not in ("mark", "tree", "exact")
    }
    return {
        "id": name,
        **shown,
        "submission": fixed and fixed["hash"],
        **({"quorum": quorum} if quorum else {}),
    }


def _allowed(state: State) -> list[Json]:
    return [
        {
            "id": name,
            "action": each["asked"]["action"],
            "command": each["asked"]["command"],
            "always": each["always"],
            "until": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(each["until"])),
        }
        for name, each in asks_of(state).items()
        if name in standing_yeses(state, time.time())
    ]


def _step_to_ask(state: State) -> Json | None:
    for name in waiting_asks(state):
        why = f"the agent asks for {subject(state['asks'][name]['asked'])}"
        return {"command": approve_command(as_checkpoints(state), name), "why": why, "who": "human"}
    for ask in (state["asks"][name] for name in standing_yeses(state, time.time())):
        if not (ask["always"] or is_a_write(ask["asked"])):
            step = next_step.next_step(state)
            return {**step, "implied": f"run {subject(ask['asked'])} again, which is now allowed"}
    return None


def _loan(loan: Loan, drift: list[str]) -> Json:
    lapse = lapse_in(drift)
    return {"log": loan["log"], "session": loan["session"], "lapsed": lapse and why_lapsed(lapse)}


def _outside(state: State) -> Json:
    if not (reviews_outside(state["workflow"]) or state["outside"] or state["left_out"]):
        return {}
    marks = [{"path": path, "background": mark["background"]} for path, mark in marked(state).items()]
    return {"outside": marks, "left_out": list(state["left_out"])}


def _parked(state: State) -> list[Json]:
    return [
        {
            **each["session"],
            "since": each["time"],
            "checkpoints": {name: checkpoint["status"] for name, checkpoint in each["checkpoints"].items()},
        }
        for each in shelf.parked(state).values()
    ]


def _review(review: Review | None) -> Json | None:
    if not review:
        return None
    by = {"by": review["by"]["name"], "channel": review["by"]["channel"]}
    by |= {"via": review["by"]["via"]} if "via" in review["by"] else {}
    return {**by, "time": review["time"], "reason": review["reason"], "comments": review["comments"]}


def _from_here(step: Json, root: str | None) -> Json:
    below = root and disk.relative(os.path.realpath(os.getcwd()), root)
    if not below or not step["command"].startswith(("git ", "phasegate run ")):
        return step
    return {**step, "command": f"cd {'/'.join('..' for _ in below.split('/'))} && {step['command']}"}


def _proposal(state: State) -> Json | None:
    """The changed workflow that some of the approvers have adopted, if there is one."""
    if not (proposal := state.get("proposal")):
        return None
    given, asked = proposal["answers"], panels(state["workflow"])
    return {
        "endorsed": list(dict.fromkeys(name for each in asked for name in each.counted(given))),
        "awaited": list(dict.fromkeys(name for each in asked for name in each.awaited(given))),
        "summary": f"A changed workflow is endorsed. {proposed(state)}",
    }
