"""A real PostgreSQL on loopback, for the tests and the benchmarks."""

import contextlib
import glob
import os
import shutil
import socket
import subprocess
import tempfile

import psycopg

from phasegate.statemachine.store.server_log import server_at
from phasegate.statemachine.teams import rights


def programs():
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    return found and os.path.dirname(os.path.realpath(found))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Database:
    def __init__(self, port=None, empty=False):
        self.folder = tempfile.mkdtemp(prefix="phasegate-pg-")
        self.user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self.port = port or free_port()
        self._run("initdb", "-U", "admin", "-A", "trust", "--no-sync", "-E", "SQL_ASCII", "--locale=C")
        self.control("start")
        if empty:
            return
        server = server_at(self.address("admin"))
        rights.initialise(server)
        server.close()
        for name, role in {
            "agent": "agent",
            "other": "agent",
            "rita": "reviewer",
            "auditor": "auditor",
        }.items():
            self.sql("admin", f"CREATE ROLE {name} LOGIN IN ROLE phasegate_{role}")

    def address(self, role, port=None):
        return f"postgresql://{role}@127.0.0.1:{port or self.port}/postgres"

    def sql(self, role, query, values=None):
        with psycopg.connect(self.address(role), autocommit=True, client_encoding="utf8") as db:
            cursor = db.execute(query, values)
            return cursor.fetchall() if cursor.description else None

    def control(self, action):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", action, "-w", "-m", "immediate", "-o", options, "-l", f"{self.folder}/log")

    @contextlib.contextmanager
    def stopped(self):
        self.control("stop")
        try:
            yield
        finally:
            self.control("start")

    def destroy(self):
        self.control("stop")
        shutil.rmtree(self.folder)

    def _run(self, program, *words):
        command = [f"{programs()}/{program}", "-D", f"{self.folder}/data", *words]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)
