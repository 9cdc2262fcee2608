import type { Theme } from "@earendil-works/pi-coding-agent";
import type { ChangedFile } from "../../../engine/join/changes.ts";
import { counted, inertLine } from "../../../engine/text.ts";
import { fit, widest } from "./lines.ts";
import { piTui } from "./toolkit.ts";

/** Enough for a screen; the diff itself names every file. */
const MAX_FILES = 50;
const BAR = 16;

export interface Diffstat {
  readonly count: number;
  readonly added: number;
  readonly removed: number;
  /** The first few. */
  readonly files: readonly ChangedFile[];
}

export function diffstatOf(files: readonly ChangedFile[]): Diffstat {
  const sum = (key: "added" | "removed"): number =>
    files.reduce((total, file) => total + (file[key] ?? 0), 0);
  return {
    count: files.length,
    added: sum("added"),
    removed: sum("removed"),
    files: files.slice(0, MAX_FILES),
  };
}

function counts(theme: Theme, { added, removed }: Pick<ChangedFile, "added" | "removed">): string {
  return [
    added && theme.fg("toolDiffAdded", `+${added}`),
    removed && theme.fg("toolDiffRemoved", `-${removed}`),
  ]
    .filter(Boolean)
    .join(" ");
}

export function statTotals(theme: Theme, stat: Diffstat): string {
  return `${theme.fg("muted", counted(stat.count, "file"))} ${counts(theme, stat)}`.trimEnd();
}

/** A path loses its start, since its end says the most. */
function shortPath(path: string, width: number): string {
  const excess = piTui.visibleWidth(path) - width;
  return excess > 0 ? `…${piTui.sliceByColumn(path, excess + 1, width - 1, true)}` : path;
}

export function statLines(theme: Theme, stat: Diffstat, width: number, limit: number = MAX_FILES): string[] {
  const files = stat.files.slice(0, stat.count === limit + 1 ? undefined : limit);
  const paths = files.map(({ path }) => inertLine(path));
  const figures = files.map((file) =>
    file.added === undefined ? theme.fg("dim", "binary or large") : counts(theme, file),
  );
  const figureWidth = widest(figures);
  const pathWidth = Math.min(widest(paths), Math.max(8, width - figureWidth - 4));
  const most = Math.max(1, ...files.map(({ added = 0, removed = 0 }) => added + removed));
  const scale = Math.min(1, Math.max(0, Math.min(BAR, width - pathWidth - figureWidth - 7)) / most);
  const lines = files.map(({ status, added = 0, removed = 0 }, index) => {
    const bar =
      theme.fg("toolDiffAdded", "■".repeat(Math.ceil(added * scale))) +
      theme.fg("toolDiffRemoved", "■".repeat(Math.ceil(removed * scale)));
    const path = fit(shortPath(paths[index] as string, pathWidth), pathWidth);
    const letter = theme.fg("dim", status.charAt(0).toUpperCase());
    return `${letter} ${path}  ${fit(figures[index] as string, figureWidth)}${scale > 0 ? ` ${bar}` : ""}`;
  });
  const more = stat.count - files.length;
  return more > 0 ? [...lines, theme.fg("dim", `  and ${counted(more, "more file")}`)] : lines;
}
