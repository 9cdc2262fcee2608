import { randomInt } from "node:crypto";
import { viewOf } from "../git/bytes.ts";
import type { ObjectReader, Oid } from "../git/object.ts";
import { MAX_TEXT_BYTES, MAX_TEXT_LINES, TooLarge } from "./limits.ts";

/** A file as lines, each with its "\n". Only the last may lack one. */
export interface Text {
  readonly bytes: Buffer;
  /** Where each line starts in `bytes`, and then where the last one ends. */
  readonly starts: Int32Array;
  /** A number for each line. Equal lines have equal numbers, in all the texts that were split together. */
  readonly ids: Int32Array;
}

/** Git's test: a NUL near the start. */
export function isBinary(content: Buffer): boolean {
  return content.subarray(0, 8000).includes(0);
}

/** Loads blobs, after checking that none is too large. `undefined` stands for an empty one. */
export function loadBlobs<const Ids extends readonly (Oid | undefined)[]>(
  objects: ObjectReader,
  ids: Ids,
): { [K in keyof Ids]: Buffer } {
  if (ids.some((id) => id !== undefined && objects.size(id) > MAX_TEXT_BYTES)) {
    throw new TooLarge(`more than ${MAX_TEXT_BYTES >> 20} MiB in one file`);
  }
  const blobs = ids.map((id) => (id === undefined ? Buffer.alloc(0) : objects.read(id).data));
  return blobs as { [K in keyof Ids]: Buffer };
}

/** Lines `start` up to `end`. */
export function linesOf({ bytes, starts }: Text, start: number, end: number): Buffer {
  return bytes.subarray(starts[start], starts[end]);
}

/** Splits files into lines, and says how many different lines they hold. */
export function splitTexts<const Contents extends readonly Buffer[]>(
  contents: Contents,
): { texts: { [K in keyof Contents]: Text }; distinct: number } {
  const bytes = Buffer.concat(contents);
  const offsets: number[] = [];
  const firstLines = [0];
  let offset = 0;
  for (const content of contents) {
    const limit = offsets.length + MAX_TEXT_LINES;
    for (let at = 0; at < content.length; at = content.indexOf(0x0a, at) + 1 || content.length) {
      if (offsets.push(offset + at) > limit) {
        throw new TooLarge(`more than ${MAX_TEXT_LINES.toLocaleString("en")} lines in one file`);
      }
    }
    offset += content.length;
    firstLines.push(offsets.length);
  }
  offsets.push(offset);
  const starts = new Int32Array(offsets);
  const { ids, distinct } = numberLines(bytes, starts);
  const texts = contents.map((_, index): Text => {
    const [first, end] = [firstLines[index]!, firstLines[index + 1]!];
    return { bytes, starts: starts.subarray(first, end + 1), ids: ids.subarray(first, end) };
  });
  return { texts: texts as { [K in keyof Contents]: Text }, distinct };
}

/** Unpredictable, so that no file can be written to make its lines collide. */
const SEED = randomInt(2 ** 31);

/** A `Map` will not do: V8 hashes long strings by their length alone, which makes a file of long rows quadratic. */
function numberLines(bytes: Buffer, starts: Int32Array): { ids: Int32Array; distinct: number } {
  const view = viewOf(bytes);
  const ids = new Int32Array(starts.length - 1);
  const hashes = new Int32Array(ids.length);
  // Open addressing. Each slot holds the first line with some content, plus one.
  const table = new Int32Array(2 ** (32 - Math.clz32(ids.length * 1.5)));
  const mask = table.length - 1;
  let distinct = 0;
  for (let line = 0; line < ids.length; line++) {
    const start = starts[line]!;
    const length = starts[line + 1]! - start;
    const hash = (hashes[line] = hashBytes(view, start, start + length));
    for (let slot = hash & mask; ; slot = (slot + 1) & mask) {
      const other = table[slot]! - 1;
      if (other === -1) {
        table[slot] = line + 1;
        ids[line] = distinct++;
        break;
      }
      const from = starts[other]!;
      if (
        hashes[other] === hash &&
        starts[other + 1]! - from === length &&
        sameBytes(view, from, start, length)
      ) {
        ids[line] = ids[other]!;
        break;
      }
    }
  }
  return { ids, distinct };
}

function hashBytes(view: DataView, at: number, end: number): number {
  let hash = SEED;
  while (at < end) {
    const isWord = at + 4 <= end;
    hash = Math.imul(hash ^ (isWord ? view.getInt32(at, true) : view.getUint8(at)), 0x9e3779b1);
    hash ^= hash >>> 15;
    at += isWord ? 4 : 1;
  }
  return hash;
}

function sameBytes(view: DataView, a: number, b: number, length: number): boolean {
  let at = 0;
  while (at + 4 <= length && view.getInt32(a + at, true) === view.getInt32(b + at, true)) at += 4;
  while (at < length && view.getUint8(a + at) === view.getUint8(b + at)) at++;
  return at === length;
}
