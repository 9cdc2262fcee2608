import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { identify, type ProcessId, thisProcess } from "../platform/process.ts";

/** The identity of a process that was just spawned. One that has already exited gets one that is never alive. */
export async function identifyStarted(child: ChildProcess): Promise<ProcessId> {
  const { pid } = child;
  if (pid === undefined) throw (await once(child, "error"))[0];
  return identify(pid) ?? { boot: thisProcess().boot, pid, start: "exited" };
}
