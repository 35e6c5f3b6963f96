"""`doctor`: each thing that could leave the gate dead or wrong, with its cure."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from functools import partial

from phasegate.events.errors import Error
from phasegate.events.sqlite import REPAIR
from phasegate.hooks import hosts
from phasegate.hooks.hosts.host import Finding, Host, Needs
from phasegate.hooks.projects import open_project, why_not_a_human
from phasegate.setup import forge, in_git
from phasegate.statemachine import disk
from phasegate.statemachine.asks.entries import script_in
from phasegate.statemachine.asks.lists import LISTS
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.home import DATABASE, PACKAGERS_RULE
from phasegate.statemachine.patterns import WORKFLOW_FILE, named_checkpoints
from phasegate.statemachine.project import Project, workflow_difference
from phasegate.statemachine.reviewers.rules import panels_up_to
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.store.server_log import is_server_address
from phasegate.statemachine.store.verify import verify_log
from phasegate.statemachine.teams.logs import InTrees
from phasegate.statemachine.text import counted
from phasegate.statemachine.workflow.rules import translate


def examine(project: Project, folder: str) -> list[Json]:
    findings: list[Finding] = []
    for check in (
        _log,
        _workflow,
        _store,
        partial(_hooks, folder),
        _packagers,
        _terminal,
        in_git.examine,
        forge.examine,
    ):
        try:
            findings += list(check(project))
        except (Error, OSError) as error:
            findings.append(("fault", str(error), None))
    return as_json(findings)


def as_json(findings: list[Finding]) -> list[Json]:
    """Each is said once."""
    unique = {said: {"level": level, "finding": said, "cure": cure} for level, said, cure in findings}
    return list(unique.values())


def left_to_do(host: Host, root: str, source: Json) -> Iterator[Finding]:
    """What `init` cannot do for the user."""
    if not host.has_chat and not {"terminal", "signed"} & set(source["approvals"]):
        said = f"The workflow takes answers only in a chat, and {host.title} has none for them."
        yield "warning", said, f"Add `terminal` to `approvals` in {WORKFLOW_FILE}, and run `phasegate adopt`."
    try:
        yield from host.setup.left_to_do(root)
    except (Error, OSError) as error:
        said = f"It cannot be told whether {host.title} will run the hooks: {error}"
        yield "warning", said, "Check that file."


def _log(project: Project) -> Iterator[Finding]:
    if not project.state()["log"]:
        yield "ok", "The log is empty. It will adopt the workflow on first use.", None
    elif error := (result := verify_log(project.journal))["error"]:
        yield "fault", f"The log fails at event {error['seq']}: {error['why']}.", REPAIR
    else:
        yield "ok", f"The log verifies: {counted(result['events'], 'event')}.", None


def _workflow(project: Project) -> Iterator[Finding]:
    state, tree = project.state(), Tree(project.root)
    workflow = state["workflow"] if state["log"] else translate(project.workflow_on_disk())
    if difference := workflow_difference(project, state):
        yield "fault", difference, None
    else:
        yield "ok", f"The workflow is valid: {counted(len(workflow['checkpoints']), 'checkpoint')}.", None
    if "runs" not in workflow:
        said = "No gate holds back commands such as `npm publish` or `terraform apply`."
        yield "ok", f"{said} `phasegate adopt --upgrade` offers `run` gates for them.", None
    cure = f"Correct {WORKFLOW_FILE} and run `phasegate adopt`, unless that is meant."
    for entry in (each for gate in workflow.get("runs", ()) for each in gate["entries"]):
        if entry in LISTS:
            yield "warning", f'`run: {entry}` gates a program of that name. The list is "@{entry}".', cure
        elif (script := script_in(entry)) and not project.home.has(script):
            yield "warning", f"A `run` gate names {script}, which is not there.", cure
    for name, each in workflow["source"]["checkpoints"].items():
        if "approve_if" in each and panels_up_to(workflow, [name]):
            yield (
                "warning",
                f"The `approve_if` of {name} never applies, as a rule cannot answer for approvers.",
                cure,
            )
    lists = [gate["patterns"] for gate in workflow["gates"]]
    source = workflow["source"]
    planned = [source.get("plan_mode"), *named_checkpoints(source)]  # their files are yet to be written
    lists += [each["covers"][0] for name, each in workflow["checkpoints"].items() if name not in planned]
    including = {each["text"]: each for patterns in lists for each in patterns if each["include"]}
    for text, pattern in including.items():
        if not tree.changes(None, workflow, [[pattern]], thorough=False):
            cure = f"Fine if the work will create it. Otherwise correct {WORKFLOW_FILE} and run `phasegate adopt`."
            yield "warning", f"The pattern {text} matches nothing.", cure


def _store(project: Project) -> Iterator[Finding]:
    if is_server_address(project.known_workflow()["source"].get("store")):
        for root in InTrees(project.root, open_project).in_sqlite():
            said = f"The workflow names a server, but the log of {root} is in SQLite, so the team's queue lacks it."
            cure = "A reviewer can run `phasegate store move` there."
            yield "fault" if root == project.root else "warning", said, cure


def _hooks(folder: str, project: Project) -> Iterator[Finding]:
    if not shutil.which("phasegate-hook"):
        cure = "Install it with uv or pipx, then run `uv tool update-shell` or `pipx ensurepath`."
        yield "fault", "`phasegate-hook` is not on PATH, so the client refuses every write.", cure
    root, source = project.root, project.known_workflow()["source"]
    for host in (gating := hosts.gating(root)):
        try:
            for name in host.setup.outdated_files(root):
                cure = "A human's `phasegate doctor` or `phasegate init` renews them."
                yield "warning", f"The hooks in {name} are an earlier release's.", cure
            yield from host.setup.examine(root, folder, Needs(source))
        except Error as error:
            yield "fault", str(error), None
        yield from left_to_do(host, root, source)
    for host in hosts.every():
        if host not in gating and host.is_used_in(root):
            cure = f"If its agent works here, run `phasegate init --host {host.name}`."
            yield "warning", f"{host.title} has a folder or settings here, but no hooks of phasegate's.", cure


def _terminal(project: Project) -> Iterator[Finding]:
    if said := why_not_a_human():
        cause, _, cure = said.rpartition(". If ")
        yield "warning", f"{cause}.", f"If {cure}"


def _packagers(project: Project) -> Iterator[Finding]:
    path, rule = project.home.packagers_file, PACKAGERS_RULE.decode()
    if project.home.has(DATABASE) and PACKAGERS_RULE not in (disk.read(path) or PACKAGERS_RULE):
        said = f"{path} is not phasegate's, so hatchling would pack the private files in {rule}."
        yield "warning", said, f"Add `{rule}` to it, under `syntax: glob`."
