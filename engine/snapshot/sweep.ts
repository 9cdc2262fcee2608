// Checks listings against the disk. This is most of a snapshot's time, so idle threads join in.
import { lstatSync } from "node:fs";
import { onDisk } from "../git/path.ts";
import { type Board, claim, claimFor, isClosed, mark, Mark, markOf } from "../pool/board.ts";
import { Flag, FOLDER_ITSELF, type Listing } from "./listing.ts";
import { type ListingCache, loadCache } from "./listing-cache.ts";
import { matchesAt } from "./stat.ts";

const NO_THROW = { throwIfNoEntry: false } as const;

export function matchesFile(file: string | Buffer, listing: Listing, index: number): boolean {
  try {
    return matchesAt(listing.view, listing.entryAt(index), lstatSync(file, NO_THROW));
  } catch {
    // Whoever looks more closely meets the same error and knows what it means.
    return false;
  }
}

/** Whether the folder and its watched files have the stats that the listing recorded. */
function matchesDisk(root: string, listing: Listing): boolean {
  const { folder, names } = listing;
  const path = onDisk(root, folder);
  if (!matchesFile(path, listing, FOLDER_ITSELF)) return false;
  for (let index = 0; index < names.length; index++) {
    if (!(listing.flagsOf(index) & Flag.watched)) continue;
    const name = names[index] as string;
    const file = typeof path === "string" ? onDisk(path, name) : onDisk(root, `${folder}/${name}`);
    if (!matchesFile(file, listing, index)) return false;
  }
  return true;
}

export function isFresh(root: string, listing: Listing): boolean {
  return !(listing.flags & Flag.racy) && !listing.has(Flag.racy) && matchesDisk(root, listing);
}

/** A test of whether a listing from `cache` still holds, which uses what helpers have found on `board`. */
export function freshnessTest(
  root: string,
  cache: ListingCache,
  board?: Board,
): (listing: Listing) => boolean {
  if (!board || !claimFor(board, cache.generation)) return (listing) => isFresh(root, listing);
  return (listing) => {
    claim(board, listing.ordinal);
    // A listing that a helper is still checking is checked again: no thread ever waits for another.
    return markOf(board, listing.ordinal) === Mark.done || isFresh(root, listing);
  };
}

export interface SweepRequest {
  readonly root: string;
  readonly cacheFile: string;
  readonly board: Board;
  /** Whether to check what `.worktreeinclude` brought in, which no snapshot looks at. */
  readonly included: boolean;
}

/** Checks listings from the far end, until it meets the thread that walks from the root. */
export function helpSweep({ root, cacheFile, board, included }: SweepRequest): void {
  if (isClosed(board)) return;
  const cache = loadCache(cacheFile);
  if (!claimFor(board, cache.generation)) return;
  for (const listing of [...cache.folders.values()].reverse()) {
    if (isClosed(board)) return;
    if (listing.flags & Flag.included && !included) continue;
    if (claim(board, listing.ordinal) && isFresh(root, listing)) mark(board, listing.ordinal, Mark.done);
  }
}
