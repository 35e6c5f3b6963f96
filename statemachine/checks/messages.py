"""What checks found, or why they could not tell."""

from __future__ import annotations

from phasegate.statemachine.checks.rules import FAIL, MISSING, UNFINISHED, spec_of, suffices
from phasegate.statemachine.shapes import Findings, State, Submission, Workflow
from phasegate.statemachine.text import AUDIENCE, counted, for_a_human, listed, one_line, quoted, visible

MOST_LINES, MOST_CHARACTERS, MOST_FILES = 30, 2000, 5
HELD = "check: "
"""Begins the reason why a submission was not implied, where that is a check. The report follows."""
OUT_OF_HOOK_TIME = "It could not finish in the hook's time."
_CANNOT_TELL = {MISSING: "is not installed, so it did not judge", UNFINISHED: "did not finish on"}


def shortened(output: str) -> str:
    text = output.strip()
    kept = "\n".join(text[:MOST_CHARACTERS].splitlines()[:MOST_LINES])
    is_cut = len(text) > MOST_CHARACTERS or len(text.splitlines()) > MOST_LINES
    return kept + "\n… (cut short)" * is_cut


def forbidden(line: str, pattern: str) -> str:
    return f"Line {line} matches the forbidden pattern `{one_line(pattern)}`."


def in_history(said: str) -> str:
    return f"In a commit, which a push would send: {said} Mend the file, and squash the commits."


def silent(code: int) -> str:
    return f"It exited with {code}, and printed nothing."


def signalled(number: int, said: str) -> str:
    return f"It crashed, with signal {number}.\n{said}".strip()


def flooded(most: int) -> str:
    return f"It printed more than {most // 2**20} MiB of output, and was stopped."


def timed_out(seconds: float) -> str:
    return f"It was stopped after {seconds:g} s. If it needs longer, a human can raise its `timeout`."


def altered(paths: list[str]) -> str:
    return (
        f"A call of the agent's changed {listed(paths)}, which only a human may, so it is not run. A human can put"
        " it back, or keep it with `phasegate adopt`."
    )


def report(workflow: Workflow, found: Findings) -> str:
    """A paragraph for each finding. Files with the same one share it."""
    groups: dict[tuple[str, str, str], list[str]] = {}
    for name, each in found.items():
        for path, (verdict, said) in each.items():
            groups.setdefault((name, verdict, said), []).append(path)
    lines, ordered = [], sorted(groups.items(), key=lambda group: group[0][1] != FAIL)
    for (name, verdict, said), paths in ordered[:MOST_FILES]:
        if verdict == FAIL:
            message = visible(spec_of(workflow, name).get("message", ""))
            lines.append(
                f"{listed(paths)} {'fail' if paths[1:] else 'fails'} the check {name}. {message}".strip()
            )
        else:
            lines.append(f"The check {name} {_CANNOT_TELL.get(verdict, 'could not judge')} {listed(paths)}.")
        # The bar is there so that no line passes for our words.
        lines += [f"│ {line}".rstrip() for line in visible(said).splitlines()]
    if rest := [path for _, paths in ordered[MOST_FILES:] for path in paths]:
        lines.append(f"And {counted(len(rest), 'more finding')}, in {listed(dict.fromkeys(rest))}.")
    return "\n".join(lines)


def write_refused(workflow: Workflow, failures: Findings) -> str:
    judges_all = any(own and "command" in spec_of(workflow, name) for name, own in failures.items())
    old_faults = ", along with any fault that the file had before" if judges_all else ""
    return (
        f"BLOCKED: as this would leave it, {report(workflow, failures)}\n\n"
        f"Nothing was written. Mend that{old_faults}, and write it again."
    )


def watched(workflow: Workflow, failures: Findings) -> str:
    return f"phasegate is only watching, and would have refused this write: {report(workflow, failures)}"


def written(workflow: Workflow, failures: Findings) -> str:
    return f"phasegate: {report(workflow, failures)}\nMend that: it cannot be submitted as it is."


def lacks_clingo(name: str) -> str:
    return f"phasegate: clingo is not installed, so the check {name} judges no file. `pip install clingo` mends that."


def no_verdict(workflow: Workflow, name: str, found: Findings) -> str:
    """Of a write that goes ahead with no verdict."""
    verdicts = {verdict for verdict, _ in found[name].values()}
    if all(suffices(spec_of(workflow, name), each) for each in verdicts):
        then = "Until it is installed, its files pass unchecked."
    else:
        then = "That is no pass: it is left to `submit`, which runs it again."
    return f"phasegate: {report(workflow, found)}\n{then}"


def in_the_way(workflow: Workflow, name: str, found: Findings) -> str:
    """Why a checkpoint cannot be submitted, and what to do."""
    left = {
        check: {path: each for path, each in own.items() if not suffices(spec_of(workflow, check), each[0])}
        for check, own in found.items()
    }
    findings = [each for own in left.values() for each in own.values()]
    submit = f"`phasegate submit {quoted(name)}`"
    if any(verdict == FAIL for verdict, _ in findings):
        then = "end your turn" if workflow["source"].get("steps") == "auto" else f"run {submit}"
        step = f"mend what fails, then {then}"
    elif any(said == OUT_OF_HOOK_TIME for _, said in findings):
        step = f"run {submit}, which gives the checks their full time"
    else:
        way = AUDIENCE.way(workflow, f"override {quoted(name)} -m WHY")
        step = f"stop, and ask a human to mend the check, or to {way}"
    return f"{step}.\n{report(workflow, left)}"


def held_by(state: State, name: str) -> str | None:
    """As `in_the_way`, where a submission was not implied for that."""
    why = state.get("unready", {}).get(name, "")
    return why.removeprefix(HELD) if why.startswith(HELD) else None


def held_back(name: str, why: str) -> str | None:
    """The same, for the human."""
    said = f"phasegate: {name} is not submitted yet. Tell the agent: {for_a_human(why.removeprefix(HELD))}"
    return said if why.startswith(HELD) else None


def not_run(fixed: Submission | None) -> list[str]:
    """For the reviewer."""
    return [
        f"The check {name} is not installed, so {listed(paths)} went unchecked."
        for name, each in (fixed.get("checks", {}) if fixed else {}).items()
        if (paths := [path for path, verdict in each["verdicts"].items() if verdict == MISSING])
    ]


def not_on_record(name: str, lacking: dict[str, list[str]]) -> str:
    faults = " ".join(
        f"{name} was approved with no pass of the base's check {check} on {listed(paths)}."
        for check, paths in lacking.items()
    )
    return f"{faults} Have the base's workflow adopted, then submit {name} again, or run `phasegate quick -m WHY`."
