"""Patterns, which are read as in .gitignore."""

import pytest

from phasegate.statemachine.patterns import gated, is_own, matcher, pattern, plan_path, rule, under
from tests.statemachine.rules.memory import workflow


# fmt: off
@pytest.mark.parametrize(("texts", "taken", "left"), [
    (["*.py"],           ["a.py", "x/y/a.py", "A.PY", "a.py/b", "x\n/a.py"], ["a.pyc", "apy"]),
    (["/a.py"],          ["a.py"],                     ["x/a.py"]),
    (["./a.py"],         ["a.py"],                     ["x/a.py"]),
    (["a.py  "],         ["a.py"],                     ["a.py  "]),
    (["a\\ "],           ["a "],                       ["a"]),
    (["src/"],           ["src/a", "x/src/a/b"],       ["src", "srcs/a"]),
    (["src/*.py"],       ["src/a.py"],                 ["src/x/a.py", "x/src/a.py"]),
    (["src/*"],          ["src/a", "src/a/b"],         ["src"]),
    (["src/**"],         ["src/a", "src/a/b"],         ["src", "x/src/a"]),
    (["a/**/b"],         ["a/b", "a/x/y/b"],           ["ab", "a/xb"]),
    (["a/**/**/b"],      ["a/b", "a/x/b"],             ["ab"]),
    (["**/a/b"],         ["a/b", "x/a/b"],             ["xa/b"]),
    (["**"],             ["a", "a/b"],                 []),
    (["*"],              ["a", "a/b"],                 []),
    (["*/"],             ["a/b"],                      ["a"]),
    (["**/"],            ["a/b"],                      ["a"]),
    (["**/*/**"],        ["a/b"],                      ["a"]),
    (["[!a]", "[b]x"],   ["~", "bx"],                  ["a", "~x"]),
    (["[a\\-z]"],        ["a", "m"],                   ["-", "A0"]),  # a backslash escapes nothing in a class
    (["a?c"],            ["abc"],                      ["ac", "a/c"]),
    (["[a-c].md"],       ["b.md"],                     ["d.md"]),
    (["[!a].md"],        ["b.md"],                     ["a.md"]),
    (["\\#a", "a\\*"],   ["#a", "a*"],                 ["a"]),
    (["**", "!/a"],      ["b"],                        ["a", "a/b"]),
    (["!/a", "**"],      ["a"],                        []),
    (["**", "!/a/", "/a/b"], ["a/b"],                  ["a/c"]),  # unlike git, below an excluded folder too
    ([],                 [],                           ["a"]),
])
def test_what_patterns_take_in(texts, taken, left):
    patterns = [pattern(text) for text in texts]
    assert [path for path in taken + left if rule(patterns, path)] == taken


@pytest.mark.parametrize(("text", "why"), [
    ("", "names nothing"),          ("/", "names nothing"),         ("!", "names nothing"),
    ("a”", "typographic quotes"),   (" a", "stray space"),          ("a\u200bb", "invisible"),
    ("#a", "comment"),              ("[[:alpha:]]", "POSIX"),       ("*.{c,h}", "braces"),
    ("../a", "segment"),            ("a/./b", "segment"),           ("src\\a", "backslash"),
    ("a[b", "never closed"),        ("*a" * 9, "more than 8"),      ("[z-a]", "range"),
    ("!!/", "matches nothing"),     ("a/[!/]", "matches nothing"),
    ("!!", "matches nothing"),      ("[a/b]", "matches nothing"),
])
def test_a_pattern_that_would_be_misread_is_refused(text, why):
    with pytest.raises(ValueError, match=why):
        pattern(text)


@pytest.mark.parametrize(("text", "prefix", "anchored"), [
    ("/src/a/*.py", "src/a", True),
    ("src/**/a",    "src",   True),
    ("/PLAN.md",    "PLAN.md", True),
    ("build/",      "build", False),
    ("*a" * 8,      "",      False),
])
def test_where_a_pattern_can_match(text, prefix, anchored):
    assert (pattern(text)["prefix"], pattern(text)["anchored"]) == (prefix, anchored)


@pytest.mark.parametrize(("path", "own"), [
    *((path, True) for path in ("phasegate.yaml", "PhaseGate.yaml", ".phasegate/records/a", ".git", ".git/config",
                                "view.yaml", "out/report.xml")),
    *((path, False) for path in ("a/phasegate.yaml", ".gitignore", ".claude/settings.json", ".claude/skills/phasegate/a", ".codex/hooks.json", "out/a")),
])
def test_no_pattern_takes_in_phasegates_own_files(path, own):
    flow = workflow(evidence={"t": {"reader": "junit", "path": "out/Report.xml"}}, session_file="view.yaml")
    assert is_own(flow, path) == own
    assert matcher(flow, [[pattern("/other")], [pattern("**")]])(path) != own


@pytest.mark.parametrize(("path", "folder", "expected"), [
    ("a", "", True), ("a", "a", True), ("a/b", "a", True), ("ab", "a", False), ("a", "a/b", False),
])
def test_under(path, folder, expected):
    assert under(path, folder) == expected


@pytest.mark.parametrize(("text", "path"), [
    ("/docs/plans/*.md", "docs/plans/task.md"),
    ("./PLAN.md",        "PLAN.md"),
    ("plans/",           "plans/task.md"),
    ("plans/*",          "plans/task.md"),
    ("plans/**",         "plans/task.md"),
    ("**/plan-*.txt",    "plan-task.txt"),
    ("specs/*/plan.md",  None),
    ("*-*.md",           None),
    ("**",               None),
    ("!PLAN.md",         None),
    ("plan?.md",         None),
])
def test_where_a_plan_is_saved(text, path):
    assert plan_path(text, "task") == path


@pytest.mark.parametrize(("action", "needs", "count"), [("write", None, 1), ("write", "plan", 1), ("write", "build", 0), ("push", "build", 1)])
def test_the_patterns_of_some_gates(action, needs, count):
    assert gated(workflow(), action, needs) == [[pattern("/src/")]] * count
