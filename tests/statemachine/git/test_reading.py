"""Files are read as git would read them, once, and an error from git is never an answer."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from phasegate.statemachine.git import hashing
from phasegate.statemachine.git.run import Git, GitError, OutOfTimeError
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.lifetime import LIFETIME
from tests.support import Repo

slow = pytest.mark.slow
SHIP = "git add -A && git commit -qm work && git push"


def arrived(repo, path="src/a.py"):
    return repo.sh(f"git -C ../origin rev-parse -q --verify work:{path} || true")


def commands_in(text):
    return [each for each in re.findall("`(.*?)`", text) if each.startswith("git ")]


@pytest.mark.parametrize("push", ["git push", pytest.param("git p", marks=slow)])
def test_a_distrusted_folder_pushes_nothing_and_its_cure_is_let_through(make, monkeypatch, tmp_path, push):
    repo = make()
    repo.sh("echo 2 > src/a.py; git commit -qam a; git config alias.p push; cp ~/.gitconfig ../config")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    repo.sh('git config --global safe.directory "$(realpath ../origin)"')
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    denial = repo.bash(f'git config --global --add safe.directory "$PWD" && {push}').denial
    assert "another user owns it" in denial
    assert not repo.bash(commands_in(denial)[0]).denial
    assert "src/a.py" in repo.bash(push).denial and not arrived(repo)


@pytest.mark.parametrize(
    "damage",
    [
        "echo '[broken' >> .git/config",
        "echo broken > .git/HEAD",
        "rm -f .git/objects/$(git rev-parse HEAD | sed 's|..|&/|')",
        "rm -f .git/objects/$(git rev-parse HEAD^{tree} | sed 's|..|&/|')",
        "f=.git/objects/$(git rev-parse HEAD | sed 's|..|&/|'); rm -f $f; echo broken > $f",
    ],
)
def test_a_damaged_repository_is_not_an_empty_one(tmp_path, damage):
    Repo(tmp_path).sh(f"git init -q; echo 1 > a; git add a; git commit -qm a; {damage}")
    tree = Tree(str(tmp_path))
    with pytest.raises(GitError):
        tree.at(tree.head)


def test_a_name_that_means_nothing_is_an_answer(tmp_path):
    Repo(tmp_path).sh("git init -q; git commit -q --allow-empty -m a")
    git, gone = Git(str(tmp_path)), "1" * 40
    assert not any(map(git.resolve, ("nothing", gone, "@{u}", "@{-1}", "HEAD^", "HEAD@{9}", "stash@{0}")))
    assert git.line("merge-base", "HEAD", gone) is None and git.line("rev-list", "nothing", "--") is None
    assert Tree(str(tmp_path)).at(gone) == {}


@pytest.mark.parametrize("held", ["a\r\n", "a\n"])
@pytest.mark.parametrize(
    "setting",
    [
        "echo '* text=auto' > .gitattributes",
        *(
            pytest.param(each, marks=slow)
            for each in (
                "echo '* text' > .gitattributes",
                "echo '* text=auto eol=crlf' > .gitattributes",
                "git config core.autocrlf true",
                "git config core.autocrlf input; git config core.splitIndex true",
            )
        ),
    ],
)
def test_an_id_is_the_one_that_git_add_gives(tmp_path, held, setting):
    repo, text = Repo(tmp_path), b"a\r\nb\r\n"
    repo.put({"sub/old": held})
    repo.sh(f"git init -q; git add -A; git commit -qm a; {setting}")
    repo.put({"sub/old": text, "sub/new": text})
    tree = Tree(str(tmp_path / "sub"))
    ids = tree.digests(["new", "old"])
    assert ids == {path: tree.blob_id(text, path) for path in ids}
    assert list(ids.values()) == repo.sh("git add -A; git rev-parse :sub/new :sub/old").split()


@slow
def test_a_file_that_git_holds_with_crlf_is_finished_and_pushed(make):
    repo = make({"src/a.py": "1\r\n"}, before="git add -A; echo '* text=auto' > .gitattributes").planned()
    repo.put({"src/a.py": "1\r\n2\r\n"})
    assert not repo.through("build").bash(SHIP).refused
    assert arrived(repo) and repo.status()["session"] is None and repo.verify(base="origin/main")["verified"]


def counting(repo):
    """Has git note each reading of a .bin file. Returns a way to take the count."""
    repo.sh("echo '*.bin filter=count' > .git/info/attributes")
    repo.sh("git config filter.count.clean 'printf x >> ../count; cat'")
    return lambda: len(repo.sh("touch ../count; cat ../count; rm ../count"))


def test_a_file_is_read_again_only_if_its_id_may_have_changed(make):
    repo = make({"src/held.bin": "1"})
    readings, paths = counting(repo), ["src/held.bin", "src/new.bin"]
    repo.status()
    repo.sh("yes | head -c 2000000 > src/new.bin; touch -d 2020-01-01 src/held.bin; sleep 0.05; git add -u")
    readings()
    first = Tree(str(repo.path)).digests(paths)
    assert readings() == 1 and Tree(str(repo.path)).digests(paths) == first and readings() == 0
    repo.sh(
        "for f in src/*.bin; do cp -p $f ../old; printf 2 | dd of=$f conv=notrunc; touch -r ../old $f; done"
    )
    time.sleep(0.05)
    second = Tree(str(repo.path)).digests(paths)
    assert not set(first.values()) & set(second.values())
    repo.sh("git config filter.count.clean 'head -c 1'")
    assert len(set(Tree(str(repo.path)).digests(paths).values())) == 1


@pytest.fixture
def copied(tmp_path):
    """A project of 100 committed files whose times were set, as unpacking an archive does."""
    repo = Repo(tmp_path)
    repo.put({".phasegate/.gitignore": "*", **{f"src/{number}": "one" for number in range(100)}})
    repo.sh("git init -q; touch -d 2020-01-01 src/*; git add -A; git commit -qm a; sleep 0.03")
    return repo


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that we have read ourselves."""
    names, plain_id = [], hashing._plain_id
    monkeypatch.setattr(hashing, "_plain_id", lambda *given: names.append(given[0]) or plain_id(*given))
    return names


def changes(repo):
    tree = Tree(str(repo.path))
    return list(tree._changes(tree.head, lambda path: True, None, [], thorough=True))


def test_a_copied_tree_is_read_once_and_an_edit_within_gits_second_is_seen(copied, opened):
    time.sleep(1.02 - time.time() % 1)
    copied.sh("touch -d 2020-01-01 src/*; git status; sleep 0.03")
    assert changes(copied) == [] and len(opened) == 100
    assert changes(copied) == [] and len(opened) == 100
    copied.sh("printf two > src/7; touch -d 2020-01-01 src/7")
    assert changes(copied) == ["src/7"] and len(opened) <= 101


def test_what_a_hook_read_of_it_in_time_is_not_read_again(copied, opened, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(OutOfTimeError):
        patch.setattr(LIFETIME, "deadline", 29.5)
        patch.setattr(time, "monotonic", lambda: len(opened))
        changes(copied)
    assert len(opened) == 30
    assert changes(copied) == [] and len(opened) == 100


def test_a_new_attribute_changes_no_file_that_git_would_leave_alone(copied):
    copied.put({"src/crlf": "a\r\n"})
    copied.sh(
        "touch -d 2020-01-01 src/crlf; git add -A; git commit -qm b; echo '* text' > .git/info/attributes"
    )
    assert changes(copied) == []


def test_an_edit_in_the_second_of_git_add_is_seen_after_the_index_is_written_again(tmp_path):
    repo = Repo(tmp_path)
    repo.sh("git init -q; printf one > a; cp -p a old; git add a; printf two > a; touch -r old a")
    repo.sh("sleep 1; git add old")
    assert Tree(str(tmp_path)).digests(["a"]) == {"a": repo.sh("git hash-object a").strip()}


def test_an_edit_that_git_misses_while_it_is_at_work_is_seen(tmp_path):
    repo = Repo(tmp_path)
    repo.sh("git init -q")
    time.sleep(1.02 - time.time() % 1)
    repo.sh("echo aaa >f; (echo f; sleep .2; echo bbb >f; sleep .9) | git update-index --add --stdin")
    assert Tree(str(tmp_path)).digests(["f"]) == {"f": repo.sh("git hash-object f")}


def test_a_push_is_known_where_git_shows_signatures(make):
    repo = make()
    repo.sh(
        "ssh-keygen -qt ed25519 -N '' -f ../key; git config gpg.format ssh; git config user.signingKey ../key"
    )
    repo.sh("git config log.showSignature true; git config gpg.ssh.allowedSignersFile /dev/null")
    repo.sh("echo 2 > src/a.py; git commit -S -qam a; git push -q origin HEAD:main")
    pushed = Tree(str(repo.path)).pushed_since("2020-01-01T00:00:00+00:00")
    assert ("src/a.py", repo.sh("git rev-parse HEAD:src/a.py").strip()) in pushed


@slow
def test_no_hook_reads_an_approved_large_file_again(make):
    repo = make().planned()
    readings = counting(repo)
    repo.sh("head -c 50000000 /dev/urandom > src/large.bin; sleep 0.05")
    repo.through("build")
    assert readings() == 1
    assert not repo.hook(repo.payload("PreToolUse", "Bash", {"command": SHIP})).denial and readings() == 0
    repo.sh("cp -p src/large.bin ../large; echo >> src/large.bin")
    assert "src/large.bin" in repo.bash(SHIP).refused
    repo.sh(f"git reset -q HEAD~; cp ../large src/large.bin; {SHIP}")
    assert arrived(repo, "src/large.bin") and repo.verify(base="origin/main")["verified"]


@slow
def test_a_file_that_has_grown_huge_stops_only_what_depends_on_it(make):
    repo = make().planned()
    repo.put({"src/a.py": "2"})
    repo.through("build").sh("truncate -s 1500M src/a.py")

    def denial(command):
        return repo.hook(repo.payload("PreToolUse", "Bash", {"command": command})).denial

    assert not any(
        map(denial, ["rm src/a.py", "git restore src/a.py", "phasegate status", "git status", "make"])
    )
    assert not running_in(repo) and repo.checkpoint("build")["stale"]


def running_in(repo):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            found += [process.name] * os.readlink(process / "cwd").startswith(str(repo.path))
        except OSError:
            continue
    return found


def soon(condition):
    return any(condition() or time.sleep(0.02) for _ in range(500))


@pytest.mark.skipif(not os.path.isdir("/proc/self"), reason="it lists processes as Linux does")
@pytest.mark.parametrize(
    "ending", ["kill", *(pytest.param(each, marks=slow) for each in ("terminate", "wait"))]
)
def test_nothing_that_a_hook_started_outlives_it(make, ending):
    repo = make()
    repo.sh("echo '*.new filter=slow' > .git/info/attributes")
    repo.sh("git config filter.slow.clean 'touch ../began; sleep 30'; echo 1 > src/a.new")
    with subprocess.Popen(["phasegate-hook"], cwd=repo.path, stdin=subprocess.PIPE, text=True) as hook:
        hook.stdin.write(json.dumps(repo.payload("PreToolUse", "Bash", {"command": SHIP})))
        hook.stdin.close()
        assert soon((repo.path.parent / "began").exists) and len(running_in(repo)) > 2
        getattr(hook, ending)()
    assert soon(lambda: not running_in(repo))


@pytest.mark.parametrize("folder", ["a:b/project", pytest.param('a "b\\ é/pro:ject', marks=slow)])
def test_any_path_will_do_for_a_project(make, folder):
    repo = make(folder=folder).planned()
    repo.put({"src/a.py": "2"})
    assert "src/a.py" in repo.bash(SHIP).refused and not arrived(repo)
    assert not repo.through("build").bash(SHIP).refused and arrived(repo)


@slow
def test_a_file_yet_to_be_made_does_not_hide_what_is_added_with_it(make):
    repo = make().planned()
    repo.put({"src/a.py": "2"})
    assert (
        "src/a.py"
        in repo.bash("echo > notes && git add notes src/a.py && git commit -m a && git push").refused
    )


@slow
def test_an_agents_sparse_checkout_must_keep_the_log_and_the_hooks(make):
    repo = make({"src/in/a.py": "1", "src/out/b.py": "1"}).planned()
    for command in ("set src/in", "init --cone", "set --stdin < list"):
        assert repo.refusal(f"git sparse-checkout {command}").endswith(": .phasegate .claude")
    assert repo.refusal("git sparse-checkout set src/in .claude").endswith(": .phasegate")
    for command in ("set src/in .claude .phasegate/", "add src/out", "reapply", "list", "disable"):
        assert not repo.bash(f"git sparse-checkout {command}").denial
        assert repo.status()["session"]


@slow
@pytest.mark.parametrize("options", ["", "--sparse-index"])
@pytest.mark.parametrize("as_told", [True, False])
def test_a_sparse_checkout_deletes_nothing_and_brings_its_record(make, options, as_told):
    repo = make({"src/in/a.py": "1", "src/out/b.py": "1"})
    spare = (
        repo.path / ".phasegate/records/spare.jsonl"
    )  # or git would delete the log, which is outside the cone
    repo.do("begin t").put({spare: ""})
    repo.sh(f"git sparse-checkout set {options} src/in .claude")
    spare.unlink()
    assert repo.breaches() == []
    repo.put({"PLAN.md": "plan"})
    repo.through("plan").put({"src/in/a.py": "2"})
    repo.through("build")
    assert list(repo.events("checkpoint.submitted")[-1]["data"]["manifest"]) == ["src/in/a.py"]
    repo.bash(repo.status()["next"]["command"] if as_told else "git add -A; git commit -qm work")
    if not as_told:
        assert not repo.bash(commands_in(repo.bash("git push").denial)[0]).denial
    assert not repo.bash("git push").denial and repo.status()["session"] is None
    repo.sh("git clone -q --sparse -b work ../origin ../ci")
    assert Repo(repo.path.parent / "ci").verify(base="origin/main")["verified"]


def test_what_git_lacked_is_asked_for_again_once_it_may_have_come(repo):
    theirs, git = repo.add_remote(), Git(str(repo.path))
    commit = theirs.sh("git commit -q --allow-empty -m theirs; git push -q; git rev-parse HEAD")
    assert git.resolve(commit) is None
    git.run("fetch", "--quiet", "origin", commit)
    assert git.resolve(commit) == commit
    blob = git.run("hash-object", "--stdin", feed=b"new").decode().strip()
    assert git.contents([blob]) == {}
    git.run("hash-object", "-w", "--stdin", feed=b"new")
    assert git.contents([blob]) == {blob: b"new"}
