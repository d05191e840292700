// The official client, as the conformance suite starts it: `direct` or `wrapped`, then the scenario's URL.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { STATELESS } from "./message.ts";
import { wrapper } from "./processes.ts";

const [way, url] = process.argv.slice(2);
const { MCP_CONFORMANCE_PROTOCOL_VERSION: revision, MCP_CONFORMANCE_CONTEXT: context = "{}" } = process.env;

const client = new Client(
  { name: "check", version: "0" },
  {
    capabilities: { elicitation: { form: { applyDefaults: true } } },
    versionNegotiation: { mode: revision === STATELESS ? "auto" : "legacy" },
  },
);
client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: {} }));
await client.connect(
  way === "direct" ? new StreamableHTTPClientTransport(new URL(url)) : new StdioClientTransport(wrapper("--url", url)),
);

const tools = (await client.listTools()).tools.filter(({ name }) => name !== "read_result");
const calls =
  JSON.parse(context).toolCalls ?? tools.map(({ name }) => ({ name, arguments: { a: 1, b: 2, region: "r" } }));
for (const call of calls) await client.callTool(call).catch(console.error);
for (const { uri } of (await client.listResources().catch(() => undefined))?.resources ?? [])
  await client.readResource({ uri });
for (const { name } of (await client.listPrompts().catch(() => undefined))?.prompts ?? [])
  await client.getPrompt({ name });
await client.close();
