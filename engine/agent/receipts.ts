// What a parent's session already holds of a child, so that a delivery that is repeated adds nothing twice.
import { existsSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Report } from "./report.ts";
import { readEntries } from "./transcript.ts";
import { addSpend, beyond, CHILD_USAGE, isChildUsage, NOTHING, spendOf, tokensOf, toUsage } from "./usage.ts";

/** Less is what rounding leaves of a cost that has been booked. */
const LEAST_COST = 1e-9;

/** The messages, and the child's costs. With `elsewhere`, also those that another Pi put only in the file. */
export async function entriesAbout(
  ctx: ExtensionContext,
  id: string,
  elsewhere: boolean,
): Promise<SessionEntry[]> {
  const matters = (entry: SessionEntry): boolean =>
    entry.type === "custom_message" || (entry.type === "usage" && entry.note === id);
  const entries = ctx.sessionManager.getEntries().filter(matters);
  const file = ctx.sessionManager.getSessionFile();
  if (elsewhere && file && existsSync(file)) {
    for await (const entry of readEntries(file, 0, id)) if (matters(entry)) entries.push(entry);
  }
  return [...new Map(entries.map((entry) => [entry.id, entry])).values()];
}

/** Adds to the session's totals what the child has spent beyond the `earlier` entries. */
export function bookSpend(
  pi: ExtensionAPI,
  { child, model, spend }: Report,
  earlier: readonly SessionEntry[],
): void {
  const due = beyond(spend, earlier.filter(isChildUsage).map(spendOf).reduce(addSpend, NOTHING));
  if (tokensOf(due) + due.cost > LEAST_COST)
    pi.appendUsage({ kind: CHILD_USAGE, ...model, usage: toUsage(due), note: child.id });
}
