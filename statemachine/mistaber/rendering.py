"""Writing the session file, with other people's keys and comments kept."""

from __future__ import annotations

import yaml
from yaml import MappingNode, Node, ScalarNode

from statemachine.mistaber import drop_in, session_view
from statemachine.mistaber.comments import with_comments_of
from statemachine.mistaber.reading import statuses_in, target_in, target_key
from statemachine.model.shapes import Json, State
from statemachine.workflow.nodes import Document, FileError
from statemachine.worktree import disk
from statemachine.worktree.home import Home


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
        ours[target_key(doc)] = ours.pop("target", None) or target_in(doc)
        body = yaml.serialize(
            _merged(doc, doc.root, ours), Dumper=yaml.SafeDumper, allow_unicode=True, width=2**16
        )
    except FileError:
        return  # `take_in` has said so, and a file that cannot be read is not overwritten
    shown = statuses_in(Document(name, body.encode()), state)
    body = with_comments_of(text or b"", body, but=session_view.STAMP)
    if session_view.read(home, state) == text:
        disk.write(home.path(name), session_view.stamped(state, shown, body), durable=True)
        home.local.put(
            session_view.LAST_SHOWN,
            {
                "session": state["session"] and state["session"]["id"],
                "shown": session_view.marks(shown),
            },
        )
    if state["drop_in"] and not home.has(drop_in.MARK):
        disk.write(home.path(drop_in.MARK), b"")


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
