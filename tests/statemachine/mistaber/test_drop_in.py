"""The original hooks' messages, keys and manual tests; drop-in mode; the session file."""

import json
import shutil
import sys

import pytest
import yaml

from tests.support import SEIF, SESSION_FILE, SOURCE, Repo

ALLOWED = {"continue": True, "message": "Phase gate: corpus-prep approved, write allowed"}
SILENT = {"continue": True, "message": ""}
BASE = "mistaber/ontology/corpus/yd_87/base.lp"


class Original(Repo):
    """A project with the two scripts copied by themselves over the originals."""

    def script(self, name, text="", argv=(), env=None):
        path = self.path.parent / f"{name}.py"
        shutil.copy(SOURCE / f"hooks/scripts/{name}.py", path)
        return self.hook(text, env, [sys.executable, "-S", path, *argv])

    def gate(self, path=SEIF):
        return self.script("phase-gate", json.dumps({"file_path": path})).json

    def handle(self, text):
        reply = self.script("validation-handler", text).json
        assert reply.keys() == {"continue", "message"} and reply["continue"]
        return reply["message"]

    def session(self, status="approved", name="corpus-prep"):
        self.put({SESSION_FILE: f"checkpoints:\n  {name}:\n    status: {status}\n"})
        return self

    def shown(self, name):
        return yaml.safe_load(self.read(SESSION_FILE))["checkpoints"][name]

    def edit(self, name, status):
        """As a skill's script does it, which drops comments."""
        content = yaml.safe_load(self.read(SESSION_FILE))
        content["checkpoints"][name]["status"] = status
        self.put({SESSION_FILE: yaml.safe_dump(content)})


@pytest.fixture
def project(tmp_path):
    return Original(tmp_path / "project")


@pytest.fixture
def initialised(project):
    return project.set_up(preset="mistaber")


def test_no_session_blocks_in_the_original_words(project):
    assert project.gate(BASE) == {
        "continue": False,
        "message": f"BLOCKED: No Active Encoding Session\n\nCannot write to ontology file: {BASE}\n\n"
        "You must start an encoding session first:\n1. Invoke the corpus-prep skill\n2. Complete corpus "
        'preparation\n3. Get human approval at checkpoint\n\nStart with: "Prepare corpus for YD {siman}:{seif}"',
    }
    assert list(project.path.iterdir()) == []


@pytest.mark.parametrize("status", ["pending_review", "not_started", "in_progress"])
def test_an_unapproved_checkpoint_blocks_in_the_original_words(project, status):
    assert project.session(status).gate() == {
        "continue": False,
        "message": f"BLOCKED: Checkpoint Not Approved\n\nCannot write to: {SEIF}\n\nRequired checkpoint: "
        f"corpus-prep\nCurrent status: {status}\n\nThe encoding workflow requires human approval at each "
        "checkpoint.\nComplete the corpus-prep phase and get approval before proceeding.",
    }


@pytest.mark.parametrize(
    "path",
    [
        "test.py",
        "mistaber/ontology/worlds/mechaber.lp",
        "tests/test_data/example.lp",
        "mistaber/ontology/corpus/manifest.yaml",
        "mistaber/ontology/corpus/yd_87/other.lp",
        "ontology-corpus/seif_1.lp",
    ],
)
def test_other_files_are_allowed(project, path):
    assert project.gate(path) == SILENT


def test_the_manual_test_can_be_run_over_and_over(project):
    for _ in range(2):
        project.sh(f"rm -f {SESSION_FILE}")
        assert "No Active Encoding Session" in project.gate()["message"]
        assert not (project.path / ".phasegate").exists() or project.status()["session"] is None
        assert project.session().gate() == ALLOWED
    assert len(project.events("session.begun")) == 2 and project.verify()["verified"]


def test_input_may_come_in_argv_or_loosely_written_or_as_a_real_payload(project):
    project.session()
    assert project.script("phase-gate", argv=[json.dumps({"file_path": SEIF})]).json == ALLOWED
    assert project.script("phase-gate", json.dumps({"file_path": SEIF}), argv=[""]).json == ALLOWED
    assert project.script("phase-gate", f"file_path: {SEIF}").json == ALLOWED
    assert project.script("phase-gate", "{}").json == SILENT
    assert not project.script("phase-gate", "nonsense").json["continue"]
    project.session("in_progress")
    payload = json.dumps(project.payload("PreToolUse", "Write", {"file_path": SEIF}))
    assert project.script("phase-gate", payload).denial.startswith("BLOCKED: Checkpoint Not Approved")


@pytest.mark.parametrize(
    ("text", "message", "keys"),
    [
        (
            "========= 10 passed, 2 skipped in 1.23s =========",
            "Tests Passed\n   Passed: 10\n   Skipped: 2",
            {
                "status": "tests_passed",
                "test_results": {"passed": 10, "failed": 0, "skipped": 2, "errors": 0},
            },
        ),
        (
            "10 passed, 2 failed in 1.23s\n",
            "Tests Failed\n   Passed: 10\n   Failed: 2\n   Errors: 0",
            {
                "status": "tests_failed",
                "test_results": {"passed": 10, "failed": 2, "skipped": 0, "errors": 0},
            },
        ),
        (
            "25 passed, 0 failed",
            "Tests Passed\n   Passed: 25\n   Skipped: 0",
            {
                "status": "tests_passed",
                "test_results": {"passed": 25, "failed": 0, "skipped": 0, "errors": 0},
            },
        ),
        *[
            (
                text,
                "Compilation successful (SAT)",
                {"status": "not_started", "compile_results": {"success": True, "status": "sat"}},
            )
            for text in (
                "SATISFIABLE\\nModels: 1",
                "Answer: 1\nerror(syntax)\nSATISFIABLE\n\nModels       : 1",
            )
        ],
        *[
            (
                text,
                f"Compilation failed: {kind}",
                {"status": "compile_failed", "compile_results": {"success": False, "error_type": kind}},
            )
            for kind, text in {
                "syntax": "a.lp:1: error: syntax error",
                "unsat": "UNSATISFIABLE",
                "grounding": "grounding stopped because of errors",
            }.items()
        ],
    ],
)
def test_results_get_the_original_message_and_keys(project, text, message, keys):
    assert project.session().handle(text) == message
    shown = project.shown("validate")
    assert shown.pop("last_test_run" if "test_results" in keys else "last_compile").startswith("20")
    assert shown == keys


def test_without_a_session_results_are_only_shown(project):
    assert project.handle("ls -la completed") == project.handle("SATURDAY.md") == ""
    reply = project.script("validation-handler", argv=["25 passed, 0 failed"], env={"MISTABER_DEBUG": "1"})
    assert reply.json["message"] == "Test Results: 25 passed, 0 failed" and reply.stderr
    assert list(project.path.iterdir()) == []


def test_bare_text_satisfies_no_guard_and_overwrites_no_approval(initialised):
    initialised.do("begin t").through("corpus-prep", "hll-encode").do("start validate").handle("9 passed")
    assert initialised.ask("submit", "validate")["why"] == "evidence"
    initialised.do("override validate").handle("9 passed")
    assert initialised.shown("validate")["status"] == "approved"
    initialised.handle("1 failed")
    assert initialised.shown("validate")["status"] == "tests_failed"
    assert initialised.checkpoint("validate")["status"] == "approved"


def test_other_peoples_keys_are_kept_as_they_were_spelled(project):
    kept = [
        "# notes",
        "target_seif: 87:3",
        "source: שולחן ערוך",
        "approved_by: human",
        "timestamp: 2026-01-25T10:30:00Z",
    ]
    project.put(
        {
            SESSION_FILE: "{}\n{}\n{}\ncheckpoints:\n  corpus-prep:\n    status: approved\n    {}\n    {}\n".format(
                *kept
            )
        }
    )
    project.handle("3 passed")
    assert all(line in project.read(SESSION_FILE) for line in kept)
    assert project.status()["session"]["target"] == "87:3"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("status", ["approved", "Approved", "'APPROVED '"])
def test_a_session_file_as_people_save_it(project, encoding, status):
    project.put(
        {SESSION_FILE: f"checkpoints:\r\n  corpus-prep:\r\n    status: {status}\r\n".encode(encoding)}
    )
    assert project.gate() == ALLOWED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("a: [", "not valid YAML"),
        ("checkpoints: {corpus-prep: {status: aproved}}", "Did you mean 'approved'"),
    ],
)
def test_a_broken_session_file_blocks_with_its_cause_and_is_left_alone(project, text, cause):
    project.session().gate()
    project.put({SESSION_FILE: text})
    assert cause in project.gate()["message"] and project.gate("test.py") == SILENT
    assert project.read(SESSION_FILE) == text


def test_a_stale_checkpoint_shows_as_in_progress_and_is_no_edit(project):
    project.put({".mistaber-artifacts/corpus-1": "a"})
    project.session().gate()
    project.put({".mistaber-artifacts/corpus-1": "b"})
    assert "corpus-1" in project.gate()["message"] and project.shown("corpus-prep")["status"] == "in_progress"
    project.edit("review", "not_started")
    project.put({".mistaber-artifacts/corpus-1": "a"})
    assert project.gate() == ALLOWED and project.shown("corpus-prep")["status"] == "approved"


def test_a_file_written_anew_after_its_session_ended_begins_the_next(project):
    project.session().do("abandon")
    assert "No Active" in project.gate()["message"]
    assert project.session().gate() == ALLOWED


def test_after_init_an_edit_is_a_request_and_approved_is_refused(initialised):
    initialised.session("pending_review")
    assert initialised.checkpoint("corpus-prep")["status"] == "pending_review"
    initialised.edit("corpus-prep", "approved")
    reply = initialised.hook(
        initialised.after(initialised.payload("", "Edit", {"file_path": SESSION_FILE}), "")
    )
    assert "phasegate approve corpus-prep" in reply.context
    assert (
        not initialised.gate()["continue"] and initialised.shown("corpus-prep")["status"] == "pending_review"
    )
    initialised.do("approve corpus-prep").edit("corpus-prep", "in_progress")
    assert initialised.checkpoint("corpus-prep")["status"] == "in_progress"
    initialised.sh(f"rm {SESSION_FILE}")
    assert initialised.status()["session"] is None and initialised.sh("git check-ignore " + SESSION_FILE)


def test_init_keeps_what_drop_in_mode_imported_and_ends_it_for_good(project):
    project.session().set_up()
    assert project.gate() == ALLOWED
    project.do("reopen corpus-prep").sh("rm phasegate.yaml .phasegate/initialised")
    assert not project.session().gate()["continue"]
    assert project.verify()["verified"]


def test_a_search_and_replace_is_an_edit_like_any_other(project):
    project.session().gate()
    project.sh(f"sed -i s/approved/in_progress/ {SESSION_FILE}")
    assert not project.gate()["continue"]


def test_comments_stay_where_they_were(project):
    text = (
        "title: 'a # b'\ncheckpoints:\n  # the first\n  corpus-prep:\n    status: approved  # Manually set\n"
    )
    project.put({SESSION_FILE: text + "# the end\n"})
    project.handle("1 passed")
    project.handle("1 failed")
    assert text in project.read(SESSION_FILE) and project.read(SESSION_FILE).endswith("\n# the end\n")


def test_a_copy_of_an_ended_sessions_file_opens_nothing(project, tmp_path):
    project.session().do("abandon")
    clone = Original(tmp_path / "clone")
    clone.put({SESSION_FILE: project.read(SESSION_FILE)})
    assert not clone.gate()["continue"]
