"""Turning a command's result into evidence, and into words for the agent."""

from __future__ import annotations

import os

from events.event import digest, encode
from hooks.effects import programs
from hooks.evidence import likeness, results
from hooks.evidence.readers import junit
from hooks.evidence.redact import redacted
from hooks.shell.git_command import BRINGING, CHANGING_FILES, git_command
from hooks.shell.script import Script
from hooks.shell.step import options
from statemachine.facts import content
from statemachine.model.patterns import matcher
from statemachine.model.state import lineage
from statemachine.rules import evidence
from statemachine.wording.text import one_line, quoted
from statemachine.worktree import roots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from events.store import Actor
    from hooks.call import Call, Outcome, Reply
    from hooks.evidence.reading import Reading
    from hooks.handlers.projects import Places
    from hooks.shell.step import Step
    from statemachine.journal.transaction import Turn
    from statemachine.model.shapes import EvidenceSpec, Json, Run


def starting_point(turn: Turn, script: Script) -> Json:
    """The covered files and the reports as a command is about to begin."""
    root = turn.project.root
    start: Json = {}
    for name, _, spec in _specs(turn):
        if results.runs_of(spec, script, root):
            start.setdefault("content", {})[name] = content.digest(turn, name)
            if "path" in spec:
                report = os.path.join(root, spec["path"])
                start.setdefault("reports", {})[report] = junit.mark(report)
    return start


def record_call(turn: Turn, call: Call, note: Json) -> list[str]:
    assert call.outcome
    script = Script(call.command or "", note.get("cwd", call.cwd))
    # If the hook before the call never fired, the files as they are now are all there is to go by.
    start = note.get("start", {}) if note else None
    return record(turn, script, call.outcome, start, call.actor, call.delivery)


def record(
    turn: Turn, script: Script, outcome: Outcome, start: Json | None, actor: Actor, delivery: str | None
) -> list[str]:
    """Log each result that the command gave, if a session is open. Returns what to say of them."""
    root, said = turn.project.root, []
    for name, key, spec in _specs(turn):
        reading = results.read(spec, script, outcome, root, start or {}, _runs(turn, name, key))
        if reading and not turn.state["session"]:
            said.append(_message(spec, reading, in_session=False))
        elif reading:
            now = content.digest(turn, name)
            began = now if start is None else start.get("content", {}).get(name)
            # What a pinned command does before it tests is its author's choice.
            run = results.runs_of(spec, script, root)[0 if "command" in spec else -1]
            if _tree_was_moved(turn, name, script, run):
                began = None
            command = redacted(_from_the_root(script, root))
            data = {**_data(name, key, reading, command, began), "facts": {"content": now}}
            turn.add(
                "evidence.recorded", data, actor, delivery and digest(encode([delivery, name, key]))[:32]
            )
            said.append(
                "\n".join(
                    [_message(spec, reading, in_session=True), *_caveat(turn, name, key, reading, began)]
                )
            )
    return list(dict.fromkeys([*said, *(_near_misses(turn, script) if turn.state["session"] else ())]))


def read_bare(call: Call, places: Places, reply: Reply) -> None:
    """Output with no command behind it: it is shown and kept, but satisfies no guard."""
    text = call.outcome.text[-(2**21) :] if call.outcome else ""
    found = ((name, each.read_bare(text)) for name, each in results.READERS.items())
    reader, reading = next((pair for pair in found if pair[1]), ("", None))
    if not reading:
        return

    def work(turn: Turn) -> bool:
        for name, key, spec in _specs(turn) if turn.state["session"] else ():
            if spec.get("reader") == reader:
                turn.add("evidence.recorded", _data(name, key, reading, None, None), call.actor)
        return bool(turn.state["session"])

    in_session = [project.transact(work) for project in places.around()[:1]]
    reply.headline = _message({"reader": reader}, reading, any(in_session))


def _specs(turn: Turn) -> Iterator[tuple[str, str, EvidenceSpec]]:
    for name, definition in turn.state["workflow"]["checkpoints"].items():
        for key, spec in definition["evidence"].items():
            yield name, key, spec


def _runs(turn: Turn, name: str, key: str) -> list[Run]:
    return turn.state["checkpoints"][name]["runs"].get(key, [])


def _data(name: str, key: str, reading: Reading, command: str | None, began: str | None) -> Json:
    result = {"verdict": reading.verdict, "counts": reading.counts, "error_type": reading.error_type}
    ran = {"why": reading.why, "content": began, "scope": reading.scope}
    return {"checkpoint": name, "name": key, "command": command, **result, **ran}


def _from_the_root(script: Script, root: str) -> str:
    """The command as it would be typed at the project's root."""
    folder = os.path.relpath(os.path.realpath(script.cwd), root)
    stands = folder == "." or script.text.startswith("cd /")
    return script.text if stands else f"cd {quoted(folder)} && {script.text}"


def _near_misses(turn: Turn, script: Script) -> Iterator[str]:
    """A word on each pinned command that this one resembles, and is not."""
    root = turn.project.root
    pinned = [
        (key, spec, results.runs_of(spec, script, root)) for _, key, spec in _specs(turn) if "command" in spec
    ]
    counted = [step for _, _, runs in pinned for step in runs]
    others = [step for step in script.direct if step not in counted and "phasegate" not in step.wrappers]
    for key, spec, runs in pinned:
        if not runs and likeness.resembles(spec["command"], others, root):
            yield (
                f"This did not count as {key}: only `{one_line(spec['command'])}` does, as it stands and from"
                f" the project's root. Run `{evidence.rerun(spec, None)}` there."
            )


def _tree_was_moved(turn: Turn, name: str, script: Script, run: Step) -> bool:
    """Whether the command itself changed covered files before the run, as `git stash && pytest` does."""
    workflow = turn.state["workflow"]
    covers = [each for n in lineage(turn.state, name) for each in workflow["checkpoints"][n]["covers"]]
    wanted, tree = matcher(workflow, covers), turn.tree
    for step in script.direct[: script.direct.index(run)]:
        verb, words, _ = git_command(step)
        operands = options(words, "-b -B -c -C")[1]
        stays = operands[:1] in (["list"], ["show"]) or (verb in ("checkout", "switch") and not operands)
        if verb in (*BRINGING, *CHANGING_FILES) and not stays:
            return True
        if not verb:
            changed = (roots.relative(os.path.realpath(c.path), tree.root) for c in programs.changes(step))
            paths = [path for path in changed if path and wanted(path)]
            if tree.tracked(paths) or (paths and tree.changes(None, workflow, covers).keys() & set(paths)):
                return True
    return False


def _caveat(turn: Turn, name: str, key: str, reading: Reading, began: str | None) -> list[str]:
    spec, runs = turn.state["workflow"]["checkpoints"][name]["evidence"][key], _runs(turn, name, key)
    now = turn.state["checkpoints"][name]["content"]
    standing = evidence.standing(runs, now)
    if reading.verdict == "inconclusive":
        return [f"For a sure result, run `{evidence.rerun(spec, runs[-1] if runs else None)}`."]
    if reading.verdict == "fail" and "path" in spec and not _counts_a_failure(reading):
        return ["The report names no failed test, but the run failed: see its exit code and its output."]
    if reading.verdict == "pass" and began != now:
        return ["Covered files changed during this command, so the result is stale. Run it again by itself."]
    if reading.verdict == "pass" and standing and standing["verdict"] == "fail":
        return [f"This run was narrower, so it clears nothing: {evidence.objection(key, spec, runs, now)}"]
    return []


def _counts_a_failure(reading: Reading) -> bool:
    return bool(reading.counts and reading.counts["failed"] + reading.counts["errors"])


def _message(spec: EvidenceSpec, reading: Reading, in_session: bool) -> str:
    """In the original hook's words."""
    counts, passed = reading.counts, reading.verdict == "pass"
    compiles = spec.get("reader") == "clingo"
    if counts and not in_session:
        return f"Test Results: {counts['passed']} passed, {counts['failed']} failed"
    if reading.verdict == "inconclusive":
        return f"{'Compilation' if compiles else 'Tests'} inconclusive: {reading.why}."
    if compiles:
        return (
            "Compilation successful (SAT)"
            if passed
            else f"Compilation failed: {reading.error_type or 'error'}"
        )
    shown = ("passed", "skipped") if passed else ("passed", "failed", "errors")
    lines = [f"   {key.capitalize()}: {counts[key]}" for key in shown] if counts else []
    return "\n".join(["Tests Passed" if passed else "Tests Failed", *lines])
