// Working files to a tree, as `git add -A` would make it, storing only the objects that our refs do not reach.
import { relative } from "node:path";
import { Fault } from "../fault.ts";
import { blobContent, chunksOf, type Content, sizeOf } from "../git/content.ts";
import { hashObject, type Oid } from "../git/object.ts";
import type { PendingPack } from "../git/pack-writer.ts";
import {
  childPath,
  folderOf,
  foldersAbove,
  nameOf,
  onDisk,
  pathText,
  type RepoPath,
  toRepoPath,
} from "../git/path.ts";
import { encodeTree, Mode, treeLookup } from "../git/tree.ts";
import { cacheFile } from "../home.ts";
import { type Board, close } from "../pool/board.ts";
import { encodeListing, type Entry, Flag, Listing, type ListingLookup, listingsUnder } from "./listing.ts";
import { extendCache, loadCache } from "./listing-cache.ts";
import { inspect } from "./stat.ts";
import { type Draft, survey, type Unread } from "./survey.ts";
import { freshnessTest } from "./sweep.ts";
import { type Base, type Tracking, trackingOf } from "./tracking.ts";
import type { Unseen, Vault } from "./vault.ts";
import { identify, type WorkingFiles } from "./working-files.ts";

/** New bytes in untracked files that one snapshot will put into the user's repository. */
export const MAX_UNTRACKED_BYTES = 2 * 1024 ** 3;

export interface ScanRequest {
  readonly home: string;
  readonly files: WorkingFiles;
  readonly pack: PendingPack;
  readonly vault: Vault;
  /** Trees that refs hold. What they reach is safe from `git gc`, and is not stored again. */
  readonly anchors: readonly Oid[];
  readonly base?: Base | undefined;
  /** Paths that stay out, whatever the index and the ignore rules say. */
  readonly excluded: readonly RepoPath[];
  /** Whether a changed file must go to the vault instead of Git's objects. */
  withholds?(path: RepoPath): boolean;
  readonly board?: Board | undefined;
}

export interface Scan {
  readonly tree: Oid;
  readonly unseen: Unseen;
  /** Every folder's listing, each before its subfolders. */
  readonly listings: readonly Listing[];
  readonly listingOf: ListingLookup;
}

export interface Found {
  readonly path: RepoPath;
  readonly entry: Entry;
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
      indexes.set(listing, new Map(listing.names.map((name, index) => [name, index])));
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

export async function storeBlob(pack: PendingPack, blob: Content): Promise<Oid> {
  return Buffer.isBuffer(blob) ? pack.write("blob", blob) : pack.writeStream(sizeOf(blob), chunksOf(blob));
}

function checkUntrackedSize(root: string, tracking: Tracking, unread: readonly Unread[]): void {
  // A stat block holds only the low 32 bits of a size, so ask again.
  const sizes = unread
    .filter(({ path }) => !tracking.has(path, false))
    .map(({ path }) => ({ path, size: Number(inspect(onDisk(root, path))?.size ?? 0) }));
  const total = sizes.reduce((sum, { size }) => sum + size, 0);
  if (total <= MAX_UNTRACKED_BYTES) return;
  const largest = sizes.reduce((a, b) => (b.size > a.size ? b : a));
  const gib = (bytes: number): string => `${(bytes / 1024 ** 3).toFixed(1)} GiB`;
  throw new Fault(
    "limit",
    `The untracked files in ${root} come to ${gib(total)}, and a snapshot takes at most ${gib(MAX_UNTRACKED_BYTES)}. The largest is ${pathText(largest.path)} (${gib(largest.size)}). Ignore or commit them.`,
  );
}

/** The caller holds the checkout's lock. */
export async function scan(request: ScanRequest): Promise<Scan> {
  const { home, files, pack, vault, base, board } = request;
  const { repo } = files;
  const cache = loadCache(cacheFile(home, repo.root));
  // Our own state may lie inside the checkout, when that is a home folder.
  const ownState = home.startsWith(`${repo.root}/`) ? [toRepoPath(relative(repo.root, home))] : [];
  const tracking = trackingOf(repo, base, new Set([...request.excluded, ...ownState]));
  const anchors = [...new Set(request.anchors)].map((tree) => treeLookup(repo.objects, tree));
  const isHeld = (path: RepoPath, id: Oid): boolean => anchors.some((find) => find(path)?.id === id);
  const cached: ListingLookup = (folder) => cache.folders.get(folder);
  const { root, unread } = survey({
    files,
    tracking,
    cached,
    isHeld,
    isFresh: freshnessTest(repo.root, cache, board),
  });
  if (board) close(board);
  checkUntrackedSize(repo.root, tracking, unread);

  const hidden: Unseen["hidden"] = new Map();
  const vanished = new Set<Entry>();
  const sparse = repo.config.flag("core.sparseCheckout", false);

  /** Gives a file that Git may not see the version that it may: the index's, or else the base's. */
  const standIn = async ({ path, entry }: Unread): Promise<void> => {
    const shown =
      entry.flags & (Flag.skipWorktree | Flag.assumeUnchanged)
        ? tracking.index.get(path)
        : tracking.inBase(path);
    [entry.mode, entry.id] = shown && shown.mode !== Mode.folder ? [shown.mode, shown.id] : [0, ""];
    if (entry.mode !== 0 && entry.mode !== Mode.gitlink && !isHeld(path, entry.id)) {
      await storeBlob(pack, blobContent(repo.objects, entry.id));
    }
  };

  for (const file of unread) {
    const { path, entry } = file;
    if (entry.flags & Flag.absent) {
      // A path outside a sparse checkout is never a deletion.
      const outside = sparse && entry.flags & Flag.skipWorktree;
      if (entry.flags & Flag.hidden) hidden.set(path, outside ? base?.unseen.hidden.get(path) : undefined);
      await standIn(file);
      continue;
    }
    const found = await identify(files, path, entry, async (blob, id) => {
      if (isHeld(path, id)) return id;
      if (request.withholds?.(path)) entry.flags |= Flag.hidden;
      return entry.flags & Flag.hidden ? vault.keep(blob) : storeBlob(pack, blob);
    });
    if (!found) vanished.add(entry);
    else if (entry.flags & Flag.hidden) {
      hidden.set(path, { mode: entry.mode, id: entry.id });
      await standIn(file);
    }
  }

  const made = new Map<RepoPath, Listing>();
  const finish = (node: Draft | Listing): Listing => {
    if (node instanceof Listing) return node;
    const { folder, context, ignoreRules, conversionRules, stat } = node.head;
    const entries = node.entries.filter((entry) => !vanished.has(entry));
    for (const entry of entries) {
      const inner =
        entry.flags & Flag.listed ? node.subfolders.get(childPath(folder, entry.name)) : undefined;
      if (!inner) continue;
      entry.id = finish(inner).tree;
      entry.mode = entry.id === "" ? 0 : Mode.folder;
    }
    const stored = entries.filter(({ mode }) => mode !== 0);
    const data = encodeTree(stored);
    const tree = stored.length === 0 && folder !== "" ? "" : hashObject(repo.hash, "tree", data);
    if (tree !== "" && !isHeld(folder, tree)) pack.write("tree", data);
    const volatile = entries.length < node.entries.length || entries.some(({ flags }) => flags & Flag.hidden);
    const flags = node.head.flags | (volatile ? Flag.volatile : 0);
    const listing = encodeListing(
      repo.hash,
      { folder, context, ignoreRules, conversionRules, tree, stat, flags },
      entries,
    );
    if (!cached(folder)?.data.equals(listing.data)) made.set(folder, listing);
    return listing;
  };
  const { tree } = finish(root);

  const listings = listingsUnder((folder) => made.get(folder) ?? cached(folder));
  // The cache also has folders that are gone.
  let live: Map<RepoPath, Listing> | undefined;
  const listingOf: ListingLookup = (folder) =>
    (live ??= new Map(listings.map((each) => [each.folder, each]))).get(folder);
  const included = [...cache.folders.values()].filter(
    ({ folder, flags }) => flags & Flag.included && !made.has(folder),
  );
  extendCache(cache, [...made.values()], [...included, ...listings]);
  const filtered = new Map(entriesWith(listings, Flag.filtered).map(({ path, entry }) => [path, entry.raw]));
  return { tree, unseen: { hidden, filtered }, listings, listingOf };
}
