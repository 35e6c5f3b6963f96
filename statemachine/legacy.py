"""Reading what earlier releases stored. Nothing new is written in these forms.

An event is decided under the rules that it names, so that a log keeps its verdict.
"""

from __future__ import annotations

import re

from phasegate.events.errors import InvalidEventError
from phasegate.events.event import Event
from phasegate.statemachine import shelf
from phasegate.statemachine.modes import MODES, bare
from phasegate.statemachine.patterns import has_placeholder
from phasegate.statemachine.shapes import Facts, History, Json, Manifest, State, Submission
from phasegate.statemachine.state import (
    APPROVED,
    RETURNS,
    RULES,
    STATELESS,
    all_approved,
    approved_manifest,
    begun_after,
    carries_merges,
    is_per_branch,
    pushable,
)

Lasting = dict[str, dict[str, list[str | None]]]

_UNGATED_FILES = (".claude/settings.json", ".claude/settings.local.json")
_UNGATED_FOLDERS = (".claude/skills/phasegate/", ".claude/commands/phasegate/")
"""Under rules 1 and 2, no pattern took these in."""
MARKS = "/marks "
"""Before a path in `unticked`, under rules 2: its digest with `[-]` and `[~]` cleared too."""
_KEYS_OF_2 = {
    *("signed_after", "follows", "branches", "login", "together", "consent", "upstream", "checks"),
    *("reset_later", "outside", "left_out", "taken_in"),
}
_KEYS_OF_3 = {"history", "unchanged", "approvals", "revocation"}
_SETTINGS_OF_2 = {
    "version": 2,
    "mode": "watch",
    "file_modes": True,
    "sessions": "per-branch",
    "clean_merges": "carry",
    "outside_changes": "review",
}
_FACTS_OF_2 = {
    "gate.allowed": {"discarded", "merged", "unmerged", "elsewhere"},
    "gate.denied": {"overtaken"},
}
_EVENTS_OF_2 = {
    *(f"session.{name}" for name in ("named", "reopened", "parked", "resumed", "moved")),
    *(
        f"checkpoint.{name}"
        for name in ("skipped", "amended", "restored", "withdrawn", "borrowed", "narrowed")
    ),
    *("checkpoint.endorsed", "workflow.endorsed", "breach.declined", "log.set_aside"),
    *("outside.detected", "outside.cleared"),
}


def under(state: State, rules: int) -> State:
    """The state as these rules see it."""
    workflow = state["workflow"].copy()
    workflow["own"] = [each for each in workflow["own"] if each not in _UNGATED_FILES]
    workflow["own_folders"] = [each for each in workflow["own_folders"] if each not in _UNGATED_FOLDERS]
    workflow.pop("by_code_points", None)
    if rules < RULES:
        workflow["by_code_points"] = True
        workflow["own"] += _UNGATED_FILES
        workflow["own_folders"] += _UNGATED_FOLDERS
    return {**state, "rules": rules, "workflow": workflow}


def history_in(data: Json) -> History:
    """Rules 2 listed it in `before`, under keys that can be no path, and with no marks."""
    found: History = {path: dict(versions) for path, versions in data.get("history", {}).items()}
    for key, blob in sorted(data["before"].items()):
        if blob and key.startswith("/history "):
            found.setdefault(key.split(" ", 2)[-1], {})[bare(blob)] = ""
    return found


def unchanged_in(fixed: Submission | Facts) -> Json:
    """The `files` and their `count`, which is None if none was stored. Rules 1 and 2 had these in `before` too."""
    if "unchanged" in fixed:
        return fixed["unchanged"]
    before = fixed["before"]
    counts = (int(found[1]) for key in before if (found := re.fullmatch("/unchanged: ([0-9]{1,9})", key)))
    files = {p: blob for p, blob in before.items() if blob and p not in fixed["manifest"] and p[:1] != "/"}
    return {"files": files, "count": next(counts, None)}


def is_chained(event: Event) -> bool:
    """Whether the session that this event begins, or holds the workflow of, has a chain of its own."""
    workflow = event["data"]["workflow"]
    return event["rules"] > 2 or workflow.get("version") == 2 or workflow.get("sessions") == "per-branch"


def is_in_an_older_session(event: Event) -> bool:
    """A `quick` holds the upgraded workflow even while a session of version 1 is open, and keeps its setting."""
    data = event["data"]
    return bool(event["session"]) and data.get("workflow", {}).get("version") == 2 and "follows" not in data


def takes_back(event: Event, checkpoint: str | None) -> bool:
    """Whether this revokes its session's approvals of that checkpoint. Since rules 3, an event of its own does."""
    if event["type"] in ("checkpoint.reopened", "checkpoint.withdrawn", "checkpoint.reset"):
        return bool(event["data"]["checkpoint"] == checkpoint)
    return event["data"].get("outcome") == "abandoned"


class Grants:
    """What the commit and push gates remembered of finished work. It is never changed, so an audit can go back."""

    def __init__(self, lasting: Lasting | None = None, own: Lasting | None = None) -> None:
        self._lasting = lasting or {}  # by checkpoint and, under "", by `quick`
        self._own = own or {}  # by session and checkpoint, where that session has returned

    def why(self, state: State, path: str, needs: str, facts: Json) -> str | None:
        """The reason for which such a gate let a file pass."""
        why = None if path in facts.get("overtaken", ()) else self._approval(state, path, needs, facts)
        if why and path in facts.get("merged", ()):
            why = "carried" if carries_merges(state["workflow"]) else None
        is_elsewhere = path in facts.get("elsewhere", ()) and is_per_branch(state["workflow"])
        return why or ("approved_in_worktree" if is_elsewhere else None)

    def after(self, state: State, event: Event, after: State) -> Grants:
        lasting, own, kind, data = dict(self._lasting), dict(self._own), event["type"], event["data"]
        dropped = [
            name
            for name, branch in data.get("branches", {}).items()
            if name in shelf.parked(state) and not branch
        ]
        ended = [each for name in dropped if all_approved(each := shelf.as_if_open(state, name))]
        for session in [state] if data.get("outcome") == "finished" else ended:
            for name in {gate["needs"] for gate in state["workflow"]["gates"] if gate["action"] != "write"}:
                lasting[name] = _with(lasting.get(name, {}), approved_manifest(session, name))
        if kind == "change.approved":
            lasting[""] = _with(lasting.get("", {}), data["manifest"])
        names = []
        if kind in RETURNS and state["shelf"][data["id"]]["finished"]:
            for name in after["checkpoints"]:
                key = f"{data['id']} {name}"
                own[key] = _with(own.get(key, {}), approved_manifest(after, name))
        elif kind.startswith("checkpoint.") and data["to"] != APPROVED and kind != "checkpoint.endorsed":
            later = begun_after(state, data["checkpoint"]) if kind == "checkpoint.amended" else []
            names = [data["checkpoint"], *later]
        for name in state["checkpoints"] if data.get("outcome") in ("abandoned", "delegated") else names:
            gone = own.pop(f"{event['session']} {name}", {})
            lasting[name] = {
                p: [b for b in blobs if b not in gone.get(p, ())]
                for p, blobs in lasting.get(name, {}).items()
            }
        return Grants(lasting, own)

    def _approval(self, state: State, path: str, needs: str, facts: Json) -> str | None:
        blob = facts["carried"][path]
        if (path, blob) in pushable(state, needs).items():
            return "approved"
        if path in facts["spent"]:
            return None
        for by, why in ((needs, "approved_earlier"), ("", "quick")):
            if blob in self._lasting.get(by, {}).get(path, ()):
                return why
        parked = (pushable(each, needs) for each in shelf.open_and_parked(state)[1:])
        return "parked" if any((path, blob) in each.items() for each in parked) else None


def _with(versions: dict[str, list[str | None]], manifest: Manifest) -> dict[str, list[str | None]]:
    """The last eight of each file."""
    return versions | {
        p: [*(b for b in versions.get(p, ()) if b != blob), blob][-8:] for p, blob in manifest.items()
    }


def check_version(event: Event) -> None:
    if event["rules"] != rules_for(event["type"], event["data"]) or not _KEYS_OF_3.isdisjoint(event["data"]):
        raise InvalidEventError(f"there is no such event under rules {event['rules']}")


def rules_for(event: str, data: Json) -> int:
    """Before rules 3, an event named the oldest version that decides it the same way."""
    if event in STATELESS:
        facts = data.get("facts")
        newer = isinstance(facts, dict) and facts.keys() & _FACTS_OF_2.get(event, ())
        return 2 if "watched" in data or newer or data.get("why") in ("parked", "left_out", "check") else 1
    workflow, manifest = data.get("workflow"), data.get("manifest")
    is_newer = (
        not _KEYS_OF_2.isdisjoint(data)
        or ("comments" in data and event == "checkpoint.approved")
        or (event == "workflow.adopted" and "signature" in data)
        or (isinstance(workflow, dict) and _needs_rules_2(workflow))
        or (isinstance(manifest, dict) and any(str(blob).startswith(MODES) for blob in manifest.values()))
    )
    return 3 if event == "approval.revoked" else 2 if is_newer or event in _EVENTS_OF_2 else 1


def _needs_rules_2(workflow: Json) -> bool:
    """This is asked before anyone has checked the workflow's shape."""
    checkpoints = _mappings_in(workflow.get("checkpoints"))
    if any("approvers" in each or "quorum" in each for each in checkpoints):
        return True
    for spec in (spec for each in checkpoints for spec in _mappings_in(each.get("evidence"))):
        if "expect" in spec or ("path" in spec and ("dir" in spec or "*" in str(spec["path"]))):
            return True
    return any(workflow.get(key) == value for key, value in _SETTINGS_OF_2.items()) or _has_names(workflow)


def _has_names(workflow: Json) -> bool:
    """Or an archive."""
    try:
        checkpoints = workflow["checkpoints"].values()
        return any("archive" in each or any(map(has_placeholder, each["covers"])) for each in checkpoints)
    except (KeyError, TypeError, AttributeError):
        return False


def _mappings_in(mapping: object) -> list[Json]:
    return [each for each in mapping.values() if isinstance(each, dict)] if isinstance(mapping, dict) else []
