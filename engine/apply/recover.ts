// Settles the journal that a dead process left. The caller holds the checkout's lock.
import { existsSync } from "node:fs";
import type { ForkChange } from "../lineage/transactions.ts";
import { APPLIED, closeJournal, discardJournal, journalFolder, readJournal, STAGED } from "./journal.ts";
import { rollBack } from "./roll-back.ts";

export interface JournalRequest {
  readonly home: string;
  readonly checkout: string;
}

export type Recovery =
  /** Every file is in place. Record the receipt, then close the journal. */
  | { readonly root: string; readonly receipt: ForkChange }
  | { readonly root: string; readonly copy: string; readonly kept: string[] };

export async function recoverJournal({ home, checkout }: JournalRequest): Promise<Recovery | undefined> {
  const folder = journalFolder(home, checkout);
  const applied = readJournal(folder, APPLIED);
  if (applied) return { root: applied.root, receipt: applied.receipt };
  const staged = readJournal(folder, STAGED);
  if (!staged) return void discardJournal(folder);
  const { root, receipt } = staged;
  const kept = existsSync(root)
    ? (await rollBack(home, folder, staged)).map(({ note }) => note)
    : [`The checkout is gone. The files that were displaced are in ${closeJournal(home, folder, staged)}.`];
  return { root, copy: receipt.id, kept };
}

export function closeApplied({ home, checkout }: JournalRequest): void {
  const folder = journalFolder(home, checkout);
  const journal = readJournal(folder, APPLIED);
  if (journal) closeJournal(home, folder, journal);
}
