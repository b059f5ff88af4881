"""The pytest plugin: the `fake_claude` fixture and the `claude_cassette` marker."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pytest

from ._fake import Fake

_PASSED = pytest.StashKey[bool]()
_RECORDING_OPTIONS = ("script", "release", "claude")


def pytest_addoption(parser: pytest.Parser) -> None:
    # Where pytest-recording owns the short name, recording HTTP again must not also spend turns.
    taken = any(importlib.util.find_spec(name) for name in ("pytest_recording", "pytest_vcr"))
    parser.getgroup("claude-cassette").addoption(
        "--claude-record-mode",
        *([] if taken else ["--record-mode"]),
        choices=("none", "once", "rewrite"),
        default="none",
        help="none: only replay (default). once: record missing cassettes. rewrite: record all.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "claude_cassette(path=None, script=None, release=None, claude=None, **play_options): "
        "replay this test's own cassette as `claude`",
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.when == "call":
        item.stash[_PASSED] = report.passed
    return report


@pytest.fixture
def _claude_stage(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Callable[[Fake], Fake]]:
    """Makes a fake the `claude` of this process, and verifies it at teardown."""
    fakes: list[Fake] = []

    def install(fake: Fake) -> Fake:
        fakes.append(fake)
        for name, value in fake.changes.items():
            if value is None:
                monkeypatch.delenv(name, raising=False)
            else:
                monkeypatch.setenv(name, value)
        # The SDK prefers its bundled CLI to PATH.
        if importlib.util.find_spec("claude_agent_sdk"):
            finder = "_internal.transport.subprocess_cli.SubprocessCLITransport._find_cli"
            monkeypatch.setattr(f"claude_agent_sdk.{finder}", lambda _: str(fake.path))
        return fake

    yield install
    passed = request.node.stash.get(_PASSED, False)
    problems = [problem for fake in fakes for problem in fake.close(passed=passed)]
    # A test that failed or was skipped early has made no call, and that is no news.
    if problems and (passed or any(fake.calls for fake in fakes)):
        pytest.fail("claude-cassette: " + "\n".join(problems), pytrace=False)


@pytest.fixture
def fake_claude(_claude_stage: Callable[[Fake], Fake]) -> Callable[..., Fake]:
    """`fake_claude("api/overloaded", "hello", say="…")` makes `claude` the fake for this test."""
    return lambda *cassettes, **options: _claude_stage(Fake.playing(*cassettes, **options))


@pytest.fixture(autouse=True)
def claude_cassette(request: pytest.FixtureRequest) -> Fake | None:
    """The fake of a test that has the `claude_cassette` marker."""
    marker = request.node.get_closest_marker("claude_cassette")
    if marker is None:
        return None
    options: dict[str, Any] = dict(marker.kwargs)
    folder: Path = request.path.parent
    named = marker.args[0] if marker.args else options.pop("path", None)
    test = quote(request.node.nodeid.split("::", 1)[1].replace("::", "."), safe="[] ")
    path = folder / (named or f"cassettes/{request.path.stem}/{test}.jsonl")
    source = {name: options.pop(name, None) for name in _RECORDING_OPTIONS}
    source["script"] = source["script"] and folder / source["script"]

    mode = request.config.getoption("claude_record_mode")
    install: Callable[[Fake], Fake] = request.getfixturevalue("_claude_stage")
    if mode == "rewrite" or (mode == "once" and not path.exists()):
        return install(Fake.recording(path, **source))
    if not path.exists():
        pytest.fail(f"{path} does not exist: record it with --claude-record-mode=once", False)
    return install(Fake.playing(path, **options))
