// The first step of a checkout: gives a new or recycled folder the plan's shape, and marks the files to write.
import { chmodSync, mkdirSync } from "node:fs";
import { childPath, onDisk, type RepoPath } from "../git/path.ts";
import { cacheFile } from "../home.ts";
import { readNames, removeTree } from "../platform/file-system.ts";
import { type Board, close } from "../pool/board.ts";
import { bytesOf, Flag, type Listing, type SharedListings, splitListings } from "../snapshot/listing.ts";
import { loadCache } from "../snapshot/listing-cache.ts";
import { diskMode, isFolder, isSymlink, sameStat, statBlock, type StatBlock } from "../snapshot/stat.ts";
import { type Stale, sweeper } from "../snapshot/sweep.ts";

export interface LayOutRequest {
  readonly home: string;
  readonly root: string;
  readonly listings: SharedListings;
  readonly board?: Board | undefined;
}

/** What a recycled folder has under a name: a folder, something unknown, or the file at this index of its listing. */
const FOLDER = -1;
const UNKNOWN = -2;

const REUSABLE = Flag.watched | Flag.pristine;

/** A recycled folder's last user may have closed it. */
function makeWritable(folder: string | Buffer, stat = statBlock(folder) as StatBlock): void {
  if ((diskMode(stat) & 0o700) !== 0o700) chmodSync(folder, 0o700);
}

/** Returns how many files are left to write. Nothing that the plan does not name survives. */
export function layOut({ home, root, listings, board }: LayOutRequest): number {
  const plan = new Map(splitListings(bytesOf(listings)).map((listing) => [listing.folder, listing]));
  const spare = loadCache(cacheFile(home, root));
  const sweep = sweeper(root, spare, board);
  let pending = 0;

  function classify(have: Listing, index: number): number {
    if (isFolder(have.data, have.entryAt(index))) return have.flagsOf(index) & Flag.nested ? UNKNOWN : FOLDER;
    return (have.flagsOf(index) & (REUSABLE | Flag.racy)) === REUSABLE ? index : UNKNOWN;
  }

  function contents(folder: RepoPath, have: Listing | undefined, stale: Stale): Map<RepoPath, number> {
    const found = new Map<RepoPath, number>();
    have?.names.forEach((name, index) => {
      const flags = have.flagsOf(index);
      if (flags !== 0 && !(flags & Flag.absent)) found.set(name, classify(have, index));
    });
    for (const index of stale ?? []) found.set(have?.names[index] as RepoPath, UNKNOWN);
    if (stale) return found;
    const checked = readNames(onDisk(root, folder)).map((name): [RepoPath, number] => {
      const stat = statBlock(onDisk(root, childPath(folder, name)));
      const index = found.get(name) ?? UNKNOWN;
      if (stat && isFolder(stat)) return [name, FOLDER];
      return [name, have && index >= 0 && sameStat(stat, have.entry(index).stat) ? index : UNKNOWN];
    });
    return new Map(checked);
  }

  function visit(want: Listing, existed: boolean): void {
    const { folder, names } = want;
    const have = existed ? spare.folders.get(folder) : undefined;
    // A volatile listing may have skipped a ".git".
    const stale = have && !(have.flags & Flag.volatile) ? sweep(have) : undefined;
    const fresh = have !== undefined && stale !== undefined;
    if (existed) makeWritable(onDisk(root, folder), fresh ? have.stat : undefined);
    const found = existed ? contents(folder, have, stale) : new Map<RepoPath, number>();
    const subfolders: [Listing, boolean][] = [];
    const toMake: RepoPath[] = [];
    let written = 0;

    for (let index = 0; index < names.length; index++) {
      const name = names[index] as RepoPath;
      const flags = want.flagsOf(index);
      const had = found.get(name);
      if (flags === 0 || flags & Flag.absent) continue;
      if (flags & Flag.leftOut && !(flags & Flag.included)) want.setFlags(index, 0);
      else if (flags & Flag.nested) toMake.push(name);
      else if (isFolder(want.data, want.entryAt(index))) {
        const inner = plan.get(childPath(folder, name));
        if (!inner) want.setFlags(index, 0);
        else if (had === FOLDER) found.delete(name);
        else toMake.push(name);
        if (inner) subfolders.push([inner, had === FOLDER]);
      } else if (
        have &&
        had !== undefined &&
        had >= 0 &&
        want.sameFile(index, have, had) &&
        isPortable(want, index)
      ) {
        want.setStat(index, have.data, have.entryAt(had));
        want.setFlags(index, (flags & ~Flag.racy) | Flag.pristine);
        found.delete(name);
      } else {
        want.setFlags(index, flags | Flag.pending);
        written++;
      }
    }

    for (const name of found.keys()) removeTree(onDisk(root, childPath(folder, name)));
    for (const name of toMake) mkdirSync(onDisk(root, childPath(folder, name)));
    const untouched =
      fresh && found.size + toMake.length + written === 0 && diskMode(have.stat) === diskMode(want.stat);
    if (untouched) want.seal(want.flags & ~Flag.racy, have.stat);
    else want.seal(want.flags | Flag.pending);
    pending += written;
    for (const [inner, kept] of subfolders) visit(inner, kept);
  }

  visit(plan.get("") as Listing, mkdirSync(root, { recursive: true }) === undefined);
  if (board) close(board);
  return pending;
}

/** An included symlink may be rewritten to point into the checkout, whose path has now changed. */
function isPortable(listing: Listing, index: number): boolean {
  return !(listing.flagsOf(index) & Flag.included) || !isSymlink(listing.data, listing.entryAt(index));
}
