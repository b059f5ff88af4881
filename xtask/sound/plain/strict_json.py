"""A host whose parser takes only standard JSON, and which checks the types of a result.

Usage: strict_json.py PROMPT
"""

import json
import os
import subprocess
import sys

from events import Failure, answer_of, parse_lines

RESULT_FIELDS = {"subtype": str, "is_error": bool, "num_turns": int, "session_id": str}


def parse_strictly(text):
    """Refuses what Python allows beyond the standard: NaN and Infinity."""
    value = json.loads(text)
    json.dumps(value, allow_nan=False)
    return value


def check_types(result):
    for name, kind in RESULT_FIELDS.items():
        if not isinstance(result.get(name), kind):
            raise Failure(f"the result's {name} is {result.get(name)!r}")


def ask(prompt):
    command = ["claude", "--print", "--output-format", "json"]
    ran = subprocess.run(command, input=os.fsencode(prompt), capture_output=True)
    events = parse_lines(ran.stdout, parse_strictly)
    for event in events:
        if event.get("type") == "result":
            check_types(event)
    return answer_of(events, ran.stderr)


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="replace")
    try:
        print(ask(sys.argv[1]))
    except Failure as failure:
        sys.exit(f"error: {failure}")
