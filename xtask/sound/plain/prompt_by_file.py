"""Writes the task to a file for the CLI to read, and shows the start of the answer.

Usage: prompt_by_file.py < TASK
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from events import Failure, answer_of, parse_lines

SHOWN_CHARACTERS = 2000


def work_on(task, folder):
    path = Path(folder, "task.md")
    path.write_bytes(task)
    command = ["claude", "-p", f"Do the task in {path}.", "--add-dir", folder]
    command += ["--output-format", "stream-json", "--verbose", "--allowedTools", "Read"]
    ran = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    return answer_of(parse_lines(ran.stdout), ran.stderr)


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="replace")
    with tempfile.TemporaryDirectory() as folder:
        try:
            print(work_on(sys.stdin.buffer.read(), folder)[:SHOWN_CHARACTERS])
        except Failure as failure:
            sys.exit(f"The task failed: {failure}")
