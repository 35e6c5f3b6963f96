"""Version 2 on PostgreSQL, with a real server."""

import contextlib

import pytest

from phasegate.events.errors import Error
from phasegate.statemachine.asking import ask
from phasegate.statemachine.state import SYSTEM
from phasegate.statemachine.store.server_log import server_at
from phasegate.statemachine.store.verify import verify
from phasegate.statemachine.teams import moving, rights
from tests.support import Repo
from tests.version_2 import WORKFLOW, against_main, project, skip


def test_a_reviewer_with_no_checkout_sees_the_mode_and_the_log_moves_both_ways(
    database, tmp_path, monkeypatch
):
    repo = project(tmp_path).planned()
    assert repo.write("src/app.py", "x = 2\n") is None
    repo.sh("chmod +x src/app.py")
    log = repo.do("start build", "submit build").status()["log"]
    moving.to_server(repo.project, database.address("rita"))
    monkeypatch.setenv("PHASEGATE_STORE", database.address("agent"))
    assert repo.write("src/run.sh", "false\n") is None
    repo.do("submit build")
    monkeypatch.setenv("PHASEGATE_STORE", database.address("rita"))
    shown = Repo(tmp_path / "elsewhere").cli("approve", "--log", log, typed="y\n").stdout
    assert "src/app.py  +1 -1  now executable" in shown and "-true" in shown and "+false" in shown
    moving.to_sqlite(repo.project)
    monkeypatch.delenv("PHASEGATE_STORE")
    assert repo.status()["checkpoints"]["build"]["status"] == "approved" and repo.verify()["verified"]
    (path,) = repo.path.glob(".phasegate/records/*")
    assert verify(path.read_text().splitlines()[:-1])["verified"] and against_main(repo)["verified"]


@pytest.mark.parametrize("is_older", [False, True])
def test_anyone_names_a_session_and_only_a_reviewer_skips(database, tmp_path, monkeypatch, is_older):
    workflow = WORKFLOW.replace("manual", "auto") + f"store: {database.address('agent')}\n"
    repo = project(tmp_path, workflow)
    ask(repo.project, {"action": "begin", "target": "small", "actor": SYSTEM})
    naming = {"action": "name", "target": "named", "actor": {**SYSTEM, "kind": "agent"}}
    try:
        if is_older:
            database.sql("admin", "DELETE FROM phasegate.types WHERE type ~ 'named|skipped'")
            with pytest.raises(Error, match="`phasegate store init` again"):
                ask(repo.project, naming)
        with pytest.raises(Error, match="only a reviewer's role"):
            skip(repo)
        with monkeypatch.context() as patch:
            patch.setenv("PHASEGATE_STORE", database.address("rita"))
            skip(repo)
    finally:
        with contextlib.closing(server_at(database.address("admin"))) as server:
            rights.initialise(server)
    assert ask(repo.project, naming).state["session"]["target"] == "named"
    assert repo.write("src/a.py") is None and repo.verify()["verified"]
