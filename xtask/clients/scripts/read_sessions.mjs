// Writes `typescript.json` in each given folder: its sessions as the TypeScript SDK reads them.

import { writeFileSync } from "node:fs";
import * as sdk from "@anthropic-ai/claude-agent-sdk";

async function read(info) {
  const subagents = [];
  for (const agent of await sdk.listSubagents(info.sessionId)) {
    subagents.push(await sdk.getSubagentMessages(info.sessionId, agent));
  }
  const prompt = (messages) => JSON.stringify(messages[0]?.message ?? null);
  subagents.sort((one, other) => prompt(one).localeCompare(prompt(other)));
  return { info, messages: await sdk.getSessionMessages(info.sessionId), subagents };
}

for (const folder of process.argv.slice(2)) {
  process.env.CLAUDE_CONFIG_DIR = `${folder}/home/.claude`;
  const sessions = await Promise.all((await sdk.listSessions()).map(read));
  writeFileSync(`${folder}/typescript.json`, JSON.stringify(sessions));
}
