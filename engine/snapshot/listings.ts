// The listings of a whole checkout: in memory that threads share, and as a tree of folders.
import { viewOf } from "../git/bytes.ts";
import type { RepoPath } from "../git/path.ts";
import { Listing } from "./listing.ts";

/** The listings that lie end to end in `memory`, which they share. */
export function splitListings(memory: Buffer): Listing[] {
  const view = viewOf(memory);
  const listings: Listing[] = [];
  for (let at = 0; at < memory.length; at += view.getUint32(at)) listings.push(new Listing(memory, view, at));
  return listings;
}

export function byteLengthOf(listings: readonly Listing[]): number {
  return listings.reduce((sum, { byteLength }) => sum + byteLength, 0);
}

/** Listings end to end, in memory that passes between threads without a copy. */
export type SharedListings = Uint8Array<SharedArrayBuffer>;

/** `spent` is memory that nothing reads any more, and is used again if it is large enough. */
export function shareListings(listings: readonly Listing[], spent?: SharedArrayBuffer): SharedListings {
  const length = byteLengthOf(listings);
  const memory = spent && spent.byteLength >= length ? spent : new SharedArrayBuffer(length + (length >> 4));
  const shared = new Uint8Array(memory, 0, length);
  listings.reduce((at, { bytes }) => at + bytes.copy(shared, at), 0);
  return shared;
}

export function bytesOf({ buffer, length }: SharedListings): Buffer {
  return Buffer.from(buffer, 0, length);
}

export type ListingLookup = (folder: RepoPath) => Listing | undefined;

/** The listing of `folder` and all beneath it, each before its subfolders. */
export function listingsUnder(
  lookup: ListingLookup,
  folder: RepoPath = "",
  found: Listing[] = [],
): Listing[] {
  const listing = lookup(folder);
  if (listing) found.push(listing);
  for (const { path } of listing?.subfolders ?? []) listingsUnder(lookup, path, found);
  return found;
}
