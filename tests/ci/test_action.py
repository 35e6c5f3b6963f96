"""The composite action's own steps, on clones such as actions/checkout makes."""

import re
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.ci.forge import Forge, manuals_job, shell
from tests.support import SOURCE, Repo

pytestmark = pytest.mark.slow

ACTION = yaml.safe_load((SOURCE / "action.yml").read_text())
INSTALL, VERIFY = ACTION["runs"]["steps"]
QUEUE = "refs/heads/gh-readonly-queue/main/pr-7-0123abc"


def step(which, workspace, temp, context, action=SOURCE):
    assert which["shell"] == "bash" and "${{" not in which["run"]
    env = {
        name: context.get(re.fullmatch(r"\${{ (\S+) }}", text)[1], "") for name, text in which["env"].items()
    }
    env |= {"GITHUB_WORKSPACE": workspace, "GITHUB_ACTION_PATH": action, "RUNNER_TEMP": temp}
    env |= {"GITHUB_STEP_SUMMARY": workspace.parent / "summary", "PYTHONPATH": f".:{workspace}"}
    return shell(which["run"], workspace, {name: str(value) for name, value in env.items()})


@pytest.fixture(scope="module")
def verify(tmp_path_factory):
    """Installs once, beside a branch that is full of impostors, and gives a way to run the second step."""
    forge, temp = Forge(tmp_path_factory.mktemp("install")).with_impostors(), tmp_path_factory.mktemp("temp")
    done = step(INSTALL, forge.checked_out(forge.head).path, temp, {"inputs.python": sys.executable})
    assert done.returncode == 0 and not (forge.folder / "imported").exists(), done.stdout

    def run(clone, event, fields):
        context = {f"github.event.{event}.{name}": value for name, value in fields.items()}
        return step(VERIFY, clone.path, temp, context)

    return run


def pull_request(verify, forge, commit=None, **options):
    commit = commit or forge.merged("refs/pull/7/merge")
    clone = forge.checked_out(commit, **options)
    done = verify(clone, "pull_request", {"base.ref": "main", "head.sha": forge.head})
    assert clone.sh("git rev-parse HEAD; git status --porcelain") == commit
    return done


def merge_group(verify, forge, **options):
    base, commit = forge.server.sh("git rev-parse HEAD"), forge.merged(QUEUE, **options)
    fields = {"base_sha": base, "head_sha": commit, "head_ref": QUEUE}
    return verify(forge.checked_out(commit), "merge_group", fields)


@pytest.mark.parametrize("depth", ["--depth=1", ""])
def test_an_approved_branch_passes_from_a_trial_merge(verify, forge, depth):
    done = pull_request(verify, forge.propose(approved=True), depth=depth)
    assert done.returncode == 0, done.stdout
    assert "Verified 1 gated change" in (forge.folder / "summary").read_text()


def test_an_unapproved_one_fails_whatever_modules_it_brings(verify, forge):
    done = pull_request(verify, forge.with_impostors())
    assert done.returncode == 1 and not (forge.folder / "imported").exists(), done.stdout
    assert "phasegate quick src/app.py -m WHY" in (forge.folder / "summary").read_text()
    first, *_, last = done.stdout.splitlines()
    assert re.fullmatch("::[0-9a-f]{32}::", last) and first == f"::stop-commands{last[:-2]}"


@pytest.mark.parametrize("approved", [True, False])
def test_a_checkout_of_the_base_serves_as_under_pull_request_target(verify, forge, approved):
    done = pull_request(verify, forge.propose(approved), forge.server.sh("git rev-parse HEAD"))
    assert done.returncode == (not approved) and "src/app.py" in done.stdout


def test_a_shallow_submodule_gets_the_history_that_shows_its_files_approved(verify, forge, monkeypatch):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    library = Repo(forge.folder / "library")
    library.sh("git init -q; echo 1 > x.py; git add -A; git commit -qm first")
    forge.author.sh(f"git pull -q origin main; git submodule add -q file://{library.path} src/lib")
    forge.author.sh("git commit -qm library; git push -q --no-verify origin HEAD:main; echo 2 > src/lib/x.py")
    forge.author.do("quick").sh(
        "cd src/lib; git commit -qam second; git push -q --no-verify origin HEAD:next"
    )
    forge.author.commit()
    head = forge.author.sh("git push -q --no-verify origin HEAD:refs/pull/7/head; git rev-parse HEAD")
    clone = forge.checked_out(head)
    library.sh("git commit -q --allow-empty -m later")
    clone.sh("git submodule update -q --init --depth=1")
    done = verify(clone, "pull_request", {"base.ref": "main", "head.sha": head})
    assert done.returncode == 0 and "src/lib/x.py" in done.stdout, done.stdout


def test_a_tag_cannot_stand_in_for_the_base(verify, forge):
    clone = forge.propose(approved=False).checked_out(forge.head)
    clone.sh("git tag origin/main; git tag main")
    assert verify(clone, "pull_request", {"base.ref": "main", "head.sha": forge.head}).returncode == 1


@pytest.mark.parametrize("approved", [True, False])
@pytest.mark.parametrize("how", [{}, {"how": "merge -q --squash", "then": "git commit -qm squashed"}])
def test_the_queue_gives_the_pull_requests_verdict(verify, forge, approved, how):
    forge.server.sh("echo ahead > src/ahead.py; git add src; git commit -qm 'ahead in the queue'")
    done = merge_group(verify, forge.propose(approved), **how)
    assert done.returncode == (not approved) and "src/app.py" in done.stdout and "ahead" not in done.stdout


def test_a_queue_commit_that_holds_more_than_the_pull_request_is_judged_itself(verify, forge):
    more = "echo more > src/more.py; git add src; git commit -qm more"
    done = merge_group(verify, forge.propose(approved=True), then=more)
    assert done.returncode == 1 and "✗ src/more.py" in done.stdout


def test_a_job_that_is_set_up_wrongly_fails_and_says_how(verify, forge):
    clone = forge.propose(approved=True).checked_out(forge.head)
    outcomes = {
        "on pull_request": verify(clone, "push", {}),
        "actions/checkout": verify(Repo(forge.folder / "empty"), "pull_request", {"head.sha": forge.head}),
        "lies in the checkout": step(INSTALL, clone.path, forge.folder, {}, action=clone.path / "src"),
    }
    assert all(done.returncode == 2 and said in done.stdout for said, done in outcomes.items())


def test_actionlint_passes_the_manuals_job_and_the_actions_steps(need, tmp_path):
    """It reads only an action's inputs and outputs, so the steps are put before it as a workflow's."""
    actionlint, shellcheck = (
        need(n, SOURCE / ".tools/actionlint/bin" / n) for n in ("actionlint", "shellcheck")
    )
    inputs = {name: {**each, "type": "string"} for name, each in ACTION["inputs"].items()}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    repo = Repo(tmp_path)
    repo.put(
        {
            ".github/workflows/manual.yml": manuals_job("jobs").replace("OWNER/phasegate@COMMIT", "./"),
            ".github/workflows/systems.yml": (SOURCE / ".github/workflows/systems.yml").read_text(),
            ".github/workflows/steps.yml": yaml.dump(
                {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"a": job}}
            ),
        }
    )
    shutil.copy(SOURCE / "action.yml", tmp_path)
    repo.sh("git init -q")
    done = subprocess.run(
        [actionlint, "-shellcheck", shellcheck], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
