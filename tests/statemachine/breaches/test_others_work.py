"""Nobody's work is lost: a change is laid to a call only if it could have made it, and what is undone is kept."""

import os
import re

import pytest

from tests.statemachine.breaches.test_breaches import SNEAK
from tests.support import Repo

UNDOING = [
    "rm notes.txt",
    "git restore README.md",
    "git checkout -f",
    "git switch --discard-changes main",
    "git reset --hard",
    "git clean -fd",
    "git stash",
    "git stash push -u -- notes.txt",
    "git show HEAD:README.md > README.md",
]


@pytest.fixture
def shut(tmp_path):
    files = {"README.md": "old\n", "src/app.py": "x = 1\n"}
    return Repo(tmp_path / "project").set_up(files).do("begin t", "start plan")


def edit(repo):
    repo.put({"notes.txt": "my notes\n", "README.md": "my words\n"})


def kept(repo):
    return {path.read_text() for path in (repo.path / ".phasegate/kept").rglob("*") if path.is_file()}


def is_left_to_the_human(repo, told):
    breaches = repo.status()["breaches"]
    return (
        "Leave it as it is" in told
        and not re.search(r"\b(rm|cp) ", told)
        and {each["path"] for each in breaches} == {"README.md", "notes.txt"}
        and not any(each["command"] for each in breaches)
    )


@pytest.mark.parametrize("command", ["ls", "python -c pass"])
def test_a_change_from_before_a_call_is_not_laid_to_it(shut, command):
    edit(shut)
    assert is_left_to_the_human(shut, shut.bash(command).context)
    assert not any(event["data"]["command"] for event in shut.events("breach"))


@pytest.mark.parametrize(
    "command", ["sleep 9", "phasegate wait plan --timeout 90", "echo a > PLAN.md; git add -A; find . | sort"]
)
def test_nor_is_one_made_during_a_call_that_could_not_have_made_it(shut, command):
    payload = shut.payload("PreToolUse", "Bash", {"command": command})
    shut.send(payload)
    edit(shut)
    assert is_left_to_the_human(shut, shut.send(shut.after(payload, "")).context)


def test_nor_is_one_made_while_the_call_waited_for_permission(shut, monkeypatch):
    monkeypatch.setattr("phasegate.hooks.shell._HOOK_DELAY", 0)
    payload = shut.payload("PreToolUse", "Bash", {"command": "make"}, duration_ms=0)
    shut.send(payload)
    edit(shut)
    assert is_left_to_the_human(shut, shut.send(shut.after(payload, "")).context)


def test_undoing_anothers_change_is_refused(shut):
    edit(shut)
    shut.bash("ls")
    assert [command for command in UNDOING if "tell the human" not in (shut.refusal(command) or "")] == []
    assert shut.write("README.md", "old\n") and shut.verify()["verified"]


def test_what_a_script_undoes_all_the_same_has_been_kept(shut):
    edit(shut)
    told = shut.bash("python -c \"import os; os.system('rm notes.txt; git restore README.md')\"")
    assert shut.breaches() == [] and kept(shut) == {"my notes\n", "my words\n"}
    assert "notes.txt.kept" in told.json["systemMessage"]


@pytest.mark.parametrize(
    "command", [f"{SNEAK}; phasegate status", "python -c \"import os; os.remove('src/app.py')\""]
)
def test_a_change_is_laid_to_its_call_whoever_finds_it_first(shut, command):
    shut.bash(command)
    assert "python" in shut.status()["breaches"][0]["command"]


def test_a_humans_commit_is_not_reset_away(shut):
    edit(shut)
    shut.commit()
    assert "tell the human" in shut.refusal("git reset --hard HEAD~1")


def test_without_file_modes_a_file_is_put_back_with_its_committed_mode_and_line_ends(tmp_path):
    repo = Repo(tmp_path)
    repo.put({"run [1].sh": "a\r\n", ".gitattributes": "*.sh eol=crlf"})
    repo.sh("chmod +x run*; ln -s run* link")
    repo.set_up().do("begin t").sh("rm run* link")
    assert repo.human("undo")["ok"] and repo.breaches() == [] and (tmp_path / "link").is_symlink()
    assert (tmp_path / "run [1].sh").read_bytes() == b"a\r\n" and os.access(tmp_path / "run [1].sh", os.X_OK)


class TestAbandon:
    @pytest.fixture
    def spiked(self, tmp_path):
        repo = Repo(tmp_path / "project").set_up(
            {"README.md": "old\n", "src/app.py": "1", "src/gone.py": "1"}
        )
        repo.add_remote()
        repo.planned().put({"src/app.py": "spike", "src/new.py": "more spike"})
        os.remove(repo.path / "src/gone.py")
        return repo

    def test_it_names_what_is_withdrawn(self, spiked):
        said = spiked.ask("abandon")["message"]
        assert "Withdrawn: the approval of plan (PLAN.md)" in said and "pushed" not in said
        assert "`phasegate undo`" in said and spiked.human("undo")["ok"]
        assert spiked.sh("git status --porcelain") == "" and {"spike", "more spike"} <= kept(spiked)

    def test_a_repository_inside_it_is_not_thrown_away(self, spiked):
        spiked.sh("git init -q vendor; echo a > vendor/a")
        assert spiked.do("abandon").human("undo")["ok"] and spiked.read("vendor/a") == "a\n"

    def test_it_says_that_pushed_work_loses_its_approval(self, spiked):
        spiked.through("build").sh(
            "git switch -qc work; git add src .phasegate; git commit -qm a; git push -q origin work"
        )
        said = spiked.ask("abandon")["message"]
        assert "approval of build (src/app.py" in said and "Already pushed: src/app.py" in said
        spiked.human("undo")
        assert " M .phasegate/records/" in spiked.sh("echo .; git status --porcelain")  # the withdrawal stays

    def test_work_from_before_it_or_from_behind_its_shut_gate_is_not_its_own(self, shut):
        shut.do("abandon").put({"README.md": "from before"})
        shut.do("begin spike").put({"notes.txt": "accepted"})
        shut.do("accept").through("plan").put({"src/app.py": "spike"})
        assert shut.do("abandon").human("undo")["ok"]
        assert shut.sh("git status --porcelain").split() == ["M", "README.md", "??", "notes.txt"]
