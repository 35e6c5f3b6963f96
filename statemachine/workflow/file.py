"""A project's workflow file, which counts only once it is adopted."""

from __future__ import annotations

from phasegate.events.errors import Error
from phasegate.events.event import digest
from phasegate.statemachine.disk import Cache
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.home import workflow_file
from phasegate.statemachine.modes import bare
from phasegate.statemachine.patterns import WORKFLOW_FILE
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.workflow import load, nodes

STORE_VARIABLE = "PHASEGATE_STORE"
"""A human's own address of the server, which takes the place of the workflow's."""
_LAST_READ = "workflow-file.json"


def source(root: str) -> Json:
    try:
        return load.load(workflow_file(root))
    except Error as error:
        raise Error(f"{error} A human must fix the file; `phasegate doctor` checks it.") from None


def remembered(memory: Cache | None, text: bytes) -> Json | None:
    """The workflow that these bytes last gave, as loading YAML takes longer than the rest of a hook."""
    match memory and memory.get(_LAST_READ):
        case [known, dict(source)] if known == digest(text.hex()):
            return source
    return None


def remember(memory: Cache, text: bytes, source: Json) -> None:
    memory.put(_LAST_READ, [digest(text.hex()), source])


def named_store(root: str) -> str | None:
    """The server that the file names."""
    address: str = source(root).get("store", "sqlite")
    return None if address == "sqlite" else address


def merged_upstream(tree: Tree, old: Json, new: Json) -> str | None:
    """The tip of the remote's default branch, if it has gone from the old workflow to the new one."""
    tip = tree.top and tree.upstream and tree.git.resolve(tree.upstream)
    if not tip or _at(tree, tip) != new:
        return None
    commits = tree.git.line("rev-list", "--first-parent", tip, "--", f":(literal){WORKFLOW_FILE}")
    return tip if any(_at(tree, each) == old for each in (commits or "").split()) else None


def parsed(text: bytes | None) -> Json | None:
    """None if there is no file, or a broken one."""
    try:
        return load.parse(text) if text else None
    except nodes.FileError:
        return None


def _at(tree: Tree, commit: str) -> Json | None:
    blob = tree.files_at(commit, [WORKFLOW_FILE]).get(WORKFLOW_FILE)
    return parsed(tree.git.content(bare(blob)) if blob else None)
