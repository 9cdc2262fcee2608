// Reads the entries of a pack by offset.
import { tmpdir } from "node:os";
import { LRUCache } from "lru-cache";
import { type ByteFile, chunksBetween, type OpenFile } from "./byte-file.ts";
import { applyDelta, deltaHeader, deltaSteps } from "./delta.ts";
import { damaged } from "./files.ts";
import { inflateAt, inflateChunks, inflateStart } from "./inflate.ts";
import type { GitObject, HashFormat, ObjectType } from "./object.ts";
import type { PackIndex } from "./pack-index.ts";
import { spool } from "./spool.ts";

export const PACK_HEADER_BYTES = 12;
/** By the number that an entry's header holds. */
const TYPES = [undefined, "commit", "tree", "blob", "tag"] as const;
const OFFSET_DELTA = 6;
const ID_DELTA = 7;

export interface Pack {
  readonly file: ByteFile;
  readonly hash: HashFormat;
  readonly index: Pick<PackIndex, "offsetOf">;
  /** Tells this pack from every other that this thread has opened. */
  readonly serial: number;
}

interface Entry {
  readonly offset: number;
  /** An object's type, or the offset of a delta's base. */
  readonly kind: ObjectType | number;
  /** Of the object or the delta, once inflated. */
  readonly size: number;
  readonly dataAt: number;
}

/** Limits for a cache of objects, which counts their bookkeeping as well as their bytes. */
export const OBJECT_CACHE = {
  maxSize: 8 * 1024 * 1024,
  maxEntrySize: 4 * 1024 * 1024,
  sizeCalculation: ({ data }: GitObject) => data.length + 512,
};

const bases = new LRUCache<string, GitObject>(OBJECT_CACHE);

export function encodeEntryHeader(type: ObjectType, size: number): Buffer {
  const bytes = [(TYPES.indexOf(type) << 4) | (size % 16)];
  for (let rest = Math.floor(size / 16); rest > 0; rest = Math.floor(rest / 128)) bytes.push(rest % 128);
  return Buffer.from(bytes.map((byte, at) => (at < bytes.length - 1 ? byte | 0x80 : byte)));
}

function entryAt({ file, hash, index }: Pack, offset: number): Entry {
  const head = file.read(offset, 16 + hash.bytes);
  const fail = (): never => {
    throw damaged(file.path, `there is no object at byte ${offset}`);
  };
  let at = 0;
  const next = (): number => (at < 16 ? head[at++] : undefined) ?? fail();
  let byte = offset < PACK_HEADER_BYTES ? fail() : next();
  const code = (byte >> 4) & 7;
  let size = byte & 15;
  for (let scale = 16; byte >= 0x80; scale *= 128) size += ((byte = next()) & 0x7f) * scale;
  if (code === OFFSET_DELTA) {
    let distance = (byte = next()) & 0x7f;
    while (byte >= 0x80) distance = (distance + 1) * 128 + ((byte = next()) & 0x7f);
    return { offset, kind: distance < offset ? offset - distance : fail(), size, dataAt: offset + at };
  }
  if (code !== ID_DELTA) return { offset, kind: TYPES[code] ?? fail(), size, dataAt: offset + at };
  const base = head.length < at + hash.bytes ? undefined : index.offsetOf(head.subarray(at, at + hash.bytes));
  return { offset, kind: base ?? fail(), size, dataAt: offset + at + hash.bytes };
}

/** The entry at `offset`, then its base, and so on down to a whole object. */
function* chainFrom(pack: Pack, offset: number): Generator<Entry, never> {
  const seen = new Set<number>();
  for (let at: Entry["kind"] = offset; typeof at === "number" && !seen.has(at);) {
    seen.add(at);
    const entry = entryAt(pack, at);
    yield entry;
    at = entry.kind;
  }
  throw damaged(pack.file.path, `the deltas at byte ${offset} form a loop`);
}

export function readPacked(pack: Pack, offset: number): GitObject {
  const { file, serial } = pack;
  const chain = chainFrom(pack, offset);
  const deltas: Entry[] = [];
  let object = bases.get(`${serial}:${offset}`);
  while (!object) {
    const entry = chain.next().value;
    if (typeof entry.kind === "number") {
      deltas.push(entry);
      object = bases.get(`${serial}:${entry.kind}`);
    } else object = { type: entry.kind, data: inflateAt(file, entry.dataAt, entry.size) };
  }
  for (const { kind, dataAt, size } of deltas.reverse()) {
    bases.set(`${serial}:${kind}`, object);
    object = { type: object.type, data: applyDelta(file.path, object.data, inflateAt(file, dataAt, size)) };
  }
  return object;
}

export function packedSize(pack: Pack, offset: number): number {
  const { kind, size, dataAt } = entryAt(pack, offset);
  return typeof kind === "number" ? deltaHeader(pack.file.path, inflateStart(pack.file, dataAt)).size : size;
}

function* patch(file: ByteFile, base: ByteFile, entry: Entry): Generator<Buffer> {
  const delta = inflateAt(file, entry.dataAt, entry.size);
  for (const { fromBase, start, end } of deltaSteps(file.path, delta, base.size)) {
    yield* fromBase ? chunksBetween(base, start, end) : [delta.subarray(start, end)];
  }
}

/** An object's type and bytes. Only deltas are loaded: each base waits in a temporary file. */
export function streamPacked(
  pack: Pack,
  offset: number,
): { type: ObjectType; chunks: AsyncIterable<Buffer> } {
  const chain = chainFrom(pack, offset);
  const deltas: Entry[] = [];
  let whole = chain.next().value;
  for (; typeof whole.kind === "number"; whole = chain.next().value) deltas.push(whole);
  async function* chunks(): AsyncGenerator<Buffer> {
    let current: AsyncIterable<Buffer> | Iterable<Buffer> = inflateChunks(pack.file, whole.dataAt);
    let base: OpenFile | undefined;
    try {
      for (const delta of deltas.reverse()) {
        const next = await spool(tmpdir(), current);
        base?.close();
        base = next;
        current = patch(pack.file, base, delta);
      }
      yield* current;
    } finally {
      base?.close();
    }
  }
  return { type: whole.kind, chunks: chunks() };
}
