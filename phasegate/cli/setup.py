"""`init`, `uninstall`, `doctor` and `adopt`: putting phasegate in a project, checking it, and taking it out."""

from __future__ import annotations

import json
from collections.abc import Callable
from itertools import groupby
from posixpath import dirname

import click

from phasegate.cli.options import finish, json_option, key_option
from phasegate.cli.output import finish_request, say, stop, stop_for_a_human
from phasegate.events.errors import Error
from phasegate.hooks import hosts
from phasegate.lookup import find_project, folder_of
from phasegate.requester import ask, caller, new_request
from phasegate.setup import in_git, install, removal, upgrading
from phasegate.setup.doctor import examine
from phasegate.setup.presets import DEFAULT, MANUAL
from phasegate.statemachine.maintenance import repair as maintenance_repair
from phasegate.statemachine.maintenance.repair import is_damaged, repair
from phasegate.statemachine.patterns import WORKFLOW_FILE
from phasegate.statemachine.project import Project
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.store import location
from phasegate.statemachine.text import counted, listed
from phasegate.statemachine.workflow.load import presets
from phasegate.views.status import current_status

_MARKS = {"ok": ("✓ ", "green"), "warning": ("! ", "yellow"), "fault": ("✗ ", "red")}


def _host_option(help_text: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    choice = click.Choice(hosts.NAMES, case_sensitive=False)
    return click.option("--host", "named", type=choice, multiple=True, help=help_text)


@click.command()
@_host_option(
    "A client to gate. Give it again for each.  [default: those whose folders are here, else the first]"
)
@click.option(
    "--test",
    metavar="COMMAND",
    help="The command that must pass before the build is reviewed.  [default: the one that is found]",
)
@click.option("--no-test", is_flag=True, help="Require no test command, even if one is found.")
@click.option("--auto", is_flag=True, help="The agent runs no phasegate command. This is the default.")
@click.option("--manual", is_flag=True, help="The agent asks for each step: the preset plan-build.")
@click.option("--preset", type=click.Choice(presets()), help="The workflow to start from.  [default: auto]")
@click.option("--watch", is_flag=True, help="Let gated actions pass, and report what would be refused.")
@click.option("--ci", is_flag=True, help="Write the job for the remote's forge, and count its reviews.")
@click.option("--local", is_flag=True, help="Put the hooks in the client's local settings, for you alone.")
@click.option("--private", is_flag=True, help="Change no tracked file, and keep all of phasegate out of git.")
@click.option("--status-line", is_flag=True, help="Show where the work stands in the client's status line.")
@click.option(
    "--from", "origin", metavar="SOURCE", help="Where teammates are told to install phasegate from."
)
@json_option
def init(
    named: tuple[str, ...],
    auto: bool,
    manual: bool,
    preset: str | None,
    test: str | None,
    no_test: bool,
    watch: bool,
    ci: bool,
    local: bool,
    private: bool,
    status_line: bool,
    origin: str | None,
    as_json: bool,
) -> None:
    """Gate this folder: write the workflow and the hooks.

    A phasegate.yaml that is there already is kept, so it is safe to run again.
    """
    chosen = {*filter(None, [preset, DEFAULT if auto else None, MANUAL if manual else None])}
    if len(chosen) > 1:
        raise Error(
            "--auto and --manual are each a preset of its own. Give one of --auto, --manual and --preset."
        )
    if no_test and test is not None:
        raise Error("Give either --test or --no-test.")
    result = install.init(
        folder_of(),
        next(iter(chosen), None),
        test,
        local,
        no_test=no_test,
        watch=watch,
        ci=ci,
        private=private,
        status_line=status_line,
        origin=origin,
        named=named,
    )
    finish(result, as_json, _show_init)


def _show_init(result: Json) -> None:
    _show_files(result)
    for said in result["git_hooks"]:
        say(said)
    is_watching = result["mode"] == "watch"
    say(
        (
            "\nWatching only. What follows is logged, and not enforced:" if is_watching else "\nGated now:",
            "bold",
        )
    )
    for said in result["gated"]:
        say(f"  {said}")
    _show_test(result["test"])
    if not result["signed"]:
        say(
            'Approvals are unsigned: that stops an eager agent, not a hostile one. See "Sign approvals" in the manual.'
        )
    if result["steps"] == "manual":
        say("The agent asks for each step. After `phasegate adopt --upgrade`, it need not.")
    clients = " or ".join(hosts.named(name).title for name in result["hosts"])
    committing = "commit and push these files, then " if result["to_commit"] else ""
    say(("Next: ", "bold"), f"{committing}start {clients} here and give it a task.")


def _show_test(test: Json) -> None:
    if test["pinned"]:
        found = f" It was found in {test['found_in']}." if test["found_in"] else ""
        say(f"  `{test['command']}` must pass before {test['checkpoint']} is reviewed.{found}")
        return
    found = f"`{test['command']}` was found in {test['found_in']}" if test["command"] else "none was found"
    say(
        f"No test command is required: {found}. To require one, put this under {test['checkpoint']} in"
        f" {WORKFLOW_FILE}, and run `phasegate adopt`:"
    )
    command = json.dumps(test["command"] or "COMMAND", ensure_ascii=False)
    say((f"    evidence:\n      tests: {{command: {command}}}", "cyan"))


def _show_files(result: Json) -> None:
    for (folder, done), group in groupby(result["files"].items(), lambda each: (dirname(each[0]), each[1])):
        paths = [path for path, _ in group]
        for shown in [f"{folder}/ ({len(paths)} files)"] if folder and paths[3:] else paths:
            say((f"  {done:<10}", "dim" if done in ("kept", "unchanged") else "green"), shown)
    for notice in result["notices"]:
        say((notice, "yellow"))


@click.command()
@_host_option("Take out only this client's hooks, and leave the rest.")
@json_option
def uninstall(named: tuple[str, ...], as_json: bool) -> None:
    """Take out what `init` put in. The log is kept."""
    if caller().is_agent:
        stop_for_a_human("uninstall")
    project = find_project(retired_too=True)
    finish(removal.leave_hosts(project, named) if named else removal.uninstall(project), as_json, _show_files)


@click.command()
@click.option(
    "--repair", "repairing", is_flag=True, help="Set a damaged store aside, and restore what still verifies."
)
@json_option
def doctor(repairing: bool, as_json: bool) -> None:
    """Prove that the gate is live, or name each fault and its cure. Renew an earlier release's hooks."""
    project = find_project()
    if repairing and not caller().is_human:
        stop_for_a_human("doctor --repair")
    repaired = _repair_if_damaged(project) if repairing else None
    if repaired:
        project = find_project()
    findings = [] if caller().is_agent else upgrading.renew(project)
    findings += examine(project, folder_of())
    ok = all(each["level"] != "fault" for each in findings)
    finish(
        {"ok": ok, "findings": findings, "repair": repaired}, as_json, _show_findings, ok or bool(repaired)
    )


def _repair_if_damaged(project: Project) -> Json | None:
    actor = caller(project.root).actor
    if location.is_remote(project.home):
        return (
            maintenance_repair.start_new_log(project, actor)
            if maintenance_repair.has_lost_events(project)
            else None
        )
    return repair(project, actor) if is_damaged(project) else None


def _show_findings(result: Json) -> None:
    if result["repair"]:
        _show_repair(result["repair"])
    for each in result["findings"]:
        cure = f"\n  {each['cure']}" if each["cure"] else ""
        say(_MARKS[each["level"]], each["finding"], (cure, "cyan"))


def _show_repair(done: Json) -> None:
    if "old_log" in done:
        say(f"The server has lost events of the log {done['old_log']}, so this tree goes on in a new one.")
        said = "Its files and records are as they were, but its gates are shut. Check `phasegate status`."
        say((said, "yellow"))
        return
    say(f"Restored {counted(done['restored'], 'event')}. The old store is now {done['set_aside']}.")
    lost = (
        f"At least {counted(done['lost'], 'later event')} could not be restored."
        if done["lost"]
        else "Later events may be lost."
    )
    say((f"{lost} Check `phasegate status`.", "yellow"))
    if done["reopened"]:
        say(f"An answer was among them, so these were reopened: {listed(done['reopened'])}.")


@click.command()
@click.option("--upgrade", is_flag=True, help="Move the workflow to version 2, and install what that needs.")
@click.option("--yes", "-y", is_flag=True, help="With --upgrade: do not ask.")
@key_option
@json_option
def adopt(upgrade: bool, yes: bool, key: str | None, as_json: bool) -> None:
    """Put an edited phasegate.yaml in force."""
    if upgrade and caller().is_human:
        result = _upgrade(yes, key, as_json)
    else:  # anyone but a human gets the plain request's refusal, which goes on record
        result = ask(find_project(), new_request("adopt"), key)
    if result["ok"]:
        project = find_project()
        result["notices"] += upgrading.lacking(project)
        result["notices"] += in_git.install(project, project.known_workflow()["source"])
    finish_request(result, as_json)


def _upgrade(yes: bool, key: str | None, as_json: bool) -> Json:
    project = find_project()
    if not (upgrade := upgrading.proposed(project)):
        status = current_status(project)
        message = f"{WORKFLOW_FILE} is version 2 already. Nothing was changed."
        notices = status.pop("notices")
        return {
            "ok": True,
            "why": None,
            "message": message,
            "events": [],
            "status": status,
            "notices": notices,
        }
    _show_upgrade(upgrade, stderr=as_json)
    if not yes and not click.confirm("Upgrade?", err=as_json):
        stop("Nothing was changed.")
    result = upgrading.carry_out(project, upgrade, key)
    if result["ok"] and not as_json:
        _show_files({"files": result["installed"], "notices": []})
    return result


def _show_upgrade(upgrade: upgrading.Upgrade, stderr: bool) -> None:
    for number, gone, new in upgrade.edits:
        say((f"{WORKFLOW_FILE}:{number}", "bold"), stderr=stderr)
        say(
            *((f"-{each}\n", "red") for each in gone),
            ("\n".join(f"+{each}" for each in new), "green"),
            stderr=stderr,
        )
    if upgrade.adds_gates:
        said = "With these gates, the agent publishes, merges, deploys or destroys only once you allow that command."
        say(
            f"{said} To do without one, delete its line afterwards, and run `phasegate adopt`.", stderr=stderr
        )
    if upgrade.defaults:
        say("These defaults change. To keep an old one, set its key in the file.", stderr=stderr)
    for key, value, meaning in upgrade.defaults:
        spelled = f"[{', '.join(value)}]" if isinstance(value, list) else str(value).lower()
        say((f"  {key}: {spelled}", "cyan"), f"\n    {meaning}" if meaning else "", stderr=stderr)
    say(
        "The hooks and allow rules that this needs are installed, and an open session goes on."
        " Teammates and CI will need this release of phasegate, or a later one.",
        stderr=stderr,
    )
    if upgrade.has_other_edits:
        say(
            ("The file has other edits that are not yet in force. They are adopted too.", "yellow"),
            stderr=stderr,
        )
