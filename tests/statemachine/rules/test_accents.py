"""An accent may be one character with its letter, or two."""

import pytest

from phasegate.statemachine import legacy
from phasegate.statemachine.gate import gate
from phasegate.statemachine.patterns import folded, with_accents_both_ways
from tests.statemachine.rules.memory import Log

COMPOSED, APART = "caf\u00e9", "cafe\u0301"


def test_the_two_forms_compare_equal():
    assert folded(APART.upper()) == folded(COMPOSED) == COMPOSED
    assert with_accents_both_ways(APART) == {COMPOSED, APART} and with_accents_both_ways("a") == {"a"}


@pytest.mark.parametrize(("in_pattern", "in_path"), [(COMPOSED, APART), (APART, COMPOSED)])
def test_a_gate_takes_in_both_forms_but_earlier_answers_are_replayed_as_they_were_given(in_pattern, in_path):
    state = Log("", gates=[{"write": [f"/{in_pattern}/"], "needs": "plan"}]).state
    earlier, now = (gate(legacy.under(state, rules), "write", [f"{in_path}/a.py"], {}) for rules in (2, 3))
    assert earlier is None and not now["allowed"]
