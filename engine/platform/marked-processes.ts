import { execFile } from "node:child_process";
import { readdir, readFile } from "node:fs/promises";
import { promisify } from "node:util";
import { identify, type ProcessId } from "./process.ts";

async function byProc(mark: string): Promise<number[]> {
  const marked: number[] = [];
  for (const pid of (await readdir("/proc")).map(Number).filter(Number.isInteger)) {
    // A process may exit at any moment, and another user's are closed to us.
    const environment = await readFile(`/proc/${pid}/environ`, "latin1").catch(() => "");
    if (environment.split("\0").includes(mark)) marked.push(pid);
  }
  return marked;
}

async function byPs(mark: string): Promise<number[]> {
  const { stdout } = await promisify(execFile)("/bin/ps", ["-xEww", "-o", "pid=,command="], {
    maxBuffer: 1 << 28,
  });
  return stdout
    .split("\n")
    .filter((row) => row.split(" ").includes(mark))
    .map((row) => Number.parseInt(row));
}

/** The other processes that were started with `name=value` in their environment. It finds orphans that no tree shows. */
export async function markedProcesses(name: string, value: string): Promise<ProcessId[]> {
  const pids = await (process.platform === "linux" ? byProc : byPs)(`${name}=${value}`);
  return pids.flatMap((pid) => (pid !== process.pid && identify(pid)) || []);
}
