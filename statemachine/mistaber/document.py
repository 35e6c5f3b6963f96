"""The session file as YAML: reading it as people write it, and writing it with their keys and comments kept."""

from __future__ import annotations

import re

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from phasegate.statemachine import disk
from phasegate.statemachine.home import Home
from phasegate.statemachine.mistaber import drop_in, session_view
from phasegate.statemachine.shapes import Json, State
from phasegate.statemachine.state import STATES
from phasegate.statemachine.text import did_you_mean
from phasegate.statemachine.workflow.nodes import Document, FileError


def statuses_in(doc: Document, state: State) -> dict[str, str]:
    known, found = (*STATES, *session_view.RESULT_STATUSES), {}
    names = {name.lower(): name for name in state["checkpoints"]}
    checkpoints = _in_any_case(doc, doc.root, "the session file").get("checkpoints")
    for key, (_, node) in doc.pairs(checkpoints, "checkpoints").items():
        if key.lower() in names and (value := _in_any_case(doc, node, f"checkpoint {key}").get("status")):
            status = re.sub(r"[\s-]+", "_", doc.text(value, "status").strip().lower())
            if status not in known:
                doc.fail(value, f"unknown status {status!r}. {did_you_mean(status, known)}")
            found[names[key.lower()]] = status
    return found


def target_in(doc: Document) -> str | None:
    pair = doc.pairs(doc.root, "the session file").get(_target_key(doc))
    if not (pair and isinstance(pair[1], ScalarNode)):
        return None
    return str(pair[1].value).strip() or None


def render(home: Home, state: State, taken_in: bytes | None) -> None:
    """Rewrite our keys, unless the file holds an edit other than `taken_in`, which has been acted on."""
    if not (state["session"] or state["previous"]):
        return
    name, text = state["workflow"]["source"]["session_file"], session_view.read(home, state)
    stamp = session_view.stamp_of(text or b"")
    if text != taken_in and text is not None and not (stamp and stamp["intact"]):
        return
    try:
        doc = Document(name, text or b"")
        ours = session_view.view(state)
        ours[_target_key(doc)] = ours.pop("target", None) or target_in(doc)
        body = yaml.serialize(
            _merged(doc, doc.root, ours), Dumper=yaml.SafeDumper, allow_unicode=True, width=2**16
        )
    except FileError:
        return  # `take_in` has said so, and a file that cannot be read is not overwritten
    shown = statuses_in(Document(name, body.encode()), state)
    body = _with_comments_of(text or b"", body)
    if session_view.read(home, state) == text:
        disk.write(home.path(name), session_view.stamped(state, shown, body), durable=True)
        session = state["session"] and state["session"]["id"]
        home.local.put(session_view.LAST_SHOWN, {"session": session, "shown": session_view.marks(shown)})
    if state["drop_in"] and not home.has(drop_in.MARK):
        disk.write(home.path(drop_in.MARK), b"")


def _in_any_case(doc: Document, node: Node | None, what: str) -> dict[str, Node]:
    return {key.lower(): value for key, (_, value) in doc.pairs(node, what).items()}


def _target_key(doc: Document) -> str:
    pairs = doc.pairs(doc.root, "the session file")
    keys = [key for key, (_, node) in pairs.items() if isinstance(node, ScalarNode)]
    return min((key for key in keys if key.lower().startswith("target")), key=len, default="target")


def _merged(doc: Document, node: Node | None, ours: Json) -> Node:
    """The mapping with our keys set. Other people's nodes are kept as they were spelled."""
    pairs = {key.lower(): pair for key, pair in doc.pairs(node, "this").items()}
    for key, value in ours.items():
        old_key, old = pairs.get(key.lower(), (_node(key), None))
        if value is None:
            pairs.pop(key.lower(), None)
        elif isinstance(value, dict) and not key.endswith("_results"):
            pairs[key.lower()] = old_key, _merged(doc, old, value)
        elif not (isinstance(old, ScalarNode) and old.value == value):
            pairs[key.lower()] = old_key, _node(value)
    return MappingNode("tag:yaml.org,2002:map", list(pairs.values()), flow_style=False)


def _node(value: object) -> Node:
    return yaml.representer.SafeRepresenter(sort_keys=False).represent_data(value)


def _with_comments_of(old: bytes, new: str) -> str:
    """PyYAML drops comments. Each but the stamp is put back with the key on its line, or the next."""
    text = old.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    if "#" not in text or "\0" in text:
        return new
    code = list(text)  # with every scalar blanked out, as a # in one starts no comment
    for each in yaml.scan(text):
        if isinstance(each, yaml.ScalarToken) and each.start_mark and each.end_mark:
            span = slice(each.start_mark.index, each.end_mark.index)
            code[span] = re.sub("#", " ", text[span])
    old_keys, new_keys, lines = _key_lines(yaml.compose(text)), _key_lines(yaml.compose(new)), new.split("\n")
    above: dict[int, str] = {}
    for match in re.finditer("#.*", "".join(code)):
        comment, start = match[0], match.start()
        if comment.startswith(session_view.STAMP):
            continue
        line = text.count("\n", 0, start)
        key = next((key for key, at in old_keys.items() if at >= line and key in new_keys), None)
        target = len(lines) - 1 if key is None else new_keys[key]
        if key is not None and old_keys[key] == line and re.search(r": [\w-]+$|:$", lines[target]):
            lines[target] += f"  {comment}"
        else:
            indent = " " * (len(lines[target]) - len(lines[target].lstrip()))
            above[target] = f"{above.get(target, '')}{indent}{comment}\n"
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
