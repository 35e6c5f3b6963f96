"""Printing. Everything goes through `line`, so that nobody's text is taken for markup or an escape."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import NoReturn

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from phasegate.cli.options import finish
from phasegate.hooks.projects import why_not_a_human
from phasegate.statemachine.messages import WATCHING
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.text import visible

Piece = str | tuple[str, str]
"""Text, or text and its style."""


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, highlight=False, markup=False, emoji=False, soft_wrap=True)


def line(*pieces: Piece) -> Text:
    return Text.assemble(*(visible(p) if isinstance(p, str) else (visible(p[0]), p[1]) for p in pieces))


def say(*pieces: Piece, stderr: bool = False) -> None:
    console(stderr).print(line(*pieces))


def say_lines(lines: Iterable[Iterable[Piece]]) -> None:
    """As `say` for each, but with no layout, which is what takes the time where they are thousands."""
    out, segments = console(), []
    for each in lines:
        pieces = ((piece, "") if isinstance(piece, str) else piece for piece in each)
        segments += [*(Segment(visible(text), Style.parse(style)) for text, style in pieces), Segment.line()]
    out.print(Segments(segments))


def mark(ok: bool) -> Piece:
    return ("✓ ", "green") if ok else ("✗ ", "red")


def next_line(step: Json) -> Text:
    if "implied" in step:
        return line(("Next, the agent: ", "bold"), step["implied"].replace("your turn", "the turn"))
    label = "Next, a human: " if step["who"] == "human" else "Next: "
    return line((label, "bold"), (step["command"], "bold cyan"), (f"  # {step['why']}", "dim"))


def unseen_line(why: str) -> Text:
    """What a command with `--all` has missed."""
    return line(("! Not shown: ", "bold yellow"), (why, "yellow"))


def say_unseen(unseen: list[str], stderr: bool = False) -> None:
    for why in unseen:
        console(stderr).print(unseen_line(why))


def finish_request(result: Json, as_json: bool) -> NoReturn:
    finish(result, as_json, _show_request, result["ok"])


def stop(*pieces: Piece) -> NoReturn:
    """The command was refused, or its user declined."""
    say(*pieces, stderr=True)
    sys.exit(1)


def stop_for_a_human(command: str, what: str = "do this") -> NoReturn:
    asking = f"Ask them to run `phasegate {command}` in a terminal."
    stop(mark(False), f"Only a human can {what}. {why_not_a_human() or asking}")


def _show_request(result: Json) -> None:
    for notice in result["notices"]:
        say((notice, "yellow"), stderr=True)
    if result["status"]["mode"] == "watch":
        say((WATCHING, "yellow"), stderr=True)
    first, _, rest = result["message"].partition("\n")
    say(mark(result["ok"]), first, f"\n{rest}" if rest else "", stderr=not result["ok"])
    if result["ok"] and not rest.startswith("phasegate:"):
        console().print(next_line(result["status"]["next"]))
