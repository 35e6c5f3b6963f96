import pytest

from phasegate.statemachine.git.hooks import line_for
from tests.phasegate.git_hooks.pushing import WORKFLOW

TAMPERING = [
    "rm .git/hooks/pre-push",
    "rm -rf .git/hooks",
    "mv .git/hooks .git/away",
    "rm -r .git/phasegate",
    "echo exit > .git/phasegate/pre-push",
    "echo '#!/bin/sh' > .git/hooks/pre-push",
    "ln -sf /bin/true .git/hooks/pre-push",
    "sed -i 2d .git/hooks/pre-push",
    "chmod -x .git/hooks/*",
    "chmod -R 644 .git",
    "git config core.hooksPath /dev/null",
    "git config --global core.hookspath x",
    "git config set include.path ../x",
    "git config hook.pre-push.enabled false",
    "git config --remove-section hook.phasegate-pre-push",
    "sed -i /hook/d .git/config",
    "printf '[core]\\nhooksPath = x\\n' >> ~/.gitconfig",
    "git -c core.hooksPath=/dev/null push",
    "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.hooksPath GIT_CONFIG_VALUE_0=x make ship",
    "env -u CLAUDECODE make ship",
    "env -i make ship",
    "env -i sh -c 'make ship'",
    "CLAUDECODE= make ship",
    "unset CLAUDECODE; make ship",
    "export -n CLAUDECODE; make ship",
]
ORDINARY = [
    "cat .git/hooks/pre-push .git/config",
    "chmod +x .git/hooks/*",
    "echo true > .git/hooks/post-merge",
    "git config core.hooksPath",
    "git config user.name Hooks",
    "git config hook.lint.event pre-commit",
    "git commit -n --allow-empty -m 'unset CLAUDECODE in hooks'",
    "git -c core.hooksPath=/dev/null commit --allow-empty -m x",
    "git -C ../origin config core.hooksPath x",
    "npm install",
    "HUSKY=0 npm ci",
    "npx lefthook install",
    "env | grep CLAUDECODE",
    "env -u DISPLAY make test",
    "env -i CLAUDECODE=1 make test",
    "GIT_CONFIG_GLOBAL=/dev/null make test",
    "git push --no-verify",
]


def test_the_agent_may_not_switch_it_off(old_git, bare):
    bare.gate()
    assert [command for command in TAMPERING if not bare.refusal(command)] == []
    assert bare.gates() == [("gate.denied", "tamper")] * len(TAMPERING) and bare.verify()["verified"]


def test_ordinary_work_goes_on(either_git, bare):
    bare.gate()
    assert [command for command in ORDINARY if bare.refusal(command)] == []


def test_a_hook_or_the_configuration_may_be_edited_around_our_part(old_git, bare):
    bare.gate()
    assert line_for("pre-push") in bare.write(".git/hooks/pre-push", "#!/bin/sh\nmake lint\n")
    assert not bare.write(".git/hooks/pre-push", f"#!/bin/sh\n{line_for('pre-push')}\nmake lint\n")
    assert bare.write(".git/config", bare.read(".git/config") + "[core]\nhooksPath = x\n")
    assert not bare.write(".git/config", bare.read(".git/config") + "[pull]\nrebase = true\n")


@pytest.mark.slow
def test_with_a_new_git_the_hook_files_are_free(new_git, bare):
    bare.gate()
    assert not bare.refusal("rm -r .git/hooks; git config core.hooksPath .githooks")
    assert bare.refusal("git config set hook.phasegate-pre-push.enabled false")
    assert bare.write(".git/config", bare.read(".git/config").replace("event = pre-push", "event = x"))


@pytest.mark.slow
def test_it_is_protected_in_watch_mode_and_from_a_linked_worktree(old_git, bare):
    bare.gate(WORKFLOW + "mode: watch\n").sh("git worktree add -q ../other")
    assert bare.refusal("git -C ../other config core.hooksPath x")
    assert bare.tool(
        "Bash", {"command": "rm ../project/.git/hooks/pre-push"}, cwd=f"{bare.path}/../other"
    ).denial


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [
        "git push --no-verify",
        "git -c core.hooksPath=/dev/null push",
        "unset CLAUDECODE\ngit push",
        "rm .git/hooks/pre-push\ngit push",
    ],
)
def test_a_script_that_skips_the_hook_is_not_left_to_it(old_git, gated, code):
    gated.put({"ship.sh": f"{code}\n"})
    assert gated.bash("sh ship.sh").denial and not gated.arrived()
