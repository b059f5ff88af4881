"""A host without an SDK, for any system. It fails unless each path comes back as it was sent."""

import json
import subprocess
import sys
from pathlib import Path

note = str(Path.cwd() / "my notes" / "new" / "a.txt")
program = sys.argv[1] if len(sys.argv) > 1 else "claude"
flags = "-p --output-format stream-json --verbose --include-partial-messages"
command = [program, *flags.split(), "--permission-mode", "acceptEdits"]
command += ["--tools", "Write", "--add-dir", str(Path.cwd())]
prompt = f"Write {note}".encode()
output = subprocess.run(command, input=prompt, stdout=subprocess.PIPE, check=True).stdout

events = [json.loads(line) for line in output.splitlines()]
deltas = [event["event"].get("delta", {}) for event in events if event["type"] == "stream_event"]
init = next(event for event in events if event.get("subtype") == "init")
call = next(event for event in events if event["type"] == "assistant")
tool_result = next(event for event in events if event["type"] == "user")
streamed_input = json.loads("".join(delta.get("partial_json", "") for delta in deltas))

answer = f"It is in {note} now."
for seen, expected in [
    (init["cwd"], str(Path.cwd())),
    (call["message"]["content"][0]["input"]["file_path"], note),
    (streamed_input["file_path"], note),
    (tool_result["tool_use_result"]["filePath"], note),
    ("".join(delta.get("text", "") for delta in deltas), answer),
    (events[-1]["result"], answer),
]:
    assert seen == expected, (seen, expected)
print("The paths are right.")
