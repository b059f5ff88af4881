// Times the Node helper for `cargo xtask bench`, and prints each test's median in milliseconds.

import { execFileSync } from "node:child_process";
import { startFake, tool } from "claude-cassette";

const ROUNDS = 21;
const read = tool("Read", { file_path: "notes.txt" });

const tests = [
  ["hello"],
  ["numbered.jsonl", { mask: "[0-9]+" }],
  [{ replies: [read, "Done."] }],
  [{ replies: [...Array(999).fill(read), "Done."] }],
];

async function time(play) {
  const started = performance.now();
  const fake = await startFake(...play);
  const call = ["-p", "Prompt 7", "--output-format", "stream-json", "--verbose"];
  execFileSync("claude", call, { stdio: ["ignore", "pipe", "inherit"], maxBuffer: Infinity });
  await fake.verify();
  return performance.now() - started;
}

const medians = [];
for (const play of tests) {
  const times = [];
  while (times.length < ROUNDS) times.push(await time(play));
  medians.push(times.sort((a, b) => a - b)[Math.floor(ROUNDS / 2)]);
}
console.log(JSON.stringify(medians));
