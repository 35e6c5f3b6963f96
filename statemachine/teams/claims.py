"""On a server, an agent can write an event by hand. What a submission claims is checked before it is approved."""

from __future__ import annotations

from phasegate.events.errors import Error
from phasegate.events.event import digest
from phasegate.statemachine.approvals import ticks
from phasegate.statemachine.legacy import MARKS
from phasegate.statemachine.project import Log
from phasegate.statemachine.shapes import State
from phasegate.statemachine.store.journal import Transaction


def check_claims(log: Log, tx: Transaction, name: str) -> None:
    """Before a checkpoint is approved on a server. Raises an error if its submission rests on something made up."""
    if not tx.remote:
        return
    _check_digests(log, tx.state, name)
    for borrowed, checkpoint in tx.state["checkpoints"].items():
        if loan := checkpoint.get("borrowed"):  # the last event of its record must be in the lender's log
            seq, lender = loan["head"]["seq"], tx.remote.server.store(loan["log"])
            if list(map(digest, lender.read(seq - 1, seq))) != [loan["head"]["hash"]]:
                raise Error(
                    f"{borrowed} is borrowed from an approval that no log on this server holds. Reject it."
                )


def _check_digests(log: Log, state: State, name: str) -> None:
    """Those without ticks must be of the content that is shown."""
    if not (submission := state["checkpoints"][name]["submission"]):
        return
    manifest = submission["manifest"]
    shown = log.fetch([blob for path in submission["unticked"] if (blob := manifest.get(path))])
    for key, claimed in submission["unticked"].items():
        path = key.removeprefix(MARKS)
        text = shown.get(manifest.get(path) or "")
        if text is None or not ticks.fits(state["workflow"], {path: claimed}, path, text):
            raise Error(
                f"The submission's digest of {path} is not that of the content stored for it. Reject it."
            )
