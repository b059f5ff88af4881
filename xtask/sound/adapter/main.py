"""An adapter that speaks the CLI's protocol itself, and claims every feature."""

import json
import signal
import sys
import threading

from conversation import Conversation
from launch import preflight
from outcome import Failure


def converse(request, prompts, has_first_prompt=True):
    conversation = Conversation(request, has_first_prompt)
    try:
        return [conversation.ask(prompt) for prompt in prompts]
    finally:
        conversation.close()


def ask_side_by_side(request):
    slots = threading.Semaphore(request["concurrency"])
    replies = {}

    def ask(position, prompt):
        with slots:
            replies[position] = converse(request, [prompt], position == 0)[0]

    threads = [threading.Thread(target=ask, args=each) for each in enumerate(request["prompts"])]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return [replies[position] for position in sorted(replies)]


def answer(request):
    try:
        preflight(request)
    except Failure as failure:
        return [failure.reply()] * len(request["prompts"])
    if request.get("concurrency"):
        return ask_side_by_side(request)
    return converse(request, request["prompts"])


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    for reply in answer(json.load(sys.stdin)):
        print(json.dumps(reply))
