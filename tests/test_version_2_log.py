"""A frozen log of workflow version 2, which every later release must open as it is."""

import pytest

import phasegate
from tests.support import DATA


@pytest.mark.parametrize("name", ["log.jsonl", "record.jsonl"])
def test_it_verifies_and_replays(name):
    frozen = DATA / "rules-2" / name
    previous = phasegate.replay(frozen)["previous" if name == "log.jsonl" else "session"]
    assert phasegate.verify(frozen)["verified"] and previous["target"] == "greeting"
