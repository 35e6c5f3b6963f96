"""Claude Code."""

from __future__ import annotations

import json
import os
import re
from typing import TYPE_CHECKING

from phasegate.events.event import Actor, digest, encode
from phasegate.hooks.call import (
    AFTER,
    ASKING,
    BEFORE,
    OTHER,
    SETTINGS,
    START,
    TURN_END,
    TYPED,
    Call,
    Outcome,
    Plan,
    Reply,
)
from phasegate.hooks.changes import CellEdit, Change, Edit
from phasegate.hooks.hosts import unknown
from phasegate.hooks.hosts.claude import configuration
from phasegate.hooks.hosts.host import EVENT_KEY, Host, PayloadError, field, part
from phasegate.statemachine import system
from phasegate.statemachine.text import visible

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import Json

INPUT_KEY = "tool_input"
PROJECT_DIR = "CLAUDE_PROJECT_DIR"
ATTENDED = "CLAUDE_CODE_SESSION_ATTENDED"
AGENT: Actor = {"kind": "agent", "name": "claude-code", "channel": "hook"}
_MOMENTS = {
    "PreToolUse": BEFORE,
    "PostToolUse": AFTER,
    "PostToolUseFailure": AFTER,
    "SessionStart": START,
    "UserPromptExpansion": TYPED,
    "ConfigChange": SETTINGS,
    "PermissionRequest": ASKING,
    "Stop": TURN_END,
}
_NO_TOOL_CALLS = (
    "UserPromptSubmit Notification SubagentStart SubagentStop SessionEnd PreCompact PermissionDenied FileChanged"
    " InstructionsLoaded"
)
"""The client's other events that carry text or a path. What they tell of was judged before, or is no change."""
FILE_TOOLS = {
    "Write": "file_path",
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "NotebookEdit": "notebook_path",
}
_SHELL_TOOLS = ("Bash", "PowerShell", "Monitor")
PLAN_TOOL = "ExitPlanMode"
_HARMLESS = (
    "Read Grep Glob LS LSP NotebookRead WebFetch WebSearch ToolSearch AskUserQuestion EnterPlanMode TodoWrite"
    " Agent Task Workflow RunWorkflow ListAgents ListPeers SendMessage SubagentHandback TeamCreate TeamDelete"
    " TaskCreate TaskGet TaskList TaskUpdate TaskStop KillShell KillBash TaskOutput AgentOutput AgentOutputTool"
    " BashOutput BashOutputTool CronCreate CronDelete CronList ScheduleWakeup RemoteTrigger EnterWorktree ExitWorktree"
    " ListMcpResources ListMcpResourcesTool ReadMcpResource ReadMcpResourceTool ReadMcpResourceDir"
    " ReadMcpResourceDirTool RefreshMcpTools WaitForMcpServers SendUserMessage Brief SendUserFile SendFile"
    " PushNotification ReadNotifications ReportFindings StructuredOutput SendFeedback ProposeGoal ProposeSkills"
    " propose_skills Projects DesignSync ArtifactData ArtifactComments ArtifactCheck ShareOnboardingGuide"
)
HARMLESS_TOOLS = _HARMLESS.split()
"""Those that change no file of a project's. The client tries a matcher on a tool's former names too."""
_AGENT_JOBS = ("subagent", "teammate", "workflow")
_PROGRAMS = ("claude", "claude-code", "claude-code@latest")
_HOOKLESS_OPTIONS = ("--bare", "--settings", "--setting-sources", "--safe-mode")
"""With these, a nested client could run without our hooks."""
_COMMANDS = (
    *("approve", "reject", "small", "resume", "accept", "undo", "revoke", "review"),
    *("status", "override", "finish", "drop"),
)
_KEPT_CHARACTERS = 30_000
"""The client keeps this much of a command's output, and then cuts a failure's further, in the middle."""


class Claude(Host):
    title = "Claude Code"
    has_chat = True
    shell_actor = "agent"
    marks = ("CLAUDECODE", "CLAUDE_CODE_CHILD_SESSION")
    shared_marks = ("CLAUDECODE",)
    process = r"(^|/)claude(-code)?(\.exe)?$|/claude/versions/|/@anthropic-ai/claude-code[/-]"
    hook_variables = (PROJECT_DIR,)
    folder = ".claude"
    own_folders = (".claude/skills/phasegate", ".claude/commands/phasegate")
    shipped = {
        ".claude/skills/phasegate/SKILL.md": "skills/phasegate/SKILL.md",
        **{f".claude/commands/phasegate/{name}.md": f"commands/{name}.md" for name in _COMMANDS},
    }
    note_folders = (".claude/plans", ".claude/agent-memory", ".claude/agent-memory-local")
    worktree_folder = ".claude/worktrees"
    own_tree = "call EnterWorktree"
    worktree_mark = "CLAUDE_BASE"
    settings_files = (".claude/settings.json", ".claude/settings.local.json")

    def event_in(self, text: str) -> str | None:
        match = re.search(rf'(?<!\\)"{EVENT_KEY}"\s*:\s*"?(\w*)', text)
        return match[1] if match else None

    def moment_of(self, event: str) -> str:
        return _MOMENTS.get(event, BEFORE)

    def parse(self, payload: object, text: str) -> Call:
        if not isinstance(payload, dict) or EVENT_KEY not in payload:
            raise PayloadError
        event, tool = field(payload, EVENT_KEY, str), payload.get("tool_name")
        call = _call(event, payload, text)
        if tool == PLAN_TOOL and call.moment in (BEFORE, ASKING, AFTER):
            _take_plan(payload, call)
        elif call.moment in (BEFORE, AFTER):
            _take_tool(payload, call)
        elif call.moment == TYPED and (name := str(payload.get("command_name"))).startswith("phasegate:"):
            call.typed = name.removeprefix("phasegate:"), str(payload.get("command_args") or "")
            if call.client is not None:
                call.actor = {"kind": "human", "name": "", "channel": "chat", "via": "command"}
        elif call.moment == TURN_END:
            call.last_message = str(payload.get("last_assistant_message") or "")
            call.is_continued = payload.get("stop_hook_active") is True
            jobs = jobs if isinstance(jobs := payload.get("background_tasks"), list) else []
            call.has_sub_agents = any(
                isinstance(job, dict) and job.get("type") in _AGENT_JOBS for job in jobs
            )
        elif call.moment == SETTINGS:
            call.settings_file = payload.get("file_path")
        elif event not in _MOMENTS and event not in _NO_TOOL_CALLS.split():
            call.unknown = unknown.objection(event, payload, is_known_event=False)
        return call

    def render(self, event: str, reply: Reply) -> tuple[str, int]:
        if event in _MOMENTS or not reply.denial:
            return _output(event, reply), 0
        return _output("PreToolUse", reply), 2  # this code blocks, whatever the event was

    def evasion(self, program: str, arguments: list[str], text: str) -> str | None:
        is_hookless = any(word.startswith(_HOOKLESS_OPTIONS) for word in arguments)
        if program in _PROGRAMS and (is_hookless or re.search(f"phasegate:|{ATTENDED}", text)):
            return "a nested client that answers for the human, or that runs without the hooks"
        return None

    def makes_worktrees_elsewhere(self, call: Call) -> bool:
        return configuration.Configuration(HOST, call.folders, _process()).has_hook("WorktreeCreate")

    def users_settings(self) -> list[str]:
        """The first is the one that it reads now."""
        folder = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
        usual = (os.path.expanduser(f"~/{name}") for name in self.settings_files)
        return [os.path.join(folder, "settings.json"), *usual]


HOST = Claude()


def _call(event: str, payload: Json, text: str) -> Call:
    """With what every payload tells."""
    project_dir = os.environ.get(PROJECT_DIR)
    call = Call(_MOMENTS.get(event, OTHER), payload.get("cwd") or project_dir or os.getcwd(), AGENT)
    if not isinstance(call.cwd, str):
        raise PayloadError("`cwd` is not text")
    call.host, call.event, call.cwd = HOST.name, event, system.native(call.cwd)
    call.project_dir = project_dir and system.native(project_dir)
    if payload.get("tool_use_id"):
        call.id = digest(encode([payload.get("session_id"), payload["tool_use_id"]]))[:32]
        call.delivery = digest(text.strip())
    call.conversation = digest(str(payload.get("session_id")))[:16]
    call.is_planning = payload.get("permission_mode") == "plan"
    call.has_failed = event == "PostToolUseFailure"
    call.is_cleared = payload.get("source") == "clear"
    call.is_unattended = os.environ.get(ATTENDED) != "1"
    call.may_have_jobs = payload.get("background_tasks") != []
    if not payload.get("agent_id"):
        call.chat = call.conversation
        call.client = _process() if os.environ.get(ATTENDED) == "1" else None
    return call


def _process() -> int:
    return int(pid) if (pid := os.environ.get("CLAUDE_PID", "")).isdecimal() else os.getppid()


def _take_plan(payload: Json, call: Call) -> None:
    def rival(folders: list[str]) -> str | None:
        return configuration.Configuration(HOST, folders, call.client).rival(PLAN_TOOL)

    if call.event != "PostToolUseFailure":
        given = part(payload, "tool_response" if call.moment == AFTER else INPUT_KEY)
        text = given["plan"] if isinstance(given.get("plan"), str) else ""
        call.plan = Plan(text, given.get("planWasEdited") is True, rival)
        call.plan.file = str(given.get("planFilePath") or given.get("filePath") or "")
    if call.client is not None and call.moment == AFTER:
        call.actor = {"kind": "human", "name": "", "channel": "dialog"}


def _take_tool(payload: Json, call: Call) -> None:
    given, tool = field(payload, INPUT_KEY, dict), field(payload, "tool_name", str)
    if tool in FILE_TOOLS:
        call.changes = [file_change(given, call.cwd, FILE_TOOLS[tool])]
        if call.is_planning and call.moment == BEFORE:
            folder = configuration.Configuration(
                HOST, [call.project_dir or call.cwd], _process()
            ).plans_folder()
            call.is_plan_file = folder == os.path.realpath(os.path.dirname(call.changes[0].path))
    elif tool in _SHELL_TOOLS and (tool != "Monitor" or "command" in given):
        call.command, call.is_powershell = field(given, "command", str), tool == "PowerShell"
        if call.moment == BEFORE:
            call.is_background = tool == "Monitor"  # this tool has no hook after it
        else:
            call.outcome = _outcome(payload)
            call.is_background = bool(part(payload, "tool_response").get("backgroundTaskId"))
    elif tool == "Artifact" and given.get("out_dir"):
        saved = os.path.join(field(given, "out_dir", str), str(given.get("asset_id") or "asset"))
        call.changes = [file_change({"file_path": saved}, call.cwd)]
    elif tool == "Artifact":  # it only uploads, or saves in the client's own folder
        call.moment = OTHER
    elif tool == "Skill":
        configuration.Configuration(HOST, call.folders, _process()).take_skill(call, given)
        call.outcome = Outcome.unseen() if call.command and call.moment == AFTER else None
    else:
        call.tool = tool, given
        if call.moment == BEFORE and not (
            tool.startswith(("mcp__", *_SHELL_TOOLS)) or tool in HARMLESS_TOOLS
        ):
            call.unknown = unknown.objection(call.event, payload, is_known_event=True)


def file_change(given: Json, cwd: str, key: str = "file_path") -> Change:
    path = field(given, key, str)
    if not path or "\0" in path:
        raise PayloadError(f"`{key}` is no path")
    if key == "notebook_path":
        words = (str(given.get(each) or "") for each in ("edit_mode", "cell_id", "new_source", "cell_type"))
        return CellEdit(system.located(os.path.expanduser(path), cwd), *words)
    edits: list[Edit] = [(None, given["content"], False)] if isinstance(given.get("content"), str) else []
    for each in given.get("edits") or [given]:
        if isinstance(each, dict) and isinstance(each.get("new_string"), str):
            edits.append((str(each.get("old_string", "")), each["new_string"], bool(each.get("replace_all"))))
    return Change(system.located(os.path.expanduser(path), cwd), edits=edits or None)


def _output(event: str, reply: Reply) -> str:
    """An allowed call gets no decision at all: "allow" would skip the user's own permission prompt."""
    output: Json = {}
    specific: Json = {}
    moment, context = _MOMENTS.get(event), visible("\n\n".join(reply.for_agent))
    if reply.denial and moment == BEFORE:
        reason = "\n\n".join(filter(None, [visible(reply.denial), context]))
        specific = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    elif reply.denial:
        output = {"decision": "block", "reason": visible(reply.denial)}
    elif context and moment not in (None, SETTINGS, ASKING, TURN_END):
        specific = {"additionalContext": context}
    if specific:
        output["hookSpecificOutput"] = {"hookEventName": event, **specific}
    if reply.for_human:
        output["systemMessage"] = visible("\n".join(reply.for_human))
    return json.dumps(output) if output else ""


def _outcome(payload: Json) -> Outcome:
    response = part(payload, "tool_response")
    if payload[EVENT_KEY] == "PostToolUseFailure":
        error = str(payload.get("error", ""))
        code = re.match(r"Exit code (\d{1,9})\n?", error)
        outcome = Outcome(error[code.end() :], int(code[1])) if code else Outcome(error)
        cut = re.search(r"\n\.\.\. \[(\d{1,12}) characters truncated\] \.\.\.\n", error)
        outcome.has_end = not cut or int(cut[1]) + len(error) - len(cut[0]) < _KEPT_CHARACTERS
    else:
        text = "\n".join(str(response[name]) for name in ("stdout", "stderr") if response.get(name))
        # The client calls some other exit codes a success too, and then says how it read them.
        outcome = Outcome(text, None if response.get("returnCodeInterpretation") else 0)
        outcome.file = response.get("persistedOutputPath")
        outcome.has_end = not outcome.file and len(text) not in (_KEPT_CHARACTERS - 1, _KEPT_CHARACTERS)
    if response.get("backgroundTaskId") or payload["tool_name"] == "Monitor":
        outcome.unfinished = "it went to the background"
    elif response.get("interrupted") or payload.get("is_interrupt"):
        outcome.unfinished = "it was interrupted"
    if isinstance(payload.get("duration_ms"), int | float):
        outcome.seconds = payload["duration_ms"] / 1000
    return outcome
