"""The package as it is installed: one name, which works beside others that have our folders' names."""

import os
import subprocess

import pytest

from tests.support import BIN, SOURCE, Repo

API = """
import events, hooks, phasegate
assert phasegate.request("begin", "task")["ok"] and not phasegate.check("src/a.py")["allowed"]
print(events.MINE, hooks.MINE, phasegate.verify()["verified"])
"""
NEIGHBOURS = """
import events, phasegate, statemachine
print(events.Events.__name__, statemachine.StateMachine.__name__, phasegate.status()["session"]["target"])
"""


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_works_beside_packages_and_modules_of_the_same_names(tmp_path, source):
    scratch = Repo(tmp_path)
    listing = f"git -C '{SOURCE}' ls-files -zco --exclude-standard"
    scratch.sh(
        f"mkdir copy; {listing} | tar -C '{SOURCE}' --null --ignore-failed-read -T - -c | tar -xC copy"
    )
    build, ours = {
        "wheel": ("pip -q wheel --no-deps ./copy -w dist", "dist/*.whl"),
        # A checkout on Windows has text files in place of links.
        "git": (
            "(cd copy; for each in events hooks statemachine; do rm phasegate/$each; echo ../$each >phasegate/$each; done;"
            " git init -q; git add -A; git commit -qm a)",
            f"git+file://{tmp_path}/copy",
        ),
    }[source]
    install = "pip -q --python venv/bin/python install --no-deps"
    as_the_user = f"export HOME=$REAL_HOME GIT_CONFIG_GLOBAL={os.environ['HOME']}/.gitconfig"
    scratch.sh(f"{as_the_user}; {build}; python -m venv --without-pip venv; {install} {ours}")
    site = next(tmp_path.glob("venv/lib/*/site-packages"))
    assert [each.name for each in site.iterdir() if each.suffix != ".dist-info"] == ["phasegate"]
    assert (site / "phasegate/statemachine/workflow/schema.json").exists()
    scratch.sh(f"{as_the_user}; {install} Events python-statemachine")
    (site / "borrowed.pth").write_text(str(next(BIN.parent.glob("lib/*/site-packages"))))  # our dependencies

    mine = Repo(tmp_path / "mine").set_up({"events/__init__.py": "MINE = 1", "hooks.py": "MINE = 2"})
    env = {**os.environ, "PYTHONPATH": ".", "CLAUDECODE": "1"}

    def run(program, *words):
        command = [tmp_path / "venv/bin" / program, *words]
        done = subprocess.run(command, cwd=mine.path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert run("python", "-c", API) == "1 2 True\n"
    assert run("python", "-I", "-c", NEIGHBOURS) == "Events StateMachine task\n"
    assert "The demo passed" in run("phasegate", "demo")
    payload = mine.payload("PreToolUse", "Write", {"file_path": "src/a.py"})
    assert (
        "needs the checkpoint plan" in mine.hook(payload, env, [tmp_path / "venv/bin/phasegate-hook"]).denial
    )
