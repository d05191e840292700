// Streamable HTTP in front of the stdio server that the arguments name, since the conformance suite speaks only HTTP.
//
// A session has a server to itself. So has a stateless request while it runs, so that no id has to be changed.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { meta, type Message } from "./message.ts";

const STATUS_OF_ERROR: Record<number, number> = { [-32601]: 404, [-32602]: 400, [-32021]: 400, [-32022]: 400 };

class Server {
  process = spawn(process.argv[2], process.argv.slice(3), { stdio: ["pipe", "pipe", "ignore"] });
  waiting = new Map<Message["id"], ServerResponse>();
  own?: ServerResponse;

  constructor(stateless: boolean) {
    createInterface(this.process.stdout).on("line", (line) => {
      const { id, method, error }: Message = JSON.parse(line);
      const response = method ? ([...this.waiting.values()].at(-1) ?? this.own) : this.waiting.get(id);
      if (!method) this.waiting.delete(id);
      if (!response) return;
      if (stateless && error && !response.headersSent) {
        reply(response, STATUS_OF_ERROR[error.code] ?? 200, line);
      } else {
        stream(response).write(`data: ${line}\n\n`);
        if (!method) response.end();
      }
      if (stateless && !method && this.process.stdin.writable) idle.push(this);
    });
  }

  send(message: Message, response: ServerResponse) {
    this.process.stdin.write(`${JSON.stringify(message)}\n`);
    if (message.method && message.id !== undefined) this.waiting.set(message.id, response);
    else response.writeHead(202).end();
  }
}

const sessions = new Map<unknown, Server>();
const idle: Server[] = [];

function reply(response: ServerResponse, status: number, body: string) {
  response.writeHead(status, { "content-type": "application/json" }).end(body);
}

function stream(response: ServerResponse) {
  if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
  return response;
}

function stateless({ headers }: IncomingMessage, message: Message, response: ServerResponse) {
  const { id, method, params } = message;
  const name = params?.name ?? params?.uri ?? params?.taskId;
  const revision = meta(params, "protocolVersion");
  const mirrored = { "mcp-protocol-version": revision, "mcp-method": method, "mcp-name": name };
  if (revision && Object.entries(mirrored).some(([header, value]) => headers[header] !== value)) {
    return reply(
      response,
      400,
      JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32020, message: "Header mismatch" } }),
    );
  }
  const server = idle.pop() ?? new Server(true);
  server.send(message, response);
  response.on("close", () => response.writableEnded || server.process.stdin.end());
}

createServer(async (request, response) => {
  const { host, origin = `http://${host}`, "mcp-session-id": id } = request.headers;
  if (![origin, `http://${host}`].every((url) => /^http:\/\/(127\.0\.0\.1|localhost)(:\d+)?$/.test(url))) {
    return response.writeHead(403).end();
  }
  const message = request.method === "POST" ? ((await json(request)) as Message) : undefined;
  if (message && !id && (message.method !== "initialize" || meta(message.params, "protocolVersion"))) {
    return stateless(request, message, response);
  }
  let server = sessions.get(id);
  if (message?.method === "initialize") {
    const id = randomUUID();
    sessions.set(id, (server = new Server(false)));
    response.setHeader("mcp-session-id", id);
  }
  if (!server) return response.writeHead(id ? 404 : 400).end();
  if (message) return server.send(message, response);
  if (request.method === "GET") return (server.own = stream(response));
  sessions.delete(id);
  server.process.stdin.end();
  response.end();
}).listen();
