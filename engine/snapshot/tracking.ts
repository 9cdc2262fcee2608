// Which paths a scan must take whatever the ignore rules say, and which it must treat with care.
import { type Index, readIndex } from "../git/index-file.ts";
import type { Oid } from "../git/object.ts";
import { childPath, folderOf, nameOf, type RepoPath } from "../git/path.ts";
import type { Repository } from "../git/repository.ts";
import { Mode, treeLookup, type Version } from "../git/tree.ts";
import { Flag } from "./flags.ts";
import type { Listing } from "./listing.ts";
import { isFolder } from "./stat.ts";
import type { Unseen } from "./vault.ts";

/** An earlier snapshot of the same files. Its paths are read from disk even if Git has since forgotten them. */
export interface Base {
  readonly tree: Oid;
  readonly unseen: Unseen;
}

export interface Tracking {
  readonly index: Index;
  inBase(path: RepoPath): Version | undefined;
  /** Whether the index or the base has this file, or anything in this folder. */
  has(path: RepoPath, folder: boolean): boolean;
  modeOf(path: RepoPath): number | undefined;
  /** The names in `folder` that are, or lead to, gitlinks and flagged index entries. */
  unusualIn(folder: RepoPath): ReadonlySet<RepoPath> | undefined;
  /** A file that was hidden stays hidden, even once its index flag is cleared. */
  wasHidden(path: RepoPath): boolean;
  excludes(path: RepoPath): boolean;
  /** Whether all of this would still decide a cached listing's entries the same way. */
  stillHolds(listing: Listing): boolean;
}

const unusualNames = new WeakMap<Index, Map<RepoPath, Set<RepoPath>>>();

function unusualByFolder(index: Index): Map<RepoPath, Set<RepoPath>> {
  let folders = unusualNames.get(index);
  if (folders) return folders;
  unusualNames.set(index, (folders = new Map()));
  for (const entry of index.unusual) {
    for (let path = entry.path; path !== ""; path = folderOf(path)) {
      const names = folders.get(folderOf(path));
      folders.set(folderOf(path), (names ?? new Set()).add(nameOf(path)));
      if (names) break;
    }
  }
  return folders;
}

export function trackingOf(
  repo: Repository,
  base: Base | undefined,
  excluded: ReadonlySet<RepoPath>,
): Tracking {
  const index = readIndex(repo);
  const unusual = unusualByFolder(index);
  const inBase = base ? treeLookup(repo.objects, base.tree) : (): undefined => undefined;
  const hidden = base?.unseen.hidden ?? new Map<RepoPath, never>();
  const particular = new Set([...hidden.keys(), ...excluded].map(folderOf));
  const key = index.signature + base?.tree;

  const has = (path: RepoPath, folder: boolean): boolean => {
    const mode = index.get(path)?.mode;
    if (folder ? mode === Mode.gitlink || index.hasFolder(path) : mode !== undefined) return true;
    const based = inBase(path)?.mode;
    return based !== undefined && folder === (based === Mode.folder || based === Mode.gitlink);
  };

  return {
    index,
    inBase,
    has,
    modeOf: (path) => (index.get(path) ?? inBase(path))?.mode,
    unusualIn: (folder) => unusual.get(folder),
    wasHidden: (path) => hidden.has(path),
    excludes: (path) => excluded.has(path),
    stillHolds(listing) {
      if (particular.has(listing.folder)) return false;
      if (listing.trackingChecked === key || !listing.has(Flag.ignored)) return true;
      const holds = listing
        .entries(Flag.ignored)
        .every(
          ({ name, stat, flags }) =>
            has(childPath(listing.folder, name), isFolder(stat)) === !(flags & Flag.leftOut),
        );
      if (holds) listing.trackingChecked = key;
      return holds;
    },
  };
}
