// The adapter for `ai-sdk-provider-claude-code`.

import { generateText } from "ai";
import { claudeCode } from "ai-sdk-provider-claude-code";
import { serve } from "./request.js";

await serve(async (claude, prompt, abort) => {
  const model = claudeCode("sonnet", { pathToClaudeCodeExecutable: claude, logger: false });
  const { text, finishReason } = await generateText({ model, prompt, abortSignal: abort.signal, maxRetries: 0 });
  if (finishReason !== "stop") throw new Error(`finished as ${finishReason}`);
  return text;
});
