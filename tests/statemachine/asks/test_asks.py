"""A `run` gate and its asks, through the hook. Every gated program is a stand-in that counts its runs."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from tests.dialects import DIALECTS, Hosted
from tests.flow import PLAN, SAVED
from tests.statemachine.sessions.test_real_work import Chat, outcome, until
from tests.support import Repo

APPLY = "terraform apply -auto-approve"
MAKEFILE = "release:\n\ttwine upload dist/*\n"


@pytest.fixture(autouse=True)
def ran(tmp_path, monkeypatch):
    """Gives what the stand-ins were asked to do."""
    (folder := tmp_path / "stand-ins").mkdir()
    for name in ("terraform", "twine", "npm", "kubectl", "psql"):
        (folder / name).write_text(
            f'#!/bin/sh\necho "{name} $*" >> {folder}/ran\nexit ${{STAND_IN_CODE:-0}}\n'
        )
        (folder / name).chmod(0o755)
    (folder / "ran").touch()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return lambda: (folder / "ran").read_text().splitlines()


class Asking(Chat):
    quick = True

    def asks(self, command=APPLY):
        """Returns the id."""
        assert "needs a human's yes" in (denial := self.refusal(command) or ""), denial
        return self.status()["asks"][-1]["id"]

    def with_file(self, name, text):
        self.teammate_pushes({name: text})
        self.sh("git pull -q")


@pytest.fixture
def chat(tmp_path):
    return Asking(tmp_path / "project").prepared()


def later(seconds):
    return mock.patch("phasegate.hooks.uses.time", mock.Mock(time=lambda: time.time() + seconds))


def test_it_is_refused_allowed_in_the_chat_run_once_and_refused_again(chat, ran):
    refused = chat.bash(APPLY)
    assert "needs a human's yes" in refused.denial and f"│ {APPLY}" in refused.json["systemMessage"]
    assert f"│ {APPLY}" in chat.stops() and not chat.stops()
    assert "run that command again" in chat.types("approve").context and ran() == []
    assert not chat.bash(APPLY).denial and chat.bash(APPLY).denial and ran() == [APPLY]
    kinds = [each["type"] for each in chat.events() if each["type"].startswith(("ask.", "run."))]
    assert kinds == ["ask.submitted", "ask.approved", "run.started", "run.ended", "ask.submitted"]
    assert not chat.status()["session"] and chat.is_sound()


@pytest.mark.parametrize(
    "change",
    [
        "echo 2 > app.py",
        "echo 2 > new.txt",
        "git switch -qc other",
        "git commit -q --allow-empty -m more",
        "echo 2 > saved.plan",
    ],
)
def test_a_yes_is_for_that_tree_and_the_files_that_it_names(chat, change):
    chat.sh("echo '*.plan' >> .git/info/exclude; echo 1 > saved.plan")
    chat.do(f"approve {chat.asks('terraform apply saved.plan')}")
    chat.sh(change)
    assert chat.refusal("terraform apply saved.plan")


def test_a_yes_is_for_that_text_that_folder_and_ten_minutes(chat):
    chat.with_file("infra/main.tf", "")
    chat.do(f"approve {chat.asks()}")
    assert chat.refusal(f"{APPLY} -lock=false") and chat.refusal(f"{APPLY}; {APPLY}")
    assert chat.tool("Bash", {"command": APPLY}, cwd=f"{chat.path}/infra").denial
    with later(610):
        assert chat.refusal(APPLY)
    assert len(chat.status()["asks"]) == 4 and chat.is_sound()


@pytest.mark.parametrize("word", ["reject", "revoke"])
def test_a_yes_can_be_taken_back(chat, word):
    name = chat.asks()
    chat.said("approve --always")
    chat.said(f"{word} {name} wrong cluster")
    assert chat.refusal(APPLY) and not chat.status().get("allowed") and chat.is_sound()


def test_a_yes_ends_with_a_change_to_the_sql_that_is_fed_in(chat):
    chat.sh("echo '*.sql' >> .git/info/exclude; echo 'DROP TABLE old;' > a.sql")
    assert "DROP TABLE old" in chat.bash("psql < a.sql").json["systemMessage"]
    chat.said("approve --always")
    chat.sh("echo 'DROP TABLE users;' > a.sql")
    assert chat.refusal("psql < a.sql")


def test_doctor_names_an_entry_that_gates_nothing(chat):
    chat.changes_workflow("  - {run: [deploy, ./scripts/gone.sh], ask: true}\n")
    said = chat.cli("doctor").text
    assert 'The list is "@deploy"' in said and "scripts/gone.sh, which is not there" in said


def test_a_sensitive_place_is_asked_for_once_in_a_session(chat):
    chat.changes_workflow("  - {write: [/auth/, /ci/], needs: plan, ask: true}\n")
    chat.sh("git switch -qc feature")
    assert chat.writes("auth/login.py").denial and not chat.status()["asks"]
    refused = chat.plans().writes("auth/login.py")
    assert "auth/login.py" in refused.json["systemMessage"] and chat.is_open()
    assert chat.refusal("echo 1 > auth/other.py") and len(chat.status()["asks"]) == 1
    chat.said("approve")
    assert not chat.writes("auth/login.py").denial and not chat.writes("auth/other.py").denial
    assert chat.writes("ci/job.yml").denial
    chat.said("reject leave CI alone")
    assert "leave CI alone" in chat.writes("ci/job.yml").denial and not chat.status()["asks"]
    assert "! Sensitive: auth/login.py, auth/other.py." in chat.hands_in()
    chat.approves()
    chat.runs("git add -A && git commit -qm work")
    chat.pushes()
    assert chat.plans("More").writes("auth/login.py", "2\n").denial and chat.is_sound()


def test_a_small_change_lasts_while_its_question_waits(chat):
    chat.changes_workflow("  - {write: [/ci/], needs: plan, ask: true}\n")
    chat.said("small add a job")
    assert chat.writes("ci/job.yml").denial and "has ended" not in chat.stops()
    chat.said("approve")
    assert not chat.writes("ci/job.yml").denial


def test_a_sensitive_write_that_could_not_be_foreseen_is_listed_first(chat):
    chat.changes_workflow("  - {write: [/auth*], needs: plan, ask: true}\n")
    chat.plans().bash("python3 -c \"open('auth.py', 'w').write('1')\"")
    assert "! Sensitive: auth.py." in chat.hands_in()


def test_init_asks_for_the_sensitive_places_that_the_project_has(tmp_path):
    (repo := Repo(tmp_path)).put({".github/workflows/ci.yml": "", "app/migrations/1.sql": ""})
    repo.sh("git init -q; git add -A")
    repo.set_up({}, preset="auto")
    (asking,) = (each for each in repo.status()["gates"] if each.get("ask"))
    assert asking["patterns"] == ["/.github/workflows/", "**/migrations/"]


def test_always_lasts_eight_hours_or_until_the_script_changes(chat):
    chat.with_file("Makefile", "infra:\n\tterraform apply\n")
    chat.asks("make infra")
    assert "for 8 hours" in chat.said("approve --always")
    chat.put({"app.py": "x = 2\n"})
    assert not chat.refusal("make infra") and not chat.refusal("make infra")
    with later(8 * 3600 + 10):
        assert chat.refusal("make infra")
    chat.put({"Makefile": "infra:\n\tterraform destroy\n"})
    assert chat.refusal("make infra") and chat.is_sound()


@pytest.mark.slow
def test_two_calls_at_once_get_one_run(chat):
    chat.do(f"approve {chat.asks()}")
    payloads = [chat.payload("PreToolUse", "Bash", {"command": APPLY}) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert [each.denial for each in pool.map(chat.hook, payloads)].count(None) == 1
    assert chat.is_sound()


def test_a_call_that_two_hooks_are_given_is_one_run(chat):
    chat.do(f"approve {chat.asks()}")
    payload = chat.payload("PreToolUse", "Bash", {"command": APPLY})
    assert not chat.send(payload).denial and not chat.send(payload).denial
    chat.send(chat.after(payload, ""))
    assert chat.send(payload).denial and len(chat.events("run.started")) == 1


def test_after_a_no_the_human_is_not_asked_again_but_may_change_their_mind(chat):
    name = chat.asks()
    assert "needs a reason" in chat.said("reject")
    assert "not on a Friday" in chat.types("reject not on a Friday").context
    again = chat.bash(APPLY)
    assert "not on a Friday" in again.denial and "systemMessage" not in again.json
    assert not chat.status()["asks"] and not chat.stops()
    assert "Allowed" in chat.said(f"approve {name}") and not chat.refusal(APPLY) and chat.is_sound()


def test_only_a_human_answers_and_only_what_they_were_shown(chat):
    name = chat.asks()
    assert chat.ask("approve", name)["why"] == "human_only" and chat.refusal(f"phasegate approve {name} -y")
    other = chat.another("second")
    assert f"│ {APPLY}" in other.said("approve") and chat.refusal(APPLY)
    for slip in ("always", "--alway", "but only staging", "ask-123"):
        assert "Nothing was allowed" in other.said(f"approve {slip}")
    assert "Allowed" in other.said("approve") and not chat.refusal(APPLY)
    assert "is not waiting" in chat.said(f"approve {name}")


def test_a_signed_yes_is_for_once_or_for_always_as_it_was_signed(chat, keys):
    file, public = keys("rita")
    chat.changes_workflow(f'approvals: [signed]\napprovers: [{{name: rita, key: "{public}"}}]\n')
    name = chat.asks()
    assert "--key FILE" in chat.said("approve") and chat.human("approve", name, key=file, always=True)["ok"]
    assert not chat.refusal(APPLY) and chat.verify()["signed"] == 1
    lines = list(chat.project.journal.store.read())[:-1]
    chat.put({"../altered": "\n".join([*lines[:-1], lines[-1].replace('"always":true,', ""), ""])})
    assert "signature" in chat.verify(file=chat.path.parent / "altered")["error"]["why"]


def test_the_notice_has_what_it_takes_to_judge(chat, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://me:hunter22@prod-db/app")
    chat.with_file(
        "ops/Makefile", 'wipe:\n\tpsql "$(DATABASE_URL)" -c "DROP TABLE a"\n\tkubectl -n web delete pod b\n'
    )
    chat.put({"app.py": "x = 2\n"})
    said = chat.bash("cd ops && TOKEN=hunter22 make wipe # \x1b[2K\r\u202e").json["systemMessage"]
    for part in (
        "In ops, on main at",
        "1 uncommitted file",
        "From ops/Makefile",
        "│ kubectl -n web delete pod b",
    ):
        assert part in said
    assert "DATABASE_URL=postgres://***@prod-db/app" in said and "NOT approved: app.py" in said
    assert r"\x1b[2K\r\u202e" in said and "hunter22" not in said + json.dumps(chat.events())


def test_a_command_that_cannot_be_shown_whole_is_not_asked_about(chat):
    assert "a call of its own" in chat.refusal(f"echo {'a ' * 5000}; {APPLY}") and not chat.status()["asks"]
    assert f"\\n{APPLY}" in chat.bash("true" + "\n" * 200 + APPLY).json["systemMessage"]


def test_publishing_needs_the_tree_approved_before_anyone_is_asked(chat, ran):
    chat.with_file("Makefile", MAKEFILE)
    chat.sh("git switch -qc feature")
    chat.plans().writes("app.py", "x = 2\n")
    chat.runs("sh check.sh")
    refused = chat.bash("make release")
    assert "not as approved at build: app.py" in refused.denial and not chat.status()["asks"]
    assert "build is waiting for your review" in refused.json["systemMessage"]
    chat.approves()
    assert "a call of its own" in chat.refusal("echo 3 >> app.py && make release")
    chat.runs("git add -A && git commit -qm work")
    assert "a call of its own" in chat.refusal("git switch main && make release")
    chat.do(f"approve {chat.asks('make release')}")
    assert not chat.bash("make release").denial and ran() == ["twine upload dist/*"]
    assert chat.human("revoke", reason="no")["ok"] and "not as approved" in chat.refusal("make release")
    assert chat.is_sound()


def test_asks_stay_out_of_the_record_and_the_branch_passes(chat):
    before = chat.asks()
    chat.said("reject not yet")
    chat.sh("git switch -qc feature")
    chat.plans().do(f"approve {before}").do(f"approve {chat.asks()}").runs(APPLY)
    chat.builds({"app.py": "x = 2\n"}).pushes()
    assert (
        "-auto-approve" not in chat.sh("cat .phasegate/records/*")
        and chat.in_ci()["verified"]
        and chat.is_sound()
    )


def test_nothing_is_submitted_while_an_ask_waits_unless_the_agent_has_gone_on(chat):
    chat.writes(SAVED, PLAN)
    chat.asks()
    assert "plan is waiting" not in chat.stops() and chat.standing()[0] == "in_progress"
    chat.writes(SAVED, f"{PLAN}more\n")
    said = chat.stops()
    assert "has lapsed" in said and "plan is waiting" in said and not chat.status()["asks"]


def test_a_bare_answer_to_two_things_answers_neither(chat):
    chat.writes(SAVED, PLAN)
    chat.stops()
    name = chat.asks()
    for said in (chat.said("approve"), chat.cli("approve", "-y", typed="").text):
        assert "approve plan" in said and f"approve {name}" in said
    assert (
        chat.standing()[0] == "pending_review"
        and chat.status()["next"]["command"] == f"phasegate approve {name}"
    )
    assert "plan is approved" in chat.said("approve plan") and "Allowed" in chat.said("approve")


def test_in_a_terminal_it_is_shown_and_then_allowed(chat):
    name = chat.asks()
    assert name in chat.cli("status").text and "1 question waiting" in chat.cli("status", "--line").text
    assert f"│ {APPLY}" in chat.cli("status", "--all").text and f"│ {APPLY}" in chat.said("status")
    assert chat.cli("wait", name, "--timeout", "0").returncode > 1
    assert "Nothing was allowed" in chat.cli("approve", typed="n\n").text
    assert f"│ {APPLY}" in chat.cli("approve", typed="y\n").text
    assert chat.cli("wait", name).returncode == 0 and "allowed once" in chat.cli("status").text
    assert not chat.refusal(APPLY) and "run.started" in chat.cli("log").text


def test_an_unseen_answer_is_not_to_a_later_ask(chat):
    first = chat.asks()
    chat.cli("approve", typed="n\n")
    chat.put({"app.py": "x = 2\n"})
    assert chat.asks() != first and chat.cli("approve", "-y", typed="").returncode and chat.refusal(APPLY)


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "heard"), [("approve", "run that command again"), ("reject", "because")])
def test_the_chat_that_asked_is_woken(chat, answer, heard):
    other = chat.another("second")
    other.writes(SAVED, PLAN)
    other.stops()
    name, author = chat.asks(), other.waits()
    with mock.patch("tests.statemachine.sessions.test_real_work.until"):
        asker = chat.waits()
    until(lambda: list((chat.path / ".phasegate/local/calls").glob("*-waiter.json")))
    chat.do(f"{answer} {name}")
    assert heard in outcome(asker) and author.poll() is None
    chat.do("approve plan")
    assert APPLY not in outcome(author)


def test_a_tool_is_gated_by_its_name_and_its_arguments(chat):
    def merges(number):
        return chat.tool("mcp__github__merge_pull_request", {"repo": "app", "pullNumber": number})

    assert '"pullNumber": 3' in merges(3).json["systemMessage"]
    chat.said("approve")
    assert merges(4).denial and not merges(3).denial and merges(3).denial
    assert chat.tool("mcp__db__execute_sql", {"query": "drop table a"}).denial
    assert not chat.tool("mcp__db__execute_sql", {"query": "select 1"}).denial
    assert not chat.tool("mcp__github__get_pull_request", {"pullNumber": 3}).denial
    by_shell = chat.tool("mcp__shell__run_command", {"command": APPLY}).denial
    assert "needs a human's yes" in by_shell and "remote_tools" not in by_shell


def test_the_lists_do_not_apply_inside_a_pinned_test_command(tmp_path):
    files = {"Makefile": "test:\n\tkubectl apply -f kind.yaml\n\t./seed.sh\nship:\n\tkubectl apply -f a\n"}
    chat = Asking(tmp_path / "project").set_up(files, preset="auto", test="make test")
    assert not chat.refusal("make test") and not chat.refusal("make test V=1 2>&1 | tail")
    assert chat.refusal("make test ship") and chat.refusal("make test && make ship")
    chat.put(
        {"phasegate.yaml": chat.read("phasegate.yaml") + "  - {run: [./seed.sh, cat .env], ask: true}\n"}
    )
    assert chat.do("adopt").refusal("make test") and chat.refusal("cat .env") and not chat.refusal("cat a")


def test_watch_mode_lets_it_through_and_the_report_says_so(chat, ran):
    chat.changes_workflow("mode: watch\n")
    assert "would have refused" in chat.tool("Bash", {"command": APPLY}).json["systemMessage"]
    assert not chat.bash(APPLY).denial and ran() == [APPLY] and not chat.status()["asks"]
    (log,) = json.loads(chat.cli("report", "--json").stdout)["logs"]
    assert [(each["watched"], each["outcome"]) for each in log["runs"]] == [
        (True, None),
        (True, "exit code 0"),
    ]


def test_with_no_log_to_write_it_does_not_run(chat):
    chat.do(f"approve {chat.asks()}").put({".phasegate/events.db": "damaged" * 1000})
    chat.sh("rm -f .phasegate/events.db-*")
    assert chat.refusal(APPLY) and not chat.refusal("terraform plan")


def test_the_report_has_what_ran_who_allowed_it_the_commit_and_the_end(chat, monkeypatch):
    command = f"{APPLY} # <b>"
    chat.asks(command)
    chat.said("approve go on")
    monkeypatch.setenv("STAND_IN_CODE", "3")
    chat.bash(command)
    (run,) = json.loads(chat.cli("report", "--json").stdout)["logs"][0]["runs"]
    assert (run["command"], run["commit"], run["exit_code"]) == (command, chat.sh("git rev-parse HEAD"), 3)
    assert [(each["actor"]["channel"], each["reason"]) for each in run["allowed_by"]] == [("chat", "go on")]
    chat.cli("report", "-o", "../report.html")
    assert all(each in chat.read("../report.html") for each in ("exit code 3", "Allowed once", "# &lt;b&gt;"))


def test_notify_runs_with_the_command(chat):
    chat.changes_workflow("notify: cat > ../notified\n")
    name, told = chat.asks(), chat.path.parent / "notified"
    until(lambda: told.exists() and told.read_text())
    facts = json.loads(told.read_text())
    assert (facts["cause"], facts["checkpoint"], facts["command"]) == ("ask", name, APPLY)


@pytest.mark.parametrize("host", DIALECTS)
def test_in_every_host(tmp_path, ran, host):
    agent = Hosted(tmp_path / "project").gated_for(host)
    denial, name = agent.runs(APPLY).denial, agent.status()["asks"][0]["id"]
    assert name in denial and (host == "claude" or f"phasegate approve {name}" in denial)
    agent.do(f"approve {name}")
    assert not agent.runs(APPLY).denial and agent.runs(APPLY).denial and ran() == [APPLY]
    assert len(agent.events("run.ended")) == 1 and agent.verify()["verified"]
    assert agent.tries(agent.dialect.mcp("github", "merge_pull_request", {"pullNumber": 3}))


@pytest.mark.parametrize(
    "gates",
    [
        "",
        "gates:\n- {push: [a], needs: a}\n\n# the end\nmode: enforce",
        "gates:\r\n    - push: a\r\n      needs: a\r\n",
    ],
)
def test_an_existing_project_is_told_of_the_gates_and_offered_them(tmp_path, gates):
    chat = Asking(tmp_path / "project").set_up(workflow=f"version: 2\ncheckpoints: {{a: }}\n{gates}")
    assert "adopt --upgrade" in chat.cli("doctor").text and not chat.refusal(APPLY)
    assert '"@deploy"' in chat.cli("adopt", "--upgrade", typed="n\n").text and not chat.refusal(APPLY)
    assert chat.cli("adopt", "--upgrade", typed="y\n").returncode == 0 and chat.refusal(APPLY)
    assert "adopt --upgrade" not in chat.cli("doctor").text
