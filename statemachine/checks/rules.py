"""A workflow's checks: the files that each one names, and what a verdict is worth."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from phasegate.events.event import fingerprint
from phasegate.statemachine.patterns import matcher

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import Json, Verdicts, Workflow

PASS, FAIL = "pass", "fail"
NOT_A_FILE = "not_a_file"
"""A link, a submodule, or a file that a sparse checkout leaves out: there is no text to judge."""
MISSING, CRASHED, FLOODED, UNFINISHED, ALTERED = "missing", "crashed", "flooded", "unfinished", "altered"
"""With these, the check has said nothing of the file."""
PARSE_LP = "phasegate parse-lp {file}"


def spec_of(workflow: Workflow, name: str) -> Json:
    spec: Json = workflow["source"]["checks"][name]
    return spec


def is_ours(spec: Json) -> bool:
    """Whether it runs none of the user's programs."""
    return spec.get("command") in (None, PARSE_LP)


def job_key(workflow: Workflow, name: str, path: str, version: str) -> str:
    """Names one check of one version of a file."""
    return fingerprint([name, spec_of(workflow, name), path, version])


def named(workflow: Workflow, paths: Iterable[str]) -> dict[str, list[str]]:
    """By check, those of these paths that it names, if it names any."""
    if not (checks := workflow.get("checks")):
        return {}
    paths = list(paths)
    found = {name: list(filter(matcher(workflow, [each["files"]]), paths)) for name, each in checks.items()}
    return {name: paths for name, paths in found.items() if paths}


def forbidding(workflow: Workflow) -> list[str]:
    """The checks that have a pattern."""
    return [name for name in workflow.get("checks", {}) if "forbid" in spec_of(workflow, name)]


def judges_pushes(source: Json) -> bool:
    """A pattern holds for all that is pushed, gated or not."""
    checks = source.get("checks", {}).values()
    return any("push" in gate for gate in source["gates"]) or any("forbid" in check for check in checks)


def scripts(workflow: Workflow) -> dict[str, str]:
    """The project's files that checks run, each with a check that does."""
    return {path: name for name, each in workflow.get("checks", {}).items() for path in each["scripts"]}


def suffices(spec: Json, verdict: str | None) -> bool:
    """For a submission."""
    return verdict in (PASS, NOT_A_FILE) or (verdict == MISSING and not spec["required"])


def failed(workflow: Workflow, verdicts: Verdicts) -> list[str]:
    """The files that a check which names them has found fault with."""
    by_check = named(workflow, {path for each in verdicts.values() for path in each})
    return sorted(
        {path for name, own in by_check.items() for path in own if verdicts.get(name, {}).get(path) == FAIL}
    )


def lacking(workflow: Workflow, paths: Iterable[str], verdicts: Verdicts) -> dict[str, list[str]]:
    """By check, those of these files that it names and that have no verdict which suffices."""
    found = {
        name: [p for p in own if not suffices(spec_of(workflow, name), verdicts.get(name, {}).get(p))]
        for name, own in named(workflow, paths).items()
    }
    return {name: own for name, own in found.items() if own}
