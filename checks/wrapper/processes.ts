import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

export const TOOLSPOOL = process.env.TOOLSPOOL ?? "toolspool";

export const EVERYTHING = "node_modules/@modelcontextprotocol/server-everything/dist/index.js";

/** What a stdio transport needs to start the wrapper. */
export function wrapper(...args: string[]) {
  const env = process.env as Record<string, string>;
  return { command: TOOLSPOOL, args: ["wrap", ...args], env, stderr: "ignore" as const };
}

/** Runs a Node script that serves HTTP for as long as `use` takes. */
export async function serving<T>(script: string[], use: (url: string) => Promise<T>): Promise<T> {
  const server = spawn("node", ["--import", "./loopback.ts", ...script], { stdio: ["ignore", "pipe", "ignore"] });
  try {
    const url = await new Promise<string>((resolve, reject) => {
      createInterface(server.stdout).on("line", (line) => line.startsWith("url ") && resolve(line.slice(4)));
      server.on("exit", () => reject(new Error(`${script[0]} did not start`)));
    });
    return await use(url);
  } finally {
    server.kill("SIGKILL");
  }
}
