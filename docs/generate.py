"""Writes what follows from the lifecycle's table, the events, the commands, the keys and the lists: `make generate`."""

import inspect
import json
from pathlib import Path

import click

from phasegate.cli import main
from phasegate.cli.work import lifecycle_diagram
from phasegate.statemachine import events, machine
from phasegate.statemachine.asks.lists import LISTS
from phasegate.statemachine.teams.rights import agents_rights
from phasegate.statemachine.workflow.keys import WORKFLOW
from phasegate.statemachine.workflow.load import PRESETS, load
from phasegate.statemachine.workflow.rules import translate

SOURCE = Path(__file__).parent.parent


def table(heads, rows):
    return "\n".join(
        [
            "| " + " | ".join(heads) + " |",
            "|---" * len(heads) + "|",
            *(f"| {' | '.join(row)} |" for row in rows),
        ]
    )


def clause(condition):
    text = " ".join(inspect.getdoc(condition).partition("\n\n")[0].split())
    return text[0].lower() + text[1:].removesuffix(".")


def only_if():
    rows = [
        (f"`{trigger}`", "; ".join(map(clause, row.conditions)) or "always")
        for trigger, row in machine.TABLE.items()
    ]
    return table(["request", "only if"], rows)


def keys(names):
    """Those that are there only at times stand in brackets."""
    return ", ".join(f"[`{key[:-1]}`]" if key.endswith("?") else f"`{key}`" for key in names.split())


def event_table():
    rights = {
        "always": "yes",
        "never": "no",
        "first": "only as a log's first",
        "system": "only as the system",
    }
    rows = [
        (kind.event, f"`{name}`", kind.who, keys(kind.holds), keys(kind.signs))
        for name, kind in events.REQUESTS.items()
    ]
    rows += [(event, "", "", keys(each.holds), "") for event, each in events.OBSERVATIONS.items()]
    heads = ["type", "request", "by", "data", "a signature is over", "an agent's database role may append it"]
    return table(heads, [(f"`{event}`", *rest, rights[agents_rights()[event]]) for event, *rest in rows])


def commands():
    parts = []
    for title, names in main.sections().items():
        parts += [f"## {title}", *(command_section(name, main.command(name)) for name in names)]
    return "\n\n".join(parts)


def command_section(name, command):
    if isinstance(command, click.Group):
        return "\n\n".join(command_section(f"{name} {word}", each) for word, each in command.commands.items())
    context = click.Context(command)
    usage = " ".join(["phasegate", name, *command.collect_usage_pieces(context)])
    shown = filter(
        None, (each.get_help_record(context) for each in command.params if isinstance(each, click.Option))
    )
    rows = [
        (f"`{option}`".replace("|", " / "), " ".join(said.split()))
        for option, said in shown
        if option != "--json"
    ]
    paragraphs = [" ".join(each.split()) for each in inspect.cleandoc(command.help).split("\n\n")]
    options = [table(["option", "meaning"], rows)] if rows else []
    return "\n\n".join([f"### {name}", f"```text\n{usage}\n```", " ".join(paragraphs), *options])


def lists():
    return "\n\n".join(
        f"### `@{name}`\n\n```text\n" + "\n".join(entries) + "\n```" for name, entries in LISTS.items()
    )


def filled(name, **parts):
    """A page with each part put between its `<!-- NAME -->` and `<!-- end -->`."""
    text = (SOURCE / name).read_text("utf-8")
    for part, content in parts.items():
        start = text.index(f"<!-- {part} -->\n") + len(f"<!-- {part} -->\n")
        text = f"{text[:start]}\n{content}\n\n{text[text.index('<!-- end -->', start) :]}"
    return text


def drop_in():
    """In drop-in mode, the plugin's own Encoding Guard is still at work."""
    return {key: value for key, value in load(f"{PRESETS}/mistaber.yaml").items() if key != "checks"}


def schema():
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "phasegate workflow"}
    return head | WORKFLOW.type.schema


def files():
    return {
        "docs/reference/lifecycle.md": filled(
            "docs/reference/lifecycle.md", lifecycle=f"```mermaid\n{lifecycle_diagram()}\n```\n\n{only_if()}"
        ),
        "docs/reference/log-format.md": filled("docs/reference/log-format.md", events=event_table()),
        "docs/reference/commands.md": filled("docs/reference/commands.md", commands=commands()),
        "docs/reference/asks.md": filled("docs/reference/asks.md", lists=lists()),
        "statemachine/mistaber/drop-in.json": json.dumps(translate(drop_in())) + "\n",
        "statemachine/workflow/schema.json": json.dumps(schema(), indent=2) + "\n",
    }


if __name__ == "__main__":
    for name, text in files().items():
        (SOURCE / name).write_text(text, "utf-8")
