"""`init`. Everything is worked out before anything is written, so that a bad file changes nothing."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from phasegate.events.errors import Error
from phasegate.hooks import hosts
from phasegate.hooks.hosts.host import Host, Needs
from phasegate.hooks.projects import open_project
from phasegate.setup import doctor, forge, in_git, presets, suites
from phasegate.setup.excludes import Excludes
from phasegate.setup.origin import given_origin, how_to_install, installed_origin, origin_warning
from phasegate.statemachine import disk
from phasegate.statemachine.git import litter
from phasegate.statemachine.git.ignores import leaves_out_records
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.home import IGNORE_FILE, INITIALISED, is_initialised
from phasegate.statemachine.mistaber import drop_in
from phasegate.statemachine.patterns import ATTRIBUTES, HOME, WORKFLOW_FILE
from phasegate.statemachine.project import Project
from phasegate.statemachine.projects import roots_above
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.store import records
from phasegate.statemachine.text import listed, one_line
from phasegate.statemachine.workflow import load

FILES_NOTE = "installed.json"
"""For each file that `init` changed: what it held before and after, so that `uninstall` is exact."""
RULES_NOTE = "users-rules.json"
"""For each settings file: the permissions like ours that it had before `init` added any."""
IGNORE_HEADING = b"# phasegate's session file\n"
ALL_IGNORED = b"# Left by a private phasegate. None of this is for git.\n*\n"
_VERBS = {"write": "writes", "commit": "commits", "push": "pushes"}
_LISTS = {
    "@publish": "publishes a package",
    "@merge": "merges a pull request",
    "@deploy": "deploys",
    "@destroy": "drops a database or the like",
}
_ONCE_SHIPPED = """
    97e629237f5151ac 2b2485a82890c550 2ef67af50ffabfc8 86eadd8fc0ffd9b8 fdacb06dee21c4e0 4693384dfa52edc0
    06cf9f686316dfb5 40237130f4024672 a52494c331fbfff7 3a503885a8bef9af 994244f443c4ee4d 84dd1a0bf0b8eac4
""".split()
"""How the SHA-256 begins of each skill and command of an earlier release."""


def init(
    root: str,
    preset: str | None,
    test: str | None,
    local: bool,
    *,
    no_test: bool = False,
    watch: bool = False,
    ci: bool = False,
    private: bool = False,
    status_line: bool = False,
    origin: str | None = None,
    named: Sequence[str] = (),
) -> Json:
    project = open_project(root)
    plan = Plan(project, private)
    is_drop_in = roots_above(root) == [root] and not is_initialised(root)
    existing = plan.read(WORKFLOW_FILE)
    chosen = preset or (drop_in.PRESET if is_drop_in else presets.DEFAULT)
    pinned = test if existing is not None or no_test else _test_to_pin(plan, chosen, test)
    offered = presets.text(root, chosen, pinned, watch)
    plan.files[WORKFLOW_FILE] = offered if existing is None else existing
    source = load.parse(plan.files[WORKFLOW_FILE])
    if existing is None:
        plan.notices += presets.advice(root, preset, test)
        if above := [each for each in roots_above(root) if each != root]:
            plan.notices.append(
                f"{above[0]} is gated already, and its gates apply here too. If you meant only those, run"
                " `phasegate uninstall` in this folder."
            )
    else:
        plan.notices += _not_taken(source, load.parse(offered), bool(preset or test), watch)
    origin = None if origin is None else given_origin(origin)
    if ci:
        plan.add_job(origin, is_new=existing is None)
        source = load.parse(plan.files[WORKFLOW_FILE])
    for host in map(hosts.named, dict.fromkeys(named)) if named else hosts.used_in(root):
        plan.add_host(host, source, local or (status_line and is_local(host, root)), origin)
        if status_line:
            plan.add_status_line(host)
    if plan.is_private:
        plan.keep_private(source)
    elif "session_file" in source:
        plan.ignore(source["session_file"])
    if plan.excludes and not (plan.is_private or leaves_out_records(Tree(root))):
        plan.files[ATTRIBUTES] = (
            records.ATTRIBUTES_CONTENT if (kept := plan.read(ATTRIBUTES)) is None else kept
        )
    files = plan.carry_out(is_drop_in)
    if ATTRIBUTES in files and not Tree(root).tracked([ATTRIBUTES]) and records.unignore_attributes(root):
        files[ATTRIBUTES] = "created"  # to git, even if it lay here ignored
    if not plan.excludes:
        plan.notices.append(
            "This is no git repository, so no push is gated. After `git init`, run `phasegate init` again."
        )
    if not shutil.which("phasegate-hook"):
        plan.notices.append(
            "`phasegate-hook` is not on PATH, so every write will be refused. Run `phasegate doctor`."
        )
    plan.notices += [
        f"{said} {cure}" for host in plan.hosts for _, said, cure in doctor.left_to_do(host, root, source)
    ]
    # An edit of the workflow file counts once it is adopted.
    in_force = (project.home.local.get("workflow.json") or {}).get("source") or source
    changed = [path for path in plan.files if files[path] != "unchanged" and path not in plan.hidden]
    return {
        "root": root,
        "hosts": [host.name for host in plan.hosts],
        "files": files,
        "notices": plan.notices,
        "git_hooks": in_git.install(project, in_force),
        "test": suites.describe_tests(root, source),
        "gated": gates_in_words(source),
        "signed": source["approvals"] == ["signed"],
        "steps": source.get("steps", "manual"),
        "mode": source.get("mode", "enforce"),
        "private": plan.is_private,
        "to_commit": [] if plan.is_private or not plan.excludes else changed,
    }


def _test_to_pin(plan: Plan, preset: str, given: str | None) -> str | None:
    """One that was only found is pinned even if it cannot run yet, or untested work would go to review."""
    if given is not None:
        if cause := suites.why_it_cannot_run(plan.root, given):
            raise Error(
                f"`{given}` cannot run here: {cause}. No work could ever be reviewed, so nothing was written."
                " Mend that, or give another --test, or --no-test."
            )
        return given
    if not (presets.takes_any_test(preset) and (found := suites.found_in(plan.root))):
        return None
    if cause := suites.why_it_cannot_run(plan.root, found[0]):
        plan.notices.append(
            f"`{found[0]}` cannot run in this terminal: {cause}. Start the agent where it can. Or put another"
            f" command in {WORKFLOW_FILE}, and run `phasegate adopt`."
        )
    return found[0]


def gates_in_words(source: Json) -> list[str]:
    """What a workflow holds back, in a sentence for each gate."""
    said = []
    for gate in source["gates"]:
        needs = gate.get("needs")
        if "run" in gate:
            *others, last = (_LISTS.get(each, f"runs `{one_line(each)}`") for each in gate["run"])
            commands = " or ".join(filter(None, [listed(others), last]))
            once = f", and only once you have approved {needs}" if needs else ""
            asks = f"It asks you before it {commands}{once}."
            said.append(asks if gate.get("ask") else f"It {commands} only once you have approved {needs}.")
        elif gate.get("ask"):
            said.append(f"It asks you before it changes {listed(gate['write'])}.")
        else:
            action = next(each for each in _VERBS if each in gate)
            places = [each for each in gate[action] if not each.startswith("!")]
            what = (
                ("no code" if action == "write" else "nothing")
                if "**" in places
                else f"nothing in {listed(places)}"
            )
            said.append(f"It {_VERBS[action]} {what} until you approve {needs}.")
    return [f"The agent{each[2:]}" for each in said[:1]] + said[1:]


def plan_for(project: Project, source: Json) -> Plan:
    """What another workflow needs in a project that is set up already, put where its hooks are."""
    plan = Plan(project)
    for host in hosts.gating(project.root):
        plan.add_host(host, source, is_local(host, project.root))
    if plan.is_private:
        plan.keep_private(source)
    return plan


def renew(project: Project) -> list[str]:
    """Rewrite the hooks that an earlier release installed, and nothing else. Returns their files."""
    plan, source = Plan(project), project.known_workflow()["source"]
    for host in hosts.gating(project.root):
        plan.renew_host(host, source)
    for path in plan.tracked(list(plan.files)) if plan.is_private else ():
        del plan.files[path]
    return list(plan.carry_out()) if plan.files else []


def is_local(host: Host, root: str) -> bool:
    return host.setup.hooked_files(root) == [host.setup.personal_file()]


def is_shipped(name: str, content: bytes) -> bool:
    """Whether it is as this or an earlier release wrote it, whatever git has made of its line ends."""
    content = content.replace(b"\r\n", b"\n")
    return content == _shipped(name) or hashlib.sha256(content).hexdigest()[:16] in _ONCE_SHIPPED


class Plan:
    """The files to write in a project, and what to say of them."""

    def __init__(self, project: Project, private: bool = False) -> None:
        self.project, self.root, self.home = project, project.root, project.home
        self.excludes = Excludes.of(self.root)
        if private and not self.excludes:
            raise Error(
                f"--private keeps files out of git, but {self.root} is in no repository. Leave it out."
            )
        self.is_private = private or bool(self.excludes and self.excludes.is_private)  # once so, it stays so
        self.hosts: list[Host] = []
        self.files: dict[str, bytes] = {}
        self.hidden: list[str] = []  # from git
        self.users_rules: dict[str, list[str]] = {}
        self.notices: list[str] = []

    def read(self, path: str) -> bytes | None:
        return self.files[path] if path in self.files else disk.read(self.home.path(path))

    def tracked(self, paths: list[str]) -> list[str]:
        return self.excludes.tracked(paths) if self.excludes else []

    def add_host(self, host: Host, source: Json, local: bool, origin: str | None = None) -> None:
        local, how = local or self.is_private, None
        if origin or not host.setup.says_how_to_install(
            self.root, local
        ):  # a teammate's own origin changes nothing
            origin = origin or installed_origin()
            how = how_to_install(origin)
            if not local and (warning := origin_warning(origin)) and warning not in self.notices:
                self.notices.append(warning)
        needs = Needs(source, how)
        settings = host.setup.with_hooks(self.root, needs, local)
        self.hosts.append(host)
        if local and not (self.is_private or host.setup.personal_file()):
            self.notices.append(
                f"{host.title} has no local settings, so its hooks are in {listed(settings)}, for all who get that"
                " file. `--private` keeps it out of git."
            )
        if needs.commands:
            self.users_rules |= {name: host.setup.users_own_rules(name, self.read(name)) for name in settings}
        self.files |= settings
        for path, name in host.shipped.items():
            self._add_shipped(path, name)
        if not self.is_private:  # which changes no tracked file
            self.renew_host(host, source)

    def renew_host(self, host: Host, source: Json) -> None:
        for name in host.setup.outdated_files(self.root):
            local = name == host.setup.personal_file()
            how = (
                None
                if host.setup.says_how_to_install(self.root, local)
                else how_to_install(installed_origin())
            )
            if name not in self.files:
                self.users_rules[name] = host.setup.users_own_rules(name, self.read(name))
                self.files |= host.setup.with_hooks(self.root, Needs(source, how), local)

    def add_job(self, origin: str | None, is_new: bool) -> None:
        if self.is_private:
            raise Error("CI reads the workflow from git, and this project keeps phasegate out of git.")
        job = forge.job(self.root, self.files[WORKFLOW_FILE], origin)
        if not is_new and job.files[WORKFLOW_FILE] != self.files[WORKFLOW_FILE]:
            self.notices.append(
                f"{WORKFLOW_FILE} now lists `forge` among `approvals`. Run `phasegate adopt`."
            )
        self.files |= job.files
        self.notices += job.notices

    def add_status_line(self, host: Host) -> None:
        name = host.setup.personal_file()
        if other := host.setup.other_status_line(self.root):
            self.notices.append(
                f"{other} sets a status line, which is kept. To show phasegate's in it, have its command also run"
                " `phasegate status --line`, which prints one short line."
            )
        elif name and (content := host.setup.with_status_line(self.read(name))):
            if self.tracked([name]):
                raise _tracked_error(name, "--status-line")
            self.files[name] = content
            self.hidden += self.excludes.showing([name]) if self.excludes else []
        else:
            self.notices.append(f"{host.title} has no status line.")

    def keep_private(self, source: Json) -> None:
        """Tracked files are used as they are, and all others are hidden."""
        shipped = [path for host in self.hosts for path in host.shipped]
        written = [*self.files, IGNORE_FILE, *filter(None, [source.get("session_file")])]
        tracked = self.tracked(written)
        for path in tracked:
            if path == WORKFLOW_FILE and self.home.has(path):
                self.notices.append(
                    f"{path} is tracked, so it is used as it is. Your records stay out of git, so a"
                    " `verify --base` in CI will not see your approvals."
                )
            elif path in shipped:
                del self.files[path]
            else:
                raise _tracked_error(path, "--private")
        untracked = [path for path in written if path not in (*tracked, IGNORE_FILE)]
        self.hidden = list(dict.fromkeys([*self.hidden, f"{HOME}/", *untracked]))

    def ignore(self, session_file: str) -> None:
        content = self.read(".gitignore") or b""
        if session_file.encode() not in (line.strip().lstrip(b"/") for line in content.splitlines()):
            if content and not content.endswith(b"\n"):
                content += b"\n"
            content += IGNORE_HEADING + f"/{session_file}\n".encode()
        self.files[".gitignore"] = content

    def carry_out(self, is_drop_in: bool = False) -> dict[str, str]:
        """Returns what became of each file."""
        home, files = self.home, {}
        if self.excludes and self.hidden and self.excludes.add(self.hidden):  # the last step that can refuse
            files[disk.way_to(self.excludes.path, self.root)] = "updated"
        if is_drop_in:  # what the session file says goes on record while it still counts
            self.project.transact(lambda tx, checkout: None)
        if disk.read(home.path(IGNORE_FILE)) == ALL_IGNORED:
            disk.remove(home.path(IGNORE_FILE))
        home.make()
        files |= self._write()
        litter.note_as_set_up(
            home, [path for path in self.files if path not in (WORKFLOW_FILE, ".gitignore")]
        )
        if self.users_rules:
            home.local.put(RULES_NOTE, self.users_rules | (home.local.get(RULES_NOTE) or {}))
        disk.write(home.path(INITIALISED), b"")
        home.hide_from_packagers()
        if is_drop_in:
            self.project.transact(lambda tx, checkout: None)  # leaves drop-in mode
        return files

    def _write(self) -> dict[str, str]:
        files, note = {}, self.home.local.get(FILES_NOTE) or {}
        for path, content in self.files.items():
            before = disk.read(self.home.path(path))
            if before == content:
                files[path] = "unchanged"
                continue
            disk.write(self.home.path(path), content, durable=True)
            files[path] = "created" if before is None else "updated"
            if before is None or path not in note:
                note[path] = [None if before is None else before.hex(), content.hex()]
            else:  # what it first held can be put back only if nobody else has changed it since
                first, last_written = note[path]
                note[path] = [first, content.hex() if last_written == before.hex() else None]
        self.home.local.put(FILES_NOTE, note)
        return files

    def _add_shipped(self, path: str, name: str) -> None:
        """A skill or a command that someone has edited is theirs."""
        content = self.read(path)
        _, last_written = (self.home.local.get(FILES_NOTE) or {}).get(path, (None, None))
        if not content or is_shipped(name, content) or content.hex() == last_written:
            self.files[path] = _shipped(name)
        elif path not in self.files:
            self.files[path] = content
            self.notices.append(
                f"{path} was edited, so it is kept. For this release's, delete it and run `phasegate init`."
            )


def _not_taken(source: Json, offered: Json, was_chosen: bool, watch: bool) -> list[str]:
    """What was asked of a workflow file that exists."""
    kept = f"{WORKFLOW_FILE} exists, so it was kept as it is."
    if was_chosen and source["version"] < offered["version"]:
        return [f"{kept} `phasegate adopt --upgrade` moves it to version {offered['version']}."]
    if watch and source.get("mode") != "watch":
        return [f"{kept} Put `mode: watch` in it, then run `phasegate adopt`."]
    return [f"{kept} Edit it, then run `phasegate adopt`."] if was_chosen and offered != source else []


def _shipped(name: str) -> bytes:
    return Path(__file__).parent.joinpath(name).read_bytes()


def _tracked_error(path: str, option: str) -> Error:
    return Error(
        f"{option} would have to write {path}, which git tracks. Run `git rm --cached {path}`, or leave out"
        f" {option}. Nothing was changed."
    )
