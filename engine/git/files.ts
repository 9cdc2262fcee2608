import {
  type BigIntStats,
  closeSync,
  existsSync,
  fchmodSync,
  fsyncSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  statSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { LRUCache } from "lru-cache";
import { Fault, hasCode } from "../fault.ts";

/** The result of `action`, or `undefined` when the file that it needs is not there. */
export function unlessAbsent<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (hasCode(error, "ENOENT", "ENOTDIR", "EISDIR")) return undefined;
    throw error;
  }
}

export function statOf(path: string): BigIntStats | undefined {
  return unlessAbsent(() => statSync(path, { bigint: true, throwIfNoEntry: false }));
}

/** A file's bytes, if it exists. Absence is common, and a stat finds it without the cost of an exception. */
export function readOptional(path: string): Buffer | undefined {
  return statOf(path)?.isFile() ? unlessAbsent(() => readFileSync(path)) : undefined;
}

export function removeFile(path: string): void {
  if (existsSync(path)) unlessAbsent(() => unlinkSync(path));
}

export function namesIn(folder: string): string[] {
  return (statOf(folder) && unlessAbsent(() => readdirSync(folder))) ?? [];
}

/** Differs between two versions of a file, unless the first was racy. */
export function stampOf(stats: BigIntStats | undefined): string {
  return stats ? `${stats.ino}:${stats.size}:${stats.mtimeNs}:${stats.ctimeNs}` : "";
}

/** File times lag the clock by up to 10 ms, or by two seconds more where they have no fraction. */
const FINE_TICK_MS = 20;
const COARSE_TICK_MS = 2020;

/** Whether a file that changed at `changed` could change again at `now` and keep its times. Both are in ms. */
export function isRacyTime(changed: number, now: number): boolean {
  return changed >= now - (changed % 1000 === 0 ? COARSE_TICK_MS : FINE_TICK_MS);
}

export function isRacy(stats: BigIntStats | undefined, now: number): boolean {
  return stats !== undefined && isRacyTime(Number(stats.ctimeNs / 1000n) / 1000, now);
}

/** A file counts for half of this at most, so that a parent's large index outlasts a copy's. */
const PARSED_BYTES = 4 * 1024 * 1024;

/** A cache that parses a file again only when it changed. It gives `undefined` for an absent file. */
export function parsedFiles<T>(): (
  path: string,
  parse: (data: Buffer, stats: BigIntStats) => T,
) => T | undefined {
  const cache = new LRUCache<string, { stamp: string; racyData: Buffer | undefined; value: T }>({
    max: 8,
    maxSize: PARSED_BYTES,
  });
  return (path, parse) => {
    for (;;) {
      const now = Date.now();
      const stats = statOf(path);
      if (!stats) return undefined;
      const stamp = stampOf(stats);
      const known = cache.get(path);
      if (known?.stamp === stamp && !known.racyData) return known.value;
      const data = unlessAbsent(() => readFileSync(path));
      if (stampOf(statOf(path)) !== stamp) continue;
      if (!data) throw damaged(path, "it is not a file");
      const value = known?.stamp === stamp && known.racyData?.equals(data) ? known.value : parse(data, stats);
      cache.set(
        path,
        { stamp, racyData: isRacy(stats, now) ? data : undefined, value },
        { size: Math.min(data.length + 1, PARSED_BYTES / 2) },
      );
      return value;
    }
  };
}

/** Fills `data` from `position`, and returns the part that it filled: all, except at the end of the file. */
export function readInto(data: Buffer, fd: number, position: number): Buffer {
  for (let filled = 0; filled < data.length;) {
    const count = readSync(fd, data, filled, data.length - filled, position + filled);
    if (count === 0) return data.subarray(0, filled);
    filled += count;
  }
  return data;
}

export function readAt(fd: number, position: number, length: number): Buffer {
  return readInto(Buffer.allocUnsafe(length), fd, position);
}

/** Makes a new file whose bytes survive a power cut. An exact `mode` overrides the umask. */
export function writeDurably(path: string, data: Buffer | string, mode: number | undefined): void {
  const fd = openSync(path, "wx", mode);
  try {
    if (mode !== undefined) fchmodSync(fd, mode);
    writeFileSync(fd, data);
    if (data.length > 0) fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
}

/** Some network file systems cannot sync a folder. */
export function cannotSync(error: unknown): boolean {
  return hasCode(error, "EINVAL", "ENOTSUP");
}

/** Makes the renames in a folder survive a power cut. `git gc` may already have removed the folder. */
export function syncFolder(folder: string): void {
  const fd = unlessAbsent(() => openSync(folder, "r"));
  if (fd === undefined) return;
  try {
    fsyncSync(fd);
  } catch (error) {
    if (!cannotSync(error)) throw error;
  } finally {
    closeSync(fd);
  }
}

export function damaged(path: string, cause: string): Fault {
  return new Fault("corrupt", `${path} is damaged: ${cause}. Run "git fsck" to check the repository.`);
}
