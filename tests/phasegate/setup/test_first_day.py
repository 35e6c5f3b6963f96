import re
import shlex
import subprocess

import pytest

from phasegate.hooks.hosts.claude import setup
from phasegate.setup import suites
from phasegate.setup.origin import from_note
from tests.phasegate.setup.helping import files, ran, settings
from tests.support import Repo

NODE = '{"scripts": {"test": "jest"}}'
URL = "git+https://example.org/a/phasegate.git"


@pytest.mark.parametrize(
    ("present", "command"),
    [
        ({"Makefile": "all:\nlint test: all\n\tx", "go.mod": ""}, "make test"),
        ({"Makefile": ".PHONY: test\ntest := 1\ntests:\n# test:\n", "go.mod": ""}, "go test ./..."),
        ({"pyproject.toml": "[tool.pytest]", "uv.lock": "", "package.json": NODE}, "uv run pytest"),
        ({"pyproject.toml": "", "Cargo.toml": ""}, "cargo test"),
        ({"pyproject.toml": b"\xff", "tests/test_a.py": ""}, "pytest"),
        ({"package.json": "\ufeff" + NODE}, "npm test"),
        ({"package.json": NODE, "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": NODE, "bun.lock": ""}, "bun run test"),
        ({"package.json": NODE[:-1] + ', "packageManager": "yarn@4"}'}, "yarn test"),
        ({"package.json": NODE.replace("jest", 'echo \\"Error: no test specified\\" && exit 1')}, None),
        ({"package.json": "[", "Makefile/x": ""}, None),
    ],
)
def test_the_test_command_is_found(tmp_path, present, command):
    Repo(tmp_path).put(present)
    assert (
        suites.describe_tests(str(tmp_path), {"checkpoints": {"a": {"evidence": {}}}})["command"] == command
    )


def test_a_command_is_pinned_later_by_following_the_advice(fresh):
    fresh.put({"Cargo.toml": ""})
    said = ran(fresh, "init", "--no-test")
    assert "`cargo test` was found in Cargo.toml" in said and "cargo" not in fresh.read("phasegate.yaml")
    advice = re.search(r"    evidence:\n.*\n", said)[0]
    fresh.put({"phasegate.yaml": fresh.read("phasegate.yaml").replace("  build:\n", f"  build:\n{advice}")})
    assert "`cargo test` must pass before build" in ran(fresh, "init")


def told(hooks, **env):
    """The commands that someone without phasegate is told to run, as a shell reads them."""
    command = hooks["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    done = subprocess.run(
        ["/bin/sh", "-c", command], env={"PATH": "/nowhere", **env}, capture_output=True, text=True
    )
    assert done.returncode == 2 and done.stdout == ""
    return [shlex.split(each) for each in re.search(r"run `(uv .*)` or `(pipx .*)`\.$", done.stderr).groups()]


@pytest.mark.parametrize(
    ("given", "origin"),
    [
        ("https://me:s3@cret@example.org/a/phasegate.git?token=x", URL),
        (f"{URL}@v1#subdirectory=p", f"{URL}@v1#subdirectory=p"),
        ("git@example.org:a/phasegate.git", "git+ssh://git@example.org/a/phasegate.git"),
        (
            "https://token@example.org/phasegate-1-py3-none-any.whl",
            "https://example.org/phasegate-1-py3-none-any.whl",
        ),
        ("src", "./src"),
        ('/it\'s "$(echo x)" `y` \\n %s é', '/it\'s "$(echo x)" `y` \\n %s é'),
    ],
)
def test_a_teammate_is_told_a_command_that_names_the_source(fresh, given, origin):
    assert ("only on this machine" in ran(fresh, "init", "--from", given)) == origin.startswith("/")
    assert told(settings(fresh)) == [["uv", "tool", "install", origin], ["pipx", "install", origin]]
    before = files(fresh)
    assert "--from" not in ran(fresh, "init") and files(fresh) == before


def test_a_teammates_own_source_is_no_fault_and_survives_an_upgrade(fresh):
    ran(fresh, "init", "--from", URL)
    ran(fresh, "adopt", "--upgrade", "--yes", typed="")
    assert told(settings(fresh))[1][-1] == URL and "--from" not in ran(fresh, "doctor")


def test_the_plugin_names_its_own_folder():
    assert told(setup.shipped(), CLAUDE_PLUGIN_ROOT="/a b")[1] == ["pipx", "install", "/a b"]


@pytest.mark.parametrize("given", ["", "a\nb", "--index-url=x"])
def test_a_bad_source_changes_nothing(fresh, given):
    before = files(fresh)
    assert "--from needs" in fresh.cli("init", f"--from={given}").stderr and files(fresh) == before


def test_the_source_comes_from_the_installers_note(fresh):
    vcs = {"vcs": "git", "requested_revision": "v1"}
    assert from_note({"url": "https://t@example.org/a/phasegate.git", "vcs_info": vcs}) == f"{URL}@v1"
    fresh.put({"a b/pyproject.toml": "", "copy/pyproject.toml": ""})
    fresh.sh("git add 'a b'; git remote add origin ../elsewhere")

    def origin(folder):
        return from_note({"url": (fresh.path / folder).as_uri(), "dir_info": {}})

    assert origin("a b") == str(fresh.path / "a b") and origin("gone") is None
    fresh.sh("git remote add up https://me:secret@example.org/a/phasegate.git")
    assert origin("a b") == f"{URL}#subdirectory=a b" and origin("copy") == str(fresh.path / "copy")
