import { execFile, spawnSync } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { setImmediate as breathe, setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { hasCode } from "../fault.ts";
import { identify, isAlive, type ProcessId } from "./process.ts";

const POLL_MS = 50;
const KILL_ROUNDS = 40;
/** Pi's own thread reads the process table, so it does that in slices of this many. */
const SLICE = 32;
const REPORTING = { env: { PATH: "/bin:/usr/bin:/usr/sbin", LC_ALL: "en_US.UTF-8" }, maxBuffer: 1 << 28 };

/** A process, its parent and the leader of its session. On macOS the last is the leader of its group. */
type Kinship = readonly [pid: number, parent: number, leader: number];

function linuxPids(): number[] {
  return readdirSync("/proc").map(Number).filter(Number.isInteger);
}

/** Reads from /proc. A process may exit at any moment, and another user's are closed to us. */
function peek<T>(read: () => T): T | undefined {
  // Most reads fail, and the stack trace would be most of their cost.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return read();
  } catch (error) {
    if (hasCode(error, "ENOENT", "ESRCH", "EACCES", "EPERM")) return undefined;
    throw error;
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

async function processTable(): Promise<Kinship[]> {
  if (process.platform !== "linux") {
    const { stdout } = await promisify(execFile)(
      "ps",
      ["-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="],
      REPORTING,
    );
    return stdout
      .trim()
      .split("\n")
      .map((row) => row.trim().split(/\s+/).map(Number) as unknown as Kinship);
  }
  const table: Kinship[] = [];
  for (const [count, pid] of linuxPids().entries()) {
    if (count % SLICE === 0) await breathe();
    const stat = peek(() => readFileSync(`/proc/${pid}/stat`, "latin1"));
    if (!stat) continue;
    const [, parent, , session] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    table.push([pid, Number(parent), Number(session)]);
  }
  return table;
}

/** Those of `roots` that are alive, then everything below them. */
async function liveTree(roots: readonly ProcessId[]): Promise<ProcessId[]> {
  const table = roots.some(isAlive) ? await processTable() : [];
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
export async function descendantsOf(root: ProcessId): Promise<ProcessId[]> {
  return (await liveTree([root])).slice(1);
}

/** Returns false for a process that we may not signal. */
function signal(id: ProcessId, name: NodeJS.Signals): boolean {
  try {
    if (isAlive(id)) process.kill(id.pid, name);
  } catch (error) {
    if (hasCode(error, "EPERM")) return false;
    if (!hasCode(error, "ESRCH")) throw error;
  }
  return true;
}

/** Asks `root` and its descendants to end, kills what is left after `graceMs`, and tells whether all are gone. */
export async function terminateTree(root: ProcessId, graceMs = 3000): Promise<boolean> {
  const others = async (roots: ProcessId[]): Promise<ProcessId[]> =>
    (await liveTree(roots)).filter((id) => id.pid !== process.pid);
  let tree = await others([root]);
  // A suspended process handles nothing until it runs again. Waiting is no use for one that is out of reach.
  const beyondReach = tree
    .filter((id) => !(signal(id, "SIGTERM") && signal(id, "SIGCONT")))
    .map(({ pid }) => pid);
  const killAt = performance.now() + graceMs;
  for (let kills = 0; tree.some(({ pid }) => !beyondReach.includes(pid)) && kills < KILL_ROUNDS;) {
    if (performance.now() >= killAt) {
      for (const id of tree) signal(id, "SIGKILL");
      kills++;
    }
    await sleep(POLL_MS);
    // Looking again finds what they started on their way out.
    tree = await others(tree);
  }
  return tree.length === 0;
}

function usersByProc(inside: (path: string | undefined) => boolean): number[] {
  return linuxPids().filter((pid) => {
    const linkOf = (name: string): string | undefined => peek(() => readlinkSync(`/proc/${pid}/${name}`));
    // A kernel thread has no program, and a process that hides its program hides the rest too.
    const program = linkOf("exe");
    if (program === undefined) return false;
    return (
      inside(program) ||
      inside(linkOf("cwd")) ||
      peek(() => readdirSync(`/proc/${pid}/fd`))?.some((fd) => inside(linkOf(`fd/${fd}`)))
    );
  });
}

function usersByLsof(inside: (path: string) => boolean): number[] {
  const users = new Set<number>();
  let pid = 0;
  const { stdout, stderr, error } = spawnSync(
    "lsof",
    ["-nPw", "-Fpn", "-u", String(process.getuid?.())],
    REPORTING,
  );
  if (error || stdout.length === 0) throw error ?? new Error(`lsof failed: ${stderr}`);
  for (const line of stdout.toString().split("\n")) {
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
