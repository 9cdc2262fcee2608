// How alike two files are: the share of the larger one's bytes that lie in pieces which both hold.
import type { ObjectReader } from "../git/object.ts";
import { isRegular } from "../git/tree.ts";
import { MAX_RENAME_BYTES, MAX_RENAME_STEPS, TooLarge } from "./limits.ts";
import type { File } from "./survey.ts";
import { isBinary, loadBlobs } from "./text.ts";

/** The score of equal files. Scores are whole numbers, so near-equal ones tie as they do in Git. */
export const IDENTICAL = 60_000;

/** A piece is a line, or this many bytes of one. */
const PIECE_BYTES = 64;

/** Pieces are told apart by a hash in this range. Its collisions raise scores, so it has to be Git's. */
const PIECE_HASHES = 107_927;

/** Pairs of a piece's hash and the bytes that the file has in such pieces. */
type Pieces = Int32Array;

export interface Similarity {
  /**
   * A function that scores one file against each of `sources`, in a buffer that it reuses. A pair whose
   * sizes alone rule out `minimum` scores 0, and is never loaded. Throws `TooLarge` past a limit.
   */
  against(sources: readonly File[], minimum: number): (target: File) => Int32Array;
}

export function createSimilarity(objects: ObjectReader): Similarity {
  const sizes = new Map<string, number>();
  const pieces = new Map<string, Pieces>();
  const tally = new Int32Array(PIECE_HASHES);
  let loaded = 0;
  let steps = 0;

  /** Only regular files can be similar. The rest count as empty, which no size comes near. */
  const sizeOf = ({ id, mode }: File): number => {
    if (!isRegular(mode)) return 0;
    if (!sizes.has(id)) sizes.set(id, objects.size(id));
    return sizes.get(id)!;
  };
  const piecesOf = (file: File): Pieces => {
    if (!pieces.has(file.id)) {
      loaded += sizeOf(file);
      if (loaded > MAX_RENAME_BYTES) throw new TooLarge(`more than ${MAX_RENAME_BYTES >> 20} MiB to compare`);
      pieces.set(file.id, cutIntoPieces(loadBlobs(objects, [file.id])[0], tally));
    }
    return pieces.get(file.id)!;
  };

  const against: Similarity["against"] = (sources, minimum) => {
    const sourceSizes = sources.map(sizeOf);
    const isIndexed = new Uint8Array(sources.length);
    // For each piece, pairs of a source that holds it and how many bytes of it.
    const holders = new Map<number, number[]>();
    const addSource = (source: number): void => {
      const own = piecesOf(sources[source]!);
      for (let at = 0; at < own.length; at += 2) {
        const list = holders.get(own[at]!);
        if (list) list.push(source, own[at + 1]!);
        else holders.set(own[at]!, [source, own[at + 1]!]);
      }
      isIndexed[source] = 1;
    };
    const scores = new Int32Array(sources.length);
    return (target) => {
      const size = sizeOf(target);
      const isNear = (other: number): boolean =>
        size > 0 && Math.min(size, other) * IDENTICAL >= Math.max(size, other) * minimum;
      scores.fill(0);
      if (!sourceSizes.some(isNear)) return scores;
      const own = piecesOf(target);
      sourceSizes.forEach((other, source) => {
        if (!isIndexed[source] && isNear(other)) addSource(source);
      });
      for (let at = 0; at < own.length; at += 2) {
        const list = holders.get(own[at]!);
        if (!list) continue;
        const bytes = own[at + 1]!;
        steps += list.length / 2;
        for (let i = 0; i < list.length; i += 2) scores[list[i]!]! += Math.min(bytes, list[i + 1]!);
      }
      if (steps > MAX_RENAME_STEPS) throw new TooLarge("too many files that look alike");
      sourceSizes.forEach((other, source) => {
        scores[source] = isNear(other) ? (scores[source]! * IDENTICAL) / Math.max(size, other) : 0;
      });
      return scores;
    };
  };
  return { against };
}

/** `tally` is scratch space, all zero before and after. */
function cutIntoPieces(content: Buffer, tally: Int32Array): Pieces {
  const isText = !isBinary(content);
  const hashes: number[] = [];
  for (let at = 0; at < content.length;) {
    // A 64-bit value, rotated by 7 bits before each byte is added to its low half.
    let low = 0;
    let high = 0;
    let length = 0;
    while (at < content.length && length < PIECE_BYTES) {
      const byte = content[at++]!;
      if (byte === 0x0d && isText && content[at] === 0x0a) continue;
      const carried = low >>> 25;
      low = (((low << 7) | (high >>> 25)) + byte) | 0;
      high = (high << 7) | carried;
      length++;
      if (byte === 0x0a) break;
    }
    const hash = ((low + Math.imul(high, 97)) >>> 0) % PIECE_HASHES;
    if (tally[hash] === 0) hashes.push(hash);
    tally[hash]! += length;
  }
  const pieces = new Int32Array(2 * hashes.length);
  hashes.forEach((hash, index) => {
    pieces[2 * index] = hash;
    pieces[2 * index + 1] = tally[hash]!;
    tally[hash] = 0;
  });
  return pieces;
}
