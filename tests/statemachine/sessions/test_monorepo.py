"""`skip: untouched`, `dir` and globs of reports, through the hook."""

import os

import pytest

from tests.recipes import project, rebased_on, recipe

pytestmark = pytest.mark.slow

WORKFLOW = recipe("A monorepo")
IN_A_ROW = WORKFLOW.replace("    after: plan\n", "")
MVN = """#!/bin/sh
mkdir -p core/target/surefire-reports
for class in core/*.java; do
    name=$(basename $class .java)
    failure=$(grep -q bad $class && echo '<failure/>')
    echo "<testsuite><testcase classname='$name' name='works'>$failure</testcase></testsuite>" \\
        > core/target/surefire-reports/TEST-$name.xml
done
"""
FILES = {
    "api/core/One.java": "one\n",
    "api/core/Two.java": "two\n",
    "web/app.js": "app\n",
    "README.md": "readme\n",
}
API, WEB = "(cd api && mvn -q test)", "(cd web && npm test)"
PUSH = "git push -q -u origin HEAD"


@pytest.fixture
def mono(tmp_path, monkeypatch):
    """Makes the project. Small scripts stand for the two build tools."""
    (tools := tmp_path / "bin").mkdir()
    for name, text in {"mvn": MVN, "npm": "#!/bin/sh\n! grep -q bad app.js\n"}.items():
        (tools / name).write_text(text)
        (tools / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tools), prepend=os.pathsep)
    return lambda workflow=WORKFLOW: project(tmp_path, FILES, workflow=workflow)


def planned(week):
    week.dialog()
    assert week.standing()[0] == "approved"
    return week


def changes_web(week):
    week.writes("web/app.js", "new\n")
    assert "Tests Passed" in week.runs(WEB).context
    assert "web is waiting" in (notice := week.stops()) and "api" not in notice
    return week


def skipped(week):
    return [name for name, each in week.status()["checkpoints"].items() if each.get("skipped")]


def ships(week):
    week.runs("git add -A && git commit -qm work")
    week.pushes()
    assert week.is_sound()
    return week.in_ci()


@pytest.mark.parametrize("workflow", [WORKFLOW, IN_A_ROW], ids=["side by side", "in a row"])
def test_a_change_to_web_needs_nothing_of_api(mono, workflow):
    week = mono(workflow)
    week.quick = False
    planned(week)
    assert API in week.status()["next"]["implied"] and WEB in week.status()["next"]["implied"]
    assert "waiting" not in week.stops() and skipped(week) == []
    week.writes("web/app.js", "new\n")
    assert "api" not in str(week.status()["next"])
    assert f"Run `{WEB}`" in week.stops()
    changes_web(week)
    assert week.status()["next"]["command"] == "phasegate approve web"
    week.approves()
    assert skipped(week) == ["api"] and "untouched" in week.cli("status").text
    assert "small change" not in str(week.send(week.payload("SessionStart")).json.get("systemMessage"))
    assert [(f["path"], f["approved"]) for f in ships(week)["files"]] == [("web/app.js", "web")]
    assert week.status()["session"] is None
    (event,) = week.events("checkpoint.skipped")
    assert (event["actor"]["kind"], event["data"]["outcome"]) == ("system", "untouched")
    assert week.verify()["verified"]


@pytest.mark.parametrize("workflow", [WORKFLOW, IN_A_ROW], ids=["side by side", "in a row"])
def test_touching_api_later_needs_its_tests_and_its_approval(mono, workflow):
    week = changes_web(planned(mono(workflow)))
    week.approves()
    assert not week.writes("api/core/One.java", "bad\n").denial
    week.runs("git add -A && git commit -qm work")
    assert f"run `{API}`" in week.refusal(PUSH)
    assert "Failed: 1" in week.runs(API).context and "api is not submitted yet" in week.stops()
    week.writes("api/core/One.java", "mended\n")
    week.runs(API)
    week.runs("git add -A && git commit -qm mended")
    push = week.tool("Bash", {"command": PUSH})
    assert push.denial and "api is waiting" in push.json["systemMessage"]
    assert list(week.checkpoint("api")["manifest"]) == ["api/core/One.java"]
    week.approves()
    assert skipped(week) == [] and ships(week)["verified"]


def test_a_change_to_api_that_is_undone_needs_nothing(mono):
    week = planned(mono())
    week.writes("api/core/One.java", "new\n")
    week.writes("web/app.js", "new\n")
    week.runs(f"{API} && {WEB}")
    assert "api is waiting" in week.stops()
    week.types("approve web")
    assert skipped(week) == []
    week.writes("api/core/One.java", "one\n")
    week.stops()
    assert skipped(week) == ["api"] and ships(week)["verified"]


def test_an_approval_is_given_up_only_on_request(mono):
    week = changes_web(planned(mono()))
    week.approves()
    week.writes("api/core/One.java", "new\n")
    week.runs(API)
    week.stops()
    week.approves()
    week.writes("api/core/One.java", "one\n")
    week.stops()
    assert skipped(week) == [] and "phasegate reopen api" in week.status()["next"]["implied"]
    week.do("reopen api")
    assert skipped(week) == ["api"] and ships(week)["verified"]


def test_what_only_the_history_holds_is_a_touch(mono):
    week = planned(mono())
    week.writes("api/secret", "x\n")
    week.runs("git add -A && git commit -qm oops && git rm -q api/secret && git commit -qm undo")
    week.writes("web/app.js", "new\n")
    week.runs(WEB)
    week.stops()
    week.approves()
    assert skipped(week) == [] and "api/secret" in week.refusal(PUSH)


def test_upstreams_change_to_api_is_no_touch(mono):
    week = planned(mono())
    week.teammate_pushes({"api/core/One.java": "theirs\n"})
    week.runs("git pull -q origin main")
    changes_web(week).approves()
    assert skipped(week) == ["api"] and ships(week)["verified"]


@pytest.mark.parametrize("workflow", [WORKFLOW, IN_A_ROW], ids=["side by side", "in a row"])
def test_with_manual_steps(mono, workflow):
    week = mono(workflow.replace("version: 2\nplan_mode: plan", "version: 1"))
    week.put({"docs/plans/a.md": "# A\n"})
    week.do("begin task").through("plan").writes("web/app.js", "new\n")
    assert week.status()["next"]["command"] == "phasegate start web"
    week.do("start web")
    command = week.status()["next"]["command"]
    assert command == "phasegate run -- 'cd web && npm test'"
    week.sh(command)
    week.do("submit web", "approve web")
    assert skipped(week) == ["api"]
    week.writes("api/core/One.java", "new\n")
    assert week.ask("finish")["why"] == "unfinished" and week.ask("submit", "api")["why"] == "evidence"
    assert "Passed: 2" in week.cli("run", "--", "mvn", "-q", "test", cwd="api").text
    week.do("submit api", "approve api")
    if workflow == IN_A_ROW:  # version 1 resets what follows
        week.runs(WEB)
        week.through("web")
    assert ships(week)["verified"]


def test_finish_skips_what_no_work_reached(mono):
    week = planned(mono())
    assert week.ask("finish")["why"] == "uncommitted" and skipped(week) == []
    week.runs("git add -A && git commit -qm plan")
    assert week.is_open("api/x") and week.ask("finish")["ok"]
    assert not week.is_open("api/x") and week.is_sound()


def test_a_later_part_begins_the_session_where_there_is_no_plan(mono):
    week = mono(
        "version: 2\ncheckpoints:\n  api: {skip: untouched}\n  web: {skip: untouched}\n"
        "gates: [{push: /api/, needs: api}, {push: /web/, needs: web}]\n"
    )
    week.writes("web/app.js", "new\n")
    assert week.standing() == ["approved", "in_progress"] and "web is waiting" in week.stops()
    week.approves()
    assert ships(week)["files"][0]["skipped"] == ["api"]
    assert not rebased_on(week, "api: {skip: untouched}", "api:")["verified"]


def test_a_last_checkpoint_waits_for_the_work_and_not_for_the_untouched(mono):
    week = planned(mono(WORKFLOW.replace("gates:", "  release: {after: [api, web]}\ngates:")))
    assert "waiting" not in week.stops()
    changes_web(week).approves()
    assert "release is waiting" in week.stops() and skipped(week) == ["api"]


def test_ci_goes_by_what_its_base_covers(mono):
    week = planned(mono(IN_A_ROW))
    week.writes("README.md", "new\n")
    changes_web(week).approves()
    assert ships(week)["verified"]
    result = rebased_on(week, "  api:\n", "  api:\n    covers: /README.md\n")
    assert result["problems"] == ["api was skipped as untouched, but the branch changes README.md."]
    assert not result["verified"]


def test_a_run_in_another_folder_is_sent_to_the_right_one(mono):
    week = planned(mono())
    assert f"from web/. At the project's root, run `{WEB}`" in week.runs("npm test").context
    assert "from web/" in week.cli("run", "--", "npm", "test").text
    assert week.events("evidence.recorded") == []


def test_the_report_of_a_class_that_is_gone_does_not_count(mono):
    week = planned(mono())
    week.writes("api/core/Two.java", "bad\n")
    assert "Tests Failed" in week.runs(API).context
    week.runs("rm api/core/Two.java")
    assert "Passed: 1" in week.runs(API).context
    assert "api is waiting" in week.stops() and list(week.checkpoint("api")["manifest"]) == [
        "api/core/Two.java"
    ]


def test_an_agents_role_may_skip_only_the_untouched(mono, database):
    week = mono(WORKFLOW.replace("plan_mode: plan\n", f"store: {database.address('agent')}\n"))
    with pytest.raises(Exception, match="only a reviewer's role"):
        week.human("skip", "plan", reason="small")

    def as_reviewer(action, name):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PHASEGATE_STORE", database.address("rita"))
            done = week.cli(action, name, "--log", week.status()["log"], typed="y\n", cwd="..")
            assert done.returncode == 0, done.text

    week.writes("docs/plans/a.md", "# A\n")
    week.stops()
    as_reviewer("approve", "plan")
    changes_web(week)
    as_reviewer("approve", "web")
    assert skipped(week) == ["api"] and ships(week)["verified"]


def test_a_small_or_resumed_task_is_not_sent_to_one_part(mono):
    week = mono()
    for_small = week.types("small Fix it").context
    changes_web(week).approves()
    ships(week)
    for said in (for_small, week.types("resume More").context):
        assert f"test only the parts that you changed: api (run `{API}`), web (run `{WEB}`)" in said


def test_an_untouched_part_is_no_reason_to_abandon_the_work_on_another(mono):
    week = mono()
    week.types("small Fix it")
    week.writes("web/app.js", "new\n")
    assert "web is not submitted yet" in (untested := week.stops()) and "abandon" not in untested
    week.runs(WEB)
    assert "web is waiting" in (waiting := week.stops()) and "abandon" not in waiting
    week.writes("web/app.js", "app\n")
    assert "the small change has ended" in week.stops()


def test_notes_in_a_part_that_is_otherwise_untouched_can_be_left_out(mono):
    week = planned(mono())
    week.put({"api/notes.txt": "mine\n"})
    week.writes("web/app.js", "new\n")
    week.runs(f"{API} && {WEB}")
    week.stops()
    assert (
        week.human("approve", "api", leave_out=["api/notes.txt"])["ok"] and week.human("approve", "web")["ok"]
    )
    week.runs(week.status()["next"]["command"])
    week.pushes()
    assert week.in_ci()["verified"] and not week.target() and "notes" not in week.sh("git ls-files")


def test_a_refused_push_lays_no_file_to_another_part(mono):
    week = planned(mono())
    week.put({"api/core/One.java": "new\n", "web/app.js": "new\n"})
    week.sh("git commit -qam both")
    assert "carries api/core/One.java, not as approved at api. Nor is web/app.js" in week.refusal(PUSH)
