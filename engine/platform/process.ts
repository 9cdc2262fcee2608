import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { hasCode } from "../fault.ts";

/** One run of one process. A pid alone may be reused; the three together are not. */
export interface ProcessId {
  readonly boot: string;
  readonly pid: number;
  readonly start: string;
}

const LINUX = process.platform === "linux";
let boot: string | undefined;
let own: ProcessId | undefined;

function output(program: string, ...args: string[]): string {
  return spawnSync(program, args, { encoding: "utf8", env: { LC_ALL: "C", TZ: "UTC" } }).stdout.trim();
}

/** The state letter and start time of a process, if it exists. */
function describe(pid: number): [state?: string, start?: string] {
  if (!LINUX) {
    const [state, ...start] = output("/bin/ps", "-o", "state=,lstart=", "-p", String(pid)).split(/\s+/);
    return [state, start.join(" ")];
  }
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    // The program's name, in parentheses, may itself hold spaces and parentheses.
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return [fields[0], fields[19]];
  } catch (error) {
    if (hasCode(error, "ENOENT", "ESRCH")) return [];
    throw error;
  }
}

/** The process that has `pid` now. One that has exited but is not yet reaped counts as gone. */
export function identify(pid: number): ProcessId | undefined {
  boot ??= LINUX
    ? readFileSync("/proc/sys/kernel/random/boot_id", "latin1").trim()
    : output("/usr/sbin/sysctl", "-n", "kern.bootsessionuuid");
  const [state, start] = describe(pid);
  return state && start && !/^[ZX]/.test(state) ? { boot, pid, start } : undefined;
}

export function thisProcess(): ProcessId {
  return (own ??= identify(process.pid) as ProcessId);
}

export function sameProcess(a: ProcessId | undefined, b: ProcessId): boolean {
  return a?.boot === b.boot && a.pid === b.pid && a.start === b.start;
}

export function isAlive(id: ProcessId): boolean {
  return sameProcess(identify(id.pid), id);
}
