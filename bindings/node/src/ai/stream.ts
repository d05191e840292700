/** Holding a streamed response back until it has content, so that the caller sees nothing of a retried attempt. */

import type { Recovery } from "./recovery.js";
import type { StreamPart, StreamResult } from "./types.js";

/** These parts show the caller nothing of the response. Anthropic's provider starts every stream with a custom one. */
const PRELUDE = new Set<StreamPart["type"]>([
  "stream-start",
  "response-metadata",
  "ping",
  "raw",
  "custom",
  "text-start",
  "text-end",
  "reasoning-start",
  "reasoning-end",
]);

/** Makes one attempt. It gives no result if the request is to be sent again. */
export async function guardedStream(
  recovery: Recovery,
  start: () => PromiseLike<StreamResult>,
): Promise<StreamResult | undefined> {
  let result: StreamResult;
  let held: StreamPart[];
  try {
    result = await start();
    held = await untilContent(result.stream);
  } catch (error) {
    if (await recovery.retriesError(error)) {
      return undefined;
    }
    throw error;
  }

  const last = held.at(-1);
  let isReported = last !== undefined && isOutcome(last);
  if (last && (await retries(recovery, last, false))) {
    await result.stream.cancel();
    return undefined;
  }

  const reporting = new TransformStream<StreamPart, StreamPart>({
    start(controller) {
      held.forEach((part) => controller.enqueue(part));
    },
    async transform(part, controller) {
      if (!isReported && isOutcome(part)) {
        isReported = true;
        await retries(recovery, part, true);
      }
      controller.enqueue(part);
    },
  });
  return { ...result, stream: result.stream.pipeThrough(reporting) };
}

/** Reads up to the first part that is content or an outcome, and leaves the rest in the stream. */
async function untilContent(stream: ReadableStream<StreamPart>): Promise<StreamPart[]> {
  const parts: StreamPart[] = [];
  for await (const part of stream.values({ preventCancel: true })) {
    parts.push(part);
    const isEmptyDelta = "delta" in part && part.delta === "";
    if (!PRELUDE.has(part.type) && !isEmptyDelta) {
      break;
    }
  }
  return parts;
}

function isOutcome(part: StreamPart): boolean {
  return part.type === "finish" || part.type === "error";
}

async function retries(recovery: Recovery, part: StreamPart, wasSeen: boolean): Promise<boolean> {
  if (part.type === "finish") {
    return recovery.retriesFinish(part.finishReason, { wasSeen });
  }
  if (part.type === "error") {
    return recovery.retriesError(part.error, { wasSeen });
  }
  return false;
}
