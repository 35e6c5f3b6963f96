import itertools
import os
import shutil
import tempfile

import pytest

from tests.statemachine.forge.gitea import gitea
from tests.statemachine.forge.team import USERS, Team
from tests.support import SOURCE

_numbers = itertools.count()


@pytest.fixture(scope="session")
def site(need):
    """As root, Gitea is run as another user, who may be unable to reach the checkout."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        with gitea(shutil.copy(need("gitea", SOURCE / ".tools/forge/bin/gitea"), folder)) as forge:
            for name in USERS:
                forge.user(name)
            yield forge


@pytest.fixture
def team(site, tmp_path, monkeypatch):
    """Makes one, given lines for its workflow."""
    monkeypatch.setenv("PHASEGATE_FORGE_TOKEN", site.tokens["agent"])
    return lambda *edits: Team(tmp_path / "project").on(site, f"app{next(_numbers)}", edits)
