"""TLS with SCRAM, and PgBouncer in transaction mode, each set up as the manual has it."""

import json
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.database import Database, free_port, programs
from tests.statemachine.teams.test_team import tree
from tests.support import Repo
from tests.test_docs import blocks

pytestmark = pytest.mark.slow

PASSWORDS = {"admin": "the owner's", "agent": "s3cret of the agent", "rita": "s3cret of rita"}


def certify(server, name, *options):
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key")
    command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.crt", *options]
    subprocess.run(command, cwd=server.folder, user=server.user, check=True, capture_output=True)


@pytest.fixture(scope="module")
def secured(need):
    need("initdb of PostgreSQL", f"{programs()}/initdb"), need("openssl")
    server = Database()
    try:
        certify(server, "root"), certify(server, "stranger")
        certify(
            server,
            "server",
            "-CA",
            "root.crt",
            "-CAkey",
            "root.key",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
        )
        for role, password in PASSWORDS.items():
            server.sql("admin", f"ALTER ROLE {role} PASSWORD $${password}$$")
        files = {
            "ssl_cert_file": f"{server.folder}/server.crt",
            "ssl_key_file": f"{server.folder}/server.key",
        }
        for name, value in {"ssl": "on", **files}.items():
            server.sql("admin", f"ALTER SYSTEM SET {name} = '{value}'")
        server.secrets = server.sql(
            "admin", "SELECT rolname, rolpassword FROM pg_authid WHERE rolpassword > ''"
        )
        (rule,) = (each for each in blocks("docs/guides/teams.md", "text") if each.startswith("hostssl"))
        Path(server.folder, "data/pg_hba.conf").write_text(rule.replace("gate", "postgres"))
        server.control("restart")
        yield server
    finally:
        server.destroy()


@pytest.fixture(scope="module")
def pooler(secured, need):
    """Its port. Each role has one connection to the server, which all its clients must share."""
    program, port, folder = need("pgbouncer", "/usr/sbin/pgbouncer"), free_port(), secured.folder
    (settings,) = blocks("docs/guides/teams.md", "ini")
    for theirs, ours in {
        "gate = host=db.example.org port=5432": f"postgres = host=127.0.0.1 port={secured.port}",
        "listen_addr = *": "listen_addr = 127.0.0.1\nunix_socket_dir =\ndefault_pool_size = 1",
        "listen_port = 6432": f"listen_port = {port}",
        "/etc/pgbouncer": folder,
    }.items():
        assert theirs in settings
        settings = settings.replace(theirs, ours)
    Path(folder, "pgbouncer.ini").write_text(settings)
    Path(folder, "userlist.txt").write_text(
        "".join(f'"{role}" "{secret}"\n' for role, secret in secured.secrets)
    )
    with (
        open(f"{folder}/pgbouncer.log", "w") as log,
        subprocess.Popen([program, "pgbouncer.ini"], cwd=folder, user=secured.user, stderr=log) as process,
    ):
        try:
            while process.poll() is None and not is_listening(port):
                time.sleep(0.05)
            assert process.poll() is None, Path(log.name).read_text()
            yield port
        finally:
            process.terminate()


def is_listening(port):
    with socket.socket() as line:
        return not line.connect_ex(("127.0.0.1", port))


@pytest.fixture(params=["direct", "pooled"])
def address(request, secured, monkeypatch):
    """Gives a role's address. The environment is the agent's."""
    port = request.getfixturevalue("pooler") if request.param == "pooled" else secured.port
    monkeypatch.setenv("PGSSLROOTCERT", f"{secured.folder}/root.crt")
    monkeypatch.setenv("PGPASSWORD", PASSWORDS["agent"])
    return lambda role: f"{secured.address(role, port)}?sslmode=verify-full"


def test_a_whole_feature_is_reviewed_from_elsewhere_while_the_agent_waits(address, secured, tmp_path):
    def elsewhere(role, *words):
        env = {"PHASEGATE_STORE": address(role), "PGPASSWORD": PASSWORDS[role]}
        done = Repo(tmp_path / "elsewhere").cli(*words, typed="y\n", env=env)
        assert done.returncode == 0, done.text
        return done.stdout

    def answered(name, *answer):
        log = repo.do(f"submit {name}").status()["log"]
        command = ["phasegate", "wait", name, "--json", "--timeout", "100"]
        with subprocess.Popen(command, cwd=repo.path, stdout=subprocess.PIPE) as wait:
            assert repo.cli("wait", name, "--timeout", "1.5").returncode == 3
            assert f"+the {name}" in elsewhere("rita", "status", "--all") and wait.poll() is None
            elsewhere("rita", *answer, "--log", log)
            return json.loads(wait.communicate()[0])["answer"]

    elsewhere("admin", "store", "init")
    repo = tree(tmp_path / "project", address("agent"))
    repo.add_remote()
    repo.sh("git switch -qc work")
    repo.do("begin t", "start plan").put({"PLAN.md": "the plan\n"})
    assert repo.write("src/app.py") and answered("plan", "reject", "-m", "no") == "rejected"
    assert answered("plan", "approve") == "approved" and not repo.write("src/app.py", "the build\n")
    assert "only a reviewer's role" in repo.do("start build").cli("quick", "-ym", "r", typed="").stderr
    assert answered("build", "approve") == "approved" and repo.checkpoint("build")["status"] == "approved"
    repo.commit()
    assert not repo.refusal("git push origin work") and repo.verify(base="origin/main")["verified"]
    approvals = elsewhere("rita", "log", "--all", "--json", "--type", "approved").splitlines()
    assert {json.loads(each)["role"] for each in approvals} == {"rita"}
    elsewhere("rita", "verify", "--all")


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("PGSSLROOTCERT", "{folder}/stranger.crt", "from a CA that is not trusted here"),
        ("PGSSLROOTCERT", "{folder}/none.crt", "does not exist. Put the certificate of the CA"),
        (
            "PHASEGATE_STORE",
            "{address}&host=db.test&hostaddr=127.0.0.1",
            '"db.test". Give the address a host name',
        ),
        ("PHASEGATE_STORE", "{address}&sslmode=disable", "put `sslmode=verify-full` in the address"),
        ("PGPASSWORD", "a wrong s3cret", "authentication failed"),
        ("PGPASSWORD", "", "no password supplied. Check the role, and its password"),
    ],
)
def test_a_wrong_ca_host_or_password_shuts_the_gate_and_is_named(
    address, secured, tmp_path, name, value, said
):
    workflow = f"version: 1\nstore: {address('agent')}\ncheckpoints: {{plan: {{}}}}\ngates: {{write: /src/, needs: plan}}"
    repo = Repo(tmp_path).set_up(workflow=workflow)
    repo.do("begin t")
    env = {name: value.format(folder=secured.folder, address=address("agent"))}
    status = repo.cli("status", env=env)
    denial = repo.hook(repo.payload("PreToolUse", "Write", {"file_path": "src/a.py"}), env).denial
    assert status.returncode == 2 and said in status.stderr and said in denial
    assert "s3cret" not in status.text + denial and "Check the server" not in status.text
