"""The hooks that check markers, guard modules and tell the user what is recorded."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from . import _marker
from ._guard import ModuleGuard

PASSED = pytest.StashKey[bool]()
"""Whether the test's own body passed."""

MESSAGES = pytest.StashKey[list[str]]()
"""Lines for the terminal. They travel in the test's next report, so that xdist shows them too."""

_OUTSIDE_A_FAKE = (
    "That was outside a test's fake, as in a fixture with a wider scope than a function. "
    "Give such code a fake of its own: `with claude_cassette.Fake.playing(...) as claude:`."
)

Wrapper = Generator[None, Any, None]


class Hooks:
    """The state of one session. The wrappers are of the older kind, which pytest 7 takes too."""

    def __init__(self, config: pytest.Config) -> None:
        self.guard = ModuleGuard()
        self._config = config
        self._guarded_modules: set[Path] = set()
        self._holds_guard = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector) -> Wrapper:
        outcome = yield
        made = None if outcome.excinfo else outcome.get_result()
        for node in made if isinstance(made, list) else [made]:
            if not isinstance(node, pytest.Item):
                continue
            if node.get_closest_marker(_marker.NAME) or _uses_the_fixture(node):
                self._guarded_modules.add(node.path)
            for mark in node.iter_markers(_marker.NAME):
                try:
                    _marker.check(mark)
                except ValueError as mistake:
                    raise collector.CollectError(f"{node.nodeid}: {mistake}") from None

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # A conftest.py may add the marker after the tests are made.
        marked = (item for item in session.items if item.get_closest_marker(_marker.NAME))
        self._guarded_modules.update(item.path for item in marked)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> Wrapper:
        if item.path in self._guarded_modules and not self._holds_guard:
            self.guard.hold()
            self._holds_guard = True
        yield
        if self._holds_guard and (nextitem is None or nextitem.path not in self._guarded_modules):
            self.guard.release()
            self._holds_guard = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        """Guards the teardown of a fixture that outlives its module. Finalizers run last first."""
        outlives_guard = self.guard.is_on and fixturedef.scope in ("package", "session")
        if outlives_guard:
            fixturedef.addfinalizer(self.guard.release)
        yield
        if outlives_guard:
            fixturedef.addfinalizer(self.guard.hold)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Wrapper:
        report = (yield).get_result()
        if blocked := self.guard.problems():
            report.outcome = "failed"
            report.longrepr = "\n".join([f"claude-cassette: {blocked[0]}", _OUTSIDE_A_FAKE])
            vars(report).pop("wasxfail", None)
        if report.when == "call":
            item.stash[PASSED] = report.passed
        if messages := item.stash.get(MESSAGES, []):
            report.claude_cassette_messages = messages
            del item.stash[MESSAGES]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal is None or hasattr(self._config, "workerinput"):
            return
        for message in getattr(report, "claude_cassette_messages", []):
            if terminal._tw.width_of_current_line:
                terminal.write("\n")
            terminal.line(f"claude-cassette: {message}")

    def pytest_unconfigure(self) -> None:
        self.guard.close()


def _uses_the_fixture(item: pytest.Item) -> bool:
    return "fake_claude" in getattr(item, "fixturenames", ())
