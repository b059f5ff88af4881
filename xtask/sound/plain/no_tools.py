"""Asks a question on the user's subscription, with every tool turned off.

Usage: no_tools.py TIMEOUT_MS PROMPT
"""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress

from events import Failure, answer_of, parse_lines

MINIMUM_VERSION = (2, 1, 100)
TRIES = 3
FIRST_PAUSE_SECONDS = 0.5
GRACE_SECONDS = 1

ARGUMENTS = [
    "--print",
    "--output-format=stream-json",
    "--verbose",
    "--tools=",
    "--setting-sources=",
    "--strict-mcp-config",
]

# The first marks a nested session. The others would bill something other than the subscription.
REMOVED_VARIABLES = [
    "CLAUDECODE",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
]


def main():
    deadline = time.monotonic() + int(sys.argv[1]) / 1000
    prompt = sys.argv[2]
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        check_version(deadline)
        check_login(deadline)
        answer = ask_with_retries(prompt, deadline)
    except (Failure, OSError) as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 1
    sys.stdout.buffer.write(answer.encode(errors="replace") + b"\n")
    return 0


def check_version(deadline):
    stdout, _ = run(["--version"], b"", deadline)
    found = re.search(rb"(\d+)\.(\d+)\.(\d+)", stdout)
    if found and tuple(map(int, found.groups())) < MINIMUM_VERSION:
        raise Failure(f"Claude Code {found[0].decode()} is too old: run `claude update`")


def check_login(deadline):
    stdout, _ = run(["auth", "status", "--json"], b"", deadline)
    for status in parse_lines(stdout.replace(b"\n", b"")):
        if not status.get("loggedIn"):
            raise Failure("not logged in: run `claude auth login`")
        if status.get("apiKeySource") or status.get("apiProvider") != "firstParty":
            raise Failure("this login would not bill the subscription")


def ask_with_retries(prompt, deadline):
    pause = FIRST_PAUSE_SECONDS
    for _ in range(TRIES - 1):
        try:
            return ask(prompt, deadline)
        except Failure as failure:
            if not failure.is_temporary or time.monotonic() + pause > deadline:
                raise
        time.sleep(pause)
        pause *= 2
    return ask(prompt, deadline)


def ask(prompt, deadline):
    stdout, stderr = run(ARGUMENTS, os.fsencode(prompt), deadline)
    return answer_of(parse_lines(stdout), stderr)


def run(arguments, stdin, deadline):
    """Returns the CLI's stdout and stderr. Nothing that it started is left running."""
    env = {name: value for name, value in os.environ.items() if name not in REMOVED_VARIABLES}
    cli = subprocess.Popen(
        ["claude", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=env,
        start_new_session=True,
    )
    try:
        return cli.communicate(stdin, timeout=deadline - time.monotonic())
    except subprocess.TimeoutExpired as expired:
        # The CLI, or a child that holds its pipes, can stay on after the result.
        stdout = expired.stdout or b""
        if any(event.get("type") == "result" for event in parse_lines(stdout)):
            return stdout, b""
        raise Failure("timed out") from None
    finally:
        end_group(cli)


def end_group(cli):
    with suppress(ProcessLookupError):
        os.killpg(cli.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            cli.wait(GRACE_SECONDS)
        os.killpg(cli.pid, signal.SIGKILL)
    cli.wait()


if __name__ == "__main__":
    sys.exit(main())
