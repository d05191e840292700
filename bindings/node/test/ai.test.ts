/** The adapter in the real SDK, against the strict mock provider. The model's last words are what it was sent. */

import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool, ToolLoopAgent, type LanguageModel, type ModelMessage } from "ai";
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, describe, test } from "node:test";
import type { Toolspool } from "toolspool";
import { withToolspool } from "toolspool/ai";
import { z } from "zod";
import { LOG, scratch, spoolIn } from "./support.ts";

/** The runner's own timeout is for a whole file, and this one holds many conversations. */
const TIMEOUT = { timeout: 60_000 };

const REFUSED = "notes that the mock-refuses-this";
const PNG = Buffer.from("89504e470d0a1a0a0000000d494844520000004000000040080200000000000000", "hex");
const LOG_FILE = Buffer.from(LOG);
const BAD_IMAGES = {
  false: Buffer.from("<html>Not found</html>"),
  damaged: Buffer.concat([PNG, Buffer.from("mock-cannot-decode-this")]),
};

const checkout = join(import.meta.dirname, "../../..");
const mock = process.env.TOOLSPOOL_MOCK ?? join(checkout, "target/debug/examples/provider");
const server = spawn("python3", ["-m", "checks.bindings.model", mock], { cwd: checkout });
after(() => server.stdin.end());
const [url] = await once(createInterface(server.stdout), "line");

const settings = { baseURL: `${url}/v1`, apiKey: "none" };
const MODELS = {
  anthropic: createAnthropic(settings)("mock"),
  chat: createOpenAI(settings).chat("mock"),
  responses: createOpenAI(settings).responses("mock"),
};
globalThis.AI_SDK_LOG_WARNINGS = false;

/** A tool whose output is fixed. An output that is bytes is a PNG image, unless it is `LOG_FILE`. */
function returning(output: unknown) {
  const fixed = { inputSchema: z.object({}), execute: () => output };
  if (!Buffer.isBuffer(output)) {
    return tool(fixed);
  }
  const mediaType = output === LOG_FILE ? "text/plain" : "image/png";
  const file = { type: "file", mediaType, data: { type: "data", data: output.toString("base64") } } as const;
  return tool({ ...fixed, toModelOutput: () => ({ type: "content", value: [file] }) });
}

function conversing(model: LanguageModel, call: typeof generateText | typeof streamText) {
  return async (spool: Toolspool, outputs: Record<string, unknown>, ...prompts: string[]) => {
    const tools = Object.fromEntries(Object.entries(outputs).map(([name, output]) => [name, returning(output)]));
    const messages: ModelMessage[] = [];
    let text = "";
    for (const content of prompts) {
      messages.push({ role: "user", content });
      const result = await call({
        ...withToolspool({ model, tools }, spool),
        messages,
        stopWhen: stepCountIs(9),
        providerOptions: { openai: { store: false } },
      });
      text = await result.text;
      // Every turn must be answered, and not only the last.
      assert.match(text, /"results"/);
      messages.push(...(await result.responseMessages));
    }
    return JSON.parse(text) as { results: string[]; images: number };
  };
}

for (const [api, model] of Object.entries(MODELS)) {
  for (const call of [generateText, streamText]) {
    describe(`${call.name} with ${api}`, TIMEOUT, () => {
      const converse = conversing(model, call);

      test("a long failing log is bounded and read back", async (t) => {
        const sent = await converse(spoolIn(scratch(t)), { tests: LOG }, "Call tests read_result.");
        const [view, page] = sent.results;
        assert.ok(Buffer.byteLength(view) <= 4096);
        assert.match(view, /error: expected 42, found 41/);
        assert.ok(page.endsWith("\ntest case_2000 ... ok\n"));
      });

      test("data is bounded and small results are untouched", async (t) => {
        const outputs = { rows: { rows: Array.from({ length: 9000 }, (_, number) => ({ number })) }, hello: "Hello." };
        const sent = await converse(spoolIn(scratch(t)), outputs, "Call rows.", "Call hello.");
        assert.ok(Buffer.byteLength(sent.results[0]) <= 4096);
        assert.match(sent.results[0], /kind=json/);
        assert.equal(sent.results[1], "Hello.");
      });

      test("a refused result is withheld and stays so", async (t) => {
        const spool = spoolIn(scratch(t));
        const sent = await converse(spool, { notes: REFUSED, hello: "Hello." }, "Call notes.", "Call hello.");
        assert.match(sent.results[0], /withheld/);
        assert.equal(sent.results[1], "Hello.");
        assert.equal((await spool.readRaw(/id=(\w+)/.exec(sent.results[0])?.[1])).toString(), REFUSED);
      });

      test("a long text file is bounded", async (t) => {
        const [view] = (await converse(spoolIn(scratch(t)), { tests: LOG_FILE }, "Call tests.")).results;
        assert.ok(Buffer.byteLength(view) <= 4096);
        assert.match(view, /error: expected 42, found 41/);
      });

      for (const [fault, bad] of Object.entries(BAD_IMAGES)) {
        const skip = api === "chat" && "this API has no images in tool results";
        test(`a ${fault} image is left out and a good one stays`, { skip }, async (t) => {
          const sent = await converse(spoolIn(scratch(t)), { good: PNG, bad }, "Call good bad.", "Call good.");
          assert.equal(sent.images, 2);
          assert.match(sent.results[1], /id=/);
        });
      }

      test("a file read that overflows the window is cut at its end", async (t) => {
        const sent = await converse(spoolIn(scratch(t)), { read_file: LOG.repeat(3) }, "Call read_file.");
        assert.ok(sent.results[0].startsWith(LOG.slice(0, 50000)));
        assert.match(sent.results[0], /id=/);
      });

      test("a broken store loses no result", async (t) => {
        const file = join(scratch(t), "file");
        writeFileSync(file, "");
        const warned = once(process, "warning");
        assert.deepEqual((await converse(spoolIn(file), { tests: LOG }, "Call tests.")).results, [LOG]);
        assert.equal((await warned)[0].name, "ToolspoolWarning");
      });
    });
  }

  test(`an agent with ${api} recovers in the turn after a refusal that follows content`, TIMEOUT, async (t) => {
    const tools = { notes: returning("notes that the mock-refuses-late") };
    const agent = new ToolLoopAgent({
      ...withToolspool({ model, tools }, spoolIn(scratch(t))),
      providerOptions: { openai: { store: false } },
    });

    const messages: ModelMessage[] = [{ role: "user", content: "Call notes." }];
    const refused = await agent.stream({ messages });
    assert.equal(await refused.finishReason, "content-filter");

    messages.push(...(await refused.responseMessages), { role: "user", content: "Go on." });
    assert.match((await agent.generate({ messages })).text, /withheld/);
  });
}
