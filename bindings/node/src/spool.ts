/** `Toolspool`, the handle through which a program makes every call. */

import { fileURLToPath } from "node:url";
import type { Answer } from "./answers.js";
import { ToolspoolError } from "./errors.js";
import { Turn, type History } from "./guard.js";
import { addon, call, callForReply, decode, snakeCase, toBytes, wait, type Host } from "./native.js";
import { Workspace } from "./workspace.js";

/** A number of bytes, or a text such as "8KiB". */
export type Size = number | string;

/** A number of milliseconds, or a text such as "90s" or "14d". */
export type Duration = number | string;

/** An option that is left out comes from its `TOOLSPOOL_*` variable, then the settings file, and then the default. */
export interface Options {
  store?: string;
  budget?: Size;
  /** The directories of the workspace, by name. */
  mounts?: Record<string, string>;
  shell?: string | string[];
  maxResult?: Size;
  maxStore?: Size;
  keepFor?: Duration;
  keepPinnedFor?: Duration;
  config?: string;
}

export interface ViewOptions {
  /** Statistics are grouped by this name. */
  tool?: string;
  /** Reminds a person of the call in a listing. */
  label?: string;
}

export interface RawOptions {
  /** A range such as "120-180". */
  lines?: string;
  /** A JSON pointer, such as "/items/3". */
  pointer?: string;
  stream?: "stdout" | "stderr";
}

export interface ReadOptions extends RawOptions {
  /** A number of last lines. */
  tail?: number;
  /** An earlier page's `nextOffset`. */
  offset?: number;
  /** A regular expression to search for. */
  pattern?: string;
  /** How many lines are shown on each side of a match. */
  context?: number;
  /** Leaves out escape codes and markup. */
  plain?: boolean;
}

export interface WaitOptions {
  /** The call returns after this long, and the command runs on. */
  wait?: Duration;
  /** The call returns once the output matches this regular expression, and the command runs on. */
  until?: string;
  /** Ends the call. `run` then stops its command, and `poll` does not. */
  signal?: AbortSignal;
}

export interface RunOptions extends WaitOptions {
  cwd?: string;
  /** Variables to add to those of this process. */
  env?: Record<string, string>;
  /** The command is ended after this long. */
  timeout?: Duration;
  /** Keeps the input open for `send`. */
  stdin?: boolean;
  /** Gives the command a terminal. */
  pty?: boolean;
}

export interface PollOptions extends WaitOptions {
  /** Where the answer starts. By default that is where the last one ended. */
  cursor?: number;
}

/** A tool, as a model is told of it. */
export interface ToolDefinition {
  name: string;
  description: string;
  inputSchema: Record<string, unknown>;
}

/** The binary that came with this package supervises commands. It need not be on the PATH. */
const SUPERVISOR = fileURLToPath(new URL("../bin/toolspool", import.meta.url));

/**
 * Bounded views of tool results, with the originals kept whole.
 *
 * It uses the same store and settings as the `toolspool` command. The store is opened by the first call that needs it.
 */
export class Toolspool {
  readonly #host: Host;

  /** Drafts over the directories in `mounts`, with merging and undo. */
  readonly workspace: Workspace;

  constructor({ keepFor, keepPinnedFor, ...others }: Options = {}) {
    const durations = { keepFor: spelled(keepFor), keepPinnedFor: spelled(keepPinnedFor) };
    const options = snakeCase({ ...others, ...durations, supervisor: SUPERVISOR });
    try {
      this.#host = new addon.Host(JSON.stringify(options));
    } catch (error) {
      throw new ToolspoolError("settings", (error as Error).message);
    }
    this.workspace = new Workspace(this.#host);
  }

  /**
   * Bounds a tool's output, which is text, bytes or JSON data.
   *
   * Text that fits the budget comes back as it is. Anything else is stored whole, and the answer is its view.
   */
  async view(output: unknown, { tool = "tool", label = "" }: ViewOptions = {}): Promise<Answer> {
    const content = contentOf(output);
    const bytes = toBytes(content);
    if (bytes.length <= this.#host.maxBytes && this.#host.fits(bytes)) {
      const text = typeof content === "string" ? content : Buffer.from(bytes).toString();
      return { text, id: undefined, receipt: { stdoutBytes: bytes.length, elided: false, lossy: false } };
    }
    return call(this.#host, { view: { tool, label } }, bytes);
  }

  /** A page of an original, or a search of it. */
  async read(id: string | undefined, options: ReadOptions = {}): Promise<Answer> {
    return call(this.#host, { read: { ...options, id: required(id) } });
  }

  /** The exact bytes of an original, or of a part of it, with no budget. */
  async readRaw(id: string | undefined, options: RawOptions = {}): Promise<Buffer> {
    const reply = await callForReply(this.#host, { read_raw: { ...options, id: required(id) } });
    decode(reply);
    return reply.bytes ?? Buffer.alloc(0);
  }

  /** `read_result`, the tool that the notes in a view name. */
  get readTool(): ToolDefinition {
    return decode(this.#host.callNow(JSON.stringify({ read_tool: {} })));
  }

  /** Answers a model's call of `readTool`. If the call is wrong, the answer says why. */
  async readResult(input: unknown): Promise<string> {
    try {
      const answer: Answer = await call(this.#host, { read: input ?? {} });
      return answer.text;
    } catch (error) {
      if (error instanceof ToolspoolError) {
        return `error: ${error.message}`;
      }
      throw error;
    }
  }

  /**
   * Runs a shell's command line, or a program with its arguments, and answers with a view of its output.
   *
   * A command that outlasts the call runs until it ends, reaches its `timeout` or is stopped, or this process exits.
   */
  async run(command: string | readonly string[], { signal, ...options }: RunOptions = {}): Promise<Answer> {
    const durations = { wait: spelled(options.wait), timeout: spelled(options.timeout) };
    return wait(this.#host, { run: { ...options, ...durations, command } }, signal);
  }

  /** Waits as `run` does, and answers with what a command has printed since its last answer. */
  async poll(id: string | undefined, { signal, ...options }: PollOptions = {}): Promise<Answer> {
    return wait(this.#host, { poll: { ...options, wait: spelled(options.wait), id: required(id) } }, signal);
  }

  /** Writes to a command that was started with `stdin` or `pty`. `eof` closes its input afterwards. */
  async send(id: string | undefined, content: string | Uint8Array = "", { eof = false } = {}): Promise<void> {
    await call(this.#host, { send: { id: required(id), eof } }, toBytes(content));
  }

  /** Ends a command and all that it started, and answers with its last output. */
  async stop(id: string | undefined): Promise<Answer> {
    return call(this.#host, { stop: { id: required(id) } });
  }

  /** Begins a guarded call of a model, which bounds tool results and recovers from refused or rejected ones. */
  turn(history: History): Promise<Turn> {
    return Turn.begin(this.#host, history);
  }
}

function contentOf(output: unknown): string | Uint8Array {
  if (typeof output === "string" || output instanceof Uint8Array) {
    return output;
  }
  if (output instanceof ArrayBuffer) {
    return new Uint8Array(output);
  }
  try {
    return JSON.stringify(output ?? null, (_, value) => asData(value)) ?? "null";
  } catch (error) {
    throw new ToolspoolError("argument", `the output is not JSON data: ${(error as Error).message}`);
  }
}

/** `JSON.stringify` refuses a bigint, and would store each of the others as `{}`. */
function asData(value: unknown): unknown {
  if (typeof value === "bigint") {
    return String(value);
  }
  if (value instanceof Map || value instanceof Set) {
    return [...value];
  }
  if (value instanceof Error) {
    return { ...value, name: value.name, message: value.message, stack: value.stack, cause: value.cause };
  }
  return value;
}

/** A duration as the settings spell it, where a bare number is seconds. */
function spelled(duration: Duration | undefined): string | undefined {
  return typeof duration === "number" ? String(duration / 1000) : duration;
}

/** An id may be undefined so that `Answer.id` can be passed as it is. */
function required(id: string | undefined): string {
  if (id === undefined) {
    const message = "the id is undefined: output that fits the budget is not stored, and its answer has all of it";
    throw new ToolspoolError("argument", message);
  }
  return id;
}
