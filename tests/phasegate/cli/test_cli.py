import json
import subprocess
import time

import pytest

import phasegate
from tests.support import Repo

HOSTILE = "[red]<script>alert(1)</script>\x1b]0;owned\x07\u202e"


def test_exit_codes_tell_done_from_refused_from_bad_usage(repo, tmp_path):
    assert [
        repo.cli(*words).returncode
        for words in (["begin", "t"], ["submit", "plan"], ["start", "x"], ["start"])
    ] == [0, 1, 2, 2]
    assert [repo.cli("check", *paths).returncode for paths in (["PLAN.md"], ["PLAN.md", "src/a"], [])] == [
        0,
        1,
        2,
    ]
    assert "phasegate init" in json.loads(Repo(tmp_path / "none").cli("status", "--json").stdout)["error"]
    assert repo.events("gate.") == []


def test_status_gives_where_the_work_stands_what_is_shut_and_what_to_run(repo):
    repo.do("begin task", "start plan").put({"PLAN.md": "x"})
    assert repo.do("submit plan").cli("status", cwd="src").stdout.splitlines() == [
        "task  begun just now",
        "",
        "  ◆ plan   pending_review  PLAN.md",
        "  ○ build  not_started",
        "",
        "  write  shut  **, !/PLAN.md  until plan is approved",
        "  push   shut  **, !/PLAN.md  until build is approved",
        "  run    @publish  with the tree approved at build and a human's yes",
        "  run    @merge, @deploy, @destroy  with a human's yes",
        "",
        "Next, a human: phasegate approve plan  # plan is waiting for review",
    ]
    assert json.loads(repo.cli("status", "--json").stdout) == repo.status()
    assert phasegate.replay(root=repo.path).items() <= repo.status().items()


def test_peoples_text_stays_text_in_every_view(repo):
    repo.do(f"begin {HOSTILE}", "start plan", "submit plan").human("reject", "plan", reason=HOSTILE)
    repo.put({HOSTILE.replace("/", ""): HOSTILE, "PLAN.md": HOSTILE})
    for words in (
        ["status"],
        ["replay"],
        ["log"],
        ["wait", "plan"],
        ["submit", "plan"],
        ["override", "plan", "-m", "x"],
    ):
        text = repo.cli(*words, typed="n\n").text
        assert "[red]<script>" in text and not set(text) & set("\x1b\x07\u202e"), words
    page = repo.cli("report").stdout
    assert "&lt;script&gt;" in page and "<script" not in page and "\u202e" not in page


def test_approve_shows_the_change_and_asks(repo):
    repo.do("begin t", "start plan").put({"PLAN.md": "first\nsecond\n"})
    declined = repo.do("submit plan").cli("approve", typed="n\n")
    assert (
        declined.returncode == 1
        and "+first" in declined.stdout
        and "This opens: the write gate (**" in declined.stdout
    )
    assert repo.cli("approve", "plan", "--yes").returncode == 1  # no terminal
    repo.cli("reject", "-m", "say more", typed="")
    repo.put({"PLAN.md": "first\nsecond\nthird\n"})
    repo.do("submit plan")
    assert "+first" in repo.cli("approve", "--full", typed="n\n").stdout
    again = repo.cli("approve", typed="y\n")
    assert (
        again.returncode == 0
        and "+third" in again.stdout
        and "+first" not in again.stdout
        and "say more" in again.stdout
    )


def test_approve_offers_an_edited_file_as_it_now_stands_but_never_unseen(repo):
    repo.do("begin t", "start plan", "submit plan").put({"PLAN.md": "the reviewer's"})
    assert repo.cli("approve", "--yes", typed="").returncode == 1
    done = repo.cli("approve", "--json", typed="y\n")
    assert "as it now stands" in done.stderr and "+the reviewer's" in done.stderr
    assert [event["type"].split(".")[1] for event in json.loads(done.stdout)["events"]] == [
        "reopened",
        "submitted",
        "approved",
    ]
    assert repo.write("src/app.py") is None and repo.verify()["verified"]


@pytest.mark.parametrize("meanwhile", ["", "; phasegate submit plan"])
def test_what_changes_while_the_reviewer_looks_is_not_approved(repo, meanwhile):
    repo.do("begin t", "start plan", "submit plan")
    with repo.on_terminal("approve") as (process, type_in):
        for shown in iter(process.stdout.read1, b""):
            if b"Approve plan?" in shown:
                break
        repo.sh("echo sneaked > PLAN.md" + meanwhile)
        type_in("y\n")
        assert process.wait() == 1
    assert repo.checkpoint("plan")["status"] == "pending_review"


def test_wait_gives_the_answer(repo):
    repo.do("begin t", "start plan")
    assert "not waiting" in repo.cli("wait", "plan").stdout
    timed_out = repo.do("submit plan").cli("wait", "plan", "--timeout", "0.1")
    assert timed_out.returncode == 3 and "Timed out" in timed_out.stdout
    with subprocess.Popen(
        ["phasegate", "wait", "plan"], cwd=repo.path, stdout=subprocess.PIPE, text=True
    ) as waiting:
        repo.human("reject", "plan", reason="thin")
        assert "thin" in waiting.stdout.read() and waiting.wait() == 1
    assert repo.do("submit plan", "approve plan").cli("wait", "plan").returncode == 0


@pytest.mark.parametrize(
    "command", ["cat > ../told.tmp; mv ../told.tmp ../told; sleep 20", "touch ../told; exit 1"]
)
def test_notify_gets_the_facts_and_can_neither_stall_nor_fail_a_submission(tmp_path, command):
    repo = Repo(tmp_path / "project").set_up(
        workflow=f"version: 1\ncheckpoints: {{a: {{}}}}\nnotify: {command}"
    )
    assert repo.do("begin $(touch x)", "start a").cli("submit", "a").returncode == 0
    for _ in range(500):
        time.sleep(0 if (tmp_path / "told").exists() else 0.02)
    assert "cat" not in command or json.loads(repo.read("../told"))["target"] == "$(touch x)"
    assert (tmp_path / "told").exists() and not (repo.path / "x").exists()


def test_the_diagram_comes_from_the_table_and_the_workflow(repo):
    text = repo.cli("diagram").stdout
    assert (
        "pending_review --> approved: approve (human)" in text
        and "c0 --> c1" in text
        and "c0 -. opens .->" in text
    )


def test_the_api_is_five_functions_and_an_error():
    assert (
        all(callable(getattr(phasegate, name)) for name in phasegate.__all__) and len(phasegate.__all__) == 6
    )
    with pytest.raises(phasegate.Error, match="no request 'import'"):
        phasegate.request("import", "plan")


def test_a_second_round_hides_nothing_that_the_reviewer_may_not_have_seen(repo):
    repo.do("begin t", "start plan").put({"PLAN.md": "evil"})
    repo.do("submit plan").put({"PLAN.md": "fine"})
    assert "evil" not in repo.cli("approve", typed="n\n").stdout
    repo.put({"PLAN.md": "evil"})
    assert "+evil" in repo.do("reject plan", "submit plan").cli("approve", typed="n\n").stdout
    assert repo.do("reopen plan").checkpoint("plan")["rejection"] is None


def again(repo, files):
    """Rejects without a look, and gives what `approve` shows of the next round."""
    repo.do("reject build").put(files)
    return repo.do("submit build").cli("approve", typed="n\n").stdout


def test_later_rounds_leave_out_only_what_this_reviewer_was_shown(repo):
    repo.planned().do("start build").put({"a": "alpha\n", "b": "beta\n" + "\n" * 9, "c": b"\0"})
    second = again(repo.do("submit build"), {"b": "beta\n" + "\n" * 9 + "more\n"})
    assert "+alpha" in second and "+beta" in second and "not repeated" not in second
    assert repo.cli("approve", typed="n\n").stdout.split("build of")[0] == second.split("build of")[0]
    repo.do("reject build", "submit build")
    fourth = again(repo, {"b": "beta\n" + "\n" * 9 + "most\n"})
    assert "1 file not repeated, as already shown to you: a" in fourth and "Binary file" in fourth
    assert "+most" in fourth and "beta" not in fourth and "alpha" not in fourth
    fifth = again(repo.do("reject build", "submit build"), {"src/app.py": "x = 2\n"})
    assert "2 files not repeated" in fifth and "+x = 2" in fifth
    assert "-x = 2" in again(repo, {"src/app.py": "x = 1\n"})
    repo.sh("git config user.email other@example.org")
    assert "+alpha" in again(repo, {})


@pytest.mark.parametrize("left", ["", "[1]", '{"answered": {"a": [null, "../../a"]}, "since": {"a": 1}}'])
def test_a_damaged_cache_only_shows_more(repo, left):
    repo.planned().do("start build").put({"a": "alpha\n"})
    repo.do("submit build").cli("approve", typed="n\n")
    (note,) = repo.path.glob(".phasegate/cache/seen-*")
    note.write_text(left)
    assert "+alpha" in again(repo, {})


def test_what_was_shown_against_another_base_is_shown_again(repo):
    theirs = repo.add_remote()
    repo.planned().do("start build").put({"src/app.py": "x = 2\n"})
    repo.do("submit build").cli("approve", typed="n\n")
    theirs.put({"src/app.py": "x = 1\ntheir guard\n"})
    theirs.sh("git commit -qam guard; git push -q")
    repo.do("reject build").sh("git checkout -q src/app.py; git pull -q; echo 'x = 2' > src/app.py")
    assert "-their guard" in repo.do("submit build").cli("approve", typed="n\n").stdout


def test_each_line_of_the_log_begins_with_its_seq_and_time(repo):
    lines = repo.do("begin t").cli("log").stdout.splitlines()
    assert [line.split()[0] for line in lines] == [str(event["seq"]) for event in repo.events()]
    assert all(line.split()[1].endswith("Z") for line in lines)
