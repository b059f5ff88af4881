"""Starts `claude` in each way that a host on Windows has. Each must reach the fake.

The argument is the path of Node.
"""

import shutil
import subprocess
import sys

PROMPT = ["-p", "hi"]


def node(options: str) -> list[str]:
    call = f"require('child_process').execFileSync('claude', {PROMPT}, {options})"
    return [sys.argv[1], "-e", f"process.stdout.write({call})"]


ways: list[list[str] | str] = [
    ["claude", *PROMPT],
    [str(shutil.which("claude")), *PROMPT],
    [str(shutil.which("claude.cmd")), *PROMPT],
    "claude -p hi",
    "claude.cmd -p hi",
    node("{}"),
    node("{shell: true}"),
    node("{env: {Path: process.env.PATH}}"),
]
for way in ways:
    ran = subprocess.run(
        way, shell=isinstance(way, str), input=b"", capture_output=True, check=False
    )
    assert ran.stdout.startswith(b"Hello") and ran.returncode == 0, ran
print("Each way reached the fake.")
