import { spawn } from "bun";

export async function summarize(text: string): Promise<string> {
  const claude = spawn(["claude", "-p", `Summarize: ${text}`]);
  const answer = (await claude.stdout.text()).trim();
  if ((await claude.exited) !== 0) throw new Error(answer);
  return answer;
}
