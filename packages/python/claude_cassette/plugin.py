"""The pytest plugin: the `fake_claude` fixture and the `claude_cassette` marker."""

from __future__ import annotations

import contextlib
import importlib.util
import io
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from ._claims import claim, claims_folder
from ._fake import Fake, Name, live_warning
from ._guard import Changes
from ._hooks import MESSAGES, PASSED, Hooks, Wrapper
from ._marker import Marker

_HOOKS = pytest.StashKey[Hooks]()
_OPTION = "--claude-record-mode"
_SHORT_OPTION = "--record-mode"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("claude-cassette").addoption(
        _OPTION,
        choices=("none", "once", "rewrite"),
        default="none",
        help="none: only replay (default). once: record missing cassettes. rewrite: record all.",
    )


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(parser: pytest.Parser, args: list[str]) -> Wrapper:
    """Takes `--record-mode` for our option, once it is clear that no other plugin has one."""
    yield
    positions = [at for at, word in enumerate(args) if word.split("=")[0] == _SHORT_OPTION]
    # Recording HTTP again must not also spend turns, even where that plugin is switched off.
    if not positions or any(map(importlib.util.find_spec, ("pytest_recording", "pytest_vcr"))):
        return
    _, unknown = parser.parse_known_and_unknown_args(args)
    for at in positions:
        if args[at] in unknown:
            args[at] = _OPTION + args[at].removeprefix(_SHORT_OPTION)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "claude_cassette(path=None, script=None, release=None, claude=None, **play_options): "
        "replay this test's own cassette as `claude`",
    )
    config.stash[_HOOKS] = Hooks(config)
    config.pluginmanager.register(config.stash[_HOOKS], "claude-cassette-hooks")


@pytest.fixture
def fake_claude(request: pytest.FixtureRequest) -> Iterator[Callable[..., Fake]]:
    """`fake_claude("hello")` or `fake_claude(replies=[…])` makes `claude` the fake in this test."""
    patch: pytest.MonkeyPatch = request.getfixturevalue("monkeypatch")
    fakes: list[Fake] = []

    def start(*cassettes: Name, **options: Any) -> Fake:
        fakes.append(Fake.playing(*cassettes, **options))
        _install(fakes[-1], patch)
        return fakes[-1]

    yield start
    _verify(request, fakes)


@pytest.fixture(autouse=True)
def claude_cassette(request: pytest.FixtureRequest) -> Iterator[Fake | None]:
    """The fake of a test that has the `claude_cassette` marker."""
    marker = Marker.of(request.node)
    if marker is None:
        yield None
        return
    patch: pytest.MonkeyPatch = request.getfixturevalue("monkeypatch")
    mode = request.config.getoption("claude_record_mode")
    if marker.plays_a_script:
        mode = "none"
    with contextlib.ExitStack() as stack:
        recorded_by = None
        records = mode == "rewrite" or (mode == "once" and not marker.path.exists())
        if records:
            held = claim(claims_folder(request), marker.path, request.node.nodeid)
            recorded_by = stack.enter_context(held)
        if records and recorded_by is None:
            fake = _start_recording(request, marker, patch)
        else:
            fake = _start_replay(request, marker)
        _install(fake, patch)
        if recorded_by is not None:
            _tell(request, f"{recorded_by} has just recorded {marker.path}, so this test plays it")
        yield fake
        _verify(request, [fake])


def _start_replay(request: pytest.FixtureRequest, marker: Marker) -> Fake:
    if "replies" in marker.play_options:
        return Fake.playing(**marker.play_options)
    if not marker.path.exists() and not marker.plays_a_script:
        # The command names this test alone, because another one might record live.
        test = request.config.cwd_relative_nodeid(request.node.nodeid)
        join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
        command = join(["pytest", f"{_OPTION}=once", str(test)])
        cost = "on your own login, which is billed" if marker.records_live else "from its script"
        pytest.fail(f"{marker.path} does not exist. To record it {cost}:\n  {command}", False)
    return Fake.playing(marker.path, **marker.play_options)


def _start_recording(
    request: pytest.FixtureRequest, marker: Marker, patch: pytest.MonkeyPatch
) -> Fake:
    guard = request.config.stash[_HOOKS].guard
    if not marker.records_live:
        with guard.own_credentials():
            return Fake.recording(marker.path, **marker.recording_options)
    if marker.has_scripted_cassette():
        pytest.fail(
            f"{marker.path} was recorded from a script, and the marker names none. "
            "Give it `script=...`, or delete the cassette to record on your own login.",
            pytrace=False,
        )
    _change_environment(guard.undoing(), patch)
    # pytest would capture the warning, so it goes to the terminal by another way.
    _tell(request, live_warning(marker.path))
    with contextlib.redirect_stderr(io.StringIO()):
        return Fake.recording(marker.path, **marker.recording_options)


def _install(fake: Fake, patch: pytest.MonkeyPatch) -> None:
    """Makes `fake` the `claude` of this process until the test ends."""
    _change_environment(fake.changes, patch)
    # The SDK prefers its bundled CLI to PATH.
    if importlib.util.find_spec("claude_agent_sdk"):
        finder = "_internal.transport.subprocess_cli.SubprocessCLITransport._find_cli"
        patch.setattr(f"claude_agent_sdk.{finder}", lambda _: str(fake.path))


def _change_environment(changes: Changes, patch: pytest.MonkeyPatch) -> None:
    for name, value in changes.items():
        if value is None:
            patch.delenv(name, raising=False)
        else:
            patch.setenv(name, value)


def _verify(request: pytest.FixtureRequest, fakes: list[Fake]) -> None:
    passed = request.node.stash.get(PASSED, False)
    problems = [problem for fake in fakes for problem in fake.close(passed=passed)]
    for fake in fakes:
        for note in fake.notes:
            _tell(request, note)
    # A test that failed or was skipped early has made no call, and that is no news.
    if problems and (passed or any(fake.was_used for fake in fakes)):
        pytest.fail("claude-cassette: " + "\n".join(problems), pytrace=False)


def _tell(request: pytest.FixtureRequest, message: str) -> None:
    request.node.stash.setdefault(MESSAGES, []).append(message)
