"""The Python SDK, on any system. It fails unless each path comes back as it was sent."""

import asyncio
import os
from pathlib import Path
from typing import Any

from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    PermissionResultAllow,
    ResultMessage,
    ToolPermissionContext,
)

note = str(Path.cwd() / "my notes" / "new" / "a.txt")
seen = []


async def allow(_: str, given: dict[str, Any], __: ToolPermissionContext) -> PermissionResultAllow:
    seen.append(given["file_path"])
    return PermissionResultAllow()


async def main() -> None:
    options = ClaudeAgentOptions(
        cli_path=os.environ["CLAUDE_CASSETTE_BIN"],
        can_use_tool=allow,
        permission_mode="default",
        add_dirs=[Path.cwd()],
    )
    async with ClaudeSDKClient(options) as client:
        await client.query(f"Write {note}")
        async for message in client.receive_response():
            if isinstance(message, ResultMessage):
                seen.append(message.result)


asyncio.run(main())
assert seen == [note, f"It is in {note} now."], seen
print("The paths are right.")
