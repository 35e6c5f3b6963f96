import pytest

from tests.support import Repo


@pytest.fixture
def fresh(tmp_path):
    """A git repository with one commit, and no phasegate."""
    repo = Repo(tmp_path / "project")
    repo.put({"src/app.py": "x = 1\n"})
    repo.sh("git init -q")
    repo.commit()
    return repo
