"""One running CLI behind the SDK."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from typing import Any

from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    ClaudeSDKError,
    CLIConnectionError,
    Message,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)
from contract import Prompt, Request, Session
from preflight import environment
from process import CliProcess

# The SDK logs each exit of the CLI as a fatal error. The reply says what went wrong.
logging.getLogger("claude_agent_sdk").setLevel(logging.CRITICAL)


class Client:
    def __init__(self, request: Request, session: Session | None) -> None:
        self._request = request
        env = environment(request)
        if request.tools is not None and "ToolSearch" not in request.tools:
            # Without that tool, some releases would defer the MCP tools and never load them.
            env["ENABLE_TOOL_SEARCH"] = "false"
        self.process = CliProcess(arguments(request, session), env)
        options = ClaudeAgentOptions(can_use_tool=self._decide if request.permission else None)
        self.sdk = ClaudeSDKClient(options, self.process)

    async def send(self, prompt: Prompt) -> None:
        content = prompt if isinstance(prompt, str) else [for_the_api(block) for block in prompt]

        async def messages() -> AsyncIterator[dict[str, Any]]:
            yield {"type": "user", "message": {"role": "user", "content": content}}

        await self.sdk.query(messages())

    async def messages(self) -> AsyncIterator[Message]:
        """Yields messages until the output ends, and passes over those that the SDK refuses."""
        while True:
            try:
                async for message in self.sdk.receive_messages():
                    yield message
                return
            except CLIConnectionError:
                return
            except (ClaudeSDKError, TypeError, AttributeError) as error:
                self.process.problems.append(f"an unreadable message: {error}")

    async def _decide(
        self, _tool: str, tool_input: dict[str, Any], _context: ToolPermissionContext
    ) -> PermissionResultAllow | PermissionResultDeny:
        await asyncio.sleep(self._request.permission_delay_ms / 1000)
        if self._request.permission == "allow":
            return PermissionResultAllow(updated_input=tool_input)
        return PermissionResultDeny(message="The host does not allow this.")


def arguments(request: Request, session: Session | None) -> list[str]:
    """The command line, which the SDK builds only for its own transport."""
    argv = [
        request.claude,
        "--input-format=stream-json",
        "--output-format=stream-json",
        "--verbose",
        "--setting-sources=",
        "--strict-mcp-config",
        # Deltas show progress during a long answer.
        "--include-partial-messages",
    ]
    if session:
        flag = "--resume" if session["mode"] == "resume" else "--session-id"
        argv.append(f"{flag}={session['id']}")
    if request.tools is not None:
        argv.append(f"--tools={','.join(request.tools)}")
    if request.mcp_servers:
        argv.append(f"--mcp-config={json.dumps({'mcpServers': request.mcp_servers})}")
    if request.permission:
        argv.append("--permission-prompt-tool=stdio")
    if request.json_schema is not None:
        # The CLI refuses a schema that names any dialect but draft 7.
        schema = {key: value for key, value in request.json_schema.items() if key != "$schema"}
        argv.append(f"--json-schema={json.dumps(schema)}")
    return argv + request.extra_args


def for_the_api(block: dict[str, Any]) -> dict[str, Any]:
    """The API refuses a text block with another `type`, or with members that it does not know."""
    if block.get("type") in ("text", "input_text"):
        return {"type": "text", "text": block["text"]}
    return block
