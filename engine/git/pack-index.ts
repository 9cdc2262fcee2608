import { createHash } from "node:crypto";
import type { ByteFile } from "./byte-file.ts";
import { damaged } from "./files.ts";
import type { HashFormat, Oid } from "./object.ts";

const MAGIC = 0xff744f63;
const FANOUT_BYTES = 1024;
/** Marks an offset that is a position in the table of 64-bit offsets. */
const LARGE = 0x80000000;
/** A search reads this many ids at a time. */
const BLOCK_IDS = 64;

export interface PackedObject {
  readonly id: Oid;
  readonly offset: number;
  /** Of the entry's bytes in the pack. */
  readonly crc: number;
}

export interface PackIndex {
  /** The checksum that ends the pack which this index describes. */
  packChecksum(): Buffer;
  offsetOf(id: Buffer): number | undefined;
  /** Every object, from a version 2 index. */
  list(): PackedObject[];
}

/** Reads a version 1 or 2 index by offset. Only its fan-out table stays in memory. */
export function readPackIndex(file: ByteFile, hash: HashFormat): PackIndex {
  const exactly = (position: number, length: number): Buffer => {
    const data = file.read(position, length);
    if (data.length < length) throw damaged(file.path, "it is cut short");
    return data;
  };
  const head = exactly(0, 8 + FANOUT_BYTES);
  const modern = head.readUInt32BE(0) === MAGIC;
  if (modern && head.readUInt32BE(4) !== 2) throw damaged(file.path, "its version is unknown");
  const fanoutAt = modern ? 8 : 0;
  const below = (byte: number): number => (byte === 0 ? 0 : head.readUInt32BE(fanoutAt + 4 * (byte - 1)));
  for (let byte = 0; byte < 256; byte++) {
    if (below(byte) > below(byte + 1)) throw damaged(file.path, "its fan-out table is out of order");
  }
  const count = below(256);
  // Version 1 puts each offset before its id; version 2 has a table of ids, of CRCs and of offsets.
  const stride = modern ? hash.bytes : hash.bytes + 4;
  const idsAt = fanoutAt + FANOUT_BYTES + (modern ? 0 : 4);
  const crcsAt = fanoutAt + FANOUT_BYTES + count * stride;
  const largeAt = modern ? crcsAt + 8 * count : crcsAt;
  if (file.size < largeAt + 2 * hash.bytes) throw damaged(file.path, "it is cut short");

  const offsetAt = (position: number): number => {
    const offset = exactly(
      modern ? crcsAt + 4 * (count + position) : idsAt - 4 + position * stride,
      4,
    ).readUInt32BE();
    return modern && offset >= LARGE
      ? Number(exactly(largeAt + 8 * (offset - LARGE), 8).readBigUInt64BE())
      : offset;
  };
  return {
    packChecksum: () => exactly(file.size - 2 * hash.bytes, hash.bytes),
    offsetOf(id) {
      let low = below(id[0] as number);
      let high = below((id[0] as number) + 1);
      // Ids are evenly spread, so the next four bytes say about where one stands.
      const key = id.readUInt32BE(1);
      for (let lowKey = 0, highKey = 2 ** 32; low < high;) {
        const guess = low + ((high - low) * (key - lowKey)) / (highKey - lowKey || 1);
        const from = Math.max(low, Math.min(Math.floor(guess) - BLOCK_IDS / 2, high - BLOCK_IDS));
        const to = Math.min(from + BLOCK_IDS, high);
        const block = exactly(idsAt + from * stride, (to - from) * stride);
        for (let at = block.indexOf(id); at !== -1; at = block.indexOf(id, at + 1)) {
          if (at % stride === 0) return offsetAt(from + at / stride);
        }
        const last = block.length - stride;
        if (id.compare(block, 0, hash.bytes) < 0) [high, highKey] = [from, block.readUInt32BE(1)];
        else if (id.compare(block, last, last + hash.bytes) > 0)
          [low, lowKey] = [to, block.readUInt32BE(last + 1)];
        else break;
      }
      return undefined;
    },
    list() {
      const data = exactly(0, file.size);
      const checksum = createHash(hash.name).update(data.subarray(0, -hash.bytes)).digest();
      if (!modern || !checksum.equals(data.subarray(-hash.bytes)))
        throw damaged(file.path, "its checksum is wrong");
      return Array.from({ length: count }, (_, position) => ({
        id: data.toString("hex", idsAt + position * stride, idsAt + (position + 1) * stride),
        offset: offsetAt(position),
        crc: data.readUInt32BE(crcsAt + 4 * position),
      }));
    },
  };
}

/** A version 2 index. */
export function encodePackIndex(
  hash: HashFormat,
  objects: Iterable<PackedObject>,
  packChecksum: Buffer,
): Buffer {
  const sorted = [...objects].sort((a, b) => (a.id < b.id ? -1 : 1));
  const idsAt = 8 + FANOUT_BYTES;
  const crcsAt = idsAt + sorted.length * hash.bytes;
  const largeAt = crcsAt + 8 * sorted.length;
  const end = largeAt + 8 * sorted.filter(({ offset }) => offset >= LARGE).length;
  const data = Buffer.alloc(end + 2 * hash.bytes);
  data.writeUInt32BE(MAGIC, 0);
  data.writeUInt32BE(2, 4);
  let large = 0;
  sorted.forEach(({ id, offset, crc }, position) => {
    data.write(id, idsAt + position * hash.bytes, "hex");
    data.writeUInt32BE(crc, crcsAt + 4 * position);
    data.writeUInt32BE(offset < LARGE ? offset : LARGE + large, crcsAt + 4 * (sorted.length + position));
    if (offset >= LARGE) data.writeBigUInt64BE(BigInt(offset), largeAt + 8 * large++);
  });
  for (let byte = 0, position = 0; byte < 256; byte++) {
    while (position < sorted.length && data[idsAt + position * hash.bytes] === byte) position++;
    data.writeUInt32BE(position, 8 + 4 * byte);
  }
  packChecksum.copy(data, end);
  createHash(hash.name)
    .update(data.subarray(0, -hash.bytes))
    .digest()
    .copy(data, end + hash.bytes);
  return data;
}
