"""One CLI process. A thread serves each of its pipes, so that none can block another."""

import json
import os
import queue
import signal
import subprocess
import threading
from contextlib import suppress

GRACE_SECONDS = 1

# Comes out of `Child.lines` after the last line.
END = object()


class Child:
    def __init__(self, command, env):
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True
        )
        self.lines = queue.SimpleQueue()
        self.stderr = ""
        self._unsent = queue.SimpleQueue()
        in_background(self._write_stdin)
        self._stdout_reader = in_background(self._read_stdout)
        self._stderr_reader = in_background(self._read_stderr)
        self._watcher = in_background(self._watch)

    def send(self, message):
        self._unsent.put(json.dumps(message).encode() + b"\n")

    def close(self):
        """Lets the CLI save its session and exit."""
        self._unsent.put(None)
        self._watcher.join(GRACE_SECONDS)
        self.stop()

    def stop(self):
        if self._watcher.is_alive():
            self._signal(signal.SIGTERM)
            self._watcher.join(GRACE_SECONDS)
        if self._watcher.is_alive():
            self._signal(signal.SIGKILL)
            self._watcher.join()

    def _write_stdin(self):
        with suppress(BrokenPipeError), self._process.stdin as stdin:
            while data := self._unsent.get():
                stdin.write(data)
                stdin.flush()

    def _read_stdout(self):
        for line in self._process.stdout:
            self.lines.put(line.decode(errors="replace"))

    def _read_stderr(self):
        for line in self._process.stderr:
            self.stderr = (self.stderr + line.decode(errors="replace"))[-4000:]

    def _watch(self):
        self._process.wait()
        # What the CLI started may still run, and hold its pipes open.
        self._signal(signal.SIGKILL)
        self._stdout_reader.join(GRACE_SECONDS)
        self._stderr_reader.join(GRACE_SECONDS)
        self.lines.put(END)

    def _signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)


def in_background(job):
    thread = threading.Thread(target=job, daemon=True)
    thread.start()
    return thread
