// The words, symbols and figures that every view uses for a copy.
import type { Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import type { Row } from "../../../engine/agent/status.ts";
import type { State } from "../../../engine/lineage/state.ts";
import { oneLine } from "./lines.ts";

/** Opens /replicas. Pi binds nothing to it. */
export const SHORTCUT = "alt+r";

export interface Mark {
  readonly symbol: string;
  readonly color: ThemeColor;
  readonly word: string;
}

export const MARKS: Record<State, Mark> = {
  forking: { symbol: "○", color: "muted", word: "forking" },
  ready: { symbol: "○", color: "muted", word: "starting" },
  running: { symbol: "●", color: "accent", word: "working" },
  finished: { symbol: "✓", color: "success", word: "finished" },
  joined: { symbol: "✓", color: "success", word: "joined" },
  held: { symbol: "◆", color: "warning", word: "held" },
  conflict: { symbol: "◆", color: "error", word: "conflict" },
  failed: { symbol: "✗", color: "error", word: "failed" },
  cancelled: { symbol: "✗", color: "muted", word: "cancelled" },
  undone: { symbol: "↶", color: "muted", word: "undone" },
  discarded: { symbol: "✗", color: "muted", word: "discarded" },
  restored: { symbol: "◆", color: "muted", word: "restored" },
};

export function isLive(state: State): boolean {
  return state === "forking" || state === "ready" || state === "running";
}

/** A copy that waits or rests is idle by design, so it is never called quiet. */
export function markOf(state: State, row: Row | undefined, quietMs: number): Mark {
  if (state !== "running" || !row) return MARKS[state];
  if (row.rest) return { symbol: "○", color: "muted", word: row.rest };
  if (row.phase === "waiting") return { symbol: "○", color: "accent", word: "waiting" };
  const silence = Date.now() - row.lastActivity;
  if (silence >= quietMs) return { symbol: "!", color: "warning", word: `quiet ${duration(silence)}` };
  return row.phase === "starting" ? MARKS.ready : MARKS.running;
}

/** Its current tool call, if it has one. */
export function doing(state: State, row: Row | undefined): string {
  return state === "running" && row?.tool ? oneLine(`${row.tool} ${row.subject ?? ""}`) : "";
}

export function duration(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const pair = (count: number, [large, small]: string): string =>
    `${Math.floor(count / 60)}${large}${String(count % 60).padStart(2, "0")}${small}`;
  return seconds < 60
    ? `${seconds}s`
    : seconds < 3600
      ? pair(seconds, "ms")
      : pair(Math.floor(seconds / 60), "hm");
}

/** As in Pi's footer. */
export function tokenCount(tokens: number): string {
  if (tokens < 1000) return String(tokens);
  const [amount, unit] = tokens < 999_500 ? [tokens / 1000, "k"] : [tokens / 1e6, "M"];
  return `${amount.toFixed(amount < 9.95 ? 1 : 0)}${unit}`;
}

export function dollars(cost: number): string {
  return `$${cost.toFixed(cost > 0 && cost < 0.005 ? 3 : 2)}`;
}

export function dotted(theme: Theme, parts: readonly (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(theme.fg("dim", " · "));
}

/** The lines that draw a tree, for nodes that each come straight before their descendants. */
export function branches(nodes: readonly { id: string; parent: string | undefined }[]): string[] {
  const lastChild = new Map(nodes.map(({ id, parent }) => [parent, id]));
  const stems = new Map<string | undefined, string>();
  return nodes.map(({ id, parent }) => {
    const stem = stems.get(parent);
    const last = lastChild.get(parent) === id;
    stems.set(id, stem === undefined ? "" : stem + (last ? "  " : "│ "));
    return stem === undefined ? "" : stem + (last ? "└ " : "├ ");
  });
}
