import json
import shutil
import sqlite3
import subprocess

import pytest

import phasegate
from phasegate.events.event import digest
from tests.support import DATA, Repo, resealed

pytestmark = pytest.mark.long

SIGNED = """
version: 1
checkpoints: {plan: {covers: /PLAN.md}, build: {}}
gates: [{write: /src/, needs: plan}, {push: /src/, needs: build}]
approvals: [signed]
approvers: [{name: reviewer@example.org, key: "%s"}]
"""


@pytest.fixture
def key(keys):
    return keys("reviewer")


@pytest.fixture
def signed(tmp_path, key):
    repo = Repo(tmp_path / "project").set_up({"src/a.py": "1", "src/b.py": "1"}, workflow=SIGNED % key[1])
    repo.sh(f"git config user.signingkey {key[0]}")
    return repo


@pytest.fixture
def worked(signed):
    signed.do("begin first").write("src/a.py")
    signed.do("start plan", "submit plan", "reject plan", "submit plan", "approve plan").write("src/a.py")
    return signed.do("start build", "reopen plan", "submit plan", "approve plan")


def verified(tmp_path, text, **options):
    (tmp_path / "export").write_bytes(text if isinstance(text, bytes) else text.encode())
    return phasegate.verify(tmp_path / "export", root=tmp_path, **options)


def test_an_export_verifies_anywhere_however_it_was_saved(worked, tmp_path):
    text, head = worked.cli("export").stdout, worked.status()["head"]
    lines = text.splitlines()
    assert json.loads(lines[1])["prev"] == digest(lines[0])
    for saved in (text, "\ufeff" + text.replace("\n", "\r\n"), text.rstrip(), text + "\n"):
        assert verified(tmp_path, saved, head=head["hash"])["signed"] == 2
    assert "UTF-16" in verified(tmp_path, text.encode("utf-16"))["error"]["why"]
    assert not verified(tmp_path, resealed(worked.events()[:-1]), head=head["hash"])["verified"]
    assert "Not established" in worked.cli("verify").stdout
    assert (
        not verified(tmp_path, "")["verified"]
        and "limit" in verified(tmp_path, "x" * (33 * 2**20))["error"]["why"]
    )


def test_each_edit_deletion_duplication_swap_and_cut_fails(repo, tmp_path):
    lines = repo.planned().cli("export").stdout.splitlines(keepends=True)
    for at, line in enumerate(lines):
        before, after = lines[:at], lines[at + 1 :]
        edits = [line[:n] + chr(ord(line[n]) ^ 1) + line[n + 1 :] for n in range(0, len(line) - 1, 7)]
        variants = [[*before, edit, *after] for edit in [*edits, "", line * 2, f" {line}", f"\n{line}"]]
        variants += [
            before,
            [*before, line[:-9]],
            after,
            *([[*before, after[0], line, *after[1:]]] if after else []),
        ]
        assert not any(verified(tmp_path, "".join(each))["verified"] for each in variants), at


def nth(events, kind, number=0):
    return [event for event in events if event["type"] == kind][number]


def by_an_agent(events):
    event = nth(events, "checkpoint.approved")
    event["actor"] = {"kind": "agent", "name": "a", "channel": "shell"}
    del event["data"]["signature"]
    return event, "Only a human"


def unsigned(events):
    event = nth(events, "checkpoint.approved")
    del event["data"]["signature"]
    return event, "no good signature"


def skipping_a_checkpoint(events):
    event = nth(events, "checkpoint.started")
    event["data"]["checkpoint"] = "build"
    return event, "plan is not_started"


def lying_about_its_destination(events):
    event = nth(events, "checkpoint.started")
    event["data"]["to"] = "approved"
    return event, "`to`"


def allowed_while_shut(events):
    event = nth(events, "gate.denied")
    event["type"], event["data"]["why"] = "gate.allowed", "approved"
    return event, "is denied"


def moved_signature(events):
    event = nth(events, "checkpoint.approved", 1)
    event["data"]["signature"] = nth(events, "checkpoint.approved")["data"]["signature"]
    return event, "no good signature"


def without_its_reset(events):
    events.remove(event := nth(events, "checkpoint.reset"))
    return event, "reset"


def beginning_with_another_workflow(events):
    event = nth(events, "session.begun")
    event["data"]["workflow"]["gates"] = []
    return event, "disagrees"


def imported_after_init(events):
    event = nth(events, "checkpoint.submitted")
    event["type"], event["data"]["to"] = "checkpoint.imported", "approved"
    return event, "no `import`"


@pytest.mark.parametrize(
    "forge",
    [
        by_an_agent,
        unsigned,
        skipping_a_checkpoint,
        lying_about_its_destination,
        allowed_while_shut,
        moved_signature,
        without_its_reset,
        beginning_with_another_workflow,
        imported_after_init,
    ],
)
def test_a_forger_who_rebuilds_the_hashes_is_caught_at_the_illegal_step(worked, tmp_path, forge):
    events = worked.events()
    assert verified(tmp_path, resealed(events))["verified"]
    event, why = forge(events)
    error = verified(tmp_path, resealed(events))["error"]
    assert error["seq"] == event["seq"] and why in error["why"]


def test_a_forged_pass_or_a_dropped_failure_does_not_carry_a_submission(tmp_path):
    repo = Repo(tmp_path / "project").set_up(test="true").planned().do("start build")
    repo.cli("run", "true")
    events = repo.do("submit build").events()
    nth(events, "evidence.recorded")["data"]["verdict"] = "fail"
    assert "tests failed" in verified(tmp_path, resealed(events))["error"]["why"]


def test_rules_from_a_newer_version_are_not_guessed_at(repo, tmp_path):
    with pytest.raises(phasegate.Error, match="Upgrade"):
        verified(tmp_path, resealed([{**event, "rules": 4} for event in repo.planned().events()]))


def test_only_a_listed_key_approves(signed, keys, key):
    signed.do("begin t", "start plan", "submit plan").sh("git config --unset user.signingkey")
    assert signed.human("approve", "plan")["why"] == "channel"
    assert signed.human("approve", "plan", key=keys("stranger")[0])["why"] == "channel"
    assert signed.cli("approve", "--yes", "--key", key[0], env={"CLAUDECODE": "1"}).returncode == 1
    assert signed.cli("approve", "--yes", "--key", key[0]).returncode == 0
    signed.do("reopen plan").put({"src/a.py": "2"})
    signed.do("accept", "quick", "override plan", key=key[0])
    assert signed.verify()["signed"] == 4


@pytest.mark.parametrize("form", ["{0}.pub", "key::{1}"])
def test_a_key_in_ssh_agent_signs(signed, key, need, form):
    signed.do("begin t", "start plan", "submit plan")
    signed.sh(f"git config user.signingkey '{form.format(*key)}'")
    approve = "script -qec 'phasegate approve --yes' /dev/null </dev/null"
    signed.sh(f'{need("ssh-agent")} sh -c "ssh-add -q {key[0]}; rm {key[0]}; {approve}"')
    assert signed.checkpoint("plan")["approval"]["channel"] == "signed"


def test_replay_stops_at_a_seq_or_a_time(worked):
    event = nth(worked.events(), "checkpoint.submitted")
    for at in (event["seq"], str(event["seq"]), event["time"]):
        assert phasegate.replay(at=at, root=worked.path)["checkpoints"]["plan"]["status"] == "pending_review"
    assert phasegate.replay(at="2001-01-01", root=worked.path)["session"] is None
    assert (
        worked.cli("replay", "--at", "999").returncode == worked.cli("replay", "--at", "soon").returncode == 2
    )


def test_log_filters(worked):
    def types(*words):
        return [
            json.loads(line)["type"]
            for line in worked.cli("log", "--format", "json", *words).stdout.splitlines()
        ]

    assert types("--path", "src/a.py") == ["gate.denied", "checkpoint.approved", "gate.allowed"]
    assert types("--checkpoint", "build", "--session", "first") == ["checkpoint.started", "checkpoint.reset"]
    assert types("--type", "gate", "--type", "rejected", "--actor", "human") == ["checkpoint.rejected"]
    assert types("--until", "1d") == [] and len(types("--since", "1h")) == len(worked.events())


def test_log_follows(repo):
    repo.status()
    with subprocess.Popen(
        ["phasegate", "log", "--follow"], cwd=repo.path, stdout=subprocess.PIPE, text=True
    ) as log:
        assert "workflow.adopted" in log.stdout.readline()
        repo.do("begin t")
        assert "session.begun" in log.stdout.readline()
        log.kill()


def test_a_record_replays_alone_and_no_gate_decision_dirties_it(worked, tmp_path):
    (path,) = (worked.path / ".phasegate/records").iterdir()
    assert (
        phasegate.verify(path)["verified"]
        and phasegate.replay(path)["checkpoints"]["plan"]["status"] == "approved"
    )
    worked.commit()
    worked.write("src/a.py")
    assert worked.sh("git status --porcelain") == ""
    worked.do("reopen plan")
    assert phasegate.replay(path)["checkpoints"]["plan"]["status"] == "in_progress"


def test_the_report_puts_overrides_first_and_loads_nothing(worked):
    page = worked.do("override build").cli("report").stdout
    assert page.index("1 override") < page.index("Approved by") and "src/a.py" in page
    assert "src=" not in page and "http" not in page.replace("http-equiv", "")


def test_the_first_format_still_opens_and_verifies(tmp_path):
    frozen = DATA / "format-1"
    expected = json.loads((frozen / "replay.json").read_text())
    for name in ("log.jsonl", "record.jsonl", "quick.jsonl"):
        assert phasegate.verify(frozen / name)["verified"]
    repo = Repo(tmp_path)
    repo.put({".phasegate/events.db": (frozen / "events.db").read_bytes()})
    shutil.copy(frozen / "workflow.yaml", tmp_path / "phasegate.yaml")
    for state in (phasegate.replay(frozen / "log.jsonl"), phasegate.replay(root=tmp_path)):
        assert [each.pop("look_first") for each in state["checkpoints"].values()] == [[], []]
        assert {key: state[key] for key in expected} == expected
    assert repo.verify()["verified"] and not repo.status()["workflow_differs"] and repo.do("abandon")


class TestBranch:
    @pytest.fixture
    def branch(self, signed):
        signed.sh("git switch -qc work")
        signed.planned().put({"src/a.py": "2"})
        return signed

    def passes(self, repo):
        repo.commit()
        repo.sh("rm -rf ../ci; git clone -q . ../ci")
        return phasegate.verify(base="origin/main", root=repo.path.parent / "ci")["verified"]

    @pytest.mark.parametrize(
        "command",
        [
            "true",
            "git reset -q --soft main",
            "git switch -q main; echo 2 > src/b.py; git commit -qam b; git switch -q work; git rebase -q main",
        ],
    )
    def test_an_approved_branch_passes(self, branch, command):
        branch.through("build").commit()
        branch.sh(command)
        assert self.passes(branch)

    @pytest.mark.parametrize(
        "command",
        [
            "echo 3 > src/a.py",
            "rm src/b.py",
            "phasegate reopen build",
            "phasegate reopen plan",
            "phasegate abandon",
            "echo '#' >> phasegate.yaml",
            "sed -i s/task/tusk/ .phasegate/records/*",
        ],
    )
    def test_what_happens_after_the_approval_fails_it(self, branch, command):
        branch.through("build").sh(command)
        assert not self.passes(branch)

    def test_an_earlier_checkpoint_is_not_enough_but_a_quick_is(self, branch):
        branch.sh("echo '#' >> phasegate.yaml")
        assert not self.passes(branch)
        assert self.passes(branch.do("quick"))

    def test_a_branch_cannot_add_its_own_key_or_drop_signatures(self, branch, keys):
        own = keys("own")
        branch.put({"phasegate.yaml": SIGNED % own[1]})
        assert not self.passes(branch.do("adopt").through("build", key=own[0]).do("quick", key=own[0]))
        branch.put({"phasegate.yaml": SIGNED.split("approvals")[0]})
        branch.do("adopt", "quick").sh("git checkout main phasegate.yaml")
        assert not self.passes(branch)

    @pytest.mark.parametrize("command", ["true", "cp .phasegate/records/2* .phasegate/records/copy.jsonl"])
    def test_a_record_that_is_already_merged_approves_nothing_again(self, branch, command):
        branch.through("build").commit()
        branch.sh("git switch -q main; git merge -q work; echo 3 > src/a.py; git commit -qam later")
        branch.sh(f"git switch -qc again; printf 2 > src/a.py; {command}")
        assert not self.passes(branch)

    def test_nor_does_one_that_was_merged_and_then_deleted(self, branch):
        branch.through("build").commit()
        branch.sh(
            "git switch -q main; git merge -q work; echo 3 > src/a.py; git rm -rq .phasegate/records; git commit -qam later"
        )
        branch.sh("git switch -qc again; git checkout work src .phasegate/records")
        assert not self.passes(branch)

    def test_a_lost_record_is_written_again_but_not_a_stashed_one(self, branch):
        branch.through("build").sh("rm -r .phasegate/records; phasegate status")
        branch.sh("git stash -qu; phasegate status; git stash pop -q")
        assert self.passes(branch)

    def test_a_base_with_no_workflow_passes_and_says_so(self, tmp_path):
        repo = Repo(tmp_path)
        repo.sh("git init -q; git commit -q --allow-empty -m a; git switch -qc work")
        done = repo.set_up().cli("verify", "--base", "main")
        assert done.returncode == 0 and "has no workflow" in done.stdout

    def test_a_shallow_clone_gets_a_fetch_command_that_works(self, branch):
        branch.through("build").commit()
        branch.sh(f"git clone -q --depth 1 file://{branch.path} ../shallow")
        shallow = Repo(branch.path.parent / "shallow")
        shallow.sh(shallow.cli("verify", "--base", "origin/main").stderr.split("`")[1])
        assert shallow.cli("verify", "--base", "origin/main").returncode == 0


HARMS = [
    "DELETE FROM {0} WHERE seq = {1}",
    'UPDATE {0} SET line = replace(line, \'"time":"2\', \'"time":"1\') WHERE seq = {1}',
]


@pytest.mark.parametrize("harm", HARMS)
def test_every_check_gives_one_verdict_on_a_log_whose_last_row_is_harmed(repo, harm):
    last = repo.planned().status()["head"]["seq"]
    with sqlite3.connect(repo.path / ".phasegate/events.db") as db:
        db.execute(harm.format("events", last))
    verdict, report = repo.cli("verify", "--json"), repo.cli("report", "--json")
    assert json.loads(report.stdout)["logs"][0]["verification"] == json.loads(verdict.stdout)
    assert json.loads(verdict.stdout)["error"]["seq"] == last
    page, export = repo.cli("report"), repo.cli("export")
    assert "Not verified" in page.stdout and '"seal"' not in export.stdout
    repo.put({"../export": export.stdout})
    others = [repo.cli("report", "-o", "../page"), repo.cli("report", "../export"), repo.cli("doctor")]
    assert {each.returncode for each in (verdict, report, page, export, *others)} == {1}
