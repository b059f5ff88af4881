import { query } from "@anthropic-ai/claude-agent-sdk";

export async function summarize(text: string): Promise<string> {
  // Unset outside tests, and then the SDK starts its own CLI.
  const options = { pathToClaudeCodeExecutable: process.env.CLAUDE_CASSETTE_BIN };
  let answer = "";
  for await (const message of query({ prompt: `Summarize: ${text}`, options })) {
    if (message.type === "result" && message.subtype === "success") answer = message.result;
  }
  return answer;
}
