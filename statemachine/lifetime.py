"""A hook's short life: how long it may read files, and that the programs it starts end with it."""

from __future__ import annotations

import os
import subprocess

_KILL = 9


class Lifetime:
    """A hook's short life: how long it may read files, and that the programs it starts end with it."""

    def __init__(self, is_a_hook: bool = False) -> None:
        self.is_a_hook = is_a_hook
        self.deadline: float | None = None  # for reading large files
        self._keeper: subprocess.Popen[bytes] | None = None

    def group(self) -> int | None:
        """The process group to start a program in.

        Its leader waits for our end of a pipe to close, and then kills the group. So not even a hook that
        is killed outright leaves git running, or a filter that git has started.
        """
        if self.is_a_hook and os.name == "posix" and not self._keeper:
            waiting = ["/bin/sh", "-c", "read _; kill -s KILL 0"]
            self._keeper = subprocess.Popen(
                waiting,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,
            )
        return self._keeper.pid if self._keeper else None

    def end(self) -> None:
        if self._keeper:
            try:
                os.killpg(self._keeper.pid, _KILL)
            except OSError:  # nothing of it is left
                return
            self._keeper.communicate()


LIFETIME = Lifetime()


def is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
