// A part of toolspool's plugin for opencode. `toolspool setup opencode` writes this file, and `--remove` deletes it.
//
// opencode stops saving a command's output as soon as the command ends, and drops what it has read but not yet saved.
// On a busy machine that is often the summary of a failure. So this module remembers the end of what opencode reads,
// and adds the missing part to opencode's file. No hook sees that output, so `ChildProcess` is wrapped. The wrapper looks
// only at a shell that the bash tool has announced, adds no listener to its streams, and lets no fault of its own out.

import { ChildProcess } from "node:child_process";
import { open } from "node:fs/promises";
import type { Readable } from "node:stream";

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

/** The arguments of the bash tool's calls whose shell has not started. A later plugin may still edit them. */
const announced = new Set<{ command?: string }>();

let isWrapped = false;

/** Remembers the output of the shell that opencode is about to start for a call with these arguments. */
export function expectShell(call: { command?: string }): void {
  announced.add(call);
  const prototype = ChildProcess.prototype as { spawn?: (...given: unknown[]) => unknown };
  const spawn = prototype.spawn;
  if (isWrapped || spawn === undefined) {
    return;
  }
  isWrapped = true;
  prototype.spawn = function (this: ChildProcess, ...given: unknown[]): unknown {
    const outcome = spawn.apply(this, given);
    ignoreFaults(() => watchIfAnnounced(this));
    return outcome;
  };
}

function watchIfAnnounced(child: ChildProcess): void {
  const [option, command] = child.spawnargs.slice(-2);
  const call = [...announced].find((call) => call.command === command);
  if (option !== "-c" || command === undefined || call === undefined) {
    return;
  }
  announced.delete(call);
  const end = new End(command);
  ends.add(end);
  child.once("close", () => setTimeout(() => ends.delete(end), KEEP_MILLISECONDS).unref());
  for (const stream of [child.stdout, child.stderr]) {
    if (stream !== null) {
      copyChunks(stream, end);
    }
  }
}

/** A listener for `data` can make a stream flow while opencode is not reading it, so `emit` is wrapped instead. */
function copyChunks(stream: Readable, end: End): void {
  const emit = stream.emit.bind(stream);
  stream.emit = (event: string | symbol, ...given: unknown[]): boolean => {
    if (event === "data") {
      ignoreFaults(() => end.add(Buffer.from(given[0] as Buffer)));
    }
    return emit(event, ...given);
  };
}

/** After a fault, the end does not agree with opencode's file, which then stays as it is. */
function ignoreFaults(work: () => void): void {
  try {
    work();
  } catch {}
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
