/** Making calls of the addon. Arguments and outcomes cross as JSON, whose keys are in snake case. */

import { createRequire } from "node:module";
import { ToolspoolError, type ErrorKind } from "./errors.js";

export interface Reply {
  json: string;
  bytes?: Buffer;
}

interface Cancellation {
  cancel(): void;
}

export interface NativeTurn {
  call(call: string): Promise<Reply>;
}

export interface Host {
  readonly maxBytes: number;
  fits(bytes: Uint8Array): boolean;
  call(call: string, input: Uint8Array, cancellation?: Cancellation): Promise<Reply>;
  callNow(call: string): Reply;
  turn(): NativeTurn;
}

interface Addon {
  Host: new (options: string) => Host;
  Cancellation: new () => Cancellation;
}

export const addon: Addon = createRequire(import.meta.url)("../bin/toolspool.node");

const NO_INPUT = new Uint8Array();

/** The outcome of a call, with its keys in camel case. */
export async function call<T>(host: Host, request: object, input: Uint8Array = NO_INPUT): Promise<T> {
  return decode(await callForReply(host, request, input));
}

/** For a call whose outcome has bytes beside its JSON. */
export function callForReply(host: Host, request: object, input: Uint8Array = NO_INPUT): Promise<Reply> {
  return host.call(JSON.stringify(request), input);
}

/** Makes a call that `signal` can end. The promise is then rejected with the signal's reason. */
export async function wait<T>(host: Host, request: object, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) {
    return call(host, request);
  }
  signal.throwIfAborted();

  const cancellation = new addon.Cancellation();
  const cancel = () => cancellation.cancel();
  signal.addEventListener("abort", cancel);
  try {
    const reply = await host.call(JSON.stringify(request), NO_INPUT, cancellation);
    signal.throwIfAborted();
    return decode(reply);
  } finally {
    signal.removeEventListener("abort", cancel);
  }
}

/** The value of a reply. If the call failed, this throws its error. */
export function decode<T>(reply: Reply): T {
  const { value, error }: { value: unknown; error?: { kind: ErrorKind; message: string } } = JSON.parse(reply.json);
  if (error) {
    throw new ToolspoolError(error.kind, error.message);
  }
  return fromJson(value) as T;
}

/** Gives an outcome this language's forms: keys in camel case, and `undefined` for what is absent. */
function fromJson(value: unknown): unknown {
  if (Array.isArray(value)) {
    return value.map(fromJson);
  }
  if (value === null || typeof value !== "object") {
    return value ?? undefined;
  }

  const members: Record<string, unknown> = {};
  for (const [key, member] of Object.entries(value)) {
    members[key.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase())] = fromJson(member);
  }
  // An answer repeats its receipt's id, which is the part that programs need most.
  if ("receipt" in members) {
    members.id = (members.receipt as { id?: string }).id;
  }
  return members;
}

/** The caller's options, with their keys as the addon takes them. Their values are left as they are. */
export function snakeCase(options: object): Record<string, unknown> {
  const entries = Object.entries(options).map(([key, value]) => [
    key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
    value,
  ]);
  return Object.fromEntries(entries);
}

export function toBytes(content: string | Uint8Array): Uint8Array {
  return typeof content === "string" ? Buffer.from(content) : content;
}
