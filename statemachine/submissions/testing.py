"""Whether a change weakens what judges it: the tests that were there, and the test command's own settings."""

from __future__ import annotations

import json
import posixpath
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress

from phasegate.statemachine.checks.scripts import scripts_in
from phasegate.statemachine.git import diffs
from phasegate.statemachine.modes import bare
from phasegate.statemachine.shapes import Flag, Manifest, Workflow

Fetch = Callable[[list[str]], dict[str, bytes]]

_FOLDER = r"(?i)(?:^|/)(?:tests?|__tests__|spec|e2e)/"
_NAME = r"(?i:(?:^|/)(?:test_[^/]*|tests?\.\w+)$|[._-](?:tests?|spec)\.\w+$)|[a-z](?:Tests?|Spec)\.\w+$"
_SKIP = (
    r"\bmark\.(?:skip|xfail)|\bpytest\.(?:skip|xfail|importorskip)\(|\bskipTest\("
    r"|@(?:unittest\.)?(?:skip|expectedFailure)|\b(?:it|test|describe|context)\.(?:skip|only|fixme)\b"
    r"|\bx(?:it|test|describe)[ (]['\"`]|\bt\.Skip|#\[ignore|@(?:Disabled|Ignore)\b|\[Ignore\b"
    r"|\bmarkTestSkipped\(|\bGTEST_SKIP\(|\bXCTSkip"
)
_SETTINGS = (
    r"\.?pytest\.(?:ini|toml)|conftest\.py|tox\.ini|noxfile\.py|\.coveragerc|\.rspec|\.mocharc.*|\.nycrc.*"
    r"|(?:jest|vitest|playwright|cypress|ava|karma)\.(?:conf|config|setup|workspace)\..*|phpunit\.xml.*|nextest\.toml"
)
_SHARED = ("pyproject.toml", "setup.cfg", "package.json")
"""These hold such settings among others."""
_NEW_TEST = (
    r"\s*(?:(?:import|from|use|(?:async )?def|class|func|(?:async )?fn|it|test|describe)\b"
    r"|@|#\[|\[(?:Test|Fact))"
)
_DEFINES = r"^(?:async )?(?:def|class) (\w+)"


def is_test(path: str) -> bool:
    is_named = re.search(_FOLDER, path) or re.search(_NAME, path)
    return bool(is_named) and not path.lower().endswith((".md", ".rst"))


def flags(workflow: Workflow, fetch: Fetch, before: Manifest, after: Manifest) -> Iterator[Flag]:
    """To add a test, or to move a file of them, is no such change."""
    run = _run_by_the_tests(workflow)
    settings = [path for path in after if path in run or re.fullmatch(_SETTINGS, posixpath.basename(path))]
    shared = [path for path in after if posixpath.basename(path) in _SHARED and path not in settings]
    tests = [path for path in after if is_test(path) and path not in settings]
    renamed = diffs.renames_among(tests, before, after, fetch)
    moved = {new: old for new, old in renamed.items() if _place(new) == _place(old)}
    old = {path: before.get(moved.get(path, path)) for path in (*tests, *shared)}
    edited = {path: new for path in old if (new := after[path]) and bare(new) != bare(old[path] or "")}
    texts = fetch([blob for path in edited for blob in (old[path], edited[path]) if blob])
    sides = {
        p: (diffs.lines_of(texts.get(old[p] or "", b"")), diffs.lines_of(texts.get(edited[p], b"")))
        for p in edited
    }
    pairs = {path: sides[path] for path in tests if path in sides}

    for path in tests:
        if old[path] and not after[path] and path not in moved.values():
            yield {"kind": "tests", "path": path, "detail": "deleted"}
    for (path, (was, now)), edits in zip(pairs.items(), diffs.edits(list(pairs.values())), strict=True):
        skips = Counter(filter(_skips, map(str.strip, now))) - Counter(map(str.strip, was))
        changes = [
            each for each in edits if each.old or not _only_adds(was, now[each.new.start : each.new.stop])
        ]
        if skips:
            line = next(at for at, each in enumerate(now, 1) if each.strip() in skips)
            yield {"kind": "tests", "path": path, "detail": "skipped", "line": line}
        elif old[path] and (changes or not edits):
            line = min(changes[0].new.start + 1, len(now)) if changes else 0
            yield {"kind": "tests", "path": path, "detail": "changed", "line": line}
    settings += [
        p for p in shared if p in sides and _settings_in(p, sides[p][0]) != _settings_in(p, sides[p][1])
    ]
    for path in settings:
        if before.get(path) != after[path]:
            yield {"kind": "tests", "path": path, "detail": "settings"}


def _place(path: str) -> object:
    """What a test runner finds a file by."""
    return bool(re.search(_FOLDER, path)), bool(re.search(_NAME, path)), posixpath.splitext(path)[1]


def _skips(line: str) -> bool:
    return bool(re.search(_SKIP, line))


def _only_adds(was: list[str], lines: list[str]) -> bool:
    """Whether these inserted lines are whole new tests or imports, and so touch none that was there."""
    code = [line for line in lines if line.strip()]
    names, taken = (set(re.findall(_DEFINES, "\n".join(each), re.M)) for each in (code, was))
    return not code or bool(
        re.match(_NEW_TEST, code[0]) and not re.match(r"\s*[@#\[]", code[-1]) and not names & taken
    )


def _run_by_the_tests(workflow: Workflow) -> set[str]:
    found: set[str] = set()
    for spec in (spec for each in workflow["checkpoints"].values() for spec in each["evidence"].values()):
        with suppress(ValueError):
            found |= {
                posixpath.join(spec.get("dir", ""), path) for path in scripts_in(spec.get("command", ""))
            }
    return {path for path in found if not is_test(path) or path.endswith("sh")}


def _settings_in(path: str, lines: list[str]) -> object:
    text = "\n".join(lines)
    try:
        if path.endswith(".toml"):
            return [tomllib.loads(text).get("tool", {}).get(name) for name in ("pytest", "coverage", "tox")]
        if path.endswith(".json"):
            data = json.loads(text or "{}")
            scripts = {name: each for name, each in data.get("scripts", {}).items() if "test" in name}
            return [scripts, *map(data.get, ("jest", "mocha", "ava", "nyc", "c8"))]
    except (ValueError, AttributeError, RecursionError):
        return text
    return re.findall(r"(?ms)^\[(?:tool:pytest|coverage:\w+)\].*?(?=\s*^\[|\s*\Z)", text)
