// Rebuilds what the store knew of copies from their refs, after the store was lost.
import { readCommit } from "../git/commit.ts";
import { listRefs, readHead, readRef } from "../git/refs.ts";
import { openGitDirectory } from "../git/repository.ts";
import { checkoutRoot } from "../home.ts";
import type { Checkout, Part } from "../lineage/child.ts";
import { ownRepository } from "../snapshot/checkpoint.ts";
import { BRANCH_ROOT, type CopyName, copyOfRef, REF_ROOT, refOf } from "../snapshot/names.ts";
import { unpark, repositoriesOf } from "./release.ts";

export interface Orphan extends CopyName {
  readonly createdAt: number;
  readonly checkout: Checkout;
  readonly start: Part[];
  readonly saved: Part[];
}

export function copiesInRefs(repository: string): CopyName[] {
  return [...listRefs(openGitDirectory(repository), `${REF_ROOT}start/`).keys()].flatMap(
    (ref) => copyOfRef(ref) ?? [],
  );
}

export function readOrphan({
  home,
  repository,
  copy,
}: {
  home: string;
  repository: string;
  copy: CopyName;
}): Orphan | undefined {
  const nested = repositoriesOf(home, copy.id).filter(([prefix]) => prefix !== "");
  const start: Part[] = [];
  const saved: Part[] = [];
  for (const [prefix, commonDir] of [["", repository] as const, ...nested]) {
    const repo = openGitDirectory(commonDir);
    const commit = readRef(repo, refOf("start", copy, prefix));
    if (commit === undefined) continue;
    const part = { prefix, repository: commonDir, commit };
    const checkpoint = readRef(repo, refOf("saved", copy, prefix));
    start.push(part);
    // A checkpoint's first parent is where the copy's HEAD was.
    saved.push({
      ...part,
      commit: checkpoint ?? commit,
      head: checkpoint ? readCommit(repo.objects, checkpoint).parents[0] : commit,
    });
  }
  const [top] = start;
  if (top?.prefix !== "") return undefined;
  const root = checkoutRoot(home, copy);
  unpark({ home, root });
  const worktree = ownRepository(root, copy.id, top);
  const branch = worktree && readHead(worktree).branch?.replace("refs/heads/", "");
  const attached = branch?.startsWith(BRANCH_ROOT) ?? false;
  const checkout = {
    root,
    repository,
    start: top.commit,
    present: worktree !== undefined,
    attached,
    branch: (attached && branch) || `${BRANCH_ROOT}${copy.name}`,
  };
  return {
    ...copy,
    createdAt: readCommit(openGitDirectory(repository).objects, top.commit).time * 1000,
    checkout,
    start,
    saved,
  };
}
