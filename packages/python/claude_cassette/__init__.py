"""A fake `claude` for Python tests. The logic is in the `claude-cassette` program."""

from ._fake import Call, CassetteError, Fake, Signal, Turn

__all__ = ["Call", "CassetteError", "Fake", "Signal", "Turn"]
