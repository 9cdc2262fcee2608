// Myers' linear-space diff ("An O(ND) Difference Algorithm and Its Variations", section 4b), for
// regions with no rare line. Ties and shortcuts are chosen so that the result is Git's.
import {
  around,
  type Budget,
  isOneSided,
  type Marked,
  markRegion,
  type Region,
  spend,
  trimRegion,
} from "./comparison.ts";

/** After this many edits from each end, the search settles for the furthest point that it reached. */
const MAX_COST = 256;

/** From this many lines on, Git searches on past MAX_COST in a way that we do not reproduce. */
const MAX_COSTLY_LINES = 65_533;

/** How far to look on each side of a frequent line for unmatched neighbours. */
const NEIGHBOURHOOD = 100;

/** Marks the lines of `region` that differ, and unmarks the rest. */
export function markByMyers(a: Marked, b: Marked, region: Region, budget: Budget): void {
  const aLines = a.ids.subarray(region.aStart, region.aEnd);
  const bLines = b.ids.subarray(region.bStart, region.bEnd);
  spend(budget, 8 * (aLines.length + bLines.length));
  const core = trimRegion(a.ids, b.ids, region);
  markRegion(a, b, region, 0);
  markRegion(a, b, core, 1);
  const aKept = worthMatching(a.ids, core.aStart, core.aEnd, aLines.length, bLines);
  const bKept = worthMatching(b.ids, core.bStart, core.bEnd, bLines.length, aLines);
  const only = (file: Marked, kept: number[]): Marked => ({
    ids: Int32Array.from(kept, (at) => file.ids[at]!),
    changed: new Uint8Array(kept.length),
  });
  const left = only(a, aKept);
  const right = only(b, bKept);
  markEdits(left, right, budget);
  aKept.forEach((at, index) => (a.changed[at] = left.changed[index]!));
  bKept.forEach((at, index) => (b.changed[at] = right.changed[index]!));
}

/** The positions to search: not lines that `other` lacks, nor frequent ones that lie among those. */
function worthMatching(
  ids: Int32Array,
  start: number,
  end: number,
  length: number,
  other: Int32Array,
): number[] {
  const counts = new Map<number, number>();
  for (const id of other) counts.set(id, (counts.get(id) ?? 0) + 1);
  const roughRoot = 2 ** Math.ceil((32 - Math.clz32(length)) / 2);
  const frequent = Math.min(roughRoot, 1024);
  const matches = ids.subarray(start, end).map((id) => counts.get(id) ?? 0);

  const neighbours = (from: number, step: 1 | -1): { unmatched: number; all: number } => {
    let unmatched = 0;
    let all = 0;
    for (let at = from + step; all < NEIGHBOURHOOD && at >= 0 && at < matches.length; at += step, all++) {
      if (matches[at] === 0) unmatched++;
      else if (matches[at]! < frequent) break;
    }
    return { unmatched, all };
  };
  const isStranded = (at: number): boolean => {
    const above = neighbours(at, -1);
    if (above.unmatched === 0) return false;
    const below = neighbours(at, 1);
    return below.unmatched > 0 && 4 * (above.unmatched + below.unmatched) > 3 * (above.all + below.all + 2);
  };

  const kept: number[] = [];
  matches.forEach((count, at) => {
    if (count > 0 && (count < frequent || !isStranded(at))) kept.push(start + at);
  });
  return kept;
}

/** A position in each file. */
type Point = [x: number, y: number];

/** A search from one corner of a region. A diagonal is a position in `a` minus one in `b`. */
interface Frontier {
  /** The furthest position in `a` on each diagonal, at index `diagonal + b.length + 1`. */
  readonly reach: Int32Array;
  low: number;
  high: number;
}

function markEdits(a: Marked, b: Marked, budget: Budget): void {
  const lines = a.ids.length + b.ids.length;
  const forward: Frontier = { reach: new Int32Array(lines + 3), low: 0, high: 0 };
  const backward: Frontier = { reach: new Int32Array(lines + 3), low: 0, high: 0 };
  const pending: Region[] = [{ aStart: 0, aEnd: a.ids.length, bStart: 0, bEnd: b.ids.length }];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const region = trimRegion(a.ids, b.ids, next);
    if (isOneSided(region)) markRegion(a, b, region, 1);
    else {
      const [x, y] = findMiddle(a.ids, b.ids, region, forward, backward, budget);
      pending.push(...around(region, { aStart: x, aEnd: x, bStart: y, bEnd: y }));
    }
  }
}

/** The point at which the searches from both corners meet. */
function findMiddle(
  a: Int32Array,
  b: Int32Array,
  { aStart, aEnd, bStart, bEnd }: Region,
  forward: Frontier,
  backward: Frontier,
  budget: Budget,
): Point {
  // Diagonals are held shifted by `origin`, so that they index `reach` directly.
  const origin = b.length + 1;
  const ahead = forward.reach;
  const behind = backward.reach;
  ahead[(forward.low = forward.high = aStart - bStart + origin)] = aStart;
  behind[(backward.low = backward.high = aEnd - bEnd + origin)] = aEnd;
  const meetsGoingForward = (forward.low - backward.low) % 2 !== 0;
  const widen = (frontier: Frontier, unreached: number): void => {
    if (frontier.low > aStart - bEnd + origin) frontier.reach[--frontier.low - 1] = unreached;
    else frontier.low++;
    if (frontier.high < aEnd - bStart + origin) frontier.reach[++frontier.high + 1] = unreached;
    else frontier.high--;
  };

  for (let cost = 1; cost <= MAX_COST; cost++) {
    let steps = 2 * cost;
    widen(forward, -1);
    for (let k = forward.high; k >= forward.low; k -= 2) {
      let x = Math.max(ahead[k - 1]! + 1, ahead[k + 1]!);
      let y = x - k + origin;
      for (; x < aEnd && y < bEnd && a[x] === b[y]; x++, y++) steps++;
      ahead[k] = x;
      if (meetsGoingForward && k >= backward.low && k <= backward.high && behind[k]! <= x) return [x, y];
    }
    widen(backward, 2 ** 31 - 1);
    for (let k = backward.high; k >= backward.low; k -= 2) {
      let x = Math.min(behind[k - 1]!, behind[k + 1]! - 1);
      let y = x - k + origin;
      for (; x > aStart && y > bStart && a[x - 1] === b[y - 1]; x--, y--) steps++;
      behind[k] = x;
      if (!meetsGoingForward && k >= forward.low && k <= forward.high && x <= ahead[k]!) return [x, y];
    }
    spend(budget, steps);
  }
  if (a.length + b.length >= MAX_COSTLY_LINES) spend(budget, Infinity);

  const furthest = (
    frontier: Frontier,
    progress: (sum: number) => number,
  ): { progress: number; point: Point } => {
    let best = { progress: -1, point: [0, 0] as Point };
    for (let k = frontier.high; k >= frontier.low; k -= 2) {
      const diagonal = k - origin;
      const x = Math.min(Math.max(frontier.reach[k]!, aStart, bStart + diagonal), aEnd, bEnd + diagonal);
      const made = progress(2 * x - diagonal);
      if (made > best.progress) best = { progress: made, point: [x, x - diagonal] };
    }
    return best;
  };
  const fromStart = furthest(forward, (sum) => sum - aStart - bStart);
  const fromEnd = furthest(backward, (sum) => aEnd + bEnd - sum);
  return fromStart.progress > fromEnd.progress ? fromStart.point : fromEnd.point;
}
