"""What to tell people: the next step, and why a gate answered as it did."""

from __future__ import annotations

import re

from statemachine.model.state import is_left_over, is_undoable, lineage, obstacle
from statemachine.rules import evidence
from statemachine.wording.text import listed, one_line, quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from statemachine.model.shapes import Answer, Json, State, Verdict

_MESSAGES = {
    "allowed": "Phase gate: {checkpoint} approved, write allowed",
    "no_session": "BLOCKED: {file_path} is behind the checkpoint {checkpoint}, and no session is open.",
    "not_approved": "BLOCKED: {file_path} needs the checkpoint {checkpoint} approved, and it is {status}.",
}
WAIT = "phasegate wait {checkpoint} --timeout 90"
"""The skill teaches the same. It is under the time after which hosts put a command in the background."""
MOST_NAMED = 12


def next_step(state: State, toward: str | None = None) -> Json:
    """The one command to run next, who runs it and why: for the session, or on the way to one checkpoint."""
    if state["breaches"]:
        why = "keep what changed behind a shut gate, unless it is to be put back"
        return _step("phasegate accept --all", why, who="human")
    if not state["session"]:
        return _step("phasegate begin TARGET", "open a session, named for the piece of work")
    name = (toward and obstacle(state, lineage(state, toward))) or obstacle(state, list(state["checkpoints"]))
    if not name:
        return _ending(state, state["session"]["target"])
    checkpoint = state["checkpoints"][name]
    if checkpoint["status"] == "not_started":
        return _step(f"phasegate start {name}", f"start work on {name}")
    for key, spec in state["workflow"]["checkpoints"][name]["evidence"].items():
        runs, content = checkpoint["runs"].get(key, []), checkpoint["content"]
        if evidence.objection(key, spec, runs, content):
            run = evidence.standing(runs, content)
            failing = run and run["verdict"] == "fail" and evidence.is_fresh(run, content)
            why = f"once what fails in {key} is fixed" if failing else f"{name} needs a fresh pass of {key}"
            return _step(evidence.rerun(spec, run), why)
    if checkpoint["drift"]:
        return _step(
            f"phasegate submit {name}", f"{listed(checkpoint['drift'])} changed since it was submitted"
        )
    if checkpoint["status"] == "in_progress":
        return _step(f"phasegate submit {name}", f"once {name} is ready for review")
    in_chat = state["workflow"]["approvals"] == ["chat"]
    command = f"/phasegate:approve {name}" if in_chat else f"phasegate approve {name}"
    return _step(command, f"{name} is waiting for review", who="human")


def _ending(state: State, target: str) -> Json:
    if not (files := state.get("to_commit")):
        return _step("phasegate finish", "close the session, once its work is done and committed")
    paths = [path for path in files if files[path]]
    if len(paths) > MOST_NAMED:
        paths = list({path.partition("/")[0]: 0 for path in paths})
    words = [quoted(path if path[0] not in "-:" else f"./{path}") for path in paths]
    adding = f"git add {' '.join(words)} && " if paths else ""
    subject = " ".join(target.split())[:72]
    return _step(f"{adding}git commit -m {quoted(subject)}", "commit the approved work with its record")


def next_sentence(state: State, toward: str | None = None) -> str:
    step = next_step(state, toward)
    who = "stop, and ask a human to run" if step["who"] == "human" else "run"
    return f"Next: {who} `{step['command']}` ({step['why']})."


def invitation(state: State, name: str, excerpt: str | None = None) -> str:
    """What a human can type to answer a submission, and a warning if it has nothing new.

    An `excerpt` is that warning with the files' text.
    """
    from statemachine.facts.earlier import recorded  # noqa: PLC0415 - needed once for each submission

    ways = f"run `phasegate approve {name}` or `phasegate review` in a terminal"
    if "chat" in state["workflow"]["approvals"]:
        ways = f"type /phasegate:approve {name} or /phasegate:reject {name} WHY here, or {ways}"
    warning = excerpt or recorded(state, name)
    between = f"\n{warning}\n" if warning else " "
    return f"phasegate: {name} is waiting for your review.{between}To answer, {ways}."


def verdict_text(state: State, answer: Answer) -> str:
    """The workflow's own words for an answer."""
    path, needs, why = one_line(answer["paths"][0]), answer["needs"] or "", answer["why"]
    files = listed(answer["paths"])
    if answer["allowed"] and why != "approved":
        return f"Phase gate: {answer['action']} of {files} allowed ({why.replace('_', ' ')})"
    if why == "breach":
        return f"BLOCKED: this commit carries {files}, which changed while the write gate was shut."
    if answer["action"] != "write":
        if answer["allowed"]:
            return f"Phase gate: {needs} approved, {answer['action']} allowed"
        return f"BLOCKED: this {answer['action']} carries {files}, not as approved at {needs}."
    status = "stale" if why == "stale" else state["checkpoints"][needs]["status"]
    key = {"approved": "allowed", "stale": "not_approved"}.get(why, why)
    template = state["workflow"]["source"].get("messages", {}).get(key) or _MESSAGES[key]
    values = {"file_path": path, "checkpoint": needs, "status": status}
    text = re.sub(r"\{(file_path|checkpoint|status)\}", lambda match: values[match[1]], template)
    return f"{text}\n\n{unmet(state, lineage(state, needs))}" if why == "stale" else text


def denial(state: State, answer: Answer) -> str:
    """A denial with all that the agent needs to go on."""
    lines = [verdict_text(state, answer), ""]
    if answer["action"] == "write" and answer["paths"][1:]:
        lines.append(f"Also gated: {listed(answer['paths'][1:])}.")
    if answer["needs"] and (rejected := open_rejection(state, answer["needs"])):
        lines.append(rejection_text(answer["needs"], rejected))
    lines.append(put_back(state) if state["breaches"] else next_sentence(state, answer["needs"]))
    if state["leftovers"] and answer["action"] == "write":
        own = listed(state["leftovers"]["files"])
        lines.append(
            f"Only the abandoned session's own files, as it left them, may go back to what is committed: {own}."
        )
    if answer["why"] == "not_in_manifest":
        lines.append("For a change outside the checkpoints, a human can run `phasegate quick -m WHY`.")
    return "\n".join(lines)


def lacking_records(paths: list[str], is_checked_out: bool) -> str:
    files = " ".join(map(quoted, paths))
    where = "From the project's root" if is_checked_out else "On the branch that is to be pushed"
    return (
        "the record of this work's approval is not committed, and without it `phasegate verify --base` fails."
        f" {where}, run `git add {files} && git commit -m 'Add the approval record' {files}`, and push after that."
    )


def unmet(state: State, names: list[str]) -> str | None:
    """Why these checkpoints do not all hold."""
    name = obstacle(state, names)
    if not name:
        return None
    checkpoint = state["checkpoints"][name]
    if checkpoint["status"] == "approved":
        return f"{name} is stale: {listed(checkpoint['drift'], 10)} changed since its approval."
    return f"{name} is {checkpoint['status']}, not approved."


def objections(state: State, name: str) -> list[str]:
    """What a checkpoint's evidence has against it."""
    checkpoint, specs = state["checkpoints"][name], state["workflow"]["checkpoints"][name]["evidence"]
    found = (
        evidence.objection(key, specs[key], checkpoint["runs"].get(key, []), checkpoint["content"])
        for key in specs
    )
    return list(filter(None, found))


def open_rejection(state: State, name: str) -> Verdict | None:
    """The rejection that a checkpoint is being reworked for."""
    checkpoint = state["checkpoints"][name]
    return checkpoint["rejections"][-1] if checkpoint["reworking"] else None


def rejection_text(name: str, verdict: Verdict) -> str:
    lines = [f"{name} was rejected: {verdict['reason']}"]
    for comment in verdict["comments"]:
        side = " (a removed line)" if comment.get("side") == "old" else ""
        lines.append(f"  {one_line(comment['path'])}:{comment['line']}{side}: {comment['text']}")
    return "\n".join(lines)


def put_back(state: State) -> str:
    """The open breaches: the agent's own, each with the command that undoes it, and those to leave alone."""
    own = [path for path in state["breaches"] if is_undoable(state, path)]
    others = [path for path in state["breaches"] if not is_undoable(state, path)]
    lines = []
    if own:
        lines.append(
            "These gated files changed during your call, while their gate was shut. If that was your doing, put"
            " each back, from the project's root:"
        )
        lines += [f"  {_undoing(state, path)}" for path in own[:20]]
        if own[20:]:
            lines.append(f"  and {len(own) - 20} more, which `phasegate status --json` lists")
    if not others:
        return "\n".join([*lines, "Or a human can keep them with `phasegate accept --all`."])
    lines.append(
        f"{listed(others, 20)} changed while the gate was shut. That may be someone else's work, or lost if undone:"
        " leave it alone, and ask the human. They can keep it with `phasegate accept --all`, or undo it."
    )
    return "\n".join(lines)


def copies(state: State, paths: list[str]) -> str | None:
    """Where the files that are about to be put back are kept."""
    leftovers = state["leftovers"]
    places = [kept for path in paths if path in state["copies"] and (kept := state["copies"][path]["kept"])]
    if leftovers and any(is_left_over(state, path) and leftovers["files"][path] for path in paths):
        places.append(f"{leftovers['kept']}/")
    return f"phasegate keeps a copy of what this undoes, in {listed(places)}" if places else None


def _undoing(state: State, path: str) -> str:
    breach, kept = state["breaches"][path], state["copies"][path]["kept"]
    word, folder = quoted(f"./{path}" if path.startswith("-") else path), path.rpartition("/")[0]
    mkdir = f"mkdir -p ./{quoted(folder)} && " if folder and not breach["after"] else ""
    command = f"{mkdir}cp .phasegate/blobs/{breach['before']} {word}" if breach["before"] else f"rm {word}"
    return f"{command}  # a copy is kept in {one_line(kept)}" if kept else command


def _step(command: str, why: str, who: str = "anyone") -> Json:
    return {"command": command, "who": who, "why": why}
