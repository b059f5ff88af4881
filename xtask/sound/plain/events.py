"""Finds the answer in the events of one turn. The black boxes in this folder share it."""

import json
import re

# Errors that no wait cures, whatever their status.
PERMANENT = r"hit your|limit reached|usage limits|credit|seat type|not available with|extra usage"

TEMPORARY = r"API Error.*(\b429\b|\b5\d\d\b|overloaded|connection|timed? ?out|stalled)"


class Failure(Exception):
    def __init__(self, reason, is_temporary=False):
        super().__init__(reason)
        self.is_temporary = is_temporary


def parse_lines(output, parse=json.loads):
    """Returns the events in `output`. Wrappers and debug logs print other lines among them."""
    events = []
    for line in output.split(b"\n"):
        try:
            value = parse(line.decode(errors="replace"))
        except ValueError:
            continue
        # `--output-format json` prints an array when the CLI is verbose.
        values = value if isinstance(value, list) else [value]
        events += [each for each in values if isinstance(each, dict)]
    return events


def answer_of(events, stderr):
    """Returns the whole answer, or raises `Failure`."""
    results = [event for event in events if event.get("type") == "result"]
    if not results:
        raise Failure(stderr.decode(errors="replace").strip() or "the CLI gave no result")
    result = results[-1]
    text = result.get("result") or ""
    if result.get("is_error") or result.get("subtype") != "success":
        reason = "\n".join(result.get("errors") or []) or text or str(result.get("subtype"))
        raise Failure(reason, is_temporary(result, reason, events))
    if result.get("stop_reason") == "refusal":
        raise Failure(f"the model refused: {text}")
    if result.get("terminal_reason", "completed") not in ("completed", "stop_hook_prevented"):
        raise Failure(f"the turn ended as {result['terminal_reason']}")
    if result.get("num_turns") == 0:
        raise Failure(text or "the model was never asked")

    # The result has only the last part of an answer that was continued.
    whole = "".join(last_text_blocks(events))
    answer = whole if whole.endswith(text) else text
    if not answer:
        raise Failure("the answer is empty")
    return answer


def is_temporary(result, reason, events):
    if re.search(PERMANENT, reason, re.IGNORECASE):
        return False
    # A second try would run the tools again.
    if any(block.get("type") == "tool_use" for event in events for block in blocks_of(event)):
        return False
    status = result.get("api_error_status")
    if isinstance(status, int):
        return status == 429 or status >= 500
    return bool(re.match(TEMPORARY, reason, re.IGNORECASE))


def last_text_blocks(events):
    """Returns what the main thread said after the last tool result or feedback."""
    texts = []
    for event in events:
        if event.get("parent_tool_use_id"):
            continue
        if event.get("type") == "user" and "Output token limit hit" not in str(event):
            texts = []
        if event.get("type") == "system" and event.get("subtype") == "init":
            texts = []
        if event.get("type") == "assistant":
            for block in blocks_of(event):
                if block.get("type") == "text" and block.get("text") not in texts:
                    texts.append(block.get("text") or "")
    return texts


def blocks_of(event):
    message = event.get("message")
    content = message.get("content") if isinstance(message, dict) else None
    if not isinstance(content, list):
        return []
    return [block for block in content if isinstance(block, dict)]
