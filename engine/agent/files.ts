// What a child and its supervisor keep in the child's folder. Either may be dead when the other looks.
import { randomUUID } from "node:crypto";
import { linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { link, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { hasCode } from "../fault.ts";
import { type ProcessId, thisProcess } from "../platform/process.ts";

const NAMES = {
  /** A `Brief`, written before the launch. */
  brief: "brief.json",
  session: "session.jsonl",
  /** What Pi printed, where the host can keep it. */
  log: "output.log",
  /** Holds the one process that may be this child, or `null` once nobody may. */
  claim: "claim.json",
  /** Appears once the child's socket accepts connections. */
  listening: "listening",
  /** An `Ending`, written by the child before it exits. */
  ending: "ending.json",
  /** The processes that have been told to end, one on each line. */
  signalled: "signalled.jsonl",
  /** Everything that a failed child said. */
  answers: "answers.md",
};

export function childFile(folder: string, file: keyof typeof NAMES): string {
  return join(folder, NAMES[file]);
}

/** Holds a `FullEnding` for a persistent child's task. Tasks are numbered from 1. */
export function resultFile(folder: string, task: number): string {
  return join(folder, `result-${task}.json`);
}

/** Creates a file whole and durably, unless it exists. Returns whether this call made it. */
export function writeOnce(path: string, value: unknown): boolean {
  const staged = `${path}.${process.pid}`;
  try {
    writeFileSync(staged, JSON.stringify(value), { mode: 0o600, flush: true });
    linkSync(staged, path);
    return true;
  } catch (error) {
    if (hasCode(error, "EEXIST")) return false;
    throw error;
  } finally {
    rmSync(staged, { force: true });
  }
}

/** As `writeOnce`, for a parent's thread, which must not wait for the disk. */
export async function writeOnceAsync(path: string, value: unknown): Promise<void> {
  const staged = `${path}.${randomUUID()}`;
  try {
    await writeFile(staged, JSON.stringify(value), { mode: 0o600, flush: true });
    await link(staged, path);
  } catch (error) {
    if (!hasCode(error, "EEXIST")) throw error;
  } finally {
    await rm(staged, { force: true });
  }
}

export function readIfWritten<Value>(path: string): Value | undefined {
  try {
    return JSON.parse(readFileSync(path, "utf8"));
  } catch (error) {
    if (hasCode(error, "ENOENT")) return undefined;
    throw error;
  }
}

/** Makes this process the child. Only the first to ask succeeds, so a restored pane cannot run it again. */
export function claim(folder: string): boolean {
  return writeOnce(childFile(folder, "claim"), thisProcess());
}

/** The process that became the child. If none has, none can from now on. */
export async function closeClaim(folder: string): Promise<ProcessId | undefined> {
  const path = childFile(folder, "claim");
  if (readIfWritten(path) === undefined) await writeOnceAsync(path, null);
  return readIfWritten<ProcessId | null>(path) ?? undefined;
}
