"""A hook's short life: how long it may read files, and that the programs it starts end with it."""

from __future__ import annotations

import subprocess

from phasegate.statemachine import system


class Lifetime:
    def __init__(self, is_a_hook: bool = False) -> None:
        self.is_a_hook = is_a_hook
        self.deadline: float | None = None  # for reading large files
        self._keeper: subprocess.Popen[bytes] | None = None

    def group(self) -> int | None:
        """The process group to start a program in.

        So not even a hook that is killed outright leaves git running, or a filter that git has started.
        """
        if self.is_a_hook and not self._keeper:
            self._keeper = system.keeper()
        return self._keeper.pid if self._keeper else None

    def end(self) -> None:
        if self._keeper:
            try:
                system.kill_group(self._keeper.pid)
            except OSError:  # nothing of it is left
                return
            self._keeper.communicate()


LIFETIME = Lifetime()
