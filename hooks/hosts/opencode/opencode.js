// phasegate's gate for OpenCode. `phasegate init --host opencode` writes this file, and `phasegate doctor` checks it.
// It imports only Node's own modules: a plugin that fails to load is skipped.
import { spawnSync } from "node:child_process"
import { existsSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"

const FAILED = "TELLING"
const PROGRAM = process.platform === "win32" ? "phasegate-hook.exe" : "phasegate-hook"
const SECONDS = 30

// Whether the workflow only watches, in its file and as last adopted.
const watching = (folder) => {
  const [file, adopted] = [join(folder, "phasegate.yaml"), join(folder, ".phasegate/local/workflow.json")]
  if (!existsSync(file)) return dirname(folder) !== folder && watching(dirname(folder))
  const says = (path, words) => words.test(readFileSync(path, "utf8"))
  return says(file, /^mode: *.?watch/m) && (!existsSync(adopted) || says(adopted, /"mode":"watch"/))
}

export const Phasegate = async ({ client, directory }) => {
  const briefings = new Map()
  const subAgents = new Set()
  const lastWords = new Map()
  const agents = new Map()
  let servers = []

  const ask = (event, more) => {
    const done = spawnSync(PROGRAM, ["--host", "opencode"], {
      input: JSON.stringify({ hook_event_name: event, cwd: directory, servers, ...more }),
      encoding: "utf8",
      timeout: SECONDS * 1000,
      maxBuffer: 2 ** 26,
      windowsHide: true,
    })
    let reply
    try {
      reply = JSON.parse(done.stdout)
      if (done.status !== 0 && !reply.denial) throw new Error()
    } catch {
      return watching(directory) ? {} : { denial: FAILED }
    }
    if (reply.message) {
      const body = { message: reply.message, variant: "info", duration: SECONDS * 1000 }
      client?.tui?.showToast({ body })?.catch(() => {})
    }
    return reply
  }

  return {
    config: async (config) => {
      servers = Object.keys(config.mcp ?? {}).map((name) => name.replace(/[^\w-]/g, "_"))
    },
    "tool.execute.before": async (input, output) => {
      const { denial } = ask("tool.execute.before", { input, output })
      if (denial) throw new Error(denial)
    },
    "tool.execute.after": async (input, output) => {
      const { exit, truncated, outputPath } = output?.metadata ?? {}
      const result = input.tool === "bash" && { output: output.output, metadata: { exit, truncated, outputPath } }
      const { context } = ask("tool.execute.after", { input, output: result })
      if (context && Array.isArray(output?.content)) output.content.push({ type: "text", text: context })
      else if (context && output) output.output = `${output.output ?? ""}\n\n${context}`
    },
    "experimental.text.complete": async ({ sessionID }, { text }) => {
      lastWords.set(sessionID, text)
    },
    "chat.message": async ({ sessionID, agent, model }, { parts }) => {
      agents.set(sessionID, { agent, model })
      lastWords.delete(sessionID)
      const last = parts.at(-1)
      const input = { sessionID, isSubAgent: subAgents.has(sessionID) }
      const text = last && briefings.has(sessionID) && ask("chat.message", { input }).context
      if (!text) return
      parts.push({ id: `${last.id}z`, sessionID, messageID: last.messageID, type: "text", synthetic: true, text })
    },
    "experimental.chat.system.transform": async ({ sessionID }, output) => {
      const input = { sessionID, isSubAgent: subAgents.has(sessionID) }
      if (!briefings.has(sessionID)) briefings.set(sessionID, ask("session.created", { input }).context)
      // It never changes afterwards, which would cost the model's cache.
      if (briefings.get(sessionID)) output.system.push(`As this conversation began:\n${briefings.get(sessionID)}`)
    },
    event: async ({ event }) => {
      const { sessionID, info } = event.properties ?? {}
      if (event.type === "session.created" && info?.parentID) subAgents.add(info.id)
      if (event.type === "session.error") agents.delete(sessionID) // as when the human interrupts it
      if (event.type !== "session.idle" || subAgents.has(sessionID)) return
      // `opencode run` exits as soon as the agent is idle.
      const canGoOn = agents.has(sessionID) && !process.argv.includes("run")
      const { denial } = ask(event.type, { event, canGoOn, said: lastWords.get(sessionID) })
      if (!denial || denial === FAILED) return
      const body = { ...agents.get(sessionID), parts: [{ type: "text", text: denial }] }
      await client.session.promptAsync({ path: { id: sessionID }, body })
    },
  }
}
