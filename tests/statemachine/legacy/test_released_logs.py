"""The logs, records and workflow files that were released with rules 2 open whole, and keep their verdicts."""

import json

import pytest

from tests import corpus
from tests.corpus import RULES_2, STATE_2, VERIFIED_2
from tests.support import Repo

VERDICTS = {case["log"]: case for case in corpus.cases("verdicts.jsonl", RULES_2)}
FORGERIES = corpus.cases("forgeries.jsonl", RULES_2)
WORKFLOWS = sorted(each.stem for each in (RULES_2 / "workflows").iterdir())

# Each released event type, and what it may hold beyond the keys of rules 1.
RELEASED = {
    "workflow.adopted": "signature upstream",
    "workflow.endorsed": "signature",
    "session.begun": "branch name guessed outside left_out",
    "session.ended": "follows outcome=finished outcome=abandoned outcome=delegated",
    "session.named": "name guessed",
    "session.parked": "resting tip",
    "session.resumed": "resolving outside left_out",
    "session.reopened": "ended signature",
    "session.moved": "branch",
    "checkpoint.started": "follows",
    "checkpoint.submitted": "checks before./history before./unchanged: unticked./marks",
    "checkpoint.approved": "comments reset_later outside login signature",
    "checkpoint.endorsed": "comments login signature",
    "checkpoint.rejected": "comments.end_line comments.quote comments.suggestion comments.blob",
    "checkpoint.reopened": "follows",
    "checkpoint.reset": "follows",
    "checkpoint.overridden": "signature signed_after",
    "checkpoint.skipped": "signature outcome=untouched",
    "checkpoint.imported": "",
    "checkpoint.amended": "follows",
    "checkpoint.restored": "facts.amended",
    "checkpoint.withdrawn": "follows",
    "checkpoint.borrowed": "loan",
    "checkpoint.narrowed": "leave_out signature",
    "change.approved": "consent signature signed_after",
    "evidence.recorded": "follows",
    "breach.detected": "kept commit undoable returnable",
    "breach.cleared": "follows",
    "breach.accepted": "signature signed_after together",
    "breach.declined": "reason",
    "outside.detected": "kept background",
    "outside.cleared": "path",
    "tree.observed": "hidden resting leftovers kept branches taken_in",
    "gate.allowed": "facts.discarded facts.merged facts.unmerged facts.elsewhere why=parked",
    "gate.denied": "watched facts.overtaken why=check why=left_out",
    "request.refused": "",
    "log.set_aside": "events",
}


def held_by(data):
    """An event's keys, those one level down, and its `why` and `outcome`, as `RELEASED` spells them."""
    inner = {key: value for key, value in data.items() if isinstance(value, dict)}
    inner["comments"] = [key for comment in data.get("comments", ()) for key in comment]
    return {
        *data,
        *(f"{key}.{each.split()[0]}" for key in inner for each in inner[key]),
        *(f"{key}={data[key]}" for key in ("why", "outcome") if key in data),
    }


@pytest.fixture
def can_verify(log, need):
    if '"signature"' in (RULES_2 / log).read_text():
        need("ssh-keygen")


def test_the_logs_hold_every_released_event_type_with_its_keys():
    found = {}
    for event in (each for log in VERDICTS for each in corpus.events(log, RULES_2)):
        found.setdefault(event["type"], set()).update(held_by(event["data"]))
    assert found.keys() == RELEASED.keys() and len(found) == 37
    assert [
        (kind, key) for kind in RELEASED for key in RELEASED[kind].split() if key not in found[kind]
    ] == []


def test_every_log_has_a_verdict():
    assert {path.name for path in RULES_2.glob("*.jsonl")} == {*VERDICTS, "verdicts.jsonl", "forgeries.jsonl"}


@pytest.mark.parametrize("log", VERDICTS)
def test_a_log_verifies_and_replays_as_it_did(log, can_verify):
    assert corpus.verified(RULES_2 / log, VERIFIED_2) == VERDICTS[log]["verify"]
    for seq, state in VERDICTS[log]["replay"].items():
        assert corpus.replayed(RULES_2 / log, int(seq), STATE_2) == state, f"the state differs at event {seq}"


@pytest.mark.parametrize("log", sorted({forgery["log"] for forgery in FORGERIES}))
def test_a_forgery_gets_the_verdict_that_it_got(log, can_verify, tmp_path):
    file, then, now = tmp_path / "forged.jsonl", {}, {}
    for forgery in (each for each in FORGERIES if each["log"] == log):
        file.write_text(corpus.forged(forgery, RULES_2))
        then[forgery["what"]], now[forgery["what"]] = forgery["verdict"], corpus.verdict(file, STATE_2)
        # The release took an event that names rules 2 without need for a newer version's. To fail on it will do.
        if forgery["verdict"] == "error" and now[forgery["what"]] == [forgery["keep"] + 1, None]:
            now[forgery["what"]] = "error"
    assert now == then


def narrowed_to(value, like):
    """Less the keys that a later version has added."""
    if isinstance(value, dict) and isinstance(like, dict):
        return {key: narrowed_to(value[key], like[key]) for key in like if key in value}
    return value


@pytest.mark.parametrize("name", WORKFLOWS)
def test_a_workflow_file_is_adopted_as_it_was(name, tmp_path):
    repo = Repo(tmp_path)
    repo.put({"phasegate.yaml": (RULES_2 / "workflows" / f"{name}.yaml").read_text()})
    repo.sh("git init -q; phasegate init; phasegate status")
    then = corpus.events(f"{name}.jsonl", RULES_2)[0]["data"]["workflow"]
    now = json.loads(repo.cli("export").stdout.splitlines()[0])["data"]["workflow"]
    assert narrowed_to(now, then) == then
