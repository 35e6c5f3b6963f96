import pytest

from tests.phasegate.setup.helping import LOCAL, SHARED, files, ran
from tests.support import Repo

pytestmark = pytest.mark.slow

STATUS = "git status --porcelain -uall"


@pytest.mark.parametrize("place", ["top", "worktree", "subfolder"])
def test_a_private_session_runs_to_its_end_and_git_sees_only_the_work(fresh, tmp_path, place):
    fresh.add_remote()
    repo = fresh
    if place == "worktree":
        fresh.sh("git worktree add -q -b work ../linked origin/main")
        repo = Repo(tmp_path / "linked")
    elif place == "subfolder":
        repo = Repo(fresh.path / "a [b] *")
    excludes = fresh.read(".git/info/exclude")
    assert "commit and push" not in ran(repo, "init", "--private", "--status-line")
    assert repo.sh(STATUS) == ""
    repo.planned().do("start build")
    assert repo.write("src/new.py") is None
    assert "record" not in repo.do("submit build").human("approve", "build")["message"]
    command = repo.status()["next"]["command"]
    assert ".phasegate" not in command and not repo.bash(command).denial
    assert repo.status()["session"] is None and not repo.refusal("git push origin HEAD")
    repo.put({"src/new.py": "fixed\n"})
    assert "record" not in repo.human("quick", reason="typo")["message"]
    repo.commit()
    assert (
        not repo.refusal("git push origin HEAD")
        and repo.status()["next"]["command"] == "phasegate begin TARGET"
    )
    ran(repo, "init")
    assert repo.sh(STATUS) == "" and "phasegate" not in repo.sh("git ls-files")
    ran(repo, "uninstall")
    assert repo.sh(STATUS) == "" and fresh.read(".git/info/exclude") == excludes


@pytest.mark.parametrize("preset", ["auto", "mistaber"])
def test_uninstall_undoes_it_all_and_a_later_init_is_shared(fresh, preset):
    fresh.put({".git/info/exclude": "no-line-end", SHARED: "{}"})
    fresh.commit()
    before = files(fresh)
    ran(fresh, "init", "--private", "--preset", preset)
    fresh.do("begin t").do(f"override {next(iter(fresh.status()['checkpoints']))}")
    assert fresh.sh(STATUS) == ""
    fresh.do("abandon").sh("rm -f .mistaber-session.yaml")
    ran(fresh, "uninstall")
    assert files(fresh) == before and fresh.sh(STATUS) == ""
    ran(fresh, "init")
    assert ".phasegate/records/" in fresh.sh(STATUS)


def test_uninstall_in_one_worktree_leaves_another_private(fresh, tmp_path):
    fresh.sh("git worktree add -q ../linked")
    linked = Repo(tmp_path / "linked")
    for repo in (fresh, linked):
        ran(repo, "init", "--private")
    ran(fresh, "uninstall")
    assert linked.sh(STATUS) == "" and linked.write("src/app.py")


def test_what_the_team_tracks_is_used_as_it_is(repo):
    repo.put({".claude/skills/phasegate/SKILL.md": "ours"})
    repo.commit()
    assert "is tracked, so it is used as it is" in ran(repo, "init", "--private", "--auto")
    assert repo.sh(STATUS) == ""
    ran(repo, "uninstall")
    assert repo.sh(STATUS) == "" and LOCAL not in files(repo)


@pytest.mark.parametrize(
    ("tracked", "option", "said"),
    [
        ({LOCAL: "{}"}, "--private", "which git tracks"),
        ({LOCAL: "{}"}, "--status-line", "which git tracks"),
        ({".gitignore": "!*.yaml"}, "--private", "would still list phasegate.yaml"),
    ],
)
def test_what_cannot_be_kept_out_of_git_is_refused(fresh, tracked, option, said):
    fresh.put(tracked)
    fresh.commit()
    before, done = files(fresh), fresh.cli("init", option)
    assert done.returncode == 2 and said in done.stderr and files(fresh) == before


def test_private_needs_git(tmp_path):
    assert "in no repository" in Repo(tmp_path).cli("init", "--private").stderr and not list(
        tmp_path.iterdir()
    )
