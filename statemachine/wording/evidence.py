"""What evidence lacks, and what to run for it."""

from __future__ import annotations

from statemachine.rules import evidence
from statemachine.wording.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from statemachine.model.shapes import EvidenceSpec, Run, State


def objections(state: State, name: str) -> list[str]:
    """What a checkpoint's evidence has against it."""
    checkpoint, specs = state["checkpoints"][name], state["workflow"]["checkpoints"][name]["evidence"]
    found = (
        objection(key, specs[key], checkpoint["runs"].get(key, []), checkpoint["content"]) for key in specs
    )
    return list(filter(None, found))


def objection(name: str, spec: EvidenceSpec, runs: list[Run], content: str | None) -> str | None:
    """Why this evidence stops a submission, and what to run, if it does."""
    if not (reason := evidence.objection(spec, runs, content)):
        return None
    run = evidence.standing(runs, content)
    behind = f"`{one_line(run['command'])}`" if run and run["command"] else ""
    why = {
        "failed": f"{name} failed in {behind}. Fix that, then run",
        "missing": f"{name} has no recorded run. Run",
        "inconclusive": f"{name} was inconclusive in {behind} ({run and run['why']}). Run",
        "stale": f"{name} is stale: covered files changed since {behind} began. Run",
    }[reason]
    command = rerun(spec, run)
    if "path" in spec and command.endswith(" TEST_COMMAND"):
        return f"{why} `{command}`, with the command that writes {one_line(spec['path'])}."
    if "***" in behind and "command" not in spec:
        return f"{why} `{command}`, adding what stood for *** if the tests need it."
    return f"{why} `{command}`."


def rerun(spec: EvidenceSpec, run: Run | None) -> str:
    """The surest command to get a new result, for anyone at the project's root."""
    from statemachine.wording import repeating  # noqa: PLC0415 - only wanted where evidence is lacking

    return repeating.under_run(spec.get("command") or repeating.command_for(spec, run))
