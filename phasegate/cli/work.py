"""The commands that anyone may run in the course of work: plain requests, `check`, `wait` and `diagram`."""

from __future__ import annotations

import re
import sys

import click

from phasegate import api, git_hook
from phasegate.cli.options import finish, json_option, key_option, reason_option
from phasegate.cli.output import finish_request, mark, say
from phasegate.lookup import find_project, is_in_a_project
from phasegate.requester import ask, new_request
from phasegate.statemachine import machine
from phasegate.statemachine.asks import messages as ask_messages
from phasegate.statemachine.events import ANYONE, REQUESTS
from phasegate.statemachine.forge import messages as forge_messages
from phasegate.statemachine.forge import syncing
from phasegate.statemachine.git.hooks import HOOKS
from phasegate.statemachine.next_step import next_sentence, unmet
from phasegate.statemachine.reviewers.messages import awaited_lines
from phasegate.statemachine.shapes import Json, State, Workflow
from phasegate.statemachine.state import (
    NOT_STARTED,
    PENDING,
    STATES,
    asks_of,
    at_the_forge,
    holds,
    is_ask_id,
    lineage,
    noted_approvals,
    open_rejection,
    waiting_asks,
)
from phasegate.statemachine.submissions import waiting
from phasegate.statemachine.submissions.comments import with_quotes
from phasegate.statemachine.submissions.messages import approval_text, rejection_text
from phasegate.statemachine.text import one_line, visible
from phasegate.views.status import quorum_of

TIMED_OUT = 3
_name_option = click.option(
    "--name", help="What {name} in `covers` stands for. It can stand for the target too."
)


def request_command(action: str) -> click.Command:
    """For a request that shows nothing first. Its declaration says all that the command needs."""
    kind = REQUESTS[action]

    def make(
        as_json: bool,
        reason: str | None = None,
        key: str | None = None,
        name: str | None = None,
        **subject: str | None,
    ) -> None:
        if name is None and None in subject.values():
            raise click.MissingParameter(param_hint="'TARGET'", param_type="argument")
        request = new_request(action, next(iter(subject.values()), None), reason, name)
        finish_request(ask(find_project(), request, key), as_json)

    command = json_option(make)
    if kind.signs:
        command = key_option(command)
    if kind.takes_reason:
        command = reason_option(command)
    if kind.subject == "target":
        command = click.argument("target", required=False)(_name_option(command))
    elif kind.subject:
        command = click.argument(kind.subject)(command)
    return click.command(action, help=kind.help)(command)


@click.command()
@click.argument("paths", nargs=-1)
@click.option("--staged", is_flag=True, help="Ask the commit gate about git's index.")
@click.option(
    "--hook", type=click.Choice(list(HOOKS)), help="Answer this hook of git's, given its arguments."
)
@json_option
def check(paths: tuple[str, ...], staged: bool, hook: str | None, as_json: bool) -> None:
    """Ask whether paths may be written, or the index committed."""
    if hook:
        if staged or as_json:
            raise click.UsageError("--hook takes no other option.")
        sys.exit(git_hook.main(hook, list(paths)))

    def show(result: Json) -> None:
        for each in result["answers"]:
            say(mark(each["allowed"]), (each["path"], "bold"), f": {each['message']}")

    result = api.check(*paths, staged=staged)
    finish(result, as_json, show, result["allowed"])


@click.command()
@click.argument("checkpoint")
@click.option(
    "--timeout", type=click.FloatRange(min=0), metavar="S", help=f"Exit {TIMED_OUT} after S seconds."
)
@json_option
def wait(checkpoint: str, timeout: float | None, as_json: bool) -> None:
    """Wait for the review: exit 0 if approved, 1 if rejected."""
    if is_ask_id(checkpoint) and checkpoint not in (project := find_project()).state()["checkpoints"]:
        result = _of_an_ask(waiting.wait_for_ask(project, checkpoint, timeout), checkpoint)
    else:
        result = _of_a_checkpoint(checkpoint, timeout)
    failure = TIMED_OUT if result["answer"] == "timeout" else 1
    message = visible(result["message"])  # printed as it is, since `say` would turn tabs into spaces
    finish(result, as_json, lambda _: click.echo(message), result["answer"] == "approved", failure)


def _of_a_checkpoint(name: str, timeout: float | None) -> Json:
    project = find_project()
    poller = syncing.Poller(project) if at_the_forge(project.state()) else None
    heard: list[syncing.Synced] = []

    def meanwhile(state: State) -> object:
        if poller and (synced := poller.poll(state)):
            heard[:] = [synced]
        return heard and heard[0].to_do

    state, session = waiting.wait(find_project, name, timeout, meanwhile)
    result = _after_waiting(with_quotes(find_project(), state), name, session)
    if heard and result["answer"] == "timeout":
        said = heard[0].to_do or forge_messages.waits(name, heard[0].url or "")
        result["message"] = "\n".join([*heard[0].notes, *awaited_lines(state, name), said])
        result["answer"] = "not_waiting" if heard[0].to_do else "timeout"
    return result


def _of_an_ask(state: State, name: str) -> Json:
    said: Json = {"checkpoint": name, "reason": None, "comments": []}
    if name not in asks_of(state):
        return said | {"answer": "not_waiting", "message": ask_messages.not_waiting(state, name)}
    if name in waiting_asks(state):
        message = f"Timed out: {name} is still waiting. End your turn, so that the human can answer."
        return said | {"answer": "timeout", "message": message}
    checkpoint = state["asks"][name]["checkpoint"]
    said["reason"] = (checkpoint["approval"] or checkpoint["rejections"][-1])["reason"]
    answer = "approved" if checkpoint["approval"] else "rejected"
    return said | {"answer": answer, "message": ask_messages.answer(state, name)}


def _after_waiting(state: State, name: str, session: str | None) -> Json:
    """`session` is the one that was open as the wait began."""
    previous = state["previous"]
    finished = not state["session"] and previous and previous["outcome"] == "finished"
    said: Json = {}
    if rejected := open_rejection(state, name):
        answer, message = "rejected", rejection_text(name, rejected)
        said = {"reason": rejected["reason"], "comments": rejected["comments"]}
    elif state["checkpoints"][name]["status"] == PENDING:
        answer = "timeout"
        awaiting = "".join(f" {each}" for each in awaited_lines(state, name))
        message = (
            f"Timed out: {name} is still waiting for review.{awaiting}"
            " End your turn, so that the human can answer."
        )
    elif holds(state, name) or (finished and previous and session in (None, previous["id"])):
        passed = "skipped" if state["checkpoints"][name]["skipped"] else "approved"
        answer, message = "approved", f"{name} is {passed}. {next_sentence(state)}"
        if noted := noted_approvals(state).get(name):
            message = f"{approval_text(name, noted)}\n{next_sentence(state)}"
            said = {"reason": noted["reason"], "comments": noted["comments"]}
    else:
        answer = "not_waiting"
        message = (
            f"{name} is not waiting for review: {unmet(state, lineage(state, name))} {next_sentence(state)}"
        )
    if quorum := quorum_of(state, name):
        said["quorum"] = quorum
    return {"checkpoint": name, "answer": answer, "reason": None, "comments": [], **said, "message": message}


@click.command()
@click.option(
    "--only", type=click.Choice(["lifecycle", "workflow"]), help="Print one diagram, with no fence."
)
@json_option
def diagram(only: str | None, as_json: bool) -> None:
    """Draw the lifecycle and the workflow, in Mermaid."""
    drawn = {"lifecycle": lifecycle_diagram()}
    if only != "lifecycle" and (only or is_in_a_project()):
        drawn["workflow"] = _workflow_diagram(find_project().known_workflow())
    text = drawn[only] if only else "\n\n".join(f"```mermaid\n{each}\n```" for each in drawn.values())
    finish(drawn, as_json, lambda _: say(text))


def lifecycle_diagram() -> str:
    lines = ["stateDiagram-v2", f"    [*] --> {NOT_STARTED}"]
    for trigger in machine.TABLE:
        who = "" if REQUESTS[trigger].who == ANYONE else f" ({REQUESTS[trigger].who})"
        for status in STATES:
            if to := machine.destination(trigger, status):  # an import has no one destination
                lines.append(f"    {status} --> {to}: {trigger}{who}")
    return "\n".join(lines)


def _workflow_diagram(workflow: Workflow) -> str:
    ids = {name: f"c{number}" for number, name in enumerate(workflow["checkpoints"])}
    lines = ["flowchart LR", *(f'    {ids[name]}["{name}"]' for name in ids)]
    lines += [
        f"    {ids[parent]} --> {ids[name]}"
        for name in ids
        for parent in workflow["checkpoints"][name]["after"]
    ]
    for number, gate in enumerate(workflow["gates"]):
        patterns = "<br>".join(_label(pattern["text"]) for pattern in gate["patterns"])
        lines.append(
            f'    {ids[gate["needs"]]} -. opens .-> g{number}{{{{"{gate["action"]}<br>{patterns}"}}}}'
        )
    for number, run in enumerate(workflow.get("runs", ())):
        entries = "<br>".join(map(_label, run["entries"]))
        node = f'r{number}{{{{"run{" and ask" * run["ask"]}<br>{entries}"}}}}'
        lines.append(f"    {ids[run['needs']]} -. opens .-> {node}" if run["needs"] else f"    {node}")
    return "\n".join(lines)


def _label(text: str) -> str:
    return re.sub(r"[^\w ./!-]", lambda match: f"#{ord(match[0])};", one_line(text))
