import pytest

from phasegate.statemachine.checks.scripts import scripts_in


@pytest.mark.parametrize(
    ("command", "scripts"),
    [
        ("ruff check --config pyproject.toml {file}", []),
        ("clingo base.lp {file} > out/log.txt", []),
        ("(golangci-lint run); ", []),
        ("python3 {file}", []),
        ("sh < {file}", []),
        ("python3 -c 'import a.py' {file}", []),
        ("node -e 'check()' {file}", []),
        ("/usr/bin/lint {file}; ../lint {file}; ~/lint {file}; $HOME/lint {file}", []),
        ("./lint {file}", ["lint"]),
        ('"$PWD/tools/my lint" {file}', ["tools/my lint"]),
        ("sh -e lint {file}", ["lint"]),
        ("A=1 timeout 5 env python3.12 -I tools/lint {file}", ["tools/lint"]),
        ("uv run --quiet tools/lint {file}", ["tools/lint"]),
        (
            "python -m tools.lint {file}",
            ["tools/lint.py", "tools/lint/__init__.py", "tools/lint/__main__.py"],
        ),
        ("eslint --config=rules.js {file}", ["rules.js"]),
        ("! grep -f words {file}", ["words"]),
        ("make -C docs lint", ["docs/GNUmakefile", "docs/Makefile"]),
        (
            ". ./env && cd tools && bin/a {file}|sh ../b\n\n./c \\\n x/y",
            ["b", "env", "tools/bin/a", "tools/c"],
        ),
        ("bash -c 'bin/lint \"$1\"' bash {file}", ["bin/lint"]),
    ],
)
def test_the_scripts_that_a_command_runs(command, scripts):
    assert scripts_in(command) == scripts
