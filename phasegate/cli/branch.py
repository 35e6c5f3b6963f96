"""What `verify --base` prints, in the terminal and as Markdown for a job's summary."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from phasegate.cli.output import Piece, say, say_lines
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.state import FORGE
from phasegate.statemachine.submissions.messages import flag_texts
from phasegate.statemachine.text import backticks, counted, fenced, listed, one_line, visible

PASSED, WATCHED, FAILED = "✓", "!", "✗"
MOST_BYTES = 2**20
"""GitHub drops a step's whole summary if it is larger."""
_CUT = "\n**The summary ends here, for lack of room. The job's log has the rest.**\n"
_MOST_FLAGGED = 20
_STEP_SUMMARY = "GITHUB_STEP_SUMMARY"
_COLOURS = {PASSED: "green", WATCHED: "yellow", FAILED: "red"}


def show_branch(result: Json) -> None:
    for problem in result["problems"]:
        _say((problem, "yellow"))
    for each in result.get("reviews", ()):
        _say((each["message"], "dim" if each["counts"] else "yellow"))
    for _, said, _ in flag_texts(result["look_first"], _MOST_FLAGGED):
        _say((f"! {said}", "yellow"))
    lines: list[list[Piece]] = []
    for each in result["files"]:
        mark, how = _mark_of(each), f"  {_standing(each)}"
        lines.append(
            [(f"{mark} ", _COLOURS[mark]), _name_of(each), (how, "dim") if each["approved"] else how]
        )
        lines += _commands(each)
    _say_lines(lines)
    mark, headline, rest = _verdict(result)
    _say((f"{mark} " * (mark != WATCHED) + f"{headline} ", f"bold {_COLOURS[mark]}"), rest)
    if "to_review" in result:
        _say(result["to_review"])
    if "run" in result:
        first, *notes = _advice(result)
        _say(first)
        _say_lines(_commands(result))
        _say(("\n".join(notes), "dim"))
    elif result["not_established"]:
        _say("Not established:", *((f"\n  {note}", "dim") for note in result["not_established"]))


def leave_summary(result: Json, file: str | None) -> None:
    if file:
        with open(file, "wb") as summary:
            summary.write(markdown(result).lstrip())
    elif place := os.environ.get(_STEP_SUMMARY):
        try:
            with open(place, "ab") as summary:  # the step's other commands share it, and its limit
                summary.write(markdown(result, MOST_BYTES - os.path.getsize(place)))
        except OSError as error:  # nobody asked for it, so the verdict stands
            say((f"No summary was written to {_STEP_SUMMARY}: {error}", "yellow"), stderr=True)


def markdown(result: Json, room: int = MOST_BYTES) -> bytes:
    """The verdict comes first, then what matters most, in as many whole pieces as fit."""
    pieces = [each.encode() for each in _pieces(result)]
    if sum(map(len, pieces)) <= room:
        return b"".join(pieces)
    kept, left = [], room - len(_CUT)
    for piece in pieces:
        if (left := left - len(piece)) < 0:
            break
        kept.append(piece)
    return b"".join([*kept, _CUT.encode()]) if kept else b""


# The words, which both forms share.


def _mark_of(file: Json) -> str:
    return PASSED if file["approved"] else WATCHED if "watched" in file else FAILED


def _name_of(file: Json) -> str:
    return one_line(file["path"]) + (f" ({file['mode']})" if "mode" in file else "")


def _standing(file: Json) -> str:
    if file["approved"] == "rule":
        return f"passed by the `approve_if` rule of {file['needs']}, with no human"
    if file["approved"]:
        how = f"{'OVERRIDE' if 'overridden' in file else 'approved'} at {file['approved']}"
        if file["approved"] == FORGE:
            how = f"approved on the pull request by {listed(file['reviewers'])}"

        parts = ["OVERRIDE by quick" if file["approved"] == "quick" else how]
        if "skipped" in file:
            parts.append(f"with {listed(file['skipped'])} skipped")
        if "carried" in file:
            parts.append("and carried through a clean merge")
        if "by" in file:
            parts.append(f"by {listed(file['by'])}")
        return ", ".join(parts)
    if file["needs"]:
        needs = f"the approval of {file['needs']}"
        if file.get("quorum", 1) > 1:
            needs += f", with a quorum of {file['quorum']}"
    elif "quorum" in file:
        needs = "adoption by the base's approvers, then a human's approval"
    else:
        needs = "a human's approval"
    return f"as it stands, it {'would need' if 'watched' in file else 'needs'} {needs}"


def _verdict(result: Json) -> tuple[str, str, str]:
    """Its mark, its headline and the rest."""
    files = result["files"]
    lacking = len({each["path"] for each in files if _mark_of(each) == FAILED})
    if not result["verified"]:
        return FAILED, "Not verified.", f"{counted(lacking, 'file')} lack{'s' * (lacking == 1)} an approval."
    if watched := sum("watched" in each for each in files):
        return (
            WATCHED,
            "Passed, as watch mode is on.",
            f"{counted(watched, 'change')} would have been refused.",
        )
    overridden = sum("overridden" in each or each["approved"] == "quick" for each in files)
    by_override = f" {overridden:,} passed by an OVERRIDE." if overridden else ""
    ruled = sum(each["approved"] == "rule" for each in files)
    by_rule = f" {ruled:,} passed by a rule." if ruled else ""
    return PASSED, "Verified", f"{counted(len(files), 'gated change')}.{by_override}{by_rule}"


def _advice(result: Json) -> list[str]:
    """What goes before the commands under `run`."""
    commands, who = "\n".join(result["run"]), "Or a" if "to_review" in result else "A"
    notes = {
        "Record the approval": "If the work was approved already, only its record is missing:"
        " run the last line where that was.",
        "phasegate quick": "`quick` passes over the checkpoints and their checks, as an override. WHY is the reason.",
        "phasegate adopt": "Where the workflow has a quorum, each approver runs `adopt`, in the same checkout.",
        "phasegate status": "`status` names the next step through the checkpoints. Follow it until all is approved."
        " With no agent, run a test as `phasegate run -- COMMAND`, and where a turn would end, `phasegate approve`.",
        "--key FILE": "FILE is an approver's SSH key.",
    }
    return [
        f"{who} human runs this in the top folder of a checkout of the branch, and pushes.",
        *(note for word, note in notes.items() if word in commands),
    ]


# Markdown. Whatever a branch has named stands in a code span or a fence.


def _pieces(result: Json) -> Iterator[str]:
    mark, headline, rest = _verdict(result)
    yield f"\n## {mark} phasegate: {headline} {rest}\n"
    if "to_review" in result:
        yield f"\n{_prose(result['to_review'])}\n"
    if "run" in result:
        yield f"\n{' '.join(_advice(result))}\n\n{fenced(result['run'], 'sh')}"
    for problem in result["problems"]:
        yield f"\n{fenced(visible(problem).splitlines(), 'text')}"
    if reviews := result.get("reviews"):
        yield f"\n### Reviews\n\n{fenced([each['message'] for each in reviews], 'text')}"
    if flagged := flag_texts(result["look_first"], _MOST_FLAGGED):
        yield f"\n### Look first\n\n{fenced([said for _, said, _ in flagged], 'text')}"
    titles = {FAILED: "Not approved", WATCHED: "Would be refused", PASSED: "Approved"}
    for mark, title in titles.items():
        if mark == PASSED and result["not_established"]:
            yield "\n### Not established\n\n"
            yield from (f"- {_prose(note)}\n" for note in result["not_established"])
        if files := [each for each in result["files"] if _mark_of(each) == mark]:
            yield f"\n### {title}: {counted(len(files), 'change')}\n\n"
        for each in files:
            commands = fenced(each["run"], "sh", "  ") if "run" in each else ""
            yield f"- {_code(_name_of(each))}: {_prose(_standing(each))}\n{commands}"


def _code(text: str) -> str:
    ticks, gap = backticks(text, 1), " " * bool(re.search("^[` ]|[` ]$", text))
    return f"{ticks}{gap}{text}{gap}{ticks}"


def _prose(text: str) -> str:
    """A sentence of ours, whose `commands` stay code. Nothing else in it is markup."""
    parts = re.split("`([^`]+)`", one_line(text))
    return "".join(
        _code(part) if at % 2 else re.sub(r"[\\`*_~$&<>\[\]#@|]|:(?=\S)|(?<=www)\.", r"\\\g<0>", part)
        for at, part in enumerate(parts)
    )


# The terminal.


def _commands(of: Json) -> list[list[Piece]]:
    return [[(f"    {command}", "cyan")] for command in of.get("run", ())]


def _say(*pieces: Piece) -> None:
    _say_lines([list(pieces)])


def _say_lines(lines: list[list[Piece]]) -> None:
    say_lines([_inert(p) if isinstance(p, str) else (_inert(p[0]), p[1]) for p in each] for each in lines)


def _inert(text: str) -> str:
    """A runner obeys `::` at the start of a line of its log, and `##[` or `##vso[` anywhere."""
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1\\x3a", re.sub(r"#(?=#\w*\[)", r"\\x23", text))
