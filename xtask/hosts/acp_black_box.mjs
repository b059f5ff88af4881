// One prompt from stdin through the ACP adapter, for `conform --black-box`.
import { text } from "node:stream/consumers";
import { Client } from "./acp_client.mjs";

const prompt = await text(process.stdin);
const client = await Client.start({
  update({ sessionUpdate, content }) {
    if (sessionUpdate === "agent_message_chunk") {
      process.stdout.write(content.text ?? "");
    }
  },
});
try {
  const { sessionId } = await client.ask("session/new", { cwd: process.env.TMPDIR, mcpServers: [] });
  const { stopReason } = await client.prompt(sessionId, prompt);
  if (stopReason !== "end_turn") {
    throw new Error(stopReason);
  }
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
await client.stop();
