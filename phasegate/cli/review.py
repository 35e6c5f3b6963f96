"""The commands by which a human answers: to a submission, to a breach, and to an approval that was given."""

from __future__ import annotations

import os
import posixpath
import socket
import sys
from contextlib import suppress

import click

from phasegate.cli import review_screen
from phasegate.cli.options import all_option, json_option, key_option, reason_option
from phasegate.cli.output import finish_request, say, stop, stop_for_a_human
from phasegate.events.errors import Error
from phasegate.hooks import chat
from phasegate.lookup import find_log, find_project, path_in
from phasegate.requester import actor_for, ask, caller, new_request, submit_for_review, why_read_only
from phasegate.review import seen, server
from phasegate.review.progress import to_undo
from phasegate.review.queue import whose
from phasegate.review.sheet import quick_to_confirm, to_confirm
from phasegate.statemachine import notices
from phasegate.statemachine.asking import check_request
from phasegate.statemachine.asks import messages as ask_messages
from phasegate.statemachine.asks.rules import everything_waiting
from phasegate.statemachine.decide import accepts
from phasegate.statemachine.git.diffs import with_both_names
from phasegate.statemachine.project import Log, Project
from phasegate.statemachine.reviewers.caller import user_name
from phasegate.statemachine.shapes import Json, Request, State
from phasegate.statemachine.state import APPROVED, asks_of, is_ask_id, waiting_asks
from phasegate.statemachine.submissions.waiting import observed
from phasegate.statemachine.text import listed, one_line
from phasegate.views.outcome import already_answered, offer_to_revoke, unsent
from phasegate.views.phrases import place_of

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not show the change or ask.")
log_option = click.option(
    "--log", metavar="ID", help="Another working tree's log, as `status --all` lists it."
)
optional_checkpoint = click.argument("checkpoint", required=False)


@click.command()
@optional_checkpoint
@yes_option
@key_option
@click.option(
    "--leave-out", multiple=True, metavar="PATH", help="A file or folder not to approve. May be repeated."
)
@click.option(
    "--full", is_flag=True, help="Show the whole change, not only what is new since you last looked."
)
@click.option("--reset-later", is_flag=True, help="Reset the later checkpoints, which would else hold again.")
@click.option("--always", is_flag=True, help="Allow a command for eight hours, and not only once.")
@reason_option
@log_option
@json_option
def approve(
    checkpoint: str | None,
    yes: bool,
    key: str | None,
    leave_out: tuple[str, ...],
    full: bool,
    reset_later: bool,
    always: bool,
    reason: str | None,
    log: str | None,
    as_json: bool,
) -> None:
    """Look at the work or the command that waits, and approve it."""
    found = _log_to_answer(log)
    submit_for_review(found, key, will_look=not yes)
    request = new_request("approve", checkpoint or _the_one_waiting(found, reason), reason)
    request["reset_later"], request["always"] = reset_later, always
    request["leave_out"] = [
        path_in(found, path) if isinstance(found, Project) else posixpath.normpath(path) for path in leave_out
    ]
    check_request(state := found.transact(lambda tx, _: tx.state), request)
    if request["checkpoint"] in asks_of(state):
        result = _allow(found, state, request, key, yes=yes, is_named=bool(checkpoint), stderr=as_json)
    elif yes:
        result = _answer_unseen(found, request, key, is_named=bool(checkpoint), must_look=False)
        _warn(found, request["checkpoint"], result)
    else:
        result = _show_and_answer(found, request, key, stderr=as_json, full=full, log_id=log)
    finish_request(_naming_the_work(found, request["checkpoint"], result, log), as_json)


@click.command()
@optional_checkpoint
@reason_option
@log_option
@json_option
def reject(checkpoint: str | None, reason: str | None, log: str | None, as_json: bool) -> None:
    """Send a submission back, with a reason for the agent."""
    found = _log_to_answer(log)
    name = checkpoint or _the_one_waiting(found, reason, may_mean_revoke=True)
    request = new_request("reject", name, reason)
    result = _answer_unseen(found, request, None, is_named=bool(checkpoint), must_look=bool(log))
    finish_request(_naming_the_work(found, name, result, log), as_json)


@click.command()
@click.argument("checkpoint")
@reason_option
@yes_option
@key_option
@json_option
def override(checkpoint: str, reason: str | None, yes: bool, key: str | None, as_json: bool) -> None:
    """Approve a checkpoint whatever its guards say. It stays flagged."""
    project, request = find_project(), new_request("override", checkpoint, reason)
    if yes or not reason:
        result = ask(project, request, key)
        _warn(project, checkpoint, result)
    else:
        result = _show_and_answer(project, request, key, stderr=as_json, full=True)
    finish_request(result, as_json)


@click.command()
@click.argument("paths", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every open breach.")
@key_option
@json_option
def accept(paths: tuple[str, ...], everything: bool, key: str | None, as_json: bool) -> None:
    """Keep files that changed while their gate was shut."""
    if everything == bool(paths):
        raise Error("Give either paths or --all.")
    project = find_project()
    finish_request(ask(project, _about_paths("accept", project, paths), key), as_json)


@click.command()
@click.argument("paths", nargs=-1)
@yes_option
@json_option
def undo(paths: tuple[str, ...], yes: bool, as_json: bool) -> None:
    """Put back what changed behind a shut gate, or was abandoned. A copy is kept."""
    project = find_project()
    request = _about_paths("undo", project, paths)
    files, diffs = ([], []) if yes or not caller().is_human else to_undo(project, request.get("paths"))
    if files and not review_screen.confirm_undo(files, diffs, stderr=as_json):
        stop("Nothing was undone.")
    shown = None if yes else {each["path"]: each["after"] for each in files}
    finish_request(ask(project, request, as_shown=shown), as_json)


@click.command()
@click.argument("paths", nargs=-1)
@reason_option
@key_option
@yes_option
@json_option
def quick(paths: tuple[str, ...], reason: str | None, key: str | None, yes: bool, as_json: bool) -> None:
    """Approve the present change, or only PATHS, with no plan."""
    project = find_project()
    request, shown = _about_paths("quick", project, paths, reason), None
    if not yes and (change := quick_to_confirm(project, request, key)):
        if not review_screen.confirm_quick(change.files, stderr=as_json):
            stop("Nothing was approved.")
        request["history"], shown = change.history, change.manifest
    finish_request(ask(project, request, key, shown), as_json)


@click.command()
@key_option
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, any free one.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--ticket", is_flag=True, hidden=True)
@all_option
def review(key: str | None, everything: bool, port: int, no_browser: bool, ticket: bool) -> None:
    """Review in the browser, with comments on lines."""
    if ticket:  # from /phasegate:review
        redeemed = chat.redeem(find_project(), sys.stdin.read())
        with socket.create_server(
            ("127.0.0.1", 0)
        ) as listener:  # before the server loads, as the hook is waiting
            print(listener.getsockname()[1], flush=True)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            server.serve_for_chat(redeemed, listener.fileno())
        return
    if not caller().is_human:
        stop_for_a_human("review", "review")

    def announce(address: str) -> None:
        say("Review at ", (address, "cyan"), "\nCtrl-C stops it.")

    server.serve(key, everything, port, not no_browser, announce)


@click.command()
@click.argument("id", required=False)
@reason_option
@json_option
def revoke(id: str | None, reason: str | None, as_json: bool) -> None:
    """Take an approval back: by default, this branch's newest."""
    finish_request(ask(find_project(), new_request("revoke", id, reason)), as_json)


def _about_paths(action: str, project: Project, paths: tuple[str, ...], reason: str | None = None) -> Request:
    """With no paths, it is about all there is."""
    request = new_request(action, reason=reason)
    if paths:
        request["paths"] = [path_in(project, path) for path in paths]
    return request


def _log_to_answer(id: str | None) -> Log:
    """A human whose login may not answer is told so before they read anything. An agent's attempt is logged."""
    log = find_log(id)
    if remote := log.journal.remote:
        role = remote.server.role()
        if (why := why_read_only(role)) and (role.is_auditor or caller().is_human):
            raise Error(why)
    return log


def _the_one_waiting(log: Log, reason: str | None, may_mean_revoke: bool = False) -> str:
    state = log.transact(lambda tx, _: tx.state)
    if len(names := everything_waiting(state)) == 1:
        return names[0]
    if waiting_asks(state):
        raise Error(ask_messages.several(state, f"phasegate {'reject' if may_mean_revoke else 'approve'}"))
    if may_mean_revoke and caller().is_human:
        log.notices += offer_to_revoke(log, log.state())
    if not names and (first := already_answered(log, log.state(), None)):
        said = f"{first} Nothing is waiting for review.{unsent(reason)}"
    else:
        said = f"Name the checkpoint. Waiting for review: {listed(names) or 'nothing'}."
    raise Error("\n".join([said, *log.notices]))


def _allow(
    log: Log, state: State, request: Request, key: str | None, *, yes: bool, is_named: bool, stderr: bool
) -> Json:
    """Its id stands for all that is shown of it."""
    name, workflow = request["checkpoint"], state["workflow"]
    is_open = state["asks"][name]["checkpoint"]["status"] != APPROVED
    if yes and not is_named:
        return _answer_unseen(log, request, key, is_named=False, must_look=False)
    if is_open and not yes and accepts(workflow, "approve", actor_for(log, workflow, "approve", key)):
        seen.note_submission(log, state, name)
        if not review_screen.confirm_ask(log, state, name, request["always"], stderr):
            stop("Nothing was allowed.", (f" To tell the agent why: phasegate reject {name} -m WHY", "dim"))
    return ask(log, request, key)


def _answer_unseen(log: Log, request: Request, key: str | None, *, is_named: bool, must_look: bool) -> Json:
    """An answer that shows nothing first is to the submission that the reviewer has looked at."""
    action, name = request["action"], request["checkpoint"]
    state = log.transact(lambda tx, _: tx.state)
    names = {actor_for(log, state["workflow"], action, key)["name"], user_name(log.root)}
    meant = seen.submission_meant(log, state, name, names, is_named=is_named, must_look=must_look)
    result = ask(log, {**request, "submission": meant}, key)
    if result["why"] == "resubmitted":
        result["message"] += (
            "\nYou have not seen what waits now. Run `phasegate status --all`, then answer again."
        )
    return result


def _warn(log: Log, name: str, result: Json) -> None:
    """Of what the screen would have warned of, had it been shown."""
    if result["ok"] and (warning := notices.nothing_new(log, log.state(), name)):
        result["notices"].append(warning)


def _show_and_answer(
    log: Log, request: Request, key: str | None, *, stderr: bool, full: bool, log_id: str | None = None
) -> Json:
    action, name, reset_later = request["action"], request["checkpoint"], request.get("reset_later", False)
    state = observed(log, name)
    actor = actor_for(log, state["workflow"], action, key)
    if not (sheet := to_confirm(log, state, action, name, actor, full)):  # the refusal explains
        return ask(log, request, key)
    sheet.leave_out = with_both_names(request.get("leave_out", []), sheet.base, sheet.manifest, sheet.fetch)
    seen.note_submission(log, sheet.state, name)
    is_futile = sheet.obstacles or (actor["channel"] == "terminal" and sheet.is_endorsed_by_this_login)
    if (action == "override" or not is_futile) and not review_screen.confirm(
        sheet, action, stderr, reset_later, is_elsewhere=bool(log_id)
    ):
        command = f"phasegate reject {name}{f' --log {log_id}' if log_id else ''} -m WHY"
        stop("Nothing was approved.", (f" To send it back: {command}", "dim"))
    return sheet.answer(action, request["reason"], key, reset_later=reset_later)


def _naming_the_work(log: Log, name: str, result: Json, log_id: str | None) -> Json:
    """With `--log` there is much that might have been answered, so the reply says which it was, and where to go on."""
    if not (log_id and result["ok"] and (session := result["status"]["session"])) or is_ask_id(name):
        return result
    what = f" {name} of {one_line(session['target'])}"
    with suppress(Error):  # the answer is stored, and must be confirmed
        what += place_of(whose(log))
    step = result["status"]["next"]
    if step["command"].startswith("phasegate approve "):
        step = {**step, "command": f"{step['command']} --log {log_id}"}
    status = {**result["status"], "next": step}
    return {**result, "message": result["message"].replace(f" {name}", what, 1), "status": status}
