// The live tree above the editor. It exists only while a copy has yet to report.
import type { ExtensionContext, Theme } from "@earendil-works/pi-coding-agent";
import type { Row } from "../../../engine/agent/status.ts";
import { counted } from "../../../engine/text.ts";
import { clip, fit, oneLine, READABLE_WIDTH, spread, widest } from "./lines.ts";
import { branches, doing, dollars, dotted, duration, isLive, markOf, SHORTCUT, tokenCount } from "./marks.ts";
import { viewSettings } from "./view-settings.ts";

const KEY = "pi-replicate";
const MAX_ROWS = 8;
/** Below these widths the origin goes, and then the tokens and the time. */
const WIDE = 76;
const NARROW = 48;

/** Siblings oldest first, as /replicas lists them. The feed has them as their snapshots finished. */
function inOrder(rows: readonly Row[]): Row[] {
  const ids = new Set<string | undefined>(rows.map(({ id }) => id));
  const oldestFirst = rows.toSorted((a, b) => a.startedAt - b.startedAt || a.id.localeCompare(b.id));
  const below = Map.groupBy(oldestFirst, ({ parent }) => (ids.has(parent) ? parent : undefined));
  const walk = (parent: string | undefined): Row[] =>
    (below.get(parent) ?? []).flatMap((row) => [row, ...walk(row.id)]);
  return walk(undefined);
}

export function widgetLines(
  theme: Theme,
  rows: readonly Row[],
  { width, height, quietMs }: { width: number; height: number; quietMs: number },
): string[] {
  const room = Math.max(2, Math.min(MAX_ROWS, Math.floor(height / 4)));
  const shown = rows.length > room ? rows.slice(0, room - 1) : rows;
  const inner = Math.min(width - 2, READABLE_WIDTH);
  const marks = rows.map((row) => markOf(row.state, row, quietMs));
  const stems = branches(rows);
  const names = shown.map(({ name, title }, index) => {
    const origin = width >= WIDE && title.startsWith(name) ? oneLine(title.slice(name.length)) : "";
    const { color, symbol } = marks[index] as (typeof marks)[number];
    const label = origin ? `${oneLine(name)} ${theme.fg("dim", origin)}` : oneLine(name);
    return `${theme.fg("dim", stems[index] as string)}${theme.fg(color, symbol)} ${label}`;
  });
  const columns = [
    shown.map(({ startedAt }) => duration(Date.now() - startedAt)),
    shown.map(({ tokens }) => tokenCount(tokens)),
    shown.map(({ cost }) => dollars(cost)),
  ]
    .slice(width < NARROW ? 2 : 0)
    .map((cells) => cells.map((cell) => cell.padStart(Math.max(4, widest(cells)))));
  const figures = shown.map((_, index) => columns.map((cells) => cells[index]).join(" "));
  const nameWidth = Math.min(widest(names), Math.floor((inner - widest(figures)) * 0.55));
  const wordWidth = Math.max(7, widest(marks.slice(0, shown.length).map(({ word }) => word)));
  const lines = shown.map((row, index) => {
    const { color, word } = marks[index] as (typeof marks)[number];
    const state = theme.fg(color === "accent" ? "muted" : color, word.padEnd(wordWidth));
    const left = `${fit(names[index] as string, nameWidth)}  ${state} ${doing(row.state, row)}`.trimEnd();
    return spread(left, theme.fg("dim", ` ${figures[index]}`), inner);
  });

  const live = rows.filter(({ state }) => isLive(state)).length;
  const quiet = marks.filter(({ symbol }) => symbol === "!").length;
  const summary = dotted(theme, [
    theme.bold(counted(rows.length, "copy", "copies")),
    live < rows.length && theme.fg("muted", `${rows.length - live} ended`),
    quiet > 0 && theme.fg("warning", `${quiet} quiet`),
    theme.fg("muted", dollars(rows.reduce((sum, { cost }) => sum + cost, 0))),
  ]);
  const hint = theme.fg("dim", width < NARROW ? SHORTCUT : `${SHORTCUT} /replicas`);
  const more =
    shown.length < rows.length ? [theme.fg("dim", `  and ${rows.length - shown.length} more`)] : [];
  return [spread(summary, hint, inner), ...lines, ...more].map((line) => clip(` ${line}`, width));
}

/** Returns the function that takes each new set of rows. */
export function liveWidget(ctx: ExtensionContext): (rows: readonly Row[]) => void {
  let rows: readonly Row[] = [];
  let redraw = (): void => {};
  return (latest) => {
    const wasIdle = rows.length === 0;
    rows = inOrder(latest);
    if (rows.length === 0) return wasIdle ? undefined : ctx.ui.setWidget(KEY, undefined);
    if (!wasIdle) return redraw();
    const { enabled, quietThresholdMs: quietMs } = viewSettings(ctx).status;
    if (!enabled) return;
    ctx.ui.setWidget(KEY, (tui, theme) => {
      redraw = () => tui.requestRender();
      const clock = setInterval(redraw, 1000).unref();
      return {
        render: (width) => widgetLines(theme, rows, { width, height: tui.terminal.rows, quietMs }),
        invalidate() {},
        dispose: () => clearInterval(clock),
      };
    });
  };
}
