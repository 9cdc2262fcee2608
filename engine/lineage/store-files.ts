import { join } from "node:path";

export function storeFolder(home: string): string {
  return join(home, "store");
}

/** Touched after every commit, so that other processes can wait for a change without polling. */
export function bellFile(home: string): string {
  return join(storeFolder(home), "bell");
}
