"""What reviewers are told of quorums, keys and database roles."""

from __future__ import annotations

from collections.abc import Sequence

from phasegate.statemachine.reviewers.rules import Panel, endorsements, panel_of, panels, panels_up_to
from phasegate.statemachine.shapes import Answer, Request, State, Workflow
from phasegate.statemachine.state import FORGE, Refusal, is_skippable, waiting
from phasegate.statemachine.text import AUDIENCE, counted, listed, one_line, quoted

MOST_NAMED = 12
KEY_UNREACHABLE = ("no_agent", "not_loaded")
NO_KEY = (
    "This workflow takes only signed approvals, and no key is given. Start again with `--key FILE`, or name your"
    " key with `git config user.signingkey FILE`."
)
ROLE_MAY_NOT_ANSWER = "This chat's database role may not answer for a human."
OWN_ROLE = "with a reviewer's role in PHASEGATE_STORE"
QUEUE = "phasegate review --all"
_PROOFS = {"key": "a signature", "login": "a login on the database server", FORGE: "a review on the forge"}


# Who has endorsed, who is still awaited, and why an answer did not count.


def who_is_awaited(panel: Panel, given: Sequence[Answer]) -> str:
    if people := panel.counted(given):
        return f"Endorsed by {listed(people, MOST_NAMED)}. Still awaited: {_awaited(panel, given)}."
    return f"Awaited: {_awaited(panel, given)}."


def awaited_lines(state: State, name: str) -> list[str]:
    """One line, if not just anyone may approve it."""
    return [who_is_awaited(each, endorsements(state, name)) for each in panels(state["workflow"], [name])]


def waits_for(state: State, name: str) -> str:
    panel = panel_of(state["workflow"], name)
    by = f" by {_awaited(panel, endorsements(state, name))}" if panel else ""
    return f"{name} is waiting for review{by}"


def approve_command(state: State, name: str, in_terminal: bool = True) -> str:
    """The command, with the option that it is refused without."""
    if not (panel := panel_of(state["workflow"], name)):
        return AUDIENCE.command(state["workflow"], f"approve {name}", in_terminal)
    return f"phasegate approve {name}{'' if panel.takes('login') else ' --key FILE'}"


def way_to_override(state: State, name: str, in_terminal: bool = False) -> str | None:
    """None where one person cannot."""
    if not (asked := panels_up_to(state["workflow"], [name])):
        return AUDIENCE.way(state["workflow"], f"override {name} -m WHY", in_terminal)
    is_alone = all(each.needed == 1 for each in asked)
    return f"run {_with_proof(asked, f'phasegate override {name} -m WHY')}" if is_alone else None


def how_approvers_answer(state: State, name: str) -> str | None:
    """How the approvers answer, where the chat cannot."""
    if not (panel := panel_of(state["workflow"], name)):
        return None
    command = f"phasegate approve {name}"
    if state["workflow"]["source"].get("store", "sqlite") != "sqlite":
        command += f" {log_option(state)}"
    return f"To answer, run {_with_proof([panel], command)}, or use `phasegate review`."


def endorsed(state: State, name: str) -> str:
    (panel,) = panels(state["workflow"], [name])
    given = endorsements(state, name)
    return f"Endorsed {name}: {len(panel.counted(given))} of {panel.needed}. Still awaited: {_awaited(panel, given)}."


def proposed(state: State) -> str:
    """Of the workflow that waits to be adopted."""
    given, asked = state["proposal"]["answers"], panels(state["workflow"])
    short = dict.fromkeys(_awaited(each, given) for each in asked if each.missing(given))
    return f"It is not in force yet. Still awaited, with `phasegate adopt`: {'; and '.join(short)}."


def refusal_text(state: State, request: Request, refusal: Refusal, command: str) -> str:
    asked, action = panels(state["workflow"], refusal.checkpoints), request["action"]
    names, is_adoption = listed(refusal.checkpoints), "workflow" in request
    whose = "; ".join(f"{each.checkpoint} needs {_awaited(each, [])}" for each in asked)
    if is_adoption:
        whose = f"The workflow in force is changed by its approvers: {whose}"
    if refusal.why == "endorsed_already":
        rest = proposed(state) if is_adoption else " ".join(awaited_lines(state, request["checkpoint"]))
        return f"You have endorsed this already, and one person counts once. {rest}"
    if refusal.why == "unproven":
        proof = " or ".join(word for way, word in _PROOFS.items() if any(each.takes(way) for each in asked))
        return f"{whose}, and only {proof} shows who answers. Run {_with_proof(asked, command)}."
    if refusal.why == "not_an_approver":
        how = "" if request["actor"]["channel"] in ("signed", FORGE) else "The database login "
        return f"{whose}. {how}{listed(refusal.paths)} is not among them."
    if action == "resume":
        return f"{whose}, so one person cannot open its write gate again. Begin a new piece of work."
    if action == "quick":
        files = listed(refusal.paths)
        return f"{whose}, so one person cannot approve {files}. Take that through {names}, or name only other files."
    return f"{whose}, so one person cannot {action} {request['checkpoint']}. Have {names} submitted and approved."


def short_in_base(panel: Panel, given: Sequence[Answer], what: str) -> str:
    have = counted(len(panel.counted(given)), "approval")
    return (
        f"{what} has {have} of the {panel.needed} that the base asks for. Awaited: {_awaited(panel, given)}."
    )


def _awaited(panel: Panel, given: Sequence[Answer]) -> str:
    """Such as `1 more of sam, lee`."""
    missing, names = panel.missing(given), panel.awaited(given)
    number = f"{missing} more" if panel.counted(given) else str(missing)
    if not names:
        return f"{number} {'reviewer' if missing == 1 else 'reviewers'}, each with a login of their own"
    people = listed(names, MOST_NAMED)
    return people if missing == len(names) else f"{number} of {people}"


def _with_proof(asked: Sequence[Panel], command: str) -> str:
    how = {
        "key": f"`{command} --key FILE` in a terminal",
        "login": f"`{command}` with your own role in PHASEGATE_STORE",
        FORGE: "`phasegate sync`, once the pull request is approved",
    }
    return ", or ".join(text for proof, text in how.items() if any(each.takes(proof) for each in asked))


# What signing waits for, and why it fails.


def signing_waits_for(how: str, public: str, file: str | None) -> str:
    """`how` is from `Signer.access`."""
    load = _loading(file)
    touch = " Then touch your security key." if public.startswith("sk-") else ""
    return {
        "touch": "Signing waits for you to touch your security key.",
        "agent": "Signing waits for ssh-agent, which may ask you to confirm or to unlock it.",
        "passphrase": (
            "Signing waits for your key's passphrase, in the terminal where phasegate runs or in a dialog of"
            f" ssh's.{touch} To be asked only once, {load}."
        ),
        "nothing": "Signing waits for nothing.",
        "no_agent": (
            "Only the key's public half is given, and no ssh-agent answers. Start again with `--key` and the private"
            f' key\'s file, or in a terminal where you have run `eval "$(ssh-agent)"`, and {load}.'
        ),
        "not_loaded": f"ssh-agent does not hold this key. In any terminal, {load}, then answer again.",
    }[how]


def signing_failed(how: str, said: str, public: str, file: str | None) -> str:
    """`said` is ssh-keygen's own account."""
    if how in KEY_UNREACHABLE:
        cure = signing_waits_for(how, public, file)
    elif "UNPROTECTED PRIVATE KEY" in said:
        cure = f"Others can read the key's file, so ssh will not use it. Run `chmod 600 {_private(file)}`."
    elif how == "passphrase" and "passphrase" in said:
        cure = (
            f"The passphrase was wrong, or could not be asked for. Answer again, or first {_loading(file)}."
        )
    elif public.startswith("sk-"):
        cure = (
            "The security key was not found, or not touched in time. Plug it in, answer again, and touch it."
        )
    elif how == "agent":
        cure = "ssh-agent refused. Unlock it, answer again, and confirm if it asks."
    else:
        cure = "Give a private key, or load it with `ssh-add`."
    last = one_line(said.strip().rpartition("\n")[2].strip())
    return f"Signing failed. {cure} (ssh-keygen: {last})" if last else f"Signing failed. {cure}"


def unlisted_key(workflow: Workflow) -> str:
    names = listed([each["name"] for each in workflow["source"]["approvers"]])
    return (
        f"This key is not that of an approver ({names}). Give a listed one with `--key FILE`,"
        " or add its public half to `approvers` in phasegate.yaml and run `phasegate adopt`."
    )


def _loading(file: str | None) -> str:
    return f"load the key with `ssh-add {_private(file)}`"


def _private(file: str | None) -> str:
    return quoted(file.removesuffix(".pub")) if file else "FILE"


# How a human answers where the working tree has only an agent's database role.


def log_option(state: State) -> str:
    return f"--log {str(state['log'])[:12]}"


def how_to_answer_with_own_role(state: State, name: str) -> str:
    return f"To answer, run `phasegate approve {name} {log_option(state)}` or `{QUEUE}`, {OWN_ROLE}."


def held_up_by_breach(paths: list[str]) -> str:
    """For a reviewer who is not in that working tree."""
    return f"Changed behind a shut gate: {listed(paths)}. Keep that, or undo it, in `{QUEUE}`."


def instead_of_slash_command(state: State, typed: str) -> str:
    """For one of the slash commands."""
    names = waiting(state)
    which = f"{names[0]} " if len(names) == 1 else ""
    skippable = (name for name in state["checkpoints"] if is_skippable(state["workflow"], name))
    way = {
        "approve": f"`phasegate approve {which}{log_option(state)}` or `{QUEUE}`",
        "reject": f"`phasegate reject {which}{log_option(state)} -m WHY` or `{QUEUE}`",
        "accept": f"`{QUEUE}`",
        "undo": f"`{QUEUE}`, or `phasegate undo` in this working tree",
        "small": f"`phasegate skip {next(skippable, 'CHECKPOINT')} -m WHY` in this working tree",
        "resume": "`phasegate resume -m WHY` in this working tree",
        "revoke": "`phasegate revoke -m WHY` in this working tree",
        "override": "`phasegate override CHECKPOINT -m WHY` in this working tree",
    }[typed]
    return f"phasegate: Nothing was done. {ROLE_MAY_NOT_ANSWER} Run {way}, {OWN_ROLE}."
