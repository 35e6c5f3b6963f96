"""The ignore rules that write gates go by.

They are a copy of git's, pinned so that a rule which the agent adds opens no gate. The copy is renewed
when a human acts, when a session follows a finished one, and for rules that come from the remote.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from fnmatch import fnmatchcase

import pathspec

from phasegate.events.event import digest
from phasegate.events.sqlite import Mutex
from phasegate.statemachine import disk
from phasegate.statemachine.git.tree import Pinned, Tree
from phasegate.statemachine.home import Home
from phasegate.statemachine.patterns import HOME, RECORDS, gated, under
from phasegate.statemachine.shapes import Json, State, Workflow

Files = dict[str, list[str]]
"""Each ignore file's rules, weakest first, as they would be written at the top of the working tree."""

_RULES, _MARKED = "ignores.json", "marked.json"


class IgnoreRules:
    """Pinned now if they never were. Nothing is remembered before `save`. Outside git there are only markers."""

    def __init__(self, home: Home, tree: Tree, state: State) -> None:
        self._home, self._tree, self._workflow = home, tree, state["workflow"]
        self._unsaved: Json = {}
        self._note: Json = home.local.get(_RULES) if tree.top else {"files": {}, "spelled": []}
        if not self._note:
            begun = state["session"] or state["previous"]  # then a copy was made, and has been lost
            self._pin(_committed(tree, begun["base"]) if begun else _present(tree))
        self._marked: list[str] = home.local.get(_MARKED)
        if self._marked is None:
            self.pin_markers()

    @property
    def pinned(self) -> Pinned:
        text = "".join(f"{rule}\n" for rule in self._lines)
        path = self._home.local.path(f"ignores-{digest(text)[:16]}")
        if self._tree.top and not os.path.exists(path):
            self._home.make()
            disk.write(path, text.encode("utf-8", "surrogateescape"))
        return Pinned(path, self._note["spelled"], self._marked)

    def renew(self, workflow: Workflow | None = None) -> None:
        self._workflow = workflow or self._workflow
        if self._tree.top:
            self._pin(_present(self._tree))

    def pin_markers(self) -> None:
        """Let the markers that are there now count. One that appears behind a shut gate must open nothing."""
        self._marked = self._unsaved[_MARKED] = self._tree.marked_folders()

    def follow_remote(self) -> bool:
        """Take in the ignore files that are as the remote has them. True if that changed the rules."""
        tree, files = self._tree, self._note["files"]
        if not tree.upstream_base or self._note["shared"] == tree.upstream_base:
            return False
        upstream = tree.at(tree.upstream_base)
        now = tree.digests(filter(_is_ignore_file, upstream))
        self._pin(files | {p: _read(tree.path(p), _folder(tree, p)) for p in now if now[p] == upstream[p]})
        return bool(self._note["files"] != files)

    def left_out(self, paths: list[str]) -> list[str]:
        """Those of these paths that are untracked and ignored, and that no pattern spells out."""
        tree = self._tree
        found = [path for path in paths if tree.tool_caches.has(path, self._marked)]
        if tree.top and any(map(self._may_name, paths)):
            self.follow_remote()
            unspelled = [
                p for p in paths if not any(under(p.lower(), s.lower()) for s in self._note["spelled"])
            ]
            found += filter(_test(tree, self._lines), unspelled)
        return sorted(set(found) - tree.tracked(found))

    def save(self) -> None:
        for name, value in self._unsaved.items():
            self._home.make()
            self._home.local.put(name, value)

    def _may_name(self, path: str) -> bool:
        """Whether a rule that is pinned, or could be, is made of a path's names. Most denials need no more."""
        tree, names = self._tree, (self._tree.prefix + path).split("/")
        folders = (
            each for each in disk.upwards(os.path.dirname(tree.path(path))) if each.startswith(tree.root)
        )
        present = [rule for each in folders for rule in _read(os.path.join(each, ".gitignore"), "")]
        rules = {rule.strip("/ ") for rule in (*self._lines, *present) if rule[0] != "!"}
        return any(_may_match(rule, names) for rule in rules)

    @property
    def _lines(self) -> list[str]:
        return [rule for rules in self._note["files"].values() for rule in rules]

    def _pin(self, files: Files) -> None:
        spelled = self._tree.spelled(gated(self._workflow, "write"))
        self._note = self._unsaved[_RULES] = {
            "files": files,
            "spelled": spelled,
            "shared": self._tree.upstream_base,
        }


def pin_once(home: Home, tree: Tree, state: State) -> None:
    """The first pinning is slow. Of many hooks at once, one does it while the others wait cheaply."""
    if not os.path.exists(home.local.path(_MARKED)):
        with Mutex(home.local.path("pinning")):
            IgnoreRules(home, tree, state).save()


def leaves_out_records(tree: Tree) -> bool:
    """Whether the project keeps its records out of git, even by a rule that our own ignore file outweighs."""
    sample = f"{RECORDS}/a.jsonl"
    theirs = [rule for name, rules in _present(tree).items() if not under(name, HOME) for rule in rules]
    return bool(tree.git.line("check-ignore", "--no-index", sample)) or _test(tree, theirs)(sample)


def ignore_test(lines: list[str]) -> Callable[[str], bool]:
    """Whether these rules name a path itself, as git reads them. A folder ends with a slash."""
    rules = []
    for line in reversed(lines):
        if regex := _regex(body := line.removeprefix("!")):
            rules.append((regex, body == line, body.rstrip().endswith("/**")))

    def is_ignored(path: str) -> bool:
        for regex, ignores, everything_below in rules:
            # The library's regexes also take in what lies below a match, which git leaves to the folder.
            match = regex.search(path)
            if match and (regex.pattern == "." or (match.end() == len(path)) != everything_below):
                return ignores
        return False

    return is_ignored


def _test(tree: Tree, lines: list[str]) -> Callable[[str], bool]:
    """Whether these rules name a file of the project's, or a folder above it."""
    is_named, below, folders = ignore_test(lines), tree.prefix, {"": False}

    def ignored(folder: str) -> bool:
        if folder not in folders:
            folders[folder] = ignored(folder.rpartition("/")[0]) or is_named(f"{below}{folder}/")
        return folders[folder]

    return lambda path: ignored(path.rpartition("/")[0]) or is_named(below + path)


def _may_match(rule: str, names: list[str]) -> bool:
    def fits(part: str) -> bool:
        if "\\" in part or "[^" in part or "[:" in part or part.count("[") != part.count("]"):
            return True  # `fnmatch` reads these otherwise than git
        return any(fnmatchcase(name, part) for name in names) if set(part) & set("*?[") else part in names

    return all(fits(part) for part in rule.split("/") if part.strip("*"))


def _is_ignore_file(path: str) -> bool:
    return path.rpartition("/")[2] == ".gitignore"


def _present(tree: Tree) -> Files:
    git = tree.git
    outer = [tree.users_ignore_file, git.path("info/exclude")]
    files = {f"/{index}": _read(tree.path(path), "") for index, path in enumerate(outer)}
    for folder in reversed(list(disk.upwards(tree.root))[1:]):
        if (above := disk.relative(folder, tree.top or "")) is not None:
            files[f"/{above}/"] = _read(os.path.join(folder, ".gitignore"), above and f"{above}/")
    names = git.names("ls-files", "-z", "-c", "-o", "--exclude-standard")
    hidden = git.names("ls-files", "-z", "-o", "-i", "--exclude-standard", "--directory")
    names += [f"{name}.gitignore" if name.endswith("/") else name for name in hidden]
    inner = sorted(filter(_is_ignore_file, names), key=lambda n: n.count("/"))
    return files | {name: _read(tree.path(name), _folder(tree, name)) for name in inner}


def _committed(tree: Tree, commit: str | None) -> Files:
    """The rules of the project's ignore files as they were in a commit, and the present ones from outside it."""
    blobs = {path: blob for path, blob in tree.at(commit).items() if _is_ignore_file(path)}
    texts = tree.git.contents(list(blobs.values()))
    outer = {name: rules for name, rules in _present(tree).items() if name.startswith("/")}
    inner = sorted(blobs, key=lambda name: name.count("/"))
    return outer | {name: _rules(texts.get(blobs[name]), _folder(tree, name)) for name in inner}


def _folder(tree: Tree, path: str) -> str:
    """A file's folder from the top of the working tree, with a closing slash."""
    folder, slash, _ = path.rpartition("/")
    return tree.prefix + folder + slash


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


def _regex(body: str) -> re.Pattern[str] | None:
    try:
        regex, _ = pathspec.patterns.gitignore.spec.GitIgnoreSpecPattern.pattern_to_regex(body)
        return re.compile(regex, re.S) if isinstance(regex, str) else None
    except (ValueError, re.error):  # git passes over such a line too
        return None
