// What one root conversation's children have spent: a file to which each appends its own dollars, a line
// at a time. They enforce `maxCost` among themselves, so it holds while the root's Pi is closed.
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { privateFolder } from "../home.ts";

/** Creates the ledger if need be, and returns its path. */
export function openLedger(home: string, root: string): string {
  const path = join(privateFolder(join(home, "ledgers")), encodeURIComponent(root));
  appendFileSync(path, "", { mode: 0o600 });
  return path;
}

export function recordSpend(ledger: string, dollars: number): void {
  appendFileSync(ledger, `${dollars.toFixed(8)}\n`);
}

/** Why no more may be spent, if that is so. */
export function overBudget(ledger: string, maxCost: number | null): string | undefined {
  if (maxCost === null) return undefined;
  const lines = readFileSync(ledger, "utf8").split("\n");
  const spent = lines.reduce((sum, line) => sum + (Number(line) || 0), 0);
  if (spent < maxCost) return undefined;
  return `This conversation's copies have spent $${spent.toFixed(2)}, and the maxCost setting allows $${maxCost}.`;
}
