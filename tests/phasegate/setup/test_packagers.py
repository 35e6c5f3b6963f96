"""No usual packager takes what is private in `.phasegate/`."""

import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.flow import Flow
from tests.support import SOURCE

SECRET = "the-secret-that-was-left-out"
PROJECT = '[project]\nname = "app"\nversion = "1.0"\ndescription = "An app"\n'
BACKENDS = {
    "hatchling": "hatchling.build",
    "setuptools": "setuptools.build_meta",
    "setuptools-scm": "setuptools.build_meta",
    "poetry": "poetry.core.masonry.api",
    "flit": "flit_core.buildapi",
    "pdm": "pdm.backend",
    "uv": "uv_build",
}
NPM = {"npm": {}, "npm with files": {"files": ["**"]}, "npm with .npmignore": {}}


def started(tmp_path, *options):
    repo = Flow(tmp_path / "project")
    repo.put({"src/app/__init__.py": "x = 1\n", ".gitignore": "*.log\n"})
    repo.sh("git init -q; git add -A; git commit -qm start")
    assert repo.cli("init", "--auto", *options).returncode == 0
    repo.commit()
    repo.add_remote()
    return repo


def with_a_secret(repo):
    """A file that was left out of an approval, and then deleted."""
    repo.sh("git switch -qc feature")
    repo.with_plan().writes("creds.txt", SECRET)
    repo.writes("src/app/more.py")
    repo.stops()
    assert repo.cli("approve", "build", "--leave-out", "creds.txt", typed="y\n").returncode == 0
    repo.sh(f"rm creds.txt; grep -rq {SECRET} .phasegate")
    return repo


@pytest.fixture
def pack(need, tmp_path):
    def private_files(repo, packager):
        """Of those in the archive."""
        (out := tmp_path / "out").mkdir(exist_ok=True)
        if packager in NPM:
            repo.put({"package.json": json.dumps({"name": "app", "version": "1.0.0", **NPM[packager]})})
            repo.put({".npmignore": "*.tmp\n"} if "ignore" in packager else {})
            command, path = [need("npm"), "pack", "--offline", "--pack-destination", out], os.environ["PATH"]
        else:
            python = need("the packagers, in .tools/packagers,", SOURCE / ".tools/packagers/bin/python")
            system = f'[build-system]\nrequires = []\nbuild-backend = "{BACKENDS[packager]}"\n'
            scm = "[tool.setuptools_scm]\n" * (packager == "setuptools-scm")
            repo.put({"pyproject.toml": system + PROJECT + scm})
            command = [
                python,
                "-c",
                f"import {BACKENDS[packager]} as backend; backend.build_sdist({str(out)!r})",
            ]
            path = f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(command, cwd=repo.path, env={**os.environ, "PATH": path}, capture_output=True)
        assert done.returncode == 0, done.stderr
        with tarfile.open(made := next(out.iterdir())) as archive:
            names = [each.name.partition("/")[2] for each in archive if each.isfile()]
        made.unlink()
        assert "src/app/__init__.py" in names
        public = (".phasegate/records/", ".phasegate/.git")
        return [name for name in names if ".phasegate/" in name and not name.startswith(public)]

    return private_files


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--private",)])
def test_no_packager_takes_a_private_file(tmp_path, pack, options):
    repo = with_a_secret(started(tmp_path, *options))
    assert {each: found for each in (*BACKENDS, *NPM) if (found := pack(repo, each))} == {}


@pytest.mark.slow
def test_nor_in_a_fresh_clone(tmp_path, pack):
    started(tmp_path)
    assert pack(with_a_secret(Flow(tmp_path / "theirs")), "hatchling") == []


@pytest.mark.slow
def test_nor_where_the_package_begins_above_the_project(tmp_path, pack):
    outer = Flow(tmp_path / "outer")
    outer.put({"src/app/__init__.py": ""})
    outer.sh("git init -q")
    Flow(outer.path / "inner").set_up(git=False).status()
    assert pack(outer, "hatchling") == []


@pytest.mark.slow
def test_nor_once_any_command_has_run_in_a_project_of_an_earlier_release(tmp_path, pack):
    repo = with_a_secret(started(tmp_path))
    repo.sh("rm .hgignore; sed -i /hgignore/d .git/info/exclude")
    assert ".phasegate/events.db" in pack(repo, "hatchling")
    repo.cli("log")
    assert pack(repo, "hatchling") == []


def test_what_hides_them_is_no_breach_and_no_part_of_a_review_or_a_push(tmp_path):
    repo = started(tmp_path)
    repo.sh("git switch -qc feature; rm .hgignore; sed -i /hgignore/d .git/info/exclude")
    (ignore_file := repo.path / ".hgignore").write_text("")  # the rules are then pinned without ours
    repo.do("begin task")
    repo.bash("ls")
    ignore_file.unlink()
    repo.bash("true")
    assert ".phasegate/" in ignore_file.read_text() and repo.breaches() == []
    repo.with_plan().writes("src/app/more.py")
    repo.stops()
    assert list(repo.events("checkpoint.submitted")[-1]["data"]["manifest"]) == ["src/app/more.py"]
    repo.do("approve build").bash("git add -A && git commit -qm work && git push origin feature")
    assert repo.sh("git ls-remote origin feature") and not repo.sh("git ls-files .hgignore")


@pytest.mark.parametrize("options", [(), ("--private",)])
def test_uninstall_takes_it_out(tmp_path, options):
    repo = started(tmp_path, *options)
    assert repo.sh("git status --porcelain") == "" and ".phasegate/" in repo.read(".hgignore")
    repo.cli("uninstall")
    assert not (repo.path / ".hgignore").exists() and "phasegate" not in repo.read(".git/info/exclude")


def test_a_users_own_ignore_file_is_left_alone_and_doctor_gives_the_rule(tmp_path):
    repo = started(tmp_path)
    repo.put({".hgignore": "mine\n"})
    repo.status()
    assert "Add `.phasegate/`" in repo.cli("doctor").stdout
    repo.cli("uninstall")
    assert repo.read(".hgignore") == "mine\n"
