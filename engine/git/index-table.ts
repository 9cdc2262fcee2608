// Parses one index file. Entries stay in the file's bytes until they are asked for.
import { createHash } from "node:crypto";
import { Fault } from "../fault.ts";
import { viewOf } from "./bytes.ts";
import { damaged } from "./files.ts";
import type { HashFormat, Oid } from "./object.ts";
import type { RepoPath } from "./path.ts";

/** Git's stat block: ctime s and ns, mtime s and ns, dev, ino, mode, uid, gid, size, each a big-endian uint32. */
export const STAT_BYTES = 40;
export const MODE_AT = 24;
export const INDEX_HEADER_BYTES = 12;

/** The 16 bits after an entry's id. */
export const Flag = { assumeUnchanged: 0x8000, extended: 0x4000, stage: 0x3000, length: 0x0fff } as const;
/** The next 16 bits, if the entry is extended. */
export const ExtendedFlag = { skipWorktree: 0x4000 } as const;

const MAX_PATH_BYTES = 32_768;

export interface IndexEntry {
  readonly path: RepoPath;
  readonly mode: number;
  readonly id: Oid;
  readonly stage: number;
  /** `STAT_BYTES` long, and shared with the cache: never change it. */
  readonly stat: Buffer;
  readonly skipWorktree: boolean;
  readonly assumeUnchanged: boolean;
}

/** Entries by position, sorted by path and then stage. */
export interface EntryTable {
  readonly count: number;
  /** The gitlinks, and the entries marked skip-worktree or assume-unchanged. */
  readonly unusual: readonly IndexEntry[];
  pathAt(position: number): RepoPath;
  entryAt(position: number): IndexEntry;
}

export interface IndexTable extends EntryTable {
  readonly extensions: ReadonlyMap<string, Buffer>;
}

/** Entries before version 4 end in one to eight NULs. */
export function paddedLength(length: number): number {
  return (length + 8) & ~7;
}

export function isUnusual({ mode, skipWorktree, assumeUnchanged }: IndexEntry): boolean {
  return skipWorktree || assumeUnchanged || mode >> 12 === 0o16;
}

/** `index.skipHash` leaves zeros in place of the checksum. */
export function checksumOf(data: Buffer, hash: HashFormat): Buffer | undefined {
  const checksum = data.subarray(-hash.bytes);
  return checksum.some((byte) => byte !== 0) ? checksum : undefined;
}

function readExtensions(path: string, data: Buffer): Map<string, Buffer> {
  const extensions = new Map<string, Buffer>();
  for (let at = 0; at < data.length;) {
    const end = at + 8 > data.length ? Infinity : at + 8 + data.readUInt32BE(at + 4);
    if (end > data.length) throw damaged(path, "an extension is cut short");
    const name = data.toString("latin1", at, at + 4);
    // An extension may be skipped only if its name starts with a capital.
    if (!/^([A-Z]|link|sdir)/.test(name)) {
      throw new Fault(
        "unsupported",
        `${path} needs the index extension ${JSON.stringify(name)}, which is not supported.`,
      );
    }
    extensions.set(name, data.subarray(at + 8, end));
    at = end;
  }
  return extensions;
}

function checkedVersion(path: string, data: Buffer, hash: HashFormat): number {
  if (data.length < INDEX_HEADER_BYTES + hash.bytes || data.toString("latin1", 0, 4) !== "DIRC") {
    throw damaged(path, "it has no index header");
  }
  const checksum = checksumOf(data, hash);
  if (checksum && !createHash(hash.name).update(data.subarray(0, -hash.bytes)).digest().equals(checksum)) {
    throw damaged(path, "its checksum is wrong");
  }
  const version = data.readUInt32BE(4);
  if (version >= 2 && version <= 4) return version;
  throw new Fault("unsupported", `${path} has index version ${version}. Only versions 2 to 4 are supported.`);
}

export function parseIndexTable(path: string, data: Buffer, hash: HashFormat): IndexTable {
  const version = checkedVersion(path, data, hash);
  const view = viewOf(data);
  const count = view.getUint32(8);
  const end = data.length - hash.bytes;
  const flagsAt = STAT_BYTES + hash.bytes;
  const fail = (): never => {
    throw damaged(path, "an entry is malformed or cut short");
  };
  if (count * (flagsAt + 4) > end) fail();

  const offsets = new Uint32Array(count);
  const lengths = new Uint16Array(count);
  // Version 4 stores a path as the number of bytes to drop from the one before, and the bytes to add.
  // Each entry is linked to the nearest earlier one that keeps less, which holds the bytes just before its own.
  const kept = new Uint16Array(version === 4 ? count : 0);
  const suffixes = new Uint32Array(kept.length);
  const lenders = new Int32Array(kept.length);
  const flagged: number[] = [];
  let at = INDEX_HEADER_BYTES;
  for (let position = 0, length = 0; position < count; position++) {
    if (at + flagsAt + 4 > end) fail();
    const flags = view.getUint16(at + flagsAt);
    let nameAt = at + flagsAt + (flags & Flag.extended ? 4 : 2);
    let keep = 0;
    if (version === 4) {
      let drop = -1;
      do drop = (drop + 1) * 128 + ((data[nameAt] ?? fail()) & 0x7f);
      while ((data[nameAt++] as number) >= 0x80);
      keep = position === 0 ? 0 : length - drop;
      let lender = position - 1;
      while (lender >= 0 && (kept[lender] as number) >= keep) lender = lenders[lender] as number;
      kept[position] = keep;
      suffixes[position] = nameAt;
      lenders[position] = lender;
    }
    length = flags & Flag.length;
    if (length === Flag.length) length = keep + data.indexOf(0, nameAt) - nameAt;
    const nul = nameAt + length - keep;
    if (keep < 0 || length < keep || length > MAX_PATH_BYTES || data[nul] !== 0) fail();
    offsets[position] = at;
    lengths[position] = length;
    if (flags & (Flag.assumeUnchanged | Flag.extended) || view.getUint32(at + MODE_AT) >> 12 === 0o16)
      flagged.push(position);
    at = version === 4 ? nul + 1 : at + paddedLength(nul - at);
  }
  if (at > end) fail();

  const pathAt = (position: number): RepoPath => {
    let length = lengths[position] as number;
    if (version < 4) {
      const start = (offsets[position] as number) + flagsAt;
      const nameAt = start + (view.getUint16(start) & Flag.extended ? 4 : 2);
      return data.toString("latin1", nameAt, nameAt + length);
    }
    let name = "";
    for (let part = position; length > 0; part = lenders[part] as number) {
      const start = suffixes[part] as number;
      name = data.toString("latin1", start, start + length - (kept[part] as number)) + name;
      length = kept[part] as number;
    }
    return name;
  };
  const entryAt = (position: number): IndexEntry => {
    const start = offsets[position] as number;
    const flags = view.getUint16(start + flagsAt);
    const extended = flags & Flag.extended ? view.getUint16(start + flagsAt + 2) : 0;
    return {
      path: pathAt(position),
      mode: view.getUint32(start + MODE_AT),
      id: data.toString("hex", start + STAT_BYTES, start + flagsAt),
      stage: (flags & Flag.stage) >> 12,
      stat: data.subarray(start, start + STAT_BYTES),
      skipWorktree: (extended & ExtendedFlag.skipWorktree) !== 0,
      assumeUnchanged: (flags & Flag.assumeUnchanged) !== 0,
    };
  };
  const extensions = readExtensions(path, data.subarray(at, end));
  return { count, unusual: flagged.map(entryAt).filter(isUnusual), pathAt, entryAt, extensions };
}
