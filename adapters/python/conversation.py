"""Runs the turns of one conversation, each within its deadlines."""

import asyncio
import re
import time
from contextlib import suppress

from claude_agent_sdk import AssistantMessage, ClaudeSDKError
from client import Client
from contract import Reply, Request, Session, failure
from preflight import check_subscription
from process import GRACE_SECONDS
from spending import Ledger
from turn import Turn


class Conversation:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._session = request.session
        self._ledger = Ledger()
        self._client: Client | None = None

    async def ask(self, position: int) -> Reply:
        """A failure of the API is not retried: the reply's `retry` tells the caller."""
        was_running = self._client is not None
        turn = await self._attempt(position)
        # A CLI that was exiting after the last turn never read this prompt.
        if was_running and not turn.has_begun and turn.reason_to_stop is None:
            turn = await self._attempt(position)

        reply = turn.reply()
        if reply.retry == "other_session_mode" and self._session:
            await self.close()
            self._session = session_after(reply, self._session["id"])
            reply = (await self._attempt(position)).reply()
        if reply.session_id:
            self._session = Session(mode="resume", id=reply.session_id)
        return reply

    async def close(self) -> None:
        if self._client:
            await self._client.process.close()
            await self._client.sdk.disconnect()
            self._client = None

    async def _attempt(self, position: int) -> Turn:
        is_new = self._client is None
        if self._client is None:
            self._client = Client(self._request, self._session)
            self._ledger.is_new_process = True
        client = self._client
        turn = Turn(self._request, self._request.prompts[position], self._ledger)

        # Every deadline ends the process. Its output then ends, and so does `_follow`.
        deadlines = Deadlines(self._request, client, turn, is_first=position == 0)
        try:
            # The SDK raises this if the CLI exits before it has answered `initialize`.
            with suppress(ClaudeSDKError):
                if is_new:
                    await client.sdk.connect()
                await self._follow(client, turn, position == 0 and self._request.stop_reading)
        finally:
            deadlines.clear()

        if turn.reason_to_stop:
            await client.process.stop()
        if turn.reason_to_stop or not turn.is_done:
            await self.close()
        turn.finish(client.process)
        return turn

    async def _follow(self, client: Client, turn: Turn, stops_reading: bool) -> None:
        if self._request.subscription:
            info = await client.sdk.get_server_info() or {}
            if refusal := check_subscription(info.get("account", {})):
                turn.stop(refusal)
                return
        await client.send(turn.prompt)
        async for message in client.messages():
            turn.take(message)
            if stops_reading and isinstance(message, AssistantMessage):
                turn.stop(failure("interrupted", "the consumer stopped reading"))
            if turn.is_done or turn.reason_to_stop:
                return


def session_after(mismatch: Reply, session_id: str) -> Session | None:
    if mismatch.outcome == "session_in_use":
        return Session(mode="resume", id=session_id)
    # `--resume` also takes a title, but `--session-id` takes only a UUID.
    if re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", session_id, re.IGNORECASE):
        return Session(mode="new", id=session_id)
    return None


class Deadlines:
    def __init__(self, request: Request, client: Client, turn: Turn, is_first: bool) -> None:
        self._client = client
        self._turn = turn
        too_long = failure("timed_out", "the turn took too long")
        waits = [self._stop_after(request.timeout_ms / 1000, too_long)]
        if request.idle_timeout_ms is not None:
            waits.append(self._stop_when_idle(request.idle_timeout_ms / 1000))
        if is_first and request.cancel_after_ms is not None:
            cancelled = failure("interrupted", "the turn was cancelled")
            waits.append(self._stop_after(request.cancel_after_ms / 1000, cancelled))
        if is_first and request.interrupt_after_ms is not None:
            seconds = request.interrupt_after_ms / 1000
            waits.append(self._interrupt_after(seconds))
            # Some releases acknowledge an early interrupt, and then ignore it.
            unheeded = failure("interrupted", "the CLI did not heed the interrupt")
            waits.append(self._stop_after(seconds + GRACE_SECONDS, unheeded))
        self._tasks = [asyncio.create_task(wait) for wait in waits]

    def clear(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _stop_after(self, seconds: float, reason: Reply) -> None:
        await asyncio.sleep(seconds)
        self._turn.stop(reason)
        await self._client.process.stop()

    async def _stop_when_idle(self, seconds: float) -> None:
        while self._turn.is_busy or time.monotonic() < self._turn.last_progress + seconds:
            await asyncio.sleep(seconds / 10)
        await self._stop_after(0, failure("timed_out", "the CLI made no progress"))

    async def _interrupt_after(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        # The SDK raises a bare `Exception` if the CLI refuses. The deadline then ends the turn.
        with suppress(Exception):
            await self._client.sdk.interrupt()
