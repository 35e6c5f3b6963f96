"""A file's change as HTML: a document rendered, an image shown, and anything else line by line."""

from __future__ import annotations

import base64
import posixpath
import re
from collections.abc import Mapping, Sequence

from markupsafe import Markup

from phasegate.events.event import digest
from phasegate.review import code, prose
from phasegate.review.code import Span
from phasegate.review.templating import TEMPLATES
from phasegate.statemachine.approvals.messages import ONLY_IN_HISTORY
from phasegate.statemachine.git.diffs import RENAMED, FileDiff
from phasegate.statemachine.text import one_line, visible

_PICTURE_TYPES = {
    ".avif": "avif",
    ".bmp": "bmp",
    ".gif": "gif",
    ".ico": "x-icon",
    ".jpeg": "jpeg",
    ".jpg": "jpeg",
    ".png": "png",
    ".svg": "svg+xml",
    ".webp": "webp",
}


def file_id(path: str) -> str:
    return digest(path)[:16]


def is_document(path: str) -> bool:
    return path.lower().endswith((".md", ".markdown"))


def file_html(
    file: FileDiff,
    with_prose: bool,
    receipt: str | None = None,
    opened: Sequence[Span] = (),
    images: Mapping[str, str] | None = None,
) -> Markup:
    """The `receipt` comes back with the answer, to say that this file was in the page."""
    earlier = file.old_text if file.kind in ("changed", RENAMED) else None
    is_short = max(len(file.text or ""), len(earlier or "")) <= prose.MOST_RENDERED
    rendered = None
    if with_prose and is_document(file.path) and file.text and file.hunks and file.is_complete and is_short:
        rendered = prose.rendered(file.text, f"{file_id(file.path)}-", earlier, opened)
    lexer = None if is_document(file.path) else code.lexer_of(file.path)
    return Markup(
        TEMPLATES.get_template("file.html").render(
            file=file,
            receipt=receipt if file.is_complete or (images and not file.history) else None,
            is_words=is_document(file.path) or file.path.endswith(".txt"),
            prose=rendered,
            stretches=[] if rendered else code.stretches(file, lexer, opened),
            images=images or {},
            history=visible("\n".join(file.history)),
            only_in_history=ONLY_IN_HISTORY,
        )
    )


def linked(sentence: str, paths: Sequence[str], on_page: Sequence[str], lines: Mapping[str, int]) -> Markup:
    """Each of these files that the sentence names becomes a link to it, or to one of its `lines`."""
    named = {one_line(path): path for path in set(paths).intersection(on_page) if one_line(path) in sentence}
    parts = [sentence]
    if named:
        parts = re.split(rf"(?<= )({'|'.join(map(re.escape, named))})(?=[,.]?(?: |$))", sentence)
    link = Markup('<a href="#file-{}" data-line="{}">{}</a>')
    return Markup().join(
        link.format(file_id(named[part]), lines.get(named[part], ""), part) if at % 2 else visible(part)
        for at, part in enumerate(parts)
    )


def is_picture(path: str) -> bool:
    return _picture_type(path) is not None


def data_url(path: str, content: bytes) -> str:
    """A picture as an address that holds its own bytes. In an `img`, even an SVG runs and fetches nothing."""
    return f"data:image/{_picture_type(path)};base64,{base64.b64encode(content).decode()}"


def _picture_type(path: str) -> str | None:
    return _PICTURE_TYPES.get(posixpath.splitext(path)[1].lower())
