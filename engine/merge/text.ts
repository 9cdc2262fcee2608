import type { ObjectReader, Oid } from "../git/object.ts";
import { MAX_TEXT_BYTES, MAX_TEXT_LINES, TooLarge } from "./limits.ts";

/** A file as lines, one character per byte, each with its "\n". Only the last may lack one. */
export interface Text {
  readonly lines: readonly string[];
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
    throw new TooLarge(`is larger than ${MAX_TEXT_BYTES >> 20} MiB`);
  }
  const blobs = ids.map((id) => (id === undefined ? Buffer.alloc(0) : objects.read(id).data));
  return blobs as { [K in keyof Ids]: Buffer };
}

/** Splits files into lines, and says how many different lines they hold. */
export function splitTexts<const Contents extends readonly Buffer[]>(
  contents: Contents,
): { texts: { [K in keyof Contents]: Text }; distinct: number } {
  const numbers = new Map<string, number>();
  const texts = contents.map((content): Text => {
    const lines = splitLines(content.toString("latin1"));
    const ids = new Int32Array(lines.length);
    for (let index = 0; index < lines.length; index++) {
      const line = lines[index]!;
      let id = numbers.get(line);
      if (id === undefined) numbers.set(line, (id = numbers.size));
      ids[index] = id;
    }
    return { lines, ids };
  });
  return { texts: texts as { [K in keyof Contents]: Text }, distinct: numbers.size };
}

function splitLines(text: string): string[] {
  const lines: string[] = [];
  for (let start = 0; start < text.length;) {
    const end = text.indexOf("\n", start) + 1 || text.length;
    if (lines.push(text.slice(start, end)) > MAX_TEXT_LINES) {
      throw new TooLarge(`has more than ${MAX_TEXT_LINES.toLocaleString("en")} lines`);
    }
    start = end;
  }
  return lines;
}
