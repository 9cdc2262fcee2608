import { isOneSided, type Region } from "./comparison.ts";
import type { Labels } from "./conflict.ts";
import { createDiff, type Diff } from "./diff.ts";
import { linesOf, splitTexts, type Text } from "./text.ts";

export interface LineMergeOptions {
  readonly labels: Labels;
  readonly markerSize: number;
  /** Keeps both sides' lines, ours first, where they would conflict. */
  readonly union: boolean;
}

export interface LineConflict {
  /** Where the conflict starts in each side's file, counted from 1. */
  readonly oursLine: number;
  readonly theirsLine: number;
  /** Both sides' lines between markers, as in the merged file. */
  readonly marked: Buffer;
}

export interface LineMerge {
  readonly merged: Buffer;
  readonly conflicts: LineConflict[];
}

/** Lines of ours (`a`) and of theirs (`b`) that stand for the same lines of the base. */
interface Block extends Region {
  readonly take: "ours" | "theirs" | "conflict";
}

/** Conflicts with no more lines than this between them are shown as one. */
const MAX_CONFLICT_GAP = 3;

/** Merges three versions of a text as `git merge-tree` does. Throws `TooLarge` past a limit. */
export function mergeLines(base: Buffer, ours: Buffer, theirs: Buffer, options: LineMergeOptions): LineMerge {
  const { texts, distinct } = splitTexts([base, ours, theirs]);
  const [old, a, b] = texts;
  const diff = createDiff(distinct);
  const blocks = alignChanges(diff(old.ids, a.ids), diff(old.ids, b.ids), a, b);

  const parts: Buffer[] = [];
  const conflicts: LineConflict[] = [];
  let copied = 0;
  for (const block of joinConflicts(blocks.flatMap((each) => narrowConflict(each, a, b, diff)))) {
    if (block.take === "ours") continue;
    parts.push(linesOf(a, copied, block.aStart));
    copied = block.aEnd;
    const theirLines = linesOf(b, block.bStart, block.bEnd);
    if (block.take === "theirs") {
      parts.push(theirLines);
      continue;
    }
    const newline = newlineFor(block, old, a, b);
    const ended = (lines: Buffer): Buffer[] =>
      lines.length === 0 || lines.at(-1) === 0x0a ? [lines] : [lines, Buffer.from(newline)];
    const ourLines = ended(linesOf(a, block.aStart, block.aEnd));
    if (options.union) {
      parts.push(...ourLines, theirLines);
      continue;
    }
    const marker = (sign: string, label = ""): Buffer =>
      Buffer.from(sign.repeat(options.markerSize) + (label && ` ${label}`) + newline);
    const marked = Buffer.concat([
      marker("<", options.labels.ours),
      ...ourLines,
      marker("="),
      ...ended(theirLines),
      marker(">", options.labels.theirs),
    ]);
    parts.push(marked);
    conflicts.push({ oursLine: block.aStart + 1, theirsLine: block.bStart + 1, marked });
  }
  parts.push(linesOf(a, copied, a.ids.length));
  return { merged: Buffer.concat(parts), conflicts };
}

/** Groups the two sides' changes that overlap or touch in the base. A change that both made is left out. */
function alignChanges(ourChanges: Region[], theirChanges: Region[], a: Text, b: Text): Block[] {
  // `shift` turns a line of the base into that side's line, between its changes.
  const ours = { changes: ourChanges, next: 0, shift: 0 };
  const theirs = { changes: theirChanges, next: 0, shift: 0 };
  const nextStart = (side: typeof ours): number => side.changes[side.next]?.aStart ?? Infinity;
  const blocks: Block[] = [];
  while (ours.next < ourChanges.length || theirs.next < theirChanges.length) {
    const [ourFirst, theirFirst] = [ours.next, theirs.next];
    let end = Math.min(nextStart(ours), nextStart(theirs));
    const aStart = end + ours.shift;
    const bStart = end + theirs.shift;
    while (Math.min(nextStart(ours), nextStart(theirs)) <= end) {
      const side = nextStart(ours) <= end ? ours : theirs;
      const change = side.changes[side.next++]!;
      side.shift = change.bEnd - change.aEnd;
      end = Math.max(end, change.aEnd);
    }
    const take = theirs.next === theirFirst ? "ours" : ours.next === ourFirst ? "theirs" : "conflict";
    const block: Block = { take, aStart, aEnd: end + ours.shift, bStart, bEnd: end + theirs.shift };
    const isShared =
      take === "conflict" &&
      ourChanges[ourFirst]!.aStart === theirChanges[theirFirst]!.aStart &&
      ourChanges[ourFirst]!.aEnd === end &&
      theirChanges[theirFirst]!.aEnd === end &&
      linesOf(a, aStart, block.aEnd).equals(linesOf(b, bStart, block.bEnd));
    if (!isShared) blocks.push(block);
  }
  return blocks;
}

/** Only the lines in which the sides differ from each other conflict. */
function narrowConflict(block: Block, a: Text, b: Text, diff: Diff): Block[] {
  if (block.take !== "conflict" || isOneSided(block)) return [block];
  const parts = diff(a.ids.subarray(block.aStart, block.aEnd), b.ids.subarray(block.bStart, block.bEnd));
  if (parts.length === 0) return [{ ...block, take: "ours" }];
  return parts.map((part) => ({
    take: "conflict",
    aStart: block.aStart + part.aStart,
    aEnd: block.aStart + part.aEnd,
    bStart: block.bStart + part.bStart,
    bEnd: block.bStart + part.bEnd,
  }));
}

function joinConflicts(blocks: Block[]): Block[] {
  const joined: Block[] = [];
  for (const block of blocks) {
    const last = joined.at(-1);
    if (
      block.take === "conflict" &&
      last?.take === "conflict" &&
      block.aStart - last.aEnd <= MAX_CONFLICT_GAP
    ) {
      joined[joined.length - 1] = { ...last, aEnd: block.aEnd, bEnd: block.bEnd };
    } else joined.push(block);
  }
  return joined;
}

/** CRLF when the base starts with such a line and neither side has a bare LF just above the block. */
function newlineFor(block: Block, old: Text, a: Text, b: Text): string {
  const endingAbove = (text: Text, start: number): string | undefined => {
    const line = linesOf(text, Math.max(start - 1, 0), Math.min(Math.max(start, 1), text.ids.length));
    return line.at(-1) !== 0x0a ? undefined : line.at(-2) === 0x0d ? "\r\n" : "\n";
  };
  const hasBareLf = endingAbove(a, block.aStart) === "\n" || endingAbove(b, block.bStart) === "\n";
  return hasBareLf ? "\n" : (endingAbove(old, 0) ?? "\n");
}
