"""A mode as part of a blob id."""

import pytest

from statemachine.model.modes import bare, tag_of, tagged
from tests.statemachine.rules.memory import A


@pytest.mark.parametrize(
    ("mode", "tag"), [("100644", ""), ("160000", ""), ("100755", "100755:"), ("120000", "120000:")]
)
def test_only_executables_and_links_are_tagged(mode, tag):
    assert (tagged(mode, A), tag_of(tag + A), bare(tag + A)) == (tag + A, tag, A)
