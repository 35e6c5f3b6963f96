"""The next step: the one command to run or, under `steps: auto`, the work to do."""

from __future__ import annotations

from collections.abc import Sequence

from phasegate.statemachine.breaches.messages import MOST_NAMED, answers, pathspecs, unstage_command
from phasegate.statemachine.checks.messages import held_by
from phasegate.statemachine.evidence.messages import first_step, rerun
from phasegate.statemachine.evidence.rules import objections, standing
from phasegate.statemachine.forge import messages as forge_messages
from phasegate.statemachine.patterns import ATTRIBUTES, RECORDS, has_placeholder, named_checkpoints, plan_path
from phasegate.statemachine.reviewers.messages import approve_command, waits_for
from phasegate.statemachine.sessions.messages import lapsed, misplaced_in, next_in_plan, other_work, way_out
from phasegate.statemachine.shapes import Json, State
from phasegate.statemachine.state import (
    APPROVED,
    IN_PROGRESS,
    NOT_STARTED,
    PENDING,
    approved_manifest,
    can_end_by_itself,
    covers_files,
    covers_of,
    declined,
    expects_failure,
    has_just_revoked,
    is_auto,
    is_for_the_forge,
    is_omissible,
    is_omitted,
    is_skippable,
    lapse_in,
    lineage,
    obstacle,
    resolving,
    shut,
    waiting,
)
from phasegate.statemachine.submissions.messages import conflict_in
from phasegate.statemachine.submissions.rules import in_the_way, omissible
from phasegate.statemachine.text import AUDIENCE, for_a_human, listed, one_line, quoted, to_use

WAIT = "phasegate wait {checkpoint} --timeout 90"
"""The skill teaches the same. It is under the time after which hosts put a command in the background."""
_MOST_NAMED = 12


def next_step(state: State, toward: str | None = None) -> Json:
    """The one command to run next, who runs it and why: for the session, or on the way to one checkpoint.

    Where the agent needs no such command, `implied` says what it does in its place.
    """
    step = _command(state, toward)
    if not is_auto(state) or state["breaches"] or "gone" in state or step["command"].startswith("git "):
        return step
    words = _in_words(state, _in_the_way(state, toward))
    return {**step, "implied": words} if words else step


def next_sentence(state: State, toward: str | None = None) -> str:
    """The same as a sentence for the agent."""
    if state["breaches"] and not declined(state):
        ways = answers(state)
        return f"Next: stop, and ask the human about {listed(state['breaches'])}. They can {ways}."
    if said := misplaced_in(state):
        return f"Next: {said}"
    may_be_held = state.get("unready") and "checks" in state["workflow"] and not state["breaches"]
    if may_be_held and (held := held_by(state, _in_the_way(state, toward) or "")):
        return f"Next: {held}"
    step = next_step(state, toward)
    command, why = step["command"], step["why"]
    if "implied" in step and state.get("steps") and not state["session"]:
        way = AUDIENCE.way(state["workflow"], "resume").removesuffix(" TASK")
        return f"Next: for that plan's next step, stop, and ask the human to {way}. For other work, {step['implied']}."
    if "implied" in step:
        return f"Next: {step['implied']}."
    if step["who"] != "human":
        where = (
            ", from the project's root" if is_auto(state) and command.startswith(("git ", "mkdir ")) else ""
        )
        first, stop, rest = why.partition(". After that")
        return f"Next: run `{command}` ({first}{where}){stop}{rest}."
    if not is_auto(state):
        return f"Next: stop, and ask a human to {to_use(command)} ({why})."
    if AUDIENCE.has_chat:
        return f"Next: end your turn. {why}, and the human has been told how to answer."
    where = "in a client with a chat for that" if command.startswith("/") else "in a terminal"
    return f"Next: end your turn, and ask the human to {to_use(command)} {where} ({why})."


def next_for_human(state: State, toward: str | None = None, in_terminal: bool = False) -> str:
    """The same for the human, in a terminal or in the chat."""
    if state["breaches"] and not declined(state):
        return f"Next: {listed(state['breaches'])} changed behind a shut gate. You can {answers(state, in_terminal)}."
    step, name = next_step(state, toward), _in_the_way(state, toward)
    if step["who"] == "human" and name and "implied" not in step:
        return f"Next: {to_use(approve_command(state, name, in_terminal))} ({step['why']})."
    said = next_sentence(state, toward)
    if state.get("steps") and not state["session"] and "implied" in step:
        return f"Next: {AUDIENCE.way(state['workflow'], 'resume', in_terminal)}, or ask the agent for a new plan."
    if misplaced_in(state) or (in_terminal and "implied" not in step and not state.get("unready")):
        return said
    return f"Next: ask the agent to {for_a_human(said.removeprefix('Next: '))}"


def after_a_task(state: State, name: str) -> str:
    """Whatever stood for this checkpoint before, the task will change its files, or another part's."""
    if is_omissible(state["workflow"], name):
        parts = [each for each in state["checkpoints"] if is_omissible(state["workflow"], each)]
        return f"Next: do the task{_whichever_changed(state, parts)}."
    return f"Next: {_work_then_submit(state, name, 'do the task')}."


def unmet(state: State, names: list[str]) -> str | None:
    """Why these checkpoints do not all hold."""
    name = obstacle(state, names)
    if not name:
        return None
    checkpoint = state["checkpoints"][name]
    if lapse := lapse_in(checkpoint["drift"]):
        return f"{lapsed(name, lapse)}."
    if is_omitted(checkpoint):
        return f"{name} is no longer untouched: {listed(checkpoint['drift'], 10)} changed."
    if checkpoint["status"] == APPROVED:
        since = "it was skipped" if checkpoint["skipped"] else "its approval"
        return f"{name} is stale: {listed(checkpoint['drift'], 10)} changed since {since}."
    return f"{name} is {checkpoint['status']}, not approved."


def _in_the_way(state: State, toward: str | None) -> str | None:
    def first(names: list[str]) -> str | None:
        return in_the_way(state, names, state["touched"]) if "touched" in state else obstacle(state, names)

    return (toward and first(lineage(state, toward))) or first(list(state["checkpoints"]))


# The command.


def _command(state: State, toward: str | None) -> Json:
    if asked := declined(state):
        return _step(
            "phasegate status", f"in the working tree, where phasegate then puts back {listed(asked)}"
        )
    if state["breaches"]:
        command = AUDIENCE.command(state["workflow"], "accept --all", in_terminal=True)
        return _step(
            command, "keep what changed behind a shut gate, or else `phasegate undo` it", who="human"
        )
    if step := _in_git(state):
        return step
    if gone := state.get("gone"):
        return _bringing_back(state, gone[0])
    if state.get("to_commit") and has_just_revoked(state):
        why = "commit the revocation, and push it so that CI knows"
        return _step(_committing(state, "Revoke an approval"), why)
    if state["session"] and (name := _in_the_way(state, toward)):
        return _for_checkpoint(state, name)
    if files := state.get("to_commit"):
        subject = state["session"]["target"] if state["session"] else "Add the approval record"
        why = "commit the approved work with its record" if RECORDS in files else "commit the approved work"
        if state["session"] and (then := next_in_plan(state)):
            why += f". After that, push if that is wanted, and {then}"
        return _step(_committing(state, subject), why)
    if state["session"]:
        return _step("phasegate finish", "close the session, once its work is done and committed")
    return _step("phasegate begin TARGET", "open a session, named for the piece of work")


def _for_checkpoint(state: State, name: str) -> Json:
    checkpoint, submit = state["checkpoints"][name], f"phasegate submit {name}"
    if checkpoint["status"] == NOT_STARTED:
        return _step(f"phasegate start {name}", f"start work on {name}")
    for key, objection in objections(state, name).items():
        spec = state["workflow"]["checkpoints"][name]["evidence"][key]
        if objection == "failed":
            why = f"once what fails in {key} is fixed"
        elif expects_failure(spec):
            why = f"{name} needs a fresh run of {key} in which a test fails"
        else:
            why = f"{name} needs a fresh pass of {key}"
        run = standing(checkpoint["runs"].get(key, []), checkpoint["content"])
        return _step(rerun(spec, run), why)
    if lapse := lapse_in(checkpoint["drift"]):
        return _step(submit, f"{lapsed(name, lapse)}, so this tree needs its own")
    if checkpoint["drift"]:
        return _step(submit, f"{listed(checkpoint['drift'])} changed since it was submitted")
    if checkpoint["status"] == IN_PROGRESS:
        return _step(submit, f"once {name} is ready for review")
    if is_for_the_forge(state["workflow"], name):
        why = f"{name} is reviewed on its pull request"
        return {**_step("phasegate sync", why), "implied": forge_messages.to_send(name)}
    return _step(approve_command(state, name), waits_for(state, name), who="human")


def _committing(state: State, target: str) -> str:
    """The commands that commit `to_commit`, in its submodules first."""
    how, subject = state.get("adding", {}), " ".join(target.split())[:72]
    is_sparse, added = (
        bool(how.get("is_sparse")),
        [path for path, needs_adding in state["to_commit"].items() if needs_adding],
    )
    commands = [
        _commit(f"git -C {quoted(at)}", paths, subject) for at, paths in how.get("submodules", {}).items()
    ]
    if how.get("attributes"):
        commands.append(f"git add -f {'--sparse ' * is_sparse}{ATTRIBUTES}")
    left_out = list(state["left_out"]) if len(added) > _MOST_NAMED else how.get("staged", [])
    return " && ".join([*commands, _commit("git", added, subject, is_sparse, left_out)])


def _commit(
    git: str, paths: list[str], subject: str, is_sparse: bool = False, left_out: Sequence[str] = ()
) -> str:
    if len(paths) > _MOST_NAMED:
        paths = list(dict.fromkeys(path.partition("/")[0] for path in paths))
    words = " ".join(quoted(f"./{path}" if path[0] in "-:" else path) for path in paths)
    commands = [f"{git} add {'--sparse ' * is_sparse}{words}"] if paths else []
    if left_out:
        commands.append(unstage_command(left_out))
    return " && ".join([*commands, f"{git} commit -m {quoted(subject)}"])


def _in_git(state: State) -> Json | None:
    """Where git has stopped half way. None if it waits for nothing, or if a review comes first."""
    verb, unmerged = state.get("under_way"), state.get("unmerged", [])
    is_stopped = verb == "rebase" or bool(unmerged)  # nothing can be submitted meanwhile
    if verb and is_stopped and (name := _unanswerable(state)):
        why = f"the change to {name} must be answered first, so start the {verb} again after that"
        return _step(f"git {verb} --abort", why)
    if waiting(state):
        return None
    if verb and (is_stopped or not _holds_back_a_commit(state)):
        why = f"finish the {verb} once its conflicts are resolved, or else abort it"
        return _step(f"git {verb} --continue", why)
    # Behind a shut gate, a conflict with work that nobody approved waits for a plan like any other write.
    if unmerged and (not shut(state) or resolving(state) or state.get("resumable")):
        paths = pathspecs(unmerged[:MOST_NAMED])
        return _step(
            f"git add -- {paths}", "once the conflicts are resolved, as nothing is submitted before that"
        )
    return None


def _unanswerable(state: State) -> str | None:
    """An amendment that keeps a write gate shut, even to a conflict, and whose files are not as they were submitted."""
    for name, each in state["checkpoints"].items() if shut(state) else ():
        if each["amendment"] and (each["status"] != PENDING or each["drift"]):
            return name
    return None


def _holds_back_a_commit(state: State) -> bool:
    """To finish a merge is to commit its resolution."""
    needs = (gate["needs"] for gate in state["workflow"]["gates"] if gate["action"] == "commit")
    return any(
        state["checkpoints"][name]["drift"] or state["checkpoints"][name]["reworking"] for name in needs
    )


def _bringing_back(state: State, name: str) -> Json:
    """Where git has taken all of an approved checkpoint's files away."""
    approved, gone = approved_manifest(state, name), state["checkpoints"][name]["drift"]
    folders = " ".join(dict.fromkeys(quoted(f"./{path.rpartition('/')[0]}") for path in gone))
    steps = [f"cp .phasegate/blobs/{approved[path]} {quoted(f'./{path}')}" for path in gone]
    why = f"{listed(gone)} is gone, and with it back {name} holds again"
    if "archive" in state["workflow"]["source"]["checkpoints"][name]:
        why += ". If it was archived and then edited, move its folder back instead, to have the edit reviewed"
    return _step(" && ".join([f"mkdir -p {folders}", *steps]), why)


def _step(command: str, why: str, who: str = "anyone") -> Json:
    return {"command": command, "who": who, "why": why}


# Under `steps: auto`: what the agent does next, where that is work and no command of ours.

_REWORK = "change what the reviewer asked for"


def _in_words(state: State, name: str | None) -> str | None:
    """What brings this checkpoint on; with none, what is left once all are approved."""
    if name is None and state["session"] and state["session"].get("reopened"):
        return "make the changes that the human asks for, then end your turn, which submits them for review"
    if name is None and state["session"] and (step := next_in_plan(state)):
        return f"push, if that is wanted. Then {_work_then_submit(state, next(reversed(state['checkpoints'])), step)}"
    if name is None:
        return "push, if that is wanted: the session ends by itself" if can_end_by_itself(state) else None
    checkpoint, why = state["checkpoints"][name], state.get("unready", {}).get(name)
    if checkpoint["status"] == PENDING and not checkpoint["drift"]:
        runs = _runs(state, name)  # an amendment before it has made them stale
        return _in_turn(*runs, f"end your turn, so that the human can review {name}") if runs else None
    if not covers_files(state["workflow"], name) and (checkpoint["rejected"] or not state["session"]):
        return None  # no file can show that work was done
    if conflict_in(state, name):
        return _work_then_submit(state, name, "resolve the conflict")
    if why == "conflict":
        return _work_then_submit(state, name, "finish the rebase or merge")
    if lapse := lapse_in(checkpoint["drift"]):
        return way_out(name, lapse, f"{_work(state, name)}, in this worktree, then {_submit(name)}")
    if why != "unchanged" and (words := _if_untouched(state, name, why)):
        return words
    return (
        _if_stale(state, name, why) if checkpoint["status"] == APPROVED else _if_unapproved(state, name, why)
    )


def _if_untouched(state: State, name: str, why: str | None) -> str | None:
    checkpoint = state["checkpoints"][name]
    if not is_omissible(state["workflow"], name):
        return None
    if is_omitted(checkpoint):
        return _in_turn(*_runs(state, name), _submit(name))
    if name in (names := omissible(state)):
        return None if name in state.get("touched", ()) else f"do the work{_whichever_changed(state, names)}"
    is_undone = why == "empty" or name not in state.get("touched", [name])
    if is_undone and (checkpoint["drift"] or checkpoint["amendment"]):
        return f"run `phasegate reopen {name}`: its change has been undone, so it can be skipped as untouched"
    return None


def _if_stale(state: State, name: str, why: str | None) -> str:
    changed = listed(state["checkpoints"][name]["drift"])
    if resolving(state):
        if _expects_a_failure(state, name) and is_skippable(state["workflow"], name):  # its code is written
            way = AUDIENCE.way(state["workflow"], f"skip {name} -m WHY", in_terminal=True)
            return f"ask the human to {way}. The resolved tests are reviewed with the code"
        submit = f"end your turn, which submits what is new in {listed(resolving(state))} for review"
        return _in_turn(*_runs(state, name), submit)
    if why == "unchanged":
        return f"undo the change to {changed}, which the reviewer has rejected before"
    steps = _in_turn(*_runs(state, name), f"end your turn, which submits {name} again")
    return f"{steps}. Or undo the change to {changed}, if you made it"


def _if_unapproved(state: State, name: str, why: str | None) -> str:
    checkpoint, workflow = state["checkpoints"][name], state["workflow"]
    if checkpoint["reworking"] and checkpoint["amendment"] and checkpoint["amendment"]["former"]:
        steps = _work_then_submit(state, name, _REWORK)
        return f"{steps}. Or put {name} back as it was approved, which needs no review"
    if why == "empty":
        return f"{_work(state, name)}: nothing has changed for {name} yet{other_work(state, name)}"
    if why == "unchanged":
        return f"{_REWORK}, then {_submit(name)}. To submit it unchanged, run `phasegate submit {name}`"
    if why == "evidence" or checkpoint["drift"]:
        return _in_turn(*_runs(state, name), _submit(name))
    if checkpoint["reworking"]:
        work = _REWORK
    elif checkpoint["status"] != IN_PROGRESS or workflow["checkpoints"][name]["before"]:
        work = _work(state, name)
    elif name in named_checkpoints(workflow["source"]):
        work = f"finish {name}, in {listed(covers_of(state, name))}"
    else:
        work = f"finish {name}"
    return _work_then_submit(state, name, work) + ("" if state["session"] else other_work(state, name))


def _whichever_changed(state: State, names: list[str]) -> str:
    runs = [
        f"{each} ({' and '.join(steps)})" for each in names if (steps := _runs(state, each, after_work=True))
    ]
    tests = f", then test only the parts that you changed: {listed(runs)}" if runs else ""
    return f"{tests}. Then end your turn, which submits what changed for review"


def _work(state: State, name: str) -> str:
    covers = covers_of(state, name)
    if not covers:
        return f"do the work of {name}"
    if _expects_a_failure(state, name):
        return f"write the tests of {name}, in {listed(covers, 3)}"
    as_written = state["workflow"]["source"]["checkpoints"][name]["covers"][0]
    is_a_folder = covers[0].endswith("/") and has_placeholder(as_written)
    path = None if is_a_folder else plan_path(covers[0], "NAME")
    if path and path.lower().endswith(".md"):
        return f"write the {name} in {one_line(path)}"
    return f"do the work of {name}, in {listed(covers)}"


def _runs(state: State, name: str, after_work: bool = False) -> list[str]:
    """The steps that give a checkpoint its evidence. Work makes all of that stale."""
    checkpoint, specs = state["checkpoints"][name], state["workflow"]["checkpoints"][name]["evidence"]
    lacking, steps = objections(state, name), []
    for key, spec in specs.items():
        why, runs, content = lacking.get(key, ""), checkpoint["runs"].get(key, []), checkpoint["content"]
        if not (why or (after_work and spec.get("required", True))):
            continue
        if why and (first := first_step(spec, runs, content)):
            steps.append(first[0].lower() + first[1:])
        fix = {"failed": f"fix what fails in {key} and ", "passed": "write a test that fails and "}.get(
            why, ""
        )
        aim = " to show a test failing" if expects_failure(spec) and why != "passed" else ""
        steps.append(f"{fix}run `{rerun(spec, standing(runs, content), plain=True)}`{aim}")
    return steps


def _expects_a_failure(state: State, name: str) -> bool:
    return any(map(expects_failure, state["workflow"]["checkpoints"][name]["evidence"].values()))


def _work_then_submit(state: State, name: str, work: str) -> str:
    return _in_turn(work, *_runs(state, name, after_work=True), _submit(name))


def _submit(name: str) -> str:
    return f"end your turn, which submits {name} for review"


def _in_turn(*steps: str) -> str:
    return ", then ".join(steps)
