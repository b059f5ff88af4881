"""What is checked before a prompt is sent: the CLI's version, its login, and who is billed."""

import asyncio
import os
import re
import subprocess
from typing import Any

from contract import Reply, Request, failure

# The first release whose results have `api_error_status`.
MINIMUM_VERSION = "2.1.110"

# Variables that make the CLI bill an API key or a cloud provider.
OTHER_PAYERS = {
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
}


def is_older(version: str, other: str) -> bool:
    def numbers(text: str) -> list[int]:
        return [int(digits) for digits in re.findall(r"\d+", text)]

    return numbers(version) < numbers(other)


def environment(request: Request) -> dict[str, str]:
    # Some releases refuse to start inside another session, which CLAUDECODE marks.
    left_out = {"CLAUDECODE"}
    if request.subscription:
        left_out |= OTHER_PAYERS
    return {name: value for name, value in os.environ.items() if name not in left_out}


async def preflight(request: Request) -> Reply | None:
    """Returns the reply to every prompt if this CLI cannot be used."""
    try:
        printed = await asyncio.to_thread(output_of, request, "--version")
        version = re.search(r"\d+\.\d+\.\d+", printed)
        if version and is_older(version[0], MINIMUM_VERSION) and not request.allow_old_cli:
            error = f"the CLI is {version[0]}, and {MINIMUM_VERSION} or later is needed"
            return failure("unsupported_cli", error)
        login = await asyncio.to_thread(output_of, request, "auth", "status", "--json")
    except subprocess.TimeoutExpired as error:
        return failure("timed_out", str(error))
    except OSError as error:
        return failure("failed", str(error))
    if re.search(r'"loggedIn":\s*false', login):
        return failure("auth", "the CLI is not logged in: run `claude auth login`")
    return None


def check_subscription(account: dict[str, Any]) -> Reply | None:
    """Returns a failure unless the account of a running CLI is a subscription and nothing else."""
    has_key = account.get("apiKeySource", "none") != "none"
    has_provider = account.get("apiProvider", "firstParty") != "firstParty"
    has_token = re.search(r"OAUTH_TOKEN|claude\.ai", account.get("tokenSource", ""))
    if has_key or has_provider or not ("subscriptionType" in account or has_token):
        error = "the CLI would not bill the subscription: check its login and settings"
        return failure("auth", error)
    return None


def output_of(request: Request, *args: str) -> str:
    # The exit code is ignored, since `auth status` exits with 1 when signed out.
    ran = subprocess.run(
        [request.claude, *args],
        env=environment(request),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=request.timeout_ms / 1000,
    )
    return ran.stdout.decode(errors="replace")
