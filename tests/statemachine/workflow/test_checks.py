import json
import re

import jsonschema
import pytest
import yaml

from phasegate.events.errors import Error
from phasegate.statemachine.workflow.load import parse
from tests.support import SOURCE

SCHEMA = json.loads((SOURCE / "statemachine/workflow/schema.json").read_text())
START = "version: 2\ncheckpoints: {plan: {}}\nchecks:\n"
NAMED = f"{START}  a:\n    files: '*.py'\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NAMED, "4: check a needs a `command`, such as"),
        (f"{START}  a: {{forbid: x}}", "4: check a needs `files`"),
        (f"{START}  files: a\n  forbid: x", "4: each check needs a name"),
        (f"{START}  - {{files: a, forbid: x}}", "4: checks must be a mapping"),
        (f"{START}  a b: {{files: a, forbid: x}}", "4: the name 'a b'"),
        (f"{START}  a: {{files: '*.{{a,b}}', forbid: x}}", "4: bad pattern"),
        (f"{START}  a: {{files: a, command: lint {{file}}}}", "Put a command that holds {file} in quotes"),
        *[
            (f"{NAMED}    {line}", message)
            for line, message in [
                ("comand: lint {file}", "6: unknown key 'comand' in check a. Did you mean 'command'?"),
                ("command: lint {file}\n    forbid: x", "7: check a has both"),
                (
                    "forbid: x\n    when: afterwards",
                    "7: unknown value of `when` 'afterwards'. Did you mean 'after'?",
                ),
                ("forbid: x\n    timeout: 2m", "7: `timeout` must be a whole number"),
                ("forbid: x\n    timeout: 0", "7: `timeout` must be a whole number"),
                ("forbid: x\n    required: 'no'", "7: required must be true or false"),
                ("forbid: print(", "6: `forbid` is no regular expression: missing ), unterminated"),
                ("forbid: '*.key'", "Put \\ before a character"),
                ("forbid: a{99999999999}", "6: `forbid` is no regular expression"),
                ("forbid: '[[:alpha:]]'", "Write a range such as [a-z]"),
                ("forbid: TODO|", "6: `forbid` matches the empty text"),
                ("forbid: [a, b]", "6: `forbid` must be one piece of text"),
                ('forbid: "\\bTODO\\b"', "6: in double quotes, YAML has read a backslash"),
                ('forbid: "\\d+"', "Put text that holds a backslash in single quotes"),
                ("forbid: “TODO”", "6: `forbid` is in typographic quotes"),
                ("forbid: A\xa0KEY", "6: `forbid` holds a no-break space"),
                ("command: lint", "6: `command` needs {file}"),
                ("command: lint {path}", "6: unknown placeholder '{path}'. Did you mean '{file}'?"),
                ("command: lint 'a {file}", "6: `command` has a quote that is never closed"),
                *[
                    (f"command: {command}", "6: here a file's name could be taken for code")
                    for command in (
                        'sh -c "lint {file}"',
                        "bash -c {file}",
                        "python -c \"open('{file}')\"",
                        "eval lint {file}",
                        "lint ${file}",
                        "|\n      sh <<END\n      lint {file}\n      END",
                    )
                ],
            ]
        ],
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_gets_its_line_and_a_suggestion(text, message):
    with pytest.raises(Error, match=rf"^phasegate\.yaml:.*{re.escape(message)}"):
        parse(text.encode())


@pytest.mark.parametrize(
    "lines",
    [
        "forbid: '^$'\n    message: No empty lines.",
        "forbid: '\\A(?!# Copyright)'",
        "command: lint '{file}' --also=\"{file}\" < {file}\n    required: false\n    timeout: 120",
        "command: sh -c 'lint \"$1\"' sh {file}",
        "command: awk '{print}' {file}",
        "command: make lint\n    when: after",
    ],
)
def test_a_good_check_loads_and_fits_the_schema(lines):
    text = f"{NAMED}    {lines}"
    jsonschema.validate(yaml.safe_load(text), SCHEMA)
    normal = parse(text.encode())
    assert parse(yaml.safe_dump(normal).encode()) == normal
