"""Runs one scenario through the Python SDK, and prints what the host saw as JSON."""

import asyncio
import json
import os
import sys

import claude_agent_sdk as sdk
from mcp.types import ToolAnnotations

NAME = sys.argv[1]
UUIDS = os.environ["PROMPT_UUIDS"].split()
seen = {"messages": [], "callbacks": [], "raised": False}


async def slowly(*call, seconds=0.15):
    """A fake that does not wait for the reply ends the run before this returns."""
    await asyncio.sleep(seconds)
    seen["callbacks"].append(call)


def block_view(block):
    if isinstance(block, sdk.ToolUseBlock):
        return [block.name, block.input]
    if isinstance(block, sdk.ToolResultBlock):
        return ["tool_result", block.tool_use_id, bool(block.is_error)]
    return getattr(block, "text", type(block).__name__)


def view(message):
    if isinstance(message, sdk.ResultMessage):
        denied = len(message.permission_denials or [])
        cost = round(message.total_cost_usd, 9)
        return ["result", message.subtype, message.is_error, message.result, cost, denied]
    if isinstance(message, sdk.SystemMessage):
        data = message.data
        mine = data.get("user_message_uuid")
        echo = UUIDS.index(mine) if mine in UUIDS else None
        return [message.subtype, data.get("model"), data.get("permissionMode"), echo]
    if isinstance(message, sdk.StreamEvent):
        return [message.event["type"], message.event.get("delta", {}).get("text")]
    content = message.content
    blocks = content if isinstance(content, str) else [block_view(block) for block in content]
    return [type(message).__name__, message.parent_tool_use_id, blocks]


@sdk.tool(
    "add",
    "Adds two numbers",
    {"a": int, "b": int},
    annotations=ToolAnnotations(readOnlyHint=NAME == "mcp-parallel"),
)
async def add(args):
    await slowly("add", args, seconds=0.5 if args["a"] == 1 else 0.05)
    return {"content": [{"type": "text", "text": str(args["a"] + args["b"])}]}


async def hook(event, _tool_use_id, _context):
    await slowly("hook", event["tool_name"], event["tool_input"])
    decision = {"hookEventName": "PreToolUse", "permissionDecision": NAME.removeprefix("hook-")}
    return {"hookSpecificOutput": decision | {"permissionDecisionReason": "by policy"}}


async def main():
    asked = asyncio.Event()

    async def can_use_tool(tool, arguments, _context):
        asked.set()
        if NAME == "interrupt-permission":
            await asyncio.sleep(30)
        await slowly("permission", tool, arguments["file_path"] == os.path.abspath("note.txt"))
        if NAME == "permission-deny":
            return sdk.PermissionResultDeny(message="not today")
        return sdk.PermissionResultAllow()

    options = sdk.ClaudeAgentOptions(
        cli_path=os.environ["CLAUDE_CASSETTE_BIN"],
        setting_sources=[],
        include_partial_messages=NAME in ("partial-messages", "interrupt-text"),
    )
    if NAME.startswith("mcp-"):
        options.mcp_servers = {"calc": sdk.create_sdk_mcp_server("calc", tools=[add])}
        options.allowed_tools = ["mcp__calc__add"]
    if "permission" in NAME:
        options.can_use_tool = can_use_tool
    if NAME.startswith("hook-"):
        options.hooks = {"PreToolUse": [sdk.HookMatcher(matcher="Bash", hooks=[hook])]}

    if NAME in ("one-shot", "api-error", "partial-messages") or NAME.startswith("subagent-"):
        async for message in sdk.query(prompt="first", options=options):
            seen["messages"].append(view(message))
        return

    async def with_uuid(text, uuid):
        message = {"role": "user", "content": text}
        yield {"type": "user", "message": message, "parent_tool_use_id": None, "uuid": uuid}

    async with sdk.ClaudeSDKClient(options) as client:
        turns = {"three-turns": 3, "prompt-uuids": 2, "set-model-and-mode": 2}.get(NAME, 1)
        for turn, text in enumerate(["first", "second", "third"][:turns]):
            if NAME == "set-model-and-mode" and turn == 1:
                await client.set_model("claude-sonnet-4-6")
                await client.set_permission_mode("acceptEdits")
            await client.query(with_uuid(text, UUIDS[turn]) if NAME == "prompt-uuids" else text)
            if NAME == "interrupt-permission":
                await asked.wait()
                await client.interrupt()
            interrupting = NAME == "interrupt-text"
            async for message in client.receive_response():
                seen["messages"].append(view(message))
                if interrupting and seen["messages"][-1][0] == "content_block_delta":
                    interrupting = False
                    await client.interrupt()


try:
    asyncio.run(main())
except Exception as error:
    seen["raised"] = True
    print(repr(error), file=sys.stderr)
print(json.dumps(seen, indent=1))
