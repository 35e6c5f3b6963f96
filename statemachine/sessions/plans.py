"""What a plan's Markdown says: its title, and which of its steps are done."""

from __future__ import annotations

import re
from typing import NamedTuple

import markdown_it

from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.masking import masked
from phasegate.statemachine.patterns import MARKDOWN
from phasegate.statemachine.shapes import State
from phasegate.statemachine.state import approved_files, is_per_branch, write_needs

MOST_TITLE = 72
TICKED, OPEN = "xX", " ~"
_MOST_BYTES = 256 * 2**10
_FRONT_MATTER = r"(?s)\A---[ \t]*\r?\n.*?\n---[ \t]*\r?\n"


class Box(NamedTuple):
    line: int
    mark: str
    words: str


def text_of(tree: Tree, path: str) -> str:
    return tree.content(path, _MOST_BYTES).decode("utf-8-sig", "replace")


def title(plan: str) -> str:
    """The first heading, less a leading "Plan:". It is empty if that says nothing."""
    words = " ".join(
        next((text for _, text in _blocks(re.sub(_FRONT_MATTER, "", plan), "heading_open", 1)), "").split()
    )
    words = re.sub(r"(?i)^(?:implementation )?plan(?:$| ?[:–—] ?| - | for )", "", words)
    return masked(words)[:MOST_TITLE].strip()


def boxes(plan: str) -> list[Box]:
    """One with a star, as in `[ ]*`, is optional, and left out."""
    found = ((line, re.match(r"\[(.)\]\s+(.*)", text)) for line, text in _blocks(plan, "list_item_open", 2))
    return [Box(line, box[1], box[2]) for line, box in found if box]


def documents(state: State) -> list[str]:
    """The approved ones that open a write gate."""
    paths = (path for name in write_needs(state) for path in approved_files(state, name))
    return [path for path in paths if path.lower().endswith(MARKDOWN)]


def steps_left(tree: Tree, state: State) -> list[str]:
    """The words of the open boxes. With no box ticked, the plan is not being followed by steps, and has none left."""
    texts = [text_of(tree, path) for path in documents(state)] if is_per_branch(state["workflow"]) else []
    if not any("[x]" in text.lower() for text in texts):  # which spares loading the parser
        return []
    found = [box for text in texts for box in boxes(text)]
    return (
        [box.words for box in found if box.mark in OPEN] if any(box.mark in TICKED for box in found) else []
    )


def _blocks(text: str, kind: str, depth: int) -> list[tuple[int, str]]:
    """The line and the words that each block of this kind begins with. They lie `depth` tokens on."""
    tokens = markdown_it.MarkdownIt("commonmark").disable("inline").parse(text)
    return [
        (words.map[0] + 1, words.content)
        for block, words in zip(tokens, tokens[depth:], strict=False)
        if block.type == kind and words.type == "inline" and words.map
    ]
