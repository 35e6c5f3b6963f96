import pytest

from tests.support import Repo

PLANS = """
version: 1
checkpoints:
  plan: {covers: ["%s"], ignore_ticks: true}
gates:
  - {write: /src/, needs: plan}
"""
SLOW = pytest.mark.slow


def linked(tmp_path, covers, links, is_committed=False):
    files = {"notes/a.md": "old\n", ".gitignore": "private/\n", "src/app.py": ""}
    repo = Repo(tmp_path / "project").set_up(files, workflow=PLANS % covers)
    repo.sh(f"mkdir docs private; {links}")
    if is_committed:
        repo.commit()
    return repo


@pytest.mark.parametrize("is_committed", [False, pytest.param(True, marks=SLOW)])
@pytest.mark.parametrize(
    ("covers", "links", "target"),
    [
        ("/PLAN.md", "ln -s notes/a.md PLAN.md", "notes/a.md"),
        ("/docs/plans/*.md", "ln -s ../notes docs/plans", "notes/a.md"),
        pytest.param("/PLAN.md", "ln -s private/a.md PLAN.md", "private/a.md", marks=SLOW),
        pytest.param("/PLAN.md", "ln -s notes/a.md hop; ln -s $PWD/hop PLAN.md", "notes/a.md", marks=SLOW),
        pytest.param("/docs/", "ln -s ../notes docs/plans", "notes/a.md", marks=SLOW),
        pytest.param(
            "/docs/**/*.md", "mkdir docs/x; ln -s ../../notes/a.md docs/x/b.md", "notes/a.md", marks=SLOW
        ),
        pytest.param(
            "/docs/plans/*.md",
            "rmdir docs; ln -s private docs; mkdir docs/plans",
            "private/plans/a.md",
            marks=SLOW,
        ),
    ],
)
def test_what_a_covered_link_leads_to_is_shown_and_approved(tmp_path, covers, links, target, is_committed):
    repo = linked(tmp_path, covers, links, is_committed)
    repo.put({target: "- [ ] the real plan\n"})
    repo.do("begin t", "start plan", "submit plan")
    assert "+- [ ] the real plan" in repo.cli("approve", typed="y\n").stdout
    assert not repo.write("src/app.py")
    repo.put({target: "- [x] the real plan\n"})
    assert not repo.write("src/app.py")
    repo.put({target: "- [ ] another plan\n"})
    assert target in repo.write("src/app.py")
    assert repo.verify()["verified"]


def test_a_new_link_to_an_old_file_shows_its_text_and_cannot_be_turned(tmp_path):
    repo = linked(tmp_path, "/PLAN.md", "ln -s notes/a.md hop; ln -s hop PLAN.md")
    assert "+old" in repo.do("begin t", "start plan", "submit plan").cli("approve", typed="y\n").stdout
    repo.sh("ln -sf src/app.py hop")
    assert "stale" in repo.write("src/app.py")


@pytest.mark.parametrize("target", ["../secret", pytest.param(".git/config", marks=SLOW)])
def test_a_link_out_of_the_project_is_neither_read_nor_submitted(tmp_path, target):
    repo = linked(tmp_path, "/PLAN.md", f"echo hidden > ../secret; ln -s {target} PLAN.md")
    result = repo.do("begin t", "start plan").ask("submit", "plan")
    assert not result["ok"] and "Put a copy in the link's place" in result["message"]
    assert repo.sh("grep -rl hidden .phasegate || true") == ""


def test_a_link_among_pushed_code_may_lead_anywhere(tmp_path):
    workflow = "version: 1\ncheckpoints: {build: {covers: /src/}}\ngates: {push: /src/, needs: build}"
    repo = Repo(tmp_path / "project").set_up({"src/a": ""}, workflow=workflow)
    repo.add_remote()
    repo.do("begin t").sh("ln -s /usr/lib src/lib")
    assert not repo.through("build").bash("git add -A && git commit -qm a && git push").refused
    assert repo.sh("git -C ../origin show main:src/lib") == "/usr/lib"


@SLOW
def test_a_plan_replaced_behind_its_link_lets_no_work_out(repo):
    repo.add_remote()
    repo.sh("mkdir build; ln -s build/plan.md PLAN.md")
    repo.planned().put({"src/app.py": "x = 2\n"})
    repo.do("start build", "submit build").put({"build/plan.md": "another plan\n"})
    assert not repo.human("approve", "build")["ok"]
    before = repo.sh("git ls-remote origin")
    assert repo.bash("git add -A && git commit -qm work && git push").refused
    assert repo.sh("git ls-remote origin") == before
