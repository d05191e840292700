import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { once } from "node:events";
import { LOG, scratch, spoolIn } from "./support.ts";

test("a long log shows its failure and reads back whole", async (t) => {
  const spool = spoolIn(scratch(t));
  const answer = await spool.view(LOG, { tool: "tests" });
  assert.ok(Buffer.byteLength(answer.text) <= 4096);
  assert.match(answer.text, /error: expected 42, found 41/);
  assert.deepEqual([answer.receipt.kind, answer.receipt.stdoutBytes], ["log", LOG.length]);

  const page = await spool.read(answer.id, { lines: "2000" });
  assert.ok(page.text.endsWith("\ntest case_2000 ... ok\n"));
  assert.equal((await spool.readRaw(answer.id)).toString(), LOG);
});

test("what fits comes back as it is and touches no disk", async (t) => {
  const directory = scratch(t);
  const spool = spoolIn(directory);
  const outputs = ["héllo", Buffer.from("héllo"), { count: 1n }, undefined, "", new Uint8Array()];
  const answers = await Promise.all(outputs.map((output) => spool.view(output)));
  assert.deepEqual(
    answers.map((answer) => answer.text),
    ["héllo", "héllo", '{"count":"1"}', "null", "", ""],
  );
  assert.ok(answers.every((answer) => answer.id === undefined));
  assert.deepEqual(readdirSync(directory), []);
});

test("data and bytes are kept as they were when the call was made", async (t) => {
  const spool = spoolIn(scratch(t));
  const data = await spool.view({ items: Array.from({ length: 5000 }, (_, number) => ({ number })) });
  assert.equal((await spool.readRaw(data.id, { pointer: "/items/4321" })).toString(), '{"number":4321}');

  const bytes = Buffer.from([0x61, 0xff, 0x62]);
  const viewing = spool.view(bytes);
  bytes.fill(0);
  assert.deepEqual([...(await spool.readRaw((await viewing).id))], [0x61, 0xff, 0x62]);
});

test("maps, sets and errors lose nothing", async (t) => {
  const output = { map: new Map([[1, new Set(["a"])]]), error: Object.assign(new Error("gone"), { code: "ENOENT" }) };
  const { map, error } = JSON.parse((await spoolIn(scratch(t)).view(output)).text);
  assert.deepEqual(map, [[1, ["a"]]]);
  assert.deepEqual([error.message, error.code], ["gone", "ENOENT"]);
});

test("errors name their cause", async (t) => {
  const directory = scratch(t);
  const spool = spoolIn(directory);
  const { id } = await spool.view(LOG);
  assert.throws(() => spoolIn(directory, { budget: 10 }), { kind: "settings", message: /too small/ });
  await assert.rejects(spool.read(undefined), { name: "ToolspoolError", kind: "argument" });
  await assert.rejects(spool.read(id, { offset: -1 }), { kind: "argument", message: /offset/ });
  await assert.rejects(spool.read(id, { lines: "9-3" }), { kind: "read", message: /9-3/ });
  await assert.rejects(spool.read("a".repeat(id!.length)), { kind: "store" });
  assert.match(await spool.readResult({ id, line: 3 }), /^error: .*unknown field `line`/);
});

test("a worker thread has its own toolspool", async (t) => {
  const directory = scratch(t);
  const script = `
    const { parentPort, workerData } = require("node:worker_threads");
    import(workerData.support).then(async ({ LOG, spoolIn }) => {
      parentPort.postMessage((await spoolIn(workerData.directory).view(LOG)).id);
    });`;
  const workerData = { directory, support: import.meta.resolve("./support.ts") };
  const [id] = await once(new Worker(script, { eval: true, workerData }), "message");
  assert.equal((await spoolIn(directory).readRaw(id)).toString(), LOG);
});
