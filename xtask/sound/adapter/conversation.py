"""Runs turns on one CLI: the control protocol, the deadlines and the retries."""

import json
import queue
import threading
import time

import launch
from child import END, GRACE_SECONDS, Child
from outcome import Failure, failure_of_exit
from totals import Totals
from turn import Turn

RETRIES = 2
FIRST_PAUSE_SECONDS = 0.5
POLL_SECONDS = 0.05


class Conversation:
    def __init__(self, request, has_first_prompt):
        self._request = request
        self._session = request.get("session")
        self._totals = Totals()
        self._child = None
        self._is_first_prompt = has_first_prompt

    def ask(self, prompt):
        deadline = time.monotonic() + self._request["timeout_ms"] / 1000
        turn = self._run_in_either_mode(prompt, deadline)
        for retry in range(RETRIES):
            pause = FIRST_PAUSE_SECONDS * 2**retry
            if not turn.may_be_repeated() or time.monotonic() + pause > deadline:
                break
            time.sleep(pause)
            turn = self._run_in_either_mode(prompt, deadline)
        self._is_first_prompt = False
        return turn.reply()

    def close(self):
        if self._child:
            self._child.close()
            self._child = None

    def _run_in_either_mode(self, prompt, deadline):
        was_running = self._child is not None
        turn = self._run(prompt, deadline)
        # A CLI that was already exiting never read this prompt.
        if was_running and turn.outcome == "truncated" and not turn.has_begun:
            turn = self._run(prompt, deadline)
        if self._session and turn.outcome in ("session_not_found", "session_in_use"):
            self.close()
            mode = "resume" if turn.outcome == "session_in_use" else "new"
            self._session = {"mode": mode, "id": self._session["id"]}
            turn = self._run(prompt, deadline)
        if turn.session_id:
            self._session = {"mode": "resume", "id": turn.session_id}
        return turn

    def _run(self, prompt, deadline):
        turn = Turn(self._request, prompt, self._totals)
        if self._child:
            self._send_prompt(prompt)
        else:
            self._start()
        try:
            self._follow(turn, Timers(self._request, deadline, self._is_first_prompt))
        except Failure as failure:
            turn.fail(failure)
            self._child.stop()
            self._child = None
        return turn

    def _start(self):
        command = launch.command(self._request, self._session)
        self._child = Child(command, launch.environment(self._request))
        self._totals.is_new_process = True
        self._send_request("initialize")

    def _follow(self, turn, timers):
        while not turn.is_over:
            timers.check(turn)
            if timers.should_interrupt(turn):
                self._send_request("interrupt")
            try:
                line = self._child.lines.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            if line is END:
                raise failure_of_exit(self._child.stderr, turn.has_begun)
            if line.strip():
                self._take_line(line, turn)
            if self._is_first_prompt and self._request.get("stop_reading") and turn.model_spoke:
                raise Failure("interrupted", "the caller stopped reading")

    def _take_line(self, line, turn):
        try:
            event = json.loads(line)
            if event["type"] == "control_request":
                self._answer_request(event)
            elif event["type"] == "control_response":
                self._take_response(event["response"], turn)
            else:
                turn.take(event)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            turn.problems.append(f"cannot read {line[:80]!r}: {error!r}")

    def _take_response(self, response, turn):
        if response["request_id"] != "initialize":
            return
        if self._request.get("subscription"):
            launch.require_subscription(response.get("response", {}).get("account", {}))
        self._send_prompt(turn.prompt)

    def _answer_request(self, event):
        response = {"subtype": "success", "request_id": event["request_id"]}
        if event["request"]["subtype"] != "can_use_tool":
            response |= {"subtype": "error", "error": "this host does not support that"}
        elif self._request.get("permission") == "allow":
            response["response"] = {"behavior": "allow", "updatedInput": event["request"]["input"]}
        else:
            response["response"] = {"behavior": "deny", "message": "The user said no."}
        seconds = self._request.get("permission_delay_ms", 0) / 1000
        message = {"type": "control_response", "response": response}
        threading.Timer(seconds, self._child.send, [message]).start()

    def _send_request(self, subtype):
        request = {"subtype": subtype}
        self._child.send({"type": "control_request", "request_id": subtype, "request": request})

    def _send_prompt(self, prompt):
        content = prompt if isinstance(prompt, str) else [api_block(block) for block in prompt]
        self._child.send({"type": "user", "message": {"role": "user", "content": content}})


class Timers:
    def __init__(self, request, deadline, is_first_prompt):
        never = float("inf")
        self._deadline = deadline
        self._idle_seconds = request.get("idle_timeout_ms", never) / 1000
        self._cancel_at = never
        self._interrupt_at = never
        self._has_interrupted = False
        if is_first_prompt:
            self._cancel_at = time.monotonic() + request.get("cancel_after_ms", never) / 1000
            self._interrupt_at = time.monotonic() + request.get("interrupt_after_ms", never) / 1000

    def check(self, turn):
        now = time.monotonic()
        if now > self._deadline:
            raise Failure("timed_out", "the turn timed out")
        if now > turn.last_progress + self._idle_seconds and not turn.is_busy():
            raise Failure("timed_out", "the turn timed out without progress")
        if now > self._cancel_at:
            raise Failure("interrupted", "the turn was cancelled")
        # Some releases acknowledge an early interrupt, and go on.
        if now > self._interrupt_at + GRACE_SECONDS:
            raise Failure("interrupted", "the turn was interrupted")

    def should_interrupt(self, turn):
        if self._has_interrupted or not turn.has_begun:
            return False
        self._has_interrupted = time.monotonic() > self._interrupt_at
        return self._has_interrupted


def api_block(block):
    """The API refuses a text block that has other members."""
    if "text" in block:
        return {"type": "text", "text": block["text"]}
    return block
