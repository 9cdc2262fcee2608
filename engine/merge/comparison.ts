import { TooLarge } from "./limits.ts";

/** One of two files being compared: its line numbers, and a 1 for each line that the other lacks. */
export interface Marked {
  readonly ids: Int32Array;
  readonly changed: Uint8Array;
}

/** Lines `aStart` up to `aEnd` of one file and `bStart` up to `bEnd` of the other, counted from 0. */
export interface Region {
  readonly aStart: number;
  readonly aEnd: number;
  readonly bStart: number;
  readonly bEnd: number;
}

/** The work that is still allowed. Every exact diff is quadratic on some input; this bounds it. */
export interface Budget {
  steps: number;
}

export function spend(budget: Budget, steps: number): void {
  budget.steps -= steps;
  if (budget.steps < 0) throw new TooLarge("too many scattered changes in one file");
}

export function markRegion(a: Marked, b: Marked, region: Region, mark: 0 | 1): void {
  a.changed.fill(mark, region.aStart, region.aEnd);
  b.changed.fill(mark, region.bStart, region.bEnd);
}

export function isOneSided(region: Region): boolean {
  return region.aStart === region.aEnd || region.bStart === region.bEnd;
}

/** The region without the lines that both files share at its start and end. */
export function trimRegion(a: Int32Array, b: Int32Array, { aStart, aEnd, bStart, bEnd }: Region): Region {
  for (; aStart < aEnd && bStart < bEnd && a[aStart] === b[bStart]; aStart++) bStart++;
  for (; aStart < aEnd && bStart < bEnd && a[aEnd - 1] === b[bEnd - 1]; aEnd--) bEnd--;
  return { aStart, aEnd, bStart, bEnd };
}

/** The parts of `region` before and after `middle`. */
export function around(region: Region, middle: Region): [Region, Region] {
  return [
    { aStart: region.aStart, aEnd: middle.aStart, bStart: region.bStart, bEnd: middle.bStart },
    { aStart: middle.aEnd, aEnd: region.aEnd, bStart: middle.bEnd, bEnd: region.bEnd },
  ];
}
