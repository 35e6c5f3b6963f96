"""What a run showed, what evidence lacks, and what to run for it."""

from __future__ import annotations

from phasegate.statemachine.evidence import commands, rules
from phasegate.statemachine.evidence.rules import has_failed_test, is_fresh, objection
from phasegate.statemachine.shapes import EvidenceSpec, Json, Run, State
from phasegate.statemachine.state import expects_failure, is_auto, is_skippable
from phasegate.statemachine.text import AUDIENCE, counted, one_line

# What evidence lacks, and what to run for it.


def objections(state: State, name: str) -> list[str]:
    """What a checkpoint's evidence has against it."""
    found = [_objection(state, name, key) for key in state["workflow"]["checkpoints"][name]["evidence"]]
    return list(filter(None, [*found, _if_they_pass(state, name)]))


def rerun(spec: EvidenceSpec, run: Run | None, plain: bool = False) -> str:
    """The surest command to get a new result, for anyone at the project's root.

    A `plain` one is for an agent whose hooks will see the run. It spares the human a permission prompt.
    """
    command = spec.get("command") or commands.command_for(spec, run)
    if "dir" in spec and "command" in spec:
        command = commands.in_folder(spec["dir"], command)
    alone = commands.in_subshell(command) if "dir" in spec else command  # the agent's shell stays where it is
    was_of_no_use = (
        run
        and run["verdict"] == "inconclusive"
        and run["command"] in (command, alone)
        and not _cure(spec, run["error_type"])
    )
    return alone if plain and AUDIENCE.shows_exit_codes and not was_of_no_use else commands.under_run(command)


def first_step(spec: EvidenceSpec, runs: list[Run], content: str | None) -> str | None:
    """What to do before the next run, if the last was on these files and showed that another alone will not help."""
    return _cure(spec, runs[-1]["error_type"]) if runs and is_fresh(runs[-1], content) else None


def _objection(state: State, name: str, key: str) -> str | None:
    """Why this evidence stops a submission, and what to run, if it does."""
    spec, checkpoint = state["workflow"]["checkpoints"][name]["evidence"][key], state["checkpoints"][name]
    runs, content = checkpoint["runs"].get(key, []), checkpoint["content"]
    if not (reason := objection(spec, runs, content)):
        return None
    first = first_step(spec, runs, content)
    run = runs[-1] if first else rules.standing(runs, content)
    ran = f"`{one_line(run['command'])}`" if run and run["command"] else ""
    if first:
        why = f"{key} did not count in {ran}: {runs[-1]['why']}. {first}. Then run"
    else:
        why = {
            "failed": f"{key} failed in {ran}. Fix that, then run",
            "passed": f"{key} passed in {ran}, but is expected to fail. Write a test that fails, then run",
            "missing": f"{key} has no recorded run{', and is expected to fail' * expects_failure(spec)}. Run",
            "inconclusive": f"{key} was inconclusive in {ran} ({run and run['why']}). Run",
            "stale": f"{key} is stale: covered files changed since {ran} began. Run",
        }[reason]
    command = rerun(spec, run, is_auto(state))
    if "path" in spec and command.rstrip("')").endswith(" TEST_COMMAND"):
        return f"{why} `{command}`, with the command that writes {one_line(spec['path'])}."
    if reason == "missing" and "command" in spec:
        return f"{why} `{command}`. No other command counts."
    if "***" in ran and "command" not in spec:
        return f"{why} `{command}`, adding what stood for *** if the tests need it."
    return f"{why} `{command}`."


# What a run showed.

_STALE = (
    "Covered files changed during this command, so the result is stale. Run it again by itself. If the"
    " tests themselves write a file, `git status` shows it: have git ignore it, and stop tracking it."
)


def result_text(spec: EvidenceSpec, result: Json, in_session: bool) -> str:
    """In the original hook's words."""
    counts, passed = result["counts"], result["verdict"] == "pass"
    compiles = spec.get("reader") == "clingo"
    if counts and not in_session:
        return f"Test Results: {counts['passed']} passed, {counts['failed']} failed"
    if result["verdict"] == "inconclusive":
        return f"{'Compilation' if compiles else 'Tests'} inconclusive: {result['why']}."
    if compiles and passed:
        return "Compilation successful (SAT)"
    if compiles:
        return f"Compilation failed: {result['error_type'] or 'error'}"
    shown = ("passed", "skipped") if passed else ("passed", "failed", "errors")
    lines = [f"   {key.capitalize()}: {counts[key]}" for key in shown] if counts else []
    return "\n".join(["Tests Passed" if passed else "Tests Failed", *lines])


def caveat(state: State, result: Json) -> str | None:
    """Why a result that has just been recorded may not be what it seems."""
    name, key, verdict, counts = result["checkpoint"], result["name"], result["verdict"], result["counts"]
    spec, checkpoint = state["workflow"]["checkpoints"][name]["evidence"][key], state["checkpoints"][name]
    runs, now = checkpoint["runs"].get(key, []), checkpoint["content"]
    if verdict == "inconclusive":
        command = rerun(spec, runs[-1] if runs else None, is_auto(state))
        if first := _cure(spec, result["error_type"]):
            return f"That does not count for {name}. {first}. Then run `{command}`."
        return f"For a sure result, run `{command}`."
    if result["content"] != now and (verdict == "pass" or expects_failure(spec)):
        return _STALE
    if expects_failure(spec):
        if against := _objection(state, name, key):
            return " ".join(filter(None, [f"For {name}, {against}", _if_they_pass(state, name)]))
        return f"That is the failure that {name} expects." if verdict == "fail" else None
    if verdict == "fail" and "path" in spec and not has_failed_test(spec, counts):
        return "The report names no failed test, but the run failed: see its exit code and its output."
    standing = rules.standing(runs, now)
    if verdict == "pass" and standing and standing["verdict"] == "fail":
        return f"This run was narrower, so it clears nothing: {_objection(state, name, key)}"
    return None


def near_miss(key: str, spec: EvidenceSpec, plain: bool) -> str:
    """For a command that looks like the evidence's, but is not."""
    if "dir" in spec:
        what = f"`{one_line(spec['command'])}` does, as it stands and" if "command" in spec else "a run does"
        return (
            f"This did not count as {key}: only {what} from {one_line(spec['dir'])}/."
            f" At the project's root, run `{rerun(spec, None, plain)}`."
        )
    return (
        f"This did not count as {key}: only `{one_line(spec['command'])}` does, as it stands and from"
        f" the project's root. Run `{rerun(spec, None, plain)}` there."
    )


def rewritten(key: str, spec: EvidenceSpec) -> str:
    return f"Another hook rewrote this command, and so it did not count as {key}. Run `{rerun(spec, None)}`."


# `expect: fail`: why a run was not the failure that is wanted, or not the pass that is owed, and what to do.

NOT_LOADED, NOT_SET_UP, NO_TEST, CRASHED, FEWER = "collection", "setup", "no_test", "crash", "fewer"
"""The `error_type` of such a run."""

WHY = {
    NOT_LOADED: "a file did not load or compile, so its tests never ran",
    NOT_SET_UP: "a test's setup or teardown broke",
    NO_TEST: "no test ran and failed",
    CRASHED: "the runner crashed, or was stopped",
}
_CURES = {
    NOT_LOADED: "Fix any syntax error. Import code that does not exist yet inside the test function, not at the top"
    " of the file",
    NOT_SET_UP: "Fix that. Use code that does not exist yet inside the test function, not in a fixture",
    NO_TEST: "Write a test that the runner finds, and that fails until the code is written",
    CRASHED: "Make the run reach its end",
    FEWER: "Make every test run and pass: none may be skipped, deselected or expected to fail",
}


def expectation(summary: Json) -> str:
    """What stands beside a verdict."""
    if "expect" not in summary:
        return ""
    return "as expected" if summary["verdict"] == "fail" else "where a failure is expected"


def fewer(passed: int | None, earlier: str, ran: int) -> str:
    shown = "it shows no count of tests" if passed is None else f"{counted(passed, 'test')} passed"
    return f"{shown}, but {earlier} ran {ran:,}"


def _cure(spec: EvidenceSpec, error_type: str | None) -> str | None:
    """What to do before the next run, where another run alone would not help."""
    if error_type == NOT_LOADED and "path" in spec:
        return (
            "Fix any syntax error. Import code that does not exist yet inside the test, or write a stub of it"
        )
    return _CURES.get(error_type or "")


def _if_they_pass(state: State, name: str) -> str | None:
    """The way out, where tests that are expected to fail have passed."""
    if "passed" not in rules.objections(state, name).values():
        return None
    workflow = state["workflow"]
    if is_skippable(workflow, name):
        way = AUDIENCE.way(workflow, f"skip {name} -m WHY", in_terminal=True)
    else:
        way = AUDIENCE.way(workflow, f"override {name} -m WHY", in_terminal=True)
    return f"If they rightly pass, as the code is written already, ask the human to {way}."
