"""What a reviewer is shown of a change."""

import os
import random
import shutil

import pytest

from phasegate.review.sheet import prepare_sheet
from tests.diffing import compare
from tests.support import Repo

pytestmark = pytest.mark.slow
LONG = "".join(f"line {number}\n" for number in range(1, 4001))
EDITED = LONG.replace("line 10\n", "ten\n").replace("line 3990\n", "late\n")


def submitted(tmp_path, before, after, then="true"):
    repo = Repo(tmp_path / "project").set_up(before).planned()
    repo.put(after)
    repo.sh(then)
    return repo.do("start build", "submit build")


def sheet_of(repo):
    return prepare_sheet(repo.project, "build", "reviewer@example.org")


def test_a_line_changed_near_each_end_gives_two_small_hunks_whatever_the_settings(tmp_path):
    repo = submitted(tmp_path, {"src/a.txt": LONG}, {"src/a.txt": EDITED})
    Repo(tmp_path / "xdg").put(
        {
            "git/attributes": "* -diff\n",
            "git/config": "[diff]\nexternal = true\nnoprefix = true\ninterHunkContext = 9999\n[color]\nui = always\n",
        }
    )
    settings = {
        "XDG_CONFIG_HOME": str(tmp_path / "xdg"),
        "GIT_DIFF_OPTS": "-u50",
        "GIT_EXTERNAL_DIFF": "true",
    }
    settings |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "diff.noprefix", "GIT_CONFIG_VALUE_0": "true"}
    for env in ({}, settings):
        shown = repo.cli("approve", typed="n\n", env=env).stdout
        assert "src/a.txt  +2 -2" in shown and shown.count(" line ") == 12 and shown.count("⋮") == 1


def test_hunks_lead_from_the_old_text_to_the_new():
    chance = random.Random(1)
    for _ in range(40):
        words = ["a", "b", "", "@@ -1 +1 @@", "diff --git a/a/0 b/b/0", "c\rd", *"efghijk"]
        old = chance.choices(words, k=chance.randrange(40))
        new = [each for word in old for each in chance.choices([[word], [], [word, "x"]], [12, 1, 1])[0]]
        file = compare("a", "changed", *("".join(f"{w}\n" for w in side).encode() for side in (old, new)))
        lines = [line for hunk in file.hunks for line in hunk]
        assert all(old[each.old - 1] == each.text for each in lines if each.old)
        assert all(new[each.new - 1] == each.text for each in lines if each.new)
        gone, come = {e.old for e in lines if e.sign == "-"}, {e.new for e in lines if e.sign == "+"}
        assert [w for at, w in enumerate(old, 1) if at not in gone] == [
            w for at, w in enumerate(new, 1) if at not in come
        ]
        assert (file.removed, file.added) == (len(gone), len(come)) and len(set(lines)) == len(lines)


def test_one_git_process_compares_a_thousand_files(tmp_path, monkeypatch):
    names = [f"src/{number}.py" for number in range(1000)]
    repo = submitted(tmp_path, {n: f"{n}\nold\n" for n in names}, {n: f"{n}\nnew\nmore\n" for n in names})
    sheet, tools = sheet_of(repo), Repo(tmp_path / "bin")
    tools.put({"git": f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\nexec {shutil.which("git")} "$@"'})
    tools.sh("chmod +x git")
    monkeypatch.setenv("PATH", str(tools.path), prepend=os.pathsep)
    assert [(file.added, file.removed) for file in sheet.files] == [(2, 1)] * 1000
    calls = (tmp_path / "calls").read_text().splitlines()
    assert sum(" diff " in call for call in calls) == 1 and len(calls) < 10


def test_a_project_outside_git_is_compared_without_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert list(map(len, compare("a", "changed", LONG.encode(), EDITED.encode()).hunks)) == [8, 8]


def test_a_renamed_file_is_shown_once_with_what_changed_in_it(tmp_path):
    before = {"src/old.txt": LONG, "src/a.png": b"\x89PNG\0one", "src/gone.py": "1\n", "src/empty": ""}
    after = {"src/new\n.txt": EDITED, "src/b.png": b"\x89PNG\0one", "src/other.py": "2\n", "src/void": ""}
    repo = submitted(tmp_path, before, after, f"rm {' '.join(before)}")
    sheet = sheet_of(repo)
    assert sheet.renames == {"src/new\n.txt": "src/old.txt", "src/b.png": "src/a.png"}
    assert len(sheet.files) == 6 and sheet.diff("src/b.png").is_binary
    assert sheet.content("src/new\n.txt", "old") == LONG.encode() and not sheet.content("src/gone.py", "new")
    assert sheet.diff("src/new\n.txt").old_text == LONG.rstrip()
    assert "renamed  src/old.txt → src/new\\n.txt  +2 -2" in repo.cli("approve", typed="n\n").stdout
    repo.do("reject build", "submit build")
    assert not {"src/old.txt", "src/new\n.txt"} & set(sheet_of(repo).paths)


def test_to_leave_out_half_of_a_rename_shows_the_other_whole(tmp_path):
    sheet = sheet_of(submitted(tmp_path, {"src/a": "1\n2\n"}, {}, "mv src/a src/b"))
    sheet.leave_out = ["src/b"]
    assert [(file.path, file.kind, file.removed) for file in sheet.files] == [("src/a", "deleted", 2)]


def test_only_what_was_generated_before_the_work_is_folded(tmp_path):
    rules = {
        ".gitattributes": "*.pb.go linguist-generated\ngo.sum -linguist-generated\n",
        "src/api/.gitattributes": "client.ts linguist-generated=true\n",
    }
    names = ["src/a.pb.go", "src/api/client.ts", "src/client.ts", "src/uv.lock", "src/go.sum", "src/own.py"]
    repo = submitted(
        tmp_path,
        {**rules, "src/real.go": LONG},
        {**{name: name for name in names}, "src/.gitattributes": "* linguist-generated\n"},
        "mv src/real.go src/real.pb.go; echo '* linguist-generated' > .git/info/attributes; git add -A; git commit -qm x",
    )
    assert sheet_of(repo).folded == {
        "src/a.pb.go": "generated",
        "src/api/client.ts": "generated",
        "src/uv.lock": "lock file",
    }
    assert "src/uv.lock  +1 -0  lock file" in repo.cli("approve", typed="n\n").stdout


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (b"a\nb\n", b"A\r\nb\r\n", "Line ends change from LF to CRLF."),
        (b"a\nb\n", b"A\nb\r\n", "Line ends change from LF to mixed."),
        (b"a\nb\r\nc\n", b"A\nb\nc\r\n", "Some line ends change between LF and CRLF."),
        (b"a\nb\r\n", b"top\na\nb\r\n", None),
        (b"a\r\nb\r\n", b"A\r\nb\r\n", None),
        (b"a\nb\n", b"A\nb", "The newline at the end of the file is removed."),
        (b"a", b"a\n", "The newline at the end of the file is added."),
        (b"a\n", b"\xef\xbb\xbfa\n", "A byte order mark is added."),
        (b"\xe9\n", b"\\xe9\n", "Only its encoding differs."),
    ],
)
def test_what_lines_cannot_show_is_said_beside_them(old, new, said):
    assert compare("run.sh", "changed", old, new).summary == said


def test_line_ends_that_git_converts_are_no_change(tmp_path):
    repo = Repo(tmp_path / "project").set_up(
        {".gitattributes": "*.txt text eol=crlf\n", "a.txt": "a\r\nb\r\n"}
    )
    repo.planned().do("start build").put({"a.txt": "A\r\nb\r\n"})
    assert [(file.added, file.summary) for file in sheet_of(repo.do("submit build")).files] == [(1, None)]
