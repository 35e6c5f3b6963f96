"""A mode as part of a blob id."""

import pytest

from phasegate.statemachine.modes import bare, mode_of, tag_of, tagged
from tests.statemachine.rules.memory import A


@pytest.mark.parametrize(
    ("mode", "tag"), [("100644", ""), ("160000", ""), ("100755", "100755:"), ("120000", "120000:")]
)
def test_only_executables_and_links_are_tagged(mode, tag):
    assert (tagged(mode, A), tag_of(tag + A), bare(tag + A)) == (tag + A, tag, A)


@pytest.mark.parametrize(("blob", "mode"), [(A, "100644"), (f"100755:{A}", "100755"), (None, None)])
def test_a_blob_with_no_tag_is_a_plain_file(blob, mode):
    assert mode_of(blob) == mode
