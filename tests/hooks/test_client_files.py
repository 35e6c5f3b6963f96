"""The client's own files, and copies of its settings, block nothing."""

import shutil

import pytest

NOTES = (".claude/plans/quiet-fox.md", ".claude/agent-memory/reviewer/MEMORY.md")
MASKS = "touch .bashrc .mcp.json .idea .claude/agents .env HEAD; chmod 444 .env HEAD"


def test_the_clients_notes_are_written_behind_a_shut_gate_and_reviewed_before_a_push(flow):
    flow.do("begin t")
    assert not any(flow.writes(path).denial for path in NOTES)
    flow.commit()
    assert "BREACH" not in flow.bash(f"python -c \"open('{NOTES[1]}', 'w').write('more')\"").context
    assert flow.breaches() == [] and flow.verify()["verified"]
    assert flow.bash("git push origin HEAD").denial and not flow.sh("git ls-remote origin feature")


def test_nothing_else_hides_among_the_notes(repo):
    repo.sh("mkdir -p .claude/plans; ln -s ../../src/app.py .claude/plans/link.md")
    for path in (".claude/plans/code.py", ".claude/plans/link.md", ".claude/agents/a.md", "src/plans/a.md"):
        assert repo.write(path), path


def test_a_gate_that_spells_the_notes_out_holds(repo):
    repo.put({"phasegate.yaml": "version: 1\ncheckpoints: {a: {}}\ngates: {write: /.claude/, needs: a}"})
    assert repo.do("adopt").write(NOTES[0])


def test_the_sandboxs_empty_files_are_no_breach_and_no_part_of_a_review(flow):
    flow.do("begin t").sh(MASKS)
    assert flow.breaches() == [] and not flow.refusal("rm -f .bashrc .env")
    assert flow.write(".mcp.json", "{}")
    flow.with_plan().put({"app.py": "x = 2\n"})
    flow.bash("sh check.sh")
    assert list(flow.do("submit build").events("checkpoint.submitted")[-1]["data"]["manifest"]) == ["app.py"]


def test_other_new_files_are_still_breaches(repo):
    repo.do("begin t").sh(
        "echo x > .bashrc; touch .nojekyll config src/__init__.py; chmod 444 src/__init__.py"
    )
    assert repo.breaches() == [".bashrc", ".nojekyll", "config", "src/__init__.py"]


@pytest.mark.parametrize("command", ["cp -r . ../copy", "rsync -a ./ ../copy"])
def test_a_copy_of_the_project_is_no_change_to_the_users_settings(repo, command):
    assert not repo.bash(command).denial
    if shutil.which(command.split()[0]):
        assert repo.read("../copy/.claude/settings.json") == repo.read(".claude/settings.json")


def test_a_copy_onto_settings_that_the_client_reads_is_refused(repo):
    assert "the user's settings.json" in repo.refusal("cp -r . ~")
    assert "settings.json" in repo.refusal("cp -r .claude ..")
