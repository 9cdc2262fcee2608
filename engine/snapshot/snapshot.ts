// The snapshot that a fork starts from: the parent's working files, as one protected commit per repository.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { type PartPlan, planFromScan } from "../checkout/plan.ts";
import { readCommit, writeCommit } from "../git/commit.ts";
import { namesIn } from "../git/files.ts";
import { beginPack } from "../git/pack-writer.ts";
import { childPath, pathText, type RepoPath } from "../git/path.ts";
import { operationInProgress, readHead, updateRef } from "../git/refs.ts";
import { openRepository, type Repository } from "../git/repository.ts";
import { childFolder, privateFolder } from "../home.ts";
import type { Fork, Part, Position } from "../lineage/child.ts";
import type { Board } from "../pool/board.ts";
import { anchorsOf, rememberAnchor } from "./anchors.ts";
import { findIncluded } from "./included.ts";
import { Flag } from "./flags.ts";
import { type CopyName, refOf } from "./names.ts";
import { partRoot, repositoryAt } from "./nested.ts";
import { baseOf, partAt, pathsIn } from "../lineage/parts.ts";
import { readPart } from "./stored.ts";
import { entriesWith, leftOutOf } from "./found.ts";
import { scan } from "./scan.ts";
import { isFolder } from "./stat.ts";
import { keepUnseen, openVault } from "./vault.ts";
import { openWorkingFiles } from "./working-files.ts";

/** The assignment names this many of the folders that the copy lacks. */
const NAMED_LACKS = 20;

export interface SnapshotRequest {
  readonly home: string;
  readonly copy: CopyName;
  readonly root: string;
  /** When the parent is itself a copy. */
  readonly parent?: { readonly id: string; readonly fork: Fork } | undefined;
  readonly board?: Board | undefined;
  /** The memory of an earlier plan, for this one. */
  readonly spent?: SharedArrayBuffer | undefined;
}

export interface Snapshot extends Pick<Fork, "start" | "positions" | "included" | "lacks"> {
  readonly plans: readonly PartPlan[];
}

/** Lists each repository before a fork touches it, so that a crash leaves nothing that cannot be found. */
export function repositoriesFile(home: string, id: string): string {
  return join(childFolder(home, id), "repositories");
}

export async function takeSnapshot({
  home,
  copy,
  root,
  parent,
  board,
  spent,
}: SnapshotRequest): Promise<Snapshot> {
  const start: Part[] = [];
  const positions: Position[] = [];
  const plans: PartPlan[] = [];
  const included: RepoPath[] = [];
  const lacks: RepoPath[] = [];
  privateFolder(childFolder(home, copy.id));

  async function snapshotPart(repo: Repository, prefix: RepoPath): Promise<RepoPath[]> {
    appendFileSync(repositoriesFile(home, copy.id), `${JSON.stringify([prefix, repo.commonDir])}\n`);
    const head = readHead(repo);
    const operation = operationInProgress(repo)?.token;
    const vault = openVault(home, copy.id, repo.hash);
    const parentPart = parent && partAt(baseOf(parent.fork), prefix);
    const base = parentPart && readPart(openVault(home, parent.id, repo.hash).over(repo.objects), parentPart);
    const excluded = pathsIn(prefix, parent?.fork.included ?? []);
    const anchors = anchorsOf(home, repo, head.commit);
    await using files = openWorkingFiles(repo);
    const pack = beginPack(repo);
    try {
      const found = await scan({
        home,
        files,
        pack,
        vault,
        anchors,
        base,
        excluded,
        board: prefix ? undefined : board,
      });
      // A clean nested repository stays at its own HEAD, which is what the gitlink above it names.
      const clean = prefix !== "" && head.commit && readCommit(pack, head.commit).tree === found.tree;
      const parents = head.commit ? [head.commit] : [];
      const message = `Snapshot for the copy ${copy.name}\n\nCopy: ${copy.id}\n`;
      const commit = (clean && head.commit) || writeCommit(pack, { tree: found.tree, parents, message });
      const part = {
        prefix,
        repository: repo.commonDir,
        commit,
        unseen: await keepUnseen(vault, found.unseen),
      };
      const ref = refOf("start", copy, prefix);
      pack.commit(() => updateRef(repo, ref, commit));
      rememberAnchor(home, repo, ref);

      const extra = findIncluded(home, repo, found, excluded);
      const given = new Set(extra.paths);
      const missing = leftOutOf(found).filter(({ path, entry }) => isFolder(entry.stat) && !given.has(path));
      start.push(part);
      positions.push({ prefix, ...head, operation });
      plans.push(planFromScan(repo, part, found, extra, prefix === "" ? spent : undefined));
      for (const path of extra.paths) included.push(childPath(prefix, path));
      lacks.push(...missing.slice(0, 1000).map(({ path }) => childPath(prefix, path)));
      return entriesWith(found.listings, Flag.nested).map(({ path }) => childPath(prefix, path));
    } finally {
      pack.discard();
    }
  }

  const pending = await snapshotPart(openRepository(root), "");
  for (const prefix of pending) {
    // A submodule that was never initialised is only an empty folder.
    const folder = partRoot(root, prefix);
    const repo = namesIn(folder).includes(".git") ? repositoryAt(folder) : undefined;
    if (repo) pending.push(...(await snapshotPart(repo, prefix)));
  }
  const shallowestFirst = lacks.sort((a, b) => a.split("/").length - b.split("/").length);
  return { start, positions, plans, included, lacks: shallowestFirst.slice(0, NAMED_LACKS).map(pathText) };
}
