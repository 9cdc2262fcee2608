// Taking a copy's checkout, branch and refs away again. Every step can be repeated after a crash.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { isDiverted } from "../apply/swap.ts";
import { Fault } from "../fault.ts";
import { isAncestor } from "../git/commit.ts";
import { namesIn, readOptional, unlessAbsent } from "../git/files.ts";
import { foldPacks, removeAbandonedPackFiles } from "../git/pack-writer.ts";
import { foldersAbove, onDisk, type RepoPath } from "../git/path.ts";
import { deleteRef, listRefs, readRef, removeAbandonedRefLocks } from "../git/refs.ts";
import { openGitDirectory, type Repository } from "../git/repository.ts";
import { checkoutRoot, parkedRoot } from "../home.ts";
import type { Checkout, Fork, Part } from "../lineage/child.ts";
import { removeTree } from "../platform/file-system.ts";
import { usersOf } from "../platform/process-tree.ts";
import { ownRepository } from "../snapshot/checkpoint.ts";
import { BRANCH_ROOT, type CopyName, copyOfRecord, recordOf, refOf } from "../snapshot/names.ts";
import { partRoot } from "../snapshot/nested.ts";
import { repositoriesFile } from "../snapshot/snapshot.ts";
import { dropBranch, dropBranchesAt } from "./branch.ts";
import { deleteCheckout, deleteTrashed, forgetCache, moveCheckout, moveToTrash, throwAway } from "./moves.ts";
import { hideRecord, recordFolder, removeRecord } from "./record.ts";
import { addSpare, hasRoomForSpare } from "./spares.ts";

export interface Owned {
  readonly home: string;
  readonly copy: CopyName;
  readonly checkout: Checkout;
  readonly fork: Fork;
}

/** The user may have deleted the repository, and then there is nothing to clear in it. */
function survivingRepository(commonDir: string): Repository | undefined {
  try {
    return openGitDirectory(commonDir);
  } catch (error) {
    if (error instanceof Fault && error.code === "missing") return undefined;
    throw error;
  }
}

/** The processes that keep the checkout from being parked: none if it now is, `undefined` if unknown. */
export function park({ home, root }: { home: string; root: string }): number[] | undefined {
  const before = usersOf(root);
  if (before?.length !== 0 || !moveCheckout(home, root, parkedRoot(root))) return before;
  // One may have entered just before the rename.
  const after = usersOf(parkedRoot(root));
  if (after?.length !== 0) unpark({ home, root });
  return after;
}

export function unpark({ home, root }: { home: string; root: string }): void {
  moveCheckout(home, parkedRoot(root), root);
}

/** Leaves a retained copy with no branch that `git push --all` would publish. */
export function detach({ copy, checkout, fork }: Owned): void {
  const repo = survivingRepository(checkout.repository);
  const { commit } = (fork.saved ?? fork.start)[0] as Part;
  if (repo)
    dropBranch(repo, checkout.branch, commit, ownRepository(checkout.root, copy.id, fork.start[0] as Part));
}

/**
 * A running `git gc` dies if a worktree record goes while it reads it. So the record is then only hidden,
 * and is left to that gc or to `tidy`.
 */
function retireRecord(repo: Repository, name: string): void {
  if (isCollecting(repo)) hideRecord(repo, name);
  else removeRecord(repo, name);
}

function isCollecting(repo: Repository): boolean {
  return existsSync(`${repo.commonDir}/gc.pid`);
}

function removeHiddenRecords(repo: Repository): void {
  for (const name of isCollecting(repo) ? [] : namesIn(recordFolder(repo, ""))) {
    const ours = copyOfRecord(recordFolder(repo, name.replace(/\..*/, "")));
    // Git, or another of our processes, may be removing the same one.
    if (ours && !existsSync(`${recordFolder(repo, name)}/gitdir`))
      unlessAbsent(() => removeTree(recordFolder(repo, name)));
  }
}

/** Removes a copy's worktree record, unless `git worktree move` has taken the checkout out of our hands. */
function dropRecord(repo: Repository, id: string, prefix: RepoPath, root: string): void {
  if (!livesElsewhere(repo, id, prefix, root)) retireRecord(repo, recordOf(id, prefix));
}

/** Whether a copy's worktree record leads to a checkout that exists, other than the one at `root`. */
export function livesElsewhere(repo: Repository, id: string, prefix: RepoPath, root: string): boolean {
  const record = recordFolder(repo, recordOf(id, prefix));
  const link = readOptional(`${record}/gitdir`)?.toString().trimEnd();
  const marker = link === undefined ? undefined : resolve(record, link);
  return marker !== undefined && marker !== `${partRoot(root, prefix)}/.git` && existsSync(marker);
}

/** A restore that was cut short may have reserved its branch under a name that no record has. */
function dropRestoredBranch(repo: Repository, { copy, fork }: Owned): void {
  const { head, commit } = (fork.saved ?? fork.start)[0] as Part;
  const ours = new RegExp(`/${copy.name}(-\\d+)?$`);
  for (const [ref, tip] of listRefs(repo, `refs/heads/${BRANCH_ROOT}`)) {
    if (tip === (head ?? commit) && ours.test(ref) && isAncestor(repo, (fork.start[0] as Part).commit, tip))
      deleteRef(repo, ref, tip);
  }
}

export interface FreeRequest extends Owned {
  /** How many spares the repository may have. */
  readonly spares: number;
  readonly ignored: readonly RepoPath[];
}

/** Frees a checkout whose work is saved, parked or not. */
export function free(request: FreeRequest): void {
  const { home, copy, checkout, fork, spares } = request;
  for (const { prefix, repository } of fork.start) {
    const repo = survivingRepository(repository);
    if (repo) dropRecord(repo, copy.id, prefix, checkout.root);
    if (prefix !== "")
      for (const root of [checkout.root, parkedRoot(checkout.root)])
        forgetCache(home, partRoot(root, prefix));
  }
  const top = survivingRepository(checkout.repository);
  if (top && !livesElsewhere(top, copy.id, "", checkout.root)) {
    detach(request);
    if (!checkout.attached) dropRestoredBranch(top, request);
  }
  const folder = moveToTrash(home, parkedRoot(checkout.root));
  forgetCache(home, parkedRoot(checkout.root));
  deleteCheckout(home, checkout.root);
  if (folder === undefined) return;
  if (!hasRoomForSpare(home, checkout.repository, spares)) return deleteTrashed(home, folder);
  // What `.worktreeinclude` brought stays, so that the next fork copies only the difference.
  const needed = new Set(fork.included.flatMap((path) => [path, ...foldersAbove(path)]));
  const nested = fork.start.slice(1).map(({ prefix }) => prefix);
  for (const path of [".git", ...request.ignored.filter((each) => !needed.has(each)), ...nested])
    // The copy may have put a symlink, even one to its parent, in place of the folder above a nested repository.
    if (!isDiverted(folder, path)) throwAway(home, onDisk(folder, path));
  addSpare(home, checkout.repository, spares, folder, copy.id);
}

/** The repositories that a fork touched, each with its folder in the checkout. */
export function repositoriesOf(home: string, id: string): [prefix: RepoPath, commonDir: string][] {
  const lines = readOptional(repositoriesFile(home, id))?.toString().split("\n") ?? [];
  // The last line is empty, or was cut short before its repository was touched.
  return lines.slice(0, -1).map((line) => JSON.parse(line) as [RepoPath, string]);
}

/** Removes every trace of a copy from its repositories, its saved work included. */
export function erase({
  home,
  copy,
  parts,
}: {
  home: string;
  copy: CopyName;
  parts: readonly Part[] | undefined;
}): void {
  const root = checkoutRoot(home, copy);
  for (const [prefix, commonDir] of parts?.map((part) => [part.prefix, part.repository] as const) ??
    repositoriesOf(home, copy.id)) {
    const repo = survivingRepository(commonDir);
    if (prefix !== "") forgetCache(home, partRoot(root, prefix));
    if (!repo) continue;
    removeAbandonedRefLocks(repo);
    removeAbandonedPackFiles(repo);
    dropRecord(repo, copy.id, prefix, root);
    const start = readRef(repo, refOf("start", copy, prefix));
    if (start && prefix === "" && !livesElsewhere(repo, copy.id, prefix, root)) dropBranchesAt(repo, start);
    for (const kind of ["saved", "start"] as const) deleteRef(repo, refOf(kind, copy, prefix));
  }
  for (const folder of [root, parkedRoot(root)]) deleteCheckout(home, folder);
}

/** Clears what dead processes left in a repository, and folds our small packs together. */
export function tidy(commonDir: string): void {
  const repo = survivingRepository(commonDir);
  if (!repo) return;
  removeAbandonedRefLocks(repo);
  removeAbandonedPackFiles(repo);
  removeHiddenRecords(repo);
  foldPacks(repo);
}
