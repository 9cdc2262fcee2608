import { join } from "node:path";
import { Fault } from "../fault.ts";

export function storeFolder(home: string): string {
  return join(home, "store");
}

/** The store's seal. It is written after every commit, so other processes can wait for a change without polling. */
export function bellFile(home: string): string {
  return join(storeFolder(home), "bell");
}

export function damagedStore(home: string, cause: string): Fault {
  return new Fault(
    "corrupt",
    `The store in ${storeFolder(home)} is damaged: ${cause}. Your copies' work is not kept in it. Run "replicate recover" in each repository to find them again.`,
  );
}
