// The second step of a checkout: writes the marked files. Several threads may share it, folder by folder.
import { chmodSync, readlinkSync, symlinkSync, unlinkSync } from "node:fs";
import { unlessAbsent } from "../git/files.ts";
import { childPath, onDisk, type RepoPath, toRepoPath } from "../git/path.ts";
import { openGitDirectory, openRepository } from "../git/repository.ts";
import { cloneFile } from "../platform/file-system.ts";
import { type Board, claim } from "../pool/board.ts";
import { Flag } from "../snapshot/flags.ts";
import { type Entry, FOLDER_ITSELF } from "../snapshot/listing.ts";
import { bytesOf, splitListings } from "../snapshot/listings.ts";
import { readPart } from "../snapshot/stored.ts";
import { treeRules } from "../snapshot/rules.ts";
import { diskMode, isSymlink, isSymlinkMode, sameStat, statBlock, type StatBlock } from "../snapshot/stat.ts";
import { matchesFile } from "../snapshot/sweep.ts";
import { openVault } from "../snapshot/vault.ts";
import { formOf, openWorkingFiles, withOriginalBytes, writeContent } from "../snapshot/working-files.ts";
import type { PartPlan } from "./plan.ts";

export interface FillRequest {
  readonly home: string;
  readonly id: string;
  readonly root: string;
  readonly plan: PartPlan;
  /** Without one, this thread writes every file. */
  readonly board?: Board | undefined;
}

/** False if the source has gone. */
function clone(
  from: string | Buffer,
  to: string | Buffer,
  symlink: boolean,
  retarget = (target: string): string => target,
): boolean {
  const cloned = unlessAbsent(() => {
    if (symlink) symlinkSync(Buffer.from(retarget(readlinkSync(from, "latin1")), "latin1"), to);
    else cloneFile(from, to);
    return true;
  });
  return cloned ?? false;
}

export async function fill({ home, id, root, plan, board }: FillRequest): Promise<void> {
  const source = plan.parent?.root;
  const repo = plan.parent ? openRepository(plan.parent.root) : openGitDirectory(plan.part.repository);
  const vault = openVault(home, id, repo.hash);
  const blobs = vault.over(repo.objects);
  const { tree, unseen } = readPart(blobs, plan.part);
  await using files = openWorkingFiles(repo, treeRules(repo, blobs, tree));

  /** An absolute link among the dependencies must lead to the copy's own packages. */
  const retarget = (target: string): string => {
    const from = toRepoPath(source ?? "");
    return `${target}/`.startsWith(`${from}/`) ? toRepoPath(root) + target.slice(from.length) : target;
  };

  /** No snapshot holds these, so they come as the parent has them now. */
  const cloneIncluded = (from: string | Buffer, to: string | Buffer, entry: Entry): number => {
    if (!clone(from, to, isSymlink(entry.stat), retarget)) return 0;
    return entry.flags | (sameStat(statBlock(from), entry.stat) ? 0 : Flag.racy);
  };

  const writeFromSnapshot = (path: RepoPath, entry: Entry): Promise<void> => {
    const version = unseen.hidden.get(path) ?? entry;
    const origin = {
      // Even in a restore, the parent's file may be the only place left with the bytes that a filter hides.
      file: source && onDisk(source, path),
      raw: /[^0]/.test(entry.raw) ? entry.raw : undefined,
      vault,
      blobs,
    };
    return withOriginalBytes(files, path, version, origin, (content) =>
      writeContent(onDisk(root, path), content, formOf(entry.stat)),
    );
  };

  for (const [ordinal, listing] of splitListings(bytesOf(plan.listings)).entries()) {
    if (!(listing.flags & Flag.pending) || (board && !claim(board, ordinal))) continue;
    for (const [index, name] of listing.unpackNames().entries()) {
      let flags = listing.flagsOf(index);
      if (!(flags & Flag.pending)) continue;
      const path = childPath(listing.folder, name);
      const from = source && (plan.fromParent || flags & Flag.included) ? onDisk(source, path) : undefined;
      const to = onDisk(root, path);
      // The parent goes on working, so its file counts only if it is the snapshot's both before and after.
      const trusted = from && !(flags & Flag.racy) && matchesFile(from, listing, index);
      const cloned =
        trusted &&
        clone(
          from,
          to,
          isSymlinkMode(listing.diskModeOf(index)),
          flags & Flag.included ? retarget : undefined,
        );
      if (!cloned || !matchesFile(from, listing, index)) {
        if (cloned) unlinkSync(to);
        if (from && flags & Flag.included) flags = cloneIncluded(from, to, listing.entry(index));
        else {
          const entry = listing.entry(index);
          await writeFromSnapshot(path, entry);
          // Unless they are the blob's, its bytes may not be those that `raw` names.
          flags = entry.raw === entry.id ? flags & ~Flag.racy : flags | Flag.racy;
        }
      }
      if (flags !== 0) listing.setStat(index, statBlock(to) as StatBlock);
      listing.setFlags(index, flags && (flags & ~Flag.pending) | Flag.pristine);
    }
    const folder = onDisk(root, listing.folder);
    const mode = diskMode(listing.stat) | 0o700;
    let stat = statBlock(folder) as StatBlock;
    if (diskMode(stat) !== mode) {
      chmodSync(folder, mode & 0o7777);
      stat = statBlock(folder) as StatBlock;
    }
    listing.setStat(FOLDER_ITSELF, stat);
    listing.seal(listing.flags & ~Flag.racy);
  }
}
