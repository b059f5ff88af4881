"""A nightly job that is in no hurry: after a temporary failure it waits half a minute.

Usage: long_backoff.py < PROMPT
"""

import subprocess
import sys
import time

from events import Failure, answer_of, parse_lines

PAUSE_SECONDS = 30


def ask(prompt):
    command = ["claude", "-p", "--output-format", "json", "--verbose", "--max-turns", "20"]
    ran = subprocess.run(command, input=prompt, capture_output=True)
    return answer_of(parse_lines(ran.stdout), ran.stderr)


def ask_twice(prompt):
    try:
        return ask(prompt)
    except Failure as failure:
        if not failure.is_temporary:
            raise
        print(f"{failure}: trying again in {PAUSE_SECONDS} s", file=sys.stderr)
    time.sleep(PAUSE_SECONDS)
    return ask(prompt)


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="replace")
    try:
        print(ask_twice(sys.stdin.buffer.read()))
    except Failure as failure:
        sys.exit(f"giving up: {failure}")
