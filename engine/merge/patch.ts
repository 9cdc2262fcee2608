import type { ObjectReader } from "../git/object.ts";
import type { RepoPath } from "../git/path.ts";
import { type Change, Mode, type Version } from "../git/tree.ts";
import type { Region } from "./comparison.ts";
import { createDiff } from "./diff.ts";
import { sameType } from "./file-merge.ts";
import { TooLarge, withinLimits } from "./limits.ts";
import { isBinary, linesOf, loadBlobs, splitTexts, type Text } from "./text.ts";

/** Unchanged lines shown on each side of a change. */
const CONTEXT = 3;

interface LineDiff {
  readonly before: Text;
  readonly after: Text;
  readonly regions: Region[];
}

/** A unified diff in Git's format, which `git apply` accepts unless a file is binary or too large. */
export function renderPatch(objects: ObjectReader, changes: readonly Change[]): Buffer {
  // A change of type is a deletion and an addition.
  const parts = changes.flatMap((change): Change[] =>
    change.before && change.after && !sameType(change.before, change.after)
      ? [
          { ...change, after: undefined },
          { ...change, before: undefined },
        ]
      : [change],
  );
  return Buffer.concat(parts.map((change) => Buffer.from(renderChange(objects, change), "latin1")));
}

/** The lines that a change adds and removes, unless the file is binary or too large. */
export function countLines(
  objects: ObjectReader,
  change: Change,
): { added: number; removed: number } | undefined {
  const regions = change.before?.id === change.after?.id ? [] : diffLines(objects, change)?.regions;
  return (
    regions && {
      added: regions.reduce((sum, { bStart, bEnd }) => sum + bEnd - bStart, 0),
      removed: regions.reduce((sum, { aStart, aEnd }) => sum + aEnd - aStart, 0),
    }
  );
}

function diffLines(objects: ObjectReader, { before, after }: Change): LineDiff | undefined {
  const contentOf = (version: Version | undefined): Buffer =>
    version?.mode === Mode.gitlink
      ? Buffer.from(`Subproject commit ${version.id}\n`)
      : loadBlobs(objects, [version?.id])[0];
  const outcome = withinLimits(() => {
    const contents = [contentOf(before), contentOf(after)] as const;
    if (contents.some(isBinary)) return undefined;
    const {
      texts: [a, b],
      distinct,
    } = splitTexts(contents);
    return { before: a, after: b, regions: createDiff(distinct)(a.ids, b.ids) };
  });
  return outcome instanceof TooLarge ? undefined : outcome;
}

function renderChange(objects: ObjectReader, change: Change): string {
  const { path, before, after } = change;
  const mode = (version: Version): string => version.mode.toString(8);
  let text = `diff --git ${quote(`a/${path}`)} ${quote(`b/${path}`)}\n`;
  if (!before) text += `new file mode ${mode(after!)}\n`;
  else if (!after) text += `deleted file mode ${mode(before)}\n`;
  else if (before.mode !== after.mode) text += `old mode ${mode(before)}\nnew mode ${mode(after)}\n`;
  if (before?.id === after?.id) return text;

  // Whole ids let `git apply --3way` find the blobs, with no search for a unique prefix.
  const none = "0".repeat(2 * objects.hash.bytes);
  text += `index ${before?.id ?? none}..${after?.id ?? none}${before?.mode === after?.mode ? ` ${mode(before!)}` : ""}\n`;
  const from = before ? quote(`a/${path}`) : "/dev/null";
  const to = after ? quote(`b/${path}`) : "/dev/null";
  const diff = diffLines(objects, change);
  if (!diff) return `${text}Binary files ${from} and ${to} differ\n`;
  if (diff.regions.length === 0) return text;
  // The tab tells patch(1) where a name with spaces ends.
  const ended = (name: string): string => (name.includes(" ") ? `${name}\t\n` : `${name}\n`);
  return `${text}--- ${ended(from)}+++ ${ended(to)}${renderHunks(diff)}`;
}

function renderHunks({ before, after, regions }: LineDiff): string {
  const signed = (sign: string, file: Text, start: number, end: number): string => {
    if (start === end) return "";
    const lines =
      sign +
      linesOf(file, start, end)
        .toString("latin1")
        .replace(/\n(?!$)/g, `\n${sign}`);
    return lines.endsWith("\n") ? lines : `${lines}\n\\ No newline at end of file\n`;
  };
  const range = (start: number, end: number): string =>
    end - start === 1 ? `${end}` : `${end === start ? start : start + 1},${end - start}`;

  const hunks: Region[][] = [];
  regions.forEach((region, index) => {
    if (index === 0 || region.aStart - regions[index - 1]!.aEnd > 2 * CONTEXT) hunks.push([]);
    hunks.at(-1)!.push(region);
  });
  let text = "";
  for (const hunk of hunks) {
    const [first, last] = [hunk[0]!, hunk.at(-1)!];
    const above = Math.min(CONTEXT, first.aStart);
    const below = Math.min(CONTEXT, before.ids.length - last.aEnd);
    text += `@@ -${range(first.aStart - above, last.aEnd + below)} +${range(first.bStart - above, last.bEnd + below)} @@\n`;
    let shown = first.aStart - above;
    for (const { aStart, aEnd, bStart, bEnd } of hunk) {
      text +=
        signed(" ", before, shown, aStart) +
        signed("-", before, aStart, aEnd) +
        signed("+", after, bStart, bEnd);
      shown = aEnd;
    }
    text += signed(" ", before, shown, shown + below);
  }
  return text;
}

const ESCAPES: Record<string, string> = { "\t": "t", "\n": "n", "\r": "r", '"': '"', "\\": "\\" };

/** C-style quoting, as Git applies it to a name with anything but printable ASCII. */
function quote(path: RepoPath): string {
  const escaped = path.replace(
    /[^ -~]|["\\]/g,
    (byte) => `\\${ESCAPES[byte] ?? byte.charCodeAt(0).toString(8).padStart(3, "0")}`,
  );
  return escaped === path ? path : `"${escaped}"`;
}
