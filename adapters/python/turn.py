"""Follows the messages of one turn, and makes its reply."""

import time
from dataclasses import replace
from typing import Any

from claude_agent_sdk import (
    AssistantMessage,
    ConversationResetMessage,
    Message,
    RateLimitEvent,
    ResultMessage,
    SystemMessage,
    UserMessage,
)
from contract import Prompt, RateLimit, Reply, Request, failure
from judge import Context, judge_exit, judge_result
from main_thread import MainThread
from process import CliProcess
from spending import Ledger, Spending

# Background work that brings a further result. A background shell may run for good.
AWAITED_TASKS = ("local_agent", "local_workflow")


class Turn:
    def __init__(self, request: Request, prompt: Prompt, ledger: Ledger) -> None:
        self.prompt = prompt
        self.has_begun = False
        self.is_done = False
        self.reason_to_stop: Reply | None = None
        self.last_progress = time.monotonic()
        self._request = request
        self._ledger = ledger
        self._thread = MainThread()
        self._spending = Spending()
        self._open_tasks: set[str] = set()
        self._is_compacting = False
        self._denied_tools: list[str] = []
        self._problems: list[str] = []
        self._session_id: str | None = None
        self._rate_limit: RateLimit | None = None
        self._verdict: Reply | None = None

    @property
    def is_busy(self) -> bool:
        """Whether silence is to be expected."""
        return self._thread.awaits_tool or bool(self._open_tasks) or self._is_compacting

    def stop(self, reason: Reply) -> None:
        self.reason_to_stop = self.reason_to_stop or reason

    def take(self, message: Message) -> None:
        try:
            is_progress = self._read(message)
        except (TypeError, KeyError, AttributeError) as error:
            # The SDK does not check the fields of a message against their types.
            self._problems.append(f"an unreadable {type(message).__name__}: {error!r}")
            return
        if is_progress:
            self.has_begun = True
            self.last_progress = time.monotonic()

    def finish(self, process: CliProcess) -> None:
        """Takes what only the process knows, after the last message."""
        self._problems += process.problems
        process.problems.clear()
        if not self.is_done:
            self._verdict = judge_exit(process, self.has_begun)

    def reply(self) -> Reply:
        verdict = self.reason_to_stop or self._verdict or failure("failed", "the turn is not over")
        reply = replace(
            verdict,
            rate_limit=self._rate_limit,
            tool_calls=list(self._thread.tool_calls.values()),
            denied_tools=self._denied_tools,
        )
        self._spending.report(reply, self._thread.usage_by_message)
        reply.problems = self._problems + self._spending.problems
        if self._rate_limit and self._rate_limit.status != "allowed":
            reply.resets_at = reply.resets_at or self._rate_limit.resets_at
        # The id in the result of a failed resume names no session.
        if reply.retry != "other_session_mode":
            reply.session_id = self._session_id
        return reply

    def _read(self, message: Message) -> bool:
        """Returns whether the message shows progress."""
        match message:
            case AssistantMessage() | UserMessage():
                self._is_compacting = False
                if not message.parent_tool_use_id:
                    self._thread.take(message)
            case SystemMessage():
                return self._read_system(message.subtype, message.data)
            case ResultMessage():
                self._read_result(message)
            case ConversationResetMessage():
                self._ledger.restart()
            case RateLimitEvent(rate_limit_info=info):
                self._rate_limit = RateLimit(
                    status=info.status,
                    window=info.rate_limit_type,
                    utilization=info.utilization,
                    resets_at=info.resets_at,
                    using_overage=info.raw.get("isUsingOverage", False),
                )
                return False
        return True

    def _read_system(self, subtype: str, data: dict[str, Any]) -> bool:
        match subtype:
            case "init":
                self._session_id = data["session_id"]
                self._ledger.note_version(data.get("claude_code_version", "0"))
                self._check_tools(data)
            case "status":
                self._is_compacting = data.get("status") == "compacting"
            case "task_started":
                if data.get("task_type") in AWAITED_TASKS:
                    self._open_tasks.add(data["task_id"])
            case "task_notification":
                self._open_tasks.discard(data["task_id"])
            case _:
                return subtype in ("api_retry", "task_progress", "thinking_tokens")
        return True

    def _check_tools(self, init: dict[str, Any]) -> None:
        for prefix in self._request.require_tools:
            if not any(tool.startswith(prefix) for tool in init["tools"]):
                servers = [f"{each['name']} is {each['status']}" for each in init["mcp_servers"]]
                error = f"the CLI has no tool {prefix}* ({', '.join(servers)})"
                self.stop(failure("missing_tools", error))

    def _read_result(self, result: ResultMessage) -> None:
        self._spending.add(result, self._ledger)
        # A task of an earlier turn can bring a result that answers no prompt.
        is_from_task = result.origin is not None and result.origin["kind"] == "task-notification"
        if is_from_task and self._verdict is None:
            return

        context = Context(
            thread=self._thread,
            rate_limit=self._rate_limit,
            is_command=isinstance(self.prompt, str) and self.prompt.startswith("/"),
            needs_structured_output=self._request.json_schema is not None,
        )
        self._verdict = judge_result(result, context)
        self.is_done = not self._verdict.ok or not self._open_tasks
        self._thread.forget_text()
        self._session_id = result.session_id
        self._denied_tools += [denial["tool_name"] for denial in result.permission_denials or []]
