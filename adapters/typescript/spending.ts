// What a turn spent. A result's `usage` leaves out subagents. Its `modelUsage` and `total_cost_usd`
// include them but are running totals, so a turn spent what those grew by.

import type { SDKResultMessage } from "@anthropic-ai/claude-agent-sdk";
import type { Reply, Tokens } from "./contract.js";
import { isOlder } from "./preflight.js";

/** The first release whose totals go on from those of the session that it resumes. */
const FIRST_TO_CARRY_TOTALS = "2.1.277";

type Names = Record<keyof Tokens, string>;

const IN_MODEL_USAGE: Names = {
  input: "inputTokens",
  cache_write: "cacheCreationInputTokens",
  cache_read: "cacheReadInputTokens",
  output: "outputTokens",
  reasoning: "thinkingTokens",
};

const IN_USAGE: Names = {
  input: "input_tokens",
  cache_write: "cache_creation_input_tokens",
  cache_read: "cache_read_input_tokens",
  output: "output_tokens",
  reasoning: "thinking_tokens",
};

const COUNTERS = Object.keys(IN_USAGE) as (keyof Tokens)[];

function noTokens(): Tokens {
  return { input: 0, cache_write: 0, cache_read: 0, output: 0, reasoning: 0 };
}

function isAmount(value: unknown): value is number {
  return typeof value === "number" && Number.isFinite(value) && value >= 0;
}

/** The running totals of a conversation's last result. */
export class Ledger {
  tokens = noTokens();
  cost = 0;
  #isNewProcess = true;

  startProcess(): void {
    this.#isNewProcess = true;
  }

  noteVersion(version: string | undefined): void {
    if (this.#isNewProcess && isOlder(version ?? "0", FIRST_TO_CARRY_TOTALS)) this.restart();
    this.#isNewProcess = false;
  }

  restart(): void {
    this.tokens = noTokens();
    this.cost = 0;
  }
}

/** The sum over the results of one turn. */
export class Spending {
  readonly problems: string[] = [];
  readonly #tokens = noTokens();
  /** It is null once a cost was unreadable, and undefined before the first result. */
  #cost: number | null | undefined;

  add(result: SDKResultMessage, ledger: Ledger): void {
    // This only reports the counts in `usage` that are unreadable.
    this.#sum([result.usage ?? {}], IN_USAGE);
    const models = Object.values(result.modelUsage ?? {});
    const cost = result.total_cost_usd;
    if (this.#cost === undefined) this.#cost = 0;
    // A failure before the first request reports zeros, and leaves the totals as they were.
    if (models.length === 0 && cost === 0) return;

    const totals = this.#sum(models, IN_MODEL_USAGE);
    if (COUNTERS.some((counter) => totals[counter] < ledger.tokens[counter])) ledger.restart();
    for (const counter of COUNTERS) this.#tokens[counter] += totals[counter] - ledger.tokens[counter];
    ledger.tokens = totals;
    if (!isAmount(cost)) {
      this.problems.push(`total_cost_usd is ${JSON.stringify(cost)}`);
      this.#cost = null;
      return;
    }
    if (this.#cost !== null) this.#cost += cost - ledger.cost;
    ledger.cost = cost;
  }

  /** Falls back on the turn's messages: older releases count nothing for a request that was cut off. */
  report(usageByMessage: Map<string, object>): Pick<Reply, "tokens" | "cost_usd"> {
    const isCounted = COUNTERS.some((counter) => this.#tokens[counter] > 0);
    if (isCounted || usageByMessage.size === 0) return { tokens: this.#tokens, cost_usd: this.#cost ?? null };
    return { tokens: this.#sum([...usageByMessage.values()], IN_USAGE), cost_usd: null };
  }

  #sum(usages: object[], names: Names): Tokens {
    const tokens = noTokens();
    for (const usage of usages) {
      for (const counter of COUNTERS) {
        const count: unknown = Reflect.get(Object(usage), names[counter]) ?? 0;
        if (isAmount(count)) tokens[counter] += count;
        else this.problems.push(`${names[counter]} is ${JSON.stringify(count)}`);
      }
    }
    return tokens;
  }
}
