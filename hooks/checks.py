"""Checks around a call: of what a file is to become, and of what a call has left. `submit` runs them all again."""

from __future__ import annotations

import os
from collections.abc import Iterable

from phasegate.events.errors import Error
from phasegate.hooks.call import Reply
from phasegate.hooks.changes import Change
from phasegate.hooks.notes import CHECKED, version_of
from phasegate.statemachine import disk, own_checks
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.checks import messages as check_messages
from phasegate.statemachine.checks import runs
from phasegate.statemachine.checks.messages import lacks_clingo, no_verdict, watched, write_refused, written
from phasegate.statemachine.checks.rules import (
    FAIL,
    MISSING,
    NOT_A_FILE,
    PARSE_LP,
    PASS,
    is_ours,
    named,
    spec_of,
)
from phasegate.statemachine.checks.runs import Job
from phasegate.statemachine.gate import gate
from phasegate.statemachine.lifetime import LIFETIME
from phasegate.statemachine.patterns import under
from phasegate.statemachine.project import Project
from phasegate.statemachine.shapes import Findings, Json, Ruling, State, Workflow
from phasegate.statemachine.state import is_watching
from phasegate.statemachine.submissions.chats import is_news


def before_write(
    checkout: Checkout, state: State, files: dict[str, Change], ruling: Ruling | None, found: Findings
) -> Ruling | None:
    """For a write that the gates let pass. It fills `found`, and leaves what it cannot work out until later."""
    workflow, facts = state["workflow"], ruling[1] if ruling else {}
    due = _due(checkout, state, files)
    contents = {path: files[path].content() for own in named(workflow, files).values() for path in own}
    jobs = [
        Job(workflow, name, path, version_of(content), content)
        for name, paths in named(workflow, contents).items()
        for path in paths
        if (spec := spec_of(workflow, name))["when"] == "before" and (path in due or is_ours(spec))
        if (content := contents[path]) is not None
    ]
    # The fast path cannot tell what git ignores. So our own checks see such a file too, and only never refuse it.
    for name, own in runs.findings(checkout, jobs).items():
        if counting := {
            path: each for path, each in own.items() if path in due or each[0] in (PASS, MISSING)
        }:
            found[name] = counting
    if not found:
        return ruling
    facts = {**facts, "checks": runs.verdicts(found)}
    decision = gate(state, "write", ruling[0]["paths"] if ruling else [], facts)
    return decision and (decision, facts)


def at_the_start(project: Project, workflow: Workflow, reply: Reply) -> None:
    """Say now if clingo is missing. To find that out takes an interpreter, which many writes at once would wait for."""
    for name in workflow.get("checks", ()):
        if (spec := spec_of(workflow, name)).get("command") == PARSE_LP:
            is_missing = own_checks.quick_verdict(spec, b"", project.home.cache) == MISSING
            if is_missing and is_news(project.home, [MISSING, name, spec]):
                reply.for_agent.append(said := lacks_clingo(name))
                reply.for_human.append(said)


def tell_findings(
    project: Project, state: State, files: dict[str, Change], found: Findings, reply: Reply
) -> None:
    """Put what `before_write` found in the reply, and remember it if the write goes ahead."""
    workflow = state["workflow"]
    if failed := _failures(found):
        if not is_watching(workflow):
            reply.deny(write_refused(workflow, failed))
            return
        reply.for_human.append(watched(workflow, failed))
    _tell(project, workflow, found, reply)
    versions = {path: version_of(files[path].content() or b"") for own in found.values() for path in own}
    keys = [Job(workflow, name, path, versions[path]).key for name, own in found.items() for path in own]
    project.home.cache.put(CHECKED, keys)


def after_write(project: Project, files: dict[str, Change], reply: Reply) -> None:
    state, checkout = project.state(), Checkout(project.home)
    there = [path for path, change in files.items() if not change.deletes and os.path.isfile(change.path)]
    versions = {p: version_of(disk.read(project.home.path(p)) or b"") for p in _due(checkout, state, there)}
    seen = project.home.cache.get(CHECKED) or []
    jobs = [
        Job(state["workflow"], name, path, versions[path])
        for name, paths in named(state["workflow"], versions).items()
        for path in paths
    ]
    _run(project, state["workflow"], [job for job in jobs if job.key not in seen], reply)


def after_shell(project: Project, state: State, note: Json, reply: Reply) -> None:
    """With no note of when the call began, every changed file may be its work."""
    if note.get("only_git"):
        return
    tree, home = Checkout(project.home).tree, project.home
    earlier = note.get("scripts", {})
    if changed := [path for path, now in runs.script_digests(home, earlier).items() if now != earlier[path]]:
        now, theirs = tree.digests(changed), tree.files_at(tree.upstream_base, changed)
        runs.note_altered(home, {p: earlier[p] for p in changed if not now[p] or now[p] != theirs.get(p)})
        if altered := runs.altered_scripts(home, changed):
            reply.for_agent.append(f"phasegate: {check_messages.altered(altered)}")
            reply.for_human.append(reply.for_agent[-1])
    since = state["session"]["base"] if state["session"] else note.get("head", tree.head)
    tree.git.deadline = LIFETIME.deadline
    try:
        files = runs.written_since(tree, state, since, note.get("began", 0))
    except Error as error:
        reply.for_agent.append(f"phasegate could not check what this call wrote, so `submit` will. {error}")
        return
    _run(project, state["workflow"], runs.jobs_for(state, files), reply, note.get("head"))


def _run(
    project: Project, workflow: Workflow, jobs: list[Job], reply: Reply, since: str | None = None
) -> None:
    if jobs:
        _tell(project, workflow, runs.by_check(jobs, runs.run(project.home, jobs, since)), reply)


def _tell(project: Project, workflow: Workflow, found: Findings, reply: Reply) -> None:
    """What failed, and where a check gave no verdict. That it is not installed is said once, and to the human too."""
    if failed := _failures(found):
        reply.for_agent.append(written(workflow, failed))
    for name, own in found.items():
        unsure = {path: each for path, each in own.items() if each[0] not in (PASS, FAIL, NOT_A_FILE)}
        is_missing = any(verdict == MISSING for verdict, _ in unsure.values())
        if unsure and (not is_missing or is_news(project.home, [MISSING, name, spec_of(workflow, name)])):
            reply.for_agent.append(said := no_verdict(workflow, name, {name: unsure}))
            if is_missing:
                reply.for_human.append(said)


def _failures(found: Findings) -> Findings:
    """Every check with its failures. Empty if there are none at all."""
    failed = {name: {p: each for p, each in own.items() if each[0] == FAIL} for name, own in found.items()}
    return failed if any(failed.values()) else {}


def _due(checkout: Checkout, state: State, paths: Iterable[str]) -> list[str]:
    """Those that a check names. Of the files that git ignores, only those that its pattern spells out."""
    found = sorted({path for own in named(state["workflow"], paths).values() for path in own})
    if not (ignored := checkout.ignores(state).left_out(found) if found else []):
        return found
    spelled = checkout.tree.spelled([each["files"] for each in state["workflow"]["checks"].values()])
    return [path for path in found if path not in ignored or any(under(path, each) for each in spelled)]
