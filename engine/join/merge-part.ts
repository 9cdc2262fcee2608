// Merges the copy's changes to one repository with the parent's files. It writes nothing.
import type { Refusal, Step } from "../apply/step.ts";
import type { PendingPack } from "../git/pack-writer.ts";
import { childPath, pathText, type RepoPath } from "../git/path.ts";
import { readHead } from "../git/refs.ts";
import { diffTrees, treeLookup } from "../git/tree.ts";
import type { Part } from "../lineage/child.ts";
import { mergeDriver } from "../merge/driver.ts";
import { mergeTrees } from "../merge/tree-merge.ts";
import { anchorsOf } from "../snapshot/anchors.ts";
import { type FileFacts, keptFacts } from "../snapshot/facts.ts";
import { fileLookup } from "../snapshot/found.ts";
import type { CopyName } from "../snapshot/names.ts";
import { readPart } from "../snapshot/stored.ts";
import { filterName, treeRules } from "../snapshot/rules.ts";
import { storeBlob } from "../snapshot/read-files.ts";
import { scan } from "../snapshot/scan.ts";
import { openVault } from "../snapshot/vault.ts";
import type { BlobSink, WorkingFiles } from "../snapshot/working-files.ts";
import { applyFilterRules } from "./filter-rules.ts";
import { type Ours, probe } from "./probe.ts";
import type { Sides } from "./sides.ts";
import { stepsFor } from "./steps.ts";
import { realTree, scratchOver, withoutGitlinkChanges } from "./trees.ts";

export interface PartRequest {
  readonly home: string;
  readonly copy: CopyName;
  /** The parent's. */
  readonly files: WorkingFiles;
  /** Scratch space, which the steps read from until the caller discards it. */
  readonly pack: PendingPack;
  readonly base: Part;
  readonly saved: Part;
  readonly copyRoot: string | undefined;
  readonly facts: ReadonlyMap<RepoPath, FileFacts>;
  /** What `.worktreeinclude` brought into the parent, when that is a copy too. */
  readonly excluded: readonly RepoPath[];
}

export interface PartMerge {
  readonly steps: Step[];
  /** What Git would also call a conflict. The steps write these with markers. */
  readonly conflicts: Refusal[];
  /** What our own rules forbid, with or without markers. */
  readonly refusals: Refusal[];
}

export async function mergePart(request: PartRequest): Promise<PartMerge> {
  const { home, copy, files, pack, facts, copyRoot, excluded } = request;
  const { repo, rules } = files;
  const { prefix } = request.base;
  const vault = openVault(home, copy.id, repo.hash);
  const objects = scratchOver(pack, vault);
  const before = readPart(objects, request.base);
  const after = readPart(objects, request.saved);
  const base = realTree(objects, before);
  const { tree: theirs, changes: shown } = withoutGitlinkChanges(objects, base, realTree(objects, after));
  const inBase = treeLookup(objects, base);

  const changes = new Map(shown.map((change) => [change.path, change]));
  for (const [path, raw] of after.unseen.filtered) {
    if (changes.has(path) || raw === (before.unseen.filtered.get(path) ?? raw)) continue;
    changes.set(path, { path, before: inBase(path), after: inBase(path) });
  }

  const scanParent = async (): Promise<Ours> => {
    const anchors = [before.tree, ...anchorsOf(home, repo, readHead(repo).commit)];
    const found = await scan({ home, files, pack, vault, anchors, base: before, excluded });
    return {
      tree: withoutGitlinkChanges(objects, base, realTree(objects, found)).tree,
      entryAt: fileLookup(found),
    };
  };
  const store: BlobSink = (blob, id) => storeBlob(pack, blob, id);
  const ours =
    (await probe({ files, objects, store, base, theirs, changes: [...changes.values()] })) ??
    (await scanParent());

  const merge = mergeTrees(
    objects,
    { base, ours: ours.tree, theirs },
    {
      labels: { ours: "parent", theirs: copy.name },
      driverFor: (path) => mergeDriver(repo, rules.attributesOf(path)),
    },
  );
  const writes = new Map(diffTrees(objects, ours.tree, merge.tree).map((change) => [change.path, change]));
  const conflicted = new Set(merge.conflicts.map(({ path }) => path));
  const refusals: Refusal[] = [];
  const refuse = (path: RepoPath, kind: string, why: string): void => {
    conflicted.add(path);
    refusals.push({
      path: childPath(prefix, path),
      kind,
      detail: `${pathText(childPath(prefix, path))} ${why}`,
    });
  };

  const copyRules = treeRules(repo, objects, theirs);
  for (const { path, after: version } of changes.values()) {
    const [parents = "none", copys = "none"] = [filterName(rules, path), filterName(copyRules, path)];
    if (version && parents !== copys) {
      refuse(
        path,
        "filter",
        `has the filter "${parents}" in the parent and "${copys}" in the copy. Give both the same .gitattributes.`,
      );
    }
  }
  for (const { path, after: version } of writes.values()) {
    if (!version && !ours.entryAt(path))
      refuse(path, "sparse", "was deleted by the copy, but lies outside the parent's sparse checkout.");
  }
  const kept = copyRoot === undefined ? keptFacts(home, copy.id, request.saved) : undefined;
  const sides: Sides = {
    files,
    objects,
    vault,
    ours,
    inBase,
    baseFiltered: before.unseen.filtered,
    changes,
    copyRoot,
    factsOf: (path) =>
      facts.get(childPath(prefix, path)) ?? kept?.get(path) ?? { raw: after.unseen.filtered.get(path) },
  };
  for (const [path, why] of await applyFilterRules(sides, writes, conflicted)) refuse(path, "filter", why);
  const conflicts = merge.conflicts.map((conflict) => ({
    ...conflict,
    path: childPath(prefix, conflict.path),
  }));
  return { steps: stepsFor(sides, prefix, [...writes.values()]), conflicts, refusals };
}
