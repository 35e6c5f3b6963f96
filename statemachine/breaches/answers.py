"""The human's two answers to a breach, `accept` and `undo`, from the request to the files."""

from __future__ import annotations

from phasegate.statemachine.breaches import scan, undo
from phasegate.statemachine.breaches.messages import not_undone, undone
from phasegate.statemachine.breaches.undo import put_back
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.decide import accepts
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.home import Home
from phasegate.statemachine.patterns import under
from phasegate.statemachine.refresh import refresh
from phasegate.statemachine.requests import Executed, execute, refuse
from phasegate.statemachine.shapes import Json, Manifest, Request, State, Undoing
from phasegate.statemachine.state import declined, is_returnable
from phasegate.statemachine.store.journal import Transaction


def paths_to_accept(state: State, named: list[str] | None) -> list[str]:
    """The open breaches at or below these paths. A path with none is kept, to be refused by name."""
    if named is None:
        return list(state["breaches"])
    paths: list[str] = []
    for each in named:
        paths += [path for path in state["breaches"] if under(path, each)] or [each]
    return list(dict.fromkeys(paths))


def log_undo(
    request: Request, as_shown: Manifest | None, tx: Transaction, checkout: Checkout | None
) -> tuple[State, list[Undoing], Executed]:
    """Log an `undo`, and return the files that it is of. It is refused unless every one of them can be put back."""
    named = request.get("paths")
    files = undo.files_to_undo(checkout, refresh(tx, checkout), named)
    paths = [each["path"] for each in files]
    unknown = [each for each in named or () if not any(under(path, each) for path in paths)]
    is_valid = (
        accepts(tx.state["workflow"], "undo", request["actor"]) and not unknown
    )  # else the rules refuse
    if is_valid and (failed := _changed_since(as_shown, files) or _still_unreturnable(tx, checkout, paths)):
        why = "changed" if "changed" in failed.values() else "cannot_undo"
        return tx.state, [], refuse(tx, request, why, f"Nothing was undone. {not_undone(failed)}")
    files = undo.files_to_undo(checkout, tx.state, paths)  # a lost copy may just have been made again
    breached = [path for path in paths if path in tx.state["breaches"]]
    done = execute(tx, checkout, {**request, "paths": [*breached, *unknown]})
    return tx.state, files, done


def _changed_since(as_shown: Manifest | None, files: list[Undoing]) -> dict[str, str]:
    if as_shown is None:
        return {}
    return {each["path"]: "changed" for each in files if as_shown.get(each["path"], "") != each["after"]}


def _still_unreturnable(tx: Transaction, checkout: Checkout | None, paths: list[str]) -> dict[str, str]:
    """Why some cannot be put back. A breach that could not when it was found is looked at again."""
    doubtful = [path for path in paths if path in tx.state["breaches"] and not is_returnable(tx.state, path)]
    if not checkout:
        return dict.fromkeys(doubtful, "elsewhere")
    breaches = [tx.state["breaches"][path] for path in doubtful]
    kept = {each["path"]: each["kept"] for each in scan.with_copies(checkout, tx.state, breaches)}
    files: list[Undoing] = [
        {**each, "kept": kept.get(each["path"], each["kept"])}
        for each in undo.files_to_undo(checkout, tx.state, paths)
    ]
    if failed := undo.obstacles(checkout, tx.state, files):
        return failed
    for each in breaches:
        tx.add("breach.detected", {**each, "kept": kept[each["path"]], "returnable": True})
    return {}


def undo_here(home: Home, state: State, files: list[Undoing]) -> tuple[str, Json | None]:
    """Put the files back for a human who is in this tree. Returns what was done, and a refusal if not all were."""
    failed = put_back(home, state, files)
    files = [each for each in files if each["path"] not in failed]
    tree = Tree(home.root, state["file_modes"])
    if any(each["path"] not in state["breaches"] for each in files) and not undo.leftovers(tree, state):
        undo.drop_record(tree, state)
    said = undone(files, undo.still_in_git(tree, files))
    if not failed:
        return said, None
    message = f"{said}\n{not_undone(failed)}" if files else not_undone(failed)
    return said, {"why": "cannot_undo", "message": message}


def undo_declined(tx: Transaction, checkout: Checkout) -> None:
    """Act on the answers that the log holds, wherever they were given. A file that resists waits for another."""
    files = [each for each in undo.breached_files(tx.state) if each["path"] in declined(tx.state)]
    if failed := put_back(checkout.home, tx.state, files):
        tx.notices.append(f"phasegate: {not_undone(failed)}")
    scan.follow_up(tx, checkout)
    for path in declined(tx.state):
        tx.add("breach.detected", {**tx.state["breaches"][path], "kept": tx.state["copies"][path]["kept"]})
