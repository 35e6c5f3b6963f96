"""A submodule's files are the project's. Each push is really run, against a bare remote."""

from unittest import mock

import pytest

from phasegate.statemachine.git import hooks
from tests.support import Repo

slow = pytest.mark.slow
LIBRARY = """
git init -q ../seed; (cd ../seed; echo 1 > x.py; echo 1 > y.py; echo '*.o' > .gitignore; git add -A; git commit -qm a)
git clone -q --bare ../seed ../library; git -c protocol.file.allow=always submodule add -q ../library lib
git config -f .gitmodules submodule.lib.ignore all; git config diff.ignoreSubmodules all
git -C lib switch -qc work; git -C lib config push.default current; git -C lib config protocol.file.allow always
"""
INSIDE = "git -C lib commit -qam change"
BUMP = "git add -A && git commit -qm bump --allow-empty"
SCRIPT = "python -c \"open('lib/x.py', 'w').write('2')\""


@pytest.fixture
def project(make):
    return make(before=LIBRARY)


def arrived(repo, remote):
    return repo.sh(f"git -C ../{remote} rev-parse -q --verify work || true")


def in_ci(repo, with_submodules):
    repo.sh("rm -rf ../ci; git clone -q -b work ../origin ../ci")
    clone = Repo(repo.path.parent / "ci")
    if with_submodules:
        clone.sh("git -c protocol.file.allow=always submodule update -q --init --recursive")
    return clone.verify(base="origin/main")


def test_a_scripts_write_is_a_breach_that_can_be_put_back(project):
    project.do("begin t")
    project.bash(SCRIPT + "; python -c \"import os; os.rename('lib/y.py', 'lib/y.o')\"")
    assert project.breaches() == ["lib/x.py", "lib/y.py"]
    project.sh("git -C lib add x.py")
    assert project.human("undo")["ok"]
    assert project.breaches() == [] and project.sh("git -C lib status -s") == ""


@slow
def test_a_write_stales_a_test_result(make):
    workflow = "version: 1\ncheckpoints: {build: {covers: ['**'], evidence: {tests: {command: sh t.sh}}}}"
    project = make({"t.sh": "true"}, before=LIBRARY, workflow=workflow).do("begin t", "start build")
    project.bash("sh t.sh")
    project.bash(SCRIPT)
    assert not project.ask("submit", "build")["ok"]
    project.bash("sh t.sh")
    assert project.ask("submit", "build")["ok"]


@pytest.mark.parametrize(
    "command",
    [
        "git -C lib push",
        *(
            pytest.param(each, marks=slow)
            for each in (
                "git push --recurse-submodules=on-demand",
                "cd lib && git push",
                "git --git-dir=.git/modules/lib push --no-verify",
                "git submodule foreach git push",
                "git submodule --quiet foreach --recursive 'git push origin HEAD || :'",
                "git push --recurse-submodules=only",
                "git -c submodule.recurse=true push",
                "git push",
                "cd lib && python -c \"import os; os.system('git push')\"",
            )
        ),
    ],
)
def test_unapproved_work_does_not_get_out(project, command):
    project.planned().sh(f"echo 2 > lib/x.py; {INSIDE}; {BUMP}")
    assert project.bash(command).refused
    assert not arrived(project, "library") and not arrived(project, "origin")
    project.sh(command)
    assert arrived(project, "library") or arrived(project, "origin")


@slow
@pytest.mark.parametrize("command", [f"{INSIDE} && git -C lib push", f"{INSIDE} && {BUMP} && git push"])
def test_nor_in_one_command(project, command):
    project.planned().put({"lib/x.py": "2"})
    with mock.patch.object(hooks, "is_live", return_value=False):
        assert project.bash(command).denial
    project.bash(command)
    assert not arrived(project, "library") and not arrived(project, "origin")


@slow
def test_a_push_on_demand_is_judged_by_the_whole_branch_that_it_sends(project):
    project.planned().sh(f"echo 2 > lib/x.py; {INSIDE}; {BUMP}")
    project.through("build").sh(f"{BUMP}; echo 3 > lib/y.py; {INSIDE}")
    assert "lib/y.py" in project.bash("git push --recurse-submodules=on-demand").refused
    assert not project.bash("git push").refused
    assert arrived(project, "origin") and not arrived(project, "library")


@slow
def test_a_bump_that_git_is_told_to_ignore_fails_in_ci(project):
    project.sh(f"echo 2 > lib/x.py; {INSIDE}; git -C lib push -q; {BUMP}; git push -q")
    assert not in_ci(project, False)["verified"] and not in_ci(project, True)["verified"]


@pytest.mark.parametrize(
    "pushing",
    [
        "git -C lib push && git push",
        pytest.param("git push --recurse-submodules=on-demand", marks=slow),
        pytest.param("git submodule foreach git push; git push", marks=slow),
    ],
)
def test_approved_files_are_committed_and_pushed_with_no_second_approval(project, pushing):
    project.planned().sh("echo 2 > lib/x.py; echo n > lib/new.py; rm lib/y.py")
    project.through("build")
    assert not project.bash(project.status()["next"]["command"]).denial
    assert project.status()["session"] is None and project.breaches() == []
    assert not project.bash(pushing).denial
    assert arrived(project, "library") == project.sh("git -C ../origin rev-parse work:lib")
    assert project.sh("git -C ../library ls-tree --name-only work") == ".gitignore\nnew.py\nx.py"
    assert in_ci(project, True)["verified"] and project.verify()["verified"]
    unseen = in_ci(project, False)
    assert not unseen["verified"] and "git submodule update" in unseen["not_established"][0]


@slow
@pytest.mark.parametrize("done", [INSIDE, f"{INSIDE}; {BUMP}"])
def test_an_approved_commit_is_reviewed_by_its_files_and_needs_no_submodule_in_ci(project, done):
    project.planned().sh(f"echo two > lib/x.py; {done}")
    project.do("start build", "submit build")
    shown = project.cli("approve", "build", typed="y\n").text
    assert "lib/x.py" in shown and "two" in shown
    project.sh(BUMP)
    assert not project.bash("git -C lib push && git push").refused
    assert arrived(project, "library") and in_ci(project, False)["verified"]


@slow
def test_a_commit_that_holds_more_than_was_approved_needs_another_approval(project):
    project.planned().put({"lib/x.py": "2"})
    project.through("build").sh(f"echo 3 > lib/y.py; {INSIDE}; echo 1 > lib/y.py")
    assert project.checkpoint("build")["stale"] and project.bash("git -C lib push").denial
    project.sh("git -C lib checkout -q .")
    project.do("submit build", "approve build").sh(BUMP)
    assert not project.bash("git -C lib push && git push").refused and arrived(project, "library")


@slow
def test_a_file_that_is_only_in_its_history_does_not_get_out(project):
    project.planned().sh(f"echo s > lib/secret; git -C lib add -A; {INSIDE}")
    project.sh(f"rm lib/secret; echo 2 > lib/x.py; {INSIDE}")
    project.through("build")
    assert "lib/secret" in project.bash("git -C lib push").denial
    project.sh(f"git -C lib reset -q --soft HEAD~2; {INSIDE}")
    assert not project.bash("git -C lib push").denial and arrived(project, "library")


@slow
def test_a_teammates_bump_is_no_breach(project):
    theirs = Repo(project.path.parent / "theirs")
    theirs.sh("git -c protocol.file.allow=always submodule update -q --init; echo 2 > lib/x.py")
    theirs.sh(f"{INSIDE}; git -C lib push -q origin HEAD:main; {BUMP}; git push -q")
    project.do("begin t")
    for command in ("git pull -q origin main", "git -c protocol.file.allow=always submodule update -q"):
        assert not project.bash(command).denial and project.breaches() == []
    assert project.read("lib/x.py") == "2\n"


@slow
def test_a_commit_gate_stands_in_a_submodule_too(make):
    workflow = "version: 1\ncheckpoints: {build: {}}\ngates: [{commit: /lib/, needs: build}]"
    project = make(before=LIBRARY, workflow=workflow).do("begin t")
    project.put({"lib/x.py": "2"})
    assert project.bash(INSIDE).denial
    assert not project.through("build").bash(f"{INSIDE} && {BUMP}").denial
    assert project.status()["session"] is None


@slow
def test_a_clone_that_is_no_submodule_pushes_freely(make):
    project = make({".gitignore": "other/"})
    project.sh("git clone -q ../origin other; cd other; rm phasegate.yaml; git commit -qam a")
    assert not project.bash("git -C other push origin HEAD:work").denial and arrived(project, "origin")


@slow
def test_a_submodule_inside_a_submodule_goes_the_same_way(make):
    deeper = """
    git clone -q --bare ../seed ../deeper; git -C lib -c protocol.file.allow=always submodule add -q ../deeper deep
    git -C lib commit -qm deep; git -C lib push -q origin HEAD:main
    git -C lib/deep switch -qc work; git -C lib/deep config push.default current
    git -C lib/deep config protocol.file.allow always
    """
    project = make(before=LIBRARY + deeper).planned()
    project.put({"lib/deep/x.py": "2"})
    assert project.bash("cd lib/deep && git commit -qam a && git push").refused
    project.through("build")
    assert not project.bash(project.status()["next"]["command"]).denial
    assert not project.bash("git submodule foreach --recursive git push; git push").denial
    assert arrived(project, "deeper") and in_ci(project, True)["verified"]


@slow
def test_a_new_submodule_is_approved_by_its_commit(make):
    project = make().planned()
    project.sh(f"{LIBRARY}echo 2 > lib/x.py; {INSIDE}; {BUMP}")
    assert project.bash("git -C lib push").denial
    project.through("build").sh(BUMP)
    assert not project.bash("git -C lib push && git push").refused
    assert arrived(project, "library") and in_ci(project, False)["verified"]


@slow
def test_with_implied_steps_one_approval_does(flow):
    flow.sh(f"git switch -q main; {LIBRARY}{BUMP}; git push -q; git switch -qC work")
    flow.with_plan().writes("lib/x.py", "2\n")
    flow.bash("sh check.sh")
    assert "lib/x.py" in flow.stops()
    flow.types("approve")
    assert not flow.bash(flow.status()["next"]["command"]).denial
    assert not flow.bash("git -C lib push && git push origin work").refused
    assert arrived(flow, "library") and in_ci(flow, True)["verified"] and flow.verify()["verified"]


@slow
@pytest.mark.parametrize("is_checked_out_later", [False, True])
def test_git_asks_about_a_scripts_push_from_one(project, is_checked_out_later):
    script = "python -c \"import subprocess; subprocess.run(['git', 'push', 'origin', 'HEAD:refs/heads/work'], cwd='lib')\""
    if is_checked_out_later:
        project.sh("git submodule -q deinit -f lib; rm -rf .git/modules; git submodule -q init")
        project.bash("ls")
        project.sh("git -c protocol.file.allow=always submodule update -q")
    project.planned().sh(f"echo 2 > lib/x.py; {INSIDE}; {BUMP}")
    assert not project.bash(script).denial and not arrived(project, "library")
    assert project.events("gate.denied")[-1]["data"]["paths"][-1] == "lib/x.py"
    project.through("build").bash(script)
    assert arrived(project, "library") == project.sh("git -C lib rev-parse HEAD")
    project.cli("uninstall")
    assert not project.sh("grep -rls phasegate .git/modules/lib/hooks .git/modules/lib/config || true")
