"""Which projects a folder belongs to, and opening one with all that goes with it."""

from __future__ import annotations

from phasegate.statemachine.home import Home, initialised_above
from phasegate.statemachine.mistaber import drop_in
from phasegate.statemachine.mistaber.session_file import Mistaber
from phasegate.statemachine.project import Project
from phasegate.statemachine.sessions import loans


def roots_above(folder: str) -> list[str]:
    """The roots whose gates apply in `folder`, nearest first."""
    if roots := initialised_above(folder):
        return roots
    root = drop_in.root_above(folder)
    return [root] if root else []


def open_project(root: str, note_folders: tuple[str, ...] = ()) -> Project:
    home = Home(root, note_folders)
    if not home.lender:
        return Project(home, Mistaber(home))
    return loans.Borrower(home, Mistaber(home), lambda lender: open_project(lender, note_folders))
