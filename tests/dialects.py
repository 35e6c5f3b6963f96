"""Each host's side of the protocol: what it sends, which command it gives that to, and what it makes of the reply."""

import itertools
import json
import os
import subprocess
from unittest import mock

from phasegate.events.errors import Error
from phasegate.hooks import hosts
from phasegate.hooks.main import Exchange
from phasegate.setup import install
from tests.flow import PLAN, SAVED, Flow

_COUNT = itertools.count(1)


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch", ""])


class Heard:
    def __init__(self, denial=None, context="", message=""):
        self.denial, self.context, self.message = denial, context or "", message or ""

    @property
    def all(self):
        return "\n".join(filter(None, [self.denial, self.context, self.message]))


class Claude:
    name, actor, file = "claude", "claude-code", ".claude/settings.json"
    events = "PreToolUse", "PostToolUse", "SessionStart", "Stop", "UserPromptSubmit"
    patches = None

    def payload(self, event, cwd, tool=None, use=0):
        used = {"tool_name": tool[0], "tool_input": tool[1], "tool_use_id": f"call_{use}"} if tool else {}
        return {"session_id": "s", "cwd": cwd, "hook_event_name": event, **used}

    def write(self, path, text):
        return "Write", {"file_path": path, "content": text}

    def edit(self, path, old, new):
        return "Edit", {"file_path": path, "old_string": old, "new_string": new}

    def shell(self, command):
        return "Bash", {"command": command}

    def mcp(self, server, name, given):
        return f"mcp__{server}__{name}", given

    def result(self, payload, output, code):
        return Flow.after(payload, output, code)

    def heard(self, output, event):
        reply = json.loads(output or "{}")
        assert reply.keys() <= {"hookSpecificOutput", "systemMessage"}
        specific = reply.get("hookSpecificOutput", {})
        assert specific.get("permissionDecision") in (None, "deny")
        return Heard(
            *map(specific.get, ("permissionDecisionReason", "additionalContext")), reply.get("systemMessage")
        )

    def command(self, settings, event):
        return json.loads(settings)["hooks"][event][0]["hooks"][0]["command"]

    def blocks(self, done):
        return (done.returncode == 2 and done.stderr.strip()) or (
            done.returncode == 0 and self.heard(done.stdout, self.events[0]).denial
        )


class Codex(Claude):
    name, actor, file = "codex", "codex", ".codex/hooks.json"

    def payload(self, *arguments):
        return {**super().payload(*arguments), "turn_id": "t", "model": "m"}

    def patches(self, text):
        return "apply_patch", {"command": text}

    def write(self, path, text):
        return self.patches(patch(f"*** Add File: {path}", *(f"+{line}" for line in text.splitlines())))

    def edit(self, path, old, new):
        lines = [sign + line for sign, text in (("-", old), ("+", new)) for line in text.splitlines()]
        return self.patches(patch(f"*** Update File: {path}", "@@", *lines))

    def result(self, payload, output, code):
        return {**payload, "tool_response": output}


class Gemini(Claude):
    name, actor, file = "gemini", "gemini", ".gemini/settings.json"
    events = "BeforeTool", "AfterTool", "SessionStart", "AfterAgent", "BeforeAgent"

    def payload(self, event, cwd, tool=None, use=0):
        used = {"tool_name": tool[0], "tool_input": tool[1], **dict(tool[2:])} if tool else {}
        return {
            "session_id": "s",
            "cwd": cwd,
            "hook_event_name": event,
            "timestamp": str(next(_COUNT)),
            **used,
        }

    def write(self, path, text):
        return "write_file", {"file_path": path, "content": text}

    def edit(self, path, old, new):
        return "replace", super().edit(path, old, new)[1]

    def shell(self, command):
        return "run_shell_command", {"command": command}

    def mcp(self, server, name, given):
        return f"mcp_{server}_{name}", given, ("mcp_context", {"server_name": server, "tool_name": name})

    def result(self, payload, output, code):
        lines = [
            f"Output: {output.strip() or '(empty)'}",
            *[f"Exit Code: {code}"] * bool(code),
            "Process Group PGID: 7",
        ]
        text = "\n".join(["<untrusted_context>", *lines, "</untrusted_context>"])
        return {**payload, "tool_response": {"llmContent": text}}

    def heard(self, output, event):
        reply = json.loads(output or "{}")
        assert reply.get("decision") in (None, "deny" if event == "BeforeTool" else None)
        context = event != "BeforeTool" and reply.get("hookSpecificOutput", {}).get("additionalContext")
        return Heard(reply.get("decision") and reply["reason"], context, reply.get("systemMessage"))


class Copilot(Claude):
    name, actor, file = "copilot", "copilot", ".github/hooks/phasegate.json"
    events = "preToolUse", "postToolUse", "sessionStart", "agentStop", "userPromptSubmitted"

    def payload(self, event, cwd, tool=None, use=0):
        used = {"toolName": tool[0], "toolArgs": tool[1]} if tool else {}
        signs = {"sessionStart": {"source": "new"}, "agentStop": {"stopReason": "end_turn"}}.get(event, {})
        signs |= {"prompt": "go on"} if event == self.events[4] else {}
        return {"sessionId": "s", "timestamp": 1798273896860 + next(_COUNT), "cwd": cwd, **used, **signs}

    def patches(self, text):
        return "apply_patch", text

    def write(self, path, text):
        return "create", {"path": path, "file_text": text}

    def edit(self, path, old, new):
        return "edit", {"path": path, "old_str": old, "new_str": new}

    def shell(self, command):
        return "bash", {"command": command, "description": "Run"}

    def mcp(self, server, name, given):
        return f"{server}-{name}", given

    def result(self, payload, output, code):
        text = f"{output}<shellId: 0 completed with exit code {code}>"
        return {**payload, "toolResult": {"resultType": "success", "textResultForLlm": text}}

    def heard(self, output, event):
        lines = [json.loads(line) for line in output.splitlines()]
        progress = "\n".join(line["message"] for line in lines if line.get("type") == "progress")
        (reply,) = [line for line in lines if line.get("type") != "progress"] or [{}]
        assert reply.get("permissionDecision") in (None, "deny")
        return Heard(reply.get("permissionDecisionReason"), reply.get("additionalContext"), progress)

    def command(self, settings, event):
        return json.loads(settings)["hooks"][event][-1]["bash"]

    def blocks(self, done):
        return self.heard(done.stdout, "").denial or bool(done.returncode)


class OpenCode(Claude):
    name, actor, file = "opencode", "opencode", ".opencode/plugins/phasegate.js"
    events = "tool.execute.before", "tool.execute.after", "session.created", "session.idle", "chat.message"

    def payload(self, event, cwd, tool=None, use=0):
        about = {"sessionID": "s", **({"tool": tool[0], "callID": f"call_{use}"} if tool else {})}
        given = {"args": tool[1]} if tool else {}
        before, after = (given, {}) if event == self.events[0] else ({}, given)
        return {
            "hook_event_name": event,
            "cwd": cwd,
            "servers": ["fs", "github"],
            "input": about | after,
            "output": before,
        }

    def patches(self, text):
        return "apply_patch", {"patchText": text}

    def write(self, path, text):
        return "write", {"filePath": path, "content": text}

    def edit(self, path, old, new):
        return "edit", {"filePath": path, "oldString": old, "newString": new}

    def shell(self, command):
        return "bash", {"command": command}

    def mcp(self, server, name, given):
        return f"{server}_{name}", given

    def result(self, payload, output, code):
        return {**payload, "output": {"output": output, "metadata": {"exit": code, "truncated": False}}}

    def heard(self, output, event):
        reply = json.loads(output)
        return Heard(
            reply.get("denial"), event != self.events[0] and reply.get("context"), reply.get("message")
        )

    def command(self, settings, event):
        """The plugin's own callback, as the client calls it."""
        script = """
            import fs from "node:fs"
            const text = fs.readFileSync(".opencode/plugins/phasegate.js", "base64")
            const { Phasegate } = await import(`data:text/javascript;base64,${text}`)
            const { input, output, hook_event_name } = JSON.parse(fs.readFileSync(0))
            await (await Phasegate({ directory: process.cwd() }))[hook_event_name](input, output).catch((error) => {
              console.error(error.message)
              process.exit(2)
            })
            console.log("{}")"""
        return f"node --input-type=module -e '{script}'"


class Cursor(Claude):
    name, actor, file = "cursor", "cursor", ".cursor/hooks.json"
    events = "preToolUse", "postToolUse", "sessionStart", "stop"

    def payload(self, event, cwd, tool=None, use=0):
        own = {"conversation_id": "s", "cursor_version": "3.11.25", "workspace_roots": [cwd], "cwd": ""}
        return {**super().payload(event, cwd, tool, use), **own}

    def patches(self, text):
        return "ApplyPatch", text

    def edit(self, path, old, new):
        return "StrReplace", {"path": path, "old_string": old, "new_string": new}

    def shell(self, command):
        return "Shell", {"command": command, "cwd": ""}

    def mcp(self, server, name, given):
        return f"MCP:{name}", json.dumps(given)

    def result(self, payload, output, code):
        return {**payload, "tool_output": json.dumps({"exitCode": code, "output": output})}

    def heard(self, output, event):
        reply = json.loads(output)
        assert reply.get("permission") in (None, "deny")
        context = event in self.events[1:3] and reply.get("additional_context")
        return Heard(reply.get("agent_message"), context, reply.get("user_message"))

    def command(self, settings, event):
        return json.loads(settings)["hooks"][event][-1]["command"]


class VsCode(Claude):
    name, actor, file = "vscode", "vscode", ".github/hooks/phasegate-vscode.json"

    def payload(self, event, cwd, tool=None, use=0):
        own = {
            "timestamp": str(next(_COUNT)),
            "hook_event_name": event,
            "transcript_path": "/none/GitHub.copilot-chat/transcripts/s.jsonl",
        }
        return {**own, **super().payload(event, cwd, tool, use or next(_COUNT))}

    def patches(self, text):
        return "apply_patch", {"input": text, "explanation": "Change"}

    def write(self, path, text):
        return "create_file", {"filePath": path, "content": text}

    def edit(self, path, old, new):
        return "replace_string_in_file", {"filePath": path, "oldString": old, "newString": new}

    def shell(self, command):
        return "run_in_terminal", {"command": command, "explanation": "Run", "mode": "sync"}

    def mcp(self, server, name, given):
        return f"mcp_{server}_{name}", given

    def result(self, payload, output, code):
        return {**payload, "tool_response": output + f"\n\nCommand exited with code {code}" * bool(code)}

    def heard(self, output, event):
        specific = json.loads(output or "{}").get("hookSpecificOutput", {})
        return (
            Heard(specific["reason"]) if specific.get("decision") == "block" else super().heard(output, event)
        )

    def command(self, settings, event):
        return json.loads(settings)["hooks"][event][0]["command"]


DIALECTS = {each.name: each() for each in (Claude, Codex, Gemini, Copilot, OpenCode, Cursor, VsCode)}


class Hosted(Flow):
    """A project with implied steps, and one host's agent in it."""

    def gated_for(self, name, preset="auto"):
        self.dialect = DIALECTS[name]
        self.put({"app.py": "x = 1\n", "check.sh": "! grep -q bad app.py\n"})
        self.sh("git init -q")
        install.init(str(self.path), preset, "sh check.sh", False, named=[name])
        self.commit()
        self.add_remote()
        self.sh("git switch -qc feature")
        return self

    def told(self, payload, event="", named=True):
        """The hook's reply, from this process."""
        exchange = Exchange(None)
        exchange.host, exchange.is_named = hosts.named(self.dialect.name if named else None), named
        with mock.patch("os.getcwd", lambda: str(self.path)):
            try:
                reply = exchange.answer(json.dumps(payload).encode())
            except Error as error:
                reply = exchange.failure(str(error))
        return self.dialect.heard(exchange.host.render(exchange.event, reply)[0], event)

    def event(self, at, tool=None, use=0):
        return self.dialect.payload(self.dialect.events[at], str(self.path), tool, use)

    def tries(self, tool):
        return self.told(self.event(0, tool, next(_COUNT)), self.dialect.events[0]).denial

    def uses(self, tool, act):
        """Both hooks, around `act`, which gives the output and the exit code."""
        events, use = self.dialect.events, next(_COUNT)
        if (before := self.told(self.event(0, tool, use), events[0])).denial:
            return before
        after = self.told(self.dialect.result(self.event(1, tool, use), *act()), events[1])
        return Heard(
            None, f"{before.context}\n{after.context}".strip(), f"{before.message}\n{after.message}".strip()
        )

    def saves(self, name, text):
        return self.uses(
            self.dialect.write(f"{self.path}/{name}", text), lambda: self.put({name: text}) or ("", 0)
        )

    def runs(self, command):
        def act():
            env = {**os.environ, hosts.named(self.dialect.name).marks[0]: "1"}
            merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
            done = subprocess.run(
                ["bash", "-c", command], cwd=self.path, env=env, timeout=60, text=True, **merged
            )
            self.output = done.stdout
            return done.stdout, done.returncode

        return self.uses(self.dialect.shell(command), act)

    def tests(self):
        """As the agent is told to."""
        return self.runs(
            "phasegate run -- " * (not hosts.named(self.dialect.name).shows_exit_codes) + "sh check.sh"
        )

    def starts(self):
        return self.told(self.event(2), self.dialect.events[2])

    def goes_on(self):
        """Its first chance to hear anything, after the human's next message."""
        events = self.dialect.events
        return self.told(self.event(4), events[4]) if events[4:] else self.runs("ls")

    def ends(self):
        return self.told(self.event(3), self.dialect.events[3])

    def with_plan(self):
        self.saves(SAVED, PLAN)
        self.ends()
        return self.do("approve plan")

    def installed(self, payload, at=0, env=None):
        """Through the command in its settings."""
        command = self.dialect.command(self.read(self.dialect.file), self.dialect.events[at])
        text = payload if isinstance(payload, str) else json.dumps(payload)
        options = {"capture_output": True, "text": True, "env": {**os.environ, **(env or {})}, "timeout": 60}
        return subprocess.run(["/bin/bash", "-c", command], input=text, cwd=self.path, **options)
