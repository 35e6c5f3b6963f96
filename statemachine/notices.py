"""Notices: what waits for the human and how to answer, why nothing does, and what the agent hears of an answer."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from phasegate.events.errors import Error
from phasegate.events.event import Event
from phasegate.statemachine.asks import messages as ask_messages
from phasegate.statemachine.breaches.messages import (
    answers,
    left_out,
    marks_for_reviewer,
    marks_of_submission,
)
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.checks import messages as check_messages
from phasegate.statemachine.checks.messages import not_run
from phasegate.statemachine.evidence import rules as evidence_rules
from phasegate.statemachine.evidence.messages import expectation, objections
from phasegate.statemachine.facts import submission_facts
from phasegate.statemachine.forge import messages as forge_messages
from phasegate.statemachine.git import litter
from phasegate.statemachine.git.blobs import named_in
from phasegate.statemachine.git.diffs import of_manifest
from phasegate.statemachine.git.history import seen_in
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.messages import checkpoint_line
from phasegate.statemachine.next_step import next_for_human, next_sentence
from phasegate.statemachine.patterns import RECORDS, has_judged_gate
from phasegate.statemachine.project import Log, Project
from phasegate.statemachine.reviewers.messages import (
    approve_command,
    awaited_lines,
    how_approvers_answer,
    how_to_answer_with_own_role,
)
from phasegate.statemachine.sessions import naming, plans
from phasegate.statemachine.sessions.messages import (
    MISPLACED,
    misplaced_in,
    not_reviewed,
    parked_hint,
    resume_hint,
    stays_open,
)
from phasegate.statemachine.shapes import Facts, Flag, History, Json, Manifest, State, Submission
from phasegate.statemachine.state import (
    APPROVED,
    OF_ASKS,
    PENDING,
    all_approved,
    asks_of,
    begun_after,
    breached,
    from_before,
    has_just_revoked,
    is_as_withdrawn,
    is_for_the_forge,
    is_open,
    lendable,
    mark_of,
    noted_approvals,
    open_rejection,
    reviews_outside,
    shut,
    tells_all_in_chat,
    waiting,
    waiting_asks,
    write_needs,
)
from phasegate.statemachine.submissions import chats, look_first, manifests
from phasegate.statemachine.submissions.covered import ignores_ticks
from phasegate.statemachine.submissions.messages import (
    MORE_WORK,
    approval_text,
    conflict_in,
    excerpt,
    file_rows,
    flag_texts,
    if_approved,
    in_history,
    rejection_text,
    taken_back,
    unticked,
)
from phasegate.statemachine.submissions.rounds import Approved, last_approved, on_the_trunk, starting_points
from phasegate.statemachine.submissions.rules import (
    EarlierWork,
    listed_earlier_work,
    recorded_earlier_work,
    skipped_by_a_human,
)
from phasegate.statemachine.text import AUDIENCE, counted, for_a_human, listed, one_line, quoted

_MOST_LISTED = 20
_MOST_FILES, _FIRST_FILES = 8, 4
"""So that the notice of a large change fits on a screen."""
_IN_SHORT = ("sensitive", "tests", "dependency", "outside_plan", "untouched", "history")
_MOST_COMMAND = 200
_ANSWERED = "phasegate: the human has answered outside this chat, as `phasegate status` confirms."


# A submission waits.


def notice(log: Log, state: State, name: str) -> str:
    """What waits, how big it is, and how to answer."""
    fixed = state["checkpoints"][name]["submission"]
    if not (fixed and tells_all_in_chat(state["workflow"])):
        return _short_notice(state, name, nothing_new(log, state, name))
    change = _change(log, state, name, fixed)
    lines = [_headline(name), *_look_first(log, state, name, change.flags), *file_rows(change.files)]
    lines += [f"  {each}" for each in _details(state, name, fixed, change)]
    if said := nothing_new(log, state, name):
        lines.append(said)
    if isinstance(log, Project) and has_judged_gate(state["workflow"], name):
        lines += filter(None, [stays_open({**state, "steps": plans.steps_left(Tree(log.root), state)})])
    return "\n".join([*lines, *if_approved(state, name), _ways(state, name)])


def unsubmitted(
    project: Project, state: State, name: str, chat: str, facts: Facts | None = None
) -> list[str]:
    """The files of work that its tests or checks hold back, for a chat in which it can then be overridden."""
    checkout = project.checkout(state)
    facts = facts or submission_facts(checkout, state, name)
    checkout.blobs.keep_files(facts["manifest"])
    fixed: Any = {"history": {}, **facts}
    fixed["look_first"] = look_first.of_change(checkout, state, name, facts)
    change = _change(project, state, name, fixed)
    chats.note_shown(project.home, chat, {name: mark_of(facts)})
    rest = (f"  {each}" for each in _rest_of(change, facts["manifest"]))
    return [*_look_first(project, state, name, change.flags), *file_rows(change.files), *rest]


def _look_first(log: Log, state: State, name: str, flags: list[Flag]) -> list[str]:
    """The history and changes from outside have sentences of their own, further down."""
    said = [text for kind, text, _ in flag_texts(flags) if kind not in ("history", "outside_edit")]
    if isinstance(log, Project) and has_judged_gate(state["workflow"], name):
        tree = Tree(log.root)
        for path in plans.documents(state) if not plans.steps_left(tree, state) else ():
            steps = [box.words for box in plans.boxes(plans.text_of(tree, path)) if box.mark == " "]
            is_tickable = any(ignores_ticks(state, each, path) for each in lendable(state))
            said += [unticked(path, steps)] if steps and is_tickable else []
    return [f"  ! {each}" for each in said]


def reminder(state: State, name: str) -> str:
    return " ".join([_headline(name), *_standing(state, name), _ways(state, name)])


def not_as_announced(was_told: bool) -> str:
    why = "This has changed since you were told of it" if was_told else "You had not been told of this yet"
    return f"phasegate: {why}, so your answer was not taken. Look at it, and answer again."


def sizes(log: Log, data: Json, made: dict[str, bytes] | None = None) -> list[Json]:
    """Each file of a manifest, with the lines that it gains and loses where they can be counted."""
    files = []
    texts = log.fetch(named_in(data)) | (made or {})
    for diff in of_manifest(data["manifest"], data["before"], texts, data.get("history")):
        added, removed = (diff.added, diff.removed) if diff.text is not None else (None, None)
        file: Json = {"path": diff.path, "kind": diff.kind, "added": added, "removed": removed}
        if diff.history:
            file["history"] = len(diff.history)
        if diff.mode:
            file["mode"] = diff.mode
        files.append(file)
    return files


def nothing_new(log: Log, state: State, name: str) -> str | None:
    """What to say of a submission that has nothing new, with the text of the files that it rests on."""
    found, contents = recorded_earlier_work(state, name), {}
    with suppress(Error, OSError):  # the news must get through, with or without the text
        if not found or found.count is None:
            found = _unrecorded(log, state, name) or found
        if found:
            contents = log.fetch([blob for blob in found.files.values() if blob])
    return excerpt(found, contents, state["checkpoints"][name]["status"] == PENDING) if found else None


def earlier_work(
    log: Log, checkout: Checkout | None, state: State, name: str, manifest: Manifest, before: Manifest
) -> EarlierWork | None:
    """What a submission with nothing new rests on: by the files or, with no checkout, by its own word."""
    workflow, fixed = state["workflow"], state["checkpoints"][name]["submission"]
    if checkout:
        return manifests.earlier_work(checkout, workflow, name, manifest, before)
    if fixed and manifests.has_nothing_new(log.fetch, workflow, name, fixed["manifest"], before):
        return listed_earlier_work(workflow, name, fixed)
    return None


def _unrecorded(log: Log, state: State, name: str) -> EarlierWork | None:
    """An older version listed no unchanged files. Those in the tree stand in, unless edited since."""
    if not (fixed := state["checkpoints"][name]["submission"]):
        return None
    checkout = log.checkout(state) if isinstance(log, Project) else None
    found = earlier_work(log, checkout, state, name, fixed["manifest"], fixed["before"])
    return None if found and checkout and manifests.drift(checkout.tree, state, name) else found


class _Change(NamedTuple):
    files: list[Json]  # the first of those that are not as last approved, with their sizes
    as_approved: int  # how many are
    remarks: list[str]
    flags: list[Flag]  # of the look-first list, those that are not about such files


def _change(log: Log, state: State, name: str, fixed: Submission) -> _Change:
    """What a submission holds beyond its checkpoint's last approval."""
    manifest, before, history = fixed["manifest"], fixed["before"], fixed["history"]
    as_approved: set[str] = set()
    made: dict[str, bytes] = {}
    files, remarks = [], []
    with suppress(Error, OSError):  # the news must get through
        if isinstance(log, Project) and (
            others := naming.other_names(Tree(log.root, state["file_modes"]), state)
        ):
            remarks.append(not_reviewed(state, others))
        is_whole = is_as_withdrawn(state, name, manifest)
        last = None if is_whole else last_approved(log.journal.store, state, name)
        gone = (
            {path: last.before.get(path) for path in last.manifest.keys() - manifest.keys()} if last else {}
        )
        dropped = gone.keys() - on_the_trunk(log, state, name, gone)
        if put_back := sorted(dropped - state["left_out"].keys()):
            remarks.append(f"Approved last time, and since deleted or put back: {listed(put_back)}.")
        if last and not dropped:  # the files that differ tell the whole change
            known, made = starting_points(log, state, last, before, _MOST_LISTED)
            history = _unseen(history, last)
            as_approved = {p for p in known if manifest.get(p, "") == known[p] and p not in history}
            before = before | known
        flagged = {each["path"] for each in fixed.get("look_first", ())}
        ours = (
            litter.as_set_up(log.home) if isinstance(log, Project) else set()
        )  # what `init` wrote comes last
        new = sorted(
            (path for path in manifest if path not in as_approved),
            key=lambda path: (path in ours, path not in flagged),
        )
        first = new if len(new) <= _MOST_FILES else new[:_FIRST_FILES]
        shown = {
            "manifest": {path: manifest[path] for path in first},
            "before": {path: before.get(path) for path in first},
            "history": {path: history[path] for path in first if path in history},
        }
        files = sizes(log, shown, made)
    if history:
        remarks.append(in_history(list(history)))
    flags = [each for each in fixed.get("look_first", ()) if each["path"] not in as_approved]
    return _Change(files, len(as_approved), remarks, flags)


def _unseen(history: History, last: Approved) -> History:
    """The files with a version in their history that the last approval did not show."""
    seen = seen_in((last.manifest, last.history))
    return {
        path: versions
        for path, versions in history.items()
        if any(seen.get(path, set()).isdisjoint(each) for each in versions.items())
    }


def _rest_of(change: _Change, manifest: Manifest) -> Iterator[str]:
    if (more := len(manifest) - change.as_approved - len(change.files)) > 0:
        yield f"and {counted(more, 'more file')}"
    if change.as_approved:
        yield f"As last approved, and not repeated here: {counted(change.as_approved, 'file')}."
    yield from change.remarks


def _details(state: State, name: str, fixed: Submission, change: _Change) -> Iterator[str]:
    workflow, manifest = state["workflow"], fixed["manifest"]
    yield from _rest_of(change, manifest)
    if earlier := [path for path in from_before(state, name) if path not in state["outside"]]:
        yield f"Changed before the write gate opened, so perhaps by you: {listed(earlier)}."
    yield from taken_back(state, name)
    yield from marks_of_submission(state, name)
    yield from (_evidence(key, run) for key, run in fixed["evidence"].items() if run)
    yield from not_run(fixed)
    is_code = has_judged_gate(workflow, name)
    if is_code and not fixed["evidence"]:
        yield "No test result goes with it."
    humans = [path for path in manifest if path in earlier or path in state["outside"]]
    if humans and len(humans) < len(manifest) and reviews_outside(workflow):
        yield f"To leave a file out, approve with --leave-out {quoted(humans[0])}"
    yield from awaited_lines(state, name)


def _evidence(key: str, run: Json) -> str:
    counts = ", ".join(f"{number} {word}" for word, number in (run["counts"] or {}).items() if number)
    parts = [
        f"{key}: {run['verdict']}",
        expectation(run),
        counts and f"({counts})",
        "" if run["fresh"] else "(stale)",
        f"`{one_line(run['command'] or '?')}`",
    ]
    return " ".join(filter(None, parts))


def _short_notice(state: State, name: str, warning: str | None) -> str:
    """For a workflow whose notices list no files."""
    ways = f"run `{approve_command(state, name)}` or `phasegate review` in a terminal"
    typing = f"type /phasegate:approve {name} or /phasegate:reject {name} WHY here"
    if not AUDIENCE.takes_terminal(state["workflow"]):
        ways = typing
    elif AUDIENCE.can_type(state["workflow"]):
        ways = f"{typing}, or {ways}"
    fixed = state["checkpoints"][name]["submission"]
    flags = [
        text
        for kind, text, _ in flag_texts(fixed.get("look_first", []) if fixed else [])
        if kind in _IN_SHORT
    ]
    more = [
        *(f"  ! {each}" for each in flags),
        *_standing(state, name),
        *filter(None, [warning]),
        *if_approved(state, name),
    ]
    return ("\n" if more else " ").join(
        [_headline(name), *more, _special_ways(state, name) or f"To answer, {ways}."]
    )


def _headline(name: str) -> str:
    return f"phasegate: {name} is waiting for your review."


def _standing(state: State, name: str) -> list[str]:
    """What changed outside the agent's calls, and who is still awaited."""
    return [*marks_of_submission(state, name), *awaited_lines(state, name)]


def _ways(state: State, name: str) -> str:
    if said := _special_ways(state, name):
        return said
    if not (command := approve_command(state, name, in_terminal=False)).startswith("/"):
        return f"To answer, run `{command}` or `phasegate review` in a terminal."
    which = f" {name}" if len(waiting(state)) > 1 else ""
    return (
        f"Type /phasegate:approve{which} or /phasegate:reject{which} WHY. /phasegate:review shows the change."
    )


def _special_ways(state: State, name: str) -> str | None:
    """How to answer where that takes the forge, an approver, or another role on the database."""
    if is_for_the_forge(state["workflow"], name):
        return forge_messages.WAY
    if said := how_approvers_answer(state, name):
        return said
    return how_to_answer_with_own_role(state, name) if AUDIENCE.is_read_only else None


# A breach waits.


def of_breaches(project: Project, state: State, chat: str) -> str:
    """What changed behind a shut gate, for a chat in which it can then be answered."""
    breaches, ways = state["breaches"], f"You can {answers(state)}."
    chats.note_breaches(project.home, chat, breached(state))
    first = dict(islice(breached(state).items(), _MOST_LISTED))
    try:
        Checkout(project.home, lambda: state).blobs.keep_files(first)
        files = sizes(project, {"manifest": first, "before": {p: breaches[p]["before"] for p in first}})
    except (Error, OSError):  # the news must get through
        return (
            f"phasegate: nothing can be submitted or approved, as {listed(breaches)} changed behind a shut gate."
            f" {ways}"
        )
    lines = ["phasegate: this changed behind a shut gate, so nothing can be submitted or approved."]
    for file, row in zip(files, file_rows(files), strict=True):
        command = breaches[file["path"]]["command"]
        cause = f"by `{one_line(command)[:_MOST_COMMAND]}`" if command else "perhaps by the agent"
        lines.append(f"{row}  {cause}")
    if len(breaches) > len(files):
        lines.append(f"  and {counted(len(breaches) - len(files), 'more file')}")
    lines += [
        ways,
        "Keeping approves nothing. Undoing puts each file back, deletes a new one, and keeps a copy.",
    ]
    return "\n".join(lines)


# Nothing waits.


def nothing_waits(state: State) -> str:
    if name := next((name for name in state["checkpoints"] if conflict_in(state, name)), None):
        return held_back(state, name) or ""
    step = next_for_human(state).removeprefix("Next: ")
    said = f"phasegate: Nothing is waiting for your review. {step[0].upper()}{step[1:]}"
    return "\n".join([said, *ask_messages.refused_ones(state)])


def is_overridable(state: State, name: str) -> bool:
    """Whether its tests or its checks are all that keep it from being submitted."""
    why = state.get("unready", {}).get(name, "")
    return why == "evidence" or why.startswith(check_messages.HELD)


def is_up_to_the_agent(state: State, name: str) -> bool:
    """Whether only a step of its own keeps this from being submitted. A test that fails may be no fault of its."""
    why = state.get("unready", {}).get(name, "")
    if why == "evidence":
        return {"failed", "passed"}.isdisjoint(evidence_rules.objections(state, name).values())
    held = check_messages.held_by(state, name)
    return bool(conflict_in(state, name) or (held and not held.startswith("stop")))


def sent_back(state: State, name: str) -> str:
    return (
        f"phasegate: {name} is not submitted yet, so the human has nothing to review.\n{next_sentence(state, name)}\n"
        "If you stopped for an answer from the human, or cannot do this, say so and end your turn."
    )


def passed(state: State, name: str) -> str:
    fixed = state["checkpoints"][name]["submission"]
    said = f"{name} meets its `approve_if` rule, so no human is asked: {listed(fixed['manifest'] if fixed else [])}."
    flags = flag_texts(fixed.get("look_first", []) if fixed else [])
    return "\n".join([said, *(f"  ! {text}" for _, text, _ in flags)])


def overview(state: State) -> str:
    """`status`, for the chat."""
    session = state["session"]
    lines = [f'phasegate: "{one_line(session["target"])}"' if session else "phasegate: No session is open."]
    for name in state["checkpoints"] if session else ():
        lines.append(checkpoint_line(state, name))
        lines += [
            f"    {_evidence(key, run)}" for key, run in evidence_rules.summaries(state, name).items() if run
        ]
    gates = state["workflow"]["gates"]
    lines.append(
        ", ".join(f"{each['action']} gate {'open' if is_open(state, each) else 'shut'}" for each in gates)
    )
    for each in state["workflow"].get("runs", ()):
        lines.append(f"{listed(each['entries'])}: with {ask_messages.gate_line(each)}")
    hints = [stays_open(state), resume_hint(state, "you"), parked_hint(state), *marks_for_reviewer(state, ())]
    return "\n".join(filter(None, [*lines, *hints]))


def held_back(state: State, name: str) -> str | None:
    """Why work that was done is not submitted."""
    why = state.get("unready", {}).get(name, "")
    if why == "evidence":
        said = for_a_human(" ".join(objections(state, name)))
        return f"phasegate: {name} is not submitted yet. Tell the agent: {said}"
    if why.startswith(MISPLACED):
        return f"phasegate: {misplaced_in(state)}"
    if why == "conflict" and state.get("unmerged"):
        return f"phasegate: {name} is not submitted, as git still lists {listed(state['unmerged'])} as in conflict."
    if why == "link":
        return f"phasegate: {name} is not submitted, as it covers a link that leads out of the project's own files."
    if conflict := conflict_in(state, name):
        return f"phasegate: {name} is not submitted. Tell the agent: {conflict}"
    return check_messages.held_back(name, why)


def left_open(state: State) -> str | None:
    """Where a session that nobody works on would hold the write gate open, or a revocation would go unheard."""
    if state.get("to_commit") and has_just_revoked(state):
        return (
            "phasegate: the revocation is not committed yet, so CI and other clones still take the approval."
        )
    if not state["session"] or shut(state) or not write_needs(state):
        return None
    uncommitted = [path for path in state.get("to_commit", {}) if path != RECORDS]
    if uncommitted and not state.get("unready"):  # or else the work has gone on since
        return f"phasegate: the write gate stays open until the approved work is committed: {listed(uncommitted)}."
    skipped = skipped_by_a_human(state)
    if skipped and _has_no_work(state):
        return (
            f"phasegate: {listed(skipped)} is skipped and nothing has changed, so the write gate is still open."
            f" If the task is over, {AUDIENCE.way(state['workflow'], 'abandon')}."
        )
    return None


def _has_no_work(state: State) -> bool:
    """One part of a monorepo may be empty while another is under way, waits or is approved."""
    unready, opening = state.get("unready", {}), lendable(state)
    return set(unready.values()) == {"empty"} and not any(
        each["submission"] and each["status"] in (PENDING, APPROVED) and not each["skipped"]
        for name, each in state["checkpoints"].items()
        if name not in unready and name not in opening
    )


# The human has answered, outside the agent's chat.


def woken(state: State, answers: list[Event]) -> str:
    """For an agent that was idle. Its client warns it that this is no message from the human."""
    names = dict.fromkeys(event["data"]["checkpoint"] for event in answers if event["type"] in OF_ASKS)
    of_asks = [
        ask_messages.answer(state, name)
        for name in names
        if name in asks_of(state).keys() - waiting_asks(state)
    ]
    if not (answers := [event for event in answers if event["type"] not in OF_ASKS]):
        return "\n".join([_ANSWERED, *of_asks])
    said = [*of_asks, *answers_in(state, answers)]
    if answers and all_approved(state) and begun_after(state, answers[-1]["data"].get("checkpoint", "")):
        said.append(MORE_WORK)
    return "\n".join([_ANSWERED, *dict.fromkeys(said), next_sentence(state)])


def rejected(state: State, names: list[str]) -> str:
    """For an agent that nothing could wake."""
    said = [rejection_text(name, each) for name in names if (each := open_rejection(state, name))]
    return "\n".join([_ANSWERED, *said, next_sentence(state)])


def answers_in(state: State, events: list[Event]) -> list[str]:
    return [text for event in events if (text := _answer(state, event))]


def _answer(state: State, event: Event) -> str | None:
    data = event["data"]
    name, what = data.get("checkpoint", ""), event["type"].partition(".")[2]
    if what == "narrowed":
        return left_out(data["leave_out"])
    if event["type"].startswith("breach."):
        how = "kept" if what == "accepted" else "undone"
        return (
            None if data["path"] in state["breaches"] else f"The change to {one_line(data['path'])} is {how}."
        )
    if what == "approved" and (review := noted_approvals(state).get(name)):
        return approval_text(name, review)
    if what == "rejected" and name and (review := open_rejection(state, name)):
        return rejection_text(name, review)
    return f"{name or 'The work'} is {what}."
