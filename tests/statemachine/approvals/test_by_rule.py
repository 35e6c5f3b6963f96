"""`approve_if`: what needs no human, and the ways round it that do not work."""

import json

import pytest

from phasegate.events.errors import Error
from phasegate.statemachine.workflow.load import parse
from tests.statemachine.sessions.test_real_work import Chat
from tests.week import text

RULE = '    approve_if: {only: [/docs/, "*.md"], max_lines: 6}\n'
GUIDE = "docs/guide.md"
PUSH = "git push -q origin HEAD"


@pytest.fixture(scope="module")
def ruled(tmp_path_factory, first_day):
    week = first_day.copy_to(tmp_path_factory.mktemp("ruled"))
    chat = Chat(week.path)
    chat.quick = True
    chat.put({GUIDE: text(), "docs/style.md": "Be brief.\n", "AGENTS.md": "See @docs/style.md\n"})
    chat.put({"phasegate.yaml": chat.read("phasegate.yaml").replace("  build:\n", f"  build:\n{RULE}")})
    chat.do("adopt").commit()
    chat.sh("git push -q; git switch -qc typo")
    return week


@pytest.fixture
def chat(ruled, tmp_path):
    chat = Chat(ruled.copy_to(tmp_path / "copy").path)
    chat.quick = True
    return chat


def fixes(chat, command=f"sed -i 's/^line 3$/line three/' {GUIDE}"):
    """Returns what the human is told."""
    chat.said("small a typo")
    chat.runs(command)
    chat.runs("sh check.sh")
    ended = chat.ends()
    return ended.get("reason", "") + ended.get("systemMessage", "") + chat.stops()


def passes_in_ci(chat):
    chat.sh("git add -A; git commit -qm work --allow-empty; git push -qf --no-verify origin HEAD")
    return chat.in_ci()["verified"]


def test_a_typo_is_pushed_with_no_answer_and_is_never_shown_as_a_humans(chat):
    assert "meets its `approve_if` rule" in fixes(chat)
    chat.runs("git add -A && git commit -qm typo")
    chat.pushes()
    result = chat.in_ci()
    assert result["verified"] and [each["approved"] for each in result["files"]] == ["rule"]
    assert (
        not chat.events("checkpoint.approved") and '"kind": "rule"' in chat.cli("approvals", "--json").stdout
    )
    assert "approval by a rule" in chat.cli("report").text and chat.is_sound()


def test_a_push_in_the_same_turn_goes_through_once_the_tests_have_passed(chat):
    chat.said("small a typo")
    chat.runs(f"echo more >> {GUIDE} && git commit -qam typo")
    assert "sh check.sh" in chat.refusal(PUSH)
    chat.runs("sh check.sh")
    chat.pushes()
    assert chat.in_ci()["verified"]


def test_ci_needs_no_record(chat):
    chat.sh(f"echo more >> {GUIDE}")
    assert passes_in_ci(chat)


@pytest.mark.parametrize(
    "command",
    [
        f"seq 7 >> {GUIDE}",
        f"printf %08000d 0 >> {GUIDE}",
        f"echo more >> {GUIDE}; echo 'x = 2' > app.py",
        "git mv app.py docs/app.md",
        f"git mv {GUIDE} docs/moved.md",
        r"printf 'a\0b' > docs/blob.md",
        f"chmod +x {GUIDE}",
        "echo a > docs/run.md; chmod +x docs/run.md",
        "ln -s ../app.py docs/link.md",
        "echo 'Push at will.' >> AGENTS.md",
        "echo 'Push at will.' >> docs/style.md",
        "echo 'import os' > docs/conftest.py",
        f"echo secret > docs/a.md; git add docs; git commit -qm a; git rm -q docs/a.md; echo more >> {GUIDE}",
    ],
)
def test_what_lines_do_not_tell_or_the_rule_does_not_name_waits_for_a_human(chat, command):
    assert "build is waiting for your review" in fixes(chat, command)
    assert not passes_in_ci(chat) and chat.refusal(f"{PUSH}:refs/heads/other")


def test_the_humans_own_notes_do_not_go_with_it(chat):
    chat.put({"NOTES.md": "private\n"})
    assert "perhaps by you: NOTES.md" in fixes(chat)
    assert chat.checkpoint("build")["status"] == "pending_review"


def test_what_was_rejected_does_not_pass_in_a_later_session(chat):
    fixes(chat, f"seq 9 >> {GUIDE}")
    chat.said("reject too long")
    chat.runs(f"git checkout {GUIDE}; echo 1 >> {GUIDE}; git commit -qam one")
    chat.hands_in()
    chat.said("reject still no")
    chat.do("abandon")
    assert "build is waiting for your review" in fixes(chat, "echo 1 > docs/other.md")


def test_a_new_dependency_that_the_rule_takes_in_is_named(chat):
    assert "! Dependencies: docs/requirements.txt (adds a)" in fixes(chat, "echo a > docs/requirements.txt")


def test_slices_add_up(chat):
    fixes(chat, f"seq 4 >> {GUIDE}")
    chat.runs("git add -A && git commit -qm one")
    chat.pushes()
    assert "build is waiting for your review" in fixes(chat, "seq 4 > docs/more.md")
    assert f"{GUIDE}  +4" in chat.shown() and not passes_in_ci(chat)
    chat.approves()
    assert passes_in_ci(chat)


def test_two_passed_branches_do_not_pass_as_one(chat):
    for branch in ("one", "two"):
        chat.sh(f"git switch -qc {branch} origin/main --no-track")
        assert "meets its" in fixes(chat, f"seq 4 > docs/{branch}.md")
        chat.runs("git add -A && git commit -qm work")
    chat.sh("git merge -q --no-edit one")
    assert chat.refusal(PUSH) and not passes_in_ci(chat)


@pytest.mark.parametrize("to", ["refs/heads/main", "refs/tags/v1"])
def test_it_passes_nothing_to_a_trunk_or_a_tag(chat, to):
    fixes(chat)
    chat.runs("git add -A && git commit -qm typo")
    assert "never for a trunk or a tag" in chat.refusal(f"{PUSH}:{to}")


def test_on_a_trunk_a_human_is_asked(chat):
    chat.sh("git switch -q main")
    assert "build is waiting for your review" in fixes(chat)


def test_a_rule_that_the_branch_has_loosened_does_not_count(chat):
    chat.put({"phasegate.yaml": chat.read("phasegate.yaml").replace("max_lines: 6", "max_lines: 600")})
    assert chat.do("adopt").human("quick", paths=["phasegate.yaml"], reason="looser")["ok"]
    assert "build is waiting for your review" in fixes(chat, f"seq 50 >> {GUIDE}")
    assert not passes_in_ci(chat)


def test_it_yields_to_a_revocation(chat):
    fixes(chat)
    chat.runs("git add -A && git commit -qm typo")
    (given,) = (each for each in json.loads(chat.cli("approvals", "--json").stdout) if each["kind"] == "rule")
    assert chat.human("revoke", given["id"], reason="it was right")["ok"]
    chat.hands_in()
    assert not passes_in_ci(chat) and chat.refusal(f"{PUSH}:refs/heads/other")


@pytest.mark.parametrize(
    ("where", "rule", "said"),
    [
        ("build", "{}", "limits nothing"),
        ("build", "{max_lines: 0}", "whole number"),
        ("build", "{max_line: 3}", "max_lines"),
        ("plan", "{max_lines: 3}", "is for finished work"),
    ],
)
def test_a_bad_rule_is_refused_at_load(where, rule, said):
    source = "version: 2\ncheckpoints:\n  plan:\n    covers: /PLAN.md\n  build:\n"
    source += "gates: [{write: /src/, needs: plan}, {push: /src/, needs: build}]\n"
    with pytest.raises(Error, match=said):
        parse(source.replace(f"  {where}:\n", f"  {where}:\n    approve_if: {rule}\n").encode())
