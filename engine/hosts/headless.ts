import { spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import * as Effect from "effect/Effect";
import { toFault } from "../fault.ts";
import { identifyStarted } from "./started.ts";
import type { Host, Launch } from "./host.ts";
import type { Placement } from "./placement.ts";
import { prepare } from "./prepare.ts";

async function open(launch: Launch): Promise<Placement> {
  const { program, args, cwd, env } = prepare(launch);
  const log = openSync(launch.logFile, "a");
  try {
    // Its own session and no pipe to us: neither our death nor our terminal's reaches it.
    const child = spawn(program, args, { cwd, env, detached: true, stdio: ["ignore", log, log] });
    child.unref();
    return { host: "headless", process: await identifyStarted(child) };
  } finally {
    closeSync(log);
  }
}

/** Runs a child in the background, with no terminal and an empty stdin. */
export const headlessHost: Host = {
  name: "headless",
  hasPane: false,
  paneName: Effect.undefined,
  open: (launch) => Effect.uninterruptible(Effect.tryPromise({ try: () => open(launch), catch: toFault })),
  close: () => Effect.void,
};
