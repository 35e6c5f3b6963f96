"""Running our two programs in a fork of the test's process, which spares them the start of Python and its libraries.

Our own modules are loaded afresh there, through the real entry points.
"""

import gc
import os
import signal
import subprocess
import sys
import tempfile
import traceback
import warnings

import rich.console
import rich.table  # noqa: F401

ENTRIES = {"phasegate": "command_line", "phasegate-hook": "hook"}


def run(command, cwd, stdin, env, timeout):
    """As `subprocess.run` with text output. `stdin` is text, a descriptor, or None for none."""
    starts_python = any(name.startswith(("PYTHON", "LC_", "LANG")) for name in env)
    with (
        tempfile.TemporaryFile() as feed,
        tempfile.TemporaryFile("w+") as out,
        tempfile.TemporaryFile("w+") as err,
    ):
        feed.write(stdin.encode() if isinstance(stdin, str) else b"")
        feed.seek(0)
        streams = stdin if isinstance(stdin, int) else feed.fileno(), out.fileno(), err.fileno()
        env = {**os.environ, **env}
        if command[0] not in ENTRIES or starts_python or env["PATH"] != os.environ["PATH"]:
            given = dict(zip(("stdin", "stdout", "stderr"), streams, strict=True))
            code = subprocess.run(command, cwd=cwd, env=env, timeout=timeout, **given).returncode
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
