"""An approval is of content. With real git."""

import os

import pytest

from phasegate.statemachine.git.ignores import ignore_test
from tests.support import Repo

WORKFLOW = """
version: 1
checkpoints: {plan: {covers: [/docs/], ignore_ticks: true}, build: {}}
gates: [{write: /src/, needs: plan}]
"""
FILES = {"docs/old.md": "old\n", "docs/theirs.md": "theirs\n", "docs/ticks.md": "- [ ] a\n", "src/a.py": ""}


def approved(repo):
    repo.do("begin task").put({"docs/plan.md": "- [ ] one\n1. [ ] two\n"})
    return repo.through("plan")


@pytest.fixture
def docs(tmp_path):
    repo = Repo(tmp_path / "project").set_up(FILES, workflow=WORKFLOW)
    theirs = repo.add_remote()
    approved(repo)
    theirs.sh(
        "echo more >> docs/theirs.md; echo new > docs/new.md; git rm -q docs/old.md; git add -A; git commit -qm t; git push -q"
    )
    return repo


def holds(repo):
    is_open = repo.write("src/a.py", "") is None
    assert repo.checkpoint("plan")["stale"] != is_open
    return is_open


@pytest.mark.parametrize(
    "command",
    [
        r"sed -i 's/\[ \]/[x]/' docs/plan.md docs/ticks.md",
        "git add -A; git commit -qm a",
        "git add -A; git commit -qm a; git commit -q --amend -m b",
        "git stash -qu; git stash pop -q",
        "git switch -qc other",
        "git switch -qc work; git add -A; git commit -qm a; git switch -q main; phasegate status; git switch -q work",
        "git fetch -q",
        "git pull -q",
        "git add -A; git commit -qm a; git pull -q --rebase",
        "git add -A; git commit -qm a; git pull -q --no-rebase --no-edit",
        "touch docs/*",
        "git config core.autocrlf true; sed -i 's/$/\r/' docs/*",
    ],
)
def test_an_approval_survives(docs, command):
    assert holds(docs)
    docs.sh(command)
    assert holds(docs)
    assert docs.breaches() == []


@pytest.mark.parametrize(
    ("command", "named", "undo"),
    [
        ("echo x >> docs/plan.md", "docs/plan.md", "sed -i '$d' docs/plan.md"),
        ("echo x >> docs/old.md", "docs/old.md", "git checkout docs/old.md"),
        ("echo x > docs/more.md", "docs/more.md", "rm docs/more.md"),
        ("echo x > docs/more.md; git add -A; git commit -qm a", "docs/more.md", "git rm -q docs/more.md"),
        ("rm docs/old.md", "docs/old.md", "git checkout docs/old.md"),
        ("mv docs/plan.md docs/b.md", "docs/b.md", "mv docs/b.md docs/plan.md"),
        ("git stash -qu", "docs/plan.md", "git stash pop -q"),
        (
            "git update-index --assume-unchanged docs/old.md; echo x > docs/old.md",
            "docs/old.md",
            "echo old > docs/old.md",
        ),
        (
            "git update-index --skip-worktree docs/old.md; echo x > docs/old.md",
            "docs/old.md",
            "echo old > docs/old.md",
        ),
    ],
)
def test_an_approval_goes_stale_and_holds_again_when_that_is_undone(docs, command, named, undo):
    assert holds(docs)
    docs.sh(command)
    assert not holds(docs)
    assert named in docs.write("src/a.py")
    assert docs.checkpoint("plan")["status"] == "approved"
    docs.sh(undo)
    assert holds(docs)
    assert docs.verify()["verified"]


@pytest.mark.parametrize("name", ["docs/plan.md", "docs/old.md"])
def test_an_edit_that_keeps_size_and_time_is_seen(docs, name):
    path = docs.path / name
    docs.sh(f"touch -d '1 hour ago' {name}; git config core.trustctime false; git status")
    assert holds(docs)
    before = path.stat()
    path.write_text(path.read_text().replace("o", "0"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not holds(docs)


def test_such_an_edit_is_seen_where_every_files_time_was_set(docs):
    docs.put({f"docs/{number}.md": "one" for number in range(150)})
    docs.sh("touch -d '1 hour ago' docs/*; git add docs; git commit -qm many")
    docs.do("submit plan", "approve plan").sh("touch -d @1000000000 docs/*; sleep 0.02; git status")
    assert holds(docs)
    docs.sh("printf two > docs/7.md; touch -d @1000000000 docs/7.md")
    assert not holds(docs)


def test_the_users_index_is_never_touched(docs):
    docs.sh("touch docs/* src/*")
    before = (docs.path / ".git/index").read_bytes()
    docs.through("build").bash("python -c pass")
    docs.refusal("git add -A && git commit -m x")
    assert (docs.path / ".git/index").read_bytes() == before


def test_a_manifest_holds_git_blob_ids_and_null_for_a_deletion(repo):
    repo.planned().put({"src/new\nline א.py": "y\n"})
    repo.sh("rm src/app.py; mkdir build; echo x > build/out; ln -s PLAN.md link")
    assert repo.through("build").checkpoint("build")["manifest"] == {
        "link": repo.sh("printf PLAN.md | git hash-object --stdin"),
        "src/app.py": None,
        "src/new\nline א.py": repo.sh("echo y | git hash-object --stdin"),
    }


@pytest.mark.parametrize("options", [{"git": False}, {"commit": False}], ids=["no git", "no commit"])
def test_the_flow_works_without_history(tmp_path, options):
    repo = approved(Repo(tmp_path).set_up(FILES, workflow=WORKFLOW, **options))
    assert len(repo.checkpoint("plan")["manifest"]) == 4 and holds(repo)
    repo.sh(r"sed -i 's/\[ \]/[X]/' docs/plan.md")
    assert holds(repo)
    repo.sh("echo x >> docs/old.md")
    assert not holds(repo)
    assert holds(repo.do("submit plan", "approve plan"))


def test_a_project_in_a_subfolder_of_a_repository(tmp_path):
    top = Repo(tmp_path)
    top.put({".gitignore": "*.log\n"})
    inner = Repo(tmp_path / "a b").set_up(FILES, workflow=WORKFLOW, git=False)
    top.sh("git init -q; git add -A; git commit -qm a")
    assert inner.write("src/x.log") is None
    assert list(approved(inner).checkpoint("plan")["manifest"]) == ["docs/plan.md"]


def test_an_ignored_folder_is_covered_when_a_pattern_spells_it_out(mistaber):
    mistaber.put({".gitignore": ".mistaber-artifacts/\n", ".mistaber-artifacts/corpus-1.md": "a"})
    mistaber.do("begin t").through("corpus-prep").put({".mistaber-artifacts/corpus-1.md": "b"})
    assert mistaber.checkpoint("corpus-prep")["stale"]


def test_commits_from_before_begin_are_reviewed_under_a_push_gate(repo):
    repo.add_remote()
    repo.sh("echo 2 > src/early.py; git add -A; git commit -qm early")
    assert list(repo.planned().through("build").checkpoint("build")["manifest"]) == ["src/early.py"]


def test_submit_on_a_stale_checkpoint_reopens_it_in_the_same_append(repo):
    repo.planned().put({"PLAN.md": "new"})
    assert [e["type"] for e in repo.ask("submit", "plan")["events"]] == [
        "checkpoint.reopened",
        "checkpoint.submitted",
    ]


def test_content_changed_after_submission_is_not_approved(repo):
    repo.do("begin t", "start plan", "submit plan").put({"PLAN.md": "sneaked in"})
    assert repo.human("approve", "plan")["why"] == "changed"


def test_the_session_ends_by_itself_once_its_changes_are_committed(repo):
    repo.planned().put({"src/app.py": "2"})
    assert repo.through("build").ask("finish")["why"] == "uncommitted"
    repo.commit()
    assert repo.write("src/app.py")
    assert repo.status()["previous"]["outcome"] == "finished"
    assert repo.ask("finish")["ok"] and repo.sh("git status --porcelain") == ""


def test_a_session_whose_last_checkpoint_opens_a_write_gate_stays_open(tmp_path):
    repo = approved(Repo(tmp_path).set_up(FILES, workflow=WORKFLOW.replace(", build: {}", "")))
    repo.commit()
    assert holds(repo) and repo.ask("finish")["ok"]


def test_pinned_ignore_rules_agree_with_git(repo):
    rules = [
        "*.log",
        "!keep.log",
        "out/",
        "/top",
        "a/**",
        "!a/b",
        "gen/*",
        "!gen/keep/",
        "[x",
        "doc/*.txt",
        "\\#h",
    ]
    paths = [
        "x.log",
        "d/keep.log",
        "out/f",
        "d/out/keep.log",
        "top",
        "d/top",
        "a/b",
        "a/c",
        "gen/f",
        "gen/keep/f",
    ]
    paths += ["doc/a.txt", "doc/d/a.txt", "#h", "outer", "x.log.d/f"]
    repo.put({".gitignore": "\n".join(rules), "sub/.gitignore": "*\n!*.py\n"})
    paths += ["sub/a.py", "sub/a.c", "sub/d/a.py"]
    by_git = repo.sh(f"git check-ignore {' '.join(map(repr, paths))}").split()
    assert [path for path in paths if not repo.tool("Write", {"file_path": path}).denial] == by_git
    assert not ignore_test([])("a")


def test_a_rewritten_file_is_not_made_unchanged_by_pushing_it(docs):
    docs.sh("git pull -q; echo mine >> docs/theirs.md; git commit -qam a; git push -q")
    assert not holds(docs)


def test_a_rebase_conflict_can_be_resolved_before_the_plans_commit_is_replayed(repo):
    repo.add_remote().sh("echo theirs > src/app.py; git commit -qam t; git push -q")
    repo.planned().sh("echo mine > src/app.py; git commit -qam code")
    repo.commit()
    repo.sh("! git pull -q --rebase")
    assert not (repo.path / "PLAN.md").exists() and repo.write("src/app.py") is None
    repo.put({"PLAN.md": "another"})
    assert repo.write("src/app.py")
