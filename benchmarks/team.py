"""PostgreSQL: appends against bare inserts, and the hook against a bare connect and insert."""

import multiprocessing
import sys
import time

import psycopg

from benchmarks.hook import HOOK, write
from benchmarks.timing import interleaved, job, milliseconds, row
from phasegate.events.event import START, digest, encode, new_id
from phasegate.events.postgres.server import Server
from phasegate.events.postgres.store import PostgresStore
from phasegate.statemachine.workflow.file import STORE_VARIABLE
from tests.database import Database
from tests.statemachine.teams.test_team import tree

WRITERS, LOGS, SECONDS = 32, 200, 4


def writer(address, template, is_bare, number, start):
    server, db = Server(address, 30), psycopg.connect(address, autocommit=True, prepare_threshold=None)
    heads, count = {new_id(): START for _ in range(number, LOGS, WRITERS)}, 0
    server.run("SELECT 1")
    time.sleep(max(0, start - time.time()))
    while time.time() < start + SECONDS:
        log = list(heads)[count % len(heads)]
        event = {
            **template,
            "log": log,
            "seq": heads[log]["seq"] + 1,
            "prev": heads[log]["hash"],
            "id": new_id(),
        }
        line = encode(event)
        if is_bare:
            db.execute("INSERT INTO bare (line) VALUES (%s)", [line])
        else:
            PostgresStore(server, log).append(heads[log], [(event, line)], None)
        heads[log], count = {"seq": event["seq"], "hash": digest(line)}, count + 1
    server.close()
    db.close()
    return count


def server(folder):
    database = Database()
    try:
        address = database.address("agent")
        database.sql(
            "admin",
            "CREATE TABLE bare (id bigserial PRIMARY KEY, line text); GRANT ALL ON bare, bare_id_seq TO agent",
        )
        repo = tree(folder / "team", address).do("begin t", "start plan", "submit plan")
        assert (
            repo.cli("approve", "--yes", typed="", env={STORE_VARIABLE: database.address("rita")}).returncode
            == 0
        )
        insert = "INSERT INTO bare (line) VALUES ('x')"
        bare = f"import psycopg; psycopg.connect({address!r}, autocommit=True).execute({insert!r})"
        repo.do("start build")
        took = interleaved(
            {
                "bare": job([sys.executable, "-c", bare], repo),
                "ours": job(HOOK, repo, write(repo, "src/app.py")),
            },
            30,
        )
        ratio = took["ours"][0] / took["bare"][0]
        row(
            "a gated Write on PostgreSQL",
            f"{ratio:.2f} of a bare connect and insert",
            1.3,
            ratio <= 1.3,
            milliseconds(took["ours"]),
        )
        template, totals = repo.events("gate.allowed")[0], {True: 0, False: 0}
        with multiprocessing.Pool(WRITERS) as pool:
            for is_bare in (True, False) * 2:
                start = time.time() + 1.5
                totals[is_bare] += sum(
                    pool.starmap(writer, [(address, template, is_bare, n, start) for n in range(WRITERS)], 1)
                )
        ours, theirs = (totals[each] / SECONDS / 2 for each in (False, True))
        row(
            "appends by 32 writers to 200 logs",
            f"{ours / theirs:.2f} of bare inserts",
            0.6,
            ours >= theirs * 0.6,
            f"{ours:,.0f} against {theirs:,.0f} a second",
        )
    finally:
        database.destroy()
