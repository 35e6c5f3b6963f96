"""The files whose executable bit a `chmod` would flip. Only a project with `file_modes` asks."""

from __future__ import annotations

import os
import re
import stat

from hooks.effects.change import Change, files_in
from hooks.shell.words import UNKNOWN, paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hooks.shell.step import Step

_OPTION = r"-[Rcfv]+|--.*"


def changes(step: Step) -> list[Change]:
    if step.name != "chmod" or {"--help", "--version"} & set(step.arguments):
        return []
    flags = [word for word in step.arguments if re.fullmatch(_OPTION, word)]
    words = [word for word in step.arguments if word not in flags]  # `-x` is a mode
    by_reference = any(flag.startswith("--ref") for flag in flags)
    mode, *names = [UNKNOWN, *words] if by_reference or not words else words
    named = [path for word in names for path in paths(word, step.cwd)]
    if any(re.match(r"-\w*R|--rec", flag) for flag in flags):
        named += [each for path in named for each in files_in(path) if not os.path.islink(each)]
    found = []
    for path in filter(os.path.isfile, named):
        was = os.stat(path).st_mode
        if (executable := _executable(mode, was)) != bool(was & stat.S_IXUSR):
            found.append(Change(path, copy_of=path))
            found[-1].executable = executable
    return found


def _executable(mode: str, was: int) -> bool | None:
    """Whether the owner may run the file afterwards, which is all that git keeps. None if that is not known."""
    if re.fullmatch("[0-7]+", mode):
        return bool(int(mode, 8) & stat.S_IXUSR)
    executable = bool(was & stat.S_IXUSR)
    for clause in mode.split(","):
        if not (parts := re.fullmatch("([ugoa]*)((?:[-+=][rwxXst]*)+)", clause)):
            return None
        is_owners = not parts[1] or set(parts[1]) & set("ua")
        for sign, rights in re.findall(r"([-+=])(\w*)", parts[2]) if is_owners else ():
            is_named = "x" in rights or ("X" in rights and (executable or bool(was & 0o011)))
            executable = {"+": executable or is_named, "-": executable and not is_named, "=": is_named}[sign]
    return executable
