"""Mermaid diagrams, drawn from the transition table and from the workflow."""

from __future__ import annotations

import re

from statemachine.model import lifecycle
from statemachine.model.catalogue import ANYONE, REQUESTS
from statemachine.model.shapes import Workflow
from statemachine.model.state import NOT_STARTED, STATES
from statemachine.wording.text import one_line


def lifecycle_diagram() -> str:
    lines = ["stateDiagram-v2", f"    [*] --> {NOT_STARTED}"]
    for trigger in lifecycle.TRIGGERS:
        who = "" if REQUESTS[trigger].who == ANYONE else f" ({REQUESTS[trigger].who})"
        for status in STATES:
            if to := lifecycle.destination(trigger, status):  # an import has no one destination
                lines.append(f"    {status} --> {to}: {trigger}{who}")
    return "\n".join(lines)


def workflow_diagram(workflow: Workflow) -> str:
    ids = {name: f"c{number}" for number, name in enumerate(workflow["checkpoints"])}
    lines = ["flowchart LR", *(f'    {ids[name]}["{name}"]' for name in ids)]
    lines += [
        f"    {ids[parent]} --> {ids[name]}"
        for name in ids
        for parent in workflow["checkpoints"][name]["after"]
    ]
    for number, gate in enumerate(workflow["gates"]):
        patterns = "<br>".join(_label(pattern["text"]) for pattern in gate["patterns"])
        lines.append(
            f'    {ids[gate["needs"]]} -. opens .-> g{number}{{{{"{gate["action"]}<br>{patterns}"}}}}'
        )
    return "\n".join(lines)


def _label(text: str) -> str:
    return re.sub(r"[^\w ./!-]", lambda match: f"#{ord(match[0])};", one_line(text))
