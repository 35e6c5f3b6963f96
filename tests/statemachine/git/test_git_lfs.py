"""Beside the real git-lfs, which adds its hook only where there is none."""

import hashlib
import json
import os

import pytest

from tests.phasegate.git_hooks.conftest import bare, either_git, new_git, old_git  # noqa: F401 - fixtures
from tests.phasegate.git_hooks.pushing import LOGGING, WORKFLOW
from tests.support import DATA, SOURCE

pytestmark = pytest.mark.long

EARLIER = json.loads((DATA / "earlier-hooks.json").read_text())


@pytest.fixture
def repo(bare, need):
    need("git-lfs")
    bare.sh(
        "git config filter.lfs.clean 'git-lfs clean -- %f'; git config filter.lfs.smudge 'git-lfs smudge -- %f'"
    )
    return bare


def commit_large_file(repo):
    """Returns where the remote should come to have it."""
    repo.put({"large.bin": (content := os.urandom(64))})
    repo.sh("git lfs track '*.bin'; git add -A; git commit -qm large")
    name = hashlib.sha256(content).hexdigest()
    return repo.path.parent / "origin/lfs/objects" / name[:2] / name[2:4] / name


def as_released(repo):
    repo.put({name: text for name, text in EARLIER.items() if name.startswith(".git/")})
    note = json.loads(repo.read(".phasegate/local/git-hooks.json"))
    del note["for"]["scripts"]
    repo.put({".phasegate/local/git-hooks.json": json.dumps(note)})
    return repo


@pytest.mark.usefixtures("either_git")
@pytest.mark.parametrize("is_first", [True, False])
def test_objects_are_uploaded_whichever_came_first_and_the_agent_stays_gated(repo, is_first):
    repo.sh("git lfs install --local" * is_first)
    stored = commit_large_file(repo.gate())
    repo.sh("git push")
    assert stored.exists()
    assert repo.work().is_stopped()
    stored = commit_large_file(repo)
    repo.do("quick").commit()
    assert repo.agent("make ship").returncode == 0 and stored.exists()
    assert repo.cli("doctor").returncode == 0


@pytest.mark.usefixtures("old_git")
class TestWhereOursTookThePlace:
    def test_a_push_that_is_refused_uploads_nothing(self, repo):
        stored = commit_large_file(repo.gate().work())
        assert repo.is_stopped() and not stored.exists()

    def test_a_failed_upload_stops_the_push(self, repo):
        commit_large_file(repo.gate())
        repo.sh("rm -r .git/lfs/objects large.bin; ! git push")
        assert not repo.arrived()

    def test_commands_that_were_added_to_our_file_still_hear_of_the_push(self, repo):
        repo.gate().own_hook(repo.read(".git/hooks/pre-push") + LOGGING)
        stored = commit_large_file(repo)
        repo.sh("git push")
        assert stored.exists() and repo.heard()

    def test_the_agents_next_call_gives_git_lfs_all_its_hooks(self, repo):
        stored = commit_large_file(repo.gate())
        repo.next_call()
        assert "git lfs post-checkout" in repo.read(".git/hooks/post-checkout") and repo.work().is_stopped()
        repo.sh("git push")
        assert stored.exists()

    def test_uninstall_leaves_it_uploading(self, repo):
        stored = commit_large_file(repo.gate())
        repo.cli("uninstall")
        repo.sh("git push")
        assert stored.exists() and "phasegate" not in repo.read(".git/hooks/pre-push")

    @pytest.mark.slow
    def test_it_uploads_after_pre_commit_has_moved_our_file_and_after_uninstall(self, repo, need):
        program = need("pre-commit", SOURCE / ".tools/pre-commit/bin/pre-commit")
        repo.put({".pre-commit-config.yaml": "repos: []\n"})
        repo.gate().sh(f"{program} install -t pre-push")
        for before_the_push in ("true", "phasegate uninstall"):
            stored = commit_large_file(repo)
            repo.sh(f"{before_the_push}; git push")
            assert stored.exists()

    def test_a_repository_without_large_files_starts_no_git_lfs(self, repo):
        repo.gate().work().sh("git push")
        assert not (repo.path / ".git/lfs").exists()

    @pytest.mark.parametrize("agent_came_first", [False, True])
    def test_doctor_finds_the_harm_of_an_earlier_release_and_its_cure_uploads(self, repo, agent_came_first):
        stored = commit_large_file(as_released(repo.gate()))
        repo.sh("git push; git remote add upstream ../nowhere")
        assert repo.arrived() and not stored.exists()
        assert not agent_came_first or "large files" in repo.next_call()
        for _ in range(2):
            found = json.loads(repo.cli("doctor", "--json").stdout)
            (fault,) = [each for each in found["findings"] if each["level"] == "fault"]
        repo.sh(fault["cure"].splitlines()[-1])
        assert stored.exists() and repo.cli("doctor").returncode == 0
        stored = commit_large_file(repo)
        repo.sh("git push")
        assert stored.exists()

    def test_an_earlier_releases_hook_goes_on_gating_and_is_renewed_with_no_alarm(self, repo):
        assert as_released(repo.gate(WORKFLOW)).work().is_stopped()
        assert "is renewed" in (done := repo.cli("doctor")).stdout and done.returncode == 0
        assert repo.is_stopped()
