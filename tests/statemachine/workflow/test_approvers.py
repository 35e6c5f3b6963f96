"""Every mistake in `approvers` and `quorum` has its line and a way out."""

import jsonschema
import pytest
import yaml

from phasegate.statemachine.workflow.load import parse
from phasegate.statemachine.workflow.nodes import FileError
from tests.statemachine.workflow.test_workflow import SCHEMA

PEOPLE = """approvers:
  - {name: rita@example.org, key: ssh-ed25519 AAAAR}
  - {name: sam@example.org, key: ssh-ed25519 AAAAS, login: sam}
  - {name: boss, key: ssh-ed25519 AAAAR another comment}
  - {name: lee, login: lee_db}
"""
SIGNED, SERVER = f"approvals: [signed]\n{PEOPLE}", "store: postgresql://db/gate\n"


def workflow(own, rest=SIGNED):
    """The checkpoint's own keys start on line 4."""
    return (
        "version: 2\ncheckpoints:\n  release:\n" + "".join(f"    {each}\n" for each in own.split("|")) + rest
    )


# fmt: off
@pytest.mark.parametrize(("own", "rest", "line", "words"), [
    ("approvers: [rita@example.org, sam@example.org]|quorum: 3", SIGNED, 5, "has 2 approvers.*Lower it to 2"),
    ("approvers: [rita@example.org, boss]|quorum: 2", SIGNED, 5, "share a key or a login count once"),
    ("approvers: [boss, boss]|quorum: 2",  SIGNED, 5, "has 1 approver, boss"),
    ("quorum: 3",                          SIGNED, 4, "has 2 approvers"),
    ("quorum: 3",                          PEOPLE + SERVER, 4, "has 2 approvers, sam@example.org, lee"),
    ("approvers:|- boss|- ritta@example.org", SIGNED, 6, "Did you mean 'rita@example.org'"),
    ("approvers: rita",                    SIGNED, 4, "Did you mean 'rita@example.org'"),
    ("approvers: lee_db",                  SIGNED, 4, "Did you mean 'lee'"),
    ("approvers: zed",                     SIGNED, 4, "Choose from: rita@example.org"),
    ("approvers: boss, lee",               SIGNED, 4, r"Write a list: \[boss, lee\]"),
    ("approvers: [boss]",                  "",     4, "top-level `approvers`"),
    ("approvers: [{name: a, key: b}]",     SIGNED, 4, "names only"),
    ("approvers: []",                      SIGNED, 4, "names nobody"),
    ("approvers:",                         SIGNED, 4, "names nobody"),
    ("approvers: [lee]",                   SIGNED + SERVER, 4, "`terminal` in `approvals`"),
    ("approvers: [lee]",                   PEOPLE, 4, "PostgreSQL `store`"),
    ("approvers: [boss]",                  PEOPLE, 4, "`signed` in `approvals`"),
    ("quorum: 2",                          "",     4, "counts keys or database logins"),
    ("quorum: 2",                          PEOPLE, 4, "counts keys or database logins"),
    ("quorum: 2",                          f"approvals: chat\n{SERVER}", 4, "counts keys or database logins"),
    *((f"quorum: {bad}", SIGNED, 4, "like `quorum: 2`") for bad in ("0", "-1", "two", "1.5", "true", "[2]", "", "2 of 3")),
    ("quorum: 2|skip: human",              SIGNED, 5, "Take one of them out"),
    ("qourum: 2",                          SIGNED, 4, "Did you mean 'quorum'"),
    ("approver: boss",                     SIGNED, 4, "Did you mean 'approvers'"),
    ("covers: a", f"quorum: 2\n{SIGNED}",  5, "belongs under a checkpoint"),
    ("covers: a", "approvers: [rita]\n",   5, "must be a mapping. Write"),
    ("covers: a", "approvers: {name: a}\n", 5, "needs a `name` and a `key`"),
    ("covers: a", "approvers: {name: a, login: é}\n", 5, "in ASCII"),
    ("covers: a", "approvals: signed\napprovers: {name: a, login: a}\n", 5, "a name and a key"),
])
def test_a_mistake_is_named(own, rest, line, words):
    with pytest.raises(FileError, match=f"phasegate.yaml:{line}: .*{words}"):
        parse(workflow(own, rest).encode())


@pytest.mark.parametrize(("own", "rest", "stored"), [
    ("approvers: [boss, sam@example.org]|quorum: 2", SIGNED, {"approvers": ["boss", "sam@example.org"], "quorum": 2}),
    ("approvers: lee|skip: human", PEOPLE + SERVER, {"approvers": ["lee"]}),
    ("quorum: 5", SERVER, {"quorum": 5}),
    ("quorum: 1", "", {"quorum": 1}),
    ("covers: a", SIGNED, {}),
])
def test_only_what_the_file_has_is_stored(own, rest, stored):
    text = workflow(own, rest)
    source = parse(text.encode())
    assert {k: v for k, v in source["checkpoints"]["release"].items() if k in ("approvers", "quorum")} == stored
    jsonschema.validate(yaml.safe_load(text), SCHEMA)
    assert parse(yaml.safe_dump(source).encode()) == source
