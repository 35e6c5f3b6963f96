"""All that differs between Linux, macOS and Windows. No other module asks which of them it is on."""

from __future__ import annotations

import io
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import psutil

from phasegate.events.errors import Error

if TYPE_CHECKING:
    from typing import Any, TypeVar

    T = TypeVar("T")

NAME = {"win32": "Windows", "darwin": "macOS"}.get(sys.platform, "Linux")
"""Other Unix systems go as Linux does."""
PATIENCE = 5 if NAME == "Windows" else 1
"""What a hook's time limits are multiplied by. It may start git fifty times, which takes far longer on Windows."""
_SHARING_SECONDS = 1.0


def prepare() -> None:
    """At the start of our two programs."""
    if sys.platform == "win32":
        # Or a git.exe that the agent leaves in the project would be the git that we run.
        os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


# Paths.


def slashed(path: str) -> str:
    return path.replace("\\", "/") if NAME == "Windows" else path


def as_stored(path: str) -> str:
    """macOS opens one file whether its accents are composed or not, and git there has them composed."""
    return unicodedata.normalize("NFC", path) if NAME == "macOS" and not path.isascii() else path


def native(path: str) -> str:
    """A path as Git Bash or a file URL spells it, such as /c/src or /C:/src, as this system's programs do."""
    spelling = r"(?:/|/cygdrive/|[/\\]{2}[?.][/\\])([A-Za-z]):?(?:[/\\]|$)"  # the last is that of long paths
    if NAME == "Windows" and (drive := re.match(spelling, path)):
        return f"{drive[1].upper()}:/{path[drive.end() :]}"
    return path


def located(path: str, folder: str) -> str:
    """The path that an agent means by this one, in that folder."""
    return os.path.join(native(folder), native(path))


def program_name(path: str) -> str:
    """What a shell runs for this word, as it is spelled on Linux."""
    name = os.path.basename(path)
    if NAME == "Linux":
        return name.removesuffix(".exe")
    return re.sub(r"\.(exe|cmd|bat)$", "", name.lower())


# Files.


def status(path: str, follow: bool = False) -> os.stat_result:
    """As `os.lstat`, with a `st_ctime` that is the last change on every system. Windows gives the creation there."""
    found = os.stat(path, follow_symlinks=follow)
    if sys.platform == "win32":
        more = {name: getattr(found, name) for name in ("st_atime", "st_mtime", "st_atime_ns", "st_mtime_ns")}
        changed = _change_time(path, follow) or max(found.st_mtime_ns, found.st_ctime_ns)
        return os.stat_result(found, {**more, "st_ctime": changed / 1e9, "st_ctime_ns": changed})
    return found


def patiently(work: Callable[[], T]) -> T:
    """Windows refuses to replace or remove a file while any program has it open, and to open it meanwhile."""
    deadline = time.monotonic() + _SHARING_SECONDS
    while True:
        try:
            return work()
        except PermissionError as error:
            if NAME != "Windows" or time.monotonic() > deadline or os.path.isdir(error.filename or ""):
                raise
            time.sleep(0.005)


def flush(descriptor: int) -> None:
    """To the disk itself. On macOS, `fsync` stops at the drive's cache."""
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import fcntl  # noqa: PLC0415

        with suppress(OSError):  # not every file system can
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


# Terminals and processes.


def is_a_terminal(descriptor: int) -> bool:
    """Windows calls NUL one too, and that is what a program with no input is given."""
    if sys.platform == "win32":
        import ctypes  # noqa: PLC0415
        import msvcrt  # noqa: PLC0415

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor)) if os.isatty(descriptor) else None
        return bool(handle and ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return os.isatty(descriptor)


def runs_in_a_terminal() -> bool:
    """Wherever its streams lead. Windows gives a console to programs that have no window, so there it cannot tell."""
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return False
    return NAME != "Windows"


def is_running(process: int) -> bool:
    if NAME == "Windows":  # where signal 0 is Ctrl-C
        return bool(psutil.pid_exists(process))
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def command_line(process: int) -> list[str]:
    """Empty if it has ended, or is not ours to see."""
    try:
        return list(psutil.Process(process).cmdline())
    except (psutil.Error, OSError):
        return []


def ancestors() -> Iterator[list[str]]:
    """For each process above this one, as far as we may see: its command, any script of Node's, its name and file."""
    for each in psutil.Process().parents():
        words = command_line(each.pid)
        words = words[: 2 if words and program_name(words[0]) in ("node", "bun") else 1]
        for told in (each.name, each.exe):
            with suppress(psutil.Error, OSError):
                words.append(told())
        yield list(map(slashed, words))


def shell(code: str, name: str = "sh") -> list[str]:
    """What runs a workflow's command. That is a POSIX shell everywhere, so that a team's workflow is one file."""
    if not (found := unix_program(name)):
        raise Error(f"This needs the {name}.exe of Git for Windows, which is not beside `git`. Install that.")
    return [found, "-c", "--", code]


def unix_program(name: str) -> str | None:
    """On Windows it is the one that comes with git, as the `bash` on PATH may be WSL's and the `find` is another."""
    if NAME != "Windows":
        return "/bin/sh" if name == "sh" else name
    git = os.path.dirname(shutil.which("git") or "")
    tops = (os.path.dirname(git), os.path.dirname(os.path.dirname(git))) if git else ()
    places = (os.path.join(top, folder, f"{name}.exe") for top in tops for folder in ("bin", "usr/bin"))
    return next(filter(os.path.isfile, places), None)


def executable(name: str) -> str:
    """Windows by itself looks only for NAME.exe, and `npm` is npm.cmd."""
    return (NAME == "Windows" and shutil.which(name)) or name


def our_scripts() -> str:
    """The folder of `phasegate` and `phasegate-hook`."""
    return sysconfig.get_path("scripts") if NAME == "Windows" else os.path.dirname(sys.executable)


def detached() -> dict[str, Any]:
    """For `Popen`, so that a program outlives us and our terminal, and opens no window."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    return {"start_new_session": True}


def keeper() -> subprocess.Popen[bytes] | None:
    """The leader of a process group, which kills it when our end of its pipe closes. Windows has no such groups."""
    if NAME == "Windows":
        return None
    quiet = subprocess.DEVNULL
    waiting = shell("read _; kill -s KILL 0")
    return subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0)


def kill_group(leader: int) -> None:
    if sys.platform != "win32":
        os.killpg(leader, 9)


def within(seconds: float, work: Callable[[], T]) -> T | None:
    """None if it takes more of the processor's time, or if nothing could stop it: on Windows, or in a thread."""

    def stop(*_: object) -> None:
        raise TimeoutError

    if sys.platform != "win32":
        with suppress(TimeoutError, ValueError):
            signal.signal(signal.SIGVTALRM, stop)
            signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
            try:
                return work()
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return None


if sys.platform == "win32":

    def _change_time(path: str, follow: bool) -> int | None:
        """NTFS's own, in ns, which setting a file's dates moves too. None where the file system has none."""
        import _winapi  # noqa: PLC0415
        import ctypes  # noqa: PLC0415

        attributes_only, any_sharing, folders_too, link_itself = 0x80, 7, 0x02000000, 0x00200000
        kernel, times = ctypes.windll.kernel32, (ctypes.c_int64 * 5)()
        kernel.CreateFileW.restype = ctypes.c_ssize_t
        flags = folders_too | (0 if follow else link_itself)
        handle = kernel.CreateFileW(
            path, attributes_only, any_sharing, None, _winapi.OPEN_EXISTING, flags, None
        )
        if handle == -1:
            return None
        kernel.GetFileInformationByHandleEx(ctypes.c_void_p(handle), 0, times, ctypes.sizeof(times))
        _winapi.CloseHandle(handle)
        return (times[3] - 116_444_736 * 10**9) * 100 if times[3] else None  # from 1601, in steps of 100 ns
