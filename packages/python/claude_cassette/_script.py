"""Scripts that are written in the test. `docs/scripts.md` explains each key."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Block = Mapping[str, Any]
Login = Literal["api-key", "subscription", "none"]
Scalar = str | int | float | bool


@dataclass(frozen=True)
class Tool:
    """A tool call of the model. `tool` makes one."""

    name: str
    input: Mapping[str, Any]
    result: str | Sequence[Block] | None = None
    is_error: bool = False


@dataclass(frozen=True)
class Reply:
    """One message of the model, or one error of the API. `reply` makes one."""

    keys: Mapping[str, Any]


def tool(
    name: str,
    input: Mapping[str, Any] | None = None,
    /,
    *,
    result: str | Sequence[Block] | None = None,
    is_error: bool = False,
    **arguments: Any,
) -> Tool:
    """A call of the tool `name`, with its input as keywords or as a mapping.

    The tool really runs, unless `result` stands in for it.
    """
    return Tool(name, {**(input or {}), **arguments}, result, is_error)


def reply(
    *content: str | Tool,
    when: str | None = None,
    when_regex: str | None = None,
    times: int | None = None,
    thinking: str | None = None,
    blocks: Sequence[Block] | None = None,
    stop_reason: str | None = None,
    usage: Mapping[str, Any] | None = None,
    status: int | None = None,
    error: str | None = None,
    error_type: str | None = None,
    headers: Mapping[str, Scalar] | None = None,
    delay_ms: int | None = None,
    delta_delay_ms: int | None = None,
    cut_after: int | None = None,
) -> Reply:
    """A reply with these texts and tool calls, in this order."""
    if content and blocks is not None:
        raise TypeError("`blocks` is the whole content: move the texts and tool calls into it")
    if blocks is None:
        blocks = [_block(part) for part in content]
    if thinking is not None:
        blocks = [{"type": "thinking", "thinking": thinking}, *blocks]
    keys = {
        "when": when,
        "when_regex": when_regex,
        "times": times,
        "blocks": blocks,
        "stop_reason": stop_reason,
        "usage": usage,
        "status": status,
        "error": error,
        "error_type": error_type,
        "headers": headers,
        "delay_ms": delay_ms,
        "delta_delay_ms": delta_delay_ms,
        "cut_after": cut_after,
    }
    return Reply({key: value for key, value in keys.items() if value is not None})


def script_line(
    replies: Sequence[str | Tool | Reply], login: Login | None, env: Mapping[str, Scalar] | None
) -> str:
    """The script as the line of JSON that `claude-cassette fixture` reads."""
    if isinstance(replies, (str, Tool, Reply)):
        raise TypeError("`replies` is a list: put the one reply in brackets")
    whole = [each if isinstance(each, Reply) else reply(each) for each in replies]
    script: dict[str, object] = {"reply": [each.keys for each in whole], "env": env or {}}
    if login is not None:
        script["login"] = login
    return json.dumps(script, default=_plain, allow_nan=False) + "\n"


def _block(part: object) -> Block:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, Tool):
        return {"type": "tool_use", **vars(part)}
    raise TypeError(f"{part!r} is neither a text nor a `tool(...)`")


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a script cannot hold {value!r}, which is not JSON")
