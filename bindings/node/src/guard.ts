/** The guard, which keeps a tool's result from wedging a conversation. */

import { decode, snakeCase, type Host, type NativeTurn } from "./native.js";

/** A tool's own output, and not a view of it. */
export interface ToolResult {
  callId: string;
  tool: string;
  text: string;
  /** Images and files, as content blocks of any model API or of MCP. */
  attachments?: object[];
  failed?: boolean;
  /** Whether the text spells data, so that the order of its keys does not matter. */
  isJson?: boolean;
}

export interface History {
  /** All tool results of the conversation, oldest first. */
  results: ToolResult[];
  /** How many of them a response follows. */
  answered: number;
  /** The user's first message, which tells conversations with short call ids apart. */
  opening?: string;
  /** The name under which the model has `read_result`, or null if it has no such tool. */
  readTool?: string | null;
  /** If this is given, more is mended before the first attempt. */
  api?: "anthropic" | "chat" | "responses" | "gemini";
}

/** What is sent in a result's place: texts, and indexes of its own attachments. Without a form, it goes as it is. */
export type Form = (string | number)[] | undefined;

export interface ReportOptions {
  /** Whether a stream has been shown in part. It is then not retried, but the next turn recovers. */
  wasSeen?: boolean;
}

/**
 * One call of a model, with its retries.
 *
 * Send the results as `forms` says, and report what happened to `finished` or `failed`. If that gives true, `forms` has
 * changed, and the request is to be sent again. Otherwise pass the response or the error on as it is.
 */
export class Turn {
  forms: Form[] = [];
  readonly #turn: NativeTurn;

  private constructor(turn: NativeTurn) {
    this.#turn = turn;
  }

  /** @internal */
  static async begin(host: Host, { results, readTool = "read_result", ...others }: History): Promise<Turn> {
    const turn = new Turn(host.turn());
    await turn.#step({ begin: snakeCase({ ...others, readTool, results: results.map(snakeCase) }) });
    return turn;
  }

  /** Reports a response by its finish reason, as any API or framework spells it. */
  finished(reason: string | undefined, { wasSeen = false }: ReportOptions = {}): Promise<boolean> {
    return this.#step({ finished: { reason: reason ?? "", was_seen: wasSeen } });
  }

  /** Reports what the call of the model threw. */
  failed(error: unknown, { wasSeen = false }: ReportOptions = {}): Promise<boolean> {
    const fields: Record<string, unknown> = Object(error);
    const status = [fields.statusCode, fields.status].find(isHttpStatus);
    const fallback = error instanceof Error ? error.message : JSON.stringify(error ?? "");
    const message = typeof fields.responseBody === "string" ? fields.responseBody : fallback;
    return this.#step({ failed: { status, message, was_seen: wasSeen } });
  }

  async #step(call: object): Promise<boolean> {
    const step: { send: boolean; forms: Form[] } = decode(await this.#turn.call(JSON.stringify(call)));
    if (step.send) {
      this.forms = step.forms;
    }
    return step.send;
  }
}

/** An image or a file as a content block. */
export function attachment(mediaType: string, base64: string): object {
  if (mediaType.startsWith("image/")) {
    return { type: "image", mimeType: mediaType, data: base64 };
  }
  return { type: "resource", resource: { mimeType: mediaType, blob: base64 } };
}

function isHttpStatus(value: unknown): boolean {
  return typeof value === "number" && value >= 100 && value < 600;
}
