// A diff of any size: the patch stays bytes, and a line becomes text only when it is on screen.
import { setImmediate as yieldTurn } from "node:timers/promises";
import type { Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import type { Changes } from "../../../engine/join/changes.ts";
import { inert } from "../../../engine/text.ts";
import { diffstatOf, statLines, statTotals } from "./diffstat.ts";
import { painted } from "./lines.ts";
import type { Blocks } from "./pager.ts";
import { piTui } from "./toolkit.ts";

const MAX_LINE_BYTES = 4000;
const SLICE = 50_000;
const FILE = "diff --git ";

const COLORS: Record<string, ThemeColor> = {
  "+": "toolDiffAdded",
  "-": "toolDiffRemoved",
  " ": "toolDiffContext",
  "@": "accent",
};

/** The path in the first line of a file's part of a patch, which names it twice. */
function pathIn(header: string): string {
  const both = header.slice(FILE.length);
  return both.slice((both.length + 1) / 2).replace("b/", "");
}

/** Where each line starts, apart from the lines of a file's header that only a program needs. */
async function lineStarts(patch: Buffer): Promise<number[]> {
  const starts: number[] = [];
  let inHeader = false;
  for (let at = 0; at < patch.length; at = patch.indexOf(10, at) + 1 || patch.length) {
    const first = String.fromCharCode(patch[at] as number);
    // No line of a hunk starts with either.
    if (first === "d" || first === "@") inHeader = first === "d";
    if (inHeader && "i-+".includes(first)) continue;
    if (starts.push(at) % SLICE === 0) await yieldTurn();
  }
  return starts;
}

/** Code is broken at the edge and not between words, so that no space in it is lost. */
function broken(text: string, width: number): string[] {
  const pieces: string[] = [];
  for (let column = 0, total = piTui.visibleWidth(text); column === 0 || column < total;) {
    const piece = piTui.sliceByColumn(text, column, column === 0 ? width : width - 1, true);
    pieces.push(column === 0 ? piece : `↪${piece}`);
    column += Math.max(1, piTui.visibleWidth(piece));
  }
  return pieces;
}

/** Block 0 is the diffstat, and each later one is a line of the patch. */
export async function diffBlocks(theme: Theme, changes: Changes): Promise<Blocks> {
  const patch = Buffer.from(changes.patch.buffer, changes.patch.byteOffset, changes.patch.byteLength);
  const starts = await lineStarts(patch);
  const stat = diffstatOf(changes.files);
  return {
    first: 0,
    end: starts.length + 1,
    lines(index, width) {
      if (index === 0) {
        return stat.count === 0
          ? ["", theme.fg("dim", "It has changed no files.")]
          : ["", statTotals(theme, stat), ...statLines(theme, stat, width)];
      }
      const start = starts[index - 1] as number;
      const end = Math.max(start, patch.indexOf(10, start));
      const cut = Math.min(end, start + MAX_LINE_BYTES);
      const raw = patch.toString("utf8", start, cut).replace(/\r$/, "");
      const text = inert(raw).replaceAll("\t", "    ") + (cut < end ? `… (${end - cut} more bytes)` : "");
      if (text.startsWith(FILE)) return ["", ...broken(pathIn(text), width).map((line) => theme.bold(line))];
      return painted(theme, COLORS[text.charAt(0)] ?? "dim", broken(text, width));
    },
  };
}
