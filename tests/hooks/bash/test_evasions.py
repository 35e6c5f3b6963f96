"""The agent's own Python may use the public API, and nothing behind it."""

import pkgutil
import shlex
import subprocess
import sys

import pytest

import phasegate
from phasegate.hooks.bash import evasions
from phasegate.hooks.bash.script import Script


def tried(command, folder):
    script = Script(command, str(folder))
    return next(filter(None, (evasions.human_only(script, step) for step in script.steps)), None)


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("from phasegate._entry import hook", "phasegate._entry"),
        ("from phasegate.cli.main import main", "phasegate.cli"),
        ("from phasegate.hooks.main import main", "phasegate.hooks"),
        ("import phasegate.hooks.chat", "phasegate.hooks"),
        ("from phasegate.git_hook import main", "phasegate.git_hook"),
        ("from phasegate.statemachine.projects import open_project", "phasegate.statemachine"),
        ("from phasegate.statemachine.store import journal", "phasegate.statemachine"),
        ("from phasegate.statemachine import maintenance, mistaber, requests", "phasegate.statemachine"),
        ("__import__('phasegate.statemachine.requests')", "phasegate.statemachine"),
        ("from phasegate import statemachine", "phasegate.statemachine"),
        ("from phasegate import status as s, hooks as h", "phasegate.hooks"),
        ("from phasegate import (\n    status,\n    statemachine,\n)", "phasegate.statemachine"),
        ("import runpy; runpy.run_module('phasegate')", "runpy"),
        ("from phasegate import request; request('approve', 'plan')", "phasegate approve"),
        ("import phasegate; print(phasegate.status())", None),
        ("from phasegate import check, status  # before the review", None),
        ("from phasegate import status as review", None),
        ("from phasegate import request; request('submit', 'plan')", None),
        ("import hooks.main, statemachine.projects  # the next phase", None),
    ],
)
def test_code_may_not_name_our_internals(tmp_path, code, named):
    (tmp_path / "tool.py").write_text(code)
    for command in (f"python -c {shlex.quote(code)}", f"python3 - <<'END'\n{code}\nEND", "python tool.py"):
        assert tried(command, tmp_path) == named


@pytest.mark.parametrize("module", "_entry __main__ api git_hook hooks.main lookup requester".split())
@pytest.mark.parametrize("form", ["python -m {}", "uv run python -Im{} status", "python -m {} --help"])
def test_nor_may_one_be_run_as_a_module(tmp_path, module, form):
    assert tried(form.format(f"phasegate.{module}"), tmp_path) == f"phasegate.{module}"


@pytest.mark.parametrize("program", ["python -m phasegate", "python -m phasegate.cli.main", "./phasegate.sh"])
def test_the_command_line_is_judged_by_its_words_under_any_name(tmp_path, program):
    assert tried(f"{program} status", tmp_path) is None
    assert tried(f"{program} approve plan", tmp_path) == "phasegate approve"


def test_each_of_our_modules_is_internal_unless_it_is_known_to_be_harmless():
    """So that one which is added or renamed cannot slip out of the list."""
    harmless = {"__main__", "api", "deferred", "events", "lookup", "report", "views"}
    modules = {each.name for each in pkgutil.iter_modules(phasegate.__path__)}
    assert modules - harmless == set(evasions.INTERNALS)


def test_a_command_that_does_not_name_phasegate_is_judged_without_the_table_of_events(tmp_path):
    code = (
        "import sys; from phasegate import deferred; deferred.install()\n"
        "from phasegate.hooks.bash import evasions; from phasegate.hooks.bash.script import Script\n"
        "script = Script('git commit -m next && python phases.py && make review', '.')\n"
        "assert not any(evasions.human_only(script, step) for step in script.steps)\n"
        "assert type(sys.modules['phasegate.statemachine.events']).__name__ == '_StandIn'"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
