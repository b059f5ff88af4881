// An editor in front of the ACP adapter: one prompt with a Write that it permits, and then,
// after a restart of the adapter, the list of sessions and the history of this one.
import { Client } from "./acp_client.mjs";

const cwd = process.cwd();

function show(...words) {
  console.log(words.map((word) => JSON.stringify(word ?? null)).join(" "));
}

// What an editor would have on its screen. The order of a tool call's updates depends on the
// adapter's timing, so only their sum is shown.
class Screen {
  #texts = [];
  #calls = new Map();
  #usage;
  #setTitle;
  title = new Promise((resolve) => (this.#setTitle = resolve));

  permission({ toolCall, options }) {
    const kinds = options.map((option) => option.kind);
    show("permission", toolCall.title, kinds);
  }

  update(update) {
    const kind = update.sessionUpdate;
    if (kind.endsWith("_chunk")) {
      this.#texts.push([kind, update.content.text]);
    } else if (kind.startsWith("tool_call")) {
      this.#calls.set(update.toolCallId, { ...this.#calls.get(update.toolCallId), ...update });
    } else if (kind === "usage_update") {
      this.#usage = [update.used, update.size, update.cost];
    } else if (kind === "session_info_update" && update.title) {
      this.#setTitle(update.title);
    }
  }

  print() {
    for (const words of this.#texts) {
      show(...words);
    }
    for (const call of this.#calls.values()) {
      show("tool", call.title, call.kind, call.status, call.content, call.locations);
    }
    show("usage", this.#usage);
  }
}

async function prompt(client, sessionId, text) {
  const answer = await client.prompt(sessionId, text);
  show("prompt", answer.stopReason, answer.usage);
}

const firstScreen = new Screen();
const first = await Client.start(firstScreen);
const { sessionId, modes } = await first.ask("session/new", { cwd, mcpServers: [] });
show("mode", modes.currentModeId);
await first.ask("session/set_mode", { sessionId, modeId: "default" });
await prompt(first, sessionId, "Write a greeting to hello.txt.");
show("title", await firstScreen.title);
await first.stop();
firstScreen.print();

const secondScreen = new Screen();
const second = await Client.start(secondScreen);
const { sessions } = await second.ask("session/list", { cwd });
for (const session of sessions) {
  show("listed", session.sessionId === sessionId, session.title, session.cwd);
}
await second.ask("session/load", { sessionId, cwd, mcpServers: [] });
await prompt(second, sessionId, "What did you write?");
await second.stop();
secondScreen.print();
