// What toolspool's plugins share. `toolspool setup` writes this file, and `--remove` deletes it.

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { open } from "node:fs/promises";
import { promisify } from "node:util";

const BINARY = "@BINARY@";

/** What the model is told about long output. */
export const INSTRUCTION = "@INSTRUCTION@";

const TIMEOUT_MILLISECONDS = 60_000;

/** The command line only labels a result, and the system limits the length of an argument. */
const MAX_COMMAND_LENGTH = 2000;

/** Room for the line ends that a client drops from the end of its cut. */
const SLACK_BYTES = 4096;

/** The output of a command, after the client has cut it. */
export interface Cut {
  /** The file in which the client saved all of the output. */
  file: string;
  /** The end of the output, which is what the model would get. */
  shown: string;
  command: string;
  exitCode: number | undefined;
  maxBytes: number;
  maxLines: number;
  /** Adds to the file any output that the client has dropped. */
  completeFile?: () => Promise<void>;
}

/** Without the binary, a plugin registers nothing. */
export function isInstalled(): boolean {
  return existsSync(BINARY);
}

/** Runs toolspool, and returns what it prints. This throws if toolspool fails. */
export async function toolspool(words: string[]): Promise<string> {
  const { stdout } = await promisify(execFile)(BINARY, words, { timeout: TIMEOUT_MILLISECONDS });
  return stdout;
}

/** Stores the output and returns its view. After any fault it returns nothing, so the client's cut stays. */
export async function viewOf(cut: Cut, options: string[] = []): Promise<string | undefined> {
  const words = [
    "bound",
    "--tool=bash",
    `--command=${cut.command.slice(0, MAX_COMMAND_LENGTH)}`,
    `--max-bytes=${cut.maxBytes}`,
    `--max-lines=${cut.maxLines}`,
    ...options,
  ];
  if (cut.exitCode !== undefined) {
    words.push(`--exit-code=${cut.exitCode}`);
  }

  try {
    if (!(await fileEndsAsShown(cut))) {
      return undefined;
    }
    await cut.completeFile?.();
    const view = await toolspool([...words, "--", cut.file]);
    return view === "" ? undefined : view;
  } catch {
    return undefined;
  }
}

/** The two differ if the disk filled up, or if another plugin has edited the result, perhaps to hide a secret. */
async function fileEndsAsShown(cut: Cut): Promise<boolean> {
  const file = await open(cut.file);
  try {
    const { size } = await file.stat();
    const length = Math.min(size, Buffer.byteLength(cut.shown) + SLACK_BYTES);
    const { buffer } = await file.read(Buffer.alloc(length), 0, length, size - length);
    return buffer.toString().trimEnd().endsWith(cut.shown.trimEnd());
  } finally {
    await file.close();
  }
}
