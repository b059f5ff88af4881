"""An application that takes 3 s to load, and then sends one message as stream-json.

Usage: slow_start.py TIMEOUT_MS PROMPT
"""

import json
import subprocess
import sys
import time

from events import Failure, answer_of, parse_lines

LOADING_SECONDS = 3

COMMAND = "claude -p --input-format stream-json --output-format stream-json --verbose".split()


def ask(prompt, seconds):
    message = {"type": "user", "message": {"role": "user", "content": prompt}}
    pipe = subprocess.PIPE
    cli = subprocess.Popen(COMMAND, stdin=pipe, stdout=pipe, stderr=pipe)
    try:
        stdout, stderr = cli.communicate(json.dumps(message).encode() + b"\n", seconds)
    except subprocess.TimeoutExpired as expired:
        stdout, stderr = expired.stdout or b"", b"the CLI timed out"
    finally:
        end(cli)
    return answer_of(parse_lines(stdout), stderr)


def end(cli):
    cli.terminate()
    try:
        cli.wait(2)
    except subprocess.TimeoutExpired:
        cli.kill()
        cli.wait()


if __name__ == "__main__":
    time.sleep(LOADING_SECONDS)
    sys.stdout.reconfigure(errors="replace")
    try:
        print(ask(sys.argv[2], int(sys.argv[1]) / 1000))
    except Failure as failure:
        sys.exit(str(failure))
