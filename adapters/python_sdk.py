"""The adapter for `claude-agent-sdk`, and for `claude-code-sdk`, which came before it."""

import asyncio
import importlib
import importlib.util
import json
import sys
from typing import Any

IS_OLD = importlib.util.find_spec("claude_agent_sdk") is None
sdk: Any = importlib.import_module("claude_code_sdk" if IS_OLD else "claude_agent_sdk")


async def ask(claude: str, prompt: str) -> dict[str, object]:
    # The old package takes no path, and finds the fake on PATH.
    options = sdk.ClaudeCodeOptions() if IS_OLD else sdk.ClaudeAgentOptions(cli_path=claude)
    reply: dict[str, object] = {"ok": False, "error": "no result"}
    async for message in sdk.query(prompt=prompt, options=options):
        if isinstance(message, sdk.ResultMessage):
            failed = message.is_error or message.subtype != "success"
            reply = {"ok": not failed, "error" if failed else "text": message.result}
    return reply


async def main(request: dict[str, Any]) -> None:
    for prompt in request["prompts"]:
        try:
            limit = request["timeout_ms"] / 1000
            reply = await asyncio.wait_for(ask(request["claude"], prompt), limit)
        except Exception as error:
            reply = {"ok": False, "error": repr(error)}
        print(json.dumps(reply), flush=True)


request = json.load(sys.stdin)
if request.get("event_loop") == "selector":
    asyncio.SelectorEventLoop().run_until_complete(main(request))
else:
    asyncio.run(main(request))
