// The first program in a pane. A pane starts with its server's environment, and servers show and save command
// lines, so the real command and environment come over a private socket. Arguments: the socket, the pane's pid.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { identify, type ProcessId, thisProcess } from "../platform/process.ts";
import type { Order, Receipt } from "./handover.ts";
import { identifyStarted } from "./started.ts";

const [socketPath = "", rootPid] = process.argv.slice(2);
const socket = connect(socketPath);
const [line] = await once(createInterface(socket), "line");
const order: Order = JSON.parse(line);

const env = { ...order.env };
for (const name of order.paneVariables) {
  const value = process.env[name];
  if (value === undefined) delete env[name];
  else env[name] = value;
}
process.chdir(order.cwd);

function confirm(child: ProcessId): Promise<void> {
  const receipt: Receipt = { process: child, root: identify(Number(rootPid)) as ProcessId };
  return new Promise((resolve) => socket.end(JSON.stringify(receipt), resolve));
}

if (process.execve) {
  await confirm(thisProcess());
  process.execve(order.program, [order.program, ...order.args], env);
} else {
  // An older Bun cannot replace a process, so this one waits. Ctrl-C is meant for the child.
  process.on("SIGINT", () => {});
  const child = spawn(order.program, order.args, { env, stdio: "inherit" });
  await confirm(await identifyStarted(child));
}
