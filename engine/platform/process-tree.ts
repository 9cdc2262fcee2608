import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "../fault.ts";
import { identify, isAlive, type ProcessId } from "./process.ts";

const POLL_MS = 50;
const KILL_ROUNDS = 40;

/** A process, its parent and the leader of its session. On macOS the last is the leader of its group. */
type Kinship = readonly [pid: number, parent: number, leader: number];

function linuxPids(): number[] {
  return readdirSync("/proc").map(Number).filter(Number.isInteger);
}

/** Reads from /proc. A process may exit at any moment, and another user's are closed to us. */
function peek<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (hasCode(error, "ENOENT", "ESRCH", "EACCES", "EPERM")) return undefined;
    throw error;
  }
}

function systemReport(program: string, ...args: string[]): string[] {
  const env = { PATH: "/bin:/usr/bin:/usr/sbin", LC_ALL: "en_US.UTF-8" };
  const { stdout, stderr, error } = spawnSync(program, args, { encoding: "utf8", env, maxBuffer: 1 << 28 });
  if (error || !stdout) throw error ?? new Error(`${program} failed: ${stderr}`);
  return stdout.trim().split("\n");
}

function processTable(): Kinship[] {
  if (process.platform !== "linux") {
    const rows = systemReport("ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=");
    return rows.map((row) => row.trim().split(/\s+/).map(Number) as unknown as Kinship);
  }
  return linuxPids().flatMap((pid): Kinship[] => {
    const stat = peek(() => readFileSync(`/proc/${pid}/stat`, "latin1"));
    if (!stat) return [];
    const [, parent, , session] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return [[pid, Number(parent), Number(session)]];
  });
}

/** Those of `roots` that are alive, then everything below them. */
function liveTree(roots: readonly ProcessId[]): ProcessId[] {
  const table = processTable();
  // Checked after the table was read, so that the table's pids meant these very processes.
  const tree = new Map(roots.filter(isAlive).map((id) => [id.pid, id]));
  for (const above of tree.keys()) {
    for (const [pid, parent, leader] of table) {
      const id = (parent === above || leader === above) && !tree.has(pid) && identify(pid);
      if (id) tree.set(pid, id);
    }
  }
  return [...tree.values()];
}

/** The live processes below `root`. An orphan counts while it is in a session that one of them leads. */
export function descendantsOf(root: ProcessId): ProcessId[] {
  return liveTree([root]).slice(1);
}

function signal(id: ProcessId, name: NodeJS.Signals): void {
  try {
    if (isAlive(id)) process.kill(id.pid, name);
  } catch (error) {
    // One that we may not signal stays alive, and is reported as such.
    if (!hasCode(error, "ESRCH", "EPERM")) throw error;
  }
}

/** Asks `root` and its descendants to end, kills what is left after `graceMs`, and tells whether all are gone. */
export async function terminateTree(root: ProcessId, graceMs = 3000): Promise<boolean> {
  const others = (roots: ProcessId[]): ProcessId[] => liveTree(roots).filter((id) => id.pid !== process.pid);
  let tree = others([root]);
  for (const id of tree) {
    signal(id, "SIGTERM");
    // A suspended process handles nothing until it runs again.
    signal(id, "SIGCONT");
  }
  const killAt = performance.now() + graceMs;
  for (let kills = 0; tree.length > 0 && kills < KILL_ROUNDS;) {
    if (performance.now() >= killAt) {
      for (const id of tree) signal(id, "SIGKILL");
      kills++;
    }
    await sleep(POLL_MS);
    // Looking again finds what they started on their way out.
    tree = others(tree);
  }
  return tree.length === 0;
}

function usersByProc(inside: (path: string | undefined) => boolean): number[] {
  return linuxPids().filter((pid) => {
    const leadsInside = (link: string): boolean => inside(peek(() => readlinkSync(`/proc/${pid}/${link}`)));
    return (
      leadsInside("cwd") ||
      leadsInside("exe") ||
      peek(() => readdirSync(`/proc/${pid}/fd`))?.some((fd) => leadsInside(`fd/${fd}`))
    );
  });
}

function usersByLsof(inside: (path: string) => boolean): number[] {
  const users = new Set<number>();
  let pid = 0;
  for (const line of systemReport("lsof", "-nPw", "-Fpn", "-u", String(process.getuid?.()))) {
    if (line.startsWith("p")) pid = Number(line.slice(1));
    else if (line.startsWith("n") && inside(line.slice(1))) users.add(pid);
  }
  return [...users];
}

/**
 * The pids, this one included, that work in `folder` or hold a file under it; undefined when that cannot be
 * known. Other users' processes are not seen, and cannot enter our state folder.
 */
export function usersOf(folder: string): number[] | undefined {
  try {
    const prefix = `${realpathSync.native(folder)}/`.normalize();
    const inside = (path: string | undefined): boolean => `${path}/`.normalize().startsWith(prefix);
    if (process.platform === "linux") return usersByProc(inside);
    // lsof prints these characters as escapes, so no path would match.
    return /[\p{C}\\]/u.test(prefix) ? undefined : usersByLsof(inside);
  } catch (error) {
    return hasCode(error, "ENOENT") && (error as NodeJS.ErrnoException).path === folder ? [] : undefined;
  }
}
