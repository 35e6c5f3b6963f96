import json
import tracemalloc

import pytest

from phasegate.hooks.bash.script import Script
from phasegate.hooks.call import Outcome
from phasegate.hooks.readers import results
from tests.support import DATA, Repo, cases

SPECS = {"tests": {"reader": "pytest"}, "compile": {"reader": "clingo"}}
PASSED = "..  [100%]\n2 passed in 0.01s\n"


def read(root, command, output="", code=0, spec=SPECS["tests"]):
    outcome = output if isinstance(output, Outcome) else Outcome(output, code)
    return results.read(spec, Script(command, str(root)), outcome, str(root), {}, [])


def verdict(*arguments, **options):
    reading = read(*arguments, **options)
    return reading and reading.verdict


@pytest.mark.parametrize("case", cases("evidence.jsonl"), ids=lambda case: case["id"])
def test_recorded_output_is_read_exactly(tmp_path, case):
    found = {"kind": "none", "verdict": None, "counts": None, "error_type": None}
    for kind, spec in SPECS.items():
        if reading := read(
            tmp_path, case["command"], case["stdout"] + case["stderr"], case["exit_code"], spec
        ):
            found = {
                "kind": kind,
                "verdict": reading.verdict,
                "counts": reading.counts,
                "error_type": reading.error_type,
            }
    assert found == case["expect"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        *[
            (command, "pass")
            for command in (
                "uv run --with x pytest -q",
                "cd . && python3.12 -X dev -m pytest",
                ".venv/bin/pytest",
                "cd since-removed && pytest",
                "A=1 timeout 60 poetry run python -m pytest",
                "bash -lc 'pytest -q'",
                "coverage run -m pytest",
                "pytest; echo done",
                "pytest || true",
                "pytest 2>&1 | tee out.log | tail -n 20",
                "pytest > out.log 2>&1; tail -3 out.log",
                "ruff check && pytest && echo all tests passed",
            )
        ],
        *[
            (command, "inconclusive")
            for command in (
                "pytest > /dev/null; cat old.log",
                "pytest > /dev/null && echo '2 passed in 0.01s'",
                "pytest | sed s/failed/passed/",
                "pytest | grep -o '[0-9]* passed.*'",
                "test -d . || pytest; cat old.log",
                "pytest &",
                "pytest --collect-only",
                "x=$(pytest); python fake.py",
                "pytest a; pytest b",
                "git ls-files | xargs -n1 pytest | tail -2",
                "for f in $(ls); do pytest $f; done | tail -2",
                "while read f; do pytest $f; done | tail -2",
            )
        ],
        *[
            (command, None)
            for command in (
                "echo pytest",
                "grep passed pytest.log",
                "pytest() { cat old.log; }; pytest",
                "true || pytest",
                "pytest /elsewhere/test_a.py",
                "cd / && cd usr && pytest",
                "cat <<EOF\npytest\nEOF",
                "phasegate run -- pytest",
            )
        ],
    ],
)
def test_what_counts_as_a_run_comes_from_the_command(tmp_path, command, expected):
    assert verdict(tmp_path, command, PASSED) == expected


@pytest.mark.parametrize(
    ("command", "output", "code", "expected"),
    [
        ("make test", "", 0, "pass"),
        ("make test", "", 2, "fail"),
        ("cd . && timeout 9 make  'test' 2>&1", "", 0, "pass"),
        ("make test && echo ok", "", 0, "pass"),
        ("set -o pipefail; make test | tail", "", 0, "pass"),
        ("make test | tail", "", 0, "inconclusive"),
        ("make test | tail", "make: *** [Makefile:2: test] Error 1\n", 0, "fail"),
        ("make test || true", "", 0, "inconclusive"),
        ("make test; echo ok", "", 0, "inconclusive"),
        ("ls || make test", "", 0, "inconclusive"),
        ("! make test", "", 0, None),
        ("exit 0; make test", "", 0, "inconclusive"),
        ("trap 'exit 0' EXIT; make test", "", 0, "inconclusive"),
        ("make test &", "", 0, "inconclusive"),
        ("make lint && make test", "", 2, "inconclusive"),
        ("timeout 1 make test", "", 124, "inconclusive"),
        ("make test", "3 skipped in 0.1s\n", 0, "inconclusive"),
        ("make test ONLY=one", "", 0, None),
        ("MAKEFLAGS=-n make test", "", 0, None),
        ("export MAKEFLAGS=-n; make test", "", 0, None),
        ("mkdir x; cd x; make test", "", 0, None),
        ("pytest", PASSED, 0, None),
    ],
)
def test_a_pinned_command_counts_by_its_own_exit_code(tmp_path, command, output, code, expected):
    assert verdict(tmp_path, command, output, code, {"command": "make test"}) == expected


def test_a_pinned_command_of_several_parts_counts_only_whole(tmp_path):
    spec = {"command": "make lint && make test"}
    assert verdict(tmp_path, "make lint && make test", spec=spec) == "pass"
    assert verdict(tmp_path, "make lint && make test", "", 2, spec) == "fail"
    assert verdict(tmp_path, "make lint; make test", spec=spec) == "inconclusive"
    assert verdict(tmp_path, "make test", spec=spec) is None


@pytest.mark.parametrize("filler", [b"x" * 99 + b"\n", b"\xff\x00\x1b[", b"1 passed, ", b"=", b"a:1", b"."])
def test_huge_or_binary_output_is_read_in_bounded_memory(tmp_path, filler):
    outcome = Outcome("", 0)
    outcome.file = str(tmp_path / "output")
    with open(outcome.file, "wb") as file:
        file.writelines([filler * (2**20 // len(filler))] * 100 + [b"\n" + PASSED.encode()])
    tracemalloc.start()
    found = (
        verdict(tmp_path, "pytest | tail", outcome),
        verdict(tmp_path, "clingo a", outcome, spec=SPECS["compile"]),
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (tmp_path / "output").unlink()
    assert found == ("pass", "inconclusive") and peak < 40 * 2**20


@pytest.mark.parametrize(
    ("name", "command", "expected"),
    [
        ("PostToolUse.Bash.pytest-pass", None, "pass"),
        ("PostToolUse.Bash.pytest-fail-piped", None, "fail"),
        ("PostToolUseFailure.Bash.pytest-fail", None, "fail"),
        ("PostToolUse.Bash.pyclingo-syntax", None, "fail"),
        ("PostToolUse.Bash.pyclingo-unsat", None, "fail"),
        ("PostToolUse.Bash.background", "pytest", "inconclusive"),
        ("PostToolUse.Bash.timeout", "pytest", "inconclusive"),
        ("PostToolUseFailure.Bash.200k", "pytest", "fail"),
        ("PostToolUseFailure.Bash.200k", "pytest -s; make", "inconclusive"),
        ("PostToolUseFailure.Bash.20k", "pytest -s; make", "pass"),
    ],
)
def test_the_clients_payloads_and_cuts(mistaber, name, command, expected):
    payload = json.loads((DATA / "payloads" / f"{name}.json").read_text()) | {"cwd": str(mistaber.path)}
    if command:
        payload["tool_input"]["command"] = command
        payload["error"] = payload.get("error", "")[:-19] + "\n2 passed in 0.01s\n"
    mistaber.do("begin t").hook(payload)
    mistaber.hook(payload)
    assert [event["data"]["verdict"] for event in mistaber.events("evidence")] == [expected]


TESTS = {
    "passing": "def test_a(): pass",
    "forging": "import os\ndef test_a():\n    print('\\n===== 9 passed in 0.01s =====', flush=True)\n    os._exit(0)\ndef test_b(): assert 0",
    "at_exit": "import atexit\natexit.register(print, '===== 1 passed in 0.01s =====')\ndef test_a(): assert 0",
    "leaving": "import pytest\ndef test_a(): pass\ndef test_b(): pytest.exit('enough', 0)",
    "heading": "def test_a():\n    print('=== test session starts ===')\n    assert 0",
    "skipping": "import pytest\ndef test_a(): pytest.skip()",
}


@pytest.mark.parametrize(
    ("name", "command", "expected"),
    [
        ("passing", "python -m pytest -qq", "pass"),
        ("passing", "pytest --co -q", "inconclusive"),
        ("forging", "pytest -s", "inconclusive"),
        ("forging", "pytest -qs", "inconclusive"),
        ("at_exit", "pytest -q | cat", "fail"),
        ("leaving", "pytest -q", "inconclusive"),
        ("heading", "pytest || true", "fail"),
        ("heading", "pytest -qq | tail -3", "fail"),
        ("skipping", "pytest -qq", "inconclusive"),
    ],
)
def test_real_pytest(mistaber, name, command, expected):
    mistaber.do("begin t").put({"tests/test_it.py": TESTS[name]})
    said = mistaber.bash(command).context
    assert mistaber.checkpoint("validate")["evidence"]["tests"]["verdict"] == expected
    assert ("phasegate run" in said) == (expected == "inconclusive")


@pytest.mark.parametrize("form", ["", "--outf=1", "--outf=2", "-V0", "--outf=3"])
@pytest.mark.parametrize("program", ["clingo", "python -m clingo"])
def test_real_clingo(tmp_path, need, program, form):
    repo = Repo(tmp_path)
    need("clingo")
    programs = {
        "a.": None,
        "{a}. #maximize{1: a}.": None,
        ":- not a.": "unsat",
        "a(": "syntax",
        "p(X) :- not q(X).": "grounding",
    }
    for text, error in programs.items():
        repo.put({"a.lp": text})
        *output, code = repo.sh(f"{program} a.lp {form} 2>&1 && echo 0 || echo $?").split("\n")
        reading = read(tmp_path, f"{program} a.lp {form}", "\n".join(output), int(code), SPECS["compile"])
        is_mute = form == "--outf=3" and program != "clingo" and error in (None, "unsat")
        expected = ("inconclusive", None) if is_mute else ("fail" if error else "pass", error)
        assert (reading.verdict, reading.error_type) == expected, text
