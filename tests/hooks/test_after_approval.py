"""From the last approval to the remote."""

import re

import pytest

from tests.support import BIN, Repo

pytestmark = pytest.mark.slow

FORMATTER = "#!/bin/sh\nsed -i 's/y=2/y = 2/' %s && git add -u\n"
COMMIT = "git add -A && git commit -qm work"


def arrived(repo, branch="main"):
    return repo.sh(f"git -C ../origin ls-tree -r --name-only {branch}").split()


def with_formatter(repo, path):
    repo.put({".git/hooks/pre-commit": FORMATTER % path})
    repo.sh("chmod +x .git/hooks/pre-commit")


@pytest.mark.parametrize("is_committed_first", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_file_that_is_untracked_and_ignored_is_approved_as_deleted(tmp_path, is_committed_first):
    repo = Repo(tmp_path / "project").set_up({".env": "KEY=old\n"})
    repo.add_remote()
    repo.planned().sh("git rm -q --cached .env; echo .env > .gitignore; echo KEY=new > .env")
    if is_committed_first:
        repo.commit()
    shown = repo.do("start build", "submit build").cli("approve", typed="y\n").stdout
    assert re.search(r"deleted +\.env", shown) and "KEY=" not in shown
    repo.put({".env": "KEY=newer\n"})
    assert not repo.bash(f"{repo.status()['next']['command']} && git push").refused
    assert ".env" not in arrived(repo) and ".gitignore" in arrived(repo)
    assert repo.status()["previous"]["outcome"] == "finished" and repo.read(".env") == "KEY=newer\n"
    assert repo.verify(base="HEAD@{2}" if is_committed_first else "HEAD^")["verified"]


def test_an_approved_deletion_does_not_let_the_file_back_in(tmp_path):
    repo = Repo(tmp_path / "project").set_up({".env": "KEY=old\n"})
    repo.add_remote()
    repo.planned().sh("git rm -q --cached .env; echo .env > .gitignore; echo KEY=new > .env")
    repo.through("build").sh("git add -Af .env .gitignore; git commit -qm work")
    assert repo.bash("git push").denial
    assert repo.sh("git -C ../origin show main:.env") == "KEY=old"


def test_litter_that_the_review_left_out_is_named_at_the_commit(repo):
    repo.add_remote()
    repo.planned().put({"src/new.py": "y = 2\n", "src/__pycache__/new one.pyc": b"\0"})
    said = repo.through("build").bash(COMMIT).context
    assert "src/__pycache__/new one.pyc" in said and "review left out" in said
    assert repo.bash("git push").denial and "src/new.py" not in arrived(repo)
    assert not repo.bash(re.search("`(git rm .*?)`", said)[1]).context
    assert not repo.bash("git push").denial
    assert [path for path in arrived(repo) if "new" in path] == ["src/new.py"]


def test_litter_is_named_at_the_push_too(repo):
    repo.add_remote()
    repo.planned().put({"src/new.py": "y = 2\n", "src/__pycache__/new.pyc": b"\0"})
    assert "tools leave behind" in repo.through("build").bash(f"{COMMIT} && git push").refused
    repo.bash(COMMIT)
    repo.bash(re.search("`(git rm .*?)`", repo.bash("git push").refused)[1] + " && git push")
    assert [path for path in arrived(repo) if "new" in path] == ["src/new.py"]


def test_a_formatters_change_is_named_at_the_commit_and_reviewed_alone(repo):
    repo.add_remote()
    with_formatter(repo, "src/new.py")
    repo.planned().put({"src/new.py": "first\n" + "\n" * 9 + "y=2\n", "src/other.py": "untouched\n"})
    said = repo.through("build").bash(COMMIT).context
    assert "src/new.py changed after the approval" in said and "other.py" not in said
    assert repo.bash("git push").denial and "src/new.py" not in arrived(repo)
    shown = repo.do("submit build").cli("approve", typed="y\n").stdout
    assert "-y=2" in shown and "+y = 2" in shown and "first" not in shown and "untouched" not in shown
    assert not repo.bash(f"{COMMIT} && git push").refused
    assert repo.sh("git -C ../origin show main:src/new.py").endswith("y = 2")


def test_the_chat_lists_only_what_differs_from_the_last_approval(flow):
    flow.with_plan().put({"new.py": "y=2\n", "other.py": "untouched\n"})
    assert not flow.bash("git add other.py && git commit -qm early").context
    flow.bash("sh check.sh")
    flow.stops()
    flow.types("approve")
    assert flow.standing() == ["approved", "approved"]
    with_formatter(flow, "new.py")
    assert "End your turn" in flow.bash(COMMIT).context
    flow.bash("sh check.sh")
    notice = flow.stops()
    assert "new.py  +1 -1" in notice and "other.py" not in notice and "not repeated here: 1 file" in notice


def test_another_reviewer_is_shown_all_that_was_approved_before(repo):
    repo.planned().put({"a": "alpha\n"})
    repo.through("build").put({"b": "beta\n"})
    repo.do("submit build").sh("git config user.email other@example.org")
    assert "+alpha" in repo.cli("approve", typed="n\n").stdout


@pytest.mark.parametrize(
    ("earlier", "last"),
    [
        ("true", COMMIT),
        (f"{COMMIT}; touch src/stray.py", "rm src/stray.py"),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [
                ("git add PLAN.md; git commit -qm plan", "echo new.py >> .git/info/exclude"),
                (f"{COMMIT}; echo z >> src/new.py", "git checkout -q src/new.py"),
                ("git pack-refs --all", f"{COMMIT}; git pack-refs --all"),
            ]
        ),
    ],
)
def test_a_session_ends_as_soon_as_nothing_holds_it_open(repo, earlier, last):
    repo.planned().put({"src/new.py": "y = 2\n"})
    repo.through("build").sh(earlier)
    write = {"file_path": f"{repo.path}/src/app.py"}
    assert not repo.tool("Write", write).denial
    without_git = {"PATH": str(BIN)}
    assert not repo.hook(repo.payload("PreToolUse", "Write", write), without_git).denial
    repo.sh(last)
    assert "no session is open" in repo.tool("Write", write).denial
