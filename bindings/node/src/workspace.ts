/** Drafts over real directories, with merging and undo. */

import { call, callForReply, decode, snakeCase, toBytes, type Host } from "./native.js";
import type { Branches, Drafted, Listed, Log, Materialized, Reading, Searched, Synced, Undone } from "./outcomes.js";

export interface DraftOptions {
  /** The branch that the call is for. By default that is the current one. */
  branch?: string;
}

export interface DeleteOptions extends DraftOptions {
  /** The id of the read that the call is built on. Whatever has changed since is kept. */
  basedOn?: string;
}

export interface WriteOptions extends DeleteOptions {
  /** Allows the content to replace what its read did not show. */
  replaceUnread?: boolean;
}

export interface MaterializeOptions extends DraftOptions {
  path?: string;
  applyDeletions?: boolean;
  force?: boolean;
  dryRun?: boolean;
}

/** Edits are drafts until `materialize` merges them with what is on disk. A path is `MOUNT/relative`. */
export class Workspace {
  readonly #host: Host;

  /** @internal */
  constructor(host: Host) {
    this.#host = host;
  }

  /** A page of a file, as its draft has it. */
  async read(path: string, options: { lines?: string; offset?: number } = {}): Promise<Reading> {
    const reply = await callForReply(this.#host, { workspace: { read: { ...options, path } } });
    const reading: Reading = decode(reply);
    if (reading.image && reply.bytes) {
      reading.image.bytes = reply.bytes;
    }
    return reading;
  }

  /** Drafts a file's whole content. */
  write(path: string, content: string | Uint8Array, options: WriteOptions = {}): Promise<Drafted> {
    return this.#call("write", { ...options, path }, toBytes(content));
  }

  /** Drafts the replacement of `old`, which must occur once unless `all` is set. */
  edit(path: string, old: string, replacement: string, options: DraftOptions & { all?: boolean } = {}): Promise<Drafted> {
    return this.#call("edit", { ...options, path, old, new: replacement });
  }

  /** Drafts a file's deletion. */
  delete(path: string, options: DeleteOptions = {}): Promise<Drafted> {
    return this.#call("delete", { ...options, path });
  }

  /** The mounts, drafts and files. */
  list(options: { path?: string; glob?: string } = {}): Promise<Listed> {
    return this.#call("list", options);
  }

  /** The lines that match a regular expression, as the drafts have them. */
  search(pattern: string, options: { path?: string; glob?: string } = {}): Promise<Searched> {
    return this.#call("search", { ...options, pattern });
  }

  /** Writes drafts to disk, merged with whatever has changed there. */
  materialize(options: MaterializeOptions = {}): Promise<Materialized> {
    return this.#call("materialize", options);
  }

  /** Says what has changed on disk, and merges that into the drafts. */
  sync(options: { path?: string; discard?: boolean; acceptRoot?: boolean } = {}): Promise<Synced> {
    return this.#call("sync", options);
  }

  /** Takes back what a call did to the disk. By default that is the last such call. */
  undo(id?: string): Promise<Undone> {
    return this.#call("undo", { call: id });
  }

  /** The last calls that changed the disk. */
  log(maxCalls?: number): Promise<Log> {
    return this.#call("log", { maxCalls });
  }

  /** Makes a branch that starts with the current branch's drafts. */
  branch(name: string): Promise<Branches> {
    return this.#call("branch", { name });
  }

  /** Makes another branch the current one. */
  switch(name: string): Promise<Branches> {
    return this.#call("switch", { name });
  }

  /** The names of all branches. */
  branches(): Promise<Branches> {
    return this.#call("branches", {});
  }

  #call<T>(name: string, options: object, input?: Uint8Array): Promise<T> {
    return call(this.#host, { workspace: { [name]: snakeCase(options) } }, input);
  }
}
