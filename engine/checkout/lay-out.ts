// The first step of a checkout: gives a new or recycled folder the plan's shape, and marks the files to write.
import { chmodSync, mkdirSync } from "node:fs";
import { isDiverted } from "../apply/swap.ts";
import { childPath, onDisk, type RepoPath } from "../git/path.ts";
import { cacheFile } from "../home.ts";
import { readNames, removeTree } from "../platform/file-system.ts";
import { type Board, close } from "../pool/board.ts";
import { borrowMemory } from "../pool/loan.ts";
import { Flag } from "../snapshot/flags.ts";
import { FOLDER_ITSELF, type Listing } from "../snapshot/listing.ts";
import { bytesOf, type SharedListings, splitListings } from "../snapshot/listings.ts";
import { loadCache } from "../snapshot/listing-cache.ts";
import {
  diskMode,
  isFolder,
  isFolderMode,
  isSymlinkMode,
  sameStat,
  statBlock,
  type StatBlock,
} from "../snapshot/stat.ts";
import { type Stale, sweeper } from "../snapshot/sweep.ts";

export interface LayOutRequest {
  readonly home: string;
  readonly root: string;
  readonly listings: SharedListings;
  readonly board?: Board | undefined;
}

/** What a recycled folder has under a name: nothing, a folder, something unknown, or the file at this index of its listing. */
const NOTHING = -1;
const FOLDER = -2;
const UNKNOWN = -3;

const REUSABLE = Flag.watched | Flag.pristine;

interface Contents {
  /** For each entry of the plan's listing, what has its name. */
  readonly had: readonly number[];
  /** The names that the plan lacks. */
  readonly others: readonly RepoPath[];
}

function classify(have: Listing, index: number): number {
  const flags = have.flagsOf(index);
  if (flags === 0 || flags & Flag.absent) return NOTHING;
  if (isFolderMode(have.diskModeOf(index))) return flags & Flag.nested ? UNKNOWN : FOLDER;
  return (flags & (REUSABLE | Flag.racy)) === REUSABLE ? index : UNKNOWN;
}

function contentsOf(root: string, want: Listing, have: Listing | undefined, stale: Stale): Contents {
  const kinds: number[] = [];
  for (let index = 0; have && index < have.count; index++) kinds.push(classify(have, index));
  for (const index of stale ?? []) kinds[index] = UNKNOWN;
  if (stale && have?.nameText === want.nameText) return { had: kinds, others: [] };

  const listed = new Map(have?.unpackNames().map((name, index) => [name, kinds[index] as number]));
  const inspected = (name: RepoPath): [RepoPath, number] => {
    const stat = statBlock(onDisk(root, childPath(want.folder, name)));
    const index = listed.get(name) ?? UNKNOWN;
    if (stat && isFolder(stat)) return [name, FOLDER];
    return [name, have && index >= 0 && sameStat(stat, have.entry(index).stat) ? index : UNKNOWN];
  };
  const found = stale ? listed : new Map(readNames(onDisk(root, want.folder)).map(inspected));
  const had = want.unpackNames().map((name) => {
    const kind = found.get(name) ?? NOTHING;
    found.delete(name);
    return kind;
  });
  return { had, others: [...found].filter(([, kind]) => kind !== NOTHING).map(([name]) => name) };
}

/** An included symlink may be rewritten to point into the checkout, whose path has now changed. */
function isPortable(listing: Listing, index: number): boolean {
  return !(listing.flagsOf(index) & Flag.included) || !isSymlinkMode(listing.diskModeOf(index));
}

/** Returns how many files are left to write. Nothing that the plan does not name survives. */
export function layOut({ home, root, listings, board }: LayOutRequest): number {
  const plan = new Map(splitListings(bytesOf(listings)).map((listing) => [listing.folder, listing]));
  using loan = borrowMemory();
  const spare = loadCache(cacheFile(home, root), loan);
  const sweep = sweeper(root, spare, board);
  let pending = 0;

  function visit(want: Listing, existed: boolean): void {
    const { folder } = want;
    const have = existed ? spare.folders.get(folder) : undefined;
    // A volatile listing may have skipped a ".git".
    const stale = have && !(have.flags & Flag.volatile) ? sweep(have) : undefined;
    const fresh = have !== undefined && stale !== undefined;
    if (existed) {
      const place = onDisk(root, folder);
      const mode = fresh ? have.diskModeOf(FOLDER_ITSELF) : diskMode(statBlock(place) as StatBlock);
      // Its last user may have closed it.
      if ((mode & 0o700) !== 0o700) chmodSync(place, 0o700);
    }
    const found = existed ? contentsOf(root, want, have, stale) : undefined;
    const subfolders: [Listing, boolean][] = [];
    const toRemove = [...(found?.others ?? [])];
    const toMake: RepoPath[] = [];
    let written = 0;

    for (let index = 0; index < want.count; index++) {
      const flags = want.flagsOf(index);
      const had = found?.had[index] ?? NOTHING;
      let kept = false;
      if (flags === 0 || flags & Flag.absent) kept = false;
      else if (flags & Flag.leftOut && !(flags & Flag.included)) want.setFlags(index, 0);
      else if (flags & Flag.nested) toMake.push(want.nameOf(index));
      else if (isFolderMode(want.diskModeOf(index))) {
        const inner = plan.get(childPath(folder, want.nameOf(index)));
        kept = inner !== undefined && had === FOLDER;
        if (inner) subfolders.push([inner, kept]);
        else want.setFlags(index, 0);
        if (inner && !kept) toMake.push(want.nameOf(index));
      } else if (have && had >= 0 && want.sameFile(index, have, had) && isPortable(want, index)) {
        want.takeStat(index, have, had);
        want.setFlags(index, (flags & ~Flag.racy) | Flag.pristine);
        kept = true;
      } else {
        want.setFlags(index, flags | Flag.pending);
        written++;
      }
      if (!kept && had !== NOTHING) toRemove.push(want.nameOf(index));
    }

    for (const name of toRemove) removeTree(onDisk(root, childPath(folder, name)));
    for (const name of toMake) mkdirSync(onDisk(root, childPath(folder, name)));
    const untouched =
      fresh &&
      toRemove.length + toMake.length + written === 0 &&
      have.diskModeOf(FOLDER_ITSELF) === want.diskModeOf(FOLDER_ITSELF);
    if (untouched) want.takeStat(FOLDER_ITSELF, have, FOLDER_ITSELF);
    want.seal(untouched ? want.flags & ~Flag.racy : want.flags | Flag.pending);
    pending += written;
    for (const [inner, kept] of subfolders) visit(inner, kept);
  }

  visit(plan.get("") as Listing, mkdirSync(root, { recursive: true }) === undefined);
  if (board) close(board);
  return pending;
}

/** Whether a nested repository can be laid out at `prefix`. A copy may have put files, or a symlink, in its place. */
export function isVacant({ top, prefix }: { top: string; prefix: RepoPath }): boolean {
  if (isDiverted(top, prefix)) return false;
  const stat = statBlock(onDisk(top, prefix));
  return !stat || (isFolder(stat) && readNames(onDisk(top, prefix)).length === 0);
}
