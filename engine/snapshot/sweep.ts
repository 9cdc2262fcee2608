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

/** The indexes of a listing's files that may have changed, or nothing if the folder's names may have. */
export type Stale = readonly number[] | undefined;

function staleEntries(root: string, listing: Listing): Stale {
  const { folder } = listing;
  const path = onDisk(root, folder);
  if (listing.flags & Flag.racy || !matchesFile(path, listing, FOLDER_ITSELF)) return undefined;
  const stale: number[] = [];
  const names = listing.names;
  for (let index = 0; index < names.length; index++) {
    const flags = listing.flagsOf(index);
    if (!(flags & Flag.watched)) continue;
    const name = names[index] as string;
    const file = typeof path === "string" ? onDisk(path, name) : onDisk(root, `${folder}/${name}`);
    if (flags & Flag.racy || !matchesFile(file, listing, index)) stale.push(index);
  }
  return stale;
}

export function isFresh(root: string, listing: Listing): boolean {
  return staleEntries(root, listing)?.length === 0;
}

/** A function that checks a listing from `cache` against the disk, using what helpers have found on `board`. */
export function sweeper(root: string, cache: ListingCache, board?: Board): (listing: Listing) => Stale {
  if (!board || !claimFor(board, cache.generation)) return (listing) => staleEntries(root, listing);
  return (listing) => {
    claim(board, listing.ordinal);
    // A listing that a helper is still checking is checked again: no thread ever waits for another.
    return markOf(board, listing.ordinal) === Mark.done ? [] : staleEntries(root, listing);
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
