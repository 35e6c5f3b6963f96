"""Mistakes with `{name}` and `archive`."""

import pytest

from phasegate.statemachine.workflow.load import parse
from phasegate.statemachine.workflow.nodes import FileError

START = "version: 2\ncheckpoints:\n  spec:\n"
COVERS = '    covers: &own ["/specs/{name}/"]\n'


@pytest.mark.parametrize(
    ("rest", "line", "said"),
    [
        (COVERS + 'gates:\n  - {write: ["**", "!/specs/{name}/"], needs: spec}', 6, "Write '!/specs/*/'"),
        (COVERS + "gates: {push: *own, needs: spec}", 4, "Write '/specs/*/'"),
        (COVERS + "    archive: /done/{name}/", 5, "Write '/done/*/'"),
        (COVERS + "    evidence:\n      tests:\n        command: pytest tests/{name}", 7, "under `command`"),
        (COVERS + "    evidence: {tests: {reader: junit, path: '{name}.xml'}}", 5, "under `path`"),
        (COVERS + "notify: echo {name}", 5, "under `notify`"),
        (COVERS + "messages: {no_session: 'Write {name}'}", 5, "under `no_session`"),
        ("    covers: /specs/{feature}/", 4, "Did you mean '/specs/{name}/'?"),
        ("    covers: /specs/{{ name }}/", 4, "Did you mean '/specs/{name}/'?"),
        ("    covers: /specs/${name}/", 4, "Did you mean '/specs/{name}/'?"),
        ("    covers: /specs/{Name}/", 4, "Did you mean '/specs/{name}/'?"),
        ("    covers: /specs/{name}/{a,b}.md", 4, "braces are not expanded"),
        ("    covers: /specs/[{name}]/", 4, "between [ and ]"),
        ("    covers: [/specs/{name}/]", 4, "holds {name} in quotes"),
        ("    archive: /done/", 4, "Give the checkpoint `covers`"),
        (COVERS + "    archive: /specs/", 5, "a folder of its own"),
        (COVERS + "    archive: [/a/, /b/]", 5, "must be a piece of text"),
    ],
)
def test_a_mistake_gets_its_line_and_a_suggestion(rest, line, said):
    with pytest.raises(FileError) as error:
        parse((START + rest).encode())
    assert str(error.value).startswith(f"phasegate.yaml:{line}:") and said in str(error.value)


def test_another_slip_is_not_laid_at_the_names_door():
    with pytest.raises(FileError, match="not valid YAML") as error:
        parse(f"{START}{COVERS}gates: [".encode())
    assert "quotes" not in str(error.value)


def test_the_same_letters_stay_text_where_they_were_or_are_a_shells():
    assert parse(b"version: 1\ncheckpoints: {a: }\nnotify: echo {name}")["notify"] == "echo {name}"
    assert parse(f"{START}{COVERS}notify: echo ${{name}}".encode())["notify"] == "echo ${name}"
    assert parse(f"{START}    covers: /\\{{name\\}}/".encode())["checkpoints"]["spec"]["covers"] == [
        "/\\{name\\}/"
    ]
