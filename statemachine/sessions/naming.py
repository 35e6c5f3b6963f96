"""What `{name}` in `covers` stands for in a session: it is chosen, or guessed from the work."""

from __future__ import annotations

import re

from phasegate.statemachine import patterns
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.patterns import named_checkpoints
from phasegate.statemachine.sessions.beginning import new_work
from phasegate.statemachine.sessions.messages import not_covered
from phasegate.statemachine.shapes import Request, Session, State
from phasegate.statemachine.state import PENDING, SYSTEM, is_settled, name_of, obstacle, waiting
from phasegate.statemachine.workflow.rules import name_in, under_name


def with_name(tree: Tree, state: State, begin: Request, paths: list[str] | None) -> Request:
    """A `begin` with its name: the one given, a target that can be one, or else a guess.

    `paths` are the changed files that have implied it.
    """
    if "name" in begin or not _takes_a_name(state):
        return begin
    target, is_asked = begin["target"], begin["actor"] != SYSTEM
    if is_asked and patterns.is_valid_name(target):
        return {**begin, "name": target}
    if names := _names_with_work(tree, state, paths):
        return {**begin, "target": target if is_asked else names[0], "name": names[0], "guessed": True}
    return {**begin, "name": patterns.slug(target), "guessed": True}


def renaming(state: State, session: Session, request: Request) -> list[Request]:
    """The steps that give the open session a name. What waits for review under another is taken back first."""
    rename: Request = {**request, "action": "name"}
    if request["name"] == session.get("name"):
        is_so = request["target"] in (session["target"], request["name"]) and not session.get("guessed")
        return [] if is_so else [rename]
    if is_settled(state):
        return [rename]  # to be refused
    reopenings: list[Request] = [
        {"action": "reopen", "actor": request["actor"], "checkpoint": key, "reason": "the session is renamed"}
        for key, each in state["checkpoints"].items()
        if each["status"] == PENDING
    ]
    return [*reopenings, rename]


def better_guess(tree: Tree, state: State) -> Request | None:
    """A name that was guessed gives way to another, if all of the work is under that one."""
    session = state["session"]
    if not session or is_settled(state) or not _takes_a_name(state):
        return None
    if "name" in session and not session.get("guessed"):
        return None
    names = _names_with_work(tree, state)
    if not names or session.get("name", "").lower() in map(str.lower, names):
        return None
    target = names[0] if session.get("implied") else session["target"]
    return {"action": "name", "actor": SYSTEM, "target": target, "name": names[0], "guessed": True}


def other_names(tree: Tree, state: State) -> list[str]:
    """The names beside the session's under which there is new work."""
    if not ((own := name_of(state)) and _takes_a_name(state)):
        return []
    return [name for name in dict.fromkeys(_names_with_work(tree, state)) if name.lower() != own.lower()]


def misplaced(tree: Tree, state: State) -> dict[str, str]:
    """What to say of new documents that a checkpoint would cover, had they a folder that can be a session's name."""
    workflow = state["workflow"]
    if not (name := obstacle(state, named_checkpoints(workflow["source"]))) or waiting(state):
        return {}
    any_name = under_name(workflow, None)["checkpoints"][name]["covers"][0]
    exceptions = [each for each in any_name if not each["include"]]
    for text in filter(patterns.has_placeholder, workflow["source"]["checkpoints"][name]["covers"]):
        nested = patterns.pattern(re.sub(r"([^/]*\{name\})", r"**/\1", text, count=1).replace("{name}", "?*"))
        for path, blob in tree.changes(tree.head, workflow, [[nested, *exceptions]]).items():
            found = name_in(under_name(workflow, None), path)
            if blob and not (found and patterns.is_valid_name(found)):
                return {name: not_covered(path, text, found)}
    return {}


def _takes_a_name(state: State) -> bool:
    return bool(named_checkpoints(state["workflow"]["source"]))


def _names_with_work(tree: Tree, state: State, paths: list[str] | None = None) -> list[str]:
    """The names in these paths, or in those of all new work, in the order of the paths."""
    workflow = under_name(state["workflow"], None)
    if paths is None:
        nameless = state["session"].copy() if state["session"] else None
        if nameless:
            nameless.pop("name", None)
        first = named_checkpoints(workflow["source"])[0]
        paths = new_work(tree, {**state, "workflow": workflow, "session": nameless}, first)
    return [patterns.slug(name) for path in sorted(paths) if (name := name_in(workflow, path))]
