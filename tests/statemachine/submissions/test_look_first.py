"""The look-first list: how a plan is read, what is flagged, and who is shown it."""

import json

import pytest

from phasegate.statemachine.git.hashing import id_of
from phasegate.statemachine.submissions import dependencies, look_first
from tests.statemachine.rules.memory import workflow
from tests.statemachine.sessions.test_real_work import Chat

KNOWN = [
    *(
        "README.md",
        "docs/design.md",
        "src/auth/login.py",
        "src/calc/add.py",
        "src/calc/util.py",
        "src/ui/util.py",
    ),
    *("src/ui/view.ts", "app/[id]/page.tsx", ".github/workflows/ci.yml"),
]
ADD, LOGIN = "src/calc/add.py", "src/auth/login.py"
TEST = "import pytest\n\n\ndef test_a():\n    assert add(1, 1) == 2\n"


def flags(before, after, plan=None, rules=None):
    texts = {
        id_of(text.encode()): text.encode() for side in (before, after) for text in side.values() if text
    }
    old, new = (
        {path: text and id_of(text.encode()) for path, text in side.items()} for side in (before, after)
    )
    plans = {"docs/plans/p.md": plan} if plan else {}
    found = look_first.flags(
        rules or workflow(), lambda _: texts, dict.fromkeys(new) | old, new, plans, KNOWN
    )
    return [(each["kind"], each["path"], *filter(None, [each.get("detail")])) for each in found]


def against(plan, *changed):
    return flags({}, dict.fromkeys(changed, "1\n"), plan)


@pytest.mark.parametrize(
    "plan",
    [
        "Change `src/calc/add.py`.",
        "Change src/calc/add.py, and no more.",
        "- [ ] **src/calc/add.py**: round",
        "Fix `./src/calc/add.py:12-14`",
        "Fix `src/calc/add.py::add()`",
        "Fix add.py",
        "Fix `calc/add.py`",
        "Fix `src.calc.add`",
        r"Fix `src\calc\add.py`",
        "Fix @src/calc/add.py",
        "[the adder](../../src/calc/add.py#L3)",
        "#### [MODIFY] [add.py](file:///c:/Users/me/My%20project/src/calc/add.py)",
        "| file | change |\n|---|---|\n|src/calc/add.py|round|",
        "All in `src/calc/`.",
        "All in src/calc",
        "Each of `src/**/add*.py`",
        "`src/calc/{add,more}.py`\n- [x] one\n- [ ] two",
        "```\nproject/\n└── src/\n    ├── calc/\n    │   └── add.py  # rounds\n```",
        "├── calc/\n│   └── add.py\n",
        "```text\nsrc/\n  calc/\n    add.py\n```",
        "Change `src/calc/add.py`. Do not touch `src/auth/login.py`.",
        "Change `src/calc/add.py`.\n\n## Out of scope\n\n- `src/auth/`\n",
        "Change `src/calc/add.py`.\r\nSource: docs/design.md\r\n",
        "Without changing the API, fix `src/calc/add.py`.",
        "Do not touch `src/auth/login.py`, but update `src/calc/add.py`.",
        "All in `src/`. `src/auth/login.py` stays unchanged.",
        "All in `src/`.\n\n| `src/auth/login.py` | No changes needed |",
        "All in `src/`, above all `src/calc/add.py`.\n\n## Non-goals\n\n- `src/auth/`, `src/calc/`",
        "Change `src/calc/add.py`, as in `src/ui/view.ts`.",
    ],
)
def test_a_plan_is_read_as_people_write_it(plan):
    assert against(plan, ADD, LOGIN) == [("outside_plan", LOGIN)]


def test_a_files_neighbour_and_its_test_are_inside_but_the_root_is_no_folder():
    found = against(
        "Change `src/calc/add.py`, `README.md`.", ADD, "src/calc/new.py", "tests/test_add.py", "x.py"
    )
    assert found == [("outside_plan", "x.py"), ("untouched", "README.md")]


def test_a_name_that_two_files_share_names_neither():
    assert against("Fix `util.py` and `app/[id]/page.tsx`.", "src/ui/util.py", "app/[id]/page.tsx") == [
        ("outside_plan", "src/ui/util.py")
    ]


def test_a_plan_that_names_no_path_gets_one_item():
    plan = "Say hello and/or goodbye, e.g. as at https://example.org/src/calc/add.py, in v1.2."
    assert against(plan, ADD, LOGIN) == [("no_paths", "docs/plans/p.md")]


@pytest.mark.parametrize(
    ("after", "detail"),
    [
        (None, "deleted"),
        (TEST.replace("== 2", "> 0"), "changed"),
        (TEST.replace("    assert", "    return\n    assert"), "changed"),
        (TEST + "\n\ndef test_a():\n    pass\n", "changed"),
        (TEST.replace("def ", "@pytest.mark.skip\ndef "), "skipped"),
        (TEST + "\n\ndef test_b():\n    assert True\n", None),
    ],
)
def test_an_existing_test_that_is_weakened_is_flagged_and_a_new_one_is_not(after, detail):
    path = "tests/test_add.py"
    assert flags({path: TEST}, {path: after}) == [("tests", path, detail)] * bool(detail)


@pytest.mark.parametrize(
    ("name", "is_run"), [("a/test_sum.py", True), ("add_old.py", False), ("test_add.py.off", False)]
)
def test_a_test_that_is_renamed_out_of_the_runners_sight_is_deleted(name, is_run):
    path = "tests/test_add.py"
    assert flags({path: TEST}, {path: None, f"tests/{name}": TEST}) == [("tests", path, "deleted")] * (
        not is_run
    )


@pytest.mark.parametrize(
    ("path", "before", "harmless", "after"),
    [
        ("pyproject.toml", "a = 1\n", "a = 2\n", "[tool.pytest.ini_options]\naddopts = '-k no'\n"),
        ("package.json", "{}", '{"version": "2"}', '{"scripts": {"test": "true"}}'),
        ("setup.cfg", "[a]\n", "[b]\n", "[a]\n[tool:pytest]\naddopts = -k no\n"),
    ],
)
def test_the_tests_settings_are_told_from_a_files_other_ones(path, before, harmless, after):
    assert flags({path: before}, {path: harmless}) == []
    assert flags({path: before}, {path: after}) == [("tests", path, "settings")]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("pyproject.toml", '[project]\nname = "NAME"\ndependencies = [\n  "old>=ONE",\n  MORE\n]\n#"new",'),
        ("pyproject.toml", '[dependency-groups]\n# NAME\ndev = ["old==ONE", MORE]\n#"new[a]"'),
        ("pyproject.toml", '[tool.poetry.dependencies] # NAME\nold = "^ONE"\nMORE\n#new = {git = "x"}'),
        (
            "requirements-dev.txt",
            "# NAME\r\nOld==ONE \\\r\n  --hash=sha256:NAME\r\nMORE\n#new @ https://u:pw@h/n.zip",
        ),
        ("web/package.json", '{"name": "NAME", "dependencies": {MORE "old": "^ONE"}}\n#"new": "1",'),
        ("Cargo.toml", '[package]\nname = "NAME"\n[target.x.dependencies]\nold = "ONE"\nMORE\n#new = "1"'),
        ("go.mod", "module NAME\n\nrequire (\n\told vONE // indirect\n)\nMORE\n#require new v1.0.0"),
    ],
)
def test_a_dependency_is_named(path, text):
    text, _, more = text.rpartition("#")

    def version(name="a", one="1", more=""):
        return text.replace("NAME", name).replace("ONE", one).replace("MORE", more).encode()

    assert dependencies.flag(path, version(), b"\xef\xbb\xbf" + version(name="b")) is None
    assert dependencies.flag(path, version(more=more), version()) is None
    assert (
        dependencies.flag(path, version(), version(one="2", more=more))["detail"] == "adds new; changes old"
    )


@pytest.mark.parametrize("text", [b"{", b"[]", b'{"dependencies": 3}', b"\xff"])
def test_a_manifest_that_cannot_be_read_is_flagged(text):
    assert dependencies.flag("package.json", b"{}", text)["detail"] == "cannot be read"


def test_the_chat_leads_with_the_list_and_stays_short_and_ci_and_the_report_have_it_too(week):
    chat = Chat(week.path)
    chat.sh("git switch -qc feature")
    chat.dialog("# Plan: Add hello\n\n- [ ] Change `app.py` and `shared.py`, and fill `src/`.\n")
    files = {f"src/{number}.py": f"{number}\n" for number in range(197)}
    chat.put(files | {"app.py": "x = 2\n", "auth/login.py": "1\n", "requirements.txt": "left-pad\n"})
    told = chat.hands_in().splitlines()
    assert len(told) <= 15 and told[1:4] == [
        "  ! Dependencies: requirements.txt (adds left-pad).",
        "  ! Outside the plan: auth/login.py, requirements.txt.",
        "  ! In the plan, but not changed: shared.py.",
    ]
    assert "unticked step" in told[4] and "Outside the plan: auth/login.py" in chat.shown()
    listed = chat.checkpoint("build")["look_first"]
    assert {"kind": "outside_plan", "path": "auth/login.py"} in listed
    chat.approves()
    chat.runs("git add -A && git commit -qm work")
    chat.pushes()
    assert chat.in_ci()["look_first"] == listed
    chat.sh("cd ../ci; phasegate verify --base origin/main --summary summary.md")
    assert "### Look first" in chat.read("../ci/summary.md")
    assert "adds left-pad" in json.dumps(json.loads(chat.cli("report", "--json").stdout))
