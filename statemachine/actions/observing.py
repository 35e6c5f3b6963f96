"""Looking at the covered files, and logging what is new."""

from __future__ import annotations

from statemachine.facts import match_cache
from statemachine.model.state import behind_write_gates

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from statemachine.journal.transaction import Transaction
    from statemachine.worktree.checkout import Checkout


def observe(
    tx: Transaction, checkout: Checkout | None, names: Iterable[str] | None = None, watched: bool = False
) -> dict[str, list[str]]:
    """The drift of these checkpoints, or of all. For `watched`, see `drift.news`."""
    state, checkpoints = tx.state, tx.state["checkpoints"]
    fixed = [name for name in (checkpoints if names is None else names) if checkpoints[name]["submission"]]
    found = {name: checkpoints[name]["drift"] for name in fixed}
    if checkout and (
        unsure := [n for n in fixed if found[n] or not match_cache.matches(checkout.home, state, n)]
    ):
        from statemachine.facts import drift  # noqa: PLC0415 - loads `subprocess`

        found |= {name: drift.measured(checkout, state, name) for name in unsure}
        if news := drift.news(checkout, state, found, watched):
            tx.add("tree.observed", news)
    return found


def observe_write_gates(tx: Transaction, checkout: Checkout, watched: bool = False) -> None:
    """Only as far as decides which write gates are open."""
    observe(tx, checkout, behind_write_gates(tx.state), watched)
