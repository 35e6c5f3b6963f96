"""The screen of `status` and `replay`."""

from __future__ import annotations

from collections.abc import Iterator

from rich.text import Text

from phasegate.cli.output import console, line, next_line
from phasegate.statemachine.asks.messages import brief, gate_line
from phasegate.statemachine.breaches.messages import mark_label
from phasegate.statemachine.messages import WATCHING
from phasegate.statemachine.sessions.messages import branch_of
from phasegate.statemachine.shapes import Json, Session
from phasegate.statemachine.submissions.messages import approval_text, rejection_text
from phasegate.statemachine.text import counted, listed, one_line
from phasegate.views.phrases import age, channel_word, result, tone_of

_MARKS = {
    "not_started": ("○", "dim"),
    "in_progress": ("◐", "blue"),
    "pending_review": ("◆", "yellow"),
    "approved": ("✓", "green"),
    "skipped": ("»", "cyan"),
    "kept": ("…", "cyan"),
    "stale": ("!", "red"),
}
_MOST_FILES = 20
_VERDICTS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}


def show_status(status: Json) -> None:
    console().print(Text("\n").join(status_lines(status)))


def status_lines(status: Json) -> Iterator[Text]:
    yield _heading(status["session"], status["previous"])
    yield line()
    width = max(map(len, status["checkpoints"]), default=0)
    for name, checkpoint in status["checkpoints"].items():
        yield from _checkpoint(name, checkpoint, width)
    for name, approval in status.get("approval_notes", {}).items():
        for each in approval_text(name, approval, on_screen=True).split("\n"):
            yield line((f"  {each}", "cyan"))
    yield line()
    yield from _gates(status)
    yield from _files(status)
    for each in status.get("parked", ()):
        steps = ", ".join(f"{name} {word}" for name, word in each["checkpoints"].items())
        yield line(
            ("  parked ", "cyan"), one_line(each["target"]), (f"  on {branch_of(each)}: {steps}", "dim")
        )
    if others := status.get("trees"):
        places = listed([f"{each['path']} on {_branch(each)}" for each in others], 3)
        yield line((f"  Other working trees: {places}. See `phasegate status --all`.", "dim"))
    if left := status.get("steps_left"):
        yield line((f"  Steps left in the plan: {listed(left, 3)}", "dim"))
    if command := status.get("to_resume"):
        yield line((f"  For more work on this branch, with no new plan: {command}", "dim"))
    if "proposal" in status:
        yield line((f"  {status['proposal']['summary']}", "cyan"))
    for notice in status.get("notices", ()):
        yield line((f"\n{notice}", "yellow"))
    yield line()
    yield next_line(status["next"])


def tree_lines(trees: list[Json]) -> Iterator[Text]:
    for each in trees:
        log = f"  log {each['log']}" if each["log"] else ""
        yield line((one_line(each["path"]), "bold"), (f"  on {_branch(each)}{log}", "dim"))
        steps = ", ".join(f"{name} {word}" for name, word in each["checkpoints"].items())
        yield line(f"  {one_line(each['target'])}: {steps}" if steps else ("  no session", "dim"))


def evidence_line(key: str, evidence: Json, indent: str) -> Text:
    staleness = "" if evidence["fresh"] else " (stale)" if evidence["command"] else " (not counted)"
    behind = [result(evidence), f"`{one_line(evidence['command'] or 'bare text')}`", age(evidence["time"])]
    verdict = evidence["verdict"], _VERDICTS[tone_of(evidence)]
    return line(
        f"{indent}{key} ", verdict, (staleness, "red"), (f"  {' · '.join(filter(None, behind))}", "dim")
    )


def _heading(session: Session | None, previous: Json | None) -> Text:
    if session:
        branch = f"  on {branch_of(session)}" if "branch" in session else ""
        name = f"  as {session['name']}" if session.get("name") not in (None, session["target"]) else ""
        about = f"{name}{branch}  begun {age(session['time'])}"
        return line((one_line(session["target"]), "bold"), (about, "dim"))
    last = f"  {one_line(previous['target'])} was {previous['outcome']}" if previous else ""
    overridden = previous and previous["overridden"]
    flag = f", with {listed(overridden)} OVERRIDDEN" if overridden else ""
    return line(("No session is open.", "bold"), (last, "dim"), (flag, "magenta"))


def _checkpoint(name: str, checkpoint: Json, width: int) -> Iterator[Text]:
    word, quorum = _word(checkpoint), checkpoint.get("quorum")
    mark, style = _MARKS[word]
    flag = ("OVERRIDDEN  " if checkpoint["overridden"] else "", "bold magenta")
    detail = (_detail(checkpoint, word), "dim")
    text = line((f"  {mark} ", style), f"{name:<{width}}  ", (f"{word:<16}", style), flag, detail)
    text.rstrip()
    yield text
    indent = " " * (width + 6)
    for key, evidence in checkpoint["evidence"].items():
        yield evidence_line(key, evidence, indent)
    if quorum and checkpoint["status"] == "pending_review":
        yield line((indent + quorum["summary"], "cyan"))
    if checkpoint["rejection"]:
        for each in rejection_text(name, checkpoint["rejection"], on_screen=True).split("\n"):
            yield line((indent + each, "yellow"))


def _word(checkpoint: Json) -> str:
    if checkpoint.get("awaits") and not checkpoint["changed"]:
        return "kept"
    if checkpoint["stale"]:
        return "stale"
    return "skipped" if checkpoint.get("skipped") else checkpoint["status"]


def _detail(checkpoint: Json, word: str) -> str:
    approval, loan, quorum = checkpoint["approval"], checkpoint.get("borrowed"), checkpoint.get("quorum")
    was = "skipped" if checkpoint.get("skipped") else "approved" if approval else "submitted"
    if loan and loan["lapsed"]:
        return f"borrowed, and {loan['lapsed']}"
    if checkpoint["changed"]:
        return f"{listed(checkpoint['changed'], 3)} changed since it was {was}"
    if word == "kept":
        then = "holds" if approval else "waits for review"
        return f"{was}, and {then} again once the change to {listed(checkpoint['awaits'])} is approved"
    if checkpoint["stale"]:
        return f"{was}, but a checkpoint before it does not hold"
    if checkpoint.get("by_rule"):
        return f"by its `approve_if` rule, with no human, {age(approval['time'])}"
    if approval and checkpoint.get("skipped") and approval["channel"] == "system":
        return "untouched"
    if approval:
        people = [each["by"] for each in quorum["endorsed"]] if quorum else [approval["by"]]
        where = ", in the parent tree" if loan else ""
        return f"by {listed(people, 12)} ({channel_word(approval)}), {age(approval['time'])}{where}"
    if checkpoint["manifest"] is not None:
        return listed(checkpoint["manifest"], 2) or counted(0, "changed file")
    return ""


def _gates(status: Json) -> Iterator[Text]:
    for gate in status["gates"]:
        state = ("open", "green") if gate["open"] else ("shut", "red")
        first = status["checkpoints"][gate["needs"]].get("awaits") or [gate["needs"]]
        needs = "" if gate["open"] else f"  until {listed(first)} is approved"
        needs += "  with a human's yes" * bool(gate.get("ask"))
        if gate["action"] == "write" and "resolving" in (status["session"] or ()):
            needs = "  as the session is back only for a conflict"
        yield line(f"  {gate['action']:<7}", state, f"  {listed(gate['patterns'], 3)}", (needs, "dim"))
    for gate in status.get("run_gates", ()):
        yield line("  run    ", listed(gate["entries"], 5), (f"  with {gate_line(gate)}", "dim"))
    for ask in status["asks"]:
        yield line(
            ("  ◆ ", "yellow"), f"{ask['id']}  {brief(ask['command'])}", ("  waits for a human's yes", "dim")
        )
    for ask in status.get("allowed", ()):
        how = f"{'always' if ask['always'] else 'once'}, until {ask['until']}"
        how = "for this session" if ask["action"] == "write" else how
        yield line(
            ("  ✓ ", "green"),
            f"{ask['id']}  {brief(ask['command'])}",
            (f"  allowed {how}", "dim"),
        )
    if status["mode"] == "watch":
        yield line((f"  {WATCHING}", "bold yellow"))


def _files(status: Json) -> Iterator[Text]:
    """Those that are breached, marked or left out."""
    for breach in status["breaches"][:_MOST_FILES]:
        command = f"  by `{one_line(breach['command'])}`" if breach["command"] else ""
        kept = f"  (a copy is in {one_line(breach['kept'])})" if breach["kept"] else ""
        yield line(("  BREACH ", "bold red"), one_line(breach["path"]), (command + kept, "dim"))
    if len(status["breaches"]) > _MOST_FILES:
        yield line((f"  and {len(status['breaches']) - _MOST_FILES} more", "red"))
    for background in (False, True):
        if paths := [each["path"] for each in status.get("outside", ()) if each["background"] == background]:
            yield line(
                ("  marked ", "yellow"), listed(paths, _MOST_FILES), (f"  {mark_label(background)}", "dim")
            )
    if status.get("left_out"):
        yield line(
            ("  left out ", "cyan"),
            listed(status["left_out"], _MOST_FILES),
            ("  as no part of this work", "dim"),
        )


def _branch(tree: Json) -> str:
    return one_line(tree["branch"] or "no branch")
