import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { scratch, spoolIn } from "./support.ts";

test("a command gives its status and a view", async (t) => {
  const spool = spoolIn(scratch(t));
  const answer = await spool.run('seq 50000; echo "error: $FAULT_NAME"; seq 50000; exit 3', {
    env: { FAULT_NAME: "planted" },
  });
  assert.deepEqual([answer.receipt.status, answer.receipt.exitCode], ["exited", 3]);
  assert.match(answer.text, /error: planted/);
  assert.equal((await spool.run(["sleep", "600"], { timeout: 50 })).receipt.status, "timed_out");
});

test("a running command takes input and is stopped", async (t) => {
  const spool = spoolIn(scratch(t));
  const { id, receipt } = await spool.run("echo ready; cat; sleep 600", { stdin: true, until: "ready", wait: "50s" });
  assert.deepEqual([receipt.status, receipt.matched], ["running", true]);
  await spool.send(id, "hello\n", { eof: true });
  assert.ok((await spool.poll(id, { until: "hello", wait: 50_000 })).text.endsWith("\nhello\n"));
  assert.equal((await spool.stop(id)).receipt.status, "stopped");
});

test("an abort stops the commands that are waited for, and the waits stall no file operation", async (t) => {
  const directory = scratch(t);
  const spool = spoolIn(directory);
  const controller = new AbortController();
  const pipes = Array.from({ length: 8 }, (_, number) => join(directory, `pipe${number}`));
  execFileSync("mkfifo", pipes);

  const runs = pipes.map((pipe) => spool.run(`echo $$ > '${pipe}'; exec sleep 600`, { signal: controller.signal }));
  const processes = await Promise.all(pipes.map((pipe) => readFile(pipe, "utf8")));
  controller.abort();
  await Promise.all(runs.map((run) => assert.rejects(run, { name: "AbortError" })));
  for (const id of processes) {
    assert.throws(() => process.kill(Number(id), 0), { code: "ESRCH" });
  }
});

test("the workspace merges an edit with the disk, and gives its outcomes as data", async (t) => {
  const directory = scratch(t);
  const notes = join(directory, "project/notes.txt");
  mkdirSync(join(directory, "project"));
  writeFileSync(notes, "one\ntwo\n");
  const { workspace } = spoolIn(directory, { mounts: { app: join(directory, "project") } });

  const reading = await workspace.read("app/notes.txt");
  writeFileSync(notes, "one\ntwo\nthree\n");
  await workspace.write("app/notes.txt", "ONE\ntwo\n", { basedOn: reading.answer.id });
  await workspace.edit("app/notes.txt", "two", "TWO");
  assert.deepEqual((await workspace.materialize({ dryRun: true })).wouldOverwrite, ["app/notes.txt"]);
  await workspace.materialize();
  assert.equal(readFileSync(notes, "utf8"), "ONE\nTWO\nthree\n");

  assert.deepEqual((await workspace.search("TWO")).hits, [{ path: "app/notes.txt", line: 2, text: "TWO" }]);
  assert.equal((await workspace.log()).calls[0].steps[0].action, "overwrote");
  assert.deepEqual((await workspace.undo()).changes.overwritten, ["app/notes.txt"]);
  assert.equal((await workspace.list()).mounts[0].isAvailable, true);
  assert.deepEqual((await workspace.sync()).conflicts, []);
  const basedOn = (await workspace.read("app/notes.txt")).answer.id;
  assert.equal((await workspace.delete("app/notes.txt", { basedOn })).state, "pending_deletion");
  await workspace.branch("trial");
  await workspace.switch("trial");
  assert.equal((await workspace.branches()).current, "trial");

  const picture = Buffer.from("GIF89a\x01\0\x01\0\0\0\0;");
  writeFileSync(join(directory, "project/dot.gif"), picture);
  assert.deepEqual((await workspace.read("app/dot.gif")).image, { mediaType: "image/gif", bytes: picture });
  await assert.rejects(workspace.read("elsewhere/notes.txt"), { kind: "workspace", message: /elsewhere/ });
});
