import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { onTestFinished, vi } from "vitest";
import { chooseHost, hostOf } from "../../engine/hosts/choose.ts";
import { terminateTree } from "../../engine/platform/process-tree.ts";
import { scratch } from "../support/repo.ts";

export const run = Effect.runPromise;
export const until = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 });
export const close = (placement) => run(hostOf(placement).close(placement));
export const hostIn = (env, setting = "auto") => Effect.runSync(chooseHost(setting, env, true));

export const launchOf = (options = {}) => ({
  title: "fix ← main",
  command: ["sleep", "600"],
  cwd: scratch(),
  env: { PATH: process.env.PATH },
  logFile: join(scratch(), "logs", "child.log"),
  ...options,
});

/** Starts a child that ends with the test. */
export async function open(host, options = {}) {
  const launch = launchOf(options);
  const placement = await run(host.open(launch));
  onTestFinished(() => terminateTree(placement.pane?.root ?? placement.process, 0));
  return { ...placement, launch, log: () => readFileSync(launch.logFile, "utf8") };
}

/** Starts a child that tells how it was started. */
export async function probe(host, options = {}, args = []) {
  const script = `console.error(JSON.stringify({ pid: process.pid, cwd: process.cwd(), args: process.argv.slice(1), env: process.env, terminal: !!process.stdout.isTTY }));
    setInterval(() => {}, 1000);`;
  const child = await open(host, { ...options, command: [process.execPath, "-e", script, "--", ...args] });
  return { ...child, seen: await until(() => JSON.parse(child.log())) };
}
