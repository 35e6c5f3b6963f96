"""The ignore rules that write gates go by.

They are a copy of git's, pinned so that a rule which the agent adds opens no gate. The copy is renewed
when a human acts, when a session follows a finished one, and for rules that come from the remote.
"""

from __future__ import annotations

import os

from statemachine.edge import disk, roots
from statemachine.patterns import gated, under

TYPE_CHECKING = False
if TYPE_CHECKING:
    from statemachine.edge.turn import Turn
    from statemachine.shapes import Json, Workflow

_NOTE = "ignores.json"


class Pinned:
    def __init__(self, path: str, spelled: list[str]) -> None:
        self.path = path
        self.spelled = spelled


def pinned(turn: Turn) -> Pinned | None:
    """The rules in force, pinned now if they never were. None outside git."""
    notes = turn.project.notes
    if not turn.tree.top:
        return None
    note = notes.get(_NOTE)
    if not note or not os.path.exists(notes.path("ignores")):
        note = _store(turn, _present(turn))
    return Pinned(notes.path("ignores"), note["spelled"])


def renew(turn: Turn, workflow: Workflow | None = None) -> None:
    if turn.tree.top:
        _store(turn, _present(turn), workflow)


def follow_remote(turn: Turn) -> bool:
    """Take in the ignore files that are as the remote has them. True if that changed the rules."""
    tree, note = turn.tree, turn.project.notes.get(_NOTE)
    if not note or not tree.shared or note["shared"] == tree.shared:
        return False
    shared = tree.at(tree.shared)
    now = tree.digests(path for path in shared if path.rpartition("/")[2] == ".gitignore")
    theirs = {path: _rules(tree.path(path), _folder(turn, path)) for path in now if now[path] == shared[path]}
    return bool(_store(turn, note["files"] | theirs)["files"] != note["files"])


def left_out(turn: Turn, paths: list[str]) -> list[str]:
    """Those of these paths that are untracked and ignored, and that no pattern spells out."""
    from statemachine.workflow.translate import ignore_test  # noqa: PLC0415 - loads `pathspec`

    tree, rules = turn.tree, pinned(turn)
    found = [path for path in paths if tree.litter.has(path)]
    if rules:
        follow_remote(turn)
        lines = (disk.read(rules.path) or b"").decode("utf-8", "surrogateescape").splitlines()
        is_ignored, below = ignore_test(lines), _folder(turn, "")
        folders: dict[str, bool] = {"": False}

        def ignored(folder: str) -> bool:
            if folder not in folders:
                folders[folder] = ignored(folder.rpartition("/")[0]) or is_ignored(f"{below}{folder}/")
            return folders[folder]

        unspelled = [p for p in paths if not any(under(p.lower(), s.lower()) for s in rules.spelled)]
        found += [p for p in unspelled if ignored(p.rpartition("/")[0]) or is_ignored(below + p)]
    return sorted(set(found) - tree.tracked(found))


def _present(turn: Turn) -> dict[str, list[str]]:
    """Every ignore file's rules, weakest first, as they would be written at the top of the working tree."""
    tree, git = turn.tree, turn.tree.git
    config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    outer = [
        git.line("config", "--path", "core.excludesFile") or os.path.join(config, "git", "ignore"),
        git.line("rev-parse", "--git-path", "info/exclude") or "",
    ]
    files = {f"/{index}": _rules(tree.path(path), "") for index, path in enumerate(outer)}
    for folder in reversed(list(roots.upwards(tree.root))[1:]):
        if (above := roots.relative(folder, tree.top or "")) is not None:
            files[f"/{above}/"] = _rules(os.path.join(folder, ".gitignore"), above and f"{above}/")
    names = git.names("ls-files", "-z", "-c", "-o", "--exclude-standard")
    hidden = git.names("ls-files", "-z", "-o", "-i", "--exclude-standard", "--directory")
    names += [f"{name}.gitignore" if name.endswith("/") else name for name in hidden]
    inner = sorted((n for n in names if n.rpartition("/")[2] == ".gitignore"), key=lambda n: n.count("/"))
    return files | {name: _rules(tree.path(name), _folder(turn, name)) for name in inner}


def _folder(turn: Turn, path: str) -> str:
    """A file's folder from the top of the working tree, with a closing slash."""
    below = roots.relative(turn.tree.root, turn.tree.top or "")
    return "".join(f"{part}/" for part in (below, path.rpartition("/")[0]) if part)


def _rules(path: str, folder: str) -> list[str]:
    content = disk.read(path) if os.path.isfile(path) else None
    literal = "".join(f"\\{char}" if char in "*?[\\" else char for char in folder)
    rules = []
    for line in (content or b"").decode("utf-8-sig", "surrogateescape").splitlines():
        sign, body = ("!", line[1:]) if line.startswith("!") else ("", line)
        if body.strip() and not line.startswith("#"):
            anchored = "/" in body.rstrip("/ ")
            rules.append(f"{sign}/{literal}{body.lstrip('/') if anchored else f'**/{body}'}")
    return rules


def _store(turn: Turn, files: dict[str, list[str]], workflow: Workflow | None = None) -> Json:
    notes, tree = turn.project.notes, turn.tree
    text = "".join(f"{rule}\n" for rules in files.values() for rule in rules)
    turn.project.make_home()
    disk.write(notes.path("ignores"), text.encode("utf-8", "surrogateescape"))
    spelled = tree.spelled(gated(workflow or turn.state["workflow"], "write"))
    notes.put(_NOTE, {"files": files, "spelled": spelled, "shared": tree.shared})
    tree.forget_listings()
    return {"files": files, "spelled": spelled}
