// toolspool's plugin for opencode. `toolspool setup opencode` writes this file, and `--remove` deletes it.
// It acts only after opencode has cut a command's output, and has no part in running the command.

import { INSTRUCTION, isInstalled, toolspool, viewOf } from "./toolspool/bridge.ts";
import { completeFile, expectShell, forget } from "./toolspool/ends.ts";

const SHELL_TOOL = "bash";
const READ_TOOL = "read_result";

/** opencode's own limits, unless its settings have others. */
const MAX_BYTES = 51_200;
const MAX_LINES = 2000;

/** opencode reports a timeout or an abort in this element, after the output. */
const ENDING = /\n\n<shell_metadata>\n[^<]*<\/shell_metadata>$/;

/** Each argument of the read tool, and the option of `toolspool recall` that it stands for. */
const SELECTORS = {
  lines: { option: "--lines", type: "string", description: "A range of lines, such as 120-180" },
  tail: { option: "--tail", type: "integer", description: "The last N lines" },
  plain: { option: "--plain", type: "boolean", description: "No escape codes or markup" },
  pattern: { option: "--grep", type: "string", description: "Only the lines that match this regular expression" },
  context: { option: "--context", type: "integer", description: "Lines on each side of a match" },
  offset: { option: "--offset", type: "integer", description: "The byte at which to start" },
  pointer: { option: "--pointer", type: "string", description: "A JSON pointer" },
};

interface Settings {
  tool_output?: { max_bytes?: number; max_lines?: number };
}

interface ToolCall {
  tool: string;
  args: { command?: string };
}

interface ToolResult {
  output: string;
  metadata?: { exit?: number | null; outputPath?: string };
}

interface ToolDefinition {
  description: string;
  jsonSchema?: { required?: string[] };
}

type ReadArguments = Record<string, string | number | boolean | null | undefined>;

export default async function plugin() {
  if (!isInstalled()) {
    return {};
  }
  const limits = { maxBytes: MAX_BYTES, maxLines: MAX_LINES };

  async function config(settings: Settings): Promise<void> {
    limits.maxBytes = settings.tool_output?.max_bytes ?? MAX_BYTES;
    limits.maxLines = settings.tool_output?.max_lines ?? MAX_LINES;
  }

  async function beforeCall(call: { tool: string }, given: { args: ToolCall["args"] }): Promise<void> {
    if (call.tool === SHELL_TOOL) {
      expectShell(given.args);
    }
  }

  async function afterCall(call: ToolCall, result: ToolResult): Promise<void> {
    if (call.tool === SHELL_TOOL) {
      const command = call.args.command ?? "";
      await replaceCut(command, result);
      forget(command);
    }
  }

  async function replaceCut(command: string, result: ToolResult): Promise<void> {
    const file = result.metadata?.outputPath;
    if (file === undefined) {
      return;
    }
    const pointer = `Full output saved to: ${file}`;
    const heading = `...output truncated...\n\n${pointer}\n\n`;
    if (!result.output.startsWith(heading)) {
      return;
    }

    const exitCode = result.metadata?.exit ?? undefined;
    const ending = exitCode === undefined ? (ENDING.exec(result.output)?.[0] ?? "") : "";
    const shown = result.output.slice(heading.length, result.output.length - ending.length);
    const cut = { file, shown, command, exitCode, ...limits, completeFile: () => completeFile(file, command) };
    const view = await viewOf(cut, [`--read-tool=${READ_TOOL}`]);
    if (view !== undefined) {
      // The pointer stays for an agent that is denied the read tool.
      result.output = `${view}\n${pointer}${ending}`;
    }
  }

  async function read(given: ReadArguments): Promise<string> {
    const words = ["recall", `--read-tool=${READ_TOOL}`];
    words.push(`--max-bytes=${limits.maxBytes}`, `--max-lines=${limits.maxLines}`);
    for (const [name, selector] of Object.entries(SELECTORS)) {
      const value = given[name] ?? "";
      if (value === true) {
        words.push(selector.option);
      } else if (value !== "" && value !== false) {
        words.push(`${selector.option}=${value}`);
      }
    }
    return toolspool([...words, "--", String(given.id)]);
  }

  const description = "Read or search the whole output of a command, by the id in its view.";
  return {
    config,
    tool: { [READ_TOOL]: { description, args: readArguments(), execute: read } },
    "tool.definition": describeTool,
    "tool.execute.before": beforeCall,
    "tool.execute.after": afterCall,
  };
}

function readArguments(): Record<string, object> {
  const schemas: Record<string, object> = { id: { type: "string" } };
  for (const [name, { type, description }] of Object.entries(SELECTORS)) {
    schemas[name] = { type, description };
  }
  return schemas;
}

async function describeTool(tool: { toolID: string }, definition: ToolDefinition): Promise<void> {
  if (tool.toolID === SHELL_TOOL) {
    definition.description += `\n\n${INSTRUCTION}`;
  }
  // opencode requires every argument that is given as plain JSON Schema.
  if (tool.toolID === READ_TOOL && definition.jsonSchema !== undefined) {
    definition.jsonSchema = { ...definition.jsonSchema, required: ["id"] };
  }
}
