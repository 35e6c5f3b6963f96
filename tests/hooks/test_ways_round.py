"""Things that must not open a shut gate."""

import pytest

from tests.statemachine.breaches.test_breaches import CREATE, SNEAK
from tests.support import SEIF, Repo

AS_RELEASED = "mv .phasegate/local/*.json .phasegate/cache/; rm -r .phasegate/local"


@pytest.mark.parametrize(
    "loss",
    [
        "rm -rf .phasegate/cache",
        f"mkdir -p .phasegate/cache; {AS_RELEASED}; phasegate status; rm -rf .phasegate/cache",
        "rm -rf .phasegate/cache .phasegate/local",
    ],
)
def test_an_ignore_rule_of_the_agents_opens_nothing_once_the_cache_is_gone(mistaber, loss):
    assert mistaber.do("begin t").write(".gitignore", "mistaber/\n") is None
    mistaber.sh(loss)
    assert mistaber.write(SEIF)


def test_nor_does_it_after_a_rejection(mistaber):
    mistaber.do("begin t", "start corpus-prep", "submit corpus-prep").write(".gitignore", "mistaber/\n")
    assert mistaber.do("reject corpus-prep").write(SEIF)


def test_uninstall_needs_no_cache(repo):
    repo.status()
    repo.sh("rm -rf .phasegate/cache; phasegate uninstall")
    assert not (repo.path / "phasegate.yaml").exists()


def test_an_emptied_log_is_noticed_with_no_cache(repo):
    repo.planned().sh("rm -rf .phasegate/cache; : > .phasegate/events.db")
    assert "emptied" in repo.write("src/app.py")


def test_a_call_that_deletes_the_cache_is_still_compared_with_the_moment_before_it(repo):
    repo.bash(f"{SNEAK}; python -c \"import shutil; shutil.rmtree('.phasegate/cache', True)\"")
    assert repo.breaches() == ["src/app.py"]


@pytest.mark.parametrize("marker", ["pyvenv.cfg", "CACHEDIR.TAG"])
def test_a_marker_ungates_no_folder_that_holds_tracked_files(repo, marker):
    repo.put({f"src/{marker}": ""})
    assert repo.do("begin t").write("src/new.py") and repo.write("src/sub/new.py")
    repo.through("plan").put({"src/new.py": ""})
    assert "src/new.py" in repo.through("build").checkpoint("build")["manifest"]


@pytest.mark.parametrize("git", [True, False])
@pytest.mark.parametrize("marker", ["lib/pyvenv.cfg", "lib/CACHEDIR.TAG", "dist/.gitignore"])
def test_a_marker_that_appears_behind_a_shut_gate_opens_nothing(tmp_path, marker, git):
    workflow = "version: 1\ncheckpoints: {plan: {}}\ngates: {write: '*.py', needs: plan}"
    repo = Repo(tmp_path).set_up(workflow=workflow, git=git)
    repo.put({"env/pyvenv.cfg": ""})
    repo.do("begin t")
    folder = marker.partition("/")[0]
    assert repo.write(marker, "") is None
    repo.do("start plan", "submit plan", "reject plan", "abandon", "begin again")
    assert repo.write(f"{folder}/a.py") and repo.write("env/a.py") is None
    repo.bash(CREATE.replace("src/", f"{folder}/"))
    assert repo.breaches() == [f"{folder}/new.py"]


def test_making_a_real_virtual_environment_is_no_breach_but_opens_nothing(repo):
    repo.do("begin t").bash("python -m venv --without-pip env")
    assert repo.breaches() == [] and repo.write("env/app.py")


def test_a_cache_made_while_the_gate_was_open_stays_litter(repo):
    repo.planned().put({"target/CACHEDIR.TAG": ""})
    repo.do("reopen plan").put({"target/a.o": ""})
    assert repo.breaches() == []


@pytest.mark.parametrize(
    "calls",
    [
        [f"{SNEAK}; git stash", "git stash pop"],
        [f"{CREATE}; git stash -u", "ls", "git stash apply"],
        ["phasegate abandon", f"{SNEAK}; git stash", "phasegate begin again", "git stash pop"],
        [f"{SNEAK}; git stash", "git switch -c other", "git stash branch third"],
        [f"git switch -c side; {SNEAK}; git commit -am a; git switch main", "git switch side"],
        [f"git switch -c side; {SNEAK}; git commit -am a; git switch main", "git merge side"],
        [f"phasegate abandon; {SNEAK}; phasegate begin again"],
    ],
)
def test_a_change_that_was_put_away_in_the_call_that_made_it_is_a_breach_when_it_returns(repo, calls):
    repo.do("begin t")
    for command in calls:
        reply = repo.bash(command)
    assert "BREACH" in reply.context and len(repo.breaches()) == 1 and repo.verify()["verified"]


def test_so_is_one_that_returns_merged_with_a_pull(repo):
    repo.sh("seq 20 > src/app.py; git commit -qam a")
    repo.add_remote().sh("sed -i 1d src/app.py; git commit -qam t; git push -q")
    repo.do("begin t")
    for command in (SNEAK.replace("'w'", "'a'") + "; git stash", "git pull", "git stash pop"):
        repo.bash(command)
    assert repo.breaches() == ["src/app.py"]


@pytest.mark.parametrize("mark", ["CODEX_THREAD_ID", "GEMINI_CLI", "COPILOT_CLI", "OPENCODE", "CURSOR_AGENT"])
def test_a_terminal_in_another_agents_shell_is_no_human(repo, monkeypatch, mark):
    repo.do("begin t", "start plan", "submit plan")
    monkeypatch.setenv(mark, "1")
    assert repo.human("approve", "plan")["why"] == "human_only"


@pytest.mark.parametrize("event", [{"hook_event_name": "beforeAct"}, {}])
def test_an_unknown_clients_call_is_refused_with_its_cause_if_it_could_change_files(repo, event):
    call = {**event, "cwd": str(repo.path), "tool": "write", "args": {"target_file": "src/app.py"}}
    reply = repo.planned().hook(call)
    assert "phasegate init --help" in reply.denial and reply.code == 2
    assert not repo.hook({**call, "tool": "read"}).denial


def test_outside_a_project_another_client_is_left_alone(tmp_path):
    plain = Repo(tmp_path)
    assert not plain.hook(plain.payload("BeforeTool", "write_file", {"file_path": "a"})).denial


@pytest.mark.parametrize(
    ("tool", "given"),
    [
        ("Read", {"file_path": "src/app.py"}),
        ("Grep", {"pattern": "a", "path": "src"}),
        ("TodoWrite", {"todos": [{"content": "a"}]}),
        ("TaskCreate", {"subject": "a"}),
        ("Agent", {"prompt": "a"}),
        ("ExitPlanMode", {"plan": "a", "planFilePath": "a"}),
        ("EnterWorktree", {"path": "a"}),
        ("Monitor", {"ws": {"url": "a"}}),
    ],
)
def test_the_clients_own_harmless_tools_pass_under_a_wide_matcher(repo, tool, given):
    assert not repo.tool(tool, given).denial
