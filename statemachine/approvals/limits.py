"""`approve_if`: whether a change of this size, in these files, needs no human."""

from __future__ import annotations

import re
from collections.abc import Mapping

from phasegate.statemachine.checks.rules import scripts
from phasegate.statemachine.gate import sensitive
from phasegate.statemachine.patterns import pattern, rule
from phasegate.statemachine.reviewers.rules import panels_up_to
from phasegate.statemachine.shapes import Json, Workflow

INSTRUCTIONS = r"(?i)(?:^|/)(?:agents|claude|gemini)\.md$"
"""An agent reads these at its start, with the files that they take in."""
_STEERING = (
    r"(?i)(?:^|/)(?:phasegate\.yaml|\.git(?:attributes|modules)|codeowners|skill\.md|opencode\.jsonc?|\.mcp\.json"
    r"|(?:agents?|claude|gemini|conventions)(?:\.\w+)?\.md|[^/]*(?:instructions|\.prompt|\.agent|\.chatmode)\.md"
    r"|\.(?:cursor|windsurf|cline)?rules)$"
    r"|(?:^|/)\.(?:phasegate|claude|codex|gemini|cursor|opencode|agents|windsurf|clinerules|roo|junie|kiro/steering"
    r"|specify/memory|github/(?:instructions|prompts|agents|hooks|skills|copilot))/"
)
"""phasegate's own files, and those that tell an agent what to do. Logs are judged by this, so it may not grow."""


def rules_of(workflow: Workflow, name: str) -> list[Json]:
    """None applies where approvers or a quorum answer for the checkpoint, or for one before it."""
    rules: list[Json] = workflow["source"]["checkpoints"][name].get("approve_if", [])
    return rules if rules and not panels_up_to(workflow, [name]) else []


def is_met(workflow: Workflow, name: str, lines: Mapping[str, int]) -> bool:
    """`lines` has every file that the branch changes, with how many lines it adds and removes there."""
    is_barred = any(re.search(_STEERING, path) or path in scripts(workflow) for path in lines)
    if not lines or is_barred or any(sensitive(workflow, lines)):
        return False
    return any(_fits(each, lines) for each in rules_of(workflow, name))


def _fits(limits: Json, lines: Mapping[str, int]) -> bool:
    only = list(map(pattern, limits.get("only", ["**"])))
    size = {"max_files": len(lines), "max_lines": sum(lines.values())}
    return all(size[key] <= limits.get(key, size[key]) for key in size) and all(
        rule(only, path) for path in lines
    )
