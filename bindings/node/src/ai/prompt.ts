/** Finding the tool results in a prompt, and replacing them. */

import { attachment, type Form, type History, type ToolResult } from "../guard.js";
import type { Block, Output, Prompt, ResultPart } from "./types.js";

export function historyOf(prompt: Prompt): History {
  const history: History = { results: [], answered: 0 };
  for (const message of prompt) {
    if (message.role === "user") {
      history.opening ??= textOf(message.content);
    } else if (message.role === "assistant") {
      history.answered = history.results.length;
    } else if (message.role === "tool") {
      history.results.push(...message.content.filter(isResult).map(resultOf));
    }
  }
  return history;
}

/** The prompt with each result in its form. The forms are in the order of `historyOf`. */
export function guarded(prompt: Prompt, forms: Form[]): Prompt {
  const remaining = forms.values();
  return prompt.map((message) => {
    if (message.role !== "tool") {
      return message;
    }
    const content = message.content.map((part) => {
      if (!isResult(part)) {
        return part;
      }
      const form = remaining.next().value;
      return form ? { ...part, output: outputIn(form, part.output) } : part;
    });
    return { ...message, content };
  });
}

/** A call that was denied has no output of its tool. */
function isResult(part: { type: string; output?: Output }): part is ResultPart {
  return part.type === "tool-result" && part.output?.type !== "execution-denied";
}

function resultOf({ toolCallId, toolName, output }: ResultPart): ToolResult {
  const result = { callId: toolCallId, tool: toolName, failed: isError(output) };
  switch (output.type) {
    case "text":
    case "error-text":
      return { ...result, text: output.value };
    case "json":
    case "error-json":
      return { ...result, text: JSON.stringify(output.value ?? null), isJson: true };
    case "content":
      return { ...result, text: textOf(output.value), attachments: blocksOf(output).map(attachmentOf) };
    default:
      return { ...result, text: "" };
  }
}

function outputIn(form: (string | number)[], output: Output): Output {
  if (form.every((part) => typeof part === "string")) {
    const providerOptions = output.type === "content" ? undefined : output.providerOptions;
    return { type: isError(output) ? "error-text" : "text", value: form.join("\n"), providerOptions };
  }
  const blocks = blocksOf(output);
  const value = form.map((part): Block => (typeof part === "string" ? { type: "text", text: part } : blocks[part]));
  return { type: "content", value };
}

function isError(output: Output): boolean {
  return output.type === "error-text" || output.type === "error-json";
}

function textOf(parts: readonly { type: string; text?: string }[]): string {
  const texts = parts.filter((part) => part.type === "text");
  return texts.map((part) => part.text).join("\n");
}

/** The images and files of an output. */
function blocksOf(output: Output): Block[] {
  return output.type === "content" ? output.value.filter((block) => block.type !== "text") : [];
}

function attachmentOf(block: Block): object {
  if (block.type !== "file" || block.data.type !== "data") {
    return block;
  }
  const { data } = block.data;
  return attachment(block.mediaType, typeof data === "string" ? data : Buffer.from(data).toString("base64"));
}
