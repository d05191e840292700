// Runs the official conformance suite with and without the wrapper, and fails if any check comes out differently.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { globSync, mkdtempSync, readFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import { STATELESS } from "./message.ts";
import { serving, TOOLSPOOL } from "./processes.ts";

const FIXTURE = ["node", "fixture.ts"];

/** Every required scenario for a client but those of authorization, which the wrapper leaves to headers. */
const CLIENT_SCENARIOS: Record<string, string[]> = {
  "2025-11-25": ["initialize", "tools_call", "elicitation-sep1034-client-defaults", "sse-retry"],
  [STATELESS]: [
    "tools_call",
    "request-metadata",
    "sep-2322-client-request-state",
    "http-standard-headers",
    "http-custom-headers",
    "http-invalid-tool-headers",
    "json-schema-ref-no-deref",
  ],
};

/** Each verdict, as `scenario check status`. */
async function suite(...args: string[]): Promise<string[]> {
  const folder = mkdtempSync("results-");
  await once(spawn("conformance", [...args, "--output-dir", folder], { stdio: "ignore" }), "exit");
  const verdicts = globSync(`${folder}/**/checks.json`).flatMap((file) => {
    const scenario = basename(dirname(file)).replace(/-\d{4}-\d\d-\d\dT.*/, "");
    const checks: { id: string; status: string }[] = JSON.parse(readFileSync(file, "utf8"));
    return checks.filter(({ status }) => status !== "INFO").map(({ id, status }) => `${scenario} ${id} ${status}`);
  });
  assert(
    verdicts.some((verdict) => verdict.endsWith("SUCCESS")),
    `nothing passed in ${args.join(" ")}`,
  );
  return [...new Set(verdicts)];
}

function compare(what: string, direct: string[], wrapped: string[]) {
  const only = (side: string, these: string[], others: string[]) =>
    these.filter((verdict) => !others.includes(verdict)).map((verdict) => `\n      only ${side}: ${verdict}`);
  const differences = [...only("direct", direct, wrapped), ...only("wrapped", wrapped, direct)];
  const passed = (verdicts: string[]) => verdicts.filter((verdict) => verdict.endsWith("SUCCESS")).length;
  const counts = `${passed(direct)} of ${direct.length} checks pass direct, ${passed(wrapped)} of ${wrapped.length} wrapped`;
  console.log(`${differences.length ? "BAD" : "ok "} conformance, ${what}: ${counts}${differences.join("")}`);
  if (differences.length) process.exitCode = 1;
}

for (const [revision, scenarios] of Object.entries(CLIENT_SCENARIOS)) {
  const asServer = (url: string) => suite("server", "--url", url, "--requirements", revision);
  const wrapping = (...args: string[]) => serving(["front.ts", TOOLSPOOL, "wrap", ...args], asServer);
  const direct = await serving(["front.ts", ...FIXTURE], asServer);
  compare(`${revision} server on stdio`, direct, await wrapping("--", ...FIXTURE));
  compare(
    `${revision} server at a URL`,
    direct,
    await serving(["front.ts", ...FIXTURE], (url) => wrapping("--url", url)),
  );

  const asClient = async (way: string) => {
    const verdicts = [];
    for (const scenario of scenarios) {
      const command = `node suite_client.ts ${way}`;
      verdicts.push(
        ...(await suite("client", "--command", command, "--scenario", scenario, "--spec-version", revision)),
      );
    }
    return verdicts;
  };
  compare(`${revision} client`, await asClient("direct"), await asClient("wrapped"));
}
