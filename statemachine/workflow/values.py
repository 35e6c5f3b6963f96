"""The types of a workflow file's values. Each reads its nodes, and gives its part of the JSON Schema."""

from __future__ import annotations

import posixpath
import re
import warnings
from collections.abc import Callable, Collection
from copy import deepcopy
from typing import Any, NamedTuple

from yaml import MappingNode, Node, ScalarNode

from phasegate.statemachine.asks import entries
from phasegate.statemachine.asks.lists import LISTS
from phasegate.statemachine.checks.scripts import scripts_in
from phasegate.statemachine.patterns import PLACEHOLDER, filled, has_placeholder, pattern
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.text import did_you_mean
from phasegate.statemachine.workflow.nodes import Document, is_null


class WorkflowFile(Document):
    """With what has been read so far, for the values that refer to it."""

    def __init__(self, name: str, content: bytes) -> None:
        super().__init__(name, content)
        self.source: Json = {}
        self.checkpoints: dict[str, tuple[Node, Node]] = {}  # the key and value nodes, by name


Reader = Callable[[WorkflowFile, Node, Node], Any]
"""From the nodes of a key and its value to the normal form. It fails with the line and the cause."""


class Type(NamedTuple):
    read: Reader
    schema: Json

    def narrowed(self, **schema: object) -> Type:
        """With a schema that also refuses what the loader checks by hand."""
        return Type(self.read, self.schema | schema)


class Key(NamedTuple):
    type: Type
    description: str = ""
    default: object = None  # it is stored. With None, an absent key stays absent
    default_2: object = None  # in its place under `version: 2`


class Section:
    """A mapping with fixed keys. `rules` say in JSON Schema which of them go together."""

    def __init__(self, keys: dict[str, Key], rules: Json | None = None) -> None:
        self.keys = keys
        properties = {name: _described(key) for name, key in keys.items()}
        schema = {"type": "object", "additionalProperties": False, "properties": properties, **(rules or {})}
        self.type = Type(lambda doc, key, node: Fields(self, doc, node, key.value).read_whole(), schema)

    def defaults(self, version: int) -> Json:
        found = {name: key.default for name, key in self.keys.items()}
        if version == 2:
            found |= {name: key.default_2 for name, key in self.keys.items() if key.default_2 is not None}
        return {name: deepcopy(value) for name, value in found.items() if value is not None}


class Fields:
    """One section of a file, while it is being read. A key with no value counts as absent."""

    def __init__(self, section: Section, doc: WorkflowFile, node: Node | None, what: str) -> None:
        self.nodes = doc.fields(node, what, section.keys)
        self.pairs = doc.pairs(node, what)
        self._section, self._doc, self._done = section, doc, set[str]()

    def __contains__(self, name: str) -> bool:
        return name in self.nodes

    def defaults(self) -> Json:
        return self._section.defaults(self._doc.source["version"])

    def read(self, *names: str, even_if_empty: bool = False) -> Json:
        """Those of these keys that the file has."""
        self._done.update(names)
        given = [name for name in names if name in (self.pairs if even_if_empty else self.nodes)]
        return {name: self._section.keys[name].type.read(self._doc, *self.pairs[name]) for name in given}

    def read_rest(self, but: Collection[str] = ()) -> Json:
        return self.read(*(name for name in self.nodes if name not in self._done and name not in but))

    def read_whole(self) -> Json:
        return self.defaults() | self.read_rest()

    def take(self, name: str) -> Node | None:
        """A value that the caller reads itself."""
        self._done.add(name)
        return self.nodes.get(name)


def _described(key: Key) -> Json:
    schema: Json = {"description": key.description} if key.description else {}
    if key.default is not None:
        schema["default"] = key.default
    if key.default_2 is not None:
        shown = str(key.default_2).replace("'", "").lower()
        schema["description"] = f"{key.description} In version 2 the default is {shown}.".lstrip()
    return schema | key.type.schema


_TEXT = {"type": "string", "minLength": 1}


def text(what: str | None = None, tidy: Callable[[str], str] = str) -> Type:
    """A message calls it `what`, or else by its key."""
    return Type(lambda doc, key, node: tidy(doc.text(node, what or key.value)), _TEXT)


def choice(*words: str, what: str | None = None) -> Type:
    return Type(
        lambda doc, key, node: doc.choice(node, what or f"value of `{key.value}`", words),
        {"enum": list(words)},
    )


def list_of(item: Type, if_empty: str | None = None) -> Type:
    """A single item may stand for the list. `if_empty` is the message, where one is needed."""

    def read(doc: WorkflowFile, key: Node, node: Node) -> list[object]:
        if if_empty and not doc.items(node):
            doc.fail(node, if_empty)
        return [item.read(doc, key, each) for each in doc.items(node)]

    return Type(read, _one_or_more(item.schema, may_be_empty=not if_empty))


def mapping_of(value: Type) -> Type:
    """Its keys are the user's own."""

    def read(doc: WorkflowFile, key: Node, node: Node) -> Json:
        return {name: value.read(doc, *pair) for name, pair in doc.pairs(node, key.value).items()}

    return Type(read, {"type": "object", "additionalProperties": value.schema})


def or_empty(value: Type) -> Type:
    return Type(value.read, {"anyOf": [value.schema, {"type": "null"}]})


def _one_or_more(item: Json, may_be_empty: bool = True) -> Json:
    array = {"type": "array", "items": item}
    return {"anyOf": [item, array if may_be_empty else {**array, "minItems": 1}]}


def _typed(schema: Json) -> Callable[[Reader], Type]:
    """Makes a type of its reader."""
    return lambda read: Type(read, schema)


@_typed({"type": "boolean"})
def flag(doc: WorkflowFile, key: Node, node: Node) -> bool:
    if not node.tag.endswith(":bool"):
        doc.fail(node, f"{key.value} must be true or false, without quotes.")
    return node.value.lower() in ("true", "yes", "on")


_VERSIONS = (1, 2)


@_typed({"enum": list(_VERSIONS)})
def version(doc: WorkflowFile, key: Node, node: Node) -> int:
    if (number := doc.text(node, key.value)) not in map(str, _VERSIONS):
        doc.fail(
            node, "this phasegate reads `version: 1` and `version: 2`. Correct it, or upgrade phasegate."
        )
    return int(number)


@_typed(_TEXT)
def checkpoint_name(doc: WorkflowFile, key: Node, node: Node) -> str:
    return doc.choice(node, "checkpoint", doc.checkpoints)


@_typed({"type": "string", "pattern": "^(sqlite$|postgres(ql)?://)"})
def store(doc: WorkflowFile, key: Node, node: Node) -> str:
    address = doc.text(node, key.value)
    if address != "sqlite" and not re.match(r"postgres(ql)?://", address):
        doc.fail(node, "`store` must be sqlite, or an address that starts with postgresql://.")
    if re.search(r"://[^/@]*:.*@|[?&][^=&]*(password|%)[^=&]*=", address, re.I):
        doc.fail(
            node, "`store` may hold no password, as this file is committed. Use ~/.pgpass or PGPASSWORD."
        )
    return address


# Patterns and paths.

ONLY_IN_COVERS = "{name} stands only in a checkpoint's `covers`"
STRAY = r"[“”‘’„\u200b-\u200f\ufeff]|[^\S ]|^ | $"
"""What a word processor leaves in a path."""


@_typed(_one_or_more(_TEXT))
def patterns(doc: WorkflowFile, key: Node, node: Node) -> list[str]:
    return _patterns(doc, node, may_have_a_name=False)


@_typed(patterns.schema)
def named_patterns(doc: WorkflowFile, key: Node, node: Node) -> list[str]:
    return _patterns(doc, node, may_have_a_name=True)


@_typed(_TEXT)
def one_pattern(doc: WorkflowFile, key: Node, node: Node) -> str:
    doc.text(node, key.value)
    return _patterns(doc, node, may_have_a_name=False)[0]


@_typed(_TEXT)
def entry(doc: WorkflowFile, key: Node, node: Node) -> str:
    given = doc.text(node, "an entry of `run`").strip()
    if entries.is_list(given):
        doc.choice(node, "list", [f"@{name}" for name in LISTS])
    try:
        entries.check(given)
    except ValueError as error:
        doc.fail(node, f"bad entry {given!r}: {error}.")
    return " ".join(given.split())


def _patterns(doc: WorkflowFile, node: Node, may_have_a_name: bool) -> list[str]:
    texts = [_pattern(doc, each, may_have_a_name) for each in doc.items(node)]
    if texts and all(each.startswith("!") for each in texts):
        doc.fail(node, 'these patterns are all exceptions, so they take in nothing. Put "**" first.')
    return texts


def _pattern(doc: WorkflowFile, node: Node, may_have_a_name: bool) -> str:
    given = doc.text(node, "a pattern")
    if has_placeholder(given) and not may_have_a_name:
        wide = filled(given.replace("$" + PLACEHOLDER, PLACEHOLDER), "*")
        doc.fail(node, f"{ONLY_IN_COVERS}: here it must mean the same in every session. Write {wide!r}.")
    if re.search(r"\[[^\]]*\{name\}", re.sub(r"\\.", "", given)):
        doc.fail(node, f"bad pattern {given!r}: {{name}} cannot stand between [ and ]. Take them out.")
    meant = re.sub(r"(?<![\\{])\$?\{+ *[\w-]* *\}+", PLACEHOLDER, given)
    if may_have_a_name and meant != given:
        doc.fail(node, f"bad pattern {given!r}: the one placeholder is {{name}}. Did you mean {meant!r}?")
    try:
        pattern(filled(given, "?*"))
    except ValueError as error:
        doc.fail(node, f"bad pattern {given!r}: {error}.")
    return given


@_typed(_TEXT)
def file(doc: WorkflowFile, key: Node, node: Node) -> str:
    path = posixpath.normpath(doc.text(node, "a path"))
    if is_outside(path) or path == "." or "*" in path:
        doc.fail(node, "this must be the path of one file inside the project, from its root, written with /.")
    return path


@_typed(_TEXT)
def folder(doc: WorkflowFile, key: Node, node: Node) -> str:
    path = posixpath.normpath(doc.text(node, "`dir`"))
    if re.search(STRAY, path):
        doc.fail(
            node, "`dir` holds a typographic quote, a stray space or an invisible character. Take it out."
        )
    if is_outside(path) or re.search(r"[*?]|^[~$]", path):
        doc.fail(
            node,
            "`dir` must be one folder inside the project, from its root, with no leading / and no wildcard."
            " Write it like `dir: services/api`.",
        )
    return path


def is_outside(path: str) -> bool:
    return f"{path}/".startswith(("/", "../")) or bool(re.search(r"[\\:\0]", path))


# Who may approve.


@_typed({"type": "string", "pattern": r"^\s*(ssh|ecdsa|sk)-\S+\s+AAAA"})
def public_key(doc: WorkflowFile, key: Node, node: Node) -> str:
    """Without its comment."""
    found = re.match(r"\s*((?:ssh|ecdsa|sk)-\S+)\s+(AAAA[\w+/=]+)(\s|$)", doc.text(node, key.value))
    if not found:
        doc.fail(node, "`key` must be an SSH public key: the line in a .pub file.")
    return f"{found[1]} {found[2]}"


@_typed(_TEXT)
def login(doc: WorkflowFile, key: Node, node: Node) -> str:
    role = doc.text(node, key.value).strip()
    if not (role.isascii() and role.isprintable()):
        doc.fail(node, "`login` must be the name of a database role, in ASCII.")
    return role


@_typed({"type": "integer", "minimum": 1})
def count(doc: WorkflowFile, key: Node, node: Node) -> int:
    if not (isinstance(node, ScalarNode) and re.fullmatch(r"[1-9][0-9]{0,6}", node.value)):
        doc.fail(key, f"`{key.value}` must be a whole number, from 1.")
    return int(node.value)


@_typed({"type": "integer", "minimum": 1})
def quorum(doc: WorkflowFile, key: Node, node: Node) -> int:
    if not (isinstance(node, ScalarNode) and re.fullmatch(r"[1-9][0-9]{0,3}", node.value)):
        doc.fail(key, "`quorum` must be a whole number of people, from 1. Write it like `quorum: 2`.")
    return int(node.value)


@_typed(_one_or_more(_TEXT, may_be_empty=False))
def approver_names(doc: WorkflowFile, key: Node, node: Node) -> list[str]:
    if is_null(node) or not doc.items(node):
        doc.fail(key, "`approvers` names nobody. List names from the top-level `approvers`, or take it out.")
    return [_approver_name(doc, each) for each in doc.items(node)]


def _approver_name(doc: WorkflowFile, node: Node) -> str:
    if isinstance(node, MappingNode):
        doc.fail(
            node,
            "a checkpoint's `approvers` are names only. Put the `key` or `login` in the top-level `approvers`.",
        )
    name, approvers = doc.text(node, "an approver's name"), doc.source.get("approvers", [])
    if not any(each["name"] == name for each in approvers):
        doc.fail(node, f"unknown approver {name!r}. {_approver_hint(name, approvers)}")
    return name


def _approver_hint(name: str, approvers: list[Json]) -> str:
    if not approvers:
        return "List it in a top-level `approvers`, with a `key` or a `login`."
    for each in approvers:
        if name in (each.get("login"), each["name"].split("@")[0]):
            return f"Did you mean {each['name']!r}?"
    known, parts = dict.fromkeys(each["name"] for each in approvers), re.split(r"[,;\s]+", name.strip())
    if len(parts) > 1 and set(parts) <= set(known):
        return f"Write a list: [{', '.join(parts)}]."
    return did_you_mean(name, known)


# What a check runs or forbids.

MOST_SECONDS = 3600
_QUOTED = r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*\""""


@_typed({"type": "integer", "minimum": 1, "maximum": MOST_SECONDS})
def seconds(doc: WorkflowFile, key: Node, node: Node) -> int:
    number = doc.text(node, key.value)
    if not (re.fullmatch(r"[0-9]{1,4}", number) and 0 < int(number) <= MOST_SECONDS):
        doc.fail(
            node, f"`{key.value}` must be a whole number of seconds, from 1 to {MOST_SECONDS}, such as 120."
        )
    return int(number)


@_typed(_TEXT)
def forbidden(doc: WorkflowFile, key: Node, node: Node) -> str:
    code = _code(doc, node, key.value)
    try:
        with warnings.catch_warnings(action="error"):
            regex = re.compile(code, re.M)
    except (re.error, OverflowError, RecursionError, Warning) as error:
        is_posix = "[:" in code
        cure = (
            "Write a range such as [a-z]."
            if is_posix
            else "Put \\ before a character that is meant as it is."
        )
        doc.fail(node, f"`forbid` is no regular expression: {error}. {cure}")
    if regex.search("") and (match := regex.search("\0\0", 1)) and match.span() == (1, 1):
        doc.fail(node, "`forbid` matches the empty text, and so every file. Look for a stray |, * or ?.")
    return code


@_typed(_TEXT)
def check_command(doc: WorkflowFile, key: Node, node: Node) -> str:
    code = _code(doc, node, key.value).strip()
    try:
        scripts_in(code)
    except ValueError:
        doc.fail(node, "`command` has a quote that is never closed. Close it, or put \\ before it.")
    unquoted = re.sub(_QUOTED, lambda match: "{file}" * (match[0][1:-1] == "{file}"), code, flags=re.S)
    is_run = re.search(r"(\beval\b[^;&|\n]*|sh\s+-\w*c\s+|<<(?s:.*)|\$)\{file\}", unquoted)
    if is_run or unquoted.count("{file}") != code.count("{file}"):
        doc.fail(
            node,
            "here a file's name could be taken for code. Give {file} to a program as an argument of its own,"
            " outside quotes, as in: sh -c 'lint \"$1\"' sh {file}",
        )
    others = unquoted.replace("{file}", "")
    if slip := re.search(r"(?i)(?<![$\w])\{ *(files?|path|file_?(name|path)) *\}", others):
        doc.fail(node, f"unknown placeholder {slip[0]!r}. Did you mean '{{file}}'?")
    return code


def _code(doc: WorkflowFile, node: Node, key: str) -> str:
    """What a word processor or YAML's own escapes have changed would silently mean something else."""
    if isinstance(node.value, list):
        doc.fail(node, f"`{key}` must be one piece of text. Put it in single quotes.")
    code = doc.text(node, key).removesuffix("\n")
    if re.search(r"^[“”‘’„]|[“”‘’]$", code):
        doc.fail(node, f"`{key}` is in typographic quotes. Write straight ones.")
    if re.search("[\xa0\u200b\ufeff]", code):
        doc.fail(node, f"`{key}` holds a no-break space or an invisible character. Type it again.")
    if re.search("[\0\a\b]", code):
        doc.fail(
            node, f"in double quotes, YAML has read a backslash in `{key}` as its own. Use single quotes."
        )
    return code
