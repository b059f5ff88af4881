"""Saves the median time of each test in test_times.py, with its setup and teardown, in ms."""

import json
import os
import statistics
import time
from collections import defaultdict
from pathlib import Path

import claude_cassette._fake
import pytest

claude_cassette._fake._program = lambda: os.environ["TIMED_PROGRAM"]

times = defaultdict(list)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    started = time.perf_counter()
    result = yield
    times[item.callspec.params["name"]].append((time.perf_counter() - started) * 1000)
    return result


def pytest_sessionfinish():
    medians = [statistics.median(rounds) for rounds in times.values()]
    Path("times.json").write_text(json.dumps(medians))
