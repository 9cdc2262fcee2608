// A checkpoint is a copy's working files as commits, under its `saved` refs.
import { Fault } from "../fault.ts";
import { commitsBetween, isAncestor, readCommit, writeCommit } from "../git/commit.ts";
import { namesIn } from "../git/files.ts";
import type { Oid } from "../git/object.ts";
import { beginPack } from "../git/pack-writer.ts";
import { childPath, onDisk, pathText, type RepoPath } from "../git/path.ts";
import { readHead, readRef, updateRef } from "../git/refs.ts";
import type { Repository } from "../git/repository.ts";
import { diffTrees, Mode } from "../git/tree.ts";
import type { Fork, Part } from "../lineage/child.ts";
import type { Board } from "../pool/board.ts";
import { Flag } from "./listing.ts";
import { type CopyName, recordOf, refOf } from "./names.ts";
import { partRoot, repositoryAt } from "./nested.ts";
import { baseOf, partAt, pathsIn } from "../lineage/parts.ts";
import { readPart, treesOf } from "./stored.ts";
import { type Rules, workingRules } from "./rules.ts";
import { entriesWith, fileLookup, leftOutOf, scan } from "./scan.ts";
import { permissions } from "./stat.ts";
import { keepUnseen, openVault, type Vault } from "./vault.ts";
import { openWorkingFiles, withContent } from "./working-files.ts";

export interface CheckpointRequest {
  readonly home: string;
  readonly copy: CopyName;
  readonly fork: Fork;
  readonly root: string;
  /** The checkout that the copy would join into, if it still exists. */
  readonly targetRoot: string | undefined;
  /** Whether the checkout is about to go, so that bytes which a filter hides must be saved too. */
  readonly last?: boolean | undefined;
  readonly board?: Board | undefined;
}

/** What a commit does not record of a changed file. */
export interface FileFacts {
  readonly raw: Oid;
  readonly permissions: number;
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

export function filterName(rules: Rules, path: RepoPath): string | undefined {
  const filter = rules.attributesOf(path).get("filter");
  return typeof filter === "string" ? filter : undefined;
}

/** The copy's own worktree of one part, unless it was removed or replaced. */
export function ownRepository(root: string, id: string, part: Part): Repository | undefined {
  const repo = repositoryAt(partRoot(root, part.prefix));
  return repo?.gitDir === `${part.repository}/worktrees/${recordOf(id, part.prefix)}` ? repo : undefined;
}

async function keepFiltered(repo: Repository, vault: Vault, paths: Iterable<RepoPath>): Promise<void> {
  for (const path of paths) await withContent(onDisk(repo.root, path), (content) => vault.keep(content));
}

/** The caller holds the copy's lock. Files that have not changed since the last checkpoint make no new one. */
export async function takeCheckpoint(request: CheckpointRequest): Promise<Checkpoint> {
  const { home, copy, fork, root, targetRoot } = request;
  const result = {
    parts: [] as Part[],
    facts: new Map<RepoPath, FileFacts>(),
    ignored: [] as RepoPath[],
    stranded: [] as string[],
    commits: 0,
  };
  const prefixes = new Set(fork.start.map(({ prefix }) => prefix));

  for (const start of fork.start) {
    const { prefix } = start;
    const basePart = partAt(baseOf(fork), prefix) as Part;
    const previous = partAt(fork.saved, prefix) ?? { ...start, head: start.commit };
    const repo = ownRepository(root, copy.id, start);
    if (!repo && prefix === "") throw new Fault("missing", `The checkout of ${copy.name}, ${root}, is gone.`);
    if (!repo) {
      result.parts.push(previous);
      result.stranded.push(
        `The copy removed or replaced the nested repository ${pathText(prefix)}, which is left as it was.`,
      );
      continue;
    }

    const vault = openVault(home, copy.id, repo.hash);
    const base = readPart(vault.over(repo.objects), basePart);
    const target = targetRoot === undefined ? undefined : repositoryAt(partRoot(targetRoot, prefix));
    const targetRules = target && workingRules(target);
    const head = readHead(repo).commit;
    const savedRef = refOf("saved", copy, prefix);
    await using files = openWorkingFiles(repo);
    const pack = beginPack(repo);
    try {
      const found = await scan({
        home,
        files,
        pack,
        vault,
        base,
        anchors: treesOf(repo, [savedRef, refOf("start", copy, prefix)]),
        excluded: pathsIn(prefix, fork.included),
        // What one side would encrypt, the other must not store in the clear.
        withholds: (path) =>
          targetRules !== undefined && filterName(targetRules, path) !== filterName(files.rules, path),
        board: prefix === "" ? request.board : undefined,
      });
      const changes = diffTrees(pack, base.tree, found.tree);
      const refiltered = [...found.unseen.filtered]
        .filter(([path, raw]) => base.unseen.filtered.get(path) !== raw)
        .map(([path]) => path);
      if (request.last) await keepFiltered(repo, vault, refiltered);
      const unseen = await keepUnseen(vault, found.unseen);

      let { commit } = previous;
      if (head !== previous.head || found.tree !== readCommit(pack, commit).tree) {
        // HEAD keeps the copy's commits, and the last checkpoint keeps every earlier base.
        const parents = [...new Set([head ?? [], readRef(repo, savedRef) ?? []].flat())];
        commit = writeCommit(pack, {
          tree: found.tree,
          parents,
          message: `Checkpoint of the copy ${copy.name}\n\nCopy: ${copy.id}\n`,
        });
        pack.commit(() => updateRef(repo, savedRef, commit));
      }
      result.parts.push({ ...start, commit, head, unseen });

      const fileAt = fileLookup(found);
      for (const path of [
        ...changes.map((change) => change.path),
        ...refiltered,
        ...found.unseen.hidden.keys(),
      ]) {
        const entry = fileAt(path);
        if (entry)
          result.facts.set(childPath(prefix, path), { raw: entry.raw, permissions: permissions(entry.stat) });
      }
      result.ignored = result.ignored.concat(leftOutOf(found).map(({ path }) => childPath(prefix, path)));
      const since = basePart.head ?? start.commit;
      if (head && head !== since && isAncestor(repo, start.commit, head))
        result.commits += commitsBetween(repo, since, head).length;
      if (prefix !== "" && head !== start.commit) {
        result.stranded.push(
          `The copy moved the HEAD of the nested repository ${pathText(prefix)} to ${head ?? "an empty branch"}. Only its files are joined.`,
        );
      }
      for (const { path } of entriesWith(found.listings, Flag.nested)) {
        const whole = childPath(prefix, path);
        if (!prefixes.has(whole) && namesIn(partRoot(root, whole)).length > 0) {
          result.stranded.push(`The copy made the repository ${pathText(whole)}, which is not joined.`);
        }
      }
      for (const { path, before, after } of changes) {
        const moved =
          before?.mode === Mode.gitlink && before.id !== after?.id && !prefixes.has(childPath(prefix, path));
        if (moved)
          result.stranded.push(
            `The copy moved or removed the submodule ${pathText(childPath(prefix, path))}, which is left as it was.`,
          );
      }
    } finally {
      pack.discard();
    }
  }
  return result;
}
