"""`skip: untouched`: the checkpoints that the work has not reached are omitted, once something waits for them."""

from __future__ import annotations

from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.decide import decide
from phasegate.statemachine.facts import gather
from phasegate.statemachine.shapes import Request
from phasegate.statemachine.state import SYSTEM, Refusal
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import manifests


def omit_before(tx: Transaction, checkout: Checkout | None, step: Request) -> None:
    """Omit the untouched checkpoints that this step waits for."""
    definitions = tx.state["workflow"]["checkpoints"]
    if checkout and step["action"] in ("start", "submit", "skip", "finish"):
        names = list(definitions) if step["action"] == "finish" else definitions[step["checkpoint"]]["before"]
        _omit(tx, checkout, manifests.untouched_among(checkout.tree, tx.state, names))


def omit_the_rest(tx: Transaction, checkout: Checkout | None) -> None:
    """Omit the untouched checkpoints, if they are all that is left to approve."""
    if checkout:
        _omit(tx, checkout, manifests.last_untouched(checkout.tree, tx.state))


def _omit(tx: Transaction, checkout: Checkout, names: list[str]) -> None:
    for name in names:
        request: Request = {"action": "omit", "actor": SYSTEM, "checkpoint": name}
        drafts = decide(tx.state, request, gather(checkout, tx.state, request))
        if not isinstance(drafts, Refusal):
            tx.add(*drafts[0], SYSTEM)
