"""A fake `claude` for Python tests. The logic is in the `claude-cassette` program."""

from ._fake import Call, CassetteError, Fake, Signal, ToolCall, Turn
from ._script import Reply, Tool, reply, tool

__all__ = [
    "Call",
    "CassetteError",
    "Fake",
    "Reply",
    "Signal",
    "Tool",
    "ToolCall",
    "Turn",
    "reply",
    "tool",
]
