"""What the hook says of a call that it refuses by itself, and of tools that it cannot follow."""

from __future__ import annotations

import os

from phasegate.statemachine import system
from phasegate.statemachine.breaches.messages import leave_alone
from phasegate.statemachine.patterns import RECORDS, under
from phasegate.statemachine.shapes import State
from phasegate.statemachine.text import listed, one_line, quoted

# Why the guard refuses a call.


def own_files(paths: list[str]) -> str:
    if all(under(path, RECORDS) for path in paths):
        return (
            f"BLOCKED: {listed(paths)} is the record of an approval, to be committed with the work, and only a human"
            " may change it. To throw the work away, run `phasegate abandon`, and ask them to `phasegate undo` it."
        )
    return (
        f"BLOCKED: only a human may change {listed(paths)}, as it belongs to phasegate. You may read it."
        " If the workflow should change, ask them to edit it and run `phasegate adopt`."
    )


def checks_script(path: str, name: str) -> str:
    return (
        f"BLOCKED: only a human may change {one_line(path)}, as the check {name} runs it with no permission prompt."
        " You may read it."
    )


def hook_settings(name: str, cause: str) -> str:
    return f"BLOCKED: {name} decides whether phasegate's hooks run, and {cause}."


def rival_hook(name: str) -> str:
    return (
        f"BLOCKED: this would add a hook to {one_line(name)} that could answer the plan dialog in the human's place."
        " Give it a matcher that names other tools, or ask the human to add it."
    )


def worktree_mark(path: str) -> str:
    return (
        f"BLOCKED: {listed([path])} marks a worktree as the client's own. Use the client's tool to make one."
    )


def outside_the_cone(folders: list[str]) -> str:
    return (
        f"BLOCKED: git would delete {listed(folders)}, without which phasegate loses its log or its hooks."
        f" Name these too, with `git sparse-checkout set` or `add`: {' '.join(folders)}"
    )


def humans_command(tried: str) -> str:
    return (
        f"BLOCKED: this would run {tried}, which is not the agent's to run. The attempt is on record."
        " Stop, and ask a human to act in a terminal of their own."
    )


def stashing(state: State, paths: list[str]) -> str:
    return f"BLOCKED: this would take away {listed(paths)}.\n\n{leave_alone(state)}"


def open_shell(name: str) -> str:
    return (
        f"BLOCKED: phasegate is not told what is typed into a running `{one_line(name)}`. Give each command a call"
        " of its own."
    )


# Other tools than the usual shell and file tools.

IN_POWERSHELL = (
    "it is PowerShell, and git's own hook may not hear of it",
    "Run `git push` by itself, with no variable and nothing else on the line.",
)


def by_a_tool(name: str) -> tuple[str, str]:
    return (
        f"{one_line(name)} does not go through git here",
        "Commit the work, and run `git push` in the shell.",
    )


def if_remote(name: str) -> str:
    server = f"{name.rpartition('__')[0]}__*" if "__" in name else name
    return (
        f"phasegate took {one_line(name)} to work on this machine's files. If it belongs to a remote service, ask the"
        f" human to add `remote_tools: [{one_line(server)}]` to phasegate.yaml, and to run `phasegate adopt`."
    )


def to_pass_on(said: str) -> str:
    """Where a hook cannot speak to the human."""
    return f"The human does not see this, so tell them:\n{said}"


def stray_marks(marks: list[str]) -> str:
    """For what may be a human, in a terminal that bears an agent's marks."""
    names, verb = " and ".join(marks), "are" if marks[1:] else "is"
    cure = f"run `unset {' '.join(marks)}`"
    if system.NAME == "Windows" and "MSYSTEM" not in os.environ:
        cure = f"run `Remove-Item {', '.join(f'Env:{mark}' for mark in marks)}`"
    if "TMUX" in os.environ:
        for_good = r" \; ".join(f"set-environment -gr {mark}" for mark in marks)
        cure += f", and `tmux {for_good}` for new windows"
    return (
        f"This terminal counts as an agent's, because {names} {verb} set in it. That is inherited by whatever an"
        f" agent's shell starts, such as tmux or an editor. If the terminal is your own, {cure}."
    )


def lost_shell(root: str) -> str:
    return (
        "BLOCKED: phasegate cannot tell which folder this terminal is in, as an earlier `cd` may not have run."
        f" Nothing was run.\n\nNext: begin the command with a `cd` to a full path, such as `cd {quoted(root)}`."
    )


def unattended(command: str) -> str:
    """For a slash command, in a session that its client says no human attends."""
    return (
        "The client calls this session unattended, as it does one in the background or one that a program started."
        f" So nothing shows that a human typed this. Run `{command}` in a terminal of your own, or type it in a"
        " session that you started in the foreground."
    )
