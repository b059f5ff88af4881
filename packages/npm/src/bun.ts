// Bun gives a child the environment that Bun itself started with, unless the call names one. So a
// host would find the real `claude` and the user's key. Loading this module makes such calls follow
// `process.env` while a fake runs. Under Node it does nothing.

import { readFileSync } from "node:fs";
import { createRequire, syncBuiltinESMExports } from "node:module";
import { fileURLToPath } from "node:url";

type Environment = Record<string, string | undefined>;
type SpawnOptions = { env?: Environment };
type Spawn = (command: string[] | SpawnOptions, options?: SpawnOptions) => unknown;
type WorkerOptions = { preload?: string | string[] };
type WorkerClass = new (file: unknown, options?: WorkerOptions) => object;

/** The parts of the global `Bun` that are used here. */
interface Bun {
  version: string;
  main: string;
  semver: { order(a: string, b: string): number };
  spawn: Spawn;
  spawnSync: Spawn;
  which(command: string, options?: { PATH?: string }): string | null;
  $: { ShellPromise: { prototype: { env(variables?: Environment): unknown } } };
}

const THIS_FILE = fileURLToPath(import.meta.url);
const require = createRequire(import.meta.url);
const globals = globalThis as unknown as { Bun?: Bun; Worker: WorkerClass };

/** In earlier versions `Bun.$` looks for programs on the PATH of Bun's start, whatever it is given. */
const MINIMUM_VERSION = "1.4.0";

const FROM_BUN = String.raw`(\bfrom\s*["']bun["']|=\s*(globalThis\.)?Bun\b)`;
const SPAWNER = String.raw`\b(spawn|spawnSync|which)\b`;

/** The ways in which a module keeps one of the functions for later, so that a change does not reach it. */
const KEEPS_A_SPAWNER = [
  new RegExp(String.raw`${SPAWNER}[^{}]*\}\s*${FROM_BUN}`),
  new RegExp(String.raw`\bBun\??\.${SPAWNER}(?!\s*\()`),
  /\b(import|require)\s*\(\s*["']bun["']/,
  /(\*|\*\s*as\s+\w+|import\s+\w+)\s*from\s*["']bun["']/,
];

/** The files that may have run before this one. Without a preload, Bun does not tell which those are. */
let earlierFiles: string[] | undefined;

if (globals.Bun) followProcessEnv(globals.Bun);

/** Notes that the files which are not yet loaded come after this one. */
export function setPreloaded(): void {
  earlierFiles ??= loadedFiles();
}

export const isBun = globals.Bun !== undefined;

/** Rejects if a host in this process could still start the real `claude` by its name. */
export async function checkBun(): Promise<void> {
  const bun = globals.Bun;
  if (!bun) return;
  if (bun.semver.order(bun.version, MINIMUM_VERSION) < 0) {
    throw new Error(
      `claude-cassette: Bun ${bun.version} would start the real \`claude\` from the PATH that it began with. ` +
        `Use Bun ${MINIMUM_VERSION} or later.`,
    );
  }
  earlierFiles ??= [bun.main, ...loadedFiles()];
  const file = earlierFiles.find(keepsASpawner);
  if (file) throw needsPreload(`${file} keeps a function of Bun's that starts programs`);
  earlierFiles = [];
  // Bun 1.4 does not update a built-in module that has been imported.
  const imported = await import("node:worker_threads");
  if (imported.Worker !== require("node:worker_threads").Worker) {
    throw needsPreload("node:worker_threads has been imported");
  }
}

function loadedFiles(): string[] {
  return Object.keys(require.cache).filter((file) => file !== THIS_FILE);
}

function needsPreload(reason: string): Error {
  return new Error(
    `claude-cassette: ${reason}, so the real \`claude\` could be started. Put this in bunfig.toml, ` +
      `before any other preload:\n[test]\npreload = ["claude-cassette/preload"]`,
  );
}

function keepsASpawner(file: string): boolean {
  const source = sourceOf(file);
  return KEEPS_A_SPAWNER.some((pattern) => pattern.test(source));
}

function sourceOf(file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch {
    // A built-in or virtual module has no file.
    return "";
  }
}

function isFaking(): boolean {
  return process.env.CLAUDE_CASSETTE_BIN !== undefined;
}

function followProcessEnv(bun: Bun): void {
  bun.spawn = spawnWithEnvironment(bun.spawn);
  bun.spawnSync = spawnWithEnvironment(bun.spawnSync);

  const which = bun.which;
  bun.which = (command, options) => {
    if (!isFaking()) return which(command, options);
    return which(command, { ...options, PATH: options?.PATH ?? process.env.PATH });
  };

  // The shell follows `process.env`, but searches the PATH of Bun's start if `env` gives it none.
  const shell = bun.$.ShellPromise?.prototype;
  if (shell) {
    const setEnvironment = shell.env;
    shell.env = function (variables) {
      const lacksPath = variables && !Object.keys(variables).some((name) => name.toUpperCase() === "PATH");
      return setEnvironment.call(this, lacksPath && isFaking() ? { ...variables, PATH: process.env.PATH } : variables);
    };
  }

  // Each worker has a `Bun` of its own.
  globals.Worker = loadingThisModule(globals.Worker);
  const threads = require("node:worker_threads") as { Worker: WorkerClass };
  threads.Worker = loadingThisModule(threads.Worker);
  syncBuiltinESMExports();
}

function spawnWithEnvironment(spawn: Spawn): Spawn {
  const withEnvironment = (options?: SpawnOptions) => ({ ...options, env: options?.env ?? process.env });
  return (command, options) => {
    if (!isFaking()) return spawn(command, options);
    if (Array.isArray(command)) return spawn(command, withEnvironment(options));
    return spawn(withEnvironment(command));
  };
}

function loadingThisModule(Original: WorkerClass): WorkerClass {
  return class Worker extends Original {
    constructor(file: unknown, options?: WorkerOptions) {
      const preload = [THIS_FILE, options?.preload ?? []].flat();
      super(file, isFaking() ? { ...options, preload } : options);
    }
  };
}
