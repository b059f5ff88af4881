// What is checked before a prompt is sent: the CLI's version, its login, and who would be billed.

import { execFile } from "node:child_process";
import type { AccountInfo } from "@anthropic-ai/claude-agent-sdk";
import { failure, type Reply, type Request } from "./contract.js";

/** The first release whose results have `api_error_status`. */
const MINIMUM_VERSION = "2.1.110";

/** Variables that make the CLI bill an API key or a cloud provider. */
const OTHER_PAYERS = /^(ANTHROPIC_(API_KEY|AUTH_TOKEN)|CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY))$/;

export function isOlder(version: string, other: string): boolean {
  return version.localeCompare(other, "en", { numeric: true }) < 0;
}

export function environment(request: Request): NodeJS.ProcessEnv {
  // Some releases refuse to start inside another session, which CLAUDECODE marks.
  const isLeftOut = (name: string) => name === "CLAUDECODE" || (request.subscription && OTHER_PAYERS.test(name));
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !isLeftOut(name)));
}

/** Returns the reply to every prompt if this CLI cannot be used. */
export async function preflight(request: Request): Promise<Reply | undefined> {
  const printed = await outputOf(request, ["--version"]);
  if (printed === undefined) return failure("timed_out", "`claude --version` gave no answer in time");
  const version = /\d+\.\d+\.\d+/.exec(printed)?.[0];
  if (version && isOlder(version, MINIMUM_VERSION) && !request.allow_old_cli) {
    return failure("unsupported_cli", `the CLI is ${version}, and ${MINIMUM_VERSION} or later is needed`);
  }
  const login = await outputOf(request, ["auth", "status", "--json"]);
  if (login === undefined) return failure("timed_out", "`claude auth status` gave no answer in time");
  if (/"loggedIn":\s*false/.test(login)) {
    return failure("auth", "the CLI is not logged in: run `claude auth login`");
  }
}

/** Returns a failure unless the account of a running CLI is a subscription and nothing else. */
export function checkSubscription(account: AccountInfo): Reply | undefined {
  const hasKey = (account.apiKeySource ?? "none") !== "none";
  const hasProvider = (account.apiProvider ?? "firstParty") !== "firstParty";
  const hasPlan = account.subscriptionType !== undefined || /OAUTH_TOKEN|claude\.ai/.test(account.tokenSource ?? "");
  if (hasKey || hasProvider || !hasPlan) {
    return failure("auth", "the CLI would not bill the subscription: check its login and settings");
  }
}

/**
 * Returns `undefined` if the CLI had to be killed. The exit code is ignored: `auth status` exits with 1 when
 * signed out, and the turn reports any other error.
 */
function outputOf(request: Request, args: string[]): Promise<string | undefined> {
  const options = { env: environment(request), timeout: request.timeout_ms, killSignal: "SIGKILL" as const };
  return new Promise((resolve) => {
    execFile(request.claude, args, options, (error, stdout) => resolve(error?.killed ? undefined : stdout)).stdin?.end();
  });
}
