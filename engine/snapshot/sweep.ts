// Checks listings against the disk. This is most of a snapshot's time, so idle threads join in.
import { lstatSync } from "node:fs";
import { childPath, isAscii, onDisk } from "../git/path.ts";
import { type Board, claim, claimFor, isClosed, mark, Mark, markOf } from "../pool/board.ts";
import { borrowMemory } from "../pool/loan.ts";
import { Flag } from "./flags.ts";
import { FOLDER_ITSELF, type Listing } from "./listing.ts";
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
  const { folder, count } = listing;
  if (listing.flags & Flag.racy || !matchesFile(onDisk(root, folder), listing, FOLDER_ITSELF))
    return undefined;
  const stale: number[] = [];
  const names = listing.nameText;
  const prefix = isAscii(folder) && isAscii(names) ? `${onDisk(root, folder)}/` : undefined;
  for (let index = 0, from = 0; index < count; index++) {
    const to = index === count - 1 ? names.length : names.indexOf("\0", from);
    const name = names.slice(from, to);
    const flags = listing.flagsOf(index);
    from = to + 1;
    if (!(flags & Flag.watched)) continue;
    const file = prefix === undefined ? onDisk(root, childPath(folder, name)) : prefix + name;
    if (flags & Flag.racy || !matchesFile(file, listing, index)) stale.push(index);
  }
  return stale;
}

export function isFresh(root: string, listing: Listing): boolean {
  return staleEntries(root, listing)?.length === 0;
}

// On a board, a listing is `done` once a helper has checked it. Its entries have the places after it.
const STALE = 1;

function post(board: Board, listing: Listing, stale: Stale): void {
  if (!stale || markOf(board, listing.ordinal + listing.count) === undefined) return;
  for (const index of stale) mark(board, listing.ordinal + 1 + index, STALE);
  mark(board, listing.ordinal, Mark.done);
}

function posted({ marks }: Board, { ordinal, count }: Listing): Stale {
  const stale: number[] = [];
  for (let index = 0; index < count; index++) if (marks[ordinal + 1 + index] === STALE) stale.push(index);
  return stale;
}

/** A function that checks a listing from `cache` against the disk, using what helpers have found on `board`. */
export function sweeper(root: string, cache: ListingCache, board?: Board): (listing: Listing) => Stale {
  if (!board || !claimFor(board, cache.generation)) return (listing) => staleEntries(root, listing);
  return (listing) => {
    claim(board, listing.ordinal);
    // A listing that a helper is still checking is checked again: no thread ever waits for another.
    return markOf(board, listing.ordinal) === Mark.done
      ? posted(board, listing)
      : staleEntries(root, listing);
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
  using loan = borrowMemory();
  const cache = loadCache(cacheFile, loan);
  if (!claimFor(board, cache.generation)) return;
  for (const listing of [...cache.folders.values()].reverse()) {
    if (isClosed(board)) return;
    if (listing.flags & Flag.included && !included) continue;
    if (claim(board, listing.ordinal)) post(board, listing, staleEntries(root, listing));
  }
}
