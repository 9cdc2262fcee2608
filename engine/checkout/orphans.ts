// Rebuilds what the store knew of copies from their refs, after the store was lost.
import { existsSync, writeFileSync } from "node:fs";
import { readCommit } from "../git/commit.ts";
import { statOf } from "../git/files.ts";
import { listRefs, readHead, readRef } from "../git/refs.ts";
import { openGitDirectory } from "../git/repository.ts";
import { checkoutRoot } from "../home.ts";
import type { Checkout, Part } from "../lineage/child.ts";
import { ownRepository } from "../snapshot/checkpoint.ts";
import { BRANCH_ROOT, type CopyName, copyOfRef, recordOf, REF_ROOT, refOf } from "../snapshot/names.ts";
import { partRoot } from "../snapshot/nested.ts";
import { recordFolder } from "./record.ts";
import { livesElsewhere, repositoriesOf, unpark } from "./release.ts";

export interface Orphan extends CopyName {
  readonly createdAt: number;
  readonly checkout: Checkout;
  readonly start: Part[];
  readonly saved: Part[];
}

/** The copies that a repository's refs hold, apart from those in use under another state folder. */
export function copiesInRefs({ home, repository }: { home: string; repository: string }): CopyName[] {
  const repo = openGitDirectory(repository);
  return [...listRefs(repo, `${REF_ROOT}start/`).keys()]
    .flatMap((ref) => copyOfRef(ref) ?? [])
    .filter((copy) => !livesElsewhere(repo, copy.id, "", checkoutRoot(home, copy)));
}

/** Points a checkout at its worktree records again, after their repositories moved. */
export function relink({ id, root, parts }: { id: string; root: string; parts: readonly Part[] }): void {
  for (const part of parts) {
    const marker = `${partRoot(root, part.prefix)}/.git`;
    const record = recordFolder({ commonDir: part.repository }, recordOf(id, part.prefix));
    if (statOf(marker)?.isFile() && existsSync(record) && !ownRepository(root, id, part))
      writeFileSync(marker, `gitdir: ${record}\n`);
  }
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
  const nested = repositoriesOf(home, copy.id).filter(
    ([prefix, commonDir]) => prefix !== "" && existsSync(commonDir),
  );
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
  if (!existsSync(root)) unpark({ home, root });
  relink({ id: copy.id, root, parts: start });
  const worktree = ownRepository(root, copy.id, top);
  const branch = worktree && readHead(worktree).branch?.replace("refs/heads/", "");
  const attached = branch?.startsWith(BRANCH_ROOT) ?? false;
  const checkout = {
    root,
    repository,
    start: top.commit,
    // A folder that Git no longer knows may still hold work.
    present: existsSync(root),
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
