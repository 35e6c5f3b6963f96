"""Moving a project to workflow version 2, to the gates on commands, and to this release's hooks."""

from __future__ import annotations

import codecs
import contextlib
import difflib
from dataclasses import dataclass

from phasegate.events.errors import Error
from phasegate.hooks import hosts
from phasegate.hooks.hosts.host import Finding, Needs
from phasegate.lookup import find_project
from phasegate.requester import ask, new_request
from phasegate.setup import doctor, in_git, install, presets
from phasegate.statemachine import disk
from phasegate.statemachine.patterns import WORKFLOW_FILE
from phasegate.statemachine.project import Project, workflow_difference
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.text import listed
from phasegate.statemachine.workflow import load
from phasegate.statemachine.workflow.nodes import Document

_MEANINGS = {
    "steps": "Writing a plan begins a session, and ending a turn submits what is ready. The agent asks for neither.",
    "approvals": "With `plan_mode: CHECKPOINT`, a yes in the client's own plan dialog approves that checkpoint.",
    "sessions": "From the next session, each belongs to its branch, and waits while another is checked out.",
    "clean_merges": "A file stays approved through a clean rebase or merge. Of a conflict, you see the resolution.",
    "amendments": "Once you approve a change to an approved checkpoint, the approvals after it hold again.",
    "outside_changes": "Your edits behind a shut gate are marked, and block nothing. A review can leave files out.",
    "file_modes": "From the next session, an approval also fixes the executable bit, and link or file.",
}
_UTF_16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


@dataclass(frozen=True)
class Upgrade:
    before: bytes
    after: bytes

    defaults: list[tuple[str, object, str]]  # each key that changes, its new value, and what that means
    is_to_version_2: bool
    adds_gates: bool
    has_other_edits: bool  # which would come into force with it

    @property
    def edits(self) -> list[tuple[int, list[str], list[str]]]:
        """Each one's line, with the lines that go and those that come."""
        old, new = (
            each.decode(_encoding(each)).lstrip("\ufeff").splitlines() for each in (self.before, self.after)
        )
        steps = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        return [(a + 1, old[a:b], new[c:d]) for kind, a, b, c, d in steps if kind != "equal"]


def proposed(project: Project) -> Upgrade | None:
    """None if the file is version 2 already, and has a `run` gate or no place for one."""
    before = disk.read(project.home.path(WORKFLOW_FILE))
    if before is None:
        raise Error(f"There is no {WORKFLOW_FILE} to upgrade. Run `phasegate init`.")
    old, text = load.parse(before), before.decode(_encoding(before))
    changed, defaults = _in_version_2(before, old) if old["version"] == 1 else (text, [])
    has_gates = any("run" in gate for gate in old["gates"])
    gated = None if has_gates else presets.with_asking_gates(project.root, changed)
    if not (has_gates or gated):
        lines = " and ".join(
            f"`{each.partition(' #')[0]}`" for each in presets.asking_gates(project.root, old)
        )
        project.notices.append(f"To hold back commands that cannot be undone, add {lines} to `gates`.")
    if (after := (gated or changed).encode(_encoding(before))) == before:
        return None
    install.plan_for(project, load.parse(after))  # a broken settings file is better found before the question
    has_other_edits = bool(workflow_difference(project, project.state()))
    return Upgrade(before, after, defaults, old["version"] == 1, bool(gated), has_other_edits)


def _encoding(content: bytes) -> str:
    return _UTF_16.get(content[:2], "utf-8")


def _in_version_2(before: bytes, old: Json) -> tuple[str, list[tuple[str, object, str]]]:
    document = Document(WORKFLOW_FILE, before)
    node = document.fields(document.root, "the workflow", load.KEYS)["version"]
    encoding = _encoding(before)
    text = before.decode(encoding)
    at = text.rfind("1", node.start_mark.index, node.end_mark.index)
    changed = f"{text[:at]}2{text[at + 1 :]}" if at >= 0 else text
    new = load.parse(changed.encode(encoding))
    keys = [key for key in new if key != "version" and new[key] != old.get(key)]
    # An alias of the version may stand elsewhere.
    if new["version"] != 2 or any(key not in load.VERSION_2 for key in keys):
        document.fail(
            node, "this version cannot be changed by itself. Write `version: 2`, and run `phasegate adopt`."
        )
    return changed, [(key, new[key], _MEANINGS.get(key, "")) for key in keys if key != "mode"]


def carry_out(project: Project, upgrade: Upgrade, key: str | None = None) -> Json:
    """The result of `adopt`, with `installed`. Unless that succeeds, the file is put back."""
    path = project.home.path(WORKFLOW_FILE)
    if disk.read(path) != upgrade.before:
        raise Error(f"{WORKFLOW_FILE} changed meanwhile. Repeat the command. Nothing was changed.")
    plan = install.plan_for(project, load.parse(upgrade.after))
    project.transact(lambda tx, checkout: None)  # an empty log would adopt the new file in nobody's name
    result: Json = {"ok": False}
    disk.write(path, upgrade.after, durable=True)
    try:
        result = ask(find_project(project.root), new_request("adopt"), key)
    finally:
        if not result["ok"]:
            disk.write(path, upgrade.before, durable=True)
    if not result["ok"]:
        return result
    note = project.home.local.get(install.FILES_NOTE) or {}
    if note.get(WORKFLOW_FILE) == [None, upgrade.before.hex()]:  # still ours, for `uninstall` to take out
        project.home.local.put(install.FILES_NOTE, {**note, WORKFLOW_FILE: [None, upgrade.after.hex()]})
    files = {WORKFLOW_FILE: "updated", **plan.carry_out()}
    notices = [*project.notices, *result["notices"], *plan.notices]
    notices.append("Commit the updated files too, unless git ignores them.")
    if upgrade.is_to_version_2 and "plan_mode" not in project.known_workflow()["source"]:
        notices.append(
            "For the plan dialog and /phasegate:small, add `plan_mode: CHECKPOINT` and that checkpoint's"
            " `skip: human`. Then run `phasegate adopt` and `phasegate init`."
        )
    return {**result, "installed": files, "notices": notices}


def renew(project: Project) -> list[Json]:
    """Rewrite an earlier release's hooks, and say so as `doctor` does. Its checks name whatever stood in the way."""
    findings: list[Finding] = []
    with contextlib.suppress(Error, OSError):
        for name in install.renew(project):
            said = f"The hooks in {name} were an earlier release's, and are renewed."
            findings.append(("warning", said, "Commit that file if git tracks it, and restart the client."))
    with contextlib.suppress(Error, OSError):
        for hook in in_git.renew(project):
            findings.append(("ok", f"git's {hook} hook was an earlier release's, and is renewed.", None))
    return doctor.as_json(findings)


def lacking(project: Project) -> list[str]:
    """A notice for each host that lacks hooks which only a newer workflow needs."""
    needed, notices = Needs(project.known_workflow()["source"]), []
    for host in hosts.gating(project.root) if needed.turns else []:
        try:
            if missing := host.setup.missing_hooks(project.root, needed):
                command = "phasegate init" + " --local" * install.is_local(host, project.root)
                command += f" --host {host.name}" * (hosts.used_in(project.root) != [host])
                notices.append(
                    f"This workflow needs hooks that are not installed: {listed(missing)}. Run `{command}`."
                )
        except (Error, OSError) as error:  # the workflow is adopted all the same
            notices.append(f"Its hooks could not be checked: {error}")
    return notices
