// The last step of a checkout: its index, its worktree record and its stat cache.
import { statSync, utimesSync, writeFileSync } from "node:fs";
import { viewOf } from "../git/bytes.ts";
import { STAT_BYTES } from "../git/index-file.ts";
import { type CachedTree, indexWriter } from "../git/index-writer.ts";
import type { HashFormat } from "../git/object.ts";
import { childPath, type RepoPath } from "../git/path.ts";
import { openGitDirectory } from "../git/repository.ts";
import { Mode } from "../git/tree.ts";
import { cacheFile } from "../home.ts";
import { borrowMemory, type Loan } from "../pool/loan.ts";
import { Flag } from "../snapshot/flags.ts";
import { FOLDER_ITSELF, ID_OFFSET, type Listing } from "../snapshot/listing.ts";
import { bytesOf, splitListings } from "../snapshot/listings.ts";
import { writeCache } from "../snapshot/listing-cache.ts";
import { recordOf } from "../snapshot/names.ts";
import { changedAt, statBlock, type StatBlock } from "../snapshot/stat.ts";
import type { PartPlan } from "./plan.ts";
import { addRecord, recordFolder } from "./record.ts";

export interface FinishRequest {
  readonly home: string;
  readonly id: string;
  readonly root: string;
  readonly plan: PartPlan;
  /** Without `refs/heads/`. A nested part has none, and is detached. */
  readonly branch: string | undefined;
}

/** Git must look at these files rather than trust a stat: their bytes are not the blob's. */
const UNVOUCHED = Flag.hidden | Flag.absent | Flag.nested;

function encodeIndex(hash: HashFormat, listings: readonly Listing[], loan: Loan): Buffer {
  const byFolder = new Map(listings.map((listing) => [listing.folder, listing]));
  // An index entry is a listing's entry without one id, and with the folder in its path.
  const room = listings.reduce(
    (sum, { byteLength, count, folder }) => sum + byteLength + count * folder.length,
    0,
  );
  const writer = indexWriter(hash, loan.take(room));
  const trees: CachedTree[] = [];

  const add = (listing: Listing): number => {
    const tree = { path: listing.folder, id: listing.tree, entries: 0, subtrees: 0 };
    trees.push(tree);
    const names = listing.unpackNames();
    const prefix = childPath(listing.folder, "");
    for (let index = 0; index < names.length; index++) {
      const mode = listing.modeOf(index);
      if (mode === 0) continue;
      const name = names[index] as RepoPath;
      const flags = listing.flagsOf(index);
      const at = listing.entryAt(index);
      if (mode === Mode.folder) {
        tree.subtrees++;
        tree.entries += add(byFolder.get(prefix + name) as Listing);
        continue;
      }
      tree.entries++;
      if (!(flags & UNVOUCHED)) writer.add(prefix, name, mode, listing.view, at, at + ID_OFFSET);
      else {
        const blank = Buffer.from(listing.memory.subarray(at, at + ID_OFFSET + hash.bytes));
        writer.add(prefix, name, mode, viewOf(blank.fill(0, 0, STAT_BYTES)), 0, ID_OFFSET, {
          skipWorktree: (flags & Flag.skipWorktree) !== 0,
          assumeUnchanged: (flags & Flag.assumeUnchanged) !== 0,
        });
      }
    }
    return tree.entries;
  };
  add(byFolder.get("") as Listing);
  return writer.finish(trees);
}

/** The file system's own time, which only a change to one of its files shows. */
function clockAt(folder: string): number {
  // Linux gives a file a precise time only if its last one has been looked at.
  const { atime, mtime } = statSync(folder);
  utimesSync(folder, atime, mtime);
  return changedAt(statBlock(folder) as StatBlock);
}

/** Marks what was written in the file system's present tick: an edit in that same tick would not show. */
function markRacy(listing: Listing, now: number): void {
  const isRecent = (index: number): boolean => changedAt(listing.memory, listing.entryAt(index)) >= now;
  for (let index = 0; index < listing.count; index++) {
    const flags = listing.flagsOf(index);
    if (flags & Flag.watched && isRecent(index)) listing.setFlags(index, flags | Flag.racy);
  }
  listing.seal((listing.flags & ~Flag.pending) | (isRecent(FOLDER_ITSELF) ? Flag.racy : 0));
}

// These two may run at once: the second changes no flag that the first reads.

/** Makes the folder a linked worktree. */
export function linkCheckout({ id, root, plan, branch }: FinishRequest): void {
  const repo = openGitDirectory(plan.part.repository);
  using loan = borrowMemory();
  const index = encodeIndex(repo.hash, splitListings(bytesOf(plan.listings)), loan);
  const name = recordOf(id, plan.part.prefix);
  // The link comes first, because `git worktree prune` removes a record that has none.
  writeFileSync(`${root}/.git`, `gitdir: ${recordFolder(repo, name)}\n`);
  const head =
    branch === undefined
      ? { commit: plan.part.head ?? plan.part.commit }
      : { branch: `refs/heads/${branch}` };
  addRecord(repo, { name, root, head, index, parentGitDir: plan.parent?.gitDir });
}

/** Keeps the plan as the checkout's stat cache. */
export function cacheCheckout({ home, root, plan }: FinishRequest): void {
  const data = bytesOf(plan.listings);
  const now = clockAt(root);
  for (const listing of splitListings(data)) if (listing.flags & Flag.pending) markRacy(listing, now);
  writeCache(cacheFile(home, root), data);
}
