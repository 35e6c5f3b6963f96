"""Finding gated files that changed while their write gate was shut, and those that were put back."""

from __future__ import annotations

from statemachine.edge import baselines, blobs, disk, ignores
from statemachine.state import shut

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from statemachine.edge.turn import Turn
    from statemachine.shapes import Baseline, Breach


class Suspect:
    """A shell call that has just ended."""

    def __init__(self, command: Callable[[], str], began: float, only_git: bool) -> None:
        self.command = command
        self.began = began
        self.only_git = only_git  # it did nothing but pull, rebase, switch or stash


def scan(
    turn: Turn,
    thorough: bool = True,
    suspect: Suspect | None = None,
    against: dict[str, Baseline] | None = None,
) -> None:
    """Log what has changed, against the logged baselines unless others are given."""
    _follow_up(turn, suspect)
    logged = turn.state["baselines"]
    for needs, baseline in (
        against or {name: logged[name] for name in shut(turn.state) if name in logged}
    ).items():
        found = _unreported(turn, needs, baseline, thorough)
        if found and ignores.follow_remote(turn):
            found = _unreported(turn, needs, baseline, thorough)
        history, brought = baselines.History(turn.tree, baseline), False
        new: list[Breach] = []
        for path, blob in found.items():
            tainted = [path, blob] in turn.state["tainted"]
            before = history.expected(path)
            by_git = (suspect and suspect.only_git) or history.accounts_for(path, blob)
            if blob == before or (by_git and not tainted):
                brought = True
            else:
                new.append(
                    {"path": path, "before": before, "after": blob, "command": _blame(turn, path, suspect)}
                )
        blobs.keep_from_git(turn.project, [breach["before"] for breach in new if breach["before"]])
        for breach in new:
            turn.add("breach.detected", dict(breach))
        if brought and not against:
            turn.add("tree.observed", {"baselines": {needs: baselines.take(turn, needs, thorough=thorough)}})


def _unreported(turn: Turn, needs: str, baseline: Baseline, thorough: bool) -> dict[str, str | None]:
    found = baselines.differences(turn, needs, baseline, thorough)
    return {path: blob for path, blob in found.items() if path not in turn.state["breaches"]}


def _follow_up(turn: Turn, suspect: Suspect | None) -> None:
    for path, blob in turn.tree.digests(turn.state["breaches"]).items():
        breach = turn.state["breaches"][path]
        if blob != breach["after"]:
            kind = "breach.cleared" if blob == breach["before"] else "breach.detected"
            turn.add(kind, {**breach, "after": blob, "command": _blame(turn, path, suspect)})


def _blame(turn: Turn, path: str, suspect: Suspect | None) -> str | None:
    changed_at = disk.changed_at(turn.tree.path(path))
    return suspect.command() if suspect and (changed_at is None or changed_at >= suspect.began) else None
