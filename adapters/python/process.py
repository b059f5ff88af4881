"""The CLI's process, as a transport for the SDK.

The SDK's own loses the turn at a broken line or a byte that is not UTF-8, and leaves children
running.
"""

import asyncio
import json
import os
import signal
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from claude_agent_sdk import CLIConnectionError, Transport

# How long the CLI gets to heed EOF, an interrupt or SIGTERM.
GRACE_SECONDS = 2

KEPT_STDERR = 4096

# The SDK refuses a result without these, though no verdict depends on them.
RESULT_DEFAULTS = {"duration_ms": 0, "duration_api_ms": 0, "num_turns": None, "session_id": ""}


class CliProcess(Transport, asyncio.SubprocessProtocol):
    def __init__(self, argv: list[str], env: dict[str, str]) -> None:
        # The end of stderr, where the CLI says why it refused to start.
        self.stderr = b""
        # The SDK drops a result that comes in place of the reply to `initialize`.
        self.result_errors: list[str] = []
        # What could not be read. The turn takes them away.
        self.problems: list[str] = []
        self._argv = argv
        self._env = env
        self._child: asyncio.SubprocessTransport | None = None
        self._unfinished_line = bytearray()
        self._events: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()
        self._is_gone = asyncio.Event()

    @property
    def has_failed(self) -> bool:
        return self._child is None or bool(self._child.get_returncode())

    async def stop(self) -> None:
        """Ends the CLI, and waits until it is gone."""
        if not self.is_ready():
            return
        self._signal_group(signal.SIGTERM)
        if not await self._ends_soon():
            self._signal_group(signal.SIGKILL)
            await self._is_gone.wait()

    # The SDK calls these.

    async def connect(self) -> None:
        # With a process group of its own, its children can be ended with it.
        try:
            self._child, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: self, *self._argv, env=self._env, start_new_session=True
            )
        except OSError as error:
            self.stderr = str(error).encode()
            raise CLIConnectionError(str(error)) from error

    def is_ready(self) -> bool:
        return self._child is not None and not self._is_gone.is_set()

    async def write(self, data: str) -> None:
        # A CLI that exits early breaks the pipe. Its stderr says more than EPIPE does.
        if stdin := self._open_stdin():
            stdin.write(data.encode())

    async def end_input(self) -> None:
        if stdin := self._open_stdin():
            stdin.close()

    async def read_messages(self) -> AsyncIterator[dict[str, Any]]:
        while event := await self._events.get():
            yield event
        # Only an error makes the SDK give up the requests that still wait for a reply.
        raise CLIConnectionError("the CLI has exited")

    async def close(self) -> None:
        """Lets the CLI save its session and exit, and waits until it is gone."""
        await self.end_input()
        if self.is_ready() and not await self._ends_soon():
            await self.stop()

    # asyncio calls these.

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr = (self.stderr + data)[-KEPT_STDERR:]
            return
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._unfinished_line += end
            self._end_line()
        self._unfinished_line += rest

    def process_exited(self) -> None:
        self._signal_group(signal.SIGKILL)
        # A descendant outside the group may still hold the pipes open.
        if self._child:
            asyncio.get_running_loop().call_later(GRACE_SECONDS, self._child.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._end_line()
        self._events.put_nowait(None)
        self._is_gone.set()
        if self._child:
            self._child.close()

    def _end_line(self) -> None:
        line = self._unfinished_line.decode(errors="replace").strip()
        self._unfinished_line.clear()
        if not line:
            return
        event = None
        with suppress(ValueError, RecursionError):
            event = json.loads(line)
        if not isinstance(event, dict) or "type" not in event:
            self.problems.append(f"a line that is no event: {line[:120]}")
        elif event["type"] == "result":
            self.result_errors = event.get("errors") or []
            self._events.put_nowait(RESULT_DEFAULTS | event)
        else:
            self._events.put_nowait(event)

    def _open_stdin(self) -> asyncio.WriteTransport | None:
        stdin = self._child.get_pipe_transport(0) if self._child else None
        if isinstance(stdin, asyncio.WriteTransport) and not stdin.is_closing():
            return stdin
        return None

    async def _ends_soon(self) -> bool:
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._is_gone.wait(), GRACE_SECONDS)
        return self._is_gone.is_set()

    def _signal_group(self, number: signal.Signals) -> None:
        if self._child:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.get_pid(), number)
