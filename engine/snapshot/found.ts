// The result of a scan, and the questions that are asked of it.
import type { Oid } from "../git/object.ts";
import { childPath, folderOf, foldersAbove, nameOf, type RepoPath } from "../git/path.ts";
import { Flag } from "./flags.ts";
import type { Entry, Found, Listing } from "./listing.ts";
import type { ListingLookup } from "./listings.ts";
import type { Unseen } from "./vault.ts";

export interface Scan {
  readonly tree: Oid;
  readonly unseen: Unseen;
  /** Every folder's listing, each before its subfolders. */
  readonly listings: readonly Listing[];
  readonly listingOf: ListingLookup;
}

/** Every entry with one of `flags`. */
export function entriesWith(listings: readonly Listing[], flags: number): Found[] {
  return listings
    .filter((listing) => listing.has(flags))
    .flatMap((listing) =>
      listing.entries(flags).map((entry) => ({ path: childPath(listing.folder, entry.name), entry })),
    );
}

/** A function that finds the file on disk behind a path. */
export function fileLookup({ listingOf }: Scan): (path: RepoPath) => Entry | undefined {
  const indexes = new Map<Listing, Map<RepoPath, number>>();
  return (path) => {
    const listing = listingOf(folderOf(path));
    if (!listing) return undefined;
    if (!indexes.has(listing))
      indexes.set(listing, new Map(listing.unpackNames().map((name, index) => [name, index])));
    const index = indexes.get(listing)?.get(nameOf(path));
    const entry = index === undefined ? undefined : listing.entry(index);
    return entry && (entry.flags & (Flag.watched | Flag.leftOut)) === Flag.watched ? entry : undefined;
  };
}

/** What the snapshot leaves out. A folder with nothing but such things, as a virtualenv is, counts as one. */
export function leftOutOf({ listings, listingOf }: Scan): Found[] {
  const outermost = new Map<RepoPath, Entry>();
  for (const found of entriesWith(listings, Flag.leftOut)) {
    const folder = foldersAbove(found.path)
      .map(listingOf)
      .find((listing) => listing?.tree === "");
    outermost.set(folder?.folder ?? found.path, folder ? { ...found.entry, stat: folder.stat } : found.entry);
  }
  return [...outermost].map(([path, entry]) => ({ path, entry }));
}
