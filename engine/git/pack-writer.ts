import { createHash } from "node:crypto";
import { pipeline } from "node:stream/promises";
import { createDeflate, deflateSync, type ZlibOptions } from "node:zlib";
import { exactly, LARGE_FILE_BYTES } from "./content.ts";
import { inflateAt, inflateChunks } from "./inflate.ts";
import { type GitObject, hashObject, type ObjectStore, type ObjectType, type Oid } from "./object.ts";
import { PackBuilder } from "./pack-builder.ts";
import { encodeEntryHeader } from "./pack.ts";
import type { Repository } from "./repository.ts";

export { foldPacks, removeAbandonedPackFiles } from "./pack-upkeep.ts";

type Chunks = Iterable<Buffer> | AsyncIterable<Buffer>;

/**
 * The objects of one operation. Reads see them first, then the repository. A write stores its object
 * even if the repository has it, because that copy may be unreachable and about to be pruned.
 */
export interface PendingPack extends ObjectStore {
  /** `id` spares hashing the data again. */
  write(type: ObjectType, data: Buffer, id?: Oid): Oid;
  /** Stores a blob in bounded memory. Any total but `size` is a `busy` fault, and leaves the pack usable. */
  writeStream(size: number, chunks: Chunks): Promise<Oid>;
  stream(id: Oid): AsyncIterable<Buffer>;
  /** Makes the objects durable, and guards them from `git gc` until `hold` has written the refs that reach them. */
  commit(hold: () => void): void;
  /** Leaves nothing behind. Harmless after `commit`. */
  discard(): void;
}

/** Objects wait in memory, not yet compressed, until they total this much. */
const MEMORY_BYTES = 32 * 1024 * 1024;
const SAMPLE_BYTES = 64 * 1024;
/** Without compression, zlib needs none of the tables that it would clear for each object. */
const STORED: ZlibOptions = { level: 0, memLevel: 1, windowBits: 9 };

/** Deflate is at its slowest on data that is already compressed, and gains nothing there. */
function levelFor(data: Buffer): number {
  if (data.length < 2 * SAMPLE_BYTES) return 1;
  const sample = data.subarray(-SAMPLE_BYTES);
  return deflateSync(sample, { level: 1 }).length > 0.97 * SAMPLE_BYTES ? 0 : 1;
}

export function beginPack(repo: Repository): PendingPack {
  const { hash, objects } = repo;
  const waiting = new Map<Oid, GitObject>();
  const spilled = new Map<Oid, { type: ObjectType; size: number; dataAt: number }>();
  let waitingBytes = 0;
  let builder: PackBuilder | undefined;
  /** A stream has the end of the file to itself, so streams take turns and other objects wait in memory. */
  let streaming = false;
  let lastStream: Promise<unknown> = Promise.resolve();

  const startEntry = (type: ObjectType, size: number): { into: PackBuilder; end(id: Oid): void } => {
    const into = (builder ??= new PackBuilder(repo));
    const header = encodeEntryHeader(type, size);
    const dataAt = into.file.size + header.length;
    // An earlier entry may have failed halfway.
    into.endEntry(undefined);
    into.append(header);
    const end = (id: Oid): void => {
      into.endEntry(id);
      if (!spilled.has(id)) spilled.set(id, { type, size, dataAt });
    };
    return { into, end };
  };

  const spill = (optionsFor: (data: Buffer) => ZlibOptions): void => {
    for (const [id, { type, data }] of waiting) {
      const entry = startEntry(type, data.length);
      entry.into.append(deflateSync(data, { ...optionsFor(data), chunkSize: data.length + 1024 }));
      entry.end(id);
    }
    waiting.clear();
    waitingBytes = 0;
  };

  const write = (type: ObjectType, data: Buffer, id = hashObject(hash, type, data)): Oid => {
    if (waiting.has(id) || spilled.has(id)) return id;
    waiting.set(id, { type, data });
    waitingBytes += data.length + 256;
    if (waitingBytes > MEMORY_BYTES && !streaming) spill((each) => ({ level: levelFor(each) }));
    return id;
  };

  const writeLarge = async (size: number, chunks: Chunks): Promise<Oid> => {
    const entry = startEntry("blob", size);
    const digest = createHash(hash.name).update(`blob ${size}\0`);
    async function* hashed(): AsyncGenerator<Buffer> {
      for await (const chunk of exactly(size, chunks)) {
        // Deflate reads the chunk later, when its source may have reused the memory.
        const copy = Buffer.from(chunk);
        digest.update(copy);
        yield copy;
      }
    }
    const source = hashed();
    const first = (await source.next()).value as Buffer;
    const deflate = createDeflate({ level: levelFor(first), chunkSize: 256 * 1024 });
    deflate.write(first);
    await pipeline(source, deflate, async (output: AsyncIterable<Buffer>) => {
      for await (const bytes of output) entry.into.append(bytes);
    });
    const id = digest.digest("hex");
    entry.end(id);
    return id;
  };

  const read = (id: Oid): GitObject => {
    const entry = spilled.get(id);
    if (entry && builder)
      return { type: entry.type, data: inflateAt(builder.file, entry.dataAt, entry.size) };
    return waiting.get(id) ?? objects.read(id);
  };

  const discard = (): void => {
    waiting.clear();
    spilled.clear();
    waitingBytes = 0;
    builder?.close();
    builder = undefined;
  };

  return {
    hash,
    read,
    write,
    discard,
    size: (id) => waiting.get(id)?.data.length ?? spilled.get(id)?.size ?? objects.size(id),
    async writeStream(size, chunks) {
      if (size > LARGE_FILE_BYTES) {
        const turn = lastStream.then(() => {
          streaming = true;
          return writeLarge(size, chunks).finally(() => (streaming = false));
        });
        lastStream = turn.catch(() => {});
        return turn;
      }
      const data = Buffer.allocUnsafe(size);
      let at = 0;
      for await (const chunk of exactly(size, chunks)) at += chunk.copy(data, at);
      return write("blob", data);
    },
    async *stream(id) {
      const entry = spilled.get(id);
      if (entry && builder) yield* inflateChunks(builder.file, entry.dataAt);
      else yield* waiting.has(id) ? [read(id).data] : objects.stream(id);
    },
    commit(hold) {
      try {
        const recent = new Map(waiting);
        // Compressing what fits in memory would take longer than all the rest of a snapshot.
        spill(() => STORED);
        if (builder?.objects.size) builder.publish(hold);
        else hold();
        objects.remember(recent);
      } finally {
        discard();
      }
    },
  };
}
