"""From a stored workflow to the form that the rules use."""

import pytest

from phasegate.statemachine.workflow.rules import CycleError
from tests.statemachine.rules.memory import checkpoint, workflow


def ordered(**after):
    found = workflow(checkpoints={name: checkpoint(*each) for name, each in after.items()}, gates=[])
    return [(name, "".join(each["before"])) for name, each in found["checkpoints"].items()]


# fmt: off
@pytest.mark.parametrize(("after", "expected"), [
    ({"b": "", "a": ""},                       [("b", ""), ("a", "")]),
    ({"a": "", "b": "a", "c": "b"},            [("a", ""), ("b", "a"), ("c", "ab")]),
    ({"a": "b", "b": ""},                      [("b", ""), ("a", "b")]),
    ({"a": "", "b": "a", "c": "a", "d": "cb"}, [("a", ""), ("b", "a"), ("c", "a"), ("d", "abc")]),
])
def test_each_checkpoint_stands_after_all_that_it_follows(after, expected):
    assert ordered(**after) == expected


@pytest.mark.parametrize(("after", "circle"), [({"a": "a"}, "aa"), ({"a": "b", "b": "c", "c": "b"}, "bcb")])
def test_a_circle_is_named(after, circle):
    with pytest.raises(CycleError) as raised:
        ordered(**after)
    assert raised.value.args == (list(circle),)
# fmt: on


def test_a_checkpoint_covers_what_its_commit_and_push_gates_do():
    flow = workflow()
    assert [gate["action"] for gate in flow["gates"]] == ["write", "commit", "push"]
    assert {
        name: [[pattern["text"] for pattern in patterns] for patterns in each["covers"]]
        for name, each in flow["checkpoints"].items()
    } == {"plan": [["/PLAN.md"]], "build": [[], ["/src/"], ["/src/"]]}
