/**
 * toolspool for the Vercel AI SDK: `generateText({ ...withToolspool({ model, tools }), prompt })`.
 *
 * Only the request that goes to the model is changed. Messages and steps keep each tool's own output.
 */

import {
  gateway,
  jsonSchema,
  tool,
  wrapLanguageModel,
  type LanguageModel,
  type LanguageModelMiddleware,
  type Tool,
  type ToolSet,
} from "ai";
import { Toolspool } from "../spool.js";
import { Recovery } from "./recovery.js";
import { guardedStream } from "./stream.js";

export type ReadResultTool = Tool<Record<string, unknown>, string>;

/**
 * Bounds tool results, adds the tool `read_result`, and recovers when the provider refuses or rejects a result.
 *
 * Spread what it returns into the settings of `generateText`, `streamText` or an agent.
 */
export function withToolspool<Tools extends ToolSet>(
  { model, tools }: { model: LanguageModel; tools: Tools },
  spool: Toolspool = new Toolspool(),
): { model: LanguageModel; tools: Tools & { read_result: ReadResultTool } } {
  // The SDK looks a model's name up in the same way.
  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway;
  const resolved = typeof model === "string" ? provider.languageModel(model) : model;
  return {
    model: wrapLanguageModel({ model: resolved, middleware: toolspoolMiddleware(spool) }),
    tools: { read_result: readResultTool(spool), ...tools },
  };
}

/** The tool through which the model reads an original back. */
export function readResultTool(spool: Toolspool): ReadResultTool {
  const { description, inputSchema } = spool.readTool;
  return tool({
    description,
    inputSchema: jsonSchema<Record<string, unknown>>(inputSchema),
    strict: false,
    execute: (input) => spool.readResult(input),
  });
}

/** The bounding and the recovery alone, for `wrapLanguageModel`. */
export function toolspoolMiddleware(spool: Toolspool): LanguageModelMiddleware {
  return {
    async wrapGenerate({ model, params }) {
      const recovery = await Recovery.begin(spool, params);
      for (;;) {
        try {
          const result = await model.doGenerate(recovery.params());
          if (!(await recovery.retriesFinish(result.finishReason))) {
            return result;
          }
        } catch (error) {
          if (!(await recovery.retriesError(error))) {
            throw error;
          }
        }
      }
    },

    async wrapStream({ model, params }) {
      const recovery = await Recovery.begin(spool, params);
      for (;;) {
        const result = await guardedStream(recovery, () => model.doStream(recovery.params()));
        if (result) {
          return result;
        }
      }
    },
  };
}
