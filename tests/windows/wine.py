"""The installed wheel on Windows's Python and git, under Wine. `python -m tests.windows.wine PROGRAM…` runs one there."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

SOURCE = Path(__file__).parent.parent.parent
TOOLS = (SOURCE / ".tools" / "wine").resolve()
SCRIPTS, GIT = TOOLS / "venv" / "Scripts", TOOLS / "git" / "bin"
PREFIX = Path(tempfile.gettempdir(), f"phasegate-wine-{os.getuid()}")
"""Wine's own files. They stay out of the checkout, as they hold scratch projects and a link to the whole disk."""
_DRIVES = {"z": "", "c": f"{PREFIX}/drive_c"}
FOR_TESTS = ["colorama", "tzdata", "pytest", "pytest-xdist", "hypothesis", "jsonschema", "psycopg[binary]"]
"""pip goes by this system's markers, so the first two, which only Windows needs, are named."""
_PASSED_ON = r"GIT_.*|CLAUDE.*|AI_AGENT|PHASEGATE_.*|HOME|NO_COLOR|PYTEST_DISABLE.*"
_WITH_A_CONSOLE = (
    "import shutil, subprocess as s, sys\n"
    "command = [shutil.which(sys.argv[1]), *sys.argv[2:]]\n"
    "sys.exit(s.call(command, stdin=0, stdout=1, stderr=2, creationflags=s.CREATE_NO_WINDOW))"
)
_LAUNCHERS = (
    "import sys; from pip._vendor.distlib.scripts import ScriptMaker\n"
    "maker = ScriptMaker(None, sys.argv[1]); maker.variants, maker.clobber = {''}, True\n"
    "maker.make_multiple(['sh = wine_shell:main', 'bash = wine_shell:main'])"
)


def windows(path):
    return "Z:" + str(path).replace("/", "\\")


def _linux(text):
    return re.sub(
        r"""\b([CcZz]):([\\/][^\s'"]*)""",
        lambda path: _DRIVES[path[1].lower()] + path[2].replace("\\", "/"),
        text,
    )


class Wine:
    def __init__(self, folder):
        self.home, self._orders, wrappers = (Path(folder, name) for name in ("home", "orders", "bin"))
        for each in (self.home, self._orders, wrappers):
            each.mkdir()
        (self.home / ".gitconfig").write_text(  # with Git for Windows's own defaults
            "[user]\nname = Reviewer\nemail = reviewer@example.org\n[init]\ndefaultBranch = main\n"
            "[core]\nautocrlf = true\nsafecrlf = false\n"
        )
        for name in ("phasegate", "phasegate-hook"):  # Windows's Python takes only pipes for its streams
            (wrappers / name).write_text(
                f'#!/bin/bash\nset -o pipefail\n{{ cat | wine {SCRIPTS / name}.exe "$@" 2>&1 >&3 | cat >&2; }} 3>&1 | cat\n'
            )
            (wrappers / name).chmod(0o755)
        self.env = {
            **{"HOME": str(self.home), "LANG": "C.UTF-8", "PATH": f"{wrappers}:{os.environ['PATH']}"},
            **{
                "WINEPREFIX": str(PREFIX),
                "WINEDEBUG": "-all",
                "WINEDLLOVERRIDES": "mscoree,mshtml=",
            },
            **{"WINEPATH": ";".join(map(windows, (SCRIPTS, GIT))), "SHELL_ORDERS": windows(self._orders)},
            "GIT_CONFIG_GLOBAL": str(self.home / ".gitconfig"),
        }

    def run(self, program, *words, cwd=None, feed="", env=(), check=False):
        done = subprocess.run(
            self.command(program, *words),
            cwd=cwd,
            input=feed,
            env=self.env | dict(env),
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def command(self, program, *words):
        found = (each for folder in (SCRIPTS, GIT) if (each := folder / f"{program}.exe").exists())
        return ["wine", str(next(found, program)), *map(str, words)]

    def install(self):
        """The checkout as it now is."""
        wheels, pip = (
            TOOLS / "wheels",
            [sys.executable, "-m", "pip", "-qq", "--disable-pip-version-check"],
        )
        for old in wheels.glob("phasegate-*"):
            old.unlink()
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", wheels, SOURCE], check=True)
        (ours,), ready = wheels.glob("phasegate-*"), TOOLS / "venv" / "pyproject.toml"
        offline = ["install", "--quiet", "--no-index", "--find-links", windows(wheels), windows(ours)]
        if not ready.exists() or ready.read_bytes() != (SOURCE / "pyproject.toml").read_bytes():
            platform = ["--platform", "win_amd64", "--python-version", "3.11", "--only-binary", ":all:"]
            subprocess.run([*pip, "download", *platform, "--dest", wheels, ours, *FOR_TESTS], check=True)
            self.run(TOOLS / "python" / "python.exe", "-m", "venv", windows(TOOLS / "venv"), check=True)
            self.run("pip", *offline, *FOR_TESTS, check=True)
            self.run("python", "-c", _LAUNCHERS, windows(GIT), check=True)
            shutil.copy(SOURCE / "pyproject.toml", ready)
        self.run("pip", *offline, "--force-reinstall", "--no-deps", check=True)
        shutil.copy(Path(__file__).with_name("shell.py"), TOOLS / "venv/Lib/site-packages/wine_shell.py")

    def serve_shells(self, stop):
        while not stop.is_set():
            for order in self._orders.glob("*.order"):
                threading.Thread(
                    target=self._shell, args=[order.rename(order.with_suffix(""))], daemon=True
                ).start()
            time.sleep(0.005)

    def _shell(self, place):
        order = json.loads(place.read_text())
        env = {name: _linux(value) for name, value in order["env"].items() if re.fullmatch(_PASSED_ON, name)}
        env.pop("GIT_EXEC_PATH", None)
        done = subprocess.run(
            list(map(_linux, order["words"])),
            cwd=_DRIVES[order["cwd"][0].lower()] + order["cwd"][2:].replace("\\", "/"),
            env=self.env | env,
            timeout=120,
            input=bytes.fromhex(order["feed"]),
            capture_output=True,
        )
        place.write_text(json.dumps([done.returncode, done.stdout.hex(), done.stderr.hex()]))
        place.rename(place.with_suffix(".done"))


@contextlib.contextmanager
def started():
    """With one server for all its programs, which would otherwise start anew for each and hold its pipes."""
    with tempfile.TemporaryDirectory() as folder:
        wine, stop = Wine(folder), threading.Event()
        PREFIX.mkdir(mode=0o700, exist_ok=True)
        quietly = {
            "env": wine.env,
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.DEVNULL,
            "stderr": subprocess.DEVNULL,
        }
        subprocess.run(["wineserver", "--persistent"], **quietly)
        try:
            subprocess.run(["wine", "winecfg", "-v", "win10"], check=True, **quietly)
            threading.Thread(target=wine.serve_shells, args=[stop], daemon=True).start()
            wine.install()
            yield wine
        finally:
            stop.set()
            subprocess.run(["wineserver", "--kill"], **quietly)


if __name__ == "__main__":
    with started() as wine, tempfile.TemporaryDirectory() as scratch:
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        env = wine.env | {"PYTEST_DEBUG_TEMPROOT": windows(scratch)}
        command = wine.command("python", "-c", _WITH_A_CONSOLE, *sys.argv[1:])
        process = subprocess.Popen(command, env=env, **streams)
        process.stdin.close()
        # A review page's server holds the pipe until Wine is stopped.
        copying = subprocess.Popen(["cat"], stdin=process.stdout)
        process.wait()
    copying.wait()
    sys.exit(process.returncode)
