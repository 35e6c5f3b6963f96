"""A repository on Gitea with a protected trunk, the agent's clone of it, and the people around it."""

import json
import time

from tests.statemachine.sessions.test_real_work import Chat
from tests.support import Repo
from tests.week import text

USERS = ("owner", "agent", "rita", "sam", "renovate", "stranger")
LISTED = "approvals: [terminal, chat, dialog, forge]"
ALONE = (LISTED, "approvals: [forge]")


class Team(Chat):
    quick = True

    def on(self, site, name, edits):
        self.site, self.repository = site, f"owner/{name}"
        assert site.api("owner", "POST", "user/repos", {"name": name, "default_branch": "main"})[0] == 201
        for each in USERS[1:-1]:
            self.api("owner", "PUT", f"collaborators/{each}", {"permission": "write"})
        files = {"app.py": "x = 1\n", "shared.py": text(), "check.sh": "! grep -q bad app.py\n"}
        self.set_up(files, preset="auto", test="sh check.sh")
        self.sh(f"git branch -M main; git remote add origin {site.remote('agent', self.repository)}")
        self.installed = self.cli("init", "--ci")
        workflow = self.read("phasegate.yaml")
        for old, new in edits:
            assert old in workflow
            workflow = workflow.replace(old, new)
        self.put({"phasegate.yaml": workflow})
        self.do("adopt").commit()
        self.sh("git push -q -u origin main; git remote set-head origin main")
        rule = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": ["phasegate"]}
        self.api("owner", "POST", "branch_protections", rule)
        return self

    def api(self, who, method, path, body=None):
        code, reply = self.site.api(who, method, f"repos/{self.repository}/{path}", body)
        assert code < 300, reply
        return reply

    def eventually(self, who, method, path, body=None):
        """Gitea takes a push in after it has answered it."""
        for _ in range(100):
            if (reply := self.site.api(who, method, f"repos/{self.repository}/{path}", body))[0] < 300:
                return reply[1]
            time.sleep(0.2)
        raise AssertionError(reply)

    def clone_of(self, who):
        if not (clone := self.path.parent / who).exists():
            self.sh(f"git clone -q {self.site.remote(who, self.repository)} {clone}")
        return Repo(clone)

    def commits(self, who, branch, command):
        """With no agent and no phasegate."""
        clone = self.clone_of(who)
        clone.sh(f"git fetch -q; git switch -q {branch} 2>/dev/null || git switch -qc {branch} origin/main")
        clone.sh(f"{command}; git add -A; git commit -qm work --allow-empty; git push -qf origin HEAD")
        return clone.sh("git rev-parse HEAD")

    def opens(self, who, branch, body="", base="main"):
        self.pull = self.eventually(
            who, "POST", "pulls", {"head": branch, "base": base, "title": "a", "body": body}
        )
        self.at = f"pulls/{self.pull['number']}"

    def head(self):
        """Of the pull request, once Gitea has caught up with its branch."""
        branch, number = self.pull["head"]["label"], self.pull["number"]
        for _ in range(100):
            lines = self.sh(f"git ls-remote origin refs/heads/{branch} refs/pull/{number}/head").splitlines()
            if len(commits := {line.split()[0] for line in lines}) == 1:
                return commits.pop()
            time.sleep(0.2)
        raise AssertionError(lines)

    def reviews(self, who, event="APPROVED", body="", comments=()):
        self.head()
        return self.api(
            who, "POST", f"{self.at}/reviews", {"event": event, "body": body, "comments": comments}
        )

    def dismisses(self, review):
        self.api("owner", "POST", f"{self.at}/reviews/{review['id']}/dismissals", {"message": "no"})

    def job(self, *more):
        """In a new clone, which has none of the commits that a forced push left behind."""
        head, ci = self.head(), Repo(self.path.parent / "ci")
        self.sh(
            f"rm -rf ../ci; git clone -q --single-branch {self.site.remote('owner', self.repository)} ../ci"
        )
        ci.sh(f"git fetch -q origin {head}; git switch -q --detach {head}")
        words = ("--base", "origin/main", "--pull-request", self.pull["html_url"], "--status", "HEAD", *more)
        self.result = json.loads(ci.cli("verify", *words, "--json").stdout)
        assert "error" not in self.result, self.result
        assert self.posted() == ("success" if self.result["verified"] else "failure")
        return self.result["verified"]

    def posted(self):
        found = self.api("owner", "GET", f"commits/{self.head()}/status")["statuses"]
        return next((each["status"] for each in found if each["context"] == "phasegate"), None)

    def heard(self):
        return " ".join(each["message"] for each in self.result["reviews"])

    def merges(self):
        self.eventually("owner", "POST", f"{self.at}/merge", {"Do": "merge"})

    def cannot_merge(self):
        return (
            self.site.api("rita", "POST", f"repos/{self.repository}/{self.at}/merge", {"Do": "merge"})[0]
            == 405
        )

    def sends(self):
        """As the agent is told to."""
        self.runs("git add -A && git commit -qm work")
        self.pushes()
        if not hasattr(self, "pull"):
            self.opens("agent", self.sh("git branch --show-current"), self.cli("describe").stdout)
        self.head()
        return self.syncs()

    def syncs(self):
        done = self.cli("sync")
        assert done.returncode == 0, done.text
        return done.stdout
