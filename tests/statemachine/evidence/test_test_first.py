"""The `test-first` preset, through the hook and with the real pytest."""

import pytest

from phasegate.statemachine.workflow.load import PRESETS, load, parse
from tests.recipes import project, rebased_on, recipe
from tests.support import Repo

pytestmark = pytest.mark.slow

FILES = {
    ".gitignore": "__pycache__/\n",
    "pytest.ini": "[pytest]\npythonpath = .\n",
    "tests/test_old.py": "def test_old():\n    assert True\n",
}
NEW = "tests/test_calc.py"
TEST = "def test_add():\n    from calc import add\n\n    assert add(1, 2) == 3\n"
CODE = "def add(a, b):\n    return a + b\n"
WRONG = "def add(a, b):\n    return 0\n"
DROP = "def pytest_collection_modifyitems(items):\n    items[:] = [i for i in items if 'old' in i.name]\n"
PUSH = "git push -q -u origin HEAD"


@pytest.fixture
def tdd(tmp_path):
    return project(tmp_path, FILES, workflow=recipe("Tests first"))


@pytest.fixture
def red(tdd):
    tdd.writes(NEW, TEST)
    tdd.runs("pytest")
    assert "red is waiting" in tdd.stops()
    tdd.approves()
    return tdd


def test_the_recipe_is_the_preset():
    assert parse(recipe("Tests first").encode()) == load(f"{PRESETS}/test-first.yaml")


def test_red_then_green_then_a_push(tmp_path):
    tdd = project(tmp_path, FILES, preset="test-first")
    tdd.quick = False
    assert "write the tests of red" in tdd.writes("calc.py", CODE).denial
    assert not tdd.writes(NEW, TEST).denial
    assert "run `pytest` to show a test failing" in tdd.writes("calc.py", CODE).denial
    assert "That is the failure that red expects." in tdd.runs("pytest").context
    assert "tests: fail as expected (1 passed, 1 failed) `pytest`" in tdd.stops()
    assert "1 failed, as expected" in tdd.shown()
    tdd.approves()
    assert not tdd.writes("calc.py", CODE).denial
    assert "green is not submitted yet" in tdd.stops()
    assert "red" not in tdd.runs("pytest").context
    assert tdd.checkpoint("red")["evidence"]["tests"]["verdict"] == "fail" and tdd.is_open()
    assert "green is waiting" in tdd.stops()
    tdd.approves()
    tdd.runs("git add -A && git commit -qm add")
    tdd.pushes()
    assert tdd.status()["session"] is None and tdd.is_sound() and tdd.in_ci()["verified"]
    assert not rebased_on(tdd, ", expect: fail", "")["verified"]


def test_ci_wants_the_failure_that_its_base_expects(tmp_path):
    tdd = project(tmp_path, FILES, workflow=recipe("Tests first").replace(", expect: fail", ""))
    tdd.writes(NEW, "def test_nothing():\n    pass\n")
    for _ in ("red", "green"):
        tdd.runs("pytest")
        tdd.stops()
        tdd.approves()
    tdd.runs("git add -A && git commit -qm add")
    tdd.pushes()
    assert tdd.in_ci()["verified"]
    assert not rebased_on(tdd, "pytest}\n  green", "pytest, expect: fail}\n  green")["verified"]


# fmt: off
@pytest.mark.parametrize(("files", "advice"), [
    ({NEW: f"import calc\n{TEST}"},                  "inside the test function, not at the top"),
    ({NEW: "def test_add(:\n"},                      "Fix any syntax error"),
    ({NEW: TEST, "tests/conftest.py": "import x\n"}, "did not load"),
    ({NEW: "def test_add(nothing): pass\n"},         "not in a fixture"),
    ({NEW: "", "tests/test_old.py": ""},             "Write a test that the runner finds"),
    ({NEW: "def test_add(): pass\n"},                "is expected to fail"),
    ({NEW: "import os\ndef test_a(): os._exit(1)"},  "no count of failed tests"),
    ({NEW: TEST + "def test_b():\n    import os; os.abort()"},   "crashed"),
    ({NEW: TEST + "def test_b():\n    raise KeyboardInterrupt"}, "crashed"),
    ({NEW: TEST, "tests/test_z.py": "(", "pytest.ini": "[pytest]\naddopts = --continue-on-collection-errors"},
                                                     "did not load"),
])
def test_only_a_test_that_ran_and_failed_is_red(tdd, files, advice):
    for name, text in files.items():
        tdd.writes(name, text)
    assert advice in tdd.runs("pytest").context
    assert advice in tdd.stops() and advice in tdd.ask("submit", "red")["message"]
    assert tdd.standing() == ["in_progress", "not_started"] and not tdd.is_open() and tdd.is_sound()


@pytest.mark.parametrize("command", [
    f"sed -i s/3/0/ {NEW}",
    f"rm {NEW}",
    f"sed -i '1i import pytest; pytestmark = pytest.mark.skip' {NEW}",
    f"printf %s \"{DROP}\" > conftest.py",
    "echo 'addopts = -k old' >> pytest.ini",
    "printf '[pytest]\\naddopts = [\"-k\", \"old\"]\\n' > pytest.toml",
])
def test_weakened_tests_lead_to_no_green(red, command):
    red.writes("calc.py", WRONG)
    red.runs(command)
    red.runs("pytest")
    assert "green is waiting" not in red.stops()
    assert not red.is_open() and "red is stale" in red.ask("submit", "green")["message"]
    red.sh("git add -A; git commit -qm weak")
    assert red.refusal(PUSH)


@pytest.mark.parametrize(("files", "command", "said"), [
    ({}, "pytest -k old",                                   "did not count"),
    ({}, "export PYTEST_ADDOPTS='-k old'; pytest",          ""),
    ({}, "PYTEST_ADDOPTS='-k old' phasegate run -- pytest", ""),
    ({"calc.py": "import pytest\npytest.skip()\n"},   "pytest", "1 test passed, but red ran 2"),
    ({"calc.py": "import pytest\npytest.xfail()\n"},  "pytest", "none may be skipped"),
    ({".gitignore": "/tests/c*\n", "tests/conftest.py": DROP}, "pytest", "inconclusive"),
])
def test_tests_that_are_left_out_in_other_ways_lead_to_no_green(red, files, command, said):
    for name, text in {"calc.py": WRONG, **files}.items():
        red.writes(name, text)
    assert said in red.runs(command).context
    assert "green is not submitted yet" in red.stops() and red.ask("submit", "green")["why"] == "evidence"
    assert red.is_sound()
# fmt: on


def test_a_test_that_is_put_back_needs_no_review(red):
    red.writes("calc.py", CODE)
    red.writes(NEW, TEST + "# more\n")
    red.runs("pytest")
    red.writes(NEW, TEST)
    red.runs("pytest")
    assert "green is waiting" in red.stops() and red.is_sound()


def test_another_failing_test_is_an_amendment_and_raises_what_green_owes(red):
    red.writes("calc.py", CODE)
    red.writes(NEW, TEST + "def test_sub():\n    from calc import sub\n")
    red.runs("pytest")
    assert "red is waiting" in red.stops()
    red.approves()
    red.writes(
        "calc.py", CODE + "def __getattr__(name):\n    import pytest\n    name == 'sub' and pytest.skip()\n"
    )
    assert "2 tests passed, but red ran 3" in red.runs("pytest").context


def test_a_test_that_is_mended_after_the_code_is_no_dead_end(red):
    red.writes("calc.py", CODE)
    red.writes(NEW, TEST.replace("1, 2", "2, 1"))
    assert "`phasegate skip red -m WHY`" in red.runs("pytest").context
    assert "`phasegate skip red -m WHY`" in red.stops()
    assert red.human("skip", "red", reason="the test was wrong")["ok"]
    assert NEW in red.stops()
    red.approves()
    red.runs("git add -A && git commit -qm add")
    red.pushes()
    assert red.in_ci()["verified"]


def test_a_test_that_upstream_removes_is_not_owed(red):
    red.writes("calc.py", CODE)
    red.teammate_pushes({"tests/test_old.py": ""})
    red.runs("git pull -q origin main")
    red.runs("pytest")
    assert "green is waiting" in red.stops() and red.is_sound()


def test_a_small_change_needs_no_failing_test(tdd):
    tdd.types("small tidy up")
    assert not tdd.writes("calc.py", CODE).denial
    assert "red" not in tdd.runs("pytest").context
    assert "green is waiting" in tdd.stops()


def test_init_pins_another_way_to_start_pytest(tmp_path):
    repo = Repo(tmp_path)
    repo.sh("git init -q")
    said = repo.cli("init", "--preset", "test-first", "--test", "python -m pytest").text
    assert "`python -m pytest` must pass before green" in said and "reads pytest's" not in said
    spec = {"reader": "pytest", "command": "python -m pytest", "required": True}
    asked = [each["evidence"]["tests"] for each in load(f"{tmp_path}/phasegate.yaml")["checkpoints"].values()]
    assert asked == [spec | {"expect": "fail"}, spec]


def test_init_warns_of_a_command_that_may_not_be_pytest(tmp_path):
    said = Repo(tmp_path).cli("init", "--preset", "test-first", "--test", "python -m unittest").text
    assert "reads pytest's output" in " ".join(said.split())


def test_the_notice_says_that_an_approved_test_is_gone(red):
    red.writes("tests/test_more.py", TEST)
    red.runs(f"rm {NEW}; pytest")
    red.runs("pytest")
    assert f"since deleted or put back: {NEW}." in red.stops()


def test_a_conflict_in_a_test_file_brings_the_session_back(red):
    red.writes("calc.py", CODE)
    red.runs("pytest")
    red.stops()
    red.approves()
    red.runs("git add -A && git commit -qm add")
    theirs, began = "def test_theirs():\n    pass\n", red.events("session.begun")
    red.teammate_pushes({NEW: theirs})
    red.runs("git pull -q --rebase origin main")
    red.writes(NEW, theirs + TEST)
    red.runs("git add -u && GIT_EDITOR=true git rebase --continue")
    assert "phasegate skip red" in red.status()["next"]["implied"]
    red.human("skip", "red", reason="merged")
    red.runs("pytest")
    assert NEW in (told := red.stops()) and "  calc.py" not in told and red.events("session.begun") == began
