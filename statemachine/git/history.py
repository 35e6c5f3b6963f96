"""What lies in a branch's commits beyond their net difference. A push sends that too."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from hashlib import sha256

from phasegate.statemachine.git.blobs import MOST_FILE
from phasegate.statemachine.git.run import RAW, SUBMODULE
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.modes import bare
from phasegate.statemachine.patterns import gated, matcher
from phasegate.statemachine.shapes import Facts, History, Manifest, State

Seen = Mapping[str, Collection[str | None]]
"""By path, the blobs and the marks of the versions that a reviewer has answered for."""


class Version:
    """A file as one commit made it. No id here has a mode."""

    def __init__(self, path: str, blob: str, parents: list[str]) -> None:
        self.path, self.blob, self.parents = path, blob, parents


class Span:
    """The commits from `base` to `tip`. `final` is how the files end up, where that is not as in `base`."""

    def __init__(self, tree: Tree, base: str | None, tip: str | None, final: Manifest) -> None:
        self.tree, self.base, self.tip, self.final = tree, base, tip, final
        self._lines: dict[str, set[bytes]] = {}

    @cached_property
    def versions(self) -> list[Version]:
        """Oldest first, with the final ones that no commit holds yet."""
        found: dict[tuple[str, str], Version] = {}
        fields = self._listing()
        for meta, path in zip(fields[::2], fields[1::2], strict=True):
            # A merge has a colon, a mode and an id for each parent.
            words, count = meta.lstrip(":").split(), meta.count(":")
            *parents, blob = words[count + 1 : -1]
            if blob.strip("0") and words[count] != SUBMODULE:
                found.setdefault((path, blob), Version(path, blob, [p for p in parents if p.strip("0")]))
        last = {each.path: [each.blob] for each in found.values()}
        for path, end in self.final.items():
            if end and (path, bare(end)) not in found:
                found[path, bare(end)] = Version(path, bare(end), last.get(path, []))
        return list(found.values())

    @cached_property
    def start(self) -> Manifest:
        """Each file that has a version, as it is in `base`."""
        paths = {each.path for each in self.versions} | self.final.keys()
        return dict.fromkeys(paths) | self.tree.files_at(self.base, paths)

    @cached_property
    def between(self) -> list[Version]:
        """Those that are at neither end."""
        earlier = (each for each in self.versions if each.blob != bare(self.final.get(each.path) or ""))
        return [each for each in earlier if each.blob not in self.ends(each.path)]

    def ends(self, path: str) -> list[str]:
        return [bare(blob) for blob in (self.start[path], self.final.get(path)) if blob]

    def history(self, wanted: Callable[[str], bool], seen: Seen | None = None) -> History:
        """The versions that add lines which are at neither end, and in no version that was `seen`."""
        seen = seen or {}
        between = [each for each in self.between if wanted(each.path)]
        if all(each.blob in seen.get(each.path, ()) for each in between):
            return {}
        self._read((v.path, blob) for v in between for blob in (v.blob, *v.parents, *self.ends(v.path)))
        known: dict[str, set[bytes]] = {}
        for each in between:
            if each.path not in known:
                known[each.path] = self._lines_in(self.ends(each.path))
            if each.blob in seen.get(each.path, ()):
                known[each.path] |= self._lines[each.blob]
            elif self.mark(each) in seen.get(each.path, ()):
                known[each.path] |= self._added(each)
        stray = {each: lines for each in between if (lines := self._added(each) - known[each.path])}
        ends = [(path, blob) for path in self.start for blob in self.ends(path)] if stray else []
        self._read(ends)
        elsewhere = self._lines_in(blob for _, blob in ends)  # the lines may only have moved
        found: History = {}
        for each, lines in stray.items():
            if lines - elsewhere:
                found.setdefault(each.path, {})[each.blob] = self.mark(each)
        return found

    def mark(self, version: Version) -> str:
        """Names the lines that a commit adds to a file. Unlike the file's id, that outlasts a rebase."""
        self._read((version.path, blob) for blob in (version.blob, *version.parents))
        return sha256(b"\n".join(sorted(self._added(version)))).hexdigest()[:32]

    def contents(self, files: Iterable[tuple[str, str]], most: int | None = None) -> dict[str, bytes]:
        """By blob, from git or else from the working file. Those of more than `most` bytes are left out."""
        paths = {blob: path for path, blob in files}
        found = self.tree.objects.contents(list(paths), most)
        for blob, path in paths.items():
            if blob not in found and blob == bare(self.final.get(path) or ""):
                content = self.tree.content(path, most + 1 if most else -1)
                if not most or len(content) <= most:
                    found[blob] = content
        return found

    def _listing(self) -> list[str]:
        if not self.tip or self.tip == self.base:
            return []
        span = ("--ignore-missing", self.tip, *([f"^{self.base}"] if self.base else []))
        commits = self.tree.git.run("rev-list", "--reverse", "--topo-order", *span, "--")
        each_commit = ("diff-tree", "--stdin", "--no-commit-id", "--root", "-c", "--no-abbrev", *RAW)
        return self.tree.git.names(*each_commit, feed=commits)

    def _read(self, files: Iterable[tuple[str, str]]) -> None:
        if new := [(path, blob) for path, blob in files if blob not in self._lines]:
            texts = self.contents(new, MOST_FILE)
            self._lines |= {blob: lines_in(blob, texts.get(blob)) for _, blob in new}

    def _lines_in(self, blobs: Iterable[str]) -> set[bytes]:
        return set[bytes]().union(*(self._lines[blob] for blob in blobs))

    def _added(self, version: Version) -> set[bytes]:
        return self._lines[version.blob] - self._lines_in(version.parents)


def lines_in(blob: str, content: bytes | None) -> set[bytes]:
    """What is binary or huge counts as one line."""
    if content is None or is_binary(content):
        return {blob.encode()}
    return set(plain_lines(content)) - {b""}


def is_binary(content: bytes) -> bool:
    """By git's own test."""
    return b"\0" in content[:8000]


def plain_lines(content: bytes) -> list[bytes]:
    """To indent a line, or to tick its box, makes no new one."""
    text = re.sub(rb"\[[xX~-]\]", b"[ ]", content.removeprefix(b"\xef\xbb\xbf"))
    return [line.strip() for line in text.split(b"\n")]


def seen_in(*approved: tuple[Manifest, History]) -> dict[str, set[str | None]]:
    found: dict[str, set[str | None]] = {}
    for manifest, history in approved:
        for path, blob in manifest.items():
            versions = history.get(path, {})
            found.setdefault(path, set()).update([blob and bare(blob), *versions, *versions.values()])
    return found


def of_session(tree: Tree, state: State, final: Manifest) -> Span:
    """With no remote nothing is ever pushed, and each session would list all that came before it."""
    base = tree.upstream_base or (state["session"]["base"] if state["session"] else state["origin"])
    return Span(tree, base, tree.head, final)


def added_to(facts: Facts, span: Span, wanted: Callable[[str], bool], seen: Seen) -> Facts:
    """A submission's facts, with its history. A file that is only there is in the manifest as it stands."""
    if not (history := span.history(wanted, seen)):
        return facts
    standing = {p: span.final.get(p, span.start[p]) for p in history if p not in facts["manifest"]}
    manifest = dict(sorted((facts["manifest"] | standing).items()))
    return {**facts, "manifest": manifest, "before": facts["before"] | standing, "history": history}


def pushed_by(state: State, name: str | None) -> Callable[[str], bool]:
    """Whether a path is under a push gate that needs this checkpoint."""
    return matcher(state["workflow"], gated(state["workflow"], "push", name))
