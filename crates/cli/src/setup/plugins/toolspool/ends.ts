// A part of toolspool's plugin for opencode. `toolspool setup opencode` writes this file, and `--remove` deletes it.
//
// opencode stops saving a command's output as soon as the command ends, and drops what it has read but not yet saved.
// On a busy machine that is often the summary of a failure. So this module remembers the end of what opencode reads,
// and adds the missing part to opencode's file. It only listens, and changes nothing about a process or its streams.

import { ChildProcess } from "node:child_process";
import { open } from "node:fs/promises";

/** How much of an output's end is remembered. opencode was seen to drop some tens of kilobytes. */
const MAX_END_BYTES = 16 << 20;

/** A file is completed only if this much of its end agrees with what was read at that position. */
const OVERLAP_BYTES = 4096;

/** An end that nobody has asked for is forgotten this long after its command has ended. */
const KEEP_MILLISECONDS = 60_000;

/** The last bytes that one shell printed. */
class End {
  readonly command: string;
  private chunks: Buffer[] = [];
  private heldBytes = 0;
  private totalBytes = 0;

  constructor(command: string) {
    this.command = command;
  }

  add(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.heldBytes += chunk.length;
    this.totalBytes += chunk.length;
    if (this.heldBytes > 2 * MAX_END_BYTES) {
      this.chunks = [Buffer.concat(this.chunks).subarray(-MAX_END_BYTES)];
      this.heldBytes = MAX_END_BYTES;
    }
  }

  /** What was printed after a file of `size` bytes that ends in `overlap`, or nothing if the file is not this output. */
  after(size: number, overlap: Buffer): Buffer | undefined {
    const position = size - (this.totalBytes - this.heldBytes);
    const held = Buffer.concat(this.chunks);
    if (position < overlap.length || !held.subarray(position - overlap.length, position).equals(overlap)) {
      return undefined;
    }
    return held.subarray(position);
  }
}

const ends = new Set<End>();

let isListening = false;

/** Starts to remember the output of each shell that opencode starts. Plugins have no hook that sees it. */
export function listenToShells(): void {
  const prototype = ChildProcess.prototype as { spawn?: (...given: unknown[]) => unknown };
  const spawn = prototype.spawn;
  if (isListening || spawn === undefined) {
    return;
  }
  isListening = true;
  prototype.spawn = function (this: ChildProcess, ...given: unknown[]): unknown {
    const outcome = spawn.apply(this, given);
    listenTo(this);
    return outcome;
  };
}

function listenTo(child: ChildProcess): void {
  const [option, command] = child.spawnargs?.slice(-2) ?? [];
  if (option !== "-c" || command === undefined) {
    return;
  }
  const end = new End(command);
  ends.add(end);
  for (const stream of [child.stdout, child.stderr]) {
    // Unlike `on`, this does not make the stream flow before opencode reads it.
    stream?.prependListener("data", (chunk: Buffer | string) => end.add(Buffer.from(chunk)));
  }
  child.once("close", () => setTimeout(() => ends.delete(end), KEEP_MILLISECONDS).unref());
}

/** Adds to the file at `path` whatever `command` printed after the file's end. */
export async function completeFile(path: string, command: string): Promise<void> {
  const file = await open(path, "a+");
  try {
    const { size } = await file.stat();
    const overlap = Buffer.alloc(Math.min(size, OVERLAP_BYTES));
    await file.read(overlap, 0, overlap.length, size - overlap.length);

    // Two runs of one command may begin alike and end differently. The file then stays as it is.
    const runs = [...ends].filter((end) => end.command === command);
    const rests = runs.flatMap((end) => end.after(size, overlap) ?? []);
    const [rest] = rests;
    if (rest !== undefined && rests.every((other) => other.equals(rest))) {
      await file.appendFile(rest);
    }
  } finally {
    await file.close();
  }
}

/** Forgets the runs of `command`, unless there are several, of which one may still be waited for. */
export function forget(command: string): void {
  const [only, ...others] = [...ends].filter((end) => end.command === command);
  if (only !== undefined && others.length === 0) {
    ends.delete(only);
  }
}
