"""How the CLI is called, and what is checked before it gets a prompt."""

import json
import os
import re
import subprocess

from outcome import Failure

OLDEST_CLI = (2, 1, 110)

BILLING_VARIABLES = r"ANTHROPIC_(API_KEY|AUTH_TOKEN)|CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY)"


def command(request, session):
    words = [request["claude"], "--input-format", "stream-json", "--output-format", "stream-json"]
    words += ["--verbose", "--include-partial-messages"]
    words += ["--setting-sources", ""]
    words += ["--strict-mcp-config"]
    if session:
        words += ["--resume" if session["mode"] == "resume" else "--session-id", session["id"]]
    if "tools" in request:
        words += ["--tools", ",".join(request["tools"])]
    if request.get("mcp_servers"):
        words += ["--mcp-config", json.dumps({"mcpServers": request["mcp_servers"]})]
    if "permission" in request:
        words += ["--permission-prompt-tool", "stdio"]
    if "json_schema" in request:
        schema = dict(request["json_schema"])
        # The CLI refuses any dialect but draft 7.
        schema.pop("$schema", None)
        words += ["--json-schema", json.dumps(schema)]
    return words + request.get("extra_args", [])


def environment(request):
    env = dict(os.environ)
    env.pop("CLAUDECODE", None)
    if request.get("subscription"):
        env = {name: env[name] for name in env if not re.fullmatch(BILLING_VARIABLES, name)}
    if "tools" in request and "ToolSearch" not in request["tools"]:
        env["ENABLE_TOOL_SEARCH"] = "false"
    return env


def preflight(request):
    version = version_in(subcommand(request, "--version"))
    if version and version < OLDEST_CLI and not request.get("allow_old_cli"):
        raise Failure("unsupported_cli", f"the CLI is too old: {'.'.join(map(str, version))}")
    status = subcommand(request, "auth", "status", "--json")
    if re.search(r'"loggedIn": ?false', status):
        raise Failure("auth", "not logged in: run `claude auth login`")


def version_in(text):
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", text)
    return tuple(map(int, found.groups())) if found else ()


def subcommand(request, *words):
    try:
        return subprocess.run(
            [request["claude"], *words],
            input=b"",
            capture_output=True,
            env=environment(request),
            timeout=request["timeout_ms"] / 1000,
        ).stdout.decode(errors="replace")
    except subprocess.TimeoutExpired:
        raise Failure("timed_out", f"`claude {words[0]}` timed out") from None
    except OSError as error:
        raise Failure("failed", f"cannot start the CLI: {error}") from None


def require_subscription(account):
    """`account` is from the reply to `initialize`, which knows the settings that were loaded."""
    if account.get("apiKeySource", "none") != "none":
        raise Failure("auth", "the CLI would bill an API key")
    if account.get("apiProvider", "firstParty") != "firstParty":
        raise Failure("auth", "the CLI would bill a cloud provider")
    if "subscriptionType" not in account and "OAUTH" not in account.get("tokenSource", ""):
        raise Failure("auth", "the CLI has no subscription")
