"""`init --ci`, and what `doctor` says of the forge."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from phasegate.events.errors import Error
from phasegate.hooks.hosts.host import Finding
from phasegate.setup.origin import installed_commit, installed_origin
from phasegate.statemachine import disk
from phasegate.statemachine.forge import finding
from phasegate.statemachine.forge.client import STATUS, TOKEN
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.patterns import WORKFLOW_FILE
from phasegate.statemachine.project import Project
from phasegate.statemachine.state import FORGE, is_for_the_forge
from phasegate.statemachine.text import one_line
from phasegate.statemachine.workflow import load

_JOB = Path(__file__).with_name("job.yml")
_PLACEHOLDER = "OWNER/phasegate@COMMIT"
_SWITCHES = {
    "github": "On GitHub, give the default branch a rule under Settings, Rules: require a pull request, and the"
    f" status check `{STATUS}` from GitHub Actions. Give .github/ a code owner.",
    "gitea": "On Gitea or Forgejo, switch on Actions for the repository. Under Settings, Branches, protect the default"
    f" branch: disable pushes, require the status check `{STATUS}`, and protect the job's file.",
}


class Job(NamedTuple):
    files: dict[str, bytes]  # by their paths from the project's root
    notices: list[str]


def job(root: str, workflow: bytes, origin: str | None) -> Job:
    """The job's file unless there is one, and the workflow with `forge` among its `approvals`."""
    tree, source = Tree(root), load.parse(workflow)
    if not tree.top:
        raise Error("--ci needs a git repository with a remote on a forge.")
    kind = finding.kind_of(finding.address_of(tree, tree.remote or "origin"), source)
    # Gitea reads only the first of these folders that is there, so a new one would switch the other jobs off.
    folders = [".github"] if kind == "github" else [".forgejo", ".gitea", ".github"]
    there = (each for each in folders if os.path.isdir(f"{tree.top}/{each}/workflows"))
    place = f"{tree.top}/{next(there, '.github' if kind == 'github' else '.gitea')}/workflows/phasegate.yml"
    path, action = (
        disk.way_to(place, root),
        _action(kind, origin or installed_origin(), is_installed=not origin),
    )
    text = _JOB.read_text("utf-8").replace(_PLACEHOLDER, action)
    text = text if kind == "github" else text.replace("  merge_group:\n", "")
    files, notices = {WORKFLOW_FILE: _taking_reviews(workflow)}, []
    if (kept := disk.read(place)) is None:
        files[path] = text.encode()
        if "COMMIT" in action:
            notices.append(
                f"In {path}, complete `{action}` with the repository and commit of phasegate that you trust."
            )
    elif b"pull_request_review" not in kept:
        notices.append(
            f"{path} is kept, but no review runs it. Delete it and run `phasegate init --ci` again."
        )
    if kind == "gitea" and FORGE not in source:
        notices.append(
            f"If the remote is GitHub Enterprise, write `forge: github` in {WORKFLOW_FILE} and do this again."
        )
    stale = "Leave stale approvals undismissed: phasegate asks for a new review when a reviewed file changes."
    return Job(files, [*notices, f"{_SWITCHES[kind]} {stale}"])


def examine(project: Project) -> Iterator[Finding]:
    """Only where the agent opens pull requests for review, as it asks the forge."""
    workflow, tree = project.known_workflow(), Tree(project.root)
    if not any(is_for_the_forge(workflow, name) for name in workflow["checkpoints"]):
        return
    forge = finding.of_remote(tree, workflow["source"])
    login, email = forge.user()
    reviewers = [each.get(FORGE, "") for each in workflow["source"].get("approvers", [])]
    is_the_humans = login.casefold() in map(
        str.casefold, [*reviewers, forge.address.repository.partition("/")[0]]
    )
    said = f"The agent works on {forge.address.site} as {one_line(login)}, so {one_line(login)}'s review cannot count."
    cure = (
        f"If you are the reviewer, make the agent an account of its own with write access. Give its token to the client"
        f" in {TOKEN} and in the variable of the tool that opens pull requests, such as GH_TOKEN."
    )
    is_a_reviewer = is_the_humans or (
        not reviewers and email and email == tree.git.line("config", "user.email")
    )
    yield ("warning", said, cure) if is_a_reviewer else ("ok", said, None)


def _action(kind: str, origin: str | None, is_installed: bool) -> str:
    """As `uses` names it. GitHub takes only its own repositories, and Gitea any address."""
    found = re.fullmatch(
        r"git\+(?:https://|ssh://(?:\w+@)?)([\w.-]+)/([\w.-]+/[\w.-]+?)(?:\.git)?(?:@([\w./-]+))?",
        origin or "",
    )
    if not found or (kind == "github" and "github" not in found[1]):
        return _PLACEHOLDER
    commit = (is_installed and installed_commit()) or found[3] or "COMMIT"
    return f"{found[2]}@{commit}" if kind == "github" else f"https://{found[1]}/{found[2]}@{commit}"


def _taking_reviews(workflow: bytes) -> bytes:
    old = load.parse(workflow)
    if FORGE in old["approvals"]:
        return workflow
    wanted, ending = [*old["approvals"], FORGE], b"\r\n" if b"\r\n" in workflow else b"\n"
    line = f"approvals: [{', '.join(wanted)}]".encode()
    new, count = re.subn(
        rb"(?m)^approvals:[^#\r\n]*?(?= *(?:#|\r?$))(?:\r?\n *- *\w+)*", line, workflow, count=1
    )
    new = (
        new
        if count
        else re.sub(rb"(?m)^(?:\xef\xbb\xbf)?version:.*\n", lambda at: at[0] + line + ending, new, count=1)
    )
    with suppress(Error):
        if load.parse(new) == old | {"approvals": wanted}:
            return new
    also = ", and give the approvers their `forge` logins" * ("approvers" in old)
    raise Error(
        f"Add `forge` to `approvals` in {WORKFLOW_FILE}{also}. Then run this again. Nothing was written."
    )
