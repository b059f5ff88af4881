// Runs two sessions, one of them resumed, and has ccusage add up their transcripts.
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";

const CCUSAGE = fileURLToPath(new URL("node_modules/.bin/ccusage", import.meta.url));

function output(program, ...args) {
  return execFileSync(program, args, { input: "", encoding: "utf8" });
}

const stream = ["--output-format", "stream-json", "--verbose"];
output("claude", "-p", "Count the notes.", "--model", "sonnet", ...stream);
output("claude", "-p", "Again.", "--model", "sonnet", "--continue", ...stream);
output("claude", "-p", "Hello.", "--model", "claude-haiku-4-5", "--output-format", "json");

const { sessions, totals } = JSON.parse(
  output(process.execPath, CCUSAGE, "session", "--json", "--offline"),
);
console.log(sessions.map((session) => session.modelBreakdowns));
console.log(totals);
