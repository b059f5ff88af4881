"""The spending guard for all that runs in a module which uses the plugin, fixtures included."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping

from ._fake import Fake

Changes = Mapping[str, str | None]

_HOME_VARIABLES = ("HOME", "USERPROFILE")


class ModuleGuard:
    """One guard for the session, as a server that a session's fixture starts outlives a module."""

    def __init__(self) -> None:
        self._guard: Fake | None = None
        self._holders = 0
        self._replaced: Changes = {}

    @property
    def is_on(self) -> bool:
        return self._holders > 0

    def hold(self) -> None:
        """Puts this process behind the guard until a matching `release`."""
        if self._guard is None:
            self._guard = Fake(["guard"])
        if not self.is_on:
            self._replaced = {name: os.environ.get(name) for name in self._guard.changes}
            apply(self._guard.changes)
        self._holders += 1

    def release(self) -> None:
        self._holders -= 1
        if not self.is_on:
            apply(self._undoing())

    def undoing(self) -> Changes:
        """What takes this process out from behind the guard, for a live recording."""
        return self._undoing() if self.is_on else {}

    @contextlib.contextmanager
    def own_credentials(self) -> Iterator[None]:
        """The user's credentials, for a recorder to learn what to redact. HOME stays guarded."""
        undoing = self.undoing()
        changes = {name: undoing[name] for name in undoing if name not in _HOME_VARIABLES}
        guarded = {name: os.environ.get(name) for name in changes}
        apply(changes)
        try:
            yield
        finally:
            apply(guarded)

    def problems(self) -> list[str]:
        """The request that was blocked since the last call, if there was one."""
        return self._guard.problems() if self._guard else []

    def close(self) -> None:
        if self._guard is not None:
            apply(self.undoing())
            self._guard.close()

    def _undoing(self) -> Changes:
        # A variable that a fixture has set since then is the fixture's.
        changes = self._guard.changes if self._guard else {}
        return {
            name: value
            for name, value in self._replaced.items()
            if os.environ.get(name) == changes[name]
        }


def apply(changes: Changes) -> None:
    """Changes this process's environment. A variable that is `None` goes."""
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
