/**
 * Bounded views of an LLM agent's tool results, with the originals kept whole.
 *
 * The adapter for the Vercel AI SDK is in "toolspool/ai".
 */

export type * from "./answers.js";
export * from "./errors.js";
export { Turn, type Form, type History, type ReportOptions, type ToolResult } from "./guard.js";
export type * from "./outcomes.js";
export * from "./spool.js";
export * from "./workspace.js";
