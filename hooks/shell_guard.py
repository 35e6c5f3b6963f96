"""The commands that the agent may not run: the human's own, and those that would hide its work from the hooks."""

from __future__ import annotations

import re

from phasegate.hooks import guard, hosts
from phasegate.hooks import projects as hook_projects
from phasegate.hooks.bash import effects, evasions, programs, wrappers
from phasegate.hooks.bash.git import git_command
from phasegate.hooks.bash.script import Script
from phasegate.hooks.bash.step import Role, Step, has, options
from phasegate.hooks.call import Call, Reply
from phasegate.hooks.messages import humans_command, open_shell, outside_the_cone
from phasegate.statemachine import disk
from phasegate.statemachine.git import head
from phasegate.statemachine.git.messages import switched_off, unmarked
from phasegate.statemachine.patterns import HOME
from phasegate.statemachine.project import Project
from phasegate.statemachine.shapes import Json

_SUSPECT = ("hook", "include", "config", "chmod", "env ", "exec -")
"""A command with none of these, and no agent's mark, does nothing to git's hooks."""


def judge_human_only(call: Call, script: Script, projects: list[Project], reply: Reply) -> None:
    """Refuse a command that would answer for the human, or open a shell in which one could be typed unseen."""
    if not projects:
        return
    if tried := _humans_command(script):
        guard.refuse(call, projects[0], [], humans_command(tried), reply, why="human_only")
        return
    shell = call.can_type_unseen and next(filter(_waits_for_typing, script.direct), None)
    if shell and not all(map(hook_projects.only_watches, projects)):
        guard.refuse(call, projects[0], [], open_shell(shell.name), reply, why="human_only")


def judge_git_hooks(call: Call, script: Script, projects: list[Project], reply: Reply) -> None:
    """Refuse a command that would switch git's hooks off."""
    text = script.text.lower()
    for project, note in guard.with_git_hooks(projects):
        if not any(word.lower() in text for word in (*_SUSPECT, *note["for"]["marks"])):
            continue
        modes = [change for step in script.direct for change in programs.chmod_changes(step)]
        guard.judge_git_hooks(call, modes, [project], reply)
        for step in script.direct:
            if reason := _switching_off(script, step, project, note, call.host):
                guard.refuse(call, project, [], reason, reply)
                return
        if call.shell and not hook_projects.only_watches(project):  # what it unsets stays unset
            marks, next_call = list(hosts.named(call.host).marks), Step([], None, Role())
            if how := evasions.unmarking(script, next_call, marks):
                guard.refuse(call, project, [], unmarked(how, marks[0]), reply)


def judge_sparse_checkouts(call: Call, script: Script, projects: list[Project], reply: Reply) -> None:
    """One must keep the log, and the settings that start our hooks."""
    for step in script.direct:
        if git_command(step)[0] != "sparse-checkout":
            continue
        for project in projects:
            names = [HOME, *(host.folder for host in hosts.gating(project.root))]
            if lost := effects.outside_cone(step, [project.home.path(name) for name in names]):
                lost = [disk.way_to(folder, project.root) for folder in lost]
                guard.refuse(call, project, lost, outside_the_cone(lost), reply)


def _humans_command(script: Script) -> str | None:
    for step in script.steps:
        text = script.text + (step.stdin or "")
        nested = (host.evasion(step.name, step.arguments, text) for host in hosts.every())
        if tried := evasions.human_only(script, step) or next(filter(None, nested), None):
            return tried
    return None


def _waits_for_typing(step: Step) -> bool:
    """Whether it is a shell with nothing to run."""
    found, operands = options(step.arguments, "-c -o -O --rcfile --init-file", in_front=True)
    is_fed = step.stdin is not None or step.source or step.input_file
    is_busy = is_fed or has(found, "-c -n --version --help") or (operands and "-s" not in found)
    return step.name in (*wrappers.SHELLS, "fish", "pwsh") and not is_busy


def _switching_off(script: Script, step: Step, project: Project, note: Json, host: str | None) -> str | None:
    """A plain `--no-verify` is not among these, as the gate then judges the push or the commit beforehand."""
    verb, arguments, folder = git_command(step)
    folder = folder or step.cwd
    is_here = not folder or head.repository(folder) == head.repository(project.root)
    if key := evasions.changed_setting(step):
        is_felt = note["files"] or not re.match(r"(?i)core(\.hookspath)?$", key)
        is_anothers = re.match(r"(?i)hook\.(?!phasegate|pre-push\.|pre-commit\.|[^.]*$)[\w-]+\.", key)
        if is_felt and not is_anothers and (is_here or {"--global", "--system"} & set(arguments)):
            return switched_off(f"git config {key}")
    if not is_here or not (note["ways"].get(f"pre-{verb}") if verb else effects.is_opaque(step)):
        return None
    if hook_projects.only_watches(project):  # what is left lasts for this step alone, and gets round no gate
        return None
    if how := evasions.unmarking(script, step, note["for"]["marks"]):
        return unmarked(how, (hosts.named(host).marks or note["for"]["marks"])[0])
    return (how := evasions.configuring(script, step)) and switched_off(how)
