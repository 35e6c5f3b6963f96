import pytest

from tests.support import Repo

WORKFLOW = """
version: 1
checkpoints: {plan: {covers: [/PLAN.md]}, build: {}}
gates: [{write: [/src/, /lib], needs: plan}, {push: [/src/, /lib], needs: build}]
"""


@pytest.fixture
def make(tmp_path):
    """Makes a project that has a remote, and is on a new branch."""

    def project(files=(), folder="project", before="true", workflow=WORKFLOW):
        repo = Repo(tmp_path / folder)
        repo.put({"src/a.py": "1\n", **dict(files)})
        repo.sh(f"git init -q; {before}")
        repo.set_up(workflow=workflow).add_remote()
        repo.sh("git switch -qc work; git config push.default current")
        return repo

    return project
