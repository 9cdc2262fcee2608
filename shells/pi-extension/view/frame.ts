// The layout of /replicas: the list beside the chosen copy, or above it in a narrow terminal.
import type { Theme } from "@earendil-works/pi-coding-agent";
import { titleOf } from "../../../engine/lineage/child.ts";
import { counted } from "../../../engine/text.ts";
import { clip, fit, oneLine, spread, widest } from "./lines.ts";
import { branches, dollars, dotted, duration, isLive, markOf, tokenCount } from "./marks.ts";
import { type Entry, totalCost } from "./roster.ts";
import { piTui } from "./toolkit.ts";

const SIDE_BY_SIDE = 84;

interface Frame {
  readonly theme: Theme;
  readonly entries: readonly Entry[];
  readonly chosen: Entry;
  readonly quietMs: number;
  /** The pane's lines, and a few words on what it shows. */
  pane(width: number, height: number): { lines: readonly string[]; label: string };
  footer(width: number): readonly string[];
}

function listLines({ theme, entries, chosen, quietMs }: Frame, width: number, height: number): string[] {
  const at = entries.indexOf(chosen);
  const first = Math.max(0, Math.min(at - Math.floor(height / 2), entries.length - height));
  const stems = branches(entries);
  return entries.slice(first, first + height).map((entry, index) => {
    const { symbol, color, word } = markOf(entry.child.state, entry.row, quietMs);
    const name = oneLine(entry.child.name);
    const pointer = entry === chosen ? theme.fg("accent", "›") : " ";
    const left = `${pointer} ${theme.fg("dim", stems[first + index] as string)}${theme.fg(color, symbol)} ${entry === chosen ? theme.bold(name) : name}`;
    const line = `${spread(left, theme.fg(color === "accent" ? "muted" : color, word), width - 1)} `;
    return entry === chosen ? theme.bg("selectedBg", line) : line;
  });
}

function paneLines(frame: Frame, width: number, height: number): string[] {
  const { theme, chosen } = frame;
  const { lines, label } = frame.pane(width, Math.max(1, height - 2));
  const figures = [duration(chosen.elapsed), `${tokenCount(chosen.tokens)} tokens`, dollars(chosen.cost)];
  return [
    spread(theme.bold(oneLine(titleOf(chosen.child))), theme.fg("accent", label), width),
    theme.fg("dim", [...figures, oneLine(chosen.child.agent.model)].join(" · ")),
    ...lines,
  ];
}

/** Exactly `height` lines of `width` columns. */
export function frameLines(frame: Frame, width: number, height: number): string[] {
  const { theme, entries, chosen } = frame;
  const border = (text: string): string => theme.fg("borderMuted", text);
  const rule = (joint: string, at: number): string =>
    border(at < 0 ? "─".repeat(width) : "─".repeat(at) + joint + "─".repeat(width - at - 1));
  const live = entries.filter(({ child }) => isLive(child.state)).length;
  const summary = [
    counted(entries.length, "copy", "copies"),
    live > 0 && `${live} running`,
    dollars(totalCost(entries)),
  ];
  const title = spread(
    dotted(theme, [theme.bold("Replicas"), ...summary.map((part) => part && theme.fg("muted", part))]),
    theme.fg("dim", `${entries.indexOf(chosen) + 1}/${entries.length}`),
    width - 2,
  );
  const footer = frame.footer(width - 2).map((line) => ` ${line}`);
  const bodyHeight = Math.max(1, height - footer.length - 3);

  let listWidth = -1;
  let body: string[];
  if (width >= SIDE_BY_SIDE) {
    const stems = branches(entries);
    const longest = widest(entries.map(({ child }, index) => stems[index] + oneLine(child.name)));
    listWidth = Math.max(28, Math.min(longest + 18, Math.floor(width * 0.36)));
    const list = listLines(frame, listWidth, bodyHeight);
    const pane = paneLines(frame, width - listWidth - 3, bodyHeight);
    body = Array.from(
      { length: bodyHeight },
      (_, row) =>
        `${fit(list[row] ?? "", listWidth)}${border("│")} ${clip(pane[row] ?? "", width - listWidth - 3)}`,
    );
  } else {
    const list = listLines(frame, width, Math.max(1, Math.floor(bodyHeight / 4)));
    const pane = paneLines(frame, width - 2, bodyHeight - list.length - 1).map((line) => ` ${line}`);
    const stacked = [...list, rule("", -1), ...pane];
    body = Array.from({ length: bodyHeight }, (_, row) => stacked[row] ?? "");
  }
  return [` ${title}`, rule("┬", listWidth), ...body, rule("┴", listWidth), ...footer]
    .slice(-height)
    .map((line) => fit(line, width));
}

/** Pairs of a key and its word, on as few lines as hold them. */
export function keyHints(
  theme: Theme,
  keys: readonly (readonly [string, string])[],
  width: number,
): string[] {
  const lines: string[] = [];
  for (const [key, word] of keys) {
    const hint = `${theme.fg("accent", key)} ${theme.fg("muted", word)}`;
    const longer = `${lines.at(-1)}  ${hint}`;
    if (lines.length > 0 && piTui.visibleWidth(longer) <= width) lines[lines.length - 1] = longer;
    else lines.push(hint);
  }
  return lines;
}
