"""What a turn spent.

A result's `usage` leaves out subagents. Its `modelUsage` and `total_cost_usd` include them but are
running totals, so a turn spent what those grew by.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from claude_agent_sdk import ResultMessage
from contract import Reply
from preflight import is_older

# The first release whose totals go on from those of the session that it resumes.
FIRST_TO_CARRY_TOTALS = "2.1.277"

IN_MODEL_USAGE = {
    "input": "inputTokens",
    "cache_write": "cacheCreationInputTokens",
    "cache_read": "cacheReadInputTokens",
    "output": "outputTokens",
    "reasoning": "thinkingTokens",
}

IN_USAGE = {
    "input": "input_tokens",
    "cache_write": "cache_creation_input_tokens",
    "cache_read": "cache_read_input_tokens",
    "output": "output_tokens",
}


def is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < math.inf


class Ledger:
    """The running totals of a conversation's last result."""

    def __init__(self) -> None:
        self.tokens: Counter[str] = Counter()
        self.cost = 0.0
        self.is_new_process = True

    def note_version(self, version: str) -> None:
        if self.is_new_process and is_older(version, FIRST_TO_CARRY_TOTALS):
            self.restart()
        self.is_new_process = False

    def restart(self) -> None:
        self.tokens = Counter()
        self.cost = 0.0


class Spending:
    """The sum over the results of one turn."""

    def __init__(self) -> None:
        self.problems: list[str] = []
        self._tokens: Counter[str] = Counter()
        # One for each result. It is `None` where the cost was unreadable.
        self._costs: list[float | None] = []

    def add(self, result: ResultMessage, ledger: Ledger) -> None:
        # This only reports the counts in `usage` that are unreadable.
        self._sum([result.usage or {}], IN_USAGE)
        cost = result.total_cost_usd
        # A failure before the first request reports zeros, and leaves the totals as they were.
        if not result.model_usage and cost == 0:
            self._costs.append(0)
            return

        by_model = result.model_usage if isinstance(result.model_usage, dict) else {}
        totals = self._sum(by_model.values(), IN_MODEL_USAGE)
        if not ledger.tokens <= totals:
            ledger.restart()
        self._tokens += totals - ledger.tokens
        ledger.tokens = totals
        if cost is not None and is_amount(cost):
            self._costs.append(cost - ledger.cost)
            ledger.cost = cost
        else:
            self.problems.append(f"total_cost_usd is {cost!r}")
            self._costs.append(None)

    def report(self, reply: Reply, usage_by_message: dict[str | None, dict[str, Any]]) -> None:
        tokens = self._tokens
        if not tokens and usage_by_message:
            # Older releases count nothing for a request that was cut off.
            tokens = self._sum(usage_by_message.values(), IN_USAGE)
        elif self._costs and None not in self._costs:
            reply.cost_usd = sum(cost or 0 for cost in self._costs)
        reply.tokens = {counter: tokens[counter] for counter in IN_MODEL_USAGE}

    def _sum(self, usages: Iterable[object], names: dict[str, str]) -> Counter[str]:
        tokens: Counter[str] = Counter()
        for usage in usages:
            for counter, name in names.items():
                count: Any = usage.get(name, 0) if isinstance(usage, Mapping) else usage
                if is_amount(count):
                    tokens[counter] += count
                else:
                    self.problems.append(f"{name} is {count!r}")
        return tokens
