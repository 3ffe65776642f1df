// Calls `sealcase hook` for OpenCode, which has plugins where other agents have hooks.
import { spawnSync } from "node:child_process"

export const Sealcase = async ({ client, directory }) => {
  // For each session, the model's replies since its last stop.
  const turns = new Map()
  // A subagent's session is a part of its parent's.
  const parents = new Map()
  const top = (id) => (parents.has(id) ? top(parents.get(id)) : id)
  const turnOf = (id) => turns.get(id) ?? turns.set(id, { replies: new Map(), texts: new Map() }).get(id)
  const lastReply = (turn, id) => [...turn.replies.values()].findLast((reply) => reply.sessionID === id)

  // It waits, because `opencode run` exits without waiting for a plugin.
  const hook = (event, session, fields) => {
    const input = JSON.stringify({ session_id: session, cwd: directory, ...fields })
    const done = spawnSync("sealcase", ["hook", event, "--agent", "opencode"], { input, timeout: 90_000 })
    try {
      return JSON.parse(done.stdout)
    } catch {
      return {}
    }
  }

  const stop = (session) => {
    const { replies, texts } = turnOf(session)
    const last = lastReply(turnOf(session), session)
    turns.delete(session)
    const usage = [...replies.values()].map(({ modelID, tokens, cost }) => ({
      model: modelID,
      input_tokens: tokens.input + tokens.cache.read + tokens.cache.write,
      output_tokens: tokens.output + tokens.reasoning,
      cached_tokens: tokens.cache.read,
      // OpenCode gives 0 for a model whose price it doesn't know.
      cost_usd: cost || null,
    }))
    const status = last?.error ? "aborted" : "completed"
    const { reason } = hook("stop", session, { last_assistant_message: texts.get(last?.id), usage, status })
    if (reason) {
      const body = { agent: last?.agent, parts: [{ type: "text", text: reason }] }
      client.session.prompt({ path: { id: session }, body }).catch(() => {})
    }
  }

  return {
    "shell.env": async ({ sessionID }, { env }) => {
      if (!sessionID) return
      env.OPENCODE_SESSION_ID = top(sessionID)
      const model = lastReply(turnOf(top(sessionID)), sessionID)?.modelID
      if (model) env.SEALCASE_MODEL = model
    },
    "chat.message": async ({ sessionID }, { parts }) => {
      const prompt = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text)
      if (!parents.has(sessionID)) hook("prompt", sessionID, { prompt: prompt.join("\n") })
    },
    "tool.execute.after": async ({ tool, sessionID, args }, { output }) => {
      if (tool === "bash") hook("tool", top(sessionID), { command: args.command, output })
    },
    event: async ({ event: { type, properties } }) => {
      const { info, part, sessionID } = properties
      if (type === "session.created" && info.parentID) parents.set(info.id, info.parentID)
      if (type === "message.updated" && info.role === "assistant") turnOf(top(info.sessionID)).replies.set(info.id, info)
      if (type === "message.part.updated" && part.type === "text") turnOf(top(part.sessionID)).texts.set(part.messageID, part.text)
      if (type === "session.idle" && !parents.has(sessionID)) stop(sessionID)
    },
  }
}
