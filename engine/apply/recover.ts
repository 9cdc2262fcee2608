// Settles the journal that a dead process left. The caller holds the checkout's lock.
import { existsSync } from "node:fs";
import type { ForkChange } from "../lineage/transactions.ts";
import {
  APPLIED,
  closedJournalFolder,
  closeJournal,
  closeReversed,
  discardJournal,
  journalFolder,
  readJournal,
  REVERSED,
  STAGED,
} from "./journal.ts";
import { rollBack } from "./roll-back.ts";

export interface JournalRequest {
  readonly home: string;
  readonly checkout: string;
}

/** The caller records it and then calls `endJournal`, so that a second crash cannot lose the report. */
export interface Recovery {
  readonly root: string;
  readonly receipt: ForkChange;
  /** Whether every file is in place. Otherwise the apply has been rolled back. */
  readonly applied: boolean;
  /** Sentences about the files that a rollback left as they were. */
  readonly kept: string[];
}

export async function recoverJournal({ home, checkout }: JournalRequest): Promise<Recovery | undefined> {
  const folder = journalFolder(home, checkout);
  const applied = readJournal(folder, APPLIED);
  if (applied) return { root: applied.root, receipt: applied.receipt, applied: true, kept: [] };
  const reversed = readJournal(folder, REVERSED);
  if (reversed) return void closeJournal(home, folder, reversed);
  const staged = readJournal(folder, STAGED);
  if (!staged) return void discardJournal(folder);
  const { id, root, receipt } = staged;
  const kept = existsSync(root)
    ? (await rollBack(home, folder, staged)).map(({ note }) => note)
    : [
        `The checkout is gone. The files that were displaced are in ${closedJournalFolder(home, receipt.id, id)}.`,
      ];
  return { root, receipt, applied: false, kept };
}

/** An applied journal always keeps its files, for an undo. One that was rolled back does so only with `keep`. */
export function endJournal({ home, checkout, keep }: JournalRequest & { readonly keep: boolean }): void {
  const folder = journalFolder(home, checkout);
  const applied = readJournal(folder, APPLIED);
  const staged = applied ? undefined : readJournal(folder, STAGED);
  if (applied) closeJournal(home, folder, applied);
  else if (staged) closeReversed(home, folder, staged, keep);
}
