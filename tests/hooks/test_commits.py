"""The commit and push gates judge what a command would carry."""

import pytest

from tests.support import Repo

WORKFLOW = "version: 1\ncheckpoints: {review: {}}\ngates: [{commit: /src/, needs: review}]"


@pytest.fixture
def changed(tmp_path):
    repo = Repo(tmp_path / "project").set_up({"src/a.py": "1", "notes": "1"}, workflow=WORKFLOW)
    repo.sh("git switch -qc side; echo s > src/side.py; git add -A; git commit -qm s; git switch -q main")
    repo.sh("git config alias.ci commit")
    repo.do("begin t").put({"src/a.py": "2", "notes": "2"})
    return repo


@pytest.mark.parametrize(
    ("command", "carries"),
    [
        ("git commit -m src/a.py", False),
        ("git add notes && git commit -m x", False),
        ("git commit -m x notes", False),
        ("git add -A; git commit -m x notes", False),
        ("git add -A; git reset src; git commit -m x", False),
        ("git commit -m x; git add -A", False),
        ("git commit -a --dry-run", False),
        ("git add src && git commit -m x", True),
        ("cd src && git add . && git commit --no-verify -m x", True),
        ("git add '*.py'; git -c user.name=x commit -m x", True),
        ("git commit -am x", True),
        ("git ci -am x", True),
        ("git commit -a --amend --no-edit", True),
        ("git commit -m x -- src/a.py", True),
        ("git rm -f src/a.py && git commit -m x", True),
        ("git mv src/a.py b.py && git commit -m x", True),
        ("git add $(git diff --name-only | cat) && git commit -m x", True),
        ("echo 1 > src/b.py && git add src/b.py && git commit -m x", True),
        ("git merge side", True),
        ("git merge --squash side && git commit -m x", True),
        ("git cherry-pick side", True),
    ],
)
def test_a_commit_is_refused_exactly_if_it_would_carry_a_gated_file(changed, command, carries):
    assert bool(changed.refusal(command)) == carries
    changed.sh(f"old=$(git rev-parse HEAD); git tag old; ({command}) || true")
    assert bool(changed.sh("git diff --name-only old HEAD -- src")) == carries


def test_only_content_as_approved_may_be_committed(changed):
    changed.through("review").sh("echo 3 > src/a.py; git add -A; printf 2 > src/a.py")
    assert changed.refusal("git commit -m x") and changed.cli("check", "--staged").returncode == 1
    assert changed.refusal("echo 4 > src/a.py; git commit -am x")
    assert not changed.bash("git commit -qam x").denial
    assert not changed.bash("git commit -q --amend -m y").denial
    assert changed.status()["session"] is None and changed.verify()["verified"]


def test_amending_an_unapproved_commit_carries_it_again(changed):
    changed.commit()
    assert changed.refusal("git commit --amend -m y")


def test_another_working_tree_is_judged_by_its_own_log(changed):
    changed.through("review").sh("git worktree add -q ../other; printf 2 > ../other/src/a.py")
    assert changed.refusal("git -C ../other commit -am x") and not changed.refusal("git commit -am x")


def test_gits_own_hook_gets_the_same_answer(changed):
    changed.sh(
        "mkdir -p .git/hooks; printf '#!/bin/sh\\nphasegate check --staged' > .git/hooks/pre-commit; chmod +x .git/hooks/*"
    )
    changed.sh("! git commit -qam x; git commit -qm x notes")
    assert changed.sh("git status --porcelain src") == "M src/a.py"
    changed.do("quick").sh("git commit -qam x")


def test_merging_the_remotes_default_branch_is_nobodys_change(changed):
    theirs = changed.add_remote()
    theirs.sh("echo t > src/t.py; git add -A; git commit -qm t; git push -q")
    changed.sh("git commit -qm n notes; git fetch -q")
    assert not changed.bash("git merge --no-commit origin/main").denial
    assert not changed.refusal("git commit -m merge")


def test_a_push_is_judged_by_what_it_carries_even_after_the_session(repo):
    repo.add_remote()
    repo.planned().commit()
    assert not repo.refusal("git push")
    repo.put({"src/app.py": "2"})
    assert not repo.refusal("git commit -am c") and repo.bash("git commit -am c && git push").refused
    assert repo.refusal("git push -f origin HEAD:other") and not repo.refusal("git push --dry-run")
    repo.through("build").commit()
    assert repo.status()["session"] is None and not repo.refusal("git push")
    repo.sh("git switch -qc side; echo 3 > src/app.py; git commit -qam d; git switch -q main")
    assert repo.refusal("git push origin side")
    assert repo.bash("git push --all").refused
    assert repo.bash("git switch side && git push origin HEAD; git switch -q main").refused
    assert not repo.refusal("git push origin main") and repo.verify()["verified"]


def test_a_breached_file_cannot_be_committed(repo):
    repo.do("begin t").put({"src/app.py": "2"})
    assert "write gate was shut" in repo.refusal("git commit -am x")


@pytest.mark.parametrize(
    "command",
    [
        "git stash pop && git commit -am x",
        "git apply ../p.diff && git commit -am x",
        "git apply --index ../p.diff && git commit -m x",
        "git restore -s stash@{0} . && git commit -am x",
        "git checkout side src && git commit -m x",
        "sed -i s/1/3/ src/a.py && git add '*.py' && git commit -m x",
    ],
)
def test_content_that_arrives_in_the_same_command_is_carried(changed, command):
    changed.sh("git diff > ../p.diff; git stash -q; git status")
    assert changed.refusal(command)


@pytest.mark.parametrize(
    ("start", "command", "carries"),
    [
        ("side", "git switch main && git merge side && git push", True),
        ("side", "git switch - && git push", False),
        ("side", "git branch -f main side && git push origin main", True),
        ("main", "git switch - && git push -u origin HEAD", True),
        ("main", "git rebase side && git push", True),
        ("main", "git reset --hard side && git push origin main", True),
        ("main", "git checkout -b new side && git push origin new", True),
    ],
)
def test_git_says_what_goes_when_branches_move_in_the_same_command(repo, start, command, carries):
    repo.add_remote()
    repo.planned().sh(f"git switch -qc side; echo 2 > src/app.py; git commit -qam a; git checkout -q {start}")
    repo.sh("git switch -q main; git switch -q side" if start == "side" else "true")
    assert not repo.refusal(command) and bool(repo.bash(command).refused) == carries


def test_an_approval_that_reached_the_remote_does_not_approve_going_back_to_it(repo):
    theirs = repo.add_remote()
    repo.sh("echo 2 > src/app.py")
    repo.do("quick").commit()
    assert not repo.bash("git push -q").denial
    theirs.sh("git pull -q; echo 3 > src/app.py; git commit -qam t; git push -q")
    repo.sh("git pull -q; echo 2 > src/app.py; git commit -qam back")
    assert repo.refusal("git push")
    assert not repo.do("quick").refusal("git push") and repo.verify()["verified"]
