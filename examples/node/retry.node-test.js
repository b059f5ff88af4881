import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { fakeClaude } from "claude-cassette";

test("a 529, and then an answer", async (t) => {
  await fakeClaude(t, ["api/overloaded", "hello"], { say: "Paris" });
  const ask = () => execFileSync("claude", ["-p", "The capital of France?"], { encoding: "utf8" });
  assert.throws(ask);
  assert.equal(ask(), "Paris\n");
});
