/** What the workspace's calls return. Every path has the form `MOUNT/relative`, which any call accepts. */

import type { Answer } from "./answers.js";

export type FileState = "clean" | "draft" | "pending_deletion" | "conflict";

/** A path, with the reason why it is in a list. */
export interface PathReason {
  path: string;
  reason: string;
}

export interface Outcome {
  /** The bounded text for a model. The other fields are the same facts for a program. */
  answer: Answer;
  /** The files of an earlier call that a crash interrupted, and what became of each. */
  interrupted: PathReason[];
}

/** What a call did to the files on disk. Whatever it deleted or overwrote was stored first. */
export interface DiskChanges {
  deleted: string[];
  overwritten: string[];
  created: string[];
  merged: string[];
  skipped: PathReason[];
  faults: PathReason[];
}

export interface Reading {
  answer: Answer;
  image?: { mediaType: string; bytes: Buffer };
}

export interface Drafted extends Outcome {
  path: string;
  branch: string;
  state: FileState;
  conflict?: string;
  merged: boolean;
  replaced: number;
  discardedDraft: boolean;
  /** What changed on disk, for a mount that materializes every edit. */
  changes?: DiskChanges;
}

export interface Materialized extends Outcome {
  changes: DiskChanges;
  leftOnDisk: string[];
  wouldDelete: string[];
  wouldOverwrite: string[];
  wouldCreate: string[];
}

export interface Synced extends Outcome {
  added: string[];
  changed: string[];
  removed: string[];
  indexed: string[];
  merged: string[];
  conflicts: PathReason[];
  discarded: string[];
  rootsAccepted: string[];
  incomplete: PathReason[];
  missing?: string;
  ignored: number;
  special: number;
}

export interface Undone extends Outcome {
  call: string;
  changes: DiskChanges;
  draftsRestored: string[];
}

export interface Listed extends Outcome {
  mounts: {
    name: string;
    directory: string;
    branch: string;
    access: "read_only" | "drafts" | "auto_materialize";
    isAvailable: boolean;
  }[];
  drafts: { path: string; state: FileState; conflict?: string; isNew: boolean }[];
  files: { path: string; isSpecial: boolean }[];
  fileCount: number;
  ignored: number;
  incomplete: PathReason[];
}

export interface Searched extends Outcome {
  hits: { path: string; line: number; text: string }[];
  hitCount: number;
  fileCount: number;
  isTruncated: boolean;
  binary: number;
  ignored: number;
  incomplete: PathReason[];
}

export interface LoggedStep {
  path: string;
  action: "created" | "overwrote" | "deleted" | "discarded_draft" | "restored_draft";
  status: "done" | "undone" | "not_done" | "interrupted";
  /** The file in the store that has what was there before. */
  earlierContent?: string;
}

export interface Log extends Outcome {
  calls: { id: string; tool: string; atMs: number; branch: string; steps: LoggedStep[] }[];
}

export interface Branches extends Outcome {
  current?: string;
  names: string[];
}
