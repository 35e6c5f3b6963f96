"""What is said of the spine: a gate's answer, a request's refusal or outcome, and an agent's briefing."""

from __future__ import annotations

import re
from collections.abc import Collection

from phasegate.events.event import Event
from phasegate.statemachine import shelf
from phasegate.statemachine.asks import messages as ask_messages
from phasegate.statemachine.asks.rules import TRIGGERS, as_checkpoints
from phasegate.statemachine.breaches.messages import command_for, leave_alone, marks_for_agent, not_to_commit
from phasegate.statemachine.evidence.messages import objections
from phasegate.statemachine.forge import messages as forge_messages
from phasegate.statemachine.gate import UNANSWERED, matches, write_mark
from phasegate.statemachine.next_step import WAIT, next_for_human, next_sentence, next_step, unmet
from phasegate.statemachine.patterns import RECORDS
from phasegate.statemachine.reviewers import messages as reviewer_messages
from phasegate.statemachine.reviewers.messages import approve_command, unlisted_key, way_to_override
from phasegate.statemachine.sessions.messages import (
    NO_NAME_NEEDED,
    bad_name,
    draft_for_agent,
    name_is_fixed,
    only_resolving,
    other_work,
    parked_hint,
    resume_hint,
    small_hint,
    stays_open,
)
from phasegate.statemachine.shapes import GateDecision, Json, Request, State
from phasegate.statemachine.state import (
    APPROVED,
    UNLISTED,
    Refusal,
    all_approved,
    approved_manifest,
    ask_id,
    asks_of,
    awaited,
    covers_of,
    is_auto,
    is_by_rule,
    is_for_the_forge,
    is_forge_only,
    is_left_over,
    is_omitted,
    is_open,
    is_per_branch,
    is_stale,
    is_watching,
    lineage,
    marked,
    noted_approvals,
    obstacle,
    open_rejection,
    shut,
    write_needs,
)
from phasegate.statemachine.submissions.messages import (
    after_approval,
    approval_text,
    file_rows,
    rejection_text,
)
from phasegate.statemachine.text import AUDIENCE, counted, for_a_human, listed, one_line, to_use

# A gate's answer.

_MESSAGES = {
    "allowed": "Phase gate: {checkpoint} approved, write allowed",
    "no_session": "BLOCKED: {file_path} is behind the checkpoint {checkpoint}, and no session is open.",
    "not_approved": "BLOCKED: {file_path} needs the checkpoint {checkpoint} approved, and it is {status}.",
}


def verdict_text(state: State, answer: GateDecision) -> str:
    """Why a gate answered as it did."""
    action, paths, why = answer["action"], answer["paths"], answer["why"]
    if answer["allowed"] and why != "approved":
        return f"Phase gate: {action} of {listed(paths)} allowed ({why.replace('_', ' ')})"
    if why == "resolving":
        return only_resolving(state, one_line(paths[0]))
    if why in UNANSWERED:
        return f"BLOCKED: {one_line(paths[0])} is under {one_line(answer['rule'] or '')}, which needs a human's yes."
    if why == "drafting":
        return (
            f"BLOCKED: {one_line(paths[0])} is open only under another chat's plan, and not under your draft."
        )
    if why == "left_out":
        return not_to_commit([path for path in paths if path in state["left_out"]])
    if why == "revoked":
        return f"BLOCKED: this {action} carries {listed(paths)}, whose approval was revoked."
    if why == "breach":
        return f"BLOCKED: this commit carries {listed(paths)}, which changed while the write gate was shut."
    if action == "write":
        return _of_a_write(state, paths[0], answer["needs"] or "", why)
    if answer["allowed"]:
        return f"Phase gate: {answer['needs'] or ''} approved, {action} allowed"
    return f"BLOCKED: this {action} carries {_unapproved(state, answer)}."


def denial(state: State, answer: GateDecision, drafts: Collection[str] = ()) -> str:
    """A denial with all that the agent needs to go on."""
    lines = [verdict_text(state, answer), ""]
    if answer["why"] == "drafting":
        return "\n".join([*lines, f"phasegate: {draft_for_agent(state, drafts)}"])
    if answer["why"] in UNANSWERED and state["session"]:
        name = ask_id(write_mark(state["session"]["id"], answer["rule"] or ""))
        return ask_messages.refusal(state, name) if name in asks_of(state) else lines[0]
    if answer["action"] == "write" and answer["paths"][1:]:
        lines.append(f"Also gated: {listed(answer['paths'][1:])}.")
    if kept := _only_kept(state, answer):
        lines.append(kept)
    if answer["needs"] and (rejected := open_rejection(state, answer["needs"])):
        lines.append(rejection_text(answer["needs"], rejected))
    lines.append(leave_alone(state) if state["breaches"] else next_sentence(state, answer["needs"]))
    if answer["action"] == "write" and any(is_left_over(state, path) for path in answer["paths"]):
        lines.append(
            f"Only the human can throw away the abandoned session's files, with {command_for(state, 'undo')}."
        )
    if answer["why"] == "no_session":
        lines += filter(None, [resume_hint(state), small_hint(state), parked_hint(state)])
    is_under_way = kept or (is_auto(state) and state["session"])
    if answer["why"] in ("not_in_manifest", "revoked") and not is_under_way:
        lines += filter(None, [resume_hint(state)])
        if AUDIENCE.takes_terminal(state["workflow"]):
            way = AUDIENCE.way(state["workflow"], "quick -m WHY")
            lines.append(f"For a change outside the checkpoints, a human can {way}.")
        else:
            lines += filter(None, [small_hint(state)])
    return "\n".join(lines)


def watched(state: State, answer: GateDecision) -> str:
    """What the human is told of a denial that was let through."""
    if answer["why"] in UNANSWERED:
        why = "It needs your yes."
    elif needs := answer["needs"]:
        why = (state["session"] and unmet(state, lineage(state, needs))) or f"{needs} has not approved this."
    else:
        why = "It changed behind a shut gate."
    what = f"{answer['action']}: {listed(answer['paths'])}"
    return f"phasegate is only watching, and would have refused this {what}. {why}"


def _of_a_write(state: State, path: str, needs: str, why: str) -> str:
    """In the workflow's own words, if it has `messages`."""
    if why == "approved" and state["checkpoints"][needs]["skipped"]:
        return f"Phase gate: {needs} skipped, write allowed"
    status = "stale" if why == "stale" else state["checkpoints"][needs]["status"]
    key = {"approved": "allowed", "stale": "not_approved"}.get(why, why)
    template = state["workflow"]["source"].get("messages", {}).get(key) or _MESSAGES[key]
    values = {"file_path": one_line(path), "checkpoint": needs, "status": status}
    text = re.sub(r"\{(file_path|checkpoint|status)\}", lambda match: values[match[1]], template)
    return f"{text}\n\n{unmet(state, lineage(state, needs))}" if why == "stale" else text


def _unapproved(state: State, answer: GateDecision) -> str:
    """In a monorepo, some of the files may be under another gate than the first."""
    found = list(matches(state["workflow"], answer["action"], answer["paths"]))
    first = {path for path, _, needs in found if needs == answer["needs"]}
    others = [path for path, _, _ in found if path not in first]
    said = f"{listed([path for path in answer['paths'] if path not in others])}, not as approved at {answer['needs']}"
    return f"{said}. Nor is {listed(dict.fromkeys(others))} as approved" if others else said


def _only_kept(state: State, answer: GateDecision) -> str | None:
    """Where a commit or push is refused for a file whose approval is kept through an amendment."""
    if answer["why"] != "not_in_manifest":
        return None
    needs = answer["needs"] or ""
    for at, each in enumerate(shelf.open_and_parked(state)):
        if (names := awaited(each, needs)) and answer["paths"][0] in approved_manifest(each, needs):
            parked = each["session"] if at else None
            where = f" in the parked session {one_line(parked['target'])}" if parked else ""
            return (
                f"The approval of {needs}{where} is kept, but opens no gate until the change to {listed(names)} is"
                " approved or undone."
            )
    return None


# Why a request was refused, and what to do next.

CHANGED_WHILE_LOOKING = "The files changed while you looked. Review them again."
CHANGED_WHILE_SIGNING = "The files changed while you signed. Review them again."
_ARGUMENTS = {
    "accept": " --all",
    **dict.fromkeys(("reject", "override", "skip", "quick", "revoke"), " -m WHY"),
}
DECIDED_WHILE_SIGNING = "Something else was decided while you signed. Look again, and repeat the command."


def refusal_text(state: State, request: Request, refusal: Refusal) -> str:
    action, name, files = request["action"], request.get("checkpoint", ""), listed(refusal.paths)
    action = "approve" if action == "narrow" else action  # which is what was asked for
    if action in TRIGGERS:
        if refusal.why in ("wrong_status", "no_ask", "unchanged"):
            return ask_messages.not_waiting(state, name)
        action = "reject" if action == "deny" else "approve"
        state, request = as_checkpoints(state), {**request, "action": action}
    command, cannot = f"phasegate {action} {name}".rstrip(), f"Cannot {action} {name}".rstrip()
    if refusal.checkpoints:
        return reviewer_messages.refusal_text(state, request, refusal, command)
    workflow, is_human = state["workflow"], request["actor"]["kind"] == "human"
    in_terminal = request["actor"]["channel"] not in ("chat", "dialog")

    def then(toward: str | None = None) -> str:
        return next_for_human(state, toward, in_terminal) if is_human else next_sentence(state, toward)

    def way(words: str) -> str:
        return AUDIENCE.way(workflow, words, in_terminal)

    match refusal.why:
        case "channel" if action == "approve" and is_forge_only(workflow["source"]):
            return f"This workflow takes approvals only on the forge. {forge_messages.WAY}"
        case "channel":
            accepted, channel = " or ".join(state["workflow"]["approvals"]), request["actor"]["channel"]
            words = f"{action} {name}".rstrip() + _ARGUMENTS.get(action, "")
            other = AUDIENCE.command(workflow, words, in_terminal=True)
            hint = f" {to_use(other)[0].upper()}{to_use(other)[1:]}."
            if action == "revoke":
                hint = f" Run `{other}` in a terminal, which needs no key."
            elif other.startswith("phasegate") and not AUDIENCE.takes_terminal(workflow):
                hint = f" {then()}"
            if channel == UNLISTED:
                hint = f" {unlisted_key(state['workflow'])}"
            return f"This workflow accepts {action} through {accepted}, not {channel}.{hint}"
        case "human_only":
            if name and action == "approve":
                command = approve_command(state, name)
                if name not in asks_of(state) and next_step(state, name)["command"] != command:
                    return f"Only a human can approve. {next_sentence(state, name)}"
            else:
                command = AUDIENCE.command(workflow, f"{action} {name}".rstrip(), in_terminal=True)
            where = "" if command.startswith("/") else " in a terminal of their own"
            return f"Only a human can {action}. Ask them to {to_use(command)}{where}."
        case "system_only" if action == "adopt":
            return "A project never returns to drop-in mode."
        case "system_only":
            return f"`{action}` cannot be requested."
        case "no_session" if action in ("reopen", "abandon") and state.get("resumable"):
            said = "No session is open: this branch's has finished. To withdraw its approval"
            return f"{said}, {'' if is_human else 'a human can '}{way('revoke -m WHY')}."
        case "no_session" if is_auto(state):
            why = (
                "the last one has ended, and no work has begun since"
                if state["previous"]
                else "no work has begun"
            )
            return f"No session is open: {why}.{f' {then()}' if is_human else ''}"
        case "no_session":
            return "No session is open. Run `phasegate begin TARGET`."
        case "session_open" if state["session"]:
            target = listed([state["session"]["target"]])
            return f"The session {target} is still open. To close it, {way('finish')} or {way('abandon')}."
        case "no_reason":
            return f"`{action}` needs a reason. Give one {'with `-m WHY`' if in_terminal else 'after the command'}."
        case "wrong_status":
            step = then(name if obstacle(state, [name]) else None)
            return f"{cannot}: it is {state['checkpoints'][name]['status']}. {step}"
        case "out_of_order":
            before = state["workflow"]["checkpoints"][name]["before"]
            return f"{cannot}: {unmet(state, before)} {then(name)}"
        case "resubmitted":
            return f"{name} was submitted again while you looked. Review it again."
        case "changed" if is_auto(state):
            return f"{cannot}: {files} changed since it was submitted. {then(name)}"
        case "changed" if not (in_terminal and AUDIENCE.takes_terminal(workflow)):
            return f"{cannot}: {files} changed since it was submitted. {then(name)}"
        case "changed":
            return (
                f"{cannot}: {files} changed since it was submitted. Run `{command}` in a terminal to review it as"
                f" it now stands, or `phasegate submit {name}` again."
            )
        case "breach":
            return f"{cannot} with a breach open. {then() if is_human else leave_alone(state)}"
        case "evidence" if is_human:
            said = for_a_human(" ".join(objections(state, name)))
            return " ".join([f"{cannot}: {said}", *despite_evidence(state, name, in_terminal)])
        case "evidence":
            return f"{cannot}: {' '.join(objections(state, name))}"
        case "check":
            return f"{cannot}: not every check has passed on {files}."
        case "unfinished":
            return f"{cannot}: {unmet(state, list(state['checkpoints']))} {then()}"
        case "uncommitted":
            return f"{cannot}: approved changes to {files} are uncommitted. {then()}"
        case "no_breach" if action == "undo":
            return f"Nothing to undo at {files}: it is no open breach, nor as an abandoned session left it."
        case "no_breach":
            return f"No open breach at {files}. `phasegate status` lists them."
        case "no_leaving_out":
            return f"{cannot}: files can be left out only under `outside_changes: review`."
        case "not_listed":
            return f"{cannot}: its submission does not list {files}, so that cannot be left out."
        case "nothing_left":
            return f"{cannot}: that leaves out every file. Reject it instead."
        case "committed":
            return (
                f"{cannot} without {files}: a commit holds it, which a push would send, or another file links to it."
                " Reject, and have the agent take it out."
            )
        case "no_file":
            covers = listed(covers_of(state, name))
            return f"{cannot}: no file matches {covers}. Write it first{other_work(state, name)}."
        case "bad_name":
            return bad_name(request.get("name", ""))
        case "no_place_for_a_name":
            return NO_NAME_NEEDED
        case "name_fixed":
            return name_is_fixed(state)
        case "not_omissible":
            return f"Only phasegate skips {name} as untouched, if it has `skip: untouched` and is under no review."
        case "touched":
            return f"{name} is not untouched: {files} changed."
        case "not_skippable":
            said = f"{cannot}: the workflow does not give it `skip: human`."
            return f"{said} A human can {way(f'override {name} -m WHY')}."
        case "nothing_to_revoke":
            said = "No approval of this branch's work stands. For another, give its id from `phasegate approvals`."
            yeses = [each for each, ask in asks_of(state).items() if ask["checkpoint"]["approval"]]
            return "\n".join(
                [said, *(f"To take back the yes to {each}, {way(f'reject {each}')}." for each in yeses)]
            )
        case "no_branch":
            return "Work is resumed on a branch, and none is checked out. Make one with `git switch -c NAME`."
        case "not_resumable":
            return (
                "This branch has no finished session to resume: there is none, or it is merged, or its plan has"
                " changed or was revoked. Begin a new piece of work."
            )
        case "unadopted":
            return "phasegate.yaml is not in force. Have its approvers run `phasegate adopt`, or name other files."
        case "no_change":
            return "Nothing to approve: no gated file has changed."
    return f"{cannot}: {refusal.why.replace('_', ' ')}."


def despite_evidence(state: State, name: str, in_terminal: bool = False) -> list[str]:
    """For the human: the way out where tests or checks fail for a reason that is not this work's."""
    way = way_to_override(state, name, in_terminal)
    return [f"If that is no fault of this work, {way} to approve it as it is."] if way else []


def refused(refusal: Json, events: list[Event]) -> str:
    """A refusal, with what took effect before it."""
    signed = sum("signature" in event["data"] for event in events)
    before = f" Before that, {counted(signed, 'signed step')} took effect." if signed else ""
    return f"{refusal['message']}{before}"


# What a request did.


def done(
    request: Request, state: State, events: list[Event], files: list[Json], commits_record: bool, later: str
) -> str:
    """`files` are those of an override, with their sizes. `later` is what became of the later checkpoints."""
    action, name = request["action"], request.get("checkpoint", "")
    opening = "opens no write gate yet" if shut(state) == write_needs(state) else "opens its write gate"
    latest = next(reversed(state["records"]), "")
    record = (
        f"Its record is to be committed with the work: {RECORDS}/{latest}.jsonl" if commits_record else ""
    )
    steps = f" {said}" if all_approved(state) and (said := stays_open(state, in_terminal=True)) else ""
    table = "".join(f"{row}\n" for row in file_rows(files))
    accepted = [event["data"]["path"] for event in events if event["type"] == "breach.accepted"]
    acceptance = f"Accepted {counted(len(accepted), 'changed file')}: {listed(accepted, 20)}."
    return {
        "begin": f"Began {one_line(request.get('target', ''))}.",
        "resume": "Resumed the session. Only what changes will be reviewed.",
        "start": f"Started {name}.{later}",
        "approve": f"Approved {name}.{later}{steps}\n{record}",
        "override": f"Approved {name} by override, which stays flagged.{later}{steps}\n{table}{record}",
        "skip": f"Skipped {name}. That {opening}, and lets nothing be pushed.{later}",
        "quick": f"Approved {counted(len(files), 'file')} outside the checkpoints, as an override.\n{table}{record}",
        "reject": f"Rejected {name}. The agent is shown why.",
        "reopen": f"Reopened {name}.{later}",
        "finish": "Finished the session." if events else "The session had finished by itself.",
        "adopt": "Adopted the workflow." if events else "This workflow is in force.",
        "accept": acceptance if accepted else "No breach is open.",
    }.get(action, f"Done: {action}.").rstrip("\n")


def submitted(request: Request, state: State, notice: str) -> str:
    name = request["checkpoint"]
    fixed = state["checkpoints"][name]["submission"]
    files = listed(fixed["manifest"] if fixed else []) or "no covered file changed"
    said = f"Submitted {name}: {files}.\n{notice}"
    if request["actor"]["kind"] != "agent":
        return said
    if is_for_the_forge(state["workflow"], name):
        return f"Submitted {name}: {files}.\n{next_sentence(state, name)}"
    if is_auto(state):
        return f"{said}\nNext: end your turn, so that the human can answer."
    return f"{said}\nNext: run `{WAIT.format(checkpoint=name)}`. If it times out, end your turn."


def abandoned(earlier: State, state: State, pushed: list[str], in_terminal: bool = False) -> str:
    """What was withdrawn, and how to be rid of what is left."""
    lines = ["Abandoned the session. None of your files was changed."]
    for name, checkpoint in earlier["checkpoints"].items():
        if checkpoint["status"] == APPROVED:
            files = listed(approved_manifest(earlier, name)) or "no files"
            lines.append(f"Withdrawn: the approval of {name} ({files}).")
    if pushed:
        lines.append(
            f"Already pushed: {listed(pushed)}. That stays on the remote, but no longer counts as approved: pushing"
            " it again needs a new approval, and so does `verify --base` once the changed record is committed."
        )
    if leftovers := state["leftovers"]:
        lines.append(
            f"It leaves these files uncommitted: {listed(leftovers['files'])}. Until the next session begins, a"
            f" human can throw them away with {command_for(state, 'undo', in_terminal)}, which keeps a copy."
        )
    return "\n".join(lines)


def effect_on_later(earlier: State, state: State, name: str, events: list[Event]) -> str:
    """What a request did to the checkpoints after this one. Each sentence has a space before it."""
    resets = [event["data"]["checkpoint"] for event in events if event["type"] == "checkpoint.reset"]
    omitted = [
        each
        for each, now in state["checkpoints"].items()
        if is_omitted(now) and each in earlier["checkpoints"] and not is_omitted(earlier["checkpoints"][each])
    ]
    said = f" Reset: {listed(resets)}." if resets else after_approval(earlier, state, name)
    return f"{said} Skipped as untouched: {listed(omitted)}." if omitted else said


# What an agent is told as its conversation starts.

_BY_STEPS = (
    "To have a long plan reviewed step by step, give each step a checkbox, and tick it once it is done."
)
WATCHING = "Watch mode is on: what a shut gate would refuse goes through, and is logged."


def briefing(state: State, difference: str | None) -> str:
    """`difference` is how the workflow file differs from the workflow in force."""
    session = state["session"]
    lines = ["phasegate gates this project: work goes through checkpoints that only a human can approve."]
    lines.append(f"Target: {one_line(session['target'])}" if session else "No session is open.")
    for name in state["checkpoints"]:
        covers = covers_of(state, name)
        lines.append(checkpoint_line(state, name) + (f"; covers {listed(covers)}" if covers else ""))
        if rejected := open_rejection(state, name):
            lines.append(rejection_text(name, rejected))
        if session and (noted := noted_approvals(state).get(name)):
            lines.append(approval_text(name, noted))
    for gate in state["workflow"]["gates"]:
        if not is_open(state, gate):
            patterns = listed([pattern["text"] for pattern in gate["patterns"]])
            lines.append(f"Shut until {gate['needs']} is approved: {gate['action']} {patterns}")
    for gate in (each for each in state["workflow"]["gates"] if each.get("ask")):
        patterns = listed([pattern["text"] for pattern in gate["patterns"]], 10)
        lines.append(f"The first write under each of these asks the human: {patterns}")
    for each in state["workflow"].get("runs", ()):
        lines.append(f"To run {listed(each['entries'], 10)} takes {ask_messages.gate_line(each)}.")
    if any(each["ask"] for each in state["workflow"].get("runs", ())):
        lines.append("To ask for that yes, just run the command: it is held back, and the human is shown it.")
    lines += filter(None, [resume_hint(state), parked_hint(state)])
    if marked(state):
        lines.append(marks_for_agent(marked(state)))
    if is_watching(state["workflow"]):
        lines.append(WATCHING)
    if is_auto(state):
        lines.append(_no_commands(state))
    if state["breaches"]:
        lines.append(leave_alone(state))
    if difference:
        lines.append(difference)
    return "\n".join([*lines, next_sentence(state)])


def checkpoint_line(state: State, name: str) -> str:
    checkpoint = state["checkpoints"][name]
    line = f"- {name}: {'skipped' if checkpoint['skipped'] else checkpoint['status']}"
    if names := awaited(state, name):
        line += f" (kept until {listed(names)} is approved again)"
    elif is_stale(state, name):
        line += " (stale)"
    if checkpoint["overrides"]:
        line += " (overridden)"
    if is_by_rule(checkpoint):
        line += " (by its rule)"
    return line


def _no_commands(state: State) -> str:
    planned = AUDIENCE.has_chat and not AUDIENCE.is_read_only and state["workflow"]["source"].get("plan_mode")
    but = "" if AUDIENCE.shows_exit_codes else " but `phasegate run -- COMMAND`, for the tests"
    telling = ", and tells the human."
    if not AUDIENCE.has_chat:
        telling = (
            ". Then ask the human to run `phasegate approve` in a terminal, and to say when you may go on."
        )
    said = [
        f"You need no phasegate command{but}: ending your turn submits what is ready{telling}",
        planned and f"A plan that the human accepts in plan mode is saved for you, and approves {planned}.",
        is_per_branch(state["workflow"]) and _BY_STEPS,
        not state["session"] and small_hint(state),
        "Work that changes no file needs no checkpoint.",
    ]
    return " ".join(each for each in said if each)
