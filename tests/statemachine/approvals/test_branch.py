"""`verify --base` under the keys of version 2. The base's workflow decides, never the branch's."""

import pytest

from phasegate.statemachine.asking import ask
from tests.version_2 import VERSION_1, WORKFLOW, adopt, against_main, project, skip

pytestmark = pytest.mark.slow

WATCH = WORKFLOW + "mode: watch\n"


def under_its_own(repo, workflow):
    """The log goes by this workflow, while the branch leaves the file as the base has it."""
    adopt(repo, workflow).sh("git restore phasegate.yaml")
    return repo


def small_change(repo):
    skip(repo.do("begin t")).sh("echo 2 > src/app.py; rm src/run.sh")
    return repo.through("build")


def test_a_skip_is_reported_as_one(tmp_path):
    repo = small_change(project(tmp_path))
    assert [(each["approved"], each["skipped"]) for each in against_main(repo)["files"]] == [
        ("build", ["plan"])
    ] * 2
    assert "approved at build, with plan skipped" in repo.cli("verify", "--base", "origin/main").stdout
    page = repo.cli("report").stdout
    assert "1 skip" in page and "Skipped by" in page and ">small<" in page and "1 override" not in page
    repo.sh("rm src/list.md")
    assert [each["path"] for each in against_main(repo)["files"] if not each["approved"]] == ["src/list.md"]


@pytest.mark.parametrize("base", [WORKFLOW.replace(", skip: human", ""), WORKFLOW + "approvals: [chat]\n"])
def test_a_skip_needs_the_bases_leave_and_channel(tmp_path, base):
    repo = skip(under_its_own(project(tmp_path, base), WORKFLOW).do("begin t"))
    repo.put({"src/app.py": "2"})
    answered(repo.do("start build", "submit build"), "build", "chat")
    result = against_main(repo)
    assert not result["verified"] and not result["problems"]


def test_a_skip_grants_no_file(tmp_path):
    repo = project(tmp_path, WORKFLOW.replace("build: {", "build: {skip: human, ")).planned()
    repo.put({"src/app.py": "2"})
    assert not against_main(skip(repo, "build"))["verified"] and repo.refusal("git push origin work")


def answered(repo, name, channel):
    actor = {"kind": "human", "name": "r", "channel": channel}
    assert not ask(repo.project, {"action": "approve", "checkpoint": name, "actor": actor}).refusal
    return repo


@pytest.mark.parametrize(
    ("base", "passes"),
    [
        (WORKFLOW, True),
        (WORKFLOW + "approvals: [terminal]\n", False),
        (WORKFLOW.replace("plan_mode: plan\n", ""), False),
    ],
)
def test_the_dialog_counts_only_for_the_bases_plan(tmp_path, base, passes):
    repo = under_its_own(project(tmp_path, base), WORKFLOW)
    repo.do("begin t", "start plan").put({"PLAN.md": "plan"})
    answered(repo.do("submit plan"), "plan", "dialog").put({"src/app.py": "2"})
    result = against_main(repo.through("build"))
    assert result["verified"] == passes and not result["problems"]


def test_the_dialog_grants_no_file_but_the_plan(tmp_path):
    repo = project(tmp_path, WORKFLOW.replace("gates: [", "gates: [{push: /*.md, needs: plan}, "))
    repo.do("begin t", "start plan").put({"PLAN.md": "plan", "README.md": "unseen"})
    answered(repo.do("submit plan"), "plan", "dialog")
    assert [each["approved"] for each in against_main(repo)["files"]] == ["plan", None]


def test_a_base_that_watches_reports_and_passes(tmp_path):
    repo = project(tmp_path, WATCH)
    repo.put({"src/app.py": "2", ".phasegate/records/forged.jsonl": "{}\n"})
    repo.commit()
    done = repo.cli("verify", "--base", "origin/main")
    assert done.returncode == 0 and "watch mode is on. 1 change would have been refused" in done.stdout
    assert "no valid record" in done.stdout and "Verified" not in done.stdout


def test_a_branch_that_watches_gains_nothing(tmp_path):
    repo = adopt(project(tmp_path), WATCH)
    repo.put({"src/app.py": "2"})
    result = against_main(repo)
    assert not result["verified"] and [each["approved"] for each in result["files"]] == [None, None]


def test_the_upgrade_passes_by_a_quick_and_the_old_base_ignores_modes(tmp_path):
    repo = adopt(project(tmp_path, VERSION_1), WORKFLOW)
    assert not against_main(repo)["verified"]
    repo.do("quick").planned().sh("echo 2 > src/run.sh")
    repo.through("build").sh("chmod +x src/app.py")
    assert [(each["path"], each["approved"]) for each in against_main(repo)["files"]] == [
        ("src/run.sh", "build"),
        ("phasegate.yaml", "quick"),
    ]


def test_a_branch_that_switches_modes_off_gains_nothing(tmp_path):
    repo = under_its_own(project(tmp_path), WORKFLOW + "file_modes: false\n").planned()
    repo.sh("echo 2 | tee src/app.py src/run.sh; chmod +x src/app.py; chmod -x src/run.sh")
    files = against_main(repo.through("build"))["files"]
    assert [(each["mode"], each["approved"]) for each in files] == [
        ("now executable", None),
        ("no longer executable", None),
    ]
