// Working files to a tree, as `git add -A` would make it, storing only the objects that our refs do not reach.
import { relative } from "node:path";
import type { Oid } from "../git/object.ts";
import { type RepoPath, toRepoPath } from "../git/path.ts";
import { treeLookup } from "../git/tree.ts";
import { cacheFile } from "../home.ts";
import { type Board, close } from "../pool/board.ts";
import type { Loan } from "../pool/loan.ts";
import type { ScanContext } from "./entries.ts";
import { entriesWith, type Scan } from "./found.ts";
import { Flag } from "./flags.ts";
import type { Listing } from "./listing.ts";
import { type ListingLookup, listingsUnder } from "./listings.ts";
import { extendCache, type ListingCache, loadCache } from "./listing-cache.ts";
import { readFiles, type Storage } from "./read-files.ts";
import { survey } from "./survey.ts";
import { sweeper } from "./sweep.ts";
import { trackingOf } from "./tracking.ts";
import type { WorkingFiles } from "./working-files.ts";
import { treeWriter } from "./write-trees.ts";

export interface ScanRequest extends Storage {
  readonly home: string;
  readonly files: WorkingFiles;
  /** Trees that refs hold. What they reach is safe from `git gc`, and is not stored again. */
  readonly anchors: readonly Oid[];
  /** Paths that stay out, whatever the index and the ignore rules say. */
  readonly excluded: readonly RepoPath[];
  readonly board?: Board | undefined;
  /** For the listings, which then last only as long as it does. */
  readonly loan?: Loan | undefined;
}

function contextFor({ home, files, base, excluded, anchors }: ScanRequest): ScanContext {
  const { repo } = files;
  // Our own state may lie inside the checkout, when that is a home folder.
  const ownState = home.startsWith(`${repo.root}/`) ? [toRepoPath(relative(repo.root, home))] : [];
  const lookups = [...new Set(anchors)].map((tree) => treeLookup(repo.objects, tree));
  return {
    files,
    tracking: trackingOf(repo, base, new Set([...excluded, ...ownState])),
    now: Date.now(),
    isHeld: (path, id) => lookups.some((find) => find(path)?.id === id),
  };
}

/** Adds what has changed to the cache, and returns every folder's listing. */
function remember(cache: ListingCache, made: readonly Listing[]): Listing[] {
  const changed = new Map(made.map((each) => [each.folder, each]));
  for (const { folder, bytes } of changed.values())
    if (cache.folders.get(folder)?.bytes.equals(bytes)) changed.delete(folder);
  const listings = listingsUnder((folder) => changed.get(folder) ?? cache.folders.get(folder));
  const included = [...cache.folders.values()].filter(
    ({ folder, flags }) => flags & Flag.included && !changed.has(folder),
  );
  extendCache(cache, [...changed.values()], [...included, ...listings]);
  return listings;
}

/** The caller holds the checkout's lock. */
export async function scan(request: ScanRequest): Promise<Scan> {
  const { home, files, pack, board } = request;
  const cache = loadCache(cacheFile(home, files.repo.root), request.loan);
  const context = contextFor(request);
  const sweep = sweeper(files.repo.root, cache, board);
  const trees = treeWriter(context, pack);
  const { root, unread } = survey(context, (folder) => cache.folders.get(folder), sweep, trees);
  if (board) close(board);
  const { hidden, vanished } = await readFiles(context, request, unread);
  trees.finish(root, vanished);
  const listings = remember(cache, trees.made);

  // The cache also has folders that are gone.
  let live: Map<RepoPath, Listing> | undefined;
  const listingOf: ListingLookup = (folder) =>
    (live ??= new Map(listings.map((each) => [each.folder, each]))).get(folder);
  const filtered = new Map(entriesWith(listings, Flag.filtered).map(({ path, entry }) => [path, entry.raw]));
  return { tree: (listings[0] as Listing).tree, unseen: { hidden, filtered }, listings, listingOf };
}
