/** What a call returns. */

export type Status = "running" | "exited" | "signaled" | "timed_out" | "stopped" | "failed_to_start" | "lost";

/** The facts of a result and of one answer about it. A fact that does not apply is absent. */
export interface Receipt {
  /** The id by which the original is read back. */
  id?: string;
  /** Whether the command runs, or how it ended. */
  status?: Status;
  exitCode?: number;
  /** The signal that killed the command. */
  signal?: number;
  elapsedMs?: number;
  /** How long a running command has until its timeout. */
  timeLeftMs?: number;
  /** How many bytes were produced, however few of them are shown. */
  stdoutBytes?: number;
  stderrBytes?: number;
  /** The kind of output that the view was made for, such as "log" or "json". */
  kind?: string;
  /** Whether the answer leaves some of the output out. */
  elided: boolean;
  /** Whether bytes that are not UTF-8 were replaced. */
  lossy: boolean;
  /** The offset at which the next poll starts. */
  cursor?: number;
  /** The offset at which the next page starts. The last page has none. */
  nextOffset?: number;
  /** Whether the pattern that the call waited for has matched. */
  matched?: boolean;
  /** The facts that only some answers have, such as the `lines` of a page. */
  [more: string]: unknown;
}

/** One response, within the budget. */
export interface Answer {
  /** What the model reads. */
  text: string;
  /** The id by which the original is read back. Output that fits the budget is not stored, and has none. */
  id: string | undefined;
  receipt: Receipt;
}
