"""Reading YAML as nodes, which keep their line and their spelling."""

from __future__ import annotations

from collections.abc import Collection
from typing import NoReturn

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from phasegate.events.errors import Error
from phasegate.statemachine.text import did_you_mean

MAX_BYTES = 256 * 1024
MAX_NODES = 20_000
"""After aliases are expanded."""
MAX_DEPTH = 32


class FileError(Error):
    """A workflow or session file cannot be used as it is."""


class Document:
    """One file's nodes. Each accessor fails with the file, the line and the cause."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name = name
        if len(content) > MAX_BYTES:
            raise FileError(f"{name}: it is larger than the limit of {MAX_BYTES // 1024} KiB.")
        try:
            self._check_depth(content)
            self.root: Node | None = yaml.compose(content, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            cause = ", ".join(filter(None, [error.context, error.problem]))
            said = " ".join([f"{cause}.", *_hints(cause, content, line)])
            raise FileError(f"{name}:{line}: not valid YAML: {said}") from None
        except yaml.reader.ReaderError as error:
            raise FileError(f"{name}: it is not UTF-8 text ({error.reason}). Save it as UTF-8.") from None
        self._check_size()

    def fail(self, node: Node, cause: str) -> NoReturn:
        raise FileError(f"{self.name}:{node.start_mark.line + 1}: {cause}")

    def pairs(self, node: Node | None, what: str) -> dict[str, tuple[Node, Node]]:
        """A mapping's key and value nodes, by key. Nothing at all is an empty mapping."""
        if node is None or is_null(node):
            return {}
        if not isinstance(node, MappingNode):
            self.fail(node, f"{what} must be a mapping of `key: value`.")
        found: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            if key.tag.endswith(":merge"):
                for each in reversed(self.items(value)):
                    merged |= self.pairs(each, what)
            elif (name := self.text(key, "a key")) in found:
                self.fail(key, f"duplicate key {name!r}, first on line {found[name][0].start_mark.line + 1}.")
            else:
                found[name] = key, value
        return merged | found

    def fields(self, node: Node | None, what: str, known: Collection[str]) -> dict[str, Node]:
        """A mapping with fixed keys. A key with no value counts as absent."""
        pairs = self.pairs(node, what)
        for name, (key, _) in pairs.items():
            if name not in known:
                self.fail(key, f"unknown key {name!r} in {what}. {did_you_mean(name, known)}")
        return {name: value for name, (_, value) in pairs.items() if not is_null(value)}

    def items(self, node: Node | None) -> list[Node]:
        """A list, for which a single item may stand."""
        if node is None:
            return []
        return list(node.value) if isinstance(node, SequenceNode) else [node]

    def text(self, node: Node, what: str) -> str:
        if not node.tag.startswith("tag:yaml.org") or "python/" in node.tag:
            self.fail(node, "YAML reads a leading ! as a tag. Put the value in quotes.")
        if not isinstance(node, ScalarNode) or not node.value.strip():
            self.fail(node, f"{what} must be a piece of text.")
        return str(node.value)

    def choice(self, node: Node, what: str, known: Collection[str]) -> str:
        word = self.text(node, what)
        if word not in known:
            self.fail(node, f"unknown {what} {word!r}. {did_you_mean(word, known)}")
        return word

    def _check_depth(self, content: bytes) -> None:
        depth = 0
        for event in yaml.parse(content, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise FileError(f"{self.name}: it is nested deeper than the limit of {MAX_DEPTH} levels.")

    def _check_size(self) -> None:
        waiting, count = [self.root], 0
        while waiting:
            node = waiting.pop()
            if isinstance(node, MappingNode):
                waiting += [part for pair in node.value for part in pair]
            elif isinstance(node, SequenceNode):
                waiting += node.value
            count += 1
            if count + len(waiting) > MAX_NODES:
                raise FileError(
                    f"{self.name}: with aliases expanded it is past the limit of {MAX_NODES} values."
                )


def is_null(node: Node) -> bool:
    return node.tag.endswith(":null")


def _hints(cause: str, content: bytes, line: int) -> list[str]:
    """What to do about the usual slips."""
    at_fault = b"".join(content.splitlines()[line - 1 : line])
    hints = {
        "Put a pattern that starts with * in quotes.": "alias" in cause,
        'Put the name of a list in quotes, as in "@deploy".': "'@'" in cause,
        "Put a pattern that holds {name} in quotes.": b"{name}" in at_fault,
        "Put text that holds a backslash in single quotes.": "escape" in cause,
        "Put a command that holds {file} in quotes.": b"{file}" in content and "'{'" in cause,
        "Indent with spaces, not tabs.": b"\t" in content,
        "It holds a no-break space: write a plain one.": "\xa0".encode() in content,
        "Take out the Markdown fence.": b"```" in content,
    }
    return [hint for hint, applies in hints.items() if applies]
