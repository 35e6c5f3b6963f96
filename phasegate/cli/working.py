"""Commands for anyone: sessions, transitions, and questions about them."""

from __future__ import annotations

import time

import click

from phasegate import _api
from phasegate._finding import find_project, find_server, folder_of
from phasegate.cli.output import all_option, answer, finish, json_option, say
from phasegate.cli.review_screen import show_queue
from phasegate.cli.screens import show_status
from phasegate.views.diagram import lifecycle_diagram, workflow_diagram
from statemachine.actions import requests, upkeep
from statemachine.admin import team
from statemachine.model.shapes import Json, State
from statemachine.model.state import holds, lineage
from statemachine.wording import advice
from statemachine.worktree import roots

TIMED_OUT = 3
checkpoint_argument = click.argument("checkpoint")
reason_option = click.option("-m", "--message", "reason", metavar="WHY", help="The reason, for the log.")


@click.command()
@click.argument("target")
@json_option
def begin(target: str, as_json: bool) -> None:
    """Open a session for one piece of work."""
    answer(_api.request("begin", target), as_json)


@click.command()
@checkpoint_argument
@json_option
def start(checkpoint: str, as_json: bool) -> None:
    """Start work on a checkpoint."""
    answer(_api.request("start", checkpoint), as_json)


@click.command()
@checkpoint_argument
@reason_option
@json_option
def submit(checkpoint: str, reason: str | None, as_json: bool) -> None:
    """Hand a checkpoint's files to a human for review."""
    answer(_api.request("submit", checkpoint, reason=reason), as_json)


@click.command()
@checkpoint_argument
@reason_option
@json_option
def reopen(checkpoint: str, reason: str | None, as_json: bool) -> None:
    """Take a checkpoint back into work, and reset those after it."""
    answer(_api.request("reopen", checkpoint, reason=reason), as_json)


@click.command("finish")
@json_option
def finish_session(as_json: bool) -> None:
    """Close a session whose work is approved and committed."""
    answer(_api.request("finish"), as_json)


@click.command()
@reason_option
@json_option
def abandon(reason: str | None, as_json: bool) -> None:
    """Close the session unfinished, and withdraw its approvals."""
    answer(_api.request("abandon", reason=reason), as_json)


@click.command()
@all_option
@json_option
def status(everything: bool, as_json: bool) -> None:
    """Show where the work stands, and what to run next."""
    if everything:
        server = find_server()
        finish(team.queue(server), as_json, lambda queue: show_queue(queue, server))
    finish(_api.status(), as_json, show_status)


@click.command()
@click.argument("paths", nargs=-1)
@click.option("--staged", is_flag=True, help="Ask the commit gate about git's index.")
@json_option
def check(paths: tuple[str, ...], staged: bool, as_json: bool) -> None:
    """Ask whether paths may be written, or the index committed."""

    def show(result: Json) -> None:
        for each in result["answers"]:
            mark = ("✓ ", "green") if each["allowed"] else ("✗ ", "red")
            say(mark, (each["path"], "bold"), f": {each['message']}")

    result = _api.check(*paths, staged=staged)
    finish(result, as_json, show, result["allowed"])


@click.command()
@checkpoint_argument
@click.option(
    "--timeout", type=click.FloatRange(min=0), metavar="S", help=f"Exit {TIMED_OUT} after S seconds."
)
@json_option
def wait(checkpoint: str, timeout: float | None, as_json: bool) -> None:
    """Wait for the review: exit 0 if approved, 1 if rejected."""
    project, began = find_project(), time.monotonic()
    session = project.state()["session"]
    while True:
        project = (
            project if project.is_remote == bool(project.remote) else find_project()
        )  # after `store move`
        state = project.transact(lambda turn: requests.looked_at(turn, checkpoint), may_end=False)
        if state["checkpoints"][checkpoint]["status"] != "pending_review":  # the answer names the next step
            state = project.transact(upkeep.look, may_end=False)
        result = _answer_to(state, checkpoint, session and session["id"])
        left = 60.0 if timeout is None else began + timeout - time.monotonic()
        if result["answer"] != "waiting" or left <= 0:
            break
        # An edit of the session file, which is how drop-in mode answers, wakes nobody.
        project.store.wait(state["head"]["seq"], min(left, 2.0))
    if result["answer"] == "waiting":
        result |= {
            "answer": "timeout",
            "message": f"Timed out: {checkpoint} is still waiting for review."
            " End your turn, so that the human can answer.",
        }
    failure = TIMED_OUT if result["answer"] == "timeout" else 1
    finish(result, as_json, lambda result: say(result["message"]), result["answer"] == "approved", failure)


def _answer_to(state: State, name: str, session: str | None) -> Json:
    checkpoint, previous = state["checkpoints"][name], state["previous"]
    finished = not state["session"] and previous and previous["outcome"] == "finished"
    result: Json = {"checkpoint": name, "answer": "waiting", "reason": None, "comments": []}
    if rejected := advice.open_rejection(state, name):
        said = {"reason": rejected["reason"], "comments": rejected["comments"]}
        return {**result, **said, "answer": "rejected", "message": advice.rejection_text(name, rejected)}
    if checkpoint["status"] == "pending_review":
        return result
    if holds(state, name) or (finished and previous and session in (None, previous["id"])):
        return {
            **result,
            "answer": "approved",
            "message": f"{name} is approved. {advice.next_sentence(state)}",
        }
    unmet = advice.unmet(state, lineage(state, name))
    return {
        **result,
        "answer": "not_waiting",
        "message": f"{name} is not waiting for review: {unmet} {advice.next_sentence(state)}",
    }


@click.command()
@click.option(
    "--only", type=click.Choice(["lifecycle", "workflow"]), help="Print one diagram, with no fence."
)
@json_option
def diagram(only: str | None, as_json: bool) -> None:
    """Draw the lifecycle and the workflow, in Mermaid."""
    drawn = {"lifecycle": lifecycle_diagram()}
    if only != "lifecycle" and (only or roots.roots_above(folder_of(None))):
        drawn["workflow"] = workflow_diagram(find_project().known_workflow())
    text = drawn[only] if only else "\n\n".join(f"```mermaid\n{each}\n```" for each in drawn.values())
    finish(drawn, as_json, lambda _: say(text))


COMMANDS = [status, begin, start, submit, wait, reopen, finish_session, abandon, check, diagram]
