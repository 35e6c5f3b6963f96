"""`sync` and `describe`: the agent's side of a review on a forge."""

from __future__ import annotations

import click

from phasegate.cli.options import finish, json_option
from phasegate.lookup import find_project
from phasegate.statemachine import notices
from phasegate.statemachine.forge import description, messages, syncing
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.next_step import next_sentence
from phasegate.statemachine.refresh import refresh
from phasegate.statemachine.reviewers.messages import awaited_lines
from phasegate.statemachine.state import FORGE, at_the_forge
from phasegate.statemachine.submissions import chats
from phasegate.statemachine.submissions.comments import with_quotes
from phasegate.statemachine.text import visible
from phasegate.views.status import status_of


@click.command()
@json_option
def sync(as_json: bool) -> None:
    """Fetch the answer from the branch's pull request."""
    synced = syncing.sync(project := find_project())
    state = with_quotes(project, project.transact(refresh, may_end=False))
    said = [
        *synced.notes,
        *notices.answers_in(state, [e for e in synced.events if e["actor"]["channel"] == FORGE]),
    ]
    names = [name for name in at_the_forge(state) if not state["checkpoints"][name]["drift"]]
    if synced.to_do and (names or "Next: " in synced.to_do):
        said.append(synced.to_do)
    elif synced.url and names:
        chats.unsent_to_the_forge(project.home, state)
        said += [*awaited_lines(state, names[0]), messages.waits(names[0], synced.url)]
    else:
        said += filter(None, [synced.to_do, next_sentence(state)])
    message = visible("\n".join(said))
    result = {"pull_request": synced.url, "events": synced.events, "message": message}
    finish(result | {"status": status_of(state, project.root)}, as_json, lambda _: click.echo(message))


@click.command()
@json_option
def describe(as_json: bool) -> None:
    """Print a description for the pull request."""
    project = find_project()
    text = visible(description.describe(Tree(project.root), project.transact(refresh, may_end=False)))
    finish({"description": text}, as_json, lambda _: click.echo(text, nl=False))
