"""What is masked in typed text and in commands, and what is left alone. The secrets are made up."""

import time

import pytest

from phasegate.statemachine.masking import masked, masked_command

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaA\nshort\n-----END OPENSSH PRIVATE KEY-----"
TOKENS = [
    "AKIA" + "IOSFODNN7EXAMPLE",
    "wJalrXUtnFEMI/K7MDENG/" + "bPxRfiCYEXAMPLEKEY",
    "ghp_" + "a" * 36,
    "github_pat_" + "11ABCDEFG0_abcdefghij",
    "glpat-" + "abcdefghijklmnopqrst",
    "sk-" + "proj-abcdefgh_ijkl",
    "sk-" + "9fT2abcdefgh",
    "sk_live_" + "abcdefghijkl",
    "xoxb-" + "1234-5678-abcdef",
    "AIza" + "SyAbcdefghijklmnop",
    "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxIn0.c2ln-bmF0_dXJl",
    "0123456789abcdef0123456789abcdef",
    KEY,
]


@pytest.mark.parametrize("token", TOKENS)
def test_a_bare_token_is_masked_in_text_and_in_a_command(token):
    assert masked(f"Take {token} out. It is {token}.") == "Take *** out. It is ***."
    assert masked_command(f"./check '{token}' -q") == "./check '***' -q"


@pytest.mark.parametrize(
    "text",
    [
        "password: %s",
        "password: %s is in the file",
        "Remove DB_PASSWORD=%s, please",
        "it says token = %s",
        "client_secret: %s must go",
        "API key: %s",
        "(api_key=%s)",
        "run it with --password %s again",
        "Authorization: Basic %s",
        "mysql -u root -p%s shop",
    ],
)
@pytest.mark.parametrize("value", ["swordfish", "Tr0ub4dor&3"])
def test_the_value_of_a_secrets_name_is_masked(text, value):
    assert masked(text % value) == text % "***" == masked(text % "***")


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ('{"password": "two words"}', '{"password": ***}'),
        ("The password is hunter2, so change it.", "The password is ***, so change it."),
        ("use postgres://app:swordfish@db/shop", "use postgres://***@db/shop"),
        ("curl -s -u rita:swordfish localhost", "curl -s -u *** localhost"),
        ("send Bearer abc123def456 once", "send Bearer *** once"),
    ],
)
def test_a_secret_is_masked_by_where_it_stands(text, left):
    assert masked(text) == left


def test_the_value_of_a_secret_variable_is_masked_wherever_it_stands(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "correct-horse")
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    assert masked("correct-horse is for postgres") == "*** is for postgres"
    assert masked_command("./check correct-horse postgres") == "./check *** postgres"


@pytest.mark.parametrize(
    "text",
    [
        "Fix auth: users cannot log in. The key: it is never rotated. Second pass: remove the session.",
        "The token: expiry is wrong. Password: don't log it. The password is too short.",
        'Use password = os.environ["DB_PASSWORD"], token=settings.TOKEN, secret=$SECRET or f(token=token).',
        "def login(password: str, token: Optional[str] = None), with max_token = 50 and sort_key=name",
        "Revert 3b18e512dba79e4c8300dd08aeb37f8e728b8dad, and see tests/test_password.py:12.",
        "TestOAuth2RefreshTokenRotation fails in src/main/java/com/acme/shop2/OrderService",
        "sk-learn-pipeline, npm_config_registry, hf_hub_download and pypi-publish-action are names.",
        "Clone ssh://git@example.org/shop, and read https://example.org/docs?page=2#tokens.",
        "Run DEBUG=1 pytest -p no:cacheprovider on the login test; echo done > out.txt; cat <<EOF\nmore",
        "The bearer token is base64url, the password argon2id. Basic authentication is off.",
        "Añade la contraseña al informe, 密码 too.",
    ],
)
def test_ordinary_prose_and_code_stay_as_they_are(text):
    assert masked(text) == text


@pytest.mark.parametrize(
    "unit", ["a", "a-", "password ", "token=", "://", "://a:", "sk-", "curl ", "bearer ", " "]
)
def test_the_longest_text_is_masked_in_a_moment(unit):
    began = time.process_time()
    masked(unit * (200_000 // len(unit)))
    assert time.process_time() - began < 3
