"""What is said of our hooks in git."""

from __future__ import annotations

from phasegate.statemachine.text import one_line, quoted

NO_PROGRAM = (
    "BLOCKED: this repository is gated by phasegate, which cannot be found. Ask the human to install it, and to run"
    " `phasegate doctor`."
)
LFS_LEFT_BEHIND = (
    "An earlier phasegate's pre-push hook kept git-lfs's out, so pushes may have left their large files behind."
    " This clone may have the only copies."
)


def installed(hook: str) -> str:
    return f"git's {hook} hook now asks phasegate about an agent's {_events(hook)}. Yours are untouched."


def put_back(hook: str) -> str:
    return f"git's {hook} hook no longer asked phasegate, so that was put back."


def removed(hook: str) -> str:
    return f"git's {hook} hook no longer asks phasegate."


def still_needed(hook: str, root: str) -> str:
    return f"git's {hook} hook stays, as the project in {one_line(root)} needs it."


def live(hook: str, place: str) -> str:
    return f"git asks phasegate about an agent's {_events(hook)}, by {one_line(place)}."


def not_live(hook: str) -> str:
    return f"git's {hook} hook does not ask phasegate, so {_events(hook)} by an agent's script go unseen."


def add_line(path: str, line: str) -> str:
    return (
        f"{one_line(path)} is not phasegate's to change. Make it an executable shell script whose first command is"
        f" this, or move to git 2.54 or later:\n  {line}"
    )


def switch_on(hook: str) -> str:
    return f"Unset hook.{hook}.enabled in git's configuration, then run `phasegate init`."


def failed(error: Exception) -> str:
    return f"phasegate could not set up its hooks in git: {error}"


def cannot_judge(hook: str, error: Exception) -> str:
    return f"BLOCKED: phasegate cannot judge this {hook.removeprefix('pre-')}. {error}"


def cannot_watch(hook: str, error: Exception) -> str:
    return f"phasegate is only watching, and could not judge this {hook.removeprefix('pre-')}. {error}"


def upload(folder: str, remotes: list[str], reminder: str) -> str:
    git = f"git -C {quoted(folder)}" if folder else "git"
    commands = [
        *(f"{git} lfs push --all {quoted(remote)}" for remote in remotes),
        f"rm -f {quoted(reminder)}",
    ]
    return f"Upload what the remote lacks, which also ends this reminder:\n  {' && '.join(commands)}"


def protected_file(path: str, line: str | None) -> str:
    other = f" Or write the whole file, with this as its first command:\n  {line}" if line else ""
    return f"BLOCKED: git asks phasegate through {one_line(path)}, and this could end that. Ask the human.{other}"


def protected_config(path: str) -> str:
    return (
        f"BLOCKED: {one_line(path)} decides whether git asks phasegate, and this could change that. Use `git config`"
        " for other settings, or ask the human."
    )


def switched_off(how: str) -> str:
    return (
        f"BLOCKED: {one_line(how)} could keep git from asking phasegate about a push or a commit. Run it without that,"
        " or ask the human."
    )


def unmarked(how: str, mark: str) -> str:
    return (
        f"BLOCKED: {one_line(how)} would hide from git's hooks that an agent is at work. Run it with {mark}=1 set, or"
        " ask the human."
    )


def _events(hook: str) -> str:
    return "pushes" if hook == "pre-push" else "commits"
