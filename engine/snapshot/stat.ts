// File metadata in the layout of Git's index, so that it passes between caches and indexes unconverted.
import { type BigIntStats, lstatSync, type PathLike, type Stats } from "node:fs";
import { hasCode } from "../fault.ts";
import { viewOf } from "../git/bytes.ts";
import { isRacyTime } from "../git/files.ts";
import { MODE_AT, STAT_BYTES } from "../git/index-table.ts";

/** `STAT_BYTES` bytes: ctime and mtime as seconds and nanoseconds, device, inode, mode, owner, group, size. */
export type StatBlock = Buffer;

export const NO_STAT: StatBlock = Buffer.alloc(STAT_BYTES);

const SECOND = 1_000_000_000n;

const SLAB_BYTES = 256 * STAT_BYTES;
let slab = Buffer.alloc(0);
let slabView = viewOf(slab);
let slabUsed = 0;

function putTime(at: number, nanoseconds: bigint): void {
  slabView.setUint32(at, Number(nanoseconds / SECOND));
  slabView.setUint32(at + 4, Number(nanoseconds % SECOND));
}

/** Not from Node's shared pool: a scan keeps every block, and each would keep the garbage around it alive. */
export function toStatBlock(stats: BigIntStats): StatBlock {
  if (slabUsed === slab.length) {
    slab = Buffer.allocUnsafeSlow(SLAB_BYTES);
    slabView = viewOf(slab);
    slabUsed = 0;
  }
  const at = slabUsed;
  slabUsed += STAT_BYTES;
  putTime(at, stats.ctimeNs);
  putTime(at + 8, stats.mtimeNs);
  slabView.setUint32(at + 16, Number(stats.dev));
  slabView.setUint32(at + 20, Number(BigInt.asUintN(32, stats.ino)));
  slabView.setUint32(at + MODE_AT, Number(stats.mode));
  slabView.setUint32(at + 28, Number(stats.uid));
  slabView.setUint32(at + 32, Number(stats.gid));
  slabView.setUint32(at + 36, Number(stats.size));
  return slab.subarray(at, slabUsed);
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

export function diskMode(block: StatBlock): number {
  return block.readUInt32BE(MODE_AT);
}

export function withDiskMode(mode: number): StatBlock {
  const block = Buffer.alloc(STAT_BYTES);
  block.writeUInt32BE(mode, MODE_AT);
  return block;
}

export function permissions(block: StatBlock): number {
  return diskMode(block) & 0o777;
}

export function isFolderMode(mode: number): boolean {
  return (mode & 0o170000) === 0o040000;
}

export function isSymlinkMode(mode: number): boolean {
  return (mode & 0o170000) === 0o120000;
}

export function isFolder(block: StatBlock): boolean {
  return isFolderMode(diskMode(block));
}

export function isSymlink(block: StatBlock): boolean {
  return isSymlinkMode(diskMode(block));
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
  return a !== undefined && sameBytes(a, b, 0, 8) && sameContentStat(a, b);
}

/** As `sameStat`, but blind to ctime, which linking or renaming the file also changes. */
export function sameContentStat(a: StatBlock | undefined, b: StatBlock): boolean {
  return a !== undefined && sameBytes(a, b, 8, 16) && sameBytes(a, b, 20, 24) && sameBytes(a, b, 36, 40);
}

function sameBytes(a: StatBlock, b: StatBlock, from: number, to: number): boolean {
  for (let at = from; at < to; at++) if (a[at] !== b[at]) return false;
  return true;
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
