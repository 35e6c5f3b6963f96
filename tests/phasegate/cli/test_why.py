"""`why` answers as the hook would, for a human, and does nothing."""

import json

import pytest

from tests.flow import PLAN, SAVED, Flow


def why(repo, *words, cwd=""):
    """What it says, once it is shown to have submitted, asked, spent and refused nothing."""
    repo.status()  # does what any command would, such as ending a session
    before = repo.events()
    done = repo.cli("why", *words, cwd=cwd)
    assert repo.events() == before
    assert done.returncode == ("✗" in done.stdout), done.text
    return done.stdout


def test_it_follows_a_file_through_the_work(flow):
    assert "may not write app.py" in (said := why(flow, "app.py")) and "/phasegate:small" in said
    assert "may write docs/plans/a.md.\n  No gate covers it." in why(flow, "docs/plans/a.md")
    flow.writes(SAVED, PLAN)
    assert "plan has not been submitted yet" in why(flow, "app.py")
    flow.stops()
    assert "plan waits for review.\n  Next: run `phasegate approve plan`" in why(flow, "app.py")
    flow.types("reject too vague")
    assert "plan was sent back: too vague" in why(flow, "app.py")
    flow.writes(SAVED, PLAN + "- [ ] more\n")
    flow.stops()
    flow.types("approve")
    assert why(flow, "app.py") == "✓ The agent may write app.py.\n  It needs plan, which is approved.\n"
    flow.writes("app.py", "x = 2\n")
    assert "may not push app.py as it is now" in (said := why(flow, "app.py")) and "`sh check.sh`" in said
    flow.put({SAVED: "# Another plan\n"})
    assert f"{SAVED} changed since its approval" in why(flow, "app.py")


def test_a_push_is_explained_and_the_work_not_submitted(flow):
    flow.with_plan().writes("app.py", "x = 2\n")
    flow.bash("sh check.sh")
    flow.commit()
    assert "nobody has approved app.py as it is now" in why(flow, "git", "push", "-u", "origin", "feature")
    flow.stops()
    flow.types("approve")
    flow.commit()
    assert "All that this push carries is approved" in why(flow, "git push origin feature")


def test_a_gated_command_is_not_asked_for_and_its_yes_is_not_spent(flow):
    command = "terraform destroy"
    assert "@destroy, which needs your yes.\n  Next: ask the agent to try it" in why(flow, command)
    assert flow.refusal(command) and "your answer is awaited" in why(flow, command)
    assert "was refused `terraform destroy`" in why(flow) and "your answer is awaited" in why(flow)
    flow.human("approve", next(iter(flow.project.state()["asks"])))
    assert "may run" in why(flow, command) and not flow.refusal(command)


def test_with_nothing_it_explains_the_last_refusal_as_things_now_stand(flow):
    assert why(flow) == "Nothing has been refused here.\n"
    flow.writes("phasegate.yaml")
    assert "tried to change phasegate.yaml" in why(flow)
    flow.writes("app.py")
    assert why(flow).startswith("Just now, the agent was refused a write of app.py. As things stand now:\n✗")
    flow.with_plan()
    assert "✓ The agent may write app.py" in why(flow)
    flow.ask("approve", "build")
    assert "Only a human" in why(flow)


def test_a_word_that_is_a_file_and_a_command_is_answered_as_both(flow):
    flow.sh("mkdir 'my dir'; echo 'terraform destroy' > 'my dir/go'; chmod +x 'my dir/go'")
    said = why(flow, "./go", cwd="my dir")
    assert "may not write my dir/go" in said and "may not run `./go`" in said
    assert why(flow, "my dir/new.py").startswith("✗ The agent may not write my dir/new.py.")
    assert why(flow, "./go now", cwd="my dir").startswith("✗ The agent may not run `./go now`")
    assert "run" not in json.loads(flow.cli("why", "--json", "my dir/go").stdout)["answers"][0]["verdict"]


@pytest.mark.parametrize(("word", "said"), [(".", "is a folder"), (" ", "Give a path or a command")])
def test_what_is_neither_is_refused(flow, word, said):
    assert (done := flow.cli("why", word)).returncode == 2 and said in done.stderr


def test_under_watch_mode_all_is_open_and_it_says_what_would_not_be(tmp_path):
    flow = Flow(tmp_path / "project").ready(("version: 2", "version: 2\nmode: watch"))
    assert "✓ The agent may write app.py.\n  This project only watches" in why(flow, "app.py")


def test_a_checkpoint_and_a_gate_are_asked_about_by_name(flow):
    assert "plan is not approved.\n  That is because no work is under way here." in why(flow, "plan")
    flow.with_plan().writes("app.py", "x = 2\n")
    assert "✓ plan is approved" in why(flow, "plan") and "build has not been submitted" in why(flow, "build")
    flow.sh("mkdir build; git remote rename origin ours")
    assert "git push ours HEAD" in why(flow, "push") and "not approved" in why(flow, "build")
    assert "Work that is committed later is judged then" in why(flow, "push")


def test_an_edit_that_is_not_yet_in_force_is_named(flow):
    flow.status()
    flow.put({"phasegate.yaml": flow.read("phasegate.yaml").replace('["**",', '["**", "!/notes/",')})
    assert "`phasegate adopt`" in why(flow, "notes/a.md")


def test_a_name_stays_text(flow):
    assert "\x1b" not in why(flow, "a\x1b[2J[red].py")
