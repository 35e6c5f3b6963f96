"""A conflict is never submitted, and the agent can always resolve it."""

import pytest

from tests.flow import PLAN, SAVED

pytestmark = pytest.mark.long

MARKED = "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"
PULLS = {
    "autostash": "git pull -q --rebase --autostash origin main",
    "stash pop": "git stash -q && git pull -q --rebase origin main && git stash pop",
}


def teammate_pushes(flow):
    flow.sh("cd ../theirs; echo 'x = 3' > app.py; git commit -qam theirs; git push -q")


def conflicts(flow, how="autostash"):
    teammate_pushes(flow)
    assert not flow.bash(PULLS[how]).denial and "<<<<<<<" in flow.read("app.py")


def hands_in(flow):
    flow.bash("sh check.sh")
    return flow.stops()


def resolves(flow):
    assert not flow.writes("app.py", "x = 5\n").denial
    assert not flow.bash("git add app.py").denial and flow.breaches() == []
    assert "build is waiting for your review" in hands_in(flow)
    assert "is approved" in flow.types("approve").json["systemMessage"] and flow.verify()["verified"]


@pytest.fixture
def working(flow):
    flow.with_plan().writes("app.py", "x = 2\n")
    return flow


@pytest.mark.parametrize("is_added", [False, True])
@pytest.mark.parametrize("how", PULLS)
def test_markers_are_refused_at_every_door_and_the_file_is_named(working, how, is_added):
    conflicts(working, how)
    working.bash("git add app.py" if is_added else "true")
    assert "unresolved in app.py" in hands_in(working)
    refused = working.ask("submit", "build")
    assert refused["why"] == "conflict" and "app.py" in refused["message"]
    assert "unresolved in app.py" in working.types("approve").json["reason"]
    assert "unresolved in app.py" in working.cli("approve", "--yes", typed="").text
    assert len(working.events("checkpoint.submitted")) == 1  # the plan
    resolves(working)


def test_what_waits_is_not_approved_as_it_now_stands_with_markers(working):
    hands_in(working)
    conflicts(working)
    working.bash("git add app.py; sh check.sh")
    done = working.cli("approve", "build", typed="y\n")
    assert done.returncode == 1 and "unresolved in app.py" in done.text
    assert working.checkpoint("build")["status"] != "approved"


def test_a_conflict_with_no_markers_is_refused_while_git_lists_it(working):
    working.sh("cd ../theirs; git rm -q app.py; git commit -qm theirs; git push -q")
    working.bash(PULLS["autostash"])
    assert "app.py" in hands_in(working) and working.ask("submit", "build")["why"] == "conflict"


@pytest.mark.parametrize("text", ["a\n>>>>>>> theirs\n", "<<<<<<< HEAD\r\na\r\n", "<<<<<<<\na\n"])
def test_a_marker_that_was_overlooked_is_refused(working, text):
    working.writes("app.py", text)
    assert "unresolved in app.py" in hands_in(working)


def test_finished_work_whose_markers_were_committed_can_be_resolved_behind_the_shut_gate(working):
    hands_in(working)
    working.types("approve")
    working.bash("git add -A && git commit -qm work")
    teammate_pushes(working)
    working.bash("git pull -q --rebase origin main")
    working.bash("git add app.py && GIT_EDITOR=true git rebase --continue")
    assert "unresolved in app.py" in hands_in(working) and working.writes("other.py").denial
    resolves(working)
    assert working.writes("app.py").denial


def test_a_conflict_in_the_humans_own_edit_does_not_hold_up_the_plan_for_resolving_it(flow):
    flow.put({"app.py": "x = 2\n"})
    conflicts(flow)
    assert "write the plan" in flow.writes("app.py").denial
    flow.writes(SAVED, PLAN)
    assert "plan is waiting" in flow.stops() and flow.types("approve").context
    resolves(flow)


@pytest.mark.parametrize(
    "files",
    [
        {"README.md": "Heading\n=======\n\n" + "<" * 40 + "\n"},
        {"README.md": "".join(f"    {line}\n" for line in MARKED.splitlines())},
        {"case.txt": MARKED, ".gitattributes": "case.txt conflict-marker-size=32\n"},
        {"case.bin": f"\0\n{MARKED}"},
    ],
)
def test_a_file_that_rightly_holds_such_lines_is_submitted(working, files):
    working.put(files)
    assert "build is waiting for your review" in hands_in(working)


def test_markers_that_were_there_before_hold_nothing_up(flow):
    theirs = type(flow)(flow.path.with_name("theirs"))
    theirs.put({"edited.txt": MARKED, "moved.txt": f"{MARKED}\n"})
    theirs.sh("git add -A; git commit -qm cases; git push -q")
    flow.sh("git pull -q origin main")
    flow.with_plan().bash("echo more >> edited.txt; mv moved.txt there.txt")
    assert "build is waiting for your review" in hands_in(flow)


def test_markers_of_the_size_that_a_file_is_given_are_refused_and_a_human_can_override(working):
    working.put({".gitattributes": "app.py conflict-marker-size=32\n"})
    conflicts(working)
    working.bash("git add app.py")
    assert "unresolved in app.py" in hands_in(working)
    assert working.human("override", "build", reason="meant")["ok"]
