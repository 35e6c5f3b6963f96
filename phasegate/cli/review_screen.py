"""What `approve`, `override`, `quick` and `undo` show before they ask."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

import click
from rich.text import Text

from phasegate.cli.output import Piece, console, line, say
from phasegate.cli.screens import evidence_line
from phasegate.review.context import Context
from phasegate.review.queue import rows_in
from phasegate.review.sheet import ReviewSheet
from phasegate.statemachine.approvals.messages import ONLY_IN_HISTORY
from phasegate.statemachine.asks import messages as ask_messages
from phasegate.statemachine.asks.rules import as_checkpoints
from phasegate.statemachine.breaches.messages import undo_preview
from phasegate.statemachine.git.blobs import KEPT
from phasegate.statemachine.git.diffs import FileDiff
from phasegate.statemachine.messages import WATCHING
from phasegate.statemachine.project import Log, Project
from phasegate.statemachine.reviewers.messages import awaited_lines
from phasegate.statemachine.shapes import Asked, State, Undoing
from phasegate.statemachine.state import is_watching
from phasegate.statemachine.submissions.messages import OUTCOMES, place, rejection_text
from phasegate.statemachine.text import counted, listed, one_line
from phasegate.views.phrases import VOUCHED, age, origin

NOTE_LINES, PASSING_LINES = 8, 3
_STYLES = {"+": "green", "-": "red", " ": ""}


def confirm(sheet: ReviewSheet, action: str, stderr: bool, reset_later: bool, is_elsewhere: bool) -> bool:
    _show(sheet.files, stderr, list(_whose(sheet)) if is_elsewhere else [])
    console(stderr).print(
        Text("\n").join([*_summary(sheet), *_answers(sheet), *_effects(sheet, reset_later)])
    )
    sheet.remember(file.path for file in sheet.files if file.is_complete)
    question = f"{action.capitalize()} {sheet.name}{' as it now stands' if sheet.edited else ''}?"
    return click.confirm(question, err=stderr)


def confirm_ask(log: Log, state: State, name: str, always: bool, stderr: bool) -> bool:
    asked = state["asks"][name]["asked"]
    lines = [line(origin(row)) for row in rows_in(log, state, name) if not isinstance(log, Project)]
    lines += [
        line((f"{ask_messages.headline(asked).capitalize()}.", "bold")),
        *ask_lines(state["asks"][name]["asked"]),
    ]
    lines += [line((each, "cyan")) for each in awaited_lines(as_checkpoints(state), name)]
    console(stderr).print(Text("\n").join(lines))
    return click.confirm(f"Allow it {ask_messages.reach(asked, always)}?", err=stderr)


def ask_lines(asked: Asked) -> Iterator[Text]:
    return (line((each, "bold" if each.startswith("  │") else "")) for each in ask_messages.shown(asked))


def confirm_quick(diffs: list[FileDiff], stderr: bool) -> bool:
    _show(diffs, stderr)
    for file in diffs:
        say(f"  {file.kind:<8} {one_line(file.path)}  ", *_size(file), stderr=stderr)
    return click.confirm(f"Approve {counted(len(diffs), 'file')} outside the checkpoints?", err=stderr)


def confirm_undo(files: list[Undoing], diffs: list[FileDiff], stderr: bool) -> bool:
    _show(diffs, stderr)
    say("\n".join(undo_preview(files)), stderr=stderr)
    return click.confirm(f"Undo {counted(len(files), 'change')}, and keep a copy in {KEPT}/?", err=stderr)


def diff_lines(file: FileDiff) -> Iterator[Text]:
    yield line((f"── {_name(file)} ", "bold"), (f"({file.kind})", "dim"))
    if file.summary:
        yield line((f"   {file.summary}", "dim"))
    for number, hunk in enumerate(file.hunks):
        if number:
            yield line(("     ⋮", "dim"))
        for each in hunk:
            yield line((f"{each.new or each.old:>6} ", "dim"), (each.sign + each.text, _STYLES[each.sign]))
    if file.history:
        yield line((f"   {ONLY_IN_HISTORY}", "bold yellow"))
        yield from (line(("       ", "dim"), (f"!{each}", "yellow")) for each in file.history)
    yield line()


def _whose(sheet: ReviewSheet) -> Iterator[Text]:
    for row in rows_in(sheet.log, sheet.state, sheet.name):
        yield line(
            (one_line(f"{sheet.name} of {sheet.target}"), "bold"), (f"  {one_line(age(row['since']))}", "dim")
        )
        yield line(origin(row))
        if sheet.log.journal.remote:
            yield line((VOUCHED, "dim"))
        yield line()


def _show(diffs: list[FileDiff], stderr: bool, heading: Sequence[Text] = ()) -> None:
    screen = console(stderr)
    diff = Text("\n").join([*heading, *(each for file in diffs for each in diff_lines(file))])
    if screen.is_terminal and not stderr and diff.plain.count("\n") >= screen.height:
        with screen.capture() as captured:
            screen.print(diff)
        os.environ.setdefault("LESS", "FRX")
        click.echo_via_pager(captured.get(), color=True)
    elif diffs or heading:
        screen.print(diff)


def _name(file: FileDiff) -> str:
    return " → ".join(map(one_line, filter(None, [file.old_path, file.path])))


def _size(file: FileDiff) -> list[Piece]:
    return [(f"+{file.added} ", "green"), (f"-{file.removed}", "red")]


def _summary(sheet: ReviewSheet) -> Iterator[Text]:
    yield line((sheet.name, "bold"), f" of {one_line(sheet.target)}")
    if sheet.origin:
        yield line((sheet.origin, "dim"))
    for point in sheet.context.points:
        if point.kind != "outside_edit":  # that is said below
            yield line((f"! {point.text}", "yellow"))
    if sheet.is_partial:
        every = counted(sheet.size, "file")
        yield line((f"Changed since you last looked. --full shows all {every}.", "cyan"))
    for file in sheet.files:
        yield line(
            f"  {'earlier' if sheet.is_earlier(file.path) else file.kind:<8} {_name(file)}  ",
            *_size(file),
            (f"  {file.mode}" if file.mode else "", "yellow"),
            (f"  {sheet.folded[file.path]}" if file.path in sheet.folded else "", "dim"),
            ("  outside change" if sheet.is_outside(file.path) else "", "yellow"),
        )
    if shown := sheet.already_shown:
        count = counted(len(shown), "file")
        yield line((f"  {count} not repeated, as already shown to you: {listed(shown)}", "dim"))
    if sheet.warning:
        yield line((sheet.warning, "bold yellow"))
    for said in sheet.outside:
        yield line((said, "yellow"))
    yield from _context(sheet.context)


def _context(context: Context) -> Iterator[Text]:

    if context.plans:
        yield line((f"Approved before: {listed([plan.path for plan in context.plans])}", "dim"))
    if context.note:
        said = [each for each in context.note.text.split("\n") if each.strip()]
        yield line("The agent's last message:" if context.note.is_last_message else "The agent's note:")
        yield from _quoted(said[:NOTE_LINES] + ["⋮"] * (len(said) > NOTE_LINES))
    for key, evidence in context.evidence.items():
        yield evidence_line(key, evidence, "Evidence: ")
        output = evidence["output"].split("\n") if evidence["output"] else []
        yield from _quoted(output[-PASSING_LINES:] if evidence["verdict"] == "pass" else output)


def _quoted(lines: list[str]) -> Iterator[Text]:
    """Each has a bar before it, so that none can pass for our own words."""
    return (line((f"  │ {each}", "dim")) for each in lines)


def _answers(sheet: ReviewSheet) -> Iterator[Text]:
    """What reviewers have said so far."""
    for rejection in sheet.rejections:
        yield line(
            (rejection_text(sheet.name, rejection, on_screen=True), "yellow"),
            (f"  ({age(rejection['time'])})", "dim"),
        )
    for each in sheet.earlier_comments:
        now = {"path": each.path, "line": each.line, "end_line": each.end_line}
        text = one_line(each.comment["text"])[:80]
        yield line(f"  {place(now)}", (f"  {OUTCOMES[each.outcome]}", "cyan"), (f"  {text}", "dim"))
    if quorum := sheet.quorum:
        yield line((quorum["summary"], "cyan"))
        for given in (given for given in quorum["endorsed"] if given["reason"]):
            yield line(f"  {one_line(given['by'])} wrote: {one_line(given['reason'])}")


def _effects(sheet: ReviewSheet, reset_later: bool) -> Iterator[Text]:
    """What an approval would do, and what stands in its way."""
    quorum = sheet.quorum
    opens = "Once the others approve too, this opens" if quorum and quorum["missing"] > 1 else "This opens"
    yield line(f"{opens}: {' and '.join(sheet.context.opens) or 'the way to finishing the session'}.")
    if sheet.edited:
        yield line(
            (f"{listed(sheet.edited)} changed since it was submitted. Shown as it now stands.", "bold yellow")
        )
    if is_watching(sheet.state["workflow"]):
        yield line((WATCHING, "yellow"))
    for obstacle in sheet.obstacles:
        yield line((obstacle, "red"))
    if reset_later:
        yield (line((f"This resets: {listed(sheet.later) or 'nothing'}.", "bold yellow")))
    elif sheet.prospects:
        instead = f" `approve --reset-later` resets {listed(sheet.later)} instead."
        yield (line((" ".join(sheet.prospects), "cyan"), (instead, "dim")))
