import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { fakeClaude } from "claude-cassette";

// Its prompt is "Write the report for ticket AB-12 of 2027-01-02."
const cassette = fileURLToPath(new URL("report.jsonl", import.meta.url));

test("a recording writes its file for another ticket and day", async (t) => {
  const cwd = mkdtempSync(join(tmpdir(), "example-"));
  t.after(() => rmSync(cwd, { recursive: true }));
  await fakeClaude(t, cassette, { effects: true, mask: [/[a-z]+-\d+/i, "[0-9]{4}-[0-9]{2}-[0-9]{2}"] });

  const prompt = "Write the report for ticket XY-345 of 2031-11-30.";
  const answer = execFileSync("claude", ["-p", prompt, "--permission-mode", "acceptEdits"], { cwd, encoding: "utf8" });

  assert.equal(answer, "The report for XY-345 is ready.\n");
  assert.equal(readFileSync(join(cwd, "XY-345.md"), "utf8"), "Opened on 2031-11-30.\n");
});
