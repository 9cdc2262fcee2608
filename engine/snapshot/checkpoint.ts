// A checkpoint is a copy's working files as commits, under its `saved` refs.
import { existsSync } from "node:fs";
import { Fault } from "../fault.ts";
import { commitsBetween, isAncestor, readCommit, writeCommit } from "../git/commit.ts";
import type { Oid } from "../git/object.ts";
import { beginPack, type PendingPack } from "../git/pack-writer.ts";
import { childPath, type RepoPath } from "../git/path.ts";
import { readHead, readRef, updateRef } from "../git/refs.ts";
import type { Repository } from "../git/repository.ts";
import { diffTrees } from "../git/tree.ts";
import type { Fork, Part } from "../lineage/child.ts";
import { baseOf, partAt, pathsIn } from "../lineage/parts.ts";
import type { Board } from "../pool/board.ts";
import { borrowMemory } from "../pool/loan.ts";
import { changedFiles, factsOf, type FileFacts, keepExactBytes, keepFacts } from "./facts.ts";
import { leftOutOf, type Scan } from "./found.ts";
import { type CopyName, recordOf, refOf } from "./names.ts";
import { partRoot, repositoryAt } from "./nested.ts";
import { filterName, treeRules, workingRules } from "./rules.ts";
import { scan, type ScanRequest } from "./scan.ts";
import { readPart, treesOf } from "./stored.ts";
import {
  closedFolders,
  madeRepositories,
  movedHead,
  movedSubmodules,
  removedRepository,
} from "./stranded.ts";
import type { Base } from "./tracking.ts";
import { keepUnseen, openVault } from "./vault.ts";
import { openWorkingFiles } from "./working-files.ts";

export interface CheckpointRequest {
  readonly home: string;
  readonly copy: CopyName;
  readonly fork: Fork;
  readonly root: string;
  /** The checkout that the copy would join into, if it still exists. */
  readonly targetRoot: string | undefined;
  /** Whether the checkout is about to go, so that what a commit does not record must be kept too. */
  readonly last?: boolean | undefined;
  readonly board?: Board | undefined;
}

export interface Checkpoint {
  readonly parts: Part[];
  /** For each path, from the checkout's root, that differs from the base. */
  readonly facts: Map<RepoPath, FileFacts>;
  /** Ignored files and folders, from the checkout's root. */
  readonly ignored: RepoPath[];
  /** Sentences about work that no checkpoint or join carries. While there are any, the checkout stays. */
  readonly stranded: string[];
  readonly commits: number;
}

/** The copy's own worktree of one part, unless it was removed or replaced. */
export function ownRepository(root: string, id: string, part: Part): Repository | undefined {
  const repo = repositoryAt(partRoot(root, part.prefix));
  return repo?.gitDir === `${part.repository}/worktrees/${recordOf(id, part.prefix)}` ? repo : undefined;
}

function lastSaved(fork: Fork, start: Part): Part {
  return partAt(fork.saved, start.prefix) ?? { ...start, head: start.commit };
}

function scanCopy(
  { home, copy, fork, targetRoot, board }: CheckpointRequest,
  prefix: RepoPath,
  opened: Pick<ScanRequest, "files" | "pack" | "vault" | "loan"> & { base: Base },
): Promise<Scan> {
  const { repo, rules } = opened.files;
  const target = targetRoot === undefined ? undefined : repositoryAt(partRoot(targetRoot, prefix));
  const targetRules = target ? workingRules(target) : treeRules(repo, repo.objects, opened.base.tree);
  return scan({
    ...opened,
    home,
    anchors: treesOf(repo, [refOf("saved", copy, prefix), refOf("start", copy, prefix)]),
    excluded: pathsIn(prefix, fork.included),
    // What one side would encrypt, the other must not store in the clear.
    withholds: (path) => filterName(targetRules, path) !== filterName(rules, path),
    board: prefix === "" ? board : undefined,
  });
}

/** Files that have not changed since the last checkpoint make no new one. */
function commitTree(
  repo: Repository,
  pack: PendingPack,
  copy: CopyName,
  previous: Part,
  { tree, head }: { tree: Oid; head: Oid | undefined },
): Oid {
  if (head === previous.head && tree === readCommit(pack, previous.commit).tree) return previous.commit;
  const ref = refOf("saved", copy, previous.prefix);
  // HEAD keeps the copy's commits, and the last checkpoint keeps every earlier base.
  const parents = [...new Set([head ?? [], readRef(repo, ref) ?? []].flat())];
  const message = `Checkpoint of the copy ${copy.name}\n\nCopy: ${copy.id}\n`;
  const commit = writeCommit(pack, { tree, parents, message });
  pack.commit(() => updateRef(repo, ref, commit));
  return commit;
}

/** The commits that the copy has made since `base`. */
function countCommits(repo: Repository, start: Part, base: Part, head: Oid | undefined): number {
  const since = base.head ?? start.commit;
  return head && head !== since && isAncestor(repo, start.commit, head)
    ? commitsBetween(repo, since, head).length
    : 0;
}

async function checkpointPart(
  request: CheckpointRequest,
  start: Part,
  repo: Repository,
): Promise<Checkpoint> {
  const { home, copy, fork, root } = request;
  const { prefix } = start;
  const basePart = partAt(baseOf(fork), prefix) as Part;
  const vault = openVault(home, copy.id, repo.hash);
  const blobs = vault.over(repo.objects);
  const base = readPart(blobs, basePart);
  const head = readHead(repo).commit;
  await using files = openWorkingFiles(repo);
  using loan = borrowMemory();
  const pack = beginPack(repo);
  try {
    const found = await scanCopy(request, prefix, { files, pack, vault, base, loan });
    const changes = diffTrees(pack, base.tree, found.tree);
    const unseen = await keepUnseen(vault, found.unseen);
    const commit = commitTree(repo, pack, copy, lastSaved(fork, start), { tree: found.tree, head });
    const part = { ...start, commit, head, unseen };
    const changed = changedFiles(base, found, changes);
    if (request.last) {
      // An undo makes an earlier snapshot the base again.
      const first = readPart(blobs, start);
      const all = new Map([
        ...changed,
        ...changedFiles(first, found, diffTrees(blobs, first.tree, found.tree)),
      ]);
      await keepExactBytes(files, vault, all);
      keepFacts(home, copy.id, part, all);
    }
    return {
      parts: [part],
      facts: new Map(changed.map(([path, entry]) => [childPath(prefix, path), factsOf(entry)])),
      ignored: leftOutOf(found).map(({ path }) => childPath(prefix, path)),
      stranded: [
        ...movedHead(start, head),
        ...madeRepositories(fork, root, prefix, found),
        ...closedFolders(root, prefix, found),
        ...movedSubmodules(fork, prefix, changes),
      ],
      commits: countCommits(repo, start, basePart, head),
    };
  } finally {
    pack.discard();
  }
}

/** A nested repository that the copy no longer has stays as it was last saved. Any other loss stops the checkpoint. */
function withoutRepository({ copy, fork, root }: CheckpointRequest, start: Part): Checkpoint {
  if (start.prefix !== "") {
    const stranded = [removedRepository(start.prefix)];
    return { parts: [lastSaved(fork, start)], facts: new Map(), ignored: [], stranded, commits: 0 };
  }
  throw new Fault(
    "missing",
    existsSync(start.repository)
      ? `The checkout of ${copy.name}, ${root}, is gone or no longer a worktree of ${start.repository}.`
      : `The repository that ${copy.name} was forked from is no longer at ${start.repository}. If you moved it, run "replicate recover" there. The copy's files are untouched.`,
  );
}

/** The caller holds the copy's lock. */
export async function takeCheckpoint(request: CheckpointRequest): Promise<Checkpoint> {
  const taken: Checkpoint[] = [];
  for (const start of request.fork.start) {
    const repo = ownRepository(request.root, request.copy.id, start);
    taken.push(repo ? await checkpointPart(request, start, repo) : withoutRepository(request, start));
  }
  return {
    parts: taken.flatMap(({ parts }) => parts),
    facts: new Map(taken.flatMap(({ facts }) => [...facts])),
    ignored: taken.flatMap(({ ignored }) => ignored),
    stranded: taken.flatMap(({ stranded }) => stranded),
    commits: taken.reduce((sum, { commits }) => sum + commits, 0),
  };
}
