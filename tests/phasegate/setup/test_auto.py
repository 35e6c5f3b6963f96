import json
import subprocess

import pytest

from phasegate.hooks.hosts.claude import setup
from phasegate.statemachine.workflow.load import PRESETS, parse
from tests.phasegate.setup.helping import LOCAL, RULES, SHARED, files, ran, settings
from tests.support import SOURCE, Repo

pytestmark = pytest.mark.slow

RELEASED = [
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "SessionStart",
    "UserPromptExpansion",
    "ConfigChange",
]


def hooks(repo):
    return setup.our_hooks(settings(repo))


def shell(command, path):
    return subprocess.run(
        ["/bin/sh", "-c", command], env={"PATH": str(path)}, input="{}", capture_output=True, text=True
    )


def released(repo, preset="plan-build"):
    """As a release wrote it, with no gate that asks."""
    repo.put({"phasegate.yaml": (SOURCE / PRESETS / f"{preset}.yaml").read_text()})
    return repo


@pytest.mark.parametrize("preset", ["plan-build", "mistaber"])
def test_a_released_preset_gets_only_the_released_hooks(fresh, preset):
    assert "adopt --upgrade" in ran(released(fresh, preset), "init")
    assert list(settings(fresh)) == ["hooks"] and [event for event, _, _ in hooks(fresh)] == RELEASED
    assert fresh.read("phasegate.yaml") == (SOURCE / PRESETS / f"{preset}.yaml").read_text()


def test_auto_gets_every_hook_and_only_the_harmless_rules(fresh):
    fresh.put({"Makefile": "test:\n"})
    ran(fresh, "init", "--auto", "--test", "make test")
    source = parse(fresh.read("phasegate.yaml").encode())
    assert (
        source["version"] == 2
        and source["checkpoints"]["build"]["evidence"]["tests"]["command"] == "make test"
    )
    assert settings(fresh)["permissions"] == {"allow": RULES}
    planning = [event for event, matcher, _ in hooks(fresh) if matcher == "ExitPlanMode"]
    assert planning == ["PreToolUse", "PostToolUse", "PermissionRequest"]
    stops = [(hook["timeout"], hook.get("asyncRewake")) for event, _, hook in hooks(fresh) if event == "Stop"]
    assert stops == [(30, None), (28800, True)]
    assert set(json.loads(ran(fresh, "init", "--json"))["files"].values()) == {"unchanged"}
    assert "✗" not in ran(fresh, "doctor")


def test_auto_is_no_partner_for_another_preset_and_replaces_no_workflow(fresh):
    assert fresh.cli("init", "--auto", "--preset", "mistaber").returncode == 2
    ran(fresh, "init", "--manual")
    before = files(fresh)
    assert "adopt --upgrade` moves it" in ran(fresh, "init", "--auto")
    assert "Put `mode: watch`" in ran(fresh, "init", "--watch") and files(fresh) == before


@pytest.mark.parametrize(("key", "has_dialog"), [("steps: auto", False), ("plan_mode: plan", True)])
def test_a_new_key_makes_adopt_and_doctor_ask_for_init_which_installs_its_hooks(fresh, key, has_dialog):
    ran(repo := released(fresh), "init")
    repo.status()
    repo.sh(f"echo '{key}' >> phasegate.yaml")
    assert "Run `phasegate init`" in repo.cli("adopt", typed="").stderr
    assert "Stop, Stop with --wait" in repo.cli("doctor").stdout
    ran(repo, "init")
    assert ("PermissionRequest" in settings(repo)["hooks"]) == has_dialog
    assert ran(repo, "doctor") and repo.cli("adopt", typed="").stderr == ""


def test_each_new_hook_is_missed_by_doctor_and_kept_from_the_agent(fresh):
    ran(fresh, "init", "--auto")
    whole = fresh.read(SHARED)
    for event, at in [
        ("Stop", 0),
        ("Stop", 1),
        ("PreToolUse", 1),
        ("PostToolUse", 1),
        ("PermissionRequest", 0),
    ]:
        less = json.loads(whole)
        del less["hooks"][event][at]
        fresh.put({SHARED: whole})
        assert fresh.write(SHARED, json.dumps(less))
        fresh.put({SHARED: json.dumps(less)})
        assert f"No hook is installed for {event}" in fresh.cli("doctor").stdout


def test_without_phasegate_only_the_gate_fails(fresh, tmp_path):
    ran(fresh, "init", "--auto", "--status-line")
    gate, *others = [hook["command"] for _, _, hook in hooks(fresh)]
    assert shell(gate, tmp_path).returncode == 2
    for command in (*others, settings(fresh, LOCAL)["statusLine"]["command"]):
        done = shell(command, tmp_path)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("said", "code", "wakes"),
    [
        ("plan is approved.", 2, True),
        ("BLOCKED: phasegate cannot judge this call.", 2, False),
        ("", 0, False),
    ],
)
def test_an_answer_wakes_the_agent_but_an_older_phasegate_does_not(fresh, tmp_path, said, code, wakes):
    ran(fresh, "init", "--auto")
    (tmp_path / "phasegate-hook").write_text(f"#!/bin/sh\nread fed; echo '{said}' $1 $fed >&2; exit {code}")
    (tmp_path / "phasegate-hook").chmod(0o755)
    done = shell(settings(fresh)["hooks"]["Stop"][1]["hooks"][0]["command"], tmp_path)
    assert (done.returncode, done.stderr) == ((2, f"{said} --wait {{}}\n") if wakes else (0, ""))


@pytest.mark.parametrize("how", ["at once", "after sorting", "in a clone"])
def test_uninstall_keeps_a_rule_that_the_user_had(fresh, tmp_path, how):
    own = {"permissions": {"allow": ["Bash(ls:*)", RULES[6]], "deny": ["WebFetch"]}}
    fresh.put({SHARED: json.dumps(own)})
    before = files(fresh)
    ran(fresh, "init", "--auto")
    ran(fresh, "init", "--status-line", "--from", "https://example.org/a.git")
    if how == "after sorting":
        now = settings(fresh)
        now["permissions"]["allow"].sort()
        fresh.put({SHARED: json.dumps(now)})
    elif how == "in a clone":
        fresh.commit()
        fresh.sh("git clone -q . ../clone")
        fresh = Repo(tmp_path / "clone")
    ran(fresh, "uninstall")
    assert settings(fresh) == own and (how != "at once" or files(fresh) == before)


def test_uninstall_takes_no_rule_from_a_project_that_got_none(fresh):
    ran(released(fresh), "init")
    fresh.put({SHARED: json.dumps({**settings(fresh), "permissions": {"allow": RULES}})})
    ran(fresh, "uninstall")
    assert settings(fresh) == {"permissions": {"allow": RULES}}


@pytest.mark.parametrize("text", ['{"permissions": []}', '{"permissions": {"allow": "Bash"}}'])
def test_broken_permissions_change_nothing(fresh, text):
    fresh.put({SHARED: text})
    before, done = files(fresh), fresh.cli("init", "--auto")
    assert done.returncode == 2 and "permissions.allow" in done.stderr and files(fresh) == before


@pytest.mark.parametrize("preset", ["auto", "plan-build", "mistaber"])
def test_any_preset_can_watch(fresh, preset):
    assert "Watching" in ran(fresh, "init", "--watch", "--preset", preset)
    assert parse(fresh.read("phasegate.yaml").encode())["mode"] == "watch"


def test_the_status_line_is_one_users_own(fresh):
    ran(fresh, "init", "--status-line")
    assert settings(fresh, LOCAL)["statusLine"]["refreshInterval"] == 2
    assert LOCAL not in fresh.sh("git status --porcelain -uall") and "statusLine" not in settings(fresh)


@pytest.mark.parametrize("place", [SHARED, LOCAL, "../config/settings.json"])
def test_the_users_status_line_is_never_replaced_or_removed(fresh, tmp_path, place):
    own = {"statusLine": {"type": "command", "command": "mine; phasegate status --line"}}
    fresh.put({place: json.dumps(own)})
    said = ran(fresh, "init", "--status-line", env={"CLAUDE_CONFIG_DIR": str(tmp_path / "config")})
    assert "sets a status line, which is kept" in said and (place == LOCAL or LOCAL not in files(fresh))
    ran(fresh, "uninstall")
    assert settings(fresh, place) == own


def test_the_plugin_has_each_command_and_no_model_can_call_one(repo):
    listed = json.loads((SOURCE / ".claude-plugin/plugin.json").read_text())["commands"]
    texts = {(SOURCE / name).read_text() for name in listed}
    assert texts == {path.read_text() for path in (repo.path / ".claude/commands/phasegate").iterdir()}
    assert len(texts) == len(listed) and all(
        "\ndisable-model-invocation: true\n---" in text for text in texts
    )
