// What the two TypeScript adapters share: the request, and one reply per prompt.

import { json } from "node:stream/consumers";

interface Request {
  claude: string;
  prompts: string[];
  timeout_ms: number;
}

type Ask = (claude: string, prompt: string, abort: AbortController) => Promise<string>;

export async function serve(ask: Ask): Promise<void> {
  const request = (await json(process.stdin)) as Request;
  for (const prompt of request.prompts) {
    const abort = new AbortController();
    const timer = setTimeout(() => abort.abort(), request.timeout_ms);
    try {
      console.log(JSON.stringify({ ok: true, text: await ask(request.claude, prompt, abort) }));
    } catch (error) {
      console.log(JSON.stringify({ ok: false, error: String(error) }));
    }
    clearTimeout(timer);
  }
}
