// An adapter for `@anthropic-ai/claude-agent-sdk` that claims every feature.

import { json } from "node:stream/consumers";
import type { Reply, Request } from "./contract.js";
import { Conversation } from "./conversation.js";
import { preflight } from "./preflight.js";
import { CliProcess } from "./process.js";

/** Takes prompts from the queue until it is empty, and stores each reply at its prompt's position. */
async function work(request: Request, queue: number[], replies: Reply[]): Promise<void> {
  let conversation = new Conversation(request);
  for (let position = queue.shift(); position !== undefined; position = queue.shift()) {
    replies[position] = await conversation.ask(position);
    if (request.concurrency !== undefined) {
      // The next process may start only when this one is gone.
      await conversation.close();
      conversation = new Conversation(request);
    }
  }
  await conversation.close();
}

async function answer(request: Request): Promise<Reply[]> {
  const refusal = await preflight(request);
  if (refusal) return request.prompts.map(() => refusal);

  const queue = [...request.prompts.keys()];
  const replies: Reply[] = [];
  await Promise.all(Array.from({ length: request.concurrency ?? 1 }, () => work(request, queue, replies)));
  return replies;
}

for (const signal of ["SIGINT", "SIGTERM"] as const) {
  process.once(signal, () => void CliProcess.stopAll().then(() => process.kill(process.pid, signal)));
}

for (const reply of await answer((await json(process.stdin)) as Request)) {
  console.log(JSON.stringify(reply));
}
