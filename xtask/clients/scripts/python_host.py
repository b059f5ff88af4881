"""A host on the Python SDK. It sees the SDK's messages, and what its callbacks receive."""

import asyncio
import dataclasses
import os

import claude_agent_sdk as sdk
from raw_host import user_lines


def plain(value):
    """The SDK's objects as JSON, with each one's class as its `type`."""
    if dataclasses.is_dataclass(value):
        fields = {name: plain(field) for name, field in vars(value).items()}
        return {"type": type(value).__name__} | fields
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value


async def lines(prompt):
    for line in user_lines(prompt):
        yield line


class Host:
    def __init__(self, scenario):
        self.scenario = scenario
        self.seen = {"lines": [], "callbacks": [], "raised": False}
        self.client = sdk.ClaudeSDKClient(self.options())

    def options(self):
        options = sdk.ClaudeAgentOptions(
            cli_path=os.environ["CLAUDE_CASSETTE_BIN"],
            extra_args=self.scenario["flags"],
            hooks={},
        )
        for hook in self.scenario["hooks"]:
            if not hook["from"]:
                group = sdk.HookMatcher(hook["matcher"], [self.callback(hook)], hook["timeout"])
                options.hooks.setdefault(hook["event"], []).append(group)
        if self.scenario["permission"] is not None:
            options.can_use_tool = self.can_use_tool
        if self.scenario["mcp"] and self.scenario["mcp"]["transport"] == "sdk":
            add = sdk.tool("add", "Adds two numbers", {"a": int, "b": int})(self.add)
            options.mcp_servers = {"calc": sdk.create_sdk_mcp_server("calc", tools=[add])}
        return options

    def callback(self, hook):
        async def call(event, tool_use_id, _context):
            self.seen["callbacks"].append({"type": "hook", "input": event, "id": tool_use_id})
            return hook["answers"].pop(0) if hook["answers"] else {}

        return call

    async def add(self, arguments):
        self.seen["callbacks"].append({"type": "add", "input": arguments})
        return {"content": [{"type": "text", "text": str(arguments["a"] + arguments["b"])}]}

    async def can_use_tool(self, tool, arguments, context):
        call = {"type": "permission", "tool": tool, "input": arguments, "context": plain(context)}
        self.seen["callbacks"].append(call)
        answers = self.scenario["permission"]
        answer = answers.pop(0) if answers else {"behavior": "allow"}
        if answer.get("never"):
            await self.client.interrupt()
            await asyncio.Event().wait()
        if answer["behavior"] == "allow":
            return sdk.PermissionResultAllow(updated_input=answer.get("updatedInput"))
        interrupt = answer.get("interrupt", False)
        return sdk.PermissionResultDeny(message=answer["message"], interrupt=interrupt)

    async def converse(self):
        async with self.client:
            for prompt in self.scenario["prompts"]:
                if isinstance(prompt, dict) and "python" in prompt:
                    await self.call(prompt["python"], prompt.get("args", []))
                    continue
                await self.client.query(prompt if isinstance(prompt, str) else lines(prompt))
                await self.read_turn()
            for _ in range(self.scenario["more_results"]):
                await self.read_turn()

    async def call(self, method, arguments):
        try:
            outcome = {"returned": await getattr(self.client, method)(*arguments)}
        except Exception as error:
            outcome = {"raised": str(error)}
        self.seen["callbacks"].append({"type": method} | outcome)

    async def read_turn(self):
        async for message in self.client.receive_response():
            self.seen["lines"].append(plain(message))


def run(scenario):
    host = Host(scenario)
    try:
        asyncio.run(host.converse())
    except sdk.ClaudeSDKError as error:
        host.seen["raised"] = str(error)
    return host.seen
