"""A real Gitea on loopback."""

import base64
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PASSWORD = "only-for-tests-1"
SETTINGS = """\
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {home}/gitea.db
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
"""


class Forge:
    def __init__(self, url: str, admin: Callable[..., object]) -> None:
        self.url, self._admin = url, admin
        self.tokens: dict[str, str] = {}

    def user(self, name: str) -> str:
        """Make a user, and return their token."""
        self._admin(
            "admin",
            "user",
            "create",
            "--username",
            name,
            "--password",
            PASSWORD,
            "--email",
            f"{name}@example.org",
            "--must-change-password=false",
        )
        login = base64.b64encode(f"{name}:{PASSWORD}".encode()).decode()
        _, made = self._call(
            f"Basic {login}", "POST", f"users/{name}/tokens", {"name": "tests", "scopes": ["all"]}
        )
        self.tokens[name] = made["sha1"]
        return self.tokens[name]

    def api(self, who: str, method: str, path: str, body: object = None) -> tuple[int, Any]:
        return self._call(f"token {self.tokens[who]}", method, path, body)

    def remote(self, who: str, repository: str) -> str:
        return f"{self.url.replace('//', f'//{who}:{self.tokens[who]}@')}/{repository}.git"

    def _call(self, authorization: str, method: str, path: str, body: object) -> tuple[int, Any]:
        request = urllib.request.Request(
            f"{self.url}/api/v1/{path}",
            None if body is None else json.dumps(body).encode(),
            {"Authorization": authorization, "Content-Type": "application/json"},
            method=method,
        )
        try:
            reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30)
        except urllib.error.HTTPError as error:
            reply = error
        return reply.status, json.loads(reply.read() or "null")


@contextmanager
def gitea(binary: str | Path) -> Iterator[Forge]:
    home = Path(tempfile.mkdtemp(prefix="gitea-"))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (home / "app.ini").write_text(SETTINGS.format(home=home, port=port))
    how: dict[str, Any] = {
        "cwd": home,
        "env": {"HOME": str(home), "PATH": os.defpath, "USER": "nobody"},
        "stdout": subprocess.DEVNULL,
    }
    if os.geteuid() == 0:  # Gitea refuses to run as root
        how["user"] = "nobody"
        for path in home, home / "app.ini":
            shutil.chown(path, "nobody")
    command = [str(binary), "--config", str(home / "app.ini")]
    subprocess.run([*command, "migrate"], check=True, **how)
    server = subprocess.Popen([*command, "web"], **how)
    try:
        for _ in range(300):
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.1)
        yield Forge(
            f"http://127.0.0.1:{port}", lambda *args: subprocess.run([*command, *args], check=True, **how)
        )
    finally:
        server.kill()
        server.wait()
        shutil.rmtree(home, ignore_errors=True)
