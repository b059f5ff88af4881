// The CLI's process. The SDK's own leaves children running, and fails on some lines that are no events.

import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { PassThrough } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { SpawnedProcess, SpawnOptions } from "@anthropic-ai/claude-agent-sdk";

/** How long the CLI gets to heed EOF, an interrupt or SIGTERM. */
export const GRACE_MS = 2000;

const KEPT_STDERR = 4096;

/** A JSON string, or a number that JSON does not allow. */
const STRING_OR_BAD_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?Infinity|NaN/g;

export class CliProcess {
  /** The end of stderr, where the CLI says why it refused to start. */
  stderr = "";
  /** What could not be read. The turn takes them away. */
  readonly problems: string[] = [];
  /** What the SDK is given in place of the process. */
  readonly forSdk: SpawnedProcess;
  static readonly #running = new Set<CliProcess>();
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #events = new PassThrough();
  readonly #closed: Promise<void>;
  #unfinishedLine = "";

  constructor({ command, args, cwd, env }: SpawnOptions) {
    // With a process group of its own, its children can be ended with it.
    const child = spawn(command, args, { cwd, env, detached: true });
    this.#child = child;
    CliProcess.#running.add(this);
    // A CLI that exits early breaks the pipe. Its stderr says more than EPIPE does.
    child.stdin.on("error", () => {});
    child.on("error", (error) => (this.stderr += error.message));
    child.stdout.setEncoding("utf8").on("data", (text: string) => this.#read(text));
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.stderr = (this.stderr + text).slice(-KEPT_STDERR);
    });
    child.on("exit", () => this.#cleanUp());
    this.#closed = new Promise((resolve) => {
      child.on("close", () => {
        this.#passOn(this.#unfinishedLine);
        this.#events.end();
        CliProcess.#running.delete(this);
        resolve();
      });
    });
    this.forSdk = {
      stdin: child.stdin,
      stdout: this.#events,
      get killed() {
        return child.killed;
      },
      get exitCode() {
        return child.exitCode;
      },
      get signalCode() {
        return child.signalCode;
      },
      kill: child.kill.bind(child),
      on: child.on.bind(child),
      once: child.once.bind(child),
      off: child.off.bind(child),
    };
  }

  /** Ends every CLI. A signal to the host does not reach their process groups. */
  static async stopAll(): Promise<void> {
    while (CliProcess.#running.size > 0) await Promise.all([...CliProcess.#running].map((cli) => cli.stop()));
  }

  get hasFailed(): boolean {
    return (this.#child.exitCode ?? 0) !== 0;
  }

  /** Lets the CLI save its session and exit, and waits until it is gone. */
  async close(): Promise<void> {
    this.#child.stdin.end();
    if (!(await this.#endsSoon())) await this.stop();
  }

  /** Ends the CLI, and waits until it is gone. */
  async stop(): Promise<void> {
    this.#signalGroup("SIGTERM");
    if (!(await this.#endsSoon())) this.#signalGroup("SIGKILL");
    await this.#closed;
  }

  #endsSoon(): Promise<boolean> {
    return Promise.race([this.#closed.then(() => true), sleep(GRACE_MS, false, { ref: false })]);
  }

  #signalGroup(signal: NodeJS.Signals): void {
    if (this.#child.pid === undefined) return;
    try {
      process.kill(-this.#child.pid, signal);
    } catch {
      // The group is empty already.
    }
  }

  #cleanUp(): void {
    this.#signalGroup("SIGKILL");
    // A descendant outside the group may still hold the pipes open.
    const closePipes = () => {
      this.#child.stdout.destroy();
      this.#child.stderr.destroy();
    };
    setTimeout(closePipes, GRACE_MS).unref();
  }

  #read(text: string): void {
    const lines = text.split("\n");
    lines[0] = this.#unfinishedLine + lines[0];
    this.#unfinishedLine = lines.pop() ?? "";
    for (const line of lines) this.#passOn(line);
  }

  #passOn(line: string): void {
    if (line.trim() === "") return;
    const event = parseEvent(line) ?? parseEvent(withoutBadNumbers(line));
    if (event) {
      this.#events.write(JSON.stringify(event) + "\n");
    } else {
      this.problems.push(`a line that is no event: ${line.slice(0, 120)}`);
    }
  }
}

function parseEvent(line: string): object | undefined {
  try {
    const event = JSON.parse(line);
    return typeof event?.type === "string" ? event : undefined;
  } catch {
    return undefined;
  }
}

function withoutBadNumbers(line: string): string {
  return line.replace(STRING_OR_BAD_NUMBER, (found) => (found.startsWith('"') ? found : "null"));
}
