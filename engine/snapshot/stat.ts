// File metadata in the layout of Git's index, so that it passes between caches and indexes unconverted.
import { type BigIntStats, lstatSync, type PathLike, type Stats } from "node:fs";
import { hasCode } from "../fault.ts";
import { isRacyTime } from "../git/files.ts";
import { MODE_AT, STAT_BYTES } from "../git/index-table.ts";

/** `STAT_BYTES` bytes: ctime and mtime as seconds and nanoseconds, device, inode, mode, owner, group, size. */
export type StatBlock = Buffer;

export const NO_STAT: StatBlock = Buffer.alloc(STAT_BYTES);

const SECOND = 1_000_000_000n;

const SLAB_BYTES = 256 * STAT_BYTES;
let slab = Buffer.alloc(0);

/** Not from Node's shared pool: a scan keeps every block, and each would keep the garbage around it alive. */
function newBlock(): StatBlock {
  if (slab.length === 0) slab = Buffer.allocUnsafeSlow(SLAB_BYTES);
  const block = slab.subarray(0, STAT_BYTES);
  slab = slab.subarray(STAT_BYTES);
  return block;
}

export function toStatBlock(stats: BigIntStats): StatBlock {
  const block = newBlock();
  const { ctimeNs, mtimeNs, dev, ino, mode, uid, gid, size } = stats;
  const fields = [
    ctimeNs / SECOND,
    ctimeNs % SECOND,
    mtimeNs / SECOND,
    mtimeNs % SECOND,
    dev,
    ino,
    mode,
    uid,
    gid,
    size,
  ];
  fields.forEach((field, index) => block.writeUInt32BE(Number(BigInt.asUintN(32, field)), 4 * index));
  return block;
}

/** What is at `path`, without following a final symlink. Only absence gives `undefined`. */
export function inspect(path: PathLike): BigIntStats | undefined {
  try {
    return lstatSync(path, { bigint: true, throwIfNoEntry: false });
  } catch (error) {
    if (hasCode(error, "ENOTDIR")) return undefined;
    throw error;
  }
}

export function statBlock(path: PathLike): StatBlock | undefined {
  const stats = inspect(path);
  return stats && toStatBlock(stats);
}

export function diskMode(data: Buffer, at = 0): number {
  return data.readUInt32BE(at + MODE_AT);
}

export function withDiskMode(mode: number): StatBlock {
  const block = Buffer.alloc(STAT_BYTES);
  block.writeUInt32BE(mode, MODE_AT);
  return block;
}

export function permissions(block: StatBlock): number {
  return diskMode(block) & 0o777;
}

export function isFolder(data: Buffer, at = 0): boolean {
  return (diskMode(data, at) & 0o170000) === 0o040000;
}

export function isSymlink(data: Buffer, at = 0): boolean {
  return (diskMode(data, at) & 0o170000) === 0o120000;
}

/** Sockets, FIFOs and devices are not files to Git. */
export function isOrdinary(block: StatBlock): boolean {
  return (diskMode(block) & 0o170000) === 0o100000 || isFolder(block) || isSymlink(block);
}

/** The low 32 bits of the size. */
export function sizeBits(block: StatBlock): number {
  return block.readUInt32BE(36);
}

/** Whether two blocks agree in times, inode and size. An index holds Git's mode, and devices get renumbered. */
export function sameStat(a: StatBlock | undefined, b: StatBlock): boolean {
  return a !== undefined && a.compare(b, 0, 8, 0, 8) === 0 && sameContentStat(a, b);
}

/** As `sameStat`, but blind to ctime, which linking or renaming the file also changes. */
export function sameContentStat(a: StatBlock | undefined, b: StatBlock): boolean {
  return (
    a?.compare(b, 8, 16, 8, 16) === 0 &&
    a.readUInt32BE(20) === b.readUInt32BE(20) &&
    sizeBits(a) === sizeBits(b)
  );
}

function timeAt(view: DataView, at: number): number {
  // Node's own formula for `mtimeMs`, so equal times give equal numbers.
  return view.getUint32(at) * 1e3 + view.getUint32(at + 4) / 1e6;
}

/** `sameStat` for the sweep's inner loop: it allocates nothing. */
export function matchesAt(view: DataView, at: number, stats: Stats | undefined): boolean {
  return (
    stats !== undefined &&
    stats.ctimeMs === timeAt(view, at) &&
    stats.mtimeMs === timeAt(view, at + 8) &&
    (stats.ino >>> 0 === view.getUint32(at + 20) || stats.ino > Number.MAX_SAFE_INTEGER) &&
    stats.mode === view.getUint32(at + MODE_AT) &&
    stats.size >>> 0 === view.getUint32(at + 36)
  );
}

/** The ctime, in milliseconds, of the block that starts at `at`. */
export function changedAt(data: Buffer, at = 0): number {
  return data.readUInt32BE(at) * 1e3 + data.readUInt32BE(at + 4) / 1e6;
}

export function modifiedAt(block: StatBlock): number {
  return changedAt(block, 8);
}

/** Whether the file changed so shortly before `now` that a second change could leave its stat the same. */
export function isRacy(block: StatBlock, now: number): boolean {
  return isRacyTime(changedAt(block), now);
}

export function ownerOf(block: StatBlock): [uid: number, gid: number] {
  return [block.readUInt32BE(MODE_AT + 4), block.readUInt32BE(MODE_AT + 8)];
}
