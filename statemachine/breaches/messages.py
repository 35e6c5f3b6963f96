"""What people and agents are told of breaches and outside changes."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from phasegate.events.event import Event
from phasegate.statemachine.reviewers.messages import OWN_ROLE, QUEUE
from phasegate.statemachine.shapes import Breach, Mark, State, Undoing
from phasegate.statemachine.state import marked, tells_all_in_chat
from phasegate.statemachine.text import AUDIENCE, listed, one_line, quoted

MOST_NAMED = 20
NOTHING_TO_UNDO = "There is nothing to undo."
NO_WORK = "Next: go on with what the human asked for, if anything is left. The write gate is still shut."
_OBSTACLES = {
    "changed": "it has changed since it was shown",
    "no_copy": "no copy of it could be kept",
    "no_earlier": "phasegate does not have what it was before",
    "folder": "a folder with other files is in its place",
    "no_folder": "one of its folders is now a link or a file",
    "elsewhere": "its working tree has no copy of one of its versions, or a link or a folder is in the way",
    "foreign": "it is none of the project's gated files",
}


def leave_alone(state: State) -> str:
    """For the agent."""
    return (
        f"{listed(state['breaches'], MOST_NAMED)} changed while the write gate was shut. Leave it as it is, even"
        " if your call made the change: the human may have saved it meanwhile. Stop, and tell the human, who"
        f" can {answers(state)}."
    )


def answers(state: State, in_terminal: bool = False) -> str:
    if AUDIENCE.is_read_only:
        return f"keep it or undo it in `{QUEUE}`, {OWN_ROLE}"
    accept, undo = (command_for(state, answer, in_terminal) for answer in ("accept", "undo"))
    return f"keep it with {accept}, or undo it with {undo}"


def command_for(state: State, answer: str, in_terminal: bool = False) -> str:
    """In the chat, where the human can answer there."""
    workflow = state["workflow"]
    in_terminal = in_terminal or (AUDIENCE.takes_terminal(workflow) and not tells_all_in_chat(workflow))
    command = AUDIENCE.command(workflow, "accept --all" if answer == "accept" else answer, in_terminal)
    return command if command.startswith("/") else f"`{command}`"


def undo_preview(files: list[Undoing]) -> list[str]:
    """What `undo` will do."""
    rows = [f"  {'put back' if each['before'] else 'delete':<8} {one_line(each['path'])}" for each in files]
    if len(rows) <= MOST_NAMED:
        return rows
    return [*rows[:MOST_NAMED], f"  and {len(rows) - MOST_NAMED} more"]


def before_undoing(files: list[Undoing], arguments: str, has_changed: bool) -> str:
    """For a chat that has not been shown these files as they now are."""
    why = "This has changed since you were told of it, so nothing" if has_changed else "Nothing"
    command = f"/phasegate:undo {one_line(arguments)}".rstrip()
    said = f"phasegate: {why} was undone yet. Undoing keeps a copy of each file, and will:"
    return "\n".join([said, *undo_preview(files), f"To do that, type {command} again."])


def undone(files: list[Undoing], in_git: list[str]) -> str:
    if not files:
        return NOTHING_TO_UNDO
    said = f"Undid the change to {_names(files)}."
    kept = [each["kept"] for each in files if each["kept"]]
    if len(kept) > 1:
        folders = dict.fromkeys("/".join(place.split("/")[:3]) + "/" for place in kept)
        said += f" Copies are kept in {listed(folders)}"
    elif kept:
        said += f" A copy is kept in {listed(kept)}"
    if in_git:
        said += f"\ngit still holds a change to {listed(in_git)}, staged or committed. That is left as it is."
    return said


def to_be_undone(files: list[Undoing]) -> str:
    """For a reviewer who is not in that working tree."""
    return (
        f"phasegate will undo the change to {_names(files)} in its working tree, and keep a copy in"
        " .phasegate/kept/ there."
    )


def _names(files: list[Undoing]) -> str:
    return listed([each["path"] for each in files], MOST_NAMED)


def not_undone(failed: dict[str, str]) -> str:
    """Each comes with its obstacle, or with an error's words."""
    said = [
        f"Cannot undo {one_line(p)}: {_OBSTACLES.get(why, why).rstrip('.')}." for p, why in failed.items()
    ]
    way = "Look at it again." if set(failed.values()) == {"changed"} else "Put it back by hand, or keep it."
    return "\n".join([*said[:MOST_NAMED], way])


# Files that changed outside the agent's calls, and files that a reviewer left out.


def mark_label(background: bool) -> str:
    job = ", while a background job of the agent's may have been running" if background else ""
    return f"changed outside the agent's calls{job}"


def marks_for_reviewer(state: State, manifest: Collection[str]) -> list[str]:
    """What somebody who is asked to approve this manifest should know of the marked files, and those left out."""
    groups: dict[tuple[str, bool], list[str]] = {}
    for path, mark in marked(state).items():
        groups.setdefault((mark_label(mark["background"]), path in manifest), []).append(path)
    lines = [left_out(state["left_out"])] if state["left_out"] else []
    for (what, is_listed), paths in groups.items():
        warning = "" if is_listed else " This approval does not accept that."
        lines.append(f"{what.capitalize()}: {listed(paths, MOST_NAMED)}.{warning}")
    return lines


def marks_of_submission(state: State, name: str) -> list[str]:
    submission = state["checkpoints"][name]["submission"]
    return marks_for_reviewer(state, submission["manifest"] if submission else {})


def after_approval(state: State, events: list[Event]) -> str:
    said = ""
    if left := [path for event in events for path in event["data"].get("leave_out", ())]:
        said += f" Left out, and not to be committed: {listed(left, MOST_NAMED)}."
    if marks := marked(state):
        said += f" Still to be reviewed, as changed outside the agent's calls: {listed(marks)}."
    return said


def left_out(paths: Collection[str]) -> str:
    return (
        f"Left out, and not to be pushed: {listed(paths, MOST_NAMED)}. Tests run with what lies in the tree."
    )


def taken_in(paths: list[str]) -> str:
    return f"{listed(paths)} was left out of this work. As you change it, it comes back into review."


def left_out_copied(places: list[str]) -> str:
    return f"what was left out may be the human's own. A copy of it as it was is in {listed(places)}."


def unstage_command(paths: Sequence[str]) -> str:
    return f"git reset -q -- {pathspecs(paths)}"


def pathspecs(paths: Sequence[str]) -> str:
    return " ".join(quoted(f":(literal){path}" if set(path) & set("*?[\\:") else path) for path in paths)


def not_to_commit(paths: list[str]) -> str:
    return (
        f"BLOCKED: this commit carries {listed(paths)}, which is left out of this work. Leave it on disk, and commit"
        f" without it: from the project's root, run `{unstage_command(paths)}` just before `git commit`, with no `-a`."
        " If the work needs it, edit it, which brings it back into review."
    )


def marks_for_agent(marks: dict[str, Mark]) -> str:
    return (
        f"{listed(marks, MOST_NAMED)} changed outside your calls. That blocks nothing: leave it as it is, and the"
        " human will review it with the work."
    )


def breach_cause(breach: Breach) -> str:
    if breach["command"]:
        return f"It changed while the agent ran `{one_line(breach['command'])}`."
    return "It changed while its gate was shut, and no command of the agent's is known to have done it."
