"""What a package's manifest depends on, and how a change alters that."""

from __future__ import annotations

import json
import posixpath
import re
import shlex
import tomllib
from collections.abc import Callable, Iterator
from typing import Any

from packaging import requirements, utils

from phasegate.statemachine.shapes import Flag
from phasegate.statemachine.text import listed

Found = Iterator[tuple[str, object]]
"""Each dependency's name, with all that is said of it."""

_NPM = (
    "dependencies",
    "devDependencies",
    "peerDependencies",
    "optionalDependencies",
    "overrides",
    "resolutions",
)
_COMPOSER = ("require", "require-dev")
_CARGO = ("dependencies", "dev-dependencies", "build-dependencies")


def is_manifest(path: str) -> bool:
    return _reader(path) is not None


def flag(path: str, old: bytes | None, new: bytes) -> Flag | None:
    """If it gains or changes a dependency. Only names are told, as an address may hold a password."""
    try:
        after = _read(path, new)
    except ValueError:
        return {"kind": "dependency", "path": path, "detail": "cannot be read"}
    try:
        before = _read(path, old) if old else {}
    except ValueError:
        before = {}
    added = [name for name in after if name not in before]
    changed = [name for name in after if name in before and not after[name] <= before[name]]
    if not (names := added + changed):
        return None
    said = [f"{verb} {listed(each)}" for verb, each in (("adds", added), ("changes", changed)) if each]
    known = set((old or b"").splitlines())
    lines = (
        at for at, line in enumerate(new.splitlines(), 1) if line not in known and names[0].encode() in line
    )
    return {"kind": "dependency", "path": path, "detail": "; ".join(said), "line": next(lines, 1)}


def _read(path: str, content: bytes) -> dict[str, set[str]]:
    text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    found: dict[str, set[str]] = {}
    try:
        for name, terms in (_reader(path) or _requirements)(text):
            found.setdefault(name, set()).add(json.dumps(terms, sort_keys=True, default=str))
    except (TypeError, AttributeError, LookupError, RecursionError) as error:
        raise ValueError("it has another shape") from error
    return found


def _reader(path: str) -> Callable[[str], Found] | None:
    if re.search(
        r"(?:^|/)(?:[\w.-]*(?:requirements|constraints)[\w.-]*|requirements/[^/]+)\.(?:txt|in)$", path
    ):
        return _requirements
    readers = {"pyproject.toml": _pyproject, "Cargo.toml": _cargo, "go.mod": _go}
    return (readers | dict.fromkeys(("package.json", "composer.json"), _json)).get(posixpath.basename(path))


def _requirement(text: str) -> tuple[str, object]:
    """What is no requirement by name, such as an index or a folder, goes by its option or as `another source`."""
    try:
        parsed = requirements.Requirement(text)
    except requirements.InvalidRequirement:
        egg = re.search(r"#egg=([\w.-]+)|^(--?[a-z-]+)", text)
        return (egg[1] or egg[2]) if egg else "another source", text
    terms = [sorted(map(str, parsed.specifier)), sorted(parsed.extras), parsed.url, str(parsed.marker)]
    return utils.canonicalize_name(parsed.name), terms


def _requirements(text: str) -> Found:
    for line in re.sub(r"\\\r?\n", " ", text).splitlines():
        if line := re.sub(r"(?:^|\s)#.*|\s--hash[ =]\S+", "", line).strip():
            yield _requirement(line)


def _pyproject(text: str) -> Found:
    data = tomllib.loads(text)
    lists = [
        *(
            "project.dependencies",
            "project.optional-dependencies.*",
            "dependency-groups.*",
            "build-system.requires",
        ),
        *("tool.uv.dev-dependencies", "tool.uv.override-dependencies", "tool.pdm.dev-dependencies.*"),
        "tool.hatch.envs.*.dependencies",
    ]
    for each in (each for keys in lists for found in _at(data, keys) for each in found):
        if isinstance(each, str):
            yield _requirement(each)
    tables = ["tool.poetry.dependencies", "tool.poetry.dev-dependencies", "tool.poetry.group.*.dependencies"]
    yield from _tables(data, [*tables, "tool.uv.sources"])


def _json(text: str) -> Found:
    return _tables(json.loads(text), [*_NPM, "pnpm.overrides", *_COMPOSER])


def _cargo(text: str) -> Found:
    places = [f"{place}{kind}" for place in ("", "workspace.", "target.*.") for kind in _CARGO]
    return _tables(tomllib.loads(text), [*places, "patch.*"])


def _go(text: str) -> Found:
    """By the grammar in Go's reference: a directive is a line, or a block of lines in parentheses."""
    block = None
    for line in text.splitlines():
        words = shlex.split(re.sub(r"(?:^|\s)//.*", "", line).replace("(", " ( ").replace("`", '"'))
        if words[1:2] == ["("]:
            block = None if ")" in words else words[0]
        elif words == [")"]:
            block = None
        elif words:
            verb, name, *terms = [block, *words] if block else words
            if verb in ("require", "replace", "tool"):
                yield name, [verb, terms]


def _tables(data: Any, places: list[str]) -> Found:
    return (item for keys in places for table in _at(data, keys) for item in table.items())


def _at(data: Any, keys: str) -> list[Any]:
    """The values at a dotted path, in which * stands for every key."""
    found = [data]
    for key in keys.split("."):
        found = [value for each in found for name, value in each.items() if key in ("*", name)]
    return found
