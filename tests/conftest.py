import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.text import AUDIENCE
from tests.database import Database, programs
from tests.flow import Flow
from tests.support import BIN, Repo, check_declared
from tests.week import Week

MEMORY = "/dev/shm"


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """Scratch projects go in memory where there is room, as each event waits for its file to reach the disk."""
    if sys.platform == "linux" and os.path.isdir(MEMORY) and "TMPDIR" not in os.environ:
        room = os.statvfs(MEMORY)
        if room.f_bavail * room.f_frsize > 8 * 2**30 and not room.f_flag & os.ST_NOEXEC:
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", MEMORY)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"client", "page", "database", "week"} & set(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(autouse=True, scope="session")
def isolated(tmp_path_factory):
    """A throw-away home, and no trace of an agent or of the developer's own git settings."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(
                (
                    "CLAUDE",
                    *("AI_AGENT", "CODEX_", "GEMINI_", "COPILOT_", "OPENCODE", "CURSOR_"),
                    "GIT_DIR",
                    "GIT_INDEX",
                    "GITHUB_",
                    "PHASEGATE_STORE",
                    "XDG_",
                    "PG",
                    "SSH_",
                    "PYTEST_ADD",
                )
            ):
                patch.delenv(name)
        home = tmp_path_factory.mktemp("home")
        (home / ".gitconfig").write_text(
            "[user]\nname = Reviewer\nemail = reviewer@example.org\n[init]\ndefaultBranch = main\n"
        )
        patch.setenv("REAL_HOME", os.path.expanduser("~"))
        patch.setenv("HOME", str(home))
        patch.setenv("USERPROFILE", str(home))
        patch.setenv("PATH", str(BIN), prepend=os.pathsep)
        patch.setenv("PAGER", "cat")
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield


@pytest.fixture(autouse=True)
def _events_are_as_declared(monkeypatch):
    """Whichever of our own code adds one, in any test. What a test forges is its own affair."""
    add = Transaction.add

    def checked(self, kind, data, *more, **named):
        if sys._getframe(1).f_globals["__name__"].startswith("phasegate."):
            check_declared(kind, data)
        add(self, kind, data, *more, **named)

    monkeypatch.setattr(Transaction, "add", checked)


@pytest.fixture(autouse=True)
def _no_server_of_another_test():
    AUDIENCE.may_review = None


@pytest.fixture
def repo(tmp_path):
    """A git repository with the default preset, everything committed, and no session."""
    return Repo(tmp_path / "project").set_up({"src/app.py": "x = 1\n", ".gitignore": "build/\n*.log\n"})


@pytest.fixture
def flow(tmp_path):
    """As `init --auto` leaves a project, on a new branch."""
    return Flow(tmp_path / "project").ready()


@pytest.fixture(scope="session")
def first_day(isolated, tmp_path_factory):
    return Week(tmp_path_factory.mktemp("week") / "project").prepared()


@pytest.fixture
def week(first_day, tmp_path):
    """As `init --auto` leaves a project, on `main`, with a teammate."""
    return first_day.copy_to(tmp_path)


@pytest.fixture
def mistaber(tmp_path):
    return Repo(tmp_path / "project").set_up({"README.md": "readme\n"}, preset="mistaber")


@pytest.fixture(scope="session")
def need():
    """Skip by name where a program is missing, but never in CI."""

    def find(name, *places):
        found = next((str(p) for p in places if Path(p).exists()), None) or shutil.which(name)
        if not found:
            (pytest.fail if os.environ.get("PHASEGATE_TEST_ALL") else pytest.skip)(f"{name} is not installed")
        return found

    return find


@pytest.fixture(scope="session")
def database(need):
    if sys.platform != "linux":
        pytest.skip("the tests start PostgreSQL only on Linux")
    need("initdb of PostgreSQL", f"{programs()}/initdb")
    server = Database()
    yield server
    server.destroy()


@pytest.fixture
def keys(tmp_path, need):
    """Makes an SSH key: its private file, and its public line."""

    def make(name):
        path = tmp_path / f"key-{name}"
        subprocess.run(
            [need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", path], check=True
        )
        return str(path), path.with_name(f"{path.name}.pub").read_text().strip()

    return make
