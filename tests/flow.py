"""A project with implied steps, and the chat around it."""

import contextlib
import os
import subprocess
from unittest import mock

from tests.support import Repo

PLAN = "# Plan: Add hello\n\n- [ ] say hello\n"
SAVED = "docs/plans/add-hello.md"
ATTENDED = {"CLAUDE_CODE_SESSION_ATTENDED": "1"}


class Flow(Repo):
    def ready(self, edit=("", ""), preset="auto"):
        self.set_up(
            {"app.py": "x = 1\n", "check.sh": "! grep -q bad app.py\n"}, preset=preset, test="sh check.sh"
        )
        if edit[0]:
            assert edit[0] in self.read("phasegate.yaml")
            self.put({"phasegate.yaml": self.read("phasegate.yaml").replace(*edit)})
            self.do("adopt").commit()
        self.add_remote()
        self.sh("git switch -qc feature")
        return self

    def attended(self, payload):
        with mock.patch.dict(os.environ, ATTENDED):
            return self.send(payload)

    def writes(self, name, text="x\n"):
        """The Write tool with both its hooks. Returns the last reply."""
        payload = self.payload("PreToolUse", "Write", {"file_path": f"{self.path}/{name}", "content": text})
        if (before := self.send(payload)).denial:
            return before
        self.put({name: text})
        after = self.send({**payload, "hook_event_name": "PostToolUse", "tool_response": {}})
        return after if after.json else before

    def stops(self, **more):
        """What the human is told as the turn ends. An agent that is sent back does nothing more."""
        reply = self.attended(self.payload("Stop", **{"stop_hook_active": False, **more}))
        if reply.json.get("decision") == "block":
            reply = self.attended(self.payload("Stop", **{**more, "stop_hook_active": True}))
        assert "your turn" not in reply.json.get("systemMessage", "")
        assert reply.json.keys() <= {"systemMessage"}
        return reply.json.get("systemMessage", "")

    def typing(self, line, **more):
        name, _, words = line.partition(" ")
        return self.payload(
            "UserPromptExpansion", command_name=f"phasegate:{name}", command_args=words, **more
        )

    def types(self, line, **more):
        return self.attended(self.typing(line, **more))

    def dialog(
        self, text=PLAN, accepted=None, events=("PreToolUse", "PermissionRequest", "PostToolUse"), **response
    ):
        """All that the human is told while the plan dialog opens and is accepted."""
        payload, said = self.payload("", "ExitPlanMode", {"plan": text}), []
        for event in events:
            payload |= {"hook_event_name": event, "tool_response": {"plan": accepted or text, **response}}
            reply = self.attended(payload)
            said.append(reply.denial or reply.json.get("systemMessage", ""))
        return "\n".join(said)

    def waiter(self, env=ATTENDED):
        ours, theirs = os.pipe()
        os.write(theirs, b'{"hook_event_name": "Stop", "session_id": "s", "cwd": "."}')
        os.close(theirs)
        with open(ours) as feed:
            return subprocess.Popen(
                ["phasegate-hook", "--wait"],
                cwd=self.path,
                stdin=feed,
                stderr=subprocess.PIPE,
                text=True,
                env={**os.environ, **env},
            )

    @contextlib.contextmanager
    def shell_on_terminal(self, script):
        ours, theirs = os.openpty()
        with subprocess.Popen(["sh", "-c", script], cwd=self.path, stdin=theirs) as process:
            try:
                yield
            finally:
                process.kill()
                os.close(ours)
                os.close(theirs)

    def standing(self):
        return [each["status"] for each in self.status()["checkpoints"].values()]

    def with_plan(self):
        self.dialog()
        assert self.standing() == ["approved", "in_progress"]
        return self
