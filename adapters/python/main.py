"""An adapter for `claude-agent-sdk` that claims every feature."""

import asyncio
import gc
import json
import signal
import sys
from dataclasses import asdict, fields

from contract import Reply, Request, failure
from conversation import Conversation
from preflight import preflight


async def converse(request: Request, positions: range, slots: asyncio.Semaphore) -> list[Reply]:
    # The slot is freed only when the process is gone.
    async with slots:
        conversation = Conversation(request)
        try:
            return [await conversation.ask(position) for position in positions]
        finally:
            await conversation.close()


async def answer(request: Request) -> list[Reply]:
    count = len(request.prompts)
    if refusal := await preflight(request):
        return [refusal] * count

    conversations = [range(count)]
    if request.concurrency is not None:
        conversations = [range(position, position + 1) for position in range(count)]
    slots = asyncio.Semaphore(request.concurrency or 1)
    running = [converse(request, positions, slots) for positions in conversations]
    return [reply for replies in await asyncio.gather(*running) for reply in replies]


async def answer_until_signal(request: Request) -> list[Reply]:
    answering = asyncio.create_task(answer(request))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, answering.cancel)
    try:
        return await answering
    except asyncio.CancelledError:
        # Each conversation has closed its CLI on the way out.
        return [failure("interrupted", "the host got a signal")] * len(request.prompts)


def main() -> None:
    # Without this, collecting the SDK's classes at exit takes a third of a short run.
    gc.freeze()
    members = json.load(sys.stdin)
    known = {field.name for field in fields(Request)}
    request = Request(**{name: value for name, value in members.items() if name in known})
    for reply in asyncio.run(answer_until_signal(request)):
        print(json.dumps(asdict(reply)))


if __name__ == "__main__":
    main()
