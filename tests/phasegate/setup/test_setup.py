import json

import pytest

from tests.support import BIN, Repo

THEIRS = (
    '{\r\n\t"model": "é", "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "mine"}]}]}\r\n}'
)


def files(repo):
    found = (path for path in repo.path.rglob("*") if ".phasegate" not in path.parts)
    return {str(path.relative_to(repo.path)): path.is_file() and path.read_bytes() for path in found}


@pytest.mark.parametrize("existing", [{}, {".claude/settings.json": THEIRS, ".gitignore": "out"}])
def test_init_can_be_run_twice_and_uninstall_takes_out_exactly_what_it_put_in(tmp_path, existing):
    repo = Repo(tmp_path)
    repo.put(existing)
    before = files(repo)
    assert repo.cli("init", "--preset", "mistaber").returncode == 0
    installed = files(repo)
    assert not any(
        str(tmp_path).encode() in text or str(BIN).encode() in text for text in installed.values() if text
    )
    assert set(json.loads(repo.cli("init", "--json").stdout)["files"].values()) == {"unchanged"}
    assert files(repo) == installed
    repo.status()
    assert repo.cli("uninstall", env={"CLAUDECODE": "1"}).returncode == 1
    assert repo.cli("uninstall").returncode == 0 and files(repo) == before
    assert "workflow.adopted" in repo.cli("log").stdout and repo.write("ontology/a.lp") is None


def test_uninstall_keeps_what_was_added_since(tmp_path):
    repo = Repo(tmp_path)
    repo.put({".claude/settings.local.json": THEIRS})
    repo.cli("init", "--local")
    settings = json.loads(repo.read(".claude/settings.local.json"))
    assert settings["hooks"]["PreToolUse"][0]["hooks"] == [{"command": "mine"}]
    repo.put(
        {".claude/settings.local.json": json.dumps({**settings, "theme": "dark"}), "phasegate.yaml": "# mine"}
    )
    repo.cli("uninstall")
    assert json.loads(repo.read(".claude/settings.local.json")) == {**json.loads(THEIRS), "theme": "dark"}
    assert repo.read("phasegate.yaml") == "# mine" and not (tmp_path / ".claude/settings.json").exists()


@pytest.mark.parametrize("text", ["{,}", "[]", '{"hooks": []}'])
def test_init_changes_nothing_when_the_settings_are_broken(tmp_path, text):
    repo = Repo(tmp_path)
    repo.put({".claude/settings.json": text})
    before, done = files(repo), repo.cli("init")
    assert done.returncode == 2 and "settings.json" in done.stderr and files(repo) == before


def test_the_test_command_is_kept_as_typed(tmp_path):
    command = "npm test -- --grep 'a: {b}' # \"x\" \\1"
    repo = Repo(tmp_path).set_up(test=command).do("begin t")
    assert (
        repo.events()[0]["data"]["workflow"]["checkpoints"]["build"]["evidence"]["tests"]["command"]
        == command
    )


def test_doctor_proves_the_gate_live_and_leaves_no_trace(repo):
    done = repo.cli("doctor")
    assert (
        done.returncode == 0
        and "The gate is live" in done.stdout
        and "/PLAN.md matches nothing" in done.stdout
    )
    assert repo.events() == [] and "subfolder" in repo.cli("doctor", cwd="src").stdout


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("echo '{\"disableAllHooks\": true}' > .claude/settings.local.json", "Hooks are disabled"),
        ("rm .claude/settings.json", "No settings file installs the hooks"),
        ("sed -i 's/|Grep|/|NotebookEdit|/' .claude/settings.json", "misses the tool NotebookEdit"),
        ("sed -i 's/phasegate-hook || watching/true/' .claude/settings.json", "did not answer"),
        ("echo 'notify: x' >> phasegate.yaml", "phasegate adopt"),
    ],
)
def test_doctor_names_each_fault(repo, command, said):
    repo.do("begin t").sh(command)
    done = repo.cli("doctor")
    assert done.returncode == 1 and said in done.stdout


def test_doctor_notices_a_hook_that_is_not_on_path(repo):
    assert "not on PATH" in repo.sh(f"PATH=/usr/bin:/bin {BIN}/phasegate doctor || true")
