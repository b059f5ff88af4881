import { fakeClaude } from "claude-cassette";
import { expect, test } from "vitest";
import { summarize } from "./summarize.js";

test("a made-up answer", async (t) => {
  const claude = await fakeClaude(t, "hello", { say: "Short." });
  expect(await summarize("a long text")).toBe("Short.");
  expect((await claude.calls())[0].turns[0].prompt).toContain("a long text");
});

test("a recorded answer", async (t) => {
  await fakeClaude(t, new URL("summary.jsonl", import.meta.url));
  expect(await summarize("The quick brown fox jumps.")).toBe("A fox jumps.");
});
