// The plan of a checkout: listings of what it must hold, which become its stat cache as it is filled.
import { readIndex } from "../git/index-file.ts";
import { childPath, folderOf, foldersAbove, nameOf, type RepoPath } from "../git/path.ts";
import type { Repository } from "../git/repository.ts";
import { diffTrees, Mode, sameVersion, treeLookup, type Version } from "../git/tree.ts";
import type { Part } from "../lineage/child.ts";
import { findAgain, type Included } from "../snapshot/included.ts";
import {
  encodeListing,
  type Entry,
  Flag,
  type Listing,
  type SharedListings,
  shareListings,
} from "../snapshot/listing.ts";
import { readPart } from "../snapshot/stored.ts";
import { entriesWith, type Scan } from "../snapshot/found.ts";
import { NO_STAT, withDiskMode } from "../snapshot/stat.ts";
import type { Blobs } from "../snapshot/vault.ts";

export interface PartPlan {
  readonly part: Part;
  /** The parent's checkout of this part, whose Git set-up the copy shares. A restore may have none. */
  readonly parent: Pick<Repository, "root" | "gitDir"> | undefined;
  /** Whether the listings describe the parent's files, so that those can be cloned. */
  readonly fromParent: boolean;
  /** One listing for each folder, the root's first. */
  readonly listings: SharedListings;
}

export function planFromScan(
  repo: Repository,
  part: Part,
  scan: Scan,
  included: Included,
  spent?: SharedArrayBuffer,
): PartPlan {
  // Git has no tree for a folder that holds only these, yet the copy needs it.
  const treeless = [
    ...entriesWith(scan.listings, Flag.hidden | Flag.nested).map(({ path }) => path),
    ...included.entries.keys(),
  ];
  const needed = new Set(treeless.flatMap(foldersAbove));
  const withIncluded = new Set([...included.entries.keys()].map(folderOf));
  const listings = scan.listings
    .filter(({ folder, tree }) => tree !== "" || needed.has(folder))
    .map((listing) => {
      if (!withIncluded.has(listing.folder)) return listing;
      const entries = listing
        .entries()
        .map((entry) => included.entries.get(childPath(listing.folder, entry.name)) ?? entry);
      return encodeListing(repo.hash, listing, entries);
    });
  const parent = { root: repo.root, gitDir: repo.gitDir };
  return {
    part,
    parent,
    fromParent: true,
    listings: shareListings([...listings, ...included.listings], spent),
  };
}

/**
 * A plan for files that exist only as a checkpoint. Index flags, and with them sparseness, follow the parent's,
 * and so do the paths that `.worktreeinclude` had `given` the copy.
 */
export function planFromCheckpoint(
  blobs: Blobs,
  part: Part,
  parent: Repository | undefined,
  given: readonly RepoPath[],
): PartPlan {
  const { tree, unseen } = readPart(blobs, part);
  const find = treeLookup(blobs, tree);
  const index = parent && readIndex(parent);
  const folders = new Map<RepoPath, Entry[]>([["", []]]);
  const onDisk = new Set<RepoPath>([""]);
  const folderStat = withDiskMode(Mode.folder | 0o755);

  const entriesOf = (folder: RepoPath): Entry[] => {
    if (!folders.has(folder)) {
      const { mode = 0, id = "" } = find(folder) ?? {};
      entriesOf(folderOf(folder)).push({
        name: nameOf(folder),
        stat: folderStat,
        flags: Flag.listed,
        mode,
        id,
        raw: "",
      });
      folders.set(folder, []);
    }
    return folders.get(folder) as Entry[];
  };

  const shown = new Map<RepoPath, Version | undefined>(
    diffTrees(blobs, undefined, tree).map(({ path, after }) => [path, after]),
  );
  for (const path of new Set([...shown.keys(), ...unseen.hidden.keys()])) {
    const version = shown.get(path);
    const hidden = unseen.hidden.has(path);
    const indexed = index?.get(path);
    const outside = !hidden && indexed?.skipWorktree && sameVersion(indexed, version);
    const real = hidden ? unseen.hidden.get(path) : outside ? undefined : version;
    let flags = hidden ? Flag.hidden | (indexed?.assumeUnchanged ? Flag.assumeUnchanged : 0) : 0;
    if ((hidden || outside) && indexed?.skipWorktree) flags |= Flag.skipWorktree;
    flags |= !real ? Flag.absent : real.mode === Mode.gitlink ? Flag.nested : Flag.watched | Flag.racy;
    const stat = real?.mode === Mode.gitlink ? folderStat : real ? withDiskMode(real.mode) : NO_STAT;
    const raw = unseen.filtered.get(path) ?? "";
    entriesOf(folderOf(path)).push({
      name: nameOf(path),
      stat,
      flags,
      mode: version?.mode ?? 0,
      id: version?.id ?? "",
      raw,
    });
    if (real) for (const folder of foldersAbove(path)) onDisk.add(folder);
  }

  const hasRoom = (path: RepoPath): boolean =>
    !shown.has(path) && !foldersAbove(path).some((folder) => shown.has(folder) || unseen.hidden.has(folder));
  const included = parent && findAgain(parent, given.filter(hasRoom));
  for (const [path, entry] of included?.entries ?? []) {
    entriesOf(folderOf(path)).push(entry);
    for (const folder of foldersAbove(path)) onDisk.add(folder);
  }

  const listings = [...folders].map(([folder, entries]): Listing => {
    for (const entry of entries) {
      if (entry.flags & Flag.listed && !onDisk.has(childPath(folder, entry.name))) entry.flags |= Flag.absent;
    }
    const flags = Flag.volatile | (onDisk.has(folder) ? 0 : Flag.absent);
    const head = {
      folder,
      context: "",
      ignoreRules: "",
      conversionRules: "",
      tree: find(folder)?.id ?? "",
      stat: folderStat,
      flags,
    };
    return encodeListing(blobs.hash, head, entries);
  });
  return {
    part,
    parent: parent && { root: parent.root, gitDir: parent.gitDir },
    fromParent: false,
    listings: shareListings([...listings, ...(included?.listings ?? [])]),
  };
}
