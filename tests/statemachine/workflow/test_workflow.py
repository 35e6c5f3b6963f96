import json
import re
from functools import reduce
from operator import getitem

import jsonschema
import pytest
import yaml

from phasegate.events.errors import Error
from phasegate.statemachine.patterns import pattern, rule
from phasegate.statemachine.workflow.keys import (
    APPROVER,
    CHECK,
    CHECKPOINT,
    EVIDENCE,
    GATE,
    MESSAGES,
    WORKFLOW,
)
from phasegate.statemachine.workflow.load import PRESETS, parse, presets
from phasegate.statemachine.workflow.rules import translate
from phasegate.statemachine.workflow.values import Key, Section, choice
from tests.support import SOURCE

SCHEMA = json.loads((SOURCE / "statemachine/workflow/schema.json").read_text())
ONE = "version: 1\ncheckpoints:\n  plan:\n"
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBIz"
GOOD = [
    ONE,
    ONE
    + "    covers: a.md\n    ignore_ticks: true\n  build: {after: plan}\ngates: {write: src/, needs: plan}",
    ONE
    + "    evidence: {a: {reader: junit, path: out.xml, command: go test}, b: {reader: clingo, required: false}}",
    ONE + f"approvals: [signed, chat]\napprovers: [{{name: a@example.org, key: {KEY} a comment}}]",
    ONE + "tools: {mcp__x__y: [a.b, c], Other: path}\nnotify: ./tell\nstore: postgresql://agent@db/gate",
    ONE + "session_file: s.yaml\nmessages: {allowed: fine}\ngates: [{commit: a, push: [b], needs: plan}]",
]
GOOD += [
    ONE + "    covers: /api/\n    skip: untouched",
    ONE + "    evidence: {t: {dir: ./api/, reader: junit, path: '**/reports/*.xml', expect: fail}}",
    ONE
    + "    evidence: {t: {dir: api, reader: junit, path: ../out/TEST-*.xml, expect: pass}, u: {dir: ., command: a}}",
]
BAD_EVIDENCE = {
    "{command: make test, expect: fail}": "which an exit code cannot. Give it `reader: pytest`",
    "{reader: clingo, expect: fail}": "which clingo cannot",
    "{reader: pytest, expect: failure}": "Did you mean 'fail'?",
    "{reader: pytest, expects: fail}": "Did you mean 'expect'?",
    "{reader: pytest, expect: fail, command: '! pytest'}": "Give the plain test command",
    "{reader: pytest, expect: fail, command: 'pytest; test $? = 1'}": "Give the plain test command",
    "{reader: pytest, cwd: api}": "Did you mean 'dir'?",
    "{reader: pytest, working-directory: api}": "Did you mean 'dir'?",
    **{
        f"{{reader: pytest, dir: '{folder}'}}": "Write it like `dir: services/api`"
        for folder in ("/api", "..", "a/../../b", "packages/*", "a\\b", "C:/a", "~/a", "$HOME")
    },
    "{reader: pytest, dir: “api”}": "typographic quote",
    "{reader: pytest, dir: [a, b]}": "`dir` must be a piece of text",
    "{reader: junit, dir: api, path: api/out.xml}": "Write `path: out.xml`",
    "{reader: junit, dir: api, path: ../../out.xml}": "inside the project, from `dir`",
    "{reader: junit, path: '**/*.xml'}": "such as pom.xml",
    "{reader: junit, dir: api, path: '*.xml'}": "such as pom.xml",
    "{reader: junit, path: 'out/*'}": "must end in .xml",
    "{reader: junit, path: 'out/**.xml'}": "like reports/**/*.xml",
    "{reader: junit, path: '{a,b}/*.xml'}": "only * and **/",
    "{reader: junit, path: '*a*a*a*a*a*a*a.xml'}": "more than six wildcards",
}
BAD_SHAPE = [
    (ONE + "    skip: untuched", ":4: unknown value of `skip` 'untuched'. Did you mean 'untouched'?"),
    (ONE + "    cover: [a]", ":4: unknown key 'cover' in checkpoint plan. Did you mean 'covers'?"),
    (ONE + "gate: []", ":4: unknown key 'gate' in the workflow. Did you mean 'gates'?"),
    (ONE + "gates: [{write: a}]", ":4: a gate takes"),
    (ONE + "gates: [{needs: plan}]", ":4: a gate takes"),
    (ONE + "    evidence: {t: {reader: pytes}}", ":4: unknown reader 'pytes'. Did you mean 'pytest'?"),
    (ONE + "    evidence: {t: {reader: junit}}", ":4: `reader: junit` and `path` go together"),
    (ONE + "    evidence: {t: {}}", ":4: evidence t needs"),
    (ONE + "    ignore_ticks: 'false'", ":4: ignore_ticks must be true or false"),
    (ONE + "approvals: [file]", ":4: unknown channel 'file'"),
    (ONE + "approvals: []", ":4: `approvals` needs at least one"),
    (ONE + "approvers: [{name: a, key: nonsense}]", ":4: `key` must be an SSH public key"),
    (ONE + "  two words:", ":4: the name 'two words'"),
    (ONE.replace("1", "3"), ":1: this phasegate reads `version: 1` and `version: 2`"),
    ("checkpoints: {a: {}}", ":1: `version: 1` is missing"),
    ("version: 1\ncheckpoints: [a]", ":2: checkpoints must be a mapping"),
    ("version: 1", ":1: `checkpoints` must name between"),
    ("", ":1: the file is empty"),
]
BAD_MEANING = [
    (ONE + "    skip: untouched\ngates: {write: a, push: a, needs: plan}", ":4: a write gate needs plan"),
    (ONE + "    skip: untouched", ":4: plan covers no file"),
    (ONE + "  plan:", ":4: duplicate key 'plan', first on line 3"),
    (
        ONE + "    after: build\n  build:",
        ":3: the checkpoints form a cycle: plan is after build is after plan",
    ),
    (ONE + "    after: plan", ":3: the checkpoints form a cycle"),
    (ONE + "gates:\n  - {write: a, needs: plna}", ":5: unknown checkpoint 'plna'. Did you mean 'plan'?"),
    (ONE + "    covers: [*.md]", ":4: not valid YAML"),
    (ONE + "    covers:\n      - !a.md", ":5: YAML reads a leading ! as a tag"),
    (ONE + "    covers: ['!a']", ":4: these patterns are all exceptions"),
    (ONE + "\tcovers: a", "Indent with spaces"),
    (ONE + "    covers:\xa0a\n    after: []", "no-break space"),
    (ONE + "approvals: [signed]", ":4: signed approvals need `approvers`"),
    (ONE + "session_file: ../x", ":4: this must be the path of one file inside"),
    (ONE + "store: postgresql://a:hunter2@db/x", ":4: `store` may hold no password"),
    (ONE + "store: postgresql://db/x?password=hunter2", ":4: `store` may hold no password"),
    *[
        (ONE + f"    covers: ['{text}']", ":4: bad pattern")
        for text in (
            "[a",
            "#x",
            "[z-a]",
            "[[:alpha:]]",
            "*.{js,ts}",
            "../a",
            "“a”",
            "a\xa0",
            "src\\lib",
            "*a" * 9,
        )
    ],
    (ONE + "#" * 300_000, "larger than the limit"),
    ("a: " + "[" * 5000, "nested deeper"),
    ("a: &a [*a]", "aliases"),
    ("a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12)), "aliases"),
]


@pytest.mark.parametrize(("text", "message"), BAD_SHAPE + BAD_MEANING, ids=lambda value: value[-30:])
def test_a_bad_workflow_gets_file_line_and_cause(text, message):
    with pytest.raises(Error, match=rf"^phasegate\.yaml.*{re.escape(message.lstrip(':'))}") as caught:
        parse(text.encode())
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(("spec", "advice"), BAD_EVIDENCE.items())
def test_bad_evidence_gets_its_line_and_a_suggestion(spec, advice):
    with pytest.raises(Error, match=rf"^phasegate\.yaml:5: .*{re.escape(advice)}"):
        parse(f"{ONE}    evidence:\n      t: {spec}".encode())


@pytest.mark.parametrize(
    "text", GOOD + [(SOURCE / PRESETS / f"{name}.yaml").read_text() for name in presets()]
)
def test_the_schema_takes_what_the_loader_takes(text):
    jsonschema.validate(yaml.safe_load(text), SCHEMA)
    normal = parse(text.encode())
    assert parse(yaml.safe_dump(normal, sort_keys=False).encode()) == normal


@pytest.mark.parametrize("text", [text for text, _ in BAD_SHAPE])
def test_the_schema_refuses_the_shapes_that_the_loader_refuses(text):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(text), SCHEMA)


def test_the_schema_knows_every_key():
    assert set(SCHEMA["properties"]) == set(WORKFLOW.keys)


@pytest.mark.parametrize(
    ("section", "text", "place"),
    [
        (WORKFLOW, "%s", []),
        (CHECKPOINT, "    %s", ["checkpoints", "plan"]),
        (EVIDENCE, "    evidence: {t: {reader: pytest, %s}}", ["checkpoints", "plan", "evidence", "t"]),
        (GATE, "gates: {push: a, needs: plan, %s}", ["gates", 0]),
        (CHECK, "checks: {c: {files: a, forbid: x, %s}}", ["checks", "c"]),
        (APPROVER, "approvers: {name: a, login: a, %s}", ["approvers", 0]),
        (MESSAGES, "messages: {%s}", ["messages"]),
    ],
)
def test_a_new_key_is_declared_once(monkeypatch, section, text, place):
    def stored(line):
        return reduce(getitem, place, parse((ONE + text % line).encode()))["colour"]

    colour = Key(choice("red", "blue"), "Its colour.", default="red")
    monkeypatch.setitem(section.keys, "colour", colour)
    assert (stored(""), stored("colour: blue")) == ("red", "blue")
    with pytest.raises(Error, match=r":4: unknown value of `colour` 'blu'\. Did you mean 'blue'"):
        stored("colour: blu")
    described = {"description": "Its colour.", "default": "red", "enum": ["red", "blue"]}
    assert Section(section.keys).type.schema["properties"]["colour"] == described


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    assert parse(GOOD[1].replace("\n", "\r\n").encode(encoding)) == parse(GOOD[1].encode())


def test_a_graph_is_ordered_and_knows_all_that_comes_before():
    text = "version: 1\ncheckpoints: {ship: {after: [a, b]}, spec: {after: []}, a: {}, b: {after: spec}}"
    checkpoints = translate(parse(text.encode()))["checkpoints"]
    assert {name: each["before"] for name, each in checkpoints.items()} == {
        "spec": [],
        "a": ["spec"],
        "b": ["spec"],
        "ship": ["spec", "a", "b"],
    }
    assert list(checkpoints) == ["spec", "a", "b", "ship"]


@pytest.mark.parametrize(
    ("texts", "path", "taken"),
    [
        (["**", "!/PLAN.md"], "PLAN.md", False),
        (["**", "!/PLAN.md"], "docs/PLAN.md", True),
        (["**"], "new\nline", True),
        (["./src/*.py"], "src/a.py", True),
        (["./a.py"], "src/a.py", False),
        (["src/"], "lib/SRC/a", True),
        (["src/", "!src/gen/", "src/gen/keep"], "src/gen/keep", True),
        (["**/corpus/**/seif_*.lp"], "a/corpus/seif_1.lp", True),
        (["**/corpus/**/seif_*.lp"], "a/mycorpus/seif_1.lp", False),
    ],
)
def test_the_last_matching_pattern_wins(texts, path, taken):
    assert bool(rule([pattern(text) for text in texts], path)) == taken
