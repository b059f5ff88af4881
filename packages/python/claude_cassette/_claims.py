"""Lets only the first test of a session record a cassette that several tests name."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import pytest


def claims_folder(request: pytest.FixtureRequest) -> Path:
    """A folder that the workers of one xdist session share."""
    factory: pytest.TempPathFactory = request.getfixturevalue("tmp_path_factory")
    own = factory.getbasetemp()
    return own.parent if hasattr(request.config, "workerinput") else own


@contextlib.contextmanager
def claim(folder: Path, cassette: Path, test: str) -> Iterator[str | None]:
    """Yields the test that has recorded `cassette` already, or `None` if `test` is to record it.

    A test in another worker waits here until the recording has ended.
    """
    cassette = cassette.resolve()
    # Some file systems take names that differ only in case for one file.
    key = hashlib.sha256(str(cassette).casefold().encode(errors="replace")).hexdigest()
    path = folder / f"claude-cassette-{key}"
    with path.open("a+", encoding="utf-8", errors="backslashreplace") as claims:
        _lock(claims)
        recorder = _other_recorder(claims, cassette, test)
        if recorder is None:
            before = _identity(cassette)
            try:
                yield None
            finally:
                if _identity(cassette) != before:
                    print(_identity(cassette), test.replace("\n", " "), file=claims)
            return
    yield recorder


def _lock(file: TextIO) -> None:
    """Waits for the lock, which lasts until the file is closed."""
    if sys.platform == "win32":
        import msvcrt

        file.seek(0)
        while True:
            try:
                return msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
            except OSError as error:
                # Each call gives up after ten seconds, with EDEADLOCK, or under Wine with no code.
                if error.errno not in (errno.EDEADLOCK, 0):
                    raise
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX)


def _other_recorder(claims: TextIO, cassette: Path, test: str) -> str | None:
    claims.seek(0)
    for line in claims.read().split("\n")[:-1]:
        file, recorder = line.split(" ", 1)
        if file == _identity(cassette) and recorder != test:
            return recorder
    return None


def _identity(cassette: Path) -> str | None:
    """Changes when the file is replaced."""
    if not cassette.exists():
        return None
    status = cassette.stat()
    return f"{status.st_ino}-{status.st_mtime_ns}"
