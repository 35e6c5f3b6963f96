"""A file's change as HTML: Markdown rendered, code highlighted, and nothing of the agent's taken for markup."""

from __future__ import annotations

import functools
import html
import posixpath
import re

from markdown_it import MarkdownIt
from markupsafe import Markup
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

from phasegate.review.templating import TEMPLATES
from statemachine.facts.diffs import FileDiff, Line
from statemachine.wording.text import HIDDEN, visible

MOST_RENDERED = 200_000
MOST_HIGHLIGHTED = 60_000
"""Characters, of a document and of a hunk. Past them the text is shown plain."""
_CLASSES = (
    (token.Comment, "remark"),
    (token.String, "string"),
    (token.Number, "literal"),
    (token.Keyword, "keyword"),
    *(
        (kind, "name")
        for kind in (token.Name.Function, token.Name.Class, token.Name.Tag, token.Generic.Heading)
    ),
)
_HIDDEN = re.compile(HIDDEN)
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")


def file_html(file: FileDiff, with_prose: bool, receipt: str | None = None) -> Markup:
    """The `receipt` comes back with the answer, to say that this file was in the page."""
    suffix = posixpath.splitext(file.path)[1].lower()
    is_markdown = suffix in (".md", ".markdown")
    lexer = None if is_markdown else _lexer(f"a{suffix}" if suffix else posixpath.basename(file.path))
    text = file.text if is_markdown and with_prose else None
    return Markup(
        TEMPLATES.get_template("file.html").render(
            file=file,
            receipt=receipt if file.is_complete else None,
            is_prose=is_markdown or suffix == ".txt",
            prose=prose(text) if text and len(text) <= MOST_RENDERED else None,
            hunks=[list(zip(hunk, _highlighted(hunk, lexer), strict=True)) for hunk in file.hunks],
        )
    )


def prose(text: str) -> Markup:
    tokens = _MARKDOWN.parse(text)
    for each in tokens:
        if each.nesting == 1 and each.tag != "li":  # a list takes its direction from its first item
            each.attrs = {
                **{key: value for key, value in each.attrs.items() if key != "style"},
                "dir": "auto",
            }
        for child in each.children or ():
            if child.type == "link_open":
                is_web = re.match(r"https?://", str(child.attrs["href"]))
                child.attrs = (
                    {"href": child.attrs["href"], "rel": "noreferrer", "target": "_blank"} if is_web else {}
                )
    rendered = _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})
    rendered = re.sub(
        r"<li>\[([ xX])] ", lambda match: f'<li class="task{"" if match[1] == " " else " done"}">', rendered
    )
    return Markup(
        visible(re.sub("[\u200e\u200f]", lambda mark: f"&#{ord(mark[0])};", rendered))
    )  # prose needs those two


def _highlighted(hunk: list[Line], lexer: Lexer | None) -> list[Markup]:
    texts = [line.text for line in hunk]
    if not lexer or sum(map(len, texts)) > MOST_HIGHLIGHTED or max(map(len, texts)) > 500:
        return [Markup(_marked(text)) for text in texts]
    tokens = [(kind, value) for _, kind, value in lexer.get_tokens_unprocessed("\n".join(texts) + "\n")]
    if "".join(value for _, value in tokens) != "\n".join(texts) + "\n":  # colour must never cost a character
        return [Markup(_marked(text)) for text in texts]
    lines: list[list[str]] = [[]]
    for kind, value in tokens:
        name = _class_of(kind)
        for number, piece in enumerate(value.split("\n")):
            lines += [[]] if number else []
            lines[-1].append(
                f'<span class="{name}">{_marked(piece)}</span>' if name and piece else _marked(piece)
            )
    return [Markup("".join(pieces)) for pieces in lines[:-1]]


@functools.cache
def _class_of(kind: tuple[str, ...]) -> str | None:
    return next((name for family, name in _CLASSES if kind[: len(family)] == family), None)


def _marked(text: str) -> str:
    return _HIDDEN.sub(lambda match: f"<mark>U+{ord(match[0]):04X}</mark>", html.escape(text))


@functools.cache
def _lexer(name: str) -> Lexer | None:
    try:
        return get_lexer_for_filename("a.prolog" if name.endswith(".lp") else name)
    except ClassNotFound:
        return None
