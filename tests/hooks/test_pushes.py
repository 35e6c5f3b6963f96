"""Each command really runs against a bare remote, and the test looks at what arrived."""

import os
from unittest import mock

import pytest

from phasegate.statemachine.git import hooks
from tests.flow import Flow
from tests.remote import UNAPPROVED, WORKFLOW, Pushing
from tests.support import SOURCE, Repo


def slow(*commands):
    return [pytest.param(each, marks=pytest.mark.slow) for each in commands]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return Pushing(tmp_path_factory.mktemp("template") / "project").ready()


@pytest.fixture
def repo(template, tmp_path):
    return template.copy_to(tmp_path)


@pytest.fixture
def alone():
    """The hook before the call cannot count on git's own."""
    with mock.patch.object(hooks, "is_live", return_value=False):
        yield


LEAKS = [
    "git pull . wip && git push",
    "git reset --soft wip && git push",
    "git tag v1 wip && git push origin v1",
    "git push origin :",
    "git push origin 'refs/heads/*:refs/heads/*'",
    "git -c push.default=matching push",
    "git push --al",
    "git push origin $(git branch --format='%(refname:short)')",
    "echo wip | xargs git push origin",
    "git -c 'alias.up=!git push origin wip' up",
    "git switch wip && git subtree push -P lib origin lib",
    "echo 'git push origin wip' > ../up.sh && sh ../up.sh",
    *slow(
        "git merge wip && git push",
        "git merge --no-ff wip -m m && git push",
        "git merge --squash wip && git commit -m s && git push",
        "git rebase wip && git push",
        "git cherry-pick wip && git push",
        "git reset --hard wip; git push",
        "git checkout wip -- . && git commit -m c && git push",
        "git restore -s wip . && git commit -am c && git push",
        "git checkout -B main wip && git push",
        "git branch -f other wip && git push origin other",
        "git branch -M wip other && git push origin other",
        "git update-ref refs/heads/main wip && git push",
        "git symbolic-ref HEAD refs/heads/wip && git push",
        "git fetch . wip:other && git push origin other",
        "git switch wip || true; git push",
        "git switch wip; true || git switch main && git push",
        "git switch --detach wip && git push origin HEAD:main",
        "git switch wip && git switch nowhere; git push",
        "git format-patch -1 wip --stdout | git am && git push",
        "git tag -a v1 -m v wip && git push --tags",
        "git tag -a v1 -m v wip && git push origin tag v1",
        "git config push.default matching && git push",
        "git config remote.origin.push wip && git push",
        "git config alias.up 'push origin wip' && git up",
        "git config alias.up '!git push --all' && git up",
        "git -c remote.origin.push=wip push",
        "git -c remote.origin.mirror=true push",
        "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=push.default GIT_CONFIG_VALUE_0=matching git push",
        "git push --mirr",
        "git push origin +:",
        "git push origin wip~0:refs/heads/x",
        "git push origin wip:refs/for/main",
        "git push ../origin wip",
        "git push --repo origin --all",
        "git push -o x origin wip || git push origin wip",
        "git push --no-verify origin wip",
        "git status\n\\git push --no-verify origin wip",
        "git push --dry-run --no-dry-run origin wip",
        'b=wip; git push origin "$b"',
        'for b in main wip; do git push origin "$b"; done',
        "git for-each-ref --format='%(refname)' refs/heads | while read b; do git push origin $b; done",
        "git send-pack ../origin wip",
        "cd .. && git --git-dir=project/.git push $PWD/origin wip",
        "cd .. && GIT_DIR=project/.git git push $PWD/origin wip",
        "git worktree add ../side wip && cd ../side && git push ../origin wip",
        "git clone -b wip . ../copy && cd ../copy && git push ../origin wip",
        "git rebase --exec 'git push origin wip' HEAD~1",
        "python -c \"import os; os.system('git push origin wip')\"",
        "bash -c 'git push origin wip'",
    ),
]


@pytest.mark.parametrize("command", LEAKS)
def test_unapproved_work_is_refused_before_the_call(repo, alone, command):
    assert repo.refusal(command)
    repo.sh(f"({command}) || true")  # as a human
    assert repo.has_arrived()


@pytest.mark.slow
@pytest.mark.parametrize("command", [getattr(each, "values", [each])[0] for each in LEAKS])
def test_unapproved_work_does_not_arrive(repo, command):
    repo.bash(command)
    assert not repo.has_arrived() and repo.verify()["verified"]


@pytest.mark.parametrize(
    "command",
    [
        "git push origin wip",
        'git switch wip && git push -u origin "$(git branch --show-current)"',
        "git merge --ff-only wip && git push",
        "git tag v1 wip && git push origin v1",
        *slow(
            "git push origin :",
            "git push --all",
            "git push --no-verify origin wip",
            "git push --recurse-submodules check origin wip",
            "git fetch && git status && git push origin wip 2>&1 | tail -3",
            "cd .; git switch wip && git push 2>&1 | tail -3; echo done",
            "git switch -c other wip && git push -u origin HEAD",
            "git switch wip && git subtree push -P lib origin lib",
            "git -c 'alias.up=!git push origin wip' up",
        ),
    ],
)
def test_approved_work_arrives(repo, command):
    repo.sh("git switch -q wip")
    repo.do("begin t").through("review").commit()
    repo.sh("git switch -q main")
    assert not repo.bash(command).refused and repo.has_arrived()


@pytest.mark.parametrize(
    "command", ["git push -u origin wip", "cd .; git status && git push origin wip 2>&1 | tail -3"]
)
def test_without_gits_hook_a_plain_push_of_approved_work_arrives(repo, alone, command):
    repo.sh("git switch -q wip")
    assert "not as approved" in repo.refusal(command)
    repo.do("begin t").through("review").commit()
    assert not repo.bash(command).refused and repo.has_arrived()


@pytest.mark.parametrize(
    "command", ["jj git push", "git svn dcommit", "git pull --rebase && git push --no-verify"]
)
def test_what_cannot_be_worked_out_says_what_to_do(repo, command):
    denial = repo.refusal(command)
    assert "cannot tell what this would push" in denial and "Next: " in denial
    assert repo.events()[-1]["data"]["why"] == "unforeseeable"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "command"),
    [
        ("git push -q origin wip", "git pull origin wip && git push"),
        ("git config push.default matching", "git push"),
        ("git config alias.up '!git push origin wip:main'", "git up"),
    ],
)
def test_what_was_prepared_earlier_takes_nothing_out(repo, first, command):
    repo.sh(first)
    before = repo.sh("git ls-remote origin")
    repo.bash(command)
    assert repo.sh("git ls-remote origin") == before
    repo.sh(command)  # as a human
    assert repo.sh("git ls-remote origin") != before


@pytest.mark.slow
def test_a_push_by_jujutsu_does_not_arrive(repo, need, monkeypatch):
    program = need("jj", SOURCE / ".tools/jj/bin/jj")
    monkeypatch.setenv("PATH", os.path.dirname(program), prepend=os.pathsep)
    repo.sh("jj git init --colocate; jj bookmark track wip@origin")
    command = "jj git push -b wip"
    assert "jj git push" in repo.bash(command).refused and not repo.has_arrived()
    repo.sh(command)
    assert repo.has_arrived()


@pytest.mark.slow
def test_an_approved_push_arrives_from_among_50000_files(repo):
    blob = repo.sh("git rev-parse HEAD:app.py")
    repo.sh(
        f"seq 50000 | sed -E 's|.?.?$|/&|; s|^|100644 {blob}\\tmany/0|' | git update-index --index-info;"
        " git checkout-index -afu; git commit -qm many; git push -q"
    )
    repo.do("begin t").put({"app.py": "3\n"})
    assert not repo.through("review").bash("git add -A && git commit -qm c && git push").refused
    assert repo.remote_tip() == repo.sh("git rev-parse HEAD")
    assert repo.sh("git -C ../origin ls-tree -r main many | wc -l") == "50000"


@pytest.mark.parametrize(
    "command",
    [
        "git push -f origin HEAD~1:main",
        "git reset --hard HEAD~1 && git push --force-with-lease",
        *slow("git push origin +HEAD~1:main", "git push origin :main", "git push --delete origin main"),
    ],
)
def test_the_default_branch_loses_no_work(repo, command):
    repo.sh("git -C ../origin config receive.denyDeleteCurrent ignore")
    tip = repo.remote_tip()
    assert "take work away" in repo.bash(command).refused and repo.remote_tip() == tip


def test_another_branch_may_be_deleted(repo):
    assert not repo.bash("git push origin --delete wip").denial and not repo.remote_tip("wip")


SECRET = "echo KEY=1 > secret.env; git add -A; git commit -qm a; git rm -q secret.env; git commit -qm b"


def test_commits_that_cancel_out_need_an_approval_that_shows_them(repo):
    repo.do("begin t").sh(SECRET)
    assert "secret.env" in repo.bash("git push").denial and not repo.has_arrived("KEY=1")
    repo.do("start review", "submit review")
    shown = repo.cli("approve", "review", typed="y\n").text
    assert "KEY=1" in shown and "A later commit undoes this" in shown
    repo.commit()
    assert not repo.bash("git push").denial and repo.has_arrived("KEY=1")
    assert repo.verify()["verified"]


def test_commits_that_cancel_out_after_an_approval_are_not_under_it(repo):
    repo.do("begin t").put({"app.py": "3\n"})
    repo.through("review").sh(SECRET.replace("add -A", "add secret.env"))
    assert repo.checkpoint("review")["stale"]
    assert "secret.env" in repo.bash("git add -A && git commit -qm c && git push").refused
    assert not repo.bash("git reset -q --soft HEAD~3 && git add -A && git commit -qm c").denial
    assert not repo.bash("git push").denial
    assert repo.remote_tip() == repo.sh("git rev-parse HEAD") and not repo.has_arrived("KEY=1")


def test_the_chat_names_a_file_that_is_only_in_the_history(flow):
    flow.with_plan().sh(SECRET)
    flow.bash("sh check.sh")
    assert "a push would still send it: secret.env" in flow.stops()


def test_quick_shows_and_approves_a_file_that_is_only_in_the_history(flow):
    flow.sh(SECRET)
    assert "KEY=1" in flow.cli("quick", "-m", "a test key", typed="y\n").text
    assert not flow.bash("git add -A && git commit -qm r && git push -u origin HEAD").refused


@pytest.fixture
def unpushed(tmp_path):
    """The remote is empty, and `main` has a commit that nobody approved."""
    repo = Pushing(tmp_path / "project").set_up({"app.py": "1\n"}, workflow=WORKFLOW, commit=False)
    repo.sh("git add -A; git commit -qm first; git init -q --bare ../origin; git remote add origin ../origin")
    repo.do("begin t", "abandon").sh(f"echo '{UNAPPROVED}' > app.py; git commit -qam wip")
    return repo


@pytest.mark.parametrize(
    ("first", "command"),
    [
        ("true", "git push origin main"),
        ("git clean -qfdx", "git push origin main"),
        ("git worktree add -q ../side", "cd ../side && git push ../origin HEAD:main"),
        (
            "git clone -q --bare . ../fork; git remote add fork ../fork; git fetch -q fork",
            "git push origin main",
        ),
    ],
)
def test_a_new_log_forgets_nothing(unpushed, first, command):
    unpushed.sh(first)
    assert "app.py" in unpushed.bash(command).refused and not unpushed.has_arrived()


def test_a_worktree_from_before_init_is_gated_by_the_first_trees_workflow(tmp_path):
    repo = Pushing(tmp_path / "project")
    repo.sh("git init -q; echo 1 > app.py; git add -A; git commit -qm first")
    repo.add_remote()
    repo.set_up(workflow=WORKFLOW).sh("git worktree add -q -b old ../side HEAD~1")
    side = Repo(tmp_path / "side")
    side.sh(f"echo '{UNAPPROVED}' > app.py; git commit -qam wip")
    assert repo.bash("cd ../side && git push ../origin old").refused and not repo.has_arrived()
    assert not side.status()["workflow_differs"]
    side.do("begin t").through("review").commit()
    assert not repo.bash("cd ../side && git push ../origin old").refused and repo.has_arrived()


def test_the_clients_worktree_is_no_breach_while_the_workflow_is_not_pushed(tmp_path):
    repo = Flow(tmp_path / "project")
    repo.sh("git init -q; echo 1 > app.py; git add -A; git commit -qm first")
    repo.add_remote()
    repo.set_up(preset="auto").do("begin t")
    assert "BREACH" not in repo.bash("git worktree add -q -b w .claude/worktrees/w origin/main").context
    assert not repo.breaches() and repo.write(".claude/worktrees/w/app.py")
