/** Every test has a store of its own, and none of the user's settings. */

import { mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { Toolspool, type Options } from "toolspool";

const lines = Array.from({ length: 9000 }, (_, index) => `test case_${index + 1} ... ok\n`);
lines[4000] = "error: expected 42, found 41\n";
export const LOG = lines.join("");

export function scratch(test: TestContext): string {
  const directory = mkdtempSync(join(tmpdir(), "toolspool-"));
  // A command's supervisor may still be closing the store.
  test.after(() => rm(directory, { recursive: true, maxRetries: 10 }));
  return directory;
}

export function spoolIn(directory: string, options: Options = {}): Toolspool {
  return new Toolspool({ store: join(directory, "store"), budget: "4KiB", config: "/dev/null", ...options });
}
