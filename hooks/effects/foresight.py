"""What a step would change, as far as can be known."""

from __future__ import annotations

from hooks.effects import programs
from hooks.shell.git_command import CHANGING_FILES, git_command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hooks.effects.change import Change
    from hooks.shell.step import Step


def changes(step: Step) -> list[Change]:
    if git_command(step)[0] not in CHANGING_FILES:
        return programs.changes(step)
    from hooks.effects import git_changes  # noqa: PLC0415 - loads `subprocess`

    return programs.changes(step) + git_changes.changes(step)
