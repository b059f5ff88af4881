import { expect, onTestFinished, test } from "bun:test";
import { fakeClaude } from "claude-cassette";
import { summarize } from "./summarize.ts";

test("a made-up answer", async () => {
  const claude = await fakeClaude({ onTestFinished }, { replies: ["Short."] });
  expect(await summarize("a long text")).toBe("Short.");
  expect((await claude.calls())[0].turns[0].prompt).toContain("a long text");
});

test("an overloaded API", async () => {
  await fakeClaude({ onTestFinished }, "api/overloaded");
  await expect(summarize("a long text")).rejects.toThrow("529");
});
