"""Records are marked as generated, in new projects and in those of earlier releases, and nothing else is."""

import pytest

from phasegate.setup import install
from phasegate.statemachine.home import IGNORE_FILE, IGNORE_RULES
from phasegate.statemachine.patterns import ATTRIBUTES
from tests.support import Repo
from tests.version_2 import VERSION_1, against_main, project


def folded(repo):
    """The files of HEAD that both forges fold, by git's own reading of a new clone."""
    repo.sh("rm -rf ../forge; git clone -q . ../forge")
    found = repo.sh("cd ../forge; git ls-files | git check-attr --stdin linguist-generated gitlab-generated")
    lines = [line.split(": ") for line in found.splitlines()]
    github = [path for path, name, value in lines if (name, value) == ("linguist-generated", "true")]
    assert github == [path for path, name, value in lines if (name, value) == ("gitlab-generated", "set")]
    return github


def records(repo):
    return repo.sh("git ls-files .phasegate/records").split()


def built(repo):
    repo.planned().put({"src/app.py": "2", "src/records/a.jsonl": "{}", "records/a.jsonl": "{}"})
    return repo.through("build")


@pytest.fixture
def older(tmp_path):
    """As a release without the attributes left it."""
    repo = project(tmp_path, VERSION_1)
    repo.sh(f"git rm -q {ATTRIBUTES}; git commit -qm older; git push -q --no-verify origin work:main")
    repo.put({IGNORE_FILE: IGNORE_RULES})
    return repo


def test_in_a_new_project_the_records_are_folded_and_nothing_else(tmp_path):
    repo = built(project(tmp_path))
    assert ATTRIBUTES not in repo.status()["next"]["command"]
    assert against_main(repo)["verified"] and folded(repo) == records(repo) != []


def test_in_an_older_one_the_next_commit_brings_the_mark(older):
    assert not built(older).bash(older.status()["next"]["command"]).denial
    assert folded(older) == records(older) != [] and not older.breaches()
    assert not older.refusal("git push origin work")
    result = older.verify(base="origin/main")
    assert result["verified"] and not result["problems"]


def test_or_init_does(older):
    built(older)
    assert ATTRIBUTES in install.init(str(older.path), None, None, False)["to_commit"]
    assert against_main(older)["verified"] and folded(older) == records(older) != []
    assert not install.init(str(older.path), None, None, False)["to_commit"]


def test_work_that_is_committed_without_it_is_not_held_up(older):
    assert against_main(built(older))["verified"] and not older.sh("git status --porcelain")
    assert older.status()["session"] is None and not older.refusal("git push origin work")


@pytest.mark.parametrize("how", ["--rebase", "--no-rebase"])
def test_a_teammates_can_be_pulled_over_ours(older, how):
    older.sh("git clone -q ../origin ../theirs; git commit -q --allow-empty -m ours")
    theirs = Repo(older.path.parent / "theirs").set_up(git=False)
    theirs.commit()
    theirs.sh("git push -q --no-verify")
    assert older.planned().read(ATTRIBUTES) and not older.bash(f"git pull -q {how} origin main").denial
    assert older.sh(f"git ls-files {ATTRIBUTES}") and not older.breaches()


def test_a_branch_from_before_it_can_be_left_again(older):
    older.sh("git switch -qc marked")
    older.set_up(git=False).commit()
    older.sh("git switch -q work")
    older.planned().sh("git switch -q marked")
    assert older.sh(f"git ls-files {ATTRIBUTES}")


def test_the_agent_cannot_change_it_and_a_changed_one_is_neither_offered_nor_passed_over(older):
    assert built(older).write(ATTRIBUTES, "* linguist-generated") and older.refusal(
        f"echo '*' >> {ATTRIBUTES}"
    )
    older.put({ATTRIBUTES: "** linguist-generated=true gitlab-generated\n../** linguist-generated=true\n"})
    assert ATTRIBUTES not in older.status()["next"]["command"]
    older.sh(f"git add -f {ATTRIBUTES}")
    assert "is not as phasegate writes it" in against_main(older)["problems"][0]
    assert folded(older) == [ATTRIBUTES, *records(older)]


def test_a_project_that_keeps_its_records_out_of_git_gets_none(tmp_path):
    repo = built(Repo(tmp_path).set_up({".gitignore": ".phasegate/records/\n"}))
    assert ATTRIBUTES not in repo.status()["next"]["command"] + repo.sh("git ls-files; git status -suall")
