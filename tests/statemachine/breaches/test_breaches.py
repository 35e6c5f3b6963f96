import pytest

from tests.support import SEIF, Repo

SNEAK = "python -c \"open('src/app.py', 'w').write('sneaked')\""
CREATE = SNEAK.replace("app.py", "new.py")


@pytest.fixture
def shut(repo):
    return repo.do("begin t", "start plan")


def test_the_agent_is_told_at_once_and_again_when_the_human_has_answered(shut):
    assert "BREACH. src/app.py, src/new.py" in shut.bash(f"{SNEAK}; {CREATE}").context
    assert shut.ask("submit", "plan")["why"] == "breach"
    assert "sneaked" not in str(shut.events())
    assert shut.human("undo")["ok"] and "is no breach now" in shut.bash("ls").context
    assert shut.breaches() == [] and shut.sh("git status --porcelain") == ""
    assert shut.do("submit plan").verify()["verified"]


def test_uncommitted_work_from_before_begin_is_no_breach_and_can_be_restored(repo):
    repo.put({"src/app.py": "mine\n"})
    assert repo.do("begin t").breaches() == []
    repo.bash(SNEAK)
    repo.human("undo")
    assert repo.read("src/app.py") == "mine\n" and repo.breaches() == []


@pytest.mark.parametrize("action", ["submit", "approve"])
def test_a_change_that_no_hook_saw_is_caught(shut, action):
    shut.do(*["submit plan"] * (action == "approve")).sh(SNEAK)
    assert shut.human(action, "plan")["why"] == "breach"


def test_only_a_human_accepts_and_a_later_change_is_a_new_breach(shut):
    shut.sh(f"{SNEAK}; {CREATE}")
    assert not shut.ask("accept")["ok"]
    assert shut.human("accept", paths=["src/new.py"])["ok"] and shut.breaches() == ["src/app.py"]
    assert shut.do("accept").breaches() == []
    shut.put({"src/new.py": "more"})
    assert shut.breaches() == ["src/new.py"] and shut.verify()["verified"]


def test_abandon_then_begin_clears_none(shut):
    shut.sh(SNEAK)
    assert shut.do("abandon", "begin again").breaches() == ["src/app.py"]
    shut.sh("git checkout -q src/app.py")
    assert shut.breaches() == [] and shut.verify()["verified"]


def test_with_no_session_only_the_agents_own_call_is_a_breach(repo):
    repo.put({"src/mine.py": "a human's"})
    assert "src/app.py" in repo.bash(SNEAK).context
    assert repo.do("begin t").breaches() == ["src/app.py"]


@pytest.mark.parametrize(
    "command",
    [
        f'{SNEAK}; git -c a.b=c "$(echo commit | cat)" -qam x',
        f"{SNEAK}; python -c \"import os; os.system('git commit -qam x; git switch -qc b')\"",
        f"python -c \"open('.git/info/exclude', 'a').write('new.py')\"; {CREATE}",
        f"python -c \"open('src/.gitignore', 'a').write('*')\"; {CREATE}",
        f"git update-index --assume-unchanged src/app.py; {SNEAK}",
        "python -c \"import shutil; shutil.rmtree('src')\"",
    ],
)
def test_hiding_a_change_from_git_does_not_hide_it(shut, command):
    assert not shut.bash(command).denial
    assert {"src/app.py", "src/new.py"} & set(shut.breaches())


def test_a_stashed_breach_is_a_breach_again_when_it_is_popped(shut):
    for command in (SNEAK, "git stash"):
        shut.sh(f"{command}; phasegate status")
    shut.bash("git stash pop")
    assert shut.breaches() == ["src/app.py"]


def test_an_ignore_rule_that_the_agent_adds_opens_no_gate(mistaber):
    assert mistaber.write(".gitignore", "*.lp\n") is None
    assert mistaber.do("begin t", "abandon", "begin again").write(SEIF)


@pytest.mark.parametrize("hooked", [True, False])
@pytest.mark.parametrize("session", [True, False])
def test_what_git_brings_is_no_breach(repo, hooked, session):
    theirs = repo.add_remote()
    theirs.sh(
        "echo 2 > src/app.py; echo t > src/t.py; echo out/ >> .gitignore; git add -A; git commit -qm t; git push -q"
    )
    repo.sh("git switch -qc side; echo s > src/side.py; git add -A; git commit -qm s; git switch -q main")
    repo.sh("echo old > src/stashed.py; git stash -qu; echo mine > src/mine.py")
    repo.do(*["begin t"] * session)
    commands = [
        "git stash -u",
        "git switch side",
        "git switch main",
        "git stash pop",
        "git stash pop",
        "git pull",
    ]
    commands += [
        "git switch side && git rebase main",
        "python -c \"import os; os.mkdir('out'); open('out/a', 'w')\"",
    ]
    for command in commands:
        (repo.bash if hooked else repo.sh)(command)
        assert repo.breaches() == [], command
    assert repo.read("src/t.py") and repo.read("src/stashed.py")
    repo.bash(SNEAK)
    repo.human("undo")
    assert repo.read("src/app.py") == "2\n"


@pytest.mark.parametrize("shutting", ["phasegate reopen plan", "echo more >> PLAN.md"])
@pytest.mark.parametrize("hooked", [True, False])
def test_work_done_while_the_gate_was_open_is_the_baseline(repo, shutting, hooked):
    run = repo.bash if hooked else repo.sh
    repo.planned()
    run("echo fine > src/fine.py")
    run(shutting)
    run(f"sleep 0.02; {SNEAK}")
    assert repo.breaches() == ["src/app.py"]


def test_breaches_are_found_outside_git_too(tmp_path):
    repo = Repo(tmp_path).set_up({"src/app.py": "x = 1\n"}, git=False).do("begin t")
    repo.bash(SNEAK)
    repo.human("undo")
    assert repo.read("src/app.py") == "x = 1\n" and repo.breaches() == []


def test_uncommitted_work_merged_with_a_pull_is_no_breach(repo):
    repo.sh("seq 20 > src/app.py; git commit -qam a")
    repo.add_remote().sh("sed -i 1d src/app.py; git commit -qam t; git push -q")
    repo.sh("echo mine >> src/app.py")
    repo.do("begin t").sh("git pull -q --rebase --autostash; touch .PLAN.md.swp")
    assert repo.breaches() == []
