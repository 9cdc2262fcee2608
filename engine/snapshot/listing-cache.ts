// The stat cache of one checkout: a file of listings in which a later one replaces an earlier one.
// Each listing is checked against the disk before use, so losing any part of the file costs only time.
import { randomInt } from "node:crypto";
import { appendFileSync, closeSync, fstatSync, openSync, renameSync, writevSync } from "node:fs";
import { dirname } from "node:path";
import { crc32 } from "node:zlib";
import { LRUCache } from "lru-cache";
import { readAt, readInto, removeFile, unlessAbsent } from "../git/files.ts";
import type { RepoPath } from "../git/path.ts";
import { privateFolder } from "../home.ts";
import type { Loan } from "../pool/loan.ts";
import type { Listing } from "./listing.ts";
import { byteLengthOf, splitListings } from "./listings.ts";

/** The file is a random generation number and then batches: length, checksum, listings. */
const GENERATION_BYTES = 4;
const BATCH_HEAD_BYTES = 8;
/** Seeds each checksum, so that a file with another layout reads as damaged and is rebuilt. */
const LAYOUT = 2;
const SLACK_BYTES = 256 * 1024;

export interface ListingCache {
  readonly file: string;
  /** Differs each time the file is written afresh, or is 0 when there is none. */
  readonly generation: number;
  readonly folders: Map<RepoPath, Listing>;
  /** How much of the file has been read, in bytes and in listings and entries. */
  end: number;
  count: number;
  damaged: boolean;
}

const loaded = new LRUCache<string, ListingCache>({
  max: 4,
  maxSize: 20 * 1024 * 1024,
  sizeCalculation: ({ end }) => end + 1,
});

function emptyCache(file: string, generation: number): ListingCache {
  return { file, generation, folders: new Map(), end: GENERATION_BYTES, count: 0, damaged: false };
}

/** Adds the batches that fill `memory` from the end of what `cache` has, up to the first that is damaged. */
function readBatches(cache: ListingCache, fd: number, memory: Buffer): void {
  let tail = readInto(memory, fd, cache.end);
  while (tail.length >= BATCH_HEAD_BYTES) {
    const batch = tail.subarray(BATCH_HEAD_BYTES, BATCH_HEAD_BYTES + tail.readUInt32BE(0));
    if (crc32(batch, LAYOUT) !== tail.readUInt32BE(4)) break;
    for (const listing of splitListings(batch)) {
      listing.ordinal = cache.count;
      cache.count += 1 + listing.count;
      cache.folders.set(listing.folder, listing);
    }
    cache.end += BATCH_HEAD_BYTES + batch.length;
    tail = tail.subarray(BATCH_HEAD_BYTES + batch.length);
  }
  cache.damaged = tail.length > 0;
}

/**
 * The cache as it now stands. A thread that has seen it before reads only what was added. One that is read
 * into a `loan` is not remembered, which suits a checkout that is seldom scanned twice.
 */
export function loadCache(file: string, loan?: Loan): ListingCache {
  const fd = unlessAbsent(() => openSync(file, "r"));
  if (fd === undefined) return emptyCache(file, 0);
  try {
    const head = readAt(fd, 0, GENERATION_BYTES);
    const generation = head.length === GENERATION_BYTES ? head.readUInt32BE() : 0;
    const { ino, size } = fstatSync(fd);
    // Not by name, since a cache moves with its checkout.
    const key = `${ino} ${generation}`;
    const known = loaded.get(key);
    const cache = { ...(known ?? emptyCache(file, generation)), file };
    const length = Math.max(size - cache.end, 0);
    const lent = known ? undefined : loan?.take(length);
    readBatches(cache, fd, lent ?? Buffer.allocUnsafeSlow(length));
    if (!lent) loaded.set(key, cache);
    return cache;
  } finally {
    closeSync(fd);
  }
}

function batchHead(batch: Buffer): Buffer {
  const head = Buffer.allocUnsafe(BATCH_HEAD_BYTES);
  head.writeUInt32BE(batch.length, 0);
  head.writeUInt32BE(crc32(batch, LAYOUT), 4);
  return head;
}

/** Replaces the cache with listings that lie end to end in `batch`. */
export function writeCache(file: string, batch: Buffer): void {
  const generation = Buffer.allocUnsafe(GENERATION_BYTES);
  generation.writeUInt32BE(randomInt(1, 2 ** 31));
  privateFolder(dirname(file));
  const fd = openSync(`${file}.new`, "w", 0o600);
  try {
    writevSync(fd, [generation, batchHead(batch), batch]);
  } finally {
    closeSync(fd);
  }
  // A rename that replaces a file makes ext4 write the new one out at once.
  removeFile(file);
  renameSync(`${file}.new`, file);
}

/** Adds `changed`, or writes the file afresh once most of it is out of date. The caller holds the checkout's lock. */
export function extendCache(
  cache: ListingCache,
  changed: readonly Listing[],
  live: readonly Listing[],
): void {
  if (changed.length === 0) return;
  if (cache.generation === 0 || cache.damaged || cache.end > 1.5 * byteLengthOf(live) + SLACK_BYTES) {
    writeCache(cache.file, Buffer.concat(live.map(({ bytes }) => bytes)));
  } else {
    const batch = Buffer.concat(changed.map(({ bytes }) => bytes));
    appendFileSync(cache.file, Buffer.concat([batchHead(batch), batch]), { mode: 0o600 });
  }
}
