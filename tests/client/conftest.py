import pytest

from tests.support import SOURCE


@pytest.fixture
def client(need):
    need("ip")
    need("unshare")
    found = need("claude from npm, in .tools/client,", SOURCE / ".tools/client/node_modules/.bin/claude")
    return str(found)
