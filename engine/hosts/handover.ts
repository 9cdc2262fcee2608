import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { dirname, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { builtFile } from "../built-file.ts";
import { privateSocketPath } from "../platform/private-socket.ts";
import type { ProcessId } from "../platform/process.ts";
import type { Launch } from "./host.ts";
import type { Start } from "./prepare.ts";

const START_TIMEOUT_MS = 30_000;
const CHECK_MS = 500;

/** What the launcher is sent. */
export interface Order extends Start {
  /** The variables that describe the new pane, which keep the values that its server gave them. */
  readonly paneVariables: readonly string[];
}

/** What the launcher answers. */
export interface Receipt {
  readonly process: ProcessId;
  readonly root: ProcessId;
}

// The scripts are constants; paths reach them as arguments. A Pi compiled with Bun runs scripts only under
// BUN_BE_BUN, and would load code named by a bunfig.toml in its folder, hence the `cd`.
const LAUNCH = 'cd /; NODE_OPTIONS= BUN_BE_BUN=1 exec "$1" "$2" "$3" $$ 2>>"$4"';
// A socket that is still there means that the launcher never came for its order.
const LAUNCH_THEN_SHELL = `trap : INT; (${LAUNCH}); [ -S "$3" ] && exit; cd "$5"; exec "\${SHELL:-/bin/sh}"`;

/** Gives one launcher its order, over a socket that exists only until then. */
interface Handover {
  /** What the pane must run. It holds nothing secret. */
  readonly argv: string[];
  /** Waits for the child to start, and gives up once `paneExists` says that it never will. */
  started(paneExists: () => Promise<boolean>): Promise<Receipt>;
  close(): void;
}

export async function offer(launch: Launch, order: Order): Promise<Handover> {
  const logFile = resolve(launch.logFile);
  const path = privateSocketPath(dirname(logFile), randomBytes(6).toString("hex"));
  const script = launch.keepOpen ? LAUNCH_THEN_SHELL : LAUNCH;
  const launcher = [process.execPath, builtFile("pane-launcher.js"), path];
  const answer = Promise.withResolvers<string>();
  let client: Socket | undefined;
  const server = createServer((socket) => {
    client = socket;
    server.close();
    socket.write(`${JSON.stringify(order)}\n`);
    text(socket).then(answer.resolve, () => answer.resolve(""));
  });
  await once(server.listen(path), "listening");

  return {
    argv: ["/bin/sh", "-c", script, "replicate", ...launcher, logFile, order.cwd],
    async started(paneExists) {
      let reply: string | undefined;
      for (let waited = 0; reply === undefined && waited < START_TIMEOUT_MS; waited += CHECK_MS) {
        reply = await Promise.race([answer.promise, sleep(CHECK_MS, undefined, { ref: false })]);
        if (reply === undefined && !(await paneExists()) && !client) reply = "";
      }
      if (reply) return JSON.parse(reply);
      const cause = reply === undefined ? `did not start within ${START_TIMEOUT_MS / 1000} s` : "exited";
      const output = readFileSync(logFile, "utf8").slice(-2000).trim();
      throw new Error(`its launcher ${cause}${output && `:\n${output}`}`);
    },
    close() {
      server.close();
      client?.destroy();
    },
  };
}
