"""Where a review on the forge is an approval, the agent may give none and dismiss none."""

from __future__ import annotations

import json
import re
from contextlib import suppress

from phasegate.events.errors import Error
from phasegate.hooks import guard
from phasegate.hooks.bash import script as bash_script
from phasegate.hooks.bash import step as bash_step
from phasegate.hooks.call import Call, Reply
from phasegate.statemachine.forge import messages
from phasegate.statemachine.project import Project
from phasegate.statemachine.state import FORGE

_SUSPECT = r"(?i)review|approve|lgtm|statuses"
_BY_A_CLIENT = {
    "gh": r"\bpr review\b.* (?:--approve|-a\w*)(?:=true)?(?: |$)",
    "tea": r"\b(?:pr|pulls?) (?:approve|lgtm|a|review)\b",
    "fj": r"\bpr review\b.* --approve\b",
}
_BY_A_TOOL = r'(?i): "(?:approved?|(?:un)?dismiss\w*|delete)"'
_CALLERS = ("gh", "tea", "hub", "curl", "wget", "http", "https", "xh", "node", "ruby", "perl", "deno", "bun")
_BY_THE_API = (
    r"""(?s)(?=.*/reviews\b).*(?:\bevent\b[\\"':= ]+APPROVE|dismissals|(?:-X|--method|--request)[ =]?DELETE)"""
    r"|(?=.*[dt]PullRequestReview\b).*APPROVE|.*dismissPullRequestReview"
    r"|(?=.*/statuses/).*(?i:context\W+phasegate)"
)


def judge_script(call: Call, script: bash_script.Script, projects: list[Project], reply: Reply) -> None:
    if re.search(_SUSPECT, script.text) and any(_answers(script, step) for step in script.steps):
        _refuse(call, projects, reply)


def judge_tool(call: Call, words: set[str], given: object, projects: list[Project], reply: Reply) -> None:
    """`words` are those of its name. Some servers have one tool for all that can be done to a review."""

    is_of_reviews = words & {"review", "reviews"} and not words & {"get", "list", "read", "search"}
    is_named = words & {"approve", "dismiss"} and words & {"pull", "pr", "merge", "review"}
    if is_named or (is_of_reviews and re.search(_BY_A_TOOL, json.dumps(given, default=str))):
        _refuse(call, projects, reply)


def _answers(script: bash_script.Script, step: bash_step.Step) -> bool:
    words = " ".join(word for word in step.arguments if " " not in word)  # and so no title or message
    if step.name in _BY_A_CLIENT and re.search(_BY_A_CLIENT[step.name], words):
        return True
    if step.name not in _CALLERS and not step.name.startswith("python"):
        return False
    if step.name in ("gh", "tea", "hub") and "api" not in step.arguments:
        return False
    named = (word.rpartition("@")[2] for word in step.arguments if word.endswith(".json"))
    files = (script.file_text(each, step.cwd) or "" for each in named)
    return bool(re.match(_BY_THE_API, " ".join([*step.arguments, step.stdin or "", *files])))


def _refuse(call: Call, projects: list[Project], reply: Reply) -> None:
    for project in projects:
        with suppress(Error):  # a broken workflow is reported by whatever needs it
            if FORGE in project.known_workflow()["approvals"]:
                guard.refuse(call, project, [], f"BLOCKED: {messages.NEVER}", reply, why="human_only")
