"""Commands for humans."""

from __future__ import annotations

import sys

import click

from events.errors import Error
from phasegate import _api, _requesting
from phasegate._finding import find_log, find_project
from phasegate.cli import review_screen
from phasegate.cli.output import all_option, answer, json_option, say
from phasegate.cli.working import reason_option
from phasegate.views import review_sheet as sheet
from statemachine.actions import requests
from statemachine.actions.excerpt import excerpt
from statemachine.identity import caller as approvals
from statemachine.journal.journal import Project
from statemachine.model.shapes import Request
from statemachine.model.state import waiting
from statemachine.rules.decide import accepts
from statemachine.wording.text import listed

key_option = click.option("--key", metavar="FILE", help="Sign with this SSH key.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not show the change or ask.")
log_option = click.option(
    "--log", metavar="ID", help="A log on the PostgreSQL server, in place of the one here."
)
optional_checkpoint = click.argument("checkpoint", required=False)


@click.command()
@optional_checkpoint
@yes_option
@key_option
@click.option(
    "--full", is_flag=True, help="Show the whole change, not only what is new since you last looked."
)
@reason_option
@log_option
@json_option
def approve(
    checkpoint: str | None,
    yes: bool,
    key: str | None,
    full: bool,
    reason: str | None,
    log: str | None,
    as_json: bool,
) -> None:
    """Look at what was submitted, and approve it."""
    project = find_log(log)
    request = _request("approve", checkpoint or _the_one_waiting(project), reason)
    _confirm_and_ask(project, request, key, yes, as_json, full)


@click.command()
@optional_checkpoint
@reason_option
@log_option
@json_option
def reject(checkpoint: str | None, reason: str | None, log: str | None, as_json: bool) -> None:
    """Send a submission back, with a reason for the agent."""
    project = find_log(log)
    answer(
        _requesting.ask(project, _request("reject", checkpoint or _the_one_waiting(project), reason)), as_json
    )


@click.command()
@click.argument("checkpoint")
@reason_option
@yes_option
@key_option
@json_option
def override(checkpoint: str, reason: str | None, yes: bool, key: str | None, as_json: bool) -> None:
    """Approve a checkpoint whatever its guards say. It stays flagged."""
    _confirm_and_ask(
        find_project(), _request("override", checkpoint, reason), key, yes or not reason, as_json
    )


@click.command()
@click.argument("paths", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every open breach.")
@key_option
@json_option
def accept(paths: tuple[str, ...], everything: bool, key: str | None, as_json: bool) -> None:
    """Keep files that changed while their gate was shut."""
    if everything == bool(paths):
        raise Error("Give either paths or --all.")
    answer(_api.request("accept", paths=paths or None, key=key), as_json)


@click.command()
@click.argument("paths", nargs=-1)
@reason_option
@key_option
@click.option("--yes", "-y", is_flag=True, hidden=True)
@json_option
def quick(paths: tuple[str, ...], reason: str | None, key: str | None, yes: bool, as_json: bool) -> None:
    """Approve the present change, or only PATHS, outside the checkpoints."""
    answer(_api.request("quick", reason=reason, paths=paths or None, key=key), as_json)


@click.command()
@json_option
def adopt(as_json: bool) -> None:
    """Put an edited phasegate.yaml in force."""
    answer(_api.request("adopt"), as_json)


@click.command()
@key_option
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, any free one.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@all_option
def review(key: str | None, everything: bool, port: int, no_browser: bool) -> None:
    """Review in the browser, with comments on lines."""
    if not approvals.at_terminal():
        say(
            ("✗ ", "red"),
            "Only a human can review. Ask them to run `phasegate review` in a terminal.",
            stderr=True,
        )
        sys.exit(1)
    from phasegate.review.server import serve  # noqa: PLC0415 - loads Flask

    serve(
        key,
        everything,
        port,
        not no_browser,
        lambda address: say("Review at ", (address, "cyan"), "\nCtrl-C stops it."),
    )


def _request(action: str, checkpoint: str, reason: str | None) -> Request:
    return {"action": action, "actor": _requesting.UNIDENTIFIED, "checkpoint": checkpoint, "reason": reason}


def _the_one_waiting(project: Project) -> str:
    names = project.transact(lambda turn: waiting(turn.state))
    if len(names) != 1:
        raise Error(f"Name the checkpoint. Waiting for review: {listed(names) or 'nothing'}.")
    return names[0]


def _confirm_and_ask(
    project: Project, request: Request, key: str | None, yes: bool, as_json: bool, full: bool = True
) -> None:
    action, name, as_shown = request["action"], request["checkpoint"], None
    state = project.transact(lambda turn: requests.looked_at(turn, name))
    actor, _ = approvals.identify(project.root, state["workflow"], action, key)
    status = state["checkpoints"][name]["status"]
    possible = (
        status == "pending_review" if action == "approve" else bool(state["session"]) and status != "approved"
    )
    if not yes and possible and accepts(state["workflow"], action, actor):  # otherwise the refusal explains
        shown = sheet.prepare(project, name, actor["name"], full, as_it_stands=action == "override")
        if action == "override" or not shown.obstacles:
            if not review_screen.confirm(shown, action, stderr=as_json):
                say(
                    "Nothing was approved.",
                    (f" To send it back: phasegate reject {name} -m WHY", "dim"),
                    stderr=True,
                )
                sys.exit(1)
            request["submission"] = shown.submission
        as_shown = shown.manifest
    result = _requesting.ask(project, request, key, as_shown)
    if yes and result["ok"] and (warning := excerpt(project, project.state(), name)):
        result["notices"].append(warning)
    answer(result, as_json)


COMMANDS = [approve, reject, review, override, accept, quick, adopt]
