"""Reading git's ignore rules as git does."""

from __future__ import annotations

import re
from collections.abc import Callable

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern


def ignore_test(lines: list[str]) -> Callable[[str], bool]:
    """Whether these rules name a path itself. A folder ends with a slash."""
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


def _regex(body: str) -> re.Pattern[str] | None:
    try:
        regex, _ = GitIgnoreSpecPattern.pattern_to_regex(body)
        return re.compile(regex, re.S) if isinstance(regex, str) else None
    except (ValueError, re.error):  # git passes over such a line too
        return None
