"""What people and agents are told of commits, pushes and revocations."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from phasegate.statemachine.approvals.judge import OVERTAKEN, SPENT, Verdict
from phasegate.statemachine.approvals.ledger import RULE, Approval
from phasegate.statemachine.approvals.terms import ON_HOLD, PAST_THE_RULE, REVOKED, UNDERMINED, Objection
from phasegate.statemachine.checks.messages import not_on_record
from phasegate.statemachine.patterns import ATTRIBUTES, RECORDS, WORKFLOW_FILE
from phasegate.statemachine.reviewers.messages import short_in_base
from phasegate.statemachine.reviewers.rules import Panel, panels, panels_up_to
from phasegate.statemachine.shapes import State, Workflow
from phasegate.statemachine.state import FORGE, is_auto, is_forge_only, is_watching
from phasegate.statemachine.text import listed, one_line, quoted

# Why a push is refused, where the gate's own words do not say.

ONLY_IN_HISTORY = "Only in the history. A later commit undoes this, but a push sends it all the same:"
ALONE = "Run the push by itself, after the rest."
PLAIN = "Use a plain `git push REMOTE BRANCH`, by itself."
NO_HOOK = "Run `git push` by itself. For git to check such pushes as they happen, a human can run `phasegate doctor`."
SKIPS_HOOK = (
    "Run `git push` by itself. A script may push only where git's own hook is sure to hear of it: with no --no-verify"
    " or change to git's hooks, and in another call than one that installs packages or a hook manager."
)


def unforeseeable(why: str, advice: str) -> str:
    return (
        f"BLOCKED: phasegate cannot tell what this would push, as {one_line(why)}. Nothing was pushed.\n\n"
        f"Next: {advice}"
    )


def takes_away(paths: list[str]) -> str:
    return (
        f"BLOCKED: this push would take work away from a long-lived branch of the remote's: {listed(paths)}.\n\n"
        "Next: undo it in a new commit, with `git revert`, and have that approved. Or ask the human to push."
    )


def unseen_commits(branch: str) -> str:
    return f"Run `git fetch REMOTE {quoted(branch)}`, and take those commits in, as `git pull --rebase` does."


def from_elsewhere(ref: str, counted: str) -> str:
    (remote, branch), theirs = counted.split("/", 3)[2:], ref.removeprefix("refs/remotes/")
    said = f"Some of this came from {one_line(theirs)}, but work is counted from {one_line(f'{remote}/{branch}')}."
    if theirs.startswith(f"{remote}/"):
        return f"{said} If that is a long-lived branch, a human can list it under `trunks` in phasegate.yaml."
    syncing = f"git push {quoted(remote)} {quoted(f'{theirs}:{branch}')}"
    return (
        f"{said} If that is a fork, ask the human to bring it up to date, with `{syncing}`."
        " That part then needs no approval."
    )


def litter(paths: list[str]) -> str:
    return (
        f"BLOCKED: this push carries {listed(paths)}, which tools leave behind, and which no review showed.\n\n"
        "Next: add the work by name, and leave such files out. If they are committed already, run"
        f" `{_untracking(paths)}` from the project's root."
    )


def _untracking(paths: list[str]) -> str:
    return f"git rm -q --cached -- {_words(paths)} && git commit --amend --no-edit"


def _words(paths: list[str]) -> str:
    return " ".join(map(quoted, paths))


def only_in_history(paths: list[str], base: str | None) -> str:
    return (
        f"BLOCKED: these commits add lines to {listed(paths)} that a later commit takes out, and that no review"
        f" showed. A push would send them in the history all the same.\n\nNext: {_squashing(base)}"
    )


def forbidden(report: str, base: str | None) -> str:
    return (
        f"BLOCKED: this push would send lines that the workflow forbids.\n{report}\n\n"
        f"Next: take them out of the files, and {_squashing(base)}"
    )


def _squashing(base: str | None) -> str:
    back = f"git reset --soft {base[:12]}" if base else "git update-ref -d HEAD"
    return f"squash the commits, with `{back} && git commit -m MESSAGE`, and push again."


def own_files(paths: list[str]) -> str:
    return (
        f"BLOCKED: this push changes {listed(paths)}, which decides what is gated, and which no checkpoint reviews.\n\n"
        f"Next: ask the human to run `phasegate quick {_words(paths)} -m WHY`, and commit its record."
    )


def fails_in_ci(paths: list[str], problems: list[str]) -> str:
    return (
        f"BLOCKED: `phasegate verify --base` would fail{f' for {listed(paths)}' if paths else ''}, by the workflow that"
        f" the remote has. {' '.join(problems)}\n\n"
        "Next: ask the human to run that command, which says what to do."
    )


def foreign(paths: list[str]) -> str:
    return (
        f"BLOCKED: this push carries {listed(paths)}. In .phasegate/, you may push only a record that this"
        " repository's logs wrote, that the remote has, or that an approver signed. CI would take any other for an"
        " approval.\n\nNext: take that out of the commits. If it is genuine, a human can admit it with"
        f" `phasegate quick {_words(paths)} -m WHY`."
    )


def watched(refusal: str) -> str:
    why = refusal.removeprefix("BLOCKED: ").partition("\n")[0].removesuffix(" Nothing was pushed.")
    return f"phasegate is only watching, and would have refused this: {why}"


# What the agent is told of a commit that it has just made.


def beyond_approval(state: State, name: str, litter: list[str], changed: list[str]) -> str:
    said = [f"phasegate: this commit is not as approved at {name}, so it cannot be pushed as it is."]
    if litter:
        said.append(
            f"It holds {listed(litter)}, which tools leave behind, and which the review left out. From the project's"
            f" root, run `{_untracking(litter)}`, and have git ignore such files."
        )
    if changed:
        again = "End your turn" if is_auto(state) else f"Run `phasegate submit {name}`"
        said.append(
            f"{listed(changed)} changed after the approval, perhaps by a formatter in git's hooks."
            f" {again} to have that approved: the reviewer is shown only what differs."
        )
    return " ".join(said)


# What `verify --base` says, and what to run so that a branch passes it.
# Each command is for the repository's top folder.

_MOST_NAMED = 50
_FILES = "\0"
"""Stands in a sentence for the files that it is about."""


def approving(workflow: Workflow, prefix: str, lacks: Sequence[tuple[str, str | None]]) -> list[str]:
    """The commands that get these files approved, by the base's workflow of the project at `prefix`.

    Each of `lacks` is a path, and the checkpoint that it needs, if any does.
    """
    if is_forge_only(workflow["source"]):
        return []
    commands, paths, asked = [], dict[str, None](), list[Panel]()
    for path, needs in lacks:
        is_workflow = path == WORKFLOW_FILE and not needs
        joint = panels_up_to(workflow, [needs]) if needs else []
        if is_workflow:
            commands.append(f"phasegate adopt{_key(workflow, panels(workflow))}")
        if any(each.needed > 1 for each in joint) or not {"terminal", "signed"} & {*workflow["approvals"]}:
            commands.append("phasegate status")  # only the checkpoints can, and it names each step
        else:
            paths[path] = None
            asked += joint
    if paths:
        named = map(_word, paths) if len(paths) <= _MOST_NAMED else ()
        commands.append(" ".join(["phasegate quick", *named, "-m WHY"]) + _key(workflow, asked))
    return [f"(cd {_word(prefix[:-1])} && {each})" if prefix else each for each in dict.fromkeys(commands)]


def recording(prefixes: Sequence[str]) -> str:
    folders = " ".join(_word(prefix + RECORDS) for prefix in prefixes)
    return f"git add {folders} && git commit -m 'Record the approval' {folders}"


def restoring(prefix: str, fork: str) -> str:
    file = _word(prefix + WORKFLOW_FILE)
    return f"git checkout {fork[:12]} -- {file} && git commit -m 'Put the workflow back' {file}"


def rewriting(base: str) -> str:
    return (
        "To take such lines out of the history, mend the files, run"
        f" `git reset --soft {base[:12]} && git commit -m MESSAGE`, and push that over the branch."
    )


def unseen_history(paths: list[str]) -> str:
    return (
        f"The branch's commits add lines to {listed(paths)} that a later commit takes out, and that no review showed."
        " Squash the commits, or have a human look at those lines with `quick`."
    )


def no_history(base: str, is_known: bool, is_shallow: bool) -> str:
    branch = base.removeprefix("origin/")
    fetch = quoted(f"+refs/heads/{branch}:refs/remotes/origin/{branch}")
    if is_shallow:
        return f"This is a shallow clone, without the history of {base}. Run `git fetch --unshallow origin {fetch}`."
    if is_known:
        return f"{base} and HEAD have no commit in common. Give the branch that this one will be merged into."
    return f"There is no commit {base} here. Run `git fetch origin {fetch}`, and give origin/{branch}."


def no_workflow(base: str) -> str:
    return f"Anything: {base} has no workflow ({WORKFLOW_FILE}), so nothing is gated."


def not_established(workflow: Workflow, prefix: str) -> list[str]:
    said = []
    if any(each.takes("login") for each in panels(workflow)):
        said.append(
            "That a quorum's database logins are true: only `phasegate verify` on the server shows that."
        )
    if is_watching(workflow):
        said.append(
            f"That anything was approved: the base's {prefix}{WORKFLOW_FILE} has `mode: watch`, so this only reports."
        )
    if not {"signed", FORGE}.issuperset(workflow["source"]["approvals"]):
        said.append("Who approved: the workflow takes unsigned records, which can be rewritten whole.")
    return said


TO_REVIEW = (
    "Ask for an approving review of the pull request as it now stands, from each approver that it takes."
)
NOT_ASKED = "A review on the forge would count, but none was looked for. Give `--pull-request URL`."


def unfetched(submodule: str) -> str:
    return (
        f"What changed in the submodule {submodule}: its commits are not here. If its files were approved,"
        " fetch it with its history, by `git submodule update --init --recursive`, and verify again."
    )


def strange_attributes(prefix: str) -> str:
    return f"{prefix}{ATTRIBUTES} is not as phasegate writes it, and may fold itself. Read it."


def removed(prefix: str) -> str:
    return (
        f"The branch removes {prefix}{WORKFLOW_FILE}, and without it nothing can be approved there. Put it back or,"
        " to stop using phasegate, have the branch merged by someone who may bypass this check."
    )


def objections(failing: Mapping[str, Verdict], prefix: str) -> list[str]:
    """Why approvals that there are do not count. Files with the same cause share a sentence."""
    groups: dict[str, list[str]] = {}
    for path, verdict in failing.items():
        if verdict.objection and (said := _objection(verdict.objection, prefix)):
            groups.setdefault(said, []).append(path)
    return [said.replace(_FILES, listed(paths)) for said, paths in groups.items()]


def _objection(found: Objection, prefix: str) -> str | None:
    if found.panel:
        what = found.checkpoint or f"The adoption of this {WORKFLOW_FILE}"
        return short_in_base(found.panel, found.answers or [], what)
    if found.touched:
        paths = listed([prefix + path for path in found.touched])
        return f"{found.checkpoint} was skipped as untouched, but the branch changes {paths}."
    if found.unchecked:
        return not_on_record(found.checkpoint, found.unchecked)
    return {
        REVOKED: f"The approval of {_FILES} was revoked.",
        UNDERMINED: f"The approval of {_FILES} builds on an earlier round of {found.checkpoint}, which was revoked.",
        ON_HOLD: f"The approval of {_FILES} rests on {found.checkpoint}, which is not approved as it stands.",
        PAST_THE_RULE: f"{_FILES} passed only by the `approve_if` of {found.checkpoint}. That holds only while all that"
        " the branch changes meets it, and never for a trunk or a tag. Push the change on a branch of its own, or have"
        " a human approve it.",
        SPENT: f"The base has taken the approval of {_FILES} already, and moved on.",
        OVERTAKEN: f"The approval of {_FILES} is of a change to an older version than the base has, so it may undo"
        " the base's own change.\nIf the base is a long-lived branch, list it under `trunks`, and approve again."
        " In a stack of pull requests, approve in a new clone, after `git remote set-head origin BASE` there.",
    }.get(found.why)


def _key(workflow: Workflow, asked: list[Panel]) -> str:
    needs_one = "terminal" not in workflow["approvals"] or any(each.takes("key") for each in asked)
    return " --key FILE" if needs_one and "signed" in workflow["approvals"] else ""


def _word(path: str) -> str:
    """One shell word that is no option, and holds no `##`, with which a CI runner's own commands begin."""
    word = quoted(f"./{path}" if path[0] in "-:" else path)
    return re.sub("#(?=#)", "#'$'" if word.startswith("$") else "#''", word)


# What a human is told of taking an approval back.

FOR_THE_AGENT = (
    "Next: do not push that work. If it is pushed already, commit the record of the revocation and push that."
    " Then ask the human how to go on."
)


def _named(approval: Approval) -> str:
    kind = "automatic approval" if approval["kind"] == RULE else approval["kind"]
    what = f"{kind} of {approval['checkpoint']}" if approval["checkpoint"] else "quick approval"
    files = listed(approval["files"]) or "no files"
    return f"the {what} by {one_line(approval['by']['name'])}, {approval['id']} ({files})"


def revoked(approval: Approval, others: list[str]) -> str:
    """`others` are the approvals of the same checkpoint and work that stand."""
    lines = [f"Revoked {_named(approval)}. None of your files was changed."]
    if others:
        lines.append(
            f"Another round of this work is still approved: {listed(others)}. You may want to revoke that too."
        )
    return "\n".join(lines)


def to_share(record: str, branches: list[str], trunks: list[str]) -> str:
    """`branches` are those of the remote that have the approval, and `trunks` the ones among them that are trusted."""
    said = (
        "CI and other clones learn of this only once its record is pushed:"
        f" `git add {record} && git commit -m 'Revoke an approval' {record}`, then push."
    )
    if trunks:
        return f"{said}\nThe work is on {listed(trunks)} already, and stays there until someone reverts it."
    if branches:
        return f"{said}\nEach pushed branch that has the work needs that commit: {listed(branches)}."
    return said


def no_one_id(count: int, start: str) -> str:
    return f"{count} approvals have an id that starts with {start!r}. `phasegate approvals` lists them."


def already(approval: Approval) -> str:
    return f"Nothing was done, as {_named(approval)} is revoked already."


def followed(name: str, by: str, reason: str | None) -> str:
    return one_line(f"phasegate: {by} has revoked an approval of {name}, so it is back in work: {reason}")


def offer(approval: Approval, command: str) -> str:
    """To a human who rejects when nothing waits."""
    return f"To revoke {_named(approval)}: {command}"


def lacking_records(paths: list[str], is_checked_out: bool, is_sparse: bool) -> str:
    files = " ".join(map(quoted, paths))
    add = "git add --sparse" if is_sparse else "git add"
    where = "From the project's root" if is_checked_out else "On the branch that is to be pushed"
    return (
        "the record of this work's approval is not committed, and without it `phasegate verify --base` fails."
        f" {where}, run `{add} {files} && git commit -m 'Add the approval record' {files}`, and push after that."
    )
