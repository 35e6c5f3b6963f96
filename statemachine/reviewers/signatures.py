"""Signed approvals, made and checked by `ssh-keygen -Y`, as git does."""

from __future__ import annotations

import base64
import os
import pathlib
import re
import subprocess
import tempfile

from phasegate.events.errors import Error
from phasegate.statemachine import disk
from phasegate.statemachine.reviewers.messages import signing_failed
from phasegate.statemachine.shapes import Json

NAMESPACE = "phasegate-v1"
AGENT_SECONDS = 3
_IN_THE_CLEAR = b"openssh-key-v1\0\0\0\0\x04none"


def is_signed_by(approver: Json, text: str, signature: object) -> bool:
    if not isinstance(signature, str) or not signature.isascii():
        return False
    with tempfile.TemporaryDirectory() as folder:
        pathlib.Path(folder, "signers").write_text(f"approver {approver['key']}\n", "utf-8")
        pathlib.Path(folder, "signature").write_bytes(signature.encode())  # with no line ends of Windows's
        words = ["-Y", "verify", "-n", NAMESPACE, "-I", "approver", "-f", "signers", "-s", "signature"]
        return _ssh_keygen(words, text, folder).returncode == 0


class Signer:
    """A key: a private key's file, the public one of a key in ssh-agent, or git's `key::` form."""

    def __init__(self, key: str) -> None:
        literal = key.removeprefix("key::")
        self.file = None if literal.startswith(("ssh-", "ecdsa-", "sk-")) and " " in literal else key
        self.public = " ".join((_public_key(key) if self.file else literal).split()[:2])

    def access(self) -> str:
        """How ssh will get at the key.

        Signing then waits for a `touch`, the `agent`, a `passphrase` or `nothing`. With `no_agent` or `not_loaded`, it
        cannot work.
        """
        loaded = _keys_in_the_agent()
        is_loaded = loaded is not None and self.public in loaded
        if not is_loaded:
            private = self.file and disk.read(os.path.expanduser(self.file).removesuffix(".pub"), 2**16)
            if not private or b"PRIVATE KEY" not in private:
                return "no_agent" if loaded is None else "not_loaded"
            if _is_locked(private):
                return "passphrase"
        if self.public.startswith("sk-"):
            return "touch"
        return "agent" if is_loaded else "nothing"

    def sign(self, text: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            pathlib.Path(folder, "key.pub").write_text(f"{self.public}\n", "utf-8")
            key = os.path.abspath(os.path.expanduser(self.file)) if self.file else "key.pub"
            done = _ssh_keygen(["-Y", "sign", "-q", "-n", NAMESPACE, "-f", key], text, folder)
        if done.returncode:
            raise Error(signing_failed(self.access(), done.stderr, self.public, self.file))
        if not is_signed_by({"key": self.public}, text, done.stdout):
            raise Error(f"{self.file} is not the private half of the public key beside it.")
        return done.stdout


def _public_key(key: str) -> str:
    path = os.path.expanduser(key)
    public = path if path.endswith(".pub") else f"{path}.pub"
    if os.path.isfile(public):
        return pathlib.Path(public).read_text("utf-8-sig", "replace")
    done = _ssh_keygen(["-e", "-f", path], "", None)  # unlike -y, this asks for no passphrase
    if done.returncode:
        raise Error(f"{key} is no SSH key: {done.stderr.strip()} Give a key's file with `--key`.")
    encoded = "".join(re.findall(r"(?m)^[\w+/=]+$", done.stdout))
    wire = base64.b64decode(encoded)  # which begins with the key's type, behind its length
    return f"{wire[4 : 4 + int.from_bytes(wire[:4])].decode()} {encoded}"


def _keys_in_the_agent() -> str | None:
    """None if no agent answers."""
    try:
        done = subprocess.run(["ssh-add", "-L"], input=b"", capture_output=True, timeout=AGENT_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace") if done.returncode < 2 else None


def _is_locked(private: bytes) -> bool:
    if start := re.search(rb"BEGIN OPENSSH PRIVATE KEY-+\s+([A-Za-z0-9+/]{32})", private):
        return not base64.b64decode(start[1]).startswith(_IN_THE_CLEAR)
    return b"ENCRYPTED" in private


def _ssh_keygen(words: list[str], text: str, folder: str | None) -> subprocess.CompletedProcess[str]:
    try:  # in bytes, so that no system turns the statement's line ends into its own
        done = subprocess.run(["ssh-keygen", *words], input=text.encode(), capture_output=True, cwd=folder)
    except FileNotFoundError:
        raise Error("Signatures need `ssh-keygen`, which is not on PATH. Install OpenSSH.") from None
    output, errors = (each.decode(errors="replace") for each in (done.stdout, done.stderr))
    return subprocess.CompletedProcess(words, done.returncode, output, errors)
