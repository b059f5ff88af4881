// Runs the turns of one conversation, each within its deadlines.

import { Client } from "./client.js";
import { failure, type Outcome, type Reply, type Request, type Session } from "./contract.js";
import { checkSubscription } from "./preflight.js";
import { GRACE_MS } from "./process.js";
import { Ledger } from "./spending.js";
import { Turn } from "./turn.js";

export class Conversation {
  readonly #request: Request;
  readonly #ledger = new Ledger();
  #session: Session | undefined;
  #client: Client | undefined;

  constructor(request: Request) {
    this.#request = request;
    this.#session = request.session;
  }

  /** Answers the prompt at this position. A failure of the API is not retried: the reply's `retry` tells the caller. */
  async ask(position: number): Promise<Reply> {
    const wasRunning = this.#client !== undefined;
    let turn = await this.#attempt(position);
    // A CLI that was exiting after the last turn never read this prompt.
    if (wasRunning && !turn.hasBegun && !turn.wasStopped) turn = await this.#attempt(position);

    let reply = turn.reply();
    if (reply.retry === "other_session_mode" && this.#session) {
      await this.close();
      this.#session = sessionAfter(reply, this.#session.id);
      reply = (await this.#attempt(position)).reply();
    }
    if (reply.session_id) this.#session = { mode: "resume", id: reply.session_id };
    return reply;
  }

  async close(): Promise<void> {
    await this.#client?.close();
    this.#client = undefined;
  }

  async #attempt(position: number): Promise<Turn> {
    const request = this.#request;
    if (!this.#client) {
      this.#client = new Client(request, this.#session);
      this.#ledger.startProcess();
    }
    const client = this.#client;
    const process = await client.process;
    const turn = new Turn(request, request.prompts[position], this.#ledger);
    // Every deadline ends the process. Its output then ends, and so does the loop below.
    const stop = (reason: Reply) => {
      turn.stop(reason);
      void process.stop();
    };
    const deadlines = new Deadlines(request, turn, stop);
    if (position === 0) deadlines.planCancelAndInterrupt(client);

    const refusal = request.subscription ? await client.query.accountInfo().then(checkSubscription, () => {}) : undefined;
    if (refusal) stop(refusal);
    else client.send(request.prompts[position]);

    while (!turn.isDone) {
      const message = await client.next();
      if (!message) break;
      if (turn.take(message)) deadlines.noteProgress();
      if (turn.unmetNeed) stop(turn.unmetNeed);
      if (position === 0 && request.stop_reading && message.type === "assistant") {
        stop(failure("interrupted", "the consumer stopped reading"));
        break;
      }
    }
    deadlines.clear();

    if (!turn.isDone || turn.wasStopped) await this.close();
    turn.finish(process);
    return turn;
  }
}

function sessionAfter(mismatch: Reply, id: string): Session | undefined {
  if (mismatch.outcome === "session_in_use") return { mode: "resume", id };
  // `--resume` also takes a title, but `--session-id` takes only a UUID.
  if (/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i.test(id)) return { mode: "new", id };
}

class Deadlines {
  readonly #request: Request;
  readonly #stop: (reason: Reply) => void;
  readonly #timers: NodeJS.Timeout[] = [];
  readonly #idle: NodeJS.Timeout | undefined;

  constructor(request: Request, turn: Turn, stop: (reason: Reply) => void) {
    this.#request = request;
    this.#stop = stop;
    this.#stopAfter(request.timeout_ms, "timed_out", "the turn took too long");
    if (request.idle_timeout_ms === undefined) return;
    this.#idle = setInterval(() => {
      if (!turn.isBusy) stop(failure("timed_out", "the CLI made no progress"));
    }, request.idle_timeout_ms);
    this.#timers.push(this.#idle);
  }

  planCancelAndInterrupt(client: Client): void {
    const { cancel_after_ms, interrupt_after_ms } = this.#request;
    if (cancel_after_ms !== undefined) this.#stopAfter(cancel_after_ms, "interrupted", "the turn was cancelled");
    if (interrupt_after_ms === undefined) return;
    this.#timers.push(setTimeout(() => client.query.interrupt().catch(() => {}), interrupt_after_ms));
    // Some releases acknowledge an early interrupt, and then ignore it.
    this.#stopAfter(interrupt_after_ms + GRACE_MS, "interrupted", "the CLI did not heed the interrupt");
  }

  noteProgress(): void {
    this.#idle?.refresh();
  }

  clear(): void {
    this.#timers.forEach(clearTimeout);
  }

  #stopAfter(ms: number, outcome: Outcome, error: string): void {
    this.#timers.push(setTimeout(() => this.#stop(failure(outcome, error)), ms));
  }
}
