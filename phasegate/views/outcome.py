"""What a request did, in words."""

from __future__ import annotations

from events.store import Event
from phasegate.views.diffs import compare
from statemachine.actions.excerpt import excerpt
from statemachine.journal.journal import Project
from statemachine.model.patterns import RECORDS
from statemachine.model.shapes import Json, Request, State
from statemachine.model.state import approved_manifest
from statemachine.rules.decide import REFUSED
from statemachine.wording import advice
from statemachine.wording.text import counted, listed, one_line
from statemachine.worktree import blobs


def told(project: Project, request: Request, earlier: State, state: State, events: list[Event]) -> Json:
    """The `message` of a result and, where files were approved unseen, those `files`."""
    unseen = [
        event["data"] for event in events if event["type"] in ("change.approved", "checkpoint.overridden")
    ]
    files = _sizes(project, unseen[0]) if unseen else []
    if events and events[-1]["type"] == REFUSED:
        done = [event["type"] for event in events if "signature" in event["data"]]
        partly = f" Before that, {counted(len(done), 'signed step')} took effect." if done else ""
        return {"message": events[-1]["data"]["message"] + partly}
    if request["action"] == "abandon":
        return {"message": _abandoned(project, earlier, state)}
    return {"message": _done(project, request, state, events, files), **({"files": files} if unseen else {})}


def _done(project: Project, request: Request, state: State, events: list[Event], files: list[Json]) -> str:
    action, name = request["action"], request.get("checkpoint", "")
    record = (
        f"Its record is to be committed with the work: {RECORDS}/{next(reversed(state['records']), '')}.jsonl"
    )
    if action == "submit":
        manifest = events[-1]["data"]["manifest"]
        invitation = advice.invitation(state, name, excerpt(project, state, name))
        said = f"Submitted {name}: {listed(manifest) or 'no covered file changed'}.\n{invitation}"
        wait = f"\nNext: run `{advice.WAIT.format(checkpoint=name)}`. If it times out, end your turn."
        return said + (wait if request["actor"]["kind"] == "agent" else "")
    table = "".join(f"  {each['kind']:<8} {one_line(each['path'])}  {_size(each)}\n" for each in files)
    resets = [event["data"]["checkpoint"] for event in events if event["type"] == "checkpoint.reset"]
    accepted = [event["data"]["path"] for event in events if event["type"] == "breach.accepted"]
    return {
        "begin": f"Began {one_line(request.get('target', ''))}.",
        "start": f"Started {name}.",
        "approve": f"Approved {name}.\n{record}",
        "override": f"Approved {name} by override, which stays flagged.\n{table}{record}",
        "quick": f"Approved {counted(len(files), 'file')} outside the checkpoints, as an override.\n{table}{record}",
        "reject": f"Rejected {name}. The agent is shown why.",
        "reopen": f"Reopened {name}." + (f" Reset: {listed(resets)}." if resets else ""),
        "finish": "Finished the session." if events else "The session had finished by itself.",
        "adopt": "Adopted the workflow." if events else "This workflow is in force.",
        "accept": f"Accepted {counted(len(accepted), 'changed file')}: {listed(accepted, 20)}."
        if accepted
        else "No breach is open.",
    }[action]


def _sizes(project: Project, data: Json) -> list[Json]:
    """Each file of a manifest, with the lines that it gains and loses where they can be counted."""
    texts, files = blobs.fetch(project, blobs.named_in(data)), []
    for path, new in data["manifest"].items():
        old = data["before"].get(path)
        kind = "deleted" if not new else "changed" if old else "added"
        diff = compare(path, kind, *(texts.get(blob) if blob else b"" for blob in (old, new)))
        counts = (diff.added, diff.removed) if diff.text is not None else (None, None)
        files.append({"path": path, "kind": kind, "added": counts[0], "removed": counts[1]})
    return files


def _size(file: Json) -> str:
    return "binary or huge" if file["added"] is None else f"+{file['added']} -{file['removed']}"


def _abandoned(project: Project, earlier: State, state: State) -> str:
    """What was withdrawn, and how to be rid of what is left."""
    lines, tree = ["Abandoned the session. None of your files was changed."], project.tree
    approved = [name for name, each in earlier["checkpoints"].items() if each["status"] == "approved"]
    remotes = (tree.head and tree.git.line("for-each-ref", "--format=%(objectname)", "refs/remotes")) or ""
    pushed: dict[str, None] = {}
    for name in approved:
        manifest = approved_manifest(earlier, name)
        lines.append(f"Withdrawn: the approval of {name} ({listed(manifest) or 'no files'}).")
        for tip in {tree.git.line("merge-base", "HEAD", each) for each in set(remotes.split())} - {None}:
            pushed |= {path: None for path, blob in manifest.items() if tree.at(tip).get(path) == blob}
    if pushed:
        lines.append(
            f"Already pushed: {listed(pushed)}. That stays on the remote, but no longer counts as approved: pushing"
            " it again needs a new approval, and so does `verify --base` once the changed record is committed."
        )
    if leftovers := state["leftovers"]:
        kept = f" Copies are in {leftovers['kept']}/." if any(leftovers["files"].values()) else ""
        lines.append(
            f"Until the next session begins, its uncommitted files may be thrown away, as by `git restore` or `rm`:"
            f" {listed(leftovers['files'])}.{kept}"
        )
    return "\n".join(lines)
