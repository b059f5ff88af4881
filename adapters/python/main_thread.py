"""What the main thread said and called. Subagents are no part of it."""

import re
from typing import Any

from claude_agent_sdk import AssistantMessage, TextBlock, ToolResultBlock, ToolUseBlock, UserMessage
from contract import ToolCall

# How the CLI asks the model to go on with an answer that was cut off.
CONTINUE_REQUESTS = ("Output token limit hit", "Your response above was cut off")


class MainThread:
    def __init__(self) -> None:
        self.tool_calls: dict[str, ToolCall] = {}
        # Each block of a message repeats its usage, so it is kept by the message's id.
        self.usage_by_message: dict[str | None, dict[str, Any]] = {}
        self.model_spoke = False
        # The `error` of the CLI's own last message, if the model said nothing after it.
        self.error_kind: str | None = None
        # The text blocks since the last tool call or feedback.
        self._blocks: list[str] = []

    @property
    def awaits_tool(self) -> bool:
        return any(call.is_error is None for call in self.tool_calls.values())

    def take(self, message: AssistantMessage | UserMessage) -> None:
        if isinstance(message, AssistantMessage):
            self._take_assistant(message)
        else:
            self._take_user(message)

    def whole_answer(self, result_text: str) -> str:
        """A result has only the last part of a continued answer, or even only its last block."""
        joined = "".join(self._blocks)
        return joined if joined.endswith(result_text) else result_text

    def forget_text(self) -> None:
        self._blocks = []

    def _take_assistant(self, message: AssistantMessage) -> None:
        self.error_kind = message.error
        if message.error or message.model == "<synthetic>":
            return
        self.model_spoke = True
        if message.usage:
            self.usage_by_message[message.message_id] = message.usage
        for block in message.content:
            # A line that comes twice must double neither the answer nor a call.
            if isinstance(block, TextBlock) and self._blocks[-1:] != [block.text]:
                self._blocks.append(block.text)
            if isinstance(block, ToolUseBlock) and block.id not in self.tool_calls:
                call = ToolCall(id=block.id, name=block.name, server=None, input=block.input)
                if mcp := re.fullmatch(r"mcp__(.+?)__(.+)", block.name):
                    call.server = mcp[1]
                    call.name = mcp[2]
                self.tool_calls[block.id] = call
                self.forget_text()

    def _take_user(self, message: UserMessage) -> None:
        content = message.content
        for block in [TextBlock(content)] if isinstance(content, str) else content:
            if isinstance(block, ToolResultBlock) and block.tool_use_id in self.tool_calls:
                self.tool_calls[block.tool_use_id].is_error = block.is_error is True
            # Anything else starts the answer anew: a tool's result, or a hook's feedback.
            if not (isinstance(block, TextBlock) and block.text.startswith(CONTINUE_REQUESTS)):
                self.forget_text()
