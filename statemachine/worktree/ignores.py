"""The ignore rules that write gates go by.

They are a copy of git's, pinned so that a rule which the agent adds opens no gate. The copy is renewed
when a human acts, when a session follows a finished one, and for rules that come from the remote.
"""

from __future__ import annotations

import os

from statemachine.model.patterns import HOME, RECORDS, gated, under
from statemachine.worktree import disk, roots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from statemachine.journal.transaction import Turn
    from statemachine.model.shapes import Json, Workflow

_NOTE = "ignores.json"
_MARKED = "marked.json"


class Pinned:
    def __init__(self, path: str, spelled: list[str], marked: list[str]) -> None:
        self.path = path  # of the rules, as one ignore file
        self.spelled = spelled
        self.marked = marked  # the folders whose marker, such as a `pyvenv.cfg`, counts


def pinned(turn: Turn) -> Pinned:
    """The rules in force, pinned now if they never were. Outside git there are only markers."""
    notes, state = turn.project.local, turn.state
    note = notes.get(_NOTE) if turn.tree.top else {"spelled": []}
    if turn.tree.top and not (note and os.path.exists(notes.path("ignores"))):
        begun = state["session"] or state["previous"]  # then a copy was made, and has been lost
        note = _store(turn, _committed(turn, begun["base"]) if begun else _present(turn))
    marked = notes.get(_MARKED)
    return Pinned(notes.path("ignores"), note["spelled"], pin_markers(turn) if marked is None else marked)


def pin_markers(turn: Turn) -> list[str]:
    """Let the markers that are there now count. One that appears behind a shut gate must open nothing."""
    marked = turn.tree.marked_folders()
    turn.project.make_home()
    turn.project.local.put(_MARKED, marked)
    return marked


def renew(turn: Turn, workflow: Workflow | None = None) -> None:
    if turn.tree.top:
        _store(turn, _present(turn), workflow)


def follow_remote(turn: Turn) -> bool:
    """Take in the ignore files that are as the remote has them. True if that changed the rules."""
    tree, note = turn.tree, turn.project.local.get(_NOTE)
    if not note or not tree.shared or note["shared"] == tree.shared:
        return False
    shared = tree.at(tree.shared)
    now = tree.digests(path for path in shared if path.rpartition("/")[2] == ".gitignore")
    theirs = {path: _read(tree.path(path), _folder(turn, path)) for path in now if now[path] == shared[path]}
    return bool(_store(turn, note["files"] | theirs)["files"] != note["files"])


def left_out(turn: Turn, paths: list[str]) -> list[str]:
    """Those of these paths that are untracked and ignored, and that no pattern spells out."""
    from statemachine.model.translate import ignore_test  # noqa: PLC0415 - loads `pathspec`

    tree, rules = turn.tree, pinned(turn)
    found = [path for path in paths if tree.litter.has(path, rules.marked)]
    if tree.top:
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


def leaves_out_records(turn: Turn) -> bool:
    """Whether the project keeps its records out of git, even by a rule that our own ignore file outweighs."""
    from statemachine.model.translate import ignore_test  # noqa: PLC0415 - loads `pathspec`

    sample = f"{RECORDS}/a.jsonl"
    theirs = [rule for name, rules in _present(turn).items() if not under(name, HOME) for rule in rules]
    is_ignored, below = ignore_test(theirs), _folder(turn, "")
    return bool(turn.tree.git.line("check-ignore", "--no-index", sample)) or is_ignored(f"{below}{RECORDS}/")


def _present(turn: Turn) -> dict[str, list[str]]:
    """Every ignore file's rules, weakest first, as they would be written at the top of the working tree."""
    tree, git = turn.tree, turn.tree.git
    config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    outer = [
        git.line("config", "--path", "core.excludesFile") or os.path.join(config, "git", "ignore"),
        git.line("rev-parse", "--git-path", "info/exclude") or "",
    ]
    files = {f"/{index}": _read(tree.path(path), "") for index, path in enumerate(outer)}
    for folder in reversed(list(roots.upwards(tree.root))[1:]):
        if (above := roots.relative(folder, tree.top or "")) is not None:
            files[f"/{above}/"] = _read(os.path.join(folder, ".gitignore"), above and f"{above}/")
    names = git.names("ls-files", "-z", "-c", "-o", "--exclude-standard")
    hidden = git.names("ls-files", "-z", "-o", "-i", "--exclude-standard", "--directory")
    names += [f"{name}.gitignore" if name.endswith("/") else name for name in hidden]
    inner = sorted((n for n in names if n.rpartition("/")[2] == ".gitignore"), key=lambda n: n.count("/"))
    return files | {name: _read(tree.path(name), _folder(turn, name)) for name in inner}


def _committed(turn: Turn, commit: str | None) -> dict[str, list[str]]:
    """The rules of the project's ignore files as they were in a commit, and the present ones from outside it."""
    blobs = {path: blob for path, blob in turn.tree.at(commit).items() if f"/{path}".endswith("/.gitignore")}
    texts = turn.tree.git.contents(list(blobs.values()))
    outer = {name: rules for name, rules in _present(turn).items() if name.startswith("/")}
    inner = sorted(blobs, key=lambda name: name.count("/"))
    return outer | {name: _rules(texts.get(blobs[name]), _folder(turn, name)) for name in inner}


def _folder(turn: Turn, path: str) -> str:
    """A file's folder from the top of the working tree, with a closing slash."""
    below = roots.relative(turn.tree.root, turn.tree.top or "")
    return "".join(f"{part}/" for part in (below, path.rpartition("/")[0]) if part)


def _read(path: str, folder: str) -> list[str]:
    return _rules(disk.read(path) if os.path.isfile(path) else None, folder)


def _rules(content: bytes | None, folder: str) -> list[str]:
    literal = "".join(f"\\{char}" if char in "*?[\\" else char for char in folder)
    rules = []
    for line in (content or b"").decode("utf-8-sig", "surrogateescape").splitlines():
        sign, body = ("!", line[1:]) if line.startswith("!") else ("", line)
        if body.strip() and not line.startswith("#"):
            anchored = "/" in body.rstrip("/ ")
            rules.append(f"{sign}/{literal}{body.lstrip('/') if anchored else f'**/{body}'}")
    return rules


def _store(turn: Turn, files: dict[str, list[str]], workflow: Workflow | None = None) -> Json:
    notes, tree = turn.project.local, turn.tree
    text = "".join(f"{rule}\n" for rules in files.values() for rule in rules)
    turn.project.make_home()
    disk.write(notes.path("ignores"), text.encode("utf-8", "surrogateescape"))
    spelled = tree.spelled(gated(workflow or turn.state["workflow"], "write"))
    notes.put(_NOTE, {"files": files, "spelled": spelled, "shared": tree.shared})
    tree.forget_listings()
    return {"files": files, "spelled": spelled}
