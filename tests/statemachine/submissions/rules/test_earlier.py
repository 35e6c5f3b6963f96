"""A submission with nothing new under its own `covers`."""

import pytest

from phasegate.statemachine.submissions.rules import EarlierWork, recorded_earlier_work
from tests.statemachine.rules.memory import A, B, Log, OldLog, workflow


# fmt: off
@pytest.mark.parametrize(("manifest", "before", "expected"), [
    ({"PLAN.md": B},    {"PLAN.md": A},                                    None),
    ({},                {},                                                (None, {}, [], True)),
    ({},                {"PLAN.md": A, "other": A, "/unchanged: 1": None}, (1, {"PLAN.md": A}, [], True)),
    ({"PLAN.md": None}, {"PLAN.md": A, "/unchanged: 0": None},             (0, {}, ["PLAN.md"], True)),
    ({"PLAN.md": B, "other": B}, {"PLAN.md": A, "/unchanged: 0": None},    (0, {"PLAN.md": B}, [], False)),
])
def test_what_an_old_log_tells_of_it(manifest, before, expected):
    log = OldLog("begin, start plan")
    assert recorded_earlier_work(log.state, "plan") is None
    found = recorded_earlier_work(log.do("submit plan", facts={"manifest": manifest, "before": before}).state, "plan")
    assert (found and (found.count, found.files, found.deleted, found.is_all)) == expected
# fmt: on


def test_the_unchanged_files_are_stored_with_the_submission():
    facts = {"manifest": {}, "before": {}, "unchanged": {"files": {"PLAN.md": A, "other": A}, "count": 1}}
    found = recorded_earlier_work(Log("begin, start plan").do("submit plan", facts=facts).state, "plan")
    assert (found.count, found.files) == (1, {"PLAN.md": A})


def test_20_unchanged_files_are_listed_and_all_are_counted():
    files = {f"{number:02}": A for number in reversed(range(30))}
    listed = {f"{number:02}": A for number in range(20)}
    assert EarlierWork(workflow(), "plan", {}, files, 30).as_facts() == {
        "unchanged": {"files": listed, "count": 30}
    }
    assert EarlierWork(workflow(), "build", {}, {}, 0).as_facts() == {}


def test_only_its_own_covers_count_and_not_those_of_its_gates():
    assert EarlierWork(workflow(), "build", {"src/a": A}, {}, 0).files == {}
