"""Verifying a branch against its base, from git alone: `verify --base`."""

from __future__ import annotations

import io
import os
import posixpath
from collections.abc import Iterator

from events import record
from events.errors import Error, InvalidEventError
from events.store import Event
from statemachine.facts import content
from statemachine.identity.signatures import is_signed_by
from statemachine.journal.verifying import new_audit
from statemachine.model.catalogue import SIGNED
from statemachine.model.patterns import RECORDS, WORKFLOW_FILE
from statemachine.model.shapes import Json, Manifest, Submission, Workflow
from statemachine.model.translate import translate
from statemachine.rules.audit import is_vouched
from statemachine.rules.decide import accepts
from statemachine.rules.gate import matches
from statemachine.wording.text import quoted
from statemachine.workflow.load import parse
from statemachine.worktree import roots
from statemachine.worktree.git import RAW, raw_changes, raw_diff
from statemachine.worktree.tree import Tree


class Record:
    """A record file, audited under its own workflow."""

    def __init__(self, text: bytes) -> None:
        self.audit = new_audit()
        self.approvals: list[Event] = []
        for line in record.unsealed(io.BytesIO(text)):
            if (event := self.audit.take(line))["type"] in SIGNED:
                self.approvals.append(event)
        self.audit.close()

    def statement(self, event: Event) -> str:
        return self.audit.statements[event["seq"]]


class Grants:
    """The approvals in a branch's records that its base's workflow accepts, and its base has not used."""

    def __init__(self, workflow: Workflow, records: list[Record], used: set[str]) -> None:
        self.workflow, self.used = workflow, used
        self.quick: list[Manifest] = []
        self.by_checkpoint: dict[str, list[Submission]] = {name: [] for name in workflow["checkpoints"]}
        for each in records:
            for event in each.approvals:
                if (
                    event["type"] == "change.approved"
                    and self._is_new(each, event)
                    and self._is_accepted(each, event)
                ):
                    self.quick.append(event["data"]["manifest"])
        # Of two copies of one session's record, the longer one has the last word.
        sessions = {}
        for each in sorted(records, key=lambda each: each.audit.state["head"]["seq"]):
            if session := each.audit.state["session"] or each.audit.state["previous"]:
                sessions[session["id"]] = each
        for each in sessions.values():
            for name in workflow["checkpoints"]:
                if submission := self._approved(each, name):
                    self.by_checkpoint[name].append(submission)

    def _approved(self, each: Record, needs: str) -> Submission | None:
        checkpoints, definitions = each.audit.state["checkpoints"], self.workflow["checkpoints"]
        latest = {event["data"].get("checkpoint"): event for event in each.approvals}
        waiting = [needs]
        for name in waiting:
            checkpoint, event = checkpoints.get(name), latest.get(name)
            if not (checkpoint and event and checkpoint["status"] == "approved" and checkpoint["submission"]):
                return None
            approval = checkpoint["approval"]
            if not approval or approval["by"] != event["actor"] or not self._is_accepted(each, event):
                return None
            if (
                event["type"] == "checkpoint.approved"
            ):  # an override answers for the checkpoints before it too
                waiting += [parent for parent in definitions[name]["after"] if parent not in waiting]
                asked = each.audit.state["workflow"]["checkpoints"][name]["evidence"]
                if not _has_evidence(definitions[name]["evidence"], asked, checkpoint["submission"]):
                    return None
        return checkpoints[needs]["submission"] if self._is_new(each, latest[needs]) else None

    def _is_new(self, each: Record, event: Event) -> bool:
        return each.statement(event) not in self.used

    def _is_accepted(self, each: Record, event: Event) -> bool:
        return accepts(self.workflow, "approve", event["actor"]) and (
            event["actor"]["channel"] != "signed"
            or is_vouched(self.workflow["source"], event, each.statement(event), is_signed_by)
        )


def verify_branch(folder: str, base: str) -> Json:
    top = roots.git_top(folder)
    if not top:
        raise Error("`verify --base` needs a git repository. Run it in a clone.")
    tree = Tree(top)
    commit = tree.git.resolve(base)
    fork = commit and tree.git.line("merge-base", commit, "HEAD")
    if not commit or not fork:
        raise Error(_no_history(tree, base, bool(commit)))
    result: Json = {"verified": True, "base": commit, "files": [], "problems": [], "not_established": []}
    workflows = [path for path in tree.at(commit) if posixpath.basename(path) == WORKFLOW_FILE]
    if not workflows:
        result["not_established"].append(
            f"Anything: {base} has no workflow ({WORKFLOW_FILE}), so nothing is gated."
        )
    changed = raw_diff(tree.git.run("diff-tree", *RAW, fork, "HEAD"))
    for path in workflows:
        prefix = path.removesuffix(WORKFLOW_FILE)
        below = {
            p.removeprefix(prefix): new
            for p, (old, new) in changed.items()
            if p.startswith(prefix) and old != new
        }
        if below:
            _verify_project(tree, commit, prefix, below, result)
    return {**result, "verified": all(each["approved"] for each in result["files"])}


def _verify_project(tree: Tree, base: str, prefix: str, changed: Manifest, result: Json) -> None:
    blob = tree.at(base)[prefix + WORKFLOW_FILE]
    workflow = translate(parse(tree.git.content(blob), f"the base's {prefix}{WORKFLOW_FILE}"))
    merged = {p: b for p, b in tree.at(base).items() if p.startswith(f"{prefix}{RECORDS}/")}
    added = {
        p: b for p, b in tree.at("HEAD").items() if p.startswith(f"{prefix}{RECORDS}/") and merged.get(p) != b
    }
    records = list(_valid(tree, added, result["problems"]))
    grants = Grants(workflow, records, _used(tree, base, f"{prefix}{RECORDS}", records))
    gated = {
        (path, needs)
        for action in ("commit", "push")
        for path, _, needs in matches(workflow, action, changed)
    }
    for path, needs in [*sorted(gated), *([(WORKFLOW_FILE, None)] if WORKFLOW_FILE in changed else [])]:
        blob_now, how = changed[path], None
        if needs and any(
            _lists(tree, workflow, needs, each, path, blob_now) for each in grants.by_checkpoint[needs]
        ):
            how = needs
        elif any(manifest.get(path, "") == blob_now for manifest in grants.quick):
            how = "quick"
        result["files"].append({"path": prefix + path, "blob": blob_now, "needs": needs, "approved": how})
    if workflow["approvals"] != ["signed"]:
        result["not_established"].append(
            "Who approved: the workflow takes unsigned records, which can be rewritten whole."
        )


def _lists(
    tree: Tree, workflow: Workflow, needs: str, submission: Submission, path: str, blob: str | None
) -> bool:
    if submission["manifest"].get(path, "") == blob:
        return True
    expected = workflow["checkpoints"][needs]["ignore_ticks"] and submission["unticked"].get(path)
    return bool(blob and expected and content.unticked(tree.git.content(blob)) == expected)


def _has_evidence(wanted: Json, asked: Json, submission: Submission) -> bool:
    for key, spec in wanted.items():
        result = submission["evidence"].get(key) or {}
        if spec["required"] and not (
            asked.get(key) == spec and result.get("fresh") and result["verdict"] == "pass"
        ):
            return False
    return True


def _valid(tree: Tree, files: dict[str, str], problems: list[str]) -> Iterator[Record]:
    for path, blob in files.items():
        try:
            yield Record(tree.git.content(blob))
        except InvalidEventError as error:
            problems.append(f"{path} is no valid record: {error}.")


def _used(tree: Tree, base: str, folder: str, records: list[Record]) -> set[str]:
    """The statements of approvals that the base has or ever had, under whatever name or re-hashed envelope."""
    places = {each.statement(event).split("\n")[1].encode() for each in records for event in each.approvals}
    if not places:
        return set()
    commits = tree.git.run("rev-list", "--first-parent", base, "--", f":(literal){folder}")
    words = ("--stdin", "--no-commit-id", "--root", "-m", *RAW)
    changes = raw_changes(tree.git.run("diff-tree", *words, "--", f":(literal){folder}", feed=commits))
    texts = tree.git.contents(list({new for _, (_, new) in changes if new}))
    related = {blob: blob for blob, text in texts.items() if any(place in text for place in places)}
    return {text for each in _valid(tree, related, []) for text in each.audit.statements.values()}


def _no_history(tree: Tree, base: str, is_known: bool) -> str:
    branch = base.removeprefix("origin/")
    fetch = quoted(f"+refs/heads/{branch}:refs/remotes/origin/{branch}")
    if os.path.exists(tree.path(tree.git.line("rev-parse", "--git-path", "shallow") or "shallow")):
        return f"This is a shallow clone, without the history of {base}. Run `git fetch --unshallow origin {fetch}`."
    if is_known:
        return f"{base} and HEAD have no commit in common. Give the branch that this one will be merged into."
    return f"There is no commit {base} here. Run `git fetch origin {fetch}`, and give origin/{branch}."
