"""`describe`: a pull request's description, from what is submitted. What a branch has named stays text."""

from __future__ import annotations

from phasegate.events.errors import Error
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.masking import masked
from phasegate.statemachine.sessions.plans import text_of
from phasegate.statemachine.shapes import State
from phasegate.statemachine.state import waiting
from phasegate.statemachine.submissions.look_first import plan_files
from phasegate.statemachine.submissions.messages import flag_texts
from phasegate.statemachine.text import counted, fenced, listed, one_line

_MOST_PLANS = 40_000
"""Characters. GitHub takes a description of 65,536."""


def describe(tree: Tree, state: State) -> str:
    submitted = [
        name for name, each in state["checkpoints"].items() if each["submission"] and not each["skipped"]
    ]
    name = next(iter(waiting(state) or submitted[-1:]), "")
    if not (state["session"] and name and (fixed := state["checkpoints"][name]["submission"])):
        raise Error(
            "Nothing is submitted, so there is nothing to describe. `phasegate status` names the next step."
        )
    parts = [
        f"Please review `{name}`: {counted(len(fixed['manifest']), 'file')}. Approve, or request changes:"
        " the agent gets your line comments with either answer.\n",
        fenced([listed(fixed["manifest"], 20)], "text"),
    ]
    if flags := flag_texts(fixed.get("look_first", []), 20):
        parts += ["### Look first\n", fenced([said for _, said, _ in flags], "text")]
    if runs := [(key, run) for key, run in fixed["evidence"].items() if run]:
        lines = [f"{key}: {run['verdict']}, by {one_line(run['command'] or '?')}" for key, run in runs]
        parts += ["### Evidence\n", fenced(lines, "text")]
    plans = plan_files(state, name)
    for path in plans:
        text = text_of(tree, path)
        cut = text[: _MOST_PLANS // len(plans)]
        lines = [*cut.splitlines(), *[f"… The rest is in {one_line(path)}."] * (cut != text)]
        parts += ["### The approved plan\n", fenced(lines, "markdown")]
    return masked("\n".join(parts))
