"""A working tree has one piece of work at a time. A plan that a second chat writes there is a draft, left out of it."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.home import Home
from phasegate.statemachine.patterns import MARKDOWN, named_checkpoints, own_files
from phasegate.statemachine.shapes import State
from phasegate.statemachine.state import approved_files, is_auto, lendable
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import chats
from phasegate.statemachine.submissions.drift import leave_out


def is_taken(home: Home, state: State, name: str, chat: str | None) -> bool:
    """Whether another chat's plan waits at this checkpoint, or is approved. A `{name}` keeps plans apart by itself."""
    is_shared = is_auto(state) and name not in named_checkpoints(state["workflow"]["source"])
    return bool(is_shared and state["checkpoints"][name]["submission"]) and not chats.is_author(
        home, state, chat
    )


def among(home: Home, state: State, paths: Iterable[str], chat: str | None) -> list[str]:
    """Those of these files that would be drafts, if this chat wrote them."""
    documents, found = [path for path in paths if path.lower().endswith(MARKDOWN)], []
    for name in lendable(state) if documents else ():
        if is_taken(home, state, name, chat) and (fixed := state["checkpoints"][name]["submission"]):
            theirs = {*fixed["manifest"], *approved_files(state, name)}
            found += [
                path for path in filter(own_files(state["workflow"], name), documents) if path not in theirs
            ]
    return found


def set_apart(tx: Transaction, checkout: Checkout, paths: list[str], chat: str) -> None:
    """Before they are written, so that the session's gate never shuts."""
    leave_out(tx, checkout, paths)
    tx.afterwards.append(partial(chats.note_drafts, checkout.home, tx.state, chat, paths))


def take_up(tx: Transaction, checkout: Checkout, chat: str | None) -> None:
    """Once the other chat's session has ended, this chat's drafts are plans like any other."""
    drafted = (
        chats.ever_drafted(checkout.home, chat) if tx.state["left_out"] and not tx.state["session"] else []
    )
    if paths := [path for path in drafted if path in tx.state["left_out"]]:
        tx.add("tree.observed", {"taken_in": paths})


def take_over(tx: Transaction, checkout: Checkout, chat: str | None) -> list[str]:
    """The human has given the session to this chat, so its drafts are changes to the plan. Returns them."""
    if paths := chats.drafts_of(checkout.home, tx.state, chat):
        tx.add("tree.observed", {"taken_in": paths})
    return paths
