import type { Usage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Spend } from "../lineage/agent-run.ts";

/** The kind of the usage entries that add a child's cost to its parent's session. */
export const CHILD_USAGE = "replicate";

export const NOTHING: Spend = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cost: 0 };

export function addSpend(a: Spend, b: Spend): Spend {
  return {
    input: a.input + b.input,
    output: a.output + b.output,
    cacheRead: a.cacheRead + b.cacheRead,
    cacheWrite: a.cacheWrite + b.cacheWrite,
    cost: a.cost + b.cost,
  };
}

/** What `total` holds beyond `part`. */
export function beyond(total: Spend, part: Spend): Spend {
  const rest = (key: keyof Spend): number => Math.max(total[key] - part[key], 0);
  return {
    input: rest("input"),
    output: rest("output"),
    cacheRead: rest("cacheRead"),
    cacheWrite: rest("cacheWrite"),
    cost: rest("cost"),
  };
}

export function tokensOf(spend: Spend): number {
  return spend.input + spend.output + spend.cacheRead + spend.cacheWrite;
}

export function isChildUsage(entry: SessionEntry): boolean {
  return entry.type === "usage" && entry.kind === CHILD_USAGE;
}

/** What one entry cost: an answer, a tool that asked a model, a compaction, or recorded usage. */
export function spendOf(entry: SessionEntry): Spend {
  const { usage } = (entry.type === "message" ? entry.message : entry) as { usage?: Usage };
  return usage ? addSpend(NOTHING, { ...usage, cost: usage.cost.total }) : NOTHING;
}

export function toUsage(spend: Spend): Usage {
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: spend.cost };
  return { ...spend, totalTokens: tokensOf(spend), cost };
}
