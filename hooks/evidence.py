"""Turning a command's result into evidence, and into words for the agent."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO

from phasegate.events.errors import Error
from phasegate.events.event import Actor, digest, encode
from phasegate.hooks import looks, projects
from phasegate.hooks.bash import effects
from phasegate.hooks.bash.git import BRINGING, CHANGING_FILES, git_command
from phasegate.hooks.bash.script import Script, script_of
from phasegate.hooks.bash.step import options
from phasegate.hooks.call import Call, Outcome, Reply
from phasegate.hooks.readers import junit, results
from phasegate.hooks.readers.reading import Reading, excerpt
from phasegate.statemachine import disk
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.evidence.messages import FEWER, caveat, fewer, near_miss, result_text, rewritten
from phasegate.statemachine.evidence.rules import expected_to_fail_in, shortfall
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.masking import masked_command
from phasegate.statemachine.patterns import matcher
from phasegate.statemachine.project import Project
from phasegate.statemachine.shapes import EvidenceSpec, Json, State
from phasegate.statemachine.state import APPROVED, expects_failure, is_auto, lineage
from phasegate.statemachine.store import attachments
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import manifests
from phasegate.statemachine.text import quoted


def starting_point(checkout: Checkout, state: State, script: Script) -> Json:
    """The covered files and the reports as a command is about to begin."""
    tree = checkout.tree
    runs = [
        (name, key, spec) for name, key, spec in _specs(state) if results.runs_of(spec, script, tree.root)
    ]
    start: Json = {}
    if runs and (stamp := looks.stamp(checkout.home, state)) and looks.misses_nothing(tree):
        start["stamp"] = stamp
    for name, key, spec in runs:
        if "command" in spec or "path" not in spec:
            start.setdefault("expected", []).append([name, key])
        start.setdefault("content", {})[name] = manifests.digest(tree, state, name)
        if "path" in spec:
            start.setdefault("reports", {})[spec["path"]] = junit.marks(spec["path"], tree.root)
    return start


def record_call(tx: Transaction, checkout: Checkout, call: Call, note: Json) -> list[str]:
    """`record` for a shell call of the agent's. `note` is what the hook before it left."""
    assert call.outcome
    script = script_of(call, note.get("cwd", call.cwd))
    if call.is_powershell and len(script.certain) > 1:
        call.outcome.unfinished = "it was one part of a PowerShell command"
    # If the hook before the call never fired, the files as they are now are all there is to go by.
    start = note.get("start", {}) if note else None
    known = len(tx.entries)
    said = record(tx, checkout, script, call.outcome, start, call.actor, call.delivery)
    if not note.get("is_rewritten"):
        return said
    lost = [
        rewritten(key, spec)
        for name, key, spec in _specs(tx.state)
        if [name, key] in (start or {}).get("expected", ())
        and not (results.runs_of(spec, script, checkout.tree.root) and _is_conclusive(tx.state, name, key))
    ]
    # The usual advice, to run it plainly, would only lead to the same again.
    return lost if lost and len(tx.entries) == known else [*said, *lost]


def record(
    tx: Transaction,
    checkout: Checkout,
    script: Script,
    outcome: Outcome,
    start: Json | None,
    actor: Actor,
    delivery: str | None,
) -> list[str]:
    """Log each result that the command gave, if a session is open. Returns what to say of them."""
    tree, root, said = checkout.tree, checkout.tree.root, []
    is_still = start and "stamp" in start and start["stamp"] == looks.stamp(checkout.home, tx.state)
    for name, key, spec in _specs(tx.state):
        earlier = tx.state["checkpoints"][name]["runs"].get(key, [])
        if not (reading := results.read(spec, script, outcome, root, start or {}, earlier)):
            continue
        if not tx.state["session"]:
            said.append(result_text(spec, _data(name, key, reading), in_session=False))
            continue
        if _is_settled(tree, tx.state, name, spec):
            continue
        if not expects_failure(spec) and (reading.verdict == "pass" or reading.why == "no test passed"):
            reading = _unless_short(tx, tree, name, key, reading)
        began = start.get("content", {}).get(name) if start else None
        now = began if is_still and began else manifests.digest(tree, tx.state, name)
        if start is None:
            began = now
        if _tree_was_moved(tree, tx.state, name, spec, script):
            began = None
        command = masked_command(_from_the_root(script, root))
        data = {**_data(name, key, reading, command, began), "facts": {"content": now}}
        known = len(tx.entries)
        tx.add("evidence.recorded", data, actor, delivery and digest(encode([delivery, name, key]))[:32])
        for event, _ in tx.entries[known:]:
            lines = excerpt(outcome, has_failed=reading.verdict != "pass")
            attach = partial(attachments.keep, checkout.home, tx.remote, attachments.key_of(event), lines)
            tx.afterwards.append(attach)
        sentences = [result_text(spec, data, in_session=True), caveat(tx.state, data)]
        said.append("\n".join(filter(None, sentences)))
    said = [each for each in said if not any(other.startswith(f"{each}\n") for other in said)]
    if tx.state["session"]:
        missed = results.near_misses([(key, spec) for _, key, spec in _specs(tx.state)], script, root)
        said += [near_miss(key, spec, is_auto(tx.state)) for key, spec in missed]
    return list(dict.fromkeys(said))


def watched_run(
    project: Project, script: Script, actor: Actor, run: Callable[[IO[bytes]], int]
) -> tuple[int, list[str]]:
    """A run that phasegate starts itself, and so sees to its real end. Returns the exit code, and what to say.

    `run` copies the command's output to the file that it is given.
    """
    start = project.transact(lambda tx, checkout: starting_point(checkout, tx.state, script))
    with tempfile.TemporaryDirectory() as folder:
        with open(os.path.join(folder, "output"), "wb") as kept:
            code = run(kept)
        outcome = Outcome("", code)
        outcome.file = kept.name
        try:
            return code, project.transact(
                lambda tx, checkout: record(tx, checkout, script, outcome, start, actor, None)
            )
        except Error as error:
            return code, [f"The result could not be recorded. {error}"]


def read_bare(call: Call, projects: projects.Projects, reply: Reply) -> None:
    """Output with no command behind it: it is shown and kept, but satisfies no guard."""
    text = call.outcome.text[-(2**21) :] if call.outcome else ""
    found = ((name, each.read_bare(text)) for name, each in results.READERS.items())
    reader, reading = next((pair for pair in found if pair[1]), ("", None))
    if not reading:
        return

    def work(tx: Transaction, checkout: Checkout) -> bool:
        for name, key, spec in _specs(tx.state) if tx.state["session"] else ():
            if spec.get("reader") == reader:
                tx.add("evidence.recorded", _data(name, key, reading), call.actor)
        return bool(tx.state["session"])

    in_session = [project.transact(work) for project in projects.around()[:1]]
    reply.headline = result_text({"reader": reader}, _data("", "", reading), any(in_session))


def _is_settled(tree: Tree, state: State, name: str, spec: EvidenceSpec) -> bool:
    """Once a failure is approved, the same tests are meant to pass, and that is no news of this checkpoint."""
    is_approved = state["checkpoints"][name]["status"] == APPROVED
    return expects_failure(spec) and is_approved and not manifests.drift(tree, state, name)


def _unless_short(tx: Transaction, tree: Tree, name: str, key: str, reading: Reading) -> Reading:
    """The reading, unless fewer tests passed than ran when they were to fail."""
    for each in expected_to_fail_in(tx.state, name, key):
        if (now := manifests.digest(tree, tx.state, each)) != tx.state["checkpoints"][each]["content"]:
            tx.add("tree.observed", {"checkpoint": each, "facts": {"content": now}})
    if not (short := shortfall(tx.state, name, key, reading.counts)):
        return reading
    passed = reading.counts["passed"] if reading.counts else None
    return Reading("inconclusive", reading.counts, FEWER, fewer(passed, *short))


def _is_conclusive(state: State, name: str, key: str) -> bool:
    runs = state["checkpoints"][name]["runs"].get(key)
    return bool(runs and runs[-1]["verdict"] != "inconclusive")


def _specs(state: State) -> Iterator[tuple[str, str, EvidenceSpec]]:
    for name, definition in state["workflow"]["checkpoints"].items():
        for key, spec in definition["evidence"].items():
            yield name, key, spec


def _data(
    name: str, key: str, reading: Reading, command: str | None = None, began: str | None = None
) -> Json:
    result = {"verdict": reading.verdict, "counts": reading.counts, "error_type": reading.error_type}
    ran = {"why": reading.why, "content": began, "scope": reading.scope}
    return {"checkpoint": name, "name": key, "command": command, **result, **ran}


def _from_the_root(script: Script, root: str) -> str:
    """The command as it would be typed at the project's root."""
    folder = disk.way_to(os.path.realpath(script.cwd), root)
    stands = folder == "." or script.text.startswith("cd /")
    return script.text if stands else f"cd {quoted(folder)} && {script.text}"


def _tree_was_moved(tree: Tree, state: State, name: str, spec: EvidenceSpec, script: Script) -> bool:
    """Whether the command itself changed covered files before the run, as `git stash && pytest` does."""
    workflow = state["workflow"]
    covers = [each for n in lineage(state, name) for each in workflow["checkpoints"][n]["covers"]]
    wanted = matcher(workflow, covers)
    # What a pinned command does before it tests is its author's choice.
    run = results.runs_of(spec, script, tree.root)[0 if "command" in spec else -1]
    for step in script.direct[: script.direct.index(run)]:
        verb, words, _ = git_command(step)
        operands = options(words, "-b -B -c -C")[1]
        stays = operands[:1] in (["list"], ["show"]) or (verb in ("checkout", "switch") and not operands)
        if verb in (*BRINGING, *CHANGING_FILES) and not stays:
            return True
        if not verb:
            changed = (disk.relative(os.path.realpath(c.path), tree.root) for c in effects.changes(step))
            paths = [path for path in changed if path and wanted(path)]
            if tree.tracked(paths) or (paths and tree.changes(None, workflow, covers).keys() & set(paths)):
                return True
    return False
