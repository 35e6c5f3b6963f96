"""Under `file_modes`, the executable bit, and link or file, are part of what is approved."""

import pytest

from phasegate.hooks.bash import programs
from phasegate.hooks.bash.script import Script
from phasegate.review import markup
from phasegate.review.sheet import prepare_sheet
from tests.support import Repo
from tests.version_2 import SIGNED, VERSION_1, WORKFLOW, adopt, against_main, manifest, project, skip

pytestmark = pytest.mark.slow

PUSH = "git push origin work"


@pytest.fixture
def repo(tmp_path):
    return project(tmp_path)


def built(repo, command, **options):
    repo.planned(**options).sh(command)
    return repo.through("build", **options)


@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("src/app.py", "ln -sf other src/app.py"),
        ("src/list.md", "chmod +x src/list.md"),
    ],
)
def test_a_change_of_mode_after_the_approval_goes_nowhere(repo, path, change):
    built(repo, f"printf other > {path}").sh(change)
    assert repo.status()["checkpoints"]["build"]["stale"] and repo.refusal("git commit -am x")
    assert not against_main(repo)["verified"] and path in repo.refusal(PUSH)
    assert repo.verify()["verified"]


def test_a_change_of_mode_in_the_committing_command_is_foreseen(repo):
    built(repo, "echo 2 > src/app.py")
    for command in ("chmod +x", "git add --chmod=+x", "git add src; git update-index --chmod=+x"):
        assert repo.refusal(f"{command} src/app.py && git commit -{'a' * command.startswith('c')}m x")
    assert not repo.refusal("chmod 644 src/app.py && git commit -am x")


def test_a_change_of_mode_alone_is_listed_shown_and_pushed(repo):
    repo.planned().sh("chmod +x src/app.py src/list.md; chmod -x src/run.sh; ln -s app.py src/link")
    repo.do("start build", "submit build")
    assert [blob[:-40] for blob in manifest(repo).values()] == ["100755:", "120000:", "100755:", ""]
    sheet = prepare_sheet(repo.project, "build", "r")
    assert "Now executable. Its bytes are the same." in markup.file_html(sheet.diff("src/app.py"), True)
    shown = repo.cli("approve", typed="y\n").stdout
    assert "src/run.sh  +0 -0  no longer executable" in shown and "src/link  +1 -0  a link" in shown
    repo.sh("sed -i 's/\\[ /[x/' src/list.md")
    assert not repo.refusal("git commit -am ticked")
    repo.sh("sed -i 's/\\[x/[ /' src/list.md")
    assert against_main(repo)["verified"] and not repo.refusal(PUSH)
    assert repo.status()["session"] is None and repo.verify()["verified"]


def test_the_match_cache_sees_the_mode(repo):
    assert repo.planned().write("src/a.py") is None
    assert list(repo.path.glob(".phasegate/cache/holds-*"))
    repo.sh("chmod +x PLAN.md")
    assert repo.write("src/a.py")
    repo.sh("chmod -x PLAN.md")
    assert repo.write("src/a.py") is None


def test_where_git_distrusts_the_file_system_the_index_has_the_modes(repo):
    repo.sh("ln -s app.py src/link; git add -A; git commit -qm link; git push -q origin work:main")
    repo.sh("git config core.fileMode false; git config core.symlinks false")
    assert not repo.refusal("chmod +x src/app.py")
    repo.sh("chmod +x src/app.py; chmod -x src/run.sh; rm src/link; printf app.py > src/link")
    built(repo, "echo 2 >> src/run.sh; git update-index --chmod=+x src/list.md; git add PLAN.md")
    assert {path: blob[:7] for path, blob in manifest(repo).items()} == dict.fromkeys(
        ["src/list.md", "src/run.sh"], "100755:"
    )
    assert repo.write("src/app.py", "x = 1\n") is None
    repo.sh("git update-index --chmod=+x PLAN.md")
    assert repo.write("src/app.py") and against_main(repo)["verified"]


def test_chmod_behind_a_shut_gate_is_refused_only_where_it_changes_what_git_keeps(repo):
    for command in ("chmod +x src/app.py", "chmod -x src/run.sh", "chmod -R 755 src", "chmod $M src/app.py"):
        assert "BLOCKED" in repo.refusal(command)
    assert not repo.refusal("chmod +x src/run.sh; chmod -R go-w,u+rwX src; chmod 600 src/app.py")


@pytest.mark.parametrize(
    ("mode", "flips"),
    [("u+x", True), ("a=rx", True), ("0744", True), ("g+x", False), ("+x,u-x", False), ("+X", False)],
)
def test_a_mode_is_read_as_chmod_reads_it(tmp_path, mode, flips):
    folder = Repo(tmp_path)
    folder.put({"a": ""})
    assert bool(programs.chmod_changes(Script(f"chmod {mode} a", str(tmp_path)).direct[0])) == flips
    assert bool(folder.sh(f"chmod {mode} a; find a -perm -u+x")) == flips


@pytest.mark.parametrize(
    ("earlier", "command"),
    [
        ("true", "chmod +x $(ls src/*.py)"),
        ("echo 2 > src/run.sh", "echo 'chmod -x src/run.sh' | sh"),
        ("echo 2 > src/run.sh", "echo 'rm src/run.sh' | sh"),
    ],
)
def test_an_unforeseen_change_of_mode_is_a_breach_that_can_be_put_back(repo, earlier, command):
    repo.sh(earlier)
    before = repo.do("begin t").sh("git diff")
    repo.put({"script": command})
    repo.bash(command if command.startswith("chmod") else "sh script")
    assert len(repo.breaches()) == 1
    assert repo.human("undo")["ok"]
    assert repo.breaches() == [] and repo.sh("git diff") == before and repo.verify()["verified"]


def test_a_signed_quick_is_of_the_mode(tmp_path, keys):
    key, public = keys("reviewer")
    repo = project(tmp_path, WORKFLOW + SIGNED % public)
    repo.sh("chmod +x src/app.py")
    assert "+0 -0  now executable" in repo.human("quick", reason="r", key=key)["message"]
    assert against_main(repo)["verified"] and not repo.refusal(PUSH)
    repo.sh("chmod -x src/run.sh")
    assert [each["approved"] for each in against_main(repo)["files"]] == ["quick", None]


def test_without_the_key_modes_count_for_nothing(tmp_path):
    repo = project(tmp_path, VERSION_1)
    assert not repo.refusal("chmod +x src/app.py")
    built(repo, "echo 2 > src/run.sh").sh("chmod -x src/run.sh; chmod +x src/app.py")
    assert against_main(repo)["verified"] and not repo.refusal(PUSH)
    assert "100755" not in str(repo.events())


def test_version_1_may_have_the_key(tmp_path):
    repo = built(project(tmp_path, VERSION_1 + "file_modes: true\n"), "chmod +x src/app.py")
    assert list(manifest(repo)) == ["src/app.py"] and against_main(repo)["verified"]


def test_an_approval_from_before_the_key_covers_the_content_and_no_change_of_mode(tmp_path):
    repo = built(project(tmp_path, VERSION_1), "echo 2 > src/run.sh")
    repo.commit()
    assert repo.status()["session"] is None
    repo.sh("git switch -q main")
    adopt(repo, WORKFLOW).sh("git commit -qam up; git push -q; git switch -q work; git rebase -q main")
    assert repo.project.state()["file_modes"]
    assert against_main(repo)["verified"] and not repo.refusal(PUSH)
    repo.sh("chmod -x src/run.sh")
    assert not against_main(repo)["verified"] and repo.refusal(PUSH)
    assert against_main(repo.do("quick"))["verified"] and not repo.refusal(PUSH)
    assert repo.verify()["verified"]


def test_a_skipped_plan_goes_stale_with_a_change_of_mode(repo):
    repo.put({"PLAN.md": "old"})
    repo.commit()
    skip(repo.do("begin t")).sh("chmod +x PLAN.md")
    assert repo.write("src/a.py")
