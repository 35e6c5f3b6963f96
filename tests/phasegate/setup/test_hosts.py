"""`init --host`, `uninstall` and `doctor`, for the hosts besides the default."""

import json

import pytest

from phasegate.events.errors import Error
from phasegate.hooks import hosts
from phasegate.setup import doctor, install, removal
from tests.dialects import DIALECTS, Hosted
from tests.support import Repo

pytestmark = pytest.mark.slow

SKILL = ".agents/skills/phasegate/SKILL.md"
OWN = {
    "codex": '{\r\n\t"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "mine"}]}]}\r\n}',
    "gemini": '\ufeff// mine\n{\n  "url": "http://a/*b", /* kept */\n  "ui": {}  // too\n}\n',
    "cursor": '{"version": 1, "hooks": {"preToolUse": [{"command": "mine"}]}}',
}


def init(repo, *names, **options):
    return install.init(str(repo.path), "auto", None, options.pop("local", False), named=names, **options)


def findings(repo, level):
    return "\n".join(
        each["finding"] for each in doctor.examine(repo.project, str(repo.path)) if each["level"] == level
    )


@pytest.fixture
def new(tmp_path):
    repo = Repo(tmp_path / "project")
    repo.sh("git init -q")
    return repo


@pytest.mark.parametrize("name", hosts.NAMES[1:])
def test_in_and_out(new, name):
    file = DIALECTS[name].file
    assert list(init(new, name)["files"]) == ["phasegate.yaml", file, SKILL, ".phasegate/.gitattributes"]
    assert set(init(new, origin=None)["files"].values()) == {"unchanged"}
    assert not findings(new, "fault") and hosts.named(name).title in findings(new, "ok")
    new.put({file: new.read(file).replace("--host", "--hots")})
    assert "missing or altered" in findings(new, "fault")
    init(new, name, origin="git@example.org:tools/phasegate.git")
    assert "example.org/tools" in new.read(file) and init(new, name)["files"][file] == "unchanged"
    removal.uninstall(new.project)
    assert new.sh("ls -A").split() == [".git", ".phasegate"]


@pytest.mark.parametrize("name", OWN)
def test_the_users_settings_are_kept(new, name):
    file = DIALECTS[name].file
    new.put({file: OWN[name]})
    assert init(new)["hosts"] == [name] and not findings(new, "fault")
    assert all(
        word in new.read(file)
        for word in ("mine", "phasegate-hook", *["/* kept */", "// too"] * (name == "gemini"))
    )
    (new.path / ".phasegate/local/installed.json").unlink()  # as in a teammate's clone
    removal.uninstall(new.project)
    if name == "gemini":
        assert new.read(file) == OWN[name][1:]
    else:
        assert json.loads(new.read(file)) == json.loads(OWN[name])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not valid JSON"),
        ("[]", "shape"),
        ('{"hooks": []}', "shape"),
        ('{"hooks": { // why\n}}', "comment inside"),
    ],
)
def test_settings_that_cannot_be_merged_are_left(new, text, cause):
    new.put({".gemini/settings.json": text})
    with pytest.raises(Error, match=cause):
        init(new, "codex", "gemini")
    assert new.sh("git status --short -uall") == "?? .gemini/settings.json"


def test_one_host_comes_and_goes_with_no_breach(repo):
    repo.do("begin task")
    assert "start Codex or OpenCode here" in repo.cli("init", "--host", "codex", "--host", "opencode").text
    assert "trust its hooks" in findings(repo, "warning") and not repo.breaches()
    repo.commit()
    assert json.loads(repo.cli("uninstall", "--host", "codex", "--json").stdout)["files"] == {
        ".codex/hooks.json": "removed"
    }
    assert not repo.breaches() and [host.name for host in hosts.gating(str(repo.path))] == [
        "claude",
        "opencode",
    ]
    repo.put({".opencode/plugins/phasegate.js": ""})
    assert repo.breaches() == [".opencode/plugins/phasegate.js"]


@pytest.mark.parametrize(
    ("path", "gated"),
    [("opencode.json", "opencode"), ("opencode.jsonc", "opencode"), (".vscode/settings.json", "claude")],
)
def test_which_client_a_lone_settings_file_stands_for(new, path, gated):
    new.put({path: "{}"})
    assert init(new)["hosts"] == [gated] and not findings(new, "fault")
    assert "no hooks of phasegate's" not in findings(new, "warning")


def test_a_folder_with_no_hooks_is_a_warning_beside_a_gated_host(repo):
    repo.put({".cursor/rules/a.mdc": "", ".github/workflows/ci.yml": ""})
    assert not findings(repo, "fault") and "Cursor has a folder" in findings(repo, "warning")
    assert "Copilot" not in findings(repo, "warning")


@pytest.mark.parametrize(
    ("name", "path", "text"),
    [
        ("codex", ".codex/config.toml", "features.hooks = false"),
        ("gemini", "../home/.gemini/settings.json", '{"hooksConfig": {"enabled": false}}'),
        ("copilot", ".github/copilot/settings.json", '{"disableAllHooks": true}'),
    ],
)
def test_doctor_names_what_the_user_must_do(new, name, path, text, monkeypatch):
    monkeypatch.setenv("HOME", str(new.path.parent / "home"))
    assert "gates nothing until you trust" in "".join(init(new, name)["notices"])
    trusting = {
        "../home/.gemini/trustedFolders.json": {str(new.path): "TRUST_FOLDER"},
        "../home/.copilot/config.json": {"trustedFolders": [str(new.path)]},
    }
    new.put({path: text, **{each: json.dumps(value) for each, value in trusting.items()}})
    assert "switched off" in findings(new, "fault") and ("trust" in findings(new, "warning")) == (
        name == "codex"
    )


def test_copilot_below_the_top_of_a_repository_is_a_fault(new):
    below = Repo(new.path / "below")
    init(below, "copilot")
    assert "only at the top" in findings(below, "fault")


def test_private_hides_every_hosts_files_and_local_says_where_it_cannot(new):
    assert "no local settings" in "".join(
        init(Repo(new.path.parent / "other"), "codex", local=True)["notices"]
    )
    init(new, *hosts.NAMES, private=True)
    assert not new.sh("git status --short")


def test_what_opencode_installs_for_itself_is_no_breach(tmp_path):
    agent = Hosted(tmp_path / "project").gated_for("opencode")
    agent.saves("PLAN.md", "# Plan\n")
    names = "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore"
    agent.put(
        {".opencode/.gitignore": names, ".opencode/package.json": "{}", ".opencode/node_modules/a/b.js": ""}
    )
    assert not agent.runs("sh check.sh").all.count(".opencode") and ".opencode" not in json.dumps(
        agent.status()
    )
    assert "BREACH" in agent.runs("python -c \"open('.opencode/.gitignore', 'a').write('\\n*.js')\"").context


def test_a_command_in_a_hosts_shell_names_only_its_ways(repo):
    repo.do("begin task", "start plan").put({"PLAN.md": "plan"})
    said = repo.cli("submit", "plan", env={"GEMINI_CLI": "1"}).text
    assert "phasegate approve plan" in said and "/phasegate:" not in said
    assert repo.events("checkpoint.submitted")[0]["actor"] == {
        "kind": "agent",
        "name": "gemini",
        "channel": "shell",
    }


@pytest.mark.parametrize(
    ("name", "old", "new_text", "flaw"),
    [
        *((name, "{", "\ufeff{", "a byte order mark") for name in ("codex", "gemini", "copilot")),
        ("copilot", "{", "// ours\n{", "a comment"),
        ("codex", "{", '{"$schema": "x",', 'the key "$schema"'),
        ("codex", '"Stop": [', '"Stop": [{"hooks": [{"type": "http"}]},', 'the type "http"'),
        ("codex", '"Stop": [', '"Stop": [{"hooks": [{"type": "command", "timeout": "5"}]},', "a timeout"),
    ],
)
def test_a_hook_file_that_its_client_would_skip_is_a_fault(new, name, old, new_text, flaw):
    file = DIALECTS[name].file
    init(new, name)
    new.put({file: new.read(file).replace(old, new_text, 1)})
    assert flaw in findings(new, "fault")
    is_left = flaw in "".join(init(new, name)["notices"])
    assert is_left == bool(findings(new, "fault")) == ("mark" not in flaw)


def test_a_folder_of_an_ungated_client_brings_none_of_its_ways(new):
    init(new, "codex")
    new.put({".claude/notes.md": ""})
    new.commit()
    new.do("begin task").put({"PLAN.md": "plan"})
    said = new.cli("submit", "plan").text
    assert "phasegate approve plan" in said and "/phasegate:" not in said
