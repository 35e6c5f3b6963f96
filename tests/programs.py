"""Running our two programs in a fork of the test's process, which spares them the start of Python and its libraries.

Our own modules are loaded afresh there, through the real entry points.
"""

import contextlib
import ctypes
import gc
import os
import signal
import struct
import subprocess
import sys
import tempfile
import traceback
import warnings

import rich.console
import rich.table  # noqa: F401

from phasegate.statemachine.system import PATIENCE

ENTRIES = {"phasegate": "command_line", "phasegate-hook": "hook"}


@contextlib.contextmanager
def keyboard():
    """A real terminal: the descriptor to read it by, and a way to type at it."""
    if sys.platform != "win32":
        ours, theirs = os.openpty()
        with open(ours, "wb", 0) as keys, open(theirs):
            yield theirs, lambda text: keys.write(text.encode())
        return
    import msvcrt  # noqa: PLC0415

    def press(text):
        for key in text.replace("\n", "\r"):
            record = struct.pack(
                "HxxiHHHHI", 1, True, 1, ord(key.upper()), 0, ord(key), 0
            )  # a key goes down, once
            assert kernel.WriteConsoleInputW(handle, record, 1, ctypes.byref(ctypes.c_ulong()))

    kernel = ctypes.windll.kernel32
    with open(os.open("CONIN$", os.O_RDWR)) as console:
        kernel.FlushConsoleInputBuffer(handle := ctypes.c_void_p(msvcrt.get_osfhandle(console.fileno())))
        yield console.fileno(), press


def run(command, cwd, stdin, env, timeout):
    """As `subprocess.run` with text output. `stdin` is text, a descriptor, or None for none."""
    starts_python = sys.platform != "linux" or any(name.startswith(("PYTHON", "LC_", "LANG")) for name in env)
    with (
        tempfile.TemporaryFile() as feed,
        tempfile.TemporaryFile("w+", encoding="utf-8") as out,
        tempfile.TemporaryFile("w+", encoding="utf-8") as err,
    ):
        feed.write(stdin.encode() if isinstance(stdin, str) else b"")
        feed.seek(0)
        streams = stdin if isinstance(stdin, int) else feed.fileno(), out.fileno(), err.fileno()
        env = {**os.environ, **env}
        if command[0] not in ENTRIES or starts_python or env["PATH"] != os.environ["PATH"]:
            given = dict(zip(("stdin", "stdout", "stderr"), streams, strict=True))
            code = subprocess.run(command, cwd=cwd, env=env, timeout=timeout * PATIENCE, **given).returncode
        else:
            with warnings.catch_warnings(
                action="ignore"
            ):  # of pytest-xdist's thread, which the fork does without
                child = os.fork()
            if not child:
                _become(command, cwd, streams, env, timeout)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            assert code != -signal.SIGALRM, f"{command} took over {timeout} s"
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(command, code, out.read(), err.read())


def _become(command, cwd, streams, env, timeout):
    code = 1
    try:
        gc.disable()  # nothing of the test's may be finalised here
        signal.alarm(timeout)
        for number, descriptor in enumerate(streams):
            os.dup2(descriptor, number)
        sys.stdin, sys.stdout, sys.stderr = (open(n, "w" if n else "r", closefd=False) for n in range(3))  # noqa: SIM115
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(env)
        sys.dont_write_bytecode = False  # or each fork would compile our modules again
        sys.argv = [os.fspath(word) for word in command]
        for name in [name for name in sys.modules if name.partition(".")[0] == "phasegate"]:
            del sys.modules[name]
        getattr(__import__("phasegate._entry")._entry, ENTRIES[command[0]])()
        code = 0
    except SystemExit as leaving:
        code = leaving.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)
