import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Brief } from "../brief.ts";
import { overBudget, recordSpend } from "../ledger.ts";
import { entriesSince } from "../transcript.ts";
import { addSpend, isChildUsage, NOTHING, spendOf } from "../usage.ts";

/** Adds up what a child has spent since its fork. */
export class Meter {
  readonly ledger: string;
  own = NOTHING;
  /** With the descendants that have reported. */
  total = NOTHING;
  readonly #maxCost: number | null;
  /** Every entry counted, since a user may move to another branch of the session. */
  readonly #counted = new Set<string>();
  readonly #boundary: string;

  constructor(brief: Brief, ledger: string) {
    this.ledger = ledger;
    this.#maxCost = brief.settings.maxCost;
    this.#boundary = brief.boundary.entry;
  }

  /** Counts the entries added since the last reading. */
  read(ctx: ExtensionContext): void {
    const before = this.own.cost;
    for (const entry of entriesSince(ctx, this.#boundary)) {
      if (this.#counted.has(entry.id)) break;
      this.#counted.add(entry.id);
      this.total = addSpend(this.total, spendOf(entry));
      if (!isChildUsage(entry)) this.own = addSpend(this.own, spendOf(entry));
    }
    if (this.own.cost > before) recordSpend(this.ledger, this.own.cost - before);
  }

  overBudget(): string | undefined {
    return overBudget(this.ledger, this.#maxCost);
  }
}
