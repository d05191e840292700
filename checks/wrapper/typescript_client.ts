// The official TypeScript client, which validates schemas, with the MCP project's servers behind the wrapper.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import {
  CallToolResultSchema,
  CreateMessageRequestSchema,
  type CallToolResult,
} from "@modelcontextprotocol/sdk/types.js";
import { EVERYTHING, serving, wrapper } from "./processes.ts";

const BUDGET = 1024;
const LARGE = Array.from({ length: 400 }, (_, line) => `line ${line} "é" of a long text\n`).join("");

async function check(name: string, args: string[], use: (client: Client) => Promise<void>) {
  const client = new Client({ name: "check", version: "0" }, { capabilities: { sampling: {} } });
  client.setRequestHandler(CreateMessageRequestSchema, () => ({
    model: "none",
    role: "assistant",
    content: { type: "text", text: "sampled" },
  }));
  await client.connect(new StdioClientTransport(wrapper("--budget", `${BUDGET}`, ...args)));
  try {
    assert.equal((await client.listTools()).tools.at(-1)?.name, "read_result");
    await use(client);
    console.log(`ok  TypeScript client, ${name}`);
  } finally {
    await client.close();
  }
}

async function call(client: Client, name: string, args: Record<string, unknown>) {
  return (await client.callTool({ name, arguments: args })) as CallToolResult;
}

function text({ content: [first] }: CallToolResult): string {
  assert(first.type === "text" && Buffer.byteLength(first.text) <= BUDGET);
  return first.text;
}

function receipt(result: CallToolResult) {
  return result._meta?.["toolspool/receipt"] as { id: string; structured_id?: string; next_offset?: number };
}

async function original(client: Client, id?: string, offset = 0): Promise<string> {
  const page = await call(client, "read_result", { id, offset });
  const next = receipt(page).next_offset;
  return text(page).replace(/.*\n/, "") + (next ? await original(client, id, next) : "");
}

async function filesystem(client: Client) {
  writeFileSync("small.txt", "small");
  writeFileSync("large.txt", LARGE);
  const small = await call(client, "read_text_file", { path: resolve("small.txt") });
  assert.deepEqual(small.structuredContent, { content: "small" });
  const large = await call(client, "read_text_file", { path: resolve("large.txt") });
  assert(text(large).includes("line 0") && !large.structuredContent);
  assert.equal(await original(client, receipt(large).id), LARGE);
  assert.deepEqual(JSON.parse(await original(client, receipt(large).structured_id)), { content: LARGE });
}

async function everything(client: Client) {
  const echo = await call(client, "echo", { message: LARGE });
  assert.equal(await original(client, receipt(echo).id), `Echo: ${LARGE}`);
  assert((await call(client, "get-tiny-image", {})).content.some((block) => block.type === "image"));
  assert.match(text(await call(client, "trigger-sampling-request", { prompt: "?" })), /sampled/);

  let steps = 0;
  const slow = { name: "trigger-long-running-operation", arguments: { duration: 0.3, steps: 3 } };
  await client.callTool(slow, undefined, { onprogress: () => steps++ });
  assert(steps >= 2);
  await assert.rejects(client.callTool({ ...slow, arguments: { duration: 5 } }, undefined, { timeout: 100 }));

  const research = { name: "simulate-research-query", arguments: { topic: "spools" } };
  const updates = await Array.fromAsync(client.experimental.tasks.callToolStream(research, CallToolResultSchema));
  const last = updates.at(-1);
  assert(updates[0].type === "taskCreated" && last?.type === "result");
  assert((await original(client, receipt(last.result).id)).length > text(last.result).length);
}

await check("filesystem", ["--", "npx", "--no-install", "mcp-server-filesystem", "."], filesystem);
await check("everything", ["--", "node", EVERYTHING], everything);
await serving([EVERYTHING, "streamableHttp"], (url) => check("everything over HTTP", ["--url", url], everything));
