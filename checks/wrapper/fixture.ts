// A stdio server for the conformance suite, in both the stateful and the stateless revisions.

import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { prompts, refuse, resources, says, tools, type Call, type Handler } from "./fixture_tools.ts";
import { meta, STATELESS, type Message } from "./message.ts";

const TASKS = "io.modelcontextprotocol/tasks";
const serverInfo = { name: "fixture", version: "0" };
const capabilities = { tools: {}, prompts: {}, resources: {}, logging: {}, completions: {} };
const tasks = new Map<string, Record<string, unknown>>();
const asked = new Map<Message["id"], (result: unknown) => void>();
let initialized = false;

const send = (message: Message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const described = (name: string) => ({ name, description: name });
const cached = (result: object) => (initialized ? result : { ...result, ttlMs: 0, cacheScope: "public" });
const named =
  (all: Record<string, Handler>): Handler =>
  (call) =>
    (all[call.params.name] ?? refuse(-32602, "No such name"))(call);
const task = ({ params }: Call) => tasks.get(params.taskId) ?? refuse(-32602, "No such task");

/** A tool that is a task for the clients that take one. */
function job(outcome: { result: object } | { error: object }): Handler {
  return ({ params }) => {
    if (!meta(params, "clientCapabilities")?.extensions?.[TASKS]) return says("Done at once.");
    const now = new Date().toISOString();
    const state = { taskId: randomUUID(), status: "working", createdAt: now, lastUpdatedAt: now, ttlMs: 60_000 };
    const end = () =>
      state.status === "working" &&
      Object.assign(state, outcome, { status: "result" in outcome ? "completed" : "failed" });
    tasks.set(state.taskId, state);
    setTimeout(end, 1000 * (params.arguments?.seconds ?? 0)).unref();
    return { ...state, resultType: "task" };
  };
}

const allTools = {
  ...tools,
  slow_compute: job({ result: says("Computed.") }),
  failing_job: job({ result: { ...says("It failed."), isError: true } }),
  protocol_error_job: job({ error: { code: -32603, message: "It broke." } }),
};

const always: Record<string, Handler> = {
  "completion/complete": () => ({ completion: { values: [] } }),
  "tools/list": () =>
    cached({ tools: Object.keys(allTools).map((name) => ({ ...described(name), inputSchema: { type: "object" } })) }),
  "tools/call": named(allTools),
  "prompts/list": () => cached({ prompts: Object.keys(prompts).map(described) }),
  "prompts/get": named(prompts),
  "resources/list": () => cached({ resources: Object.keys(resources).map((uri) => ({ uri, ...described(uri) })) }),
  "resources/templates/list": () => cached({ resourceTemplates: [] }),
  "resources/read": ({ params: { uri } }) =>
    cached({ contents: [{ uri, ...(resources[uri] ?? refuse(-32602, "No such resource", { uri })) }] }),
};

const stateful: Record<string, Handler> = {
  ...always,
  ...Object.fromEntries(
    ["ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"].map((name) => [name, () => ({})]),
  ),
  initialize: ({ params: { protocolVersion } }) => ({
    protocolVersion,
    serverInfo,
    capabilities: { ...capabilities, resources: { subscribe: true } },
  }),
};

const stateless: Record<string, Handler> = {
  ...always,
  "server/discover": () =>
    cached({
      supportedVersions: [STATELESS],
      capabilities: { ...capabilities, extensions: { [TASKS]: {} } },
      _meta: { "io.modelcontextprotocol/serverInfo": serverInfo },
    }),
  "tasks/get": task,
  "tasks/cancel": (call) => {
    if (task(call).status === "working") task(call).status = "cancelled";
    return {};
  },
};

async function answer({ id, method = "", params }: Message): Promise<object> {
  const call: Call = {
    params,
    notify: (method, params) => send({ method, params }),
    ask: (method, params) =>
      new Promise((resolve) => send({ id: asked.set(asked.size, resolve).size - 1, method, params })),
  };
  const requested = meta(params, "protocolVersion");
  initialized ||= method === "initialize" && !requested;
  if (initialized) return (stateful[method] ?? refuse(-32601, "No such method"))(call);
  if (!requested || !meta(params, "clientCapabilities")) refuse(-32602, "_meta is incomplete");
  if (requested !== STATELESS) refuse(-32022, "No such revision", { supported: [STATELESS], requested });
  if (method === "subscriptions/listen") {
    const _meta = { "io.modelcontextprotocol/subscriptionId": id };
    return new Promise(() => call.notify("notifications/subscriptions/acknowledged", { _meta, notifications: {} }));
  }
  return { resultType: "complete", ...(await (stateless[method] ?? refuse(-32601, "No such method"))(call)) };
}

createInterface(process.stdin).on("line", (line) => {
  const message: Message = JSON.parse(line);
  const { id, method } = message;
  if (!method) asked.get(id)?.(message.result);
  else if (id !== undefined)
    answer(message).then(
      (result) => send({ id, result }),
      (error) => send({ id, error }),
    );
});
