"""What a session file says, as people and the original skills write it."""

from __future__ import annotations

import re

from yaml import ScalarNode

from statemachine.mistaber import session_view
from statemachine.model.shapes import State
from statemachine.model.state import STATES
from statemachine.wording.text import did_you_mean
from statemachine.workflow.nodes import Document


def statuses_in(doc: Document, state: State) -> dict[str, str]:
    top = {key.lower(): value for key, (_, value) in doc.pairs(doc.root, "the session file").items()}
    known, found = (*STATES, *session_view.RESULT_STATUSES), {}
    names = {name.lower(): name for name in state["checkpoints"]}
    for key, (_, node) in doc.pairs(top.get("checkpoints"), "checkpoints").items():
        if key.lower() not in names:
            continue
        fields = {field.lower(): value for field, (_, value) in doc.pairs(node, f"checkpoint {key}").items()}
        if "status" in fields:
            status = re.sub(r"[\s-]+", "_", doc.text(fields["status"], "status").strip().lower())
            if status not in known:
                doc.fail(fields["status"], f"unknown status {status!r}. {did_you_mean(status, known)}")
            found[names[key.lower()]] = status
    return found


def target_key(doc: Document) -> str:
    keys = [
        key
        for key, (_, node) in doc.pairs(doc.root, "the session file").items()
        if isinstance(node, ScalarNode)
    ]
    return min((key for key in keys if key.lower().startswith("target")), key=len, default="target")


def target_in(doc: Document) -> str | None:
    pair = doc.pairs(doc.root, "the session file").get(target_key(doc))
    return str(pair[1].value).strip() or None if pair and isinstance(pair[1], ScalarNode) else None
