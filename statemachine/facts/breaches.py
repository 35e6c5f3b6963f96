"""Finding gated files that changed while their write gate was shut, and those that were put back."""

from __future__ import annotations

import os

from statemachine.facts import baselines
from statemachine.model.patterns import gated, matcher
from statemachine.model.state import is_left_over, is_undoable, shut
from statemachine.worktree import blobs, copies, disk, ignores

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from statemachine.journal.transaction import Turn
    from statemachine.model.shapes import Baseline, Breach, Json, State


class Suspect:
    """A shell call that has just ended, and that ran something whose effects could not be foreseen."""

    def __init__(self, command: Callable[[], str], began: float, only_git: bool, earlier: Json) -> None:
        self.command = command
        self.began = began
        self.only_git = only_git  # it did nothing but pull, rebase, switch or stash
        self.earlier = earlier  # the breaches as it began, from `standing`


def standing(state: State) -> Json:
    """Each open breach's content, and whether the agent may put it back."""
    return {path: [each["after"], is_undoable(state, path)] for path, each in state["breaches"].items()}


def scan(
    turn: Turn,
    thorough: bool = True,
    suspect: Suspect | None = None,
    against: dict[str, Baseline] | None = None,
    before_git: bool = False,
) -> None:
    """Log what has changed, against the logged baselines unless others are given.

    `before_git` says that git is about to bring files into the tree.
    """
    follow_up(turn, suspect)
    logged = turn.state["baselines"]
    for needs, baseline in (
        against or {name: logged[name] for name in shut(turn.state) if name in logged}
    ).items():
        found = _unreported(turn, needs, baseline, thorough)
        if found and ignores.follow_remote(turn):
            found = _unreported(turn, needs, baseline, thorough)
        history, brought = baselines.History(turn.tree, baseline), False
        if found or suspect or before_git:
            _note_hidden(turn, needs, history, suspect)
        tainted = {(path, blob) for path, blob in turn.state["tainted"]}
        doubted = {path for path, _ in tainted}  # git may have merged such content into something new
        new: list[Breach] = []
        for path, blob in found.items():
            is_back = (path, blob) in tainted and not history.is_upstreams(path, blob)
            before = history.listed(path) if is_back else history.expected(path)
            only_git = suspect and suspect.only_git and path not in doubted
            by_git = not is_back and (only_git or history.accounts_for(path, blob))
            if blob == before or by_git or _is_discarded(turn, path, blob):
                brought = True
            else:
                new.append({"path": path, "before": before, "after": blob, "command": None})
        _report(turn, new, suspect)
        if brought and not against:
            turn.add("tree.observed", {"baselines": {needs: baselines.take(turn, needs, thorough=thorough)}})


def follow_up(turn: Turn, suspect: Suspect | None = None) -> None:
    """Log the open breaches that were put back, that changed again, or that another process found mid-call."""
    changed: list[Breach] = []
    for path, blob in turn.tree.digests(turn.state["breaches"]).items():
        breach = turn.state["breaches"][path]
        if blob == breach["before"]:
            command = suspect.command() if suspect and _is_laid_to(turn, suspect, path, blob) else None
            turn.add("breach.cleared", {**breach, "after": blob, "command": command})
        elif blob != breach["after"] or (
            suspect and not breach["command"] and _is_laid_to(turn, suspect, path, blob)
        ):
            changed.append({**breach, "after": blob})
    _report(turn, changed, suspect)


def _report(turn: Turn, found: list[Breach], suspect: Suspect | None) -> None:
    """Whoever made a change, a copy of it is kept. The agent may undo only what is its own alone."""
    project = turn.project
    blobs.keep_from_git(project, [breach["before"] for breach in found if breach["before"]])
    folder = copies.folder_for({breach["path"]: breach["after"] for breach in found})
    places = {breach["path"]: copies.place(folder, breach["path"]) for breach in found if breach["after"]}
    kept = copies.keep(project, places)
    for breach in found:
        path, before, after = breach["path"], breach["before"], breach["after"]
        data: Json = {**breach, "command": None, "kept": places[path] if path in kept else None}
        if suspect and _is_laid_to(turn, suspect, path, after):
            is_own = suspect.earlier.get(path, [None, True])[1]
            # Copying onto a link would write to the file that it names.
            can_return = not before or (
                blobs.is_kept(project, before) and not os.path.islink(project.path(path))
            )
            data["command"] = suspect.command()
            data["undoable"] = is_own and can_return and (not after or path in kept)
        turn.add("breach.detected", data)


def _is_laid_to(turn: Turn, suspect: Suspect, path: str, blob: str | None) -> bool:
    """Whether the file came to be `blob` while the call ran. A removal is dated by the folder that it left."""
    if path in suspect.earlier and suspect.earlier[path][0] == blob:
        return False
    while (changed_at := disk.changed_at(turn.tree.path(path))) is None and path:
        path = path.rpartition("/")[0]
    return (changed_at or 0) >= suspect.began


def _unreported(turn: Turn, needs: str, baseline: Baseline, thorough: bool) -> dict[str, str | None]:
    found = baselines.differences(turn, needs, baseline, thorough)
    return {path: blob for path, blob in found.items() if path not in turn.state["breaches"]}


def _note_hidden(turn: Turn, needs: str, history: baselines.History, suspect: Suspect | None) -> None:
    """What was written and put away unseen must not return as something that git brought."""
    workflow = turn.state["workflow"]
    wanted = matcher(workflow, gated(workflow, "write", needs))
    known = {(path, blob) for path, blob in turn.state["tainted"]}
    found = history.put_away(suspect.began if suspect and not suspect.only_git else None)
    if hidden := [[path, blob] for path, blob in found if wanted(path) and (path, blob) not in known]:
        turn.add("tree.observed", {"hidden": hidden})


def _is_discarded(turn: Turn, path: str, blob: str | None) -> bool:
    return is_left_over(turn.state, path) and blob == turn.tree.at(turn.tree.head).get(path)
