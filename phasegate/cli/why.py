"""`why`. It loads the shell's parser, which the other commands of the work do without."""

from __future__ import annotations

import click

from phasegate.cli.options import finish, json_option
from phasegate.cli.output import mark, say
from phasegate.lookup import folder_of
from phasegate.statemachine.shapes import Json
from phasegate.views.why import explain


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("words", nargs=-1, metavar="[PATH | COMMAND]")
@json_option
def why(words: tuple[str, ...], as_json: bool) -> None:
    """Say why a file or a command is open or shut to the agent.

    It also says what would open it. With nothing, it explains the last refusal. It runs nothing, and submits and
    asks nothing. It exits with 1 if the thing is shut.
    """

    def show(result: Json) -> None:
        if result["refusal"] or not result["answers"]:
            say(result["refusal"]["message"] if result["refusal"] else "Nothing has been refused here.")
        for each in result["answers"]:
            say(mark(each["allowed"]), (each["verdict"], "bold"))
            for said in (each["reason"], *each["next"]):
                say(f"  {said}")
        for said in result["notices"]:
            say((said, "yellow"))

    result = explain(folder_of(), list(words))
    finish(result, as_json, show, result["allowed"])
