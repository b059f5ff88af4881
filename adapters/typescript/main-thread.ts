// What the main thread said and called. Subagents are no part of it.

import type { SDKAssistantMessage, SDKMessage, SDKUserMessage } from "@anthropic-ai/claude-agent-sdk";
import type { ToolCall } from "./contract.js";

/** How the CLI asks the model to go on with an answer that was cut off. */
const CONTINUE_REQUEST = /^(Output token limit hit|Your response above was cut off)/;

export class MainThread {
  readonly toolCalls: ToolCall[] = [];
  /** Each block of a message repeats its usage, so it is kept by the message's id. */
  readonly usageByMessage = new Map<string, object>();
  modelSpoke = false;
  /** The `error` of the CLI's own last message, if the model said nothing after it. */
  errorKind: string | undefined;
  /** The text blocks since the last tool call or feedback. */
  #blocks: string[] = [];

  get awaitsTool(): boolean {
    return this.toolCalls.some((call) => call.is_error === null);
  }

  take(message: Extract<SDKMessage, { type: "assistant" | "user" }>): void {
    if (message.type === "assistant") this.#takeAssistant(message);
    else this.#takeUser(message.message.content);
  }

  /** A result holds only the last part of a continued answer, and on older releases only the last block. */
  wholeAnswer(resultText: string): string {
    const joined = this.#blocks.join("");
    return joined.endsWith(resultText) ? joined : resultText;
  }

  forgetText(): void {
    this.#blocks = [];
  }

  #takeAssistant({ message, error, supersedes }: SDKAssistantMessage): void {
    this.errorKind = error;
    if (error || message.model === "<synthetic>") return;
    this.modelSpoke = true;
    if (message.usage) this.usageByMessage.set(message.id, message.usage);
    if (supersedes) this.forgetText();
    for (const block of message.content) {
      // A line that comes twice must double neither the answer nor a call.
      if (block.type === "text" && block.text !== this.#blocks.at(-1)) this.#blocks.push(block.text);
      if (block.type === "tool_use" && !this.#call(block.id)) {
        const mcp = /^mcp__(.+?)__(.+)$/.exec(block.name);
        const name = mcp?.[2] ?? block.name;
        this.toolCalls.push({ id: block.id, name, server: mcp?.[1] ?? null, input: block.input, is_error: null });
        this.forgetText();
      }
    }
  }

  #takeUser(content: SDKUserMessage["message"]["content"]): void {
    const blocks = typeof content === "string" ? [{ type: "text" as const, text: content }] : content;
    for (const block of blocks) {
      const call = block.type === "tool_result" ? this.#call(block.tool_use_id) : undefined;
      if (call) call.is_error = "is_error" in block && block.is_error === true;
      // Anything else starts the answer anew: a tool's result, or a hook that sent the draft back.
      if (block.type !== "text" || !CONTINUE_REQUEST.test(block.text)) this.forgetText();
    }
  }

  #call(id: string): ToolCall | undefined {
    return this.toolCalls.find((call) => call.id === id);
  }
}
