"""Gathers the events of one turn into its reply."""

import time

from outcome import Failure, failure_of_result
from totals import Spent


class Turn:
    def __init__(self, request, prompt, totals):
        self.prompt = prompt
        self.problems = []
        self.session_id = None
        self.outcome = None
        self.has_begun = False
        self.is_over = False
        self.last_progress = time.monotonic()
        self._request = request
        self._totals = totals
        self._spent = Spent(self.problems)
        self._verdict = None
        self._texts = []
        self._calls = {}
        self._denied = []
        self._tasks = set()
        self._rate_limit = None
        self._error_kind = None
        self.model_spoke = False
        self._is_compacting = False
        self._cli_retried = False

    def is_busy(self):
        is_tool_running = any(call["is_error"] is None for call in self._calls.values())
        return is_tool_running or self._is_compacting or bool(self._tasks)

    def may_be_repeated(self):
        return self._verdict["retry"] == "backoff" and not self._calls and not self._cli_retried

    def fail(self, failure):
        self._verdict = failure.reply()
        self.outcome = failure.outcome
        self.is_over = True
        if self._verdict["retry"] == "other_session_mode":
            self.session_id = None

    def reply(self):
        reply = self._verdict | self._spent.fields()
        reply["session_id"] = self.session_id
        reply["tool_calls"] = list(self._calls.values())
        reply["denied_tools"] = self._denied
        reply["problems"] = self.problems
        reply["rate_limit"] = self._rate_limit
        if self._rate_limit and self._rate_limit["status"] != "allowed":
            reply["resets_at"] = reply.get("resets_at") or self._rate_limit["resets_at"]
        return reply

    def take(self, event):
        kind = event["type"]
        is_main_thread = not event.get("parent_tool_use_id")
        if kind == "system":
            self._take_system(event)
        elif kind == "assistant" and is_main_thread:
            self._take_assistant(event)
        elif kind == "user" and is_main_thread:
            self._take_user(event["message"]["content"])
        elif kind == "result":
            self._take_result(event)
        elif kind == "rate_limit_event":
            self._take_rate_limit(event["rate_limit_info"])
        elif kind == "conversation_reset":
            self._totals.restart()
        if kind in ("assistant", "user", "stream_event", "tool_progress"):
            self.last_progress = time.monotonic()

    def _take_system(self, event):
        subtype = event["subtype"]
        if subtype == "init":
            self._take_init(event)
        elif subtype == "status":
            self._is_compacting = event.get("status") == "compacting"
        elif subtype == "api_retry":
            self._cli_retried = True
        elif subtype == "task_started" and event.get("task_type") == "local_agent":
            self._tasks.add(event["task_id"])
        elif subtype == "task_notification":
            self._tasks.discard(event["task_id"])
        else:
            return
        self.last_progress = time.monotonic()

    def _take_init(self, init):
        self.has_begun = True
        self.session_id = init["session_id"]
        self._totals.note_release(init.get("claude_code_version", ""))
        for prefix in self._request.get("require_tools", []):
            if not any(name.startswith(prefix) for name in init["tools"]):
                raise Failure("missing_tools", f"no tool {prefix}*: {init['mcp_servers']}")

    def _take_assistant(self, event):
        message = event["message"]
        self._error_kind = event.get("error")
        if message.get("model") == "<synthetic>":
            return
        self.model_spoke = True
        self._spent.note_message(message)
        for block in message["content"]:
            if block["type"] == "text" and block["text"] not in self._texts:
                self._texts.append(block["text"])
            elif block["type"] == "tool_use":
                self._calls.setdefault(block["id"], tool_call(block))

    def _take_user(self, content):
        # Only a request to go on with an answer keeps its first part.
        if "Output token limit hit" not in str(content):
            self._texts = []
        for block in content if isinstance(content, list) else []:
            if block.get("tool_use_id") in self._calls:
                self._calls[block["tool_use_id"]]["is_error"] = bool(block.get("is_error"))

    def _take_rate_limit(self, info):
        self._rate_limit = {
            "status": info["status"],
            "utilization": info.get("utilization"),
            "resets_at": info.get("resetsAt"),
        }

    def _take_result(self, result):
        self._spent.note_result(result, self._totals)
        is_from_task = (result.get("origin") or {}).get("kind") == "task-notification"
        # A task of an earlier turn brings a result that does not answer this prompt.
        if is_from_task and self._verdict is None:
            return
        self.session_id = result.get("session_id")
        self._denied += [each["tool_name"] for each in result.get("permission_denials") or []]
        failure = failure_of_result(result, self._error_kind, self._rate_limit)
        failure = failure or self._failure_behind_success(result)
        if failure:
            self.fail(failure)
            return
        text = result.get("result") or ""
        whole = "".join(self._texts)
        self._texts = []
        self.outcome = "completed"
        self._verdict = {"ok": True, "outcome": "completed", "retry": "never"}
        self._verdict["text"] = whole if whole.endswith(text) else text
        self._verdict["structured_output"] = result.get("structured_output")
        self.is_over = not self._tasks

    def _failure_behind_success(self, result):
        text = result.get("result") or ""
        if not self.model_spoke and (result.get("num_turns") == 0 or not text):
            if text.startswith("Unknown "):
                return Failure("invalid_request", text)
            if not str(self.prompt).startswith("/"):
                return Failure("blocked", text or "a hook blocked the prompt")
        if "json_schema" in self._request and result.get("structured_output") is None:
            return Failure("no_structured_output", "the model gave no structured output")
        return None


def tool_call(block):
    server = None
    name = block["name"]
    if name.startswith("mcp__"):
        _, server, name = name.split("__", 2)
    call = {"id": block["id"], "name": name, "server": server, "input": block["input"]}
    return call | {"is_error": None}
