"""`ignore_ticks`: a document's text with its checkboxes cleared, and the digests of it that a submission holds.

Version 1 clears only `[x]`, and so does the digest under a file's path, in any version. Where clearing `[-]` and
`[~]` too gives another text, a second one stands beside it, under a key that can be no path.
"""

from __future__ import annotations

import hashlib
import re

from phasegate.statemachine.legacy import MARKS
from phasegate.statemachine.shapes import Workflow

_TICK = rb"(?m)^([ \t>]*(?:[-*+]|\d+[.)])[ \t]+\[)[xX]\]"
_MARK = rb"^((?:\xef\xbb\xbf)?[ \t>]*(?:[-*+]|\d+[.)])[ \t]+\[)[-~xX]\](?=\*?(?:[ \t]|$))"
_FENCE = rb"(?:\xef\xbb\xbf)?[ \t>]*((?:[-*+]|\d+[.)])[ \t]+)?(`{3,}(?=[^`]*$)|~{3,})(.*)"


def cleared(workflow: Workflow, content: bytes) -> bytes:
    text = _without_x(content)
    if workflow["source"].get("version") != 2 or not re.search(rb"(?m)" + _MARK, text):
        return text
    lines, fence = text.split(b"\n"), b""
    for at, line in enumerate(lines):
        found = re.match(_FENCE, line)
        if not fence:
            fence, lines[at] = found[2] if found else b"", re.sub(_MARK, rb"\1 ]", line)
        elif found and found[2].startswith(fence) and not (found[1] or found[3].strip()):
            fence = b""
    return b"\n".join(lines)


def digest(workflow: Workflow, content: bytes) -> str:
    """Neither checkboxes nor line ends change it."""
    return hashlib.sha256(cleared(workflow, content)).hexdigest()


def plain_digest(content: bytes) -> str:
    """As `digest` under version 1, where `[-]` and `[~]` count as text."""
    return hashlib.sha256(_without_x(content)).hexdigest()


def fits(workflow: Workflow, unticked: dict[str, str], path: str, content: bytes) -> bool:
    """Whether this is the submitted text of a file that `unticked` lists, but for its checkboxes."""
    plain = unticked[path]
    return plain_digest(content) == plain or digest(workflow, content) == unticked.get(MARKS + path, plain)


def _without_x(content: bytes) -> bytes:
    return re.sub(_TICK, rb"\1 ]", content.replace(b"\r\n", b"\n"))
