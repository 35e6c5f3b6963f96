"""What to tell people: the next step, and why a gate answered as it did."""

from __future__ import annotations

import re

from statemachine import evidence
from statemachine.state import lineage, obstacle
from statemachine.text import listed, one_line, quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from statemachine.shapes import Answer, Json, State, Verdict

_MESSAGES = {
    "allowed": "Phase gate: {checkpoint} approved, write allowed",
    "no_session": "BLOCKED: {file_path} is behind the checkpoint {checkpoint}, and no session is open.",
    "not_approved": "BLOCKED: {file_path} needs the checkpoint {checkpoint} approved, and it is {status}.",
}


def next_step(state: State, toward: str | None = None) -> Json:
    """The one command to run next, who runs it and why: for the session, or on the way to one checkpoint."""
    if state["breaches"]:
        why = "put back what changed behind a shut gate, or have a human accept it"
        return _step("phasegate accept --all", why, who="human")
    if not state["session"]:
        return _step("phasegate begin TARGET", "open a session, named for the piece of work")
    name = obstacle(state, lineage(state, toward) if toward else list(state["checkpoints"]))
    if not name:
        return _step("phasegate finish", "commit the approved changes, then close the session")
    checkpoint = state["checkpoints"][name]
    if checkpoint["status"] == "not_started":
        return _step(f"phasegate start {name}", f"start work on {name}")
    for key, spec in state["workflow"]["checkpoints"][name]["evidence"].items():
        runs, content = checkpoint["runs"].get(key, []), checkpoint["content"]
        if evidence.objection(key, spec, runs, content):
            command = evidence.rerun(spec, evidence.standing(runs, content))
            return _step(command, f"{name} needs a fresh pass of {key}")
    if checkpoint["drift"]:
        return _step(
            f"phasegate submit {name}", f"{listed(checkpoint['drift'])} changed since it was submitted"
        )
    if checkpoint["status"] == "in_progress":
        return _step(f"phasegate submit {name}", f"once {name} is ready for review")
    return _step(f"phasegate approve {name}", f"{name} is waiting for review", who="human")


def next_sentence(state: State, toward: str | None = None) -> str:
    step = next_step(state, toward)
    who = "stop, and ask a human to run" if step["who"] == "human" else "run"
    return f"Next: {who} `{step['command']}` ({step['why']})."


def invitation(state: State, name: str, excerpt: str | None = None) -> str:
    """What a human can type to answer a submission, and a warning if it has nothing new.

    An `excerpt` is that warning with the files' text.
    """
    from statemachine.earlier import recorded  # noqa: PLC0415 - needed once for each submission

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
    if answer["why"] == "not_in_manifest":
        lines.append("For a change outside the checkpoints, a human can run `phasegate quick -m WHY`.")
    return "\n".join(lines)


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
    """The open breaches, each with the command that undoes it."""
    lines = ["These gated files changed while their gate was shut. Put each back, from the project's root:"]
    for breach in list(state["breaches"].values())[:20]:
        path = quoted(f"./{breach['path']}" if breach["path"].startswith("-") else breach["path"])
        before = breach["before"]
        folder = breach["path"].rpartition("/")[0]
        mkdir = f"mkdir -p ./{quoted(folder)} && " if folder and not breach["after"] else ""
        lines.append(f"  {mkdir}cp .phasegate/blobs/{before} {path}" if before else f"  rm {path}")
    if len(state["breaches"]) > 20:
        lines.append(f"  and {len(state['breaches']) - 20} more, which `phasegate status --json` lists")
    return "\n".join([*lines, "Or a human can keep them with `phasegate accept --all`."])


def _step(command: str, why: str, who: str = "anyone") -> Json:
    return {"command": command, "who": who, "why": why}
