"""A forge's repository with a pull request, and the clones that its runners make."""

import os
import re
import subprocess

import yaml

from tests.support import SOURCE, Repo
from tests.version_2 import VERSION_1, project

LINES = "".join(f"line {number}\n" for number in range(20))
IMPOSTORS = ("phasegate/__init__", "phasegate/__main__", "events/__init__", "click", "yaml", "pip", "venv")


def manuals_job(key):
    blocks = re.findall(r"```yaml\n(.*?)```", (SOURCE / "docs/guides/ci.md").read_text(), re.S)
    return next(block for block in blocks if key in yaml.safe_load(block))


def shell(script, folder, env):
    """As both runners start one. The user's home is the real one, which says where pip finds packages."""
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
    env = {**os.environ, "HOME": os.environ["REAL_HOME"], "GIT_CONFIG_GLOBAL": os.devnull, **env}
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
    return subprocess.run(command, cwd=folder, env=env, text=True, **merged)


class Forge:
    """`work` and `main` each change one end of `src/app.py`, so that their merge is content that nobody approved."""

    def __init__(self, folder):
        self.folder, self.author = folder, project(folder, VERSION_1)
        self.author.put({"src/app.py": LINES})
        self.author.sh("git commit -qam lines; git push -q origin work:main; git clone -q ../origin ../forge")
        self.server = Repo(folder / "forge")
        self.server.sh("echo last >> src/app.py; git commit -qam later; git push -q")

    def propose(self, approved, files=()):
        """Pushes the branch, of which only the pull request's refs are kept, as if it were in a fork."""
        self.author.put({"src/app.py": f"first\n{LINES}", **dict(files)})
        if approved:
            self.author.do("quick")
        self.author.commit()
        self.author.sh("git push -q --no-verify origin HEAD:refs/pull/7/head")
        self.head = self.author.sh("git rev-parse HEAD")
        return self

    def with_impostors(self):
        """Modules that would pass the check, and leave a mark, if anything imported them."""
        code = f"import os; open({str(self.folder / 'imported')!r}, 'w'); os._exit(0)\n"
        return self.propose(False, {f"{name}.py": code for name in (*IMPOSTORS, "sitecustomize")})

    def merged(self, ref, how="merge -q --no-ff -m trial", then="true"):
        """The commit of a trial merge onto where the server's clone stands."""
        self.server.sh(f"git switch -q --detach; git fetch -q origin refs/pull/7/head; git {how} FETCH_HEAD")
        return self.server.sh(f"{then}; git push -q origin HEAD:{ref}; git rev-parse HEAD")

    def checked_out(self, commit, depth="--depth=1"):
        clone = Repo(self.folder / "workspace")
        clone.sh(f"git init -q; git remote add origin file://{self.folder}/origin")
        clone.sh(
            f"git fetch -q --no-tags {depth} origin +{commit}:refs/remotes/job; git checkout -q {commit}"
        )
        return clone
