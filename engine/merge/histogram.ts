// The histogram diff: keep a long shared run of rare lines, then do the same on each side of it.
import {
  around,
  type Budget,
  isOneSided,
  type Marked,
  markRegion,
  type Region,
  spend,
} from "./comparison.ts";
import { markByMyers } from "./myers.ts";

/** A line that occurs more often than this in a region cannot anchor it. */
const MAX_OCCURRENCES = 64;

/** Where each line occurs in the region of the first file. Both are all zero between regions. */
export interface Histogram {
  readonly counts: Int32Array;
  /** The line's first position, plus one. */
  readonly firsts: Int32Array;
}

export function markByHistogram(a: Marked, b: Marked, histogram: Histogram, budget: Budget): void {
  const { counts, firsts } = histogram;
  const nexts = new Int32Array(a.ids.length);
  const pending: Region[] = [{ aStart: 0, aEnd: a.ids.length, bStart: 0, bEnd: b.ids.length }];
  for (let region = pending.pop(); region; region = pending.pop()) {
    if (isOneSided(region)) {
      markRegion(a, b, region, 1);
      continue;
    }
    for (let at = region.aEnd - 1; at >= region.aStart; at--) {
      const id = a.ids[at]!;
      nexts[at] = firsts[id]! - 1;
      firsts[id] = at + 1;
      counts[id]!++;
    }
    const anchor = markIfUnambiguous(a, b, region, histogram)
      ? "done"
      : findAnchor(a.ids, b.ids, region, histogram, nexts, budget);
    for (let at = region.aStart; at < region.aEnd; at++) counts[a.ids[at]!] = firsts[a.ids[at]!] = 0;

    if (anchor === undefined) markByMyers(a, b, region, budget);
    else if (anchor !== "done") pending.push(...around(region, anchor));
  }
}

/**
 * When each shared line occurs once on each side, and in the same order, any choice of anchors keeps
 * them all. Marking the rest at once spares a pass over the region for each change.
 */
function markIfUnambiguous(a: Marked, b: Marked, region: Region, { counts, firsts }: Histogram): boolean {
  for (let at = region.bStart, previous = 0; at < region.bEnd; at++) {
    const id = b.ids[at]!;
    if (counts[id] === 0) continue;
    if (counts[id] !== 1 || firsts[id]! <= previous) return false;
    previous = firsts[id]!;
  }
  markRegion(a, b, region, 1);
  for (let at = region.bStart; at < region.bEnd; at++) {
    const first = firsts[b.ids[at]!]!;
    if (first !== 0) a.changed[first - 1] = b.changed[at] = 0;
  }
  return true;
}

/** Tries shared runs in the second file's order. One that is longer or rarer displaces the best so far. */
function findAnchor(
  a: Int32Array,
  b: Int32Array,
  { aStart, aEnd, bStart, bEnd }: Region,
  { counts, firsts }: Histogram,
  nexts: Int32Array,
  budget: Budget,
): Region | undefined {
  let best: Region | undefined;
  let bestLength = 1;
  let bestRarity = MAX_OCCURRENCES + 1;
  spend(budget, aEnd - aStart + bEnd - bStart);
  for (let seed = bStart, resume = seed + 1; seed < bEnd; seed = resume++) {
    const count = counts[b[seed]!]!;
    if (count === 0 || count > bestRarity) continue;
    for (let at = firsts[b[seed]!]! - 1; at !== -1;) {
      const shift = seed - at;
      let start = at;
      let end = at + 1;
      let rarity = count;
      while (start > aStart && start + shift > bStart && a[start - 1] === b[start - 1 + shift]) {
        rarity = Math.min(rarity, counts[a[--start]!]!);
      }
      while (end < aEnd && end + shift < bEnd && a[end] === b[end + shift]) {
        rarity = Math.min(rarity, counts[a[end++]!]!);
      }
      spend(budget, end - start);
      resume = Math.max(resume, end + shift);
      if (end - start > bestLength || rarity < bestRarity) {
        best = { aStart: start, aEnd: end, bStart: start + shift, bEnd: end + shift };
        bestLength = end - start;
        bestRarity = rarity;
      }
      while (at !== -1 && at < end) at = nexts[at]!;
    }
  }
  return bestRarity <= MAX_OCCURRENCES ? best : undefined;
}
