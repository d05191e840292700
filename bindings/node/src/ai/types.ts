/** The SDK's types for a provider, which "ai" does not export by name. */

import type { wrapLanguageModel } from "ai";

type Model = ReturnType<typeof wrapLanguageModel>;

export type Params = Parameters<Model["doGenerate"]>[0];
export type FinishReason = Awaited<ReturnType<Model["doGenerate"]>>["finishReason"];
export type StreamResult = Awaited<ReturnType<Model["doStream"]>>;
export type StreamPart = StreamResult["stream"] extends ReadableStream<infer Part> ? Part : never;

export type Prompt = Params["prompt"];
type ToolMessage = Extract<Prompt[number], { role: "tool" }>;
export type ResultPart = Extract<ToolMessage["content"][number], { type: "tool-result" }>;
export type Output = ResultPart["output"];
export type Block = Extract<Output, { type: "content" }>["value"][number];
