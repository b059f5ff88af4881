// The adapter for `@anthropic-ai/claude-agent-sdk`.

import { query, type SDKResultMessage } from "@anthropic-ai/claude-agent-sdk";
import { serve } from "./request.js";

await serve(async (claude, prompt, abortController) => {
  let result: SDKResultMessage | undefined;
  for await (const message of query({ prompt, options: { pathToClaudeCodeExecutable: claude, abortController } })) {
    if (message.type === "result") result = message;
  }
  if (result?.subtype !== "success" || result.is_error) throw new Error(JSON.stringify(result ?? "no result"));
  return result.result;
});
