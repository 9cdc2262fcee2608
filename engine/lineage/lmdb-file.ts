// One LMDB file and its seal. LMDB trusts its file, and a damaged one can crash the process that opens it.
// The seal is the file's stat as we last left it; a file that differs is first read by another process.
import { spawnSync } from "node:child_process";
import { closeSync, constants, openSync, writeSync } from "node:fs";
import { open, type RootDatabase } from "lmdb";
import { builtFile } from "../built-file.ts";
import { readOptional, stampOf, statOf } from "../git/files.ts";

export { ABORT } from "lmdb";

export const DAMAGED_STATUS = 3;
const CHECK_MS = 60_000;
const SEAL_BYTES = 96;
const CRASHES = new Set<string | null>(["SIGSEGV", "SIGBUS", "SIGABRT", "SIGFPE", "SIGILL", "SIGTRAP"]);

export function openFile(path: string): RootDatabase {
  // Each running child's process holds a reader slot.
  return open({ path, overlappingSync: false, maxReaders: 1024 });
}

function sealOf(path: string): string {
  return stampOf(statOf(path)).padEnd(SEAL_BYTES);
}

export function isSealed(path: string, sealFile: string): boolean {
  return readOptional(sealFile)?.toString() === sealOf(path);
}

/** Overwrites in place, which a full disk allows. A seal that is not written costs only a check. */
export function seal(path: string, sealFile: string): void {
  try {
    const fd = openSync(sealFile, constants.O_WRONLY | constants.O_CREAT, 0o600);
    try {
      writeSync(fd, sealOf(path), 0);
    } finally {
      closeSync(fd);
    }
  } catch {
    // The commit before it stands, and must not be reported as failed.
  }
}

export function isDamaged(path: string): boolean {
  if (!statOf(path)?.size) return false;
  const { status, signal } = spawnSync(process.execPath, [builtFile("store-check.js"), path], {
    // A Pi compiled with Bun runs a script only when told to be Bun, and then obeys a bunfig.toml in its folder.
    env: { ...process.env, BUN_BE_BUN: "1", NODE_OPTIONS: "" },
    cwd: "/",
    stdio: "ignore",
    timeout: CHECK_MS,
  });
  return status === DAMAGED_STATUS || CRASHES.has(signal);
}
