"""Works out what a turn spent from the CLI's running totals."""

from launch import version_in

# Each counter's name in `modelUsage` and in `usage`.
COUNTERS = {
    "input": ("inputTokens", "input_tokens"),
    "output": ("outputTokens", "output_tokens"),
    "cache_read": ("cacheReadInputTokens", "cache_read_input_tokens"),
    "cache_write": ("cacheCreationInputTokens", "cache_creation_input_tokens"),
    "reasoning": ("thinkingTokens", "thinking_tokens"),
}

# From this release on, a resumed session's totals go on from the earlier ones.
CARRIES_TOTALS = (2, 1, 277)


class Totals:
    """The totals of the last result."""

    def __init__(self):
        self.is_new_process = True
        self.restart()

    def restart(self):
        self.tokens = dict.fromkeys(COUNTERS, 0)
        self.cost = 0

    def note_release(self, version):
        if self.is_new_process and version_in(version) < CARRIES_TOTALS:
            self.restart()
        self.is_new_process = False


class Spent:
    def __init__(self, problems):
        self._problems = problems
        self._tokens = dict.fromkeys(COUNTERS, 0)
        self._costs = []
        self._usage_by_message = {}

    def note_message(self, message):
        self._usage_by_message[message.get("id")] = message.get("usage") or {}

    def note_result(self, result, totals):
        models = result.get("modelUsage")
        usages = list(models.values()) if isinstance(models, dict) else []
        cost = result.get("total_cost_usd")
        # A failure before the first request reports zeros, and not the totals.
        if not usages and cost == 0:
            self._costs.append(0)
            return
        tokens = {counter: self._sum(usages, names[0]) for counter, names in COUNTERS.items()}
        if any(tokens[counter] < totals.tokens[counter] for counter in COUNTERS):
            totals.restart()
        for counter in COUNTERS:
            self._tokens[counter] += tokens[counter] - totals.tokens[counter]
        totals.tokens = tokens
        if self._is_readable("total_cost_usd", cost):
            self._costs.append(cost - totals.cost)
            totals.cost = cost
        else:
            self._costs.append(None)

    def fields(self):
        usages = self._usage_by_message.values()
        if usages and not any(self._tokens.values()):
            # Older releases count nothing for a request that was cut off.
            tokens = {counter: self._sum(usages, names[1]) for counter, names in COUNTERS.items()}
            return {"tokens": tokens, "cost_usd": None}
        is_cost_known = self._costs and None not in self._costs
        return {"tokens": self._tokens, "cost_usd": sum(self._costs) if is_cost_known else None}

    def _sum(self, usages, name):
        counts = [usage.get(name, 0) for usage in usages]
        return sum(count for count in counts if self._is_readable(name, count))

    def _is_readable(self, name, value):
        if isinstance(value, int | float) and 0 <= value < float("inf"):
            return True
        self._problems.append(f"{name} is {value!r}")
        return False
