/**
 * Times the built package. Usage: `node bench.ts FLOOR FILE`.
 *
 * FLOOR is the example `floor` of `bindings/core`, built for release. It and Node.js view FILE in turns.
 */

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Toolspool } from "toolspool";

const ROUNDS = 300;

const [program, file] = process.argv.slice(2);
const output = readFileSync(file, "utf8");
const stores = mkdtempSync(join(tmpdir(), "toolspool-"));
const spool = new Toolspool({ store: join(stores, "node") });

function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

async function microseconds(text: string): Promise<number> {
  const started = performance.now();
  await spool.view(text);
  return (performance.now() - started) * 1e3;
}

for (const size of [200, 20_000]) {
  const times: number[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    // A tool's output comes from a stream, as one flat string.
    times.push(await microseconds(Buffer.from(`${round}é${output.slice(0, size)}`).toString()));
  }
  console.log(`view of ${size} bytes: ${median(times).toFixed(1)} µs`);
}

const floor = spawn(program, [join(stores, "rust"), file]);
const floorLines = createInterface(floor.stdout);
const ours: number[] = [];
const rust: number[] = [];
for (let round = 0; round < ROUNDS; round++) {
  ours.push(await microseconds(output));
  floor.stdin.write("\n");
  rust.push(Number(await once(floorLines, "line")));
}
floor.stdin.end();
await once(floor, "exit");
rmSync(stores, { recursive: true });
const ratio = median(ours) / median(rust);
console.log(`view of ${output.length} bytes: ${median(ours).toFixed(0)} µs, ${ratio.toFixed(2)}x Rust`);

const script = 'const started = performance.now(); await import("toolspool"); console.log(performance.now() - started)';
const options = { cwd: import.meta.dirname, encoding: "utf8" } as const;
const imports = Array.from({ length: 21 }, () => execFileSync(process.execPath, ["--input-type=module", "-e", script], options));
console.log(`import: ${median(imports.map(Number)).toFixed(1)} ms`);
