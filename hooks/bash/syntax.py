"""Bash text to a syntax tree, steering round the places where tree-sitter-bash reads it wrongly."""

from __future__ import annotations

import re
from collections.abc import Iterator
from importlib.machinery import PathFinder
from itertools import pairwise

import tree_sitter
from tree_sitter import Node

from phasegate.events.errors import Error

Stage = tuple[Node, list[Node]]
"""A command, and the redirects after it."""
Pipeline = tuple[str, bool, list[Stage]]
"""The `&&` or `||` before it, whether it stands under a `!`, and its stages."""

MAX_COMMAND = 2**20
MAX_CODE = 128 * 1024
"""Of a command, not counting its heredocs."""
HEREDOC = "/dev/heredoc/"
HERESTRING = "/dev/herestring/"
"""What follows `<` in place of a heredoc (its number) or a here-string (its word)."""

_IN_CODE = re.compile(
    r"""\\.|\$'(?:[^'\\]|\\.)*'|'[^']*'|(?<![^\s;&|(])\#[^\n]*|\$?\(\([^()]*\)\)|<<<[ \t]*|<>|["()\n]"""
    r"""|\$(?:\$|\d|[A-Za-z_]\w*)"""
    r"""|<<(-?)[ \t]*((?:[^\s;&|<>()'"]|'[^'\n]*'|"[^"\n]*")+)"""
    r"""|(?<![^\s;&|(])(?:time(?:[ \t]+-p)?|coproc)[ \t]+(?=[{(!]|(?:for|while|until|if|case)\s)""",
    re.S,
)
_IN_QUOTES = re.compile(r'\\.|"|\$\(\([^()]*\)\)|\$\(', re.S)


def _grammar() -> tree_sitter.Language:
    """`tree_sitter_bash.language()`, but for the package's `__init__`, whose imports cost more than a hook."""
    package = PathFinder.find_spec("tree_sitter_bash")
    spec = package and PathFinder.find_spec("tree_sitter_bash._binding", package.submodule_search_locations)
    if not spec or not spec.loader or not (binding := spec.loader.create_module(spec)):
        raise Error("tree-sitter-bash is missing. Install phasegate again.")
    spec.loader.exec_module(binding)
    return tree_sitter.Language(binding.language())


_PARSER = tree_sitter.Parser(_grammar())


class LimitError(Error):
    """The command is too large or too deeply nested to judge."""


def parse(text: str, heredocs: list[tuple[str, bool]]) -> Node:
    """The tree. Each heredoc goes on the list, with whether the shell expands it."""
    if len(text) > MAX_COMMAND:
        raise LimitError(f"The command is past the limit of {MAX_COMMAND // 1024} KiB. Split it up.")
    code = _simplified(text, heredocs).encode("utf-8", "replace")
    if len(code) > MAX_CODE:
        raise LimitError(f"The command is past the limit of {MAX_CODE // 1024} KiB of code. Split it up.")
    root = _PARSER.parse(code).root_node
    # After a long pipeline, the parser may take the next line for more arguments.
    for _ in range(8):
        breaks = _missed_line_ends(root, code) if b"\n" in code and b"|" in code else []
        if not breaks:
            break
        code = b";".join(code[start:end] for start, end in zip([0, *breaks], [*breaks, None], strict=True))
        root = _PARSER.parse(code).root_node
    return root


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def pipelines(node: Node) -> list[Pipeline]:
    """Those of a chain. The parser's own grouping cannot be relied on."""
    found: list[Pipeline] = [("&&", False, [])]
    for part in _flattened(node):
        joint, negated, stages = found[-1]
        if part.type in ("&&", "||"):
            found.append((part.type, False, []))
        elif part.type == "!":
            found[-1] = joint, not negated, stages
        elif part.type == "file_redirect":
            stages[-1][1].append(part)
        elif part.is_named:
            stages.append((part, []))
    return found


def _flattened(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        node = waiting.pop()
        if node.type == "redirected_statement" and not node.child_by_field_name("body"):
            yield node  # as a command with no words, for the redirects to go with
        if node.type in ("list", "pipeline", "negated_command", "redirected_statement"):
            waiting += reversed(node.children)
        else:
            yield node


def _simplified(text: str, heredocs: list[tuple[str, bool]]) -> str:
    """The same command with no heredocs, comments, continued lines, bare `$name`, `<>` or `time {`."""
    out, nesting, at = [], [""], 0
    waiting: list[tuple[int, str, bool]] = []
    while match := (_IN_QUOTES if nesting[-1] == '"' else _IN_CODE).search(text, at):
        token = match[0]
        out.append(text[at : match.start()])
        at = match.end()
        if token in ("(", "$(") or (token == '"' and nesting[-1] != '"'):
            nesting.append(token)
        elif token in (")", '"') and len(nesting) > 1:
            nesting.pop()
        elif token == "\n":
            for number, end, strips_tabs in waiting:
                indent = "\t*" if strips_tabs else ""
                closing = re.compile(rf"^{indent}{re.escape(end)}$\n?", re.M).search(text, at)
                heredocs[number] = text[at : closing.start() if closing else None], heredocs[number][1]
                at = closing.end() if closing else len(text)
            waiting = []
            token += " " * text.startswith("\\", at)  # or the parser takes `\rm` for one more argument
        elif token.startswith("<<<"):
            token = f"<{HERESTRING}"
        elif token.startswith("<<"):
            end = re.sub(r"""['"\\]""", "", match[2])
            waiting.append((len(heredocs), end, bool(match[1])))
            token = f" <{HEREDOC}{len(heredocs)} "
            heredocs.append(("", end == match[2]))
        elif re.fullmatch(r"\$\w+", token):  # the parser splits `$a/$b.c` in two, but not `${a}/${b}.c`
            token = f"${{{token[1:]}}}"
        elif token == "<>":
            token = ">>"
        elif token == "\\\n" or token.startswith(("#", "time", "coproc")):
            token = ""
        out.append(token)
    return "".join(out) + text[at:]


def _missed_line_ends(root: Node, code: bytes) -> list[int]:
    found, waiting = [], [root]
    while waiting:
        node = waiting.pop()
        children = node.children
        waiting += children
        if node.type in ("command", "redirected_statement", "file_redirect"):
            for left, right in pairwise(children):
                if b"\n" in code[left.end_byte : right.start_byte + 1]:
                    found.append(left.end_byte)
    return sorted(found)
