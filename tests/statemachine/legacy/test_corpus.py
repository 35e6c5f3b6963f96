"""What the first release wrote still verifies and replays as it did then, and what it refused is still refused."""

import pytest

import phasegate
from tests import corpus
from tests.corpus import FROZEN
from tests.support import Repo

VERDICTS = {case["log"]: case for case in corpus.cases("verdicts.jsonl")}
FORGERIES = corpus.cases("forgeries.jsonl")

TYPES = {
    "workflow": "adopted",
    "session": "begun ended",
    "checkpoint": "started submitted approved rejected reopened reset overridden imported",
    "change": "approved",
    "request": "refused",
    "evidence": "recorded",
    "gate": "allowed denied",
    "breach": "detected cleared accepted",
    "tree": "observed",
}
ANSWERS = {
    ("gate.allowed", "write"): "approved restored",
    ("gate.allowed", "commit"): "approved approved_earlier quick",
    ("gate.allowed", "push"): "approved approved_earlier quick",
    ("gate.denied", "write"): "no_session not_approved stale",
    ("gate.denied", "commit"): "breach not_in_manifest",
    ("gate.denied", "push"): "not_in_manifest",
    ("gate.denied", "tamper"): "human_only protected",
}
# The rules also have `system_only`, for requests that no command, hook or function can make.
REFUSALS = (
    "breach changed channel evidence human_only no_breach no_change no_reason no_session out_of_order"
    " resubmitted session_open uncommitted unfinished wrong_status"
)
SIGNED = "breach.accepted change.approved checkpoint.approved checkpoint.overridden"


@pytest.fixture
def can_verify(log, need):
    if any("signature" in event["data"] for event in corpus.events(log)):
        need("ssh-keygen")


@pytest.mark.parametrize("log", VERDICTS)
def test_a_log_verifies_and_replays_as_it_did(log, can_verify):
    assert phasegate.verify(FROZEN / log)["error"] is None
    assert corpus.verified(FROZEN / log) == VERDICTS[log]["verify"]
    for seq, state in VERDICTS[log]["replay"].items():
        assert corpus.replayed(FROZEN / log, int(seq)) == state, f"the state differs at event {seq}"


@pytest.mark.parametrize("log", sorted({forgery["log"] for forgery in FORGERIES}))
def test_a_forgery_gets_the_verdict_that_it_got(log, can_verify, tmp_path):
    file, differing = tmp_path / "forged.jsonl", []
    for forgery in (each for each in FORGERIES if each["log"] == log):
        file.write_bytes(corpus.forged(forgery).encode())
        if (verdict := corpus.verdict(file)) != forgery["verdict"]:
            differing.append(
                f"{forgery['what']}, after {forgery['keep']}: {forgery['verdict']} is now {verdict}"
            )
    assert differing == []


def test_every_log_has_a_verdict():
    assert {path.name for path in FROZEN.glob("*.jsonl")} == {*VERDICTS, "verdicts.jsonl", "forgeries.jsonl"}


def test_the_logs_hold_every_type_and_every_why():
    events = [(event["type"], event["data"]) for log in VERDICTS for event in corpus.events(log)]

    def values(kind, key):
        return {data[key] for each, data in events if each == kind}

    assert {kind for kind, _ in events} == {
        f"{noun}.{verb}" for noun in TYPES for verb in TYPES[noun].split()
    }
    answers = {(kind, data["action"], data["why"]) for kind, data in events if kind.startswith("gate.")}
    assert answers == {(*answer, why) for answer, whys in ANSWERS.items() for why in whys.split()}
    assert values("request.refused", "why") == set(REFUSALS.split())
    assert values("session.ended", "outcome") == {"finished", "abandoned"}
    assert values("evidence.recorded", "verdict") == {"pass", "fail", "inconclusive"}
    assert values("checkpoint.imported", "to") == {"not_started", "in_progress", "pending_review", "approved"}
    assert {kind for kind, data in events if "signature" in data} == set(SIGNED.split())


@pytest.mark.parametrize("cache", ["kept", "deleted"])
def test_a_session_that_was_half_done_can_be_finished(tmp_path, cache):
    (tmp_path / "tree.tar.gz").write_bytes((FROZEN / "half-done.tar.gz").read_bytes())
    Repo(tmp_path).sh(
        "tar -xzf tree.tar.gz" + ("; rm -r project/.phasegate/cache" if cache == "deleted" else "")
    )
    repo, left = Repo(tmp_path / "project"), phasegate.replay(FROZEN / "half-done.jsonl")
    status = repo.status()
    assert corpus.released(status, corpus.STATE) == corpus.released(left, corpus.STATE)
    assert not status["workflow_differs"] and repo.verify()["verified"]

    assert repo.ask("submit", "build")["why"] == "evidence"
    repo.put({"PLAN.md": repo.read("PLAN.md") + "more\n"})
    assert repo.write("src/a.py", "done\n")
    repo.put({"PLAN.md": "# Plan\n\n- [x] one\n- [x] two\n"})
    assert repo.write("src/a.py", "done\n") is None
    assert repo.refusal("git commit -am early")
    assert repo.refusal("git add src/b.py && git commit -m quick") is None
    repo.bash("sh test.sh")
    repo.do("submit build", "approve build")
    assert not (repo.bash("git add -A && git commit -qm done").refused or repo.bash("git push -q").refused)
    assert repo.sh("git -C ../origin show main:src/a.py") == "done"

    previous = repo.do("finish").status()["previous"]
    assert (previous["id"], previous["outcome"]) == (left["session"]["id"], "finished")
    assert repo.verify()["verified"]
    assert phasegate.verify(repo.path / f".phasegate/records/{previous['id']}.jsonl")["verified"]
    assert repo.cli("export").stdout.startswith("\n".join(corpus.lines("half-done.jsonl").values()))
