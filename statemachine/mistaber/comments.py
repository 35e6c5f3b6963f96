"""Carrying comments over from one YAML text to its rewriting, since PyYAML drops them."""

from __future__ import annotations

import re

import yaml
from yaml import MappingNode, Node, SequenceNode


def with_comments_of(old: bytes, new: str, but: str) -> str:
    """Each comment stays with the key on its line, or the next. Those that start with `but` are dropped."""
    text = old.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    if "#" not in text or "\0" in text:
        return new
    code = list(text)  # with every scalar blanked out, as a # in one starts no comment
    for each in yaml.scan(text):
        if isinstance(each, yaml.ScalarToken):
            span = slice(each.start_mark.index, each.end_mark.index)
            code[span] = re.sub("#", " ", text[span])
    old_keys, new_keys, lines = _key_lines(yaml.compose(text)), _key_lines(yaml.compose(new)), new.split("\n")
    above: dict[int, str] = {}
    for match in re.finditer("#.*", "".join(code)):
        comment, start = match[0], match.start()
        if comment.startswith(but):
            continue
        line = text.count("\n", 0, start)
        key = next((key for key, at in old_keys.items() if at >= line and key in new_keys), None)
        target = len(lines) - 1 if key is None else new_keys[key]
        if key is not None and old_keys[key] == line and re.search(r": [\w-]+$|:$", lines[target]):
            lines[target] += f"  {comment}"
        else:
            above[target] = (
                above.get(target, "")
                + " " * (len(lines[target]) - len(lines[target].lstrip()))
                + f"{comment}\n"
            )
    return "\n".join(above.get(at, "") + line for at, line in enumerate(lines))


def _key_lines(node: Node | None, path: str = "") -> dict[str, int]:
    found: dict[str, int] = {}
    if isinstance(node, MappingNode):
        for key, value in node.value:
            found |= {f"{path}/{key.value}": key.start_mark.line, **_key_lines(value, f"{path}/{key.value}")}
    elif isinstance(node, SequenceNode):
        for at, item in enumerate(node.value):
            found |= {f"{path}/{at}": item.start_mark.line, **_key_lines(item, f"{path}/{at}")}
    return found
