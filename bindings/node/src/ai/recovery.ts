import { ToolspoolError } from "../errors.js";
import type { ReportOptions, Turn } from "../guard.js";
import type { Toolspool } from "../spool.js";
import { guarded, historyOf } from "./prompt.js";
import type { FinishReason, Params } from "./types.js";

const READ_RESULT = "read_result";

/** A `Turn` that cannot fail. After a fault of toolspool's, the agent goes on as it would without it. */
export class Recovery {
  readonly #params: Params;
  readonly #turn: Turn | undefined;

  private constructor(params: Params, turn: Turn | undefined) {
    this.#params = params;
    this.#turn = turn;
  }

  static async begin(spool: Toolspool, params: Params): Promise<Recovery> {
    const history = historyOf(params.prompt);
    if (history.results.length === 0) {
      return new Recovery(params, undefined);
    }
    const hasReadTool = params.tools?.some((tool) => tool.name === READ_RESULT);
    const turn = spool.turn({ ...history, readTool: hasReadTool ? READ_RESULT : null });
    return new Recovery(params, await orWarn(turn, "tool results are sent as they are"));
  }

  /** The request for the next attempt. */
  params(): Params {
    if (!this.#turn) {
      return this.#params;
    }
    return { ...this.#params, prompt: guarded(this.#params.prompt, this.#turn.forms) };
  }

  /** Reports a response, and says whether the request is to be sent again. */
  async retriesFinish(reason: FinishReason, options?: ReportOptions): Promise<boolean> {
    const spelling = reason.unified === "other" ? reason.raw : reason.unified;
    return (await orWarn(this.#turn?.finished(spelling, options), "the response is passed on as it is")) ?? false;
  }

  /** Reports an error, and says whether the request is to be sent again. */
  async retriesError(error: unknown, options?: ReportOptions): Promise<boolean> {
    return (await orWarn(this.#turn?.failed(error, options), "the error is passed on as it is")) ?? false;
  }
}

async function orWarn<T>(outcome: Promise<T> | undefined, consequence: string): Promise<T | undefined> {
  try {
    return await outcome;
  } catch (error) {
    if (!(error instanceof ToolspoolError)) {
      throw error;
    }
    process.emitWarning(`${consequence}: ${error.message}`, "ToolspoolWarning");
    return undefined;
  }
}
