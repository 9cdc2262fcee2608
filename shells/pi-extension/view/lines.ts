// Turning text into terminal lines. Whatever a model, a file or a user wrote goes through `oneLine`,
// `codeLine`, `paragraph` or `prose`, which make it inert and bound the work of laying it out.
import type { Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import type { Component } from "@earendil-works/pi-tui";
import { counted, inert, inertLine } from "../../../engine/text.ts";
import { markdownTheme, piTui } from "./toolkit.ts";

/** Wider than any terminal. */
const MAX_LINE = 600;
const MAX_TEXT = 16_000;
/** Past this, figures at the right edge would be too far from their names. */
export const READABLE_WIDTH = 110;

export function oneLine(text: string): string {
  return inertLine(text.slice(0, MAX_LINE).replace(/\s+/g, " ").trim());
}

/** As `oneLine`, with its indentation. */
export function codeLine(text: string): string {
  return inertLine(text.slice(0, MAX_LINE).trimEnd().replaceAll("\t", "    "));
}

export function bounded(text: string, limit: number = MAX_TEXT): string {
  if (text.length <= limit) return text;
  return `${text.slice(0, limit).toWellFormed()}… (${counted(text.length - limit, "more character")})`;
}

export function paragraph(text: string, width: number): string[] {
  return piTui.wrapTextWithAnsi(inert(bounded(text)).replaceAll("\t", "    "), Math.max(1, width));
}

/** Markdown, as Pi shows an answer. */
export function prose(text: string, width: number): string[] {
  return [...new piTui.Markdown(inert(bounded(text)), 0, 0, markdownTheme()).render(Math.max(1, width))];
}

export function painted(theme: Theme, color: ThemeColor, lines: readonly string[]): string[] {
  return lines.map((line) => theme.fg(color, line));
}

export function clip(line: string, width: number): string {
  if (piTui.visibleWidth(line) <= width) return line;
  // Pi's own truncation resets every style, which would cut a hole in a background.
  return (
    piTui.truncateToWidth(line, Math.max(0, width), "…").replaceAll("\x1b[0m", "") + "\x1b[22;23;24;29;39m"
  );
}

/** Exactly `width` columns. */
export function fit(line: string, width: number): string {
  const clipped = clip(line, width);
  return clipped + " ".repeat(Math.max(0, width - piTui.visibleWidth(clipped)));
}

/** `left` and `right` at the two ends of a line. `left` gives way. */
export function spread(left: string, right: string, width: number): string {
  const room = width - piTui.visibleWidth(right) - 1;
  return room < 4 || !right ? fit(left, width) : `${fit(left, room)} ${right}`;
}

export function widest(cells: readonly string[]): number {
  return cells.reduce((most, cell) => Math.max(most, piTui.visibleWidth(cell)), 0);
}

/** A component that is laid out again only for a new width or theme. */
export function drawn(draw: (width: number) => string[]): Component {
  let cache: { width: number; lines: string[] } | undefined;
  return {
    render(width) {
      if (cache?.width !== width) cache = { width, lines: draw(width).map((line) => clip(line, width)) };
      return cache.lines;
    },
    invalidate: () => void (cache = undefined),
  };
}
