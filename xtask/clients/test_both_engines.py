"""`calls` says the same of a test on the fake and on the real CLI."""

import asyncio
import subprocess

import claude_agent_sdk as sdk
import pytest
from claude_cassette import reply, tool

pytestmark = pytest.mark.parametrize("real", [False, True])


async def permit(name, arguments, context):
    if arguments["file_path"].endswith("denied"):
        return sdk.PermissionResultDeny(message="No.")
    return sdk.PermissionResultAllow()


async def hook(event, tool_use_id, context):
    for name, decision in [("blocked", "deny"), ("later", "defer")]:
        if event["tool_input"]["file_path"].endswith(name):
            output = {"hookEventName": "PreToolUse", "permissionDecision": decision}
            return {"hookSpecificOutput": {**output, "permissionDecisionReason": "By the hook."}}
    return {}


async def converse(folder):
    hooks = {"PreToolUse": [sdk.HookMatcher("Write", [hook])]}
    options = sdk.ClaudeAgentOptions(cwd=folder, can_use_tool=permit, hooks=hooks)
    async with sdk.ClaudeSDKClient(options) as client:
        for prompt in ["First.", "Second."]:
            await client.query(prompt)
            async for _ in client.receive_response():
                pass


def test_tool_calls(fake_claude, tmp_path, real):
    def write(name):
        return tool("Write", file_path=tmp_path / name, content="x")

    replies = [
        write("allowed"),
        reply(write("denied"), write("blocked")),
        tool("Bash", command="echo hi"),
        tool("Write", content="It has no path."),
        "Done.",
        write("later"),
    ]
    claude = fake_claude(replies=replies, real=real)
    asyncio.run(converse(tmp_path))
    [call] = [call for call in claude.calls if call["turns"]]
    assert [turn["prompt"] for turn in call["turns"]] == ["First.", "Second."]
    assert call["cwd"] == str(tmp_path)
    tools = call["tools"]
    assert [(each["decision"], each["is_error"]) for each in tools] == [
        ("allowed", False),
        ("denied", True),
        ("denied", True),
        ("allowed", False),
        ("not_asked", True),
        ("deferred", False),
    ]
    deciders = [tools[index]["decided_by"] for index in (0, 1, 2, 4, 5)]
    assert deciders == ["host", "host", "hook", None, "hook"]
    assert tools[0]["input"] == {"file_path": str(tmp_path / "allowed"), "content": "x"}
    assert [tools[1]["result"], tools[3]["result"], tools[5]["result"]] == ["No.", "hi", None]


def test_a_call_with_text_input(fake_claude, monkeypatch, real):
    claude = fake_claude(replies=["Hello."], real=real)
    monkeypatch.setenv("DEPLOY_TOKEN", "made-up-7d1c09b2e4")
    argv = ["-p", "Use made-up-7d1c09b2e4"]
    assert subprocess.check_output(["claude", *argv], input=b"now") == b"Hello.\n"
    [call] = claude.calls
    assert call["argv"][0] == "-p" and call["stdin"] == "now" and call["ended_ms"]
    assert call["turns"][0]["prompt"].endswith("\nnow")
    assert "DEPLOY_TOKEN" in call["env"] and "made-up-7d1c09b2e4" not in str(call)
