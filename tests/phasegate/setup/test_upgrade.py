import json

import pytest

from tests.phasegate.setup.helping import LOCAL, RULES, SHARED, files, ran, settings
from tests.support import AGENT

pytestmark = pytest.mark.slow

BODY = "gates: {run: x, ask: true}\ncheckpoints: {plan: {covers: /PLAN.md}} # version: 1"


def test_an_open_session_goes_on_under_version_2(repo):
    session = repo.planned().status()["session"]["id"]
    said = ran(repo, "adopt", "--upgrade", typed="y\n")
    assert said.index("-version: 1\n+version: 2") < said.index("steps: auto") < said.index("Upgrade?")
    assert repo.status()["session"]["id"] == session and repo.write("src/app.py") is None
    assert settings(repo)["permissions"]["allow"] == RULES and "Stop" in settings(repo)["hooks"]
    assert repo.verify()["verified"] and ran(repo, "doctor")
    before = files(repo), repo.events()
    assert (
        "version 2 already" in ran(repo, "adopt", "--upgrade", typed="")
        and (files(repo), repo.events()) == before
    )


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("\ufeff# é 1\r\nversion:   '@' # 1\r\n" + BODY, "utf-8"),
        ('\ufeff{"version": "@", checkpoints: {a1: {}}}', "utf-8"),
        ("\ufeffversion: @\n" + BODY, "utf-16-le"),
    ],
)
def test_only_the_digit_changes(fresh, text, encoding):
    fresh.put({"phasegate.yaml": text.replace("@", "1").encode(encoding)})
    ran(fresh, "init", "--local")
    result = json.loads(ran(fresh, "adopt", "--upgrade", "--yes", "--json", typed=""))
    assert files(fresh)["phasegate.yaml"] == text.replace("@", "2").encode(encoding)
    assert result["installed"][LOCAL] == "updated" and SHARED not in files(fresh)
    assert fresh.events("workflow.adopted")[-1]["actor"]["kind"] == "human"


@pytest.mark.parametrize(
    ("words", "options"),
    [([], {"typed": "n\n"}), (["--yes"], {}), (["--yes"], {"typed": "", "env": AGENT})],
)
def test_a_no_or_a_refusal_changes_nothing(repo, words, options):
    before = files(repo)
    assert repo.cli("adopt", "--upgrade", *words, **options).returncode == 1
    assert files(repo) == before and repo.status()["workflow_differs"] is False


def test_broken_settings_stop_it_before_the_question(repo):
    repo.put({SHARED: "{,}"})
    before, done = files(repo), repo.cli("adopt", "--upgrade", typed="y\n")
    assert done.returncode == 2 and "Upgrade?" not in done.text and files(repo) == before


def test_other_edits_are_not_adopted_unannounced(repo):
    repo.status()
    repo.sh("echo 'notify: x' >> phasegate.yaml")
    assert "other edits" in repo.cli("adopt", "--upgrade", typed="n\n").stdout


def test_a_private_project_stays_private(fresh):
    ran(fresh, "init", "--private")
    ran(fresh, "adopt", "--upgrade", "--yes", typed="")
    assert "Stop" in settings(fresh, LOCAL)["hooks"] and fresh.sh("git status --porcelain") == ""
    ran(fresh, "uninstall")
    assert fresh.sh("git status --porcelain") == ""
