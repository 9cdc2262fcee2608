// Seeded files that are shaped like source code: about 16 to a folder, mostly small, a few large.
import { mkdirSync, writeFileSync } from "node:fs";
import { uniformInt } from "pure-rand/distribution/uniformInt";
import { xoroshiro128plus } from "pure-rand/generator/xoroshiro128plus";

/** A whole number from 0 to `below - 1`. */
export type Random = (below: number) => number;

export function seeded(seed: number): Random {
  const generator = xoroshiro128plus(seed);
  return (below) => uniformInt(generator, 0, below - 1);
}

const FILES_PER_FOLDER = 16;
const SUBFOLDERS = 8;

/** `doublings` sets the sizes: a file has from 16 to 16 × 2^doublings lines. */
export function generateFiles(root: string, count: number, random: Random, doublings = 6): void {
  const word = (): string => random(36 ** 5).toString(36);
  const lines = Array.from(
    { length: 4096 },
    () => `${"  ".repeat(random(4))}${word()} = ${word()}(${word()}, ${word()});\n`,
  );
  const folders = [root];
  for (let made = 1; made < count / FILES_PER_FOLDER; made++)
    folders.push(`${folders[Math.floor((made - 1) / SUBFOLDERS)]}/${word()}${made}`);
  for (const folder of folders) mkdirSync(folder, { recursive: true });
  for (let file = 0; file < count; file++) {
    const least = 16 << Math.min(random(doublings), random(doublings + 2));
    const text = Array.from({ length: least + random(least) }, () => lines[random(lines.length)]).join("");
    writeFileSync(`${folders[file % folders.length]}/${word()}${file}.src`, text);
  }
}
