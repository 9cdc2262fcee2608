// The plans of a checkout whose files exist only as a checkpoint.
import { constants, mkdirSync } from "node:fs";
import { readIndex } from "../git/index-file.ts";
import { childPath, folderOf, foldersAbove, nameOf, type RepoPath } from "../git/path.ts";
import { openGitDirectory, type Repository } from "../git/repository.ts";
import { diffTrees, Mode, sameVersion, treeLookup, type Version } from "../git/tree.ts";
import type { Part } from "../lineage/child.ts";
import { pathsIn } from "../lineage/parts.ts";
import { type FileFacts, keptFacts } from "../snapshot/facts.ts";
import { findAgain } from "../snapshot/included.ts";
import { Flag } from "../snapshot/flags.ts";
import { encodeListing, type Entry, type Listing } from "../snapshot/listing.ts";
import { shareListings } from "../snapshot/listings.ts";
import { recordOf } from "../snapshot/names.ts";
import { partRoot, repositoryAt } from "../snapshot/nested.ts";
import { treeRules } from "../snapshot/rules.ts";
import { NO_STAT, type StatBlock, withDiskMode } from "../snapshot/stat.ts";
import { readPart } from "../snapshot/stored.ts";
import { type Blobs, openVault } from "../snapshot/vault.ts";
import { conversionOf } from "../snapshot/working-files.ts";
import type { PartPlan } from "./plan.ts";
import { removeRecord } from "./record.ts";
import { livesElsewhere } from "./release.ts";

export interface RestoreRequest {
  readonly home: string;
  readonly id: string;
  readonly root: string;
  readonly parts: readonly Part[];
  readonly targetRoot: string;
  readonly included: readonly string[];
}

interface CheckpointSource {
  readonly repo: Repository;
  readonly blobs: Blobs;
  readonly part: Part;
  readonly facts: ReadonlyMap<RepoPath, FileFacts>;
  readonly parent: Repository | undefined;
  readonly given: readonly RepoPath[];
}

/** Index flags, and with them sparseness, follow the parent's. So do the paths that `.worktreeinclude` had `given` the copy. */
function planFromCheckpoint({ repo, blobs, part, facts, parent, given }: CheckpointSource): PartPlan {
  const { tree, unseen } = readPart(blobs, part);
  const files = { repo, rules: treeRules(repo, blobs, tree) };
  const find = treeLookup(blobs, tree);
  const index = parent && readIndex(parent);
  const folders = new Map<RepoPath, Entry[]>([["", []]]);
  const onDisk = new Set<RepoPath>([""]);
  const folderStat = withDiskMode(Mode.folder | 0o755);
  const makesLinks = repo.config.flag("core.symlinks", true);
  const statFor = (mode: number, known: FileFacts | undefined): StatBlock => {
    if (mode === Mode.gitlink) return folderStat;
    if (mode === Mode.symlink && makesLinks) return withDiskMode(mode | 0o777);
    const bits = known?.permissions ?? (mode === Mode.executable ? 0o755 : 0o644);
    return withDiskMode(constants.S_IFREG | bits);
  };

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
    flags |= !real ? Flag.absent : real.mode === Mode.gitlink ? Flag.nested : Flag.watched;
    const known = facts.get(path);
    const raw = known?.raw ?? unseen.filtered.get(path) ?? "";
    // Only a file that is its blob needs no reading once it is written.
    const plain = real && !hidden && [real.id, ""].includes(raw) && !conversionOf(files, path, real.mode);
    if (flags & Flag.watched && !plain) flags |= Flag.racy;
    const stat = real ? statFor(real.mode, known) : NO_STAT;
    entriesOf(folderOf(path)).push({
      name: nameOf(path),
      stat,
      flags,
      mode: version?.mode ?? 0,
      id: version?.id ?? "",
      raw: plain ? real.id : raw,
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

/** Also makes the empty folder, by which recovery finds a restore that was interrupted. */
export function planRestore({ home, id, root, parts, targetRoot, included }: RestoreRequest): PartPlan[] {
  const plans = parts.map((part) => {
    const repo = openGitDirectory(part.repository);
    // Its earlier record may be waiting, hidden, for the end of a `git gc`.
    if (!livesElsewhere(repo, id, part.prefix, root)) removeRecord(repo, recordOf(id, part.prefix));
    const parent = repositoryAt(partRoot(targetRoot, part.prefix));
    return planFromCheckpoint({
      repo,
      blobs: openVault(home, id, repo.hash).over(repo.objects),
      part,
      facts: keptFacts(home, id, part),
      parent: parent?.commonDir === repo.commonDir ? parent : undefined,
      given: pathsIn(part.prefix, included),
    });
  });
  mkdirSync(root, { recursive: true, mode: 0o700 });
  return plans;
}
