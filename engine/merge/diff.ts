import { type Budget, type Marked, type Region, spend } from "./comparison.ts";
import { type Histogram, markByHistogram } from "./histogram.ts";
import { MAX_DIFF_STEPS } from "./limits.ts";
import { markByMyers } from "./myers.ts";

/** The regions in which two files differ, in order, with at least one shared line between any two. */
export type Diff = (a: Int32Array, b: Int32Array) => Region[];

/** Git's histogram diff for texts that hold `distinct` different lines. All its calls share one budget. */
export function createDiff(distinct: number): Diff {
  const histogram: Histogram = { counts: new Int32Array(distinct), firsts: new Int32Array(distinct) };
  const budget: Budget = { steps: MAX_DIFF_STEPS };
  return (aIds, bIds) => {
    const a: Marked = { ids: aIds, changed: new Uint8Array(aIds.length) };
    const b: Marked = { ids: bIds, changed: new Uint8Array(bIds.length) };
    markByHistogram(a, b, histogram, budget);
    settleRuns(a, b, budget);
    settleRuns(b, a, budget);
    return changedRegions(a, b);
  };
}

function runEnd({ changed }: Marked, at: number): number {
  while (at < changed.length && changed[at] === 1) at++;
  return at;
}

function runStart({ changed }: Marked, at: number): number {
  while (at > 0 && changed[at - 1] === 1) at--;
  return at;
}

/**
 * Among repeated lines, a run of changes can sit in several places. Each run joins the runs that it
 * can slide into, then takes the lowest place that faces a change in the other file, or else the lowest.
 */
function settleRuns(file: Marked, other: Marked, budget: Budget): void {
  const { ids, changed } = file;
  // The run, and the one that faces it in the other file. Either may be empty.
  let start = 0;
  let end = 0;
  let facingStart = 0;
  let facingEnd = 0;
  const slideUp = (): boolean => {
    if (start === 0 || ids[start - 1] !== ids[end - 1]) return false;
    spend(budget, 1);
    changed[--start] = 1;
    changed[--end] = 0;
    start = runStart(file, start);
    facingEnd = facingStart - 1;
    facingStart = runStart(other, facingEnd);
    return true;
  };
  const slideDown = (): boolean => {
    if (end === ids.length || ids[start] !== ids[end]) return false;
    spend(budget, 1);
    changed[start++] = 0;
    changed[end] = 1;
    end = runEnd(file, end);
    facingStart = facingEnd + 1;
    facingEnd = runEnd(other, facingStart);
    return true;
  };

  for (; start < ids.length; start = end + 1, facingStart = facingEnd + 1) {
    end = runEnd(file, start);
    facingEnd = runEnd(other, facingStart);
    if (start === end) continue;
    const [oldStart, oldEnd] = [start, end];
    let canFace = false;
    for (let length = 0; length !== end - start;) {
      length = end - start;
      while (slideUp());
      canFace = facingStart !== facingEnd;
      while (slideDown()) canFace ||= facingStart !== facingEnd;
    }
    if (canFace) while (facingStart === facingEnd) slideUp();
    if (facingStart !== facingEnd && (start !== oldStart || end !== oldEnd)) {
      // The run now faces other lines, and may share some with them. Git looks since version 2.54.
      markByMyers(file, other, { aStart: start, aEnd: end, bStart: facingStart, bEnd: facingEnd }, budget);
    }
  }
}

function changedRegions(a: Marked, b: Marked): Region[] {
  const regions: Region[] = [];
  for (let aStart = 0, bStart = 0; aStart <= a.ids.length;) {
    const aEnd = runEnd(a, aStart);
    const bEnd = runEnd(b, bStart);
    if (aEnd > aStart || bEnd > bStart) regions.push({ aStart, aEnd, bStart, bEnd });
    aStart = aEnd + 1;
    bStart = bEnd + 1;
  }
  return regions;
}
