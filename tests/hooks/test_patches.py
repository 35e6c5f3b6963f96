import pytest

from phasegate.hooks import patches
from phasegate.hooks.bash import effects
from phasegate.hooks.bash.script import Script
from tests.dialects import patch
from tests.support import Repo

FILES = {"a": "one\ntwo\none\n  three\n", "crlf": "one\r\ntwo\r\n", "guide": "*** Add File: quoted\nend\n"}
FILES["moves"] = "*** Move to: b\nend\n"


def outcome(changes, folder):
    return {each.path[len(str(folder)) + 1 :]: "gone" if each.deletes else each.content() for each in changes}


@pytest.mark.parametrize(
    ("lines", "left"),
    [
        (["*** Add File: new", "+a", "+", "++b"], {"new": b"a\n\n+b\n"}),
        (["*** Update File: a", "-one", "+1"], {"a": b"1\ntwo\none\n  three\n"}),
        (["*** Update File: a", "@@ two", "-one", "+1", ""], {"a": b"one\ntwo\n1\n  three\n"}),
        (
            ["*** Update File: a", "@@", "-one", "+1", "@@", "-one", "@@", "+last"],
            {"a": b"1\ntwo\n  three\nlast\n"},
        ),
        (["*** Update File: a", "@@", " one", "-three", "*** End of File"], {"a": b"one\ntwo\none\n"}),
        (["*** Update File: a", "@@", "-absent"], {"a": None}),
        (["*** Update File: crlf", "@@", "-two", "+2"], {"crlf": b"one\r\n2\r\n"}),
        (["*** Update File: crlf", "*** Move to: b c", "@@", "-one"], {"crlf": "gone", "b c": b"two\r\n"}),
        (["*** Add File: new", "+a", "*** Update File: new", "@@", "-a", "+b"], {"new": b"b\n"}),
        (["*** Delete File: a", "*** Add File: a", "+x"], {"a": b"x\n"}),
        (
            ["*** Add File: new", "+*** Delete File: a", "\t*** Delete File:  crlf "],
            {"new": b"*** Delete File: a\n", "crlf": "gone"},
        ),
        (
            ["*** Update File: guide", "@@", " *** Add File: quoted", "-end"],
            {"guide": b"*** Add File: quoted\n"},
        ),
        (
            ["*** Update File: guide", "@@", "-end", " *** Delete File: a"],
            {"guide": b"*** Add File: quoted\n", "a": "gone"},
        ),
        (
            ["*** Update File: moves", " *** Move to: b", "@@", "-end"],
            {"moves": "gone", "b": b"*** Move to: b\n"},
        ),
        (["*** Add File: new", "+a\r*** Delete File: a\r"], {"new": None, "a": None}),
        (["*** Add File: new", f"*** Delete File: {'./' * 3000}a"], {"new": b"", f"{'./' * 3000}a": "gone"}),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_what_a_patch_leaves(lines, left, end, tmp_path):
    Repo(tmp_path).put(FILES)
    assert outcome(patches.changes_in(patch(*lines).replace("\n", end), str(tmp_path)), tmp_path) == left


@pytest.mark.parametrize(
    ("command", "content"),
    [
        ("cd sub && apply_patch <<'END'\n{}END", b"$x\n"),
        ("cd sub; applypatch '{}'", b"$x\n"),
        ("cd sub; cat <<'END' | apply_patch\n{}END", b"$x\n"),
        ("cd sub; apply_patch < ../saved", b"$x\n"),
        ("cd sub; cat ../saved | apply_patch", b"$x\n"),
        ('bash -lc "cd sub; apply_patch <../saved"', b"$x\n"),
        ("cd sub; apply_patch <<END\n{}END", None),
    ],
)
def test_a_patch_through_the_shell(command, content, tmp_path):
    text = patch("*** Add File: new", "+$x")
    Repo(tmp_path).put({"saved": text, "sub/other": ""})
    steps = Script(command.format(text), str(tmp_path)).direct
    assert outcome([each for step in steps for each in effects.changes(step)], tmp_path) == {
        "sub/new": content
    }
