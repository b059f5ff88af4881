"""The Python SDK on the fake, with a permission callback, a hook and an in-process MCP tool."""

import asyncio

import claude_agent_sdk as sdk
from claude_cassette import reply, tool


@sdk.tool("add", "Adds.", {"a": int, "b": int})
async def add(numbers):
    return {"content": [{"type": "text", "text": f"sum {numbers['a'] + numbers['b']}"}]}


async def answer(prompt, options):
    async with sdk.ClaudeSDKClient(options) as client:
        await client.query(prompt)
        messages = [message async for message in client.receive_response()]
    return messages[-1].result


def test_the_sdk_finds_the_fake_and_its_callbacks_are_called(fake_claude, tmp_path):
    file = tmp_path / "é 語.txt"
    write = tool("Write", file_path=file, content="It is $1.\n")
    replies = [tool("mcp__sums__add", a=2, b=3), reply(write, when_regex=r"sum (\d+)"), "Fertig ✓"]
    claude = fake_claude(replies=replies)
    seen = []

    async def hook(call, tool_use_id, context):
        seen.append(f"hook {call['tool_name']}")
        return {}

    async def can_use_tool(name, arguments, context):
        seen.append(f"permission {name}")
        return sdk.PermissionResultAllow()

    options = sdk.ClaudeAgentOptions(
        cwd=tmp_path,
        permission_mode="default",
        mcp_servers={"sums": sdk.create_sdk_mcp_server("sums", tools=[add])},
        hooks={"PreToolUse": [sdk.HookMatcher(hooks=[hook])]},
        can_use_tool=can_use_tool,
    )
    assert asyncio.run(answer("Add, and write it down.", options)) == "Fertig ✓"
    assert seen == [
        "hook mcp__sums__add",
        "permission mcp__sums__add",
        "hook Write",
        "permission Write",
    ]
    assert file.read_bytes() == b"It is 5.\n"
    assert [call["decided_by"] for call in claude.calls[-1]["tools"]] == ["host", "host"]
