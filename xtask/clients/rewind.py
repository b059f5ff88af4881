"""A host that lets the model change two files, takes that back, and prints what is left."""

import asyncio
import os
from pathlib import Path

import claude_agent_sdk as sdk


def show(when):
    print(when, {path.name: path.read_text() for path in sorted(Path().glob("*.txt"))})


async def main():
    options = sdk.ClaudeAgentOptions(
        cli_path=os.environ["CLAUDE_CASSETTE_BIN"],
        permission_mode="acceptEdits",
        enable_file_checkpointing=True,
        extra_args={"replay-user-messages": None},
    )
    async with sdk.ClaudeSDKClient(options) as client:
        for _ in range(2):
            await client.query("Change them.")
            messages = [message async for message in client.receive_response()]
            show("changed")
            prompt = next(message for message in messages if isinstance(message, sdk.UserMessage))
            await client.rewind_files(prompt.uuid)
            show("rewound")


asyncio.run(main())
