// toolspool's extension for pi. `toolspool setup pi` writes this file, and `--remove` deletes it.
// It acts only after pi has cut a command's output, and has no part in running the command.

import { tmpdir } from "node:os";
import { basename, dirname, resolve } from "node:path";

import { INSTRUCTION, isInstalled, viewOf } from "./toolspool/bridge.ts";

const SHELL_TOOL = "bash";

/** pi's own limits, which have no setting. */
const MAX_BYTES = 51_200;
const MAX_LINES = 2000;

/**
 * pi's notice after a cut, with the file's path and then the command's status, if any. The text is the only source
 * of these after a timeout, because the result then has no details.
 */
const NOTICE = /\n\n\[Showing [^\n]*\. Full output: ([^\n]+)\](\n\nCommand [^\n]+)?$/;

const EXIT_STATUS = /^\n\nCommand exited with code (\d+)$/;

interface Content {
  type: string;
  text?: string;
}

interface ToolResult {
  toolName: string;
  parentToolCallId?: string;
  input: { command?: string };
  content: Content[];
  structuredContent?: unknown;
  isError: boolean;
}

type Replacement = Pick<ToolResult, "content" | "structuredContent">;

interface AgentStart {
  systemPromptOptions?: { promptGuidelines?: string[] };
}

interface Pi {
  on(event: "tool_result", handler: (result: ToolResult) => Promise<Replacement | undefined>): void;
  on(event: "before_agent_start", handler: (start: AgentStart) => void): void;
}

export default function extension(pi: Pi): void {
  if (isInstalled()) {
    pi.on("before_agent_start", addInstruction);
    pi.on("tool_result", replaceCut);
  }
}

function addInstruction(start: AgentStart): void {
  start.systemPromptOptions?.promptGuidelines?.push(INSTRUCTION);
}

async function replaceCut(result: ToolResult): Promise<Replacement | undefined> {
  // The result of a nested call goes to a script, and not to the model.
  if (result.toolName !== SHELL_TOOL || result.parentToolCallId !== undefined) {
    return undefined;
  }
  const [first, ...others] = result.content;
  const text = first?.text ?? "";
  const notice = NOTICE.exec(text);
  const file = notice?.[1];
  if (notice === null || file === undefined || !isOutputFile(file)) {
    return undefined;
  }

  const status = notice[2] ?? "";
  const view = await viewOf({
    file,
    shown: text.slice(0, notice.index),
    command: result.input.command ?? "",
    exitCode: result.isError ? exitCodeIn(status) : 0,
    maxBytes: MAX_BYTES,
    maxLines: MAX_LINES,
  });
  if (view === undefined) {
    return undefined;
  }
  const content = [{ type: "text", text: `${view}\n[Full output: ${file}]${status}` }, ...others];
  return { content, structuredContent: result.structuredContent };
}

/** A command can print a notice of its own, which must not make toolspool read any other file. */
function isOutputFile(path: string): boolean {
  return resolve(dirname(path)) === resolve(tmpdir()) && basename(path).startsWith("pi-bash-");
}

function exitCodeIn(status: string): number | undefined {
  const digits = EXIT_STATUS.exec(status)?.[1];
  return digits === undefined ? undefined : Number(digits);
}
